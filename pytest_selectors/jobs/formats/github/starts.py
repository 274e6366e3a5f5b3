"""What starts a workflow: its schedules, its other events, and the workflows that it follows."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.formats.common.gates import takes_main_branch
from pytest_selectors.jobs.formats.common.schedules import of_cron
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import fields, is_false, listed, text, texts
from pytest_selectors.jobs.formats.common.yaml_format import documents_in
from pytest_selectors.jobs.schedule import Event, Schedule
from pytest_selectors.model.placeholder import placeholder
from pytest_selectors.support.yamlfile import Yaml

_MAX_CHAIN = 3  # GitHub starts no workflow that follows more than this many
_EVENTS = {
    **dict.fromkeys(["push", "release", "deployment", "deployment_status"], Event.MERGE),
    **dict.fromkeys(["pull_request", "pull_request_target", "merge_group"], Event.REVIEW),
}


class Start(Struct, frozen=True):
    """One way in which a workflow starts."""

    event: str | None  # None where a caller that is not in view decides it
    cron: str | None = None
    branch: str | None = None  # that is pushed to
    inputs: dict[str, Any] = {}
    payload: Any = None  # of a repository_dispatch that is followed
    events: frozenset[Event] = frozenset()

    def __str__(self) -> str:
        return " ".join(filter(None, [self.event or "workflow_call", self.cron, self.branch]))


def event_names(workflow: Yaml) -> list[str]:
    return list(fields(workflow.get("on"))) or texts(workflow.get("on"))


def loaded_workflows(root: Path) -> list[Yaml]:
    return documents_in(root / ".github" / "workflows")


def schedules(workflow: Yaml, depth: int = 0) -> list[Schedule]:
    found = []
    for entry in listed(workflow.get("on", "schedule")):
        line = text(entry.get("cron"))
        for schedule in of_cron(line, text(entry.get("timezone")) or "UTC"):
            if len(line.split()) == 5:  # GitHub refuses @daily and its like
                found.append(replace(schedule, is_on=_is_loaded(workflow)))
    for earlier in _followed(workflow, depth):
        name = name_of(earlier)
        for schedule in schedules(earlier, depth + 1):
            if not schedule.started_by:
                schedule = replace(schedule, text=f"after {name} ({schedule.text})")
            condition = schedule.condition or _doubt_about_following(workflow, earlier)
            found.append(replace(schedule, started_by=name, condition=condition))
    return list(dict.fromkeys(found))


def starts(reading: Reading, workflow: Yaml) -> list[Start]:
    crons = [text(entry.get("cron")) for entry in listed(workflow.get("on", "schedule"))]
    if reading.schedule:
        for line in crons:
            if line.split() == reading.schedule.text.split():
                return [Start("schedule", line)]
        return [Start("workflow_run")]
    names = event_names(workflow)
    given_event, given_cron = map(reading.given, ("github.event_name", "github.event.schedule"))
    if given_cron:
        return [Start("schedule", given_cron)]
    if given_event is not None and "workflow_call" not in names:
        names = [given_event]
    found: list[Start] = []
    for name in names:
        events = _events(workflow, name)
        branches = _pushed_branches(workflow) if name == "push" else []
        if name == "schedule" and crons:
            found += [Start(name, line) for line in crons]
        elif branches:
            found += [Start(name, branch=branch, events=events) for branch in branches]
        else:
            inputs = defaults(reading, workflow.get("on", name, "inputs"))
            event = None if name == "workflow_call" else name
            found.append(Start(event, inputs=inputs, events=events))
    return found or [Start(None)]


def defaults(reading: Reading, declared: Yaml | None) -> dict[str, Any]:
    inputs: dict[str, Any] = {}
    for name, entry in fields(declared).items():
        default = entry.get("default")
        if default is None:
            inputs[name] = placeholder(f"inputs.{name}")
        else:
            inputs[name] = typed_input(entry, Template(reading).render(default))
    return inputs


def typed_input(declared: Yaml, value: str) -> Any:
    kind = text(declared.get("type"))
    if kind == "boolean" and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if kind == "number" and re.fullmatch(r"\d{1,18}", value):
        return int(value)
    return value


def _is_loaded(workflow: Yaml) -> bool:
    """GitHub looks in one folder, at the root of the repository."""
    folder = Path(workflow.file).parent
    root = disk.repository_of(folder) or folder.parent.parent
    return folder == root / ".github" / "workflows"


def _events(workflow: Yaml, name: str, depth: int = 0) -> frozenset[Event]:
    if not _is_loaded(workflow):
        return frozenset()
    if name == "workflow_run":
        events: set[Event] = set()
        for earlier in _followed(workflow, depth):
            for other in event_names(earlier):
                events |= _events(earlier, other, depth + 1)
        return frozenset(events)
    if name == "push" and not takes_main_branch(
        [], texts(workflow.get("on", name, "branches-ignore"))
    ):
        return frozenset([Event.REVIEW])
    if name.startswith("pull_request") and texts(workflow.get("on", name, "types")) == ["closed"]:
        return frozenset([Event.MERGE])
    return frozenset([_EVENTS[name]] if name in _EVENTS else [])


def _pushed_branches(workflow: Yaml) -> list[str]:
    """The branches of a push, where the workflow names them all."""
    branches = texts(workflow.get("on", "push", "branches"))
    takes_tags = fields(workflow.get("on", "push")).keys() & {"tags", "tags-ignore"}
    if takes_tags or re.search(r"[*?+![]", "".join(branches)):
        return []
    return branches


def _followed(workflow: Yaml, depth: int) -> list[Yaml]:
    patterns = texts(workflow.get("on", "workflow_run", "workflows"))
    if not patterns or depth >= _MAX_CHAIN or not _is_loaded(workflow):
        return []
    found = []
    for other in loaded_workflows(Path(workflow.file).parents[2]):
        if any(fnmatchcase(name_of(other), pattern) for pattern in patterns):
            found.append(other)
    return found


def _doubt_about_following(workflow: Yaml, earlier: Yaml) -> str:
    trigger = fields(workflow.get("on", "workflow_run"))
    if not takes_main_branch(texts(trigger.get("branches")), texts(trigger.get("branches-ignore"))):
        return "the default branch is among the branches of workflow_run"
    if "completed" not in (texts(trigger.get("types")) or ["completed"]):
        return f"it runs before {name_of(earlier)} has ended"
    jobs = fields(earlier.get("jobs")).values()
    if jobs and all(is_false(job.get("if")) for job in jobs):
        return f"it runs after {name_of(earlier)} has skipped all its jobs"
    return ""


def name_of(workflow: Yaml) -> str:
    return text(workflow.get("name")) or f".github/workflows/{Path(workflow.file).name}"
