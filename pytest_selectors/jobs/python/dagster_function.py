"""The calls in the body of a Dagster asset, op or hook, which loading does not show."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_selectors.errors import Location
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.python.evaluator import functions, modules
from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Entries,
    Function,
    Instance,
    Modelled,
    Namespace,
    UserClass,
    Value,
    last_name,
)
from pytest_selectors.jobs.python.libraries.dataform import DataformClient
from pytest_selectors.jobs.python.libraries.processes import Subprocesses
from pytest_selectors.jobs.python.libraries.unseen import UnseenCalls
from pytest_selectors.jobs.python.recorder import Recorder, Turn
from pytest_selectors.model.placeholder import placeholder

if TYPE_CHECKING:
    from pytest_selectors.jobs.load.selectors_importer.answer import DagsterOp, LiveValue

#: The last word of a call that is given Dagster's context, which adds the job's selection.
CONTEXT = placeholder("context")


class DbtResources(UnseenCalls):
    """Stands for each DbtCliResource that Dagster hands to the function."""

    def __init__(self, recorder: Recorder, project: Path) -> None:
        super().__init__(recorder)
        self._project = project
        self.settings: dict[Instance, tuple[str, LiveValue]] = {}

    def attribute(self, instance: Instance, name: str) -> Value:
        if instance in self.settings and name == "cli":
            return Modelled(lambda given: self._cli(instance, given))
        return UNSET

    def handed(self, name: str, given: CallArguments) -> None:
        if name == "cli":
            self.recorder.unread("this `cli` is not that of the job's own DbtCliResource")
        elif any(isinstance(one, Instance) and one in self.settings for one in given.values()):
            self.recorder.unread(f"`{last_name(name)}` gets the dbt resource, and cannot be read")
        else:
            super().handed(name, given)

    def _cli(self, resource: Instance, given: CallArguments) -> Value:
        state, recorder = self.state, self.recorder
        key, settings = self.settings[resource]

        def read() -> None:
            words = [state.text(word) for word in state.items(given.get(0, "args"))]
            words += resource_flags(settings, key, state.reading)
            has_context = (
                state.data(CallArguments([], given.keywords).get(None, "context")) is not None
            )
            context = recorder.context(str(settings.parts["project_dir"].data or self._project))
            if given.rest and not has_context:
                recorder.unread("it is not known whether `cli` is given the context")
                return
            recorder.words(["dbt", *words, CONTEXT] if has_context else ["dbt", *words], context)

        recorder.in_each_case((given.get(0, "args"), given.keywords.get("context")), read)
        return state.result()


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
    evaluator = Evaluator(reading, file, f"{file}:{op.name}")
    state = evaluator.state
    recorder = Recorder(evaluator, [], JobContext(reading))
    dbt = DbtResources(recorder, project)
    evaluator.libraries = [dbt, Subprocesses(recorder), DataformClient(recorder)]
    evaluator.top.define("__name__", file.stem)
    inside = [op.function, *op.resources.values()]
    for live in inside:  # which grows
        inside += live.parts.values()
    uses_dbt = op.assets or any(live.kind == "dbt" for live in inside)
    files = {Path(live.file) for live in inside if live.file}
    if not uses_dbt and not any(evaluator.modules.traits.of(one).may_call for one in files):
        return []

    def value_of(live: LiveValue, key: str) -> Value:
        if live.kind == "data":
            return state.boxed(live.data)
        if live.kind == "variable":
            return state.setting(str(live.data))
        if live.kind == "dbt":
            resource = Instance("dagster_dbt.DbtCliResource", state.ways.birth())
            dbt.settings[resource] = key, live
            return resource
        prefix = "" if live.kind == "function" else f"{key}."
        parts = {name: value_of(part, prefix + name) for name, part in live.parts.items()}
        if live.kind == "list":
            return state.box(tuple(parts.values()))
        if live.kind == "dict":
            return state.box(Entries(dict(parts.items())))
        if live.kind == "object":
            kind = evaluator.attribute(evaluator.modules.load(Path(live.file)), str(live.data))
            return object_with(parts, kind if isinstance(kind, UserClass) else None)
        node = _definition_at(modules.parse(Path(live.file)), live.line) if live.line else None
        if node:
            scope = Namespace(
                Path(live.file), state.ways.birth(), evaluator.modules.load(Path(live.file))
            )
            scope.cells = object_with(parts).cells
            return functions.define(evaluator, node, scope)
        return state.unknown(key)

    def object_with(attributes: dict[str, Value], of: UserClass | None = None) -> Instance:
        instance = Instance("", state.ways.birth(), of=of)
        for name, value in attributes.items():
            instance.define(name, value)
        return instance

    with recorder.running(Turn(recorder.main), {}, []), recorder.muted():
        evaluator.block(modules.parse(file).body, evaluator.top)
    with recorder.running(Turn(recorder.main), {}, []):
        function = value_of(op.function, op.name)
        if not isinstance(function, Function):
            at = Location(op.function.file, op.function.line)
            return [Call(at=at, text="", cause="the source of this function was not found")]
        resources = {key: value_of(live, key) for key, live in op.resources.items()}
        config = value_of(op.config, "config")
        context = object_with({"resources": object_with(resources), "op_config": config})
        first = [context for one in function.node.args.args[:1] if "context" in one.arg]
        keywords = {"context": context, "config": config, **resources}
        if uses_dbt or evaluator.traits.may_call(function, *resources.values(), config):
            evaluator.run(function, CallArguments([*first], keywords, functions.ANY_ARGUMENTS))
    recorder.finish()
    return recorder.main.calls()


def _definition_at(tree: ast.Module, line: int) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    for node in ast.walk(tree):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if min(part.lineno for part in [node, *node.decorator_list]) == line:
            return node
    return None
