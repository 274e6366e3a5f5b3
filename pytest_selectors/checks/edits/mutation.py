"""Turns the slips on a passing check: one that it would not notice is a gap in it."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_selectors.checks import expectations
from pytest_selectors.checks.edits.diagnosis import SLIPS, is_reproduced, with_edit
from pytest_selectors.checks.edits.search import Kind, edits
from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.model.findings import Finding, advised
from pytest_selectors.model.graph import Ids
from pytest_selectors.resolve.resolution import Part, union

MAX_SHOWN = 5


def findings(check: ResolvedCheck, verbose: bool) -> Iterator[Finding]:
    if check.check.selection.every:
        return  # a rule across all jobs is not meant to pin any one of them
    survivors: dict[str, str] = {}  # for each remedy, the first slip that it would catch
    blind_spots = []
    kinds = [Kind.SET_OPERATION] if _is_pinned(check) else SLIPS
    for part in check.subject.parts:
        if not is_reproduced(part):
            tool = f"{part.project.tool} {part.project.release}"
            summary = f"no edit can be tried, as {tool} reads this selection in its own way"
            yield advised("mutation", summary, part.at, "Leave this check out of the run, with -k.")
            continue
        members = check.members(part.selected)
        for edit in edits(part, kinds):
            selected = part.evaluate(edit.query)
            if selected is None:
                continue
            if edit.kind == Kind.SET_OPERATION and members and check.members(selected) == members:
                effect = "selects the same, as no node here matches only one side"
                blind_spots.append(edit.sentence(effect))
                continue
            remedy = _remedy(check, part, selected)
            if remedy:
                survivors.setdefault(remedy, edit.sentence("still passes"))
    if survivors:
        notes = [f"{slip} {remedy}" for remedy, slip in survivors.items()]
        if not verbose and len(notes) > MAX_SHOWN:
            notes[MAX_SHOWN:] = [f"... and {len(notes) - MAX_SHOWN} more (-v lists all)"]
        yield Finding("mutation", "a mistake in the selection would pass", notes=tuple(notes))
    if blind_spots:
        advice = "No check can catch that mistake. Drop a term that adds nothing."
        summary = "union and intersection cannot be told apart"
        yield Finding("mutation", summary, notes=(*dict.fromkeys(blind_spots), advice))


def _is_pinned(check: ResolvedCheck) -> bool:
    """A lock or an exact list notices any change, so only the blind spots are left to find."""
    has_tests = not check.subject.selected.isdisjoint(check.graph.tests)
    pins_tests = check.is_about_tests or check.tests_rule or not has_tests
    return check.expect.locked or bool(check.expect.exactly and pins_tests)


def _remedy(check: ResolvedCheck, part: Part, selected: Ids) -> str | None:
    """What would catch the slip after which `part` selects `selected`, if nothing does yet."""
    if selected == part.selected or not (check.members(selected) or check.expect.empty):
        return None
    graph, before = check.graph, check.subject.selected
    changed = union(check.subject.parts, with_edit(part, selected)) ^ before
    # A word for the tests, such as `attached`, is a choice not to pin each of them.
    if check.is_about_tests or check.tests_rule:
        changed = check.members(changed)
    if not changed or not expectations.hold(check, with_edit(part, selected)):
        return None
    id = min(changed - graph.tests or changed)
    remedy = f"Add {graph.name(id)} to `{'includes' if id in before else 'excludes'}`"
    if id in check.members(changed):
        return f"{remedy}."
    return f"{remedy}, or say what `tests` should be."
