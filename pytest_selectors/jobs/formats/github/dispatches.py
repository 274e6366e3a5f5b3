"""Steps that start another workflow of the repository, and the values that they pass."""

from __future__ import annotations

import json
import os
import re
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from msgspec import Struct

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import containers, gates
from pytest_selectors.jobs.formats.common.checkouts import other_code
from pytest_selectors.jobs.formats.common.expressions import is_open
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.github import actions, starts
from pytest_selectors.jobs.formats.github.template import WorkflowTemplate
from pytest_selectors.jobs.signs import names_tool
from pytest_selectors.model.placeholder import placeholder

MARKS = (b"workflow run", b"/dispatches", b"dispatch@", b"Dispatch", b"trigger-workflow")
WORKFLOW_DISPATCH, REPOSITORY_DISPATCH = EVENTS = "workflow_dispatch", "repository_dispatch"
_GH_LINE = re.compile(r"(?m)^[^#\n]*?\bgh workflow run +(.*)")
# After such a line, the next one runs.
_PLAIN_LINE = re.compile(r"#.*|(set|echo|gh workflow run) [^;&|]*|((ba)?sh )?[\w./-]+\.sh|")
_API_DISPATCH = re.compile(r"/dispatches\b|create\w*Dispatch")
_DISPATCHING_ACTION = re.compile(r"[\w-]+/.*(dispatch|trigger-workflow).*")
_SCRIPT = re.compile(r"(?<![\w./-])(?:[\w./-]+\.(?:sh|bash|py|js)|\./[\w./-]+|make)(?![\w.])")
_FOLDER = re.compile(r"(?:\bworking-directory:?|\bcd|-C) +[\"']?([\w./-]+)")
_ACTIONS = {
    "benc-uk/workflow-dispatch": WORKFLOW_DISPATCH,
    "peter-evans/repository-dispatch": REPOSITORY_DISPATCH,
}


class DispatchRequest(Struct, frozen=True):
    """What a step asks GitHub to start."""

    event: str
    target: str  # a workflow's file or name, or the type of a repository_dispatch
    values: dict[str, Any] | None = None  # None if they cannot be read
    is_sure: bool = False
    repository: str = ""
    ref: str = ""


class Dispatch(Struct, frozen=True):
    """A workflow that a step starts."""

    workflow: JobYaml
    start: starts.Start
    context: JobContext


def may_dispatch(job: JobYaml, workflow: JobYaml, root: Path) -> bool:
    """By the text of a job, and of the scripts, actions and workflows that it names."""
    written = f"{job.flattened}\n{workflow['defaults'].flattened}"
    return _has_mark(written) or _has_mark(_named_files(written, root))


@lru_cache(maxsize=256)
def _has_mark(text: str) -> bool:
    return any(mark.decode() in text for mark in MARKS)


def note(record: JobRecord, step: JobYaml, template: WorkflowTemplate, context: JobContext) -> None:
    """Adds to the record each workflow that a step, or a script that it names, starts."""
    for request in _requests(step, template, context):
        record.understand(step["with"])
        if not actions.is_own_repository(request.repository, template.root):
            what = f"the workflow {request.target} of {request.repository}"
            record.not_in_repository(step, what, context)
            continue
        workflows = _workflows_for(request, template.root)
        code = other_code(record.reading, step.at, "", request.ref)
        if not workflows:
            record.not_in_repository(step, f"the workflow {request.target}", context)
        for workflow in workflows:
            is_running = workflow.file in gates.path_to(context)
            if is_running or request.event not in starts.event_names(workflow):
                continue
            if code:
                written = workflow.flattened
                has_sign = names_tool(written + _named_files(written, template.root))
                record.calls.append(code.unread(context.unread("", step.at, has_sign=has_sign)))
                continue
            inner = gates.detached(step, context)
            if not request.is_sure or is_open(request.target):
                words = f"the step starts {Path(workflow.file).name}"
                inner = inner.when(gates.condition_at(workflow, context, words))
            declared, values = workflow["on"][request.event]["inputs"], request.values
            if values is None:
                values = {name: placeholder(f"inputs.{name}") for name in declared.by_key}
            if request.event == WORKFLOW_DISPATCH:
                inner = starts.if_accepted(workflow, declared, values, inner)
            inputs = starts.inputs(record.reading, declared, values, is_all=True)
            start = starts.Start(request.event, inputs=inputs, payload=request.values)
            record.dispatches.append(Dispatch(workflow, start, inner))


def _requests(
    step: JobYaml, template: WorkflowTemplate, context: JobContext
) -> list[DispatchRequest]:
    given, action = step["with"], actions.name_of(step)
    if action in _ACTIONS:
        event, name = _ACTIONS[action], template.render(given.first_of("workflow", "event-type"))
        values = _json(template.render(given.first_of("inputs", "client-payload")))
        repository, ref = given.first_of("repo", "repository").text, template.render(given["ref"])
        return [DispatchRequest(event, name, values, True, repository, ref)]
    scripts = _named_files(step["run"].text, template.root, context.folder)
    written = f"{step['run'].text}\n{scripts}\n{given.all_text}"
    found: list[DispatchRequest] = []
    if not _has_mark(written) and not _DISPATCHING_ACTION.fullmatch(action):
        return found
    if step["run"].is_scalar and _GH_LINE.search(written):
        source = f"{template.render(step['run'])}\n{scripts}".replace("\\\n", " ")
        is_sure = all(_PLAIN_LINE.fullmatch(line.strip()) for line in source.split("\n"))
        found += [_from_gh(containers.split(line), is_sure) for line in _GH_LINE.findall(source)]
    if not _API_DISPATCH.search(written) and not _DISPATCHING_ACTION.fullmatch(action):
        return found
    for workflow in starts.loaded_workflows(template.root):
        for event in EVENTS:
            named = [name for name in _names(workflow, event) if name in written]
            found += [DispatchRequest(event, name) for name in named[:1]]
    return found or [DispatchRequest(REPOSITORY_DISPATCH, "that this step dispatches")]


@disk.remembered
def _named_files(written: str, root: Path, folder: Path | None = None) -> str:
    """The text of the scripts, Makefiles and local actions that this names, and that those do."""
    folders, texts = dict.fromkeys([root, folder or root]), [written]
    seen = set()
    for text in texts:  # which grows
        names, entered = _leads_in(text)
        folders |= dict.fromkeys(filter(disk.is_dir, [root / name for name in entered]))
        for start, name in list(product(folders, names)):
            file = os.path.normpath(os.path.join(start, name))
            if file not in seen and disk.is_file(file) and not disk.is_ignored(file, root):
                seen.add(file)
                folders.setdefault(Path(file).parent)
                texts.append(disk.read_text(file) if disk.size(file) < 2**20 else "")
    return "\n".join(texts[1:])


@lru_cache(maxsize=1024)
def _leads_in(text: str) -> tuple[list[str], list[str]]:
    """The files that a text may run, and the folders that it enters."""
    names = []
    for name in dict.fromkeys(_SCRIPT.findall(text)):
        names += ["Makefile"] if name == "make" else [name.lstrip("/")]
        if name.startswith("./"):
            names += [f"{name}/action.yml", f"{name}/action.yaml"]
    return names, _FOLDER.findall(text)


def _from_gh(words: list[str], is_sure: bool) -> DispatchRequest:
    target, repository, ref = "", "", ""
    values: dict[str, Any] = {}
    is_whole = True
    rest = iter(words)
    for word in rest:
        word, _, attached = word.partition("=")
        if word in ("-f", "-F", "--field", "--raw-field"):
            name, _, value = (attached or next(rest, "")).partition("=")
            is_computed = bool(re.search("[$`@]", value))
            values[name] = placeholder(f"inputs.{name}") if is_computed else value
        elif word in ("-R", "--repo"):
            repository = attached or next(rest, "")
        elif word in ("-r", "--ref"):
            ref = re.sub(r"\$\{?GITHUB_\w+\}?", "", attached or next(rest, ""))
        elif target or word.startswith("-"):
            is_whole = False
        else:
            target = placeholder("a dispatch") if "$" in word or word.isdecimal() else word
    target = target.removeprefix(".github/workflows/")
    known = values if is_whole else None
    return DispatchRequest(WORKFLOW_DISPATCH, target, known, is_sure, repository, ref)


def _json(written: str) -> dict[str, Any] | None:
    try:
        values = json.loads(written or "{}")
    except (ValueError, RecursionError):
        return None
    return values if isinstance(values, dict) else None


def _workflows_for(request: DispatchRequest, root: Path) -> list[JobYaml]:
    """A workflow that lists no types takes every repository_dispatch."""
    found = []
    for workflow in starts.loaded_workflows(root):
        names = _names(workflow, request.event)
        takes_any = not names and request.event in starts.event_names(workflow)
        if request.target in names or is_open(request.target) or takes_any:
            found.append(workflow)
    return found


def _names(workflow: JobYaml, event: str) -> list[str]:
    """What a request may call this workflow."""
    if event == WORKFLOW_DISPATCH:
        return [Path(workflow.file).name, *workflow["name"].texts]
    return workflow["on"][event]["types"].texts
