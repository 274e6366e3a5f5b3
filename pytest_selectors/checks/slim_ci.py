"""Shows what a selection with state terms would build for one changed model."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from pytest_selectors.checks.definitions import query_of
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.expression import terms
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.model.project import Query
from pytest_selectors.report.text import some_of
from pytest_selectors.resolve.resolution import Part

STATE_TERM = re.compile(r"\b(state|result|source_status):")


def for_one_change(before: Sequence[str], now: Sequence[str], beside: Part) -> list[str]:
    """Sentences that compare commands or definitions, each read in the project of `beside`."""
    graph = beside.project.graph
    models = sorted(graph.of_kinds(["model"]) - graph.idle)
    try:
        old, new = ([query_of(text, beside) for text in texts] for texts in (before, now))
        # The telling model is one for which the two differ, and else one with most neighbours.
        models.sort(key=lambda id: -min(len(graph.parents[id]), len(graph.children[id]) - 0.5))
        answers = [(id, _taken(old, id, beside), _taken(new, id, beside)) for id in models[:20]]
    except SelectorsError:
        return []
    if not answers:
        return []
    id, was, is_now = next((one for one in answers if one[1] != one[2]), answers[0])
    lines = [f"If only {graph.name(id)} had changed, this would take:"]
    for label, ids in (("before", was), ("now", is_now)):
        names = sorted(map(graph.name, ids - graph.tests))
        lines.append(f"  {label}: {some_of(names) or 'nothing'}; tests: {len(ids & graph.tests)}")
    return lines


def has_state_terms(text: str, parts: Sequence[Part]) -> bool:
    """Of a recorded command or definition, which may have them through a named selector."""
    if parts and not STATE_TERM.search(text):
        with suppress(SelectorsError):
            return bool(query_of(text, parts[0]).state_terms)
    return bool(STATE_TERM.search(text))


def _taken(queries: Sequence[Query], changed: str, beside: Part) -> Ids:
    """For an edit to the model's SQL, or a run in which it failed."""
    found = NOTHING
    for query in queries:
        given = {}
        for term, _ in terms(query.expression):
            if term.needs_state:
                is_hit = term.value in ("modified", "modified.body", "old", "error", "fail")
                given[term.qualified] = frozenset([changed] if is_hit else [])
        found |= beside.project.evaluate(replace(query, given=given))
    return found
