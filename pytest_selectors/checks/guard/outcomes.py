"""The guard as pytest sees it: named items, each with an outcome."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from pytest_selectors.checks.guard.drift import check_of
from pytest_selectors.checks.guard.faults import Fault, told_once
from pytest_selectors.checks.guard.run import Guard
from pytest_selectors.checks.ignored import hidden_calls
from pytest_selectors.checks.verdict import Options, disagreements
from pytest_selectors.model.findings import UPDATE_HINT, News, Outcome, RuleFacts


def outcomes_of(guard: Guard, running: Sequence[str], options: Options) -> dict[str, Outcome]:
    """For the items that run. The first also carries what concerns them all."""
    today, items = guard.today, guard.items()
    faults = [] if options.update else list(guard.faults)
    for index, fault in enumerate(faults):
        if fault.item not in items:  # as for a job that only the base commit had
            faults[index] = replace(fault, item=running[0])
    for subject in today.subjects if options.verify else ():
        parts = [part for part in subject.resolution.parts if not part.query.given]
        faults += [Fault(today.item_of(subject.key), finding) for finding in disagreements(parts)]

    told = told_once(faults, running)
    outcomes = {}
    for item in running:
        outcome, red = Outcome(name=item, at=today.keys.at), told.get(item)
        if isinstance(red, str):
            outcome = replace(outcome, told_under=red)
        elif red:
            outcome = _failed(outcome, red, guard)
        outcomes[item] = outcome
    if options.report:
        _add_details(outcomes, guard, options)
    is_sound = not any(fault.finding.rule == "verify" for fault in faults)
    update = guard.lock_update(running) if is_sound else None
    outcomes[running[0]] = replace(outcomes[running[0]], lock=update)
    return outcomes


def _failed(outcome: Outcome, faults: list[Fault], guard: Guard) -> Outcome:
    findings = [fault.finding for fault in faults]
    notes = [*findings[-1].notes, *hidden_calls(guard.today.survey, findings)]
    if any(finding.rule != "verify" for finding in findings):
        notes.append(UPDATE_HINT)
    findings[-1] = replace(findings[-1], notes=tuple(notes))
    blamed = next((fault.blamed for fault in faults if fault.blamed), None)
    return replace(outcome, findings=tuple(findings), blamed=blamed)


def _add_details(outcomes: dict[str, Outcome], guard: Guard, options: Options) -> None:
    from pytest_selectors.checks import facts
    from pytest_selectors.checks.guard.news import news_of

    today = guard.today
    for subject in today.subjects:
        item = today.item_of(subject.key)
        if item in outcomes:
            outcome = replace(outcomes[item], selection=subject.resolution.label)
            outcomes[item] = facts.with_details(outcome, check_of(subject.resolution, today))
    for rule in guard.rules:
        item, gaps = rule.item, guard.known_gaps(rule)
        if item in outcomes:
            known = tuple(rule.findings(gaps, options.verbose)) if gaps else ()
            requires = (RuleFacts(rule.name, rule.requires),)
            outcomes[item] = replace(outcomes[item], known_gaps=known, rules=requires)

    if guard.locked:
        past, first = guard.history.nearest, next(iter(outcomes))
        failing = {node.id for fault in guard.faults for node in fault.finding.offenders}
        news = News(tuple(news_of(today, guard.recording, past, failing)), past is guard.locked)
        outcomes[first] = replace(outcomes[first], news=news)
