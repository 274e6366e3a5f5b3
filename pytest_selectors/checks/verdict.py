"""Runs one check, from its resolved selections to its outcome."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.checks import expectations, vacuity
from pytest_selectors.checks.breach import Breach
from pytest_selectors.checks.ignored import hidden_calls
from pytest_selectors.checks.locking import SpecLock, accepted_lines, recording_of
from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.model.findings import (
    ACCEPT_COMMAND,
    UPDATE_HINT,
    Finding,
    NeedlessWaiver,
    Offender,
    Outcome,
    Update,
    advised,
)
from pytest_selectors.model.graph import NOTHING
from pytest_selectors.resolve import doubts
from pytest_selectors.resolve.resolution import Part
from pytest_selectors.spec.model import Names, Spec, Waiver

FILL_HINT = f"To fill it: {ACCEPT_COMMAND}"
DISAGREEMENT = "A given `manifest` may be stale. Otherwise this is a fault in pytest-selectors."
MAX_CALLS_SHOWN = 3
MAX_WAIVERS_SHOWN = 5


class Options(Struct, frozen=True, kw_only=True):
    """What the user asked of this run."""

    verbose: bool = False
    update: bool = False
    record: bool = False
    verify: bool = False
    mutate: bool = False
    report: bool = False


def judge(
    check: ResolvedCheck, spec: Spec, options: Options, lock: SpecLock, follows_failure: bool
) -> Outcome:
    """`follows_failure` says that an earlier check of this run has failed."""
    blocking = expectations.blocking_calls(check)
    faults = [*blocking, *vacuity.findings(check)]
    if options.verify:
        faults += disagreements(check.every_part)
    # A selection that is empty, half dead or in doubt is never recorded.
    may_write = (options.update or options.record) and not faults

    if check.expect.locked:
        is_writing = options.update or options.record
        contents = lock.contents(is_writing=is_writing, accepts_changes=options.update)
        lock_faults = lock.hold(check, contents, is_writing)
        faults = faults or lock_faults

    breaches, updates, accepted = [], [], []
    for breach in expectations.breaches(check):
        if may_write and _is_list(check, breach) and (options.update or breach.is_blank):
            updates.append(_update(check, breach, spec))
        elif may_write and breach.rule == "locked" and options.update:
            accepted.append(breach)
        elif not (blocking and _is_recorded(check, breach)):  # no list can match an unknown set
            breaches.append(breach)
    lock_update = None
    unaccepted = [breach for breach in breaches if breach.rule == "locked"]
    # Where destinations have come or gone, the old sides have no place to be written in.
    if check.expect.locked and may_write and not any(breach.place for breach in unaccepted):
        moves = _described(check, accepted, options, faults, is_known=False)
        name = check.check.name
        lock_update = lock.update(
            name, recording_of(check, unaccepted), accepted_lines(name, moves)
        )
    findings = [*faults, *_described(check, breaches, options, faults, is_known=not blocking)]

    needless = []
    if findings:
        hidden = hidden_calls(check.survey, findings) if check.subject.calls else []
        notes = (*_circumstances(check, findings), *hidden, *findings[-1].notes)
        findings[-1] = replace(findings[-1], notes=notes)
    elif options.update:
        needless = [_removal(waiver, check, spec) for waiver in needless_waivers(check)]
    else:  # only now, since a waiver may look unneeded because of another fault
        findings += _needless_findings(check, options.verbose, follows_failure)
    if options.mutate and not findings and not updates:
        from pytest_selectors.checks.edits import mutation

        findings += mutation.findings(check, options.verbose)
    return Outcome(
        name=check.check.name,
        at=check.check.at,
        description=check.check.description,
        selection=check.subject.label,
        findings=tuple(findings),
        updates=tuple(updates),
        needless_waivers=tuple(needless),
        lock=lock_update,
    )


def needless_waivers(check: ResolvedCheck) -> list[Waiver]:
    if not check.waivers:
        return []
    offenders = {breach.rule: breach.nodes for breach in expectations.unwaived_breaches(check)}
    return [
        waiver
        for waiver, waived in check.waivers
        if waived.selected.isdisjoint(offenders.get(waiver.rule, ()))
    ]


def _removal(waiver: Waiver, check: ResolvedCheck, spec: Spec) -> NeedlessWaiver:
    line = waiver.select.at.line if waiver.select.at else 0
    text = waiver.select.text
    return NeedlessWaiver(str(spec.path), spec.digest, check.check.name, line, text, waiver.rule)


def _needless_findings(check: ResolvedCheck, verbose: bool, follows_failure: bool) -> list[Finding]:
    waivers = needless_waivers(check)
    if follows_failure:
        advice = "That may come from a failure above, so fix that first."
    else:
        advice = "`pytest --selectors-update` removes needless waivers."
    if len(waivers) > MAX_WAIVERS_SHOWN and not verbose:
        examples = ", ".join(waiver.select.text for waiver in waivers[:MAX_WAIVERS_SHOWN])
        summary = f"{len(waivers)} waivers are not needed"
        listing = f"The first are {examples} (-v lists all)."
        return [advised("except", summary, waivers[0].select.at, listing, advice)]

    found = []
    for waiver, waived in check.waivers:
        if waiver in waivers:
            dead = vacuity.dead_terms(waived.parts, vacuity.MayMatchNothing())
            causes = [finding.as_sentence() for finding in dead]
            causes.append(f"None of its nodes breaks `{waiver.rule}`. {advice}")
            summary = f"the waiver for {waiver.select.text} is not needed"
            found.append(advised("except", summary, waiver.select.at, *causes))
    return found


def _described(
    check: ResolvedCheck,
    breaches: list[Breach],
    options: Options,
    faults: list[Finding],
    is_known: bool,
) -> list[Finding]:
    if not breaches:
        return []
    # A passing run needs neither, and they take about 20 ms to import.
    from pytest_selectors.checks.edits.diagnosis import diagnose
    from pytest_selectors.checks.explain.breaches import Describer

    describer = Describer(check, options.verbose, per_job=options.report)
    findings = [describer.finding(breach) for breach in _told_once(check, breaches)]
    notes = list(diagnose(check, breaches)) if is_known else []
    if not faults and any(_is_recorded(check, breach) for breach in breaches):
        notes.append(FILL_HINT if any(breach.is_blank for breach in breaches) else UPDATE_HINT)
    findings[-1] = replace(findings[-1], notes=(*findings[-1].notes, *notes))
    return findings


def _told_once(check: ResolvedCheck, breaches: list[Breach]) -> list[Breach]:
    """Tests follow their models, and a list and the lock see the same moves."""
    listed = NOTHING.union(*(breach.nodes for breach in breaches if breach.rule == "exactly"))
    told = []
    for breach in breaches:
        if breach.rule == "locked":
            breach = breach.without(
                listed | expectations.tests_that_follow(check, listed | breach.nodes)
            )
            if breach.nodes:
                told.append(breach)
        elif not (listed and breach.rule == "tests" and check.tests_rule == "attached"):
            told.append(breach)
    return told


def _circumstances(check: ResolvedCheck, findings: list[Finding]) -> list[str]:
    """What the reader of any failure should know about its selections."""
    notes = []
    parts = check.subject.parts
    for part in parts:
        is_elsewhere = part.at and part.at.file != check.check.at.file
        if is_elsewhere and len(parts) <= MAX_CALLS_SHOWN:
            notes.append(f"{part.at}: {part.label}")
        notes += [trap.as_sentence() for trap in part.project.traps(part.query)]
        notes += part.query.remarks
        if part.project.asks_tool(part.query):
            tool = f"{part.project.tool} {part.project.release}"
            notes.append(f"The set is {tool}'s own answer. The reasons are estimates.")
    for unread in doubts.unread(check.subject.calls):
        if unread not in findings:
            notes.append(f"Not counted: {unread.as_sentence()}")
    return list(dict.fromkeys(notes))


def _is_list(check: ResolvedCheck, breach: Breach) -> bool:
    if breach.rule == "tests":
        return isinstance(check.expect.tests, Names)
    return breach.rule == "exactly"


def _is_recorded(check: ResolvedCheck, breach: Breach) -> bool:
    """Whether `--selectors-update` would accept it."""
    return breach.rule == "locked" or _is_list(check, breach)


def _update(check: ResolvedCheck, breach: Breach, spec: Spec) -> Update:
    is_exactly = breach.rule == "exactly"
    selected = check.subject.selected
    ids = check.members(selected) if is_exactly else selected & check.graph.tests
    names = tuple(sorted(map(check.graph.name, ids)))
    key: Literal["exactly", "tests"] = "exactly" if is_exactly else "tests"
    return Update(check.check.at.file, spec.digest, check.check.name, key, names)


def disagreements(parts: Sequence[Part]) -> Iterator[Finding]:
    for part in parts:
        ours, theirs = part.project.disagreement(part.query)
        tool, name = part.project.tool, part.project.graph.name
        offenders = []
        for id in sorted(ours):
            offenders.append(Offender(id, name(id), "missing", f"{tool} does not select it"))
        for id in sorted(theirs):
            offenders.append(Offender(id, name(id), "unexpected", f"only {tool} selects it"))
        if offenders:
            summary = f"{tool} itself selects differently for {part.label}"
            yield Finding("verify", summary, part.at, tuple(offenders), (DISAGREEMENT,))
