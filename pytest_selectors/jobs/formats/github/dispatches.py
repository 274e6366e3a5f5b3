"""Steps that start another workflow of the repository, and the values that they pass."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import containers, gates
from pytest_selectors.jobs.formats.common.expressions import as_text, is_open
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import all_text, fields, text, texts
from pytest_selectors.jobs.formats.github import starts
from pytest_selectors.jobs.formats.github.actions import is_own_repository, name_of
from pytest_selectors.jobs.formats.github.template import WorkflowTemplate
from pytest_selectors.model.placeholder import placeholder
from pytest_selectors.support.yamlfile import Yaml

_GH_LINE = re.compile(r"(?m)^[^#\n]*?\bgh workflow run +(.*)")
_ONLY_GH_LINES = re.compile(r"gh workflow run [^\n;&|]*(\ngh workflow run [^\n;&|]*)*")
_API_DISPATCH = re.compile(r"/dispatches\b|create\w*Dispatch")
_DISPATCHING_ACTION = re.compile(r"[\w-]+/.*(dispatch|trigger-workflow).*")
MARKS = (b"workflow run", b"/dispatches", b"dispatch@", b"Dispatch", b"trigger-workflow")
WORKFLOW_DISPATCH, REPOSITORY_DISPATCH = "workflow_dispatch", "repository_dispatch"
EVENTS = (WORKFLOW_DISPATCH, REPOSITORY_DISPATCH)
# The event that an action sends, and its inputs for the target, the values and the repository.
_ACTIONS = {
    "benc-uk/workflow-dispatch": (WORKFLOW_DISPATCH, "workflow", "inputs", "repo"),
    "peter-evans/repository-dispatch": (
        REPOSITORY_DISPATCH,
        "event-type",
        "client-payload",
        "repository",
    ),
}


class DispatchRequest(Struct, frozen=True):
    """What a step asks GitHub to start."""

    event: str
    target: str  # a workflow's file or name, or the type of a repository_dispatch
    values: dict[str, Any] | None = None  # None if they cannot be read
    is_sure: bool = False


def dispatches(
    record: JobRecord, step: Yaml, scripts: str, template: WorkflowTemplate, context: JobContext
) -> Iterator[tuple[Yaml, WorkflowTemplate, JobContext]]:
    """Each workflow that a step or the `scripts` that it runs start, ready to be read."""
    for request in _requests(step, scripts, template):
        workflows = []
        for workflow in starts.loaded_workflows(template.root):
            names = _names(workflow, request.event)
            takes_any = not names and request.event in starts.event_names(workflow)
            if request.target in names or is_open(request.target) or takes_any:
                workflows.append(workflow)
        if not workflows:
            record.not_in_repository(step, f"the workflow {request.target}", context)
        record.understand(step.get("with"))
        for workflow in workflows:
            is_running = workflow.file in gates.path_to(context)
            if is_running or request.event not in starts.event_names(workflow):
                continue
            inner = gates.detached(step, context)
            if not request.is_sure or is_open(request.target):
                words = f"the step starts {Path(workflow.file).name}"
                inner = inner.when(gates.condition_at(workflow, context, words))
            start = _start(workflow, request)
            yield workflow, WorkflowTemplate(record.reading, template.root, start), inner


def _requests(step: Yaml, scripts: str, template: WorkflowTemplate) -> list[DispatchRequest]:
    given, script = fields(step.get("with")), step.get("run")
    found = []
    if script and _GH_LINE.search(f"{script.text}\n{scripts}"):
        source = f"{template.render(script)}\n{scripts}".replace("\\\n", " ").strip()
        is_alone = bool(_ONLY_GH_LINES.fullmatch(source))
        for line in _GH_LINE.findall(source):
            found.append(_from_gh(containers.split(line), is_alone, template))
    if name_of(step) in _ACTIONS:
        event, *inputs = _ACTIONS[name_of(step)]
        target, values, repository = map(given.get, inputs)
        name = _in_repository(template.render(target), text(repository), template)
        return [DispatchRequest(event, name, _json(template.render(values)), is_sure=True)]
    written = f"{all_text(script)} {scripts} {all_text(step.get('with'))}"
    if not _API_DISPATCH.search(written) and not _DISPATCHING_ACTION.fullmatch(name_of(step)):
        return found
    for workflow in starts.loaded_workflows(template.root):
        for event in EVENTS:
            named = [name for name in _names(workflow, event) if name in written]
            found += [DispatchRequest(event, name) for name in named[:1]]
    return found or [DispatchRequest(REPOSITORY_DISPATCH, "that this step dispatches")]


def _from_gh(words: list[str], is_sure: bool, template: WorkflowTemplate) -> DispatchRequest:
    target, repository = "", ""
    values: dict[str, Any] = {}
    is_whole = True
    rest = iter(words)
    for word in rest:
        if word in ("-f", "-F", "--field", "--raw-field"):
            name, _, value = next(rest, "").partition("=")
            is_computed = bool(re.search("[$`@]", value))
            values[name] = placeholder(f"inputs.{name}") if is_computed else value
        elif word in ("-R", "--repo"):
            repository = next(rest, "")
        elif word in ("-r", "--ref"):
            next(rest, "")
        elif target or word.startswith("-"):
            is_whole = False
        else:
            target = placeholder("a dispatch") if "$" in word or word.isdecimal() else word
    target = _in_repository(target.removeprefix(".github/workflows/"), repository, template)
    return DispatchRequest(WORKFLOW_DISPATCH, target, values if is_whole else None, is_sure)


def _in_repository(target: str, repository: str, template: WorkflowTemplate) -> str:
    return target if is_own_repository(repository, template.root) else f"{target} of {repository}"


def _json(written: str) -> dict[str, Any] | None:
    try:
        values = json.loads(written or "{}")
    except (ValueError, RecursionError):
        return None
    return values if isinstance(values, dict) else None


def _names(workflow: Yaml, event: str) -> list[str]:
    """What a request may call this workflow. One with no types takes every repository_dispatch."""
    if event == WORKFLOW_DISPATCH:
        return [Path(workflow.file).name, *texts(workflow.get("name"))]
    return texts(workflow.get("on", event, "types"))


def _start(workflow: Yaml, request: DispatchRequest) -> starts.Start:
    if request.event == REPOSITORY_DISPATCH:
        return starts.Start(request.event, payload=request.values)
    inputs: dict[str, Any] = {}
    for name, declared in fields(workflow.get("on", request.event, "inputs")).items():
        if request.values is None:
            inputs[name] = placeholder(f"inputs.{name}")
        else:
            value = request.values.get(name, text(declared.get("default")))
            inputs[name] = starts.typed_input(declared, as_text(value))
    return starts.Start(request.event, inputs=inputs)
