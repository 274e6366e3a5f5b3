"""Describes graphs, checks and jobs as the plain data that reports are made from."""

from __future__ import annotations

from contextlib import suppress

from msgspec.structs import replace

from pytest_selectors.checks.definitions import commands_of, definition_of
from pytest_selectors.checks.explain.reasons import Reasons
from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.checks.timing import Cadence
from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import waits
from pytest_selectors.model.command import Status
from pytest_selectors.model.findings import (
    GraphFacts,
    JobFacts,
    NodeFacts,
    Outcome,
    RuleFacts,
    WaiverFacts,
)
from pytest_selectors.model.graph import Ids
from pytest_selectors.model.project import Project
from pytest_selectors.model.selection import Selection, Text
from pytest_selectors.resolve.resolution import Resolution
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.spec.model import Count, Names

MAX_NAMES_SHOWN = 8


def of_graph(project: Project, baseline: str, longest: dict[str, str]) -> GraphFacts:
    graph = project.graph
    nodes = {}
    for id, node in graph.nodes.items():
        nodes[id] = NodeFacts(
            name=graph.name(id),
            kind=node.kind,
            is_test=id in graph.tests,
            tags=node.tags,
            materialized=node.materialized,
            parents=tuple(graph.parents[id]),
            file=node.file,
        )
    return GraphFacts(
        fingerprint=project.fingerprint,
        tool=project.tool,
        release=project.release,
        project=project.name,
        folder=str(project.folder),
        target=project.target,
        answered_by=project.answered_by,
        baseline=baseline or None,
        nodes=nodes,
        longest_waits={id: longest[id] for id in (nodes.keys() & longest) - graph.tests},
    )


def with_details(outcome: Outcome, check: ResolvedCheck) -> Outcome:
    """The outcome with the check's nodes, jobs, rules and waivers."""
    subject = check.subject
    jobs = subject.entries or [subject]
    targets = [project.target for project in subject.projects if project.target]
    waivers = [WaiverFacts(w.rule, w.select.text, w.reason) for w in check.check.waivers]
    return replace(
        outcome,
        selected=_by_graph(subject, None),
        jobs={job.label: tuple(sorted(check.members(job.selected))) for job in jobs},
        job_facts=tuple(_of_job(job, check.is_about_tests) for job in jobs),
        rules=tuple(_rules(check)),
        waivers=tuple(waivers),
        targets=tuple(dict.fromkeys(targets)),
    )


def scheduled_jobs(survey: Survey) -> tuple[list[JobFacts], dict[str, str]]:
    """The jobs, and the longest wait of each node that they build."""
    jobs = []
    with suppress(SelectorsError):  # a check that needs the inventory reports it
        jobs = survey.known_of_jobs(
            [job for job in survey.inventory.own_jobs() if job.is_scheduled]
        )
    cadence = Cadence([part for job in jobs for part in job.parts], is_sure=True)
    return [_of_job(job, is_about_tests=False) for job in jobs], cadence.waits_in_words()


def _of_job(job: Resolution, is_about_tests: bool) -> JobFacts:
    unread = job.having(Status.UNREAD)
    file = job.job.file if job.job else None
    members = job.members(job.selected, is_about_tests)
    return JobFacts(
        name=job.short_name,
        label=job.label,
        at=Location(str(file)) if file else None,
        is_job=bool(job.job or job.schedule),
        schedule=waits.in_words(job.schedule) if job.schedule else "",
        written_schedule=job.schedule.text if job.schedule else "",
        definition=commands_of(job) if job.calls else (definition_of(job),),
        members=_by_graph(job, is_about_tests),
        reasons=_reasons(job, members),
        problem=unread[0].cause if unread else "",
    )


def _reasons(job: Resolution, members: Ids) -> dict[str, str]:
    """Brief ones, each worked out once for all the nodes that share it."""
    reasons = Reasons(job, verbose=False)
    found: dict[str, str] = {}
    for alike in reasons.alike(members):
        found |= dict.fromkeys(alike, reasons.of(min(alike), brief=True, with_misses=False))
    return found


def _by_graph(resolution: Resolution, is_about_tests: bool | None) -> dict[str, tuple[str, ...]]:
    """The members under each graph's fingerprint, or with None all that is selected."""
    found: dict[str, set[str]] = {}
    for part in resolution.parts:
        ids = part.selected
        if is_about_tests is not None:
            ids = resolution.members(ids, is_about_tests)
        found.setdefault(part.project.fingerprint, set()).update(ids)
    return {fingerprint: tuple(sorted(ids)) for fingerprint, ids in found.items()}


def _rules(check: ResolvedCheck) -> list[RuleFacts]:
    found = []
    for key in check.expect.__struct_fields__:
        value = check.tests_rule if key == "tests" else getattr(check.expect, key)
        if isinstance(value, Selection):
            found.append(RuleFacts(key, check.operands[key].whole.label))
        elif value:
            found.append(RuleFacts(key, _as_text(value)))
    return found


def _as_text(value: object) -> str:
    if isinstance(value, Names):
        is_short = len(value.names) <= MAX_NAMES_SHOWN
        return ", ".join(value.names) if is_short else f"{len(value.names)} names"
    if isinstance(value, Count):
        return f"at least {value.least}" if value.most is None else f"{value.least} to {value.most}"
    if isinstance(value, Text):
        return value.text
    return "true" if value is True else str(value)
