"""All that the readers of jobs ask of the file system, so that the cache knows their inputs."""

from __future__ import annotations

import glob as globbing
import hashlib
import os
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.support import git, paths, yamlfile
from pytest_selectors.support.yamlfile import Yaml

Question = tuple[str, ...]  # a key of _ASK, and its arguments
PathName = str | Path

P = ParamSpec("P")
T = TypeVar("T")

_recordings: list[set[Question]] = []
_memories: list[dict[Hashable, Any]] = []


def read_bytes(path: PathName) -> bytes:
    """A file that people write by hand, and that is therefore small."""
    content: bytes | str = _answer("content", str(path))
    if isinstance(content, str):
        raise SelectorsError(content, Location(str(path)))
    return content


def read_text(path: PathName) -> str:
    return read_bytes(path).decode("utf-8-sig", "replace")


def load_yaml(path: PathName) -> list[Yaml]:
    """Every document of a file. An empty file has none."""
    return yamlfile.parse_all(read_bytes(path), str(path))


def is_file(path: PathName) -> bool:
    return bool(_answer("kind", str(path)) == "file")


def is_dir(path: PathName) -> bool:
    return bool(_answer("kind", str(path)) == "folder")


def exists(path: PathName) -> bool:
    return bool(_answer("kind", str(path)))


def size(path: PathName) -> int:
    """In bytes. 0 for a file that is not there."""
    return int(_answer("size", str(path)))


def resolve(path: PathName) -> Path:
    """Where links lead."""
    return Path(_answer("real path", str(path)))


def names(folder: PathName) -> list[str]:
    """The sorted names of all that is in a folder. One that is not there has none."""
    return list(_answer("names", str(folder)))


def walk(root: PathName) -> list[tuple[str, list[str]]]:
    """Each of the user's own folders under `root`, with the sorted names of its files."""
    return list(_answer("walk", str(root)))


def glob(folder: PathName, pattern: str) -> list[str]:
    """The sorted matches, from `folder`. `**` takes any number of folders."""
    return list(_answer("glob", str(folder), pattern))


def yaml_files_with(root: PathName, word: str) -> list[str]:
    """The user's own that hold a word. The answer outlasts an edit of any other file."""
    return list(_answer("yaml with", str(root), word))


def folders_with(root: PathName, name: str) -> list[str]:
    """The user's own that have a file of this name. The answer outlasts any other new file."""
    return list(_answer("folders with", str(root), name))


def is_generated(folder: PathName) -> bool:
    """Whether a tool fills this folder, so that nothing in it is the user's own."""
    return bool(_answer("generated", str(folder)))


def repository_of(folder: PathName) -> Path | None:
    root = _answer("repository", str(folder))
    return Path(root) if root else None


def is_ignored(path: PathName, root: Path | None) -> bool:
    """Whether a fresh clone of the repository at `root` would lack this file or folder."""
    return root is not None and bool(_answer("ignored", str(path), str(root)))


def has_passed(moment: datetime) -> bool:
    """The clock is an input too. A moment with no time zone is taken as this machine's."""
    return bool(_answer("passed", moment.isoformat()))


def ignored_paths(root: PathName) -> frozenset[str]:
    """Not recorded, so it only suits what is worked out again on every run."""
    return _kept(("ignored paths", str(root)), git.ignored_paths, Path(root))


@contextmanager
def unchanging() -> Iterator[None]:
    """While this lasts, each question is asked once, and `remembered` functions remember."""
    _memories.append(_memories[-1] if _memories else {})
    try:
        yield
    finally:
        _memories.pop()


@contextmanager
def recording() -> Iterator[set[Question]]:
    """Gathers the questions that are asked while this lasts."""
    asked: set[Question] = set()
    _recordings.append(asked)
    try:
        yield asked
    finally:
        _recordings.pop()
        record(asked)


def files_read(questions: set[Question]) -> list[str]:
    return sorted(question[1] for question in questions if question[0] == "content")


def record(questions: set[Question]) -> None:
    """For a result that is used again, and that rests on these questions."""
    if _recordings:
        _recordings[-1] |= questions


def remembered(function: Callable[P, T]) -> Callable[P, T]:
    """Runs a function that reads files once for each set of arguments, within `unchanging`."""

    @wraps(function)
    def remembering(*arguments: P.args, **keywords: P.kwargs) -> T:
        memory = _memories[-1] if _memories else {}
        key = function, arguments, *keywords.items()
        if key not in memory:
            with recording() as asked:
                memory[key] = function(*arguments, **keywords), asked
        result, asked = memory[key]
        record(asked)
        return cast("T", result)

    return remembering


def fingerprint(question: Question) -> bytes:
    """Changes whenever the answer to a question does."""

    def digest() -> bytes:
        answer = _answer(*question)
        data = answer if isinstance(answer, bytes) else ascii(answer).encode()
        return hashlib.sha256(data).digest()[:16]

    return _kept(("fingerprint", question), digest)


def _answer(*question: str) -> Any:
    if _recordings:
        _recordings[-1].add(question)
    return _kept(question, _ASK[question[0]], *question[1:])


def _kept(key: Hashable, compute: Callable[..., T], *arguments: object) -> T:
    memory = _memories[-1] if _memories else {}
    if key not in memory:
        memory[key] = compute(*arguments)
    found: T = memory[key]
    return found


def _content(path: str) -> bytes | str:
    """A file's bytes, or why it cannot be read."""
    try:
        return yamlfile.read_bytes(Path(path))
    except SelectorsError as error:
        return error.message


def _kind(path: str) -> str:
    if not os.path.exists(path):
        return ""
    if os.path.isdir(path):
        return "folder"
    return "file" if os.path.isfile(path) else "device"


def _names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def _yaml_files_with(root: str, word: str) -> list[str]:
    found = []
    for folder, names in paths.walk(Path(root)):
        for name in names:
            content = _content(f"{folder}/{name}") if name.endswith((".yml", ".yaml")) else ""
            if isinstance(content, bytes) and word.encode() in content:
                found.append(os.path.join(folder, name))
    return found


def _folders_with(root: str, name: str) -> list[str]:
    folders = _kept(("walk", root), _ASK["walk"], root)
    return [folder for folder, names in folders if name in names]


def _is_ignored(path: str, root: str) -> bool:
    path, ignored = os.path.normpath(path), ignored_paths(root)
    while path != root and path not in ignored and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path != root


_ASK: dict[str, Callable[..., Any]] = {
    "content": _content,
    "kind": _kind,
    "size": lambda path: os.path.getsize(path) if os.path.isfile(path) else 0,
    "real path": os.path.realpath,
    "names": _names,
    "walk": lambda root: list(paths.walk(Path(root))),
    "glob": lambda folder, pattern: sorted(globbing.glob(pattern, root_dir=folder, recursive=True)),
    "yaml with": _yaml_files_with,
    "folders with": _folders_with,
    "generated": lambda folder: paths.is_skipped(Path(folder)),
    "repository": lambda folder: str(paths.repository_of(Path(folder)) or ""),
    "ignored": _is_ignored,
    "passed": lambda moment: datetime.fromisoformat(moment).timestamp() < time.time(),
}
