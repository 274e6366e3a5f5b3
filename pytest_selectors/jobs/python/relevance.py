"""Which Python files and functions can lead to dbt or Dataform. The others are not followed."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import signs
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.python.evaluator.modules import ModuleFinder
from pytest_selectors.jobs.python.evaluator.values import (
    Either,
    External,
    Function,
    Imported,
    Instance,
    Modelled,
    Mutable,
    Namespace,
    UserClass,
)
from pytest_selectors.jobs.signs import passages

_IMPORT = re.compile(r"(?m)^[ \t]*(?:from +(\.*)([\w.]*) +)?import +(\([^)]*\)|.*)")
_STARTER = re.compile(
    r"subprocess|Subprocess|^(?:system|popen|execvp?|bash)$|os\.(?:system|popen)\b|\.bash\b"
    r"|shell_run|Shell(?:Operation|Task)|(?:Bash|Pod|Docker|SSH|Task|Job|Batch)(?:Operator|Sensor)"
)
_LIBRARY = re.compile(
    r"\b[dD]bt(?:Runner|Dag|TaskGroup|Core|Shell|CloudJob|\w*Operator)|DbtRunner|dagster_dbt"
    r"|prefect_dbt|[wW]orkflow_?[iI]nvocation|\bdbt\.main|dbt_cloud_job"
)
_SCRIPT = re.compile(r"""\.sh\b|(?:^|["'])(?:make|just)(?: |["']|$)|\.py(?:["' ]|$)""")


class Relevance:
    """Code matters if it shows a call, or both starts a program and names a tool or a script."""

    def __init__(self, finder: ModuleFinder, load: Callable[[Imported], Any] | None = None) -> None:
        self._finder = finder
        self._load = load  # gives what an import stands for
        self._clear: set[Path] = set()
        self._telling: set[Path] = set()
        self._of_functions: dict[Function, set[str]] = {}

    def of_file(self, file: Path) -> bool:
        """Whether it, or a module of the repository that it imports at any depth, may call."""
        files = [file]
        for one in files:  # which grows
            if one in self._clear:
                continue
            text = _text(one)
            if one in self._telling or _may_call(one, text):
                self._telling.update([one, file])
                return True
            for name in _imports(one, text):
                found = self._finder.find(name)
                if found and found not in files:
                    files.append(found)
        self._clear.update(files)
        return False

    def of_values(self, *values: Any) -> bool:
        """For text, code, and all that they hold or use."""
        traits = self._traits(list(values))
        return "call" in traits or traits >= {"starter", "name"}

    def _traits(self, waiting: list[Any]) -> set[str]:
        traits: set[str] = set()
        seen = set()
        for value in waiting:  # which grows
            if id(value) in seen or "call" in traits:
                continue
            seen.add(id(value))
            if isinstance(value, str | External):
                traits |= _traits_of(value.name if isinstance(value, External) else value)
            elif isinstance(value, Imported):
                waiting += self._behind(value)
            elif isinstance(value, Function):
                traits |= self._of_function(value)
            else:
                waiting += parts_of(value)
        return traits

    def _of_function(self, function: Function) -> set[str]:
        if function not in self._of_functions:
            self._of_functions[function] = set()  # for one that calls itself
            self._of_functions[function] = self._traits(self._used_by(function))
        return self._of_functions[function]

    def _used_by(self, function: Function) -> list[Any]:
        words, imports = _words(function.node)
        found: list[Any] = [*function.defaults.values(), function.wraps, *words]
        for level, dotted in imports:
            found.append(Imported(dotted, function.scope.file, level))
        scopes = [function.scope]
        while scopes[-1].parent:
            scopes.append(scopes[-1].parent)
        for one in function.owner.lineage() if function.owner else ():
            scopes += [one.scope] if isinstance(one, UserClass) else []
            found += [one] if isinstance(one, External) else []
        for scope in scopes:
            found += [scope.names[word] for word in words if word in scope.names]
            found += scope.stars
        return found

    def _behind(self, name: Imported) -> list[Any]:
        """What an import stands for. A module is only parsed if its text says that it matters."""
        above = Imported(name.dotted.rpartition(".")[0], name.importer, name.level)
        file = self._finder.find(name) or self._finder.find(above)
        if file is None:
            return [name.dotted]
        if self._load and self.of_file(file):
            return [self._load(name)]
        return _STARTER.findall(_text(file))[:1]


def _text(file: Path) -> str:
    try:
        return read_text(file)
    except SelectorsError:  # too large for code that people write
        return ""


@lru_cache(maxsize=16_384)
def _traits_of(text: str) -> frozenset[str]:
    traits = set()
    names_tool = signs.names_tool(text)
    if names_tool or _SCRIPT.search(text):
        traits.add("name")
    if _STARTER.search(text):
        traits.add("starter")
    if _LIBRARY.search(text) or (names_tool and signs.shows_call(text)):
        traits.add("call")
    return frozenset(traits)


def flattened(value: Any, opened: Callable[[Instance], bool] | None = None) -> list[Any]:
    """`value` and all that its lists and dicts hold, and the objects that `opened` picks."""
    found = [value]
    seen = set()
    for one in found:  # which grows
        is_open = isinstance(one, Instance) and opened is not None and opened(one)
        if (is_open or isinstance(one, Mutable | Either | tuple | list | dict)) and id(
            one
        ) not in seen:
            seen.add(id(one))
            found += [*one.attributes.values(), *one.positional] if is_open else parts_of(one)
    return found


def parts_of(value: Any) -> list[Any]:
    """The values that are directly inside one."""
    if isinstance(value, Either):
        return [value.yes, value.no]
    if isinstance(value, Mutable):
        return [value.content]
    if isinstance(value, tuple | list):
        return list(value)
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, Instance):
        if "__xcom__" in value.attributes:  # another task, which is read by itself
            return []
        own = [one for key, one in value.attributes.items() if key != "dag"]
        return [*own, *value.positional, value.of, value.kind]
    if isinstance(value, UserClass):
        return [*value.scope.names.values(), *value.bases]
    if isinstance(value, Namespace):
        return list(value.names.values())
    if isinstance(value, Modelled):
        return list(value.attributes.values())
    return []


@lru_cache(maxsize=4096)
def _words(node: ast.AST) -> tuple[list[str], list[tuple[int, str]]]:
    """The names and texts in a function's body, and what it imports."""
    words: dict[str, None] = {}
    imports = []
    docstrings = set()
    for inner in ast.walk(node):
        match inner:
            case ast.Expr(ast.Constant() as docstring):
                docstrings.add(docstring)
            case ast.Name(word) | ast.Attribute(_, word) | ast.Constant(str(word)):
                if inner not in docstrings:
                    words[word] = None
            case ast.List([ast.Constant(str(first)), *_]) if first.endswith(("dbt", "dataform")):
                words["dbt run"] = None  # the words of a call
            case ast.Import(names):
                imports += [(0, alias.name) for alias in names]
            case ast.ImportFrom(module, names, level):
                imports += [(level, f"{module or ''}.{one.name}".strip(".")) for one in names]
    return list(words), imports


@lru_cache(maxsize=4096)
def _may_call(file: Path, text: str) -> bool:
    if not signs.names_tool(text) and not (_STARTER.search(text) and _SCRIPT.search(text)):
        return False
    code = passages.of_text(file).text
    traits = _traits_of.__wrapped__(code)
    is_orchestrated = "name" in traits and re.search("dagster|Operator", code)
    return "call" in traits or traits >= {"starter", "name"} or bool(is_orchestrated)


def _imports(file: Path, text: str) -> Iterator[Imported]:
    for dots, package, names in _IMPORT.findall(text):
        if package or dots:
            yield Imported(package, file, len(dots))
        for name in re.sub(r"#.*|\bas +\w+", "", names).split(","):
            dotted = package + "." + name.strip("() \r\n\t")
            yield Imported(dotted.strip("."), file, len(dots))
