"""Applies each single edit to a query, wherever in its tree the edit can go."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.checks import slips
from pytest_selectors.checks.slips import Goal, Rewrite
from pytest_selectors.errors import Location
from pytest_selectors.expression import INDIRECT_MODES, Expression, Group, Term
from pytest_selectors.project import Query
from pytest_selectors.resolution import Part

Rewriter = Callable[[Expression, Part, Goal], Iterator[Rewrite]]


class Kind(IntEnum):
    """Likeliest first. The last two can fit any small drift, so they prove little."""

    SET_OPERATION = 0
    SPELLING = 1
    GRAPH_OPERATOR = 2
    INDIRECT_MODE = 3
    REMOVAL = 4
    OTHER_VALUE = 5
    ADDITION = 6


_FOR_BOTH: dict[Kind, Rewriter] = {
    Kind.SPELLING: slips.spellings,
    Kind.REMOVAL: slips.removals,
    Kind.OTHER_VALUE: slips.other_values,
}
_REWRITERS: dict[str, dict[Kind, Rewriter]] = {
    "dbt": {
        **_FOR_BOTH,
        Kind.SET_OPERATION: slips.set_operations,
        Kind.GRAPH_OPERATOR: slips.graph_operators,
        Kind.INDIRECT_MODE: slips.indirect_modes,
        Kind.ADDITION: slips.additions,
    },
    "dataform": {
        **_FOR_BOTH,
        Kind.SET_OPERATION: slips.or_taken_for_and,
        Kind.GRAPH_OPERATOR: slips.include_flags,
    },
}


class Edit(Struct, frozen=True):
    kind: Kind
    part: Part
    query: Query  # the part's, after the edit
    at: Location | None
    fact: str
    change: str

    def sentence(self, effect: str) -> str:
        project = self.part.project
        if project.is_estimated(self.part.query):
            effect += f" (an estimate: {project.tool} was not asked)"
        return f"{self.at or self.part.at} {self.fact}. {self.change} it {effect}."


def edits(part: Part, kinds: Iterable[Kind], goal: Goal = slips.ANYTHING) -> Iterator[Edit]:
    query = part.query
    for kind in kinds:
        if not (rewriter := _REWRITERS[part.project.tool].get(kind)):
            continue
        for found in _anywhere(query.expression, rewriter, part, goal):
            edited = replace(query, expression=found.expression)
            yield Edit(kind, part, edited, found.at, found.fact, found.change)
        if kind == Kind.INDIRECT_MODE and part.command and not goal.moves_members:
            fact = f"selects tests in the {query.indirect} mode"
            for mode in (mode for mode in INDIRECT_MODES if mode != query.indirect):
                change = f"With --indirect-selection {mode}"
                yield Edit(kind, part, replace(query, indirect=mode), None, fact, change)


def _anywhere(
    expression: Expression, rewriter: Rewriter, part: Part, goal: Goal
) -> Iterator[Rewrite]:
    if goal.moves_members:  # only a branch that is wrong about every one of them can help
        taken = part.project.takes(expression, part.query)
        if not goal.lose <= taken or not goal.gain.isdisjoint(taken):
            return
    yield from rewriter(expression, part, goal)
    if isinstance(expression, Term) and expression.inner:
        inner_goal = slips.ANYTHING if expression.has_operators else goal
        for found in _anywhere(expression.inner, rewriter, part, inner_goal):
            yield replace(found, expression=replace(expression, inner=found.expression))
    elif isinstance(expression, Group):
        branches = expression.parts
        for index, branch in enumerate(branches):
            is_exclusion = expression.operator == "difference" and index > 0
            own_goal = Goal(goal.lose, goal.gain) if is_exclusion else goal
            for found in _anywhere(branch, rewriter, part, own_goal):
                changed = (*branches[:index], found.expression, *branches[index + 1 :])
                yield replace(found, expression=replace(expression, parts=changed))
