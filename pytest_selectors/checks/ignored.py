"""Names the entries of `inventory.ignore` that a failure may come from."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.command import Status
from pytest_selectors.model.findings import Finding
from pytest_selectors.resolve.survey import Survey


def hidden_calls(survey: Survey, findings: Sequence[Finding]) -> list[str]:
    """A sentence for each ignored call that builds, or may build, a node which is said to lack."""
    lacking = set()
    for finding in findings:
        lacking |= {node.id for node in finding.offenders if node.mark != "unexpected"}
    notes = []
    try:
        for entry, job in survey.inventory.hiding_entries() if lacking else ():
            [hidden] = survey.known_of_jobs([job])
            if not lacking.isdisjoint(hidden.selected):
                what = "selects some of these"
            elif job.is_scheduled and hidden.having(Status.UNREAD):
                what = "cannot be read, and may build some of these"
            else:
                continue
            notes.append(
                f"{entry.at}: this entry of `ignore` hides a call of {job.label} that {what}."
            )
    except SelectorsError:
        return []
    return notes
