"""What a job reads is built too."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from pytest_selectors.checks import timing
from pytest_selectors.checks.guard.builders import regular_parts
from pytest_selectors.checks.guard.rules.base import Gaps, GuardRule, counted
from pytest_selectors.checks.lineage import readers
from pytest_selectors.jobs import waits
from pytest_selectors.model.findings import Finding, Offender
from pytest_selectors.model.recording import RecordedGap
from pytest_selectors.report.text import plural
from pytest_selectors.resolve.resolution import union

_EAGER = (
    "A test runs as soon as one of its models is selected. Build the other too, or leave the test "
    "out, as dbt's `--indirect-selection cautious` does."
)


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
    def _cadence(self) -> timing.Cadence:
        jobs = [job for job in self.builders.jobs if job.is_scheduled]
        return timing.Cadence([part for job in jobs for part in job.resolution.parts], False)

    @cached_property
    def _left_behind(self) -> dict[RecordedGap, tuple[str, str]]:
        """Models that a job tests against their own input, which it rebuilds more often.

        Each with that test and that input.
        """
        graph, cadence, found = self.graph, self._cadence, {}
        for job in [job for job in self.builders.jobs if job.is_scheduled]:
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
                when = self._cadence.in_words(gap.about)
                reason = f"{when}, yet {job} rebuilds its input {rebuilt} and runs the test {test}"
                nodes.append(Offender(gap.about, self.graph.name(gap.about), "unbuilt", reason))
        if nodes:
            summary = f"a job tests {plural(len(nodes), 'model')} that it does not build"
            cause = "That test compares new rows with old ones, so it may fail for no fault."
            yield Finding(self.name, summary, offenders=tuple(nodes), notes=(cause, _EAGER))

    def _of_unbuilt(self, gaps: Gaps) -> Finding:
        reasons: dict[str, str] = {}
        for gap in gaps:
            reader, place = self._unbuilt[gap], self.today.item_of(gap.subject)
            kind = "the test " if reader in self.graph.tests else ""
            reasons.setdefault(gap.about, f"is read by {kind}{self.graph.name(reader)}, in {place}")
        nodes = [Offender(id, self.graph.name(id), "unbuilt", why) for id, why in reasons.items()]
        summary = f"{counted(frozenset(reasons), 'node')} read, but {self.builders.nowhere}"
        notes = ["Whatever reads such a node sees an old copy, or fails if there is none."]
        if any(self._unbuilt[gap] in self.graph.tests for gap in gaps):
            notes.append(_EAGER)
        return Finding(self.name, summary, offenders=tuple(nodes), notes=tuple(notes))
