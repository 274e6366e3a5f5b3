"""No selection has a dead term or a trap."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from pytest_selectors.checks.audits import tags
from pytest_selectors.checks.guard.blame import Blame
from pytest_selectors.checks.guard.faults import Fault, caused
from pytest_selectors.checks.guard.rules.base import Gaps, GuardRule
from pytest_selectors.checks.guard.words import Cause
from pytest_selectors.model.findings import Finding
from pytest_selectors.model.recording import RecordedGap


class SyntaxRule(GuardRule):
    """What `lint` finds."""

    name = "syntax"
    requires = "Each term matches something and means what it seems to, and no new tag is a typo."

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
        yield from dict.fromkeys(self._faults[gap] for gap in gaps)

    def faults(
        self, gaps: Gaps, drifts: list[Fault], blame: Blame, verbose: bool
    ) -> Iterator[Fault]:
        for finding in self.findings(gaps, verbose):
            own = [gap for gap in gaps if self._faults[gap] == finding]
            if finding.rule != "dead-term":
                yield from super().faults(own, drifts, blame, verbose)
                continue
            keys = [gap.subject for gap in own if gap.subject]
            edits = blame.of_dead_term(finding.about) or self._loss(finding)
            told = self._of_dead_term(finding, keys, edits)
            yield caused(self.item, told, [*edits, *blame.of_subjects(keys)], [told.about, *keys])

    def _of_dead_term(self, finding: Finding, keys: list[str], edits: list[Cause]) -> Finding:
        place = self.words.place(finding.at or self.today.keys.at)
        summary = f"the term {finding.about} matches nothing, in {self.words.title(*keys) or place}"
        fix = f"Correct `{finding.about}` in {place}, or remove it if it is no longer needed."
        if edits and edits[0].heir:
            fix = f"If that is a rename, replace the term with `{edits[0].heir}` in {place}."
            fix += " If not, remove the term."
        fix = " ".join([fix, *finding.notes])
        return replace(finding, summary=summary, notes=(), fix=fix)

    def _loss(self, finding: Finding) -> list[Cause]:
        """What the lock knows of a term that has died."""
        recording, term, at = self.pasts[0].recording, finding.about, self.today.keys.at
        if term.startswith("tag:") and term.removeprefix("tag:") in recording.tags:
            return [Cause(at, f"The last model with `{term}` has lost that tag, or is gone.")]
        if any(id.endswith(f".{term}") for id in recording.known - self.graph.every_id):
            new = self.graph.of_kinds(["model"]) - self.pasts[-1].known
            text, heir = f"`{term}` no longer exists.", ""
            if len(new) == 1:
                heir = self.graph.name(*new)
                text += f" The new model `{heir}` may have taken its place."
            return [Cause(at, text, heir=heir)]
        return []


def _file_of(finding: Finding) -> str:
    return finding.at.file if finding.at else ""
