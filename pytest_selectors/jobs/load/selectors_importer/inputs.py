"""Watches what an import depends on, so that its result can be kept until any of that changes."""

from __future__ import annotations

import hashlib
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FrameType
from typing import Any

from .answer import ImportInputs
from .dbt_stand_in import STAND_IN
from .import_hook import AfterImport
from .values import is_installed

EVERY_VARIABLE = "*"
LISTINGS = ("list", "modules")
_MACHINE = ("/dev/", "/proc/", "/sys/")
_PROGRAMS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork")
_CONNECTIONS = ("socket.connect", "socket.getaddrinfo", "socket.sendto", "sqlite3.connect")
# Python is not told what compiled code reads. Most drivers have one way in, and that is watched.
_DRIVERS = "psycopg2 psycopg pyodbc MySQLdb mysql.connector mariadb pymssql oracledb grpc".split()
_WAYS_IN = ("connect", "secure_channel", "insecure_channel")
_UNWATCHED = re.compile(rb"\b(?:duckdb|polars|pyarrow|read_parquet|pygit2|lxml|adbc_\w+|ibis)\b")
# Python lists a folder to find modules and packages' metadata, and sees nothing else in it.
_FINDS_MODULES = re.compile(r"<frozen importlib\.|.*importlib.metadata.__init__\.py$")
_MODULE = re.compile(r"(?i)[^.]+|.*\.(pyc?|so|pyd|pth|egg|(dist|egg)-info)")
_real_stat = os.stat


def state_of(use: str, path: str) -> str:
    """What a path now gives. The uses are "read", "test", "list", "modules" and "installed"."""
    try:
        if use in LISTINGS:
            return _digest(repr(entries_seen(use, os.listdir(path))).encode())
        status = _real_stat(path)
        link = os.readlink(path) if use == "test" and os.path.islink(path) else ""
        if not stat.S_ISREG(status.st_mode):
            return f"{stat.S_IFMT(status.st_mode)} {link}"
        if use != "read":  # installed files are thousands, and a test does not see the contents
            return f"{status.st_size} {status.st_mtime_ns} {status.st_mode} {link}"
        with open(path, "rb") as file:
            return _digest(file.read())
    except (OSError, ValueError):
        return "missing"


def entries_seen(use: str, names: Iterable[str]) -> list[str]:
    """Those of a folder's entries that make a difference to this use of it."""
    if use == "modules":
        names = filter(_MODULE.fullmatch, names)
    return sorted(set(names) - {"__pycache__"})


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class InputWatcher:
    """`scratch` holds the manifest and the temporary files, neither of which counts."""

    def __init__(self, scratch: str) -> None:
        self._ignored = (scratch, *_MACHINE)
        self._states: dict[tuple[str, str], str] = {}
        self._variables: set[str] = set()
        self._written: set[str] = set()
        self._outside = ""
        self._is_paused = False

    def start(self) -> None:
        self._note("installed", sys.executable)
        for folder in sys.path:
            for file in Path(folder).glob("*.pth"):
                self._note("read", file)
        sys.addaudithook(self._audit)
        for name in ("stat", "lstat", "access", "readlink"):
            setattr(os, name, self._testing(getattr(os, name)))
        Path.stat = self._testing(Path.stat)  # type: ignore[method-assign]
        self._watch_variables()
        _ignore_own_bytecode()
        for name in _DRIVERS:
            AfterImport(name, self._watch_driver)

    def finish(self) -> ImportInputs:
        for folder in sys.path:
            self._note("modules", folder)
        self._is_paused = True
        paths = []
        for (use, path), state in self._states.items():
            # A file that the import writes anew, as dlt does its state, has another time on each.
            if use == "test" and state != "missing" and path in self._written:
                use, state = "read", self._states.get(("read", path), state)
            paths.append((use, path, state))
        return ImportInputs(paths, sorted(self._variables), self._outside or self._unwatched())

    def _note(self, use: str, path: Any) -> None:
        if self._is_paused or isinstance(path, int):
            return
        path = os.path.join(os.getcwd(), os.fsdecode(path or "."))
        if use == "read" and is_installed(path) and not path.endswith(".pth"):
            use = "installed"
        if (use, path) in self._states or path.startswith(self._ignored):
            return
        self._is_paused = True
        try:
            self._states[use, path] = state_of(use, path)
        finally:
            self._is_paused = False

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            if isinstance(path, int):
                return
            if flags & os.O_WRONLY:
                self._written.add(os.path.abspath(os.fsdecode(path)))
            else:
                self._note("read", _source_of(os.fsdecode(path)))
        elif event == "os.rename":
            self._written.add(os.path.abspath(os.fsdecode(arguments[1])))
        elif event in ("os.listdir", "os.scandir"):
            caller = sys._getframe(1).f_code.co_filename
            self._note("modules" if _FINDS_MODULES.match(caller) else "list", arguments[0])
        elif event in _CONNECTIONS:
            self._outside = "opens a connection"
        elif event in _PROGRAMS and STAND_IN not in repr(arguments) and not _is_in_library():
            self._outside = "starts a program"

    def _testing(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(path: Any, *arguments: Any, **options: Any) -> Any:
            self._note("test", path)
            return function(path, *arguments, **options)

        for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if function in supporting:
                supporting.add(call)
        return call

    def _watch_variables(self) -> None:
        environ: Any = type(os.environ)
        get, names = environ.__getitem__, environ.__iter__

        def get_and_note(variables: Any, name: Any) -> Any:
            self._variables.add(os.fsdecode(name))
            return get(variables, name)

        def names_and_note(variables: Any) -> Iterator[Any]:
            self._variables.add(EVERY_VARIABLE)
            yield from names(variables)

        environ.__getitem__, environ.__iter__ = get_and_note, names_and_note

    def _watch_driver(self, module: Any) -> None:
        def connect(function: Any, *arguments: Any, **options: Any) -> Any:
            self._outside = "opens a connection"
            return function(*arguments, **options)

        for name in _WAYS_IN:
            if hasattr(module, name):
                setattr(module, name, partial(connect, getattr(module, name)))

    def _unwatched(self) -> str:
        for use, path in self._states:
            if use == "read" and path.endswith(".py") and os.path.isfile(path):
                found = _UNWATCHED.search(Path(path).read_bytes())
                if found:
                    return f"uses {found[0].decode()}, in {os.path.basename(path)}"
        return ""


def _source_of(path: str) -> str:
    """The module that a file in __pycache__ stands for."""
    folder, name = os.path.split(path)
    if os.path.basename(folder) != "__pycache__":
        return path
    return os.path.join(os.path.dirname(folder), name.partition(".")[0] + ".py")


def _is_in_library() -> bool:
    """Whether an installed package is being imported, as when GitPython asks git's version."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    file = frame.f_code.co_filename if frame else "<"
    return is_installed(file) and not file.startswith("<")


def _ignore_own_bytecode() -> None:
    """Python trusts it by size and time to the second, so it can miss a quick edit."""
    path_stats = SourceFileLoader.path_stats

    def stats_if_installed(loader: SourceFileLoader, path: str) -> Any:
        if not is_installed(path):
            raise OSError
        return path_stats(loader, path)

    SourceFileLoader.path_stats = stats_if_installed  # type: ignore[method-assign, assignment]
