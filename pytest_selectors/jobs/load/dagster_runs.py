"""What dbt is given, and so runs, for the assets and checks of a loaded Dagster job."""

from __future__ import annotations

import json
import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.python.cosmos.values import plain
from pytest_selectors.jobs.python.dagster_function import (
    CONTEXT,
    DagsterFunction,
    calls_in_function,
)
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context
from pytest_selectors.model.graph import Ids
from pytest_selectors.model.project import Planner, Project, Query

_SELECTING_FLAG = re.compile(r"(-[sm]|--(select|models?|exclude|selector))(=.*)?")
_EVERYTHING = ("--select", "fqn:*")


class DagsterRun(Struct, frozen=True):
    """What a job takes of one `@dbt_assets` definition, or another op that has dbt."""

    function: DagsterFunction  # with no file if it is Dagster's own
    component_arguments: list[Any] | None  # a DbtProjectComponent's, in place of a function
    flags: tuple[str, ...]  # those of its DbtCliResource
    is_assets: bool = False
    selection: tuple[str, ...] = ()  # the definition's own flags, or a list of the job's nodes
    indirect: str = ""  # set where Dagster lists the tests too


class DagsterPlanner(Planner):
    """Narrows a command to the nodes that Dagster hands to dbt, which may be thousands."""

    name = "Dagster"

    def __init__(self, whole: Command, loaded_on: Project) -> None:
        self._whole = whole
        self._loaded_on = loaded_on

    def executed(self, project: Project, query: Query, selected: Ids) -> Ids:
        if project.graph.nodes != self._loaded_on.graph.nodes:
            raise SelectorsError(
                "this job's target or vars give another graph than the one that Dagster's jobs "
                "were loaded on. Set the same `target` and `vars` in the spec.",
                self._whole.at,
            )
        own = project.command_query(self._whole, Context(state=query.state))
        return selected & project.select(replace(own, given=query.given))


def calls_of_run(run: DagsterRun, reading: Reading, at: Location, project: Project) -> list[Call]:
    """`at` is the place of the Definitions."""
    if run.component_arguments is not None:
        command = Command("dbt", (*_component_words(run.component_arguments), CONTEXT), at)
        return [_completed(Call(at=at, text="", command=command), run, project)]
    if not run.function.file:
        return [Call(at=at, text="", cause="a library's own function runs dbt for this job")]
    calls = [_completed(call, run, project) for call in calls_in_function(run.function, reading)]
    if run.is_assets and not calls:
        at = Location(run.function.file, run.function.line)
        return [Call(at=at, text="", cause="no `cli` call that selects was found in these assets")]
    return calls


def _completed(call: Call, run: DagsterRun, project: Project) -> Call:
    """A call of `dbt.cli`, with what its resource and its context add."""
    if call.command is None:
        return call
    words = (*(word for word in call.command.arguments if word != CONTEXT), *run.flags)
    command = replace(call.command, arguments=words, folder=project.folder, is_job=True)
    if CONTEXT not in call.command.arguments or not run.is_assets:
        return replace(call, command=command)
    if any(map(_SELECTING_FLAG.fullmatch, words)) and "--selector" in (*words, *run.selection):
        cause = "dbt would get a selector and another selection, one from the assets' definition"
        return replace(call, command=None, cause=cause)
    whole = (*words, *run.selection)
    if run.indirect and not any(word.startswith("--indirect-selection") for word in words):
        whole += ("--indirect-selection", run.indirect)
    planner = DagsterPlanner(replace(command, arguments=whole), project)
    return replace(call, command=replace(command, arguments=words + _EVERYTHING), planner=planner)


def _component_words(arguments: list[Any]) -> tuple[str, ...]:
    words = []
    for argument in plain(arguments, "cli_args"):
        if not isinstance(argument, dict):
            words.append(str(argument))
            continue
        for flag, value in argument.items():
            is_mapping = isinstance(value, dict)
            words += [flag, json.dumps(value, ensure_ascii=False) if is_mapping else str(value)]
    return tuple(words)
