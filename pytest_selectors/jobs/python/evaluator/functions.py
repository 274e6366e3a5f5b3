"""The repository's own functions: defining, decorating and calling them."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

from pytest_selectors.errors import Location
from pytest_selectors.jobs.python.evaluator import loops, syntax, variables
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
    UNSET,
    CallArguments,
    Deferred,
    Entries,
    Exit,
    External,
    Function,
    Modelled,
    Namespace,
    Several,
    Unknown,
    UserClass,
    Value,
    alternatives,
    is_callable,
    last_name,
    replaced,
    with_default,
)
from pytest_selectors.jobs.python.evaluator.wording import name_of
from pytest_selectors.jobs.python.relevance import TRANSPARENT_PACKAGES

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator

MAX_CALL_DEPTH = 20
MAX_RECURSION = 4
ANY_ARGUMENTS = Unknown("")  # the keywords of a call that cannot be seen
_BINDINGS = ("staticmethod", "classmethod", "property")
_Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True, eq=False)
class Frame:
    """A call that is under way."""

    at: Location
    arguments: CallArguments
    keyword_lines: dict[str, int] = field(default_factory=dict)


def define(evaluator: Evaluator, node: _Definition | ast.Lambda, scope: Namespace) -> Function:
    signature = node.args
    by_position = [*signature.posonlyargs, *signature.args]
    pairs = [
        *zip(by_position[::-1], signature.defaults[::-1], strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    defaults = {name.arg: evaluator.value(default, scope) for name, default in pairs if default}
    outer = scope.parent if scope.of_class and scope.parent else scope
    function = Function(node, outer, defaults, scope.of_class)
    if scope.file == evaluator.top.file and not isinstance(node, ast.Lambda):
        evaluator.functions.setdefault(node, function)
    return function


def decorated(evaluator: Evaluator, node: _Definition, scope: Namespace) -> Value:
    function = define(evaluator, node, scope)
    result: Value = function
    for expression in reversed(node.decorator_list):
        written = getattr(expression, "func", expression)
        name = last_name(name_of(written)).removeprefix("cached_")
        if name in _BINDINGS:
            function.binding = name
        elif name in ("setter", "deleter") or name.endswith("validator"):
            if scope.of_class:
                scope.of_class.is_opaque = True
        elif name in ("contextmanager", "asynccontextmanager"):
            result = Modelled(lambda given: Deferred(function, given, "manager"), wraps=function)
        elif name in ("command", "option", "argument"):  # a command line gives the values
            function.defaults = {}
        else:
            result = _decorate(evaluator, expression, result, scope)
    return result


def _decorate(evaluator: Evaluator, node: ast.expr, inner: Value, scope: Namespace) -> Value:
    decorator = evaluator.value(node, scope)

    def apply(one: Value) -> Value:
        if isinstance(one, External):
            wrapped = evaluator.ask(lambda library: library.call(one.name, CallArguments([inner])))
            return wrapped if is_callable(wrapped) else _foreign(evaluator, node, inner, scope)
        if is_callable(one) or isinstance(one, Deferred | UserClass) or getattr(one, "of", None):
            wrapped = evaluator.call(one, CallArguments([inner]))
            return (
                _perhaps_called(evaluator, node, inner) if isinstance(wrapped, Unknown) else wrapped
            )
        return _foreign(evaluator, node, inner, scope)

    return evaluator.state.ways.each(decorator, apply)


def _foreign(evaluator: Evaluator, node: ast.expr, inner: Value, scope: Namespace) -> Value:
    """A library's decorator that is not known may or may not call its function."""
    root = getattr(node, "func", node)
    while isinstance(root, ast.Attribute):
        root = root.value
    source = evaluator.value(root, scope) if isinstance(root, ast.Name) else None
    library = source.name if isinstance(source, External) else getattr(source, "kind", "")
    if library.partition(".")[0] in TRANSPARENT_PACKAGES:
        return inner
    return _perhaps_called(evaluator, node, inner)


def _perhaps_called(evaluator: Evaluator, node: ast.expr, inner: Value) -> Value:
    state, name = evaluator.state, name_of(getattr(node, "func", node))

    def call(given: CallArguments) -> Value:
        test = state.ways.test(f"@{name} calls its function")
        return state.ways.fork(test, lambda: evaluator.call(inner, given), state.computed)

    return Modelled(call, wraps=inner)


def call(evaluator: Evaluator, function: Function, arguments: CallArguments) -> Value:
    if _is_generator(function.node):
        return Deferred(function, arguments, "generator")
    if isinstance(function.node, ast.AsyncFunctionDef):
        return Deferred(function, arguments, "coroutine")
    return run_body(evaluator, function, arguments)


def finished(evaluator: Evaluator, value: Value) -> Value:
    """What a call gives once it is awaited, or once a generator is used up."""

    def finish(one: Value) -> Value:
        if not isinstance(one, Deferred):
            return one
        if one.kind == "coroutine":
            return run_body(evaluator, one.function, one.arguments)
        with evaluator.state.ways.watching() as changes:
            run_body(evaluator, one.function, one.arguments)
        loops.Generaliser(evaluator.state, "").widen(changes)  # its user runs between the yields
        return evaluator.state.unknown(f"{one.function.name}()", one, is_computed=True)

    return evaluator.state.ways.each(value, finish)


def left_running(evaluator: Evaluator, value: Value) -> Value:
    """A generator that may be used at any time, to any length."""
    if not any(getattr(one, "kind", "") == "generator" for one in alternatives(value)):
        return value
    state = evaluator.state
    test = state.ways.test("a generator is used up")
    with state.ways.assuming({test: True}):
        return finished(evaluator, value)


def run_body(
    evaluator: Evaluator,
    function: Function,
    arguments: CallArguments,
    on_yield: Callable[[Value], None] | None = None,
) -> Value:
    state, running, node = evaluator.state, evaluator.running, function.node
    if running.count(function) >= MAX_RECURSION or len(running) >= MAX_CALL_DEPTH:
        return evaluator.give_up(function, arguments, f"{function.name} recurs or nests too deeply")
    scope = Namespace(function.scope.file, state.ways.birth(), function.scope, on_yield=on_yield)
    _bind_parameters(state, function, arguments, scope)
    if function.owner and arguments.positional:
        scope.method_of = arguments.positional[0], function.owner
    evaluator.entered[node] += 1
    running.append(function)
    place = state.at, state.node
    try:
        if isinstance(node, ast.Lambda):
            return evaluator.value(node.body, scope)
        ending = evaluator.block(node.body, scope)
    finally:
        running.pop()
        state.at, state.node = place
    result = replaced(ending, lambda left: left.value if isinstance(left, Exit) else left)
    return state.computed() if result is UNSET else result


def call_blindly(evaluator: Evaluator, callee: Value) -> Value:
    """Calls it as code that cannot be seen would: with any arguments."""
    return evaluator.run(callee, CallArguments([], {}, ANY_ARGUMENTS))


def _bind_parameters(
    state: PythonState, function: Function, arguments: CallArguments, scope: Namespace
) -> None:
    """One that the call does not fill, though it must or may, is unknown by its own name."""
    signature = function.node.args
    by_position = [one.arg for one in (*signature.posonlyargs, *signature.args)]
    positional, keywords = list(arguments.positional), dict(arguments.keywords)
    while by_position and positional and not isinstance(positional[0], Several):
        name = by_position.pop(0)
        scope.define(name, variables.named(state, name, positional.pop(0)))
    is_open = bool(arguments.rest or (by_position and positional))
    sources = (*positional, arguments.rest)
    for name in [*by_position, *(one.arg for one in signature.kwonlyargs)]:
        value = keywords.pop(name, ABSENT)
        if ABSENT in alternatives(value):
            has_default = name in function.defaults and not is_open
            default = function.defaults[name] if has_default else state.unknown(name, *sources)
            value = with_default(value, default)
        scope.define(name, variables.named(state, name, value))
    is_blind = arguments.rest is ANY_ARGUMENTS
    if signature.vararg:
        name = signature.vararg.arg
        if is_blind or (by_position and positional):
            positional = list(state.slots(state.unknown(name, *positional)))
        scope.define(name, tuple(positional))
    if signature.kwarg:
        name = signature.kwarg.arg
        rest = state.table(state.unknown(name)) if is_blind else Entries({}, arguments.rest)
        scope.define(name, state.box(Entries(rest.slots | dict(keywords.items()), rest.rest)))


@lru_cache(maxsize=16_384)
def _is_generator(node: ast.AST) -> bool:
    waiting = list(ast.iter_child_nodes(node)) if syntax.has(node, ast.Yield, ast.YieldFrom) else []
    for inner in waiting:  # which grows
        if isinstance(inner, ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(inner, _Definition | ast.Lambda):
            waiting += ast.iter_child_nodes(inner)
    return False
