"""The rules under `expect` that are about when and how a member is built."""

from __future__ import annotations

from pytest_selectors.checks import timing
from pytest_selectors.checks.breach import Breach, Taken, if_any
from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.jobs.cron import seconds_in
from pytest_selectors.model.graph import Ids

_EXECUTED_KINDS = "model seed snapshot table operation test unit_test assertion".split()


def every(check: ResolvedCheck, taken: Taken) -> Breach | None:
    assert check.expect.every
    written = check.expect.every.text
    limit = seconds_in(written) or 0
    cadence = timing.Cadence(check.builders.parts, is_sure=True, selected_by=taken.by)
    members = _members(check, taken)
    if not members:
        return Breach("every", "no member is built by any command, so `every` checks nothing")
    reasons = {id: cadence.in_words(id) for id in members if cadence.wait(id) > limit}
    summary = f"{{count}} not built every {written}"
    return if_any(Breach("every", summary, missing=frozenset(reasons), reasons=reasons))


def stale_parents(check: ResolvedCheck, taken: Taken) -> Breach | None:
    parts, members = check.builders.parts, _members(check, taken)
    if not any(part.schedules for part in parts):
        return Breach("stale_parents", f"{check.builders.label} has no schedule that is on")
    links = {}
    for id, parent, reason in timing.stale_reads(parts, members, check.scheduled.parts, taken.by):
        links[id, parent] = reason
    return _of_links("stale_parents", "{count} built more often than a table that it reads", links)


def in_order(check: ResolvedCheck, taken: Taken) -> Breach | None:
    links = {}
    for disorder in timing.disorders(check.builders.parts, taken.by):
        if not taken.at_most.isdisjoint((disorder.node, disorder.reader)):
            reason = f"{disorder.reason}, in {disorder.job}"
            links[disorder.node, disorder.reader or disorder.node] = reason
    return _of_links("in_order", "{count} built out of order", links)


def full_refresh(check: ResolvedCheck, taken: Taken) -> Breach | None:
    allowed = check.operands.get("full_refresh")
    reasons = {}
    for id, part in timing.rebuilt_in_full(check.builders.parts, taken.by).items():
        there = allowed and allowed.by_project.get(part.project, allowed.whole)
        if id in taken.at_most and not (there and id in there.sure):
            reasons[id] = timing.why_rebuilt(id, part)
    outside = f", outside {allowed.whole.label}" if allowed else ""
    summary = f"{{count}} rebuilt in full{outside}"
    return if_any(Breach("full_refresh", summary, unexpected=frozenset(reasons), reasons=reasons))


def _members(check: ResolvedCheck, taken: Taken) -> Ids:
    """Those that a command can execute. A source counts only in a check of sources."""
    members = check.members(taken.at_most)
    executed = (members & check.graph.of_kinds(_EXECUTED_KINDS)) - check.graph.idle
    return executed or members & check.graph.of_kinds(["source"])


def _of_links(rule: str, summary: str, links: dict[tuple[str, str], str]) -> Breach | None:
    return if_any(Breach(rule, summary, frozenset(id for id, _ in links), links=links))
