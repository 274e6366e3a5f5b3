"""Conditions that a job's files do not decide, and logic with answers that may not be known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

MAX_WORDING = 80
MAX_WORDED = 2

Verdict = bool | None  # None where the files do not decide


class Condition(Struct, frozen=True, order=True):
    """A question that only a run can answer, and the answer under which a call runs."""

    words: str  # the question, never its answer. It is shown, so it has no secret or absolute path
    key: str  # tells the question from all others, however they are worded. It is never shown
    holds: bool = True  # the answer
    is_quoted: bool = True  # False where the words are a subject, such as "the test of MODE"

    def negated(self) -> Condition:
        return replace(self, holds=not self.holds)


Conditions = frozenset[Condition]  # all of these hold
FAILED = Condition("an earlier command failed", "failed")
OF_SCHEDULE = "schedule: "  # starts the key of a condition under which a schedule is on


def opposite(verdict: Verdict) -> Verdict:
    return None if verdict is None else not verdict


def any_of(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    if True in found:
        return True
    return None if None in found else False


def all_of(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    if False in found:
        return False
    return None if None in found else True


def exclude_each_other(one: Conditions, other: Conditions) -> bool:
    """Whether no run meets both."""
    return not _answers(one).isdisjoint(_answers(condition.negated() for condition in other))


def one_always_holds(alternatives: Collection[Conditions]) -> bool:
    """Whether every run meets one of these, however its conditions turn out."""
    return _cover_all({_answers(conditions) for conditions in alternatives})


def simplified(alternatives: Iterable[Conditions]) -> list[Conditions]:
    """The same runs in fewer words: a question that makes no difference is left out."""
    kept: dict[Conditions, None] = {}
    for conditions in alternatives:
        _add(kept, conditions)
    if len(kept) > 1:
        shared = frozenset.intersection(*kept)
        if one_always_holds([conditions - shared for conditions in kept]):
            return [shared]
    return list(kept)


def any_one(alternatives: Sequence[Conditions]) -> Conditions:
    """Conditions that hold when one of these does, though they no longer say which."""
    shared = frozenset.intersection(*alternatives)
    if shared in alternatives:
        return shared
    first = min(alternatives[0] - shared, key=_wording_order)
    key = sha256(repr(sorted(map(sorted, alternatives))).encode()).hexdigest()
    return shared | {replace(first, key=key)}


def in_words(conditions: Conditions) -> str:
    """Completes "it runs only if ..."."""
    clauses: dict[str, str] = {}
    for condition in sorted(conditions, key=_wording_order):
        subject = condition.words
        if condition.is_quoted:
            ellipsis = "..." if len(subject) > MAX_WORDING else ""
            subject = f"`{subject[:MAX_WORDING]}{ellipsis}`"
        clauses.setdefault(subject, f"{subject} is {'true' if condition.holds else 'false'}")
    return " and ".join(list(clauses.values())[:MAX_WORDED])


def _wording_order(condition: Condition) -> tuple[bool, str]:
    return not condition.holds, condition.words


def _add(kept: dict[Conditions, None], conditions: Conditions) -> None:
    for other in kept:
        if len(other) == len(conditions) and len(own := conditions - other) == 1:
            (differing,) = own
            if differing.negated() in other:
                del kept[other]
                _add(kept, conditions - own)
                return
    kept[conditions] = None


_Answers = frozenset[tuple[str, bool]]


def _answers(conditions: Iterable[Condition]) -> _Answers:
    return frozenset((condition.key, condition.holds) for condition in conditions)


def _cover_all(alternatives: set[_Answers]) -> bool:
    if frozenset() in alternatives:
        return True
    counts: Counter[tuple[str, bool]] = Counter()
    for answers in alternatives:
        counts.update(answers)
    # An alternative cannot help if nothing covers the other answer to one of its questions.
    one_sided = {(key, holds) for key, holds in counts if (key, not holds) not in counts}
    if one_sided:
        return _cover_all({answers for answers in alternatives if answers.isdisjoint(one_sided)})
    if not counts:
        return False
    key, _ = max(counts, key=counts.__getitem__)
    for holds in (True, False):
        left = {one - {(key, holds)} for one in alternatives if (key, not holds) not in one}
        if not _cover_all(left):
            return False
    return True
