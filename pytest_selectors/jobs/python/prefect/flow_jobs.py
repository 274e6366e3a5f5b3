"""Reads each flow as a job, once for each way in which its deployments start it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.python.evaluator import operations
from pytest_selectors.jobs.python.evaluator.state import ENVIRON
from pytest_selectors.jobs.python.evaluator.values import (
    CallArguments,
    Entries,
    Function,
    Instance,
    Modelled,
    Value,
    alternatives,
    function_in,
    keys_in,
)
from pytest_selectors.jobs.python.evaluator.ways import CellChanges
from pytest_selectors.jobs.python.options import TaskOptions, arguments_in
from pytest_selectors.jobs.python.prefect import deployment_files, deployments, schedules
from pytest_selectors.jobs.python.prefect.deployment_files import DeploymentEntry
from pytest_selectors.jobs.python.prefect.deployments import FlowDeployment, FlowStart
from pytest_selectors.jobs.python.prefect.tasks import PrefectTasks
from pytest_selectors.jobs.python.recorder import PythonJob, Turn
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.jobs.shell import clones

_BY_HAND = FlowStart(Schedule("by hand", is_on=False))


@dataclass(eq=False)
class PrefectFlow:
    """A function under @flow, or the block of Prefect 1's `with Flow`."""

    name: str  # of its job
    title: str  # as Prefect calls it
    body: Value
    line: int | None  # None if another file defines it
    options: CallArguments = field(default_factory=CallArguments)
    value: Modelled | Instance | None = None  # what stands for it in the code
    deployments: list[FlowDeployment] = field(default_factory=list)
    calls: list[CallArguments] = field(default_factory=list)  # from the top of the file
    copies: list[PrefectFlow] = field(default_factory=list)  # made by `with_options`
    is_subflow: bool = False
    is_queued: bool = False


class FlowJobs:
    """The flows of one file are read once it has loaded, when all their deployments are known."""

    def __init__(self, tasks: PrefectTasks) -> None:
        self._tasks = tasks
        self._recorder = tasks.recorder
        self._evaluator = tasks.evaluator
        self._state = tasks.state
        self._root = tasks.state.reading.root or tasks.evaluator.top.file.parent
        self.flows: dict[Value, PrefectFlow] = {}  # by what stands for each in the code
        self.parameters: CallArguments | None = None  # while a flow runs
        self.deployment = ""  # likewise

    def add(self, flow: PrefectFlow, value: Modelled | Instance) -> None:
        if not self.flows and not self._recorder.argv:
            self._recorder.later.append(self._deploy_from_files)
        flow.value = value
        self.flows[value] = flow

    def queue(self, flow: PrefectFlow) -> None:
        if not flow.is_queued:
            flow.is_queued = True
            frames = self._evaluator.frames
            line = flow.line or (frames[0].at.line if frames else 1)
            self._recorder.later.append(partial(self._read, flow, line))

    def run_subflow(self, flow: PrefectFlow, given: CallArguments) -> Value:
        with self._task_runner_of(flow):
            return self._tasks.run(flow.body, flow.options, given)

    def run_deployment(self, options: TaskOptions) -> None:
        """The other flow's calls are this job's too."""
        state, tasks = self._state, self._tasks
        title, _, name = options.text("name").partition("/")
        found = self._deployed_as(title, name)
        if not found:
            cause = "this runs a deployment that was not found in the repository"
            named = [flow.body for flow in self.flows.values() if flow.title == title]
            has_sign = self._evaluator.traits.may_call(*named)
            needs = tuple(keys_in(title, name))
            if needs:
                cause = "this runs a deployment whose name is only known when it runs"
            call = Call(at=state.at, text="", cause=cause, needs=needs, has_sign=has_sign)
            self._recorder.add([call])
        waits = options.get("timeout") is None
        for flow, deployment in found:
            doubt = ""
            if len(found) > 1:
                doubt = f"{name} is the deployment in use"
            elif options.has("idempotency_key"):
                doubt = f"{name} has no run with that key yet"
            more = deployments.variables_in(options.inner("job_variables"))
            with state.ways.undoing(), tasks.perhaps(doubt), tasks.step([flow.name], waits):
                state.ways.write(state.environ, Entries({}, ENVIRON))
                self._start(flow, deployment, options.get("parameters"), more)

    def _deployed_as(self, title: str, name: str) -> list[tuple[PrefectFlow, FlowDeployment]]:
        found = []
        for entry in deployment_files.entries_under(self._root):
            if entry.name == name and entry.file:
                for flow in self._flows_of(entry):
                    found.append((flow, deployments.declared(entry.settings(self._state))))
        if not found:
            for flow in self.flows.values():
                found += [(flow, one) for one in flow.deployments if one.name == name]
        return [(flow, one) for flow, one in found if flow.title == title]

    def _flows_of(self, entry: DeploymentEntry) -> list[PrefectFlow]:
        evaluator = self._evaluator
        module = evaluator.modules.load(entry.file) if entry.file else evaluator.top
        values = alternatives(evaluator.attribute(module, entry.variable))
        return [
            self.flows[one] for one in values if isinstance(one, Modelled) and one in self.flows
        ]

    def _deploy_from_files(self) -> None:
        """An entry may name a module that only imports the flow."""
        file, recorder = self._evaluator.top.file, self._recorder
        with recorder.running(Turn(recorder.main), {}, []):
            for entry in deployment_files.entries_under(self._root):
                is_here = entry.file == file or (not entry.file and str(file).endswith(entry.paths))
                if entry.file and not is_here and entry.variable in self._evaluator.top.cells:
                    is_here = f"def {entry.variable}(" not in disk.read_text(entry.file)
                if not is_here:
                    continue
                for flow in self._flows_of(entry):
                    if flow.line or entry.file == file:
                        flow.deployments.append(self._declared(entry))
                        self.queue(flow)

    def _declared(self, entry: DeploymentEntry) -> FlowDeployment:
        deployment = deployments.declared(entry.settings(self._state))
        if entry.revision and clones.is_other_revision(self._state.reading, entry.revision):
            deployment.only_if(f"the code at {entry.revision} is that of these files")
        return deployment

    def _read(self, flow: PrefectFlow, line: int) -> None:
        recorder = self._recorder
        given: list[Value] = [flow.body, *flow.options.values()]
        given += [call.values() for call in flow.calls]
        for deployment in flow.deployments:
            given += [deployment.parameters, *(start.parameters for start in deployment.starts)]
        if isinstance(flow.value, Modelled) and not self._evaluator.traits.may_call(*given):
            return
        if not flow.deployments and not flow.calls and any(one.is_queued for one in flow.copies):
            return
        flow.is_subflow |= any(one.is_subflow for one in flow.copies)
        job = recorder.add_job(flow.name, line)
        found = flow.deployments
        with recorder.running(Turn(job), {}, []):
            deployment_files.require_readable(self._evaluator.top.file, self._root)
            found = found or self._set_on(flow)
        for deployment in found:
            job.schedules += [start.schedule for start in deployment.starts]
        job.schedules = list(dict.fromkeys(job.schedules))
        for deployment in found:
            read = partial(self._read_starts, job, flow, deployment)
            if not deployment.starts and any(schedule.is_on for schedule in job.schedules):
                job.put_off.append(read)
            else:
                read()
        if found:
            return
        for call in flow.calls or [CallArguments()]:
            with recorder.apart(Turn(job), {}, []):
                self._run(flow, CallArguments(call.positional, dict(call.keywords), call.rest))
        if not flow.calls:
            recorder.later.append(lambda: setattr(job, "is_fragment", flow.is_subflow))

    def _read_starts(self, job: PythonJob, flow: PrefectFlow, deployment: FlowDeployment) -> None:
        """Schedules that give the same parameters make the same calls."""
        steps = (deployment.name,) if deployment.name else ()
        # One that the file does not make itself is run by a worker, which imports the file.
        unseen = CellChanges(0) if deployment.frames else self._recorder.by_script
        made: dict[int, list[Call]] = {}
        for start in deployment.starts or [_BY_HAND]:
            calls = job.runs[start.schedule]
            if id(start.parameters) in made:
                calls += made[id(start.parameters)]
                continue
            count = len(calls)
            with (
                self._state.ways.before(unseen),
                self._recorder.apart(Turn(job, start.schedule, steps), {}, deployment.frames),
            ):
                self._start(flow, deployment, start.parameters, None)
            made[id(start.parameters)] = calls[count:]

    def _set_on(self, flow: PrefectFlow) -> list[FlowDeployment]:
        """Prefect 1 has `flow.schedule`. Later, such an attribute is for a team's own deployer."""
        state, starts = self._state, []
        if isinstance(flow.value, Instance):
            starts = deployments.of_clocks(state, flow.value.settings().keywords.get("schedule"))
        attributes = flow.value.attributes if isinstance(flow.value, Modelled) else {}
        for name, value in attributes.items():
            if "schedule" in name:
                settings = TaskOptions(state, CallArguments([], {"schedules": value}))
                for start in deployments.schedules_in(settings):
                    off = replace(start.schedule, is_on=False, starts_off=start.schedule.is_on)
                    starts.append(FlowStart(off, start.parameters))
        return [FlowDeployment("", starts)] if starts else []

    def _start(
        self, flow: PrefectFlow, deployment: FlowDeployment, parameters: Value, variables: Value
    ) -> None:
        """The parameters and variables of one run go over those of its deployment."""
        state = self._state
        environ = state.table(state.environ)
        for more in deployment.variables, variables:
            environ = operations.merged(state, environ, state.table(more))
        state.ways.write(state.environ, environ)

        def run() -> Value:
            tables = state.table(deployment.parameters), state.table(parameters)
            return self._run(flow, arguments_in(state, operations.merged(state, *tables)))

        before, self.deployment = self.deployment, deployment.name
        try:
            state.ways.cases((deployment.parameters, parameters), run, is_deep=False)
        finally:
            self.deployment = before

    def _run(self, flow: PrefectFlow, given: CallArguments) -> Value:
        state, function = self._state, function_in(flow.body)
        if function and not given.positional:
            for name in function.defaults:
                if state.reading.given(name) is not None:
                    given.keywords[name] = state.unknown(name)
            _as_annotated(function, given)
        before, self.parameters = self.parameters, given
        try:
            with self._task_runner_of(flow):
                run = partial(self._evaluator.run, flow.body, given)
                return self._tasks.with_hooks(flow.options, run)
        finally:
            self.parameters = before

    @contextmanager
    def _task_runner_of(self, flow: PrefectFlow) -> Iterator[None]:
        runner = flow.options.keywords.get("task_runner")
        kind = getattr(runner, "kind", "") or getattr(runner, "name", "")
        has_one_worker = (
            isinstance(runner, Instance) and runner.arguments.get(0, "max_workers") == 1
        )
        before = self._tasks.is_sequential
        self._tasks.is_sequential = has_one_worker or kind.endswith("SequentialTaskRunner")
        try:
            yield
        finally:
            self._tasks.is_sequential = before


def _as_annotated(function: Function, given: CallArguments) -> None:
    """Prefect validates parameters, which makes a bool of the text "false"."""
    signature = function.node.args
    for parameter in (*signature.args, *signature.kwonlyargs):
        value = given.keywords.get(parameter.arg)
        is_bool = parameter.annotation and ast.unparse(parameter.annotation) == "bool"
        if is_bool and isinstance(value, str) and schedules.switch(value) is not None:
            given.keywords[parameter.arg] = schedules.switch(value)
