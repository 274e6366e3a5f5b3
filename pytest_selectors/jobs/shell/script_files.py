"""Scripts that run in a shell of their own."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.options import started_as
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import UNSEEN, Value, is_known, is_lone_placeholder
from pytest_selectors.jobs.signs import mentions_call, names_tool
from pytest_selectors.jobs.signs.named_files import signs_behind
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


class ShellScript(NamedTuple):
    """A script, by the name that it is started with."""

    name: str
    text: str
    start: Location | None  # if it is a file of the repository

    @classmethod
    def named(cls, name: str, state: ShellState) -> ShellScript:
        file = files.original(name, state)
        if file:
            return cls(name, read_text(file), Location(str(file), 1))
        return cls(name, files.content(name, state), None)

    def name_inside(self, state: ShellState) -> str:
        """Its `$0`: the name that it was started by, if it is known where that leads from."""
        if state.folder and state.folder.is_absolute() and not self.name.startswith("~"):
            return self.name
        return self.start.file if self.start else str(state.path(self.name))


def execute(
    runner: ShellRunner, script: ShellScript, arguments: list[str] | None, state: ShellState
) -> Ending:
    """Reads a script in the shell that its first line names. Its `arguments` may not be known."""
    shebang = _SHEBANG.match(script.text)
    started = started_as(shebang[1].split() if shebang else ["bash"], state)
    if started is None:
        cause = f"the first line of {readable(Path(script.name).name)} cannot be followed"
        return runner.may_fail(runner.unread(cause, state, names_tool(script.text)))
    return _script(runner, script, arguments, started[0])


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
        return _script(runner, ShellScript.named(operands[0], state), operands[1:], inside)
    if _TAKES_INPUT.search(stdin):
        cause = "a command may swallow the rest of the script that a shell is reading"
        return runner.may_fail(runner.unread(cause, state, mentions_call(stdin)))
    if UNSEEN not in stdin and not is_lone_placeholder(stdin):
        return runner.child(stdin, None, inside.set({"@": tuple(operands)}))
    if not _INSTALLER.search(runner.pipeline):
        cause = "a shell is given commands that cannot be seen"
        runner.unread(cause, state, mentions_call(runner.pipeline))
    return runner.works(state)


def _script(
    runner: ShellRunner, script: ShellScript, arguments: list[str] | None, state: ShellState
) -> Ending:
    if is_lone_placeholder(script.text):
        return missing(runner, script.name, state)
    state = state.set(dict.fromkeys(["0", "BASH_SOURCE"], script.name_inside(state)))
    if arguments is not None:
        state = state.set({"@": tuple(arguments)})
    return runner.child(script.text, script.start, state)


def missing(runner: ShellRunner, name: str, state: ShellState) -> Ending:
    path = str(state.path(name))
    shown = files.key_of(runner.reading, name)
    if not is_known(path):
        cause = f"the path of the script {shown} is not known"
    elif Path(path) in state.files:
        cause = f"the job changes the script {shown}, so it cannot be read"
    else:
        cause = f"the script {shown} was not found, so cannot be read"
    own_name, root = Path(name).name, runner.reading.root
    has_sign = names_tool(own_name) or mentions_call(runner.text)
    if root and not is_known(path):  # it may be any of the repository's that has this name
        for folder in disk.folders_with(root, own_name):
            has_sign = has_sign or bool(signs_behind(runner.reading, own_name, [Path(folder)]))
    runner.unread(cause, state, has_sign, placeholders(path))
    return runner.may_fail(state.print(UNSEEN))
