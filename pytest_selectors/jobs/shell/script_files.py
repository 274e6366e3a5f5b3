"""Scripts that run in a shell of their own."""

from __future__ import annotations

import re
from pathlib import Path

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.options import started_as
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import UNSEEN, Value, is_known, is_lone_placeholder
from pytest_selectors.jobs.signs import mentions_call, names_tool
from pytest_selectors.model.placeholder import placeholders, readable

_SHEBANG = re.compile(r"#! *(?:\S*/env +(?:-S +)?)?(.*)")
_TAKES_INPUT = re.compile(r"(?m)(^|[;&])[ \t]*((read|mapfile|ssh)\b|cat *(>|$))(?!.*<)")
_INSTALLER = re.compile(r"\b(curl|wget)\b.*(install|setup|//get\.|rustup|sdk\.cloud)")


def is_script(file: Path) -> bool:
    """Whether a shell reads this file when it is run."""
    try:
        start = disk.read_bytes(file)[:200].partition(b"\n")[0]
    except SelectorsError:
        return file.suffix in (".sh", ".bash", "")
    if start.startswith(b"#!"):
        return bool(re.search(rb"\b(ba|da|a|z|k)?sh\b", start))
    return file.suffix in (".sh", ".bash", "") and b"\0" not in start


def job(runner: ShellRunner, file: Path, arguments: list[str] | None, state: ShellState) -> Ending:
    """Reads the script that a spec names. Its `arguments` may not be known."""
    return _by_first_line(runner, str(file), read_text(file), runner.at, arguments, state)


def execute(runner: ShellRunner, name: str, arguments: list[str], state: ShellState) -> Ending:
    """Reads a script that is run by its name."""
    return _by_first_line(runner, name, *_text(runner, name, state), arguments, state)


def _by_first_line(
    runner: ShellRunner,
    name: str,
    text: str,
    start: Location | None,
    arguments: list[str] | None,
    state: ShellState,
) -> Ending:
    shebang = _SHEBANG.match(text)
    started = started_as(shebang[1].split() if shebang else ["bash"], state)
    if started is None:
        cause = f"the first line of {readable(Path(name).name)} cannot be followed"
        runner.unread(cause, state, names_tool(text))
        return runner.may_fail(state)
    return _script(runner, name, text, start, arguments, started[0])


def shell(runner: ShellRunner, words: list[str], state: ShellState, stdin: str) -> Ending | None:
    """Reads a call of `bash` or its like. None if it has an option that is not followed."""
    started = started_as(words, state)
    if started is None:
        return None
    inside, operands = started
    if inside.option("noexec") or (inside.option("command") and not operands):
        return runner.works(state)
    if inside.option("command"):
        values: dict[str, Value] = {"0": [*operands, words[0]][1], "@": tuple(operands[2:])}
        return runner.child(operands[0], None, inside.set(values))
    if operands and not inside.option("stdin") and operands[0] != "/dev/stdin":
        text, start = _text(runner, operands[0], state)
        return _script(runner, operands[0], text, start, operands[1:], inside)
    if _TAKES_INPUT.search(stdin):
        cause = "a command may swallow the rest of the script that a shell is reading"
        runner.unread(cause, state, mentions_call(stdin))
        return runner.may_fail(state)
    if UNSEEN not in stdin and not is_lone_placeholder(stdin):
        return runner.child(stdin, None, inside.set({"@": tuple(operands)}))
    if not _INSTALLER.search(runner.pipeline):
        cause = "a shell is given commands that cannot be seen"
        runner.unread(cause, state, mentions_call(runner.pipeline))
    return runner.works(state)


def _text(runner: ShellRunner, name: str, state: ShellState) -> tuple[str, Location | None]:
    """A script's text, and where it starts if it is a file of the repository."""
    file = files.original(name, state)
    if file:
        return read_text(file), Location(str(file), 1)
    return files.content(name, state), None


def _script(
    runner: ShellRunner,
    name: str,
    text: str,
    start: Location | None,
    arguments: list[str] | None,
    state: ShellState,
) -> Ending:
    if is_lone_placeholder(text):
        return missing(runner, name, state)
    path = name_inside(runner, name, start, state)
    state = state.set({"0": path, "BASH_SOURCE": path})
    if arguments is not None:
        state = state.set({"@": tuple(arguments)})
    return runner.child(text, start, state)


def name_inside(runner: ShellRunner, name: str, start: Location | None, state: ShellState) -> str:
    """A script's `$0`: the name that it was started by, if it is known where that leads from."""
    if state.folder and state.folder.is_absolute() and not name.startswith("~"):
        return name
    return start.file if start else str(state.path(name))


def missing(runner: ShellRunner, name: str, state: ShellState) -> Ending:
    path = str(state.path(name))
    shown = files.key_of(runner.reading, name)
    if not is_known(path):
        cause = f"the path of the script {shown} is not known"
    elif Path(path) in state.files:
        cause = f"the job changes the script {shown}, so it cannot be read"
    else:
        cause = f"the script {shown} was not found, so cannot be read"
    has_sign = names_tool(Path(name).name) or mentions_call(runner.text)
    runner.unread(cause, state, has_sign, placeholders(path))
    return runner.may_fail(state.print(UNSEEN))
