"""The jobs of a Databricks bundle, as each of its targets deploys them."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError, did_you_mean
from pytest_selectors.jobs import cron, disk, scripts
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.common import gates, merging
from pytest_selectors.jobs.formats.common.expressions import is_open
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import of_cron
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import fields, key_lines, listed, text, texts
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat, load_documents
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.support.yamlfile import Yaml

_ROOT_FILES = ("databricks.yml", "databricks.yaml")
# An override's tasks merge with those of the same key, and its commands are added to the job's.
_LISTS = merging.by_key(("task_key", "job_cluster_key", "name"), merging.joined)
_SHARED_KEYS = """
    description email_notifications notification_settings webhook_notifications health
    timeout_seconds
""".split()
_JOB_KEYS = """
    name tasks schedule trigger continuous parameters job_clusters environments git_source tags
    permissions run_as queue max_concurrent_runs format edit_mode deployment budget_policy_id
    usage_policy_id performance_target lifecycle
""".split()
_JOB_KEYS += _SHARED_KEYS
_TASK_KEYS = """
    task_key dbt_task run_job_task depends_on run_if disabled new_cluster job_cluster_key libraries
    existing_cluster_id environment_key max_retries min_retry_interval_millis retry_on_timeout
    disable_auto_optimization
""".split()
_TASK_KEYS += _SHARED_KEYS
_DBT_KEYS = """
    commands project_directory profiles_directory warehouse_id catalog schema source
""".split()


class Deployment(Template):
    """A bundle under one target, or under none if it has none."""

    pattern = re.compile(r"\$\{([a-z]+\.[\w.\[\]-]+)\}|\{\{ *([\w.]+) *\}\}")

    def __init__(self, reading: Reading, bundle: Yaml, target: str | None) -> None:
        super().__init__(reading)
        self.bundle = bundle
        self.target = target
        self.settings = bundle
        for overrides in listed(bundle.get("targets", target or "")):
            self.settings = merging.merged(bundle, overrides, _by_task)

    def evaluate(self, expression: str) -> Any:
        if self.reading.given(expression) is not None or expression in self.known:
            return self.lookup(expression)
        context, *path = expression.split(".")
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
        line, zone = (
            self.render(quartz.get(key)) for key in ("quartz_cron_expression", "timezone_id")
        )
        found = of_cron(line, zone, cron.CronStyle.QUARTZ)
        if "periodic" in trigger:
            count, unit = (
                self.render(trigger["periodic"].get(key)) for key in ("interval", "unit")
            )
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


def _by_task(weak: Yaml, strong: Yaml) -> Yaml:
    """A task's `job_cluster_key` names its cluster, and not the task."""
    if all(item.get("task_key") for item in weak.items() + strong.items()):
        return merging.by_key(("task_key",), merging.joined)(weak, strong)
    return _LISTS(weak, strong)


class Bundle(YamlFormat):
    """A file of a bundle. A job is read as it is deployed outside development."""

    marks = (b"_task:",)
    links = (b"run_job_task:",)

    def fits(self) -> bool:
        return bool(self._lines)

    def names(self) -> list[str]:
        return list(self._lines)

    def jobs(self) -> list[Declared]:
        found = []
        for name, line in self._lines.items():
            schedules = []
            for deployment in self._deployments(self.declaring, name):
                schedule = deployment.schedule(name)
                if schedule and not self.is_fragment(name):
                    schedules.append(replace(schedule, is_on=schedule.is_on and self._is_included))
            found.append(Declared(name, line, tuple(schedules)))
        return found

    def is_fragment(self, name: str | None) -> bool:
        """A target's override of a job is listed where the job is defined."""
        is_here = self.documents[0].get("resources", "jobs", name or "") is not None
        return not is_here and self._bundle.get("resources", "jobs", name or "") is not None

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        context = context.switched_off_if(not self._is_included)
        for job in [name] if name else self.names():
            chosen = self._chosen(record.reading, job)
            cases = gates.one_named([f"bundle.target is {one.target}" for one in chosen], context)
            for deployment, case in zip(chosen, cases, strict=True):
                _read_job(record, deployment, job, case.named("" if name else job))

    def _chosen(self, reading: Reading, job: str) -> list[Deployment]:
        deployments = self._deployments(reading, job)
        if reading.schedule:
            ending = reading.schedule.text
            return [one for one in deployments if ending.endswith(f"({one.target})")] or deployments
        given = reading.given("bundle.target")
        targets = [one.target for one in deployments if one.target]
        if given is not None and targets and given not in targets:
            message = f"the bundle has no target named {given!r}.{did_you_mean(given, targets)}"
            raise SelectorsError(message, self.documents[0].at)
        if given in targets:
            return [one for one in deployments if one.target == given]
        return [one for one in deployments if not one.is_for_development] or deployments

    def _deployments(self, reading: Reading, job: str) -> list[Deployment]:
        targets: list[str | None] = [*fields(self._bundle.get("targets"))]
        every = [Deployment(reading, self._bundle, target) for target in targets or [None]]
        return [deployment for deployment in every if deployment.job(job)]

    @cached_property
    def _lines(self) -> dict[str, int]:
        lines: dict[str, int] = {}
        for holder in (*fields(self.documents[0].get("targets")).values(), self.documents[0]):
            lines |= key_lines(holder.get("resources", "jobs"))
        return lines

    @cached_property
    def _files(self) -> list[Path]:
        """The bundle's root file, and those that it includes."""
        candidates = [folder / name for folder in self.file.parents for name in _ROOT_FILES]
        root = next(filter(disk.is_file, candidates), self.file)
        files = [root]
        for pattern in texts(load_documents(root)[0].get("include")):
            for name in disk.glob(root.parent, re.sub(r"\*+", "*", pattern)):
                if name.endswith(self.file_endings):
                    files.append(root.parent / name)
        return files

    @property
    def _is_included(self) -> bool:
        return self.file in self._files

    @cached_property
    def _bundle(self) -> Yaml:
        first, *others = dict.fromkeys([*self._files, self.file])
        bundle = load_documents(first)[0]
        for file in others:
            document = load_documents(file)[0]
            if document.is_mapping:
                bundle = merging.merged(bundle, document, _by_task)
        return bundle


def _read_job(record: JobRecord, deployment: Deployment, name: str, context: JobContext) -> None:
    """Parameters that `deployment` already knows are those that another job has passed."""
    job = deployment.job(name)
    assert job is not None
    context = gates.doubting_keys(job, _JOB_KEYS, context)
    context = context.switched_off_if(text(job.get("max_concurrent_runs")) == "0")
    for older in listed(deployment.bundle.get("environments")):
        context = gates.doubt(older, context, "the bundle's environments leave the job as it is")
    for mutators in listed(deployment.settings.get("python", "mutators")):
        context = gates.doubt(mutators, context, "no mutator changes the job")
    record.include_others(job, context, "tasks")
    for parameter in listed(job.get("parameters")):
        key = f"job.parameters.{text(parameter.get('name'))}"
        deployment.known.setdefault(key, deployment.render(parameter.get("default")))
    tasks = {text(task.get("task_key")): task for task in listed(job.get("tasks"))}
    waits_for = {}
    for key, task in tasks.items():
        waits_for[key] = [text(entry.get("task_key")) for entry in listed(task.get("depends_on"))]
    for key, task in tasks.items():
        earlier = gates.ancestors(key, waits_for)
        inner = context
        chain = [tasks[other] for other in earlier if other in tasks]
        for other in chain:
            inner = gates.behind_gate(_gate(other, context), inner)
        needs_all = {text(one.get("run_if")) for one in [task, *chain]} <= {"", "ALL_SUCCESS"}
        if inner.off > context.off and not needs_all:
            inner = gates.doubt(task, context, "its run_if is met")
        inner = gates.behind_gate(_gate(task, context), inner)
        within = f"{job.file} {name} {deployment.target}"
        inner = inner.named(key).placed(within, key, earlier)
        inner = gates.doubting_keys(task, _TASK_KEYS, inner).decided_by(task.at)
        record.include(task, inner)
        task = task.get("for_each_task", "task") or task
        if task.get("run_job_task"):
            _run_other(record, deployment, task.fields()["run_job_task"], inner)
        if task.get("dbt_task"):
            _run_dbt(record, deployment, job, task, inner)


def _gate(task: Yaml, context: JobContext) -> JobContext:
    context = gates.switch(task.get("disabled"), context)
    run_if = task.get("run_if")
    if run_if and run_if.text not in ("ALL_SUCCESS", "ALL_DONE"):
        context = gates.doubt(run_if, context, f"run_if {run_if.text} is met")
    for earlier in listed(task.get("depends_on")):
        if earlier.get("outcome"):
            words = f"the task {text(earlier.get('task_key'))} is true"
            key = f"{words} {earlier.file} {' '.join(context.steps)} {gates.path_to(context)}"
            context = context.when(Condition(words, key, text(earlier.get("outcome")) == "true"))
    return context


def _run_other(record: JobRecord, deployment: Deployment, use: Yaml, context: JobContext) -> None:
    job_id = use.get("job_id") or use
    reference = re.fullmatch(r"\$\{resources\.jobs\.([\w-]+)\.id\}", job_id.text)
    if not (reference and deployment.job(reference[1])):
        record.not_in_repository(job_id, f"the job {job_id.text}", context)
        return
    if use.get("dbt_commands"):
        record.refuse(
            use, "`dbt_commands` replaces the commands of the job that it starts", context
        )
        return
    inner = Deployment(record.reading, deployment.bundle, deployment.target)
    inner.known = dict(deployment.known)  # a job's own parameters are pushed down
    for name, value in deployment.variables(use.get("job_parameters")).items():
        inner.known[f"job.parameters.{name}"] = value
    with record.reading.deeper(job_id.at):
        _read_job(record, inner, reference[1], context)


def _run_dbt(
    record: JobRecord, deployment: Deployment, job: Yaml, task: Yaml, context: JobContext
) -> None:
    reading, settings = record.reading, task.fields()["dbt_task"]
    record.understand(settings)
    context = gates.doubting_keys(settings, _DBT_KEYS, context)
    for holder in [task, *listed(job.get("job_clusters"))]:
        if text(holder.get("job_cluster_key")) == text(task.get("job_cluster_key")):
            variables = holder.get("new_cluster", "spark_env_vars")
            context = context.with_env(deployment.variables(variables))

    folder = settings.get("project_directory")
    is_from_git = job.get("git_source") and text(settings.get("source")) != "WORKSPACE"
    base = reading.root if is_from_git or folder is None else Path(folder.file).parent
    context = replace(context, folder=base).cd(deployment.render(folder))
    profiles = deployment.render(settings.get("profiles_directory"))
    if profiles:
        context = context.with_env({"DBT_PROFILES_DIR": str(context.path(profiles))})
    elif settings.get("warehouse_id"):  # for which Databricks writes a profile
        context = replace(context, profiles=reading.value_or_placeholder("profiles.yml"))
    for index, command in enumerate(listed(settings.get("commands"))):
        line = deployment.render(command).strip()
        record.add(scripts.run_line(context.in_turn("commands", index), line, command.at))
