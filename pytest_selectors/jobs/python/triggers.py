"""DAGs that start each other, across the files of a repository."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.conditions import Condition, in_words, one_always_holds
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.imports import ModuleFinder, source_of
from pytest_selectors.jobs.python import started_script
from pytest_selectors.jobs.python.recorder import DagStart, PythonJob
from pytest_selectors.jobs.python.relevance import FileTraits, Trait
from pytest_selectors.jobs.python.survey import PythonSurvey
from pytest_selectors.jobs.schedule import Schedule, Times, together

Pairs = frozenset[tuple[str, str]]


@disk.remembered
def survey_of(
    file: Path, values: Pairs, env: Pairs, started: tuple[str, str] | None, is_whole: bool
) -> PythonSurvey:
    reading = Reading(dict(values), file, dict(env))
    reading.beside, reading.follow_python = file.parent, started_script.calls_of
    return PythonSurvey(reading, file, started=started, is_whole=is_whole)


@dataclass
class Triggers:
    """Follows the starts of one file's DAGs, and finds those that start them."""

    file: Path
    reading: Reading

    def calls_through(self, job: PythonJob, seen: tuple[str, ...] = ()) -> list[Call]:
        """The calls of the DAGs that a job starts, as they stand in that job."""
        calls = []
        for start in job.starts:
            if start.name not in (*seen, job.name):
                calls += self._calls_of(start, (*seen, job.name))
        return calls

    def _calls_of(self, start: DagStart, seen: tuple[str, ...]) -> list[Call]:
        file = self._file_of(start.name)
        place = start.call
        if file and not _traits(_folder_of(file))[file].may_call:
            return []
        if not file or not start.given:
            return [replace(place, has_sign=place.has_sign or bool(file))]
        position = place.position
        if not start.waits:  # so nothing that follows the start waits for the DAG
            position = (
                replace(position[0], name=f"{position[0].name} {start.name}"),
                *position[1:],
            )
        context = JobContext(self.reading, place.conditions, place.off, place.steps, position)
        calls = []
        for job in self._started(file, start):
            if job.starts_off and not self.reading.schedules_on:
                context = context.when(Condition(f"{job.name} is switched on", job.name))
            for call in [*job.calls(), *self.calls_through(job, seen)]:
                calls.append(replace(context.applied_to(call), via=place.via + call.via))
        return calls

    def schedules(
        self, job: PythonJob, seen: tuple[str, ...] = ()
    ) -> dict[Schedule, list[DagStart]]:
        """Those that a DAG has from the DAGs that start it, each with those starts."""
        found: dict[Schedule, list[DagStart]] = {}
        for starter in self._jobs_with(Trait.TRIGGER):
            starts = [one for one in starter.starts if one.name == job.name and not one.call.off]
            if not starts or starter.name in (*seen, job.name):
                continue
            conditions = [start.call.conditions for start in starts]
            doubt = "" if one_always_holds(conditions) else in_words(conditions[0])
            for schedule in self.all_schedules(starter, (*seen, job.name)):
                found.setdefault(_passed_on(schedule, starter, job, doubt), []).extend(starts)
        return found

    def all_schedules(self, job: PythonJob, seen: tuple[str, ...] = ()) -> list[Schedule]:
        own = job.schedules
        if job.inlets:
            own = [self._after_assets(job, schedule, seen) for schedule in own]
        found = [*own, *self.schedules(job, seen)]
        if found and len(self._files_with(job.name)) > 1:  # Airflow keeps one, by chance
            doubt = f"this is the DAG {job.name} that Airflow keeps"
            return [replace(one, condition=one.condition or doubt) for one in found]
        return found

    def _files_with(self, dag_id: str) -> list[Path]:
        written = re.compile(rf"""(dag_id *= *|DAG\(\s*)["']{re.escape(dag_id)}["']""")
        sources = {file: source_of(file) for file in _traits(_folder_of(self.file))}
        files = [file for file, text in sources.items() if dag_id in text and written.search(text)]
        if len(files) < 2:
            return files
        return [file for file in files if any(job.name == dag_id for job in self._jobs(file))]

    def _after_assets(self, job: PythonJob, own: Schedule, seen: tuple[str, ...]) -> Schedule:
        """A DAG that waits for one asset has the times of those that update it."""
        times: list[Times] = []
        for name in job.inlets:
            sure: list[Schedule] = []
            for other in self._jobs_with(Trait.OUTLET):
                self.reading.take_in(other.reading)  # as `with` may give the name of its asset
                if other.outlets.get(name) and other.name not in (*seen, job.name):
                    sure += filter(self._is_sure, self.all_schedules(other, (*seen, job.name)))
            if not sure:
                return replace(own, condition=own.condition or f"something updates {name}")
            times += together(sure).times
        return replace(own, times=tuple(times)) if len(job.inlets) == 1 else own

    def _is_sure(self, schedule: Schedule) -> bool:
        is_on = schedule.is_on or (schedule.starts_off and self.reading.schedules_on)
        return is_on and not schedule.condition

    def calls_when_started(self, starts: list[DagStart]) -> list[Call]:
        """Those of one of this file's DAGs, with the values that it is started with."""
        calls = []
        for start in starts:
            if not start.given:
                calls.append(replace(start.call, has_sign=True, position=()))
                continue
            for job in self._started(self.file, start):
                for call in [*job.calls(), *self.calls_through(job)]:
                    calls.append(replace(call, conditions=call.conditions | start.call.conditions))
        return calls

    def _started(self, file: Path, start: DagStart) -> list[PythonJob]:
        jobs = [
            job for job in self._jobs(file, (start.name, start.given)) if job.name == start.name
        ]
        for job in jobs:
            self.reading.take_in(job.reading)
        return jobs

    def _jobs(self, file: Path, started: tuple[str, str] | None = None) -> list[PythonJob]:
        values, env = frozenset(self.reading.values.items()), frozenset(self.reading.env.items())
        try:
            return [
                job
                for job in survey_of(file, values, env, started, False).jobs
                if job.is_dag and not job.is_fragment
            ]
        except SelectorsError:  # which is reported for that file
            return []

    def _jobs_with(self, trait: Trait) -> Iterator[PythonJob]:
        for file, traits in _traits(_folder_of(self.file)).items():
            if trait in traits:
                yield from self._jobs(file)

    def _file_of(self, dag_id: str) -> Path | None:
        """Files that name the DAG are tried first, as its id may also be put together."""
        traits = _traits(_folder_of(self.file))
        naming = [file for file in traits if dag_id in source_of(file) or dag_id in file.stem]
        for file in [*naming, *(file for file in traits if traits[file].may_call)]:
            if any(job.name == dag_id for job in self._jobs(file)):
                return file
        return None


def _passed_on(schedule: Schedule, starter: PythonJob, job: PythonJob, doubt: str) -> Schedule:
    is_usable = schedule.is_on or schedule.starts_off
    return replace(
        schedule,
        started_by=starter.name,
        is_on=schedule.is_on and not job.starts_off,
        starts_off=schedule.starts_off or (is_usable and job.starts_off),
        condition=" and ".join(filter(None, [schedule.condition, doubt])),
    )


def _folder_of(file: Path) -> Path:
    """Where the DAGs that Airflow loads beside this file are."""
    root = disk.repository_of(file.parent) or file.parent
    inside = [folder for folder in file.parents if folder.is_relative_to(root)]
    return next((folder for folder in reversed(inside) if folder.name == "dags"), root)


@disk.remembered
def _traits(folder: Path) -> dict[Path, Trait]:
    """Those of each file under `folder` that Airflow would look into."""
    root = disk.repository_of(folder)
    traits = FileTraits(ModuleFinder(folder / "__init__.py"))
    found = {}
    for inner, names in disk.walk(folder):
        for file in (Path(os.path.join(inner, name)) for name in names if name.endswith(".py")):
            if "dag" in source_of(file).lower() and not disk.is_ignored(file, root):
                found[file] = traits.of(file)
    return found
