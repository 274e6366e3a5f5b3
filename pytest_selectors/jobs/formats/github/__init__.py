"""GitHub Actions. `starts` says what starts a workflow, `run` reads its jobs, `steps` theirs."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.jobs.calls import Call, Declared
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.common.gates import one_named
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import fields, key_lines, listed, text
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat
from pytest_selectors.jobs.formats.github import dispatches, starts
from pytest_selectors.jobs.formats.github.run import WorkflowRun, start_workflow
from pytest_selectors.jobs.formats.github.starters import scheduled_dispatches
from pytest_selectors.jobs.formats.github.steps import JobSteps
from pytest_selectors.jobs.formats.github.template import OF_START, WorkflowTemplate
from pytest_selectors.jobs.schedule import Event
from pytest_selectors.support.yamlfile import Yaml


class Workflow(YamlFormat):
    """A workflow, whose jobs go by their ids."""

    marks = (b"run:", b"uses:")
    links = dispatches.MARKS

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
        workflow = self.documents[0]
        sent = scheduled_dispatches(workflow, self.declaring, _root(self.file, self.declaring))
        schedules = (*starts.schedules(workflow), *dict.fromkeys(one.schedule for one in sent))
        runs = self._runs(JobRecord(Reading({}, self.file)))
        found = []
        for name, line in key_lines(workflow.get("jobs")).items():
            events: set[Event] = set()
            for run in runs:
                if run.template.start.events and not run.gate(name).off:
                    events |= run.template.start.events
            found.append(Declared(name, line, schedules, frozenset(events)))
        return found

    def is_fragment(self, name: str | None) -> bool:
        return starts.event_names(self.documents[0]) == ["workflow_call"]

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        if self._follow_dispatches(record, name):
            return
        runs = self._runs(record)
        if name is not None:  # it is taken to run, so it is started in a way that lets it
            runs = [run for run in runs if not run.gate(name).off] or runs
        if record.reading.events:
            runs = [run for run in runs if run.template.start.events] or runs
        ways = [f"the workflow starts on {run.template.start}" for run in runs]
        for run, case in zip(runs, one_named(ways, runs[0].context), strict=True):
            WorkflowRun(record, run.workflow, run.template, case).read(name)
        if len(runs) > 1:
            record.calls = [_without_start(call, record.reading) for call in record.calls]
        for extra in self.documents[1:]:
            record.include(extra, context)

    def _follow_dispatches(self, record: JobRecord, name: str | None) -> bool:
        """Reads the runs that another workflow's schedule starts, if the reading is for one."""
        reading, workflow = record.reading, self.documents[0]
        if reading.schedule is None or not reading.schedule.started_by:
            return False
        root = reading.root = _root(self.file, reading)
        sent = scheduled_dispatches(workflow, reading, root)
        sent = [one for one in sent if one.schedule.text == reading.schedule.text]
        for one in sent:
            context = JobContext(reading, one.conditions, folder=root)
            template = WorkflowTemplate(reading, root, one.start)
            WorkflowRun(record, workflow, template, context).read(name)
        return bool(sent)

    def _runs(self, record: JobRecord) -> list[WorkflowRun]:
        """A run for each way in which the workflow starts."""
        reading, workflow = record.reading, self.documents[0]
        root = reading.root = _root(self.file, reading)
        runs = []
        for start in starts.starts(reading, workflow):
            template = WorkflowTemplate(reading, root, start)
            runs.append(WorkflowRun(record, workflow, template, JobContext(reading, folder=root)))
        return runs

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

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        reading, action = record.reading, self.documents[0]
        root = reading.root = _root(self.file, reading)
        start = starts.Start(None, inputs=starts.defaults(reading, action.get("inputs")))
        steps = JobSteps(record, WorkflowTemplate(reading, root, start), start_workflow)
        steps.action(action, replace(context, folder=root))


def _root(file: Path, reading: Reading) -> Path:
    for folder in file.parents:
        if folder.name == ".github":
            return folder.parent
    return reading.root or file.parent


def _without_start(call: Call, reading: Reading) -> Call:
    """So that a command that is the same however the workflow starts is one call."""
    if call.command is None:
        return call
    env = dict(call.command.env)
    for name in OF_START:
        if name not in reading.values:
            env.pop(name, None)
    return replace(call, command=replace(call.command, env=env))
