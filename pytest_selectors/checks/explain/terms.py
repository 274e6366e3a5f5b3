"""Says which terms of one query take a node, and which leave it out."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from pytest_selectors.errors import nearest, shown
from pytest_selectors.model.expression import Term, terms
from pytest_selectors.model.graph import Idle, Ids
from pytest_selectors.resolve.resolution import Part

MAX_CLAUSES = 3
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
        """Each distinct term, whether it is an exclusion, and what it takes."""
        found = {}
        for term, is_exclusion in terms(self._query.expression):
            taken = self._project.takes(term, self._query)
            found[str(term), is_exclusion] = term, is_exclusion, taken
        return list(found.values())

    def share_of_terms(self, id: str) -> float:
        """How near the node comes to being selected, from 0 to 1."""
        if id in self._before_passing_over:
            return 1
        hits = [id in taken for _, is_exclusion, taken in self._taken if not is_exclusion]
        return sum(hits) / len(hits) if hits else 0

    def dividers(self) -> Iterator[Ids]:
        """Sets such that nodes on the same side of each share a brief reason."""
        yield self.part.selected
        yield self._evaluated
        yield self._before_passing_over
        yield self._graph.tests
        for term, _, taken in self._taken:
            yield taken
            yield self._project.matches(term, self._query)

    @cached_property
    def _evaluated(self) -> Ids:
        return self._project.evaluate(self._query)

    @cached_property
    def _before_passing_over(self) -> Ids:
        return self._project.takes(self._query.expression, self._query)

    def reason(self, id: str, brief: bool = False, with_misses: bool = True) -> str:
        if id not in self._graph.nodes:
            return "does not exist in this context" if brief else self._graph.why_unknown(id)
        is_selected = id in self.part.selected
        call = self.part.call
        has_own_selection = call and call.planner and call.shown  # its terms are not the user's
        if has_own_selection or is_selected != (id in self._evaluated):
            return self._overruled(is_selected)
        hits, exclusions, misses = [], [], []
        for term, is_exclusion, taken in self._taken:
            if id in taken and is_exclusion:
                exclusions.append(term)
            elif id in taken:
                hits.append(term)
            elif not is_exclusion:
                misses.append(term)
        for_it = [self._hit(term, id, brief) for term in hits[: self._most]]
        against_it = []
        if not is_selected and id in self._before_passing_over:
            against_it.append(self._passed_over(id, brief))
        elif with_misses or not is_selected:
            for term in exclusions[: self._most]:
                against_it.append(f"it is excluded, as {self._hit(term, id, brief)}")
            if not self._most or len(misses) <= self._most:
                against_it += [self._miss(term, id, brief) for term in misses]
            elif not is_selected:
                noun = "other terms" if hits else "terms"
                against_it.append(f"it matches none of the selection's {len(misses)} {noun}")
        clauses = [" and ".join(dict.fromkeys(side)) for side in (for_it, against_it) if side]
        if not clauses:
            return (
                f"`{self.part.label}` has no selection, so it takes all"
                if is_selected
                else "no term takes it"
            )
        return ", but ".join(clauses).removeprefix("it ")

    def _overruled(self, is_selected: bool) -> str:
        """Where an orchestrator or the installed tool decides otherwise than the terms do here."""
        call = self.part.call
        verdict = "selects" if is_selected else "does not select"
        if call and call.planner:
            return f"the job's definition in your {call.planner.name} code {verdict} it"
        tool = f"{self._project.tool} {self._project.release}"
        return f"{tool} {verdict} it, for a cause that was not traced"

    def _passed_over(self, id: str, brief: bool) -> str:
        node, verb = self._graph.nodes[id], self._query.verb
        if brief:
            return f"`{verb}` skips it"
        if node.kind not in self._query.kinds:
            return f"this `{verb}` takes no {node.kind}"
        if node.kind == "unit_test":
            return "a build runs a unit test only with its model"
        if node.kind == "source":
            return "it has no freshness threshold"
        return f"it is {(node.idle or Idle.EMPTY).value}, so nothing is executed"

    def _hit(self, term: Term, id: str, brief: bool) -> str:
        matches = self._project.matches(term, self._query)
        if id in matches:
            return self._match(term, id, brief)
        reach = self._project.reach(term, self._query)
        if id in reach:
            route = "" if brief else f" ({self._route(term, id, matches)})"
            how = "as an upstream dependency" if term.parents else "as it is downstream"
            how = "through a ref" if term.at_sign or (term.parents and term.children) else how
            return f"{self._project.label(term)} takes it {how}{route}"
        parent = next((p for p in self._graph.parents[id] if p in reach), None)
        if brief or not parent:
            return f"it tests a node that {self._project.label(term)} takes"
        cause = self._hit(term, parent, brief).removeprefix("it ")
        return f"it tests {self._graph.name(parent)} ({cause})"

    def _match(self, term: Term, id: str, brief: bool) -> str:
        if term.method == "tag":
            clause = f"it has {term.criterion}"
        elif term.method.startswith("config."):
            clause = f"{term.method} is {term.value}"
        else:
            is_given = term.qualified in self._query.given
            return f"it {'is given as' if is_given else 'matches'} {term.criterion}"
        return clause if brief else clause + self._origin(id, term.method, str(term.value))

    def _miss(self, term: Term, id: str, brief: bool) -> str:
        project, graph = self._project, self._graph
        is_test = id in graph.tests and not brief
        if is_test and not project.reach(term, self._query).isdisjoint(graph.parents[id]):
            return project.why_test_left_out(term, self._query)
        if term.has_operators:
            return f"{self._project.label(term)} does not reach it"
        if term.method == "tag":
            alike = [] if brief else nearest(term.value, graph.nodes[id].tags)
            instead = "".join(f", only {tag}{self._origin(id, 'tag', tag)}" for tag in alike)
            return f"it has no {term.criterion}{instead}"
        if not term.method.startswith("config."):
            return f"it does not match {term.criterion or 'the empty term'}"
        if brief:
            return f"{term.method} is not {term.value}"
        if value := project.setting(id, term.method):
            return f"{term.method} is {value}{self._origin(id, term.method, value)}"
        return f"{term.method} is not set"

    def _route(self, term: Term, id: str, matches: Ids) -> str:
        """The shortest chain of refs between a node and a match, from upstream to downstream."""
        graph = self._graph
        routes = []
        if term.children or term.at_sign:
            routes.append(graph.path(id, matches, upstream=True)[::-1])
        if term.parents or term.at_sign:
            routes.append(graph.path(id, matches, upstream=False))
        if not any(routes) and term.at_sign:  # a parent of a child
            routes.append(graph.path(id, graph.descendants(matches), upstream=False))
        elif not any(routes):  # in Dataform, a child of a parent
            routes.append(graph.path(id, graph.ancestors(matches), upstream=True)[::-1])
        routes.sort(key=lambda route: (not route, len(route)))
        names = list(map(graph.name, routes[0]))
        if self._most and len(names) > MAX_PATH:
            names[3:-3] = [f"({len(names) - 6} more)"]
        return " -> ".join(names)

    def _origin(self, id: str, method: str, value: str) -> str:
        key = "tags" if method == "tag" else method.removeprefix("config.")
        at = self._project.origin(id, key, value)
        return f" (from {shown(at.file, self._project.folder)}:{at.line})" if at else ""
