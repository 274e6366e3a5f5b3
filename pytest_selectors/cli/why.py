"""`pytest-selectors why NODE`."""

from __future__ import annotations

from argparse import Namespace

from pytest_selectors.checks.explain.reasons import Reasons
from pytest_selectors.checks.timing import NEVER, Cadence
from pytest_selectors.cli.ls import warn_of_faults
from pytest_selectors.cli.options import from_flags, survey_of, with_context_of_specs
from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import waits
from pytest_selectors.model.command import Status
from pytest_selectors.report.text import one_line, some_of
from pytest_selectors.resolve import doubts
from pytest_selectors.resolve.resolution import Resolution, graph_of
from pytest_selectors.resolve.resolver import only_looks, whatever_changed
from pytest_selectors.resolve.survey import Survey

MAX_OTHERS = 5  # jobs that leave the node out, past which they are only named


def run(options: Namespace) -> int:
    flags = list(options.flags)
    if not flags or (flags[0].startswith("-") and len(flags) < 3):
        raise SelectorsError("name the node: pytest-selectors why NODE [flags]")
    name = flags.pop(-1 if flags[0].startswith("-") else 0)
    survey = survey_of(options)
    lines = []
    if not flags and not options.command:
        survey = with_context_of_specs(survey)
        lines = [
            *_of_jobs(name, survey, options.verbose),
            *_of_selectors(name, survey, options.verbose),
        ]
    if lines:
        print(*map(one_line, lines), sep="\n")
        return 0
    resolution = from_flags(survey, flags, options.command)
    print(one_line(_verdict(name, resolution, options.verbose)))
    warn_of_faults(resolution, options.verbose)
    return 0


def _of_jobs(name: str, survey: Survey, verbose: bool) -> list[str]:
    """Those that take the node come first."""
    survey.open_projects()
    jobs = [job for job in survey.known_of_jobs(survey.inventory.own_jobs()) if not only_looks(job)]
    graph = graph_of([survey.project, *(project for job in jobs for project in job.projects)])
    if not jobs or (name not in graph.ids_by_name and graph.disabled(name)):
        return []
    id = graph.find(name)
    jobs.sort(key=lambda job: not job.schedule)
    lines = []
    for job in jobs:
        if id in job.selected:
            part = next(part for part in job.parts if id in part.selected)
            verb = "is" if id in job.sure else "may be"
            when = waits.in_words(job.schedule) if job.schedule else "not scheduled"
            reason = Reasons(job, verbose).of(id, with_misses=False)
            if id not in job.sure:
                reason += f"; the call {doubts.why_not_sure(part.call)}"
            lines.append(f"{name} {verb} in the job {job.label} ({when}): {reason}")

    cadence = Cadence([part for job in jobs for part in job.parts], is_sure=True)
    if cadence.wait(id) != NEVER:
        lines.append(
            f"Its longest wait between two runs is {waits.duration_in_words(cadence.wait(id))}."
        )
    elif not any(job.schedule and id in job.selected for job in jobs):
        lines.append(f"No scheduled job takes {name}.")
    others = [job for job in jobs if id not in job.selected and job.parts]
    if len(others) > MAX_OTHERS and not verbose:
        lines.append(f"It is not in {some_of([job.short_name for job in others])} (-v says why).")
    else:
        for job in others:
            lines.append(f"{name} is not in the job {job.label}: {Reasons(job, verbose).of(id)}")
    unread = [
        job.short_name for job in jobs if id not in job.selected and job.having(Status.UNREAD)
    ]
    if unread:
        lines.append(f"It may also be in {some_of(unread)}, where a call cannot be read.")
    return lines


def _of_selectors(name: str, survey: Survey, verbose: bool) -> list[str]:
    selectors = survey.selectors()
    survey.prepare(selectors)
    lines = []
    for selector in selectors:
        try:
            resolution = whatever_changed(survey.resolve(selector))
            _ = resolution.selected
        except SelectorsError as error:
            lines.append(f"{selector.label} cannot be resolved: {error}")
            continue
        lines.append(_verdict(name, resolution, verbose))
    return lines


def _verdict(name: str, resolution: Resolution, verbose: bool) -> str:
    graph = resolution.graph
    if name not in graph.ids_by_name and graph.disabled(name):
        return f"{name} is not in {resolution.label}: {graph.why_unknown(name)}"
    id = graph.find(name)
    if id in resolution.selected - resolution.sure and any(p.query.given for p in resolution.parts):
        return f"{name} may be in {resolution.label}: that depends on what has changed"
    reason = Reasons(resolution, verbose).of(id)
    if any(part.project.asks_tool(part.query) for part in resolution.parts):
        reason += " (the reason is an estimate)"
    side = "in" if id in resolution.selected else "not in"
    return f"{name} is {side} {resolution.label}: {reason}"
