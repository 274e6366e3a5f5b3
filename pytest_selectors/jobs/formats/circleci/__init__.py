"""CircleCI's workflows: what starts each, and what its jobs wait for. `job` reads one."""

from __future__ import annotations

import re

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.conditions import FAILED, opposite
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.circleci.job import CircleJob, CircleTemplate, name_and_settings
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import is_started_by, of_cron
from pytest_selectors.jobs.formats.common.values import (
    fields,
    identity,
    key_lines,
    listed,
    text,
    texts,
)
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat
from pytest_selectors.jobs.schedule import Event, Schedule
from pytest_selectors.support.yamlfile import Yaml

_IN_SETTINGS = Schedule("a scheduled pipeline")  # whose cron is kept in the project's settings
_TESTS_SCHEDULE = re.compile(r"scheduled_pipeline|\.schedule|trigger\.type\W+schedule")
_WORKFLOW_KEYS = "jobs triggers when unless max_auto_reruns".split()


class JobUse(Struct, frozen=True):
    """A workflow's entry for a job."""

    workflow: Yaml
    job: str
    settings: Yaml

    @property
    def name(self) -> str:
        """What `requires` calls it."""
        return text(self.settings.get("name") or self.settings.get("matrix", "alias")) or self.job


class CircleConfig(YamlFormat):
    """A config.yml, whose jobs are read as its workflows call them."""

    marks = (b"run:",)

    def fits(self) -> bool:
        config = self.documents[0]
        has_steps = any(job.get("steps") for job in fields(config.get("jobs")).values())
        return bool(config.get("version")) and (has_steps or self.file.parent.name == ".circleci")

    def names(self) -> list[str]:
        called = [use.job for use in self._uses()]
        return list(dict.fromkeys([*fields(self.documents[0].get("jobs")), *called]))

    def jobs(self) -> list[Declared]:
        lines = key_lines(self.documents[0].get("jobs"))
        found = []
        for name in self.names():
            schedules: list[Schedule] = []
            events: set[Event] = set()
            for use in self._uses():
                if use.job == name:
                    lines.setdefault(name, use.settings.at.line)
                    schedules += self._schedules(use.workflow)
                    events |= _events(use)
            found.append(
                Declared(name, lines[name], tuple(dict.fromkeys(schedules)), frozenset(events))
            )
        return found

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        reading, all_uses = record.reading, self._uses()
        outside = replace(context, folder=reading.root or self.file.parent.parent)
        outside = replace(outside, variables={"HOME": "/home/circleci"})
        reader = CircleJob(record, self.documents[0])
        for job in [name] if name else self.names():
            uses = [use for use in all_uses if use.job == job]
            uses = [use for use in uses if is_started_by(reading, self._schedules(use.workflow))]
            if not uses:
                alone = outside.switched_off_if(bool(all_uses) and not name)
                reader.read(job, None, alone.named(job).placed(job, ""))
            for use in uses:
                others = [other for other in all_uses if other.workflow == use.workflow]
                gated = gates.own_gate(outside, _gate(use, others, outside), name is not None)
                reader.read(job, use.settings, gated.named(job))

    def _uses(self) -> list[JobUse]:
        found = []
        for workflow in fields(self.documents[0].get("workflows")).values():
            for entry in listed(workflow.get("jobs")):
                found.append(JobUse(workflow, *name_and_settings(entry)))
        return found

    def _schedules(self, workflow: Yaml) -> list[Schedule]:
        """A scheduled pipeline runs every workflow that has no `triggers` and does not keep out."""
        found = []
        for trigger in listed(workflow.get("triggers")):
            for schedule in of_cron(text(trigger.get("schedule", "cron")), "UTC"):
                if not _takes_main_branch(trigger.get("schedule", "filters")):
                    schedule = replace(schedule, condition="the schedule is for the default branch")
                found.append(schedule)
        if not workflow.get("triggers"):
            for other in fields(self.documents[0].get("workflows")).values():
                if _asks_for_schedule(other):
                    found = [_IN_SETTINGS]
        if self.file.stem == "config":
            return found
        doubt = f"CircleCI is set to read {self.file.name}"
        return [replace(schedule, condition=doubt) for schedule in found]


def _asks_for_schedule(workflow: Yaml) -> bool:
    for keys, value in workflow.walk():
        is_negated = keys.count("not") % 2 or "!=" in value.text
        if keys[:1] == ("when",) and not is_negated and _TESTS_SCHEDULE.search(value.text):
            return True
    return False


def _events(use: JobUse) -> set[Event]:
    if use.workflow.get("triggers") or _asks_for_schedule(use.workflow):
        return set()
    return {Event.MERGE} if _takes_main_branch(use.settings.get("filters")) else {Event.REVIEW}


def _takes_main_branch(filters: Yaml | None) -> bool:
    branches = fields(fields(filters).get("branches"))
    only, ignored = (texts(branches.get(key)) for key in ("only", "ignore"))
    has_pattern = any(name.startswith("/") for name in ignored)
    return not has_pattern and gates.takes_main_branch(only, ignored)


def _gate(use: JobUse, others: list[JobUse], context: JobContext) -> JobContext:
    reading, workflow = context.reading, use.workflow
    template = CircleTemplate(reading)
    if reading.schedule and reading.schedule.text == _IN_SETTINGS.text:
        template.known = {
            "pipeline.trigger_source": "scheduled_pipeline",
            "pipeline.trigger.type": "schedule",
        }
    context = gates.doubting_keys(workflow, _WORKFLOW_KEYS, context)
    for key in ("when", "unless"):
        for statement in listed(workflow.get(key)):
            verdict = template.holds(statement, is_wanted=key == "when")
            verdict = verdict if key == "when" else opposite(verdict)
            context = context.only_if(verdict, gates.condition_at(statement, context))
    waits_for: dict[str, list[str]] = {}
    for other in others:
        required = listed(other.settings.get("requires"))
        waits_for[other.name] = [name_and_settings(entry)[0] for entry in required]
    earlier = gates.ancestors(use.name, waits_for)
    for other in others:
        if other.name in (use.name, *earlier) and (other.name != use.name or other == use):
            context = _behind_settings(other.settings, context)
    is_known = waits_for.keys() >= set(earlier)
    return context.placed(identity(workflow), use.name, earlier if is_known else None)


def _behind_settings(settings: Yaml, context: JobContext) -> JobContext:
    filters = settings.get("filters")
    if filters:
        context = gates.doubt(filters, context, "its filters let it run")
    if text(settings.get("type")) == "approval":
        context = gates.doubt(settings, context, "the job is approved")
    for entry in listed(settings.get("requires")):
        if entry.is_mapping and "success" not in texts(name_and_settings(entry)[1]):
            context = context.when(FAILED)
    return context
