"""What the guard or a locked check has seen, as a lock or the cache keeps it."""

from __future__ import annotations

from msgspec import Struct

from pytest_selectors.model.graph import NOTHING, Ids

# The marks that a node can have in a selection. A member has the first or the second.
SURE, POSSIBLE = "sure", "possible"
TESTED, MAYBE_TESTED = "tests", "maybe-tests"  # its tests are run, on every run or on some
REFRESHED, MAYBE_REFRESHED = "refresh", "maybe-refresh"  # it is rebuilt in full, likewise
INCREMENTAL = "incremental"  # it keeps its rows from one run to the next
WAITS = "every-"  # before a duration, where it waits longer than its job does

Marks = dict[str, Ids]  # the nodes that have each mark


class RecordedSubject(Struct, frozen=True, kw_only=True):
    """One selector, job or locked check."""

    # By destination, which is a target. It is empty where the selection names none.
    marks: dict[str, Marks] = {}
    definition: str = ""  # a selector's
    file: str = ""  # a job's, from the repository's root
    name: str = ""  # a job's, in that file
    schedule: str = ""
    wait: str = ""  # the longest between two runs, if that is known
    trigger: str = ""  # what else starts a job, where its builds depend on that: a merge
    runs: tuple[str, ...] = ()  # a job's commands
    unread: tuple[str, ...] = ()  # for each unread call, the digest of its code and its name
    given: tuple[str, ...] = ()  # for each value under `with`, likewise

    def members(self) -> Ids:
        found = NOTHING
        for marks in self.marks.values():
            found = found.union(marks.get(SURE, ()), marks.get(POSSIBLE, ()))
        return found


class RecordedGap(Struct, frozen=True, order=True):
    """One place where a rule of the guard is broken."""

    rule: str
    about: str  # a node's id, or a few words
    subject: str = ""  # the job or selector in which it is broken, if that matters


class Recording(Struct, frozen=True, kw_only=True):
    """Nodes are named by their unique ids. Any that is not `known` is new."""

    known: Ids = NOTHING
    subjects: dict[str, RecordedSubject] = {}  # by `job:NAME`, `selector:NAME` or a check's name

    # Only the guard has these.
    tests: dict[str, str] = {}  # for a node, the short digests of its tests that are not `known`
    matches: dict[str, str] = {}  # for a node, a digest of the terms that it matches by itself
    rules: frozenset[str] = frozenset()  # those that apply
    gaps: frozenset[RecordedGap] = frozenset()
    tags: frozenset[str] = frozenset()
