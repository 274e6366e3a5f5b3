"""The jobs of one run of a workflow: whether each runs, in which order, and on what runner."""

from __future__ import annotations

import re
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.expressions import as_text, is_open
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.template import set_by
from pytest_selectors.jobs.formats.common.values import JobYaml, combinations, merged
from pytest_selectors.jobs.formats.common.yaml_format import load_documents
from pytest_selectors.jobs.formats.github.actions import local_path, read_remote
from pytest_selectors.jobs.formats.github.starts import Start, event_names, if_accepted
from pytest_selectors.jobs.formats.github.steps import JobSteps
from pytest_selectors.jobs.formats.github.template import STATUS_CHECK, WorkflowTemplate
from pytest_selectors.model.placeholder import placeholder

_WORKFLOW_KEYS = "name run-name on env defaults concurrency permissions cache-mode jobs".split()
_JOB_KEYS = """
    name needs if runs-on container services environment env defaults steps outputs strategy uses
    with secrets permissions concurrency timeout-minutes continue-on-error snapshot cache-mode
""".split()
_HOSTED_RUNNER = re.compile(r"(ubuntu|windows|macos)-(latest|slim|[\d.]+)(-(arm|intel|x?large))?")
_WRITES_VARIABLE = re.compile(r"""echo +["']?(\w+)=[^$\n]*>> *"?\$\{?GITHUB_ENV""")
_RESULTS = {True: "success", False: "skipped"}
_ONLY_ECHO = re.compile(r"echo [^\n;&|>]*\n?")
_NAMED_FOR_APPROVAL = re.compile(r"(?i)approv|manual|(?<![a-z])gated?\b")


def read_dispatched(record: JobRecord) -> None:
    """Reads the workflows that the steps in a record start, and those that their steps do."""
    for one in record.dispatches:  # which grows
        template = WorkflowTemplate(record.reading, one.start)
        record.mention(one.workflow.file)
        WorkflowRun(record, one.workflow, template, one.context.elsewhere()).read(None)


class WorkflowRun:
    """One run of a workflow, started by an event or by another workflow."""

    def __init__(
        self, record: JobRecord, workflow: JobYaml, template: WorkflowTemplate, context: JobContext
    ) -> None:
        self.record = record
        self.reading = record.reading
        self.workflow = workflow
        self.template = template
        self.context = structs.replace(context, folder=template.root)
        self.jobs = workflow["jobs"].by_key
        self.needs = {key: job["needs"].texts for key, job in self.jobs.items()}
        self._gates: dict[str, JobContext] = {}
        self._successes: dict[str, JobContext] = {}
        self._outputs: dict[str, dict[str, str]] = {}

    @classmethod
    def on(cls, start: Start, workflow: JobYaml, record: JobRecord) -> WorkflowRun:
        context = JobContext(record.reading, start.conditions)
        return cls(record, workflow, WorkflowTemplate(record.reading, start), context)

    def read(self, name: str | None) -> None:
        self.record.include_others(self.workflow, self.context, "jobs", "run-name")
        for key in self.jobs:
            if name in (None, key):
                self._job(key, is_named=name is not None)

    def environments(self, *names: str) -> list[str]:
        """Those of some jobs, of the jobs that they need, and of the workflows that these call."""
        template, found = replace(self.template, matrix=placeholder("matrix")), []
        for key in gates.ancestors("", self.needs | {"": list(names)}):
            job = self.workflow["jobs"][key]
            found.append(template.fill(_environment(job), job.at))
            with suppress(SelectorsError), self.reading.deeper(job.at):  # the job reports it
                called = self._called(job, template, self.context)
                if called:
                    found += called.environments(*called.jobs)
        return found

    def surely_succeeds(self) -> bool:
        """Not if it may skip all its jobs, or wait for an approval."""
        if any(_waits_for_approval(key, job) for key, job in self.jobs.items()):
            return False
        with suppress(SelectorsError):  # which its own jobs report
            verdicts = (gates.passes(self.gate(key), self.context) for key in self.jobs)
            return not self.jobs or any(verdicts)
        return False

    def gate(self, key: str) -> JobContext:
        """A skip passes down the whole chain of `needs`, to each job that tests no status."""
        job = self.workflow["jobs"][key]
        if not job:  # GitHub refuses the workflow
            return self.context.switched_off()
        if key not in self._gates:
            with self.reading.deeper(job.at):
                context = self.context if _tests_status(job) else self._after_needed(key)
                context = self._template_of(key).under_if(job["if"], context)
            if _waits_for_approval(key, job):
                context = gates.doubt(job["environment"], context, f"the job {key} is approved")
            context = gates.doubting_keys(self.workflow, _WORKFLOW_KEYS, context)
            self._gates[key] = gates.doubting_keys(job, _JOB_KEYS, context)
        return self._gates[key]

    def _success_of(self, key: str) -> JobContext:
        """A job's gate, and what may keep the workflow that it calls from succeeding."""
        if key not in self._successes:
            job, gate = self.workflow["jobs"][key], self.gate(key)
            called = self._called(job, self.template, self.context)
            if called and gate.off == self.context.off and not called.surely_succeeds():
                gate = gates.doubt(job, gate, f"the job {key} runs")
            self._successes[key] = gate
        return self._successes[key]

    def _after_needed(self, key: str) -> JobContext:
        context = self.context
        for earlier in gates.ancestors(key, self.needs):
            context = gates.behind_gate(self._success_of(earlier), context)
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
        has_run = all_ran or gates.passes(self._success_of(key), self.context)
        if path[1:] == ["result"]:
            return ... if has_run is None else _RESULTS[has_run]
        self.reading.made_by(".".join(["needs", *path]), job.at)
        if not has_run or len(path) != 3 or not job["outputs"]:
            return ...
        if key not in self._outputs:
            self._outputs[key] = {}
            apart = copy(self)
            apart.record = JobRecord(self.reading)
            self._outputs[key] = apart._job(key, is_named=True)
        value = self._outputs[key].get(path[2])
        return ... if value is None or is_open(value) else value

    def _job(self, key: str, is_named: bool) -> dict[str, str]:
        """Reads a job, and returns its outputs."""
        job, template = self.jobs[key], replace(self._template_of(key), status="success")
        context = gates.own_gate(self.context, self.gate(key), is_named)
        context = context.placed(self.workflow.file, key, gates.ancestors(key, self.needs))
        context = context.named("" if is_named else key)
        self.record.include(job, context.decided_by(job.at))
        context = context.decided_by(*[one.at for one in job.listed_under("strategy", "with")])
        rows = _matrix(template, job)
        after = None if job["strategy"]["max-parallel"].text == "1" else ()
        outputs: dict[str, str] = {}
        for index, row in enumerate(rows):
            leg = context.placed(f"matrix of {key}", str(index), after)
            with self.reading.deeper(job.at), self.record.on_another_machine():
                if job["uses"]:
                    self._call(job, replace(template, matrix=row), leg)
                else:
                    outputs = self._steps(job, replace(template, matrix=row), leg)
        return outputs if len(rows) == 1 and context.off == self.context.off else {}

    def _steps(
        self, job: JobYaml, template: WorkflowTemplate, context: JobContext
    ) -> dict[str, str]:
        for env in filter(None, [self.workflow["env"], job["container"]["env"], job["env"]]):
            template, context = template.with_env(env, context.decided_by(env.at))
        options = job["container"]["options"]
        context = set_by(options, re.findall(r"(?:-e|--env)[ =]\W?(\w+)", options.text), context)
        set_by_steps = tuple(_WRITES_VARIABLE.findall(job.all_text))
        template = replace(template, set_by_steps=set_by_steps, step_outputs={})
        defaults = merged(self.workflow["defaults"], job["defaults"])["run"]
        steps = JobSteps(self.record, template, defaults)
        runner = template.fill(job["runs-on"].all_text, job.at).lower()
        if "windows" in runner:
            steps.default_shell = "pwsh"
        elif job["container"]:
            steps.default_shell = "sh -e"
        knows_host = bool(_HOSTED_RUNNER.fullmatch(runner)) and not job["container"]
        steps.read(job["steps"], structs.replace(context, knows_host=knows_host))
        return template.variables(job["outputs"])

    def _call(self, job: JobYaml, template: WorkflowTemplate, context: JobContext) -> None:
        called = self._called(job, template, context)
        if called is None:
            read_remote(
                self.record, job, "workflow", template, context.elsewhere().decided_by(job.at)
            )
            return
        self.record.understand(job["uses"])
        self.record.include(job["with"], context, "inputs")
        self.record.mention(called.workflow.file)
        called.read(None)

    def _called(
        self, job: JobYaml, template: WorkflowTemplate, context: JobContext
    ) -> WorkflowRun | None:
        """The run of the repository's workflow that a job uses."""
        path = local_path(job["uses"].text, template.root)
        file = self.reading.find(context.path(path)) if path else None
        if file is None:
            return None
        called = load_documents(file)[0]
        declared = called["on"]["workflow_call"]["inputs"]
        passed = template.passed_to(declared, job["with"])
        context = if_accepted(called, declared, job["with"].by_key, context)
        inner = context.elsewhere().switched_off_if("workflow_call" not in event_names(called))
        its_template = WorkflowTemplate(self.reading, template.start, passed)
        return WorkflowRun(self.record, called, its_template, inner)


def _environment(job: JobYaml) -> str:
    return job["environment"].text or job["environment"]["name"].text


def _waits_for_approval(key: str, job: JobYaml) -> bool:
    """Most environments only hold secrets. One that is named so, or runs nothing, holds the job."""
    if not job["environment"]:
        return False
    is_idle = all(_ONLY_ECHO.fullmatch(step["run"].text) for step in job["steps"].listed)
    return is_idle or bool(_NAMED_FOR_APPROVAL.search(f"{key} {_environment(job)}"))


def _tests_status(job: JobYaml) -> bool:
    """Whether a job may run although one that it needs has not succeeded."""
    condition = job["if"].text
    return bool(STATUS_CHECK.search(condition)) or ("success()" in condition and "||" in condition)


def _matrix(template: WorkflowTemplate, job: JobYaml) -> list[Any]:
    """The matrix's rows. One that is not known has a single row, which is a placeholder."""
    written = job["strategy"]["matrix"] if job["strategy"].is_mapping else job["strategy"]
    if not written:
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
