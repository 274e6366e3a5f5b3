"""No selection has a dead term or a trap."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from pytest_selectors.checks.audits import tags
from pytest_selectors.checks.guard.rules.base import Gaps, GuardRule
from pytest_selectors.model.findings import Finding
from pytest_selectors.model.recording import RecordedGap

_DEAD = "Such a term selects or excludes nothing, and the run still succeeds. Correct or remove it."


class SyntaxRule(GuardRule):
    """What `lint` finds."""

    name = "syntax"
    requires = "No selection has a dead term or a trap, and no new tag is nearly an old one."

    @cached_property
    def _faults(self) -> dict[RecordedGap, Finding]:
        project = self.today.project
        faults = [*self.today.syntax_faults, *(("", one) for one in tags.findings(project))]
        if self.pasts:
            old = self.pasts[0].recording.tags
            faults += [
                ("", one) for one in tags.near_misses(project, old, self.pasts[-1].recording.tags)
            ]
        found: dict[RecordedGap, Finding] = {}
        for key, finding in faults:
            about = "refused" if finding.rule == "error" else finding.about or finding.summary
            gap, count = RecordedGap(self.name, about, key), 1
            # A script's gap has no key, so that it outlasts a rename. Its copies are counted.
            while not key and gap in found and _file_of(found[gap]) != _file_of(finding):
                count += 1
                gap = RecordedGap(self.name, f"{about} in {count} files")
            found.setdefault(gap, finding)
        return found

    def gaps(self) -> Gaps:
        return list(self._faults)

    def findings(self, gaps: Gaps, verbose: bool) -> Iterator[Finding]:
        for finding in dict.fromkeys(self._faults[gap] for gap in gaps):
            if finding.rule == "dead-term" and self.pasts:
                finding = replace(
                    finding, notes=(*self._history(finding.about), *finding.notes, _DEAD)
                )
            yield finding

    def _history(self, term: str) -> list[str]:
        """What the lock knows of a term that has died."""
        recording = self.pasts[0].recording
        if term.startswith("tag:") and term.removeprefix("tag:") in recording.tags:
            return ["The last node with this tag has lost it."]
        if any(id.endswith(f".{term}") for id in recording.known - self.graph.every_id):
            return [f"{term} has been deleted or renamed."]
        return []


def _file_of(finding: Finding) -> str:
    return finding.at.file if finding.at else ""
