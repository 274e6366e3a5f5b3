"""GitHub Actions workflows, and the workflows that they call."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats import github_template
from pytest_selectors.jobs.formats.expressions import as_text, is_open
from pytest_selectors.jobs.formats.github_remote import read_remote
from pytest_selectors.jobs.formats.github_steps import JobSteps, local_path, with_env
from pytest_selectors.jobs.formats.github_template import Occasion, WorkflowTemplate
from pytest_selectors.jobs.formats.scalars import (
    all_text,
    combinations,
    fields,
    key_lines,
    listed,
    text,
)
from pytest_selectors.jobs.formats.yaml_format import (
    JobText,
    YamlFormat,
    documents_nearby,
    load_documents,
    own_gate,
)
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.placeholder import placeholder
from pytest_selectors.support.yamlfile import Yaml


class Workflow(YamlFormat):
    """A workflow, whose jobs go by their ids."""

    marks = (b"run:", b"uses:")

    def fits(self) -> bool:
        for job in self._jobs().values():
            if self.documents[0].get("on") or job.get("runs-on"):
                return True
            if any(text(step.get("run")) for step in listed(job.get("steps"))):
                return self.documents[0].get("version") is None  # CircleCI's have one
        return False

    def names(self) -> list[str]:
        return list(self._jobs())

    def jobs(self) -> list[Declared]:
        times = github_template.crons(self.documents[0]) + self._scheduled_before()
        schedules = tuple(map(Schedule, times))
        lines = key_lines(self.documents[0].get("jobs"))
        return [Declared(name, line, schedules) for name, line in lines.items()]

    def is_fragment(self, name: str | None) -> bool:
        triggers = self.documents[0].get("on")
        return (list(fields(triggers)) or list(map(text, listed(triggers)))) == ["workflow_call"]

    def follow(self, job_text: JobText, name: str | None) -> None:
        reading, workflow = job_text.reading, self.documents[0]
        root = reading.root = _root(self.file, reading)
        template = WorkflowTemplate(reading, root, github_template.occasions(reading, workflow))
        _WorkflowRun(job_text, workflow, template, JobContext(reading, folder=root)).read(name)
        for extra in self.documents[1:]:
            job_text.include(extra, job_text.start)

    def _scheduled_before(self) -> list[str]:
        """A workflow that runs after a scheduled one is scheduled too."""
        waiting = _followed(self.documents[0])
        if not waiting:
            return []
        others = list(documents_nearby(self.file, "jobs", Reading({}, self.file)))
        found = []
        for name in waiting:  # which grows, as one workflow follows another
            for other in others:
                if name in (text(other.get("name")), Path(other.file).stem):
                    found += [f"after {name} ({cron})" for cron in github_template.crons(other)]
                    waiting += [earlier for earlier in _followed(other) if earlier not in waiting]
        return found

    def _jobs(self) -> dict[str, Yaml]:
        return fields(self.documents[0].get("jobs"))


class LocalAction(YamlFormat):
    """An action.yml on its own, with the defaults of its inputs."""

    def fits(self) -> bool:
        return self.file.stem == "action" and self.documents[0].get("runs") is not None

    def names(self) -> list[str]:
        return []

    def is_fragment(self, name: str | None) -> bool:
        return True

    def follow(self, job_text: JobText, name: str | None) -> None:
        reading, action = job_text.reading, self.documents[0]
        root = reading.root = _root(self.file, reading)
        inputs = github_template.defaults(reading, action.get("inputs"))
        template = WorkflowTemplate(reading, root, [Occasion(None, None, inputs)])
        JobSteps(job_text, template).action(action, JobContext(reading, folder=root))


class _WorkflowRun:
    """One run of a workflow, started by an event or called by a job."""

    def __init__(
        self, job_text: JobText, workflow: Yaml, template: WorkflowTemplate, state: JobContext
    ) -> None:
        self.job_text = job_text
        self.reading = job_text.reading
        self.workflow = workflow
        self.template = replace(template, job_outputs=self._outputs)
        self.state = state
        self.outputs: dict[str, dict[str, str]] = {}

    def read(self, name: str | None) -> None:
        self.job_text.include_others(self.workflow, self.state, "jobs", "run-name")
        for key, job in fields(self.workflow.get("jobs")).items():
            if name in (None, key):
                self._job(self.job_text, key, job, is_named=name is not None)

    def _job(self, job_text: JobText, key: str, job: Yaml, is_named: bool) -> dict[str, str]:
        template, gated = self._gate(job, self.template, self.state)
        state = own_gate(self.state, gated, self.reading, is_named)
        if not is_named:
            state = state.named(key)
        job_text.include(job, state)
        outputs: dict[str, str] = {}
        rows = _matrix(template, job)
        for row in rows:
            with self.reading.deeper(job.at):
                if job.get("uses"):
                    self._call(job_text, job, replace(template, matrix=row), state)
                else:
                    outputs = self._steps(job_text, job, replace(template, matrix=row), state)
        return outputs if len(rows) == 1 and gated.off == self.state.off else {}

    def _gate(
        self, job: Yaml, template: WorkflowTemplate, state: JobContext
    ) -> tuple[WorkflowTemplate, JobContext]:
        """A job is also skipped when one that it needs is, unless it tests their status."""
        condition = job.get("if")
        if not re.search(r"(?i)(always|cancelled|failure)\(\)", text(condition)):
            for name in listed(job.get("needs")):
                needed = self.workflow.get("jobs", name.text)
                if needed:
                    with self.reading.deeper(name.at):
                        template, after = self._gate(needed, template, state)
                    state = after if after.off == state.off else state.switched_off()
        return template.behind(condition, state)

    def _outputs(self, key: str) -> dict[str, str]:
        """A job's outputs. Its calls are its own, and not those of the job that asks."""
        job = self.workflow.get("jobs", key)
        if key not in self.outputs and job and job.get("outputs"):
            self.outputs[key] = {}
            aliases = self.reading.aliases
            try:
                self.outputs[key] = self._job(JobText(self.job_text.start), key, job, is_named=True)
            finally:
                self.reading.aliases = aliases
        return self.outputs.get(key, {})

    def _steps(
        self, job_text: JobText, job: Yaml, template: WorkflowTemplate, state: JobContext
    ) -> dict[str, str]:
        for env in (self.workflow.get("env"), job.get("container", "env"), job.get("env")):
            template, state = with_env(template, env, state)
        defaults = fields(self.workflow.get("defaults", "run")) | fields(job.get("defaults", "run"))
        steps = JobSteps(job_text, template, defaults)
        runner = job.get("runs-on")
        if runner and "windows" in template.fill(all_text(runner), job.at).lower():
            steps.default_shell = "pwsh"
        elif job.get("container"):
            steps.default_shell = "sh -e"
        self.reading.aliases = {}
        steps.read(listed(job.get("steps")), state)
        return steps.template.variables(job.get("outputs"))

    def _call(
        self, job_text: JobText, job: Yaml, template: WorkflowTemplate, state: JobContext
    ) -> None:
        uses = job.fields()["uses"]
        path = local_path(uses.text, template.root)
        file = self.reading.find(state.path(path)) if path else None
        if file is None:
            elsewhere = state.elsewhere()
            read_remote(job_text, job, "workflow", template, elsewhere)
            return
        called = load_documents(file)[0]
        job_text.understand(uses)
        job_text.include(job.get("with"), state, "inputs")
        passed = template.arguments(called.get("on", "workflow_call", "inputs"), job.get("with"))
        inner = WorkflowTemplate(self.reading, template.root, template.occasions, passed)
        job_text.mention(file)
        _WorkflowRun(job_text, called, inner, state).read(None)


def _followed(workflow: Yaml) -> list[str]:
    return [name.text for name in listed(workflow.get("on", "workflow_run", "workflows"))]


def _root(file: Path, reading: Reading) -> Path:
    for folder in file.parents:
        if folder.name == ".github":
            return folder.parent
    return reading.root or file.parent


def _matrix(template: WorkflowTemplate, job: Yaml) -> list[Any]:
    """The matrix's rows. One that is not known has a single row, which is a placeholder."""
    written = job.get("strategy", "matrix") or job.get("strategy")
    if written is None or (written.is_mapping and not job.get("strategy", "matrix")):
        return [{}]
    matrix = template.data(written)
    if not isinstance(matrix, dict):
        return [matrix if is_open(matrix) else placeholder("matrix")]
    extra, dropped = matrix.pop("include", []), matrix.pop("exclude", [])
    for entries in (extra, dropped):
        if is_open(entries):
            return [entries]
        if not (isinstance(entries, list) and all(isinstance(row, dict) for row in entries)):
            raise SelectorsError("`include` and `exclude` take lists of mappings", job.at)
    if is_open(as_text(dropped)):
        return [placeholder("matrix")]
    axes = {key: value if isinstance(value, list) else [value] for key, value in matrix.items()}
    rows = combinations(axes, job.at) if axes or not extra else []
    rows = [row for row in rows if not any(_is_part(gone, row) for gone in dropped)]
    added = []
    for entry in extra:  # which extends each row that it agrees with, or else is a row itself
        on_axes = {key: value for key, value in entry.items() if key in axes}
        agreeing = [row for row in rows if _is_part(on_axes, row)]
        for row in agreeing:
            row.update(entry)
        if not agreeing:
            added.append(entry)
    return rows + added


def _is_part(part: Any, whole: Any) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(_is_part(value, whole.get(key)) for key, value in part.items())
    return as_text(part) == as_text(whole)
