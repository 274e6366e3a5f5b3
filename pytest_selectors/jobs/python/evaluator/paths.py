"""pathlib and os.path, on text. Each function is for use inside `cases`."""

from __future__ import annotations

import posixpath
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import MAX_VALUE
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.python.evaluator.machine import Machine, keys_in
from pytest_selectors.jobs.python.evaluator.values import CallArguments, Instance, PathText

OPEN_FILE = "file"
PROPERTIES = ("parent", "parents", "name", "stem", "suffix")
_KEPT = ("resolve", "absolute", "expanduser", "abspath", "realpath", "normpath")


def joined(machine: Machine, parts: list[Any]) -> PathText:
    return PathText(PurePosixPath(*map(machine.text, parts)))


def attribute(machine: Machine, path: str, name: str) -> Any:
    if keys_in([PurePosixPath(path).name]) or (name == "parents" and keys_in([path])):
        return machine.derived(path)
    found = getattr(PurePosixPath(path), name)
    if name == "parents":
        return tuple(map(PathText, found))
    return PathText(found) if name == "parent" else found


def method(machine: Machine, path: PathText, name: str, arguments: CallArguments) -> Any:
    if name in _KEPT:
        return PathText(_normal(path))
    if name == "as_posix":
        return str(path)
    if name == "open":
        return opened(path)
    if name == "read_text":
        return content(machine, path)
    if name == "joinpath":
        return joined(machine, [path, *arguments.positional])
    if name == "with_name":
        return joined(machine, [attribute(machine, path, "parent"), arguments.get(0)])
    if name == "relative_to":
        base = machine.text(arguments.get(0))
        if PurePosixPath(path).is_relative_to(base):
            return PathText(PurePosixPath(path).relative_to(base))
    return machine.unknown(f"{name}()", is_computed=True)


def function(machine: Machine, name: str, arguments: CallArguments) -> Any:
    """One of os.path."""
    texts = [machine.text(argument) for argument in arguments.positional]
    if name == "join" and texts:
        return posixpath.join(*texts)
    if name in _KEPT and texts:
        return _normal(texts[0])
    if name in ("dirname", "basename") and texts:
        if keys_in([posixpath.basename(texts[0])]):
            return machine.derived(texts[0])
        return getattr(posixpath, name)(texts[0])
    return machine.unknown(f"{name}()", is_computed=True)


def opened(path: str) -> Instance:
    return Instance(OPEN_FILE, positional=(path,))


def content(machine: Machine, path: str) -> Any:
    """The text of one of the repository's files of settings."""
    file = in_repository(machine, path) if path.endswith((".yml", ".yaml", ".json")) else None
    if file is None or disk.size(file) > MAX_VALUE:
        return machine.computed()
    return read_text(file)


def in_repository(machine: Machine, path: str) -> Path | None:
    """The file that a path names, which may be where the repository is deployed."""
    parts = PurePosixPath(path).parts
    known = [part for part in parts if not keys_in([part])]
    if not known or parts[len(parts) - len(known) :] != tuple(known):
        return None
    found = machine.reading.find(Path(path))
    if found or Path(path).is_relative_to(machine.reading.root or machine.file.parent):
        return found
    for start in range(len(known)):
        for folder in machine.file.parents:
            found = machine.reading.find(folder.joinpath(*known[start:]))
            if found:
                return found
            if folder == (machine.reading.root or folder):
                break
    return None


def _normal(path: str) -> str:
    """`..` must not cancel an unknown folder."""
    return path if keys_in([path]) else posixpath.normpath(path)
