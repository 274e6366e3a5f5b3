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
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import is_started_by, of_starters
from pytest_selectors.jobs.formats.common.values import ABSENT, JobYaml, merged
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat, load_documents
from pytest_selectors.jobs.formats.databricks.deployment import LISTS, DeployedBundle
from pytest_selectors.jobs.formats.databricks.tasks import read_job

_ROOT_FILES = ("databricks.yml", "databricks.yaml")


class Bundle(YamlFormat):
    """A file of a bundle. A job is read as it is deployed outside development."""

    marks = (b"_task:",)
    links = (b"run_job_task:",)

    def fits(self) -> bool:
        return bool(self._jobs)

    def names(self) -> list[str]:
        return list(self._jobs)

    def jobs(self) -> list[Declared]:
        found = []
        for name, job in self._jobs.items():
            schedules = []
            for deployment in self._deployments(self.declaring, name):
                if not self.is_fragment(name):
                    schedules += deployment.schedules(name)
            if self.file not in self._files:
                schedules = [replace(schedule, is_on=False) for schedule in schedules]
            schedules += of_starters(job.file, "bundle run", name)
            found.append(Declared(name, job.key_line, tuple(schedules)))
        return found

    def is_fragment(self, name: str | None) -> bool:
        """A target's override of a job is listed where the job is defined."""
        path = ["resources", "jobs", name or ""]
        return not self.document.under(path) and bool(self._bundle.under(path))

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        context = context.switched_off_if(self.file not in self._files)
        for job in [name] if name else self.names():
            chosen = self._chosen(record.reading, job)
            for deployment, case in gates.one_named(chosen, "bundle.target is", context):
                read_job(record, deployment, job, case.named("" if name else job))

    def _chosen(self, reading: Reading, job: str) -> list[DeployedBundle]:
        every = self._deployments(reading, job)
        if reading.schedule and not reading.schedule.started_by:
            return [one for one in every if is_started_by(reading, one.schedules(job))] or every
        given = reading.given("bundle.target")
        targets = [one.target for one in every if one.target]
        if given is not None and targets and given not in targets:
            message = f"the bundle has no target named {given!r}.{did_you_mean(given, targets)}"
            raise SelectorsError(message, self.document.at)
        if given in targets:
            return [one for one in every if one.target == given]
        return [one for one in every if not one.is_for_development] or every

    def _deployments(self, reading: Reading, job: str) -> list[DeployedBundle]:
        targets = list(self._bundle["targets"].by_key) or [""]
        every = [DeployedBundle(reading, self._bundle, target) for target in targets]
        return [deployment for deployment in every if deployment.job(job)]

    @cached_property
    def _jobs(self) -> dict[str, JobYaml]:
        found: dict[str, JobYaml] = {}
        for holder in (*self.document["targets"].by_key.values(), self.document):
            found |= holder["resources"]["jobs"].by_key
        return found

    @cached_property
    def _files(self) -> list[Path]:
        """The bundle's root file, and those that it includes."""
        candidates = [folder / name for folder in self.file.parents for name in _ROOT_FILES]
        root = next(filter(disk.is_file, candidates), self.file)
        files = [root]
        for pattern in load_documents(root)[0]["include"].texts:
            names = disk.glob(root.parent, re.sub(r"\*+", "*", pattern))
            files += [root.parent / name for name in names if name.endswith(self.file_endings)]
        return files

    @cached_property
    def _bundle(self) -> JobYaml:
        bundle = ABSENT
        for file in dict.fromkeys([*self._files, self.file]):
            if load_documents(file)[0].is_mapping:
                bundle = merged(bundle, load_documents(file)[0], LISTS)
        return bundle
