"""Kestra. `triggers` says what starts a flow, `run` follows its control, `tasks` its commands."""

from __future__ import annotations

from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import is_started_by
from pytest_selectors.jobs.formats.common.values import fields, text
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat
from pytest_selectors.jobs.formats.kestra import triggers
from pytest_selectors.jobs.formats.kestra.run import NESTS, FlowRun
from pytest_selectors.jobs.formats.kestra.template import FlowTemplate
from pytest_selectors.support.yamlfile import Yaml


class KestraFlow(YamlFormat):
    """A file of flows. Each trigger is a job."""

    noun = "trigger or task"
    marks = (b"commands:",)
    links = (b"flowId:",)

    def fits(self) -> bool:
        return any({"id", "namespace", "tasks"} <= flow.fields().keys() for flow in self.documents)

    def names(self) -> list[str]:
        found: list[str] = []
        for flow in self.documents:
            found += [*triggers.of(flow), *_task_ids(flow), text(flow.get("id"))]
        return list(dict.fromkeys(filter(None, found)))

    def jobs(self) -> list[Declared]:
        found: list[Declared] = []
        for flow in self.documents:
            for name, trigger in triggers.of(flow).items():
                schedules = tuple(triggers.schedules(flow, trigger))
                found.append(Declared(name, trigger.at.line, schedules))
            if not triggers.of(flow):
                name_or_all = text(flow.get("id")) if self.documents[1:] else None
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
            elif name in (None, text(flow.get("id"))):
                for trigger in own.values():
                    _start(record, flow, trigger, context, is_named=False)
                if not own:
                    FlowRun(record, flow).read({}, context)


def _start(
    record: JobRecord, flow: Yaml, trigger: Yaml, outside: JobContext, is_named: bool
) -> None:
    context = gates.own_gate(outside, triggers.gate(flow, trigger, outside), is_named)
    context = context.placed(f"{flow.file} {text(flow.get('id'))} {text(trigger.get('id'))}", "")
    template = FlowTemplate(record.reading, flow, {})
    passed = {name: template.data(value) for name, value in fields(trigger.get("inputs")).items()}
    record.include(trigger, context)
    FlowRun(record, flow).read(passed, context)


def _task_ids(flow: Yaml) -> list[str]:
    found = []
    for keys, value in flow.walk():
        if keys and keys[0] in NESTS and value.get("type") and value.get("id"):
            found.append(text(value.get("id")))
    return found
