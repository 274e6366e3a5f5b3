"""When and in what order nodes are built. Written rules and the guard both ask here."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from msgspec import Struct

from pytest_selectors.checks.lineage import stored_inputs
from pytest_selectors.jobs import order, waits
from pytest_selectors.jobs.conditions import exclude_each_other
from pytest_selectors.jobs.order import Order
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.resolve.destinations import builds_elsewhere
from pytest_selectors.resolve.resolution import Part, SelectedBy, as_resolved, surely_taken, union

NEVER = math.inf
Runs = frozenset[tuple[str, Schedule]]  # each a job's label, and a schedule of it


class Cadence:
    """How often some calls build each node."""

    def __init__(
        self, parts: Sequence[Part], is_sure: bool, selected_by: SelectedBy = as_resolved
    ) -> None:
        """`is_sure` counts only what every run builds."""
        by_run: dict[tuple[str, Schedule], list[Part]] = defaultdict(list)
        for part in parts:
            for schedule in part.schedules if part.executes else ():
                by_run[part.job, schedule].append(part)
        taken = surely_taken if is_sure else union
        self._taken = {run: taken(calls, selected_by) for run, calls in by_run.items()}

    def runs(self, id: str) -> Runs:
        return frozenset(run for run, ids in self._taken.items() if id in ids)

    def wait(self, id: str) -> float:
        """The longest, in seconds, by the schedules whose times are known."""
        return waits.longest_wait(schedule for _, schedule in self.runs(id)) or NEVER

    def unknown_job(self, id: str) -> str:
        """One that builds the node on a schedule whose times are not known."""
        return min((job for job, schedule in self.runs(id) if not schedule.times), default="")

    def in_words(self, id: str) -> str:
        """Completes "it ..."."""
        runs = self.runs(id)
        if not runs:
            return "is not sure to be built on any schedule"
        if self.unknown_job(id):
            return f"is built by {self.unknown_job(id)}, whose schedule is not known"
        job, schedule = min(runs, key=lambda run: (waits.longest_wait([run[1]]), run[0]))
        wait = waits.duration_in_words(self.wait(id))
        return f"waits up to {wait} ({job} runs {waits.in_words(schedule)})"

    def waits_in_words(self) -> dict[str, str]:
        """For each node that a schedule builds."""
        words = {}
        for id in NOTHING.union(*self._taken.values()):
            wait = self.wait(id)
            words[id] = "not known" if wait == NEVER else waits.duration_in_words(wait)
        return words


def stale_reads(
    parts: Sequence[Part], members: Ids, scheduled: Sequence[Part], selected_by: SelectedBy
) -> Iterator[tuple[str, str, str]]:
    """Each member that is built more often than a table that it reads, that table, and why."""
    own = Cadence(parts, is_sure=False, selected_by=selected_by)
    others = Cadence(scheduled, is_sure=True)
    for id in sorted(members):
        builders = [part for part in parts if part.schedules and id in selected_by(part)]
        for graph in {part.project.graph for part in builders}:
            for parent in sorted(stored_inputs(graph, frozenset([id])).keys() & graph.stored):
                if all(parent in selected_by(part) for part in builders):
                    continue
                if own.runs(id) <= others.runs(parent):
                    continue
                if own.unknown_job(id) or others.wait(parent) > own.wait(id):
                    reads = f"reads {graph.name(parent)}, which {others.in_words(parent)}"
                    yield id, parent, f"{own.in_words(id)}, but {reads}"


class Disorder(Struct, frozen=True):
    """A node that one step builds too late for another, or that two steps build at once."""

    job: str
    node: str
    reader: str  # empty where two steps build it
    reason: str
    call: Part
    unordered: str = ""  # names the two steps, where their order could not be followed


def disorders(parts: Sequence[Part], selected_by: SelectedBy = as_resolved) -> list[Disorder]:
    """Within one call the tool keeps the order itself."""
    found: list[Disorder] = []
    steps = [part for part in parts if part.call and part.executes and not part.is_upper_bound]
    beside: dict[Part, list[Part]] = {step: [] for step in steps}
    for one, other in combinations(steps, 2):
        if _order(one, other) is not Order.APART and not builds_elsewhere(one, other):
            beside[one].append(other)
            beside[other].append(one)
            found += _collisions(one, other, selected_by)
    for reader in steps:
        found += _early_reads(reader, beside[reader], selected_by)
    return found


def _early_reads(reader: Part, others: list[Part], selected_by: SelectedBy) -> Iterator[Disorder]:
    if not others:
        return
    graph, own = reader.project.graph, selected_by(reader)
    for parent, child in stored_inputs(graph, own).items():
        builders = {part: _order(part, reader) for part in others if parent in selected_by(part)}
        if parent in own or not builders or Order.BEFORE in builders.values():
            continue
        builder = max(builders, key=lambda part: builders[part] is Order.UNKNOWN)
        reads = f"is built by {_step(builder)} and read by {graph.name(child)} in {_step(reader)}"
        reason = f"{reads}, {_RELATION[builders[builder]]}"
        unordered = _pair(builder, reader) if builders[builder] is Order.UNKNOWN else ""
        yield Disorder(reader.job, parent, child, reason, reader, unordered)


def _collisions(one: Part, other: Part, selected_by: SelectedBy) -> Iterator[Disorder]:
    relation = _order(one, other)
    if relation in (Order.PARALLEL, Order.UNKNOWN) and "source" not in one.query.kinds:
        for id in (selected_by(one) & selected_by(other)) - one.project.graph.tests:
            reason = f"is built by {_step(one)} and by {_step(other)}, {_RELATION[relation]}"
            unordered = _pair(one, other) if relation is Order.UNKNOWN else ""
            yield Disorder(one.job, id, "", reason, one, unordered)


_RELATION = {
    Order.AFTER: "which runs first",
    Order.PARALLEL: "and neither waits for the other",
    Order.UNKNOWN: "and the order of the two is not known",
}


def _order(one: Part, other: Part) -> Order:
    """APART for two calls that no run makes both of."""
    assert one.call
    assert other.call
    ours, theirs = one.call, other.call
    if ours is theirs or exclude_each_other(ours.conditions, theirs.conditions):
        return Order.APART
    if ours.schedules and theirs.schedules and set(ours.schedules).isdisjoint(theirs.schedules):
        return Order.APART
    relation = order.between(ours.position, theirs.position)
    if one.job == other.job:
        return Order.UNKNOWN if relation is Order.APART and not ours.position else relation
    return relation if ours.position and theirs.position else Order.APART


def _step(part: Part) -> str:
    return f"`{_name_of_step(part)}` ({part.at})"


def _pair(one: Part, other: Part) -> str:
    return f"{_name_of_step(one)}, {_name_of_step(other)}"


def _name_of_step(part: Part) -> str:
    assert part.call
    return part.call.steps[-1] if part.call.steps else part.label


def rebuilt_in_full(
    parts: Sequence[Part], selected_by: SelectedBy = as_resolved
) -> dict[str, Part]:
    """Each incremental model that a call may rebuild in full, with that call."""
    found: dict[str, Part] = {}
    for part in reversed(parts):
        _, rebuilt = part.project.rebuilt_in_full(part.query, selected_by(part))
        found |= dict.fromkeys(rebuilt, part)
    return found


def why_rebuilt(id: str, part: Part) -> str:
    if part.project.setting(id, "config.full_refresh") == "true":
        at = part.project.origin(id, "full_refresh", "true") or part.project.file_of(id)
        return f"has full_refresh=true ({at}), so `{part.label}` rebuilds it in full"
    how = "rebuilds" if part.query.full_refresh else "may rebuild"
    shield = "full_refresh=false" if part.project.tool == "dbt" else "protected: true"
    return f"`{part.label}` ({part.at}) {how} it in a full refresh, and it has no {shield}"
