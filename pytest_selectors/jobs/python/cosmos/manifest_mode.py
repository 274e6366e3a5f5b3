"""Selects as Cosmos does from a manifest, and refuses wherever that differs from dbt."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pytest_selectors.errors import Refusal
from pytest_selectors.jobs.python.cosmos.manifest_terms import (
    NOT_INTERSECTED,
    CosmosTerm,
    TermReader,
)
from pytest_selectors.jobs.python.cosmos.named_selectors import UnsharedForm, items_of_selector
from pytest_selectors.jobs.python.cosmos.nodes import RUNNABLE
from pytest_selectors.jobs.python.cosmos.rendering import Rendering
from pytest_selectors.model.context import Context
from pytest_selectors.model.expression import terms
from pytest_selectors.model.graph import NOTHING, Graph, Idle, Ids, Node
from pytest_selectors.model.project import Project, Query
from pytest_selectors.model.selection import Selection, Text

MAX_NODES_NAMED = 3
_LOADED_KINDS = (*RUNNABLE, "test", "analysis", "operation", "source", "exposure")
# An item with a colon must start like this, or hold a +.
_VALID_START = re.compile(
    r"(path|tag|fqn|resource_type|source|exposure|package):|config\.(materialized|schema|tags|meta)"
)


class ManifestMode:
    """One selection on one graph. Items of a list unite, and an item's terms intersect."""

    def __init__(self, rendering: Rendering, project: Project) -> None:
        self._rendering = rendering
        self._project = project
        self._nodes = project.graph.nodes
        self._reader = TermReader(project, rendering.folder)
        loaded = project.graph.of_kinds(_LOADED_KINDS)
        self._loaded = frozenset(id for id in loaded if self._nodes[id].idle is not Idle.FOREIGN)
        # The nodes on which the two must agree. Tests follow their parents.
        kinds = [*RUNNABLE, "source"] if rendering.renders_sources else RUNNABLE
        compared = self._loaded & project.graph.of_kinds(kinds)
        self._compared = frozenset(id for id in compared if self._nodes[id].idle is not Idle.EMPTY)
        # Each test that Cosmos looks at gets its first parent's tags, and keeps them.
        self._inherited_tags: dict[str, tuple[str, ...]] = {}

    def select(self, listing: Query) -> Ids:
        """The nodes that Cosmos renders. `listing` is the same selection for `dbt ls`."""
        select, exclude = self._rendering.select, self._rendering.exclude
        if self._rendering.selector:
            try:
                select, exclude = items_of_selector(self._project, listing)
            except UnsharedForm as form:
                raise self._refusal(f"the selector {listing.selector}", form.message) from None
        taken = self._loaded
        if select:
            taken = self._union(select, self._loaded)
        kept = taken - self._union(exclude, taken, is_shuffled=bool(select))

        difference = self._difference(kept, self._project.select(listing), self._compared)
        if not difference:
            return kept
        if listing.selector and not self._rendering.selector:
            rule = f"ignores the default selector {listing.selector}"
        elif select and re.search("[+@]", "".join(exclude)):
            rule = "follows a graph operator under `exclude` only through the selected nodes"
        else:
            rule = "follows the graph otherwise than dbt, and gives a test its parent's tags"
        raise self._refusal("this selection", rule, difference)

    def _union(self, items: list[str], among: Ids, is_shuffled: bool = False) -> Ids:
        """`is_shuffled` says that Cosmos holds these nodes in a set, so in no fixed order."""
        found = NOTHING
        graph = self._project.graph
        if items and among != graph.nodes.keys():
            graph = Graph(self._nodes[id] for id in among)
        for item in items:
            found |= self._intersection(item, graph, is_shuffled)
        return found

    def _intersection(self, item: str, graph: Graph[Node], is_shuffled: bool) -> Ids:
        parts = self._read(item)
        looked_at = frozenset(graph.nodes)
        for part in parts:
            if part.walks:
                looked_at &= self._reach(part, graph)
                is_shuffled = True
        tests = looked_at & graph.of_kinds(["test"])
        for id in tests:
            for parent in self._nodes[id].parents[:1]:
                self._inherited_tags[id] = self._nodes[parent].tags if parent in graph.nodes else ()
        found = looked_at
        for part in parts:
            if not part.walks:
                found = self._matches(part, found)
        if is_shuffled and any(part.method == "path" and not part.walks for part in parts):
            self._refuse_if_left_to_chance(item, found, tests - found)
        return found

    def _refuse_if_left_to_chance(self, item: str, found: Ids, other_tests: Ids) -> None:
        """Cosmos loses a node if it meets a test of it first, in a schema.yml off the path."""
        for id in sorted(other_tests):
            test = self._nodes[id]
            is_in_schema_file = test.file.rpartition("/")[2] == "schema.yml"
            if is_in_schema_file and len(test.parents) == 1 and test.parents[0] in found:
                name = self._project.graph.name(test.parents[0])
                rule = f"matches {name} on some loads only, as its tests are in {test.file}"
                raise self._refusal(f"`{item}`", rule)

    def _reach(self, part: CosmosTerm, graph: Graph[Node]) -> Ids:
        term = part.term
        found = self._matches(part, graph.nodes)
        if term.at_sign:
            found = found.union(graph.descendants(found))
            return found.union(graph.ancestors(found))
        return found.union(
            graph.ancestors(found, term.parents), graph.descendants(found, term.children)
        )

    def _matches(self, part: CosmosTerm, among: Iterable[str]) -> Ids:
        assert part.matches
        found = set()
        for id in among:
            if part.method == "tag" and id in self._inherited_tags:
                if part.value in self._inherited_tags[id]:
                    found.add(id)
            elif part.matches(self._nodes[id]):
                found.add(id)
        return frozenset(found)

    def _read(self, item: str) -> list[CosmosTerm]:
        """The terms of an item, each of which matches what it does for dbt."""
        if re.search(r"\s", item):
            rule = "does not split an item at spaces. Give each term an item of the list"
            raise self._refusal(f"`{item}`", rule)
        if ":" in item and "+" not in item and not _VALID_START.match(item):
            raise self._refusal(f"`{item}`", "stops with `Invalid select filter`")
        if not all(re.fullmatch(r"(@|\d*\+)?[^+@]+(\+\d*)?", piece) for piece in item.split(",")):
            raise self._refusal(f"`{item}`", "ignores a term that is empty, or has a stray +")
        if re.search(r"(^|,)0+\+|\+0+($|,)", item):
            raise self._refusal(f"`{item}`", "reads a term otherwise once it has a depth of 0")
        selection = Selection(select=(Text(item, self._rendering.command.at),))
        query = self._project.query(selection, Context())
        parts = [self._reader.read(term) for term, _ in terms(query.expression)]
        for part in parts:
            self._refuse_if_unlike_dbt(part, query)
        methods = [part.method for part in parts if not part.walks]
        for method in methods:
            if method.partition(".")[0] in NOT_INTERSECTED and methods.count(method) > 1:
                raise self._refusal(f"`{item}`", "does not intersect two terms of one kind")
        return parts

    def _refuse_if_unlike_dbt(self, part: CosmosTerm, query: Query) -> None:
        subject = f"`{part.term}`"
        if not part.matches:
            raise self._refusal(subject, part.rule)
        own = self._matches(part, self._loaded)
        if part.method == "name" and len(own) > 1:
            raise self._refusal(subject, "takes just one of the nodes that have this name")
        compared = self._compared
        if part.term.has_operators:
            compared |= self._project.graph.of_kinds(["source", "exposure"])
        difference = self._difference(own, self._project.matches(part.term, query), compared)
        if difference and not self._leads_to_same_nodes(part, query):
            raise self._refusal(subject, part.rule, difference)

    def _leads_to_same_nodes(self, part: CosmosTerm, query: Query) -> bool:
        """As where only Cosmos takes a source, whose children both take anyway."""
        own = self._reach(part, self._project.graph) & self._loaded
        return not self._difference(own, self._project.reach(part.term, query), self._compared)

    def _difference(self, own: Ids, dbts: Ids, compared: Ids) -> str:
        """How Cosmos's nodes differ from dbt's, as a sentence. Empty if they do not."""
        own, dbts = own & compared, dbts & compared
        if own == dbts:
            return ""
        if not own:
            return f"It matches nothing, where dbt takes {self._names(dbts)}."
        clauses = []
        if own - dbts:
            clauses.append(f"takes {self._names(own - dbts)}")
        if dbts - own:
            clauses.append(f"leaves out {self._names(dbts - own)}")
        return f"Unlike dbt, it {' and '.join(clauses)}."

    def _names(self, ids: Ids) -> str:
        names = sorted(map(self._project.graph.name, ids))
        more = len(names) - MAX_NODES_NAMED
        return ", ".join(names[:MAX_NODES_NAMED]) + (f" and {more} more" if more > 0 else "")

    def _refusal(self, subject: str, rule: str, difference: str = "") -> Refusal:
        sentences = [
            f"Cosmos does not read {subject} as dbt does: in manifest mode it {rule}.",
            difference,
            "Write it another way, or set `load_method=LoadMode.DBT_LS`.",
        ]
        return Refusal(" ".join(filter(None, sentences)), self._rendering.command.at)
