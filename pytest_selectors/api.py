"""Selections for tests that are written in Python."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_selectors.checks import vacuity
from pytest_selectors.checks.explain.reasons import Reasons
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.findings import advised
from pytest_selectors.model.graph import Node
from pytest_selectors.model.selection import Text
from pytest_selectors.resolve import doubts
from pytest_selectors.resolve.resolution import Resolution
from pytest_selectors.resolve.resolver import Resolver
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.read import read_selection
from pytest_selectors.support.settings import Settings

if TYPE_CHECKING:
    import networkx as nx


class Selected:
    """What a selection selects. Iteration and `len` are over `names`."""

    def __init__(self, resolution: Resolution) -> None:
        self._resolution = resolution
        graph, ids = resolution.graph, resolution.selected
        #: The members, named as in a spec's lists.
        self.names: frozenset[str] = frozenset(map(graph.name, resolution.members(ids)))
        #: The selected tests and assertions.
        self.tests: frozenset[str] = frozenset(map(graph.name, ids & graph.tests))
        #: Everything that is selected.
        self.unique_ids: frozenset[str] = ids
        #: The same by name, with each node's `kind`, `tags`, `materialized`, `file` and `parents`.
        self.nodes: dict[str, Node] = {graph.name(id): graph.nodes[id] for id in sorted(ids)}

    def why(self, name: str) -> str:
        """Why a node is in or out."""
        return Reasons(self._resolution, verbose=True).of(self._resolution.graph.find(name))

    def to_networkx(self) -> nx.DiGraph[str]:
        """The selected nodes by unique id, with edges from parents to children."""
        return self._resolution.graph.to_networkx(self.unique_ids)

    def __contains__(self, name: str) -> bool:
        """Raises for a name that no node has, so that a typo cannot pass as `not in`."""
        return self._resolution.graph.find(name) in self.unique_ids

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self.names))

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Selected({list(self)})"


class SelectorProject:
    """The project at or above `folder`. Its files are read at the first selection."""

    def __init__(self, folder: Path, settings: Settings, **context: Any) -> None:
        if not folder.exists():
            raise SelectorsError(f"{folder} does not exist")
        self._folder = folder
        self._workspace = Workspace(settings)
        self._context = context

    def select(
        self,
        select: str | list[str] | None = None,
        *,
        may_match_nothing: bool | str | list[str] = False,
        **keys: Any,
    ) -> Selected:
        """Resolves a selection, written with a check's selection and context keys, and `given`.

        Raises SelectorsError where a check would fail for that alone: if it cannot be resolved,
        has a call that is unread or not sure to run, selects nothing, or has a term that matches no
        node and is not under `may_match_nothing`.
        """
        selection, context, given = read_selection(
            {**self._context, **keys, "select": select}, self._folder
        )
        resolution = Resolver(self._workspace, self._folder, given).resolve(selection, context)
        allowed = _allowed(may_match_nothing)
        faults = doubts.unread(resolution.calls)
        if resolution.sure != resolution.selected:
            faults.append(doubts.undecided(resolution, resolution.selected - resolution.sure))
        faults += vacuity.dead_terms(resolution.parts, allowed)
        faults += vacuity.empty_calls(resolution, allowed)
        if not resolution.selected and not faults and not may_match_nothing:
            causes = " ".join(filter(None, map(vacuity.why_empty, resolution.parts)))
            advice = "If that is intended, pass may_match_nothing=True."
            faults.append(
                advised("empty", f"{resolution.label} selects nothing", None, causes, advice)
            )
        faults += filter(None, (part.query.blind for part in resolution.parts))
        faults += vacuity.unused_given(given, resolution.parts)
        if faults:
            raise SelectorsError("\n".join(fault.as_sentence() for fault in faults))
        return Selected(resolution)

    def to_networkx(self, **context: Any) -> nx.DiGraph[str]:
        """Every enabled node by unique id, with an edge from each parent to its child."""
        keys = {**self._context, **context, "select": "*"}
        _, read, _ = read_selection(keys, self._folder)
        return self._workspace.project(read, self._folder).graph.to_networkx()


def _allowed(written: bool | str | list[str]) -> vacuity.MayMatchNothing:
    if isinstance(written, bool):
        return vacuity.MayMatchNothing(written or ())
    texts = [written] if isinstance(written, str) else written
    return vacuity.MayMatchNothing(tuple(map(Text, texts)))
