"""Looks for the single edit of a selector that accounts for a failure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from pytest_selectors.checks.case import Case
from pytest_selectors.checks.edits import Editor, Goal, Kind, Note
from pytest_selectors.checks.rules import Breach, Rules
from pytest_selectors.errors import SelectorsError
from pytest_selectors.graph import Ids
from pytest_selectors.project import Query
from pytest_selectors.resolution import Part, Selected
from pytest_selectors.spec.model import Names

MAX_EDITS = 600
SLIPS = tuple(kind for kind in Kind if kind < Kind.OTHER_VALUE)
GUESSES = (Kind.OTHER_VALUE, Kind.ADDITION)


def diagnose(case: Case, rules: Rules, breaches: Sequence[Breach]) -> Iterator[str]:
    """An edit is named only once it has been seen to make every expectation hold."""
    is_exact = case.expect.exactly or isinstance(case.expect.tests, Names)
    if any(
        breach.unknown or (breach.rule in ("exactly", "tests") and breach.summary)
        for breach in breaches
    ):
        return  # no selection satisfies a blank list or an unknown name
    tests = case.graph.tests
    gain = (
        frozenset().union(*(breach.missing for breach in breaches if breach.rule != "tests"))
        - tests
    )
    lose = (
        frozenset().union(*(breach.unexpected for breach in breaches if breach.rule != "tests"))
        - tests
    )
    goal = Goal(gain, lose, case.subject.selected - tests - lose)
    effect = "selects exactly the expected nodes" if is_exact else "passes this check"
    # Many edits happen to satisfy a loose rule, so only the likeliest are offered for one.
    if fix := find_fix(
        case, rules, goal, SLIPS if is_exact else (Kind.SET_OPERATION, Kind.SPELLING)
    ):
        yield sentence(*fix, effect)
        return
    if is_exact:
        yield from _moved_configs(case, gain | lose)
        if fix := find_fix(case, rules, goal, GUESSES):
            yield sentence(*fix, effect)


def find_fix(
    case: Case, rules: Rules, goal: Goal, kinds: Sequence[Kind]
) -> tuple[Part, Note] | None:
    for part in filter(is_reproduced, case.subject.parts):
        for query, note in islice(Editor(part).edits(goal, kinds), MAX_EDITS):
            selected = try_edit(part, query)
            if selected and goal.gain <= selected and rules.hold(with_edit(part, selected)):
                if case.members(selected):
                    return part, note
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
    caveat = f" (an estimate: {part.project.tool} was not asked)" * part.project.is_estimated(
        part.query
    )
    return (
        f"{note.at or part.at or 'The selection'} {note.fact}. {note.change} it {effect}{caveat}."
    )


def _moved_configs(case: Case, drifted: Ids) -> Iterator[str]:
    configs = {
        "tags" if term.method == "tag" else term.method
        for part in case.subject.parts
        for term in part.terms
        if term.method == "tag" or term.method.startswith("config.")
        if not (term.parents or term.children or term.at_sign) or len(drifted) == 1
    }
    if configs and drifted:
        names = sorted(map(case.graph.name, drifted))
        who = ", ".join(names) if len(names) <= 3 else "these nodes"
        yield (
            f"No slip in the selector accounts for this. More likely the config of {who} has moved "
            f"({' or '.join(sorted(configs))}), or the project has."
        )
