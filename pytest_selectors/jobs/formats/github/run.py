"""The jobs of one run of a workflow: whether each runs, in which order, and on what runner."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.expressions import as_text, is_open
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import (
    all_text,
    combinations,
    fields,
    listed,
    text,
    texts,
)
from pytest_selectors.jobs.formats.common.yaml_format import load_documents
from pytest_selectors.jobs.formats.github.actions import local_path, read_remote
from pytest_selectors.jobs.formats.github.starts import event_names
from pytest_selectors.jobs.formats.github.steps import JobSteps
from pytest_selectors.jobs.formats.github.template import STATUS_CHECK, WorkflowTemplate
from pytest_selectors.model.placeholder import placeholder
from pytest_selectors.support.yamlfile import Yaml

_WORKFLOW_KEYS = "name run-name on env defaults concurrency permissions cache-mode jobs".split()
_JOB_KEYS = """
    name needs if runs-on container services environment env defaults steps outputs strategy uses
    with secrets permissions concurrency timeout-minutes continue-on-error snapshot cache-mode
""".split()
_HOSTED_RUNNER = re.compile(r"(ubuntu|windows|macos)-(latest|slim|[\d.]+)(-(arm|intel|x?large))?")
_WRITES_VARIABLE = re.compile(r"""echo +["']?(\w+)=[^$\n]*>> *"?\$\{?GITHUB_ENV""")
_RESULTS = {True: "success", False: "skipped"}


def start_workflow(
    record: JobRecord, workflow: Yaml, template: WorkflowTemplate, context: JobContext
) -> None:
    """Reads all the jobs of a workflow that a job calls or a step dispatches."""
    record.mention(workflow.file)
    elsewhere = structs.replace(context.elsewhere(), folder=template.root)
    WorkflowRun(record, workflow, template, elsewhere).read(None)


class WorkflowRun:
    """One run of a workflow, started by an event or by another workflow."""

    def __init__(
        self, record: JobRecord, workflow: Yaml, template: WorkflowTemplate, context: JobContext
    ) -> None:
        self.record = record
        self.reading = record.reading
        self.workflow = workflow
        self.template = template
        self.context = context
        self.jobs = fields(workflow.get("jobs"))
        self.needs = {key: texts(job.get("needs")) for key, job in self.jobs.items()}
        self._gates: dict[str, JobContext] = {}
        self._outputs: dict[str, dict[str, str]] = {}

    def read(self, name: str | None) -> None:
        self.record.include_others(self.workflow, self.context, "jobs", "run-name")
        for key in self.jobs:
            if name in (None, key):
                self._job(self.record, key, is_named=name is not None)

    def gate(self, key: str) -> JobContext:
        """A skip passes down the whole chain of `needs`, to each job that tests no status."""
        job = self.jobs.get(key)
        if job is None:  # GitHub refuses the workflow
            return self.context.switched_off()
        if key not in self._gates:
            with self.reading.deeper(job.at):
                context = self._after_needed(key)
                if _tests_status(job):
                    context = self.context
                context = self._template_of(key).under_if(job.get("if"), context)
            context = gates.doubting_keys(self.workflow, _WORKFLOW_KEYS, context)
            self._gates[key] = gates.doubting_keys(job, _JOB_KEYS, context)
        return self._gates[key]

    def _after_needed(self, key: str) -> JobContext:
        context = self.context
        for earlier in gates.ancestors(key, self.needs):
            context = gates.behind_gate(self.gate(earlier), context)
        return context

    def _template_of(self, key: str) -> WorkflowTemplate:
        all_ran: bool | None = True
        if _tests_status(self.jobs[key]):
            all_ran = gates.passes(self._after_needed(key), self.context)
        status = placeholder("needs") if all_ran is None else _RESULTS[all_ran]
        return replace(self.template, status=status, of_needed=partial(self._of_needed, all_ran))

    def _of_needed(self, all_ran: bool | None, path: list[str]) -> Any:
        """A job's result or output. Its calls are its own, and not those of the job that asks."""
        if not path or path[0] not in self.jobs:
            return ...
        key, job = path[0], self.jobs[path[0]]
        has_run = all_ran or gates.passes(self.gate(key), self.context)
        if path[1:] == ["result"]:
            return ... if has_run is None else _RESULTS[has_run]
        self.reading.made_by(".".join(["needs", *path]), job.at)
        if not has_run or len(path) != 3 or job.get("outputs") is None:
            return ...
        if key not in self._outputs:
            self._outputs[key] = {}
            aliases = self.reading.aliases
            self._outputs[key] = self._job(JobRecord(self.reading), key, is_named=True)
            self.reading.aliases = aliases
        value = self._outputs[key].get(path[2])
        return ... if value is None or is_open(value) else value

    def _job(self, record: JobRecord, key: str, is_named: bool) -> dict[str, str]:
        """Reads a job, and returns its outputs."""
        job, template = self.jobs[key], replace(self._template_of(key), status="success")
        context = gates.own_gate(self.context, self.gate(key), is_named)
        context = context.placed(self.workflow.file, key, gates.ancestors(key, self.needs))
        if not is_named:
            context = context.named(key)
        record.include(job, context.decided_by(job.at))
        rows = _matrix(template, job)
        after = None if text(job.get("strategy", "max-parallel")) == "1" else ()
        outputs: dict[str, str] = {}
        for index, row in enumerate(rows):
            leg = context.placed(f"matrix of {key}", str(index), after)
            for key_of_values in ("strategy", "with"):
                leg = leg.decided_by(*[value.at for value in listed(job.get(key_of_values))])
            with self.reading.deeper(job.at):
                if job.get("uses"):
                    self._call(record, job, replace(template, matrix=row), leg)
                else:
                    outputs = self._steps(record, job, replace(template, matrix=row), leg)
        return outputs if len(rows) == 1 and context.off == self.context.off else {}

    def _steps(
        self, record: JobRecord, job: Yaml, template: WorkflowTemplate, context: JobContext
    ) -> dict[str, str]:
        for env in (self.workflow.get("env"), job.get("container", "env"), job.get("env")):
            if env:
                template, context = template.with_env(env, context.decided_by(env.at))
        set_by_steps = tuple(_WRITES_VARIABLE.findall(all_text(job)))
        steps = JobSteps(record, replace(template, set_by_steps=set_by_steps), start_workflow)
        steps.defaults = fields(self.workflow.get("defaults", "run"))
        steps.defaults |= fields(job.get("defaults", "run"))
        runner = template.fill(all_text(job.get("runs-on")), job.at).lower()
        if "windows" in runner:
            steps.default_shell = "pwsh"
        elif job.get("container"):
            steps.default_shell = "sh -e"
        knows_host = bool(_HOSTED_RUNNER.fullmatch(runner)) and not job.get("container")
        self.reading.aliases = {}
        steps.read(listed(job.get("steps")), structs.replace(context, knows_host=knows_host))
        return steps.template.variables(job.get("outputs"))

    def _call(
        self, record: JobRecord, job: Yaml, template: WorkflowTemplate, context: JobContext
    ) -> None:
        uses = job.fields()["uses"]
        path = local_path(uses.text, template.root)
        file = self.reading.find(context.path(path)) if path else None
        if file is None:
            read_remote(record, job, "workflow", template, context.elsewhere().decided_by(job.at))
            return
        called = load_documents(file)[0]
        record.understand(uses)
        record.include(job.get("with"), context, "inputs")
        passed = template.arguments(called.get("on", "workflow_call", "inputs"), job.get("with"))
        inner = WorkflowTemplate(self.reading, template.root, template.start, passed)
        is_callable = "workflow_call" in event_names(called)
        start_workflow(record, called, inner, context.switched_off_if(not is_callable))


def _tests_status(job: Yaml) -> bool:
    """Whether a job may run although one that it needs has not succeeded."""
    condition = text(job.get("if"))
    return bool(STATUS_CHECK.search(condition)) or ("success()" in condition and "||" in condition)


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
    for gone in dropped:
        rows = [row for row in rows if not _is_part(gone, row)]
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
