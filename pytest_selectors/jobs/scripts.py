"""The ways into the shell's reader and make's, for the readers of job files."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.make import run as make
from pytest_selectors.jobs.shell import branches, env_files, parser, script_files
from pytest_selectors.jobs.shell.branches import onward, quiet_failures
from pytest_selectors.jobs.shell.interpreter import Shell
from pytest_selectors.jobs.shell.options import started_as
from pytest_selectors.jobs.shell.points import NOWHERE, Point
from pytest_selectors.jobs.shell.runner import Ending
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.trail import Trail


class Ran(Struct, frozen=True):
    """The calls of a script, and the context in which its job goes on."""

    calls: list[Call]
    after: JobContext
    has_exited: bool = False  # its shell reads no more lines


def run(context: JobContext, text: str, at: Location) -> Ran:
    """Reads the next lines of a shell that stops at an error, unless the job has turned that off.

    `at` is the first line. The shell goes on if the context after them is passed in again.
    """
    shell, state = _start(context, at)
    ending = shell.here(text, at, replace(state, options={"errexit": True} | state.options))
    going_on = _going_on(ending)
    if ending.failed and not ending.failed.option("errexit"):
        going_on = branches.join(*ending)
    going_on = going_on and onward(going_on)
    last = going_on
    if last and "EXIT" in last.traps:  # these may not be the shell's last lines
        last = replace(last, traps=last.traps | {"EXIT": (None, *last.traps["EXIT"])})
    calls, ends = _settle(shell, shell.finish(Ending(last, ending.failed)))
    if going_on is None:
        return Ran(calls, context, has_exited=True)
    why = shell.trail.condition([going_on.point], ends)
    going_on = replace(going_on, point=NOWHERE, position=context.position)
    return Ran(calls, going_on.when(replace(why, key=_key(shell))) if why else going_on)


def run_line(context: JobContext, text: str, at: Location) -> Ran:
    """The same for a script that is not laid out in the file, so all its calls are at `at`."""
    return run(context, text.replace("\n", parser.SOFT_NEWLINE), at)


def command_calls(text: str, at: Location, env: Mapping[str, str]) -> list[Call]:
    """The calls of a spec's `command`, each with only the variables that the line itself sets."""
    calls = []
    for call in run_line(JobContext(Reading(env)).with_env(env), text, at).calls:
        if call.command:
            own = dict(sorted(call.command.env.items() - env.items()))
            call = replace(call, command=replace(call.command, env=own))
        calls.append(call)
    return calls


def process(context: JobContext, text: str, at: Location, shell_line: str = "bash -e") -> Ran:
    """Reads a script in a shell of its own."""
    shell, state = _start(context, at)
    started = started_as(shell_line.split(), state)
    if started is None:
        shell.unread("the options of this step's shell cannot be followed", state)
    return _ran(context, shell, shell.child(text, at, started[0]) if started else Ending(state))


def run_words(context: JobContext, words: list[str], at: Location) -> Ran:
    """Reads one program's call, whose words no shell expands."""
    if not words:
        return Ran([], context)
    shell, state = _start(context, at)
    shell.text = " ".join(words)
    return _ran(context, shell, shell.launch(words, state))


def run_script(context: JobContext, file: Path, arguments: list[str] | None) -> Ran:
    """Reads a script that is a job, whose arguments may not be known."""
    shell, state = _start(context, Location(str(file), 1))
    script = script_files.ShellScript(str(file), disk.read_text(file), shell.at)
    return _ran(context, shell, script_files.execute(shell, script, arguments, state))


def run_target(context: JobContext, file: Path, target: str) -> Ran:
    """Reads a target of a Makefile that is a job."""
    context = replace(context, folder=file.parent)
    shell, state = _start(context, Location(str(file), 1))
    return _ran(context, shell, make.launch(shell, ["-f", file.name, target], state))


def make_targets(context: JobContext, file: Path, wanted: str | None = None) -> dict[str, int]:
    """The line of each target that a Makefile can have. A pattern may make the `wanted` one."""
    shell, state = _start(replace(context, folder=file.parent), Location(str(file), 1))
    return make.targets(shell, file, wanted, state)


def load_env(context: JobContext, file: str) -> JobContext:
    """With the variables of a dotenv file. An absent one is asked for under `with`."""
    return env_files.load_dotenv(file, ShellState.of(context), overrides=True)


def join(first: JobContext, *others: JobContext) -> JobContext:
    """Where several ways through a job meet. Whatever they disagree on gets a placeholder."""
    return branches.join(*map(ShellState.of, (first, *others))) or first


def _start(context: JobContext, at: Location) -> tuple[Shell, ShellState]:
    reading = context.reading
    reading.started[at] += 1
    reading.parsed, reading.opaque = set(), set()
    shell = Shell(reading, Trail(f"{at.file}:{at.line} #{reading.started[at]}"), at, make.launch)
    if not context.position:  # so its order among the job's other scripts is not known
        context = context.placed(str(reading.file), "", after=None)
    return shell, replace(ShellState.of(context), point=shell.trail.start)


def _ran(context: JobContext, shell: Shell, ending: Ending) -> Ran:
    ending = shell.finish(ending)
    calls, _ = _settle(shell, ending)
    end = _going_on(ending) or ending.failed
    return Ran(calls, context.after(end) if end else context)


def _key(shell: Shell) -> str:
    """For the conditions of one run of a script, whose answers hold for no other."""
    schedule = shell.reading.schedule
    return f"{shell.trail.name} {schedule.text if schedule else ''}"


def _going_on(ending: Ending) -> ShellState | None:
    """The state in which a job goes on. An error ends it, but a false test may not."""
    return branches.join(*ending) if quiet_failures(ending.failed) else ending.passed


def _settle(shell: Shell, ending: Ending) -> tuple[list[Call], list[Point]]:
    """The calls, and the points at which the script ends well."""
    passed = [ending.passed.point] if ending.passed else []
    failed = [ending.failed.point] if ending.failed else []
    ends = passed + quiet_failures(ending.failed)
    calls = shell.trail.settled(ends, failed, _key(shell))
    for index, call in enumerate(calls):
        if any(step.name in shell.trail.sequence.left_running for step in call.position):
            calls[index] = replace(call, position=())  # it may outlast the job's next steps too
    reading = shell.reading
    for start, count in sorted(reading.parsed):
        opaque = {at.line for at in reading.opaque if at.file == start.file}
        if lines := set(range(start.line, start.line + count)) - opaque:
            reading.accounted[start.file] |= lines
    return calls, ends
