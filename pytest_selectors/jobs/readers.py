"""Hands each job to the reader of its format, once for each schedule, and then to the net."""

from __future__ import annotations

import os
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError, did_you_mean
from pytest_selectors.jobs import formats, own_keys
from pytest_selectors.jobs.calls import Call, Declared, FoundJob, JobCalls, SpecInputs
from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.conditions import OF_SCHEDULE, Condition
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.formats.other_file import OtherFile
from pytest_selectors.jobs.python import started_script
from pytest_selectors.jobs.schedule import Schedule, together
from pytest_selectors.jobs.signs import net
from pytest_selectors.model.placeholder import placeholders, readable

MAX_NAMES_SHOWN = 20


def read_named(file: Path, name: str | None, given: SpecInputs) -> JobCalls:
    """The job that a spec names, or the whole file."""
    source = _opened(formats.open_file(file), given)
    names = source.names() if name is not None else []
    if name is not None and names and not source.has(name):
        hint = did_you_mean(name, names) or f" It has: {', '.join(names[:MAX_NAMES_SHOWN])}"
        message = f"there is no {source.noun} named {name!r}.{hint}"
        raise SelectorsError(message, Location(str(source.file)))
    reading = _reading(source, name, given)
    calls = _read(source, name, reading)
    asked = reading.asked | source.declaring.asked
    return JobCalls(calls, own_keys.used(asked, given.values, file, name), reading.behind)


def read_file(file: Path, given: SpecInputs) -> list[FoundJob]:
    """The jobs that have a call. A file that its format refuses is searched as plain text."""
    try:
        source = _opened(formats.open_file(file), given)
        declared = source.jobs()
    except SelectorsError as error:
        source = OtherFile(file, f"the file cannot be read ({error.headline.removesuffix('.')})")
        try:
            declared = source.jobs()
        except SelectorsError:  # too large for a file that people write
            return []
    jobs = [_read_declared(source, job, given) for job in declared]
    if source.may_skip_lines and all(job.name is not None for job in declared):
        jobs += _strays(source, jobs, given)
    found = []
    for job in jobs:
        if job.calls:
            is_fragment = job.schedule is None and source.is_fragment(job.name)
            found.append(replace(job, is_fragment=is_fragment))
    return found


def _strays(source: Format, jobs: list[FoundJob], given: SpecInputs) -> list[FoundJob]:
    """The calls that belong to none of a file's jobs, as on a malformed line."""
    places = {call.at for job in jobs for call in job.calls}
    whole = _read_declared(source, Declared(None), given)
    calls = [call for call in whole.calls if call.command is None and call.at not in places]
    return [replace(whole, calls=calls)] if calls else []


def _read_declared(source: Format, job: Declared, given: SpecInputs) -> FoundJob:
    """A job as its schedules run it, or else as its events or a person start it."""
    readings: list[Reading] = []
    calls: list[Call] = []
    running: list[Schedule] = []
    paused: list[Schedule] = []
    for written in job.schedules:
        schedule = _in_force(written, given.schedules_on)
        readings.append(_reading(source, job.name, given, written))
        if not schedule.is_on:
            paused.append(schedule)
            continue
        own = _read_leniently(source, job, readings[-1])
        if any(not call.off for call in own):
            running.append(schedule)
            calls += [_on_schedule(call, schedule) for call in own]
    schedules = running
    if not running:
        readings.append(_reading(source, job.name, given))
        readings[-1].events = job.events
        calls = _read_leniently(source, job, readings[-1])
        if all(call.off for call in calls):  # it is the job that is switched off
            paused = [_in_force(one, given.schedules_on) for one in job.schedules]
        schedules = [replace(schedule, is_on=False) for schedule in paused]
    whole = Reading({})
    for reading in [source.declaring, *readings]:
        whole.take_in(reading)
    return FoundJob(
        file=source.file,
        line=job.line,
        name=job.name,
        schedule=together(schedules) if schedules else None,
        calls=[_for_all(call, running) for call in classify(calls)],
        used=own_keys.used(whole.asked, given.values, source.file, job.name),
        own_keys=frozenset(whole.own_keys),
        behind=whole.behind,
        events=job.events,
        is_script=source.is_script(job.name),
    )


def _in_force(schedule: Schedule, schedules_on: bool) -> Schedule:
    """One that is written as an unknown value may turn out to be none at all."""
    if placeholders(schedule.text):
        text = readable(schedule.text)
        condition = schedule.condition or f"the schedule {text} is set"
        schedule = replace(schedule, text=text, condition=condition)
    return replace(schedule, is_on=True) if schedule.starts_off and schedules_on else schedule


def _on_schedule(call: Call, schedule: Schedule) -> Call:
    conditions = call.conditions
    if schedule.condition:
        words = f"the condition of its schedule ({schedule.condition})"
        conditions |= {Condition(words, OF_SCHEDULE + schedule.condition, is_quoted=False)}
    return replace(call, conditions=conditions, schedules=(schedule,))


def _for_all(call: Call, running: list[Schedule]) -> Call:
    return replace(call, schedules=()) if set(call.schedules) == set(running) else call


def _opened(source: Format, given: SpecInputs) -> Format:
    source.declaring = _reading(source, None, given)
    return source


def _reading(
    source: Format, name: str | None, given: SpecInputs, schedule: Schedule | None = None
) -> Reading:
    values = own_keys.for_job(given.values, source.file, name)
    reading = Reading(values, source.file, given.env, schedule, given.schedules_on)
    reading.follow_python = started_script.calls_of
    return reading


def _read(source: Format, name: str | None, reading: Reading) -> list[Call]:
    context = JobContext(reading)
    calls = source.read(context, name)
    calls = calls + net.unaccounted(source, name, context, calls)
    return [_for_any_checkout(call, reading.root) for call in calls]


def _for_any_checkout(call: Call, root: Path | None) -> Call:
    """A lock stores a call's cause and conditions, so they must not say where the repository is."""
    if root is None:
        return call
    start = os.path.join(root, "")
    conditions = [replace(one, words=one.words.replace(start, "")) for one in call.conditions]
    return replace(call, cause=call.cause.replace(start, ""), conditions=frozenset(conditions))


def _read_leniently(source: Format, job: Declared, reading: Reading) -> list[Call]:
    """A job that cannot be read to its end has an unread call, so that it is not lost."""
    try:
        return _read(source, job.name, reading)
    except SelectorsError as error:
        at = error.at or Location(str(source.file), job.line)
        behind = Location(str(source.file)), Location(at.file)
        return [Call(at=at, text="", cause=error.headline.removesuffix("."), behind=behind)]
