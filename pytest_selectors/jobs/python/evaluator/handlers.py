"""`raise`, `try` and `with`.

An error that ends the job is there for all to see, so what follows it is as sure as it was. One
that is swallowed is not, so in such a `try` all that follows code which may raise is only possible.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from pytest_selectors.jobs.python.evaluator import functions, syntax, variables
from pytest_selectors.jobs.python.evaluator.loops import go_on
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Deferred,
    Exit,
    External,
    Instance,
    Modelled,
    Namespace,
    UserClass,
    Value,
    alternatives,
    either,
    function_in,
    is_same,
    last_name,
    replaced,
)
from pytest_selectors.jobs.python.evaluator.ways import CellChanges, Stop, StopKind
from pytest_selectors.jobs.python.evaluator.wording import name_of

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator

_QUIET_ERROR = re.compile(r"Skip|SKIP|SUCCESS|ENDRUN|Exit$")
_FAILING_EXIT = re.compile(r"(?i)exit\((code=)?([1-9'\"]|f['\"]|\w+\.returncode)")
_STATUS = re.compile(r"(return_?code|exit_?code|\brc|status)$")  # of a program that has failed


@dataclass
class Handler:
    """Code that runs when an error leaves a block."""

    read: Callable[[], Value]
    swallows: bool
    error: str = "an error"


def raise_error(evaluator: Evaluator, node: ast.Raise, scope: Namespace) -> Value:
    def stop(error: Value) -> Value:
        kind = error.of or External(error.kind) if isinstance(error, Instance) else error
        lineage = kind.lineage() if isinstance(kind, UserClass) else [kind]
        names = [last_name(one.name) for one in lineage if isinstance(one, UserClass | External)]
        is_quiet = any(map(_QUIET_ERROR.search, names))
        if is_quiet and names[-1].endswith("Exit") and isinstance(error, Instance):
            return leave(evaluator.state, error.arguments.get(0, "code"))
        how = StopKind.QUIET if is_quiet else StopKind.ERROR
        evaluator.state.ways.stop(how, f"{names[0] if names else 'an error'} is not raised")
        return None

    evaluator.state.ways.each(evaluator.value(_what_matters(node.exc), scope), stop)
    return UNSET


def _what_matters(raised: ast.expr | None) -> ast.expr | None:
    """An error's class, unless its arguments may act or are an exit status."""
    if not isinstance(raised, ast.Call):
        return raised
    name = last_name(name_of(raised.func))
    is_class = name[:1].isupper() and not name.endswith("Exit")
    has_only_words = all(map(syntax.only_shows, [*raised.args, *raised.keywords]))
    return raised.func if is_class and has_only_words else raised


def leave(state: PythonState, status: Value) -> Value:
    """`sys.exit`. A status that is passed on under a test is that of a program which has failed."""

    def stop(code: Value) -> Value:
        has_failed = isinstance(code, int | str) and code != 0
        is_passed_on = bool(_STATUS.search(getattr(code, "key", "")) and state.ways.answers)
        kind = StopKind.ERROR if has_failed or is_passed_on else StopKind.QUIET
        state.ways.stop(kind, "the program does not exit early")
        return None

    return state.ways.each(status, stop)


def try_block(evaluator: Evaluator, node: ast.Try, scope: Namespace) -> Value:
    state = evaluator.state

    def handle(handler: ast.ExceptHandler) -> Value:
        if handler.name:
            variables.bind(state, handler.name, state.unknown(handler.name), scope)
        return evaluator.block(handler.body, scope)

    def block(body: list[ast.stmt]) -> Callable[[], Value]:
        return partial(evaluator.block, body, scope)

    handlers = []
    only_imports = all(isinstance(one, ast.Import | ast.ImportFrom) for one in node.body)
    for one in () if only_imports else node.handlers:  # those stand in for another release
        handlers.append(Handler(partial(handle, one), _swallows(one), name_of(one.type)))
    if not node.finalbody:
        return guarded(state, block(node.body), handlers, block(node.orelse))
    inner = partial(guarded, state, block(node.body), handlers, block(node.orelse))
    leaves = any(syntax.has(one, ast.Return, ast.Break) for one in node.finalbody)
    return _finally(state, inner, block(node.finalbody), leaves)


def _finally(
    state: PythonState, body: Callable[[], Value], last: Callable[[], Value], swallows: bool
) -> Value:
    ways = state.ways
    count = len(ways.stops)
    with ways.watching() as changes:
        ending = guarded(state, body, [Handler(lambda: None, True)] if swallows else [])
    stops = ways.stops[count:]
    del ways.stops[count:]  # it runs in spite of them
    unless = None
    if stops and any(earlier[0] is not UNSET for earlier in changes.earlier.values()):
        test = ways.test("an error is raised")
        with ways.assuming({test: True}), ways.undoing():
            _rewind(state, changes)
            last()
        if any(stop.kind is not StopKind.ERROR for stop in stops):
            unless = Stop(StopKind.CAUGHT, ways.answers, test.condition.negated())
            ways.stops.append(unless)
    final = last()
    ways.stops[:] = [stop for stop in ways.stops if stop is not unless]
    ways.stops += stops
    return go_on(state, final, lambda: ending)


def guarded(
    state: PythonState,
    body: Callable[[], Value],
    handlers: Sequence[Handler],
    otherwise: Callable[[], Value] = lambda: None,
) -> Value:
    """Reads `body`, and then each handler as if it had stopped at any point."""
    if not handlers:
        return go_on(state, body(), otherwise)
    ways = state.ways
    swallows = any(handler.swallows for handler in handlers)
    test = ways.test(f"{handlers[0].error.replace('...', 'an error')} is raised")
    outer, count = ways.catching, len(ways.stops)
    with ways.watching() as changes:
        ways.catching = test if swallows else outer
        try:
            ending = body()
        finally:
            ways.catching = outer
        ending = go_on(state, ending, otherwise)
    stops = ways.stops[count:]
    del ways.stops[count:]
    with ways.assuming({test: True}), nullcontext() if swallows else ways.undoing():
        _rewind(state, changes)
        handled = _one_of(state, handlers)
    caught = [stop for stop in stops if stop.unless == test.condition.negated()]
    ways.stops += [stop for stop in stops if stop not in caught]
    if caught and not any(re.search(r"\.\.\.|Exception$|an error", one.error) for one in handlers):
        ways.may_raise()  # it may be an error of another kind, for an outer `try`
    return either(test, handled, ending)


def _one_of(state: PythonState, handlers: Sequence[Handler]) -> Value:
    if len(handlers) == 1:
        return handlers[0].read()
    test = state.ways.test(f"the error is {handlers[0].error}")
    return state.ways.fork(test, handlers[0].read, lambda: _one_of(state, handlers[1:]))


def _rewind(state: PythonState, changes: CellChanges) -> None:
    """Lets each cell hold any of the values that it had in a block."""
    for cell, earlier in list(changes.earlier.items()):
        value = state.ways.narrowed(cell.value)
        for old in map(state.ways.narrowed, list(earlier)):
            if old is not UNSET and not is_same(old, value):
                test = state.ways.test(f"the error comes before {cell.name or 'a value'} changes")
                value = either(test, old, value)
        state.ways.write(cell, value)


@lru_cache(maxsize=16_384)
def _swallows(handler: ast.ExceptHandler) -> bool:
    """Whether a handler may end other than in an error."""
    if syntax.has(handler, ast.Return, ast.Break, ast.Continue):
        return True
    last = handler.body[-1]
    if isinstance(last, ast.Raise):
        error = name_of(getattr(last.exc, "func", last.exc))
        if not _QUIET_ERROR.search(error):
            return False
    return not (isinstance(last, ast.Raise | ast.Expr) and _FAILING_EXIT.search(ast.unparse(last)))


def with_block(
    evaluator: Evaluator, items: list[ast.withitem], body: list[ast.stmt], scope: Namespace
) -> Value:
    if not items:
        return evaluator.block(body, scope)

    def inside(entered: Value) -> Value:
        if items[0].optional_vars:
            variables.assign(evaluator, items[0].optional_vars, entered, scope)
        return with_block(evaluator, items[1:], body, scope)

    manager = evaluator.value(items[0].context_expr, scope)
    return evaluator.state.ways.each(manager, lambda one: enter(evaluator, one, inside))


def enter(evaluator: Evaluator, manager: Value, inside: Callable[[Value], Value]) -> Value:
    """`inside` takes what `as` binds, and gives an ending."""
    state = evaluator.state
    answers = state.ways.answers
    endings: list[Value] = []

    def read(entered: Value) -> None:
        ending = replaced(inside(entered), lambda one: None if one is UNSET else one)
        endings.append(state.ways.written(ending, endings[-1] if endings else None, answers))

    if isinstance(manager, Deferred):
        functions.run_body(evaluator, manager.function, manager.arguments, on_yield=read)
    elif not isinstance(manager, Instance):
        return inside(manager)
    elif manager.of and manager.of.defines("__enter__", "__aenter__"):
        return _enter_object(evaluator, manager, inside)
    elif manager.kind == "contextlib.suppress":
        return guarded(state, partial(inside, None), [Handler(lambda: None, True, "Error")])
    elif not any(library.enter(manager, lambda: read(manager)) for library in evaluator.libraries):
        return inside(manager)
    return endings[-1] if endings else None


def _enter_object(
    evaluator: Evaluator, manager: Instance, inside: Callable[[Value], Value]
) -> Value:
    assert manager.of
    prefix = "__" if manager.of.defines("__enter__") else "__a"
    start, end = (evaluator.attribute(manager, f"{prefix}{name}__") for name in ("enter", "exit"))
    entered = evaluator.run(start, CallArguments())
    swallows = False
    for function in map(function_in, alternatives(end)):
        for node in ast.walk(function.node) if function else ():
            swallows |= (
                isinstance(node, ast.Return) and name_of(node.value) != "False" and bool(node.value)
            )

    def last() -> Value:
        error = evaluator.state.unknown("exc_type")
        evaluator.run(end, CallArguments([error, error, error]))
        return None

    return _finally(evaluator.state, partial(inside, entered), last, swallows)


def as_decorator(evaluator: Evaluator, manager: Deferred, function: Value) -> Value:
    def call(given: CallArguments) -> Value:
        ending = enter(
            evaluator, manager, lambda _: Exit("return", evaluator.call(function, given))
        )
        return replaced(ending, lambda one: one.value if isinstance(one, Exit) else None)

    return Modelled(call, wraps=function)
