"""Operators, comparisons and subscripts. Each is for use inside `cases`."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

from pytest_selectors.jobs.context import bounded
from pytest_selectors.jobs.python.evaluator import paths
from pytest_selectors.jobs.python.evaluator.machine import MAX_ITEMS, Machine, keys_in
from pytest_selectors.jobs.python.evaluator.values import (
    REST,
    UNSET,
    Instance,
    PathText,
    Several,
    Unknown,
)
from pytest_selectors.model.placeholder import PLACEHOLDER_PATTERN

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_ORDERS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPPOSITES: dict[type, type] = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}
_LARGEST = 10**12


def binary(machine: Machine, kind: type, left: Any, right: Any) -> Any:
    left, right = machine.data(left), machine.data(right)
    types = (left, right)
    if all(isinstance(one, int) and abs(one) < _LARGEST for one in types) and kind in _ARITHMETIC:
        return _ARITHMETIC[kind](left, right) if right or kind is ast.Add else _by_zero(kind, left)
    if kind is ast.Add and any(isinstance(one, tuple) for one in types):
        joined = machine.items(left) + machine.items(right)
        return machine.box(joined) if len(joined) <= MAX_ITEMS else machine.computed()
    if kind is ast.Add and any(isinstance(one, str) for one in types):
        return bounded(machine.text(left) + machine.text(right), machine.at)
    if kind is ast.Div and (isinstance(left, PathText) or isinstance(right, str)):
        return paths.joined(machine, [left, right])
    if kind is ast.Mod and isinstance(left, str):
        return _percent(machine, left, right)
    if kind is ast.BitOr and any(isinstance(one, dict) for one in types):
        return machine.box(merged(machine, machine.mapping(left), machine.mapping(right)))
    return machine.derived(left, right)


def _by_zero(kind: type, left: int) -> Any:
    results: dict[type, int] = {ast.Sub: left, ast.Mult: 0}
    return results.get(kind)


def merged(machine: Machine, first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    """One dict over another. Items that cannot be told may replace any of the first."""
    if REST in second:
        first = {key: machine.member(second[REST], key) for key in first if key is not REST}
    return first | second


def _percent(machine: Machine, template: str, given: Any) -> Any:
    fields = re.findall(r"%(\(\w+\))?(.?)", template)
    if any(letter not in ("s", "d", "%") for _, letter in fields):
        return machine.derived(template, given)
    template = re.sub(r"%%|(%(?:\(\w+\))?)d", lambda m: f"{m[1]}s" if m[1] else m[0], template)
    try:
        if isinstance(given, dict) and any(name for name, _ in fields):
            return template % {key: machine.text(item) for key, item in given.items()}
        items = given if isinstance(given, tuple) else (given,)
        return bounded(template % tuple(map(machine.text, items)), machine.at)
    except (TypeError, KeyError, ValueError):
        return machine.derived(template, given)


def compare(machine: Machine, kind: type, left: Any, right: Any) -> bool:
    if kind in _OPPOSITES:
        return not compare(machine, _OPPOSITES[kind], left, right)
    if kind is ast.In:
        return _contains(machine, machine.data(right), machine.data(left))
    if kind in (ast.Eq, ast.Is):
        return equal(machine, left, right)
    left, right = machine.data(left), machine.data(right)
    if isinstance(left, int | float) and isinstance(right, int | float):
        return _ORDERS[kind](left, right)
    return _asked(machine, kind, left, right)


def equal(machine: Machine, left: Any, right: Any) -> bool:
    left, right = _compared(machine, left), _compared(machine, right)
    if left is right:
        return True
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return _asked(machine, ast.Eq, left, right)
    if isinstance(left, tuple | dict) and isinstance(right, tuple | dict):
        left, right = machine.text(left), machine.text(right)
    if isinstance(left, str) and isinstance(right, str) and keys_in([left, right]):
        return _asked(machine, ast.Eq, left, right)
    if isinstance(left, Instance) and isinstance(right, Instance) and left.kind != "enum":
        return _asked(machine, ast.Eq, left, right)
    return bool(left == right)


def _compared(machine: Machine, value: Any) -> Any:
    """A member of a str enum is equal to its value."""
    value = machine.data(value)
    if isinstance(value, Instance) and "__eq__" in value.attributes:
        return machine.data(value.attributes["__eq__"])
    return value


def _contains(machine: Machine, whole: Any, part: Any) -> bool:
    if isinstance(whole, str) and isinstance(part, str) and not keys_in([part]):
        if any(part in piece for piece in re.split(PLACEHOLDER_PATTERN, whole)):
            return True
        return bool(keys_in([whole])) and _asked(machine, ast.In, part, whole)
    if not isinstance(whole, tuple | dict) or keys_in([part]):
        return _asked(machine, ast.In, part, whole)
    return any(equal(machine, part, item) for item in machine.items(whole))


def _asked(machine: Machine, kind: type, left: Any, right: Any) -> bool:
    identity = [id(one) if isinstance(one, dict | tuple) else one for one in (left, right)]
    if isinstance(left, Several) or isinstance(right, Several):
        identity = [*keys_in([left, right]), machine.at]
    return bool(machine.one(machine.undecided((kind, *identity), left, right)))


def item(machine: Machine, owner: Any, key: Any, default: Any = UNSET) -> Any:
    """`owner[key]`, or `owner.get(key, default)`."""
    owner, key = machine.data(owner), _compared(machine, key)
    if isinstance(owner, Unknown) and isinstance(key, slice):
        ends = ":".join("" if end is None else str(end) for end in (key.start, key.stop))
        return machine.unknown(f"{owner.key}[{ends}]", owner.is_computed)
    if isinstance(owner, Unknown):
        return machine.member(owner, key)
    if isinstance(owner, dict) and not isinstance(key, dict) and not keys_in([key]):
        if key in owner:
            return owner[key]
        if REST in owner:
            return machine.member(owner[REST], key)
        if default is not UNSET:
            return default
    if isinstance(owner, tuple) and isinstance(key, int | slice):
        if any(isinstance(one, Several) for one in owner):
            return machine.derived(owner)
        if isinstance(key, slice):
            return machine.box(owner[key])
        if -len(owner) <= key < len(owner):
            return owner[key]
    if isinstance(owner, str) and isinstance(key, slice) and key.stop is key.step is None:
        known_start = re.split(PLACEHOLDER_PATTERN, owner)[0]
        if 0 <= (key.start or 0) <= len(known_start):
            return owner[key]
    if isinstance(owner, str) and isinstance(key, int | slice) and not keys_in([owner]):
        return owner[key] if isinstance(key, slice) else owner[key:][:1]
    return machine.derived(key, owner if isinstance(owner, str) else None)


def as_key(machine: Machine, key: Any) -> Any:
    """What a dict files an item under: REST if that cannot be told."""
    key = _compared(machine, key)
    return REST if isinstance(key, dict) or keys_in([key]) else key


def with_item(machine: Machine, content: Any, key: Any, value: Any) -> Any:
    """The content of a list or dict after `[key] = value`."""
    if isinstance(content, dict):
        if as_key(machine, key) is REST:
            return merged(machine, content, {REST: Unknown(keys_in([machine.text(key)])[0])})
        return content | {as_key(machine, key): value}
    index = machine.data(key)
    is_known = isinstance(content, tuple) and not keys_in(content)
    if is_known and isinstance(index, int) and -len(content) <= index < len(content):
        changed = list(content)
        changed[index] = value
        return tuple(changed)
    return machine.derived(content, index)
