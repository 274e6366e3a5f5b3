"""The order of calls within one run of a job, or of a workflow of several jobs."""

from __future__ import annotations

from enum import Enum

from msgspec import Struct


class Order(Enum):
    """How one call stands to another."""

    BEFORE = "it has ended when the other starts"
    AFTER = "it starts when the other has ended"
    PARALLEL = "neither waits for the other"
    UNKNOWN = "what orders them could not be followed"
    APART = "they are not in one run"


class Step(Struct, frozen=True):
    """A place among the steps of one workflow, DAG or script."""

    within: str  # tells that workflow, DAG or script from any other
    name: str  # tells the step from the others there
    after: frozenset[str] | None = frozenset()  # all that end before it starts. None if not known
    perhaps_after: frozenset[str] = frozenset()  # those that may end before it, unproven


Position = tuple[Step, ...]  # the steps that a call lies in, outermost first


def between(one: Position, other: Position) -> Order:
    """The outermost steps in which the two differ decide."""
    for depth, (mine, theirs) in enumerate(zip(one, other, strict=False)):
        if mine.within != theirs.within:
            return Order.UNKNOWN if depth else Order.APART
        if mine.name == theirs.name:
            continue
        if theirs.after and mine.name in theirs.after:
            return Order.BEFORE
        if mine.after and theirs.name in mine.after:
            return Order.AFTER
        may_wait = mine.name in theirs.perhaps_after or theirs.name in mine.perhaps_after
        return Order.UNKNOWN if may_wait or None in (mine.after, theirs.after) else Order.PARALLEL
    return Order.UNKNOWN
