"""A short digest of the code at some places, which its comments and layout do not change."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import yaml

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.support import cache, yamlfile

LENGTH = 10
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
# A word of a script, with its quotes, or a comment.
_WORD = re.compile(r"""#[^\n]*|(?:"(?:[^"\\]|\\.)*"|'[^']*'|\S)+""", re.DOTALL)


def digest_of_code(places: Iterable[Location]) -> str:
    """Line 0 stands for a whole file. A file's name does not count, so it may be moved."""
    pieces = set()
    for at in set(places):
        try:
            data = yamlfile.read_bytes(Path(at.file))
        except SelectorsError:
            continue
        key = cache.digest("code", Path(at.file).suffix, at.line, data)
        piece = cache.get(key, str)  # parsing a large file would be most of a warm run
        if piece is None:
            piece = cache.digest(_code(data, at))
            cache.put(key, piece)
        pieces.add(piece)
    return cache.digest(sorted(pieces))[:LENGTH]


def _code(data: bytes, at: Location) -> object:
    text = data.decode("utf-8-sig", "replace")
    try:
        if at.file.endswith(".py"):
            return _python(text, at.line)
        if at.file.endswith((".yml", ".yaml", ".json")):
            return _yaml(text, at.line)
    except (SyntaxError, ValueError, RecursionError, yaml.YAMLError):
        pass
    return _words(text)  # in a script, any line can set what another uses


def _words(text: str) -> list[str]:
    words = _WORD.findall(text.replace("\r\n", "\n").replace("\\\n", " "))
    return [word for word in words if not word.startswith("#")]


def _yaml(text: str, line: int) -> object:
    """The innermost mapping that holds the line, such as a step."""
    documents = list(yaml.compose_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    chosen, pending = documents, list(documents) if line else []
    seen: set[yaml.Node] = set()
    while pending:
        node = pending.pop()
        if node in seen or not node.start_mark.line < line <= node.end_mark.line + 1:
            continue
        seen.add(node)
        if isinstance(node, yaml.MappingNode):
            chosen, pending = [node], [value for _, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            pending = list(node.value)
    digests: dict[yaml.Node, str] = {}
    return [_yaml_digest(node, digests) for node in chosen]


def _yaml_digest(node: yaml.Node, digests: dict[yaml.Node, str]) -> str:
    """`digests` keeps nested aliases from being expanded."""
    if node not in digests:
        digests[node] = ""
        if isinstance(node, yaml.MappingNode):
            parts = sorted(str(key.value) + _yaml_digest(v, digests) for key, v in node.value)
        elif isinstance(node, yaml.SequenceNode):
            parts = [_yaml_digest(item, digests) for item in node.value]
        else:
            parts = _words(node.value)
        digests[node] = cache.digest(parts)
    return digests[node]


def _python(text: str, line: int) -> object:
    """The statement on the line, and those of its file that give values to the names it uses."""
    module = _parsed(text)
    statements = [node for node in ast.walk(module) if isinstance(node, ast.stmt)]
    holding = [node for node in statements if _first_line(node) <= line <= (node.end_lineno or 0)]
    if not holding:
        return _shape(module)
    chosen = {holding[-1]}
    functions = [node for node in holding if isinstance(node, _Definition)]
    local = set(ast.walk(functions[-1])) if functions else set()
    elsewhere: set[ast.AST] = set()
    for node in statements:
        if isinstance(node, _Definition) and node not in holding:
            elsewhere.update(child for child in ast.walk(node) if child is not node)
    sources = [node for node in statements if node in local or node not in elsewhere]
    used = _names(holding[-1])
    while more := [node for node in sources if node not in chosen and _given(node) & used]:
        chosen.update(more)
        used = used.union(*map(_names, more))
    return [_shape(node) for node in statements if node in chosen]


@lru_cache(maxsize=8)
def _parsed(text: str) -> ast.Module:
    return ast.parse(text)


def _first_line(node: ast.stmt) -> int:
    decorators = node.decorator_list if isinstance(node, _Definition) else []
    return min([node.lineno, *(decorator.lineno for decorator in decorators)])


def _names(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


def _given(node: ast.stmt) -> set[str]:
    """The names that a statement binds, or whose values it may change."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {node.name}
        case ast.Assign(targets=targets):
            return set[str]().union(*map(_names, targets))
        case ast.AnnAssign(target=target) | ast.AugAssign(target=target) | ast.For(target=target):
            return _names(target)
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method))):
            return {name} if method in ("append", "extend", "insert", "remove", "update") else set()
        case ast.If(body=body, orelse=orelse):
            return set[str]().union(*map(_given, body + orelse))
    return set()


def _shape(node: object) -> object:
    """The same on every release of Python, which `ast.dump` is not. Docstrings are left out."""
    if isinstance(node, list):
        return [_shape(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [
        (name, _shape(value))
        for name, value in ast.iter_fields(node)
        if value is not None and value != [] and name != "kind"
    ]
    return type(node).__name__, fields


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
