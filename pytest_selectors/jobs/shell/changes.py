"""The files that a program which is not followed may change, and what that means for dbt."""

from __future__ import annotations

import fnmatch
import re
from itertools import pairwise
from pathlib import Path

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.script_files import is_script
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import FOLDER, PERHAPS_CHANGED, UNSEEN
from pytest_selectors.jobs.shell.wrappers import program
from pytest_selectors.model.placeholder import placeholder
from pytest_selectors.support.paths import PROJECT_FILES

_OUTPUT_OPTION = re.compile(r"-[a-zA-Z]*[oO]|--out(put)?(-document|-file)?")
_EDITORS = {"perl", "ruby", "yq", "awk", "gawk"}
_IN_PLACE = re.compile(r"-[a-z0-9]*i(\.\w+)?|--in-?place")
_UNPACKS = re.compile(r"unzip |tar (-?[a-z]*x|--extract)")
_DESTROYS = re.compile(r"(truncate|unlink|shred|gzip|git rm|git mv) ")
_PYTHON_WRITES = re.compile(r"""["'][wa][bt+]?["']|\.write_(text|bytes)\(|shutil\.""")
_FILE_NAME = re.compile(r"[^-\n].{0,300}")
_QUOTED_NAME = re.compile(r"""["']([\w./-]{1,200})["']""")
_SOME_FILE = placeholder("some file")
_PROJECT_SETTINGS = {*PROJECT_FILES, "selectors.yml", ".dbtignore"}
_NODE_FOLDERS = {"models", "snapshots", "macros", "definitions", "includes"}


def by_program(words: list[str], only_looks: bool, state: ShellState) -> ShellState:
    """The state after a program. One that `only_looks` writes nothing but what its options name."""
    written = _surely_written(words, state)
    if only_looks and not written:
        return state
    if "profiles.yml" in " ".join(words + _python_texts(words, state)):
        written.append(files.SOME_PROFILES)
    if not only_looks:
        for name in _given_files(words, state):
            state = files.write(name, PERHAPS_CHANGED, state)
    for name in written:
        is_folder = files.is_folder(name, state)
        state = files.write(f"{name}/{_SOME_FILE}" if is_folder else name, UNSEEN, state)
    return state


def to_project(state: ShellState) -> Path | None:
    """A file or folder that the job has changed, and from which a project's graph is made."""
    for path, text in state.files.items():
        if text in (FOLDER, PERHAPS_CHANGED):
            continue
        if text is None and not files.is_in_repository(state.reading, path):
            continue
        for part in (path, *path.parents):
            shapes_graph = part.name in _PROJECT_SETTINGS or part.name in _NODE_FOLDERS
            if shapes_graph and _is_project(state.reading, part.parent):
                return path
    return None


def _is_project(reading: Reading, folder: Path) -> bool:
    return any(files.is_in_repository(reading, folder / name) for name in PROJECT_FILES)


def _surely_written(words: list[str], state: ShellState) -> list[str]:
    name, line = program(words[0]), " ".join(words)
    written = [target for option, target in pairwise(words) if _OUTPUT_OPTION.fullmatch(option)]
    is_edit = name in _EDITORS and any(_IN_PLACE.fullmatch(word) for word in words)
    if is_edit or name in ("scp", "rsync", "sponge"):
        written.append(words[-1])
    elif verbs := [word for word in words if word in ("cp", "sync", "rsync")]:
        rest = words[words.index(verbs[0]) + 1 :]
        operands = [word for word in rest if not word.startswith("-")]
        written += operands[1:2] + operands[2:][-1:]  # the last may be an option's value
    if _UNPACKS.match(line):
        written += [target for option, target in pairwise(words) if option in ("-C", "-d")]
    if _DESTROYS.match(line):
        written += [one for one in words if files.is_in_repository(state.reading, state.path(one))]
    if name == "find" and {"-delete", "rm", "sed", "mv"} & set(words):
        written = _found(words, state)
    return written


def _found(words: list[str], state: ShellState) -> list[str]:
    """The repository's files that `find FOLDER -name PATTERN` may come to."""
    folder = state.path(words[1])
    if "-empty" in words or not files.is_in_repository(state.reading, folder):
        return []
    patterns = [pattern for option, pattern in pairwise(words) if option in ("-name", "-iname")]
    found = []
    for above, names in disk.walk(folder):
        for pattern in patterns or ["*"]:
            found += [Path(above, name) for name in fnmatch.filter(names, pattern)]
    return [str(path) for path in found if files.is_in_repository(state.reading, path)]


def _given_files(words: list[str], state: ShellState) -> list[str]:
    """The data files that a program is given, or that a Python file which writes has named."""
    names = [word.rpartition("=")[2] for word in words[1:]]
    for text in [*words, *_python_texts(words, state)]:
        if _PYTHON_WRITES.search(text):
            names += _QUOTED_NAME.findall(text)
    given = []
    for name in filter(_FILE_NAME.fullmatch, names):
        file = files.original(name, state)
        if file is None or file.name == "profiles.yml":
            continue
        is_run = file.suffix == ".py" or (is_script(file) and file.name[0] != ".")
        if not is_run:
            given.append(name)
    return given


def _python_texts(words: list[str], state: ShellState) -> list[str]:
    found = [files.original(word, state) for word in words if word.endswith(".py")]
    return [read_text(file) for file in found if file]
