"""What the page's data says once: nodes, texts and jobs. The rest of it gives their positions."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from msgspec import Struct

from pytest_selectors.model.findings import JobFacts, JobReason, NodeFacts
from pytest_selectors.report.record import RunRecord

T = TypeVar("T", bound=Hashable)


class Table(Generic[T]):
    """Holds each value once."""

    def __init__(self) -> None:
        self._positions: dict[T, int] = {}

    def position(self, value: T) -> int:
        return self._positions.setdefault(value, len(self._positions))

    def values(self) -> list[T]:
        return list(self._positions)


class PageNode(Struct, frozen=True, array_like=True):
    """A node as one graph has it. Its `key` is the same in every graph."""

    key: int
    name: str
    kind: str
    built_as: str
    tags: tuple[str, ...]
    file: str


class PageJob(Struct, frozen=True):
    """A job or a plain selection."""

    name: str
    label: str
    at: str
    is_job: bool
    schedule: str
    definition: tuple[str, ...]
    targets: tuple[str, ...]
    problem: str
    members: tuple[int, ...]  # keys
    reasons: tuple[int, ...]  # a text for each member, or none at all


class PageTables:
    """Fills as the page's data is made."""

    def __init__(self, run: RunRecord) -> None:
        self._run = run
        self.keys: Table[str] = Table()
        self.texts: Table[str] = Table()
        self.nodes: Table[PageNode] = Table()
        self.jobs: Table[PageJob] = Table()
        self.job_reasons: Table[tuple[tuple[int, int, bool], ...]] = Table()

    def node(self, id: str, node: NodeFacts, built_as: str = "") -> int:
        built_as = built_as or node.materialized or node.kind
        key = self.keys.position(id)
        return self.nodes.position(
            PageNode(key, node.name, node.kind, built_as, node.tags, node.file)
        )

    def job(self, job: JobFacts) -> int:
        ids = sorted(set[str]().union(*job.members.values()))
        reasons = []
        if job.reasons:
            reasons = [self.texts.position(job.reasons.get(id, "")) for id in ids]
        targets = []
        for fingerprint in job.members:
            graph = self._run.graphs.get(fingerprint)
            if graph and graph.target and graph.target not in targets:
                targets.append(graph.target)
        listed = PageJob(
            name=job.name,
            label=job.label,
            at=self._run.place(job.at) if job.at else "",
            is_job=job.is_job,
            schedule=job.schedule,
            definition=job.definition,
            targets=tuple(targets),
            problem=job.problem,
            members=tuple(map(self.keys.position, ids)),
            reasons=tuple(reasons),
        )
        return self.jobs.position(listed)

    def per_job(self, reasons: Iterable[JobReason]) -> int:
        lines = []
        for one in reasons:
            lines.append(
                (self.texts.position(one.job), self.texts.position(one.reason), one.builds)
            )
        return self.job_reasons.position(tuple(lines))
