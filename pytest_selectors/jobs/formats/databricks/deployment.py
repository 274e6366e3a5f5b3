"""A bundle as one target deploys it: its variables, overrides and schedules."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import cron, disk
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.formats.common.expressions import is_open
from pytest_selectors.jobs.formats.common.schedules import doubted, of_cron
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import ABSENT, JobYaml, joined, matched_by, merged
from pytest_selectors.jobs.formats.common.yaml_format import root_of
from pytest_selectors.jobs.own_files import may_be_code
from pytest_selectors.jobs.schedule import Schedule

# An override's tasks merge with those of the same key, and its commands are added to the job's.
LISTS = matched_by("task_key", "job_cluster_key", "name", otherwise=joined)
_ANY_NAME = "*"
_VARIABLE_FLAG = re.compile(r"""--var(?![\w-])[\s\\="',]*(?:- +["']?)?(?=(.*))""")
_ASSIGNED = re.compile(r"(?<![\w-])(\w[\w-]*)=")


class DeployedBundle(Template):
    """A bundle under one target, whose name is empty if the bundle has none."""

    pattern = re.compile(r"\$\{([a-z]+\.[\w.\[\]-]+)\}|\{\{ *([\w.]+) *\}\}")

    def __init__(self, reading: Reading, bundle: JobYaml, target: str) -> None:
        super().__init__(reading)
        self.bundle = bundle
        self.target = target
        self.overrides = bundle["targets"][target]
        self.settings = merged(bundle, self.overrides, LISTS) if self.overrides.by_key else bundle

    def __str__(self) -> str:
        return self.target

    def evaluate(self, expression: str) -> Any:
        (context, *path), value = expression.split("."), ABSENT
        if expression in ("bundle.target", "bundle.environment") and self.target:
            return self.reading.given(expression) or self.target
        if context == "bundle":
            value = self.settings["bundle"].under(path)
        elif context == "var" and path:
            set_elsewhere = _set_at_deployment(root_of(self.bundle.file))
            places = set_elsewhere.get(path[0], []) + set_elsewhere.get(_ANY_NAME, [])
            value = self.overrides["variables"][path[0]] or self.bundle["variables"][path[0]]
            if places:
                self.reading.made_by(expression, *places)
            if places or value["lookup"]:
                return self.lookup(expression)
            value = (value["default"] or value).under(path[1:])
        if value.is_scalar and self.reading.given(expression) is None:
            return self.render(value)
        return self.lookup(expression)

    @property
    def is_for_development(self) -> bool:
        return self.settings["mode"].text == "development"

    def job(self, name: str) -> JobYaml:
        return self.settings["resources"]["jobs"][name]

    def schedules(self, name: str) -> list[Schedule]:
        job, render = self.job(name), self.render
        line = render(job["schedule"]["quartz_cron_expression"])
        zone, periodic = render(job["schedule"]["timezone_id"]), job["trigger"]["periodic"]
        found = of_cron(job.file, line, zone, cron.CronStyle.QUARTZ)
        if periodic:
            count, unit = render(periodic["interval"]), render(periodic["unit"]).lower()
            seconds = cron.seconds_in(count + unit[:1]) or 0
            found = [cron.from_interval(seconds, f"every {count} {unit}")]
        elif job["continuous"]:
            found = [Schedule("continuously")]
        elif variable := job.first_of("schedule", "trigger").text:
            found = doubted([Schedule(variable)], f"{variable} holds a schedule that is on")
        own = job.first_of("schedule", "trigger", "continuous")["pause_status"]
        status = render(own) or render(self.settings["presets"]["trigger_pause_status"])
        if is_open(status):
            found = doubted(found, "its schedule is not paused")
        is_on = status != "PAUSED" if status else not self.is_for_development
        ending = f" ({self.target})" if self.target else ""
        return [replace(one, text=one.text + ending, is_on=is_on) for one in found]


@disk.remembered
def _set_at_deployment(root: Path) -> dict[str, list[Location]]:
    """The files of the repository that set each variable as a bundle is deployed."""
    found: dict[str, list[Location]] = {}
    for folder, names in disk.walk(root):
        for name in filter(may_be_code, names):
            file = Path(folder, name)
            with suppress(SelectorsError):  # too large for a file that people write
                if not name.endswith((".sql", "ignore")) and not disk.is_ignored(file, root):
                    for variable in _variables_set(disk.read_text(file)):
                        found.setdefault(variable, []).append(Location(str(file)))
    return found


def _variables_set(source: str) -> set[str]:
    """A name that is only known when the bundle is deployed may be any."""
    source = re.sub(r"(?m)^[ \t]*#.*", "", source)
    variables = {name or _ANY_NAME for name in re.findall(r"BUNDLE_VAR_([\w-]*)", source)}
    if "variable-overrides.json" in source:
        variables.add(_ANY_NAME)
    for rest_of_line in _VARIABLE_FLAG.findall(source):
        variables.update(_ASSIGNED.findall(rest_of_line))
        if "bundle" in source and not _ASSIGNED.match(rest_of_line):
            variables.add(_ANY_NAME)
    return variables
