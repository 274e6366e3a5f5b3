"""Runs one spec's guard: its items, their outcomes, and what to write to the lock."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from pytest_selectors.checks import timing
from pytest_selectors.checks.base_commit import BaseCommit, Recordings
from pytest_selectors.checks.baseline import short_digest
from pytest_selectors.checks.breach import Breach
from pytest_selectors.checks.guard.blame import Blame
from pytest_selectors.checks.guard.drift import Drift, check_of, rebuilt_breach
from pytest_selectors.checks.guard.faults import Fault
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.recording import recording_of
from pytest_selectors.checks.guard.rules import GuardRule, rules_of
from pytest_selectors.checks.guard.subjects import GuardedSubject, Today
from pytest_selectors.checks.guard.text_changes import (
    fault_of_gone,
    faults_of_schedule,
    faults_of_text,
)
from pytest_selectors.checks.locking import SpecLock, accepted_lines
from pytest_selectors.checks.verdict import Options
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.findings import LockUpdate
from pytest_selectors.model.graph import NOTHING
from pytest_selectors.model.recording import RecordedGap, Recording
from pytest_selectors.report.text import some_of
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
        self.base = BaseCommit(spec, survey, record_guard)
        recorded = lock.of_guard(options.update, options.record)
        self.locked = Past(recorded, self.today) if recorded else None

    def items(self) -> list[str]:
        """One for each selector and job that there is or that the lock has, and each rule."""
        keys = [subject.key for subject in self.today.subjects]
        keys += self.locked.gone if self.locked else []
        rules = [item_of_rule(rule.name) for rule in rules_of(self.today, [])]
        return list(dict.fromkeys([*map(self.today.item_of, keys), *rules]))

    @cached_property
    def recording(self) -> Recording:
        return _whole_recording(self.today)

    @cached_property
    def faults(self) -> list[Fault]:
        """All that is red, whichever items run."""
        self.base.remember(lambda: {"": self.recording})
        if not self.locked:
            return []
        faults = []
        for subject in self.today.subjects:
            faults += self._faults_of_subject(subject)
        return [*faults, *self._faults_of_gone(), *self._faults_of_rules()]

    @cached_property
    def rules(self) -> list[GuardRule]:
        return rules_of(self.today, self._pasts)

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
            marks = {RecordedGap(ACCEPTED, short_digest(f"{self.base.head} {accepted} {marks}"))}
        elif accepted:
            marks = set()
        return self._lock.update(None, replace(recording, gaps=recording.gaps | marks), accepted)

    def past_of_base(self) -> Past | None:
        found = self.base.recordings(lambda: {"": self.recording})
        return Past(found[""], self.today) if found else None

    @cached_property
    def _base(self) -> Past | None:
        """Only where the lock lacks something, or something may have come and gone since."""
        if not self.locked:
            return None
        today, locked = self.today, self.locked
        lacking = sorted(map(today.graph.name, today.tracked - locked.known))
        lacking += [today.item_of(s.key) for s in today.subjects if s.key not in locked.subjects]
        if not lacking and not self.base.may_hide_a_loss(today.node_folders):
            return None
        try:
            return self.past_of_base()
        except SelectorsError as error:
            if not lacking or self._options.update:
                return None
            why = f"It is needed as the lock lacks {some_of(lacking, 1)}, which may not be new."
            fix = "`pytest --selectors-update` records what is there now."
            raise SelectorsError(f"{error.message}\n{why} {fix}") from None

    @cached_property
    def _pasts(self) -> list[Past]:
        return [past for past in (self.locked, self._base) if past]

    @cached_property
    def _unrecorded(self) -> Past | None:
        """The base commit, if it is newer than the lock. It may have gained what is now lost."""
        return self._base if self._base and self.base.has_same_lock() else None

    def _faults_of_subject(self, subject: GuardedSubject) -> list[Fault]:
        today, key = self.today, subject.key
        pasts = [past for past in self._pasts if key in past.subjects]
        before = pasts[0].subjects[key] if pasts else None
        if before and self.locked not in pasts:  # nobody has accepted its unread calls
            before = replace(before, unread=())
        faults = list(faults_of_text(subject, before, today))

        answered = NOTHING
        for past in pasts:
            known = past.known - answered
            if past is self._base and not self._unrecorded:  # a hidden node's loss was accepted
                known &= today.graph.every_id
            drift = Drift(subject, past, known, today)
            faults += self._told(drift, [*drift.moves(), *drift.changes_of_members()])
            answered |= past.known

        base = self._unrecorded
        if not faults and base and pasts == [self.locked, base]:
            faults += faults_of_schedule(subject, base.subjects[key], today)
            drift = Drift(subject, base, base.known, today)
            faults += self._told(drift, drift.newly_rebuilt())
        if subject.is_scheduled and not (before and before.schedule):
            faults += self._faults_of_new_schedule(subject)
        return faults

    def _faults_of_new_schedule(self, subject: GuardedSubject) -> Iterator[Fault]:
        """A new job is green, but not for a model that it is the first to rebuild in full."""
        parts = subject.resolution.parts
        rebuilt, first = frozenset(timing.rebuilt_in_full(parts)), NOTHING
        for past in self._pasts:
            first |= (rebuilt & past.known) - past.rebuilt_on_schedule()
            rebuilt -= past.known
        if first:
            from pytest_selectors.checks.explain.breaches import Describer

            describer = Describer(check_of(subject.resolution, self.today), self._options.verbose)
            finding = describer.finding(rebuilt_breach(first, parts))
            yield Fault(self.today.item_of(subject.key), finding, blamed=subject.at)

    def _told(self, drift: Drift, breaches: list[Breach]) -> Iterator[Fault]:
        if breaches:
            from pytest_selectors.checks.guard.telling import Telling

            yield from Telling(drift, breaches, self.today, self._blame, self._earlier).faults(
                self._options.verbose
            )

    def _earlier(self) -> Past | None:
        with suppress(SelectorsError):
            return self._base or self.past_of_base()
        return None

    def _faults_of_gone(self) -> Iterator[Fault]:
        assert self.locked
        for past in filter(None, [self.locked, self._unrecorded]):
            for key, before in past.gone.items():
                if past is self.locked or key not in self.locked.gone:
                    yield fault_of_gone(key, before, past, self.today)

    def _faults_of_rules(self) -> Iterator[Fault]:
        for rule in self.rules:
            gaps = self._new_gaps(rule)
            causes = frozenset(word for gap in gaps for word in (gap.about, gap.subject) if word)
            for finding in rule.findings(gaps, self._options.verbose) if gaps else ():
                ids = [node.id for node in finding.offenders if node.id in self.today.graph.nodes]
                blamed = finding.at or (self._blame.line_of(ids[0], r"config\b") if ids else None)
                yield Fault(item_of_rule(rule.name), finding, causes, blamed)

    def _new_gaps(self, rule: GuardRule) -> list[RecordedGap]:
        """A rule that has only now come to apply has no new gap."""
        for past in filter(None, [self.locked, self._unrecorded]):
            if not rule.is_optional or rule.name in past.recording.rules:
                return [gap for gap in rule.gaps() if not rule.is_known(gap, past.gaps)]
        return []

    @cached_property
    def _blame(self) -> Blame:
        return Blame(self.today, self.base)


def item_of_rule(name: str) -> str:
    return f"rule[{name}]"


def record_guard(spec: Spec, workspace: Workspace) -> Recordings:
    if not spec.guard:
        return {}
    return {"": _whole_recording(Today(Survey.of_spec(spec, workspace), spec.guard))}


def _whole_recording(today: Today) -> Recording:
    rules = [rule for rule in rules_of(today, []) if rule.applies()]
    gaps = frozenset(gap for rule in rules for gap in rule.gaps())
    return replace(recording_of(today), rules=frozenset(rule.name for rule in rules), gaps=gaps)
