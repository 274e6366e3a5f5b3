"""One pass over a job: the values given for it, the calls found so far, and the limits."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.repository import is_ignored
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.placeholder import placeholder, placeholders, readable
from pytest_selectors.support.paths import repository_of
from pytest_selectors.support.yamlfile import read_bytes

MAX_STEPS = 50_000
MAX_DEPTH = 60
MAX_VALUE = 100_000
MAX_MATRIX = 256


class Reading:
    """What the readers of all formats share while they follow one job."""

    def __init__(
        self,
        values: Mapping[str, str],
        file: Path | None = None,
        env: Mapping[str, str] = {},
        schedule: Schedule | None = None,
    ) -> None:
        self.values = values  # `with`
        self.file = file  # None for a spec's own `command`
        self.env = env  # the check's `env`: variables that the job starts with
        self.schedule = schedule  # the one that started this run, if it is to be read so
        self.root = repository_of(file.parent) if file else None
        self.beside: Path | None = None  # a script's folder, as it may be run from anywhere
        self.aliases: dict[Path, Path] = {}  # where a job checks the repository out
        self.asked: set[str] = set()
        self.calls: list[Call] = []
        self.accounted: dict[str, set[int]] = defaultdict(set)  # lines, by file
        # Gives the calls of a Python file that the job starts, from its arguments and ShellState.
        self.follow_python: Callable[[Reading, Path, list[str], Any], list[Call]] | None = None
        self._steps = 0
        self._depth = 0

    def given(self, name: str) -> str | None:
        """The value under `with`, where an input may go by its bare name."""
        keys = (name, name.removeprefix("inputs."))
        self.asked.update(keys)
        for key in keys:
            if key in self.values:
                return self.values[key]
        return None

    def value_or_placeholder(self, name: str) -> str:
        """Stands for a value that the file does not decide."""
        name = " ".join(readable(name).split())
        value = self.given(name)
        if value is None:
            value = self.env.get(name)
        return placeholder(name) if value is None else value

    def settle(self, name: str, value: str, at: Location) -> str:
        """A variable's value. One that is not fully known can be given by the variable's name."""
        given = self.given(name) if placeholders(value) else None
        return bounded(value if given is None else given, at)

    def find(self, path: Path) -> Path | None:
        """The repository's file at `path`. A relative one is sought from the root, then the script.

        A file that git ignores, or that lies outside the repository, is only on this machine.
        """
        bases: list[Path | None] = [Path()] if path.is_absolute() else [self.root, self.beside]
        for base in bases:
            if base and is_file(base / path) and not is_ignored(base / path, self.root):
                return base / path
        return None

    def account(self, at: Location, lines: int = 1) -> None:
        """Tells the net that a reader has understood these lines, whatever signs they hold."""
        self.accounted[at.file].update(range(at.line, at.line + lines))

    def step(self, at: Location) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise SelectorsError(f"reading this takes over the limit of {MAX_STEPS:,} steps", at)

    @contextmanager
    def deeper(self, at: Location) -> Iterator[None]:
        self.step(at)
        if self._depth >= MAX_DEPTH:
            raise SelectorsError(f"this nests or recurs past the limit of {MAX_DEPTH} levels", at)
        self._depth += 1
        try:
            yield
        except RecursionError:  # each kind of nesting is within its limit, but not their product
            raise SelectorsError("this nests too deeply", at) from None
        finally:
            self._depth -= 1


def bounded(value: str, at: Location) -> str:
    if len(value) > MAX_VALUE:
        raise SelectorsError(f"a value grows past the limit of {MAX_VALUE:,} characters", at)
    return value


def read_text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", "replace")


def is_file(path: Path) -> bool:
    """Also for text that is too long for a path, or not a path at all."""
    return os.path.isfile(path)
