"""Kestra flows."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.expressions import as_text, is_open
from pytest_selectors.jobs.formats.kestra_tasks import TaskReader
from pytest_selectors.jobs.formats.kestra_template import FlowTemplate
from pytest_selectors.jobs.formats.scalars import all_text, fields, is_true, listed, text
from pytest_selectors.jobs.formats.template import described, worded
from pytest_selectors.jobs.formats.yaml_format import (
    JobText,
    YamlFormat,
    documents_nearby,
    own_gate,
)
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.support.yamlfile import Yaml

_NESTS = ("tasks", "then", "else", "cases", "defaults", "errors", "finally", "afterExecution")
_RUN_ALL_ONCE = {"Sequential", "Parallel", "WorkingDirectory", "Worker", "Dag", "AllowFailure"}
_RUN_ALL_ONCE |= {"LoopUntil", "WaitFor"}
_LOOPS = {"ForEach", "EachSequential", "EachParallel", "Loop"}


class KestraFlow(YamlFormat):
    """A file of flows. Each trigger is a job."""

    noun = "trigger or task"
    marks = (b"commands:",)
    links = (b"flowId:",)

    def fits(self) -> bool:
        return any(map(_is_flow, self.documents))

    def names(self) -> list[str]:
        found: list[str] = []
        for flow in self.documents:
            found += [*_triggers(flow), *_task_ids(flow), text(flow.get("id"))]
        return list(dict.fromkeys(filter(None, found)))

    def jobs(self) -> list[Declared]:
        found: list[Declared] = []
        for flow in self.documents:
            triggers = _triggers(flow)
            for name, trigger in triggers.items():
                is_on = not is_true(trigger.get("disabled")) and not is_true(flow.get("disabled"))
                when = _when(trigger)
                schedules = (Schedule(when, is_on),) if when else ()
                found.append(Declared(name, trigger.at.line, schedules))
            if not triggers:
                name_or_all = text(flow.get("id")) if self.documents[1:] else None
                found.append(Declared(name_or_all, flow.at.line))
        return found

    def follow(self, job_text: JobText, name: str | None) -> None:
        reading = job_text.reading
        for flow in self.documents:
            triggers = _triggers(flow)
            if name in triggers:
                if reading.schedule is None or reading.schedule.text == _when(triggers[name]):
                    _start(job_text, flow, triggers[name], is_named=True)
            elif name in _task_ids(flow):
                _FlowRun(job_text, flow, name).read({}, job_text.start)
            elif name in (None, text(flow.get("id"))):
                for trigger in triggers.values():
                    _start(job_text, flow, trigger, is_named=False)
                if not triggers:
                    _FlowRun(job_text, flow).read({}, job_text.start)


def _when(trigger: Yaml, seen: tuple[str, ...] = ()) -> str:
    """A trigger's cron, or the scheduled flow that it follows. Empty if it has neither."""
    for flow_id in _upstream_ids(trigger):
        file = Path(trigger.file)
        nearby = documents_nearby(file, flow_id, Reading({}, file)) if flow_id not in seen else ()
        for flow in nearby:
            if text(flow.get("id")) != flow_id or is_true(flow.get("disabled")):
                continue
            for other in _triggers(flow).values():
                if not is_true(other.get("disabled")) and _when(other, (*seen, flow_id)):
                    return f"after {flow_id}"
    return text(trigger.get("cron"))


def _upstream_ids(trigger: Yaml) -> list[str]:
    return [value.text for keys, value in trigger.walk() if keys[-1:] == ("flowId",)]


def _start(job_text: JobText, flow: Yaml, trigger: Yaml, is_named: bool) -> None:
    outside = job_text.start
    state = outside.switched_off_if(is_true(trigger.get("disabled")))
    has_schedule = any(other.get("cron") for other in _triggers(flow).values())
    if has_schedule and not trigger.get("cron"):
        state = state.when(worded(f"the trigger {text(trigger.get('id'))} fires"))
    if _upstream_ids(trigger) and "SUCCESS" not in all_text(trigger):
        state = state.when(
            worded("the flow before it ends in the state that the trigger waits for")
        )
    for condition in listed(trigger.get("conditions")) + listed(trigger.get("when")):
        if "{{" in all_text(condition):  # the others only thin out the calendar
            state = state.when(described(condition))
    state = own_gate(outside, state, job_text.reading, is_named)
    template = FlowTemplate(job_text.reading, flow, {})
    passed = {name: template.data(value) for name, value in fields(trigger.get("inputs")).items()}
    job_text.include(trigger, state)
    _FlowRun(job_text, flow).read(passed, state)


class _FlowRun:
    """One execution of a flow, or of the task in it that is named `only`."""

    def __init__(self, job_text: JobText, flow: Yaml, only: str | None = None) -> None:
        self.job_text = job_text
        self.reading = job_text.reading
        self.flow = flow
        self.only = only
        self.is_inside = only is None

    def read(self, passed: dict[str, Any], state: JobContext) -> None:
        state = state.switched_off_if(is_true(self.flow.get("disabled")))
        if self.only is None:
            left_out = ("triggers", "pluginDefaults", "taskDefaults", *_NESTS)
            self.job_text.include_others(self.flow, state, *left_out)
        template = FlowTemplate(self.reading, self.flow, passed)
        self._tasks(self.flow.get("tasks"), template, state)
        self._handlers(self.flow, template, state)

    def _tasks(self, tasks: Yaml | None, template: FlowTemplate, state: JobContext) -> JobContext:
        """Reads tasks in turn, and returns the state for whatever follows them."""
        for entry in listed(tasks):
            with self.reading.deeper(entry.at):
                task = _with_defaults(entry.get("task") or entry, self.flow)
                state = self._task(task, template, state)
        return state

    def _task(self, task: Yaml, template: FlowTemplate, before: JobContext) -> JobContext:
        name, kind = text(task.get("id")), text(task.get("type")).rpartition(".")[2]
        state = before.named(name).switched_off_if(is_true(task.get("disabled")))
        gate = task.get("runIf") or task.get("when")
        if gate:
            state = state.only_if(template.decide(gate), described(gate))
        was_inside = self.is_inside
        if not was_inside and name == self.only:
            self.is_inside = True
            state = replace(state, conditions=frozenset())

        reader = TaskReader(self.job_text, task, template)
        is_flowable = any(task.get(key) for key in _NESTS)
        if self.is_inside or is_flowable or kind == "Setup":
            state = reader.with_files(state)
        if self.is_inside:
            self.job_text.include_others(task, state, *_NESTS)
            if task.get("flowId") and kind in ("Subflow", "Flow", "ForEachItem"):
                self._subflow(task, kind, template, state)
            else:
                reader.read(state)
        exits = self._branches(task, kind, template, state) or kind == "Exit"
        self._handlers(task, template, state)
        self.is_inside = was_inside

        if state.off > before.off:
            return before
        if exits:
            return before.when(worded("the flow does not exit before it"))
        return replace(before, profiles=state.profiles) if kind == "Setup" else before

    def _branches(self, task: Yaml, kind: str, template: FlowTemplate, state: JobContext) -> bool:
        """Reads the tasks inside one, and says whether they may end the flow."""
        branches: list[tuple[Yaml | None, FlowTemplate, JobContext]] = []
        condition = task.get("condition")
        if condition and (task.get("then") or task.get("else")):
            holds = template.decide(condition)
            for key, wanted in (("then", True), ("else", False)):
                if holds is None:
                    branch = state.when(replace(described(condition), holds=wanted))
                else:
                    branch = state.switched_off_if(holds != wanted)
                branches.append((task.get(key), template, branch))
        elif task.get("cases"):
            for tasks, branch in _cases(task, template, state):
                branches.append((tasks, template, branch))
        elif kind in _LOOPS:
            for value in _loop_values(task, template):
                known = {"taskrun.value": value, "item.value": value}
                turn = state.when(described(task.fields()["type"])) if is_open(value) else state
                branches.append((task.get("tasks"), template.within(known), turn))
        else:
            if kind not in _RUN_ALL_ONCE:
                state = state.when(worded(f"the task {text(task.get('id'))} runs its tasks"))
            for key in ("tasks", "then", "else", "defaults"):
                branches.append((task.get(key), template, state))
        ends = [self._tasks(*branch).conditions - branch[2].conditions for branch in branches]
        return any(ends)

    def _handlers(self, holder: Yaml, template: FlowTemplate, state: JobContext) -> None:
        self._tasks(holder.get("errors"), template, state.when(FAILED))
        self._tasks(holder.get("finally"), template, state)
        self._tasks(holder.get("afterExecution"), template, state)

    def _subflow(self, task: Yaml, kind: str, template: FlowTemplate, state: JobContext) -> None:
        namespace, flow_id = map(template.render, map(task.get, ("namespace", "flowId")))
        flows = []
        for flow in documents_nearby(Path(self.flow.file), flow_id, self.reading):
            if text(flow.get("namespace")) == namespace and text(flow.get("id")) == flow_id:
                flows.append(flow)
        if len(flows) != 1:
            written = task.fields()["flowId"]
            self.job_text.out_of_sight(written, f"the subflow {written.text}", state)
            return
        inputs = fields(task.get("inputs"))
        passed = {name: template.data(value) for name, value in inputs.items()}
        inner = state.elsewhere()
        if kind == "ForEachItem":
            inner = inner.when(worded(f"the task {text(task.get('id'))} has items"))
        self.job_text.mention(Path(flows[0].file))
        _FlowRun(self.job_text, flows[0]).read(passed, inner)


def _cases(
    task: Yaml, template: FlowTemplate, state: JobContext
) -> Iterator[tuple[Yaml | None, JobContext]]:
    cases, written = fields(task.get("cases")), task.get("value") or task
    value = template.render(task.get("value"))
    chosen = value if value in cases else None
    for case, tasks in [*cases.items(), (None, task.get("defaults"))]:
        if is_open(value):
            yield tasks, state.when(worded(f"{described(written).words}, takes this case"))
        else:
            yield tasks, state.switched_off_if(case != chosen)


def _loop_values(task: Yaml, template: FlowTemplate) -> list[str]:
    written = task.get("values") or task.get("value")
    values = template.data(written) if written else None
    if isinstance(values, str) and not is_open(values):
        with suppress(ValueError, RecursionError):
            values = json.loads(values)
    if isinstance(values, list):
        return [as_text(value) for value in values]
    return [template.reading.value_or_placeholder("taskrun.value")]


def _with_defaults(task: Yaml, flow: Yaml) -> Yaml:
    """Of plain defaults the first wins, under the task's own values. A forced one wins over all."""
    kind, reference = text(task.get("type")), text(task.get("pluginDefaultsRef"))
    for entry in listed(flow.get("pluginDefaults")) + listed(flow.get("taskDefaults")):
        values, is_forced = entry.get("values"), is_true(entry.get("forced"))
        if values is None or not kind.startswith(text(entry.get("type"))):
            continue
        if is_forced and text(entry.get("ref")) in ("", reference):
            task = _merged(task, values, task)
        elif text(entry.get("ref")) == reference:
            task = _merged(values, task, task)
    return task


def _merged(weak: Yaml, strong: Yaml, place: Yaml) -> Yaml:
    """Mappings merge key by key, and lists are joined."""
    node = copy.copy(place.node)
    if weak.is_list and strong.is_list:
        node.value = weak.node.value + strong.node.value
    elif weak.is_mapping and strong.is_mapping:
        pairs = {key.text: (key.node, value) for key, value in weak.pairs()}
        for key, value in strong.pairs():
            if key.text in pairs:
                value = _merged(pairs[key.text][1], value, value)
            pairs[key.text] = key.node, value
        node.value = [(key, value.node) for key, value in pairs.values()]
    else:
        return weak if strong.is_null else strong
    return Yaml(place.file, node)


def _is_flow(document: Yaml) -> bool:
    return {"id", "namespace", "tasks"} <= document.fields().keys()


def _triggers(flow: Yaml) -> dict[str, Yaml]:
    return {text(trigger.get("id")): trigger for trigger in listed(flow.get("triggers"))}


def _task_ids(flow: Yaml) -> list[str]:
    found = []
    for keys, value in flow.walk():
        if keys and keys[0] in _NESTS and value.get("type") and value.get("id"):
            found.append(text(value.get("id")))
    return found
