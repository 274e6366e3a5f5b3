"""Each way through a Makefile runs mostly the same commands, and one reading serves them all."""

from __future__ import annotations

from collections import defaultdict

from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs.shell.branches import onward
from pytest_selectors.jobs.shell.points import quiet_failures
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner
from pytest_selectors.jobs.shell.state import ShellState


class RepeatedCommands:
    """How each command that made no call has ended, by the state in which it began."""

    def __init__(self, runner: ShellRunner) -> None:
        self._runner = runner
        self._known: dict[object, list[tuple[ShellState, Ending]]] = defaultdict(list)

    def read(self, text: str, at: Location, start: ShellState) -> Ending:
        trail = self._runner.trail
        known = self._known[text, at, self._runner.is_tested]
        alike = replace(start, point=None, make_answers={})
        for earlier, ending in known:
            if earlier == alike:
                return _from(start, ending)
        before = len(trail.calls), len(trail.endless), trail.answers_used
        ending = self._runner.child(text, at, start)
        if before == (len(trail.calls), len(trail.endless), trail.answers_used):
            known.append((alike, ending))
        return ending


def _from(start: ShellState, ending: Ending) -> Ending:
    """The same ending, for a command that began at another point."""
    passed, failed = ending.map(lambda end: replace(end, point=start.point))
    is_quiet = ending.failed and ending.failed.point and quiet_failures(ending.failed.point)
    return Ending(
        passed and onward(passed, "an earlier recipe succeeds"),
        failed and onward(failed, "an earlier recipe fails", is_error=not is_quiet),
    )
