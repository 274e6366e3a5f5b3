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
from pytest_selectors.jobs.python import started_script
from pytest_selectors.jobs.python.evaluator.modules import ModuleFinder
from pytest_selectors.jobs.python.relevance import Relevance
from pytest_selectors.jobs.signs.net import Leftover

if TYPE_CHECKING:  # the evaluator is slow to import, and many repositories never need it
    from pytest_selectors.jobs.python.recorder import PythonJob
    from pytest_selectors.jobs.python.survey import PythonSurvey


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

    def __init__(self, file: Path) -> None:
        super().__init__(file)
        self._surveys: dict[object, PythonSurvey] = {}

    @classmethod
    def claim(cls, file: Path) -> Format | None:
        return cls(file) if file.suffix == ".py" else None

    def names(self) -> list[str]:
        survey = self._survey(Reading({}, self.file))
        return list(dict.fromkeys(job.name for job in survey.jobs if job is not survey.main)) or [
            survey.main.name
        ]

    def has(self, name: str) -> bool:
        survey = self._survey(Reading({}, self.file))
        return bool(_named(survey, name)) or any("<" in job.name for job in survey.jobs)

    def jobs(self) -> list[Declared]:
        reading = Reading({}, self.file)
        if not Relevance(ModuleFinder(reading, self.file)).of_file(self.file):
            return []
        survey = self._survey(reading)
        found: dict[str, Declared] = {}
        for job in survey.jobs:
            if job.calls() or job is survey.main:
                known = found.get(job.name, Declared(job.name, job.line))
                schedules = tuple(dict.fromkeys([*known.schedules, *job.schedules]))
                found[job.name] = replace(known, schedules=schedules)
        if len(found) == 1:
            return [Declared(None)]
        return list(found.values())

    def is_fragment(self, name: str | None) -> bool:
        survey = self._survey(Reading({}, self.file))
        if name in (None, survey.main.name):  # with no call of its own, it only holds constants
            return not any(call.has_sign for call in survey.main.calls())
        return all(job.is_fragment for job in _named(survey, name))

    def read(self, context: JobContext, name: str | None) -> list[Call]:
        reading = context.reading
        calls = []
        survey = self._survey(reading)
        reading.asked |= survey.reading.asked
        jobs = _named(survey, name)
        if not jobs and name is not None:
            jobs = self._renamed(survey, name)
        is_alone = len([job for job in jobs if job.calls()]) == 1
        for job in jobs:
            for call in job.calls(reading.schedule):
                if name is None and job is not survey.main:
                    call = replace(call, steps=(job.name, *call.steps))
                if name is None and job.is_fragment and not is_alone:
                    call = replace(
                        call,
                        conditions=call.conditions | {Condition(f"{job.name} is called", job.name)},
                    )
                calls.append(call)
            for file, lines in job.accounted.items():
                if not file.endswith(".py"):
                    reading.accounted[file] |= lines
        return calls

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

    def _survey(self, reading: Reading) -> PythonSurvey:
        from pytest_selectors.jobs.python.survey import PythonSurvey

        key = frozenset(reading.values.items()), frozenset(reading.env.items())
        if key not in self._surveys:
            own = Reading(reading.values, self.file, reading.env)
            own.beside, own.follow_python = self.file.parent, started_script.calls_of
            self._surveys[key] = PythonSurvey(own, self.file)
        return self._surveys[key]


def _named(survey: PythonSurvey, name: str | None) -> list[PythonJob]:
    if name is None:
        return survey.jobs
    return [job for job in survey.jobs if job.name in (name, survey.aliases.get(name))]
