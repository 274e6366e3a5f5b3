"""The schedules of workflows: their own crons, and those of the workflows that start them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.conditions import one_always_holds
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.formats.common.gates import takes_main_branch
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import in_environments, of_cron
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.github import dispatches, starts
from pytest_selectors.jobs.formats.github.run import WorkflowRun
from pytest_selectors.jobs.formats.github.starts import Start
from pytest_selectors.jobs.schedule import Schedule

Scheduled = tuple[Schedule, Start]
_Started = tuple[JobYaml, Schedule, Start, str]  # a workflow, with the doubt about its start
_Pairs = tuple[tuple[str, str], ...]


def scheduled_starts(workflow: JobYaml, reading: Reading) -> list[Scheduled]:
    can_be_started = {"workflow_run", *dispatches.EVENTS}.intersection(starts.event_names(workflow))
    if not can_be_started or not starts.is_loaded(workflow):
        return _on_crons(workflow)
    values, env = tuple(reading.values.items()), tuple(reading.env.items())
    by_file, asked = _of_repository(Path(workflow.file).parents[2], values, env)
    found = by_file.get(workflow.file, [])
    if any(schedule.started_by for schedule, _ in found):
        reading.take_in(asked)
    return found


def _on_crons(workflow: JobYaml) -> list[Scheduled]:
    """GitHub refuses a schedule that is no list, and @daily and its like."""
    found = []
    for entry in workflow["on"]["schedule"].listed:
        line = entry["cron"].text
        if workflow["on"]["schedule"].is_list and len(line.split()) == 5:
            for schedule in of_cron(workflow.file, line, entry["timezone"].text or "UTC"):
                if re.search(r"[?#]|(?<![A-Z])[LW]\b", line):
                    schedule = replace(schedule, condition="GitHub accepts its cron")
                schedule = replace(schedule, is_on=starts.is_loaded(workflow))
                found.append((schedule, Start("schedule", line)))
    return found


@disk.remembered
def _of_repository(
    root: Path, values: _Pairs, env: _Pairs
) -> tuple[dict[str, list[Scheduled]], Reading]:
    """Follows each cron to all that it starts in turn. The reading has the keys that took."""
    found: dict[str, list[Scheduled]] = {}
    asked = Reading({})
    pending: list[tuple[tuple[JobYaml, ...], Schedule, Start]] = []
    for workflow in starts.loaded_workflows(root):
        pending += [((workflow,), *scheduled) for scheduled in _on_crons(workflow)]
    for chain, schedule, start in pending:  # which grows
        workflow, name = chain[-1], starts.name_of(chain[-1])
        if (schedule, start) in found.setdefault(workflow.file, []):
            continue
        found[workflow.file].append((schedule, start))
        reading = Reading(dict(values), Path(workflow.file), dict(env), schedule)
        reading.root = root
        run = WorkflowRun.on(start, workflow, JobRecord(reading))
        started = list(_dispatched_by(run, schedule))
        if len(chain) <= starts.MAX_CHAIN:
            started += _following(run, schedule)
        asked.take_in(reading)
        for later, own, its_start, doubt in started:
            text = schedule.text if schedule.started_by else own.text
            own = replace(own, text=text, started_by=name, condition=schedule.condition or doubt)
            (own,) = in_environments([own], run.environments(*run.jobs))
            if all(later.file != earlier.file for earlier in chain):
                pending.append(((*chain, later), own, its_start))
    return found, asked


def _following(run: WorkflowRun, schedule: Schedule) -> Iterator[_Started]:
    earlier, name = run.workflow, starts.name_of(run.workflow)
    for workflow in starts.loaded_workflows(run.template.root):
        if not starts.follows(workflow, earlier):
            continue
        trigger, doubt = workflow["on"]["workflow_run"], ""
        if not takes_main_branch(trigger["branches"].texts, trigger["branches-ignore"].texts):
            doubt = "the default branch is among the branches of workflow_run"
        elif trigger["types"].texts and "completed" not in trigger["types"].texts:
            doubt = f"it runs before {name} has ended"
        elif not run.surely_succeeds():
            doubt = f"{name} runs a job to its end"
        own = replace(schedule, text=f"after {name} ({schedule.text})")
        yield workflow, own, Start("workflow_run", after=run.template.start.event), doubt


def _dispatched_by(run: WorkflowRun, schedule: Schedule) -> Iterator[_Started]:
    starter = run.workflow
    for name, job in run.jobs.items():
        if dispatches.may_dispatch(job, starter, run.template.root):
            with suppress(SelectorsError):  # the starter's own entry reports it
                run.read(name)
    text = f"started by {starts.name_of(starter)} ({schedule.text})"
    sent = [one for one in run.record.dispatches if not one.context.off]
    for one in sent:
        ways = [other.context.conditions for other in sent if other.workflow is one.workflow]
        doubt = "" if one_always_holds(ways) else f"{starts.name_of(starter)} dispatches it"
        its_start = replace(one.start, conditions=one.context.conditions)
        yield one.workflow, replace(schedule, text=text), its_start, doubt
