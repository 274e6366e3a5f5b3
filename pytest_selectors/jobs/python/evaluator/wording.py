"""Names for expressions, which serve as keys of `with` and as the wording of conditions.

They are stored in specs and locks, so they hold no line number and no text that may be a secret.
"""

from __future__ import annotations

import ast
import re
from functools import lru_cache

_PLAIN_TEXT = re.compile(r"[a-z_:./+-]{0,24}|[A-Z_]{1,32}|\d{1,2}")
_SIGNS: dict[type, str] = {ast.Eq: "==", ast.NotEq: "==", ast.Is: "is", ast.IsNot: "is"}
_SIGNS |= {ast.In: "in", ast.NotIn: "in", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_SIGNS |= {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%"}


@lru_cache(maxsize=4096)
def name_of(node: ast.AST | None) -> str:
    """A negated comparison is named as the plain one, whose opposite it is."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(owner, name):
            return f"{name_of(owner)}.{name}"
        case ast.Subscript(owner, index):
            return f"{name_of(owner)}[{name_of(index)}]"
        case ast.Call(function, arguments):
            return f"{name_of(function)}({','.join(map(name_of, arguments[:3]))})"
        case ast.Constant(str(text)) if _PLAIN_TEXT.fullmatch(text):
            return repr(text)
        case ast.Constant(None | int() as constant) if len(str(constant)) < 6:
            return str(constant)
        case ast.Compare(left, [sign], [right]) | ast.BinOp(left, sign, right):
            return f"{name_of(left)} {_SIGNS.get(type(sign), '...')} {name_of(right)}"
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            return f"[{','.join(map(name_of, items[:3]))}]"
        case ast.BoolOp(sign, operands):
            parts = [
                f"not {name_of(one)}" if _is_negated(one) else name_of(one) for one in operands
            ]
            return f" {type(sign).__name__.lower()} ".join(parts)
        case ast.Await(inner) | ast.Starred(inner) | ast.NamedExpr(inner) | ast.UnaryOp(_, inner):
            return name_of(inner)
    return "..."


def _is_negated(node: ast.expr) -> bool:
    match node:
        case ast.UnaryOp(ast.Not()) | ast.Compare(_, [ast.NotEq() | ast.IsNot() | ast.NotIn()]):
            return True
    return False
