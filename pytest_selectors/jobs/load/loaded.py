"""Loads jobs by importing the user's code in a subprocess: Dagster's, or a team's own list."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.cache import remembered
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.cron import from_cron
from pytest_selectors.jobs.load.dagster_schedules import DagsterSchedules
from pytest_selectors.jobs.load.importing import Importer
from pytest_selectors.jobs.load.selectors_importer.answer import DagsterJob
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.project import Project
from pytest_selectors.model.selection import Text
from pytest_selectors.support.cache import digest
from pytest_selectors.support.settings import Settings

_IN_NO_JOB = "no job that `load` gives was seen to run this `cli`"


class LoadedJob(Struct, frozen=True):
    """A Dagster job, which has `calls`, or one of the team's own, which has a `selection`."""

    name: str
    at: Location
    schedule: Schedule | None
    calls: list[Call] = []
    behind: dict[str, tuple[Location, ...]] = {}  # as on a FoundJob
    selection: dict[str, Any] | None = None  # in the spec's syntax


class Loaded(Struct, frozen=True):
    """All that one entry of `inventory.load` gives."""

    is_dagster: bool
    jobs: list[LoadedJob]
    file: str  # the module that was named
    used: frozenset[str] = frozenset()  # the keys of `with` that its functions asked for

    def left_of(self, found: list[Call]) -> list[Call]:
        """The calls in a file of the repository, without the unread ones that this has given."""
        given, paths = set(), set()
        for job in self.jobs:
            for call in job.calls:
                given.update([call.at, *call.via])
                paths.add(call.via)
        left = []
        for call in found:
            if not self.is_dagster:
                if not (call.is_only_text and os.path.samefile(call.at.file, self.file)):
                    left.append(call)
            elif not call.needs_load and not call.is_only_text:
                if not call.via or call.via not in paths:  # else it is an op's, read by itself
                    left.append(call)
            elif call.is_only_text and call.at not in given:
                cause = _IN_NO_JOB if call.needs_load else call.cause
                left.append(replace(call, cause=cause, needs_load=""))
        return left


def load_jobs(
    target: Text,
    root: Path,
    settings: Settings,
    project: Project,
    env: Mapping[str, str],
    values: Mapping[str, str],
    schedules_on: bool,
) -> Loaded:
    """The jobs of `target`, which is `package.module:name`, as they are on today's graph."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", target.text):
        raise SelectorsError(f"`load` takes package.module:name, not {target.text!r}", target.at)
    answer = Importer(target, root, settings, project, env).result()
    at = Location(answer.file or str(root), answer.line)
    if answer.error:
        where = f" ({at})" if answer.file else ""
        message = f"{target.text} could not be loaded: {answer.error}{where}"
        if answer.error.startswith("ModuleNotFoundError"):
            message += f"\nIt was imported by {settings.python}. selectors_python names another."
        else:
            message += "\nIf it needs variables, give stand-ins under `env`, or with `--env`."
        raise SelectorsError(message, target.at)
    if answer.dagster is not None:
        reading = Reading(values, Path(at.file), env, schedules_on=schedules_on)
        about = digest(answer), project.fingerprint, project.folder, values, env, schedules_on
        return remembered(
            about, Loaded, partial(_dagster_jobs, answer.dagster, reading, at, project)
        )
    jobs = [_own_job(mapping, at, target) for mapping in answer.selections]
    names = [job.name for job in jobs]
    for name in names:
        if names.count(name) > 1:
            raise SelectorsError(f"{target.text} gives two jobs named {name}", at)
    return Loaded(False, jobs, at.file)


def _dagster_jobs(
    every_job: list[DagsterJob], reading: Reading, at: Location, project: Project
) -> Loaded:
    from pytest_selectors.jobs.load.dagster_calls import DagsterCalls  # which is slow to import

    reader = DagsterCalls(reading, at, project)
    triggers = DagsterSchedules(every_job, reading.schedules_on)
    jobs = []
    for job in every_job:
        starts, schedule = triggers.of_job(job)
        calls = []
        for start in starts:
            for call in reader.of_ops(job.name, start.ops):
                conditions = call.conditions | start.conditions
                calls.append(replace(call, conditions=conditions, schedules=start.schedules))
        if not any(call.has_sign for call in calls):
            continue
        # The functions of its schedules and sensors make the config that `with` stands in for.
        functions = [launch.trigger.function for launch in job.launches]
        makers = tuple({Location(one.file, one.line): None for one in functions if one.file})
        behind = {key: (*makers, *reading.behind.get(key, ())) for key in reading.asked}
        behind = {key: behind[key] for key in reading.values if behind.get(key)}
        jobs.append(LoadedJob(job.name, at, schedule, classify(calls), behind))
    return Loaded(True, jobs, at.file, frozenset(reading.asked))


def _own_job(mapping: dict[str, Any], at: Location, target: Text) -> LoadedJob:
    selection = dict(mapping)
    name = selection.pop("name", None)
    schedule = selection.pop("schedule", None)
    if not name or not isinstance(name, str):
        raise SelectorsError(f"each mapping from {target.text} needs a `name`, as text", at)
    if schedule is not None and not isinstance(schedule, str):
        raise SelectorsError(f"the `schedule` of {name} must be text, or None", at)
    return LoadedJob(name=name, at=at, schedule=from_cron(schedule or ""), selection=selection)
