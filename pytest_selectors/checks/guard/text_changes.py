"""What the guard fails on besides nodes: a lost job or schedule, and code it cannot follow."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_selectors.checks import slim_ci
from pytest_selectors.checks.definitions import command_of
from pytest_selectors.checks.guard.faults import Fault
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.subjects import GuardedSubject, Today, entry_of_unread
from pytest_selectors.errors import Location
from pytest_selectors.jobs import waits
from pytest_selectors.jobs.cron import seconds_in
from pytest_selectors.model.command import Status
from pytest_selectors.model.findings import Finding, Offender, advised
from pytest_selectors.model.recording import RecordedSubject
from pytest_selectors.resolve import doubts

LONG_DEFINITION = 100  # characters, past which only the words that differ are shown
CHECK_BY_HAND = (
    "Check by hand what it builds now. If it never builds anything, list it under "
    "`inventory.ignore`."
)


def faults_of_text(
    subject: GuardedSubject, before: RecordedSubject | None, today: Today
) -> Iterator[Fault]:
    """`before` is None for a selector or job that is new."""
    item = today.item_of(subject.key)
    for finding in _unread_calls(subject, before or RecordedSubject()):
        causes = frozenset([subject.key, str(finding.at), finding.summary])
        yield Fault(item, finding, causes, finding.at, is_edit=True)
    if before is None:
        return
    yield from faults_of_schedule(subject, before, today)
    if finding_of_state := _state_terms(subject, before):
        causes = frozenset([subject.key, str(finding_of_state.at)])
        yield Fault(item, finding_of_state, causes, finding_of_state.at, is_edit=True)
    for finding in _given_values(subject, before):
        yield Fault(item, finding, frozenset([subject.key, str(finding.at)]), finding.at)


def faults_of_schedule(
    subject: GuardedSubject, before: RecordedSubject, today: Today
) -> Iterator[Fault]:
    finding = _schedule(subject, before)
    if finding:
        causes = frozenset([subject.key, finding.about or subject.key])
        if not subject.is_scheduled:
            causes |= subject.resolution.selected
        yield Fault(today.item_of(subject.key), finding, causes, finding.at, is_edit=True)


def fault_of_gone(key: str, before: RecordedSubject, past: Past, today: Today) -> Fault:
    graph, noun = today.graph, today.noun_of(key)
    members = (past.members(before) & graph.nodes.keys()) - graph.tests
    nodes = [Offender(id, graph.name(id), "missing", f"was in this {noun}") for id in members]
    file = today.survey.repository / before.file if before.file else None
    at = Location(str(file)) if file else None
    summary = f"the {noun} is gone"
    notes = [f"It ran: {line}" for line in before.runs]
    if noun != "job":
        notes.append(f"Whatever is scheduled by this {noun} will fail or build nothing.")
    elif key in today.every_job:
        summary = "the job no longer runs a command that executes nodes"
    for entry, job in today.survey.inventory.hiding_entries():
        if job.place.file == file and (file or job.label == before.name):
            summary, at = "the job is now hidden by this entry of `ignore`", entry.at
    nodes.sort(key=lambda node: node.name)
    finding = Finding("gone", summary, at, tuple(nodes), tuple(notes))
    causes = past.members(before) | {key, f"gone from {before.file or noun}"}
    return Fault(today.item_of(key), finding, causes, at, is_edit=True)


def old_and_new(before: RecordedSubject, now: RecordedSubject) -> list[str]:
    old, new = before.definition.split(), now.definition.split()
    if len(before.definition) > LONG_DEFINITION and new and set(old) != set(new):
        removed = [f"  removed: {word}" for word in dict.fromkeys(old) if word not in new]
        return removed + [f"  added: {word}" for word in dict.fromkeys(new) if word not in old]
    if old or new:
        return [f"  was: {before.definition}", f"  now: {now.definition or 'cannot be read'}"]
    lines = [f"  was: {line}" for line in before.runs if line not in now.runs]
    added = [f"  now: {line}" for line in now.runs if line not in before.runs]
    if not lines:
        return [line.replace("now:", "added:", 1) for line in added]
    return lines + (added or ["  now: that call does not run"])


def _schedule(subject: GuardedSubject, before: RecordedSubject) -> Finding | None:
    now, schedule = subject.facts, subject.resolution.schedule
    if not before.schedule or (before.schedule, before.wait) == (now.schedule, now.wait):
        return None
    if not subject.job:
        note = "A command that selects nothing by itself no longer uses it."
        return advised("schedule", "it is no longer the default selector", subject.at, note)

    was, wait = seconds_in(before.wait), seconds_in(now.wait)
    notes = [f"It ran on: {before.schedule}"]
    if not schedule:
        is_off = subject.job.schedule is not None
        summary = "its schedule is switched off" if is_off else "it has lost its schedule"
    elif was and wait:
        if wait <= was:
            return None
        longest = waits.duration_in_words(was), waits.duration_in_words(wait)
        summary = "its longest wait between runs grew from {} to {}".format(*longest)
    else:
        summary = "its schedule changed, and the old or the new times cannot be told"
    if schedule:
        notes.append(f"It now runs on: {schedule.text} ({waits.in_words(schedule)})")
    about = f"{before.schedule} became {now.schedule}"  # the same for jobs that share a trigger
    return Finding("schedule", summary, subject.at, notes=tuple(notes), about=about)


def _state_terms(subject: GuardedSubject, before: RecordedSubject) -> Finding | None:
    """What these build depends on the change at hand, so their text is all that can be held."""
    now, parts = subject.facts, subject.resolution.parts
    with_state = [part for part in parts if part.query.given]
    if subject.job:
        old = [line for line in before.runs if line not in now.runs]
        edited = [part for part in with_state if command_of(part) not in before.runs]
        old = old if edited else [line for line in old if slim_ci.has_state_terms(line, parts)]
        new = [line for line in now.runs if line not in before.runs]
        if not old and not edited:
            return None
    else:
        old, new, edited = [before.definition], [now.definition], with_state
        if old == new or not (edited or slim_ci.has_state_terms(before.definition, parts)):
            return None
    notes = old_and_new(before, now)
    beside = [*edited, *parts]
    notes += slim_ci.for_one_change(old, new, beside[0]) if beside else []
    what = "a command" if subject.job else "a definition"
    at = edited[0].at if edited else subject.at
    return Finding("state", f"{what} with state terms changed", at, notes=tuple(notes))


def _unread_calls(subject: GuardedSubject, before: RecordedSubject) -> Iterator[Finding]:
    old = dict(_split(entry) for entry in before.unread)
    now = dict(_split(entry) for entry in subject.facts.unread)
    if old.keys() == now.keys():
        return
    new_calls = []
    edited = {name for digest, name in now.items() if digest not in old}
    for call in subject.resolution.having(Status.UNREAD):
        digest, name = _split(entry_of_unread(call))
        if digest not in old and name in old.values():
            summary = f"the code behind `{name}`, which cannot be read, has changed"
            notes = f"Why it cannot be read: {call.cause}.", CHECK_BY_HAND
            yield advised("unread", summary, call.at, *notes)
        elif digest not in old:
            new_calls.append(call)
    yield from doubts.unread(new_calls, in_guard=True)
    for digest, name in old.items():
        if digest not in now and name not in edited and not new_calls:
            summary = f"the unread call `{name}` is gone"
            note = (
                "Whatever it built, this job no longer does, unless a call that is read now does."
            )
            yield advised("unread", summary, subject.at, note)


def _given_values(subject: GuardedSubject, before: RecordedSubject) -> Iterator[Finding]:
    old = {key: digest for digest, key in map(_split, before.given)}
    for digest, key in map(_split, subject.facts.given):
        if subject.job and old.get(key, digest) != digest:
            summary = f"the code that makes {key} has changed"
            note = "The spec gives its value under `with`. Check that it is still the right one."
            yield advised("with", summary, subject.job.behind[key][0], note)


def _split(entry: str) -> tuple[str, str]:
    digest, _, name = entry.partition(" ")
    return digest, name
