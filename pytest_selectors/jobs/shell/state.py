"""What is known at one point of a job."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.reading import Reading
from pytest_selectors.jobs.shell.trail import Point
from pytest_selectors.jobs.shell.tree import Statement
from pytest_selectors.jobs.shell.values import INHERITED, Value, given_or_placeholder, is_known
from pytest_selectors.model.placeholder import placeholder, starts_with_placeholder


class Routine(Struct, frozen=True):
    """A function or a trap's handler, and the first line of the script that it is in."""

    body: Statement
    start: Location


class ShellState(Struct, frozen=True):
    """Where a job is: its variables, folder and written files, and the conditions on the way."""

    variables: dict[str, Value] = {}  # a script's arguments are the array "@"
    exported: frozenset[str] = frozenset()
    folder: Path | None = None
    flags: tuple[tuple[str, ...], ...] = ()  # spellings and a value, for dbt calls that lack it
    needs: tuple[str, ...] = ()  # keys of `with` for the files of variables that cannot be read
    profiles: str | None = None  # as on a Command
    hosted_target: str | None = None  # as on a Command
    conditions: frozenset[Condition] = frozenset()
    steps: tuple[str, ...] = ()
    off: int = 0  # how many false conditions stand in the way

    # What outlives a process.
    files: dict[Path, str | None] = {}  # the text that the job has written. None if removed
    later_env: dict[str, str] = {}  # written to $GITHUB_ENV, for later steps
    later_needs: tuple[str, ...] = ()  # as `needs`, for what cannot be read of that
    outputs: dict[str, str] = {}  # written to $GITHUB_OUTPUT. Any other name is not known
    printed: str | None = None  # standard output so far, where something takes it
    point: Point | None = None

    # The shell's own. Where branches disagree, a None among the answers says "not known".
    variants: tuple[dict[str, Value], ...] = ()  # what the variables that differ by branch can be
    maybe_exported: frozenset[str] = frozenset()
    read_only: frozenset[str] = frozenset()
    typed: frozenset[str] = frozenset()  # declared so that the shell changes what is assigned
    shadowed: dict[str, tuple[Value, bool]] = {}  # by `local`: the value, and if it was exported
    functions: dict[str, tuple[Routine | None, ...]] = {}  # each definition that a name can have
    traps: dict[str, tuple[Routine | None, ...]] = {}
    exported_functions: frozenset[str] = frozenset()
    options: dict[str, bool | None] = {}  # of `set -o`
    is_bash: bool = True  # False for `sh`, which may be bash or a plainer shell
    pushed: tuple[Path | None, ...] = ()

    # What make hands down to the makes that its recipes start.
    make_answers: dict[str, bool] = {}

    @property
    def env(self) -> dict[str, str]:
        """The variables that a program started here gets from the job."""
        env = {}
        for name, value in self.variables.items():
            if name in self.maybe_exported:
                env[name] = placeholder(name)
            elif name in self.exported and isinstance(value, str):
                env[name] = value
        return env

    @property
    def unset(self) -> frozenset[str]:
        return frozenset(name for name, value in self.variables.items() if value is None)

    def get(self, name: str) -> Value:
        return self.variables.get(name, INHERITED)

    def option(self, name: str) -> bool | None:
        return self.options.get(name, False)

    def set(self, values: Mapping[str, Value], export: bool = False) -> ShellState:
        variants = self.variants
        if variants and not variants[0].keys().isdisjoint(values):
            variants = without_columns(variants, values)
        state = replace(self, variables={**self.variables, **values}, variants=variants)
        return state.export(values) if export else state

    def export(self, names: Iterable[str], is_on: bool = True) -> ShellState:
        names = list(names)
        exported = self.exported.union(names) if is_on else self.exported.difference(names)
        return replace(self, exported=exported, maybe_exported=self.maybe_exported - {*names})

    def remove(self, names: Iterable[str]) -> ShellState:
        values = dict.fromkeys(names)
        return self.set(values).export(values, is_on=False)

    def restore(self, names: Iterable[str], before: ShellState) -> ShellState:
        """This state with some variables back as they were."""
        values = {name: before.get(name) for name in names}
        state = self.set(values).export(values, is_on=False)
        state = state.export(before.exported.intersection(values))
        unsure = state.maybe_exported | before.maybe_exported.intersection(values)
        return replace(state, maybe_exported=unsure)

    def needing(self, *keys: str) -> ShellState:
        return replace(self, needs=tuple(dict.fromkeys((*self.needs, *keys))))

    def with_file(self, name: str, text: str, reading: Reading) -> ShellState:
        """This state with a file that exists only where the job runs."""
        return replace(self, files={**self.files, self.path(name, reading): text})

    def print(self, text: str) -> ShellState:
        return self if self.printed is None else replace(self, printed=self.printed + text)

    def when(self, condition: str, holds: bool = True) -> ShellState:
        return replace(self, conditions=self.conditions | {(condition, holds)})

    def only_if(self, verdict: bool | None, condition: str) -> ShellState:
        """This state behind a condition that is true, false or undecided."""
        if verdict is None:
            return self.when(" ".join(condition.split()))
        return replace(self, off=self.off + (not verdict))

    def named(self, *steps: str) -> ShellState:
        return replace(self, steps=(*self.steps, *filter(None, steps)))

    def process(self) -> ShellState:
        """What a program started here inherits."""
        variables: dict[str, Value] = {**dict.fromkeys(self.unset), **self.env}
        hidden = [name for name in self.variables if name not in variables]
        functions = {k: v for k, v in self.functions.items() if k in self.exported_functions}
        return replace(
            self,
            variables=variables,
            exported=frozenset(self.env),
            variants=without_columns(self.variants, [*hidden, *self.maybe_exported]),
            maybe_exported=frozenset(),
            read_only=frozenset(),
            typed=frozenset(),
            shadowed={},
            functions=functions,
            traps={},
            options={},
            pushed=(),
        )

    def resume(self, child: ShellState) -> ShellState:
        """This state once a subshell or program has ended as `child`."""
        return replace(
            self,
            files=child.files,
            later_env=child.later_env,
            later_needs=child.later_needs,
            outputs=child.outputs,
            printed=child.printed,
            point=child.point,
        )

    def after(self, step: ShellState | None) -> ShellState:
        """The state for the next step of a job, once one has ended as `step`."""
        return self.resume(step).needing(*step.later_needs) if step else self

    def path(self, name: str, reading: Reading) -> Path:
        if name == "~" or name.startswith("~/"):
            home = self.get("HOME")
            name = (home if isinstance(home, str) else placeholder("HOME")) + name[1:]
        path = Path(name)
        if not starts_with_placeholder(name):
            path = (self.folder or _likely_start(name, reading)) / name
        path = _normal(path)
        for alias, real in reading.aliases.items():
            if path.is_relative_to(alias):
                return _normal(real / path.relative_to(alias))
        return path

    def cd(self, name: str, reading: Reading) -> ShellState:
        if name in ("", ".", "./"):
            return self
        if self.folder is None and len(_starts_that_have(name, reading)) > 1:
            start = (reading.root or Path()) / given_or_placeholder(reading, "PWD")
            return replace(self, folder=start).cd(name, reading)
        return replace(self, folder=self.path(name, reading))


def without_columns(
    rows: Iterable[dict[str, Value]], names: Iterable[str]
) -> tuple[dict[str, Value], ...]:
    """The distinct rows that are left without these names. None are if no name is."""
    dropped = set(names)
    kept: list[dict[str, Value]] = []
    for row in rows:
        rest = {name: value for name, value in row.items() if name not in dropped}
        if rest and rest not in kept:
            kept.append(rest)
    return tuple(kept)


def _normal(path: Path) -> Path:
    """`..` must not cancel a folder that is not known."""
    return Path(os.path.normpath(path)) if is_known(str(path)) else path


def _likely_start(name: str, reading: Reading) -> Path:
    """The folder that a job with no known start means `name` to be in."""
    if reading.file is None:
        return Path()
    starts = _starts_that_have(name, reading)
    return starts[0] if starts else reading.root or reading.file.parent


def _starts_that_have(name: str, reading: Reading) -> list[Path]:
    """Which of the repository's root and the script's folder have something called `name`."""
    found = []
    for start in dict.fromkeys([reading.root, reading.beside]):
        if start is None or os.path.isabs(name):
            continue
        path = Path(os.path.normpath(start / name))
        if path.is_relative_to(reading.root or path) and os.path.exists(path):
            found.append(start)
    return found
