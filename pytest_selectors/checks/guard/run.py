"""Runs one spec's guard: its items, their outcomes, and what to write to the lock."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property

from msgspec.structs import replace

from pytest_selectors.checks.base_commit import BaseCommit, Recordings
from pytest_selectors.checks.guard.blame import Blame
from pytest_selectors.checks.guard.drift import Drift
from pytest_selectors.checks.guard.faults import Fault
from pytest_selectors.checks.guard.past import GONE, Past
from pytest_selectors.checks.guard.recording import recording_of
from pytest_selectors.checks.guard.rules import GuardRule, rules_of
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.checks.guard.text_changes import fault_of_gone, faults_of_text
from pytest_selectors.checks.locking import SpecLock, accepted_lines
from pytest_selectors.checks.verdict import Options
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.findings import LockUpdate
from pytest_selectors.model.recording import RecordedGap, Recording
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.model import Spec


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
        return [*self._faults_of_subjects(), *self._faults_of_gone(), *self._faults_of_rules()]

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
        # The base commit still has these, so the lock must say that their loss is accepted.
        lost = {*self._gone_since_base(), *(self.locked.gone if self.locked else ())}
        gone = {RecordedGap(GONE, key) for key in lost}
        recording = replace(self.recording, gaps=self.recording.gaps | gone)
        return self._lock.update(None, recording, accepted)

    def past_of_base(self) -> Past | None:
        found = self.base.recordings(lambda: {"": self.recording})
        return Past(found[""], self.today) if found else None

    @cached_property
    def _pasts(self) -> list[Past]:
        """The lock, and the base commit if the lock lacks something."""
        if not self.locked:
            return []
        today, locked = self.today, self.locked
        lacking = sorted(map(today.graph.name, today.tracked - locked.known))
        lacking += [today.item_of(s.key) for s in today.subjects if s.key not in locked.subjects]
        if not lacking and not self.base.may_have_lost_a_subject():
            return [locked]
        try:
            return [locked, *filter(None, [self.past_of_base()])]
        except SelectorsError as error:
            if not lacking or self._options.update:
                return [locked]
            more = f" and {len(lacking) - 1:,} more" if lacking[1:] else ""
            why = f"It is needed as the lock lacks {lacking[0]}{more}, which may not be new."
            fix = "`pytest --selectors-update` records them as they are."
            raise SelectorsError(f"{error.message}\n{why} {fix}") from None

    def _faults_of_subjects(self) -> Iterator[Fault]:
        for subject in self.today.subjects:
            pasts = [past for past in self._pasts if subject.key in past.subjects]
            before = pasts[0].subjects[subject.key] if pasts else None
            if self.locked not in pasts and before:  # nobody has accepted its unread calls
                before = replace(before, unread=())
            yield from faults_of_text(subject, before, self.today)
            answered = frozenset[str]()
            for past in pasts:
                yield from self._faults_of_drift(
                    Drift(subject, past, past.known - answered, self.today)
                )
                answered |= past.known

    def _faults_of_drift(self, drift: Drift) -> Iterator[Fault]:
        breaches = [*drift.moves(), *drift.changes_of_members()]
        if breaches:
            from pytest_selectors.checks.guard.telling import faults_of_drift

            yield from faults_of_drift(
                drift, breaches, self.today, self._blame, self._options.verbose
            )

    def _faults_of_gone(self) -> Iterator[Fault]:
        assert self.locked
        for key, before in self.locked.gone.items():
            yield fault_of_gone(key, before, self.locked, self.today)
        for key in self._gone_since_base():
            base = self._pasts[1]
            if key not in self.locked.gone and RecordedGap(GONE, key) not in self.locked.gaps:
                yield fault_of_gone(key, base.gone[key], base, self.today)

    def _gone_since_base(self) -> list[str]:
        return list(self._pasts[1].gone) if self._pasts[1:] else []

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
        for past in self._pasts:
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
