"""The jobs of a Databricks bundle, as each of its targets deploys them."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError, did_you_mean
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.common import gates, merging
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import fields, key_lines, texts
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat, load_documents
from pytest_selectors.jobs.formats.databricks.deployment import DeployedBundle, merge_lists
from pytest_selectors.jobs.formats.databricks.tasks import read_job
from pytest_selectors.support.yamlfile import Yaml

_ROOT_FILES = ("databricks.yml", "databricks.yaml")


class Bundle(YamlFormat):
    """A file of a bundle. A job is read as it is deployed outside development."""

    marks = (b"_task:",)
    links = (b"run_job_task:",)

    def fits(self) -> bool:
        return bool(self._lines)

    def names(self) -> list[str]:
        return list(self._lines)

    def jobs(self) -> list[Declared]:
        found = []
        for name, line in self._lines.items():
            schedules = []
            for deployment in self._deployments(self.declaring, name):
                schedule = deployment.schedule(name)
                if schedule and not self.is_fragment(name):
                    schedules.append(replace(schedule, is_on=schedule.is_on and self._is_included))
            found.append(Declared(name, line, tuple(schedules)))
        return found

    def is_fragment(self, name: str | None) -> bool:
        """A target's override of a job is listed where the job is defined."""
        is_here = self.documents[0].get("resources", "jobs", name or "") is not None
        return not is_here and self._bundle.get("resources", "jobs", name or "") is not None

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        context = context.switched_off_if(not self._is_included)
        for job in [name] if name else self.names():
            chosen = self._chosen(record.reading, job)
            cases = gates.one_named([f"bundle.target is {one.target}" for one in chosen], context)
            for deployment, case in zip(chosen, cases, strict=True):
                read_job(record, deployment, job, case.named("" if name else job))

    def _chosen(self, reading: Reading, job: str) -> list[DeployedBundle]:
        deployments = self._deployments(reading, job)
        if reading.schedule:
            ending = reading.schedule.text
            return [one for one in deployments if ending.endswith(f"({one.target})")] or deployments
        given = reading.given("bundle.target")
        targets = [one.target for one in deployments if one.target]
        if given is not None and targets and given not in targets:
            message = f"the bundle has no target named {given!r}.{did_you_mean(given, targets)}"
            raise SelectorsError(message, self.documents[0].at)
        if given in targets:
            return [one for one in deployments if one.target == given]
        return [one for one in deployments if not one.is_for_development] or deployments

    def _deployments(self, reading: Reading, job: str) -> list[DeployedBundle]:
        targets: list[str | None] = [*fields(self._bundle.get("targets"))]
        every = [DeployedBundle(reading, self._bundle, target) for target in targets or [None]]
        return [deployment for deployment in every if deployment.job(job)]

    @cached_property
    def _lines(self) -> dict[str, int]:
        lines: dict[str, int] = {}
        for holder in (*fields(self.documents[0].get("targets")).values(), self.documents[0]):
            lines |= key_lines(holder.get("resources", "jobs"))
        return lines

    @cached_property
    def _files(self) -> list[Path]:
        """The bundle's root file, and those that it includes."""
        candidates = [folder / name for folder in self.file.parents for name in _ROOT_FILES]
        root = next(filter(disk.is_file, candidates), self.file)
        files = [root]
        for pattern in texts(load_documents(root)[0].get("include")):
            for name in disk.glob(root.parent, re.sub(r"\*+", "*", pattern)):
                if name.endswith(self.file_endings):
                    files.append(root.parent / name)
        return files

    @property
    def _is_included(self) -> bool:
        return self.file in self._files

    @cached_property
    def _bundle(self) -> Yaml:
        first, *others = dict.fromkeys([*self._files, self.file])
        bundle = load_documents(first)[0]
        for file in others:
            document = load_documents(file)[0]
            if document.is_mapping:
                bundle = merging.merged(bundle, document, merge_lists)
        return bundle
