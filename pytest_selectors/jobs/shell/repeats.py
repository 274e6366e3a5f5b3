"""Reads a shell that runs no dbt once, for all the jobs, legs and turns that start it alike.

Such a shell can only leave files, output, a status and unread calls. It leaves the same again if it
starts in the same state, apart from the variables that it never touched.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from msgspec.structs import replace

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import Budget, Reading
from pytest_selectors.jobs.shell.branches import onward, quiet_failures
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner
from pytest_selectors.jobs.shell.state import EVERY_VARIABLE, ShellState

MAX_COMPARED = 32


@dataclass
class ReadShell:
    """How a shell began and ended, and all that reading it has noted."""

    start: ShellState  # with a Reading of its own
    ending: Ending
    calls: list[Call]  # as they would stand at the start of a job
    questions: set[disk.Question]
    steps: int
    counted_in: Budget  # the last that has paid for those steps

    def fits(self, start: ShellState) -> bool:
        earlier, touched = self.start, self.start.reading.touched
        if EVERY_VARIABLE not in touched:
            if _variables(start, touched) != _variables(earlier, touched):
                return False
            start = replace(
                start,
                variables=earlier.variables,
                exported=earlier.exported,
                variants=earlier.variants,
                make_answers=earlier.make_answers,
            )
        elif start.reading.follow_python != earlier.reading.follow_python:
            return False
        moved = replace(
            start, reading=earlier.reading, point=earlier.point, position=earlier.position
        )
        return moved == earlier and _inputs(start.reading) == _inputs(earlier.reading)

    def has_met_job_file(self, reading: Reading) -> bool:
        """The search for calls leaves out the job's own file, so it may not suit another job."""
        return ("kind", str(reading.file)) in self.questions


def read_once(
    runner: ShellRunner,
    script: Hashable,
    start: ShellState,
    read: Callable[[ShellState], Ending],
) -> Ending:
    """What `read` gives for this script, or gave before."""
    reading, trail = runner.reading, runner.trail
    bare = replace(start, conditions=frozenset(), off=0, steps=(), behind=())
    known = _known(script, runner.is_tested, runner.is_in_dead_branch, runner.pipeline)
    for shell in reversed(known[-MAX_COMPARED:]):
        if shell.fits(bare) and not shell.has_met_job_file(reading):
            reading.take_in_part(shell.start.reading)
            disk.record(shell.questions)
            return _left_by(shell, runner, start)

    bare = replace(bare, reading=reading.apart())
    first, endless, steps = len(trail.calls), len(trail.endless), reading.budget.steps
    try:
        with disk.recording() as questions:
            ending = read(bare).map(start.resume)
    finally:
        reading.take_in_part(bare.reading)
        found, around = trail.calls[first:], replace(start, position=())
        trail.calls[first:] = [(around.applied_to(call), point) for call, point in found]
    if len(trail.endless) > endless or any(call.command for call, _ in found):
        return ending
    del trail.calls[first:]
    calls = [replace(call, position=()) for call, _ in found]
    shell = ReadShell(bare, ending, calls, questions, reading.budget.steps - steps, reading.budget)
    if not shell.has_met_job_file(reading):
        known.append(shell)
    return _left_by(shell, runner, start)


def _left_by(shell: ReadShell, runner: ShellRunner, start: ShellState) -> Ending:
    """The same whether the shell was read just now or for another job, down to the limit."""
    if shell.counted_in is not runner.reading.budget:
        shell.counted_in = runner.reading.budget
        runner.reading.step(runner.at, shell.steps)
    runner.trail.calls += [(start.applied_to(call), start.point) for call in shell.calls]
    passed, failed = shell.ending.map(lambda end: replace(start.resume(end), point=start.point))
    is_error = not quiet_failures(shell.ending.failed)
    return Ending(
        passed and onward(passed, f"{runner.program} succeeds"),
        failed and onward(failed, f"{runner.program} fails", is_error),
    )


@disk.remembered
def _known(*alike: object) -> list[ReadShell]:
    return []


def _variables(state: ShellState, touched: set[str]) -> object:
    """All that a state says of some variables. Any path may begin with HOME."""
    names = ["HOME", *touched]
    rows = [{name: row[name] for name in row.keys() & touched} for row in state.variants]
    return list(map(state.peek, names)), state.exported & touched, [row for row in rows if row]


def _inputs(reading: Reading) -> tuple[object, ...]:
    place = reading.root, reading.beside, reading.file is None, reading.aliases
    return reading.values, reading.env, place
