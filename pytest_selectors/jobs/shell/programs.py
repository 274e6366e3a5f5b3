"""Tells what kind of program a command starts, and hands it to the reader for that kind."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.jobs.shell import (
    changes,
    containers,
    files,
    other_programs,
    script_files,
    task_runners,
    tools,
    utilities,
    wrappers,
)
from pytest_selectors.jobs.shell.branches import onward
from pytest_selectors.jobs.shell.options import SHELLS
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner, either
from pytest_selectors.jobs.shell.state import EVERY_VARIABLE, ShellState
from pytest_selectors.jobs.shell.values import UNSEEN, is_known
from pytest_selectors.jobs.signs import SELECTING, mentions_call, named_files, names_tool, selects
from pytest_selectors.model.placeholder import placeholders

_INSTALLED = re.compile(r"(|/.*|.*(env[\w.-]*|\.local))/(s?bin|Scripts)/[^/]*|.*/\.bin/[^/]*")
_PYTHON_SWITCH = re.compile(r"-[uBEsSIOq]+|-[WX].+")


def launch(runner: ShellRunner, words: list[str], state: ShellState, stdin: str) -> Ending:
    name, arguments = wrappers.program(words[0]), words[1:]
    own = files.on_path(words[0], state)
    if own and "/" not in own:  # a bare name, which runs only if the machine's PATH leads to it
        found = onward(state, f"{own} is on the PATH")
        return either([_own_program(runner, own, words, found, stdin), runner.error(state)])
    if own:
        return _own_program(runner, own, words, state, stdin)
    inner = wrappers.unwrap(words, state) or containers.unwrap(words, state)
    if inner and name == "flock" and {"-n", "--nonblock", "-w", "--timeout"} & set(arguments):
        free = onward(inner[1], "the lock that flock asks for is free")
        return either([runner.launch(inner[0], free, stdin), runner.error(state)])
    if inner and _is_detached(name, words[: len(words) - len(inner[0])]):
        with runner.trail.sequence.aside():
            return runner.launch(inner[0], inner[1], stdin)
    if inner:
        return runner.launch(inner[0], inner[1], stdin)
    if name in SELECTING:
        return tools.call(runner, name, arguments, state)
    if not is_known(name):
        return _unknown_program(runner, name, arguments, state)
    ending = None
    if name in ("make", "gmake"):
        ending = runner.launch_make(runner, arguments, state)
    elif name in SHELLS:
        ending = script_files.shell(runner, words, state, stdin)
    elif name == "python":
        ending = _python(runner, arguments, state, stdin)
    elif _is_missing_script(words[0]):
        ending = script_files.missing(runner, words[0], state)
    ending = ending or utilities.read(runner, name, arguments, state, stdin)
    ending = ending or task_runners.read(runner, name, arguments, state)
    return ending or other_programs.read(runner, words, state, stdin)


def python_file(runner: ShellRunner, file: Path, words: list[str], state: ShellState) -> Ending:
    """A Python file of the repository that `words` run. One that is not followed is searched."""
    reading = runner.reading
    argv = words[1:] if words[0] == "python" else words
    calls = None
    if named_files.signs_behind(reading, argv[0], [state.folder]):
        reading.touched.add(EVERY_VARIABLE)
        calls = reading.follow_python(state, file, argv) if reading.follow_python else None
    if calls is None:
        return other_programs.read(runner, words, state, "")
    run = f"{runner.trail.name} {len(runner.trail.calls)}"  # whose answers are its own
    own = []
    for call in calls:
        conditions = frozenset(replace(one, key=f"{run} {one.key}") for one in call.conditions)
        own.append(replace(call, text=runner.text, conditions=conditions, alternatives=()))
    state = changes.by_program(words, False, runner.note(own, state))
    return runner.may_fail(state.print(UNSEEN), is_unlikely=not runner.is_tested)


def _own_program(
    runner: ShellRunner, name: str, words: list[str], state: ShellState, stdin: str
) -> Ending:
    file = files.original(name, state)
    if file is None or script_files.is_script(file):
        script = script_files.ShellScript.named(name, state)
        return script_files.execute(runner, script, words[1:], state)
    if file.suffix == ".py":
        return python_file(runner, file, [name, *words[1:]], state)
    if wrappers.program(name) in SELECTING:
        runner.unread(f"the repository's own `{file.name}` cannot be read", state)
    return other_programs.read(runner, [name, *words[1:]], state, stdin)


def _is_detached(name: str, options: list[str]) -> bool:
    is_container = name in ("docker", "podman", "docker-compose")
    return name == "setsid" or (is_container and not {"-d", "--detach"}.isdisjoint(options))


def _is_missing_script(word: str) -> bool:
    if word.endswith((".sh", ".bash", ".py")):
        return True
    return "/" in word and not _INSTALLED.fullmatch(word)


def _python(
    runner: ShellRunner, arguments: list[str], state: ShellState, stdin: str
) -> Ending | None:
    while arguments and _PYTHON_SWITCH.fullmatch(arguments[0]):
        arguments = arguments[1:]
    match arguments:
        case ["-m", "dbt" | "dbt.cli.main", *rest]:
            return tools.call(runner, "dbt", rest, state)
        case ["-m", "pip" | "venv" | "dotenv" | "poetry" | "uv" | "pipx" | "pipenv", *_]:
            return runner.launch(arguments[1:], state, stdin)
        case ["-m", module, *rest]:
            for ending in ".py", "/__main__.py":
                file = files.original(module.replace(".", "/") + ending, state)
                if file:
                    return python_file(runner, file, ["python", str(file), *rest], state)
        case [script, *_] if not script.startswith("-"):
            file = files.original(script, state)
            if file:
                return python_file(runner, file, ["python", *arguments], state)
            if not state.files.get(state.path(script)):
                return script_files.missing(runner, script, state)
    return None


def _unknown_program(
    runner: ShellRunner, name: str, arguments: list[str], state: ShellState
) -> Ending:
    """A command whose first word is a placeholder. It may be a function or a builtin too."""
    functions = [one.body.text for each in state.functions.values() for one in each if one]
    has_sign = (
        any(map(mentions_call, [" ".join(arguments), *functions]))
        or (names_tool(name) and selects("dbt", arguments or ["run"]))
        or bool({"--select", "--selector"} & set(arguments))
    )
    if names_tool(name) and not has_sign:
        return runner.works(state)
    names = placeholders(name)
    cause = f"the program depends on {' and '.join(names)}"
    return runner.may_fail(runner.unread(cause, state, has_sign, names))
