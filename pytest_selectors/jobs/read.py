"""Reads the calls of one job, or of a spec's `command`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError, did_you_mean
from pytest_selectors.jobs import disk, formats, scripts
from pytest_selectors.jobs.calls import Call, Declared, FoundJob
from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.python import started_script
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.jobs.signs import net

MAX_NAMES_SHOWN = 20


class JobCalls(Struct, frozen=True):
    """The calls of a job, and the keys of `with` that reading it asked for."""

    calls: list[Call]
    asked: frozenset[str]
    behind: dict[str, tuple[Location, ...]] = {}  # as on a FoundJob


def read_line(text: str, at: Location, env: Mapping[str, str] = {}) -> list[Call]:
    """The calls in a spec's `command`, whose environment is `env`."""
    calls = []
    for call in scripts.run_line(JobContext(Reading(env)).with_env(env), text, at).calls:
        if call.command:
            own = {
                name: value for name, value in call.command.env.items() if env.get(name) != value
            }
            call = replace(call, command=replace(call.command, env=own))
        calls.append(call)
    return calls


@disk.unchanging()
def read_job(
    file: Path,
    name: str | None = None,
    values: Mapping[str, str] = {},
    env: Mapping[str, str] = {},
) -> JobCalls:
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
    behind: dict[str, tuple[Location, ...]] = {}
    running: list[Schedule] = []
    for schedule in job.schedules:
        reading = _read_leniently(source, job, Reading(values, source.file, env, schedule))
        used |= reading.asked
        behind |= reading.behind
        if schedule.is_on and any(not call.off for call in reading.calls):
            conditions = (
                {Condition(schedule.condition, schedule.condition)} if schedule.condition else set()
            )
            calls += [
                replace(call, conditions=call.conditions | conditions) for call in reading.calls
            ]
            running.append(schedule)
    if not running:
        unscheduled = Reading(values, source.file, env)
        unscheduled.events = job.events
        reading = _read_leniently(source, job, unscheduled)
        calls = reading.calls
        used |= reading.asked
        behind |= reading.behind
    return FoundJob(
        file=source.file,
        line=job.line,
        name=job.name,
        schedule=_together(running, job, calls),
        calls=classify(calls),
        used=frozenset(used),
        behind=behind,
        events=job.events,
        is_script=source.is_script(job.name),
    )


def _together(running: list[Schedule], job: Declared, calls: list[Call]) -> Schedule | None:
    """The schedules that run the job. Else those that would, were it or they switched on."""
    if running:
        return Schedule(", ".join(dict.fromkeys(schedule.text for schedule in running)))
    is_disabled = all(call.off for call in calls)
    paused = [schedule.text for schedule in job.schedules if is_disabled or not schedule.is_on]
    return Schedule(", ".join(paused), is_on=False) if paused else None


def _read(source: Format, name: str | None, reading: Reading) -> JobCalls:
    reading.follow_python = started_script.calls_of
    context = JobContext(reading)
    calls = source.read(context, name)
    calls = calls + net.unaccounted(source, name, context, calls)
    return JobCalls(calls, frozenset(reading.asked), reading.behind)


def _read_leniently(source: Format, job: Declared, reading: Reading) -> JobCalls:
    """A job that cannot be read to its end has an unread call, so that it is not lost."""
    try:
        return _read(source, job.name, reading)
    except SelectorsError as error:
        at = error.at or Location(str(source.file), job.line)
        call = Call(at=at, text="", cause=error.headline.removesuffix("."))
        return JobCalls([call], frozenset(reading.asked))
