"""Looks for the single edit of a selector that accounts for a failure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, product

from msgspec import Struct

from pytest_selectors.checks.case import Case
from pytest_selectors.checks.edits import Editor, Goal, Kind, Note
from pytest_selectors.checks.rules import Breach, Rules
from pytest_selectors.errors import SelectorsError
from pytest_selectors.expression import combine
from pytest_selectors.graph import Ids
from pytest_selectors.project import Query
from pytest_selectors.resolution import Part, Selected
from pytest_selectors.spec.model import Names

MAX_EDITS = 400  # of each kind
SLIPS = tuple(kind for kind in Kind if kind < Kind.OTHER_VALUE)
TELLING = (Kind.SET_OPERATION, Kind.SPELLING)  # these seldom fit by chance
FEW = 3
EXACT = "selects exactly the expected nodes"


class Fix(Struct, frozen=True):
    part: Part
    query: Query  # the part's, after the edit
    note: Note


def diagnose(case: Case, rules: Rules, breaches: Sequence[Breach]) -> Iterator[str]:
    """An edit is named only once it has been seen to make every expectation hold."""
    if any(breach.unknown or breach.is_blank for breach in breaches):
        return  # no selection can satisfy those
    goal = goal_of(case, breaches)
    if not case.expect.exactly and not isinstance(case.expect.tests, Names):
        # Many edits happen to satisfy a loose rule, and any that widens satisfies `covers`.
        is_gap = any(breach.rule == "covers" for breach in breaches)
        if fix := find_fix(case, rules, goal, [Kind.SPELLING] if is_gap else TELLING):
            yield sentence(fix.part, fix.note, "passes this check")
        return
    fix = find_fix(case, rules, goal, list(Kind))
    is_slip = fix and fix.note.kind in SLIPS
    if fix and is_slip:
        yield sentence(fix.part, fix.note, EXACT)
    if not fix or fix.note.kind not in TELLING:
        yield from _moved_configs(case, goal.gain | goal.lose, is_doubted=bool(is_slip))
    if fix and not is_slip:
        yield sentence(fix.part, fix.note, EXACT)


def goal_of(case: Case, breaches: Sequence[Breach]) -> Goal:
    tests = case.graph.tests
    gain = combine("union", [breach.missing for breach in breaches]) - tests
    lose = combine("union", [breach.unexpected for breach in breaches]) - tests
    return Goal(gain, lose, case.subject.selected - tests - lose)


def find_fix(
    case: Case, rules: Rules, goal: Goal, kinds: Sequence[Kind]
) -> Fix | None:
    parts = list(filter(is_reproduced, case.subject.parts))
    for kind, part in product(kinds, parts):
        for query, note in islice(Editor(part).edits(goal, [kind]), MAX_EDITS):
            selected = try_edit(part, query)
            if not selected or not goal.gain <= selected or not goal.lose.isdisjoint(selected):
                continue
            if case.members(selected) and rules.hold(with_edit(part, selected)):
                return Fix(part, query, note)
    return None


def is_reproduced(part: Part) -> bool:
    """Where the tool gave the verdict, edits are judged only if the engine agrees with it."""
    return not part.project.is_estimated(part.query) or try_edit(part, part.query) == part.selected


def try_edit(part: Part, query: Query) -> Ids | None:
    try:
        return part.project.estimate(query)
    except SelectorsError:
        return None


def with_edit(edited: Part, selected: Ids) -> Selected:
    return lambda part: selected if part is edited else part.selected


def sentence(part: Part, note: Note, effect: str) -> str:
    if part.project.is_estimated(part.query):
        effect += f" (an estimate: {part.project.tool} was not asked)"
    return f"{note.at or part.at} {note.fact}. {note.change} it {effect}."


def _moved_configs(case: Case, drifted: Ids, is_doubted: bool) -> Iterator[str]:
    """`is_doubted` where a slip fits too, as one may by chance when few nodes have drifted."""
    configs = {
        "tags" if term.method == "tag" else term.method
        for part in case.subject.parts
        for term in part.terms
        if term.method == "tag" or term.method.startswith("config.")
    }
    if not configs or not drifted or (is_doubted and len(drifted) > FEW):
        return
    who = ", ".join(sorted(map(case.graph.name, drifted))) if len(drifted) <= FEW else "these nodes"
    lead = "If the selector is right," if is_doubted else "The selector looks innocent:"
    what = " or ".join(sorted(configs))
    yield f"{lead} the config of {who} has moved ({what}), or the models around it have."
