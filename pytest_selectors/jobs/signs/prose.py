"""The text in Python code that is for people, whatever commands it quotes."""

from __future__ import annotations

import ast
import re
from typing import TypeGuard

# These show or test text, and never run it.
INERT = re.compile(
    r"(?i)print\w*|pprint|debug|info|warn(ing)?|error|exception|critical|success|log|s?echo"
    r"|markdown|code|caption|text|add_argument|add_parser|ArgumentParser|getLogger|add_row|Panel"
    r"|\w*(error|exception|warning|exit|fail|failure)|\w*_name|_?log_\w+|\w+_log|xcom_push"
    r"|\w*(slack|email|message|notif|alert|artifact|logger|span|metadata)\w*"
    r"|isinstance|len|repr|search|match|compile|sub|startswith|endswith"
)
PROSE_KEY = re.compile(
    r"(?i)(\w+_)?(id|name|doc|docs|doc_md|description(_md)?|help|title|label|message|msg|text"
    r"|subject|body|tags|content|prompt|dag|summary|reason|detail|usage|epilog|examples?|hint)"
)


def without(tree: ast.Module, code: str) -> str:
    """Blanks imports, names after `def`, docstrings, messages, and values such as `help`."""
    lines = [line.encode() for line in code.split("\n")]  # columns count bytes
    for node in ast.walk(tree):
        for part in _prose_in(node):
            for index in range(part.lineno - 1, min(part.end_lineno or 0, len(lines))):
                line = lines[index]
                start = part.col_offset if index + 1 == part.lineno else 0
                end = part.end_col_offset if index + 1 == part.end_lineno else len(line)
                lines[index] = line[:start].ljust(end or 0) + line[end:]
    return b"\n".join(lines).decode(errors="replace")


def _prose_in(node: ast.AST) -> list[ast.expr | ast.stmt]:
    match node:
        case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()) | ast.Raise():
            return [node]
        case ast.FunctionDef(name=name, lineno=line, col_offset=start):
            end = start + len(f"def {name}")
            return [ast.Pass(lineno=line, end_lineno=line, col_offset=start, end_col_offset=end)]
        case ast.Compare() | ast.Assert():
            return [one for one in ast.walk(node) if _is_long_text(one)]
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if INERT.fullmatch(name):
            return [node]
        case ast.keyword(str(name), value) | ast.Assign(
            [ast.Name(name) | ast.Attribute(_, name)], value
        ) if PROSE_KEY.fullmatch(name) and not isinstance(value, ast.Call):
            return [value]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return [
                value for key, value in pairs if key and PROSE_KEY.fullmatch(ast.unparse(key)[1:-1])
            ]
    return []


def _is_long_text(node: ast.AST) -> TypeGuard[ast.Constant]:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value
