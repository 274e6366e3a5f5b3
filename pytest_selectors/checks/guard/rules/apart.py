"""Jobs that shared no node still share none."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

from pytest_selectors.checks.guard.builders import regular_parts
from pytest_selectors.checks.guard.rules.base import Gaps, GuardRule
from pytest_selectors.checks.guard.subject_edits import when
from pytest_selectors.checks.guard.subjects import GuardedSubject
from pytest_selectors.model.findings import Finding, Offender
from pytest_selectors.model.recording import RecordedGap
from pytest_selectors.resolve.resolution import union


class ApartRule(GuardRule):
    """As `overlap`. The lock's nodes show which jobs were apart, so it has no gaps of its own."""

    name = "apart"
    requires = "Two scheduled jobs that shared no node still share none."
    follows_refs = True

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
        from pytest_selectors.checks.explain.terms import Explainer

        for one, other in dict.fromkeys(self._shared[gap] for gap in gaps):
            ids = [gap.about for gap in gaps if self._shared[gap] == (one, other)]
            nodes = []
            for id in ids:
                why = []
                for job in one, other:
                    part = next(part for part in job.resolution.parts if id in part.selected)
                    why.append(f"`{job.name}` ({Explainer(part, verbose).reason(id, True, False)})")
                nodes.append(
                    Offender(id, self.graph.name(id), "unexpected", f"is in {' and in '.join(why)}")
                )
            yield Finding(
                self.name,
                f"{self.words.title(one.key, other.key)} now overlap in {self.words.counted(ids)}",
                offenders=tuple(nodes),
                notes=tuple(
                    f"The job `{job.name}` ({self.words.place(job.at)}) {when(job)}."
                    for job in (one, other)
                ),
                risk="The work is now done twice, and can fail if the two jobs run at once.",
                fix=f"Exclude {self.words.these(ids)} from one of the two jobs.",
            )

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
