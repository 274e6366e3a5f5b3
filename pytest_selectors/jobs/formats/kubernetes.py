"""Kubernetes manifests: CronJobs, other workloads, and the workflows of Argo."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.expressions import as_text
from pytest_selectors.jobs.formats.scalars import is_true, listed, text
from pytest_selectors.jobs.formats.steps import StepWalker
from pytest_selectors.jobs.formats.template import Template, described, worded
from pytest_selectors.jobs.formats.yaml_format import JobText, YamlFormat, documents_nearby
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.jobs.shell.images import tool_of
from pytest_selectors.support.yamlfile import Yaml

_RUN_TO_AN_END = ("CronJob", "Job")


class Manifests(YamlFormat):
    """A file of resources, each of which is a job under its own name."""

    noun = "resource"
    marks = (b"command:", b"args:")
    links = (b"emplateRef:",)

    def fits(self) -> bool:
        return any(item.get("apiVersion") and item.get("kind") for item in self.documents)

    def names(self) -> list[str]:
        return list(dict.fromkeys(map(_name, self.documents)))

    def has(self, name: str) -> bool:
        return name in self.names() or any(_has_key(item, name) for item in self.documents)

    def jobs(self) -> list[Declared]:
        found: dict[str, Declared] = {}
        for resource in self.documents:
            name, schedules = _name(resource), _schedules(resource)
            if name not in found or schedules:
                found[name] = Declared(name, resource.at.line, schedules)
        return list(found.values())

    def is_fragment(self, name: str | None) -> bool:
        kinds = [text(item.get("kind")) for item in self.documents if _name(item) == name]
        return all(kind.endswith("WorkflowTemplate") for kind in kinds)

    def follow(self, job_text: JobText, name: str | None) -> None:
        chosen = [item for item in self.documents if name in (None, _name(item))]
        for resource in chosen or [item for item in self.documents if _has_key(item, name)]:
            is_suspended = is_true(resource.get("spec", "suspend"))
            state = job_text.start.switched_off_if(is_suspended).named(_name(resource))
            is_by_hand = not _schedules(resource) and any(map(_schedules, self.documents))
            if name is None and is_by_hand:
                state = state.when(worded(f"{_name(resource)} is started"))
            self._read_resource(job_text, resource, state)

    def _read_resource(self, job_text: JobText, resource: Yaml, state: JobContext) -> None:
        walker = StepWalker(job_text, self.documents)
        spec = resource.get("spec", "workflowSpec") or resource.get("spec")
        if spec and "Workflow" in text(resource.get("kind")):
            job_text.include_others(spec, state, "templates")
            if resource.get("spec", "when"):
                state = state.when(described(resource.fields()["spec"].fields()["when"]))
            _ArgoRun(walker).start(spec, state)
            return
        job_text.include(resource, state)
        if spec:
            walker.walk(spec, "", Template(job_text.reading), state)
        if spec and text(resource.get("kind")) in _RUN_TO_AN_END:
            _refuse_own_commands(job_text, spec, state)


class _ArgoRun:
    """One workflow, from its entry point through the templates that it calls."""

    def __init__(self, walker: StepWalker) -> None:
        self.walker = walker
        self.job_text = walker.job_text
        self.reading = walker.reading
        self.parameters: dict[str, Any] = {}

    def start(self, spec: Yaml, state: JobContext) -> None:
        reference = spec.get("workflowTemplateRef")
        library = self._library(reference, state) if reference else spec
        if library is None:
            return
        for holder in (library, spec):
            for name, value in _parameters(holder, "arguments", Template(self.reading)).items():
                self.parameters[f"workflow.parameters.{name}"] = value
        arguments = {name.rpartition(".")[2]: value for name, value in self.parameters.items()}
        entry = spec.get("entrypoint") or library.get("entrypoint")
        entries = [entry]
        if entry is None:
            entries = [template.get("name") for template in listed(spec.get("templates"))]
        for called in filter(None, [*entries, spec.get("onExit") or library.get("onExit")]):
            self._call(library, called, arguments, state)

    def _library(self, reference: Yaml, state: JobContext) -> Yaml | None:
        name = text(reference.get("name"))
        found = []
        for resource in documents_nearby(Path(reference.file), name, self.reading):
            if text(resource.get("kind")).endswith("WorkflowTemplate") and _name(resource) == name:
                found.append(resource)
        if len(found) == 1:
            return found[0].get("spec")
        self.job_text.out_of_sight(reference, f"the workflow template {name}", state)
        return None

    def _call(self, spec: Yaml, name: Yaml, arguments: dict[str, str], state: JobContext) -> None:
        for template in listed(spec.get("templates")):
            if text(template.get("name")) == name.text:
                with self.reading.deeper(name.at):
                    self._template(spec, template, arguments, state.named(name.text))
                return
        self.job_text.out_of_sight(name, f"the template {name.text}", state)

    def _template(
        self, spec: Yaml, written: Yaml, arguments: dict[str, str], state: JobContext
    ) -> None:
        inputs = _parameters(written, "inputs", Template(self.reading, self.parameters)) | arguments
        known = {f"inputs.parameters.{name}": value for name, value in inputs.items()}
        template = Template(self.reading, self.parameters | known)
        self.job_text.include(written, state)
        self.job_text.mention(Path(written.file))
        for key in ("initContainers", "container", "script", "containerSet"):
            for container in listed(written.get(key)):
                self.walker.walk(container, "", template, state)
                _refuse_own_commands(self.job_text, container, state)
        steps = listed(written.get("dag", "tasks"))
        for group in listed(written.get("steps")):
            steps += listed(group)
        for step in steps:
            for item in _items(step, template):
                self._step(spec, step, Template(self.reading, template.known | item), state)

    def _step(self, spec: Yaml, step: Yaml, template: Template, state: JobContext) -> None:
        state = state.named(text(step.get("name")))
        for key in ("when", "withParam", "withSequence"):
            if step.get(key):
                state = state.when(described(step.fields()[key]))
        if re.search(r"\.(Failed|Errored|Skipped|Omitted|AllFailed)|!", text(step.get("depends"))):
            state = state.when(FAILED)
        self.job_text.include(step.get("arguments"), state, "parameters")
        arguments = _parameters(step, "arguments", template)
        reference, inline = step.get("templateRef"), step.get("inline")
        library = self._library(reference, state) if reference else spec
        name = (reference or step).get("template")
        if inline:
            self._template(spec, inline, arguments, state)
        elif library and name:
            self._call(library, name, arguments, state)


def _refuse_own_commands(job_text: JobText, spec: Yaml, state: JobContext) -> None:
    """An image that is named for the tool, and is given no command, runs one of its own."""
    for _, value in spec.walk():
        image = value.get("image")
        if image and tool_of(image.text) and not value.fields().keys() & {"command", "args"}:
            cause = f"the image's own command may call {tool_of(image.text)}"
            job_text.refuse(image, cause, state)


def _parameters(holder: Yaml, key: str, template: Template) -> dict[str, str]:
    found: dict[str, str] = {}
    for parameter in listed(holder.get(key, "parameters")):
        value = parameter.get("value") or parameter.get("default")
        if value and value.is_scalar:
            found[text(parameter.get("name"))] = template.render(value)
    return found


def _items(step: Yaml, template: Template) -> list[dict[str, str]]:
    found = []
    for item in listed(step.get("withItems")):
        data = template.data(item)
        known = {"item": as_text(data)}
        if isinstance(data, dict):
            known |= {f"item.{key}": as_text(value) for key, value in data.items()}
        found.append(known)
    return found or [{}]


def _name(resource: Yaml) -> str:
    name = resource.get("metadata", "name") or resource.get("metadata", "generateName")
    return text(name or resource.get("kind")) or f"line {resource.at.line}"


def _has_key(resource: Yaml, name: str | None) -> bool:
    return any(name in keys for keys, _ in resource.walk())


def _schedules(resource: Yaml) -> tuple[Schedule, ...]:
    crons = listed(resource.get("spec", "schedule")) + listed(resource.get("spec", "schedules"))
    is_on = not is_true(resource.get("spec", "suspend"))
    return tuple(Schedule(cron.text or "unknown", is_on) for cron in crons)
