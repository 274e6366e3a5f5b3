"""Kubernetes manifests, as `kustomize` changes them, and the workflows of `argo`."""

from __future__ import annotations

from msgspec.structs import replace

from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import is_started_by, of_cron
from pytest_selectors.jobs.formats.common.steps import StepWalker
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import all_text, is_true, text, texts
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat
from pytest_selectors.jobs.formats.kubernetes import kustomize
from pytest_selectors.jobs.formats.kubernetes.argo import ArgoRun
from pytest_selectors.jobs.formats.kubernetes.kustomize import DeployedResource, name_of
from pytest_selectors.jobs.formats.kubernetes.pods import read_containers
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.jobs.signs import names_tool
from pytest_selectors.support.yamlfile import Yaml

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
        is_manifest = any(item.get("apiVersion") and item.get("kind") for item in self.documents)
        return is_manifest or self.file.name in kustomize.FILE_NAMES

    def names(self) -> list[str]:
        return list(dict.fromkeys(map(name_of, self.documents)))

    def has(self, name: str) -> bool:
        return name in self.names() or any(_has_key(item, name) for item in self.documents)

    def jobs(self) -> list[Declared]:
        found: dict[str, Declared] = {}
        for resource in self.documents:
            schedules: list[Schedule] = []
            for deployed in kustomize.deployments(resource, self.documents):
                if not kustomize.is_overlay(self.file):
                    schedules += _schedules(deployed)
            name = name_of(resource)
            if name not in found or schedules:
                found[name] = Declared(name, resource.at.line, tuple(schedules))
        return list(found.values())

    def is_fragment(self, name: str | None) -> bool:
        kinds = [text(item.get("kind")) for item in self.documents if name_of(item) == name]
        is_library = all(kind.endswith("WorkflowTemplate") for kind in kinds)
        return is_library or kustomize.is_overlay(self.file)

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        chosen = [item for item in self.documents if name in (None, name_of(item))]
        has_cron = any(_crons(item) for item in self.documents)
        for resource in chosen or [item for item in self.documents if _has_key(item, name)]:
            inner = context.named(name_of(resource))
            if name is None and has_cron and not _crons(resource):
                words = f"{name_of(resource)} is started"
                inner = gates.doubt(resource, inner, words)
            deployments = []
            for deployed in kustomize.deployments(resource, self.documents):
                if is_started_by(record.reading, _schedules(deployed)):
                    deployments.append(deployed)
            deployments = [one for one in deployments if one.is_running] or deployments
            cases = gates.one_named(
                [f"it is deployed by {one.overlay}" for one in deployments], inner
            )
            for deployed, case in zip(deployments, cases, strict=True):
                within = f"{self.file} {name_of(resource)} {deployed.overlay}"
                _read(record, deployed, case.placed(within, ""))


def _read(record: JobRecord, deployed: DeployedResource, context: JobContext) -> None:
    resource = deployed.resource
    context = context.switched_off_if(not deployed.is_applied)
    for change in deployed.unread:
        cause = f"the overlay changes {name_of(resource)} in a way that cannot be read"
        has_sign = names_tool(all_text(resource)) or names_tool(all_text(change))
        record.calls.append(context.unread(cause, change.at, "", has_sign))
    outer, kind = resource.get("spec"), text(resource.get("kind"))
    if outer is None:
        record.include(resource, context)
        return
    if kind in ("CronJob", "CronWorkflow"):
        context = gates.doubting_keys(outer, _CRON_KEYS, context)
    if "Workflow" in kind:
        context = StepWalker(record, Template(record.reading), []).gate(outer, "", context)
        ArgoRun(record, deployed.beside).start(outer.get("workflowSpec") or outer, context)
        return
    record.include(resource, context.switched_off_if(is_true(outer.get("suspend"))))
    runs_to_an_end = kind in ("CronJob", "Job")
    read_containers(
        record, outer, Template(record.reading), deployed.beside, context, runs_to_an_end
    )


def _has_key(resource: Yaml, name: str | None) -> bool:
    return any(name in keys for keys, _ in resource.walk())


def _crons(resource: Yaml) -> list[str]:
    return texts(resource.get("spec", "schedule")) + texts(resource.get("spec", "schedules"))


def _schedules(deployed: DeployedResource) -> list[Schedule]:
    resource = deployed.resource
    zone = text(resource.get("spec", "timeZone") or resource.get("spec", "timezone"))
    found = []
    for line in _crons(resource):
        for schedule in of_cron(line or "unknown", zone):
            if deployed.overlay:
                schedule = replace(schedule, text=f"{schedule.text} ({deployed.overlay})")
            if resource.get("spec", "when"):
                schedule = replace(schedule, times=())
            found.append(replace(schedule, is_on=deployed.is_running))
    return found
