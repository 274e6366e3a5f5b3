"""The schedules that a workflow has from the scheduled workflows that dispatch it."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.conditions import Conditions, in_words, one_always_holds
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.github import dispatches, starts
from pytest_selectors.jobs.formats.github.run import WorkflowRun
from pytest_selectors.jobs.formats.github.template import WorkflowTemplate
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.support.yamlfile import Yaml


class ScheduledDispatch(Struct, frozen=True):
    """One dispatch of a workflow, on a schedule of the workflow that sends it."""

    schedule: Schedule
    start: starts.Start
    conditions: Conditions


def scheduled_dispatches(workflow: Yaml, reading: Reading, root: Path) -> list[ScheduledDispatch]:
    if set(starts.event_names(workflow)).isdisjoint(dispatches.EVENTS):
        return []
    found = []
    for starter in starts.loaded_workflows(root):
        source = disk.read_bytes(starter.file)
        if starter.file == workflow.file or not any(mark in source for mark in dispatches.MARKS):
            continue
        name = starts.name_of(starter)
        for schedule in starts.schedules(starter):
            sent = _sent_to(workflow, starter, schedule, reading, root)
            ways = [context.conditions for _, context in sent]
            own = replace(schedule, text=f"started by {name} ({schedule.text})", started_by=name)
            if ways and not one_always_holds(ways):
                own = replace(own, condition=own.condition or in_words(ways[0]))
            found += [ScheduledDispatch(own, start, context.conditions) for start, context in sent]
    return found


def _sent_to(
    workflow: Yaml, starter: Yaml, schedule: Schedule, reading: Reading, root: Path
) -> list[tuple[starts.Start, JobContext]]:
    own = Reading(reading.values, Path(starter.file), reading.env, schedule)
    own.root = root
    (start,) = starts.starts(own, starter)
    template = WorkflowTemplate(own, root, start)
    record = JobRecord(own)
    with suppress(SelectorsError):  # the starter's own entry reports it
        WorkflowRun(record, starter, template, JobContext(own, folder=root)).read(None)
    reading.take_in(own)
    sent = []
    for file, start, context in record.dispatched:
        if file == workflow.file and not context.off:
            sent.append((start, context))
    return sent
