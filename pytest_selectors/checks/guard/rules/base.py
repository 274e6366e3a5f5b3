"""What every rule of the guard has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from msgspec.structs import replace

from pytest_selectors.checks.breach import Breach
from pytest_selectors.checks.guard.builders import Builders
from pytest_selectors.checks.guard.drift import check_of
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.model.command import Status
from pytest_selectors.model.findings import Finding
from pytest_selectors.model.graph import Ids
from pytest_selectors.model.recording import RecordedGap
from pytest_selectors.report.text import plural
from pytest_selectors.resolve.resolution import Resolution

Gaps = Sequence[RecordedGap]


class GuardRule(ABC):
    """`pasts` has the lock and then any base commit. It is empty for what is to be recorded."""

    name: ClassVar[str]
    requires: ClassVar[str]
    is_optional: ClassVar[bool] = False  # it has no new gap on the day that it comes to apply

    def __init__(self, today: Today, builders: Builders, pasts: Sequence[Past]) -> None:
        self.today = today
        self.graph = today.graph
        self.builders = builders
        self.pasts = pasts

    def applies(self) -> bool:
        return True

    @abstractmethod
    def gaps(self) -> Gaps: ...

    @abstractmethod
    def findings(self, gaps: Gaps, verbose: bool) -> Iterator[Finding]: ...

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
                fate = "has a call that cannot be read" if job and job.is_scheduled else fate
                reason = f"was in {self.today.item_of(key)}, which {fate}"
                reasons |= dict.fromkeys(ids & past.members(before), reason)
        return reasons

    def _not_taken(self, ids: Ids, summary: str, verbose: bool, by: Resolution) -> Finding:
        """With the reason that the nearest of the jobs leaves each node out."""
        from pytest_selectors.checks.explain.breaches import Describer

        breach = Breach(self.name, summary, missing=ids, parts=None if by.parts else [])
        breach = replace(breach, reasons=self._orphaned(ids))
        return Describer(check_of(by, self.today), verbose).finding(breach)


def counted(ids: Ids, noun: str) -> str:
    return f"{plural(len(ids), noun)} {'is' if len(ids) == 1 else 'are'}"
