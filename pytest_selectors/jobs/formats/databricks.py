"""The jobs of a Databricks bundle, as each of its targets deploys them."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError, did_you_mean
from pytest_selectors.jobs import disk, scripts
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.disk import is_file
from pytest_selectors.jobs.formats.scalars import fields, is_true, key_lines, last, listed, text
from pytest_selectors.jobs.formats.template import Template, described, worded
from pytest_selectors.jobs.formats.yaml_format import JobText, YamlFormat, load_documents
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.support.yamlfile import Yaml

_ROOT_FILES = ("databricks.yml", "databricks.yaml")
_ALWAYS = ("", "ALL_SUCCESS", "ALL_DONE")


class Deployment(Template):
    """A bundle under one target, or under none if it has none."""

    pattern = re.compile(r"\$\{([a-z]+\.[\w.\[\]-]+)\}|\{\{ *([\w.]+) *\}\}")

    def __init__(self, reading: Reading, documents: list[Yaml], target: str | None) -> None:
        super().__init__(reading)
        self.documents = documents
        self.target = target
        self.overrides = _under(documents, "targets", target or "")

    def evaluate(self, expression: str) -> Any:
        if self.reading.given(expression) is not None or expression in self.known:
            return self.lookup(expression)
        context, *path = expression.split(".")
        value = None
        if expression in ("bundle.target", "bundle.environment") and self.target:
            return self.target
        if context == "bundle" and path:
            value = last(self.documents, "bundle", *path)
        elif context == "var":
            own = last(self.overrides, "variables", path[0])
            value = own if own and not own.is_mapping else None
            value = value or last(
                [*_under(self.documents, "variables", path[0]), *listed(own)], "default"
            )
            if own and own.get("lookup"):
                value = None
            if value and path[1:]:
                value = value.get(*path[1:])
        return self.render(value) if value and value.is_scalar else self.lookup(expression)

    @property
    def is_for_development(self) -> bool:
        return text(last(self.overrides, "mode")) == "development"

    def job(self, name: str) -> list[Yaml]:
        """The job's definitions, weakest first."""
        return _under([*self.documents, *self.overrides], "resources", "jobs", name)

    def schedule(self, name: str) -> Schedule | None:
        job = self.job(name)
        when = self.render(last(job, "schedule", "quartz_cron_expression"))
        periodic = last(job, "trigger", "periodic")
        if periodic:
            every = [self.render(periodic.get(key)).lower() for key in ("interval", "unit")]
            when = " ".join(["every", *every])
        elif last(job, "continuous"):
            when = "continuously"
        if not when:
            return None
        statuses = [last(job, key, "pause_status") for key in ("schedule", "trigger", "continuous")]
        statuses.append(last([*self.documents, *self.overrides], "presets", "trigger_pause_status"))
        status = self.render(next(filter(None, statuses), None))
        is_on = status != "PAUSED" if status else not self.is_for_development
        return Schedule(f"{when} ({self.target})" if self.target else when, is_on)


class Bundle(YamlFormat):
    """A file of a bundle. A job is read as it is deployed outside development."""

    marks = (b"_task:",)

    def fits(self) -> bool:
        return bool(self._lines)

    def names(self) -> list[str]:
        return list(self._lines)

    def jobs(self) -> list[Declared]:
        deployments = self._deployments(Reading({}, self.file))
        found = []
        for name, line in self._lines.items():
            schedules = [deployment.schedule(name) for deployment in deployments]
            found.append(Declared(name, line, tuple(filter(None, schedules))))
        return found

    def is_fragment(self, name: str | None) -> bool:
        """A target's override of a job is listed where the job is defined."""
        return self.documents[0].get("resources", "jobs", name or "") is None

    def follow(self, job_text: JobText, name: str | None) -> None:
        reading = job_text.reading
        for job in [name] if name else self.names():
            first = len(job_text.calls)
            ends = []
            chosen = self._chosen(reading, job)
            for deployment in chosen:
                count = len(job_text.calls)
                _read_job(job_text, deployment, job, job_text.start.named("" if name else job))
                ends.append([call.command for call in classify(job_text.calls[count:])])
            if any(commands != ends[0] for commands in ends):
                guard = worded("bundle.target is the one that gives this command")
                for index in range(first, len(job_text.calls)):
                    call = job_text.calls[index]
                    job_text.calls[index] = replace(call, conditions=call.conditions | {guard})

    def _chosen(self, reading: Reading, job: str) -> list[Deployment]:
        deployments = [each for each in self._deployments(reading) if each.job(job)]
        if reading.schedule:
            scheduled = [each for each in deployments if each.schedule(job) == reading.schedule]
            return scheduled or deployments
        given = reading.given("bundle.target")
        targets = [each.target for each in deployments if each.target]
        if given is not None and targets and given not in targets:
            message = f"the bundle has no target named {given!r}.{did_you_mean(given, targets)}"
            raise SelectorsError(message, self.documents[0].at)
        if given in targets:
            return [each for each in deployments if each.target == given]
        return [each for each in deployments if not each.is_for_development] or deployments

    def _deployments(self, reading: Reading) -> list[Deployment]:
        targets: dict[str | None, None] = {}
        for document in self._bundle:
            targets |= dict.fromkeys(fields(document.get("targets")))
        return [Deployment(reading, self._bundle, target) for target in targets or [None]]

    @cached_property
    def _lines(self) -> dict[str, int]:
        lines: dict[str, int] = {}
        for holder in (*fields(self.documents[0].get("targets")).values(), self.documents[0]):
            lines |= key_lines(holder.get("resources", "jobs"))
        return lines

    @cached_property
    def _bundle(self) -> list[Yaml]:
        """The bundle's root file, those that it includes, and this one."""
        candidates = [folder / name for folder in self.file.parents for name in _ROOT_FILES]
        root = next(filter(is_file, candidates), self.file)
        files = [root]
        for pattern in map(text, listed(load_documents(root)[0].get("include"))):
            if re.fullmatch(r"[\w.*-][\w./*-]{0,200}\.ya?ml", pattern):
                files += map(
                    root.parent.joinpath, disk.glob(root.parent, re.sub(r"\*+", "*", pattern))
                )
        return [load_documents(file)[0] for file in dict.fromkeys([*files, self.file])]


def _read_job(job_text: JobText, deployment: Deployment, name: str, state: JobContext) -> None:
    job = deployment.job(name)
    tasks: dict[str, list[Yaml]] = {}
    for layer in job:
        job_text.include_others(layer, state, "tasks")
        for parameter in listed(layer.get("parameters")):
            key = f"job.parameters.{text(parameter.get('name'))}"
            deployment.known[key] = deployment.render(parameter.get("default"))
        for written in listed(layer.get("tasks")):
            tasks.setdefault(text(written.get("task_key")), []).append(written)
    for key, task in tasks.items():
        inner = _gate(task, tasks, deployment.reading, state.named(key))
        if last(task, "for_each_task"):
            inner = inner.when(worded(f"the task {key} has inputs"))
            task = _under(task, "for_each_task", "task")
        for layer in task:
            job_text.include(layer, inner)
        other = last(task, "run_job_task", "job_id")
        if other:
            _run_other(job_text, deployment, other, inner)
        if last(task, "dbt_task"):
            _run_dbt(job_text, deployment, job, task, inner)


def _gate(
    task: list[Yaml], tasks: dict[str, list[Yaml]], reading: Reading, state: JobContext
) -> JobContext:
    state = state.switched_off_if(is_true(last(task, "disabled")))
    run_if = last(task, "run_if")
    if run_if and run_if.text not in _ALWAYS:
        return state.when(described(run_if))
    for earlier in listed(last(task, "depends_on")):
        if earlier.get("outcome"):
            state = state.when(described(earlier))
        with reading.deeper(earlier.at):
            state = _gate(tasks.get(text(earlier.get("task_key")), []), tasks, reading, state)
    return state


def _run_other(job_text: JobText, deployment: Deployment, job_id: Yaml, state: JobContext) -> None:
    reference = re.fullmatch(r"\$\{resources\.jobs\.([\w-]+)\.id\}", job_id.text)
    if not (reference and deployment.job(reference[1])):
        job_text.out_of_sight(job_id, f"the job {job_id.text}", state)
        return
    inner = Deployment(deployment.reading, deployment.documents, deployment.target)
    with job_text.reading.deeper(job_id.at):
        _read_job(job_text, inner, reference[1], state)


def _run_dbt(
    job_text: JobText, deployment: Deployment, job: list[Yaml], task: list[Yaml], state: JobContext
) -> None:
    reading, settings = job_text.reading, _under(task, "dbt_task")
    job_text.understand(*settings)
    clusters = _under(task, "new_cluster")
    for layer in job:
        for cluster in listed(layer.get("job_clusters")):
            if text(cluster.get("job_cluster_key")) == text(last(task, "job_cluster_key")):
                clusters += listed(cluster.get("new_cluster"))
    for cluster in clusters:
        state = state.with_env(deployment.variables(cluster.get("spark_env_vars")))

    folder = last(settings, "project_directory")
    is_from_git = last(job, "git_source") and text(last(settings, "source")) != "WORKSPACE"
    base = reading.root if is_from_git or folder is None else Path(folder.file).parent
    state = replace(state, folder=base).cd(deployment.render(folder))
    profiles = deployment.render(last(settings, "profiles_directory"))
    if profiles:
        state = state.with_env({"DBT_PROFILES_DIR": str(state.path(profiles))})
    elif last(settings, "warehouse_id"):  # for which Databricks writes a profile
        state = replace(state, profiles=reading.value_or_placeholder("profiles.yml"))
    for layer in settings:  # an override's commands are added to the job's
        for command in listed(layer.get("commands")):
            job_text.calls += scripts.run_line(
                state, deployment.render(command).strip(), command.at
            ).calls


def _under(layers: list[Yaml], *keys: str) -> list[Yaml]:
    return list(filter(None, (layer.get(*keys) for layer in layers)))
