"""The `dbt.cli` calls in the body of a Dagster asset or op, which loading does not show."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.python.evaluator import functions, modules
from pytest_selectors.jobs.python.evaluator.interpreter import Interpreter
from pytest_selectors.jobs.python.evaluator.values import (
    REST,
    CallArguments,
    Instance,
    Modelled,
    Namespace,
    Unknown,
    last_name,
)
from pytest_selectors.jobs.python.libraries import unseen
from pytest_selectors.jobs.python.libraries.base import Library
from pytest_selectors.jobs.python.recorder import Recorder, Turn
from pytest_selectors.model.placeholder import placeholder

#: The last word of a call that is given Dagster's context, which adds the job's selection.
CONTEXT = placeholder("context")
_FULL_REFRESH = "--full-refresh"


class DagsterFunction(Struct, frozen=True):
    """A function, as the import has found it."""

    file: str
    line: int  # that of its first decorator
    resources: list[str]  # the keys of its DbtCliResources
    closure: dict[str, Any]  # what it takes from a factory around it. None for all but plain data


class DbtResource(Library):
    """Stands for the DbtCliResource that Dagster hands to the function."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self.instance = Instance("dagster_dbt.DbtCliResource")
        self.may_refresh = False

    def attribute(self, instance: Instance, name: str) -> Any:
        if instance is self.instance and name == "cli":
            return Modelled(self._cli)
        return NotImplemented

    def lose_sight(self, name: str, given: CallArguments) -> None:
        if name == "cli":
            self.recorder.unread("this `cli` is not that of the job's own DbtCliResource")
        elif any(value is self.instance for value in given.values()):
            self.recorder.unread(f"`{last_name(name)}` gets the dbt resource, and cannot be read")
        else:
            unseen.lose_sight(self.recorder, name, given)

    def _cli(self, given: CallArguments) -> Any:
        machine, recorder = self.machine, self.recorder

        def read() -> None:
            words = [machine.text(word) for word in machine.items(given.get(0, "args"))]
            has_context = machine.data(given.get(None, "context")) is not None
            state = recorder.state()
            if REST in given.keywords and not has_context:
                recorder.unread("it is not known whether `cli` is given the context")
                return
            # Branches that differ in this flag alone are one sure call.
            self.may_refresh |= _FULL_REFRESH in words
            words = [word for word in words if word != _FULL_REFRESH]
            recorder.words(["dbt", *words, CONTEXT] if has_context else ["dbt", *words], state)

        recorder.in_each_case(read)
        return machine.computed()


def calls_in_function(function: DagsterFunction, reading: Reading) -> list[Call]:
    file = Path(function.file)
    machine = Interpreter(reading, file)
    recorder = Recorder(machine, [], JobContext(reading))
    resource = DbtResource(recorder)
    machine.libraries = [resource]
    machine.top.names["__name__"] = file.stem
    tree = modules.parse(file)
    node = _definition_at(tree, function.line)
    if node is None:
        at = Location(function.file, function.line)
        return [Call(at=at, text="", cause="the source of this function was not found")]
    with recorder.running(Turn(recorder.main), {}, []):
        machine.block(tree.body, machine.top)
    machine.unseen = resource.lose_sight
    with recorder.running(Turn(recorder.main), {}, []):
        scope = Namespace(file, machine.top)
        for name, value in function.closure.items():
            scope.names[name] = machine.unknown(name) if value is None else machine.boxed(value)
        resources = dict.fromkeys(function.resources, resource.instance)
        context = Instance("context", attributes={"resources": Instance(attributes=resources)})
        first = {one.arg: context for one in node.args.args[:1] if "context" in one.arg}
        arguments = CallArguments([], {REST: Unknown(""), **first, **resources})
        machine.call(functions.define(machine, node, scope), arguments)
    calls = recorder.main.calls()
    return list(map(_refreshing, calls)) if resource.may_refresh else calls


def _definition_at(tree: ast.Module, line: int) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    for node in ast.walk(tree):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if min(part.lineno for part in [node, *node.decorator_list]) == line:
            return node
    return None


def _refreshing(call: Call) -> Call:
    """A graph that depends on the flag is refused, so where it may be given it counts as given."""
    if not call.command or call.command.arguments[0] not in ("build", "run", "seed", "clone"):
        return call
    verb, *rest = call.command.arguments
    return replace(call, command=replace(call.command, arguments=(verb, _FULL_REFRESH, *rest)))
