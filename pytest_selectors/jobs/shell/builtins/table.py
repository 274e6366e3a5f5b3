"""Hands a command to the builtin of its name, or else to the programs."""

from __future__ import annotations

import re
from collections.abc import Callable

from pytest_selectors.jobs.shell import declarations
from pytest_selectors.jobs.shell.builtins import flow, folders, variables
from pytest_selectors.jobs.shell.builtins.call import Builtin
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.signs import names_tool


def run_command(runner: ShellRunner, words: list[str], state: ShellState, stdin: str) -> Ending:
    """Reads a command that is not a function."""
    read = _BUILTINS.get(words[0])
    if read is None:
        return runner.launch(words, state, stdin)
    return read(Builtin(runner, words[0], words[1:], state, stdin))


def _true(call: Builtin) -> Ending:
    return Ending(call.state)


def _false(call: Builtin) -> Ending:
    return call.runner.error(call.state)


def _command(call: Builtin) -> Ending:
    """`command` and `builtin`, which pass functions by."""
    words = call.arguments
    if words[:1] in (["-v"], ["-V"]):
        return call.runner.launch(["which", *words[1:]], call.state)
    if words[:1] in (["-p"], ["--"]):
        words = words[1:]
    if not words:
        return Ending(call.state)
    if call.name == "builtin" and words[0] not in (*_BUILTINS, "echo", "pwd"):
        return call.give_up()
    return run_command(call.runner, words, call.state, call.stdin)


def _hash(call: Builtin) -> Ending:
    if "-p" in call.arguments:
        return call.give_up()
    return call.runner.tested(None, call.state) if call.operands else Ending(call.state)


def _not_followed(call: Builtin) -> Ending:
    return call.give_up()


def _alias(call: Builtin) -> Ending:
    """One that only adds options to a listing is common, and harmless."""
    if all(re.fullmatch(r"\w+=(ls|grep)( -[\w=-]+)*", word) for word in call.arguments):
        return Ending(call.state)
    has_sign = names_tool(" ".join(call.arguments))
    return Ending(call.runner.give_up("an alias cannot be followed", call.state, has_sign))


_BUILTINS: dict[str, Callable[[Builtin], Ending]] = {
    **dict.fromkeys(["true", ":", "umask", "ulimit", "disown", "unalias"], _true),
    **dict.fromkeys(["test", "["], flow.test),
    **dict.fromkeys(["exit", "return"], flow.exit_),
    **dict.fromkeys(["break", "continue"], flow.break_),
    **dict.fromkeys(["cd", "pushd"], folders.cd),
    **dict.fromkeys(["read", "mapfile", "readarray", "getopts", "let"], variables.read),
    **dict.fromkeys(["source", "."], flow.source),
    **dict.fromkeys(["command", "builtin"], _command),
    **dict.fromkeys(["coproc", "enable", "fc", "logout", "suspend"], _not_followed),
    **dict.fromkeys(declarations.KEYWORDS, _not_followed),  # where an expansion gives the word
    "false": _false,
    "popd": folders.popd,
    "unset": variables.unset,
    "printf": variables.printf,
    "shift": variables.shift,
    "set": variables.set_,
    "shopt": variables.shopt,
    "trap": flow.trap,
    "eval": flow.eval_,
    "exec": flow.exec_,
    "hash": _hash,
    "wait": flow.wait,
    "alias": _alias,
}
