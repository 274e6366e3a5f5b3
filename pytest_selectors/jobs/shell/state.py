"""What a shell knows beyond the context of its job."""

# ruff: noqa: RUF012 (a Struct copies its defaults)

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.shell.points import NOWHERE, Point
from pytest_selectors.jobs.shell.tree import Statement
from pytest_selectors.jobs.shell.values import INHERITED, Value
from pytest_selectors.model.placeholder import placeholder

EVERY_VARIABLE = "*"  # among those that a Reading has touched


class Routine(Struct, frozen=True):
    """A function or a trap's handler, and the first line of the script that it is in."""

    body: Statement
    start: Location


class ShellState(JobContext, frozen=True):
    """A point of a job inside a shell. Among its variables, the arguments are the array "@"."""

    exported: frozenset[str] = frozenset()
    printed: str | None = None  # standard output so far, where something takes it
    point: Point = NOWHERE

    # Where branches disagree, a None among the answers says "not known".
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

    @classmethod
    def of(cls, context: JobContext) -> ShellState:
        """A shell that starts there. Where the context is a shell's, that shell goes on."""
        if isinstance(context, ShellState):
            return context
        return cls(**asdict(context), exported=frozenset(context.variables))

    @property
    def env(self) -> dict[str, str]:
        """The variables that a program started here gets from the job."""
        self.reading.touched.add(EVERY_VARIABLE)
        return self._env()

    def _env(self) -> dict[str, str]:
        env = {}
        for name, value in self.variables.items():
            if name in self.maybe_exported:
                env[name] = placeholder(name)
            elif name in self.exported and isinstance(value, str):
                env[name] = value
        return env

    def getenv(self, name: str) -> str | None:
        """One of those."""
        value = self.get(name)
        if name in self.maybe_exported and name in self.variables:
            return placeholder(name)
        return value if name in self.exported and isinstance(value, str) else None

    @property
    def unset(self) -> frozenset[str]:
        self.reading.touched.add(EVERY_VARIABLE)
        return frozenset(name for name, value in self.variables.items() if value is None)

    def get(self, name: str) -> Value:
        self.reading.touched.add(name)
        return self.variables.get(name, INHERITED)

    def peek(self, name: str) -> Value:
        """For what only hands a value on, so that the shell does not depend on it."""
        return self.variables.get(name, INHERITED)

    def option(self, name: str) -> bool | None:
        return self.options.get(name, False)

    def set(self, values: Mapping[str, Value], export: bool = False) -> ShellState:
        self.reading.touched.update(values)
        variants = self.variants
        if variants and not variants[0].keys().isdisjoint(values):
            variants = _without_columns(variants, values)
        state = replace(self, variables={**self.variables, **values}, variants=variants)
        return state.export(values) if export else state

    def with_env(self, values: Mapping[str, str]) -> ShellState:
        return self.set(values, export=True)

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
        exported = self.exported.difference(values) | before.exported.intersection(values)
        unsure = self.maybe_exported.difference(values) | before.maybe_exported.intersection(values)
        return replace(self.set(values), exported=exported, maybe_exported=unsure)

    def print(self, text: str) -> ShellState:
        return self if self.printed is None else replace(self, printed=self.printed + text)

    def process(self) -> ShellState:
        """What a program started here inherits."""
        env = self._env()
        unset = {name: value for name, value in self.variables.items() if value is None}
        variables: dict[str, Value] = {**unset, **env}
        hidden = [name for name in self.variables if name not in variables]
        functions = {k: v for k, v in self.functions.items() if k in self.exported_functions}
        return replace(
            self,
            variables=variables,
            exported=frozenset(env),
            variants=_without_columns(self.variants, [*hidden, *self.maybe_exported]),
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


def _without_columns(
    rows: Iterable[dict[str, Value]], names: Iterable[str]
) -> tuple[dict[str, Value], ...]:
    """The distinct rows that are left without these names. None are if no name is."""
    dropped = set(names)
    kept: dict[tuple[Value, ...], dict[str, Value]] = {}
    for row in rows:
        rest = {name: value for name, value in row.items() if name not in dropped}
        if rest:
            kept.setdefault(tuple(rest.values()), rest)
    return tuple(kept.values())
