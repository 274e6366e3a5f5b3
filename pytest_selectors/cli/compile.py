"""`pytest-selectors compile`."""

from __future__ import annotations

from argparse import Namespace

from pytest_selectors.cli.options import survey_of
from pytest_selectors.dataform.loader import DataformLoader
from pytest_selectors.errors import SelectorsError


def run(options: Namespace) -> int:
    survey = survey_of(options)
    loader = survey.workspace.loader_at(survey.folder)
    if not isinstance(loader, DataformLoader):
        raise SelectorsError("this is for Dataform. For dbt's manifest, run `dbt parse`.")
    if survey.context.vars:
        raise SelectorsError(
            "a recorded graph takes no --vars. Set them in the project's settings."
        )
    print(loader.record(survey.folder))
    return 0
