"""Reads the calls of one job, or of a spec's `command`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError, did_you_mean
from pytest_selectors.jobs import formats, net, shell
from pytest_selectors.jobs.calls import Call, Declared, FoundJob
from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.python import started_script
from pytest_selectors.jobs.reading import Reading
from pytest_selectors.jobs.schedule import Schedule

MAX_NAMES_SHOWN = 20


def read_line(text: str, at: Location, env: Mapping[str, str] = {}) -> list[Call]:
    """The calls in a spec's `command`, whose environment is `env`."""
    reading = Reading(env)
    shell.run_line(reading, text, at, shell.ShellState().set(env, export=True))
    calls = []
    for call in reading.calls:
        if call.command:
            own = {
                name: value for name, value in call.command.env.items() if env.get(name) != value
            }
            call = replace(call, command=replace(call.command, env=own))
        calls.append(call)
    return calls


def read_job(
    file: Path,
    name: str | None = None,
    values: Mapping[str, str] = {},
    env: Mapping[str, str] = {},
) -> Reading:
    """One job in `file`, or all of them. `values` fills placeholders."""
    source = formats.open_file(Path(os.path.abspath(file)))
    names = source.names() if name is not None else []
    if name is not None and names and not source.has(name):
        hint = did_you_mean(name, names) or f" It has: {', '.join(names[:MAX_NAMES_SHOWN])}"
        message = f"there is no {source.noun} named {name!r}.{hint}"
        raise SelectorsError(message, Location(str(source.file)))
    return _read(source, name, Reading(values, source.file, env))


def read_declared(
    source: Format, job: Declared, values: Mapping[str, str] = {}, env: Mapping[str, str] = {}
) -> FoundJob:
    """A job as its schedules run it. One that no schedule runs is read as it is started by hand."""
    calls: list[Call] = []
    used: set[str] = set()
    running: list[Schedule] = []
    for schedule in job.schedules:
        reading = _read_leniently(source, job, Reading(values, source.file, env, schedule))
        used |= reading.asked
        if schedule.is_on and any(not call.off for call in reading.calls):
            conditions = {(schedule.condition, True)} if schedule.condition else set()
            calls += [
                replace(call, conditions=call.conditions | conditions) for call in reading.calls
            ]
            running.append(schedule)
    if not running:
        reading = _read_leniently(source, job, Reading(values, source.file, env))
        calls = reading.calls
        used |= reading.asked
    return FoundJob(
        file=source.file,
        line=job.line,
        name=job.name,
        schedule=_together(running, job, calls),
        calls=classify(calls),
        used=frozenset(used),
    )


def _together(running: list[Schedule], job: Declared, calls: list[Call]) -> Schedule | None:
    """The schedules that run the job. Else those that would, were it or they switched on."""
    if running:
        return Schedule(", ".join(dict.fromkeys(schedule.text for schedule in running)))
    is_disabled = all(call.off for call in calls)
    paused = [schedule.text for schedule in job.schedules if is_disabled or not schedule.is_on]
    return Schedule(", ".join(paused), is_on=False) if paused else None


def _read(source: Format, name: str | None, reading: Reading) -> Reading:
    reading.follow_python = started_script.calls_of
    source.read(reading, name)
    reading.calls += net.unaccounted(source, name, reading)
    return reading


def _read_leniently(source: Format, job: Declared, reading: Reading) -> Reading:
    """A job that cannot be read to its end has an unread call, so that it is not lost."""
    try:
        return _read(source, job.name, reading)
    except SelectorsError as error:
        at = error.at or Location(str(source.file), job.line)
        cause = error.message.splitlines()[0].removesuffix(".")
        reading.calls.append(Call(at=at, text="", cause=cause))
        return reading
