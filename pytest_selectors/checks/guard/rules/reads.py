"""What a job reads is built too."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from pytest_selectors.checks import timing
from pytest_selectors.checks.guard.builders import regular_parts
from pytest_selectors.checks.guard.rules.base import Gaps, GuardRule
from pytest_selectors.checks.guard.subjects import GuardedSubject
from pytest_selectors.checks.lineage import readers
from pytest_selectors.jobs import waits
from pytest_selectors.model.findings import Finding, Offender
from pytest_selectors.model.graph import Ids
from pytest_selectors.model.recording import RecordedGap
from pytest_selectors.resolve.resolution import union

_CAUTIOUS = (
    " Or add `--indirect-selection cautious` to the command, so that dbt skips a test unless all "
    "its models are selected."
)


class ReadsRule(GuardRule):
    """As `reads`, where a deploy on merge builds its nodes too."""

    name = "reads"
    requires = "What a job's models and tests read is built by some job."
    follows_refs = True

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
        for job in self.builders.jobs:
            own = [gap for gap in gaps if gap.subject == job.key and gap not in self._unbuilt]
            if own:
                yield self._of_left_behind(own, job)

    def _readers(self, gaps: Gaps) -> Ids:
        return frozenset(self._unbuilt.get(gap) or self._left_behind[gap][0] for gap in gaps)

    def _of_left_behind(self, gaps: Gaps, job: GuardedSubject) -> Finding:
        words, nodes = self.words, []
        for gap in gaps:
            test, parent = map(self.graph.name, self._left_behind[gap])
            age = waits.duration_in_words(self._cadence.wait(gap.about))
            reason = (
                f"can be {age} old, while this job rebuilds its input `{parent}`. "
                f"The test `{test}` compares the two"
            )
            nodes.append(Offender(gap.about, self.graph.name(gap.about), "unbuilt", reason))
        tests, ids = self._readers(gaps), [gap.about for gap in gaps]
        at = next(part.at for part in job.resolution.parts if part.selected & tests) or job.at
        stale = "a model" if len(ids) == 1 else f"{len(ids)} models"
        summary = f"{words.title(job.key)} tests fresh rows against {stale} that it does not build"
        risk = "The test can fail the job when nothing is wrong with the data."
        fix = (
            f"Add {words.named(ids)} to the job's selection ({words.place(at)}), which keeps "
            f"the test.{self._cautious}"
        )
        return Finding(self.name, summary, at, tuple(nodes), risk=risk, fix=fix)

    def _of_unbuilt(self, gaps: Gaps) -> Finding:
        reasons: dict[str, str] = {}
        for gap in gaps:
            reader, title = self.words.named([self._unbuilt[gap]]), self.words.title(gap.subject)
            reasons.setdefault(gap.about, f"is read by {reader}, which is in {title}")
        nodes = [Offender(id, self.graph.name(id), "unbuilt", why) for id, why in reasons.items()]
        summary = f"{self._are(reasons)} {self.builders.nowhere}, yet read by something that runs"
        risk = "What reads an unbuilt model gets an old copy of it, or fails if there is none."
        fix = self._advice_to_add(frozenset(reasons))
        if self._readers(gaps) <= self.graph.tests and gaps[0].subject.startswith("job"):
            fix += self._cautious
        return Finding(self.name, summary, offenders=tuple(nodes), risk=risk, fix=fix)

    @property
    def _cautious(self) -> str:
        return _CAUTIOUS if self.today.project.has_set_algebra else ""
