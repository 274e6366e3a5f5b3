"""A job's steps run in the order that their nodes need."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from pytest_selectors.checks import timing
from pytest_selectors.checks.baseline import short_digest
from pytest_selectors.checks.guard.rules.base import Gaps, GuardRule
from pytest_selectors.model.findings import Finding, Offender
from pytest_selectors.model.recording import RecordedGap


class InOrderRule(GuardRule):
    """As `in_order`. Where an order is not known, the gap is that pair of steps."""

    name = "in_order"
    requires = "No step reads what only a later or a parallel step builds."
    follows_refs = True

    @cached_property
    def _disorders(self) -> dict[RecordedGap, list[timing.Disorder]]:
        jobs = {job.resolution.label: job for job in self.builders.jobs}
        parts = [part for job in jobs.values() for part in job.resolution.parts]
        found: dict[RecordedGap, list[timing.Disorder]] = {}
        for disorder in timing.disorders(parts):
            job, about = jobs[disorder.job], disorder.node
            if disorder.unordered:
                about = f"order not known {short_digest(disorder.unordered)}"
            if self.today.left_out.isdisjoint((disorder.node, disorder.reader)):
                found.setdefault(RecordedGap(self.name, about, job.key), []).append(disorder)
        return found

    def gaps(self) -> Gaps:
        return list(self._disorders)

    def findings(self, gaps: Gaps, verbose: bool) -> Iterator[Finding]:
        for key in dict.fromkeys(gap.subject for gap in gaps):
            disorders = [one for gap in gaps if gap.subject == key for one in self._disorders[gap]]
            reasons = {one.node: one.reason for one in disorders}
            nodes = [Offender(id, self.graph.name(id), "unbuilt", reasons[id]) for id in reasons]
            is_known = any(not one.unordered for one in disorders)
            how = "out of order" if is_known else "in steps whose order cannot be read"
            yield Finding(
                self.name,
                f"{self.words.title(key)} builds {self.words.counted(reasons)} {how}",
                next(filter(None, (one.call.at for one in disorders)), None),
                tuple(nodes),
                risk="A step may read the rows of the run before, or clash with another step.",
                fix="Make one step wait for the other, or select both in one command.",
            )
