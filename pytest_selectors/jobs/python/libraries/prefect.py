"""Prefect's flows and tasks. A flow is read once for each of its deployments."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from pytest_selectors.jobs.python.evaluator import loops, operations, paths
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Entries,
    Function,
    Imported,
    Instance,
    Modelled,
    Several,
    Value,
    function_in,
    last_name,
)
from pytest_selectors.jobs.python.libraries import deployments
from pytest_selectors.jobs.python.libraries.base import RecordingLibrary, decorator, name_of
from pytest_selectors.jobs.python.libraries.deployments import FlowDeployment
from pytest_selectors.jobs.python.options import arguments_in, label
from pytest_selectors.jobs.python.recorder import Recorder, Turn
from pytest_selectors.jobs.schedule import Schedule

_BY_HAND = Schedule("by hand", is_on=False)
_OF_THE_ENGINE = ("wait_for", "return_state", "upstream_tasks", "task_args")


@dataclass(eq=False)
class PrefectFlow:
    """A function under @flow, or the block of Prefect 1's `with Flow`."""

    name: str
    body: Value
    line: int | None  # None if another file defines it
    deployments: list[FlowDeployment] = field(default_factory=list)
    calls: list[CallArguments] = field(default_factory=list)  # from the top of the file
    is_subflow: bool = False
    is_queued: bool = False


class Prefect(RecordingLibrary):
    """Prefect 2 and 3, and the flows of Prefect 1."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self.flows: dict[Value, PrefectFlow] = {}  # by what stands for each in the code
        self.parameters: CallArguments | None = None  # while a flow runs
        self.is_building = False  # a Prefect 1 flow, whose tasks do not run yet

    def call(self, name: str, given: CallArguments) -> Value:
        short = last_name(name)
        if not name.startswith("prefect."):
            return UNSET
        if short == "flow":
            return decorator(self._flow, given)
        if short in ("task", "materialize"):
            return decorator(self._task, given)
        if short == "FunctionTask":
            return self._task(given.get(0, "fn"), CallArguments([], given.keywords))
        if short == "Parameter":
            return self._parameter(given)
        if short in ("unmapped", "case"):
            return Instance(name, self.state.ways.birth(), given)
        if short == "from_source":
            return self._from_source(given.get(1, "entrypoint"))
        if short == "build_from_flow" and given.get(0, "flow") in self.flows:
            return self._deploy(self.flows[given.get(0, "flow")], CallArguments([], given.keywords))
        if name.endswith(("Variable.get", "variables.get")):
            return self.state.setting(label(self.state, given.get(0, "name")))
        return UNSET

    def made(self, instance: Instance) -> bool:
        has_name = instance.arguments.get(0, "name") is not None
        return has_name and instance.class_name.endswith("Flow")

    def enter(self, manager: Instance, inside: Callable[[], None]) -> bool:
        state, given = self.state, manager.arguments
        if manager.kind.startswith("prefect.") and manager.class_name == "case":
            holds = operations.compare(state, ast.Eq, given.get(0), given.get(1))
            state.ways.each(self.is_building or holds, lambda one: inside() if one else None)
            return True
        if not self.made(manager):
            return False
        body = Modelled(lambda _: inside())
        flow = self.flows[manager] = PrefectFlow(
            label(state, given.get(0, "name")), body, state.at.line
        )
        if not self.evaluator.modules.loading:
            self._queue(flow, manager)
        self.is_building = True
        try:
            with self.recorder.muted():
                inside()
        finally:
            self.is_building = False
        return True

    def _flow(self, function: Value, options: CallArguments) -> Modelled:
        evaluator, state = self.evaluator, self.state
        written = function_in(function)
        is_own = written and not evaluator.modules.loading
        flow = PrefectFlow(
            name_of(function), function, written.node.lineno if written and is_own else None
        )
        alias = label(state, options.get(None, "name"))
        if alias and evaluator.running:  # a factory makes many of one function
            flow.name = alias
        if is_own:
            self._queue(flow, None)
        self.recorder.aliases[alias] = flow.name

        def call(given: CallArguments) -> Value:
            is_started = self.recorder.turn.job is self.recorder.main
            if is_started and flow.is_queued and not evaluator.modules.loading:
                flow.calls.append(given)
                return state.computed()
            flow.is_subflow = True
            return self._run_task(function, [flow.name], given)

        deploy = Modelled(lambda given: self._deploy(flow, given))
        attributes = dict.fromkeys(("serve", "deploy", "to_deployment"), deploy)
        wrapper = Modelled(call, {**attributes, "fn": function}, function)
        wrapper.attributes["with_options"] = Modelled(lambda _: wrapper)
        wrapper.attributes["from_source"] = Modelled(lambda _: wrapper)
        self.flows[wrapper] = flow
        return wrapper

    def _from_source(self, entrypoint: Value) -> Value:
        evaluator, state = self.evaluator, self.state
        path, _, function = label(state, entrypoint).rpartition(":")
        file = paths.in_repository(state.reading, path)
        if file is None or file.suffix != ".py":
            return state.computed()
        return evaluator.modules.resolved(Imported(f"{file.stem}.{function}", file, 1))

    def _deploy(self, flow: PrefectFlow, given: CallArguments) -> Value:
        if not self.evaluator.modules.loading:
            settings = {"name": given.get(0)} | given.keywords
            flow.deployments += deployments.declared(self.evaluator, settings)
            self._queue(flow, None)
        return self.state.computed()

    def _task(self, function: Value, options: CallArguments) -> Modelled:
        evaluator, state = self.evaluator, self.state
        names = [name_of(function), label(state, options.get(None, "name"))]

        def call(given: CallArguments) -> Value:
            return state.computed() if self.is_building else self._run_task(function, names, given)

        def for_each(given: CallArguments) -> Value:
            self._map(call, given)
            return state.computed()

        def submit(given: CallArguments) -> Instance:
            with evaluator.out_of_turn():
                result = call(given)
            future = Instance("prefect.Future", state.ways.birth())
            future.define("result", Modelled(lambda _: result))
            return future

        attributes = {"fn": function, "run": function}
        attributes |= {"submit": Modelled(submit), "map": Modelled(for_each)}
        wrapper = Modelled(call, attributes, function)
        attributes["with_options"] = Modelled(lambda _: wrapper)
        return wrapper

    def _run_task(self, function: Value, names: list[str], given: CallArguments) -> Value:
        keywords = {key: one for key, one in given.keywords.items() if key not in _OF_THE_ENGINE}
        with self.recorder.in_step(*names):
            return self.evaluator.run(
                function, CallArguments(given.positional, keywords, given.rest)
            )

    def _map(self, call: Callable[[CallArguments], Value], given: CallArguments) -> None:
        """Lists go side by side, and other values go to every run."""
        state = self.state

        def is_mapped(key: str, value: Value) -> bool:
            content = state.data(value)
            is_fixed = getattr(content, "class_name", "") == "unmapped" or key in _OF_THE_ENGINE
            return not is_fixed and not isinstance(content, str | int | None)

        def run(index: int, unknown: Value = None) -> Value:
            def pick(key: str, value: Value) -> Value:
                if is_mapped(key, value):
                    return unknown or operations.item(state, value, index)
                is_wrapped = isinstance(value, Instance) and value.class_name == "unmapped"
                return (
                    value.arguments.get(0) if isinstance(value, Instance) and is_wrapped else value
                )

            keywords = {key: pick(key, value) for key, value in given.keywords.items()}
            with self.evaluator.out_of_turn():
                call(
                    CallArguments([pick("", one) for one in given.positional], keywords, given.rest)
                )
            return None

        def read() -> Value:
            pairs = [*(("", one) for one in given.positional), *given.keywords.items()]
            lists = [state.items(value) for key, value in pairs if is_mapped(key, value)]
            several = tuple(item for items in lists for item in items if isinstance(item, Several))
            if several:
                return loops.for_each(self.evaluator, several[:1], partial(run, 0))
            for index in range(min(map(len, lists), default=1)):
                run(index)
            return None

        state.ways.cases(given.values(), read)

    def _parameter(self, given: CallArguments) -> Value:
        state = self.state
        name = label(state, given.get(0, "name"))
        if self.parameters is None or state.reading.given(name) is not None:
            return state.unknown(name)
        if name in self.parameters.keywords:
            return self.parameters.keywords[name]
        if self.parameters.rest:
            return state.unknown(name)
        return given.get(1, "default", default=state.unknown(name))

    def _queue(self, flow: PrefectFlow, old_flow: Instance | None) -> None:
        if not flow.is_queued:
            flow.is_queued = True
            line = flow.line or self.evaluator.frames[0].at.line
            self.recorder.later.append(lambda: self._read(flow, line, old_flow))

    def _read(self, flow: PrefectFlow, line: int, old_flow: Instance | None) -> None:
        evaluator, state, recorder = self.evaluator, self.state, self.recorder
        if old_flow is None and not evaluator.traits.may_call(flow.body, *_parameters(flow)):
            return
        job = recorder.add_job(flow.name, line)
        found = list(flow.deployments)
        with recorder.running(Turn(job), {}, []):
            if old_flow:
                found += deployments.of_clocks(state, old_flow.settings().keywords.get("schedule"))
            for function, settings in deployments.in_files(evaluator):
                if function == flow.name:
                    found += deployments.declared(evaluator, settings)
        job.schedules += dict.fromkeys(one.schedule for one in found if one.schedule)
        for deployment in found:
            turn = Turn(
                job, deployment.schedule or _BY_HAND, (deployment.name,) if deployment.name else ()
            )
            with recorder.apart(turn, {}, deployment.frames):
                parameters = deployment.parameters
                state.ways.cases((parameters,), partial(self._start, flow, [], parameters), False)
        for given in [] if found else flow.calls or [CallArguments()]:
            with recorder.apart(Turn(job), {}, []):
                self._start(
                    flow, given.positional, Entries(dict(given.keywords.items()), given.rest)
                )
        if not found and not flow.calls:
            recorder.later.append(lambda: setattr(job, "is_fragment", flow.is_subflow))

    def _start(self, flow: PrefectFlow, positional: list[Value], parameters: Value) -> Value:
        evaluator, state = self.evaluator, self.state
        given = arguments_in(state, parameters)
        given.positional = positional
        if isinstance(flow.body, Function) and not positional:
            for name in flow.body.defaults:
                if state.reading.given(name) is not None:
                    given.keywords[name] = state.unknown(name)
        self.parameters = given
        try:
            return evaluator.run(flow.body, given)
        finally:
            self.parameters = None


def _parameters(flow: PrefectFlow) -> list[Value]:
    return [one.parameters for one in flow.deployments] + [one.values() for one in flow.calls]
