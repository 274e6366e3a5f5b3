"""Prefect's flows, and the code that serves, deploys and starts them."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from pytest_selectors.jobs.conditions import in_words
from pytest_selectors.jobs.python.evaluator import operations, paths
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Instance,
    Modelled,
    Value,
    function_in,
    last_name,
)
from pytest_selectors.jobs.python.evaluator.ways import StopKind
from pytest_selectors.jobs.python.libraries.base import RecordingLibrary, decorator, name_of
from pytest_selectors.jobs.python.options import TaskOptions, label
from pytest_selectors.jobs.python.prefect import deployments
from pytest_selectors.jobs.python.prefect.deployments import FlowDeployment
from pytest_selectors.jobs.python.prefect.flow_jobs import FlowJobs, PrefectFlow
from pytest_selectors.jobs.python.prefect.tasks import PrefectTasks

_SERVING = ("serve", "aserve", "deploy", "adeploy")
_STARTS_ANOTHER = ("create_flow_run", "create_flow_run_from_deployment", "StartFlowRun")
_RUN_DEPLOYMENT = ("name", "client", "parameters")


class PrefectFlows(RecordingLibrary):
    """Prefect 2 and 3, and the flows of Prefect 1."""

    def __init__(self, tasks: PrefectTasks) -> None:
        super().__init__(tasks.recorder)
        self._tasks = tasks
        self._jobs = FlowJobs(tasks)
        # Those that `to_deployment` has made, each with its starts as they are once it is served.
        self._unserved: dict[Instance, tuple[FlowDeployment, FlowDeployment]] = {}

    def call(self, name: str, given: CallArguments) -> Value:
        if not name.startswith("prefect."):
            return UNSET
        state, short = self.state, last_name(name)
        if short == "flow":
            return decorator(self._flow, given)
        if short in _SERVING:
            return self._serve(given)
        if short in ("run_deployment", "arun_deployment"):
            options = TaskOptions(state, given, _RUN_DEPLOYMENT)
            state.ways.cases((options.get("name"),), lambda: self._jobs.run_deployment(options))
            return state.result()
        if short == "from_source":
            return self._from_source(given)
        if short in ("build_from_flow", "from_flow") and given.get(0, "flow") in self._jobs.flows:
            flow = self._jobs.flows[given.get(0, "flow")]
            settings = CallArguments(given.positional[1:], given.keywords, given.rest)
            return self._deploy(flow, given.keywords.get("apply") is True, settings)
        if short.removeprefix("a") in ("pause_flow_run", "suspend_flow_run"):
            with state.ways.assuming({state.ways.test("someone resumes the flow"): False}):
                state.ways.stop(StopKind.QUIET, "the flow is resumed")
            return state.result()
        if short == "Parameter":
            return self._parameter(given)
        if short == "case":
            return Instance(name, state.ways.birth(), given)
        if name.endswith(("Variable.get", "Variable.aget", "variables.get")):
            return state.setting(label(state, given.get(0, "name")))
        return UNSET

    def constant(self, name: str) -> Value:
        is_known = name == "prefect.runtime.deployment.name" and self._jobs.deployment
        return self._jobs.deployment if is_known else UNSET

    def attribute(self, instance: Instance, name: str) -> Value:
        if instance in self._unserved and name in ("apply", "aapply"):
            return Modelled(lambda _: self._serve(CallArguments([instance])))
        return UNSET

    def handed(self, name: str, given: CallArguments) -> None:
        if last_name(name) in _STARTS_ANOTHER:
            self.recorder.unread("this starts another flow, which is not followed", has_sign=False)
        elif last_name(name) == "add_deployment":  # of a Runner
            self._serve(given)

    def made(self, instance: Instance) -> bool:
        has_name = instance.arguments.get(0, "name") is not None
        return has_name and instance.class_name.endswith("Flow")

    def enter(self, manager: Instance, inside: Callable[[], None]) -> bool:
        state, given, tasks = self.state, manager.arguments, self._tasks
        if manager.kind.startswith("prefect.") and manager.class_name == "case":
            holds = operations.compare(state, ast.Eq, given.get(0), given.get(1))
            state.ways.each(tasks.is_building or holds, lambda one: inside() if one else None)
            return True
        if not self.made(manager):
            return False

        def run(_: CallArguments) -> Value:
            with self.evaluator.out_of_turn():  # Prefect 1 orders tasks by their edges alone
                inside()
            return None

        name = label(state, given.get(0, "name"))
        flow = PrefectFlow(name, name, Modelled(run), state.at.line)
        self._jobs.add(flow, manager)
        if not self.evaluator.modules.loading:
            self._jobs.queue(flow)
        tasks.is_building = True
        try:
            with self.recorder.muted():
                inside()
        finally:
            tasks.is_building = False
        return True

    def _flow(self, function: Value, options: CallArguments, is_copy: bool = False) -> Modelled:
        evaluator, written = self.evaluator, function_in(function)
        name = name_of(function)
        title = label(self.state, options.keywords.get("name"))
        if title and evaluator.running and not is_copy:  # a factory makes many of one function
            name = title
        line = written.node.lineno if written and not evaluator.modules.loading else None
        options = CallArguments([], dict(options.keywords), options.rest)
        flow = PrefectFlow(name, title or name.replace("_", "-"), function, line, options)
        self.recorder.aliases[title] = name

        def with_options(given: CallArguments) -> Value:
            copy = self._flow(function, options.updated(given), is_copy=True)
            flow.copies.append(self._jobs.flows[copy])
            return copy

        attributes = {"fn": function, "name": flow.title, **self._tasks.hook_decorators(options)}
        for method in (*_SERVING, "to_deployment", "ato_deployment"):
            attributes[method] = Modelled(partial(self._deploy, flow, method in _SERVING))
        attributes["with_options"] = Modelled(with_options)
        wrapper = Modelled(partial(self._call_flow, flow), attributes, function)
        attributes["from_source"] = Modelled(partial(self._from_source, otherwise=wrapper))
        self._jobs.add(flow, wrapper)
        if line and not is_copy and not self.recorder.argv:  # a script runs only those it calls
            self._jobs.queue(flow)
        return wrapper

    def _call_flow(self, flow: PrefectFlow, given: CallArguments) -> Value:
        """At the top of its own file, a call only says how the flow's job is run."""
        recorder = self.recorder
        is_at_top = recorder.turn.job is recorder.main and not self.evaluator.modules.loading
        if is_at_top and flow.line and not recorder.argv:
            flow.calls.append(given)
            self._jobs.queue(flow)
            return self.state.result()
        flow.is_subflow = True
        return self._jobs.run_subflow(flow, given)

    def _from_source(self, given: CallArguments, otherwise: Value = UNSET) -> Value:
        path, _, variable = label(self.state, given.get(1, "entrypoint")).rpartition(":")
        file = paths.in_repository(self.state.reading, path)
        if file is None or file.suffix != ".py":
            return self.state.computed() if otherwise is UNSET else otherwise
        return self.evaluator.attribute(self.evaluator.modules.load(file), variable)

    def _deploy(self, flow: PrefectFlow, is_served: bool, given: CallArguments) -> Value:
        state = self.state
        made = Instance("prefect.RunnerDeployment", state.ways.birth())
        if state.ways.off():
            return made
        settings = TaskOptions(state, given, ("name",))
        deployment = deployments.declared(settings)
        deployment.frames = list(self.evaluator.frames)
        deployment.only_if(f"the deployment {deployment.name} is served")
        flow.deployments.append(deployment)
        self._unserved[made] = deployment, deployments.declared(settings)
        if not self.evaluator.modules.loading:
            self._jobs.queue(flow)
        if is_served:
            self._serve(CallArguments([made]))
        return made

    def _serve(self, given: CallArguments) -> Value:
        """Only now do its schedules start anything."""
        ways = self.state.ways

        def serve(made: Value) -> Value:
            if isinstance(made, Instance) and made in self._unserved and not ways.off():
                deployment, served = self._unserved.pop(made)
                conditions = set()
                for test, holds in (ways.answers | made.born.answers).items():
                    if test not in ways.refuted:
                        conditions.add(test.condition if holds else test.condition.negated())
                served.only_if(in_words(frozenset(conditions)))
                deployment.starts = served.starts
            return None

        for value in given.values():
            is_list = isinstance(self.state.data(value), tuple)
            for item in self.state.slots(value) if is_list else [value]:
                ways.each(item, serve)
        return self.state.result()

    def _parameter(self, given: CallArguments) -> Value:
        state, parameters = self.state, self._jobs.parameters
        name = label(state, given.get(0, "name"))
        if parameters is None or state.reading.given(name) is not None:
            return state.unknown(name)
        if name in parameters.keywords:
            return parameters.keywords[name]
        if parameters.rest:
            return state.unknown(name)
        return given.get(1, "default", default=state.unknown(name))
