"""What every reader carries: the pass over a job, and what is known at one point of it."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.conditions import Condition, Conditions, Verdict
from pytest_selectors.jobs.order import Position, Step
from pytest_selectors.jobs.schedule import Event, Schedule
from pytest_selectors.model.placeholder import (
    placeholder,
    placeholders,
    readable,
    starts_with_placeholder,
)

if TYPE_CHECKING:
    from pytest_selectors.jobs.shell.values import Value

MAX_STEPS = 50_000
MAX_DEPTH = 60
MAX_VALUE = 100_000
MAX_MATRIX = 256

_NO_FOLDER = Path()

Self = TypeVar("Self", bound="JobContext")


class Budget:
    """The work that one pass over a job has done. Each `with` of it is one level of nesting."""

    def __init__(self) -> None:
        self.steps = 0
        self.places: list[Location] = []

    def __enter__(self) -> None:
        if len(self.places) > MAX_DEPTH:
            message = f"this nests or recurs past the limit of {MAX_DEPTH} levels"
            raise SelectorsError(message, self.places.pop())

    def __exit__(self, kind: object, *_: object) -> None:
        at = self.places.pop()
        if kind is RecursionError:  # each kind of nesting is within its limit, but not all together
            raise SelectorsError("this nests too deeply", at) from None


class Reading:
    """One pass over a job: the values given for it, what it has understood, and its budget."""

    def __init__(
        self,
        values: Mapping[str, str],
        file: Path | None = None,
        env: Mapping[str, str] = {},
        schedule: Schedule | None = None,
        schedules_on: bool = False,
    ) -> None:
        self.values = values  # `with`
        self.file = file  # None for a spec's own `command`
        self.env = env  # the check's `env`: variables that the job starts with
        self.schedule = schedule  # the one that started this run, if it is to be read so
        self.schedules_on = schedules_on  # whether a schedule that starts off counts as on
        self.root = disk.repository_of(file.parent) if file else None
        self.beside: Path | None = None  # a script's folder, as it may be run from anywhere
        self.aliases: dict[Path, Path] = {}  # where a job checks the repository out
        self.events: frozenset[Event] = frozenset()  # that start it, if no schedule does
        # Gives the calls of a Python file that the job starts, or None if it is not followed.
        self.follow_python: Callable[[JobContext, Path, list[str]], list[Call] | None] | None = None
        self.budget = Budget()
        self.started: Counter[Location] = Counter()  # how often each script has been read
        self._start_notes()

    def _start_notes(self) -> None:
        self.asked: set[str] = set()
        self.own_keys: set[str] = set()  # those asked for that mean another thing in another job
        self.behind: dict[str, tuple[Location, ...]] = {}  # as on a FoundJob
        self.accounted: dict[str, set[int]] = defaultdict(set)  # lines, by file
        # The shell's, for the script in hand.
        self.parsed: set[tuple[Location, int]] = set()  # each text's start, and how many lines
        self.opaque: set[Location] = set()  # the lines of programs that are not followed
        self.lines_run: list[Location] = []  # of each statement in turn, if `with` gives anything
        self.worked_out: set[str] = set()  # given keys that the statement in hand would compute
        self.touched: set[str] = set()  # the variables that it has read or set

    def apart(self) -> Reading:
        """A part of this pass, whose notes are kept by themselves until they are taken in."""
        part = copy(self)
        part.aliases = dict(self.aliases)
        part._start_notes()
        return part

    def take_in_part(self, part: Reading) -> None:
        self.take_in(part)
        for file, lines in part.accounted.items():
            self.accounted[file] |= lines
        self.parsed |= part.parsed
        self.opaque |= part.opaque
        self.lines_run += part.lines_run
        self.worked_out |= part.worked_out
        self.touched |= part.touched

    def given(self, name: str) -> str | None:
        """The value under `with`, where an input may go by its bare name."""
        keys = (name, name.removeprefix("inputs."))
        self.asked.update(keys)
        for key in keys:
            if key in self.values:
                return self.values[key]
        return None

    def take_in(self, other: Reading) -> None:
        """Adds the keys that another pass has asked for."""
        self.asked |= other.asked
        self.own_keys |= other.own_keys
        for key, code in other.behind.items():
            self.made_by(key, *code)

    def made_by(self, key: str, *code: Location) -> None:
        """Notes the code that, when the job runs, makes the value that `with` gives for `key`."""
        self.behind[key] = tuple(dict.fromkeys((*self.behind.get(key, ()), *code)))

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
        found = [path]
        if not path.is_absolute():
            found = [base / path for base in (self.root, self.beside) if base]
        for file in found:
            if disk.is_file(file) and not disk.is_ignored(file, self.root):
                return file
        return None

    def account(self, at: Location, lines: int = 1) -> None:
        """Tells the net that a reader has understood these lines, whatever signs they hold."""
        self.accounted[at.file].update(range(at.line, at.line + lines))

    def step(self, at: Location, count: int = 1) -> None:
        self.budget.steps += count
        if self.budget.steps > MAX_STEPS:
            raise SelectorsError(f"reading this takes over the limit of {MAX_STEPS:,} steps", at)

    def deeper(self, at: Location) -> Budget:
        """For a `with` around what is nested at `at`."""
        self.step(at)
        self.budget.places.append(at)
        return self.budget


class JobContext(Struct, frozen=True):
    """Where a job is. A reader takes one, and returns the calls that are made from there."""

    reading: Reading
    conditions: Conditions = frozenset()
    off: int = 0  # how many false conditions stand in the way
    steps: tuple[str, ...] = ()  # the names that a spec's `step` can pick
    position: Position = ()
    behind: tuple[Location, ...] = ()  # the code that decides what an unread call here runs
    variables: dict[str, Value] = {}
    folder: Path | None = None
    needs: tuple[str, ...] = ()  # keys of `with` for the files of variables that cannot be read

    # As on a Command.
    profiles: str | None = None
    hosted_target: str | None = None
    knows_host: bool = False

    # What one step leaves for the next.
    files: dict[Path, str | None] = {}  # the text that the job has written. None if removed
    later_env: dict[str, str] = {}  # written to $GITHUB_ENV
    later_needs: tuple[str, ...] = ()  # as `needs`, for what cannot be read of that
    outputs: dict[str, str] = {}  # written to $GITHUB_OUTPUT. Any other name is not known

    def unread(self, cause: str, at: Location, text: str = "", has_sign: bool = True) -> Call:
        """A call here that cannot be read. `cause` is shown, and `text` never is."""
        return self.applied_to(Call(at=at, text=text, cause=cause, has_sign=has_sign))

    def applied_to(self, call: Call) -> Call:
        """A call that was read by itself, as it stands here."""
        return replace(
            call,
            conditions=self.conditions | call.conditions,
            off=self.off + call.off,
            steps=self.steps + call.steps,
            position=self.position + call.position,
            behind=tuple(dict.fromkeys(self.behind + call.behind)),
        )

    def when(self: Self, condition: Condition) -> Self:
        return replace(self, conditions=self.conditions | {condition})

    def switched_off(self: Self) -> Self:
        return replace(self, off=self.off + 1)

    def switched_off_if(self: Self, is_off: bool) -> Self:
        return self.switched_off() if is_off else self

    def only_if(self: Self, verdict: Verdict, condition: Condition) -> Self:
        """Behind a condition that is true, false or undecided."""
        if verdict is None:
            return self.when(condition)
        return self if verdict else self.switched_off()

    def named(self: Self, *steps: str) -> Self:
        return replace(self, steps=(*self.steps, *filter(None, steps)))

    def placed(self: Self, within: str, name: str, after: Iterable[str] | None = ()) -> Self:
        """In one step of a workflow, DAG or list. `after` names all that end before it starts."""
        outer = self.position
        if outer and outer[-1].within == within:
            outer = outer[:-1]
        step = Step(within, name, None if after is None else frozenset(after))
        return replace(self, position=(*outer, step))

    def in_turn(self: Self, within: str, index: int) -> Self:
        """In one of several steps that run one after another."""
        return self.placed(within, str(index), map(str, range(index)))

    def decided_by(self: Self, *code: Location) -> Self:
        return replace(self, behind=(*self.behind, *code))

    @property
    def env(self) -> dict[str, str]:
        """The variables that a program started here gets from the job."""
        return {name: value for name, value in self.variables.items() if isinstance(value, str)}

    def with_env(self: Self, values: Mapping[str, str]) -> Self:
        return replace(self, variables={**self.variables, **values})

    def needing(self: Self, *keys: str) -> Self:
        return replace(self, needs=tuple(dict.fromkeys((*self.needs, *keys))))

    def with_file(self: Self, name: str, text: str) -> Self:
        """With a file that exists only where the job runs."""
        return replace(self, files={**self.files, self.path(name): text})

    def after(self: Self, step: JobContext) -> Self:
        """For the next step of a job, once one has ended as `step`."""
        return replace(
            self.needing(*step.later_needs),
            files=step.files,
            later_env=step.later_env,
            later_needs=step.later_needs,
            outputs=step.outputs,
        )

    def elsewhere(self) -> JobContext:
        """The same point of the job, on a machine with its own variables and files."""
        return JobContext(
            self.reading, self.conditions, self.off, self.steps, self.position, self.behind
        )

    def path(self, name: str) -> Path:
        if name == "~" or name.startswith("~/"):
            home = self.variables.get("HOME")
            name = (home if isinstance(home, str) else placeholder("HOME")) + name[1:]
        reading, start = self.reading, self.folder
        if starts_with_placeholder(name) or not (start or reading.file):
            start = _NO_FOLDER
        elif start is None and reading.file:
            start = _likely_start(name, reading.root, reading.beside) or reading.file.parent
        path = _joined(start, name)
        for alias, real in reading.aliases.items():
            if is_within(path, alias):
                return _joined(real, str(path.relative_to(alias)))
        return path

    def cd(self: Self, name: str) -> Self:
        if name in ("", ".", "./"):
            return self
        root, beside = self.reading.root, self.reading.beside
        if (
            self.folder is None
            and root != beside
            and _has(root, name, root)
            and _has(beside, name, root)
        ):
            given = self.reading.given("PWD")
            start = placeholder("PWD") if given is None else given
            return replace(self, folder=(root or Path()) / start).cd(name)
        return replace(self, folder=self.path(name))


@disk.remembered
def _likely_start(name: str, root: Path | None, beside: Path | None) -> Path | None:
    """The folder that a job with no known start means `name` to be in."""
    if beside is None or beside == root:
        return root
    for start in root, beside, beside.parent:  # the last as for bin/run.sh, started from above bin
        if _has(start, name, root):
            return start
    return root


def _has(folder: Path | None, name: str, root: Path | None) -> bool:
    """Whether `name` leads from this folder to something in the repository."""
    if folder is None or os.path.isabs(name):
        return False
    path = _joined(folder, name)
    return disk.exists(path) and is_within(path, root or path)


def is_within(path: Path, folder: Path) -> bool:
    """As `Path.is_relative_to`, which is slow."""
    return path.parts[: len(folder.parts)] == folder.parts


def bounded(value: str, at: Location) -> str:
    if len(value) > MAX_VALUE:
        raise SelectorsError(f"a value grows past the limit of {MAX_VALUE:,} characters", at)
    return value


@lru_cache(maxsize=16_384)  # pathlib is slow, and every word of every command may be a file
def _joined(folder: Path, name: str) -> Path:
    """`..` must not cancel a folder that is not known."""
    path = folder / name
    return path if placeholders(str(path)) else Path(os.path.normpath(path))
