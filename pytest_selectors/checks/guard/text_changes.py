"""What the guard fails on besides nodes: a lost job or schedule, and code it cannot follow."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_selectors.checks import slim_ci
from pytest_selectors.checks.definitions import command_of
from pytest_selectors.checks.guard import subject_edits
from pytest_selectors.checks.guard.faults import Fault, caused
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.subjects import GuardedSubject, Today, entry_of_unread
from pytest_selectors.checks.guard.words import Cause, agreeing, listed, sentence
from pytest_selectors.errors import Location
from pytest_selectors.jobs import waits
from pytest_selectors.jobs.cron import seconds_in
from pytest_selectors.jobs.schedule import IN_ENVIRONMENT
from pytest_selectors.model.command import Status
from pytest_selectors.model.findings import Finding, Offender
from pytest_selectors.model.graph import Ids
from pytest_selectors.model.recording import RecordedSubject
from pytest_selectors.resolve import doubts

_UNKNOWN = "These checks cannot tell what the job builds now, so someone has to check by hand."
_IGNORE = "If the command never builds anything, list it under `inventory.ignore`."


def faults_of_text(
    subject: GuardedSubject, before: RecordedSubject | None, today: Today
) -> Iterator[Fault]:
    """`before` is None for a selector or job that is new."""
    yield from _unread_calls(subject, before or RecordedSubject(), today)
    if before:
        yield from faults_of_schedule(subject, before, today)
        yield from _lost_trigger(subject, before, today)
        yield from _state_terms(subject, before, today)
        yield from _given_values(subject, before, today)


def faults_of_schedule(
    subject: GuardedSubject, before: RecordedSubject, today: Today
) -> Iterator[Fault]:
    now, title = subject.facts, today.words.title(subject.key)
    if not before.schedule or (before.schedule, before.wait) == (now.schedule, now.wait):
        return
    was, wait = seconds_in(before.wait), seconds_in(now.wait)
    old_place, place = (x.schedule.partition(IN_ENVIRONMENT)[2] for x in (before, now))
    if not subject.job:
        summary = f"{title} is no longer the default"
        risk = "A command with no selection of its own now builds something else."
    elif not subject.is_scheduled:
        is_off = subject.job.schedule is not None
        summary = f"{title} has {'its schedule switched off' if is_off else 'lost its schedule'}"
        risk = risk_of_leaving(subject.resolution.selected, subject.key, today)
    elif was and wait and wait > was:
        longest = " to ".join(map(waits.duration_in_words, (was, wait)))
        summary = f"the longest wait between runs of {title} grew from {longest}"
        risk = "All that the job builds can now be that much out of date."
    elif place and place != old_place:
        summary = f"{title} now runs in the environment `{place}`"
        risk = "An environment can hold a job until someone approves it. Check that this does not."
    elif was and wait:
        return
    else:
        summary = f"{title} has a new schedule, and the old or the new times cannot be read"
        risk = "It may now run less often, so someone has to check by hand."
    keys = {subject.key, f"{before.schedule} became {now.schedule}"}  # jobs may share a trigger
    keys |= set() if subject.is_scheduled else subject.resolution.selected
    cause = subject_edits.of_schedule(subject, before, today)
    finding = Finding("schedule", summary, subject.at, risk=risk)
    yield caused(today.item_of(subject.key), finding, [cause], keys, is_edit=True)


def _lost_trigger(
    subject: GuardedSubject, before: RecordedSubject, today: Today
) -> Iterator[Fault]:
    """A deploy builds tables that no schedule does."""
    if before.trigger and not subject.facts.trigger and not subject.is_scheduled:
        title, place = today.words.title(subject.key), today.words.place(subject.at)
        risk = risk_of_leaving(subject.resolution.selected, subject.key, today)
        finding = Finding("schedule", f"{title} no longer runs on a merge", subject.at, risk=risk)
        text = sentence(f"{title} ({place}) is no longer started by a push to a branch")
        cause = Cause(subject.at, text, f"Restore its trigger in {place}.")
        yield caused(today.item_of(subject.key), finding, [cause], {subject.key}, is_edit=True)


def fault_of_gone(key: str, before: RecordedSubject, past: Past, today: Today) -> Fault:
    graph, words, noun = today.graph, today.words, today.noun_of(key)
    members = (past.members(before) & graph.nodes.keys()) - graph.tests
    nodes = [Offender(id, graph.name(id), "missing", f"was in this {noun}") for id in members]
    nodes.sort(key=lambda node: node.name)
    file = today.survey.repository / before.file if before.file else None
    at = Location(str(file)) if file else today.keys.at
    title = words.title(key)
    text, undo = subject_edits.of_gone(key, before, today), f"Put the {noun} back."
    if key in today.every_job and noun == "job":
        text = sentence(f"{title} ({words.place(at)}) is still there, but no longer builds")
        undo = "Undo the edit that keeps its command from running, or from building."
    elif file and file.is_file():
        text = sentence(
            f"{title} is gone from `{before.file}`, or no longer calls {today.project.tool}"
        )
        undo = "Put the job back, or undo the edit that keeps it from making its call."
    for entry, job in today.survey.inventory.hiding_entries():
        if job.place.file == file and (file or job.label == before.name):
            at, undo = entry.at or at, "Remove that entry."
            text = sentence(f"{title} is now hidden by the entry of `ignore` at {words.place(at)}")
    risk, notes = f"Whatever still asks for this {noun} will fail, or build nothing.", []
    if noun == "job":
        risk = risk_of_leaving(past.members(before) & graph.nodes.keys(), key, today)
        notes.append("It ran on a schedule." if before.schedule else "It had no schedule.")
    if before.unread:
        risk = "These checks could not read its command, so they cannot tell what work is lost."
        undo += " Or, if its work is not needed or another job has taken it over, accept this."
    elif before.runs:
        notes.append(f"It ran {listed(before.runs)}.")
    summary = f"{title} is gone"
    finding = Finding("gone", summary, at if file else None, tuple(nodes), tuple(notes), risk=risk)
    keys = past.members(before) | {key, f"gone from {before.file or noun}"}
    return caused(today.item_of(key), finding, [Cause(at, text, undo)], keys, is_edit=True)


def risk_of_leaving(ids: Ids, key: str, today: Today) -> str:
    ids = ids - today.graph.tests or ids
    if not ids:
        return "Nothing does its work now, unless that has moved elsewhere."
    skips = f"now skips {today.words.these(ids)}, with no error."
    if not key.startswith("job"):
        return f"Whatever runs this {today.noun_of(key)} {skips}"
    return f"This job {skips} {other_builders(ids, key, today)}"


def other_builders(ids: Ids, key: str, today: Today) -> str:
    """Which jobs still take the nodes that one job has lost."""
    words, verb = today.words, today.words.verb(key, ids)
    others = [job for job in today.subjects if job.job and job.key != key]
    keeping = [job for job in others if job.is_scheduled and ids & job.resolution.selected]
    lost = ids.difference(*(job.resolution.selected for job in keeping))
    if not lost:
        job = max(keeping, key=lambda job: len(ids & job.resolution.selected))
        which = agreeing(ids) if ids <= job.resolution.selected else "some, and other jobs the rest"
        return f"The job `{job.name}`, which {subject_edits.when(job)}, still {verb} {which}."
    them = agreeing(ids) if lost == ids else words.named(lost)
    fate = "go stale" if verb == "builds" else "catch no fault"
    text = f"No other scheduled job {verb} {them}, so {agreeing(lost, 'it', 'they')} will {fate}."
    for job in others:
        if lost <= job.resolution.sure:
            return f"{text} The job `{job.name}` {verb} {agreeing(lost)}, but has no schedule."
    return text


def _state_terms(subject: GuardedSubject, before: RecordedSubject, today: Today) -> Iterator[Fault]:
    """What these build depends on the change at hand, so their text is all that can be held."""
    now, parts = subject.facts, subject.resolution.parts
    if not subject.differs_from(before):
        return
    old, new = [before.definition], [now.definition]
    edited = [part for part in parts if part.query.given]
    if subject.job:
        old = [line for line in before.runs if line not in now.runs]
        new = [line for line in now.runs if line not in before.runs]
        edited = [part for part in edited if command_of(part) not in before.runs]
    if not edited:
        old = [line for line in old if slim_ci.has_state_terms(line, parts)]
    if old or edited:
        cause = subject_edits.of_text(subject, before, today)
        notes = slim_ci.for_one_change(old, new, [*edited, *parts][0]) if parts else []
        summary = f"{today.words.title(subject.key)} now picks what has changed in another way"
        risk = "What it builds depends on each pull request, so it may miss what it used to catch."
        finding = Finding("state", summary, cause.at, notes=tuple(notes), risk=risk)
        keys = subject.key, str(cause.at)
        yield caused(today.item_of(subject.key), finding, [cause], keys, is_edit=True)


def _unread_calls(
    subject: GuardedSubject, before: RecordedSubject, today: Today
) -> Iterator[Fault]:
    old, now = (dict(map(_split, facts.unread)) for facts in (before, subject.facts))

    def fault(effect: str, at: Location | None, cause: str, fix: str) -> Fault:
        summary, at = f"{today.words.title(subject.key)} {effect}", at or subject.at
        finding = Finding("unread", summary, at, risk=_UNKNOWN)
        causes = [Cause(at, f"{cause} ({today.words.place(at)}).", fix)]
        keys = subject.key, str(at), cause
        return caused(today.item_of(subject.key), finding, causes, keys, is_edit=True)

    new_calls = []
    for call in subject.resolution.having(Status.UNREAD):
        digest, name = _split(entry_of_unread(call))
        if digest not in old and name in old.values():
            cause = f"This change edits the code behind `{name}`, which cannot be read"
            yield fault("may now build something else", call.at, cause, _IGNORE)
        elif digest not in old:
            new_calls.append(call)
    for doubt in doubts.unread(new_calls, in_guard=True):
        cause = f"A command can no longer be read, or is new: {doubt.summary}"
        yield fault("has a command that cannot be read", doubt.at, cause, " ".join(doubt.notes))
    edited = {name for digest, name in now.items() if digest not in old}
    for digest, name in old.items():
        if digest not in now and name not in edited and not new_calls:
            cause = f"The command in `{name}` that could not be read is gone, or can be read now"
            yield fault("may build less than it did", subject.at, cause, "")


def _given_values(
    subject: GuardedSubject, before: RecordedSubject, today: Today
) -> Iterator[Fault]:
    old, now = (
        {key: digest for digest, key in map(_split, x.given)} for x in (before, subject.facts)
    )
    for key in old:
        if subject.job and now.get(key) != old[key]:
            at, words = (subject.job.behind.get(key) or [subject.at])[0], today.words
            verb = "edits" if key in now else "removes"
            text = f"This change {verb} the code that makes `{key}` ({words.place(at)})."
            cause = Cause(at, text, "Correct its value under `with` in the spec, if that is wrong.")
            summary = f"{words.title(subject.key)} may now get another value than the spec gives"
            finding = Finding("with", summary, at, risk=_UNKNOWN)
            yield caused(today.item_of(subject.key), finding, [cause], (subject.key, str(at)))


def _split(entry: str) -> tuple[str, str]:
    digest, _, name = entry.partition(" ")
    return digest, name
