"""Narrows a command to the nodes that Dagster hands to dbt, which may be thousands."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context
from pytest_selectors.model.graph import Ids
from pytest_selectors.model.project import Planner, Project, Query
from pytest_selectors.support import cache


class DagsterPlanner(Planner, Struct, frozen=True, tag=f"{__name__}:DagsterPlanner"):
    """Has the parts of the whole command, and what tells the graph that Dagster was loaded on."""

    name: ClassVar[str] = "Dagster"

    arguments: tuple[str, ...]
    at: Location
    env: tuple[tuple[str, str], ...]
    folder: Path | None
    fingerprint: str
    nodes: str

    def executed(self, project: Project, query: Query, selected: Ids) -> Ids:
        if project.fingerprint != self.fingerprint and nodes_digest(project) != self.nodes:
            raise SelectorsError(
                "this job's target or vars give another graph than the one that Dagster's jobs "
                "were loaded on. Set the same `target` and `vars` in the spec.",
                self.at,
            )
        whole = Command("dbt", self.arguments, self.at, dict(self.env), self.folder, is_job=True)
        own = project.command_query(whole, Context(state=query.state))
        return selected & project.select(replace(own, given=query.given))


def nodes_digest(project: Project) -> str:
    return cache.digest(sorted(project.graph.nodes.items()))
