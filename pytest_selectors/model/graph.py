"""A project's nodes, their names and their lineage."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from enum import Enum
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Generic, TypeVar

from msgspec import Struct

from pytest_selectors.errors import SelectorsError, did_you_mean
from pytest_selectors.model.expression import UNLIMITED

if TYPE_CHECKING:
    import networkx as nx

Ids = frozenset[str]
NOTHING: Ids = frozenset()
TEST_KINDS = frozenset({"test", "unit_test", "assertion"})

_KEPT_FRESH = ("view", "dynamic_table", "streaming_table")  # by the warehouse itself


class Idle(Enum):
    """Why no command executes a node. Each value completes "it is ..."."""

    DISABLED = "disabled"
    EMPTY = "empty"
    EPHEMERAL = "ephemeral"
    SOURCE = "a source"
    FOREIGN = "from another project"
    UNSELECTABLE = "of a kind that no run selects"


class Node(Struct, frozen=True, kw_only=True, array_like=True, gc=False):
    """A model, test, source or other resource, as far as selection can see it."""

    id: str
    kind: str  # the resource type
    names: tuple[str, ...]  # what a spec may call it besides its id, shortest first
    file: str
    parents: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    materialized: str | None = None
    enabled: bool = True
    idle: Idle | None = None

    @property
    def is_stored(self) -> bool:
        """Whether its rows are only as new as its last build. A seed's are as new as its file."""
        return self.kind in ("model", "snapshot", "table") and not self.idle and not self.is_view

    @property
    def is_incremental(self) -> bool:
        return "incremental" in (self.materialized or "")

    @property
    def is_view(self) -> bool:
        """Whether it shows what its parents hold now, as an ephemeral model does too."""
        return self.idle is Idle.EPHEMERAL or (self.materialized or "").endswith(_KEPT_FRESH)


N_co = TypeVar("N_co", bound=Node, covariant=True)
K = TypeVar("K")


class Graph(Generic[N_co]):
    """`nodes` can be selected and traversed. `absent` ones are known only by name."""

    def __init__(self, nodes: Iterable[N_co], absent: Iterable[N_co] = ()) -> None:
        self.nodes: Mapping[str, N_co] = {node.id: node for node in nodes}
        self.absent: Mapping[str, N_co] = {n.id: n for n in absent if n.id not in self.nodes}

    def index(self, keys: Callable[[N_co], Iterable[K]]) -> dict[K, list[str]]:
        """The ids of the nodes that have each key."""
        found = defaultdict(list)
        for node in self.nodes.values():
            for key in keys(node):
                found[key].append(node.id)
        return dict(found)

    @cached_property
    def by_kind(self) -> dict[str, Ids]:
        return {kind: frozenset(ids) for kind, ids in self.index(_kind).items()}

    @cached_property
    def by_tag(self) -> dict[str, list[str]]:
        return self.index(attrgetter("tags"))

    def of_kinds(self, kinds: Iterable[str]) -> Ids:
        return frozenset().union(*(self.by_kind.get(kind, ()) for kind in kinds))

    @cached_property
    def every_id(self) -> Ids:
        """Those of the absent nodes too."""
        return frozenset([*self.nodes, *self.absent])

    @cached_property
    def tests(self) -> Ids:
        return self.of_kinds(TEST_KINDS)

    @cached_property
    def incremental(self) -> Ids:
        return frozenset(node.id for node in self.nodes.values() if node.is_incremental)

    @cached_property
    def stored(self) -> Ids:
        return frozenset(node.id for node in self.nodes.values() if node.is_stored)

    @cached_property
    def idle(self) -> Ids:
        return frozenset(node.id for node in self.nodes.values() if node.idle)

    @cached_property
    def parents(self) -> dict[str, Sequence[str]]:
        nodes = self.nodes
        parents: dict[str, Sequence[str]] = {id: node.parents for id, node in nodes.items()}
        for missing in self.children.keys() - nodes.keys():
            for child in self.children[missing]:
                parents[child] = [parent for parent in parents[child] if parent in nodes]
        return parents

    @cached_property
    def children(self) -> dict[str, list[str]]:
        childless: dict[str, list[str]] = {id: [] for id in self.nodes}
        return childless | self.index(attrgetter("parents"))

    def ancestors(self, ids: Collection[str], depth: float = UNLIMITED) -> set[str]:
        return _spread(self.parents, ids, depth) if depth else set()

    def descendants(self, ids: Collection[str], depth: float = UNLIMITED) -> set[str]:
        return _spread(self.children, ids, depth) if depth else set()

    def tests_of(self, ids: Ids) -> Ids:
        """The tests that have one of these nodes as a parent."""
        return self.tests.intersection(chain.from_iterable(map(self.children.__getitem__, ids)))

    def path(self, start: str, goals: Collection[str], upstream: bool) -> list[str]:
        """A shortest chain of refs from `start` to one of `goals`, or nothing."""
        import networkx as nx  # which takes longer than a warm run's checks, so only when needed

        came_from: dict[str, str] = {}
        for node, found in nx.bfs_edges(self._lineage, start, reverse=upstream):
            came_from[found] = node
            if found in goals:
                steps = [found]
                while steps[-1] != start:
                    steps.append(came_from[steps[-1]])
                return steps[::-1]
        return []

    def to_networkx(self, ids: Ids | None = None) -> nx.DiGraph[str]:
        """These nodes, or all, by unique id. Edges run from parent to child."""
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph()
        for id in sorted(self.nodes if ids is None else ids):
            node = self.nodes[id]
            facts = {"kind": node.kind, "tags": node.tags, "materialized": node.materialized}
            graph.add_node(id, name=self.name(id), file=node.file, **facts)
        for id in list(graph):
            graph.add_edges_from((parent, id) for parent in self.parents[id] if parent in graph)
        return graph

    @cached_property
    def _lineage(self) -> nx.DiGraph[str]:
        import networkx as nx

        return nx.DiGraph(self.children)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        return self.index(attrgetter("names"))

    def name(self, id: str) -> str:
        """The shortest name that means this node alone."""
        if id in self.absent:
            name = self.absent[id].names[0]
            return id if name in self._by_name else name
        for name in self.nodes[id].names if id in self.nodes else ():
            if len(self._by_name[name]) == 1:
                return name
        return id

    @cached_property
    def ids_by_name(self) -> dict[str, str]:
        """Every unambiguous way to write an enabled node."""
        named = {name: ids[0] for name, ids in self._by_name.items() if len(ids) == 1}
        named |= {id: id for id in self.nodes}
        for node in self.nodes.values():
            if not node.enabled:
                for name in (node.id, *node.names):
                    named.pop(name, None)
        return named

    def find(self, name: str) -> str:
        """The id of the enabled node with this literal name."""
        if name in self.ids_by_name:
            return self.ids_by_name[name]
        raise SelectorsError(f"{name} {self.why_unknown(name)}")

    def disabled(self, name: str) -> N_co | None:
        """The node of this name that exists, but cannot be selected."""
        listed = [self.nodes[id] for id in (name, *self._by_name.get(name, ())) if id in self.nodes]
        for node in (*self.absent.values(), *listed):
            is_named = name == node.id or name in node.names
            if is_named and (node.id in self.absent or not node.enabled):
                return node
        return None

    def why_unknown(self, name: str) -> str:
        candidates = self._by_name.get(name, ())
        if len(candidates) > 1:
            return f"is ambiguous. Write one of: {', '.join(sorted(map(self.name, candidates)))}"
        node = self.disabled(name)
        if node:
            return f"exists, but is {(node.idle or Idle.DISABLED).value} ({node.file})"
        if any(mark in name for mark in "+@*,") or name.startswith(("tag:", "path:", "config.")):
            return "is selector syntax, but a list names nodes one by one"
        return f"is not in the project.{did_you_mean(name, self._by_name, 3)}"


def _kind(node: Node) -> tuple[str]:
    return (node.kind,)


def _spread(edges: Mapping[str, Sequence[str]], ids: Collection[str], depth: float) -> set[str]:
    """What lies within `depth` steps. Whole layers at a time beat networkx's walk of each node."""
    reached: set[str] = set()
    while ids and depth > 0:
        ids = set(chain.from_iterable(map(edges.__getitem__, ids))) - reached
        reached.update(ids)
        depth -= 1
    return reached
