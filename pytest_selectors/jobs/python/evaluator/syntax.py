"""Python's syntax trees, which many passes share."""

from __future__ import annotations

import ast
import re
from functools import lru_cache

from pytest_selectors.jobs.python.evaluator.values import last_name
from pytest_selectors.jobs.python.evaluator.wording import name_of

_MESSAGE = re.compile(r"(?i)print|([\w.]*log\w*)\.(debug|info|warning|error|exception)")
_SHOWING = ("len", "str", "repr", "join", "format", "get", "as_posix", "strftime", "isoformat")


@lru_cache(maxsize=65_536)
def nodes_in(code: ast.AST) -> list[ast.AST]:
    """What `ast.walk` gives, which is slow and is asked of the same code again and again."""
    found = [code]
    for node in found:  # which grows
        for value in vars(node).values():
            if isinstance(value, list):
                found += [item for item in value if isinstance(item, ast.AST)]
            elif isinstance(value, ast.AST) and not isinstance(value, ast.expr_context):
                found.append(value)
    return found


@lru_cache(maxsize=65_536)
def has(code: ast.AST, *kinds: type) -> bool:
    """Whether a node of one of these kinds is anywhere in it."""
    return any(isinstance(node, kinds) for node in nodes_in(code))


@lru_cache(maxsize=65_536)
def only_shows(code: ast.AST) -> bool:
    """Whether an expression only looks values up and puts them into words."""
    for node in nodes_in(code):
        if isinstance(node, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom | ast.Starred):
            return False
        if isinstance(node, ast.Call) and last_name(name_of(node.func)) not in _SHOWING:
            return False
    return True


@lru_cache(maxsize=65_536)
def only_reports(statement: ast.stmt) -> bool:
    """Whether it only prints or logs. Much of a job's code does, and none of that is read."""
    match statement:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
        case ast.Expr(ast.Call(callee, positional, keywords)):
            is_message = bool(_MESSAGE.fullmatch(name_of(callee)))
            return is_message and all(map(only_shows, [callee, *positional, *keywords]))
        case ast.If(test, body, orelse):
            return only_shows(test) and all(map(only_reports, body + orelse))
    return False
