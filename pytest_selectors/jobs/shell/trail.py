"""The ways through a script, which tell the sure calls from the possible ones.

Reading a script leaves a graph of points, which forks at each thing that the files do not decide.
A call is sure if no way leads from the start to a good end without passing it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.model.placeholder import placeholder

_SOME_CONDITION = "a condition in the script holds"


@dataclass(eq=False, repr=False)
class Point:
    """A moment in a run, after one of its `parents`. Where ways meet, it has several."""

    parents: tuple[Point, ...] = ()
    why: str = ""  # what must be so for the run to come here from its parent
    is_error: bool = False  # a failure which, if it ends the job, is plain to see
    is_unlikely: bool = False  # dbt has failed, and nothing handles that


def quiet_failures(end: Point) -> list[Point]:
    """The ways to a failing status that only a false test gave, as in `[ -n "$X" ] && dbt run`."""
    found = []
    waiting, seen = [end], {end}
    while waiting:
        point = waiting.pop()
        if len(point.parents) > 1:
            waiting += [parent for parent in point.parents if parent not in seen]
            seen.update(point.parents)
        elif not point.is_error:
            found.append(point)
    return found


class Trail:
    """The calls that one script makes, each at its point."""

    def __init__(self) -> None:
        self.start = Point()
        self.calls: list[tuple[Call, Point]] = []
        self.endless: list[Point] = []  # in loops that nothing leaves
        self.parsed: list[tuple[Location, int]] = []  # each script's start, and how many lines
        self.opaque: set[Location] = set()  # the lines of programs that are not followed

    def settled(self, good_ends: list[Point], other_ends: list[Point]) -> list[Call]:
        """The calls, with a guard on each one that a run can miss."""
        ends = good_ends + self.endless
        if self.start not in _leading_to(ends):
            ends += other_ends
        same: dict[object, list[int]] = defaultdict(list)
        for index, (call, _) in enumerate(self.calls):
            same[_identity(call)].append(index)
        settled = [call for call, _ in self.calls]
        missable: dict[object, list[int]] = defaultdict(list)
        for indexes in same.values():
            call = settled[indexes[0]]
            why = self.condition(self._points(indexes), ends) if call.command else None
            if not why:
                continue
            for index in indexes:
                settled[index] = replace(
                    settled[index],
                    conditions=call.conditions
                    | {Condition(why, f"{call.at.file}:{call.at.line} {indexes} {why}")},
                )
                missable[settled[index].at, _identity(call, with_env=False)].append(index)
        for indexes in missable.values():
            if len(indexes) > 1 and not self.condition(self._points(indexes), ends):
                united = _united([self.calls[index][0] for index in indexes])
                for index in indexes:
                    settled[index] = united
        return self._with_all_needs(settled)

    def condition(self, points: Sequence[Point], ends: list[Point]) -> str | None:
        """What decides whether a run passes one of `points`. None if every run does."""
        around = _leading_to(ends, avoiding=points)
        if self.start not in around and self.start in _leading_to(ends):
            return None
        waiting, seen = list(points), set(points)
        for point in waiting:
            if point.why and point.parents[0] in around:
                return point.why
            earlier = [p for p in point.parents if p not in seen and p not in around]
            waiting += earlier
            seen.update(earlier)
        return _SOME_CONDITION

    def _points(self, indexes: list[int]) -> list[Point]:
        return [self.calls[index][1] for index in indexes]

    @staticmethod
    def _with_all_needs(calls: list[Call]) -> list[Call]:
        """A command that is reached in several ways needs what any of them needs."""
        needs: dict[object, dict[str, None]] = defaultdict(dict)
        for call in calls:
            needs[_identity(call)].update(dict.fromkeys(call.needs))
        return [replace(call, needs=tuple(needs[_identity(call)])) for call in calls]


def _leading_to(ends: Iterable[Point], avoiding: Iterable[Point] = ()) -> set[Point]:
    """The points from which a run in which dbt works can come to one of `ends`."""
    avoided = set(avoiding)
    found: set[Point] = set()
    waiting = list(ends)
    while waiting:
        point = waiting.pop()
        if point not in found and point not in avoided and not point.is_unlikely:
            found.add(point)
            waiting += point.parents
    return found


def _identity(call: Call, with_env: bool = True) -> object:
    command = call.command
    if command is None:
        return call.at, call.cause
    env = (frozenset(command.env.items()), command.unset) if with_env else None
    place = command.folder, command.profiles, command.hosted_target
    return command.tool, command.arguments, place, env, call.off, call.conditions, call.steps


def _united(calls: list[Call]) -> Call:
    """One call for several that differ only in their variables, with placeholders for those."""
    commands = [call.command for call in calls if call.command]
    env = {}
    for name in sorted({name for command in commands for name in command.env}):
        values = {command.env.get(name) for command in commands}
        env[name] = commands[0].env[name] if len(values) == 1 else placeholder(name)
    unset = frozenset.intersection(*(command.unset for command in commands))
    needs = tuple(dict.fromkeys(name for call in calls for name in call.needs))
    return replace(calls[0], command=replace(commands[0], env=env, unset=unset), needs=needs)
