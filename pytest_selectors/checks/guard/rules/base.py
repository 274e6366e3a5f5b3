"""What every rule of the guard has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar

from msgspec.structs import replace

from pytest_selectors.checks.breach import Breach
from pytest_selectors.checks.guard.blame import Blame
from pytest_selectors.checks.guard.builders import Builders
from pytest_selectors.checks.guard.drift import check_of
from pytest_selectors.checks.guard.faults import Fault, caused
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.checks.guard.words import agreeing
from pytest_selectors.model.command import Status
from pytest_selectors.model.findings import Finding, Offender
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.model.recording import RecordedGap
from pytest_selectors.resolve.resolution import Resolution

Gaps = Sequence[RecordedGap]


class GuardRule(ABC):
    """`pasts` has the lock and then any base commit. It is empty for what is to be recorded."""

    name: ClassVar[str]
    requires: ClassVar[str]
    is_optional: ClassVar[bool] = False  # it has no new gap on the day that it comes to apply
    follows_refs: ClassVar[bool] = False  # a new ref can break it

    def __init__(self, today: Today, builders: Builders, pasts: Sequence[Past]) -> None:
        self.today = today
        self.graph = today.graph
        self.words = today.words
        self.item = f"rule[{self.name}]"
        self.builders = builders
        self.pasts = pasts

    def applies(self) -> bool:
        return True

    @abstractmethod
    def gaps(self) -> Gaps: ...

    @abstractmethod
    def findings(self, gaps: Gaps, verbose: bool) -> Iterator[Finding]: ...

    def faults(
        self, gaps: Gaps, drifts: list[Fault], blame: Blame, verbose: bool
    ) -> Iterator[Fault]:
        """The findings for new gaps, each with what the change did to its nodes and jobs."""
        keys = frozenset(word for gap in gaps for word in (gap.about, gap.subject) if word)
        for finding in self.findings(gaps, verbose):
            ids = frozenset(node.id for node in finding.offenders) & self.graph.every_id
            # A job or selector that has lost or gained the same nodes knows the cause best.
            drift = next((other for other in drifts if other.concerns & ids), None)
            if drift:
                fix = finding.fix and f"If you keep the change, do this first: {finding.fix}"
                told = replace(finding, causes=drift.finding.causes, fix=fix)
                yield Fault(self.item, told, keys, drift.blamed)
                continue
            parts = self.builders.together.parts
            causes = blame.of_nodes(ids | self._readers(gaps), parts, self.follows_refs)
            if causes and causes[0].undo.startswith("Undo"):
                finding = replace(
                    finding, fix=f"{causes[0].undo} Or keep it, and do this: {finding.fix}"
                )
            fault = caused(self.item, finding, [*causes, *blame.of_subjects(keys)], keys)
            yield replace(fault, blamed=fault.blamed or (blame.line_of(min(ids)) if ids else None))

    def _readers(self, gaps: Gaps) -> Ids:
        return NOTHING

    def is_known(self, gap: RecordedGap, known: frozenset[RecordedGap]) -> bool:
        return gap in known

    def _of_nodes(self, ids: Ids, subject: str = "") -> list[RecordedGap]:
        return [RecordedGap(self.name, id, subject) for id in sorted(ids - self.today.left_out)]

    def _orphaned(self, ids: Ids) -> dict[str, str]:
        """The nodes whose job no longer counts, for which no other job's terms are to blame."""
        reasons: dict[str, str] = {}
        now = {subject.key: subject for subject in self.today.subjects}
        for past in self.pasts[:1]:
            for key, before in (past.subjects | past.gone).items():
                job = now.get(key)
                if not before.schedule or not key.startswith("job"):
                    continue
                if job and job.is_scheduled and not job.resolution.having(Status.UNREAD):
                    continue
                fate = "is gone" if not job else "has no schedule now"
                fate = "has a command that cannot be read" if job and job.is_scheduled else fate
                reason = f"was in {self.words.title(key)}, which {fate}"
                reasons |= dict.fromkeys(ids & past.members(before), reason)
        return reasons

    def _not_taken(self, ids: Ids, verbose: bool, by: Resolution) -> tuple[Offender, ...]:
        """Each with the reason that the jobs leave it out."""
        from pytest_selectors.checks.explain.breaches import Describer

        breach = Breach(self.name, missing=ids, parts=None if by.parts else [])
        breach = replace(breach, reasons=self._orphaned(ids))
        return Describer(check_of(by, self.today), verbose).finding(breach).offenders

    def _advice_to_add(self, ids: Ids) -> str:
        lost_by = [
            key
            for past in self.pasts
            for key, then in past.subjects.items()
            if ids & past.members(then)
        ]
        return self.builders.advice_to_add(ids, lost_by)

    def _are(self, ids: Collection[str]) -> str:
        return f"{self.words.counted(ids)} {agreeing(ids, 'is', 'are')}"
