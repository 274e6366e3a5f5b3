"""Runs one spec's guard: its items, their outcomes, and what to write to the lock."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property

from msgspec.structs import replace

from pytest_selectors.checks.base_commit import BaseCommit, Recordings
from pytest_selectors.checks.baseline import short_digest
from pytest_selectors.checks.guard.blame import Blame
from pytest_selectors.checks.guard.changes import SubjectChanges
from pytest_selectors.checks.guard.faults import Fault
from pytest_selectors.checks.guard.history import GuardHistory
from pytest_selectors.checks.guard.recording import recording_of
from pytest_selectors.checks.guard.rules.base import GuardRule
from pytest_selectors.checks.guard.rules.every import rules_of
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.checks.locking import SpecLock, accepted_lines
from pytest_selectors.checks.verdict import Options
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.findings import LockUpdate
from pytest_selectors.model.recording import RecordedGap, Recording
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.model import Spec

ACCEPTED = "accepted"  # the rule of a gap that only serves to change the lock


class Guard:
    """Raises SelectorsError where the project, the lock or a needed base commit cannot be read."""

    def __init__(self, spec: Spec, workspace: Workspace, lock: SpecLock, options: Options) -> None:
        assert spec.guard
        self._spec = spec
        self._lock = lock
        self._options = options
        survey = Survey.of_spec(spec, workspace)
        self.today = Today(survey, spec.guard)
        self._commit = BaseCommit(spec, survey, record_guard)
        recorded = lock.of_guard(options.update, options.record)
        self.history = GuardHistory(
            self.today, recorded, self._commit, self._current, options.update
        )
        self.locked = self.history.locked
        self._blame = Blame(self.today, self._commit, self.history)

    def items(self) -> list[str]:
        """One for each selector and job that there is or that the lock has, and each rule."""
        keys = [subject.key for subject in self.today.subjects]
        keys += self.locked.gone if self.locked else []
        rules = [rule.item for rule in rules_of(self.today, [])]
        return list(dict.fromkeys([*map(self.today.item_of, keys), *rules]))

    @cached_property
    def recording(self) -> Recording:
        return _whole_recording(self.today)

    @cached_property
    def faults(self) -> list[Fault]:
        """All that is red, whichever items run."""
        self._commit.remember(self._current)
        if not self.locked:
            return []
        changes = SubjectChanges(self.today, self.history, self._blame, self._options.verbose)
        faults = []
        for subject in self.today.subjects:
            faults += changes.of_subject(subject)
        faults += changes.of_gone()
        drifts = list(faults)
        for rule in self.rules:
            if gaps := self._new_gaps(rule):
                faults += rule.faults(gaps, drifts, self._blame, self._options.verbose)
        return faults

    @cached_property
    def rules(self) -> list[GuardRule]:
        return rules_of(self.today, self.history.pasts)

    def known_gaps(self, rule: GuardRule) -> list[RecordedGap]:
        new = set(self._new_gaps(rule))
        return [gap for gap in rule.gaps() if gap not in new] if rule.applies() else []

    def lock_update(self, running: Collection[str]) -> LockUpdate | None:
        """The lock is written whole, so nothing red may be left, or be accepted unseen."""
        options, items = self._options, self.items()
        if not (options.update or (options.record and not self.faults)):
            return None
        for fault in self.faults:
            if fault.item in items and fault.item not in running:
                raise SelectorsError(
                    f"the lock was not updated, as {fault.item} has changed too and did not run\n"
                    "The guard accepts all its changes at once. Run all its items."
                )
        accepted = []
        for fault in self.faults:
            accepted += accepted_lines(fault.item, [fault.finding])
        recording, before = self.recording, self.locked and self.locked.recording
        marks = {gap for gap in before.gaps if gap.rule == ACCEPTED} if before else set()
        if accepted and before == replace(recording, gaps=recording.gaps | marks):
            # What came and went since the lock was written leaves it as it was.
            marks = {RecordedGap(ACCEPTED, short_digest(f"{self._commit.head} {accepted} {marks}"))}
        elif accepted:
            marks = set()
        return self._lock.update(None, replace(recording, gaps=recording.gaps | marks), accepted)

    def _new_gaps(self, rule: GuardRule) -> list[RecordedGap]:
        """A rule that has only now come to apply has no new gap."""
        for past in filter(None, [self.locked, self.history.unrecorded]):
            if not rule.is_optional or rule.name in past.recording.rules:
                return [gap for gap in rule.gaps() if not rule.is_known(gap, past.gaps)]
        return []

    def _current(self) -> Recordings:
        return {"": self.recording}


def record_guard(spec: Spec, workspace: Workspace) -> Recordings:
    if not spec.guard:
        return {}
    return {"": _whole_recording(Today(Survey.of_spec(spec, workspace), spec.guard))}


def _whole_recording(today: Today) -> Recording:
    rules = [rule for rule in rules_of(today, []) if rule.applies()]
    gaps = frozenset(gap for rule in rules for gap in rule.gaps())
    return replace(recording_of(today), rules=frozenset(rule.name for rule in rules), gaps=gaps)
