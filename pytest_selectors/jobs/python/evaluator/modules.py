"""Loads the repository's own modules, each only once one of its names is used."""

from __future__ import annotations

import ast
import sys
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.imports import ModuleFinder
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    Birth,
    Either,
    External,
    Imported,
    Namespace,
    Value,
    replaced,
)
from pytest_selectors.jobs.python.relevance import FileTraits, Trait, traits_of_file
from pytest_selectors.support.users_code import ignoring_warnings

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator


def parse(file: Path) -> ast.Module:
    return _parsed(disk.read_bytes(file), str(file))


@lru_cache(maxsize=512)
def _parsed(source: bytes, file: str) -> ast.Module:
    try:
        with ignoring_warnings():
            return ast.parse(source)
    except SyntaxError as error:
        release = f"{sys.version_info.major}.{sys.version_info.minor}"
        message = f"this is not valid in Python {release}: {error.msg}"
        raise SelectorsError(message, Location(file, error.lineno or 1)) from None
    except (ValueError, RecursionError, MemoryError):
        message = "this is not Python, or it nests too deeply"
        raise SelectorsError(message, Location(file, 1)) from None


def new_module(file: Path, name: str) -> Namespace:
    module = Namespace(file, Birth({}, 0))
    module.define("__name__", name)
    module.define("__file__", str(file))
    return module


class LoadedModules:
    """Stands for `sys.modules`."""

    def __init__(self, evaluator: Evaluator, top: Namespace) -> None:
        self.finder = ModuleFinder(top.file)
        self.traits = FileTraits(self.finder)
        self.loading: list[Path] = []
        self._evaluator = evaluator
        self._scopes = {top.file: top}
        self._resolving: set[Imported] = set()

    def file_of(self, name: Imported) -> Path | None:
        """The module that an import is of, or that holds it."""
        find = self.finder.find
        above = name.dotted.rpartition(".")[0]
        return find(name.dotted, name.importer, name.level) or find(
            above, name.importer, name.level
        )

    def at_import(self, whole: Imported, bound: Imported) -> Value:
        """What an `import` binds. A module is loaded now only if loading it acts."""
        file = self.file_of(whole)
        if file and Trait.ACTS in traits_of_file(file):
            self.load(file)
        return self.resolved(bound) if file in self._scopes and not self.loading else bound

    def defined(self, name: str, scope: Namespace) -> Value:
        """The value of one of a scope's own names, or UNSET."""
        if name in scope.cells:
            value = scope.cells[name].value
            if not isinstance(value, (Either, Imported)):
                return value
            return replaced(self._evaluator.state.ways.narrowed(value), self.resolved)
        if not scope.stars:
            return UNSET
        stars, scope.stars = scope.stars, []  # two modules may import each other so
        try:
            for star in reversed(stars):
                module = self.resolved(star)
                value = self.defined(name, module) if isinstance(module, Namespace) else UNSET
                if value is not UNSET:
                    return value
        finally:
            scope.stars = stars
        return UNSET

    def resolved(self, value: Value) -> Value:
        """What an import stands for. Any other value stands for itself."""
        if not isinstance(value, Imported):
            return value
        above, _, name = value.dotted.rpartition(".")
        package = self.finder.find(above, value.importer, value.level)
        if package and name and value not in self._resolving:
            self._resolving.add(value)  # a package may import its own module
            try:
                return self.attribute(self.load(package), name)
            finally:
                self._resolving.remove(value)
        file = self.finder.find(value.dotted, value.importer, value.level)
        if file:
            return self.load(file)
        return self._external(value.dotted, None if value.level else value.importer)

    def attribute(self, owner: Namespace | External, name: str) -> Value:
        if isinstance(owner, External):
            dotted = f"{owner.name}.{name}"
            file = self.finder.find(dotted, owner.importer) if owner.importer else None
            return self.load(file) if file else self._external(dotted, owner.importer)
        found = self.defined(name, owner)
        if found is not UNSET:
            return found
        file = self.finder.find(name, owner.file, 1) if owner.file.name == "__init__.py" else None
        return self.load(file) if file else External(f"{owner.file.stem}.{name}")

    def _external(self, name: str, importer: Path | None) -> Value:
        evaluator = self._evaluator
        if name == "os.environ":
            return evaluator.state.environ
        if name == "sys.executable":
            return "python"
        found = evaluator.ask(lambda library: library.constant(name))
        return External(name, importer) if found is UNSET else found

    def load(self, file: Path) -> Namespace:
        """It is loaded once, and as if at the start, so under no answers."""
        if file not in self._scopes:
            module = self._scopes[file] = new_module(file, file.stem)
            body = parse(file).body
            self.loading.append(file)
            try:
                with self._evaluator.afresh({}, [], is_import=True):
                    self._evaluator.block(body, module)
            finally:
                self.loading.pop()
        return self._scopes[file]
