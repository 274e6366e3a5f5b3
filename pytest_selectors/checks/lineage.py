"""What rules ask of the edges around a selection: what it reads, and whose tests it has."""

from __future__ import annotations

from collections.abc import Callable

from pytest_selectors.model.graph import Graph, Idle, Ids, Node


def detached_tests(graph: Graph[Node], selected: Ids, kinds: frozenset[str]) -> tuple[Ids, Ids]:
    """Selected tests of nothing that is built, and unselected tests of built nodes."""
    built = selected - graph.tests
    touched = graph.tests_of(built)
    required_kinds = kinds | {"test", "assertion"}
    missing = set()
    for id in touched - selected - graph.idle:
        test = graph.nodes[id]
        if test.kind in required_kinds and built.issuperset(test.parents):
            missing.add(id)
    stray = set()
    for id in selected - built - touched:
        if not any(_is_never_built(graph, parent) for parent in graph.nodes[id].parents):
            stray.add(id)
    return frozenset(stray), frozenset(missing)


def readers(graph: Graph[Node], ids: Ids) -> dict[str, str]:
    """Each relation that these nodes read, with one that reads it. Ephemerals are looked through.

    Where a model and a test both read one, the model is named.
    """
    return _inputs(graph, ids, lambda node: node.idle is Idle.EPHEMERAL)


def stored_inputs(graph: Graph[Node], ids: Ids) -> dict[str, str]:
    """As `readers`, but a view needs only to exist, so views are looked through too."""
    return _inputs(graph, ids, lambda node: node.is_view)


def _inputs(graph: Graph[Node], ids: Ids, is_clear: Callable[[Node], bool]) -> dict[str, str]:
    read: dict[str, str] = {}
    seen = set()
    in_order = [*sorted(ids - graph.tests), *sorted(ids & graph.tests)]
    pending = [(id, id) for id in reversed(in_order)]
    while pending:
        reader, id = pending.pop()
        for parent in graph.parents[id]:
            node = graph.nodes[parent]
            if not is_clear(node):
                if node.materialized:
                    read.setdefault(parent, reader)
            elif parent not in seen:
                seen.add(parent)
                pending.append((reader, parent))
    return read


def _is_never_built(graph: Graph[Node], id: str) -> bool:
    node = graph.nodes.get(id) or graph.absent.get(id)
    return bool(node and (node.kind in ("source", "declaration") or node.idle is Idle.EPHEMERAL))
