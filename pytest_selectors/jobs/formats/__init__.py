"""The kinds of file that hold jobs. To add one, write a module like these and list it here."""

from __future__ import annotations

from pathlib import Path

from pytest_selectors.jobs.formats.azure import AzurePipeline
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.formats.circleci import CircleConfig
from pytest_selectors.jobs.formats.crontab import Crontab
from pytest_selectors.jobs.formats.databricks import Bundle
from pytest_selectors.jobs.formats.dbt_cloud import DbtCloudJobs
from pytest_selectors.jobs.formats.github import LocalAction, Workflow
from pytest_selectors.jobs.formats.gitlab import Pipeline
from pytest_selectors.jobs.formats.kestra import KestraFlow
from pytest_selectors.jobs.formats.kubernetes import Manifests
from pytest_selectors.jobs.formats.makefile import Makefile
from pytest_selectors.jobs.formats.other_file import OtherFile
from pytest_selectors.jobs.formats.other_yaml import OtherYaml
from pytest_selectors.jobs.formats.python import PythonFile
from pytest_selectors.jobs.formats.script import Script

# The first that claims a file reads it.
FORMATS: list[type[Format]] = [
    DbtCloudJobs,
    Workflow,
    LocalAction,
    KestraFlow,
    Manifests,
    Bundle,
    CircleConfig,
    AzurePipeline,
    Pipeline,
    OtherYaml,
    PythonFile,
    Makefile,
    Crontab,
    OtherFile,
    Script,
]


def open_file(file: Path) -> Format:
    for kind in FORMATS:
        source = kind.claim(file)
        if source:
            return source
    return OtherFile(file)
