"""Where the ways through a job meet, and where they part again."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import reduce
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.shell.points import Point
from pytest_selectors.jobs.shell.state import Routine, ShellState
from pytest_selectors.jobs.shell.values import (
    FOLDER,
    PERHAPS_CHANGED,
    UNSEEN,
    Value,
    given_or_placeholder,
)
from pytest_selectors.model.placeholder import placeholder

MAX_VARIANTS = 16
_Key = TypeVar("_Key")
_Files = dict[Path, str | None]
_Routines = dict[str, tuple[Routine | None, ...]]


def join(*states: ShellState | None) -> ShellState | None:
    """The state where several ways meet. Whatever they disagree on gets a placeholder."""
    present = [state for state in states if state]
    if len(present) < 2:
        return present[0] if present else None
    merged = reduce(_meet, present)
    points = tuple(dict.fromkeys(state.point for state in present))
    return replace(merged, point=Point(points)) if len(points) > 1 else merged


def split(state: ShellState, names: Collection[str]) -> list[ShellState]:
    """A state for each set of values that branches have left in the variables `names`."""
    used = [name for name in state.variants[0] if name in names]
    if not used:
        return [state]
    groups: dict[tuple[Value, ...], list[dict[str, Value]]] = {}
    for row in state.variants:
        groups.setdefault(tuple(row[name] for name in used), []).append(row)
    why = f"{' and '.join(used)} has the value of one of its branches"
    ways = []
    for values, rows in groups.items():
        way = replace(state, variants=tuple(rows)).set(dict(zip(used, values, strict=True)))
        ways.append(onward(way, why))
    return ways


def onward(
    state: ShellState,
    why: str | Condition | None = None,
    is_error: bool = False,
    is_unlikely: bool = False,
) -> ShellState:
    """The state at a new point, to which a run comes if `why`."""
    condition = Condition(why, "") if isinstance(why, str) else why
    return replace(state, point=Point((state.point,), condition, is_error, is_unlikely))


def quiet_failures(failed: ShellState | None) -> list[Point]:
    """The ways to a failing status that only a false test gave, as in `[ -n "$X" ] && dbt run`."""
    found = []
    waiting = [failed.point] if failed else []
    seen = set(waiting)
    while waiting:
        point = waiting.pop()
        if len(point.parents) > 1:
            waiting += [parent for parent in point.parents if parent not in seen]
            seen.update(point.parents)
        elif not point.is_error:
            found.append(point)
    return found


def _meet(first: ShellState, other: ShellState) -> ShellState:
    if replace(other, point=first.point) == first:
        return first
    variables, variants = _meet_variables(first, other)
    folder = first.folder
    if folder != other.folder:
        folder = unknown_folder(first.reading)
    pushed = first.pushed
    if pushed != other.pushed:
        pushed = (unknown_folder(first.reading),) * max(len(pushed), len(other.pushed))
    options = {**first.options, **other.options}
    for name in options:
        if first.option(name) != other.option(name):
            options[name] = None
    later_env = {**first.later_env, **other.later_env}
    for name in _differing(first.later_env, other.later_env):
        later_env[name] = given_or_placeholder(first.reading, name)
    shadowed = {**first.shadowed, **other.shadowed}
    for name in _differing(first.shadowed, other.shadowed):
        shadowed[name] = placeholder(name), shadowed[name][1]
    profiles = first.profiles
    if profiles != other.profiles:
        profiles = given_or_placeholder(first.reading, "profiles.yml")
    disputed = first.exported ^ other.exported
    return replace(
        first.needing(*other.needs),
        variables=variables,
        variants=variants,
        exported=first.exported & other.exported,
        maybe_exported=first.maybe_exported | other.maybe_exported | disputed,
        read_only=first.read_only | other.read_only,
        typed=first.typed | other.typed,
        shadowed=shadowed,
        functions=_meet_routines(first.functions, other.functions),
        traps=_meet_routines(first.traps, other.traps),
        exported_functions=first.exported_functions | other.exported_functions,
        options=options,
        folder=folder,
        pushed=pushed,
        profiles=profiles,
        conditions=first.conditions & other.conditions,
        files=_meet_files(first.files, other.files),
        later_env=later_env,
        later_needs=tuple(dict.fromkeys(first.later_needs + other.later_needs)),
        outputs={k: v for k, v in first.outputs.items() if other.outputs.get(k) == v},
        printed=_meet_printed(first.printed, other.printed),
    )


def unknown_folder(reading: Reading) -> Path:
    given = reading.given("PWD")
    if given is None:
        return Path(placeholder("PWD"))
    return ShellState(reading).path(given)


def _meet_variables(
    first: ShellState, other: ShellState
) -> tuple[dict[str, Value], tuple[dict[str, Value], ...]]:
    """The variables, and the table of the values that those which differ can have together."""
    if (first.variables, first.variants) == (other.variables, other.variants):
        return first.variables, first.variants
    variables = {**first.variables, **other.variables}
    varying = {name for state in (first, other) for row in state.variants[:1] for name in row}
    for name, _ in first.variables.items() ^ other.variables.items():
        if first.peek(name) != other.peek(name):
            varying.add(name)
    columns = []
    for name in variables:
        if name in varying:
            variables[name] = given_or_placeholder(first.reading, name)
            if name not in first.reading.values and name not in ("?", "OLDPWD"):
                columns.append(name)
    rows: dict[tuple[Value, ...], None] = {}
    for state in first, other:
        shared = list(map(state.peek, columns))
        for row in state.variants or [{}]:
            rows[tuple(map(row.get, columns, shared))] = None
    while len(rows) > MAX_VARIANTS:
        del columns[0]
        rows = dict.fromkeys(row[1:] for row in rows)
    return variables, tuple(dict(zip(columns, row, strict=True)) for row in rows if row)


def _meet_files(first: _Files, other: _Files) -> _Files:
    files = {**first, **other}
    for path in _differing(first, other):
        texts = {first.get(path, FOLDER), other.get(path, FOLDER)}
        is_written = not texts <= {FOLDER, PERHAPS_CHANGED}
        files[path] = UNSEEN if is_written else PERHAPS_CHANGED
    return files


def _meet_routines(first: _Routines, other: _Routines) -> _Routines:
    routines = {**first, **other}
    for name in _differing(first, other):
        known = first.get(name, (None,))
        routines[name] = (*known, *(one for one in other.get(name, (None,)) if one not in known))
    return routines


def _meet_printed(first: str | None, other: str | None) -> str | None:
    if first is None or other is None or first == other:
        return first
    shared = ""
    for line, other_line in zip(first.splitlines(True), other.splitlines(True), strict=False):
        if line != other_line or not line.endswith("\n"):
            break
        shared += line
    return shared + UNSEEN


def _differing(first: Mapping[_Key, object], other: Mapping[_Key, object]) -> list[_Key]:
    if first == other:
        return []
    return [key for key in {**first, **other} if first.get(key, ...) != other.get(key, ...)]
