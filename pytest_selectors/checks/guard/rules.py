"""The guard's rules. Each lists today's gaps, and only one that the lock lacks fails."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import ClassVar

from msgspec.structs import replace

from pytest_selectors.checks import timing
from pytest_selectors.checks.audits import tags
from pytest_selectors.checks.baseline import short_digest
from pytest_selectors.checks.breach import Breach
from pytest_selectors.checks.guard.builders import Builders, regular_parts
from pytest_selectors.checks.guard.drift import check_of
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.subjects import GuardedSubject, Today
from pytest_selectors.checks.lineage import readers
from pytest_selectors.jobs import waits
from pytest_selectors.jobs.schedule import Event
from pytest_selectors.model.command import Status
from pytest_selectors.model.findings import Finding, Offender
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.model.recording import RecordedGap
from pytest_selectors.report.text import plural, some_of
from pytest_selectors.resolve.resolution import Resolution, union

Gaps = Sequence[RecordedGap]
_EAGER = (
    "A test runs as soon as one of its models is selected. Build the other too, or leave the test "
    "out, as dbt's `--indirect-selection cautious` does."
)
_DEAD = "Such a term selects or excludes nothing, and the run still succeeds. Correct or remove it."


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


class BuiltRule(GuardRule):
    """As `covers`, for all that holds rows."""

    name = "built"
    requires = "Each table, incremental model and snapshot is in a scheduled job."
    is_optional = True

    def applies(self) -> bool:
        return bool(self.builders.regular)

    def gaps(self) -> Gaps:
        return self._of_nodes(self.builders.stored - self.builders.taken) if self.applies() else []

    def findings(self, gaps: Gaps, verbose: bool) -> Iterator[Finding]:
        ids = frozenset(gap.about for gap in gaps)
        summary = f"{_counted(ids, 'table')} {self.builders.nowhere}"
        notes = ["Nothing brings the rows of such a table up to date."]
        for job in self.builders.jobs:
            names = sorted(map(self.graph.name, ids & job.resolution.selected))
            if names and job in self.builders.on_merge:
                notes.append(f"The job {job.name} may build {some_of(names)}, but only on a merge.")
        finding = self._not_taken(ids, summary, verbose, self.builders.together)
        yield replace(finding, notes=tuple(notes))


class ReadsRule(GuardRule):
    """As `reads`, where a deploy on merge builds its nodes too."""

    name = "reads"
    requires = "What a job's models and tests read is built by some job."

    @cached_property
    def _unbuilt(self) -> dict[RecordedGap, str]:
        """Each with a node that reads it."""
        built = self.builders.taken
        for job in self.builders.on_merge:
            built |= union([part for part in job.resolution.parts if part.executes])
        found = {}
        for subject in dict.fromkeys([*self.builders.regular, *self.builders.on_merge]):
            for part in regular_parts(subject):
                read = readers(part.project.graph, part.selected - self.today.left_out)
                for gap in self._of_nodes(frozenset(read) - built, subject.key):
                    found[gap] = read[gap.about]
        return found

    @cached_property
    def _left_behind(self) -> dict[RecordedGap, tuple[str, str]]:
        """Models that a job tests against their own input, which it rebuilds more often.

        Each with that test and that input.
        """
        jobs = [job for job in self.builders.jobs if job.is_scheduled]
        cadence = timing.Cadence([part for job in jobs for part in job.resolution.parts], False)
        graph, found = self.graph, {}
        for job in jobs:
            taken = union(regular_parts(job)) - self.today.left_out
            wait = waits.longest_wait(filter(None, [job.resolution.schedule])) or timing.NEVER
            for test in sorted(taken & graph.tests):
                built = taken.intersection(graph.parents[test])
                for other in set(graph.parents[test]) - taken - graph.idle if built else ():
                    inputs = built.intersection(graph.ancestors([other]))
                    if inputs and wait < cadence.wait(other) < timing.NEVER:
                        found[RecordedGap(self.name, other, job.key)] = test, min(inputs)
        return found

    def gaps(self) -> Gaps:
        return [*self._unbuilt, *self._left_behind]

    def findings(self, gaps: Gaps, verbose: bool) -> Iterator[Finding]:
        unbuilt = [gap for gap in gaps if gap in self._unbuilt]
        if unbuilt:
            yield self._of_unbuilt(unbuilt)
        nodes = []
        for gap in gaps:
            if gap in self._left_behind:
                test, rebuilt = map(self.graph.name, self._left_behind[gap])
                job = self.today.item_of(gap.subject)
                reason = f"reads {rebuilt}. {job} rebuilds only that, and then runs the test {test}"
                nodes.append(Offender(gap.about, self.graph.name(gap.about), "unbuilt", reason))
        if nodes:
            summary = f"a job tests {plural(len(nodes), 'model')} that it does not build"
            cause = "Other jobs build such a model less often, so the test compares new with old."
            yield Finding(self.name, summary, offenders=tuple(nodes), notes=(cause, _EAGER))

    def _of_unbuilt(self, gaps: Gaps) -> Finding:
        reasons: dict[str, str] = {}
        for gap in gaps:
            reader, place = self._unbuilt[gap], self.today.item_of(gap.subject)
            kind = "the test " if reader in self.graph.tests else ""
            reasons.setdefault(gap.about, f"is read by {kind}{self.graph.name(reader)}, in {place}")
        nodes = [Offender(id, self.graph.name(id), "unbuilt", why) for id, why in reasons.items()]
        summary = f"{_counted(frozenset(reasons), 'node')} read, but {self.builders.nowhere}"
        notes = ["Whatever reads such a node sees an old copy, or fails if there is none."]
        if any(self._unbuilt[gap] in self.graph.tests for gap in gaps):
            notes.append(_EAGER)
        return Finding(self.name, summary, offenders=tuple(nodes), notes=tuple(notes))


class TestedRule(GuardRule):
    """As `covers`, for tests. A model none of whose tests runs is one gap."""

    name = "tested"
    requires = "Each test of a built model is run on a schedule."
    is_optional = True

    @cached_property
    def _due(self) -> Ids:
        graph, taken = self.graph, self.builders.taken
        due = set()
        for id in graph.tests_of(taken - graph.tests - graph.idle) - graph.idle:
            node = graph.nodes[id]
            if node.kind != "unit_test" and all(
                p in taken or p in graph.idle for p in node.parents
            ):
                due.add(id)
        return frozenset(due) - self.today.left_out

    def applies(self) -> bool:
        return len(self._due & self.builders.taken) * 2 > len(self._due)

    def gaps(self) -> Gaps:
        unrun = self._due - self.builders.taken
        tested = {self._model_of(id) for id in self._due - unrun}
        about = {id if self._model_of(id) in tested else self._model_of(id) for id in unrun}
        return self._of_nodes(frozenset(about))

    def is_known(self, gap: RecordedGap, known: frozenset[RecordedGap]) -> bool:
        if gap in known:
            return True
        if gap.about in self.graph.tests:
            return RecordedGap(self.name, self._model_of(gap.about)) in known
        return all(RecordedGap(self.name, id) in known for id in self._tests_of([gap]))

    def findings(self, gaps: Gaps, verbose: bool) -> Iterator[Finding]:
        ids = self._tests_of(gaps)
        summary = f"{_counted(ids, 'test')} {self.builders.nowhere}"
        nodes = []
        for id in sorted(ids):
            parents = set(self.graph.nodes[id].parents)
            job = next(one for one in self.builders.regular if parents & one.resolution.selected)
            model = self.graph.name(min(parents & job.resolution.selected))
            reason = f"tests {model}, which {self.today.item_of(job.key)} builds without this test"
            nodes.append(Offender(id, self.graph.name(id), "missing", reason))
        yield Finding(self.name, summary, offenders=tuple(nodes))

    def _tests_of(self, gaps: Gaps) -> Ids:
        about = {gap.about for gap in gaps}
        unrun = self._due - self.builders.taken
        return frozenset(id for id in unrun if id in about or self._model_of(id) in about)

    def _model_of(self, test: str) -> str:
        return min(self.graph.nodes[test].parents)


class FreshRule(GuardRule):
    """As `covers`, for sources."""

    name = "fresh"
    requires = "Each source with a freshness threshold is checked."
    is_optional = True

    @cached_property
    def _checks(self) -> Resolution:
        parts = []
        for job in self.builders.jobs:
            if job.job and job.job.events != {Event.REVIEW}:
                parts += [part for part in job.resolution.parts if "freshness" in part.query.verb]
        return Resolution("the freshness checks", None, parts)

    def applies(self) -> bool:
        return bool(self._checks.parts)

    def gaps(self) -> Gaps:
        projects = self._checks.projects or [self.today.project]
        sources = NOTHING.union(*(project.sources_with_thresholds() for project in projects))
        return self._of_nodes(sources - self._checks.selected)

    def findings(self, gaps: Gaps, verbose: bool) -> Iterator[Finding]:
        ids = frozenset(gap.about for gap in gaps)
        summary = "{count} with a freshness threshold that no job checks"
        finding = self._not_taken(ids, summary, verbose, self._checks)
        note = "Only `dbt source freshness` checks a threshold. `dbt build` does not."
        yield replace(finding, notes=(note,))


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
        summary = f"{len(nodes)} now in two scheduled jobs that shared no node"
        yield Finding(self.name, summary, offenders=tuple(nodes.values()))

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


class InOrderRule(GuardRule):
    """As `in_order`. Where an order is not known, the gap holds a digest of the commands."""

    name = "in_order"
    requires = "No step reads what only a later or a parallel step builds."

    @cached_property
    def _disorders(self) -> dict[RecordedGap, list[timing.Disorder]]:
        jobs = {job.resolution.label: job for job in self.builders.jobs}
        parts = [part for job in jobs.values() for part in job.resolution.parts]
        found: dict[RecordedGap, list[timing.Disorder]] = {}
        for disorder in timing.disorders(parts):
            job, about = jobs[disorder.job], disorder.node
            if disorder.is_unknown:
                about = f"order not known {short_digest(repr(job.facts.runs))}"
            if self.today.left_out.isdisjoint((disorder.node, disorder.reader)):
                found.setdefault(RecordedGap(self.name, about, job.key), []).append(disorder)
        return found

    def gaps(self) -> Gaps:
        return list(self._disorders)

    def findings(self, gaps: Gaps, verbose: bool) -> Iterator[Finding]:
        for key in dict.fromkeys(gap.subject for gap in gaps):
            nodes, at = {}, None
            for gap in gaps:
                for one in self._disorders[gap] if gap.subject == key else ():
                    nodes[one.node] = Offender(
                        one.node, self.graph.name(one.node), "unbuilt", one.reason
                    )
                    at = at or one.call.at
            summary = f"{len(nodes)} built out of order in {self.today.item_of(key)}"
            yield Finding(self.name, summary, at, tuple(nodes.values()))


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
            found.setdefault(RecordedGap(self.name, about, key), finding)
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


RULES: dict[str, type[GuardRule]] = {
    rule.name: rule
    for rule in (SyntaxRule, BuiltRule, ReadsRule, TestedRule, FreshRule, ApartRule, InOrderRule)
}


def _counted(ids: Ids, noun: str) -> str:
    return f"{plural(len(ids), noun)} {'is' if len(ids) == 1 else 'are'}"


def rules_of(today: Today, pasts: Sequence[Past]) -> list[GuardRule]:
    builders = Builders(today, pasts[0].recording.tags if pasts else None)
    return [
        rule(today, builders, pasts) for name, rule in RULES.items() if name not in today.keys.skip
    ]
