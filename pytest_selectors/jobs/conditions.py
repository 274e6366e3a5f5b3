"""Conditions that a job's files do not decide."""

from __future__ import annotations

from collections.abc import Collection

# A condition, in words that are safe to show, and the answer under which a call runs.
Condition = tuple[str, bool]
Conditions = frozenset[Condition]  # all of these hold
FAILED: Condition = ("an earlier command failed", True)
MAX_WORDING = 80
MAX_WORDED = 2


def one_always_holds(alternatives: Collection[Conditions]) -> bool:
    """Whether every run meets one of these, however its conditions turn out."""
    if not alternatives:
        return False
    shortest = min(alternatives, key=len)
    if not shortest:
        return True
    subject, _ = min(shortest)
    for answer in (True, False):
        left = {
            one - {(subject, answer)} for one in alternatives if (subject, not answer) not in one
        }
        if not one_always_holds(left):
            return False
    return True


def in_words(conditions: Conditions) -> str:
    """Completes "it runs only if ..."."""
    clauses = []
    for condition, holds in sorted(conditions):
        text = condition if len(condition) <= MAX_WORDING else f"{condition[:MAX_WORDING]}..."
        if holds and condition.endswith((" is true", " is false")):  # it is a sentence already
            clauses.append(text)
        else:
            clauses.append(f"`{text}` is {'true' if holds else 'false'}")
    return " and ".join(clauses[:MAX_WORDED])
