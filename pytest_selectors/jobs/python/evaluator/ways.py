"""The ways through Python code, where a test cannot be decided.

Both arms of such a test are read, each under its answer. What an arm writes holds only under
that answer, so a variable comes to hold an Either, and a call has the answers as its conditions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum

from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.python.evaluator.values import (
    HOLDERS,
    Answers,
    Birth,
    Cell,
    Either,
    Mutable,
    OpenTest,
    Unknown,
    Value,
    either,
    keys_in,
    parts_of,
)

MAX_CASES = 64
_MAX_ALTERNATIVES = 200  # of one variable


class StopKind(Enum):
    """How a program comes to skip the rest of its code."""

    ERROR = "it fails for all to see, so the rest is as sure as it was"
    QUIET = "it ends with no error"
    CAUGHT = "an error may end the `try` block that it is in"


@dataclass
class Stop:
    """A place after which the code does not go on, if it comes there under `answers`."""

    kind: StopKind
    answers: Answers
    unless: Condition  # says that it does go on


@dataclass
class CellChanges:
    """The values that older cells had before each write to them, since `time`."""

    time: int
    earlier: dict[Cell, list[Value]] = field(default_factory=dict)


class Ways:
    """The answers under which the code in hand runs."""

    def __init__(self, origin: str) -> None:
        self.answers: Answers = {}
        self.refuted: set[OpenTest] = set()  # false, but for the arm that is read as switched off
        self.stops: list[Stop] = []
        self.catching: OpenTest | None = None  # whether a `try` around this swallows an error
        self._origin = origin  # tells these tests from those of any other program
        self._count = 0
        self._time = 0
        self._watchers: list[CellChanges] = []

    def test(self, words: str, keys: Iterable[str] = ()) -> OpenTest:
        """A new one, whose answer says nothing of any other."""
        self._count += 1
        return OpenTest(Condition(words, f"{self._origin}#{self._count}"), tuple(keys))

    def birth(self) -> Birth:
        return Birth(self.answers, self._time)

    @contextmanager
    def assuming(self, answers: Answers) -> Iterator[None]:
        before = self.answers
        self.answers = before | answers
        try:
            yield
        finally:
            self.answers = before

    @contextmanager
    def afresh(self, answers: Answers, is_import: bool = False) -> Iterator[None]:
        """For code that runs at another time: a task, or a module, which loads before all else."""
        before = self.answers, self.stops, self.catching, self._watchers
        time = self._time
        self.answers, self.stops, self.catching = answers, [], None
        if is_import:
            self._time, self._watchers = 0, []
        try:
            yield
        finally:
            self.answers, self.stops, self.catching, self._watchers = before
            self._time = max(time, self._time)

    def narrowed(self, value: Value) -> Value:
        """`value` without the alternatives that are ruled out here."""
        while isinstance(value, Either):
            if value.test in self.answers:
                value = value.yes if self.answers[value.test] else value.no
            elif value.test in self.refuted:
                value = value.no
            else:
                break
        return value

    def fork(self, test: OpenTest, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        before = self.answers
        try:
            self.answers = before | {test: True}
            if_yes = yes()
            self.answers = before | {test: False}
            if_no = no()
        finally:
            self.answers = before
        return either(test, if_yes, if_no)

    def each(self, value: Value, use: Callable[[Value], Value]) -> Value:
        """What `use` gives for each alternative of `value`, under the answers that lead to it."""
        value = self.narrowed(value)
        if not isinstance(value, Either):
            return use(value)
        yes, no = value.yes, value.no
        return self.fork(value.test, lambda: self.each(yes, use), lambda: self.each(no, use))

    def cases(self, operands: Value, read: Callable[[], Value], is_deep: bool = True) -> Value:
        """What `read` gives in each case of the operands, which are a tuple.

        The cases are worked out first. If they are too many, `read` runs once, and what differs
        between them is unknown to it. Without `is_deep`, the items of containers may still differ.
        """
        assert isinstance(operands, tuple)
        if self._open_test(operands, is_deep) is None:
            return read()
        found = self._cases_of(operands, is_deep, [])
        return self.each(found, lambda _: read())

    def _cases_of(self, operands: tuple[Value, ...], is_deep: bool, seen: list[OpenTest]) -> Value:
        """A tree with a leaf for each case, or a lone leaf if there are too many."""
        test = self._open_test(operands, is_deep)
        if test is None or len(seen) >= MAX_CASES:
            return None
        seen.append(test)
        with self.assuming({test: True}):
            if_yes = self._cases_of(operands, is_deep, seen)
        with self.assuming({test: False}):
            if_no = self._cases_of(operands, is_deep, seen)
        return Either(test, if_yes, if_no) if len(seen) < MAX_CASES else None

    def _open_test(self, operands: tuple[Value, ...], is_deep: bool) -> OpenTest | None:
        waiting = list(operands)
        seen = set()
        for value in waiting:  # which grows
            if not isinstance(value, HOLDERS) or id(value) in seen:
                continue
            seen.add(id(value))
            value = self.narrowed(value)
            if isinstance(value, Either):
                return value.test
            if is_deep or isinstance(value, Mutable):
                waiting += parts_of(value)
        return None

    def written(self, new: Value, old: Value, born: Answers) -> Value:
        """What a place holds once `new` is written to it here. It was made under `born`."""
        for test, answer in reversed(self.answers.items()):
            if born.get(test) is not answer:
                new = either(test, new, old) if answer else either(test, old, new)
        return within_limit(new)

    def write(self, cell: Cell, value: Value, on_all_ways: bool = False) -> None:
        for changes in self._watchers:
            if cell.born.time < changes.time:
                changes.earlier.setdefault(cell, []).append(cell.value)
        cell.value = value if on_all_ways else self.written(value, cell.value, cell.born.answers)

    @contextmanager
    def watching(self) -> Iterator[CellChanges]:
        self._time += 1
        changes = CellChanges(self._time)
        self._watchers.append(changes)
        try:
            yield changes
        finally:
            self._watchers.pop()

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """For code whose changes nothing later sees, as it fails or has a process of its own."""
        with self.watching() as changes:
            try:
                yield
            finally:
                for cell, earlier in changes.earlier.items():
                    cell.value = earlier[0]

    @contextmanager
    def before(self, changes: CellChanges) -> Iterator[None]:
        """For code that is read late, though it runs before these changes are made."""
        now = {cell: cell.value for cell in changes.earlier}
        for cell, earlier in changes.earlier.items():
            cell.value = earlier[0]
        try:
            yield
        finally:
            for cell, value in now.items():
                cell.value = value

    def stop(self, kind: StopKind, unless: str) -> None:
        if kind is StopKind.ERROR and self.catching:
            self.may_raise()
        elif not self.off():
            self.stops.append(Stop(kind, self.answers, self.test(unless).condition))

    def may_raise(self) -> None:
        """Only an error that is swallowed can make a job pass without the calls that follow."""
        if self.catching and not self.off():
            stop = Stop(StopKind.CAUGHT, self.answers, self.catching.condition.negated())
            if stop not in self.stops[-1:]:
                self.stops.append(stop)

    def off(self) -> int:
        return sum(self.answers.get(test, False) for test in self.refuted)

    def conditions(self) -> set[Condition]:
        """Those under which the code in hand is reached."""
        found = set()
        for test, answer in self.answers.items():
            if test not in self.refuted:
                found.add(test.condition if answer else test.condition.negated())
        for stop in self.stops:
            if any(self.answers.get(test, one) is not one for test, one in stop.answers.items()):
                continue
            left = [test for test in stop.answers if test not in self.answers]
            if stop.kind is StopKind.QUIET and len(left) == 1:
                condition = left[0].condition
                found.add(condition.negated() if stop.answers[left[0]] else condition)
            elif stop.kind is not StopKind.ERROR or not left:
                found.add(stop.unless)
        return found


def within_limit(value: Value) -> Value:
    """A value with too many alternatives is unknown."""
    if isinstance(value, Either) and value.size > _MAX_ALTERNATIVES:
        return Unknown((keys_in(value) or ["value"])[0], sources=(value,))
    return value
