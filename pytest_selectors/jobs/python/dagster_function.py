"""The calls in the body of a Dagster asset, op or hook, which loading does not show."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
    UserClass,
    last_name,
)
from pytest_selectors.jobs.python.libraries import unseen
from pytest_selectors.jobs.python.libraries.base import Library
from pytest_selectors.jobs.python.libraries.dataform import DataformClient
from pytest_selectors.jobs.python.libraries.processes import Subprocesses
from pytest_selectors.jobs.python.recorder import Recorder, Turn
from pytest_selectors.model.placeholder import placeholder

if TYPE_CHECKING:
    from pytest_selectors.jobs.load.selectors_importer.answer import DagsterOp, LiveValue

#: The last word of a call that is given Dagster's context, which adds the job's selection.
CONTEXT = placeholder("context")


class DbtResources(Library):
    """Stands for each DbtCliResource that Dagster hands to the function."""

    def __init__(self, recorder: Recorder, project: Path) -> None:
        super().__init__(recorder)
        self._project = project
        self.settings: dict[Instance, tuple[str, LiveValue]] = {}

    def attribute(self, instance: Instance, name: str) -> Any:
        if instance in self.settings and name == "cli":
            return Modelled(lambda given: self._cli(instance, given))
        return NotImplemented

    def lose_sight(self, name: str, given: CallArguments) -> None:
        if name == "cli":
            self.recorder.unread("this `cli` is not that of the job's own DbtCliResource")
        elif any(isinstance(one, Instance) and one in self.settings for one in given.values()):
            self.recorder.unread(f"`{last_name(name)}` gets the dbt resource, and cannot be read")
        else:
            unseen.lose_sight(self.recorder, name, given)

    def _cli(self, resource: Instance, given: CallArguments) -> Any:
        machine, recorder = self.machine, self.recorder
        key, settings = self.settings[resource]

        def read() -> None:
            words = [machine.text(word) for word in machine.items(given.get(0, "args"))]
            words += resource_flags(settings, key, recorder.reading)
            has_context = machine.data(given.get(None, "context")) is not None
            state = recorder.state(str(settings.parts["project_dir"].data or self._project))
            if REST in given.keywords and not has_context:
                recorder.unread("it is not known whether `cli` is given the context")
                return
            recorder.words(["dbt", *words, CONTEXT] if has_context else ["dbt", *words], state)

        recorder.in_each_case(read)
        return machine.computed()


def resource_flags(settings: LiveValue, key: str, reading: Reading) -> list[str]:
    """What the DbtCliResource under `key` adds to each command."""
    flags = [str(flag.data) for flag in settings.parts["global_config_flags"].parts.values()]
    for name in ("profile", "target", "profiles_dir"):
        value = settings.parts[name]
        if value.kind == "variable":
            text = reading.value_or_placeholder(str(value.data))
        elif value.kind == "data":
            text = str(value.data or "")
        else:
            text = reading.value_or_placeholder(f"{key}.{name}")
        if text:
            flags += [f"--{name.replace('_', '-')}", text]
    return flags


def calls_in_function(op: DagsterOp, reading: Reading, project: Path) -> list[Call]:
    """`project` is the folder of the dbt project that was loaded."""
    file = Path(op.function.file)
    machine = Interpreter(reading, file)
    recorder = Recorder(machine, [], JobContext(reading))
    dbt = DbtResources(recorder, project)
    machine.libraries = [dbt, Subprocesses(recorder), DataformClient(recorder)]
    machine.top.names["__name__"] = file.stem
    inside = [op.function, *op.resources.values()]
    for live in inside:  # which grows
        inside += live.parts.values()
    uses_dbt = op.assets or any(live.kind == "dbt" for live in inside)
    files = {Path(live.file) for live in inside if live.file}
    if not uses_dbt and not any(map(recorder.relevance.of_file, files)):
        return []

    def value_of(live: LiveValue, key: str) -> Any:
        if live.kind == "data":
            return live.data
        if live.kind == "variable":
            return machine.setting(str(live.data))
        if live.kind == "dbt":
            resource = Instance("dagster_dbt.DbtCliResource")
            dbt.settings[resource] = key, live
            return resource
        prefix = "" if live.kind == "function" else f"{key}."
        parts = {name: value_of(part, prefix + name) for name, part in live.parts.items()}
        if live.kind == "list":
            return machine.box(tuple(parts.values()))
        if live.kind == "dict":
            return machine.box(parts)
        if live.kind == "object":
            kind = machine.attribute(machine._module(Path(live.file)), str(live.data))
            return Instance(of=kind if isinstance(kind, UserClass) else None, attributes=parts)
        node = _definition_at(modules.parse(Path(live.file)), live.line) if live.line else None
        if node:
            scope = Namespace(Path(live.file), machine._module(Path(live.file)), names=parts)
            return functions.define(machine, node, scope)
        return machine.unknown(key)

    with recorder.running(Turn(recorder.main), {}, []), recorder.muted():
        machine.block(modules.parse(file).body, machine.top)
    machine.unseen = dbt.lose_sight
    machine.matters = recorder.relevance.of_values
    with recorder.running(Turn(recorder.main), {}, []):
        function = value_of(op.function, op.name)
        if isinstance(function, Unknown):
            at = Location(op.function.file, op.function.line)
            return [Call(at=at, text="", cause="the source of this function was not found")]
        resources = {key: value_of(live, key) for key, live in op.resources.items()}
        config = value_of(op.config, "config")
        attributes = {"resources": Instance(attributes=resources), "op_config": config}
        context = Instance("context", attributes=attributes)
        first = [context for one in function.node.args.args[:1] if "context" in one.arg]
        keywords = {REST: Unknown(""), "context": context, "config": config, **resources}
        if uses_dbt or recorder.relevance.of_values(function, list(resources.values()), config):
            machine.call(function, CallArguments([*first], keywords))
    return recorder.main.calls()


def _definition_at(tree: ast.Module, line: int) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    for node in ast.walk(tree):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if min(part.lineno for part in [node, *node.decorator_list]) == line:
            return node
    return None
