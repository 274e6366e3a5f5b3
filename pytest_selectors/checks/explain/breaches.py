"""Turns a breach into a finding, with a reason for each of its nodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from pytest_selectors.checks.breach import Breach
from pytest_selectors.checks.explain.reasons import Reasons
from pytest_selectors.checks.lineage import readers
from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.model.command import Status
from pytest_selectors.model.findings import Finding, JobReason, Mark, Offender
from pytest_selectors.model.graph import Ids
from pytest_selectors.resolve import doubts
from pytest_selectors.resolve.resolution import Resolution
from pytest_selectors.spec.model import Names

# Past this many nodes with one cause, only the first few are traced to lines and paths.
MAX_TRACED, TRACED_OF_MANY = 10, 3
MAX_REASON = 250  # characters, past which a reason loses its lines and paths
_ATTACHED = (
    "`tests: attached` wants the members' tests, and no others. If this is intended, set `tests` "
    "to `any`, `none` or a list."
)


class Describer:
    """Words the breaches of one check."""

    def __init__(self, check: ResolvedCheck, verbose: bool, per_job: bool = False) -> None:
        """`per_job` adds each job's own reason to the nodes that are traced."""
        self._per_job = per_job and len(check.subject.entries) > 1
        self._check = check
        self._verbose = verbose
        self._parts = check.subject.parts  # those of the breach at hand
        self._subject = Reasons(check.subject, verbose)
        self._operands = {
            rule: Reasons(operand.whole, verbose) for rule, operand in check.operands.items()
        }

    def finding(self, breach: Breach) -> Finding:
        rule = breach.rule
        self._parts = self._check.subject.parts if breach.parts is None else breach.parts
        self._subject = Reasons(replace(self._check.subject, parts=self._parts), self._verbose)
        own = breach.reasons | {id: why for (id, _), why in reversed(breach.links.items())}
        if breach.parts == [] and breach.place:
            own = dict.fromkeys(breach.missing, f"nothing runs on {breach.place} any more") | own
        elif breach.parts == []:
            own = {id: self._why_nothing_runs(id) for id in breach.missing} | own
        offenders: list[Offender] = []
        sides: dict[Mark, Ids] = {
            "unexpected": breach.unexpected,
            "missing": breach.missing,
            "unbuilt": breach.unbuilt,
        }
        for mark, ids in sides.items():
            for id in sorted(ids & own.keys()):
                offenders.append(Offender(id, self._check.graph.name(id), mark, own[id]))
            offenders += self._offenders(rule, mark, ids.difference(own))
        offenders += self._unknown(breach.unknown)
        notes: tuple[str, ...] = ()
        if rule == "tests" and self._check.tests_rule == "attached":
            notes = (_ATTACHED,)
        unsure = [part for part in self._parts if part.call and not part.is_sure]
        if rule in ("covers", "includes") and any(breach.missing & p.selected for p in unsure):
            notes += (doubts.DECIDE,)
        return Finding(rule, _summary(breach), breach.at, tuple(offenders), notes)

    def _unknown(self, names: Sequence[str]) -> Iterator[Offender]:
        for index, name in enumerate(names):
            is_traced = self._verbose or index < MAX_TRACED
            reason = self._check.graph.why_unknown(name) if is_traced else "is not a known node"
            yield Offender("", name, "missing", reason)

    def _offenders(self, rule: str, mark: Mark, ids: Ids) -> Iterator[Offender]:
        graph = self._check.graph
        if rule == "covers":
            graph = self._check.operands[rule].whole.graph
        for alike in self._groups(rule, ids):
            named = sorted((graph.name(id), id) for id in alike)
            traced = len(named) if self._verbose or len(named) <= MAX_TRACED else TRACED_OF_MANY
            for name, id in named[:traced]:
                reason = self._short_reason(rule, mark, id, brief=False)
                yield Offender(id, name, mark, reason, self._job_reasons(id, brief=False))
            rest = named[traced:]
            if rest:
                shared = self._short_reason(rule, mark, rest[0][1], brief=True)
                per_job = self._job_reasons(rest[0][1], brief=True)
                yield from (Offender(id, name, mark, shared, per_job) for name, id in rest)

    def _job_reasons(self, id: str, brief: bool) -> tuple[JobReason, ...]:
        if not self._per_job:
            return ()
        found = []
        for job, reasons in self._jobs:
            reason = reasons.of(id, brief) if job.parts else "cannot be read, or runs nothing"
            found.append(JobReason(job.short_name, reason, builds=id in job.selected))
        return tuple(found)

    @cached_property
    def _jobs(self) -> list[tuple[Resolution, Reasons]]:
        return [(job, Reasons(job, self._verbose)) for job in self._check.subject.entries]

    def _groups(self, rule: str, ids: Ids) -> list[Ids]:
        """Nodes that share a brief reason."""
        if len(ids) <= MAX_TRACED:
            return [ids]
        dividers = [part.selected for part in self._check.idle_parts]
        if rule in self._operands:
            dividers += self._operands[rule].dividers()
        return self._subject.alike(ids, dividers)

    def _short_reason(self, rule: str, mark: Mark, id: str, brief: bool) -> str:
        reason = self._reason(rule, mark, id, brief)
        if self._verbose or len(reason) <= MAX_REASON:
            return reason
        return self._reason(rule, mark, id, brief=True, is_shared=brief)

    def _reason(
        self, rule: str, mark: Mark, id: str, brief: bool, is_shared: bool | None = None
    ) -> str:
        """`is_shared` says that it must hold for a group, as a brief one does by default."""
        check = self._check
        if rule == "reads":
            is_named = not (brief if is_shared is None else is_shared)
            reader = check.graph.name(self._readers[id]) if is_named else "a selected node"
            return f"is read by {reader}; {self._why_not_built(id, brief)}"
        if rule in self._operands:
            in_operand = self._operands[rule].of(id, brief, with_misses=False)
            if mark == "missing":
                not_built = self._why_not_built(id, brief)
                return not_built if in_operand in not_built else f"{in_operand}; {not_built}"
            return f"{self._subject.of(id, brief, with_misses=False)}; {in_operand}"
        names = getattr(check.expect, rule, None)
        if rule in ("exactly", "tests") and isinstance(names, Names):
            is_listed = id in check.listed(names).ids
            if is_listed and id in check.subject.selected:
                kind = "a test" if id in check.graph.tests else "not a test"
                return f"is {kind}, so it does not belong under `{rule}`"
        if mark == "missing":
            return self._why_not_built(id, brief)
        return self._subject.of(id, brief)

    def _why_not_built(self, id: str, brief: bool) -> str:
        for part in self._parts:
            if id in part.selected:
                flaw = "builds nothing" if part.is_sure else doubts.why_not_sure(part.call)
                return f"`{part.label}` ({part.at}) selects it, but {flaw}"
        return self._why_idle(id) or self._subject.of(id, brief)

    def _why_nothing_runs(self, id: str) -> str:
        if self._check.subject.having(Status.UNREAD):
            return "may be built only by a call that cannot be read"
        return self._why_idle(id) or "no call that could build it runs"

    def _why_idle(self, id: str) -> str:
        for part in self._check.idle_parts:
            if id in part.selected and part.call and (part.call.off or part.terms):
                return (
                    f"`{part.label}` ({part.at}) selects it, but {doubts.why_not_sure(part.call)}"
                )
        return ""

    @cached_property
    def _readers(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for part in reversed(self._check.subject.parts):
            found |= readers(part.project.graph, part.selected)
        return found


def _summary(breach: Breach) -> str:
    if breach.summary:
        return breach.summary.replace(
            "{count}", str(len(breach.unexpected | breach.missing | breach.unbuilt))
        )
    if breach.rule == "locked":
        moves = {
            "newly selected": len(breach.unexpected),
            "no longer selected": len(breach.missing),
        }
        text = ", ".join(f"{count} {word}" for word, count in moves.items() if count)
        return f"{text} on {breach.place}" if breach.place else text
    counts = {
        "unexpected": len(breach.unexpected),
        "missing": len(breach.missing),
        "unknown": len(breach.unknown),
    }
    text = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    return text if breach.rule == "exactly" else f"{breach.rule}: {text}"
