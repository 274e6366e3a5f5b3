"""A bundle as one target deploys it: its variables, overrides and schedules."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pytest_selectors.jobs import cron
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.formats.common import merging
from pytest_selectors.jobs.formats.common.expressions import is_open
from pytest_selectors.jobs.formats.common.schedules import of_cron
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import fields, listed, text
from pytest_selectors.jobs.formats.common.yaml_format import root_of
from pytest_selectors.jobs.formats.databricks.overrides import places_that_set
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.support.yamlfile import Yaml

# An override's tasks merge with those of the same key, and its commands are added to the job's.
_LISTS = merging.by_key(("task_key", "job_cluster_key", "name"), merging.joined)


class DeployedBundle(Template):
    """A bundle under one target, or under none if it has none."""

    pattern = re.compile(r"\$\{([a-z]+\.[\w.\[\]-]+)\}|\{\{ *([\w.]+) *\}\}")

    def __init__(self, reading: Reading, bundle: Yaml, target: str | None) -> None:
        super().__init__(reading)
        self.bundle = bundle
        self.target = target
        self.settings = bundle
        for overrides in listed(bundle.get("targets", target or "")):
            self.settings = merging.merged(bundle, overrides, merge_lists)

    def evaluate(self, expression: str) -> Any:
        context, *path = expression.split(".")
        places = []
        if context == "var" and path:
            places = places_that_set(path[0], root_of(Path(self.bundle.file)))
        if places:
            self.reading.made_by(expression, *places)
        if places or self.reading.given(expression) is not None or expression in self.known:
            return self.lookup(expression)
        if expression in ("bundle.target", "bundle.environment") and self.target:
            return self.target
        value = self.settings.get("bundle", *path) if context == "bundle" and path else None
        if context == "var":
            own = self.bundle.get("targets", self.target or "", "variables", path[0])
            value = own or self.bundle.get("variables", path[0])
            if value and value.is_mapping:
                value = None if value.get("lookup") else value.get("default") or value
            if value and path[1:]:
                value = value.get(*path[1:])
        return self.render(value) if value and value.is_scalar else self.lookup(expression)

    @property
    def is_for_development(self) -> bool:
        return text(self.settings.get("mode")) == "development"

    def job(self, name: str) -> Yaml | None:
        return self.settings.get("resources", "jobs", name)

    def schedule(self, name: str) -> Schedule | None:
        job = fields(self.job(name))
        quartz, trigger = fields(job.get("schedule")), fields(job.get("trigger"))
        line = self.render(quartz.get("quartz_cron_expression"))
        found = of_cron(line, self.render(quartz.get("timezone_id")), cron.CronStyle.QUARTZ)
        if "periodic" in trigger:
            count = self.render(trigger["periodic"].get("interval"))
            unit = self.render(trigger["periodic"].get("unit"))
            seconds = cron.seconds_in(count + unit[:1].lower()) or 0
            found = [cron.from_interval(seconds, f"every {count} {unit.lower()}")]
        elif "continuous" in job:
            found = [Schedule("continuously")]
        if not found:
            return None
        schedule = found[0]
        status = self.render(self.settings.get("presets", "trigger_pause_status"))
        for key in ("continuous", "trigger", "schedule"):
            status = self.render(fields(job.get(key)).get("pause_status")) or status
        is_on = status != "PAUSED" if status else not self.is_for_development
        doubt = "its schedule is not paused" if is_open(status) else schedule.condition
        words = f"{schedule.text} ({self.target})" if self.target else schedule.text
        return replace(schedule, text=words, is_on=is_on, condition=doubt)


def merge_lists(weak: Yaml, strong: Yaml) -> Yaml:
    """A task's `job_cluster_key` names its cluster, and not the task."""
    if all(item.get("task_key") for item in weak.items() + strong.items()):
        return merging.by_key(("task_key",), merging.joined)(weak, strong)
    return _LISTS(weak, strong)
