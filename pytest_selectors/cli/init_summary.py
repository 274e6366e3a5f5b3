"""What `init` says of a project: which jobs are guarded, and what is worth a look."""

from __future__ import annotations

import shlex

from msgspec.structs import replace

from pytest_selectors.checks.guard.rules.base import GuardRule
from pytest_selectors.checks.guard.rules.coverage import FreshRule
from pytest_selectors.checks.guard.run import Guard
from pytest_selectors.checks.guard.subjects import GuardedSubject
from pytest_selectors.jobs import waits
from pytest_selectors.jobs.calls import Call
from pytest_selectors.model.command import Status
from pytest_selectors.model.findings import Finding
from pytest_selectors.report.text import clip, one_line, plural, some_of
from pytest_selectors.resolve import doubts

MAX_JOBS = 30
MAX_NAME = 60
MAX_OF_A_RULE = 4
_BUILD_NOTHING = {"test", "ls", "list", "compile", "freshness"}


def summary(guard: Guard, verbose: bool) -> str:
    sections = [_scheduled_jobs(guard, verbose), _others(guard), _worth_a_look(guard, verbose)]
    return "\n" + "\n\n".join("\n".join(lines) for lines in sections if lines)


def has_unread_build(guard: Guard) -> bool:
    """Whether a call that may build is unread, in a job that is or may be scheduled."""
    has_loaded = bool(guard.today.survey.inventory.keys.load)
    for subject in guard.today.subjects:
        for call in _unread(subject):
            may_build = not call.command or _BUILD_NOTHING.isdisjoint(call.command.arguments[:3])
            if may_build and (subject.is_scheduled or (call.needs_load and not has_loaded)):
                return True
    return False


def _scheduled_jobs(guard: Guard, verbose: bool) -> list[str]:
    jobs = [subject for subject in guard.today.subjects if subject.job]
    scheduled = [job for job in jobs if job.is_scheduled]
    scheduled.sort(key=lambda job: not _unread(job))
    to_load = [call for job in jobs for call in _unread(job) if call.needs_load]
    if not scheduled and not to_load:
        return [
            "No scheduled job is in this repository. If the schedules are kept elsewhere, you can "
            "list their commands under `inventory.scheduled`."
        ]
    lines = ["Scheduled jobs:"] if scheduled else []
    width = max((len(one_line(job.name)) for job in scheduled), default=0)
    for job in scheduled if verbose else scheduled[:MAX_JOBS]:
        assert job.resolution.schedule
        nodes = plural(len(job.resolution.selected), "node")
        state = f"guarded, {nodes}"
        if _unread(job):
            state = f"partly guarded, {nodes}" if job.resolution.parts else "NOT guarded"
        when = waits.in_words(job.resolution.schedule)
        lines.append(f"  {one_line(job.name):{width}}  {state}; {one_line(when)}")
        lines += dict.fromkeys(f"    {_why_unread(call)}" for call in _unread(job))
    if len(scheduled) > MAX_JOBS and not verbose:
        lines.append(f"  and {len(scheduled) - MAX_JOBS} more (-v lists all)")
    return lines + _remedy([call for job in scheduled for call in _unread(job)] + to_load)


def _why_unread(call: Call) -> str:
    cause = f"needs {', '.join(call.needs)}" if call.needs else call.cause
    return one_line(f"{call.at}: {cause}")


def _remedy(unread: list[Call]) -> list[str]:
    flags = [f"--load {target}" for target in dict.fromkeys(c.needs_load for c in unread) if target]
    flags += [f"--with {shlex.quote(f'{key}=VALUE')}" for key in doubts.needed_values(unread)]
    lines = []
    if any(call.needs_load for call in unread):
        lines.append("Dagster's jobs and schedules can be seen only by importing your definitions.")
    if flags:
        lines += ["To guard the rest, run:", f"  pytest-selectors init {one_line(' '.join(flags))}"]
    if any(not call.needs and not call.needs_load for call in unread):
        lines.append(
            "A call that cannot be read counts as building nothing, and any change to its code "
            "fails. If it builds something, list its command under `inventory.scheduled`."
        )
    return lines


def _others(guard: Guard) -> list[str]:
    today = guard.today
    selectors = [subject for subject in today.subjects if not subject.job]
    jobs = [subject for subject in today.subjects if subject.job and not subject.is_scheduled]
    counts = [plural(len(selectors), today.noun_of("selector"))] if selectors else []
    counts += [f"{plural(len(jobs), 'job')} with no schedule"] if jobs else []
    lines = [f"Guarded too: {' and '.join(counts)}."] if counts else []
    unread = [one_line(job.name) for job in jobs if any(not c.needs_load for c in _unread(job))]
    if unread:
        names = some_of(unread)
        lines.append(
            f"A call of {names} cannot be read, so any change to its code will fail. "
            "`pytest-selectors jobs` says why, and which values would make it readable."
        )
    if not today.subjects:
        lines.append("There is no job and no named selector to guard yet. New ones will be found.")
    return lines


def _worth_a_look(guard: Guard, verbose: bool) -> list[str]:
    lines = []
    for rule in guard.rules:
        findings = _findings(rule, verbose)
        for finding in findings if verbose else findings[:MAX_OF_A_RULE]:
            names = [clip(node.name, MAX_NAME) for node in finding.offenders]
            listed = (
                f": {some_of(names, len(names) if verbose else MAX_OF_A_RULE)}" if names else ""
            )
            place = f"{finding.at}: " if finding.at else ""
            cause = f" {finding.notes[0]}" if finding.notes and not names else ""
            lines.append(f"  {one_line(f'{place}{finding.summary}{listed}.{cause}')}")
        if len(findings) > MAX_OF_A_RULE and not verbose:
            lines.append(f"  The rule `{rule.name}` has more (-v lists all).")
    heading = "Worth a look. The lock has these as known gaps, so only new ones fail:"
    if lines and has_unread_build(guard):
        lines.append("  Some of these may be built by the calls that cannot be read.")
    return [heading, *lines] if lines else []


def _findings(rule: GuardRule, verbose: bool) -> list[Finding]:
    gaps = rule.gaps()
    if not gaps:
        return []
    first, *others = rule.findings(gaps, verbose)
    if isinstance(rule, FreshRule) and not rule.applies():
        sources = plural(len(gaps), "source")
        return [replace(first, summary=f"no job checks freshness, yet {sources} set a threshold")]
    if not rule.applies():
        summary = f"most tests run on no schedule, so the rule `{rule.name}` does not apply yet"
        return [Finding(rule.name, summary)]
    return [first, *others]


def _unread(subject: GuardedSubject) -> list[Call]:
    return subject.resolution.having(Status.UNREAD)
