"""Kestra. `triggers` says what starts a flow, `run` follows its control, `tasks` its commands."""

from __future__ import annotations

from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import is_started_by
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat
from pytest_selectors.jobs.formats.kestra import triggers
from pytest_selectors.jobs.formats.kestra.run import NESTS, FlowRun
from pytest_selectors.jobs.formats.kestra.template import FlowTemplate


class KestraFlow(YamlFormat):
    """A file of flows. Each trigger is a job."""

    noun = "trigger or task"
    marks = (b"commands:",)
    links = (b"flowId:",)

    def fits(self) -> bool:
        return any(flow["id"] and flow["namespace"] and flow["tasks"] for flow in self.documents)

    def names(self) -> list[str]:
        found: list[str] = []
        for flow in self.documents:
            found += [*triggers.of(flow), *_task_ids(flow), flow["id"].text]
        return list(dict.fromkeys(filter(None, found)))

    def jobs(self) -> list[Declared]:
        found: list[Declared] = []
        for flow in self.documents:
            for name, trigger in triggers.of(flow).items():
                schedules = tuple(triggers.schedules(flow, trigger))
                found.append(Declared(name, trigger.at.line, schedules))
            if not triggers.of(flow):
                name_or_all = flow["id"].text if self.documents[1:] else None
                found.append(Declared(name_or_all, flow.at.line))
        return found

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        for flow in self.documents:
            own = triggers.of(flow)
            if name in own:
                if is_started_by(record.reading, triggers.schedules(flow, own[name])):
                    _start(record, flow, own[name], context, is_named=True)
            elif name in _task_ids(flow):
                FlowRun(record, flow, name).read({}, context)
            elif name in (None, flow["id"].text):
                for trigger in own.values():
                    _start(record, flow, trigger, context, is_named=False)
                if not own:
                    FlowRun(record, flow).read({}, context)


def _start(
    record: JobRecord, flow: JobYaml, trigger: JobYaml, outside: JobContext, is_named: bool
) -> None:
    context = gates.own_gate(outside, triggers.gate(flow, trigger, outside), is_named)
    context = context.placed(trigger.id, "")
    record.include(trigger, context)
    passed = FlowTemplate(record.reading, flow, {}).arguments(trigger["inputs"])
    FlowRun(record, flow).read(passed, context)


def _task_ids(flow: JobYaml) -> list[str]:
    tasks = [value for keys, value in flow.descendants() if keys and keys[0] in NESTS]
    return [task["id"].text for task in tasks if task["type"] and task["id"]]
