"""Joins the parts of the evaluator, which call each other through it."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.context import MAX_STEPS, Reading
from pytest_selectors.jobs.python.evaluator import (
    expressions,
    functions,
    handlers,
    objects,
    operations,
    standard,
    statements,
    unfollowed,
)
from pytest_selectors.jobs.python.evaluator.brief import BriefCalls
from pytest_selectors.jobs.python.evaluator.functions import Frame
from pytest_selectors.jobs.python.evaluator.late_changes import LateChanges
from pytest_selectors.jobs.python.evaluator.library import Library
from pytest_selectors.jobs.python.evaluator.modules import LoadedModules, new_module
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.traits import ValueTraits
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    Answers,
    CallArguments,
    Deferred,
    Either,
    External,
    Function,
    Instance,
    Modelled,
    Namespace,
    UserClass,
    Value,
    WrittenText,
    alternatives,
    last_name,
)
from pytest_selectors.jobs.python.evaluator.ways import within_limit
from pytest_selectors.jobs.python.evaluator.wording import name_of

_MAX_ARMS = 3


class Evaluator:
    """Reads one file, and those of the repository's modules whose names it uses."""

    def __init__(self, reading: Reading, file: Path, origin: str) -> None:
        """`origin` tells this run of the file from any other."""
        self.state = PythonState(reading, Location(str(file), 1), origin)
        self.top = new_module(file, "__main__")
        self.modules = LoadedModules(self, self.top)
        self.traits = ValueTraits(self.modules)
        self.libraries: list[Library] = []
        self.frames: list[Frame] = []
        self.running: list[Function] = []
        self.escaped: list[Callable[[], None]] = []  # what may still be called as the process ends
        self.is_in_turn = True  # false in code that may run at another time than where it stands
        self.is_building = False  # a DAG, which any function may add to
        # What has been met so far, which tells the unused code of `file` from the used.
        self.functions: dict[ast.AST, Function] = {}
        self.entered: Counter[ast.AST] = Counter()
        self.too_long: Counter[ast.AST] = Counter()  # counts against each that is too long to read
        self.telling_texts: dict[ast.AST, WrittenText] = {}  # those that name dbt or Dataform
        self.brief = BriefCalls(self)
        self.late_changes = LateChanges(self)
        self.steps = 0  # of all its jobs

    def step(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            message = f"reading this file takes over the limit of {MAX_STEPS:,} steps"
            raise SelectorsError(message, self.state.at)
        if not self.brief.spend():
            self.state.reading.step(self.state.at)

    def block(self, body: list[ast.stmt], scope: Namespace) -> Value:
        """Reads statements, and gives the way in which they are left early, or None."""
        return statements.block(self, body, scope)

    def value(self, node: ast.expr | None, scope: Namespace, is_used_up: bool = False) -> Value:
        """What an expression gives. `is_used_up` says that a generator runs to its end here."""
        found = expressions.evaluate(self, node, scope) if node else None
        if isinstance(found, Either):
            found = within_limit(found)
        if not isinstance(node, ast.Call) or not isinstance(found, (Deferred, Either)):
            return found
        if is_used_up:
            return functions.finished(self, found)
        return functions.left_running(self, found)

    def test(self, node: ast.expr, scope: Namespace) -> Value:
        """True, False, or an Either of those."""
        truth = self.state.truth(self.value(node, scope), name_of(node))
        if len(alternatives(truth)) > _MAX_ARMS:  # each would read the same code again
            return self.state.undecided(None, truth, words=name_of(ast.BoolOp(ast.And(), [node])))
        return truth

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Either):
            return self.state.ways.each(owner, lambda one: self.attribute(one, name))
        if isinstance(owner, External) and name == "__init__":
            return Modelled(partial(objects.initialise_first, self))
        if isinstance(owner, (Namespace, External)):
            return self.modules.attribute(owner, name)
        return objects.attribute(self, owner, name)

    def binary(self, kind: type, left: Value, right: Value) -> Value:
        if kind in (ast.RShift, ast.LShift) and not isinstance(left, int):
            for library in self.libraries:
                library.shift(*((left, right) if kind is ast.RShift else (right, left)))
            return right
        return operations.binary(self.state, kind, left, right)

    def call(self, callee: Value, arguments: CallArguments) -> Value:
        self.step()
        if isinstance(callee, Either):
            return self.state.ways.each(callee, lambda one: self.call(one, arguments))
        if isinstance(callee, Function):
            return self.brief.call(callee, arguments)
        if isinstance(callee, Modelled):
            return callee.call(arguments)
        if isinstance(callee, UserClass):
            return objects.construct(self, callee, arguments)
        if isinstance(callee, External):
            return self._call_library(callee.name, arguments)
        if isinstance(callee, Instance):
            return self.call(self.attribute(callee, "__call__"), arguments)
        if isinstance(callee, Deferred):  # a context manager, as a decorator
            return handlers.as_decorator(self, callee, arguments.get(0))
        return unfollowed.call_unknown(self, callee, arguments)

    def run(self, callee: Value, arguments: CallArguments) -> Value:
        """Calls it as an orchestrator does, which awaits a coroutine and uses up a generator."""
        return functions.finished(self, self.call(callee, arguments))

    def give_up(self, function: Function, arguments: CallArguments, cause: str) -> Value:
        """Stands for a call that is not read to its end."""
        if self.traits.may_call(function, *arguments.values()):
            for library in self.libraries:
                library.gave_up(cause)
        self.forget(*arguments.values())
        return self.state.computed(*arguments.values())

    def _call_library(self, name: str, arguments: CallArguments) -> Value:
        found = self.ask(lambda library: library.call(name, arguments))
        if found is UNSET:
            found = standard.call(self, name, arguments)
        if found is not UNSET:
            return found
        if not last_name(name)[:1].isupper():
            return self.hand_over(name, arguments)
        instance = Instance(name, self.state.ways.birth(), arguments)
        self.made(instance)
        return instance

    def made(self, instance: Instance) -> bool:
        """Whether a library knows a new object. If none does, its arguments are handed over."""
        is_known = any(library.made(instance) for library in self.libraries)
        if not is_known:
            self.hand_over(instance.kind, instance.arguments)
        return is_known

    def ask(self, question: Callable[[Library], Value]) -> Value:
        """The answer of the first library that has one, else UNSET."""
        for library in self.libraries:
            found = question(library)
            if found is not UNSET:
                return found
        return UNSET

    def hand_over(self, name: str, arguments: CallArguments) -> Value:
        return unfollowed.hand_over(self, name, arguments)

    def forget(self, *values: Value) -> None:
        unfollowed.forget(self, *values)

    def store_in(self, owner: Value, *items: Value) -> None:
        unfollowed.store_in(self, owner, *items)

    def escape(self, owner: Instance | UserClass, only_special: bool = False) -> None:
        """Notes that code which is not followed may call the methods of an object or a class."""
        defined = owner.of if isinstance(owner, Instance) else owner
        if defined and self.traits.class_may_call(defined):
            self.escaped.append(partial(unfollowed.call_unused_methods, self, owner, only_special))

    @contextmanager
    def out_of_turn(self) -> Iterator[None]:
        before, self.is_in_turn = self.is_in_turn, False
        try:
            yield
        finally:
            self.is_in_turn = before

    @contextmanager
    def afresh(
        self, answers: Answers, frames: list[Frame], is_import: bool = False
    ) -> Iterator[None]:
        """For code that runs at another time than the code in hand: a module, or a task."""
        state = self.state
        before = self.frames, self.running, self.escaped, self.brief, state.at, state.node
        self.frames, self.running, self.escaped = list(frames), [], []
        self.brief = BriefCalls(self)
        state.at = frames[-1].at if frames else state.at
        try:
            with state.ways.afresh(answers, is_import):
                yield
                for call_it in list(self.escaped):
                    call_it()
        finally:
            self.frames, self.running, self.escaped, self.brief, state.at, state.node = before
