"""Words a selector's or job's drift: what moved, which side changed, and what that does."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from pytest_selectors.checks.breach import Breach
from pytest_selectors.checks.edits.diagnosis import undoing_edit
from pytest_selectors.checks.explain.breaches import Describer
from pytest_selectors.checks.guard.blame import Blame
from pytest_selectors.checks.guard.drift import Drift
from pytest_selectors.checks.guard.faults import Fault
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.checks.guard.text_changes import old_and_new
from pytest_selectors.checks.lineage import stored_inputs
from pytest_selectors.checks.timing import Cadence
from pytest_selectors.errors import Location, shown
from pytest_selectors.model.command import Status
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.report.text import some_of

MAX_READ_TABLES = 5
_UNION = "A term under `union`, or after a space, adds nodes. To narrow, use `intersection`."


class Telling:
    """`earlier` gives the base commit, which is only asked who is to blame."""

    def __init__(
        self,
        drift: Drift,
        breaches: list[Breach],
        today: Today,
        blame: Blame,
        earlier: Callable[[], Past | None],
    ) -> None:
        self._drift = drift
        self._subject = drift.subject
        self._noun = today.noun_of(drift.subject.key)
        self._breaches = breaches
        self._moves = [breach for breach in breaches if breach.rule == "locked"]
        self._moved = NOTHING.union(*(breach.nodes for breach in breaches))
        self._today = today
        self._blame = blame
        self._is_edited = drift.is_edited and not self._was_edited_harmlessly(earlier())

    def faults(self, verbose: bool) -> Iterator[Fault]:
        drift, subject = self._drift, self._subject
        describer = Describer(drift.check, verbose)
        findings = [describer.finding(breach) for breach in self._breaches]
        blamed, notes = self._of_edit() if self._is_edited else self._of_other_cause()
        left = NOTHING.union(*(breach.missing for breach in self._moves))
        notes += _readers_that_stay(drift, left, self._today)
        findings[-1] = replace(findings[-1], notes=(*findings[-1].notes, *notes))

        causes = {subject.key, str(blamed), *(other.key for other in drift.edited_selectors)}
        causes.update(breach.place for breach in self._moves if breach.place and not breach.parts)
        for part in drift.edited_parts if self._is_edited else ():
            causes.update(map(str, [part.at, *(part.call.via if part.call else ())]))
        item = self._today.item_of(subject.key)
        for finding in findings:
            yield Fault(item, finding, frozenset(causes), blamed, self._is_edited)

    def _was_edited_harmlessly(self, base: Past | None) -> bool:
        """Whether its new text is older than this change, and had not moved these nodes then."""
        then, now = base and base.subjects.get(self._subject.key), self._subject.facts
        if not base or not then or not self._moves or len(self._moves) < len(self._breaches):
            return False
        if (set(then.runs), then.definition) != (set(now.runs), now.definition):
            return False
        members = base.members(then)
        tests = self._today.graph.tests
        return all(
            members.isdisjoint(move.unexpected) and move.missing - tests <= members
            for move in self._moves
        )

    def _of_edit(self) -> tuple[Location, list[str]]:
        """An edit is only ever suggested to a selection that was edited."""
        drift, subject = self._drift, self._subject
        edited = drift.edited_parts
        planner = next(
            (part.call.planner for part in edited if part.call and part.call.shown), None
        )
        if planner:
            return self._of_planned_command(planner.name)
        at = (edited[0].at if edited else None) or subject.at
        # A definition includes those that it refers to, so the new term may be in another.
        old_terms = _words(drift.before.definition)
        terms = [term for part in edited if not subject.job for term in part.terms]
        at = next((term.at for term in terms if term.at and str(term) not in old_terms), at)
        notes = [f"The {self._noun} was edited ({at}):", *old_and_new(drift.before, subject.facts)]
        fix = undoing_edit(drift.check, self._moves, edited) if edited and self._moves else ""
        is_wider = set(old_terms) < set(_words(subject.facts.definition))
        if not fix and is_wider and self._moves and not any(move.missing for move in self._moves):
            fix = _UNION
        return at, [*notes, *filter(None, [fix])]

    def _of_planned_command(self, orchestrator: str) -> tuple[Location, list[str]]:
        """Nobody wrote this command: the orchestrator works it out from its code and the graph."""
        subject = self._subject
        places = self._blame.in_python_of(orchestrator)
        places = places or self._blame.places(self._moved, subject.resolution.parts) or [subject.at]
        note = f"{orchestrator} now runs another command, so look at {', '.join(map(str, places))}."
        return places[0], [note, *old_and_new(self._drift.before, subject.facts)]

    def _of_other_cause(self) -> tuple[Location, list[str]]:
        subject, today = self._subject, self._today
        for selector in self._drift.edited_selectors:
            note = f"It uses the selector {selector.name}, which was edited ({selector.at})."
            return selector.at, [note]
        for call in subject.resolution.having(Status.UNREAD):
            if any(breach.parts == [] for breach in self._breaches):
                return call.at, []
        if any(breach.place and breach.parts == [] for breach in self._breaches):
            note = "Its commands read the same, so look at its variables and its profile's target."
            return subject.at, [note]
        is_off = any(breach.parts == [] for breach in self._breaches)
        if is_off or all(breach.rule in ("possible", "every") for breach in self._breaches):
            note = f"Its commands are the same, so look first at when they run ({subject.at})."
            return subject.at, [note]

        places = self._blame.places(self._moved, subject.resolution.parts)
        if self._moved - today.graph.every_id:
            places.insert(0, Location(str(today.project.folder / ".dbtignore")))
        notes = [f"No selection was edited, so look at {', '.join(map(str, places))}."]
        for at in places:
            if at.file in self._blame.old_paths:
                notes.append(f"{shown(at.file)} has moved from {self._blame.old_paths[at.file]}.")
        return places[0], notes


def _words(definition: str) -> list[str]:
    return re.split(r"[\s,()\[\]]", definition)


def _readers_that_stay(drift: Drift, left: Ids, today: Today) -> list[str]:
    graph, resolution = today.graph, drift.subject.resolution
    tables = sorted(left & graph.stored)
    staying = resolution.selected - graph.tests
    if not tables or not staying.intersection(graph.descendants(tables)):
        return []
    scheduled = [part for other in today.subjects for part in other.resolution.parts]
    cadence = Cadence(scheduled, is_sure=True)
    notes = []
    for table in tables:
        below = sorted(staying.intersection(graph.descendants([table])))
        readers = [graph.name(id) for id in below if table in stored_inputs(graph, frozenset([id]))]
        if readers:
            verbs = "stays, and reads" if len(readers) == 1 else "stay, and read"
            fate = f", which now {cadence.in_words(table)}" if resolution.schedule else ""
            notes.append(f"{some_of(readers)} {verbs} {graph.name(table)}{fate}.")
        if len(notes) == MAX_READ_TABLES:
            break
    return notes
