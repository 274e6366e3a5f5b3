"""Turns today's selectors and jobs into what the lock keeps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from pytest_selectors.checks.baseline import digest_of_test, following_tests, short_digest
from pytest_selectors.checks.guard.subjects import GuardedSubject, Today
from pytest_selectors.checks.timing import Cadence, rebuilt_in_full
from pytest_selectors.jobs import waits
from pytest_selectors.model.graph import NOTHING, Graph, Ids, Node
from pytest_selectors.model.recording import (
    INCREMENTAL,
    MAYBE_REFRESHED,
    MAYBE_TESTED,
    POSSIBLE,
    REFRESHED,
    SURE,
    TESTED,
    WAITS,
    Marks,
    Recording,
)
from pytest_selectors.resolve.destinations import destinations
from pytest_selectors.resolve.resolution import Part, surely_taken, union


def recording_of(today: Today) -> Recording:
    """Without the rules' gaps. A test is listed only if it does not simply follow its parents."""
    graph, tracked = today.graph, today.tracked
    parents_of_test: dict[str, Sequence[str]] = {}
    for id in graph.tests & tracked:
        parents = [parent for parent in graph.nodes[id].parents if parent in tracked]
        if parents and graph.tests.isdisjoint(parents):
            parents_of_test[id] = parents
    tests_of_node = _telling_tests(parents_of_test)

    whole: dict[str, dict[str, Marks]] = {}
    odd_tests: set[str] = set()
    for subject in today.subjects:
        whole[subject.key] = {}
        for destination, parts in destinations(subject.resolution.parts).items():
            marks = marks_of(parts)
            marks |= _tested(marks, tests_of_node)
            odd_tests |= _not_following(marks, parents_of_test)
            whole[subject.key][destination] = marks

    unlisted = parents_of_test.keys() - odd_tests
    known = tracked - unlisted
    digests = defaultdict(list)
    for id in unlisted:
        digests[min(parents_of_test[id])].append(digest_of_test(id))
    subjects = {}
    for subject in today.subjects:
        kept = {name: _among(marks, known) for name, marks in whole[subject.key].items()}
        subjects[subject.key] = replace(subject.facts, marks=kept)
    return Recording(
        known=known,
        subjects=subjects,
        tests={node: "".join(sorted(of_node)) for node, of_node in digests.items()},
        matches=matched_terms(today.subjects, graph, known),
        tags=frozenset(graph.by_tag),
    )


def marks_of(parts: Sequence[Part]) -> Marks:
    """For the calls of one job in one destination. Every test is marked as any other node is."""
    taken, sure = union(parts), surely_taken(parts)
    marks = {SURE: sure, POSSIBLE: taken - sure}
    rebuilt = frozenset(rebuilt_in_full(parts))
    always = always_rebuilt(parts) if rebuilt else NOTHING
    marks |= {REFRESHED: always, MAYBE_REFRESHED: rebuilt - always}
    marks[INCREMENTAL] = NOTHING.union(*(p.selected & p.project.graph.incremental for p in parts))

    schedules = {schedule for part in parts for schedule in part.schedules}
    if len(schedules) > 1:
        cadence, of_job = Cadence(parts, is_sure=False), waits.longest_wait(schedules)
        by_wait = defaultdict(set)
        graph = parts[0].project.graph
        for id in taken:
            wait = cadence.wait(id)
            # A test simply follows a parent that waits as long.
            follows = id in graph.tests and wait in map(cadence.wait, graph.parents[id])
            if not cadence.unknown_job(id) and cadence.runs(id) and wait != of_job and not follows:
                by_wait[WAITS + waits.short_duration(wait)].add(id)
        marks |= {mark: frozenset(ids) for mark, ids in by_wait.items()}
    return marks


def always_rebuilt(parts: Sequence[Part]) -> Ids:
    """The models that are sure to be rebuilt in full as often as they are built at all."""

    def rebuilt_by(part: Part) -> Ids:
        return part.project.rebuilt_in_full(part.query, part.selected)[0]

    builds, rebuilds = Cadence(parts, False), Cadence(parts, True, rebuilt_by)
    sure = surely_taken(parts, rebuilt_by)
    return frozenset(id for id in sure if rebuilds.wait(id) <= builds.wait(id))


def matched_terms(
    subjects: Iterable[GuardedSubject], graph: Graph[Node], ids: Ids
) -> dict[str, str]:
    """A digest for each node of the terms that match it, in the selections that follow refs.

    While these stay as they are, a node that such a selection gains or loses has followed a ref.
    """
    criteria: dict[str, set[str]] = defaultdict(set)
    for subject in subjects:
        parts = subject.resolution.parts
        for part in parts if any(map(follows_refs, parts)) else ():
            for term in part.terms:
                if not term.needs_state and not term.inner:
                    for id in part.project.matches(term, part.query) & ids - graph.tests:
                        criteria[id].add(term.qualified)
    return {id: short_digest(" ".join(sorted(matched))) for id, matched in criteria.items()}


def follows_refs(part: Part) -> bool:
    return any(term.has_operators for term in part.terms)


def _telling_tests(parents_of_test: dict[str, Sequence[str]]) -> dict[str, list[str]]:
    """For each node, the tests of it alone, or else those that it shares."""
    own: dict[str, list[str]] = defaultdict(list)
    shared: dict[str, list[str]] = defaultdict(list)
    for test, parents in parents_of_test.items():
        for parent in parents:
            (own if len(parents) == 1 else shared)[parent].append(test)
    return {**shared, **own}


def _tested(marks: Marks, tests_of_node: dict[str, list[str]]) -> Marks:
    """The nodes of which most tests are taken."""
    tested, maybe_tested = set(), set()
    taken = marks[SURE] | marks[POSSIBLE]
    for node, tests in tests_of_node.items():
        if taken.isdisjoint(tests):
            continue
        if len(marks[SURE].intersection(tests)) * 2 > len(tests):
            tested.add(node)
        elif len(taken.intersection(tests)) * 2 > len(tests):
            maybe_tested.add(node)
    return {TESTED: frozenset(tested), MAYBE_TESTED: frozenset(maybe_tested)}


def _not_following(marks: Marks, parents_of_test: dict[str, Sequence[str]]) -> set[str]:
    sure, possible = following_tests(parents_of_test, marks)
    waiting = [ids for mark, ids in marks.items() if mark.startswith(WAITS)]
    return parents_of_test.keys() & (sure ^ marks[SURE]).union(possible ^ marks[POSSIBLE], *waiting)


def _among(marks: Marks, known: Ids) -> Marks:
    kept = {mark: ids & known for mark, ids in marks.items()}
    return {mark: ids for mark, ids in kept.items() if ids}
