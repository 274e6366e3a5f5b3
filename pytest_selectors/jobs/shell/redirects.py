"""What a command reads, and where that which it prints goes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.jobs.context import bounded
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.branches import onward
from pytest_selectors.jobs.shell.expand import Expander
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner, either
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.tree import Statement
from pytest_selectors.jobs.shell.values import UNSEEN, is_known


class Streams(Struct):
    """What a command's redirections come to."""

    stdin: str
    stdout: str | None = None  # the file's name
    appends: bool = False
    takes_errors: bool = False  # as with `2>&1`
    may_not_open: bool = False  # then the command is not started


def streams_of(statement: Statement, expander: Expander, stdin: str) -> Streams:
    """Expands a command's redirections. `stdin` is what it reads if none says otherwise."""
    streams = Streams(stdin)
    for redirect in statement.redirects:
        target = expander.text(redirect.target)
        if redirect.operator in ("<<", "<<-"):
            streams.stdin = target
        elif redirect.operator == "<<<":
            streams.stdin = target + "\n"
        elif redirect.operator in ("<", "0<"):
            streams.stdin = files.content(target, expander.state)
            streams.may_not_open |= _may_lack(target, expander.state)
        elif redirect.operator == "2>&":
            streams.takes_errors = target == "1"
        elif redirect.operator in (">&", "1>&"):
            streams.stdout = "/dev/stdout" if target == "1" else "/dev/null"
        elif re.fullmatch(r"[1&]?>[>|]?", redirect.operator):
            if streams.stdout:  # which is opened, and then passed over
                opened = files.write(streams.stdout, UNSEEN, expander.state)
                expander.state = opened
            streams.stdout, streams.appends = target, redirect.operator.endswith(">>")
        elif re.fullmatch(r"\d+>[>|]?", redirect.operator):
            expander.state = files.write(target, UNSEEN, expander.state)
        if redirect.operator.endswith(">") and "/" in target:
            folder = os.path.dirname(target)
            streams.may_not_open |= _may_lack(folder, expander.state)
    return streams


def _may_lack(name: str, state: ShellState) -> bool:
    """A relative name may lead nowhere once the folder is not known."""
    is_relative = is_known(name) and not name.startswith("~")
    is_adrift = is_relative and not is_known(str(state.path(name)))
    return is_adrift or files.is_lacking(name, state)


def apply(
    runner: ShellRunner, streams: Streams, state: ShellState, read: Callable[[ShellState], Ending]
) -> Ending:
    """Reads a command, and puts what it prints where its redirections say."""
    if streams.may_not_open:
        opened = onward(state, f"the file that {runner.program} redirects to can be opened")
        ending = apply(runner, replace(streams, may_not_open=False), opened, read)
        return either([ending, runner.error(state)])
    name = streams.stdout
    errors = UNSEEN if streams.takes_errors else ""
    if name is None:
        return read(state.print(errors))

    def write(end: ShellState) -> ShellState:
        text = bounded(end.printed or "", runner.at)
        start = replace(end, printed=state.printed, folder=state.folder)
        written = files.write(name, text, start, streams.appends)
        return replace(written, folder=end.folder)

    if not streams.appends:  # the file is emptied before the command can read it
        state = files.write(name, "", state)
    since = len(runner.jumps)
    return runner.leaving(read(replace(state, printed=errors)), since, write)
