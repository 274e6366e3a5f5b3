"""Files of variables, as `--env-file` and `dotenv run` read them."""

from __future__ import annotations

import io
import re

from dotenv.parser import parse_stream

from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import given_or_placeholder, is_lone_placeholder, settled
from pytest_selectors.model.placeholder import placeholders


def visible(name: str, state: ShellState) -> tuple[str, ShellState]:
    """The text of a file of variables, and the state that asks for whatever of it is not seen."""
    lines = []
    for line in files.content(name, state).splitlines():
        if is_lone_placeholder(line):
            state = state.needing(*placeholders(line))
            line = ""
        lines.append(line)
    return "\n".join(lines), state


def load_dotenv(name: str, state: ShellState, overrides: bool) -> ShellState:
    """Exports a file's variables. Those that are set already stay, unless it `overrides` them."""
    text, state = visible(name, state)
    before = state
    for binding in parse_stream(io.StringIO(text)):
        if (
            binding.key
            and binding.value is not None
            and (overrides or not _is_set(binding.key, before))
        ):
            value = binding.value
            if "$" in value:  # each tool has its own rules for references
                value = given_or_placeholder(state.reading, binding.key)
            state = state.set({binding.key: settled(state.reading, binding.key, value)}, True)
    return state


def _is_set(name: str, state: ShellState) -> bool:
    is_inherited = name in state.reading.env and state.get(name) is not None
    return is_inherited or state.getenv(name) is not None


def load_for_docker(name: str, outside: ShellState, inside: ShellState) -> ShellState:
    """Docker takes each value as it stands, with its quotes. A bare name passes a variable in."""
    text, asking = visible(name, outside)
    inside = inside.needing(*asking.needs)
    for line in text.splitlines():
        if re.match(r"\s*[^\s#]", line):
            inside = pass_in(line.lstrip(), outside, inside)
    return inside


def pass_in(setting: str, outside: ShellState, inside: ShellState) -> ShellState:
    """Gives a container `NAME=value`, or the value that `NAME` has outside."""
    name, equals, value = setting.partition("=")
    if is_lone_placeholder(name) and not equals:
        return inside.needing(*placeholders(name))
    if equals:
        return inside.set({name: settled(outside.reading, name, value)}, export=True)
    own = outside.getenv(name)
    return inside if own is None else inside.set({name: own}, export=True)
