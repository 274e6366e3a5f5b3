"""Prefect's flows and tasks. A flow is read once for each of its deployments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pytest_selectors.jobs.python.evaluator import expressions, paths
from pytest_selectors.jobs.python.evaluator.values import (
    REST,
    CallArguments,
    Function,
    Imported,
    Instance,
    Modelled,
    last_name,
)
from pytest_selectors.jobs.python.libraries import deployments
from pytest_selectors.jobs.python.libraries.base import Library, decorator, for_row, label, name_of
from pytest_selectors.jobs.python.libraries.deployments import FlowDeployment
from pytest_selectors.jobs.python.recorder import Recorder, Turn
from pytest_selectors.jobs.schedule import Schedule

_BY_HAND = Schedule("by hand", is_on=False)
_OF_THE_ENGINE = ("wait_for", "return_state", "upstream_tasks", "task_args")


@dataclass(eq=False)
class PrefectFlow:
    """A function under @flow, or the block of Prefect 1's `with Flow`."""

    name: str
    body: Any
    line: int | None  # None if another file defines it
    deployments: list[FlowDeployment] = field(default_factory=list)
    calls: list[CallArguments] = field(default_factory=list)  # from the top of the file
    is_subflow: bool = False
    is_queued: bool = False


class Prefect(Library):
    """Prefect 2 and 3, and the flows of Prefect 1."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self.flows: dict[Any, PrefectFlow] = {}  # by what stands for each in the code
        self.parameters: dict[Any, Any] | None = None  # while a flow runs
        self.is_building = False  # a Prefect 1 flow, whose tasks do not run yet

    def call(self, name: str, given: CallArguments) -> Any:
        short = last_name(name)
        if not name.startswith("prefect."):
            return NotImplemented
        if short == "flow":
            return decorator(self._flow, given)
        if short in ("task", "materialize"):
            return decorator(self._task, given)
        if short == "FunctionTask":
            return self._task(given.get(0, "fn"), CallArguments([], given.keywords))
        if short == "Parameter":
            return self._parameter(given)
        if short in ("unmapped", "case"):
            return Instance(name, positional=tuple(given.positional))
        if short == "from_source":
            return self._from_source(given.get(1, "entrypoint"))
        if short == "build_from_flow" and given.get(0, "flow") in self.flows:
            return self._deploy(self.flows[given.get(0, "flow")], CallArguments([], given.keywords))
        if name.endswith(("Variable.get", "variables.get")):
            return self.machine.setting(label(self.machine, given.get(0, "name")))
        return NotImplemented

    def made(self, instance: Instance) -> Any:
        has_name = instance.positional or "name" in instance.attributes
        return None if has_name and instance.class_name.endswith("Flow") else NotImplemented

    def enter(self, manager: Instance, inside: Callable[[], Any]) -> Any:
        machine = self.machine
        if manager.kind.startswith("prefect.") and manager.class_name == "case":
            holds = expressions.equal(machine, *(*manager.positional, None, None)[:2])
            return inside() if self.is_building else machine.branch(holds, inside, lambda: None)
        if self.made(manager) is NotImplemented:
            return NotImplemented
        name = label(
            machine, CallArguments(list(manager.positional), manager.attributes).get(0, "name")
        )
        flow = PrefectFlow(name, Modelled(lambda _: inside()), machine.at.line)
        self.flows[manager] = flow
        if not machine.importing:
            self._queue(flow, manager)
        self.is_building = True
        try:
            with self.recorder.muted():
                return inside()
        finally:
            self.is_building = False

    def _flow(self, function: Any, options: CallArguments) -> Modelled:
        machine = self.machine
        is_own = not machine.importing and isinstance(function, Function)
        flow = PrefectFlow(name_of(function), function, function.node.lineno if is_own else None)
        alias = label(machine, options.get(None, "name"))
        if alias and machine.running:  # a factory makes many of one function
            flow.name = alias
        if is_own:
            self._queue(flow, None)
        self.recorder.aliases[alias] = flow.name

        def call(given: CallArguments) -> Any:
            is_started = self.recorder.turn.job is self.recorder.main
            if is_started and flow.is_queued and not machine.importing:
                flow.calls.append(given)
                return machine.computed()
            flow.is_subflow = True
            return self._run_task(function, [flow.name], given)

        deploy = Modelled(lambda given: self._deploy(flow, given))
        attributes = dict.fromkeys(("serve", "deploy", "to_deployment"), deploy)
        wrapper = Modelled(call, {**attributes, "fn": function, "__func__": function})
        wrapper.attributes["with_options"] = Modelled(lambda _: wrapper)
        wrapper.attributes["from_source"] = Modelled(lambda _: wrapper)
        self.flows[wrapper] = flow
        return wrapper

    def _from_source(self, entrypoint: Any) -> Any:
        machine = self.machine
        path, _, function = label(machine, entrypoint).rpartition(":")
        file = paths.in_repository(machine, path)
        if file is None or file.suffix != ".py":
            return machine.computed()
        return machine.imported(Imported(f"{file.stem}.{function}", file, 1))

    def _deploy(self, flow: PrefectFlow, given: CallArguments) -> Any:
        if not self.machine.importing:
            settings = {"name": given.get(0)} | given.keywords
            flow.deployments += deployments.declared(self.machine, settings)
            self._queue(flow, None)
        return self.machine.computed()

    def _task(self, function: Any, options: CallArguments) -> Modelled:
        machine = self.machine
        names = [name_of(function), label(machine, options.get(None, "name"))]

        def call(given: CallArguments) -> Any:
            return (
                machine.computed() if self.is_building else self._run_task(function, names, given)
            )

        def for_each(given: CallArguments) -> Any:
            self._map(call, given)
            return machine.computed()

        def submit(given: CallArguments) -> Instance:
            result = call(given)
            return Instance("prefect.Future", attributes={"result": Modelled(lambda _: result)})

        attributes = {"fn": function, "run": function, "__func__": function}
        attributes |= {"submit": Modelled(submit), "map": Modelled(for_each)}
        wrapper = Modelled(call, attributes)
        attributes["with_options"] = Modelled(lambda _: wrapper)
        return wrapper

    def _run_task(self, function: Any, names: list[str], given: CallArguments) -> Any:
        keywords = {key: one for key, one in given.keywords.items() if key not in _OF_THE_ENGINE}
        with self.recorder.in_step(*names):
            return self.machine.call(function, CallArguments(given.positional, keywords))

    def _map(self, call: Callable[[CallArguments], Any], given: CallArguments) -> None:
        """Lists go side by side, and other values go to every run."""
        machine = self.machine

        def read() -> None:
            columns = {}
            for key, value in [*enumerate(given.positional), *given.keywords.items()]:
                content = machine.data(value)
                if isinstance(content, Instance) and content.class_name == "unmapped":
                    columns[key] = content.positional[:1]
                elif key is REST or key in _OF_THE_ENGINE or isinstance(content, str | int | None):
                    columns[key] = (value,)
                else:
                    columns[key] = machine.items(value)
            for index in range(max(map(len, columns.values()), default=0) * all(columns.values())):
                row = {key: items[index % len(items)] for key, items in columns.items()}
                with for_row(machine, row):
                    positional = [row.pop(key) for key in range(len(given.positional))]
                    call(CallArguments(positional, row))

        machine.cases(read)

    def _parameter(self, given: CallArguments) -> Any:
        machine = self.machine
        name = label(machine, given.get(0, "name"))
        if self.parameters is None or machine.reading.given(name) is not None:
            return machine.unknown(name)
        if name in self.parameters:
            return self.parameters[name]
        if REST in self.parameters:
            return machine.unknown(name)
        return given.get(1, "default", default=machine.unknown(name))

    def _queue(self, flow: PrefectFlow, old_flow: Instance | None) -> None:
        if not flow.is_queued:
            flow.is_queued = True
            line = flow.line or self.machine.frames[0].at.line
            self.recorder.later.append(lambda: self._read(flow, line, old_flow))

    def _read(self, flow: PrefectFlow, line: int, old_flow: Instance | None) -> None:
        machine, recorder = self.machine, self.recorder
        if old_flow is None and not recorder.relevance.of_values(flow.body, _parameters(flow)):
            return
        job = recorder.add_job(flow.name, line)
        found = list(flow.deployments)
        with recorder.running(Turn(job), {}, []):
            if old_flow:
                found += deployments.of_clocks(machine, old_flow.attributes.get("schedule"))
            for function, settings in deployments.in_files(machine):
                if function == flow.name:
                    found += deployments.declared(machine, settings)
        job.schedules += dict.fromkeys(one.schedule for one in found if one.schedule)
        for deployment in found:
            turn = Turn(
                job, deployment.schedule or _BY_HAND, (deployment.name,) if deployment.name else ()
            )
            with recorder.running(turn, {}, deployment.frames):
                machine.cases(partial(self._start, flow, [], deployment.parameters))
        for given in [] if found else flow.calls or [CallArguments()]:
            with recorder.running(Turn(job), {}, []):
                self._start(flow, given.positional, given.keywords)
        if not found and not flow.calls:
            recorder.later.append(lambda: setattr(job, "is_fragment", flow.is_subflow))

    def _start(self, flow: PrefectFlow, positional: list[Any], parameters: Any) -> None:
        machine = self.machine
        keywords = dict(machine.mapping(parameters))
        if isinstance(flow.body, Function) and not positional:
            for name in flow.body.defaults:
                if machine.reading.given(name) is not None:
                    keywords[name] = machine.unknown(name)
        self.parameters = keywords
        try:
            machine.call(flow.body, CallArguments(positional, keywords))
        finally:
            self.parameters = None


def _parameters(flow: PrefectFlow) -> list[Any]:
    return [one.parameters for one in flow.deployments] + [one.values() for one in flow.calls]
