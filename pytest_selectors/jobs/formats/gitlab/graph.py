"""Which jobs a GitLab pipeline has, and which of them wait for which."""

from __future__ import annotations

from contextlib import suppress

from pytest_selectors.jobs.conditions import Condition, all_of
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common.gates import ancestors, doubt, path_to
from pytest_selectors.jobs.formats.common.values import ABSENT, JobYaml, combinations
from pytest_selectors.jobs.formats.gitlab.files import MissingJob, PipelineFiles
from pytest_selectors.jobs.formats.gitlab.rules import RuleOutcome, RuleReader

AUTOMATIC = {"on_success", "always", "delayed"}


def matrix_rows(job: JobYaml) -> list[dict[str, str]]:
    rows: list[dict[str, str]] = []
    for entry in job["parallel"]["matrix"].listed:
        rows += combinations({name: axis.texts for name, axis in entry.by_key.items()}, entry.at)
    return rows or [{}]


class JobGraph:
    """The jobs of one pipeline, as one source starts it."""

    def __init__(self, files: PipelineFiles, rules: RuleReader) -> None:
        self.files = files
        self.rules = rules
        self.jobs = {name: files.merged_job(name) for name in files.visible_jobs()}
        self.workflow = rules.outcomes(files.flat(files.top["workflow"]["rules"]))
        self.outcomes = {name: self._outcomes(job) for name, job in self.jobs.items()}
        listed_stages = [stage.text for stage in files.flat(files.top["stages"])]
        self.stages = [".pre", *(listed_stages or ["build", "test", "deploy"]), ".post"]
        self.waits_for = {name: self._waits_for(name) for name in self.jobs}

    def whens(self, name: str) -> set[str]:
        return {outcome.when for outcome in self.outcomes.get(name, [])}

    def is_manual(self, name: str) -> bool:
        return self.whens(name) - {"never"} == {"manual"}

    def may_start_itself(self, name: str) -> bool:
        is_left_out = all(outcome.when == "never" for outcome in self.workflow)
        if is_left_out or self.whens(name).isdisjoint(AUTOMATIC):
            return False
        has_rules = self.files.top["workflow"]["rules"] or self.jobs[name].first_of("rules", "only")
        return bool(has_rules) or self.rules.source != "merge_request_event"

    def environments(self, name: str) -> list[str]:
        """Those of a job, and of the jobs that it waits for."""
        names = [name, *ancestors(name, self.waits_for)]
        written = [self.jobs.get(other, ABSENT)["environment"] for other in names]
        return [environment.text or environment["name"].text for environment in written]

    def behind_others(self, name: str, context: JobContext) -> JobContext:
        """Behind each job that may hold this one back, by its absence or by waiting for someone."""
        for other in self.jobs:
            for needed, need in self._needs(other).items():
                is_absent = not need["optional"].is_true and self.whens(needed) == {"never"}
                if is_absent and "never" not in self.whens(other):
                    return context.switched_off()  # GitLab then refuses the whole pipeline
        if name in self.jobs and self._stage(name) not in self.stages:
            context = doubt(self.jobs[name], context, "its stage is among the pipeline's")
        for waiter in [name, *ancestors(name, self.waits_for)]:
            needs = self._needs(waiter)
            for other in [*self.waits_for.get(waiter, []), *needs]:
                if self._may_hold_back(other, needs.get(other, ABSENT)):
                    words = f"the job {other} runs"
                    context = context.when(Condition(words, f"{words} {path_to(context)}"))
        return context

    def ended_before(self, name: str) -> list[str] | None:
        """The jobs that have ended when this one starts. None if that is not known."""
        if name not in self.jobs or self._stage(name) not in self.stages:
            return None
        entries = [*self.jobs[name]["rules"].listed, *self._needs(name).values()]
        if any(entry.first_of("needs", "parallel") for entry in entries):
            return None
        through_present = {name: self.waits_for[name]}
        for other, earlier in self.waits_for.items():
            if "never" not in self.whens(other):
                through_present[other] = earlier
        found = []
        for other in ancestors(name, through_present):
            trigger = self.jobs[other]["trigger"]
            if not trigger or trigger["strategy"]:  # else its pipeline goes on by itself
                found.append(other)
        return found

    def _waits_for(self, name: str) -> list[str]:
        """The jobs that it needs, or else those of the earlier stages."""
        earlier, stage = list(self._needs(name)), self._stage(name)
        if self.jobs[name]["needs"].is_null and stage in self.stages:
            stages = self.stages[: self.stages.index(stage)]
            earlier = [other for other in self.jobs if self._stage(other) in stages]
        return [other for other in earlier if self.whens(other) - {"never"}]

    def _outcomes(self, job: JobYaml) -> list[RuleOutcome]:
        found: list[RuleOutcome] = []
        for rules in map(self.rules.with_row, matrix_rows(job)):
            is_let_in = rules.lets_in(job)
            if job.file in self.files.doubts:
                is_let_in = all_of([is_let_in, None])
            if is_let_in is not True:
                found.append(RuleOutcome("never"))
            if is_let_in is not False:
                try:
                    found += rules.outcomes(self.files.flat(job["rules"]), job)
                except MissingJob:
                    found += [RuleOutcome("never"), RuleOutcome("on_success")]
        return found

    def _needs(self, name: str) -> dict[str, JobYaml]:
        """Those that are jobs of this pipeline, by their names."""
        found = {}
        with suppress(MissingJob):
            for need in self.files.flat(self.jobs.get(name, ABSENT)["needs"]):
                if not need.first_of("project", "pipeline"):
                    found[need.text or need["job"].text] = need
        return found

    def _may_hold_back(self, other: str, need: JobYaml) -> bool:
        if not need:
            return any(outcome.blocks for outcome in self.outcomes[other])
        harmless = AUTOMATIC | {"never"} if need["optional"].is_true else AUTOMATIC
        return not (self.whens(other) or {"never"}) <= harmless

    def _stage(self, name: str) -> str:
        return self.jobs[name]["stage"].text or "test"
