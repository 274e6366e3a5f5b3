"""Turns the slips on a passing check: one that it would not notice is a gap in it."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_selectors.checks.case import Case
from pytest_selectors.checks.diagnosis import SLIPS, is_reproduced, sentence, try_edit, with_edit
from pytest_selectors.checks.edits import Editor, Goal, Kind
from pytest_selectors.checks.rules import Rules
from pytest_selectors.findings import Finding
from pytest_selectors.graph import Ids
from pytest_selectors.resolution import union

MAX_SHOWN = 5


def findings(case: Case, rules: Rules, verbose: bool) -> Iterator[Finding]:
    before = case.subject.selected
    # A word for the tests, such as `attached`, is a choice not to pin each of them.
    ignored = case.graph.tests if rules.tests and not case.is_about_tests else frozenset()
    is_pinned = case.expect.exactly and (
        case.is_about_tests or rules.tests or before.isdisjoint(case.graph.tests)
    )
    survivors, blind_spots = {}, []
    for part in case.subject.parts:
        if not is_reproduced(part):
            summary = f"slips cannot be tried, as {part.project.tool} {part.project.release} reads this selection in its own way"
            yield Finding("mutation", summary, part.at)
            continue
        for query, note in Editor(part).edits(Goal(), [Kind.SET_OPERATION] if is_pinned else SLIPS):
            selected = try_edit(part, query)
            if selected is None:
                continue
            if note.kind == Kind.SET_OPERATION and case.members(selected) == case.members(
                part.selected
            ):
                blind_spots.append(
                    sentence(part, note, "selects the same, as no node matches only one side")
                )
                continue
            after = union(case.subject.parts, with_edit(part, selected))
            changed = (after ^ before) - ignored
            if case.is_about_tests:
                changed = case.members(changed)
            is_noticed = not case.members(selected) and not case.expect.empty
            if changed and not is_noticed and rules.hold(with_edit(part, selected)):
                survivors[sentence(part, note, "still passes")] = _witness(case, changed, before)
    if survivors:
        notes = [f"{slip} {remedy}" for slip, remedy in survivors.items()]
        if not verbose and notes[MAX_SHOWN:]:
            notes[MAX_SHOWN:] = [f"... and {len(notes) - MAX_SHOWN} more (-v lists all)"]
        yield Finding(
            "mutation",
            f"{len(survivors)} slip{'s' * (len(survivors) > 1)} would pass",
            notes=tuple(notes),
        )
    if blind_spots and not case.expect.empty:
        notes = [
            *dict.fromkeys(blind_spots),
            "No check can catch that slip. Drop a term that adds nothing.",
        ]
        yield Finding("mutation", "union and intersection cannot be told apart", notes=tuple(notes))


def _witness(case: Case, changed: Ids, before: Ids) -> str:
    graph = case.graph
    id = min(changed - graph.tests or changed)
    return f"Add {graph.name(id)} to `{'includes' if id in before else 'excludes'}`."
