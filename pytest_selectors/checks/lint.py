"""Faults in selections that need no expectation to be seen."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.checks.vacuity import MayMatchNothing, dead_terms, why_empty
from pytest_selectors.errors import Location, Refusal, SelectorsError
from pytest_selectors.jobs.calls import Call
from pytest_selectors.model.command import Status
from pytest_selectors.model.findings import Finding, advised
from pytest_selectors.model.placeholder import placeholders, without_placeholders
from pytest_selectors.model.selection import Selection
from pytest_selectors.resolve.resolution import Part
from pytest_selectors.resolve.survey import Survey

if TYPE_CHECKING:
    from pytest_selectors.resolve.inventory import ListedJob

_ANY_VALUE = "selectors_any_value"


class LintedJob(Struct, frozen=True):
    """What is wrong in a job, and the calls of it that could not be looked at."""

    findings: list[Finding]
    unread: list[Call]


def silent_faults(part: Part, allowed: MayMatchNothing | None = None) -> list[Finding]:
    """What the tool ignores or misreads without a word."""
    dead = dead_terms([part], allowed or MayMatchNothing())
    return [*part.project.traps(part.query), *dead]


def findings(part: Part) -> list[Finding]:
    found = silent_faults(part)
    if part.call and part.call.planner and not part.query.state_terms:
        _ = part.selected  # an orchestrator's refusal outranks the tool's faults
    if found or part.query.state_terms or not part.terms or part.selected:
        return found
    empty = advised("empty-selection", f"{part.label} selects nothing", part.at, why_empty(part))
    return [replace(empty, about=" ".join([part.query.verb, *map(str, part.terms)]))]


def of_listing(survey: Survey, selection: Selection) -> list[Finding]:
    """For a named selector, or another selection that is not a command."""
    found = []
    try:
        for part in survey.resolve(selection).parts:
            found += findings(part)
    except SelectorsError as error:
        found.append(Finding("error", error.message, error.at or selection.at))
    return [in_selector(finding, survey) for finding in found]


def of_job(survey: Survey, job: ListedJob) -> LintedJob:
    """Looks at each call alone, in every branch, so that one fault hides no other."""
    found: list[Finding] = []
    unread = []
    if job.listing:
        found += of_listing(survey, job.listing)
    for call in job.calls:
        if call.status is Status.IDLE:
            continue
        try:
            resolution = survey.resolver.from_calls(job.label, job.at, [call], survey.context)
            for part in resolution.parts:
                found += [in_selector(finding, survey) for finding in findings(part)]
        except Refusal as error:
            found.append(Finding("error", error.message, error.at or call.at))
            continue
        except SelectorsError as error:
            unread.append(call.unread(error))
            continue
        for lacking in resolution.having(Status.UNREAD):
            unread.append(lacking)
            found += _faults_despite_placeholders(survey, lacking)
    return LintedJob(found, unread)


def unread_calls(survey: Survey, job: ListedJob) -> list[Call]:
    """Those that cannot be read or resolved, each with the cause."""
    found = []
    for call in job.calls:
        try:
            resolution = survey.resolver.from_calls(job.label, job.at, [call], survey.context)
            found += resolution.having(Status.UNREAD)
            if call.planner:
                _ = resolution.selected  # it may refuse only now
        except SelectorsError as error:
            found.append(call.unread(error))
    return found


def in_selector(finding: Finding, survey: Survey) -> Finding:
    """Names the selector that a finding's line belongs to, if it belongs to one."""
    name = selector_at(finding.at, survey)
    if not name or finding.summary.startswith(f"{name} "):
        return finding
    summary, about = f"{finding.summary}, in the selector {name}", finding.about or finding.summary
    return replace(finding, summary=summary, about=about)


def selector_at(at: Location | None, survey: Survey) -> str | None:
    named = survey.project.selectors().items()
    above = [(start, name) for name, start in named if at and start.file == at.file and start <= at]
    return max(above)[1] if above else None


def distinct(found: Iterable[Finding]) -> list[Finding]:
    """One selector's fault shows again in each selection that uses it."""
    return list({(finding.at, finding.summary): finding for finding in found}.values())


def _faults_despite_placeholders(survey: Survey, call: Call) -> list[Finding]:
    """The faults that a call has whatever its placeholders stand for."""
    if not call.command:
        return []
    selectors = list(survey.project.selectors())
    words: list[str] = []
    for word in call.command.arguments:
        is_selector = words[-1:] == ["--selector"] or word.startswith("--selector=")
        value = selectors[0] if is_selector and selectors else _ANY_VALUE
        words.append(without_placeholders(word, value) if placeholders(word) else word)
    filled = replace(call, command=replace(call.command, arguments=tuple(words)), needs=())
    with suppress(SelectorsError):
        found = silent_faults(survey.resolver.part_of(filled, survey.context))
        return [_without_guess(fault, call) for fault in found if _is_of_line(fault, call)]
    return []


def _is_of_line(finding: Finding, call: Call) -> bool:
    return finding.at == call.at and _ANY_VALUE not in finding.summary


def _without_guess(finding: Finding, call: Call) -> Finding:
    """A trap's advice may name the value that was put in for a placeholder."""
    if finding.rule != "trap":
        return finding
    return replace(finding, notes=(f"This holds for any value in `{call.label}`.",))
