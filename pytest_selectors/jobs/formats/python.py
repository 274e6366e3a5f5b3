"""Python: Airflow's DAGs, Prefect's flows, and scripts. It is read with `ast` and never run."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.calls import Call, Declared
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.imports import ModuleFinder
from pytest_selectors.jobs.python.relevance import FileTraits
from pytest_selectors.jobs.signs.net import Leftover

if TYPE_CHECKING:  # the evaluator is slow to import, and many repositories never need it
    from pytest_selectors.jobs.python.recorder import PythonJob
    from pytest_selectors.jobs.python.survey import PythonSurvey
    from pytest_selectors.jobs.python.triggers import Triggers


class PythonFile(Format):
    """Its jobs are its DAGs and flows, its top level, and the functions that nothing calls."""

    may_skip_lines = False
    noun = "DAG, flow or function"
    unread_cause = "this shows a call of dbt or Dataform, but what runs it cannot be followed"
    names_files = False
    file_endings = (".py",)
    marks = (
        b"airflow",
        b"prefect",
        b"cosmos",
        b"dagster",
        b"subprocess",
        b"os.system",
        b"__main__",
        b"handler(",
    )
    links = (b"TriggerDagRun",)

    @classmethod
    def claim(cls, file: Path) -> Format | None:
        return cls(file) if file.suffix == ".py" else None

    def names(self) -> list[str]:
        main, *others = self._survey(self.declaring).jobs
        return list(dict.fromkeys(job.name for job in others)) or [main.name]

    def has(self, name: str) -> bool:
        survey = self._survey(Reading({}, self.file))
        if _named(survey, name) or _named(self._survey(self.declaring), name):
            return True
        return any("<" in job.name for job in survey.jobs)

    def jobs(self) -> list[Declared]:
        if not FileTraits(ModuleFinder(self.file)).of(self.file).may_call:
            return []
        survey = self._survey(self.declaring)
        found: dict[str, Declared] = {}
        for job in survey.jobs:
            if job.calls() or job.starts or job.put_off or job is survey.main:
                known = found.get(job.name, Declared(job.name, job.line))
                own = job.schedules
                if job.is_dag:
                    own = self._triggers(self.declaring).all_schedules(job)
                schedules = [*known.schedules, *own]
                found[job.name] = replace(known, schedules=tuple(dict.fromkeys(schedules)))
        return list(found.values()) if len(found) > 1 else [Declared(None)]

    def is_fragment(self, name: str | None) -> bool:
        survey = self._survey(self.declaring)
        if name in (None, survey.main.name):  # with no call of its own, it only holds constants
            return not any(call.has_sign for call in survey.main.calls())
        return all(job.is_fragment for job in _named(survey, name))

    def is_script(self, name: str | None) -> bool:
        return name is None or all(
            job.is_script for job in _named(self._survey(self.declaring), name)
        )

    def read(self, context: JobContext, name: str | None) -> list[Call]:
        reading = context.reading
        survey = self._survey(reading)
        if not reading.schedule and any(job.put_off for job in _named(survey, name) or survey.jobs):
            survey = self._survey(reading, is_whole=True)
        reading.take_in(survey.main.reading)
        jobs = _named(survey, name)
        if not jobs and name is not None:
            jobs = self._renamed(survey, name)
        is_alone = len([job for job in jobs if job.calls()]) == 1
        calls: list[Call] = []
        for job in jobs:
            around = context
            if name is None and job is not survey.main:
                around = around.named(job.name)
            if name is None and job.is_fragment and not is_alone:
                around = around.when(Condition(f"{job.name} is called", job.name))
            calls += map(around.applied_to, self._calls_of(job, reading))
            for file, lines in job.reading.accounted.items():
                if not file.endswith(".py"):
                    reading.accounted[file] |= lines
        return calls

    def _calls_of(self, job: PythonJob, reading: Reading) -> list[Call]:
        triggers = self._triggers(reading)
        if job.is_dag and reading.schedule and reading.schedule.started_by:
            starts = self._triggers(self.declaring).schedules(job).get(reading.schedule, [])
            return triggers.calls_when_started(starts)
        reading.take_in(job.reading)
        return job.calls(reading.schedule) + triggers.calls_through(job)

    def _renamed(self, survey: PythonSurvey, name: str) -> list[PythonJob]:
        """A job whose name had a placeholder before `with` gave its value."""
        lines = [job.line for job in _named(self._survey(Reading({}, self.file)), name)]
        if not lines:
            message = f"there is no {self.noun} named {name!r} with these values"
            raise SelectorsError(message, Location(str(self.file)))
        return [job for job in survey.jobs if job.line in lines and job is not survey.main]

    def leftovers(self, context: JobContext, name: str | None, calls: list[Call]) -> list[Leftover]:
        survey = self._survey(context.reading)
        if name not in (None, survey.main.name):
            return []
        return [Leftover(survey.unexplained, context)]

    def _survey(self, reading: Reading, is_whole: bool = False) -> PythonSurvey:
        from pytest_selectors.jobs.python.triggers import survey_of

        values, env = frozenset(reading.values.items()), frozenset(reading.env.items())
        return survey_of(self.file, values, env, None, is_whole)

    def _triggers(self, reading: Reading) -> Triggers:
        from pytest_selectors.jobs.python.triggers import Triggers

        return Triggers(self.file, reading)


def _named(survey: PythonSurvey, name: str | None) -> list[PythonJob]:
    if name is None:
        return survey.jobs
    return [job for job in survey.jobs if job.name in (name, survey.aliases.get(name))]
