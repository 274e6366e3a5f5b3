"""Joins the parts of the evaluator: calls, attributes and imports."""

from __future__ import annotations

import ast
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.python.evaluator import (
    expressions,
    functions,
    methods,
    modules,
    objects,
    standard,
    statements,
    variables,
)
from pytest_selectors.jobs.python.evaluator.machine import Machine
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Either,
    External,
    Function,
    Imported,
    Instance,
    Member,
    Modelled,
    Mutable,
    Namespace,
    Unknown,
    UserClass,
    last_name,
)
from pytest_selectors.jobs.python.evaluator.ways import TooManyCases

MAX_STEPS = 200_000  # for a module, or for one task
_STEPS_FOR_A_VALUE = 3_000


class NotWorthIt(Exception):
    """A function that cannot lead to dbt takes long to follow."""


class Interpreter(Machine):
    """Reads one file, and those of the repository's modules whose names it uses."""

    def __init__(self, reading: Reading, file: Path) -> None:
        super().__init__(reading, file)
        self.finder = modules.ModuleFinder(reading, file)
        self.libraries: list[Any] = []
        self.unseen: Callable[[str, CallArguments], None] = lambda name, arguments: None
        self.literals: dict[int, tuple[str, Location, int]] = {}  # by id: text, place and lines
        self.importing = 0  # how many other modules are being loaded
        self.steps = 0
        self.matters: Callable[..., bool] = lambda *values: True
        self.overflow: Callable[..., None] = lambda *values: None  # told of a call that is dropped
        self._enough: int | None = None  # the step at which the call in hand is dropped
        self.top = Namespace(file, names={"__name__": "__main__", "__file__": str(file)})
        self._modules = {file: self.top}
        self._resolving: set[Imported] = set()

    def step(self) -> None:
        self.steps += 1
        if self._enough is not None and self.steps > self._enough:
            raise NotWorthIt
        if self.steps > MAX_STEPS:
            message = f"reading this takes over the limit of {MAX_STEPS:,} steps"
            raise SelectorsError(message, self.at)

    def value(self, node: ast.expr, scope: Namespace) -> Any:
        self.step()
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value[1:]:
            at = Location(str(scope.file), node.lineno)
            lines = (node.end_lineno or node.lineno) - node.lineno + 1
            self.literals[id(node.value)] = node.value, at, lines
        return expressions.evaluate(self, node, scope)

    def block(self, body: list[ast.stmt], scope: Namespace) -> Any:
        return statements.block(self, body, scope)

    def ask_libraries(self, hook: str, *given: Any) -> Any:
        for library in self.libraries:
            found = getattr(library, hook)(*given)
            if found is not NotImplemented:
                return found
        return NotImplemented

    def lose_sight(self, name: str, arguments: CallArguments) -> None:
        self.unseen(name, arguments)

    def call(self, callee: Any, arguments: CallArguments) -> Any:
        self.step()
        if isinstance(callee, Either):
            return self.each(callee, lambda one: self.call(one, arguments))
        if isinstance(callee, Function):
            return self._call_function(callee, arguments)
        if isinstance(callee, Modelled):
            return callee.call(arguments)
        if isinstance(callee, UserClass):
            return objects.construct(self, callee, arguments)
        if isinstance(callee, External):
            return self._call_library(callee.name, arguments)
        if isinstance(callee, Instance):
            return self.call(self.attribute(callee, "__call__"), arguments)
        if isinstance(callee, Member):
            return self._call_member(callee, arguments)
        self.lose_sight(callee.key if isinstance(callee, Unknown) else "a function", arguments)
        return self.computed()

    def _call_function(self, function: Function, arguments: CallArguments) -> Any:
        """One that cannot lead to dbt only gives a value, which is worth few steps."""
        before = self._enough
        if before is None and self.running and not self.matters(function, arguments.values()):
            self._enough = self.steps + _STEPS_FOR_A_VALUE
        try:
            return functions.call(self, function, arguments)
        except (TooManyCases, NotWorthIt):
            if before is not None:
                raise
            self._enough = None
            self.overflow(function, arguments.values())
            for value in arguments.values():
                if isinstance(value, Mutable) and value is not self.environ:
                    self.replace_content(value, self.computed())
            return self.computed()
        finally:
            self._enough = before

    def _call_library(self, name: str, arguments: CallArguments) -> Any:
        found = self.ask_libraries("call", name, arguments)
        if found is NotImplemented:
            found = standard.call(self, name, arguments)
        if found is not NotImplemented:
            return found
        if last_name(name)[:1].islower() and last_name(name) not in ("dbtRunner", "timedelta"):
            self.lose_sight(name, arguments)
            return self.computed()
        keywords, positional = dict(arguments.keywords), tuple(arguments.positional)
        instance = Instance(name, None, keywords, positional, self.answers)
        if self.ask_libraries("made", instance) is NotImplemented:
            self.lose_sight(name, arguments)
        return instance

    def _call_member(self, member: Member, arguments: CallArguments) -> Any:
        owner, name = member.owner, member.name
        if name == "xcom_pull":
            named = [arguments.get(0, "task_ids"), arguments.get(1, "key")]
            return self.unknown(".".join(["xcom", *(one for one in named if isinstance(one, str))]))
        if isinstance(owner, Unknown):
            if name == "get" and arguments.positional:
                return self.compute(lambda: self.member(owner, self.data(arguments.get(0))))
            if name == "copy":
                return owner
            if name in methods.TEXT_METHODS or name in ("items", "keys", "values"):
                return Unknown(owner.key, owner.is_computed)
        self.lose_sight(name, arguments)
        return self.computed()

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Either):
            return self.compute(lambda: self.attribute(self.one(owner), name))
        if isinstance(owner, Namespace):
            return self._in_module(owner, name)
        if isinstance(owner, External):
            dotted = f"{owner.name}.{name}"
            if owner.importer:
                file = self.finder.find(Imported(dotted, owner.importer))
                if file:
                    return self._module(file)
            return self._external(dotted, owner.importer)
        return objects.attribute(self, owner, name)

    def imported(self, value: Any) -> Any:
        if isinstance(value, Either) and isinstance(value.yes, Imported | Either):
            return self.compute(lambda: self.imported(self.one(value)))
        if isinstance(value, Either) and isinstance(value.no, Imported):
            return self.compute(lambda: self.imported(self.one(value)))
        if not isinstance(value, Imported):
            return value
        above, _, name = value.dotted.rpartition(".")
        package = self.finder.find(Imported(above, value.importer, value.level))
        if package and name and value not in self._resolving:
            self._resolving.add(value)  # a package may import its own module
            try:
                return self._in_module(self._module(package), name)
            finally:
                self._resolving.remove(value)
        file = self.finder.find(value)
        if file:
            return self._module(file)
        return self._external(value.dotted, None if value.level else value.importer)

    def _external(self, name: str, importer: Path | None) -> Any:
        if name == "sys.executable":
            return "python"
        return self.environ if name == "os.environ" else External(name, importer)

    def _in_module(self, module: Namespace, name: str) -> Any:
        found = variables.defined(self, name, module)
        if found is not UNSET:
            return found
        is_package = module.file.name == "__init__.py"
        file = self.finder.find(Imported(name, module.file, 1)) if is_package else None
        return self._module(file) if file else External(f"{module.file.stem}.{name}")

    def _module(self, file: Path) -> Namespace:
        """It is loaded once, and as if at the start, so under no answers."""
        if file not in self._modules:
            module = Namespace(file, names={"__name__": file.stem, "__file__": str(file)})
            self._modules[file] = module
            body = modules.parse(file).body
            self.importing += 1
            enough, self._enough, steps = self._enough, None, self.steps
            try:
                with self.afresh({}, []):
                    self.block(body, module)
            finally:
                self.importing -= 1
                self._enough, self.steps = enough, steps
        return self._modules[file]
