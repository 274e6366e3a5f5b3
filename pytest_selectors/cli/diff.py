"""`pytest-selectors diff`."""

from __future__ import annotations

import os
from argparse import Namespace

from msgspec.structs import replace

from pytest_selectors.checks import compare
from pytest_selectors.cli.options import survey_of, with_context_of_specs
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.findings import OtherSide
from pytest_selectors.report.changes import render_changes
from pytest_selectors.resolve.checkout import survey_at
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.resolve.workspace import Workspace


def run(options: Namespace) -> int:
    survey = with_context_of_specs(survey_of(options))
    subjects = compare.subjects(survey)
    own = compare.resolved(subjects, survey)
    if options.ref:
        other = OtherSide("ref", options.ref)
        with survey_at(options.ref, survey) as then:
            before = compare.resolved(_subjects_at(options.ref, then), then)
            comparison = compare.compare(before, own, other, options.verbose)
    else:
        elsewhere, other = _other_side(survey, options)
        after = compare.resolved(subjects, elsewhere)
        comparison = compare.compare(own, after, other, options.verbose)
    comparison = compare.without_ignored(comparison, survey)
    print(render_changes(comparison.changes, other, options.format, options.verbose))
    return int(comparison.differs)


def _subjects_at(ref: str, then: Survey) -> compare.Subjects:
    try:
        return compare.subjects(then)
    except SelectorsError as error:
        raise SelectorsError(f"at {ref}: {error.message}") from None


def _other_side(survey: Survey, options: Namespace) -> tuple[Survey, OtherSide]:
    """The working tree under the other dbt or target."""
    settings, path = survey.workspace.settings, options.against_dbt
    if not survey.project.has_set_algebra:
        raise SelectorsError(f"a {survey.project.tool} project can only be compared with a git ref")
    if path:
        settings = replace(settings, dbt=os.path.abspath(path) if os.sep in path else path)
    workspace = Workspace(settings, survey.workspace.flags, options.against_target)
    elsewhere = replace(survey, workspace=workspace)
    try:
        project = elsewhere.project
    except SelectorsError as error:
        raise SelectorsError(f"with {path or options.against_target}: {error}") from None
    if path:
        return elsewhere, OtherSide("dbt", project.release, survey.project.release)
    return elsewhere, OtherSide("target", options.against_target, survey.project.target or "")
