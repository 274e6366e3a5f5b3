"""One execution of a Kestra flow: its sequences, branches, loops and subflows."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pytest_selectors.jobs.conditions import FAILED, opposite
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.checkouts import other_code
from pytest_selectors.jobs.formats.common.expressions import as_text, is_open
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.common.yaml_format import documents_nearby
from pytest_selectors.jobs.formats.kestra.tasks import TASK_KEYS, TaskReader, with_defaults
from pytest_selectors.jobs.formats.kestra.template import FlowTemplate

NESTS = ["tasks", "then", "else", "cases", "defaults", "errors", "finally", "afterExecution"]
_FLOW_KEYS = """
    id namespace description labels revision disabled inputs outputs variables triggers
    pluginDefaults taskDefaults concurrency retry sla workerGroup extend
""".split()
_CONTROL_KEYS = """
    condition value values concurrent concurrencyLimit checkFrequency failOnMaxReached namespace
    flowId inputs wait transmitFailed inheritLabels labels items batch restartBehavior
""".split()
_IN_TURN = {"Sequential", "WorkingDirectory", "Worker", "AllowFailure", "LoopUntil", "WaitFor"}
_LOOPS = {"ForEach", "EachSequential", "EachParallel", "Loop"}
_SIDE_BY_SIDE = {"Parallel", "Dag", "EachParallel"}

Branch = tuple[JobYaml, FlowTemplate, JobContext]


@dataclass
class FlowRun:
    """One execution of a flow, or of the task in it that is named `only`."""

    record: JobRecord
    flow: JobYaml
    only: str | None = None

    def read(self, passed: dict[str, Any], context: JobContext) -> None:
        flow, template = self.flow, FlowTemplate(context.reading, self.flow, passed)
        context = gates.switch(flow["disabled"], context)
        context = gates.doubting_keys(flow, _FLOW_KEYS + NESTS, context)
        for one in flow["inputs"].listed:
            name = one.first_of("id", "name").text
            has_value = name in passed or one["defaults"] or one["required"].is_false
            if context.reading.schedule and not has_value:
                context = gates.doubt(one, context, f"it starts without its required input {name}")
        if self.only is None:
            left_out = ("triggers", "pluginDefaults", "taskDefaults", *NESTS)
            self.record.include_others(flow, context, *left_out)
        with self.record.on_another_machine():
            self._tasks(flow, flow["tasks"], template, context.in_turn(flow.id, 0))
            self._handlers(flow, template, context)

    def _tasks(
        self, holder: JobYaml, tasks: JobYaml, template: FlowTemplate, context: JobContext
    ) -> JobContext:
        """Reads a list of tasks, and returns the context for whatever follows them."""
        kind, waits_for = _kind(holder), {}
        for entry in tasks.listed:
            waits_for[(entry["task"] or entry)["id"].text] = entry["dependsOn"].texts
        for index, entry in enumerate(tasks.listed):
            task = with_defaults(entry["task"] or entry, self.flow)
            placed = context.placed(tasks.id, str(index), after=None)
            if tasks is not holder["tasks"] or kind in {"", *_IN_TURN, *_LOOPS} - _SIDE_BY_SIDE:
                placed = context.in_turn(tasks.id, index)
            elif kind in _SIDE_BY_SIDE and holder["concurrent"].text != "1":
                name = task["id"].text
                placed = context.placed(tasks.id, name, gates.ancestors(name, waits_for))
            with context.reading.deeper(entry.at):
                context = replace(self._task(task, template, placed), position=context.position)
        return context

    def _task(self, task: JobYaml, template: FlowTemplate, before: JobContext) -> JobContext:
        name, kind = task["id"].text, _kind(task)
        context = gates.switch(task["disabled"], before.named(name))
        for gate in task.listed_under("runIf", "when"):
            context = gates.decided(gate, template.holds(gate), context)
        if name == self.only:
            context = replace(context, conditions=frozenset())
        is_wanted = self.only is None or self.only in context.steps
        is_flowable = task.first_of(*NESTS)
        is_subflow = task["flowId"] and kind in ("Subflow", "Flow", "ForEachItem")
        if is_flowable or is_subflow:
            context = gates.doubting_keys(task, TASK_KEYS + _CONTROL_KEYS + NESTS, context)
        if ".git." in task["type"].text and kind.startswith(("Clone", "Sync")) and not context.off:
            self._note_checkout(task, template)

        reader = TaskReader(self.record, task, template)
        if is_wanted or is_flowable or kind == "Setup":
            context = reader.with_files(context)
        if is_wanted:
            self.record.include_others(task, context.decided_by(task.at), *NESTS)
            if is_subflow:
                self._subflow(task, template, context)
            else:
                reader.read(context.decided_by(task.at))
        may_stop = kind == "Exit" or (kind in ("Pause", "HumanTask") and _waits_for_person(task))
        for tasks, its_template, inner in _branches(task, template, context.in_turn(task.id, 0)):
            end = self._tasks(task, tasks, its_template, inner)
            may_stop = may_stop or end.conditions != inner.conditions
        self._handlers(task, template, context)

        if context.off > before.off:
            return before
        if may_stop:
            return gates.doubt(task, before, f"the flow goes on after {name}")
        return replace(before, profiles=context.profiles) if kind == "Setup" else before

    def _note_checkout(self, task: JobYaml, template: FlowTemplate) -> None:
        url, ref = map(template.render, (task["url"], task.first_of("commit", "tag", "branch")))
        if code := other_code(self.record.reading, task.at, url, ref):
            self.record.checkouts[Path(template.render(task["directory"]))] = code

    def _handlers(self, holder: JobYaml, template: FlowTemplate, context: JobContext) -> None:
        for index, key in enumerate(("errors", "finally", "afterExecution"), 1):
            inner = context.when(FAILED) if key == "errors" else context
            self._tasks(holder, holder[key], template, inner.in_turn(holder.id, index))

    def _subflow(self, task: JobYaml, template: FlowTemplate, context: JobContext) -> None:
        namespace, flow_id = template.render(task["namespace"]), template.render(task["flowId"])
        flows = []
        for flow in documents_nearby(self.flow.file, flow_id):
            if (flow["namespace"].text, flow["id"].text) == (namespace, flow_id):
                flows.append(flow)
        if len(flows) != 1 or task["revision"]:
            what = f"the subflow {task['flowId'].text}"
            self.record.not_in_repository(task["flowId"], what, context)
            return
        inner = context.elsewhere()
        if task["wait"].is_false:
            inner = gates.detached(task, inner)
        if _kind(task) == "ForEachItem":
            inner = gates.doubt(task, inner, f"the task {task['id'].text} has items")
        self.record.mention(flows[0].file)
        FlowRun(self.record, flows[0]).read(template.arguments(task["inputs"]), inner)


def _kind(task: JobYaml) -> str:
    return task["type"].text.rpartition(".")[2]


def _waits_for_person(task: JobYaml) -> bool:
    ends_itself = task.first_of("delay", "pauseDuration")
    return not ends_itself or task["behavior"].text in ("CANCEL", "FAIL")


def _branches(task: JobYaml, template: FlowTemplate, context: JobContext) -> list[Branch]:
    if task["condition"] and task.first_of("then", "else"):
        verdict = template.holds(task["condition"])
        question = gates.condition_at(task["condition"], context)
        then = context.only_if(verdict, question)
        otherwise = context.only_if(opposite(verdict), question.negated())
        return [(task["then"], template, then), (task["else"], template, otherwise)]
    if task["cases"]:
        return _cases(task, template, context)
    if _kind(task) in _LOOPS:
        return _turns(task, template, context)
    if _kind(task) not in _IN_TURN | _SIDE_BY_SIDE:
        context = gates.doubt(task, context, f"the task {task['id'].text} runs its tasks")
    return [(task[key], template, context) for key in ("tasks", "then", "else", "defaults")]


def _cases(task: JobYaml, template: FlowTemplate, context: JobContext) -> list[Branch]:
    cases, value = task["cases"].by_key, template.render(task["value"])
    if is_open(value):
        conditions = []
        for case, tasks in [*cases.items(), ("", task)]:
            words = f"the task {task['id'].text} takes the case {case}"
            conditions.append(gates.condition_at(tasks, context, words))
        contexts = gates.one_of(conditions, context)
    else:
        contexts = [context.switched_off_if(case != value) for case in cases]
        contexts.append(context.switched_off_if(value in cases))
    every = [*cases.values(), task["defaults"]]
    return [(tasks, template, case) for tasks, case in zip(every, contexts, strict=True)]


def _turns(task: JobYaml, template: FlowTemplate, context: JobContext) -> list[Branch]:
    values = template.data(task.first_of("values", "value"))
    if isinstance(values, str) and not is_open(values):
        with suppress(ValueError, RecursionError):
            values = json.loads(values)
    if not isinstance(values, list):
        values = [template.reading.value_or_placeholder("taskrun.value")]
        context = gates.doubt(task, context, f"the task {task['id'].text} has values")
    branches: list[Branch] = []
    for index, value in enumerate(map(as_text, values)):
        turn = context.in_turn(f"turns {task.id}", index)
        if _kind(task) == "EachParallel" or task["concurrencyLimit"].text not in ("", "1"):
            turn = context.placed(f"turns {task.id}", str(index))
        known = {"taskrun.value": value, "item.value": value}
        branches.append((task["tasks"], template.knowing(known), turn))
    return branches
