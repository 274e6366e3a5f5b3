"""Checks of a whole project: its named selectors, its tags and its jobs."""

from __future__ import annotations

from pytest_selectors.checks.audits import jobs, selectors, tags
from pytest_selectors.model.findings import NeedlessWaiver, Outcome
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.model import Audit, JobsAudit, SelectorsAudit, Spec, TagsAudit


def outcome(audit: Audit, spec: Spec, workspace: Workspace, is_updating: bool) -> Outcome:
    survey = Survey.of_spec(spec, workspace)
    needless = []
    if isinstance(audit, TagsAudit):
        found = list(tags.findings(survey.project, audit.allowed))
    elif isinstance(audit, SelectorsAudit):
        found, unneeded = selectors.findings(audit, spec, survey)
        for name, finding in unneeded:
            if is_updating and name.at:
                file, line = str(spec.path), name.at.line
                needless.append(NeedlessWaiver(file, spec.digest, audit.name, line, name.text))
            else:
                found.append(finding)
    elif isinstance(audit, JobsAudit):
        found = jobs.findings(survey)
    else:
        found = jobs.needless_ignores(survey)
    return Outcome(
        name=audit.name, at=audit.at, findings=tuple(found), needless_waivers=tuple(needless)
    )
