"""Looks for the single edit of a selector that accounts for a failure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, product

from msgspec.structs import replace

from pytest_selectors.checks import expectations
from pytest_selectors.checks.breach import Breach
from pytest_selectors.checks.edits.catalogue import Goal
from pytest_selectors.checks.edits.search import Edit, Kind, edits
from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.model.expression import combine, terms
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.resolve.resolution import Part, SelectedBy
from pytest_selectors.spec.model import Names

MAX_EDITS = 400  # of each kind
FEW = 3
SLIPS = tuple(kind for kind in Kind if kind < Kind.OTHER_VALUE)
TELLING = (Kind.SET_OPERATION, Kind.SPELLING)  # these seldom fit by chance
EXACT = "selects exactly the expected nodes"


def diagnose(check: ResolvedCheck, breaches: Sequence[Breach]) -> Iterator[str]:
    """An edit is named only once it has been seen to make every expectation hold."""
    if any(breach.unknown or breach.is_blank for breach in breaches):
        return  # no selection can satisfy those
    goal = goal_of(check, breaches)
    if not is_exact(check):
        fix = find_fix(check, goal, _kinds_for_loose_rules(check, breaches))
        if fix:
            yield fix.sentence("passes this check")
        return
    # Where only tests have moved, a graph operator may fit too, but the mode is the likely cause.
    kinds = list(Kind) if goal.moves_members else [Kind.INDIRECT_MODE, *Kind]
    if any(part.project.traps(part.query) for part in check.subject.parts):
        kinds = [kind for kind in kinds if kind in SLIPS]  # the trap says more than a chance fit
    fix = find_fix(check, goal, kinds)
    if fix and fix.kind is Kind.SET_OPERATION and _looks_retagged(check, goal):
        fix = None
    is_few = len(goal.gain | goal.lose) <= FEW
    if fix and (fix.kind in TELLING or (fix.kind in SLIPS and not is_few)):
        yield fix.sentence(EXACT)
        return
    # Some edit fits almost any small drift, so a change to the nodes is named first.
    moved = _moved_configs(check, goal)
    if moved:
        yield moved
    if fix:
        yield ("If the selection was edited instead: " if moved else "") + fix.sentence(EXACT)


def is_exact(check: ResolvedCheck) -> bool:
    expect = check.expect
    return bool(expect.exactly or expect.locked or isinstance(expect.tests, Names))


def goal_of(check: ResolvedCheck, breaches: Sequence[Breach]) -> Goal:
    tests = check.graph.tests
    gain = combine("union", [breach.missing for breach in breaches]) - tests
    lose = combine("union", [breach.unexpected for breach in breaches]) - tests
    return Goal(gain, lose, check.subject.selected - tests - lose)


def undoing_edit(check: ResolvedCheck, breaches: Sequence[Breach], edited: Sequence[Part]) -> str:
    """For selections that are known to have been edited: a small mistake that would explain it."""
    fix = find_fix(check, goal_of(check, breaches), TELLING, edited)
    return fix.sentence("selects the same nodes as before") if fix else ""


def find_fix(
    check: ResolvedCheck, goal: Goal, kinds: Sequence[Kind], among: Sequence[Part] = ()
) -> Edit | None:
    parts = check.subject.parts
    # A loose rule may hold with fewer members, and other parts keep theirs anyway.
    if len(parts) > 1 or not (check.expect.exactly or check.held):
        goal = replace(goal, keep=NOTHING)
    elif not check.expect.exactly:
        goal = replace(goal, keep=goal.keep & check.held[0].known)
    able = [part for part in among or parts if goal.gain <= part.project.graph.nodes.keys()]
    for kind, part in product(kinds, filter(is_reproduced, able)):
        for edit in islice(edits(part, [kind], goal), MAX_EDITS):
            selected = part.evaluate(edit.query)
            if not selected or not goal.gain <= selected or not goal.lose.isdisjoint(selected):
                continue
            if check.members(selected) and expectations.hold(check, with_edit(part, selected)):
                return edit
    return None


def is_reproduced(part: Part) -> bool:
    """Where the tool gave the verdict, edits are judged only if the engine agrees with it."""
    return not part.project.asks_tool(part.query) or part.evaluate(part.query) == part.selected


def with_edit(edited: Part, selected: Ids) -> SelectedBy:
    return lambda part: selected if part is edited else part.selected


def _kinds_for_loose_rules(check: ResolvedCheck, breaches: Sequence[Breach]) -> Sequence[Kind]:
    """Any edit that widens brings a missing node in, so that alone says nothing of a comma."""
    if any(breach.unexpected for breach in breaches) or not check.subject.selected:
        return TELLING
    has_stray_comma = any(not term.criterion for part in check.parts for term in part.terms)
    return TELLING if has_stray_comma else [Kind.SPELLING]


def _looks_retagged(check: ResolvedCheck, goal: Goal) -> bool:
    """Whether a few nodes have left a selection by config that still keeps as many."""
    is_few = not goal.lose and 0 < len(goal.gain) <= min(FEW, len(goal.keep))
    return is_few and any(term.reads_config for part in check.parts for term in part.terms)


def _moved_configs(check: ResolvedCheck, goal: Goal) -> str:
    """Names the configs that could have put the drifted nodes on the other side."""
    drifted = (goal.gain | goal.lose) & check.graph.nodes.keys()
    configs = set()
    for part in check.subject.parts:
        for term, is_excluded in terms(part.query.expression):
            if not term.reads_config:
                continue
            taken = part.project.takes(term, part.query)
            entering, leaving = (goal.gain, goal.lose) if is_excluded else (goal.lose, goal.gain)
            if entering & taken or (leaving & drifted) - taken:
                configs.add("tags" if term.method == "tag" else term.method)
    if not configs:
        return ""
    names = sorted(map(check.graph.name, drifted))
    who = ", ".join(names) if len(names) <= FEW else "these nodes"
    what = " or ".join(sorted(configs))
    return f"The config of {who} may have changed ({what}), or that of a related model."
