"""Loads jobs by importing the user's code in a subprocess: Dagster's, or a team's own list."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.load.dagster_runs import DagsterRun, calls_of_run
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.project import Project
from pytest_selectors.model.selection import Text
from pytest_selectors.support import process
from pytest_selectors.support.paths import walk
from pytest_selectors.support.settings import Settings

MAX_SECONDS = 120
_IN_NO_JOB = "no job that `load` gives was seen to run this `cli`"
# With these, Dagster installs packages and parses the project as it loads.
_DEVELOPMENT_VARIABLES = ("DAGSTER_IS_DEV_CLI", "DAGSTER_DBT_PARSE_PROJECT_ON_LOAD")


class LoadedJob(Struct, frozen=True, kw_only=True):
    """A Dagster job, which has `calls`, or one of the team's own, which has a `selection`."""

    name: str
    at: Location
    schedule: Schedule | None
    calls: list[Call] = []
    selection: dict[str, Any] | None = None  # in the spec's syntax


class Loaded(Struct, frozen=True):
    """All that one entry of `inventory.load` gives."""

    is_dagster: bool
    jobs: list[LoadedJob]
    file: str  # the module that was named
    used: frozenset[str] = frozenset()  # the keys of `with` that its functions asked for

    def left_of(self, found: list[Call]) -> list[Call]:
        """The calls in a file of the repository, without the unread ones that this has given."""
        given = set()
        for job in self.jobs:
            for call in job.calls:
                given.update([call.at, *call.via])
        left = []
        for call in found:
            if not self.is_dagster:
                if not (call.is_only_text and os.path.samefile(call.at.file, self.file)):
                    left.append(call)
            elif not call.needs_load and not call.is_only_text:
                left.append(call)
            elif call.is_only_text and call.at not in given:
                cause = _IN_NO_JOB if call.needs_load else call.cause
                left.append(replace(call, cause=cause, needs_load=""))
        return left


class _Start(Struct):
    """A Dagster schedule or sensor."""

    text: str
    is_on: bool
    condition: str = ""  # set where it decides, each time, what to run


class _DagsterJob(Struct):
    """A job as the subprocess reports it."""

    name: str
    starts: list[_Start]
    runs: list[DagsterRun]


class _ImportResult(Struct):
    """What the subprocess writes."""

    file: str | None = None
    line: int = 0
    error: str = ""
    dagster: list[_DagsterJob] | None = None
    selections: list[dict[str, Any]] = []


def load_jobs(
    target: Text,
    root: Path,
    settings: Settings,
    project: Project,
    env: Mapping[str, str],
    values: Mapping[str, str],
) -> Loaded:
    """The jobs of `target`, which is `package.module:name`, as they are on today's graph."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", target.text):
        raise SelectorsError(f"`load` takes package.module:name, not {target.text!r}", target.at)
    answer = _import(target, root, settings, project, env)
    at = Location(answer.file or str(root), answer.line)
    if answer.error:
        where = f" ({at})" if answer.file else ""
        message = f"{target.text} could not be loaded: {answer.error}{where}"
        if answer.error.startswith("ModuleNotFoundError"):
            message += f"\nIt was imported by {settings.python}. selectors_python names another."
        raise SelectorsError(message, target.at)
    if answer.dagster is not None:
        reading = Reading(values, Path(at.file), env)
        jobs = [_dagster_job(job, reading, at, project) for job in answer.dagster]
        return Loaded(True, [job for job in jobs if job.calls], at.file, frozenset(reading.asked))
    jobs = [_own_job(mapping, at, target) for mapping in answer.selections]
    names = [job.name for job in jobs]
    for name in names:
        if names.count(name) > 1:
            raise SelectorsError(f"{target.text} gives two jobs named {name}", at)
    return Loaded(False, jobs, at.file)


def _import(
    target: Text, root: Path, settings: Settings, project: Project, given: Mapping[str, str]
) -> _ImportResult:
    source = Path(__file__).with_name("importer.py").read_text("utf-8")
    env = {name: value for name, value in os.environ.items() if name not in _DEVELOPMENT_VARIABLES}
    env |= given
    env["DAGSTER_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.py")
        script.write_text(source, "utf-8")
        answer = Path(folder, "answer.json")
        manifest = Path(folder, "current.json")
        data = project.manifest_json()
        if data:
            manifest.write_bytes(data)
        request = {
            "target": target.text,
            "path": _import_path(target.text, root),
            "manifest": str(manifest) if data else None,
            "project": project.name,
            "release": project.release,
            "answer": str(answer),
        }
        line = [settings.python, str(script)]
        try:
            with process.announced(f"importing {target.text}", settings):
                result = process.run(
                    line, root, env, _limit(settings), msgspec.json.encode(request)
                )
        except SelectorsError as error:
            raise SelectorsError(f"{target.text} was not loaded: {error}", target.at) from None
        if not answer.exists():
            last = process.printed(result).strip().rpartition("\n")[2]
            cause = f"Python ended with status {result.returncode}. {last}"
            return _ImportResult(error=cause.strip())
        return msgspec.json.decode(answer.read_bytes(), type=_ImportResult)


def _limit(settings: Settings) -> float:
    """The user's own time limit, else one that is shorter than a parse's."""
    return MAX_SECONDS if settings.timeout == Settings().timeout else settings.timeout


def _import_path(target: str, root: Path) -> list[str]:
    """The repository's root, and the folder below it that holds the module, such as src."""
    relative = Path(*target.partition(":")[0].split("."))
    endings = (f"{os.sep}{relative}.py", f"{os.sep}{relative / '__init__.py'}")
    folders = []
    for folder, names in walk(root):
        for name in names:
            file = os.path.join(folder, name)
            folders += [file.removesuffix(ending) for ending in endings if file.endswith(ending)]
    return [str(root), *sorted(folders, key=len)[:1]]


def _dagster_job(job: _DagsterJob, reading: Reading, at: Location, project: Project) -> LoadedJob:
    running = [start for start in job.starts if start.is_on]
    schedule = None
    if job.starts:
        texts = dict.fromkeys(start.text for start in running or job.starts)
        schedule = Schedule(", ".join(texts), is_on=bool(running))
    conditions = set()
    if running and all(start.condition for start in running):
        conditions.add((running[0].condition, True))
    calls = []
    for run in job.runs:
        for call in calls_of_run(run, reading, at, project):
            calls.append(replace(call, conditions=call.conditions | conditions))
    return LoadedJob(name=job.name, at=at, schedule=schedule, calls=classify(calls))


def _own_job(mapping: dict[str, Any], at: Location, target: Text) -> LoadedJob:
    selection = dict(mapping)
    name = selection.pop("name", None)
    schedule = selection.pop("schedule", None)
    if not name or not isinstance(name, str):
        raise SelectorsError(f"each mapping from {target.text} needs a `name`, as text", at)
    if schedule is not None and not isinstance(schedule, str):
        raise SelectorsError(f"the `schedule` of {name} must be text, or None", at)
    return LoadedJob(
        name=name, at=at, schedule=Schedule(schedule) if schedule else None, selection=selection
    )
