"""Azure Pipelines. `entries` lays out their templates, and `run` reads what those hold."""

from __future__ import annotations

from msgspec.structs import replace

from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.azure.entries import (
    AzureEntry,
    AzureTemplate,
    default_parameters,
)
from pytest_selectors.jobs.formats.azure.run import LISTS, AzureRun, names_of
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import of_cron
from pytest_selectors.jobs.formats.common.values import (
    is_true,
    listed,
    text,
    texts,
)
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat
from pytest_selectors.jobs.schedule import Event, Schedule
from pytest_selectors.support.yamlfile import Yaml

_TOP_KEYS = {"pool", "trigger", "pr", "schedules"}


class AzurePipeline(YamlFormat):
    """A pipeline, which is one job. `name` picks a stage, a job or a step."""

    noun = "stage, job or step"
    marks = (b"script:", b"bash:", b"template:")

    def fits(self) -> bool:
        top = self.documents[0].fields()
        if not top.keys() & {*LISTS, "extends"} or "kind" in top:
            return False
        has_cron = any(entry.get("cron") for entry in listed(top.get("schedules")))
        if (
            "azure-pipelines" in self.file.name
            or top.keys() & {"pool", "trigger", "pr"}
            or has_cron
        ):
            return True
        return any(value.get("displayName") for _, value in self.documents[0].walk())

    def names(self) -> list[str]:
        found: list[str] = []
        for keys, value in self.documents[0].walk():
            if keys and keys[0] in LISTS:
                found += names_of(value)
        return list(dict.fromkeys(found))

    def jobs(self) -> list[Declared]:
        pipeline = self.documents[0]
        events = set()
        if not self.is_fragment(None) and text(pipeline.get("trigger")) != "none":
            events.add(Event.MERGE)
        if pipeline.get("pr") and text(pipeline.get("pr")) != "none":
            events.add(Event.REVIEW)
        return [Declared(None, 1, tuple(_schedules(pipeline)), frozenset(events))]

    def is_fragment(self, name: str | None) -> bool:
        return not self.documents[0].fields().keys() & _TOP_KEYS

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        pipeline = self.documents[0]
        context = replace(context, folder=record.reading.root).placed(pipeline.file, "")
        entry = AzureEntry(
            pipeline, default_parameters(pipeline, AzureTemplate(record.reading)), context
        )
        AzureRun(record, name).read(entry, {}, context)


def _schedules(pipeline: Yaml) -> list[Schedule]:
    found = []
    for entry in listed(pipeline.get("schedules")):
        included, excluded = (texts(entry.get("branches", key)) for key in ("include", "exclude"))
        for schedule in of_cron(text(entry.get("cron")), "UTC"):
            if not is_true(entry.get("always")):
                doubt = "the code has changed, as the schedule lacks always: true"
                schedule = replace(schedule, condition=doubt, times=())
            elif not gates.takes_main_branch(included, excluded):
                schedule = replace(schedule, condition="the schedule is for the default branch")
            found.append(schedule)
    for other in listed(pipeline.get("resources", "pipelines")):
        if other.get("trigger") and text(other.get("trigger")).lower() not in ("none", "false"):
            name = text(other.get("source"))
            found.append(Schedule(f"after {name}", True, f"{name} is scheduled", started_by=name))
    return found
