"""How the nodes of one selector or job have moved since the lock or the base commit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from pytest_selectors.checks import expectations, timing
from pytest_selectors.checks.baseline import Held
from pytest_selectors.checks.breach import Breach, Taken
from pytest_selectors.checks.definitions import query_of
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.recording import follows_refs, marks_of
from pytest_selectors.checks.guard.subjects import GuardedSubject, Today
from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import waits
from pytest_selectors.jobs.cron import seconds_in
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.model.recording import (
    INCREMENTAL,
    MAYBE_REFRESHED,
    POSSIBLE,
    REFRESHED,
    SURE,
    WAITS,
    Marks,
)
from pytest_selectors.model.selection import Selection
from pytest_selectors.resolve.resolution import Part, Resolution, union
from pytest_selectors.spec.model import Check, Expect


def check_of(resolution: Resolution, today: Today) -> ResolvedCheck:
    """The guard's rules and reasons are those of a written check."""
    check = Check(
        name=resolution.label,
        at=today.keys.at,
        selection=Selection(),
        expect=Expect(),
        context=today.survey.context,
    )
    return ResolvedCheck(check, today.survey.workspace, resolution, today.graph)


class Drift:
    """For the nodes `known`, which are those that no nearer past answers for."""

    def __init__(self, subject: GuardedSubject, past: Past, known: Ids, today: Today) -> None:
        self.subject = subject
        self.past = past
        self.before = past.subjects[subject.key]
        self.is_edited = subject.differs_from(self.before)
        self._today = today
        self._graph = today.graph
        self.check = check_of(subject.resolution, today)
        held = past.baseline.held(self.before, subject.resolution.parts, known)
        self.check.held = [replace(one, known=known - self._followers(one)) for one in held]

    def moves(self) -> list[Breach]:
        """The known nodes that have entered or left, without the tests that follow them."""
        found = []
        for breach in expectations.moves(self.check, Taken(self.check)):
            found.append(breach.without(expectations.tests_that_follow(self.check, breach.nodes)))
        return found

    def changes_of_members(self) -> Iterator[Breach]:
        """Nodes that stay, but are built less surely, less often, or from scratch."""
        for held in self.check.held:
            now, before, known = marks_of(held.parts), held.before, held.known
            unsure = now[POSSIBLE] & before.get(SURE, NOTHING) & known
            unsure -= expectations.tests_that_follow(self.check, unsure)
            if unsure:
                yield Breach("possible", missing=unsure, place=held.place, parts=held.parts)

            yield from _newly_rebuilt(held, now, known)

            reasons = self._longer_waits(now, before, held.members_before & known)
            if reasons:
                yield Breach("every", missing=frozenset(reasons), place=held.place, reasons=reasons)

    def newly_rebuilt(self) -> list[Breach]:
        found: list[Breach] = []
        for held in self.check.held:
            found += _newly_rebuilt(held, marks_of(held.parts), held.known)
        return found

    @cached_property
    def edited_selectors(self) -> list[GuardedSubject]:
        """The others that it uses, and whose definitions have changed."""
        used = set()
        for part in self.subject.resolution.parts:
            used |= {part.query.selector, *(t.value for t in part.terms if t.method == "selector")}
        found = []
        for other in self._today.subjects:
            before = self.past.subjects.get(other.key)
            if not other.job and other.name in used and other is not self.subject:
                found += (
                    [other] if not before or before.definition != other.facts.definition else []
                )
        return found

    def _followers(self, held: Held) -> Ids:
        """Views that follow a changed ref through an unchanged `+`, and their tests."""
        graph = self._graph
        moved = (union(held.parts) ^ held.members_before) & held.known & graph.nodes.keys()
        if not moved or not any(map(follows_refs, held.parts)):
            return NOTHING
        if self.edited_selectors or self.past.rematched & graph.absent.keys():
            return NOTHING
        if self.is_edited:
            moved -= self._moved_by_edit(held, moved)
        rematched = self.past.rematched & graph.nodes.keys()
        below = rematched.union(graph.descendants(rematched))
        has_at_sign = any(term.at_sign for part in held.parts for term in part.terms)
        in_doubt = below.union(graph.ancestors(below if has_at_sign else rematched))
        reached = NOTHING.union(*(p.project.takes(p.query.expression, p.query) for p in held.parts))
        there = NOTHING.union(*(part.project.graph.nodes.keys() for part in held.parts))

        def has_followed(id: str, has_entered: bool) -> bool:
            holds_no_rows = graph.nodes[id].is_view or not graph.nodes[id].materialized
            is_explained = (id in reached) == has_entered and id in there and id not in in_doubt
            return holds_no_rows and is_explained

        followers = set()
        for id in moved:
            has_entered = id not in held.members_before
            # A test follows a view that the selection has newly reached, or no longer reaches.
            leaders = graph.parents[id] if id in graph.tests else [id]
            for leader in leaders:
                was_in = any(leader in ids for ids in held.before.values())
                is_ephemeral = leader in graph.idle and leader != id
                if has_followed(leader, has_entered) and (was_in != has_entered or is_ephemeral):
                    followers.add(id)
        return frozenset(followers)

    def _moved_by_edit(self, held: Held, moved: Ids) -> Ids:
        """Those on which the old and the new text disagree in today's graph, or else all."""
        if held.place or any(part.call and part.call.planner for part in held.parts):
            return moved
        beside, taken = held.parts[0], NOTHING
        try:
            for text in self.before.runs if self.subject.job else [self.before.definition]:
                taken |= beside.project.evaluate(query_of(text, beside))
        except SelectorsError:
            return moved
        return taken ^ union(held.parts)

    def _longer_waits(self, now: Marks, before: Marks, ids: Ids) -> dict[str, str]:
        """In a job with several schedules, a node can wait longer than the job does."""
        reasons = {}
        old_waits = {mark: nodes for mark, nodes in before.items() if mark.startswith(WAITS)}
        for mark, nodes in now.items():
            for id in nodes & ids if mark.startswith(WAITS) else ():
                old = next((m for m in old_waits if id in old_waits[m]), self.before.wait)
                was, wait = (seconds_in(text.removeprefix(WAITS)) for text in (old, mark))
                if was and wait and wait > was:
                    words = waits.duration_in_words(wait), waits.duration_in_words(was)
                    reasons[id] = "now waits up to {}, and waited up to {}".format(*words)
        return reasons


def _newly_rebuilt(held: Held, now: Marks, known: Ids) -> Iterator[Breach]:
    always, at_times = (held.before.get(mark, NOTHING) for mark in (REFRESHED, MAYBE_REFRESHED))
    rebuilt = ((now[REFRESHED] | (now[MAYBE_REFRESHED] - at_times)) - always) & known
    if rebuilt:
        yield rebuilt_breach(rebuilt, held.parts, held.place)
    remade = (held.before.get(INCREMENTAL, NOTHING) - now[INCREMENTAL]) & known
    reasons = {}
    for part in held.parts:
        for id in remade & part.selected:
            reasons[id] = (
                f"was incremental, and is now a {part.project.graph.nodes[id].materialized}"
            )
    if reasons:
        yield Breach("remade", unexpected=frozenset(reasons), reasons=reasons, place=held.place)


def rebuilt_breach(ids: Ids, parts: Sequence[Part], place: str = "") -> Breach:
    calls = timing.rebuilt_in_full(parts)
    reasons = {id: timing.why_rebuilt(id, calls[id]) for id in ids}
    return Breach("full_refresh", unexpected=ids, reasons=reasons, place=place)
