"""Operators, comparisons and subscripts."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from contextlib import suppress

from pytest_selectors.jobs.context import MAX_VALUE, bounded
from pytest_selectors.jobs.python.evaluator import paths
from pytest_selectors.jobs.python.evaluator.state import ENVIRON, PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
    UNSET,
    Either,
    Entries,
    External,
    GivenText,
    Instance,
    Mutable,
    PathText,
    Several,
    Unknown,
    Value,
    flattened,
    keys_in,
    may_be_absent,
    replaced,
    with_default,
)
from pytest_selectors.model.placeholder import PLACEHOLDER_PATTERN

_OPERATORS: dict[type, Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.Eq: operator.eq,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPPOSITES: dict[type, type] = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}


def by_python(state: PythonState, function: Callable[..., object], *values: Value) -> Value:
    """What one of Python's own pure functions gives, if the values are plain and known."""
    values = tuple(str(one) if isinstance(one, GivenText) else one for one in values)
    if not state.is_known(values):
        return state.derived(*values)
    try:
        result = function(*map(state.plain, values))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return state.failed()
    if isinstance(result, int) and abs(result) > 10**15:
        return state.computed()
    inside = flattened(tuple(map(state.data, values)))
    if isinstance(result, list | tuple | dict) and any(isinstance(one, Mutable) for one in inside):
        return state.computed(*values)  # it would hold copies, where Python's holds the same lists
    return state.boxed(result)


def binary(state: PythonState, kind: type, left: Value, right: Value) -> Value:
    if kind is ast.Add and isinstance(left, str) and isinstance(right, str):
        return bounded(str(left) + str(right), state.at)
    return state.ways.cases((left, right), lambda: _binary(state, kind, left, right), False)


def _binary(state: PythonState, kind: type, first: Value, second: Value) -> Value:
    left, right = state.data(first), state.data(second)
    sides = (left, right)
    kinds = {getattr(state.ways.narrowed(one), "kind", "") for one in (first, second)}
    if kind is ast.Add and any(isinstance(one, tuple) for one in sides):
        joined = state.box(state.slots(left) + state.slots(right))
        joined.kind = "unordered" if "unordered" in kinds else "list"
        return joined.value if kinds == {""} else joined
    is_text = all(isinstance(one, str | Unknown) for one in sides)
    if kind is ast.Add and is_text and any(isinstance(one, str) for one in sides):
        return bounded(state.text(left) + state.text(right), state.at)
    if kind is ast.Div and (isinstance(left, PathText) or isinstance(right, str)):
        return paths.joined(state, sides)
    if kind is ast.Mod and isinstance(left, str):
        return state.ways.cases((second,), lambda: _percent(state, left, second))
    if kind is ast.BitOr and any(isinstance(one, Entries) for one in sides):
        return state.box(merged(state, state.table(left), state.table(right)))
    if "iterator" in kinds:  # such as the keys of a dict, which act as a set
        return state.derived(first, second)
    if kind not in _OPERATORS or (kind is ast.Mult and _is_huge(left, right)):
        return state.derived(first, second)
    return state.ways.cases(sides, lambda: by_python(state, _OPERATORS[kind], first, second))


def _is_huge(left: Value, right: Value) -> bool:
    for items, times in (left, right), (right, left):
        if isinstance(items, str | tuple) and isinstance(times, int):
            return len(items) * times > MAX_VALUE
    return False


def _percent(state: PythonState, template: str, given: Value) -> Value:
    if re.search(r"%(\(\w+\))?(?![sd%(])", template.replace("%%", "")) or keys_in(template):
        return state.derived(template, given)
    if state.is_known((given,)):
        return by_python(state, operator.mod, template, given)
    with suppress(TypeError, KeyError, ValueError):
        return bounded(template % state.plain(given), state.at)
    return state.derived(given)


def merged(state: PythonState, first: Entries, second: Entries) -> Entries:
    """One dict over another. Items that cannot be told may replace any of the first."""
    slots = dict(first.slots)
    if second.rest:
        for key, slot in first.slots.items():
            slots[key] = state.member(second.rest, key)
            if isinstance(slots[key], Unknown) and second.rest is not ENVIRON:
                slots[key] = Unknown(second.rest.key, sources=(slot, second.rest))
    for key, slot in second.slots.items():
        slots[key] = with_default(slot, slots.get(key, ABSENT))
    return Entries(slots, second.rest or first.rest)


def compare(state: PythonState, kind: type, left: Value, right: Value) -> Value:
    """True, False, or an Either of those."""
    if kind in _OPPOSITES:
        return replaced(compare(state, _OPPOSITES[kind], left, right), operator.not_)
    if kind is ast.In:
        return state.ways.cases((left, right), lambda: _contains(state, right, left), False)
    if kind is ast.Is:
        return state.ways.cases((left, right), lambda: _is(state, left, right), False)
    return state.ways.cases((left, right), lambda: _ordered(state, kind, left, right))


def _is(state: PythonState, left: Value, right: Value) -> Value:
    left, right = state.ways.narrowed(left), state.ways.narrowed(right)
    for one, other in (left, right), (right, left):
        is_open = isinstance(other, Unknown | External | Either)
        if isinstance(one, bool | Mutable | Instance | None) and not is_open:
            return one is other
    return left is right or _asked(state, ast.Is, state.data(left), state.data(right))


def _ordered(state: PythonState, kind: type, first: Value, second: Value) -> Value:
    left, right = as_key(state, first), as_key(state, second)
    if isinstance(left, Instance) or isinstance(right, Instance):
        is_enum = all(one.kind == "enum" for one in (left, right) if isinstance(one, Instance))
        if kind is ast.Eq and is_enum and not keys_in(left, right):
            return left is right
    elif kind is ast.Eq and left is right and not isinstance(left, str):
        return True
    elif kind is ast.Eq and None in (left, right) and isinstance(left or right, str):
        return False
    elif state.is_known((left, right)):
        return state.truth(by_python(state, _OPERATORS[kind], left, right))
    return _asked(state, kind, state.data(left), state.data(right))


def _contains(state: PythonState, container: Value, wanted: Value) -> Value:
    whole, part = state.data(container), as_key(state, wanted)
    if isinstance(whole, str) and isinstance(part, str) and not keys_in(part):
        if any(part in piece for piece in re.split(PLACEHOLDER_PATTERN, whole)):
            return True
        return bool(keys_in(whole)) and _asked(state, ast.In, whole, part)
    if isinstance(whole, Entries) and not keys_in(part) and not isinstance(part, Mutable):
        slot = whole.slots.get(part, ABSENT)
        otherwise = _asked(state, ast.In, whole.rest, part) if whole.rest else False
        is_removed = whole.rest is ENVIRON and slot is None
        return state.ways.each(slot, lambda one: otherwise if one is ABSENT else not is_removed)
    if not isinstance(whole, tuple) or keys_in(part):
        return _asked(state, ast.In, whole, part)

    def is_among_items() -> Value:
        results = [_ordered(state, ast.Eq, item, part) for item in state.items(whole)]
        if any(result is True for result in results):
            return True
        return any(result is not False for result in results) and state.undecided(None, whole)

    return state.ways.cases((whole,), is_among_items)


def _asked(state: PythonState, kind: type, left: Value, right: Value) -> Value:
    if isinstance(left, Several) or isinstance(right, Several):
        return state.undecided(object(), left, right)
    if isinstance(right, Unknown) and not isinstance(left, Unknown):
        return state.undecided((kind, "reversed", _question(left)), right, left)
    return state.undecided((kind, _question(right)), left, right)


def _question(value: Value) -> object:
    is_fixed = isinstance(value, Unknown) or (
        isinstance(value, str | int | None) and not keys_in(value)
    )
    return value if is_fixed else object()


def as_key(state: PythonState, value: Value) -> Value:
    """What a dict files an item under. A member of a str enum is equal to its value."""
    value = state.ways.narrowed(value)
    if isinstance(value, Instance) and "__eq__" in value.cells:
        return as_key(state, value.cells["__eq__"].value)
    if isinstance(value, GivenText):
        return str(value)
    if isinstance(value, Instance) and value.kind != "enum":
        return state.computed(value)  # its class may say what is equal to it
    return value if isinstance(value, Mutable) else state.data(value)


def item(state: PythonState, owner: Value, key: Value, default: Value = UNSET) -> Value:
    """`owner[key]`, or `owner.get(key, default)`."""
    return state.ways.cases((owner, key), lambda: _item(state, owner, key, default), False)


def _item(state: PythonState, container: Value, index: Value, default: Value) -> Value:
    owner, key = state.data(container), as_key(state, index)
    if isinstance(owner, Unknown):
        owner = Entries({}, owner)
    if isinstance(owner, Entries) and not keys_in(key):
        rest = owner.rest

        def found(slot: Value) -> Value:
            if slot is ABSENT and rest:
                if default is UNSET:
                    state.ways.may_raise()
                return state.member(rest, key)
            if slot is ABSENT or (slot is None and rest is ENVIRON):
                return state.failed() if default is UNSET else default
            return slot

        return state.ways.each(owner.slots.get(key, ABSENT), found)
    if isinstance(key, int):
        return sliced(state, container, key)
    return state.derived(state.text(key) if keys_in(key) else None, container, default)


def sliced(state: PythonState, container: Value, key: int | slice) -> Value:
    """An item or a stretch of a list or text."""
    owner = state.data(container)
    kind = getattr(state.ways.narrowed(container), "kind", "tuple")
    if isinstance(owner, Unknown) and isinstance(key, slice):
        ends = ":".join("" if end is None else str(end) for end in (key.start, key.stop))
        return state.unknown(f"{owner.key}[{ends}]", owner, is_computed=owner.is_computed)
    if isinstance(owner, str):
        known_start = re.split(PLACEHOLDER_PATTERN, owner)[0]
        is_tail = isinstance(key, slice) and key.stop is key.step is None
        if isinstance(key, slice) and is_tail and 0 <= (key.start or 0) <= len(known_start):
            return owner[key]
        return by_python(state, lambda text: text[key], owner)
    if not isinstance(owner, tuple) or kind not in ("list", "tuple"):
        return state.derived(container)

    def pick() -> Value:
        items = state.items(owner)
        is_open = any(isinstance(one, Several) for one in items)
        if isinstance(key, int) and key >= 0:
            is_open = any(isinstance(one, Several) for one in items[: key + 1])
        if is_open:
            return state.derived(items)
        if isinstance(key, slice):
            return state.box(items[key]) if kind == "list" else items[key]
        return items[key] if -len(items) <= key < len(items) else state.failed()

    return by_presence(state, owner, pick)


def by_presence(state: PythonState, slots: tuple[Value, ...], read: Callable[[], Value]) -> Value:
    """What `read` gives in each case of which items are there."""
    return state.ways.cases(tuple(filter(may_be_absent, slots)), read, is_deep=False)


def set_item(state: PythonState, box: Mutable, key: Value, value: Value) -> Value:
    def changed() -> Value:
        return with_item(state, state.data(box), key, value)

    state.ways.write(box, state.ways.cases((box, key), changed, is_deep=False))
    return None


def with_item(state: PythonState, content: Value, index: Value, value: Value) -> Value:
    """The content of a list or dict after `[index] = value`."""
    key = as_key(state, index)
    if isinstance(content, Entries) and keys_in(key):
        return merged(state, content, Entries({}, Unknown(keys_in(key)[0], sources=(value,))))
    if isinstance(content, Entries):
        return Entries(content.slots | {key: value}, content.rest)
    if isinstance(content, tuple) and isinstance(key, int):
        items = list(state.items(content))
        if -len(items) <= key < len(items) and not any(isinstance(one, Several) for one in items):
            items[key] = value
            return tuple(items)
    return state.derived(key, content, value)
