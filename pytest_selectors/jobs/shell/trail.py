"""The ways through a script, which tell the sure calls from the possible ones.

Reading a script leaves a graph of points, which forks at each thing that the files do not decide.
A call is sure if no way leads from the start to a good end without passing it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.shell.points import SOME_CONDITION, Point, leading_to, ways_to
from pytest_selectors.jobs.shell.sequence import CallSequence
from pytest_selectors.model.placeholder import placeholder


class Trail:
    """The calls that one script makes, each at its point."""

    def __init__(self, name: str) -> None:
        self.name = name  # tells this run of the script from all else in its job
        self.start = Point()
        self.calls: list[tuple[Call, Point]] = []
        self.endless: list[Point] = []  # in loops that nothing leaves
        self.sequence = CallSequence(name)

    def settled(self, good_ends: list[Point], other_ends: list[Point], key: str) -> list[Call]:
        """The calls. One that a run can miss is there for each way to it, with its conditions."""
        ends = good_ends + self.endless
        if self.calls and self.start not in leading_to(ends):
            ends += other_ends
        settled = self._with_all_needs([call for call, _ in self.calls])
        same: dict[object, list[int]] = defaultdict(list)
        for index, call in enumerate(settled):
            if call.command:
                same[_identity(call)].append(index)
        missable: dict[int, Condition] = {}
        alike: dict[object, list[int]] = defaultdict(list)
        for indexes in same.values():
            if why := self.condition(self._points(indexes), ends):
                for index in indexes:
                    missable[index] = why
                    alike[settled[index].at, _identity(settled[index], with_env=False)].append(
                        index
                    )
        for indexes in alike.values():
            if len(indexes) > 1 and not self.condition(self._points(indexes), ends):
                united = _united([settled[index] for index in indexes])
                for index in indexes:
                    settled[index] = united
                    del missable[index]
        ways = ways_to(leading_to(ends), ends, key) if missable else {}
        calls = []
        for index, call in enumerate(settled):
            if index not in missable:
                calls.append(call)
                continue
            only_on_failure = [frozenset([replace(missable[index], key=f"{key} call {index}")])]
            for conditions in ways.get(self.calls[index][1], only_on_failure):
                calls.append(replace(call, conditions=call.conditions | conditions))
        return calls

    def condition(self, points: Sequence[Point], ends: list[Point]) -> Condition | None:
        """What decides whether a run passes one of `points`. None if every run does."""
        around = leading_to(ends, avoiding=points)
        if self.start not in around and self.start in leading_to(ends):
            return None
        waiting, seen = list(points), set(points)
        for point in waiting:
            if point.why and point.parents[0] in around:
                return point.why
            earlier = [p for p in point.parents if p not in seen and p not in around]
            waiting += earlier
            seen.update(earlier)
        return SOME_CONDITION

    def _points(self, indexes: list[int]) -> list[Point]:
        return [self.calls[index][1] for index in indexes]

    @staticmethod
    def _with_all_needs(calls: list[Call]) -> list[Call]:
        """A command that is reached in several ways needs what any of them needs."""
        needs: dict[object, dict[str, None]] = defaultdict(dict)
        for call in calls:
            needs[_identity(call)].update(dict.fromkeys(call.needs))
        return [replace(call, needs=tuple(needs[_identity(call)])) for call in calls]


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
