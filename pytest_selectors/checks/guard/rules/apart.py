"""Jobs that shared no node still share none."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

from pytest_selectors.checks.guard.builders import regular_parts
from pytest_selectors.checks.guard.rules.base import Gaps, GuardRule, counted
from pytest_selectors.checks.guard.subjects import GuardedSubject
from pytest_selectors.model.findings import Finding, Offender
from pytest_selectors.model.recording import RecordedGap
from pytest_selectors.resolve.resolution import union


class ApartRule(GuardRule):
    """As `overlap`. The lock's nodes show which jobs were apart, so it has no gaps of its own."""

    name = "apart"
    requires = "Two scheduled jobs that shared no node still share none."

    @cached_property
    def _shared(self) -> dict[RecordedGap, tuple[GuardedSubject, GuardedSubject]]:
        found: dict[RecordedGap, tuple[GuardedSubject, GuardedSubject]] = {}
        scheduled = [job for job in self.builders.jobs if job.is_scheduled]
        members = {job: union(regular_parts(job)) - self.graph.tests for job in scheduled}
        for one, other in combinations(scheduled, 2):
            shared = members[one] & members[other]
            if shared and self._were_apart(one, other):
                shared = frozenset(id for id in shared if not self._only_follows(id, one, other))
                found |= dict.fromkeys(self._of_nodes(shared, one.key), (one, other))
        return found

    def gaps(self) -> Gaps:
        return list(self._shared)

    def findings(self, gaps: Gaps, verbose: bool) -> Iterator[Finding]:
        from pytest_selectors.checks.explain.reasons import Reasons

        nodes = {}
        for gap in gaps:
            reasons = []
            for job in self._shared[gap]:
                why = Reasons(job.resolution, verbose).of(gap.about, len(gaps) > 10, False)
                reasons.append(f"{job.name}: {why}")
            name = self.graph.name(gap.about)
            nodes[name] = Offender(gap.about, name, "unexpected", "; ".join(reasons))
        summary = f"{counted(frozenset(nodes), 'node')} now in two scheduled jobs that shared none"
        note = "Both jobs now build such a node, perhaps at once. Exclude it from one of them."
        yield Finding(self.name, summary, offenders=tuple(nodes.values()), notes=(note,))

    def _were_apart(self, one: GuardedSubject, other: GuardedSubject) -> bool:
        for past in self.pasts:
            if one.key in past.subjects and other.key in past.subjects:
                first, second = past.subjects[one.key], past.subjects[other.key]
                shared = (past.members(first) & past.members(second)) - self.graph.tests
                shared = shared.intersection(self.graph.nodes)
                is_apart = all(self._only_follows(id, one, other) for id in shared)
                return bool(first.schedule and second.schedule and is_apart)
        return False

    def _only_follows(self, id: str, *jobs: GuardedSubject) -> bool:
        """Whether it is a view that one of the jobs takes only as it follows a ref."""
        for job in jobs if self.graph.nodes[id].is_view else ():
            parts = [part for part in job.resolution.parts if id in part.selected]
            terms = [(part, term) for part in parts for term in part.terms]
            is_matched = any(id in part.project.matches(term, part.query) for part, term in terms)
            if not is_matched and any(term.has_operators for _, term in terms):
                return True
        return False
