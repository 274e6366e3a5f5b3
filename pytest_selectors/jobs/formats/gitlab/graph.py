"""Which jobs a GitLab pipeline has, and which of them wait for which."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from pytest_selectors.jobs.conditions import Condition, Verdict, all_of
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common.gates import ancestors, doubt, path_to
from pytest_selectors.jobs.formats.common.values import (
    combinations,
    is_true,
    listed,
    text,
    texts,
)
from pytest_selectors.jobs.formats.gitlab.files import MissingJob, PipelineFiles
from pytest_selectors.jobs.formats.gitlab.rules import RuleOutcome, RuleReader
from pytest_selectors.support.yamlfile import Yaml

AUTOMATIC = {"on_success", "always", "delayed"}


def matrix_rows(job: Yaml) -> list[dict[str, str]]:
    rows: list[dict[str, str]] = []
    for entry in listed(job.get("parallel", "matrix")):
        axes = {name: texts(values) for name, values in entry.fields().items()}
        rows += combinations(axes, entry.at)
    return rows or [{}]


class JobGraph:
    """The jobs of one pipeline, as one source starts it."""

    def __init__(self, files: PipelineFiles, rules: RuleReader) -> None:
        self.files = files
        self.rules = rules
        self.jobs = {name: files.merged_job(name) for name in files.visible_jobs()}
        self.outcomes = {name: self._outcomes(name) for name in self.jobs}
        listed_stages = [stage.text for stage in files.flat(files.top.get("stages"))]
        self.stages = [".pre", *(listed_stages or ["build", "test", "deploy"]), ".post"]

    def workflow_rules(self) -> list[Yaml]:
        workflow = self.files.top.get("workflow")
        return self.files.flat(workflow.get("rules")) if workflow else []

    def whens(self, name: str) -> set[str]:
        return {outcome.when for outcome in self.outcomes.get(name, [])}

    def is_manual(self, name: str) -> bool:
        return self.whens(name) - {"never"} == {"manual"}

    def may_start_itself(self, name: str) -> bool:
        workflow = self.workflow_rules()
        if all(outcome.when == "never" for outcome in self.rules.outcomes(workflow)):
            return False
        if self.whens(name).isdisjoint(AUTOMATIC):
            return False
        asks_for_it = workflow or self.jobs[name].get("rules") or self.jobs[name].get("only")
        return bool(asks_for_it) or self.rules.source != "merge_request_event"

    def behind_others(self, name: str, context: JobContext) -> JobContext:
        """Behind each job that may hold this one back, by its absence or by waiting for someone."""
        for other in self.jobs:
            if "never" not in self.whens(other):
                absent = [need for need in self._needs(other) if self._is_absent(need)]
                if absent:  # GitLab then refuses the whole pipeline
                    return context.switched_off()
        if name in self.jobs and self._stage(name) not in self.stages:
            context = doubt(self.jobs[name], context, "its stage is among the pipeline's")
        for waiter in [name, *ancestors(name, self.waits_for)]:
            needs = {_name_of(need): need for need in self._needs(waiter)}
            for other in [*self.waits_for.get(waiter, []), *needs]:
                verdict = self._lets_go_on(other, needs.get(other))
                if verdict is not True:
                    words = f"the job {other} runs"
                    context = context.when(Condition(words, f"{words} {path_to(context)}"))
        return context

    def ended_before(self, name: str) -> list[str] | None:
        """The jobs that have ended when this one starts. None if that is not known."""
        if name not in self.jobs or self._stage(name) not in self.stages:
            return None
        rules = listed(self.jobs[name].get("rules"))
        if any(entry.get("needs") or entry.get("parallel") for entry in rules + self._needs(name)):
            return None
        through_present = {name: self.waits_for[name]}
        for other, earlier in self.waits_for.items():
            if "never" not in self.whens(other):
                through_present[other] = earlier
        found = []
        for other in ancestors(name, through_present):
            trigger = self.jobs[other].get("trigger")
            if trigger is None or trigger.get("strategy"):  # else its pipeline goes on by itself
                found.append(other)
        return found

    @cached_property
    def waits_for(self) -> dict[str, list[str]]:
        """The jobs that each one needs, or else those of the earlier stages."""
        found = {}
        for name, job in self.jobs.items():
            needs, stage = job.get("needs"), self._stage(name)
            earlier = [_name_of(need) for need in self._needs(name)]
            if needs is None or needs.is_null:
                stages = self.stages[: self.stages.index(stage)] if stage in self.stages else []
                earlier = [other for other in self.jobs if self._stage(other) in stages]
            found[name] = [other for other in earlier if self.whens(other) - {"never"}]
        return found

    def _outcomes(self, name: str) -> list[RuleOutcome]:
        job = self.jobs[name]
        found: list[RuleOutcome] = []
        for row in matrix_rows(job):
            rules = replace(self.rules, known=self.rules.known | row)
            is_let_in = rules.lets_in(job)
            if job.file in self.files.doubts:
                is_let_in = all_of([is_let_in, None])
            if is_let_in is not True:
                found.append(RuleOutcome("never"))
            if is_let_in is not False:
                try:
                    found += rules.outcomes(self.files.flat(job.get("rules")), job)
                except MissingJob:
                    found += [RuleOutcome("never"), RuleOutcome("on_success")]
        return found

    def _needs(self, name: str) -> list[Yaml]:
        """Those that are jobs of this pipeline."""
        with suppress(MissingJob, KeyError):
            needs = self.files.flat(self.jobs[name].get("needs"))
            return [need for need in needs if not (need.get("project") or need.get("pipeline"))]
        return []

    def _is_absent(self, need: Yaml) -> bool:
        return not is_true(need.get("optional")) and self.whens(_name_of(need)) == {"never"}

    def _lets_go_on(self, other: str, need: Yaml | None) -> Verdict:
        if need is None:
            return None if any(outcome.blocks for outcome in self.outcomes[other]) else True
        whens = self.whens(other) or {"never"}
        if is_true(need.get("optional")):
            whens -= {"never"}
        return True if whens <= AUTOMATIC else None

    def _stage(self, name: str) -> str:
        return text(self.jobs[name].get("stage")) or "test"


def _name_of(need: Yaml) -> str:
    return need.text or text(need.get("job"))
