"""Loads the repository's own modules, each only once one of its names is used."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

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
from pytest_selectors.jobs.python.evaluator.ways import StopKind
from pytest_selectors.jobs.python.relevance import TRANSPARENT_PACKAGES, FileTraits, Trait
from pytest_selectors.jobs.python.source import parse

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator

_MAKES_NAMES = re.compile(r"__getattr__|globals\(\)|locals\(\)|setattr\(|\bglobal ")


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

    def at_import(self, whole: Imported, bound: Imported, is_used: bool) -> Value:
        """What an `import` binds. A module is loaded now only if loading it may act."""
        file = self.file_of(whole)
        # One whose name is never used is there for what it adds to other modules.
        acting = Trait.ACTS if is_used else Trait.ACTS | Trait.CHANGES | Trait.SHARES
        if file and self.traits.of(file) & acting:
            self.load(file)
        return self.resolved(bound) if file in self._scopes and not self.loading else bound

    def import_all(self, name: Imported, scope: Namespace) -> None:
        """`from module import *`, which replaces the variables that are there already."""
        scope.stars.append(name)
        own = [key for key, cell in scope.cells.items() if not key.startswith("_")]
        own = [key for key in own if not isinstance(scope.cells[key].value, Imported | External)]
        module = self.resolved(name) if own else None
        if isinstance(module, Namespace):
            for key in own:
                if (value := self.defined(key, module)) is not UNSET:
                    self._evaluator.state.ways.write(scope.cells[key], value)
        elif (
            own and name.dotted.partition(".")[0] not in TRANSPARENT_PACKAGES
        ):  # as local settings are
            self._evaluator.forget(scope)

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
        outer = self.finder.find(above.rpartition(".")[0], value.importer, value.level)
        if outer and "." in above and not package:  # a module that our own package lacks
            self._evaluator.state.ways.stop(StopKind.ERROR, f"the module {above} exists")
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
        if file:
            return self.load(file)
        is_whole = owner.file not in self.loading and not owner.stars and not name.startswith("_")
        if is_whole and not _MAKES_NAMES.search(disk.read_text(owner.file)):
            self._evaluator.state.ways.stop(StopKind.ERROR, f"{owner.file.stem} has {name}")
        return External(f"{owner.file.stem}.{name}")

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
