"""The ways through a script, which tell the sure calls from the possible ones.

Reading a script leaves a graph of points, which forks at each thing that the files do not decide.
A call is sure if no way leads from the start to a good end without passing it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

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
        settled = [call for call, _ in self.calls]
        points = [point for _, point in self.calls]
        missable: dict[int, Condition] = {}
        for indexes in self._alike(range(len(settled)), with_env=True):
            if why := self.condition([points[index] for index in indexes], ends):
                missable |= dict.fromkeys(indexes, why)
        for indexes in self._alike(sorted(missable), with_env=False):
            if len(indexes) > 1 and not self.condition([points[index] for index in indexes], ends):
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
            for conditions in ways.get(points[index], only_on_failure):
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

    def _alike(self, indexes: Iterable[int], with_env: bool) -> Iterable[list[int]]:
        """The commands in groups. Those whose variables may differ must stand on one line."""
        groups: dict[object, list[int]] = defaultdict(list)
        for index in indexes:
            call, _ = self.calls[index]
            if call.command is None:
                continue
            if not with_env:
                call = replace(call, command=replace(call.command, env={}, unset=frozenset()))
            place = None if with_env else call.at
            groups[call.identity, place, call.off, call.conditions, call.steps].append(index)
        return groups.values()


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
