"""Looking names up, and assigning to them."""

from __future__ import annotations

import ast
import builtins
from typing import TYPE_CHECKING

from pytest_selectors.jobs.python.evaluator import operations
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
    UNSET,
    CallArguments,
    External,
    Function,
    Instance,
    Modelled,
    Mutable,
    Namespace,
    Several,
    Unknown,
    UserClass,
    Value,
    object_behind,
)

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator


def look_up(evaluator: Evaluator, name: str, scope: Namespace) -> Value:
    for around in scope.outer_names.get(name, scope).outwards():
        value = evaluator.modules.defined(name, around)
        if value is not UNSET:
            return value
    if hasattr(builtins, name):
        return External(name)
    return External(f"*.{name}")  # from a library's `import *`, or from a notebook's host


def named(state: PythonState, name: str, value: Value) -> Value:
    """What a variable holds once it takes `value`. An iterator may be used up at any time."""
    if isinstance(value, Unknown) and value.is_computed:
        return state.unknown(name, value)
    if isinstance(value, Mutable) and value.kind == "iterator":
        return state.unknown(name, value.value)
    return value


def bind(state: PythonState, name: str, value: Value, scope: Namespace) -> None:
    scope = scope.outer_names.get(name, scope)
    if name not in scope.cells:
        scope.define(name, UNSET)
    state.ways.write(scope.cells[name], named(state, name, value))


def assign(evaluator: Evaluator, target: ast.expr, value: Value, scope: Namespace) -> None:
    state = evaluator.state
    match target:
        case ast.Name(name):
            bind(state, name, value, scope)
        case ast.Tuple(parts) | ast.List(parts):
            for part, item in zip(parts, _unpacked(state, value, parts), strict=True):
                assign(
                    evaluator, part.value if isinstance(part, ast.Starred) else part, item, scope
                )
        case ast.Attribute(owner, name):
            owners = evaluator.value(owner, scope)
            state.ways.each(owners, lambda one: set_attribute(evaluator, one, name, value))
        case ast.Subscript(owner, index):
            owners, key = evaluator.value(owner, scope), evaluator.value(index, scope)
            state.ways.each(owners, lambda one: _set_item(evaluator, one, key, value))


def set_attribute(evaluator: Evaluator, owner: Value, name: str, value: Value) -> Value:
    state = evaluator.state
    if isinstance(owner, Instance):
        if name not in owner.cells:
            owner.define(name, owner.arguments.keywords.get(name, ABSENT))
        state.ways.write(owner.cells[name], named(state, name, value))
    elif isinstance(owner, Namespace):
        bind(state, name, value, owner)
    elif isinstance(owner, UserClass):
        if name not in owner.scope.cells:
            owner.scope.define(name, evaluator.attribute(owner, name))
        bind(state, name, value, owner.scope)
    elif isinstance(owner, Modelled):
        owner.attributes[name] = state.ways.written(value, owner.attributes.get(name), {})
    elif isinstance(owner, Function) and name == "__defaults__":
        owner.defaults = {}
    elif isinstance(owner, External) and owner.name == "os" and name == "environ":
        evaluator.forget(state.environ)
    elif isinstance(owner, Unknown | External):
        evaluator.hand_over(name, CallArguments([], {name: value}))
        evaluator.forget(owner)
        for one in getattr(owner, "sources", ()):
            if isinstance(one, Instance) and one.is_task:  # which `forget` leaves as it is
                with state.ways.assuming({state.ways.test(f"the task's {name} is set anew"): True}):
                    set_attribute(evaluator, one, name, value)
    return None


def _set_item(evaluator: Evaluator, owner: Value, key: Value, value: Value) -> Value:
    state = evaluator.state
    if isinstance(owner, Mutable):
        operations.set_item(state, owner, key, value)
    elif isinstance(owner, Namespace) and (state.is_known(key) or isinstance(value, Instance)):
        bind(state, state.text(key), value, owner)  # as `globals()` gives
    elif (holder := object_behind(owner)) and state.is_known(key):
        set_attribute(evaluator, holder, state.text(key), value)
    elif isinstance(owner, Instance) and owner.of and owner.of.defines("__setitem__"):
        evaluator.call(evaluator.attribute(owner, "__setitem__"), CallArguments([key, value]))
    else:
        evaluator.store_in(owner, value)
    return None


def _unpacked(state: PythonState, value: Value, parts: list[ast.expr]) -> list[Value]:
    star = next((n for n, part in enumerate(parts) if isinstance(part, ast.Starred)), None)

    def part(index: int) -> Value:
        items = list(state.items(value))
        is_ordered = getattr(state.ways.narrowed(value), "kind", "") not in ("set", "unordered")
        if not is_ordered or any(isinstance(item, Several) for item in items):
            whole = state.data(value)
            if isinstance(whole, Unknown) and not whole.is_computed:
                return Unknown(whole.key, sources=(whole,))
            return state.computed(value)
        if star is not None and len(items) >= len(parts) - 1:
            end = len(items) - (len(parts) - star - 1)
            items[star:end] = [state.box(tuple(items[star:end]))]
        return items[index] if len(items) == len(parts) else state.failed()

    def in_each_case(index: int) -> Value:
        def by_presence() -> Value:
            return operations.by_presence(state, state.slots(value), lambda: part(index))

        return state.ways.cases((value,), by_presence, is_deep=False)

    return [in_each_case(index) for index in range(len(parts))]
