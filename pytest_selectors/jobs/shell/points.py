"""The graph of moments that reading a script leaves, and the conditions that lead to each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter

from msgspec.structs import replace

from pytest_selectors.jobs.conditions import Condition, Conditions, any_one, simplified

MAX_WAYS = 16
SOME_CONDITION = Condition("a condition in the script holds", "")


@dataclass(eq=False, repr=False)
class Point:
    """A moment in a run, after one of its `parents`. Where ways meet, it has several."""

    parents: tuple[Point, ...] = ()
    why: Condition | None = None  # for the run to come here from its parent. Its key is set later
    is_error: bool = False  # a failure which, if it ends the job, is plain to see
    is_unlikely: bool = False  # dbt has failed, and nothing handles that
    age: int = field(default_factory=count().__next__)  # later than that of its parents


NOWHERE = Point()  # that of a shell between two of its scripts


def leading_to(ends: Iterable[Point], avoiding: Iterable[Point] = ()) -> set[Point]:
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


def ways_to(points: set[Point], ends: list[Point], key: str) -> dict[Point, list[Conditions]]:
    """For each of the `points` between the start and `ends`, the conditions of each way there."""
    in_order = sorted(points, key=attrgetter("age"))
    onward: dict[Point, list[Point | None]] = defaultdict(list)  # None where the script ends
    for point in in_order:
        for parent in point.parents:
            onward[parent].append(point)
    for end in set(ends):
        onward[end].append(None)
    arriving: dict[Point | None, list[Conditions]] = defaultdict(list)
    ways = {}
    for number, point in enumerate(in_order):
        if point.parents and point not in arriving:
            continue  # only a run in which dbt has failed comes here
        here = simplified(arriving.pop(point, [frozenset()]))
        ways[point] = here = here if len(here) <= MAX_WAYS else [any_one(here)]
        for following, choice in _choices(onward[point], f"{key} fork {number}"):
            arriving[following] += [conditions | choice for conditions in here]
    return ways


def _choices(following: list[Point | None], key: str) -> list[tuple[Point | None, Conditions]]:
    """A run takes just one way on from a point: the first whose condition holds, or the last."""
    *others, last = sorted(following, key=lambda point: not (point and point.why))
    choices: list[tuple[Point | None, Conditions]] = []
    passed: Conditions = frozenset()
    for number, point in enumerate(others):
        taken = replace((point and point.why) or SOME_CONDITION, key=f"{key}.{number}")
        choices.append((point, passed | {taken}))
        passed |= {taken.negated()}
    return [*choices, (last, passed)]
