"""One execution of a Kestra flow: its sequences, branches, loops and subflows."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from pytest_selectors.jobs.conditions import FAILED, opposite
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.expressions import as_text, is_open
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import (
    fields,
    identity,
    is_false,
    listed,
    text,
    texts,
)
from pytest_selectors.jobs.formats.common.yaml_format import documents_nearby
from pytest_selectors.jobs.formats.kestra.tasks import TASK_KEYS, TaskReader, with_defaults
from pytest_selectors.jobs.formats.kestra.template import FlowTemplate
from pytest_selectors.support.yamlfile import Yaml

NESTS = ("tasks", "then", "else", "cases", "defaults", "errors", "finally", "afterExecution")
_FLOW_KEYS = """
    id namespace description labels revision disabled inputs outputs variables triggers
    pluginDefaults taskDefaults concurrency retry sla workerGroup extend
""".split()
_FLOW_KEYS += NESTS
_CONTROL_KEYS = """
    condition value values concurrent concurrencyLimit checkFrequency failOnMaxReached namespace
    flowId inputs wait transmitFailed inheritLabels labels items batch restartBehavior
""".split()
_CONTROL_KEYS += NESTS
_IN_TURN = {"Sequential", "WorkingDirectory", "Worker", "AllowFailure", "LoopUntil", "WaitFor"}
_LOOPS = {"ForEach", "EachSequential", "EachParallel", "Loop"}

Branch = tuple[Yaml | None, FlowTemplate, JobContext]


class FlowRun:
    """One execution of a flow, or of the task in it that is named `only`."""

    def __init__(self, record: JobRecord, flow: Yaml, only: str | None = None) -> None:
        self.record = record
        self.reading = record.reading
        self.flow = flow
        self.only = only

    def read(self, passed: dict[str, Any], context: JobContext) -> None:
        context = gates.switch(self.flow.get("disabled"), context)
        context = gates.doubting_keys(self.flow, _FLOW_KEYS, context)
        if self.only is None:
            left_out = ("triggers", "pluginDefaults", "taskDefaults", *NESTS)
            self.record.include_others(self.flow, context, *left_out)
        template = FlowTemplate(self.reading, self.flow, passed)
        self._tasks(self.flow.get("tasks"), template, context.in_turn(identity(self.flow), 0))
        self._handlers(self.flow, template, context)

    def _tasks(
        self,
        tasks: Yaml | None,
        template: FlowTemplate,
        context: JobContext,
        manner: str = "in turn",
    ) -> JobContext:
        """Reads a list of tasks, and returns the context for whatever follows them."""
        entries = listed(tasks)
        waits_for = {}
        for entry in entries:
            waits_for[text((entry.get("task") or entry).get("id"))] = texts(entry.get("dependsOn"))
        for index, entry in enumerate(entries):
            task = with_defaults(entry.get("task") or entry, self.flow)
            placed = context.in_turn(identity(entries[0]), index)
            if manner == "side by side":
                name = text(task.get("id"))
                placed = context.placed(
                    identity(entries[0]), name, gates.ancestors(name, waits_for)
                )
            elif manner != "in turn":
                placed = context.placed(identity(entries[0]), str(index), after=None)
            with self.reading.deeper(entry.at):
                context = replace(self._task(task, template, placed), position=context.position)
        return context

    def _task(self, task: Yaml, template: FlowTemplate, before: JobContext) -> JobContext:
        name, kind = text(task.get("id")), text(task.get("type")).rpartition(".")[2]
        context = gates.switch(task.get("disabled"), before.named(name))
        gate = task.get("runIf") or task.get("when")
        if gate:
            context = context.only_if(template.decide(gate), gates.condition_at(gate, context))
        if name == self.only:
            context = replace(context, conditions=frozenset())
        is_wanted = self.only is None or self.only in context.steps
        is_flowable = any(task.get(key) for key in NESTS)
        is_subflow = task.get("flowId") and kind in ("Subflow", "Flow", "ForEachItem")
        if is_flowable or is_subflow:
            context = gates.doubting_keys(task, (*TASK_KEYS, *_CONTROL_KEYS), context)

        reader = TaskReader(self.record, task, template)
        if is_wanted or is_flowable or kind == "Setup":
            context = reader.with_files(context)
        if is_wanted:
            self.record.include_others(task, context.decided_by(task.at), *NESTS)
            if is_subflow:
                self._subflow(task, kind, template, context)
            else:
                reader.read(context.decided_by(task.at))
        may_stop = kind == "Exit" or (kind in ("Pause", "HumanTask") and _waits_for_person(task))
        inside = context.in_turn(identity(task), 0)
        for tasks, inner_template, inner in self._branches(task, kind, template, inside):
            end = self._tasks(tasks, inner_template, inner, _manner(task, kind))
            may_stop = may_stop or end.conditions != inner.conditions
        self._handlers(task, template, context)

        if context.off > before.off:
            return before
        if may_stop:
            return gates.doubt(task, before, f"the flow goes on after {name}")
        return replace(before, profiles=context.profiles) if kind == "Setup" else before

    def _branches(
        self, task: Yaml, kind: str, template: FlowTemplate, context: JobContext
    ) -> list[Branch]:
        condition = task.get("condition")
        if condition and (task.get("then") or task.get("else")):
            verdict, question = template.decide(condition), gates.condition_at(condition, context)
            otherwise = context.only_if(opposite(verdict), question.negated())
            then = context.only_if(verdict, question)
            return [(task.get("then"), template, then), (task.get("else"), template, otherwise)]
        if task.get("cases"):
            return _cases(task, template, context)
        if kind in _LOOPS:
            return _turns(task, kind, template, context)
        if kind not in {*_IN_TURN, "Parallel", "Dag"}:
            words = f"the task {text(task.get('id'))} runs its tasks"
            context = gates.doubt(task, context, words)
        return [(task.get(key), template, context) for key in ("tasks", "then", "else", "defaults")]

    def _handlers(self, holder: Yaml, template: FlowTemplate, context: JobContext) -> None:
        for index, key in enumerate(("errors", "finally", "afterExecution"), 1):
            inner = context.when(FAILED) if key == "errors" else context
            self._tasks(holder.get(key), template, inner.in_turn(identity(holder), index))

    def _subflow(self, task: Yaml, kind: str, template: FlowTemplate, context: JobContext) -> None:
        namespace, flow_id = map(template.render, map(task.get, ("namespace", "flowId")))
        flows = []
        for flow in documents_nearby(self.flow.file, flow_id):
            if text(flow.get("namespace")) == namespace and text(flow.get("id")) == flow_id:
                flows.append(flow)
        if len(flows) != 1 or task.get("revision"):
            written = task.fields()["flowId"]
            self.record.not_in_repository(written, f"the subflow {written.text}", context)
            return
        passed = {name: template.data(value) for name, value in fields(task.get("inputs")).items()}
        inner = context.elsewhere()
        if is_false(task.get("wait")):
            inner = gates.detached(task, inner)
        if kind == "ForEachItem":
            words = f"the task {text(task.get('id'))} has items"
            inner = gates.doubt(task, inner, words)
        self.record.mention(flows[0].file)
        FlowRun(self.record, flows[0]).read(passed, inner)


def _manner(task: Yaml, kind: str) -> str:
    """How a task runs those inside it."""
    if kind in ("Parallel", "Dag", "EachParallel"):
        return "unknown" if text(task.get("concurrent")) == "1" else "side by side"
    return "in turn" if kind in _IN_TURN | _LOOPS or not task.get("tasks") else "unknown"


def _waits_for_person(task: Yaml) -> bool:
    ends_itself = task.get("delay") or task.get("pauseDuration")
    return not ends_itself or text(task.get("behavior")) in ("CANCEL", "FAIL")


def _cases(task: Yaml, template: FlowTemplate, context: JobContext) -> list[Branch]:
    cases, value = fields(task.get("cases")), template.render(task.get("value"))
    every = [*cases.values(), task.get("defaults")]
    if is_open(value):
        conditions = []
        for case, tasks in [*cases.items(), ("", task)]:
            words = f"the task {text(task.get('id'))} takes the case {case}"
            conditions.append(gates.condition_at(tasks, context, words))
        contexts = gates.one_of(conditions, context)
    else:
        contexts = [context.switched_off_if(case != value) for case in cases]
        contexts.append(context.switched_off_if(value in cases))
    return [(tasks, template, case) for tasks, case in zip(every, contexts, strict=True)]


def _turns(task: Yaml, kind: str, template: FlowTemplate, context: JobContext) -> list[Branch]:
    written = task.get("values") or task.get("value")
    values = template.data(written) if written else None
    if isinstance(values, str) and not is_open(values):
        with suppress(ValueError, RecursionError):
            values = json.loads(values)
    if not isinstance(values, list):
        values = [template.reading.value_or_placeholder("taskrun.value")]
        words = f"the task {text(task.get('id'))} has values"
        context = gates.doubt(task, context, words)
    is_parallel = kind == "EachParallel" or text(task.get("concurrencyLimit")) not in ("", "1")
    branches: list[Branch] = []
    for index, value in enumerate(map(as_text, values)):
        turn = context.in_turn(f"turns {identity(task)}", index)
        if is_parallel:
            turn = context.placed(f"turns {identity(task)}", str(index))
        known = {"taskrun.value": value, "item.value": value}
        branches.append((task.get("tasks"), template.within(known), turn))
    return branches
