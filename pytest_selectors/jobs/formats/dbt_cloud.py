"""dbt-jobs-as-code: `jobs` that each have `execute_steps`, in a file that may be a template."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.calls import Call, Declared
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.formats.expressions import is_open
from pytest_selectors.jobs.formats.jinja_file import RenderedFile, render_file
from pytest_selectors.jobs.formats.scalars import fields, is_true, key_lines, listed, scalar, text
from pytest_selectors.jobs.formats.template import worded
from pytest_selectors.jobs.formats.yaml_format import JobText, YamlFormat, own_gate
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.placeholder import readable
from pytest_selectors.support.yamlfile import Yaml

_DELETED = "2"
_SUCCESS = "10"


class DbtCloudJobs(YamlFormat):
    """The jobs of dbt Cloud, each under its key."""

    @classmethod
    def claim(cls, file: Path) -> Format | None:
        if not file.name.endswith(cls.file_endings):
            return None
        written = read_text(file)
        if "execute_steps" not in written or not re.search(
            r"""(?m)^\W{0,2}jobs["']? *:""", written
        ):
            return None
        source = cls(file, [render_file(file, Reading({})).document])
        return source if source.fits() else None

    def fits(self) -> bool:
        return any(job.get("execute_steps") for job in _jobs(self.documents[0]).values())

    def names(self) -> list[str]:
        return [readable(name) for name in _jobs(self.documents[0])]

    def has(self, name: str) -> bool:
        return name in self.names() or any(map(is_open, _jobs(self.documents[0])))

    def jobs(self) -> list[Declared]:
        rendered = render_file(self.file, Reading({}))
        lines = key_lines(rendered.document.get("jobs"))
        found = []
        for name, job in _jobs(rendered.document).items():
            cron = readable(text(job.get("schedule", "cron"))) or "a schedule"
            is_on = _is_set(job.get("triggers", "schedule")) is not False
            is_paused = job.get("schedule", "cron") and not any(map(_is_set, _triggers(job)))
            schedules = (Schedule(cron, is_on),) if is_on or is_paused else ()
            if _waits_for(job) and not is_on:
                schedules = (Schedule(f"after job {readable(_waits_for(job))}"),)
            found.append(Declared(readable(name), rendered.line(lines[name]), schedules))
        return found

    def follow(self, job_text: JobText, name: str | None) -> None:
        reading = job_text.reading
        rendered = render_file(self.file, reading)
        jobs, at = _jobs(rendered.document), rendered.document.at
        keys = [key for key in jobs if name in (None, readable(key))]
        if not keys and name is not None:  # a loop names it
            keys = [key for key in jobs if _could_be(name, key) or rendered.needs]
        if not keys and name is not None:
            raise SelectorsError(f"there is no job named {name!r} with these values", at)
        for key in keys:
            gated = _gate(job_text.start, jobs[key], is_alone=name is not None or len(jobs) == 1)
            state = own_gate(job_text.start, gated, reading, name is not None)
            if reading.schedule and not _is_on_schedule(jobs[key], jobs):
                state = state.when(worded(f"whatever triggers the job {readable(key)} happens"))
            _read_job(job_text, rendered, jobs[key], state.named("" if name else key))


def _read_job(job_text: JobText, rendered: RenderedFile, job: Yaml, state: JobContext) -> None:
    if rendered.is_in_doubt(job):
        cause = "a Jinja block decides what this job is"
        at = rendered.place(job)
        job_text.calls.append(
            Call(at=at, text="", cause=cause, needs=rendered.needs, steps=state.steps)
        )
        return
    job_text.include_others(job, state, "execute_steps", "compare_changes_flags")
    for entry in listed(job.get("custom_environment_variables")):
        if entry.get("name"):
            variables = {text(entry.get("name")): text(entry.get("value"))}
        else:
            variables = {name: scalar(value) for name, value in entry.fields().items()}
        state = state.with_env(variables)
    state = replace(state, hosted_target=text(job.get("settings", "target_name")) or "default")
    for step in listed(job.get("execute_steps")):
        job_text.calls += scripts.run_line(state, scalar(step).strip(), rendered.place(step)).calls


def _gate(start: JobContext, job: Yaml, is_alone: bool) -> JobContext:
    """A job with no trigger is off, but among others it counts as one that the API may start."""
    state = start.switched_off_if(text(job.get("state")) == _DELETED)
    triggers = [_is_set(trigger) for trigger in _triggers(job)]
    if not triggers or _waits_for(job) or _is_set(job.get("triggers", "schedule")):
        return state
    if is_alone and set(triggers) == {False}:
        return state.switched_off()
    if is_alone and None not in triggers:
        return state
    return state.when(worded("the job is triggered"))


def _waits_for(job: Yaml) -> str:
    """The id of the job whose end starts this one."""
    return text(job.get("job_completion_trigger_condition", "condition", "job_id"))


def _is_on_schedule(job: Yaml, jobs: dict[str, Yaml]) -> bool:
    """Whether the file shows that a schedule starts this job, or one whose success starts it."""
    by_id = {text(other.get("linked_id")): other for other in jobs.values()}
    while not _is_set(job.get("triggers", "schedule")):
        statuses = listed(job.get("job_completion_trigger_condition", "condition", "statuses"))
        if _SUCCESS not in map(text, statuses) or _waits_for(job) not in by_id:
            return False
        job = by_id.pop(_waits_for(job))
    return True


def _jobs(document: Yaml) -> dict[str, Yaml]:
    return fields(document.get("jobs"))


def _triggers(job: Yaml) -> list[Yaml]:
    return list(fields(job.get("triggers")).values())


def _is_set(trigger: Yaml | None) -> bool | None:
    return None if is_open(text(trigger)) else is_true(trigger)


def _could_be(name: str, key: str) -> bool:
    """Whether `name` is a key with its variable parts shown as `<variable>`."""
    fixed = re.split("<[^>]*>", name)
    return len(fixed) > 1 and bool(re.fullmatch(".*".join(map(re.escape, fixed)), key))
