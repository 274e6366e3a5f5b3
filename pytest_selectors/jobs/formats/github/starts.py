"""The events that start a workflow, and the inputs that they give it."""

from __future__ import annotations

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from msgspec import Struct

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.conditions import Conditions
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.common.expressions import as_text
from pytest_selectors.jobs.formats.common.gates import doubt, takes_main_branch
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.common.yaml_format import documents_in
from pytest_selectors.jobs.schedule import Event
from pytest_selectors.model.placeholder import placeholder

MAX_CHAIN = 3  # GitHub starts no workflow that follows more than this many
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
    after: str | None = None  # the event of the scheduled run that a workflow_run follows
    events: frozenset[Event] = frozenset()
    conditions: Conditions = frozenset()  # under which it is the way

    def __str__(self) -> str:
        return " ".join(filter(None, [self.event or "workflow_call", self.cron, self.branch]))


def name_of(workflow: JobYaml) -> str:
    return workflow["name"].text or f".github/workflows/{Path(workflow.file).name}"


def event_names(workflow: JobYaml) -> list[str]:
    return list(workflow["on"].by_key) or workflow["on"].texts


def loaded_workflows(root: Path) -> list[JobYaml]:
    return documents_in(root / ".github" / "workflows")


def is_loaded(workflow: JobYaml) -> bool:
    """GitHub looks in one folder, at the root of the repository."""
    folder = Path(workflow.file).parent
    root = disk.repository_of(folder) or folder.parent.parent
    return folder == root / ".github" / "workflows"


def follows(workflow: JobYaml, earlier: JobYaml) -> bool:
    patterns = workflow["on"]["workflow_run"]["workflows"].texts
    return any(fnmatchcase(name_of(earlier), pattern) for pattern in patterns)


def on_events(reading: Reading, workflow: JobYaml) -> list[Start]:
    names, on = event_names(workflow), workflow["on"]
    given_event, given_cron = map(reading.given, ("github.event_name", "github.event.schedule"))
    if given_cron:
        return [Start("schedule", given_cron)]
    if given_event is not None and "workflow_call" not in names:
        names = [given_event]
    found: list[Start] = []
    for name in names:
        events = _events(workflow, name) if is_loaded(workflow) else frozenset()
        branches = on[name]["branches"].texts
        takes_more = re.search(r"(?m)^tags|^branches .*[*?+![]", on[name].flattened)
        if name == "schedule" and on[name].listed:
            found += [Start(name, entry["cron"].text) for entry in on[name].listed]
        elif name == "push" and branches and not takes_more:
            found += [Start(name, branch=branch, events=events) for branch in branches]
        else:
            event = None if name == "workflow_call" else name
            defaults = inputs(reading, on[name]["inputs"], {})
            found.append(Start(event, inputs=defaults, events=events))
    return found or [Start(None)]


def inputs(
    reading: Reading, declared: JobYaml, passed: dict[str, Any], is_all: bool = False
) -> dict[str, Any]:
    """What is passed, or else the defaults. Unless that `is_all`, any other input is not known."""
    found: dict[str, Any] = {}
    for name, entry in declared.by_key.items():
        value = as_text(passed.get(name, Template(reading).render(entry["default"])))
        if not (is_all or name in passed or entry["default"]):
            found[name] = placeholder(f"inputs.{name}")
        elif entry["type"].text == "boolean" and value.lower() in ("true", "false"):
            found[name] = value.lower() == "true"
        elif entry["type"].text == "number" and re.fullmatch(r"\d{1,18}", value):
            found[name] = int(value)
        else:
            found[name] = value
    return found


def if_accepted(
    workflow: JobYaml, declared: JobYaml, passed: Collection[str], context: JobContext
) -> JobContext:
    """GitHub refuses an input that a workflow does not have, and the lack of a required one."""
    wrong = [name for name in passed if name.lower() not in map(str.lower, declared.by_key)]
    for name, entry in declared.by_key.items():
        if entry["required"].is_true and not entry["default"] and name not in passed:
            wrong.append(name)
    if not wrong:
        return context
    return doubt(workflow, context, f"{Path(workflow.file).name} accepts its input {wrong[0]}")


def _events(workflow: JobYaml, name: str, depth: int = 0) -> frozenset[Event]:
    trigger = workflow["on"][name]
    if name == "workflow_run" and depth < MAX_CHAIN:
        events: set[Event] = set()
        for earlier in loaded_workflows(Path(workflow.file).parents[2]):
            if follows(workflow, earlier):
                events.update(*(_events(earlier, one, depth + 1) for one in event_names(earlier)))
        return frozenset(events)
    if name == "push" and not takes_main_branch([], trigger["branches-ignore"].texts):
        return frozenset([Event.REVIEW])
    if name.startswith("pull_request") and trigger["types"].texts == ["closed"]:
        return frozenset([Event.MERGE])
    return frozenset([_EVENTS[name]] if name in _EVENTS else [])
