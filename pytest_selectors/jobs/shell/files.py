"""The files that a job sees: the repository's, under those that it has written itself."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import MAX_VALUE, Reading, is_within
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import (
    FOLDER,
    PERHAPS_CHANGED,
    UNSEEN,
    given_or_placeholder,
    is_computed,
    is_known,
    settled,
)
from pytest_selectors.model.placeholder import placeholder, placeholders, readable
from pytest_selectors.support.paths import PROJECT_FILES

SOME_PROFILES = placeholder("some folder") + "/profiles.yml"  # where it is not known which
_GITHUB_FILES = {placeholder(name): name for name in ("GITHUB_ENV", "GITHUB_OUTPUT")}
_GITHUB_ENTRY = re.compile(r"([\w.-]+)(=|<<)(.*)")


def is_touched(path: Path, state: ShellState) -> bool:
    """Whether the job has written or removed `path`, or may have removed a folder around it."""
    name = str(path)
    for other, text in state.files.items():
        if name == str(other) or (text != FOLDER and name.startswith(f"{other}{os.sep}")):
            return True
    return False


def is_lacking(name: str, state: ShellState) -> bool:
    """Whether this is a place in the repository that neither a clone nor the job has filled."""
    path = state.path(name)
    if not (state.reading.root and is_known(str(path)) and is_within(path, state.reading.root)):
        return False
    if any(text is not None and is_within(made, path) for made, text in state.files.items()):
        return False
    return is_touched(path, state) or not is_in_repository(state.reading, path)


def on_path(word: str, state: ShellState) -> str | None:
    """The file of the repository, or of the job's making, that a shell finds for a command."""
    candidates = [word]
    if "/" not in word:
        path = state.get("PATH")
        folders = path.split(":") if isinstance(path, str) else []
        candidates = [f"{folder}/{word}" for folder in folders if folder and is_known(folder)]
        if word.endswith((".sh", ".py")):
            candidates.append(word)
    for name in candidates:
        is_written = state.files.get(state.path(name)) is not None
        if is_written or original(name, state):
            return name
    return None


def original(name: str, state: ShellState) -> Path | None:
    """The repository's file of this name, if the job has left it as it was."""
    path = state.path(name)
    file = state.reading.find(path) if is_known(str(path)) else None
    return None if file is None or is_touched(path, state) else file


def is_in_repository(reading: Reading, path: Path) -> bool:
    """Whether a fresh clone has this file or folder."""
    return path.is_absolute() and disk.exists(path) and not disk.is_ignored(path, reading.root)


def is_folder(name: str, state: ShellState) -> bool:
    path = state.path(name)
    if name.endswith(("/", "/.", "/.dbt")) or state.files.get(path) == FOLDER:
        return True
    return is_in_repository(state.reading, path) and disk.is_dir(path)


def key_of(reading: Reading, name: str) -> str:
    """The key under `with` that gives a file's text."""
    if reading.root and is_within(Path(name), reading.root):
        name = Path(os.path.relpath(name, reading.root)).as_posix()
    return readable(name).removeprefix("./")


def content(name: str, state: ShellState) -> str:
    """A file's text. For one that cannot be seen, what `with` gives, or else a placeholder."""
    if name == "/dev/null":
        return ""
    written = state.files.get(state.path(name))
    if written is not None and UNSEEN not in written:
        return written
    file = original(name, state)
    if file and disk.size(file) <= MAX_VALUE:
        return read_text(file)
    return given_or_placeholder(state.reading, key_of(state.reading, name))


def account(reading: Reading, file: Path) -> None:
    """Tells the net that the whole of a file has been understood."""
    reading.account(Location(str(file), 1), read_text(file).count("\n") + 1)


def write(name: str, text: str | None, state: ShellState, appends: bool = False) -> ShellState:
    """The state once `text` is in the file. None removes it."""
    if name in _GITHUB_FILES:
        return _write_for_github(_GITHUB_FILES[name], text or "", state)
    if re.fullmatch(r"/dev/(\w+|fd/\d+)", name):
        return state.print(text or "") if name == "/dev/stdout" else state
    if appends and text is not None:
        before = content(name, state)
        if placeholders(before) == [key_of(state.reading, name)] and not before.endswith("\n"):
            before += "\n"
        text = before + text
    if text is not None and len(text) > MAX_VALUE:
        text = UNSEEN
    return replace(state, files={**state.files, state.path(name): text})


def matches(pattern: str, state: ShellState) -> list[str] | None:
    """The names that a file name pattern gives, or None if that depends on what is not known."""
    folder = state.folder
    if folder and is_known(str(folder)) and is_in_repository(state.reading, folder):
        whole = os.path.normpath(Path(glob.escape(str(folder)), pattern))
        for path, text in state.files.items():
            if text != PERHAPS_CHANGED and path.match(whole):
                return None
        found = _matches_in(state.reading, pattern, folder)
        for name in found:
            if disk.is_generated(folder / name) or is_touched((folder / name).parent, state):
                return None
        return found
    if state.reading.file is None:
        return []
    # The job could be in any folder that it makes sense to run it from.
    root = state.reading.root or state.reading.file.parent
    projects = [Path(above) for name in PROJECT_FILES for above in disk.folders_with(root, name)]
    starts = dict.fromkeys([root, state.reading.beside or root, *projects])
    matching = [start for start in starts if _matches_in(state.reading, pattern, start)]
    if folder is None and matching == projects == [root]:
        return _matches_in(state.reading, pattern, root)
    return None if matching else []


def _matches_in(reading: Reading, pattern: str, folder: Path) -> list[str]:
    found = []
    for name in disk.glob(folder, re.sub(r"\*+", "*", pattern)):
        if is_in_repository(reading, folder / name):
            found.append(name)
    return found


def _write_for_github(file: str, text: str, state: ShellState) -> ShellState:
    """Takes in lines of `NAME=value`, and of `NAME<<END` up to `END`."""
    pending = Path(placeholder(file))  # holds the start of an entry whose end is to come
    lines = ((state.files.get(pending) or "") + text.replace(UNSEEN, UNSEEN + "\n")).splitlines()
    values = dict(state.later_env if file == "GITHUB_ENV" else state.outputs)
    needs: list[str] = []
    unfinished = ""
    while lines:
        line = lines.pop(0)
        entry = _GITHUB_ENTRY.fullmatch(line)
        if entry and entry[2] == "=":
            values[entry[1]] = entry[3]
        elif entry and entry[3] in lines:
            end = lines.index(entry[3])
            values[entry[1]] = "\n".join(lines[:end])
            lines = lines[end + 1 :]
        elif entry:
            values[entry[1]] = UNSEEN
            unfinished = "\n".join([line, *lines, ""])
            break
        elif not is_known(line) and file == "GITHUB_OUTPUT":
            values.clear()
        elif not is_known(line) and state.reading.given(file) is not None:
            lines[:0] = given_or_placeholder(state.reading, file).splitlines()
        else:  # a file's name makes a telling key, and that of some loop's variable does not
            for key in placeholders(line.replace(UNSEEN, placeholder(file))):
                needs.append(file if key.isidentifier() else key)
    state = replace(state, files={**state.files, pending: unfinished})
    if file == "GITHUB_OUTPUT":
        return replace(state, outputs={k: v for k, v in values.items() if not is_computed(v)})
    for name, value in values.items():
        values[name] = settled(state.reading, name, value)
    needs = list(dict.fromkeys([*state.later_needs, *needs]))
    return replace(state, later_env=values, later_needs=tuple(needs))
