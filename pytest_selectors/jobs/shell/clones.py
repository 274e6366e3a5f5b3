"""Other repositories that a job clones. Their projects must not pass for this one."""

from __future__ import annotations

import re
from itertools import pairwise
from pathlib import Path

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import UNSEEN, is_known

_OF_ANOTHER = UNSEEN + "!"  # in the place of the text of such a clone's .git
_ADDRESS = re.compile(r"(?:://|\w@).*[/:]([^/:]+?)(?:\.git)?/?$")
_REMOTE = re.compile(r"(?im)^\s*url *= *(.*\S)")
_TAKE_A_VALUE = {"-b", "--branch", "--depth", "-c", "--config", "-o", "--origin", "--filter"}


def after_git(words: list[str], state: ShellState) -> ShellState:
    """Only names are compared, as a mirror has another host and often another owner."""
    if "clone" not in words or not state.reading.root:
        return state
    rest = words[words.index("clone") :]
    given = [
        word
        for before, word in pairwise(rest)
        if not word.startswith("-") and before not in _TAKE_A_VALUE
    ]
    address = _ADDRESS.search(given[0]) if given else None
    own = _own_names(state.reading.root)
    if not address or not is_known(address[1]) or not own or address[1].lower() in own:
        return state
    folder = given[1] if len(given) > 1 else address[1]
    return files.write(f"{folder}/.git", _OF_ANOTHER, state)


def is_of_another(folder: Path, state: ShellState) -> bool:
    return any(state.files.get(one / ".git") == _OF_ANOTHER for one in (folder, *folder.parents))


def remotes_of(root: Path) -> list[str]:
    """The addresses by which the repository is known."""
    config = root / ".git" / "config"
    return _REMOTE.findall(disk.read_text(config)) if disk.is_file(config) else []


def _own_names(root: Path) -> set[str]:
    return {found[1].lower() for found in map(_ADDRESS.search, remotes_of(root)) if found}
