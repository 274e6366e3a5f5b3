"""Goes through the ways in which the conditions that a Makefile leaves open can be answered."""

from __future__ import annotations

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.shell.branches import onward
from pytest_selectors.jobs.shell.points import Point
from pytest_selectors.jobs.shell.state import ShellState

MAX_WAYS = 64


class Answers:
    """Each reading of the Makefile repeats the answers of an earlier one, then changes one."""

    def __init__(self, needed: frozenset[str] = frozenset()) -> None:
        """Conditionals inside a recipe count only for the targets in `needed`."""
        self.needed = needed
        self.waiting: list[list[bool]] = [[]]
        self.planned: list[bool] = []
        self.given: list[bool] = []
        self.ways = 0
        self.names: dict[str, None] = {}  # of the placeholders that the conditions hold
        self.points: dict[tuple[Point, str], Point] = {}

    def begin_next(self, at: Location) -> bool:
        """Starts another way, if there is one."""
        if not self.waiting:
            return False
        self.ways += 1
        if self.ways > MAX_WAYS:
            raise SelectorsError(
                f"the Makefile's conditionals can go over the limit of {MAX_WAYS} ways. Decide "
                f"some under `with`: {', '.join(self.names)}",
                at,
            )
        self.planned, self.given = self.waiting.pop(), []
        return True

    def ask(self, names: list[str], at: Location, state: ShellState) -> tuple[bool, ShellState]:
        """This way's answer to a condition on `names`, and the state once it is given."""
        self.names.update(dict.fromkeys(names))
        if len(self.given) < len(self.planned):
            answer = self.planned[len(self.given)]
        else:
            answer = False
            self.waiting.append([*self.given, True])
        self.given.append(answer)
        why = f"the conditional on {' and '.join(names)} goes this way"
        fork = state.point, f"{why} {at} {answer}"
        point = self.points.setdefault(fork, onward(state, why).point)
        return answer, replace(state, point=point)
