"""`pytest-selectors jobs`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from msgspec import Struct

from pytest_selectors.cli.options import survey_of, warn, with_context_of_specs
from pytest_selectors.errors import ProjectError, SelectorsError, shown
from pytest_selectors.jobs import waits
from pytest_selectors.jobs.calls import Call
from pytest_selectors.model.command import Status
from pytest_selectors.report.text import json_text, one_line, plural, printable
from pytest_selectors.resolve import doubts
from pytest_selectors.resolve.inventory import ListedJob
from pytest_selectors.resolve.survey import Survey

FORMAT_VERSION = 1


class CountedCall(Struct, frozen=True):
    """A call, with the number of nodes that it takes where that can be told."""

    call: Call
    nodes: int | None = None


def run(options: Namespace) -> int:
    survey = with_context_of_specs(survey_of(options, needs_project=False))
    inventory = survey.inventory
    problems: dict[str, None] = {}
    listing = [(job, _calls(job, survey, problems)) for job in inventory.jobs()]
    for problem in problems:
        warn(one_line(f"Nodes are not counted: {problem}"))
    unread = [c.call for _, calls in listing for c in calls if c.call.status is Status.UNREAD]
    if options.output == "json":
        jobs = [_entry(job, calls, inventory.root) for job, calls in listing]
        print(json_text({"format_version": FORMAT_VERSION, "jobs": jobs}, indent=2))
    else:
        for job, calls in listing:
            print(*map(printable, _lines(job, calls)), sep="\n", end="\n\n")
        print(_tally([job for job, _ in listing], unread))
    return int(bool(unread))


def _calls(job: ListedJob, survey: Survey, problems: dict[str, None]) -> list[CountedCall]:
    if not job.listing:
        return [_counted(call, job, survey, problems) for call in job.calls]
    shown_as = Call(at=job.at, text="", cause=job.listing.label, status=Status.SURE)
    try:
        return [CountedCall(shown_as, len(survey.resolve_job(job).selected))]
    except SelectorsError as error:
        return [CountedCall(shown_as.unread(error))]


def _counted(call: Call, job: ListedJob, survey: Survey, problems: dict[str, None]) -> CountedCall:
    """A call on a project that is absent or does not parse is read all the same."""
    try:
        resolution = survey.resolver.from_calls(job.label, job.at, [call], survey.context)
        if not resolution.parts or resolution.parts[0].query.state_terms:
            return CountedCall(resolution.calls[0])
        return CountedCall(call, len(resolution.selected))
    except ProjectError as error:
        problems[str(error).partition("\n")[0]] = None
        return CountedCall(call)
    except SelectorsError as error:
        return CountedCall(call.unread(error))


def _lines(job: ListedJob, calls: list[CountedCall]) -> list[str]:
    schedule = "not scheduled"
    if job.schedule:
        words, text = waits.in_words(job.schedule), job.schedule.text
        schedule = f"schedule: {text}" if words == text else f"schedule: {text}, which is {words}"
        schedule += "" if job.schedule.is_on else ", switched off"
    elif job.events:
        schedule += f"; runs on {' or '.join(sorted(event.value for event in job.events))}"
    name = job.place.name or ("" if job.place.file else job.label)
    values = ", ".join(f"{key}={value}" for key, value in job.place.values.items())
    lines = ["  ".join(filter(None, [str(job.at), name, values, f"({schedule})"]))]
    for counted in calls:
        call = counted.call
        place = f"line {call.at.line}" if call.at.file == job.at.file else str(call.at)
        nodes = "" if counted.nodes is None else f"  [{plural(counted.nodes, 'node')}]"
        lines.append(f"  {call.status.value:8}  {place}: {call.label}{nodes}")
        remark = _remark(call)
        if remark:
            lines.append(f"{'':12}{remark}")
    return lines


def _remark(call: Call) -> str:
    if call.status is Status.POSSIBLE:
        return doubts.why_not_sure(call)
    if call.needs_load:
        return (
            f"add `load: [{call.needs_load}]` under `inventory`, or give --load {call.needs_load}"
        )
    if call.defaults:
        return f"needs {', '.join(call.needs)}, under the spec's `env` or as --env KEY=VALUE"
    if call.status is Status.UNREAD and call.needs:
        return f"needs {', '.join(call.needs)}, under the inventory's `with` or as --with KEY=VALUE"
    return call.cause if call.command else ""


def _tally(jobs: list[ListedJob], unread: list[Call]) -> str:
    if not jobs:
        return "No job runs dbt or Dataform here."
    scheduled = sum(job.is_scheduled for job in jobs)
    calls = plural(sum(len(job.calls) or 1 for job in jobs), "call")
    return f"{plural(len(jobs), 'job')}, {scheduled} scheduled; {calls}, {len(unread)} unread."


def _entry(job: ListedJob, calls: list[CountedCall], root: Path) -> dict[str, object]:
    schedule = job.schedule.text if job.schedule else None
    return {
        "file": _relative(job.at.file, root),
        "line": job.at.line,
        "name": job.place.name,
        "schedule": schedule if job.is_scheduled else None,
        "schedule_in_words": waits.in_words(job.schedule) if job.schedule else None,
        "longest_wait_seconds": waits.longest_wait([job.schedule]) if job.schedule else None,
        "paused_schedule": None if job.is_scheduled else schedule,
        "calls": [_call_entry(counted, root) for counted in calls],
    }


def _call_entry(counted: CountedCall, root: Path) -> dict[str, object]:
    call = counted.call
    return {
        "file": _relative(call.at.file, root),
        "line": call.at.line,
        "status": call.status.value,
        "command": None if call.status is Status.UNREAD and not call.command else call.label,
        "nodes": counted.nodes,
        "needs": call.needs,
        "note": _remark(call) or (call.cause if call.status is Status.UNREAD else None),
    }


def _relative(file: str, root: Path) -> str:
    return Path(shown(file, root)).as_posix()
