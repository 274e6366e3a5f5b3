"""Narrows a command to the nodes that Dagster hands to dbt, which may be thousands."""

from __future__ import annotations

from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context
from pytest_selectors.model.graph import Ids
from pytest_selectors.model.project import Planner, Project, Query
from pytest_selectors.support import cache


class DagsterPlanner(Planner):
    """`whole` is the command with Dagster's selection. The others describe the loaded graph."""

    name = "Dagster"

    def __init__(self, whole: Command, fingerprint: str, nodes: str) -> None:
        self.whole, self.fingerprint, self.nodes = whole, fingerprint, nodes

    def executed(self, project: Project, query: Query, selected: Ids) -> Ids:
        if project.fingerprint != self.fingerprint and nodes_digest(project) != self.nodes:
            raise SelectorsError(
                "this job's target or vars give another graph than the one that Dagster's jobs "
                "were loaded on. Set the same `target` and `vars` in the spec.",
                self.whole.at,
            )
        own = project.command_query(self.whole, Context(state=query.state))
        return selected & project.select(replace(own, given=query.given))


def nodes_digest(project: Project) -> str:
    return cache.digest(sorted(project.graph.nodes.items()))
