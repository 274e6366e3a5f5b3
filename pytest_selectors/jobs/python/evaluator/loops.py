"""Loops, and the ways in which statements are left early.

An ending is None, an Exit, UNSET for an error, or an Either of those. A loop over known items is
read for each. Any other is read until what it changes has been made general enough for every pass.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.python.evaluator import syntax, variables
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
    UNSET,
    Cell,
    Either,
    Entries,
    Exit,
    Mutable,
    Namespace,
    Several,
    Unknown,
    Value,
    WrittenText,
    alternatives,
    either,
    is_same,
    replaced,
)
from pytest_selectors.jobs.python.evaluator.ways import CellChanges
from pytest_selectors.jobs.python.evaluator.wording import name_of
from pytest_selectors.model.placeholder import placeholder, placeholders

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator

_MAX_PASSES = 20
_GOES_ON = "no early exit follows "


def go_on(state: PythonState, ending: Value, rest: Callable[[], Value]) -> Value:
    """Reads `rest` on the ways that `ending` has not left."""
    if alternatives(ending).count(None) <= 1:
        return state.ways.each(ending, lambda one: rest() if one is None else one)
    # To read it once for each way would double the work at every such statement.
    assert isinstance(ending, Either)
    words = ending.test.condition.words.removeprefix(_GOES_ON)
    test = state.ways.test(_GOES_ON + words, ending.test.keys)
    return state.ways.fork(test, rest, lambda: replaced(ending, lambda one: one or UNSET))


def landed(ending: Value, kind: str) -> Value:
    return replaced(ending, lambda one: None if isinstance(one, Exit) and one.kind == kind else one)


def for_loop(evaluator: Evaluator, node: ast.For | ast.AsyncFor, scope: Namespace) -> Value:

    def one_pass(item: Value) -> Value:
        variables.assign(evaluator, node.target, item, scope)
        return landed(evaluator.block(node.body, scope), "continue")

    leaves = syntax.has(node, ast.Break, ast.Return)
    whole = evaluator.value(node.iter, scope, is_used_up=not leaves)
    ending = for_each(evaluator, whole, one_pass)
    return _with_else(evaluator, ending, node.orelse, scope)


def for_each(evaluator: Evaluator, whole: Value, one_pass: Callable[[Value], Value]) -> Value:
    """`one_pass` gives an ending. An item that stands for any number is a Several."""
    state = evaluator.state

    def of_slot(slot: Value) -> Value:
        evaluator.step()
        if isinstance(slot, Several):
            evaluator.brief.does_work()
            words = f"{slot.key} has items"
            return repeated(
                state, words, slot.key, lambda: one_pass(Unknown(slot.key, False, (slot,)))
            )
        if ABSENT not in alternatives(slot):
            return one_pass(slot)
        return state.ways.each(slot, lambda one: None if one is ABSENT else of_slot(one))

    def passes(slots: tuple[Value, ...], box: Value, content: Value) -> Value:
        for index, slot in enumerate(slots):
            ending = of_slot(slot)
            rest = slots[index + 1 :]
            if isinstance(box, Mutable) and box.kind != "dict" and box.value is not content:
                rest = state.slots(state.computed(box))  # the loop changes what it goes through
                return go_on(state, ending, partial(passes, rest, None, None))
            if ending is not None:
                return go_on(state, ending, partial(passes, rest, box, content))
        return None

    def start() -> Value:
        box = state.ways.narrowed(whole)
        return passes(state.slots(box), box, getattr(box, "value", None))

    return state.ways.cases((whole,), start, is_deep=False)


def while_loop(evaluator: Evaluator, node: ast.While, scope: Namespace) -> Value:
    state = evaluator.state
    done = Exit("done")

    def one_pass() -> Value:
        holds = evaluator.test(node.test, scope)
        body = partial(evaluator.block, node.body, scope)
        return landed(state.ways.each(holds, lambda one: body() if one else done), "continue")

    ending = None
    for _ in range(_MAX_PASSES):
        ending = one_pass()
        if ending is not None:
            break
    words = f"the loop on {name_of(node.test)} goes on"
    ending = go_on(state, ending, lambda: repeated(state, words, "", one_pass))
    return _with_else(evaluator, landed(ending, "done"), node.orelse, scope)


def _with_else(
    evaluator: Evaluator, ending: Value, body: list[ast.stmt], scope: Namespace
) -> Value:
    if not body:
        return landed(ending, "break")

    def rest() -> Value:  # a `break` in it belongs to an outer loop
        inner = evaluator.block(body, scope)
        return replaced(inner, lambda one: Exit("else", one) if isinstance(one, Exit) else one)

    ending = landed(go_on(evaluator.state, ending, rest), "break")
    return replaced(
        ending, lambda one: one.value if isinstance(one, Exit) and one.kind == "else" else one
    )


def repeated(state: PythonState, words: str, key: str, one_pass: Callable[[], Value]) -> Value:
    """Reads code that runs any number of times. `key`, if there is one, would say how many."""
    ways = state.ways
    general = Generaliser(state, key)
    ending: Value = None
    for _ in range(_MAX_PASSES):
        test = ways.test(words, filter(None, [key]))
        with ways.watching() as changes, ways.assuming({test: True}):
            left = one_pass()
        ending = either(test, left, ending)
        if None not in alternatives(left) or not general.widen(changes):
            return ending
    raise SelectorsError("what this loop changes cannot be followed", state.at)


class Generaliser:
    """Gives each cell that a loop changes a value that stands for any number of passes."""

    def __init__(self, state: PythonState, key: str) -> None:
        self._state = state
        self._key = key
        self._general: dict[Cell, Value] = {}
        self._times: list[int] = []  # at which each pass began
        self._final: set[Cell] = set()
        self._new: set[Cell] = set()  # first set in the loop, so each pass sets them anew

    def widen(self, changes: CellChanges) -> bool:
        """Whether any had to be made more general, so that another pass may differ."""
        ways = self._state.ways
        has_grown = False
        self._times.append(changes.time)
        for cell, earlier in changes.earlier.items():
            # What a later pass has made can only be reached through what is unknown by now.
            if earlier[0] is UNSET or (self._times[1:] and cell.born.time >= self._times[1]):
                self._new.add(cell)
            history = [ways.narrowed(value) for value in (*earlier, cell.value)]
            if cell in self._new or all(is_same(history[0], value) for value in history):
                continue
            seen = [one for value in history for one in alternatives(value)]
            known = self._general.get(cell, UNSET)
            if (
                cell in self._final
                or _is_open(known)
                or all(_covers(known, value) for value in seen)
            ):
                if isinstance(known, Unknown):
                    known.may_be(*history[1:])
                    known.tests.clear()
            elif known is UNSET:
                self._general[cell], has_grown = self._widened(cell, seen), True
            else:
                self._general[cell], has_grown = self._unknown(cell, seen), True
                self._final.add(cell)
            ways.write(cell, self._general[cell])
        return has_grown

    def _unknown(self, cell: Cell, seen: list[Value]) -> Value:
        if self._key:
            return Unknown(self._key, sources=tuple(seen))
        return self._state.unknown(cell.name or f"after.{name_of(self._state.node)}", *seen)

    def _widened(self, cell: Cell, seen: list[Value]) -> Value:
        """What only grows keeps its start, and what takes only constants is any of them."""
        state, first = self._state, seen[0]
        if all(isinstance(one, bool | WrittenText | None) for one in seen):
            for other in dict.fromkeys(seen):
                first = either(state.ways.test(f"the loop changes {cell.name}"), other, first)
            return first
        more = self._unknown(cell, seen)
        grown = more
        if isinstance(first, str) and isinstance(more, Unknown):
            grown = first + state.text(more)
        elif isinstance(first, tuple) and isinstance(more, Unknown):
            grown = (*first, *state.slots(more))
        elif isinstance(first, Entries):
            grown = Entries(dict(first.slots), first.rest)
            for table in filter(lambda one: isinstance(one, Entries), seen):
                for key, slot in state.table(table).slots.items():
                    if not is_same(first.slots.get(key, ABSENT), slot):
                        there = state.ways.test(f"the loop sets {state.text(key)}")
                        grown.slots[key] = either(there, more, ABSENT)
        return grown if all(_covers(grown, one) for one in seen) else more


def _covers(general: Value, value: Value) -> bool:
    """Whether `value` is one of those that `general` stands for."""
    if isinstance(general, str) and isinstance(value, str) and placeholders(general):
        return value.startswith(general.removesuffix(placeholder(placeholders(general)[-1])))
    if isinstance(general, tuple) and isinstance(value, tuple):
        return len(value) >= len(general) - 1 and all(map(is_same, general[:-1], value))
    if isinstance(general, Entries) and isinstance(value, Entries):
        slots = [
            (general.slots.get(key), value.slots.get(key)) for key in general.slots | value.slots
        ]
        return general.rest is value.rest and all(
            is_same(*pair) or _is_open(pair[0]) for pair in slots
        )
    return _is_open(general) or any(is_same(one, value) for one in alternatives(general))


def _is_open(value: Value) -> bool:
    if isinstance(value, Either):
        return _is_open(value.yes) or _is_open(value.no)
    return isinstance(value, Unknown)
