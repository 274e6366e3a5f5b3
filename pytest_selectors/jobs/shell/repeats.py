"""Reads a shell that makes no call once, for all the jobs, legs and turns that start it alike.

Such a shell can only leave files, output and a status. It leaves the same again if it starts in the
same state, apart from the variables that it never touched.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.shell.branches import onward, quiet_failures
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner
from pytest_selectors.jobs.shell.state import EVERY_VARIABLE, ShellState

MAX_COMPARED = 64


@dataclass
class ShellWithoutCalls:
    """How one began and ended, and all that reading it noted."""

    start: ShellState  # with a Reading of its own
    ending: Ending
    questions: set[disk.Question]
    steps: int
    counted_in: object  # the budget that last paid for those steps

    def fits(self, start: ShellState) -> bool:
        earlier, touched = self.start, self.start.reading.touched | {"HOME"}
        if EVERY_VARIABLE in touched:
            if (earlier.variables, earlier.make_answers) != (start.variables, start.make_answers):
                return False
        elif any(
            earlier.variables.get(one, ...) != start.variables.get(one, ...) for one in touched
        ):
            return False
        # Where in its job a shell stands matters only to the calls that it makes.
        moved = replace(
            start,
            reading=earlier.reading,
            variables=earlier.variables,
            exported=earlier.exported,
            make_answers=earlier.make_answers,
            point=earlier.point,
            conditions=earlier.conditions,
            off=earlier.off,
            steps=earlier.steps,
            position=earlier.position,
            behind=earlier.behind,
        )
        return moved == earlier and _inputs(start.reading) == _inputs(earlier.reading)


def read_once(
    runner: ShellRunner,
    text: str,
    at: Location,
    start: ShellState,
    read: Callable[[ShellState], Ending],
) -> Ending:
    """What `read` gives for the script `text`, or gave before."""
    reading, trail = runner.reading, runner.trail
    known = _known(text, at, runner.is_tested, runner.is_in_dead_branch, runner.pipeline)
    shell = next((shell for shell in known[-MAX_COMPARED:] if shell.fits(start)), None)
    if shell is None:
        own = replace(start, reading=reading.apart())
        found, steps = (len(trail.calls), len(trail.endless)), reading.budget.steps
        try:
            with disk.recording() as questions:
                ending = read(own).map(start.resume)
        finally:
            reading.take_in_part(own.reading)
        if found != (len(trail.calls), len(trail.endless)):
            return ending
        shell = ShellWithoutCalls(
            own, ending, questions, reading.budget.steps - steps, reading.budget
        )
        # The search for calls leaves out the job's own file, and would not for another job.
        if ("kind", str(reading.file)) not in questions:
            known.append(shell)
    else:
        reading.take_in_part(shell.start.reading)
        disk.record(shell.questions)
    if shell.counted_in is not reading.budget:  # a job's limit must not depend on other jobs
        shell.counted_in = reading.budget
        reading.step(at, shell.steps)
    passed, failed = shell.ending.map(lambda end: replace(start.resume(end), point=start.point))
    is_quiet = quiet_failures(shell.ending.failed)
    return Ending(
        passed and onward(passed, f"{runner.program} succeeds"),
        failed and onward(failed, f"{runner.program} fails", is_error=not is_quiet),
    )


@disk.remembered
def _known(*alike: object) -> list[ShellWithoutCalls]:
    return []


def _inputs(reading: Reading) -> tuple[object, ...]:
    place = reading.root, reading.beside, reading.file is None, reading.aliases
    return reading.values, reading.env, reading.follow_python, place
