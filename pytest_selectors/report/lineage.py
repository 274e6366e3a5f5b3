"""The part of a check's lineage that is worth a picture: its drift, and what lies nearest."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping
from itertools import chain, zip_longest
from typing import Literal

import networkx as nx
from msgspec import Struct

from pytest_selectors.model.findings import JobReason, Mark, NodeFacts, Offender, Outcome
from pytest_selectors.report.record import RunRecord, absent_node

Role = Mark | Literal["kept"]
EDGES_PER_BOX = 3  # layout time grows with edges, and so does the tangle


class Box(Struct, frozen=True):
    """One node in a picture."""

    name: str
    role: Role
    reasons: list[str]
    per_job: list[JobReason]
    facts: NodeFacts


class Picture(Struct, frozen=True):
    """Nodes and the edges among them, ready to be laid out."""

    boxes: list[Box]
    edges: list[tuple[int, int]]  # parent and child, as positions in `boxes`
    caption: str  # what is left out


def picture(run: RunRecord, outcome: Outcome, limit: int, only_readers: bool = False) -> Picture:
    """At most `limit` nodes. Tests appear only where they offend or are all that is selected."""
    known = _nodes_of(run, outcome)
    offences: dict[str, list[Offender]] = {}
    for finding in outcome.findings:
        for offender in finding.offenders:
            offences.setdefault(offender.id or offender.name, []).append(offender)
    selected = run.selected(outcome)
    pool = {id: node for id, node in selected.items() if not node.is_test} or selected
    for id, offenders in offences.items():
        pool[id] = known.get(id) or absent_node(offenders[0].name)

    lineage = _lineage(pool, known)
    if only_readers:  # of the offenders
        lineage = nx.DiGraph(list(lineage.out_edges(offences)))
        offences = {id: offenders for id, offenders in offences.items() if id in lineage}
        pool = {id: node for id, node in pool.items() if id in lineage}
    chosen = list(pool) if len(pool) <= limit else _nearest(lineage, offences, limit)
    position = {id: index for index, id in enumerate(chosen)}
    links = [(parent, child) for parent, child in lineage.edges(chosen) if child in position]
    links.sort(key=offences.keys().isdisjoint)  # an offender's edges are the last to be cut
    edges = [(position[a], position[b]) for a, b in links[: limit * EDGES_PER_BOX]]

    shares = []
    if len(chosen) < len(pool):
        shares.append(f"{len(chosen)} of {len(pool):,} nodes")
    if len(edges) < len(links):
        shares.append(f"{len(edges)} of {len(links):,} edges among them")
    caption = f"Showing {' and '.join(shares)}." if shares else ""
    return Picture([_box(pool[id], offences.get(id, [])) for id in chosen], edges, caption)


def _nodes_of(run: RunRecord, outcome: Outcome) -> Mapping[str, NodeFacts]:
    graphs = [run.graphs[key] for key in outcome.selected if key in run.graphs]
    tables = [graph.nodes for graph in graphs or run.graphs.values()]
    return tables[0] if len(tables) == 1 else ChainMap(*tables)


def _box(node: NodeFacts, offenders: list[Offender]) -> Box:
    if not offenders:
        return Box(node.name, "kept", [], [], node)
    reasons = dict.fromkeys(offender.reason for offender in offenders if offender.reason)
    per_job = dict.fromkeys(chain.from_iterable(offender.per_job for offender in offenders))
    return Box(offenders[0].name, offenders[0].mark, list(reasons), list(per_job), node)


def _lineage(pool: Mapping[str, NodeFacts], known: Mapping[str, NodeFacts]) -> nx.DiGraph[str]:
    """The edges within the pool. They pass through ephemeral models, which no command selects."""
    lineage: nx.DiGraph[str] = nx.DiGraph()
    lineage.add_nodes_from(pool)

    def is_passed_through(id: str) -> bool:
        return id not in pool and id in known and known[id].materialized == "ephemeral"

    def parents(id: str) -> Iterator[str]:
        return iter(known[id].parents if is_passed_through(id) else ())

    for child, node in pool.items():
        above = list(node.parents)
        for ephemeral in filter(is_passed_through, node.parents):
            above += [id for _, id in nx.generic_bfs_edges(lineage, ephemeral, neighbors=parents)]
        lineage.add_edges_from((parent, child) for parent in above if parent in pool)
    return lineage


def _nearest(
    lineage: nx.DiGraph[str], offences: Mapping[str, list[Offender]], limit: int
) -> list[str]:
    """Offenders of each mark in turn, then outwards from them, or else connected runs of nodes."""
    by_mark: dict[Mark, list[str]] = {}
    for id, offenders in offences.items():
        by_mark.setdefault(offenders[0].mark, []).append(id)
    drift = [id for id in chain(*zip_longest(*by_mark.values())) if id is not None]
    if drift:
        first = limit * 2 // 3  # leaves room for the nodes through which the offenders came in
        starts = [drift[:first], drift[first:]]
    else:
        starts = [[id] for id in lineage]

    undirected = lineage.to_undirected(as_view=True)
    rank = {id: index for index, id in enumerate(lineage)}
    chosen: dict[str, None] = {}
    for start in starts:
        for layer in nx.bfs_layers(undirected, start):
            # networkx keeps no order within a layer.
            for id in start if layer[0] in start else sorted(layer, key=rank.__getitem__):
                chosen[id] = None
                if len(chosen) == limit:
                    return list(chosen)
    return list(chosen)
