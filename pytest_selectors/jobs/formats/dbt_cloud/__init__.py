"""dbt-jobs-as-code: `jobs` that each have `execute_steps`, in a file that may be a template."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.expressions import is_open
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import of_cron
from pytest_selectors.jobs.formats.common.values import (
    fields,
    is_false,
    is_true,
    key_lines,
    listed,
    scalar,
    text,
    texts,
)
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat
from pytest_selectors.jobs.formats.dbt_cloud.jinja_file import RenderedFile, render_file
from pytest_selectors.jobs.schedule import Event, Schedule
from pytest_selectors.model.placeholder import readable
from pytest_selectors.support.yamlfile import Yaml

_JOBS_KEY = re.compile(r"""(?m)^\W{0,2}jobs["']? *:""")
_DELETED = "2"
_SUCCESS = {"10", "success"}
_EVENTS = {
    "on_merge": Event.MERGE,
    "github_webhook": Event.REVIEW,
    "git_provider_webhook": Event.REVIEW,
}
_KEYS = """
    id linked_id identifier name description account_id project_id environment_id dbt_version state
    settings execution execute_steps schedule triggers triggers_on_draft_pr job_type generate_docs
    job_completion_trigger_condition custom_environment_variables run_generate_sources run_lint
    errors_on_lint_failure deferring_job_definition_id deferring_environment_id self_deferring
    run_compare_changes compare_changes_flags force_node_selection cost_optimization_features
    is_active deactivated generate_sources created_at updated_at cron_humanized is_deferrable
""".split()


class DbtCloudJobs(YamlFormat):
    """The jobs of dbt Cloud, each under its key."""

    @classmethod
    def claim(cls, file: Path) -> Format | None:
        if not file.name.endswith(cls.file_endings):
            return None
        written = read_text(file)
        if "execute_steps" not in written or not _JOBS_KEY.search(written):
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
        rendered = render_file(self.file, self.declaring)
        lines = key_lines(rendered.document.get("jobs"))
        jobs = _jobs(rendered.document)
        found = []
        for name, job in jobs.items():
            events = {event for key, event in _EVENTS.items() if is_true(job.get("triggers", key))}
            schedules = tuple(_schedules(job, jobs))
            found.append(
                Declared(readable(name), rendered.line(lines[name]), schedules, frozenset(events))
            )
        return found

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        rendered = render_file(self.file, record.reading)
        jobs, at = _jobs(rendered.document), rendered.document.at
        keys = [key for key in jobs if name in (None, readable(key))]
        if not keys and name is not None:  # a loop names it
            keys = [key for key in jobs if _could_be(name, key) or rendered.needs]
        if not keys and name is not None:
            raise SelectorsError(f"there is no job named {name!r} with these values", at)
        for key in keys:
            gated = _gate(jobs[key], context, is_alone=name is not None or len(jobs) == 1)
            inner = gates.own_gate(context, gated, name is not None).named("" if name else key)
            _read_job(record, rendered, jobs[key], inner.placed(f"{self.file} {key}", ""))


def _read_job(record: JobRecord, rendered: RenderedFile, job: Yaml, context: JobContext) -> None:
    if rendered.is_in_doubt(job):
        call = context.unread("a Jinja block decides what this job is", rendered.place(job))
        record.calls.append(replace(call, needs=rendered.needs, behind=(Location(job.file),)))
        return
    record.include_others(job, context, "execute_steps", "compare_changes_flags")
    for entry in listed(job.get("custom_environment_variables")):
        if entry.get("name"):
            variables = {text(entry.get("name")): text(entry.get("value"))}
        else:
            variables = {name: scalar(value) for name, value in entry.fields().items()}
        context = context.with_env(variables)
    context = replace(context, hosted_target=text(job.get("settings", "target_name")) or "default")
    freshness = job.get("run_generate_sources")
    if freshness and _is_set(freshness) is not False:
        first = gates.switch(freshness, context, is_on_when=True).in_turn("steps", 0)
        record.add(scripts.run_line(first, "dbt source freshness", rendered.place(freshness)))
    for index, step in enumerate(listed(job.get("execute_steps")), 1):
        line = scalar(step).strip()
        record.add(scripts.run_line(context.in_turn("steps", index), line, rendered.place(step)))


def _gate(job: Yaml, context: JobContext, is_alone: bool) -> JobContext:
    """A job with no trigger is off, but among others it counts as one that the API may start."""
    context = context.switched_off_if(text(job.get("state")) == _DELETED)
    context = gates.switch(job.get("is_active"), context, is_on_when=True)
    context = gates.switch(job.get("deactivated"), context)
    context = gates.doubting_keys(job, _KEYS, context)
    triggers = [_is_set(trigger) for trigger in _triggers(job)]
    if not triggers or _waits_for(job) or _is_set(job.get("triggers", "schedule")):
        return context
    if is_alone and set(triggers) == {False}:
        return context.switched_off()
    if is_alone and None not in triggers:
        return context
    return gates.doubt(job, context, "the job is triggered")


def _schedules(job: Yaml, jobs: dict[str, Yaml]) -> list[Schedule]:
    """Its own, and those of the job whose success starts it. That is sought among `jobs`."""
    found = []
    line, is_on = text(job.get("schedule", "cron")), _is_set(job.get("triggers", "schedule"))
    is_paused = line and not any(map(_is_set, _triggers(job))) and not _waits_for(job)
    if is_on is not False or is_paused:
        for own in of_cron(line, "UTC") if line else [Schedule("a schedule")]:
            doubt = "its schedule is switched on" if is_on is None else own.condition
            found.append(replace(own, is_on=is_on is not False, condition=doubt))
    if not _waits_for(job):
        return found
    name = f"job {readable(_waits_for(job))}"
    after = Schedule(f"after {name}", started_by=name)
    statuses = texts(job.get("job_completion_trigger_condition", "condition", "statuses"))
    for key, earlier in jobs.items():
        if text(earlier.get("linked_id")) == _waits_for(job) and _SUCCESS.intersection(statuses):
            is_alive = text(earlier.get("state")) != _DELETED and not is_false(
                earlier.get("is_active")
            )
            rest = {other: jobs[other] for other in jobs if other != key}
            for schedule in _schedules(earlier, rest):
                found.append(
                    replace(
                        schedule, text=after.text, started_by=key, is_on=schedule.is_on and is_alive
                    )
                )
            return found
    return [*found, replace(after, condition=f"{name} is scheduled, and ends as this one expects")]


def _waits_for(job: Yaml) -> str:
    """The id of the job whose end starts this one."""
    return text(job.get("job_completion_trigger_condition", "condition", "job_id"))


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
