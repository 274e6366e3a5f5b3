"""Says why a node is in or out of a selection."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from pytest_selectors.errors import shown
from pytest_selectors.expression import Term, terms
from pytest_selectors.graph import Ids
from pytest_selectors.resolution import Part, Resolution

MAX_CLAUSES = 5
MAX_PATH = 8


class Explainer:
    """For one part. A brief reason holds for every node that the same terms take."""

    def __init__(self, part: Part, verbose: bool) -> None:
        self.part = part
        self._project = part.project
        self._graph = part.project.graph
        self._query = part.query
        self._most = None if verbose else MAX_CLAUSES

    @cached_property
    def _taken(self) -> list[tuple[Term, bool, Ids]]:
        found = {(str(t), excluded): t for t, excluded in terms(self._query.expression)}
        return [(t, out, self._project.takes(t, self._query)) for (_, out), t in found.items()]

    def dividers(self) -> Iterator[Ids]:
        """Sets such that nodes on the same side of each share a brief reason."""
        yield self.part.selected
        yield self._estimate
        yield self._project.takes(self._query.expression, self._query)
        yield self._graph.tests
        for term, _, taken in self._taken:
            yield taken
            yield self._project.matches(term, self._query)

    @cached_property
    def _estimate(self) -> Ids:
        return self._project.estimate(self._query)

    def reason(self, id: str, brief: bool = False) -> str:
        if id not in self._graph.nodes:
            return "does not exist in this context" if brief else self._graph.why_unknown(id)
        is_selected = id in self.part.selected
        if (id in self._estimate) != is_selected:
            verdict = "selects" if is_selected else "does not select"
            return f"{self._project.tool} {self._project.release} {verdict} it, for a reason that could not be traced"
        hits: list[Term] = []
        misses: list[Term] = []
        exclusions: list[Term] = []
        for term, is_exclusion, taken in self._taken:
            if id not in taken:
                misses += [] if is_exclusion else [term]
            else:
                (exclusions if is_exclusion else hits).append(term)
        pro = [self._hit(term, id, brief) for term in hits[: self._most]]
        contra = [f"it is excluded, as {self._hit(t, id, brief)}" for t in exclusions[: self._most]]
        if not is_selected and id in self._project.takes(self._query.expression, self._query):
            contra = [self._passed_over(id, brief)]
        elif self._most and len(misses) > self._most:
            contra.append(f"it matches none of {len(misses)} {'other ' * bool(hits)}terms")
        else:
            contra += [self._miss(term, id, brief) for term in misses]
        if not pro and not misses:
            pro = (
                ["nothing narrows the selection"] if is_selected or contra else ["no term takes it"]
            )
        return ", but ".join(" and ".join(c) for c in (pro, contra) if c).removeprefix("it ")

    def _passed_over(self, id: str, brief: bool) -> str:
        node, verb = self._graph.nodes[id], self._query.verb
        if brief:
            return f"`{verb}` passes over it"
        if node.kind not in self._query.kinds:
            return f"this `{verb}` takes no {node.kind}"
        if node.kind == "unit_test":
            return "a build runs a unit test only with its model"
        if node.kind == "source":
            return "it has no freshness threshold"
        return f"it is {node.idle}, so nothing is executed"

    def _hit(self, term: Term, id: str, brief: bool) -> str:
        matches = self._project.matches(term, self._query)
        if id in matches:
            return self._match(term, id, brief)
        reach = self._project.reach(term, self._query)
        if id in reach:
            return f"{self._name(term)} reaches it" + (
                "" if brief else self._route(term, id, matches)
            )
        parent = next((p for p in self._graph.parents[id] if p in reach), None)
        if brief or not parent:
            return f"it tests a node that {self._name(term)} takes"
        return f"it tests {self._graph.name(parent)} ({self._hit(term, parent, brief).removeprefix('it ')})"

    def _match(self, term: Term, id: str, brief: bool) -> str:
        if term.method.startswith("config."):
            return f"{term.method} is {term.value}" + (
                "" if brief else self._origin(id, term.method[7:], str(term.value))
            )
        if term.method != "tag":
            return f"it matches {term.criterion}" + " (given)" * (
                term.qualified in self._query.given
            )
        return f"it has {term.criterion}" + ("" if brief else self._origin(id, "tags", term.value))

    def _miss(self, term: Term, id: str, brief: bool) -> str:
        reach = self._project.reach(term, self._query)
        if not brief and id in self._graph.tests and not reach.isdisjoint(self._graph.parents[id]):
            if self._project.tool == "dataform":
                return f"{term.criterion} takes only what it asserts on"
            return f"indirect selection is {term.indirect or self._query.indirect}, so {term} leaves it out"
        if term.parents or term.children or term.at_sign:
            return f"{self._name(term)} does not reach it"
        if term.method == "tag":
            return f"it has no {term.criterion}"
        if not term.method.startswith("config."):
            return f"it does not match {term.criterion}"
        if brief:
            return f"{term.method} is not {term.value}"
        value = self._project.setting(id, term.method)
        return (
            f"{term.method} is {value}{self._origin(id, term.method[7:], value)}"
            if value
            else f"{term.method} is not set"
        )

    def _name(self, term: Term) -> str:
        if self._project.tool == "dbt":
            return str(term)
        flags = ["--include-deps"] * bool(term.parents) + ["--include-dependents"] * bool(
            term.children
        )
        return " ".join([term.criterion, *flags])

    def _route(self, term: Term, id: str, matches: Ids) -> str:
        """The shortest chain of refs between a node and a match, from upstream to downstream."""
        graph = self._graph
        up = graph.path(id, matches, upstream=True)[::-1] if term.children or term.at_sign else []
        down = graph.path(id, matches, upstream=False) if term.parents or term.at_sign else []
        if not up and not down:  # a relative of a relative
            relatives = graph.descendants(matches) if term.at_sign else graph.ancestors(matches)
            down = graph.path(id, relatives, upstream=not term.at_sign)[
                :: 1 if term.at_sign else -1
            ]
        names = list(map(graph.name, min(up or down, down or up, key=len)))
        if self._most and len(names) > MAX_PATH:
            names[3:-3] = [f"({len(names) - 6} more)"]
        return f" ({' -> '.join(names)})"

    def _origin(self, id: str, key: str, value: str) -> str:
        at = self._project.origin(id, key, value)
        return f" (from {shown(at.file, self._project.folder)}:{at.line})" if at else ""


class Reasons:
    """For a whole selection."""

    def __init__(self, resolution: Resolution, verbose: bool) -> None:
        self._resolution = resolution
        self._explainers = [Explainer(part, verbose) for part in resolution.parts]
        self._most = None if verbose else 3

    def dividers(self) -> Iterator[Ids]:
        for explainer in self._explainers:
            yield from explainer.dividers()

    def __call__(self, id: str, brief: bool = False) -> str:
        if len(self._explainers) == 1:
            return self._explainers[0].reason(id, brief)
        telling = [e for e in self._explainers if id in e.part.selected] or self._explainers
        reasons = [f"{e.part.label}: {e.reason(id, brief)}" for e in telling[: self._most]]
        others = len(telling) - len(reasons)
        return "; ".join([*reasons, *[f"and {others} more"] * bool(others)])
