"""dbt-jobs-as-code: `jobs` that each have `execute_steps`, in a file that may be a template."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.conditions import Verdict
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.expressions import is_open
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import doubted, of_cron
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat
from pytest_selectors.jobs.formats.dbt_cloud.jinja_file import RenderedFile, render_file
from pytest_selectors.jobs.schedule import Event, Schedule
from pytest_selectors.model.placeholder import readable

_JOBS_KEY = re.compile(r"""(?m)^\W{0,2}jobs["']? *:""")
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
        return any(job["execute_steps"] for job in self.document["jobs"].by_key.values())

    def names(self) -> list[str]:
        return list(map(readable, self.document["jobs"].by_key))

    def has(self, name: str) -> bool:
        return name in self.names() or any(map(is_open, self.document["jobs"].by_key))

    def jobs(self) -> list[Declared]:
        rendered = render_file(self.file, self.declaring)
        jobs, found = rendered.document["jobs"].by_key, []
        for name, job in jobs.items():
            events = frozenset(_EVENTS[key] for key in _EVENTS if job["triggers"][key].is_true)
            line = rendered.line(job.key_line)
            found.append(Declared(readable(name), line, tuple(_schedules(job, jobs)), events))
        return found

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        rendered = render_file(self.file, record.reading)
        jobs, at = rendered.document["jobs"].by_key, rendered.document.at
        keys = [key for key in jobs if name in (None, readable(key))]
        if not keys and name is not None:  # a loop names it
            keys = [key for key in jobs if _could_be(name, key) or rendered.needs]
        if not keys and name is not None:
            raise SelectorsError(f"there is no job named {name!r} with these values", at)
        for key in keys:
            gated = _gate(jobs[key], context, is_alone=name is not None or len(jobs) == 1)
            inner = gates.own_gate(context, gated, name is not None).named("" if name else key)
            _read_job(record, rendered, jobs[key], inner.placed(f"{self.file} {key}", ""))


def _read_job(record: JobRecord, rendered: RenderedFile, job: JobYaml, context: JobContext) -> None:
    if rendered.is_in_doubt(job):
        call = context.unread("a Jinja block decides what this job is", rendered.place(job))
        record.calls.append(replace(call, needs=rendered.needs, behind=(Location(job.file),)))
        return
    record.include_others(job, context, "execute_steps", "compare_changes_flags")
    for entry in job["custom_environment_variables"].listed:
        variables = {entry["name"].text: entry["value"]} if entry["name"] else entry.by_key
        context = context.with_env({name: value.scalar for name, value in variables.items()})
    context = replace(context, hosted_target=job["settings"]["target_name"].text or "default")
    freshness = job["run_generate_sources"]
    if _is_set(freshness) is not False:
        first = gates.switch(freshness, context, is_on_when=True).in_turn("steps", 0)
        record.add(scripts.run_line(first, "dbt source freshness", rendered.place(freshness)))
    for index, step in enumerate(job["execute_steps"].listed, 1):
        line = step.scalar.strip()
        record.add(scripts.run_line(context.in_turn("steps", index), line, rendered.place(step)))


def _gate(job: JobYaml, context: JobContext, is_alone: bool) -> JobContext:
    """A job with no trigger is off, but among others it counts as one that the API may start."""
    context = gates.decided(job, _is_active(job), context, "it is switched on")
    context = gates.doubting_keys(job, _KEYS, context)
    triggers = set(map(_is_set, job["triggers"].by_key.values()))
    if not triggers or _waits_for(job)["job_id"].text or job["triggers"]["schedule"].is_true:
        return context
    if is_alone and None not in triggers:
        return context.switched_off_if(True not in triggers)
    return gates.doubt(job, context, "the job is triggered")


def _is_active(job: JobYaml) -> Verdict:
    if job["state"].text == "2" or job["is_active"].is_false or job["deactivated"].is_true:
        return False
    written = job["state"].text + job["is_active"].text + job["deactivated"].text
    return None if is_open(written) else True


def _schedules(job: JobYaml, jobs: dict[str, JobYaml]) -> list[Schedule]:
    """Its own, and those of the job whose success starts it. That is sought among `jobs`."""
    found, waits_for = [], _waits_for(job)["job_id"].text
    line, is_on = job["schedule"]["cron"].text, _is_set(job["triggers"]["schedule"])
    has_trigger = waits_for or any(map(_is_set, job["triggers"].by_key.values()))
    if is_on is not False or (line and not has_trigger):
        own = of_cron(job.file, line, "UTC") if line else [Schedule("a schedule")]
        own = doubted(own, "its schedule is switched on") if is_on is None else own
        found += [replace(schedule, is_on=is_on is not False) for schedule in own]
    if not waits_for:
        return found
    name, statuses = f"job {readable(waits_for)}", _waits_for(job)["statuses"].texts
    for key, earlier in jobs.items():
        if earlier["linked_id"].text == waits_for and _SUCCESS.intersection(statuses):
            for one in _schedules(earlier, {other: jobs[other] for other in jobs if other != key}):
                is_on = one.is_on and _is_active(earlier) is not False
                found.append(replace(one, text=f"after {name}", started_by=key, is_on=is_on))
            return found
    doubt = f"{name} is scheduled, and ends as this one expects"
    return [*found, Schedule(f"after {name}", condition=doubt, started_by=name)]


def _waits_for(job: JobYaml) -> JobYaml:
    """Names the job whose end starts this one."""
    return job["job_completion_trigger_condition"]["condition"]


def _is_set(flag: JobYaml) -> Verdict:
    return None if is_open(flag.text) else flag.is_true


def _could_be(name: str, key: str) -> bool:
    """Whether `name` is a key with its variable parts shown as `<variable>`."""
    fixed = re.split("<[^>]*>", name)
    return len(fixed) > 1 and bool(re.fullmatch(".*".join(map(re.escape, fixed)), key))
