"""The calls in the body of a Dagster asset, op or hook, which loading does not show."""

from __future__ import annotations

import ast
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.load.selectors_importer.answer import DagsterOp, LiveValue
from pytest_selectors.jobs.python import source
from pytest_selectors.jobs.python.evaluator import functions
from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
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
from pytest_selectors.jobs.python.relevance import Trait
from pytest_selectors.model.placeholder import placeholder
from pytest_selectors.support.cache import digest

#: The last word of a call that is given Dagster's context, which adds the job's selection.
CONTEXT = placeholder("context")
_STARTS_JOB = ("execute_in_process", "execute_job", "submit_job_execution", "materialize")
# What a program is given may come from the op's config, so starting any is enough.
_WORTH_READING = Trait.CALL | Trait.STARTER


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
        elif last_name(name) in _STARTS_JOB:
            self.recorder.unread("this starts another job, which is not followed", has_sign=False)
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
            has_context = state.data(given.keywords.get("context")) not in (None, ABSENT)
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


class OpFunction:
    """One op's function, with what a run gives it. `project` is the loaded project's folder."""

    def __init__(self, op: DagsterOp, reading: Reading, project: Path) -> None:
        self._op = op
        self._file = Path(op.function.file)
        self._evaluator = Evaluator(reading, self._file, digest(op))
        self._evaluator.top.define("__name__", self._file.stem)
        self._state = self._evaluator.state
        self._recorder = recorder = Recorder(self._evaluator, [], JobContext(reading))
        self._dbt = DbtResources(recorder, project)
        self._evaluator.libraries = [self._dbt, Subprocesses(recorder), DataformClient(recorder)]

    def calls(self) -> list[Call]:
        """One that cannot be read to its end is unread, as the rest of it may start anything."""
        evaluator, recorder, op = self._evaluator, self._recorder, self._op
        given = op.everything()
        text = disk.read_text(self._file)
        matters = op.assets or any(value.kind == "dbt" for value in given)
        matters = matters or any(f"{name}(" in text for name in _STARTS_JOB)
        traits = evaluator.traits.of(*op.texts())
        for file in {value.file for value in given if value.file}:
            traits |= evaluator.modules.traits.of(Path(file))
        if not matters and not traits & _WORTH_READING:
            return []
        with recorder.running(Turn(recorder.main), {}, []), recorder.muted():
            evaluator.block(source.parse(self._file).body, evaluator.top)
        with recorder.running(Turn(recorder.main), {}, []):
            function = self._value(op.function, op.name)
            if not isinstance(function, Function):
                at = Location(op.function.file, op.function.line)
                return [Call(at=at, text="", cause="the source of this function was not found")]
            arguments = self._arguments(function)
            if matters or evaluator.traits.of(function, *arguments.values()) & _WORTH_READING:
                evaluator.run(function, arguments)
        recorder.finish()
        calls = recorder.main.calls()
        if any(value.is_past_limit for value in given):  # which may be what names dbt
            return [replace(call, has_sign=True) for call in calls]
        return calls

    def _arguments(self, function: Function) -> CallArguments:
        """Its inputs are not known. Dagster gives the context first, and all else by name."""
        resources = {key: self._value(value, key) for key, value in self._op.resources.items()}
        config = self._value(self._op.config, "config")
        context = self._object({"resources": self._object(resources), "op_config": config})
        keywords = {"context": context, "config": config, **resources}
        has_context = any("context" in name for name in function.parameters[:1])
        return CallArguments([context] if has_context else [], keywords, functions.ANY_ARGUMENTS)

    def _value(self, live: LiveValue, key: str) -> Value:
        """`key` is what `with` calls it, if it is not known."""
        evaluator, state = self._evaluator, self._state
        if live.kind == "data":
            return state.boxed(live.data)
        if live.kind == "variable":
            return state.setting(str(live.data))
        if live.kind == "dbt":
            resource = Instance("dagster_dbt.DbtCliResource", state.ways.birth())
            self._dbt.settings[resource] = key, live
            return resource
        if live.kind == "function":
            return self._function(live) or state.unknown(key)
        parts = {name: self._value(part, f"{key}.{name}") for name, part in live.parts.items()}
        if live.kind == "list":
            return state.box(tuple(parts.values()))
        if live.kind == "dict":
            return state.box(Entries(dict(parts.items())))
        if live.kind == "object":
            kind = evaluator.attribute(evaluator.modules.load(Path(live.file)), str(live.data))
            return self._object(parts, kind if isinstance(kind, UserClass) else None)
        return state.unknown(key)

    def _function(self, live: LiveValue) -> Function | None:
        file = Path(live.file)
        node = _definition_at(source.parse(file), live.line) if live.file else None
        if node is None:
            return None
        closure = Namespace(file, self._state.ways.birth(), self._evaluator.modules.load(file))
        for name, value in live.parts.items():
            closure.define(name, self._value(value, name))
        return functions.define(self._evaluator, node, closure)

    def _object(self, attributes: dict[str, Value], of: UserClass | None = None) -> Instance:
        instance = Instance("", self._state.ways.birth(), of=of)
        for name, value in attributes.items():
            instance.define(name, value)
        return instance


def _definition_at(tree: ast.Module, line: int) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    for node in ast.walk(tree):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if min(part.lineno for part in [node, *node.decorator_list]) == line:
            return node
    return None
