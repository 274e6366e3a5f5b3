"""A short digest of the code at some places, which its comments and layout do not change."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.support import cache, yamlfile
from pytest_selectors.support.paths import repository_of
from pytest_selectors.support.users_code import ignoring_warnings
from pytest_selectors.support.yamlfile import Yaml

LENGTH = 10
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_SCRIPT = re.compile(r"\w[\w./-]{0,200}\.(?:py|sh|bash|js|rb)\b")
# A word of a script, with its quotes, or a comment.
_WORD = re.compile(r"""#[^\n]*|(?:"(?:[^"\\]|\\.)*"|'[^']*'|\S)+""", re.DOTALL)


def digest_of_code(places: Iterable[Location]) -> str:
    """With the scripts that it names. Line 0 is a whole file. A file may be moved or renamed."""
    pieces = set()
    pending, seen = list(places), set()
    while pending:
        at = pending.pop()
        if at in seen:
            continue
        seen.add(at)
        try:
            data = yamlfile.read_bytes(Path(at.file))
        except SelectorsError:
            continue
        key = cache.digest("code", Path(at.file).suffix, at.line, data)
        known = cache.get(key, tuple[str, list[str]])  # parsing would be most of a warm run
        if known is None:
            code = _code(data, at)
            known = cache.digest(code), sorted(set(_SCRIPT.findall(repr(code))))
            cache.put(key, known)
        piece, scripts = known
        pieces.add(piece)
        pending += _found(scripts, Path(at.file).parent)
    return cache.digest(sorted(pieces))[:LENGTH]


def _found(scripts: list[str], beside: Path) -> list[Location]:
    root = repository_of(beside) or beside
    paths = [Path(os.path.normpath(start / name)) for name in scripts for start in (root, beside)]
    own = [path for path in paths if path.is_relative_to(root) and os.path.isfile(path)]
    return [Location(str(path)) for path in own]


def _code(data: bytes, at: Location) -> object:
    text = data.decode("utf-8-sig", "replace")
    try:
        if at.file.endswith(".py"):
            return _python(text, at.line)
        if at.file.endswith((".yml", ".yaml", ".json")):
            return _yaml(text, at.line)
    except (SyntaxError, ValueError, RecursionError, SelectorsError):
        pass
    return _words(text)  # in a script, any line can set what another uses


def _words(text: str) -> list[str]:
    words = _WORD.findall(text.replace("\r\n", "\n").replace("\\\n", " "))
    return [word for word in words if not word.startswith("#")]


def _yaml(text: str, line: int) -> object:
    """The innermost mapping that holds the line, such as a step, and the variables that it uses."""
    documents = yamlfile.parse_all(text.encode(), "")
    chosen: list[Yaml] = documents
    variables: dict[str, Yaml] = {}
    pending = documents if line else []
    while holding := [
        value for value in pending if _first_and_last(value)[0] <= line <= _first_and_last(value)[1]
    ]:
        value = holding[0]
        if value.is_mapping:
            chosen = [value]
            for key in ("env", "variables", "environment"):
                listed = value.get(key)
                variables |= listed.fields() if listed and listed.is_mapping else {}
        pending = list(value.fields().values()) if value.is_mapping else value.items()
    code = [_yaml_code(value) for value in chosen]
    used = set(re.findall(r"\w+", repr(code)))
    return code, {name: _yaml_code(variables[name]) for name in sorted(used & variables.keys())}


def _first_and_last(value: Yaml) -> tuple[int, int]:
    """Its lines. The mark at the end of a block is where the next thing starts."""
    ends = [inner.node.end_mark for _, inner in value.walk() if inner.is_scalar]
    return value.at.line, max((end.line + bool(end.column) for end in ends), default=0)


def _yaml_code(value: Yaml) -> object:
    if value.is_mapping:
        return {key: _yaml_code(inner) for key, inner in sorted(value.fields().items())}
    return [_yaml_code(item) for item in value.items()] if value.is_list else _words(value.text)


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
    tests = [node.test for node in holding[:-1] if isinstance(node, ast.If | ast.While)]
    used = _names(holding[-1]).union(*map(_names, tests))
    while more := [node for node in sources if node not in chosen and _given(node) & used]:
        chosen.update(more)
        used = used.union(*map(_names, more))
    return [
        _shape(tests),
        *(_shape(_own_part(node, holding)) for node in statements if node in chosen),
    ]


def _own_part(node: ast.stmt, holding: list[ast.stmt]) -> object:
    """Of a `with DAG(...) as dag:` around the line, the other tasks are no part."""
    return node.items if isinstance(node, ast.With) and node in holding[:-1] else node


@lru_cache(maxsize=8)
def _parsed(text: str) -> ast.Module:
    with ignoring_warnings():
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
        case ast.Import(names=names) | ast.ImportFrom(names=names):
            return {(alias.asname or alias.name).partition(".")[0] for alias in names}
        case ast.With(items=items):
            return set[str]().union(*(_names(i.optional_vars) for i in items if i.optional_vars))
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
