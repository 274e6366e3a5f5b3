"""An Argo workflow, from its entry point through the templates that it calls."""

from __future__ import annotations

import re
from pathlib import Path

from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.expressions import as_text
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import (
    all_text,
    fields,
    identity,
    listed,
    text,
    texts,
)
from pytest_selectors.jobs.formats.common.yaml_format import documents_nearby
from pytest_selectors.jobs.formats.kubernetes.kustomize import (
    DeployedResource,
    deployments,
    differs,
    files_behind,
    is_overlay,
    name_of,
)
from pytest_selectors.jobs.formats.kubernetes.pods import read_containers
from pytest_selectors.jobs.signs import names_tool
from pytest_selectors.support.yamlfile import Yaml

_SHARED_KEYS = """
    activeDeadlineSeconds affinity archiveLogs automountServiceAccountToken executor hostAliases
    metrics nodeSelector parallelism priority priorityClassName retryStrategy schedulerName
    securityContext serviceAccountName synchronization tolerations volumes
""".split()
_SPEC_KEYS = """
    entrypoint templates arguments workflowTemplateRef onExit hooks suspend artifactGC
    artifactRepositoryRef dnsConfig dnsPolicy hostNetwork imagePullSecrets podDisruptionBudget podGC
    podMetadata podPriorityClassName ttlStrategy volumeClaimGC volumeClaimTemplates workflowMetadata
""".split()
_SPEC_KEYS += _SHARED_KEYS
_TEMPLATE_KEYS = """
    name inputs outputs metadata annotations container script containerSet initContainers sidecars
    steps dag daemon timeout failFast archiveLocation
""".split()
_TEMPLATE_KEYS += _SHARED_KEYS
_STEP_KEYS = """
    name template templateRef inline arguments dependencies depends withItems continueOn hooks
    onExit
""".split()


class ArgoRun:
    """One workflow."""

    def __init__(self, record: JobRecord, documents: list[Yaml]) -> None:
        self.record = record
        self.reading = record.reading
        self.documents = documents
        self.parameters: dict[str, str] = {}

    def start(self, spec: Yaml, context: JobContext) -> None:
        self.record.include_others(spec, context, "templates")
        reference = spec.get("workflowTemplateRef")
        library = self._library(reference, context) if reference else spec
        if library is None:
            return
        arguments: dict[str, str] = {}
        for holder in (library, spec):
            arguments |= _parameters(holder, "arguments", Template(self.reading))
            context = gates.doubting_keys(holder, _SPEC_KEYS, context)
        if spec.get("suspend") and not context.off:
            context = gates.switch(spec.get("suspend"), context)
        self.parameters = {f"workflow.parameters.{name}": arguments[name] for name in arguments}
        entries = listed(spec.get("entrypoint") or library.get("entrypoint"))
        for entry in entries:
            self._call(library, entry, arguments, context.in_turn(identity(spec), 0))
        if not entries:  # a library, each of whose templates may be called
            for template in listed(spec.get("templates")):
                self._template(
                    library, template, arguments, context.named(text(template.get("name")))
                )
        last = context.in_turn(identity(spec), 1)
        self._handlers(library, library.fields() | spec.fields(), Template(self.reading), last)

    def _library(self, reference: Yaml, context: JobContext) -> Yaml | None:
        name = text(reference.get("name"))
        found = []
        for resource in documents_nearby(reference.file, name):
            is_library = text(resource.get("kind")).endswith("WorkflowTemplate")
            if is_library and name_of(resource) == name and not is_overlay(Path(resource.file)):
                found.append(resource)
        if len(found) != 1:
            self.record.not_in_repository(reference, f"the workflow template {name}", context)
            return None
        written = DeployedResource(found[0].file, found[0], found)
        for deployed in deployments(found[0], found):
            if differs(deployed, written):
                cause = f"an overlay changes or leaves out the workflow template {name}"
                has_sign = names_tool(all_text(found[0]) + all_text(deployed.resource))
                inner = context.decided_by(*files_behind(deployed))
                self.record.calls.append(inner.unread(cause, reference.at, "", has_sign))
        return found[0].get("spec")

    def _call(self, spec: Yaml, name: Yaml, arguments: dict[str, str], context: JobContext) -> None:
        template = _template_named(spec, name.text)
        if template is None:
            self.record.not_in_repository(name, f"the template {name.text}", context)
            return
        with self.reading.deeper(name.at):
            self._template(spec, template, arguments, context.named(name.text))

    def _template(
        self, spec: Yaml, written: Yaml, arguments: dict[str, str], context: JobContext
    ) -> None:
        inputs = _parameters(written, "inputs", Template(self.reading, self.parameters)) | arguments
        known = {f"inputs.parameters.{name}": value for name, value in inputs.items()}
        template = Template(self.reading, self.parameters | known)
        context = gates.doubting_keys(written, _TEMPLATE_KEYS, context)
        self.record.include(written, context.decided_by(written.at))
        self.record.mention(written.file)
        for index, key in enumerate(("initContainers", "container", "script", "containerSet")):
            for container in listed(written.get(key)):
                inner = context.in_turn(identity(written), index)
                read_containers(self.record, container, template, self.documents, inner)
        manifest = written.get("resource", "manifest")
        if manifest and "Workflow" in manifest.text:
            self.record.refuse(manifest, "this starts a workflow that cannot be followed", context)
        self._steps(spec, written, template, context)
        self._dag(spec, written, template, context)

    def _steps(self, spec: Yaml, written: Yaml, template: Template, context: JobContext) -> None:
        for index, group in enumerate(listed(written.get("steps"))):
            turn = context.in_turn(identity(written), index)
            for step in listed(group):
                self._step(spec, step, template, turn.placed(identity(group), identity(step)))
                context = _after_approval(spec, step, context)

    def _dag(self, spec: Yaml, written: Yaml, template: Template, context: JobContext) -> None:
        tasks = {text(task.get("name")): task for task in listed(written.get("dag", "tasks"))}
        waits_for = {}
        for name, task in tasks.items():
            named = re.findall(r"(?<![\w.-])[\w-]+", text(task.get("depends")))
            named += texts(task.get("dependencies"))
            waits_for[name] = [other for other in named if other in tasks]
        target = written.get("dag", "target")
        if target:
            context = gates.doubt(target, context, "the task is a target")
        for name, task in tasks.items():
            earlier = gates.ancestors(name, waits_for)
            inner = context
            for other in [name, *earlier]:
                inner = _behind_depends(tasks[other], tasks, inner)
            for other in earlier:
                inner = _after_approval(spec, tasks[other], inner)
            after = None if "||" in text(task.get("depends")) else earlier
            self._step(spec, task, template, inner.placed(identity(written), name, after))

    def _step(self, spec: Yaml, step: Yaml, template: Template, context: JobContext) -> None:
        context = context.named(text(step.get("name")))
        for key, value in step.fields().items():
            if key not in _STEP_KEYS:  # such as `when` and `withParam`
                context = gates.doubt(value, context)
        self.record.include(step.get("arguments"), context, "parameters")
        reference, inline = step.get("templateRef"), step.get("inline")
        library = self._library(reference, context) if reference else spec
        name = (reference or step).get("template")
        for index, item in enumerate(_items(step, template)):
            with_item = Template(self.reading, template.known | item)
            arguments = _parameters(step, "arguments", with_item)
            inner = context.placed(f"items {identity(step)}", str(index))
            if inline:
                self._template(spec, inline, arguments, inner)
            elif library and name:
                self._call(library, name, arguments, inner)
        self._handlers(spec, step.fields(), template, context)

    def _handlers(
        self, spec: Yaml, keys: dict[str, Yaml], template: Template, context: JobContext
    ) -> None:
        """A hook with an `expression` has a key that a step has not, so its calls are possible."""
        for name in listed(keys.get("onExit")):
            self._call(spec, name, {}, context)
        for hook in fields(keys.get("hooks")).values():
            self._step(spec, hook, template, gates.detached(hook, context))


def _template_named(spec: Yaml, name: str) -> Yaml | None:
    for template in listed(spec.get("templates")):
        if text(template.get("name")) == name:
            return template
    return None


def _after_approval(spec: Yaml, step: Yaml, context: JobContext) -> JobContext:
    """A suspend template with no duration waits for a person."""
    called = step.get("inline") or _template_named(spec, text(step.get("template")))
    if called and called.get("suspend") and not called.get("suspend", "duration"):
        words = f"the workflow is resumed after {text(step.get('name'))}"
        return gates.doubt(step, context, words)
    return context


def _behind_depends(task: Yaml, tasks: dict[str, Yaml], context: JobContext) -> JobContext:
    """A plain dependency is met by a task that was skipped, and one on a result may not be."""
    depends = task.get("depends")
    for name, result in re.findall(r"([\w-]+)\.(\w+)", text(depends)):
        is_skippable = name in tasks and tasks[name].fields().keys() - _STEP_KEYS
        if depends and (result != "Succeeded" or is_skippable):
            context = gates.doubt(depends, context)
    return context.when(FAILED) if "!" in text(depends) else context


def _parameters(holder: Yaml, key: str, template: Template) -> dict[str, str]:
    found: dict[str, str] = {}
    for parameter in listed(holder.get(key, "parameters")):
        name = text(parameter.get("name"))
        value = parameter.get("value") or parameter.get("default")
        if parameter.get("valueFrom"):
            found[name] = template.reading.value_or_placeholder(name)
        elif value and value.is_scalar:
            found[name] = template.render(value)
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
