"""Words a selector's or job's drift: what moved, which side changed, and what that does."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from pytest_selectors.checks.breach import Breach
from pytest_selectors.checks.edits.diagnosis import undoing_edit
from pytest_selectors.checks.explain.breaches import Describer
from pytest_selectors.checks.guard.blame import Blame
from pytest_selectors.checks.guard.drift import Drift
from pytest_selectors.checks.guard.faults import Fault
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.checks.guard.text_changes import old_and_new
from pytest_selectors.checks.lineage import stored_inputs
from pytest_selectors.checks.timing import Cadence
from pytest_selectors.errors import Location
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.report.text import some_of

MAX_READ_TABLES = 5


def faults_of_drift(
    drift: Drift, breaches: list[Breach], today: Today, blame: Blame, verbose: bool
) -> Iterator[Fault]:
    subject = drift.subject
    describer = Describer(drift.check, verbose)
    findings = [describer.finding(breach) for breach in breaches]
    blamed, notes = _which_side(drift, breaches, today, blame)
    left = NOTHING.union(*(breach.missing for breach in breaches if breach.rule == "locked"))
    notes += _readers_that_stay(drift, left, today)
    findings[-1] = replace(findings[-1], notes=(*findings[-1].notes, *notes))

    causes = {subject.key, *(other.key for other in drift.edited_selectors)}
    causes.update(str(part.at) for part in drift.edited_parts)
    causes.update(str(at) for part in drift.edited_parts if part.call for at in part.call.via)
    if blamed and not drift.is_edited:
        causes.add(str(blamed))
    for finding in findings:
        yield Fault(today.item_of(subject.key), finding, frozenset(causes), blamed, drift.is_edited)


def _which_side(
    drift: Drift, breaches: list[Breach], today: Today, blame: Blame
) -> tuple[Location | None, list[str]]:
    """An edit is only ever suggested to a selection that was edited."""
    subject, noun = drift.subject, today.noun_of(drift.subject.key)
    parts = subject.resolution.parts
    moves = [breach for breach in breaches if breach.rule == "locked"]
    if drift.is_edited:
        edited = drift.edited_parts
        at = (edited[0].at if edited else None) or subject.at
        # A definition includes those that it refers to, so the new term may be in another.
        old_terms = re.split(r"[\s,()\[\]]", drift.before.definition)
        terms = [term for part in edited if not subject.job for term in part.terms]
        at = next((term.at for term in terms if term.at and str(term) not in old_terms), at)
        notes = [f"The {noun} was edited ({at}):", *old_and_new(drift.before, subject.facts)]
        fix = undoing_edit(drift.check, moves, edited) if edited and moves else ""
        return at, [*notes, *filter(None, [fix])]
    for selector in drift.edited_selectors:
        return selector.at, [
            f"It uses the selector {selector.name}, which was edited ({selector.at})."
        ]

    for breach in breaches:
        if breach.rule in ("possible", "every") or breach.parts == []:
            return subject.at, [
                f"Its commands are unchanged, but not when or where they run ({subject.at})."
            ]
    moved = NOTHING.union(*(breach.nodes for breach in breaches))
    places = blame.places(moved, parts)
    if moved - today.graph.every_id:
        places.insert(0, Location(str(today.project.folder / ".dbtignore")))
    unchanged = f"The {noun} is unchanged" if noun != "tag" else "A tag has moved"
    return places[0], [f"{unchanged}, so look at {', '.join(map(str, places))}."]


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
