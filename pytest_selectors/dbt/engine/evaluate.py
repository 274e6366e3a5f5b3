"""Evaluates an expression as dbt does: graph operators, tests, set operations, then the command."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from pytest_selectors.dbt.manifest import DbtNode
from pytest_selectors.dbt.releases import Release
from pytest_selectors.dbt.syntax import verbs
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.expression import Expression, Group, Term, combine
from pytest_selectors.model.graph import NOTHING, Graph, Idle, Ids
from pytest_selectors.model.project import Query


class _Picked(NamedTuple):
    """What a part of an expression gives to the set operation around it."""

    selected: Ids
    waiting: Ids = NOTHING  # tests that touch it, but still lack their other parents


class SelectionEvaluator:
    """Selects in one graph, by one release's rules. It remembers what each term reaches."""

    def __init__(
        self, graph: Graph[DbtNode], release: Release, search: Callable[[Term, Query], Ids]
    ) -> None:
        """`search` gives the nodes that a criterion matches."""
        self._graph = graph
        self._release = release
        self._search = search
        self._reached: dict[Hashable, Ids] = {}
        self._picked: dict[Hashable, _Picked] = {}
        self._eligible: dict[Hashable, Ids] = {}

    def select(self, query: Query) -> Ids:
        """What the command lists or executes."""
        taken = self._taken_by_command(query.expression, query)
        if not self._binds_unit_tests(query):
            return self._executed(taken, query)
        # dbt plans a build without unit tests, and then hangs them on their models.
        plan = replace(query, kinds=query.kinds - {"unit_test"})
        planned = self._taken_by_command(query.expression, plan)
        return self._executed(planned, query) | self._of_planned_models(taken - planned, planned)

    def from_listing(self, listed: Ids, query: Query) -> Ids:
        """What a command executes, given what `ls` lists for its resource types."""
        if query.verb == "ls":
            return listed
        taken = listed & self.eligible_for(query)
        if not self._binds_unit_tests(query):
            return self._executed(taken, query)
        planned = taken - self._graph.of_kinds(["unit_test"])
        return self._executed(planned, query) | self._of_planned_models(taken - planned, planned)

    def takes(self, expression: Expression, query: Query) -> Ids:
        """What a part of the query selects, before the command skips any node."""
        return self._pick(expression, query).selected

    def matches(self, term: Term, query: Query) -> Ids:
        """What a criterion matches, before graph operators and tests."""
        return self.reach(replace(term, parents=0, children=0, at_sign=False), query)

    def reach(self, term: Term, query: Query) -> Ids:
        """A term's matches, with the relatives that its graph operators add."""
        key = self._key(term, query)
        if key in self._reached:
            return self._reached[key]
        if term.has_operators:
            found = self._with_relatives(self.matches(term, query), term, query)
        elif term.inner:
            found = self._taken_by_command(term.inner, query)
        else:
            found = self._search(term, query)
            if self._graph_for(query) is not self._graph:
                found -= self._empty
        if not term.inner:  # what another selector gives depends on the whole query
            self._reached[key] = found
        return found

    def _with_relatives(self, found: Ids, term: Term, query: Query) -> Ids:
        graph = self._graph_for(query)
        relatives = graph.ancestors(found, term.parents) | graph.descendants(found, term.children)
        if term.at_sign and not (term.parents and self._release.plus_overrides_at_sign):
            downstream = found.union(graph.descendants(found))
            relatives.update(downstream, graph.ancestors(downstream))
        return found.union(relatives)

    def _key(self, term: Term, query: Query) -> Hashable:
        """All that decides what a term reaches."""
        state = None
        if term.needs_state:
            state = query.state, query.target_path, query.given.get(term.qualified)
        operators = term.parents, term.children, term.at_sign
        return term.method, repr(term.value), operators, state, self._graph_for(query)

    # Tests and set operations

    def _pick(self, expression: Expression, query: Query) -> _Picked:
        if isinstance(expression, Group):
            return self._pick_group(expression, query)
        mode = expression.indirect or query.indirect
        if mode == "empty" and not self._release.empty_mode_keeps_operators:
            return _Picked(self.matches(expression, query))
        if mode == "empty" or expression.inner:
            return _Picked(self.reach(expression, query))
        key = self._key(expression, query), mode
        if key not in self._picked:
            self._picked[key] = self._with_tests(self.reach(expression, query), mode, query)
        return self._picked[key]

    def _with_tests(self, selected: Ids, mode: str, query: Query) -> _Picked:
        """Indirect selection: the tests that one term brings along."""
        graph = self._graph_for(query)
        touched = graph.tests_of(selected)
        if mode == "eager":
            return _Picked(selected | touched)
        available = selected
        if mode == "buildable":
            available = selected.union(graph.ancestors(selected), graph.of_kinds(["source"]))
        ready = self._with_all_parents_in(available, touched)
        if self._release.attaches_tests_term_by_term:
            return _Picked(selected | ready)
        return _Picked(selected | ready, touched - ready - selected)

    def _pick_group(self, group: Group, query: Query) -> _Picked:
        picks = [self._pick(part, query) for part in group.parts]
        selected = combine(group.operator, [pick.selected for pick in picks])
        is_exclude_flag = group.on_command_line and group.operator == "difference"
        if is_exclude_flag and self._release.exclusion_takes_child_tests:
            selected -= self._graph.tests_of(picks[1].selected)
        if not any(pick.waiting for pick in picks):
            return _Picked(selected)

        touched = combine(group.operator, [pick.selected | pick.waiting for pick in picks])
        picked = _Picked(selected, touched - selected)
        if not group.on_command_line or (is_exclude_flag and self._release.exclusion_is_eager):
            return picked
        return self._with_waiting_tests(picked, query)

    def _with_waiting_tests(self, picked: _Picked, query: Query) -> _Picked:
        """On the command line, a test may find its parents in different terms."""
        if query.indirect not in ("cautious", "buildable"):
            return picked
        graph = self._graph_for(query)
        available = picked.selected
        if query.indirect == "buildable":
            available = available.union(graph.ancestors(available))
        ready = self._with_all_parents_in(available, picked.waiting & graph.of_kinds(["test"]))
        return _Picked(picked.selected | ready, picked.waiting - ready)

    def _with_all_parents_in(self, available: Ids, tests: Ids) -> Ids:
        nodes = self._graph.nodes
        return frozenset(id for id in tests if available.issuperset(nodes[id].parents))

    # What the command makes of a selection

    def _taken_by_command(self, expression: Expression, query: Query) -> Ids:
        return self.takes(expression, query) & self.eligible_for(query)

    def eligible_for(self, query: Query) -> Ids:
        """Every node that the command would take, were it selected."""
        key = query.verb, query.kinds
        if key not in self._eligible:
            graph = self._graph
            ids = graph.tests if self._lists_as_dbt_test(query) else graph.of_kinds(query.kinds)
            if query.verb in verbs.FRESHNESS_VERBS:
                ids = frozenset(id for id in ids if graph.nodes[id].has_freshness)
            if not self._keeps_empty(query):
                ids -= self._empty
            self._eligible[key] = ids
        return self._eligible[key]

    def _executed(self, planned: Ids, query: Query) -> Ids:
        if query.verb == "ls":
            return planned
        stuck = planned & self._graph.of_kinds(verbs.crashing_kinds(query.verb, self._release))
        if stuck:
            message = f"dbt {query.verb} crashes on {min(stuck)}, which it cannot execute."
            raise SelectorsError(f"{message} Take its type out of --resource-type.")
        return planned - self._ephemeral

    def _binds_unit_tests(self, query: Query) -> bool:
        """Whether a unit test runs only together with its model."""
        if query.verb != "build" or self._release.builds_unit_tests_alone:
            return False
        return "unit_test" in query.kinds

    def _of_planned_models(self, unit_tests: Ids, planned: Ids) -> Ids:
        """A unit test's first parent is the model that it tests."""
        nodes = self._graph.nodes
        return frozenset(id for id in unit_tests if planned.intersection(nodes[id].parents[:1]))

    def _lists_as_dbt_test(self, query: Query) -> bool:
        """Older releases hand `--resource-type test` to the selector of `dbt test`."""
        return not self._release.test_type_excludes_unit_tests and query.kinds == {"test"}

    # Models with no code

    def _keeps_empty(self, query: Query) -> bool:
        if self._release.never_lists_empty_models or self._lists_as_dbt_test(query):
            return False
        return query.verb == "ls"

    def _graph_for(self, query: Query) -> Graph[DbtNode]:
        """The graph that the command walks."""
        if self._release.traverses_empty_models or self._keeps_empty(query):
            return self._graph
        return self._without_empty

    @cached_property
    def _without_empty(self) -> Graph[DbtNode]:
        return Graph(node for node in self._graph.nodes.values() if node.id not in self._empty)

    @cached_property
    def _empty(self) -> Ids:
        """To dbt, a model from another project is empty too."""
        return self._idle_as(Idle.EMPTY, Idle.FOREIGN)

    @cached_property
    def _ephemeral(self) -> Ids:
        return self._idle_as(Idle.EPHEMERAL)

    def _idle_as(self, *causes: Idle) -> Ids:
        nodes = self._graph.nodes
        return frozenset(id for id in self._graph.idle if nodes[id].idle in causes)
