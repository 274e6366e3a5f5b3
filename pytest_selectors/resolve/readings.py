"""The jobs that one run has read, so that each is read once."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_selectors.errors import ProjectError, SelectorsError
from pytest_selectors.jobs.calls import FoundJob, JobCalls
from pytest_selectors.model.project import Project
from pytest_selectors.model.selection import Job, Text
from pytest_selectors.support.process import announced
from pytest_selectors.support.settings import Settings

if TYPE_CHECKING:  # a run whose checks name no job never imports their readers
    from pytest_selectors.jobs.load.loaded import Loaded


class JobReadings:
    """`schedules_on` takes a schedule that starts off to have been switched on."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._jobs: dict[str, list[FoundJob]] = {}
        self._readings: dict[str, JobCalls] = {}
        self._loaded: dict[str, Loaded] = {}
        self._load_failures: dict[str, ProjectError] = {}

    def found(
        self, root: Path, values: Mapping[str, str], env: Mapping[str, str], schedules_on: bool
    ) -> list[FoundJob]:
        from pytest_selectors.jobs.discover import find_jobs

        key = repr([root, values, env, schedules_on])
        if key not in self._jobs:
            with announced("reading the repository's jobs", self._settings):
                self._jobs[key] = find_jobs(root, values, env, schedules_on)
        return self._jobs[key]

    def reading(
        self,
        job: Job,
        values: Mapping[str, str],
        env: Mapping[str, str],
        schedules_on: bool = False,
    ) -> JobCalls:
        from pytest_selectors.jobs.read import read_job

        assert job.file
        key = repr([job.file, job.name, values, env, schedules_on])
        if key not in self._readings:
            with announced(f"reading {job.file.name}", self._settings):
                self._readings[key] = read_job(job.file, job.name, values, env, schedules_on)
        return self._readings[key]

    def loaded(
        self,
        target: Text,
        root: Path,
        project: Project,
        values: Mapping[str, str],
        env: Mapping[str, str],
        schedules_on: bool,
    ) -> Loaded:
        """A failed import is one cause for all the checks that need it."""
        from pytest_selectors.jobs.load.loaded import load_jobs

        key = repr([target.text, project.fingerprint, values, env, schedules_on])
        if key in self._load_failures:
            raise self._load_failures[key]
        if key not in self._loaded:
            try:
                self._loaded[key] = load_jobs(
                    target, root, self._settings, project, env, values, schedules_on
                )
            except SelectorsError as error:
                self._load_failures[key] = ProjectError(error.message, error.at)
                raise self._load_failures[key] from None
        return self._loaded[key]
