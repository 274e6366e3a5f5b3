"""Words a selector's or job's drift: what changed, what that does, and why that matters."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from pytest_selectors.checks.breach import Breach
from pytest_selectors.checks.edits.diagnosis import undoing_edit
from pytest_selectors.checks.explain.breaches import Describer
from pytest_selectors.checks.guard import subject_edits
from pytest_selectors.checks.guard.blame import Blame
from pytest_selectors.checks.guard.drift import Drift, check_of
from pytest_selectors.checks.guard.faults import Fault, caused
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.subjects import GuardedSubject, Today
from pytest_selectors.checks.guard.text_changes import other_builders, risk_of_leaving
from pytest_selectors.checks.guard.words import Cause, agreeing, listed, sentence
from pytest_selectors.checks.lineage import stored_inputs
from pytest_selectors.errors import Location
from pytest_selectors.model.findings import Finding
from pytest_selectors.model.graph import NOTHING, TEST_KINDS, Ids
from pytest_selectors.report.text import some_of

_UNION = (
    "If the new term was meant to narrow the selection, put it under `intersection`. If it was "
    "meant to widen it, there is nothing to fix, so accept it."
)
_REPORTED_AS = {"left": "locked", "entered": "locked", "remade": "full_refresh"}
# For each way to drift, what the job or selector does now, and why that matters.
_EFFECTS = {
    "left": ("no longer {verb} {count}", ""),
    "entered": (
        "now {verb} {more}",
        "Each run now spends time and warehouse cost on {them} too, which may not be meant.",
    ),
    "possible": (
        "now {verb} {count} only on some runs",
        "Every run used to take {them}. Now only a command with a condition does.",
    ),
    "every": ("now {verb} {count} less often", "Whatever relies on {them} gets older results."),
    "remade": (
        "no longer keeps the rows of {count}",
        "The next run replaces the table, so history that its sources no longer hold is lost.",
    ),
    "full_refresh": (
        "now rebuilds {count} in a full refresh",
        "A full refresh drops a table's rows, so history that its sources no longer hold is lost.",
    ),
}


def effect_of(breach: Breach, subject: GuardedSubject, today: Today, verbose: bool) -> Finding:
    words, ids = today.words, breach.nodes
    effect, risk = _EFFECTS[breach.rule]
    effect = effect.format(
        verb=words.verb(subject.key, ids), count=words.counted(ids), more=words.counted(ids, "more")
    )
    summary = f"{words.title(subject.key)} {effect}" + f" on {breach.place}" * bool(breach.place)
    risk = risk.format(them=words.these(ids))
    if breach.rule == "left":
        risk = risk_of_leaving(ids, subject.key, today) + _readers_that_stay(subject, ids, today)
    elif breach.rule == "possible" and subject.job:
        risk += f" {other_builders(ids, subject.key, today)}"
    finding = Describer(check_of(subject.resolution, today), verbose).finding(breach)
    rule = _REPORTED_AS.get(breach.rule, breach.rule)
    notes = (
        (f"This job {subject_edits.when(subject)}.",) if subject.job and rule == "locked" else ()
    )
    return replace(finding, rule=rule, summary=summary, notes=notes, risk=risk)


class Telling:
    """`base` is only asked who is to blame."""

    def __init__(
        self, drift: Drift, breaches: list[Breach], today: Today, blame: Blame, base: Past
    ) -> None:
        self._drift = drift
        self._subject = drift.subject
        self._breaches = breaches
        self._moves = [breach for breach in breaches if breach.rule == "locked"]
        self._moved = NOTHING.union(*(breach.nodes for breach in breaches))
        self._today = today
        self._blame = blame
        self._is_edited = drift.is_edited and not self._was_edited_harmlessly(base)
        self._edited = drift.subject.edited_parts(drift.before) if self._is_edited else []

    def faults(self, verbose: bool) -> Iterator[Fault]:
        drift, subject = self._drift, self._subject
        causes = self._of_edit() if self._is_edited else self._of_other_cause()
        keys = {subject.key, str(causes[0].at), *(other.key for other in drift.edited_selectors)}
        keys.update(breach.place for breach in self._moves if breach.place and not breach.parts)
        for part in self._edited:
            keys.update(map(str, [part.at, *(part.call.via if part.call else ())]))
        item = self._today.item_of(subject.key)
        for breach in self._one_way_each():
            finding = effect_of(breach, subject, self._today, verbose)
            if breach.rule == "left" and self._is_end_of_tests(breach.missing):
                summary = f"{finding.summary}, as `{self._edited[0].label}` runs none"
                finding = replace(finding, summary=summary, is_brief=True)
            yield caused(item, finding, causes, keys, self._is_edited)

    def _one_way_each(self) -> Iterator[Breach]:
        for breach in self._breaches:
            if breach.rule != "locked":
                yield breach
                continue
            if breach.missing:
                yield replace(breach, rule="left", unexpected=NOTHING)
            if breach.unexpected:
                parts = [part for part in breach.parts or () if part.selected & breach.unexpected]
                yield replace(breach, rule="entered", missing=NOTHING, parts=parts)

    def _is_end_of_tests(self, left: Ids) -> bool:
        """As when `dbt build` becomes `dbt run`."""
        takes_none = all(part.query.kinds.isdisjoint(TEST_KINDS) for part in self._edited)
        return bool(self._edited) and takes_none and left <= self._today.graph.tests

    def _was_edited_harmlessly(self, base: Past) -> bool:
        """Whether its new text is older than this change, and had not moved these nodes then."""
        then = base.subjects.get(self._subject.key)
        if not then or self._subject.differs_from(then) or self._moves != self._breaches:
            return False
        members = base.members(then)
        tests = self._today.graph.tests
        return all(
            members.isdisjoint(move.unexpected) and move.missing - tests <= members
            for move in self._moves
        )

    def _of_edit(self) -> list[Cause]:
        """An edit is only ever suggested to a selection that was edited."""
        drift, subject = self._drift, self._subject
        for part in self._edited:
            if part.call and part.call.shown and part.call.planner:
                # Nobody wrote this command: the orchestrator works it out from its code.
                job = self._today.words.title(subject.key)
                return self._blame.in_python_of(part.call.planner.name, job) or self._of_nodes()
        cause = subject_edits.of_text(subject, drift.before, self._today)
        if not self._edited or not self._moves:
            return [cause]
        fix = undoing_edit(drift.check, self._moves, self._edited)
        old, new = (
            set(subject_edits.words_of(x.definition)) for x in (drift.before, subject.facts)
        )
        if not fix and old < new and not any(move.missing for move in self._moves):
            fix = _UNION
        return [replace(cause, undo=fix or cause.undo)]

    def _of_other_cause(self) -> list[Cause]:
        today, past = self._today, self._drift.past
        for selector in self._drift.edited_selectors:
            return subject_edits.edits_of(selector, past.subjects.get(selector.key), today)
        if any(breach.parts == [] for breach in self._breaches):
            has_place = any(breach.place and breach.parts == [] for breach in self._breaches)
            return self._look_at_job("its variables and target" if has_place else "when they run")
        if self._moved - today.graph.every_id:
            at = Location(str(today.project.folder / ".dbtignore"))
            text = f"A pattern in {today.words.place(at)} now hides some models from dbt."
            return [Cause(at, text, "Narrow that pattern.")]
        return self._of_nodes()

    def _of_nodes(self) -> list[Cause]:
        parts = self._subject.resolution.parts
        with_refs = any(term.has_operators for part in parts for term in part.terms)
        causes = self._blame.of_nodes(self._moved, parts, with_refs)
        if causes and any(breach.missing for breach in self._moves):
            words, subject = self._today.words, self._subject
            other = f"Or widen {words.title(subject.key)} ({words.place(subject.at)}) instead."
            if causes[0].heir:
                other = (
                    f"Or keep it, and have the job that runs these select `{causes[0].heir}` too."
                )
            elif self._today.noun_of(subject.key) == "tag":
                other = ""
            causes[-1] = replace(causes[-1], undo=f"{causes[-1].undo} {other}")
        if causes:
            return causes
        if all(breach.rule in ("possible", "every") for breach in self._breaches):
            return self._look_at_job("when they run")
        places = self._blame.files_of(self._moved, parts) or [self._subject.at]
        where = some_of(list(map(self._today.words.place, places)))
        text = f"No job or selector was edited, so look for the cause in {where}."
        undo = f"Undo what has changed for {self._today.words.named(self._moved)}."
        return [Cause(places[0], text, undo)]

    def _look_at_job(self, what: str) -> list[Cause]:
        subject, words = self._subject, self._today.words
        same = f"The commands of {words.title(subject.key)} are the same"
        return [Cause(subject.at, f"{same}, so look at {what} ({words.place(subject.at)}).")]


def _readers_that_stay(subject: GuardedSubject, left: Ids, today: Today) -> str:
    graph, tables = today.graph, left & today.graph.stored
    below = (subject.resolution.selected - graph.tests).intersection(graph.descendants(tables))
    inputs = {id: tables.intersection(stored_inputs(graph, frozenset([id]))) for id in below}
    readers = [id for id in below if inputs[id]]
    if not readers:
        return ""
    read = listed(sorted(map(graph.name, NOTHING.union(*inputs.values()))))
    verbs = agreeing(readers, "stays, and reads", "stay, and read")
    return " " + sentence(f"{today.words.named(readers)} {verbs} an older copy of {read}")
