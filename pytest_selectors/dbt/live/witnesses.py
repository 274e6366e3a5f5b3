"""Shows many terms to be alive in one `dbt ls`, where asking about each would take one apiece.

Each term is intersected with a witness: one node that the engine expects it to match, and that no
other term of the batch has. If dbt lists the witness, the term matches something.
"""

from __future__ import annotations

from pytest_selectors.dbt.live.questions import Question, QuestionWriter, fits_command_line
from pytest_selectors.dbt.manifest import DbtNode
from pytest_selectors.model.expression import Term
from pytest_selectors.model.graph import Idle, Ids
from pytest_selectors.model.project import Query

_TERMS_AT_ONCE = 200


class WitnessBatch:
    """Terms for one call of dbt, each with a witness of its own."""

    def __init__(self) -> None:
        self.criteria: list[str] = []
        self._doubts: dict[str, Question] = {}  # the question that each witness would answer

    @property
    def witnesses(self) -> Ids:
        return frozenset(self._doubts)

    def try_to_add(self, doubt: Question, term: Term, candidates: list[DbtNode]) -> bool:
        if len(self.criteria) >= _TERMS_AT_ONCE:
            return False
        for node in candidates:
            if node.id not in self._doubts:
                self._doubts[node.id] = doubt
                self.criteria.append(f"{term.criterion},{_criterion_for(node)}")
                return True
        return False

    def answered_by(self, listed: Ids) -> dict[Question, str]:
        """The witness of each term that dbt's answer shows to be alive."""
        if not listed <= self._doubts.keys():
            return {}  # some criterion names more than its witness, so none proves anything
        return {self._doubts[id]: id for id in listed}


def plan_batches(
    doubts: dict[Question, tuple[Term, Query]], writer: QuestionWriter
) -> list[WitnessBatch]:
    """As few batches as hold every term that has a witness."""
    batches: list[WitnessBatch] = []
    for doubt, (term, query) in doubts.items():
        candidates = _candidates(term, query, writer)
        if not candidates:
            continue
        for batch in batches:
            if batch.try_to_add(doubt, term, candidates):
                break
        else:
            batches.append(WitnessBatch())
            batches[-1].try_to_add(doubt, term, candidates)
    return batches


def _candidates(term: Term, query: Query, writer: QuestionWriter) -> list[DbtNode]:
    if not fits_command_line(term):
        return []
    found = []
    for id in sorted(writer.engine_matches(term, query) - writer.graph.tests):
        node = writer.graph.nodes[id]
        is_plain = set(_criterion_for(node)).isdisjoint(" ,+@*?[]")
        if is_plain and node.idle is not Idle.EMPTY:
            found.append(node)
    return found


def _criterion_for(node: DbtNode) -> str:
    if node.source:
        return f"source:{node.package}.{node.source}.{node.name}"
    return "fqn:" + ".".join(node.fqn)
