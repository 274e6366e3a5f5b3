"""An Argo workflow, from its entry point through the templates that it calls."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path

from pytest_selectors.errors import Location
from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.checkouts import other_code
from pytest_selectors.jobs.formats.common.expressions import as_text
from pytest_selectors.jobs.formats.common.steps import StepWalker
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import ABSENT, JobYaml, merged
from pytest_selectors.jobs.formats.common.yaml_format import documents_nearby
from pytest_selectors.jobs.formats.kubernetes.kustomize import deployments, is_overlay, name_of
from pytest_selectors.jobs.signs import names_tool

# The keys of a workflow and of a template.
_KEYS = """
    activeDeadlineSeconds affinity archiveLogs automountServiceAccountToken executor hostAliases
    metrics nodeSelector parallelism priority priorityClassName retryStrategy schedulerName
    securityContext serviceAccountName synchronization tolerations volumes
    entrypoint templates arguments workflowTemplateRef onExit hooks suspend artifactGC
    artifactRepositoryRef dnsConfig dnsPolicy hostNetwork imagePullSecrets podDisruptionBudget podGC
    podMetadata podPriorityClassName ttlStrategy volumeClaimGC volumeClaimTemplates workflowMetadata
    name inputs outputs metadata annotations container script containerSet initContainers sidecars
    steps dag daemon timeout failFast archiveLocation
""".split()
_STEP_KEYS = """
    name template templateRef inline arguments dependencies depends withItems continueOn hooks
    onExit
""".split()
Arguments = dict[str, str]


class ArgoRun:
    """One workflow."""

    def __init__(self, walker: StepWalker) -> None:
        self.record = walker.record
        self.documents = walker.documents
        self.globals = walker.template

    def start(self, spec: JobYaml, context: JobContext) -> None:
        self.record.include_others(spec, context, "templates")
        reference = spec["workflowTemplateRef"]
        library = self._library(reference, context) if reference else spec
        arguments = _parameters(library["arguments"], self.globals)
        arguments |= _parameters(spec["arguments"], self.globals)
        self.globals = self.globals.knowing(arguments, "workflow.parameters.")
        whole = merged(library, spec)
        context = gates.doubting_keys(whole, _KEYS, context)
        if not context.off:
            context = gates.switch(spec["suspend"], context)
        if whole["entrypoint"]:
            self._call(library, whole["entrypoint"], arguments, context.in_turn(spec.id, 0))
        else:  # a library, each of whose templates may be called
            for one in spec["templates"].listed:
                self._template(spec, one, arguments, context.named(one["name"].text))
        self._handlers(library, whole, self.globals, context.in_turn(spec.id, 1))

    def _library(self, reference: JobYaml, context: JobContext) -> JobYaml:
        name, found = reference["name"].text, []
        for resource in documents_nearby(reference.file, name):
            is_library = resource["kind"].text.endswith("WorkflowTemplate")
            if is_library and name_of(resource) == name and not is_overlay(resource.file):
                found.append(resource)
        if len(found) != 1:
            self.record.not_in_repository(reference, f"the workflow template {name}", context)
            return ABSENT
        for deployed in deployments(found[0], found):
            if deployed.resource is not found[0] or deployed.unread or not deployed.is_running:
                values = [*deployed.unread, *(one for _, one in deployed.resource.descendants())]
                inner = context.decided_by(*map(Location, sorted({one.file for one in values})))
                cause = f"an overlay changes or leaves out the workflow template {name}"
                has_sign = names_tool(found[0].all_text + deployed.resource.all_text)
                self.record.unread(reference.at, cause, inner, has_sign)
        return found[0]["spec"]

    def _call(self, spec: JobYaml, name: JobYaml, given: Arguments, context: JobContext) -> None:
        template = _template_named(spec, name.text)
        if template:
            with context.reading.deeper(name.at):
                self._template(spec, template, given, context.named(name.text))
        elif spec and name:
            self.record.not_in_repository(name, f"the template {name.text}", context)

    def _template(
        self, spec: JobYaml, written: JobYaml, given: Arguments, context: JobContext
    ) -> None:
        inputs = _parameters(written["inputs"], self.globals) | given
        template = self.globals.knowing(inputs, "inputs.parameters.")
        context = gates.doubting_keys(written, _KEYS, context)
        self.record.include(written, context.decided_by(written.at))
        self.record.mention(written.file)
        walker = StepWalker(self.record, template, self.documents)
        with self.record.on_another_machine():
            for artifact in written["inputs"]["artifacts"].listed:
                ref = template.render(artifact["git"].first_of("revision", "branch"))
                code = other_code(context.reading, artifact.at, artifact["git"]["repo"].text, ref)
                self.record.checkouts[Path(artifact["path"].text)] = code
            for index, key in enumerate(("initContainers", "container", "script", "containerSet")):
                for container in written[key].listed:
                    walker.pod(container, context.in_turn(written.id, index))
        if "Workflow" in written["resource"]["manifest"].text:
            cause = "this starts a workflow that cannot be followed"
            self.record.refuse(written["resource"]["manifest"], cause, context)
        steps, waits_for = _steps_of(written)
        context = gates.doubt(written["dag"]["target"], context, "the task is a target")
        for name, step in steps.items():
            gate_of = partial(_gate, spec, steps, context)
            inner = gates.in_graph(written.id, name, waits_for, gate_of)
            if "||" in step["depends"].text:
                inner = inner.placed(written.id, name, after=None)
            self._step(spec, step, template, inner)

    def _step(self, spec: JobYaml, step: JobYaml, template: Template, context: JobContext) -> None:
        context = context.named(step["name"].text)
        for key, value in step.by_key.items():
            if key not in _STEP_KEYS or (key == "withItems" and not value.listed):
                context = gates.doubt(value, context)  # such as `when` and `withParam`
        self.record.include(step["arguments"], context, "parameters")
        reference = step["templateRef"]
        library = self._library(reference, context) if reference else spec
        for index, item in enumerate(_items(step, template)):
            arguments = _parameters(step["arguments"], template.knowing(item))
            inner = context.placed(f"items {step.id}", str(index))
            if step["inline"]:
                self._template(spec, step["inline"], arguments, inner)
            else:
                self._call(library, (reference or step)["template"], arguments, inner)
        self._handlers(spec, step, template, context)

    def _handlers(
        self, spec: JobYaml, holder: JobYaml, template: Template, context: JobContext
    ) -> None:
        """A hook with an `expression` has a key that a step has not, so its calls are possible."""
        self._call(spec, holder["onExit"], {}, context)
        for hook in holder["hooks"].by_key.values():
            self._step(spec, hook, template, gates.detached(hook, context))


def _template_named(spec: JobYaml, name: str) -> JobYaml:
    named = (one for one in spec["templates"].listed if name and one["name"].text == name)
    return next(named, ABSENT)


def _steps_of(template: JobYaml) -> tuple[dict[str, JobYaml], dict[str, list[str]]]:
    """The tasks of a DAG or the steps of a list, and those that each waits for."""
    steps = {task["name"].text: task for task in template["dag"]["tasks"].listed}
    waits_for = {}
    for name, task in steps.items():
        named = re.findall(r"(?<![\w.-])[\w-]+", task["depends"].text) + task["dependencies"].texts
        waits_for[name] = [other for other in named if other in steps]
    for group in template["steps"].listed:
        earlier = list(steps)
        for step in group.listed:
            steps[step.id], waits_for[step.id] = step, earlier
    return steps, waits_for


def _gate(spec: JobYaml, steps: dict[str, JobYaml], context: JobContext, name: str) -> JobContext:
    """What holds for later steps too. A skipped task meets a plain dependency, but no result."""
    step, depends = steps[name], steps[name]["depends"]
    suspend = (step["inline"] or _template_named(spec, step["template"].text))["suspend"]
    if suspend and not suspend["duration"]:
        context = gates.doubt(step, context, f"the workflow is resumed after {step['name'].text}")
    for other, result in re.findall(r"([\w-]+)\.(\w+)", depends.text):
        if result != "Succeeded" or steps.get(other, ABSENT).by_key.keys() - _STEP_KEYS:
            context = gates.doubt(depends, context)
    return context.when(FAILED) if "!" in depends.text else context


def _parameters(holder: JobYaml, template: Template) -> Arguments:
    found: Arguments = {}
    for parameter in holder["parameters"].listed:
        name, value = parameter["name"].text, parameter.first_of("value", "default")
        if parameter["valueFrom"]:
            found[name] = template.reading.value_or_placeholder(name)
        elif value.is_scalar:
            found[name] = template.render(value)
    return found


def _items(step: JobYaml, template: Template) -> list[dict[str, str]]:
    found = []
    for data in map(template.data, step["withItems"].listed):
        found.append({"item": as_text(data)})
        if isinstance(data, dict):
            found[-1] |= {f"item.{key}": as_text(value) for key, value in data.items()}
    return found or [{}]
