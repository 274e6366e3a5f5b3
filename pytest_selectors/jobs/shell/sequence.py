"""The order of the calls within one script."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_selectors.errors import Location
from pytest_selectors.jobs.order import Step
from pytest_selectors.jobs.shell.points import Point, leading_to


class CallSequence:
    """Each call starts when those before it have ended, unless one of them was left running."""

    def __init__(self, within: str) -> None:
        self.ended: frozenset[str] = frozenset()  # the names of steps
        self.left_running: set[str] = set()  # which nothing waits for
        self._within = within
        self._waits: list[tuple[frozenset[str], Point | None]] = []
        self._counts: Counter[Location] = Counter()

    def next_step(self, at: Location, point: Point) -> Step:
        self._counts[at] += 1
        name = f"{at.file}:{at.line} #{self._counts[at]}"
        unsure: frozenset[str] = frozenset()
        awaited = self.ended
        for names, wait in self._waits:
            if wait and all(earlier.parents for earlier in leading_to([point], avoiding=[wait])):
                awaited |= names  # no way from the start leads around that `wait`
            else:
                unsure |= names
        after = awaited if unsure <= awaited else None
        self.ended |= {name}
        return Step(self._within, name, after)

    @contextmanager
    def aside(self) -> Iterator[set[str]]:
        """Around what the script does not wait for. It gives the steps that were started there."""
        before = self.ended
        started: set[str] = set()
        yield started
        started |= self.ended - before
        self.left_running |= started
        self.ended = before

    def rejoin(self, names: set[str]) -> None:
        """These steps have surely ended."""
        self.ended |= names
        self.left_running -= names

    def wait(self, names: set[str], point: Point | None) -> None:
        """These have ended for what comes after `point`. With none, only some of them have."""
        if names:
            self._waits.append((frozenset(names), point))
            self.left_running -= names
