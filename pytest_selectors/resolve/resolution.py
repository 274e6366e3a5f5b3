"""What a selection resolves to: a query for each call or listing, in its own project."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.conditions import Conditions, one_always_holds
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.command import Command, Status
from pytest_selectors.model.context import Context
from pytest_selectors.model.expression import Term, combine, terms
from pytest_selectors.model.graph import TEST_KINDS, Graph, Ids, Node
from pytest_selectors.model.project import Project, Query
from pytest_selectors.model.selection import Job


class Part(Struct, dict=True, eq=False):
    """One call of a job, or one selection that the spec spells out."""

    project: Project
    query: Query
    context: Context
    label: str
    at: Location | None
    call: Call | None = None
    is_sure: bool = True
    is_upper_bound: bool = False  # it has the most that its state terms could match
    job: str = ""  # the label of the job that makes the call
    schedules: tuple[Schedule, ...] = ()  # those that are on, and run it

    @cached_property
    def selected(self) -> Ids:
        return self._as_planned(self.query, self.project.select(self.query))

    def evaluate(self, query: Query) -> Ids | None:
        """What it would take with an edited query, or None if that would be refused."""
        try:
            return self._as_planned(query, self.project.evaluate(query))
        except SelectorsError:
            return None

    def pretending(self, given: dict[str, Ids]) -> Part:
        """This part where some state terms match just these nodes."""
        return replace(self, query=replace(self.query, given=self.query.given | given))

    @property
    def command(self) -> Command | None:
        return self.call.command if self.call else None

    @property
    def executes(self) -> bool:
        """False for a call that only lists or compiles. A plain selection stands for a build."""
        return not self.command or self.query.verb not in ("ls", "compile")

    @cached_property
    def terms(self) -> list[Term]:
        return [term for term, _ in self.signed_terms]

    @cached_property
    def signed_terms(self) -> list[tuple[Term, bool]]:
        """Each with whether it takes nodes out."""
        return list(terms(self.query.expression))

    def _as_planned(self, query: Query, selected: Ids) -> Ids:
        if self.call and self.call.planner:
            return self.call.planner.executed(self.project, query, selected)
        return selected


class Resolution(Struct, dict=True, eq=False):
    """A selection: the union of its parts. A list of `jobs` also has one entry for each."""

    label: str
    at: Location | None
    parts: Sequence[Part]  # the sure and the possible ones
    entries: Sequence[Resolution] = ()
    aliases: Sequence[str] = ()  # other ways in which the spec may refer to it
    calls: Sequence[Call] = ()  # all of them, whatever their status
    schedule: Schedule | None = None  # if it is on
    job: Job | None = None  # where it is written, if it is a job of the repository
    errors: Sequence[SelectorsError] = ()  # those for which calls turned out to be unread

    @property
    def short_name(self) -> str:
        """For the heading of a column."""
        if self.job and self.job.name:
            return self.label[self.label.rindex(self.job.name) :]
        if self.job and self.job.file:
            return self.label[self.label.rindex(self.job.file.name) :]
        selectors = {part.query.selector for part in self.parts if part.command}
        return (selectors.pop() if len(selectors) == 1 else None) or self.label

    @cached_property
    def selected(self) -> Ids:
        """All that it may take, as far as it could be read."""
        return union(self.parts)

    @cached_property
    def sure_parts(self) -> list[Part]:
        return [part for part in self.parts if part.is_sure]

    @cached_property
    def sure(self) -> Ids:
        """What it takes on every run."""
        if len(self.sure_parts) == len(self.parts):
            return self.selected
        return surely_taken(self.parts)

    def having(self, status: Status) -> list[Call]:
        return [call for call in self.calls if call.status is status]

    @cached_property
    def projects(self) -> list[Project]:
        return list(dict.fromkeys(part.project for part in self.parts))

    @cached_property
    def graph(self) -> Graph[Node]:
        return graph_of(self.projects)

    @cached_property
    def kinds(self) -> frozenset[str]:
        """The resource types that it takes."""
        return frozenset().union(*(part.query.kinds for part in self.parts))

    @property
    def takes_tests(self) -> bool:
        return not self.kinds.isdisjoint(("test", "assertion"))

    @property
    def is_about_tests(self) -> bool:
        return self.kinds <= TEST_KINDS

    def members(self, ids: Ids, is_about_tests: bool | None = None) -> Ids:
        """Those of `ids` that rules are about: the tests, or else all but the tests."""
        if is_about_tests is None:
            is_about_tests = self.is_about_tests
        return ids & self.graph.tests if is_about_tests else ids - self.graph.tests

    def pretending(self, given: dict[str, Ids]) -> Resolution:
        return replace(self, parts=[part.pretending(given) for part in self.parts])


# Says what each part selects, so that an edit to one can be tried.
SelectedBy = Callable[[Part], Ids]
as_resolved: SelectedBy = attrgetter("selected")


def graph_of(projects: Sequence[Project]) -> Graph[Node]:
    """Of several contexts, the first describes a node."""
    graphs = list({project.fingerprint: project.graph for project in projects}.values())
    if len(graphs) == 1:
        return graphs[0]
    nodes: list[Node] = []
    absent: list[Node] = []
    for graph in reversed(graphs):
        nodes += graph.nodes.values()
        absent += graph.absent.values()
    return Graph(nodes, absent)


def union(parts: Sequence[Part], selected_by: SelectedBy = as_resolved) -> Ids:
    return combine("union", list(map(selected_by, parts)))


def surely_taken(parts: Sequence[Part], selected_by: SelectedBy = as_resolved) -> Ids:
    """What the sure parts take, and what one job takes on each of its branches."""
    sure = union([part for part in parts if part.is_sure], selected_by)
    branches: dict[object, list[tuple[Call, Ids]]] = defaultdict(list)
    for part in parts:
        if part.call and not part.is_sure and not part.is_upper_bound:
            taken = selected_by(part) - sure
            branches[part.job, part.call.schedules].append((part.call, taken))
    for of_one_run in branches.values():
        if len(of_one_run) == 1:
            continue
        ways_of_node: dict[str, list[Conditions]] = defaultdict(list)
        for call, taken in of_one_run:
            for id in taken:
                ways_of_node[id] += call.ways
        always = cache(one_always_holds)
        sure = sure.union(id for id, ways in ways_of_node.items() if always(frozenset(ways)))
    return sure


def united(label: str, at: Location | None, entries: Sequence[Resolution]) -> Resolution:
    parts: list[Part] = []
    calls: list[Call] = []
    for entry in entries:
        parts += entry.parts
        calls += entry.calls
    return Resolution(label, at, parts, entries, calls=calls)


def prefetch(parts: Sequence[Part], verify: bool = False) -> None:
    """Lets each project ask its tool about all these parts at once."""
    for project in dict.fromkeys(part.project for part in parts):
        queries = [part.query for part in parts if part.project is project]
        with suppress(SelectorsError):  # it comes up again for the part that it concerns
            project.prefetch(queries, queries, verify)
