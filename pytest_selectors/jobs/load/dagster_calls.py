"""The calls that the ops of a loaded Dagster job make, with what Dagster adds to them."""

from __future__ import annotations

import json
import re
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs import signs
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.load.dagster_function import CONTEXT, OpFunction, resource_flags
from pytest_selectors.jobs.load.dagster_planner import DagsterPlanner, nodes_digest
from pytest_selectors.jobs.load.selectors_importer.answer import DagsterOp, DbtAssets, LiveValue
from pytest_selectors.jobs.order import Step
from pytest_selectors.model.command import Command
from pytest_selectors.model.placeholder import placeholder
from pytest_selectors.model.project import Project

MAX_NODES_SHOWN = 3
_SELECTING_FLAG = re.compile(r"(-[sm]|--(select|models?|exclude|selector))(=.*)?")
_EVERYTHING = ("--select", "fqn:*")


class DagsterCalls:
    """`at` is the place of the Definitions."""

    def __init__(self, reading: Reading, at: Location, project: Project) -> None:
        self._reading = reading
        self._at = at
        self._project = project
        self._of_functions: dict[str, list[Call]] = {}

    def of_ops(self, job: str, ops: list[DagsterOp]) -> list[Call]:
        calls = []
        for op in ops:
            position = []
            for place in op.places:
                position.append(
                    Step(f"dagster {job} {place.graph}", place.name, frozenset(place.after))
                )
            conditions = {Condition(words, f"{job}: {words}") for words in op.conditions}
            for call in self._written(op):
                call = self._with_selection(call, op.assets)
                calls.append(
                    replace(
                        call,
                        steps=(op.name, *call.steps),
                        position=(*position, *call.position),
                        conditions=call.conditions | conditions,
                        behind=(*call.behind, self._place(op.function)),
                    )
                )
        return calls

    def _place(self, function: LiveValue) -> Location:
        return Location(function.file, function.line) if function.file else self._at

    def _written(self, op: DagsterOp) -> list[Call]:
        """As its function has them. Many jobs share one function."""
        if op.component_arguments:
            words = _component_words(op.component_arguments)
            words += resource_flags(op.resources["dbt"], "dbt", self._reading)
            folder = self._project.folder
            command = Command("dbt", (*words, CONTEXT), self._at, folder=folder, is_job=True)
            return [Call(at=self._at, text="", command=command)]
        if not op.function.file:
            if op.assets or _shows_dbt(op):
                cause = f"a library's own function may run dbt in {op.name}"
                return [Call(at=self._at, text="", cause=cause)]
            return []
        key = repr([op.function, op.config, op.resources])
        if key not in self._of_functions:
            self._of_functions[key] = OpFunction(op, self._reading, self._project.folder).calls()
        calls = self._of_functions[key]
        if op.assets and not calls:
            at = self._place(op.function)
            cause = "no `cli` call that selects was found in these assets"
            return [Call(at=at, text="", cause=cause)]
        return calls

    def _with_selection(self, call: Call, assets: DbtAssets | None) -> Call:
        """A `cli` that is given the context also gets the job's part of the assets."""
        command = call.command
        if command is None:
            return call
        words = tuple(word for word in command.arguments if word != CONTEXT)
        if CONTEXT not in command.arguments or not assets:
            return replace(
                call, command=replace(command, arguments=words), shown=_shown(command, words)
            )
        whole = (*words, *assets.selection)
        if "--selector" in whole and any(map(_SELECTING_FLAG.fullmatch, words)):
            cause = (
                "dbt would get a selector and another selection, one from the assets' definition"
            )
            return replace(call, command=None, cause=cause)
        if assets.indirect and not any(word.startswith("--indirect-selection") for word in words):
            whole += ("--indirect-selection", assets.indirect)
        graph = self._project.fingerprint, self._nodes
        env = tuple(command.env.items())
        planner = DagsterPlanner(whole, command.at, env, command.folder, *graph)
        return replace(
            call,
            command=replace(command, arguments=words + _EVERYTHING),
            planner=planner,
            shown=_shown(command, (*words, *self._abridged(assets))),
        )

    @cached_property
    def _nodes(self) -> str:
        return nodes_digest(self._project)

    def _abridged(self, assets: DbtAssets) -> list[str]:
        """The definition's flags, or a few of the nodes that nothing else in the job reads."""
        if assets.last_nodes:
            more = ["..."] if len(assets.selection[1].split()) > MAX_NODES_SHOWN else []
            return ["--select", *assets.last_nodes[:MAX_NODES_SHOWN], *more]
        if tuple(assets.selection[:2]) == _EVERYTHING:
            return assets.selection[2:]
        return assets.selection


def _shown(command: Command, words: tuple[str, ...]) -> str:
    """Without the resource's folder of profiles, which is a path of this machine."""
    kept = list(words)
    if "--profiles-dir" in kept:
        index = kept.index("--profiles-dir")
        del kept[index : index + 2]
    return str(replace(command, arguments=tuple(kept)))


def _shows_dbt(op: DagsterOp) -> bool:
    """Whether an op from a library has dbt's resource, or is given something that calls dbt."""
    if any(value.kind == "dbt" for value in op.everything()):
        return True
    texts = op.texts()
    return any(map(signs.shows_call, [*texts, " ".join(texts)])) or "dbt_cloud" in " ".join(texts)


def _component_words(arguments: LiveValue) -> list[str]:
    words = []
    for argument in _plain(arguments, "cli_args"):
        if not isinstance(argument, dict):
            words.append(str(argument))
            continue
        for flag, value in argument.items():
            is_mapping = isinstance(value, dict)
            words += [flag, json.dumps(value, ensure_ascii=False) if is_mapping else str(value)]
    return words


def _plain(value: LiveValue, name: str) -> Any:
    """A component fills in its Jinja when it runs."""
    if value.kind == "list":
        return [_plain(item, name) for item in value.parts.values()]
    if value.kind == "dict":
        return {key: _plain(item, key) for key, item in value.parts.items()}
    if value.kind != "data":
        return placeholder(name)
    if isinstance(value.data, str):
        return re.sub(
            r"\{\{\s*(.*?)\s*\}\}|\{%.*", lambda jinja: placeholder(jinja[1] or name), value.data
        )
    return value.data
