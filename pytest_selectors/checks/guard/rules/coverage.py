"""Every table is built, every test is run, and every threshold is checked."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property

from pytest_selectors.checks.guard.rules.base import Gaps, GuardRule
from pytest_selectors.checks.guard.words import agreeing, listed, sentence
from pytest_selectors.jobs.cron import seconds_in
from pytest_selectors.jobs.schedule import Event
from pytest_selectors.model.findings import Finding, Offender
from pytest_selectors.model.graph import NOTHING, TEST_KINDS, Ids
from pytest_selectors.model.recording import RecordedGap
from pytest_selectors.report.text import plural, some_of
from pytest_selectors.resolve.resolution import Resolution

MAX_LISTED = 3  # tests of jobs that run none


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
        builders = self.builders
        summary = f"{plural(len(ids), 'table')} {agreeing(ids, 'is', 'are')} {builders.nowhere}"
        risk = "A table is only as new as its last build, so it goes stale with no error."
        notes = []
        stand_ins = [one.key for one in builders.regular if not one.job]
        if stand_ins:
            assumed = f"production is assumed to run {self.words.title(*stand_ins)}"
            notes.append(f"This repository shows no scheduled build, so {assumed}.")
        fix = self._advice_to_add(ids)
        for job in builders.jobs:
            title, taken = self.words.title(job.key), ids & job.resolution.selected
            names = listed(sorted(map(self.graph.name, taken)))
            if taken and job.runs_on_merge:
                notes.append(sentence(f"{title} may build {names}, but only on a merge"))
            elif not job.is_scheduled and job.resolution.sure & ids:
                notes.append(sentence(f"{title} builds {names}, but has no schedule"))
                fix = f"If it is enough to start {title} by hand, accept this. If not, give it a "
                fix += f"schedule ({self.words.place(job.at)})."
        nodes = self._not_taken(ids, verbose, builders.together)
        yield Finding(self.name, summary, None, nodes, tuple(notes), risk=risk, fix=fix)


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
        words, nodes, parts, notes = self.words, [], {}, []
        # The job that runs most often is the best place for a test.
        jobs = sorted(self.builders.regular, key=lambda job: seconds_in(job.facts.wait) or math.inf)
        for id in sorted(ids):
            parents = set(self.graph.nodes[id].parents)
            job = next(one for one in jobs if parents & one.resolution.selected)
            part = next(part for part in job.resolution.parts if parents & part.selected)
            model = self.graph.name(min(parents & part.selected))
            parts[part] = f"{words.title(job.key)} ({words.place(part.at or job.at)})"
            reason = f"tests `{model}`, which `{job.name}` builds with `{part.label}`"
            reason += ". No command of that job selects this test"
            nodes.append(Offender(id, self.graph.name(id), "missing", reason))
        for job in self.builders.jobs:
            if ids <= job.resolution.sure and not job.is_scheduled:
                notes.append(f"The job `{job.name}` runs {agreeing(ids)}, but has no schedule.")
        has_none = all(part.query.kinds.isdisjoint(TEST_KINDS) for part in parts)
        where = some_of(list(dict.fromkeys(parts.values())))
        fix = f"Add a step that runs {words.these(ids)} to {where}."
        fix += " One scheduled job is enough." * (len(parts) == 1)
        yield Finding(
            self.name,
            f"{self._are(ids)} {self.builders.nowhere}",
            offenders=tuple(nodes),
            notes=tuple(notes),
            risk="The models are built on a schedule, and these tests do not check the new rows.",
            fix=fix,
            is_brief=has_none and len(ids) > MAX_LISTED,
        )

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
        yield Finding(
            self.name,
            f"no job checks the freshness threshold of {self.words.counted(ids)}",
            offenders=self._not_taken(ids, verbose, self._checks),
            risk="Late data raises no alarm, as `dbt build` does not check a threshold.",
            fix=f"Have a job's `dbt source freshness` select {agreeing(ids)}.",
        )
