"""Kubernetes manifests, as `kustomize` changes them, and the workflows of `argo`."""

from __future__ import annotations

from msgspec.structs import replace

from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import (
    hinted,
    is_started_by,
    of_cron,
    of_starters,
)
from pytest_selectors.jobs.formats.common.steps import StepWalker
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat
from pytest_selectors.jobs.formats.kubernetes import kustomize
from pytest_selectors.jobs.formats.kubernetes.argo import ArgoRun
from pytest_selectors.jobs.formats.kubernetes.kustomize import DeployedResource, name_of
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.jobs.signs import names_tool

_CRON_KEYS = """
    schedule schedules timeZone timezone suspend when jobTemplate workflowSpec workflowMetadata
    concurrencyPolicy startingDeadlineSeconds successfulJobsHistoryLimit failedJobsHistoryLimit
""".split()


class Manifests(YamlFormat):
    """A file of resources, each of which is a job under its own name."""

    noun = "resource"
    marks = (b"command:", b"args:")
    links = (b"emplateRef:", b"kind: Cron")  # an overlay may give a CronJob its command

    def fits(self) -> bool:
        is_manifest = any(item["apiVersion"] and item["kind"] for item in self.documents)
        return is_manifest or self.file.name in kustomize.FILE_NAMES

    def names(self) -> list[str]:
        return list(dict.fromkeys(map(name_of, self.documents)))

    def has(self, name: str) -> bool:
        return bool(self._chosen(name))

    def jobs(self) -> list[Declared]:
        found: dict[str, Declared] = {}
        for resource in self.documents:
            schedules: list[Schedule] = []
            if not kustomize.is_overlay(resource.file):
                for deployed in kustomize.deployments(resource, self.documents):
                    schedules += _schedules(deployed)
            name = name_of(resource)
            if resource["kind"].text == "CronJob":
                schedules += of_starters(resource.file, "create job", name)
            elif "Workflow" in resource["kind"].text:
                schedules += of_starters(resource.file, "argo submit", name)
            if name not in found or schedules:
                found[name] = Declared(name, resource.at.line, tuple(schedules))
        return list(found.values())

    def is_fragment(self, name: str | None) -> bool:
        kinds = [item["kind"].text for item in self.documents if name_of(item) == name]
        is_library = all(kind.endswith("WorkflowTemplate") for kind in kinds)
        return is_library or kustomize.is_overlay(self.document.file)

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        has_cron = any(map(_crons, self.documents))
        for resource in self._chosen(name):
            inner = context.named(name_of(resource))
            if name is None and has_cron and not _crons(resource):
                inner = gates.doubt(resource, inner, f"{name_of(resource)} is started")
            every = kustomize.deployments(resource, self.documents)
            if record.reading.schedule and record.reading.schedule.started_by:
                every = [one.unsuspended() for one in every]
            else:
                every = [one for one in every if is_started_by(record.reading, _schedules(one))]
            every = [one for one in every if one.is_running] or every
            for deployed, case in gates.one_named(every, "it is deployed by", inner):
                _read(record, deployed, case.placed(f"{resource.id} {deployed.overlay}", ""))

    def _chosen(self, name: str | None) -> list[JobYaml]:
        """The resources of this name, or else those that have it as a key."""
        found = [item for item in self.documents if name in (None, name_of(item))]
        return found or [item for item in self.documents if _has_key(item, name)]


def _read(record: JobRecord, deployed: DeployedResource, context: JobContext) -> None:
    resource = deployed.resource
    spec, kind = resource["spec"], resource["kind"].text
    context = gates.decided(resource, deployed.is_applied, context, "an overlay takes it")
    for change in deployed.unread:
        cause = f"the overlay changes {name_of(resource)} in a way that cannot be read"
        record.unread(change.at, cause, context, names_tool(resource.all_text + change.all_text))
    if _crons(resource):
        context = gates.doubting_keys(spec, _CRON_KEYS, context)
    walker = StepWalker(record, Template(record.reading), deployed.beside)
    if "Workflow" in kind:
        ArgoRun(walker).start(spec["workflowSpec"] or spec, walker.gate(spec, "", context))
        return
    record.include(resource, context.switched_off_if(spec["suspend"].is_true))
    if kind in ("CronJob", "Job"):
        walker.pod(spec, context)
    else:
        walker.walk(spec, "", context)


def _has_key(resource: JobYaml, name: str | None) -> bool:
    return any(name in keys for keys, _ in resource.descendants())


def _crons(resource: JobYaml) -> list[str]:
    return resource["spec"]["schedule"].texts + resource["spec"]["schedules"].texts


def _schedules(deployed: DeployedResource) -> list[Schedule]:
    resource, spec = deployed.resource, deployed.resource["spec"]
    written = [] if _crons(resource) or "Workflow" in resource["kind"].text else hinted(resource)
    zone = spec.first_of("timeZone", "timezone").text
    for line in _crons(resource):
        written += of_cron(resource.file, line or "unknown", zone)
    found = []
    for one in written:
        text = f"{one.text} ({deployed.overlay})" if deployed.overlay else one.text
        times = () if spec["when"] else one.times
        found.append(replace(one, text=text, times=times, is_on=deployed.is_running))
    return found
