"""The rules under `expect`. Each says how a set breaks it, so an edit can be put to them too."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from enum import Enum

from msgspec import Struct

from pytest_selectors.checks import time_rules
from pytest_selectors.checks.breach import Breach, Taken, if_any
from pytest_selectors.checks.lineage import detached_tests, readers
from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.model.findings import Finding
from pytest_selectors.model.graph import NOTHING, TEST_KINDS, Ids
from pytest_selectors.resolve import doubts
from pytest_selectors.resolve.resolution import SelectedBy, as_resolved, union
from pytest_selectors.spec.model import Names

NO_FRESHNESS_STEP = "no job checks freshness: `dbt source freshness` does, and `dbt build` does not"
_ONLY_DESCRIBED = ("exposure", "metric", "semantic_model", "saved_query", "analysis")


class Bound(Enum):
    """Which of a job's calls a rule must hold for."""

    LOWER = "the sure calls alone"
    UPPER = "the sure and the possible calls, so that an unread call fails it"
    BOTH = "both of those sets, which must agree"


class Rule(Struct, frozen=True):
    """One row of RULES."""

    bound: Bound
    applies: Callable[[ResolvedCheck], object]
    breach: Callable[[ResolvedCheck, Taken], Breach | None]


def breaches(check: ResolvedCheck, selected_by: SelectedBy = as_resolved) -> Iterator[Breach]:
    """Those that are left once the waivers are applied."""
    for breach in unwaived_breaches(check, selected_by):
        waived = [found.selected for waiver, found in check.waivers if waiver.rule == breach.rule]
        if not waived:
            yield breach
        elif (left := breach.without(NOTHING.union(*waived))).nodes:
            yield left


def unwaived_breaches(
    check: ResolvedCheck, selected_by: SelectedBy = as_resolved
) -> Iterator[Breach]:
    taken = Taken(check, selected_by)
    yield from moves(check, taken)
    for rule in RULES:
        breach = rule.breach(check, taken) if rule.applies(check) else None
        if breach:
            yield breach


def hold(check: ResolvedCheck, selected_by: SelectedBy) -> bool:
    return next(breaches(check, selected_by), None) is None


def blocking_calls(check: ResolvedCheck) -> list[Finding]:
    """The calls that keep a rule from being decided."""
    subject = check.subject
    bounds = {rule.bound for rule in RULES if rule.applies(check)}
    if check.expect.locked:
        bounds.add(Bound.BOTH)
    calls = list(subject.calls) if bounds - {Bound.LOWER} else []
    if check.expect.stale_parents or check.expect.in_order or check.expect.full_refresh:
        calls += check.builders.calls
    for rule in ("covers", "disjoint_from"):  # where a larger operand asks for more
        if rule in check.operands:
            calls += check.operands[rule].whole.calls
    found = doubts.unread(calls)
    if Bound.BOTH in bounds and subject.sure != subject.selected:
        unsure = subject.selected - subject.sure
        if not check.expect.locked and not isinstance(check.tests_rule, Names):
            unsure = check.members(unsure)
        if unsure:
            found.append(doubts.undecided(subject, unsure))
    return found


def to_cover(check: ResolvedCheck) -> Ids:
    """The members of `covers`, less those that no command executes."""
    operand = check.operands["covers"]
    verbs = {part.query.verb for part in check.subject.parts}
    wanted = NOTHING
    for part in check.building_parts or check.subject.parts:
        resolution = operand.beside(part)
        members = resolution.members(resolution.selected, check.is_about_tests)
        if verbs != {"ls"}:
            graph = resolution.graph
            is_about_sources = members and members <= graph.of_kinds(["source"])
            checks_sources = is_about_sources or any("freshness" in verb for verb in verbs)
            sources = graph.of_kinds(["source"]) if checks_sources else NOTHING
            members -= (graph.idle - sources) | graph.of_kinds(_ONLY_DESCRIBED)
        wanted |= members
    return wanted


def _exactly(check: ResolvedCheck, taken: Taken) -> Breach | None:
    assert check.expect.exactly
    return _against_list("exactly", check, check.expect.exactly, check.members(taken.at_most))


def moves(check: ResolvedCheck, taken: Taken) -> Iterator[Breach]:
    """The known nodes that have changed side, in each destination of a locked selection."""
    for held in check.held:
        now, before = union(held.parts, taken.by), held.members_before
        entered, left = (now - before) & held.known, (before - now) & held.known
        if entered or left:
            reasons = {}
            for id in left & held.hidden.keys():
                reasons[id] = f"is hidden by .dbtignore, though {held.hidden[id]} is still there"
            yield Breach(
                "locked", "", entered, left, reasons=reasons, place=held.place, parts=held.parts
            )


def tests_that_follow(check: ResolvedCheck, moved: Ids) -> Ids:
    """The tests of nodes that have moved, which are not worth naming beside those."""
    graph = check.graph
    tests = graph.tests_of(frozenset(graph.nodes.keys() & moved) - graph.tests)
    absent = {id for id in moved & graph.absent.keys() if graph.absent[id].kind in TEST_KINDS}
    return tests | absent if moved - absent - graph.tests else tests


def _listed_tests(check: ResolvedCheck, taken: Taken) -> Breach | None:
    assert isinstance(check.tests_rule, Names)
    return _against_list("tests", check, check.tests_rule, taken.at_most & check.graph.tests)


def _against_list(rule: str, check: ResolvedCheck, names: Names, actual: Ids) -> Breach | None:
    if names.is_blank:
        return Breach(rule, f"`{rule}` is blank", at=names.source.at, is_blank=True)
    listed = check.listed(names)
    if actual == listed.ids and not listed.unknown:
        return None
    return Breach(rule, "", actual - listed.ids, listed.ids - actual, unknown=listed.unknown)


def _includes(check: ResolvedCheck, taken: Taken) -> Breach | None:
    assert check.expect.includes
    listed = check.listed(check.expect.includes)
    return if_any(Breach("includes", missing=listed.ids - taken.at_least, unknown=listed.unknown))


def _excludes(check: ResolvedCheck, taken: Taken) -> Breach | None:
    assert check.expect.excludes
    listed = check.listed(check.expect.excludes)
    unexpected = listed.ids & taken.at_most
    return if_any(Breach("excludes", unexpected=unexpected, unknown=listed.unknown))


def _no_tests(check: ResolvedCheck, taken: Taken) -> Breach | None:
    return if_any(Breach("tests", unexpected=taken.at_most & check.graph.tests))


def _attached_tests(check: ResolvedCheck, taken: Taken) -> Breach | None:
    stray, missing = detached_tests(check.graph, taken.at_most, check.subject.kinds)
    if len(check.subject.sure_parts) < len(check.subject.parts):
        _, missing = detached_tests(check.graph, taken.at_least, check.subject.kinds)
    return if_any(Breach("tests", unexpected=stray, missing=missing))


def _empty(check: ResolvedCheck, taken: Taken) -> Breach | None:
    summary = f"expected nothing ({check.expect.empty}), but {{count}} selected"
    return if_any(Breach("empty", summary, unexpected=taken.at_most))


def _at_least(check: ResolvedCheck, taken: Taken) -> Breach | None:
    count, size = check.expect.count, len(check.members(taken.at_least))
    assert count
    if size >= count.least:
        return None
    return _wrong_count(size, count.least, "" if count.least == count.most else "at least ")


def _at_most(check: ResolvedCheck, taken: Taken) -> Breach | None:
    count, size = check.expect.count, len(check.members(taken.at_most))
    assert count
    assert count.most is not None
    if size <= count.most:
        return None
    return _wrong_count(size, count.most, "" if count.least == count.most else "at most ")


def _wrong_count(size: int, bound: int, qualifier: str) -> Breach:
    members = "1 member" if size == 1 else f"{size} members"
    return Breach("count", f"{members}, expected {qualifier}{bound}")


def _within(check: ResolvedCheck, taken: Taken) -> Breach | None:
    operand = check.operands["within"]
    outside = NOTHING
    for part in check.subject.parts:
        outside |= taken.by(part) - operand.beside(part).sure
    summary = f"{{count}} outside {operand.whole.label}"
    return if_any(Breach("within", summary, unexpected=check.members(outside)))


def _covers(check: ResolvedCheck, taken: Taken) -> Breach | None:
    where = "in no job" if check.subject.entries else "not covered"
    summary = f"{{count}} of {check.operands['covers'].whole.label} {where}"
    missing = to_cover(check) - taken.at_least
    reasons = {}
    if not any("freshness" in part.query.verb or not part.command for part in check.subject.parts):
        sources = missing & check.operands["covers"].whole.graph.of_kinds(["source"])
        reasons = dict.fromkeys(sources, NO_FRESHNESS_STEP)
    return if_any(Breach("covers", summary, missing=missing, reasons=reasons))


def _disjoint_from(check: ResolvedCheck, taken: Taken) -> Breach | None:
    operand = check.operands["disjoint_from"]
    shared = NOTHING
    for part in check.subject.parts:
        shared |= taken.by(part) & operand.beside(part).selected
    summary = f"{{count}} also in {operand.whole.label}"
    return if_any(Breach("disjoint_from", summary, unexpected=check.members(shared)))


def _reads(check: ResolvedCheck, taken: Taken) -> Breach | None:
    operand = check.operands.get("reads")
    unbuilt = NOTHING
    for part in check.subject.parts:
        if part not in check.building_parts:
            continue
        read = frozenset(readers(part.project.graph, taken.by(part))) - taken.at_least
        unbuilt |= read - operand.beside(part).sure if operand else read
    outside = f", outside {operand.whole.label}" if operand else ""
    return if_any(Breach("reads", f"{{count}} read but not built{outside}", unbuilt=unbuilt))


def _overlap(check: ResolvedCheck, taken: Taken) -> Breach | None:
    jobs_by_node: Counter[str] = Counter()
    for job in check.subject.entries:
        jobs_by_node.update(check.members(union(job.parts, taken.by)))
    shared = frozenset(id for id, jobs in jobs_by_node.items() if jobs > 1)
    return if_any(Breach("overlap", "{count} in several jobs", unexpected=shared))


def _has_maximum(check: ResolvedCheck) -> bool:
    return check.expect.count is not None and check.expect.count.most is not None


# In the order in which a failure shows them.
RULES = [
    Rule(Bound.BOTH, lambda check: check.expect.exactly, _exactly),
    Rule(Bound.LOWER, lambda check: check.expect.includes, _includes),
    Rule(Bound.UPPER, lambda check: check.expect.excludes, _excludes),
    Rule(Bound.BOTH, lambda check: isinstance(check.tests_rule, Names), _listed_tests),
    Rule(Bound.UPPER, lambda check: check.tests_rule == "none", _no_tests),
    Rule(Bound.UPPER, lambda check: check.tests_rule == "attached", _attached_tests),
    Rule(Bound.UPPER, lambda check: check.expect.empty, _empty),
    Rule(Bound.LOWER, lambda check: check.expect.count, _at_least),
    Rule(Bound.UPPER, _has_maximum, _at_most),
    Rule(Bound.UPPER, lambda check: check.expect.within, _within),
    Rule(Bound.LOWER, lambda check: check.expect.covers, _covers),
    Rule(Bound.UPPER, lambda check: check.expect.disjoint_from, _disjoint_from),
    Rule(Bound.UPPER, lambda check: check.expect.reads, _reads),
    Rule(Bound.UPPER, lambda check: check.expect.overlap, _overlap),
    Rule(Bound.LOWER, lambda check: check.expect.every, time_rules.every),
    Rule(Bound.UPPER, lambda check: check.expect.stale_parents, time_rules.stale_parents),
    Rule(Bound.UPPER, lambda check: check.expect.in_order, time_rules.in_order),
    Rule(Bound.UPPER, lambda check: check.expect.full_refresh, time_rules.full_refresh),
]
