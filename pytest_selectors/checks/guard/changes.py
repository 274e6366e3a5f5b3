"""All that is red for the selectors and jobs themselves."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from pytest_selectors.checks import timing
from pytest_selectors.checks.breach import Breach
from pytest_selectors.checks.guard.blame import Blame
from pytest_selectors.checks.guard.drift import Drift, rebuilt_breach
from pytest_selectors.checks.guard.faults import Fault, caused
from pytest_selectors.checks.guard.history import GuardHistory
from pytest_selectors.checks.guard.recording import always_rebuilt
from pytest_selectors.checks.guard.subjects import GuardedSubject, Today
from pytest_selectors.checks.guard.text_changes import (
    fault_of_gone,
    faults_of_schedule,
    faults_of_text,
)
from pytest_selectors.model.graph import NOTHING
from pytest_selectors.model.recording import MAYBE_REFRESHED, REFRESHED


class SubjectChanges:
    """Each node is compared with the nearest past that knows it."""

    def __init__(self, today: Today, history: GuardHistory, blame: Blame, verbose: bool) -> None:
        self._today = today
        self._history = history
        self._blame = blame
        self._verbose = verbose

    def of_subject(self, subject: GuardedSubject) -> list[Fault]:
        today, key = self._today, subject.key
        pasts = [past for past in self._history.pasts if key in past.subjects]
        before = pasts[0].subjects[key] if pasts else None
        if before and self._history.locked not in pasts:  # nobody has accepted its unread calls
            before = replace(before, unread=())
        faults = list(faults_of_text(subject, before, today))

        answered = NOTHING
        for past in pasts:
            known = past.known - answered
            if past is self._history.base and not self._history.unrecorded:
                known &= today.graph.every_id  # a newer lock has accepted what .dbtignore hides
            drift = Drift(subject, past, known, today)
            faults += self._told(drift, [*drift.moves(), *drift.changes_of_members()])
            answered |= past.known

        base = self._history.unrecorded
        if not faults and base and pasts == [self._history.locked, base]:
            faults += faults_of_schedule(subject, base.subjects[key], today)
            drift = Drift(subject, base, base.known, today)
            faults += self._told(drift, drift.newly_rebuilt())
        is_new_deploy = not before and subject.runs_on_merge
        if is_new_deploy or (subject.is_scheduled and not (before and before.schedule)):
            faults += self._of_new_schedule(subject)
        return faults

    def _of_new_schedule(self, subject: GuardedSubject) -> Iterator[Fault]:
        """A new job is green, but not for a model that it is the first to rebuild in full."""
        parts = subject.resolution.parts
        rebuilt, first = frozenset(timing.rebuilt_in_full(parts)), NOTHING
        for past in self._history.pasts:
            at_times = past.on_schedule(MAYBE_REFRESHED) - always_rebuilt(parts)
            first |= (rebuilt & past.known) - past.on_schedule(REFRESHED) - at_times
            rebuilt -= past.known
        if first:
            from pytest_selectors.checks.guard.telling import effect_of

            finding = effect_of(rebuilt_breach(first, parts), subject, self._today, self._verbose)
            finding = replace(finding, fix="Narrow the full refresh, or protect the table from it.")
            causes = self._blame.of_subjects([subject.key])
            yield caused(self._today.item_of(subject.key), finding, causes, ())

    def _told(self, drift: Drift, breaches: list[Breach]) -> Iterator[Fault]:
        if breaches:
            from pytest_selectors.checks.guard.telling import Telling

            telling = Telling(drift, breaches, self._today, self._blame, self._history.nearest)
            yield from telling.faults(self._verbose)

    def of_gone(self) -> Iterator[Fault]:
        assert self._history.locked
        for past in filter(None, [self._history.locked, self._history.unrecorded]):
            for key, before in past.gone.items():
                if past is self._history.locked or key not in self._history.locked.gone:
                    yield fault_of_gone(key, before, past, self._today)
