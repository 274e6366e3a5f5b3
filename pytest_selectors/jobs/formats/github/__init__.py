"""GitHub Actions. `starts` and `scheduled` say what starts a workflow, and `run` reads its jobs."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.jobs.calls import Call, Declared
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.common.gates import one_named
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import in_environments, is_started_by
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat, root_of
from pytest_selectors.jobs.formats.github import dispatches, starts
from pytest_selectors.jobs.formats.github.run import WorkflowRun, read_dispatched
from pytest_selectors.jobs.formats.github.scheduled import scheduled_starts
from pytest_selectors.jobs.formats.github.steps import JobSteps
from pytest_selectors.jobs.formats.github.template import OF_START, WorkflowTemplate
from pytest_selectors.jobs.schedule import Event


class Workflow(YamlFormat):
    """A workflow, whose jobs go by their ids."""

    marks = (b"run:", b"uses:")
    links = dispatches.MARKS

    def fits(self) -> bool:
        for job in self.document["jobs"].by_key.values():
            if self.document["on"] or job["runs-on"]:
                return True
            if any(step["run"].text for step in job["steps"].listed):
                return not self.document["version"]  # CircleCI's have one
        return False

    def names(self) -> list[str]:
        return list(self.document["jobs"].by_key)

    def jobs(self) -> list[Declared]:
        scheduled = scheduled_starts(self.document, _rooted(self.declaring, self.file))
        record = JobRecord(_rooted(Reading({}, self.file), self.file))
        runs = self._runs_on_events(record)
        found = []
        for name, job in self.document["jobs"].by_key.items():
            events: set[Event] = set()
            for run in runs:
                if run.template.start.events and not run.gate(name).off:
                    events |= run.template.start.events
            environments = []
            for _, start in scheduled:
                environments += WorkflowRun.on(start, self.document, record).environments(name)
            schedules = in_environments(dict(scheduled), environments)
            found.append(Declared(name, job.key_line, schedules, frozenset(events)))
        return found

    def is_fragment(self, name: str | None) -> bool:
        return starts.event_names(self.document) == ["workflow_call"]

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        reading = _rooted(record.reading, self.file)
        for extra in self.documents[1:]:
            record.include(extra, context)
        if reading.schedule:
            for schedule, start in scheduled_starts(self.document, reading):
                if is_started_by(reading, [schedule]):
                    WorkflowRun.on(start, self.document, record).read(name)
            read_dispatched(record)
            return
        runs = self._runs_on_events(record)
        if name is not None:  # it is taken to run, so it is started in a way that lets it
            runs = [run for run in runs if not run.gate(name).off] or runs
        if reading.events:
            runs = [run for run in runs if run.template.start.events] or runs
        ways = [run.template.start for run in runs]
        for start, case in one_named(ways, "the workflow starts on", context):
            start = replace(start, conditions=case.conditions)
            WorkflowRun.on(start, self.document, record).read(name)
        read_dispatched(record)
        if len(runs) > 1:
            record.calls = [_without_start(call, reading) for call in record.calls]

    def _runs_on_events(self, record: JobRecord) -> list[WorkflowRun]:
        every = starts.on_events(record.reading, self.document)
        return [WorkflowRun.on(start, self.document, record) for start in every]


class LocalAction(YamlFormat):
    """An action.yml on its own, with the defaults of its inputs."""

    def fits(self) -> bool:
        return self.file.stem == "action" and bool(self.document["runs"])

    def names(self) -> list[str]:
        return []

    def is_fragment(self, name: str | None) -> bool:
        return True

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        reading = _rooted(record.reading, self.file)
        start = starts.Start(None, inputs=starts.inputs(reading, self.document["inputs"], {}))
        steps = JobSteps(record, WorkflowTemplate(reading, start))
        steps.action(self.document, replace(context, folder=reading.root))
        read_dispatched(record)


def _rooted(reading: Reading, file: Path) -> Reading:
    above = [folder.parent for folder in file.parents if folder.name == ".github"]
    reading.root = above[0] if above else root_of(file)
    return reading


def _without_start(call: Call, reading: Reading) -> Call:
    """So that a command that is the same however the workflow starts is one call."""
    if call.command is None:
        return call
    env = dict(call.command.env)
    for name in set(OF_START) - reading.values.keys():
        env.pop(name, None)
    return replace(call, command=replace(call.command, env=env))
