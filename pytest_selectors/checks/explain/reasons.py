"""Says why a node is in or out of a whole selection, which may have many jobs."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator
from functools import cached_property

from pytest_selectors.checks.explain.terms import Explainer
from pytest_selectors.model.graph import Ids
from pytest_selectors.resolve.resolution import Part, Resolution

MAX_JOBS_NAMED = 3


class Reasons:
    """Names the jobs that take a node, or else the one that takes it in part."""

    def __init__(self, resolution: Resolution, verbose: bool) -> None:
        self._resolution = resolution
        self._explainers = [Explainer(part, verbose) for part in resolution.parts]
        self._most = None if verbose else MAX_JOBS_NAMED

    def dividers(self) -> Iterator[Ids]:
        for explainer in self._explainers:
            yield from explainer.dividers()

    def alike(self, ids: Ids, more_dividers: Iterable[Ids] = ()) -> list[Ids]:
        """Groups of nodes that share a brief reason."""
        groups = [ids] if ids else []
        for divider in dict.fromkeys([*self.dividers(), *more_dividers]):
            halves = []
            for group in groups:
                halves += [group & divider, group - divider]
            groups = list(filter(None, halves))
        return sorted(groups, key=min)

    def of(self, id: str, brief: bool = False, with_misses: bool = True) -> str:
        taking = [explainer for explainer in self._explainers if id in explainer.part.selected]
        if len(set(self._labels.values())) == 1:
            explainer = taking[0] if taking else self._nearest(id)
            return explainer.reason(id, brief, with_misses)
        if not taking:
            nearest = self._nearest(id)
            if not nearest.share_of_terms(id) and id in nearest.part.project.graph.nodes:
                return self._matches_nothing(id) or nearest.reason(id, brief)
            return f"is not in `{self._labels[nearest.part]}`: {nearest.reason(id, brief)}"
        by_label = {self._labels[explainer.part]: explainer for explainer in reversed(taking)}
        named = list(reversed(by_label.items()))[: self._most]
        reasons = [f"{label}: {explainer.reason(id, brief, False)}" for label, explainer in named]
        if len(by_label) > len(named):
            reasons.append(f"and {len(by_label) - len(named)} more")
        return "; ".join(reasons)

    def _matches_nothing(self, id: str) -> str:
        """Nothing where only one part takes nodes of its kind, which then says why."""
        kind = self._resolution.graph.nodes[id].kind
        labels = {label for part, label in self._labels.items() if kind in part.query.kinds}
        if len(labels) < 2:
            return ""
        jobs = self._resolution.entries
        noun = "scheduled jobs" if all(job.schedule for job in jobs) else "jobs"
        return f"is selected by none of the {noun if len(jobs) > 1 else 'commands of the job'}"

    @cached_property
    def _labels(self) -> dict[Part, str]:
        """Among several jobs a part goes by its job's name, and else by its own command."""
        labels = {part: part.label for part in self._resolution.parts}
        if len(self._resolution.entries) > 1:
            for job in self._resolution.entries:
                labels |= {part: job.label for part in job.parts if part in labels}
        return labels

    def _nearest(self, id: str) -> Explainer:
        """The part whose terms, and else whose members, come closest to the node."""
        node = self._resolution.graph.nodes.get(id)
        if not node or len(self._explainers) == 1:
            return self._explainers[0]
        neighbours = self._neighbours(id)

        def nearness(explainer: Explainer) -> tuple[bool, bool, float, int]:
            part = explainer.part
            exists, is_of_its_kinds = id in part.project.graph.nodes, node.kind in part.query.kinds
            share = explainer.share_of_terms(id)
            return exists, is_of_its_kinds, share, len(neighbours & part.selected)

        return max(self._explainers, key=nearness)

    def _neighbours(self, id: str) -> Ids:
        """Its parents, its children, and the nodes in its folder."""
        graph = self._resolution.graph
        beside = self._by_folder[posixpath.dirname(graph.nodes[id].file)]
        return frozenset([*graph.parents[id], *graph.children[id], *beside]) - graph.tests

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        return self._resolution.graph.index(lambda node: [posixpath.dirname(node.file)])
