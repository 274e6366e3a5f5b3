"""pathlib and os.path, on text, and the files of settings that code opens."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import MAX_VALUE, Reading
from pytest_selectors.jobs.python.evaluator import folders
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import CallArguments, Instance, PathText, Value
from pytest_selectors.model.placeholder import placeholders

OPEN_FILE = "file"
PROPERTIES = ("parent", "parents", "name", "stem", "suffix")
_KEPT = ("resolve", "absolute", "expanduser", "abspath", "realpath", "normpath")


def joined(state: PythonState, parts: Sequence[Value]) -> PathText:
    return PathText(PurePosixPath(*map(state.text, parts)))


def attribute(state: PythonState, text: str, name: str) -> Value:
    path = PurePosixPath(text)
    if placeholders(path.name) or (name == "parents" and placeholders(text)):
        return state.derived(text)
    if name == "parents":
        return tuple(map(PathText, path.parents))
    return PathText(path.parent) if name == "parent" else str(getattr(path, name))


def method(state: PythonState, path: PathText, name: str, arguments: CallArguments) -> Value:
    if name in _KEPT:
        return PathText(_normal(path))
    if name == "as_posix":
        return str(path)
    if name == "open":
        return opened(state, path)
    if name == "read_text":
        return content(state, path)
    if name in ("glob", "rglob", "iterdir") and not arguments.keywords:
        pattern = ("**/" if name == "rglob" else "") + state.text(arguments.get(0, default="*"))
        return folders.listed(state, path, pattern, PathText)
    if name in ("exists", "is_dir", "is_file"):
        return folders.has(state, path, name)
    if name == "joinpath":
        return joined(state, [path, *arguments.positional])
    if name == "with_name":
        return joined(state, [attribute(state, path, "parent"), arguments.get(0)])
    if name == "relative_to":
        base = state.text(arguments.get(0))
        if PurePosixPath(path).is_relative_to(base):
            return PathText(PurePosixPath(path).relative_to(base))
    return state.computed()


def function(state: PythonState, name: str, arguments: CallArguments) -> Value:
    """One of os.path."""
    texts = [state.text(argument) for argument in arguments.positional]
    if name == "join" and texts:
        return posixpath.join(*texts)
    if name in _KEPT and texts:
        return _normal(texts[0])
    if name in ("dirname", "basename") and texts:
        folder, file = posixpath.split(texts[0])
        if placeholders(file):
            return state.derived(texts[0])
        return folder if name == "dirname" else file
    return state.computed()


def opened(state: PythonState, path: str) -> Instance:
    if not in_repository(state.reading, path):
        state.ways.may_raise()
    return Instance(OPEN_FILE, state.ways.birth(), CallArguments([path]))


def content(state: PythonState, path: Value) -> Value:
    """The text of one of the repository's files of settings."""
    name = state.text(path)
    file = in_repository(state.reading, name) if name.endswith((".yml", ".yaml", ".json")) else None
    if file is None or disk.size(file) > MAX_VALUE:
        return state.computed()
    return disk.read_text(file)


def in_repository(reading: Reading, path: str) -> Path | None:
    """The file that a path names, which may be where the repository is deployed."""
    return next(filter(None, map(reading.find, folders.places_for(reading, path))), None)


def _normal(path: str) -> str:
    """`..` must not cancel an unknown folder."""
    return path if placeholders(path) else posixpath.normpath(path)
