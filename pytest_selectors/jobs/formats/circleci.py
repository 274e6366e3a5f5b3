"""CircleCI: what starts each workflow, what its jobs wait for, and their steps."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.conditions import FAILED, Verdict, all_of, any_of, opposite
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.expressions import is_open
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import doubted, is_started_by, of_cron
from pytest_selectors.jobs.formats.common.steps import StepWalker
from pytest_selectors.jobs.formats.common.template import Template, set_by
from pytest_selectors.jobs.formats.common.values import ABSENT, JobYaml, combinations
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat
from pytest_selectors.jobs.schedule import Event, Schedule
from pytest_selectors.jobs.signs import names_tool

_IN_SETTINGS = Schedule("a scheduled pipeline")  # whose cron is kept in the project's settings
_OF_SETTINGS = {
    "pipeline.trigger_source": "scheduled_pipeline",
    "pipeline.trigger.type": "schedule",
}
_TESTS_SCHEDULE = re.compile(r"scheduled_pipeline|pipeline\.schedule|trigger\.type\W+schedule")
_WORKFLOW_KEYS = "jobs triggers when unless max_auto_reruns".split()
_USE_KEYS = "name requires filters context matrix pre-steps post-steps serial-group".split()
_JOB_KEYS = """
    steps parameters environment working_directory executor docker machine macos shell description
    parallelism resource_class retention circleci_ip_ranges
""".split()
_RUN_KEYS = """
    command name environment working_directory shell when no_output_timeout max_auto_reruns
    auto_rerun_delay
""".split()


class JobUse(Struct, frozen=True):
    """A workflow's entry for a job."""

    workflow: JobYaml
    job: str
    settings: JobYaml

    @property
    def name(self) -> str:
        """What `requires` calls it."""
        return self.settings["name"].text or self.settings["matrix"]["alias"].text or self.job


class CircleConfig(YamlFormat):
    """A config.yml, whose jobs are read as its workflows call them."""

    marks = (b"run:",)

    def fits(self) -> bool:
        has_steps = any(job["steps"] for job in self.document["jobs"].by_key.values())
        is_in_place = self.file.parent.name == ".circleci"
        return bool(self.document["version"]) and (has_steps or is_in_place)

    def names(self) -> list[str]:
        called = [use.job for use in self._uses()]
        return list(dict.fromkeys([*self.document["jobs"].by_key, *called]))

    def jobs(self) -> list[Declared]:
        found = []
        for name in self.names():
            uses = [use for use in self._uses() if use.job == name]
            schedules = []
            for use in uses:
                schedules += self._schedules(use.workflow)
            line = self.document["jobs"][name].key_line or uses[0].settings.at.line
            events = frozenset(filter(None, map(_event, uses)))
            found.append(Declared(name, line, tuple(dict.fromkeys(schedules)), events))
        return found

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        reading, every = record.reading, self._uses()
        outside = replace(context, folder=reading.root or self.file.parent.parent)
        outside = outside.with_env({"HOME": "/home/circleci"})
        if reading.schedule and reading.schedule.text == _IN_SETTINGS.text:  # which has parameters
            in_conditions = pipeline = CircleTemplate(reading, _OF_SETTINGS)
        else:
            in_conditions = CircleTemplate(reading)
            pipeline = in_conditions.for_call(self.document, ABSENT, "pipeline.parameters.")
        reader = CircleJob(record, self.document, pipeline)
        for job in [name] if name else self.names():
            uses = [use for use in every if use.job == job]
            uses = [use for use in uses if is_started_by(reading, self._schedules(use.workflow))]
            if not uses:
                alone = outside.switched_off_if(bool(every) and not name)
                reader.read(job, ABSENT, alone.named(job).placed(job, ""))
            for use in uses:
                gated = _gate(use, every, in_conditions, outside)
                gated = gates.own_gate(outside, gated, name is not None)
                reader.read(job, use.settings, gated.named(job))

    def _uses(self) -> list[JobUse]:
        found = []
        for workflow in self.document["workflows"].by_key.values():
            found += [JobUse(workflow, *_split(entry)) for entry in workflow["jobs"].listed]
        return found

    def _schedules(self, workflow: JobYaml) -> list[Schedule]:
        """A scheduled pipeline runs every workflow that has no `triggers` and does not keep out."""
        found = []
        for trigger in workflow["triggers"].listed:
            own = of_cron(self.file, trigger["schedule"]["cron"].text, "UTC")
            is_for_main = _takes_main_branch(trigger["schedule"]["filters"])
            found += own if is_for_main else doubted(own, "the schedule is for the default branch")
        if not workflow["triggers"]:
            if any(map(_asks_for_schedule, self.document["workflows"].by_key.values())):
                found = [_IN_SETTINGS]
            elif re.search(r"(?i)parameters\.\S*(schedul|cron|nightly)", workflow["when"].all_text):
                found = doubted([_IN_SETTINGS], "the project has a scheduled pipeline")
        if self.file.stem == "config":
            return found
        return doubted(found, f"CircleCI is set to read {self.file.name}")


class CircleTemplate(Template):
    """Fills in `<< parameters.x >>`."""

    pattern = re.compile(r"<< *([#^/]? *(?:parameters|pipeline|matrix)\.[\w.-]+) *>>")

    def evaluate(self, expression: str) -> object:
        """The tags of a section, as in `<<# parameters.x >>`, stay placeholders."""
        return self.lookup(expression)

    def for_call(self, called: JobYaml, given: JobYaml, prefix: str) -> CircleTemplate:
        """With the parameters of what is called, in place of the caller's own."""
        known = {key: value for key, value in self.known.items() if not key.startswith(prefix)}
        for key, parameter in called["parameters"].by_key.items():
            value = given[key] or parameter["default"]
            if value.is_scalar:
                known[prefix + key] = self.render(value)
        return CircleTemplate(self.reading, known)

    def holds(self, statement: JobYaml, is_wanted: bool = True) -> Verdict:
        """A logic statement. A schedule that one asks for by name is taken to exist."""
        if not statement.is_mapping:
            if re.search(r"\bpipeline\.", statement.text) and "<<" not in statement.text:
                return self.decide(statement.text)
            value = self.render(statement)
            return None if is_open(value) else value.lower() not in ("", "false", "0")
        operator, operands = _split(statement)
        if operator == "not":
            return opposite(self.holds(operands, not is_wanted))
        if operator in ("and", "or"):
            verdicts = [self.holds(operand, is_wanted) for operand in operands.listed]
            return all_of(verdicts) if operator == "and" else any_of(verdicts)
        if operator != "equal" or not all(operand.is_scalar for operand in operands.listed):
            return None
        if ".schedule.name" in operands.all_text and is_wanted and self.reading.schedule:
            return True
        values = set(map(self.render, operands.listed))
        return None if any(map(is_open, values)) else len(values) == 1

    def behind(self, key: str, statement: JobYaml, context: JobContext) -> JobContext:
        """Behind a statement under `when` or `unless`."""
        verdict = self.holds(statement, is_wanted=key == "when")
        return gates.decided(statement, verdict if key == "when" else opposite(verdict), context)


@dataclass
class CircleJob:
    """Reads a job, with the reusable commands that it calls."""

    record: JobRecord
    config: JobYaml
    pipeline: CircleTemplate

    def read(self, name: str, settings: JobYaml, context: JobContext) -> None:
        job, matrix = self.config["jobs"][name], settings["matrix"]
        self.record.include(settings, context, "parameters")
        if not job:
            if "/" in name:
                self.record.not_in_repository(settings, f"the orb job {name}", context)
            return
        context = gates.doubting_keys(job, _JOB_KEYS, context).decided_by(job.at)
        context = gates.doubting_keys(settings, [*_USE_KEYS, *job["parameters"].by_key], context)
        self.record.include(job, context)
        axes = {key: axis.texts for key, axis in matrix["parameters"].by_key.items()}
        excluded = list(map(self.pipeline.variables, matrix["exclude"].listed))
        steps = settings["pre-steps"].listed + job["steps"].listed + settings["post-steps"].listed
        template = self.pipeline.for_call(job, settings, "parameters.")
        for index, row in enumerate(combinations(axes, job.at)):
            if row not in excluded:
                own = template.knowing(row, "parameters.")
                with self.record.on_another_machine():
                    leg = context.placed(f"matrix of {name}", str(index))
                    self._steps(steps, own, self._surroundings(job, own, leg))

    def _surroundings(self, job: JobYaml, template: Template, context: JobContext) -> JobContext:
        executor = job["executor"]["name"] or job["executor"]
        walker, checkout = StepWalker(self.record, template), "~/project"
        for holder in (self.config["executors"][executor.text], job):
            for place in (*holder["docker"].listed[:1], holder):
                context = walker.variables(place["environment"], context)
            checkout = template.render(holder["working_directory"]) or checkout
        root = context.folder or Path()
        for step in job["steps"].listed:
            if step["checkout"]["path"]:
                context, checkout = context.cd(checkout), step["checkout"]["path"].text
        context.reading.aliases[context.path(checkout)] = root
        return context.cd(str(context.folder))

    def _steps(
        self, steps: list[JobYaml], template: CircleTemplate, outside: JobContext
    ) -> JobContext:
        context = outside
        for index, step in enumerate(steps):
            context = replace(context, position=outside.position).in_turn(steps[0].id, index)
            name, settings = _split(step)
            command = self.config["commands"][name]
            if name in ("run", "deploy"):
                context = self._run(settings, template, context)
            elif name in ("when", "unless"):
                branch = template.behind(name, settings["condition"] or settings, context)
                end = self._steps(settings["steps"].listed, template, branch)
                if branch.off == context.off:
                    conditions = context.conditions | (end.conditions - branch.conditions)
                    context = replace(scripts.join(context, end), conditions=conditions)
            elif command:
                self.record.include(settings, context, "parameters")
                self.record.include(command, context)
                inner = template.for_call(command, settings, "parameters.")
                with context.reading.deeper(step.at):
                    context = self._steps(command["steps"].listed, inner, context)
            elif "/" in name and names_tool(name) and not re.search("install|setup", name):
                self.record.not_in_repository(step, f"the orb command {name}", context)
        return context

    def _run(self, settings: JobYaml, template: Template, context: JobContext) -> JobContext:
        script = settings["command"] or settings
        if not script.is_scalar:
            return context
        inner = gates.doubting_keys(settings, _RUN_KEYS, context).named(settings["name"].text)
        inner = StepWalker(self.record, template).variables(settings["environment"], inner)
        inner = inner.cd(template.render(settings["working_directory"]))
        if settings["when"].text == "on_fail":
            inner = inner.when(FAILED)
        if settings["background"]:
            inner = gates.detached(script, inner)
        self.record.include(settings, inner)
        source = template.script(script)
        context = context.after(self.record.process(script, source, inner, "bash -eo pipefail"))
        if "BASH_ENV" in source:  # which later steps start by reading
            context = set_by(settings, re.findall(r"export +(\w+)=", source), context, "BASH_ENV")
        if "step halt" in source:
            return gates.doubt(script, context, "no earlier step halts the job")
        return context


def _gate(
    use: JobUse, every: list[JobUse], template: CircleTemplate, outside: JobContext
) -> JobContext:
    workflow = use.workflow
    outside = gates.doubting_keys(workflow, _WORKFLOW_KEYS, outside)
    for key in ("when", "unless"):
        for statement in workflow[key].listed:
            outside = template.behind(key, statement, outside)
    uses = {other.name: other.settings for other in [*every, use] if other.workflow is workflow}
    waits_for = {}
    for name, settings in uses.items():
        waits_for[name] = [_split(entry)[0] for entry in settings["requires"].listed]

    def gate_of(name: str) -> JobContext:
        context = gates.doubt(uses[name]["filters"], outside, "its filters let it run")
        if uses[name]["type"].text == "approval":
            context = gates.doubt(uses[name], context, "the job is approved")
        for entry in uses[name]["requires"].listed:
            if entry.is_mapping and "success" not in _split(entry)[1].texts:
                context = context.when(FAILED)
        return context

    return gates.in_graph(workflow.id, use.name, waits_for, gate_of)


def _asks_for_schedule(workflow: JobYaml) -> bool:
    for keys, value in workflow["when"].descendants():
        is_negated = keys.count("not") % 2 or "!=" in value.text
        if not is_negated and _TESTS_SCHEDULE.search(value.text):
            return True
    return False


def _event(use: JobUse) -> Event | None:
    if use.workflow["triggers"] or _asks_for_schedule(use.workflow):
        return None
    return Event.MERGE if _takes_main_branch(use.settings["filters"]) else Event.REVIEW


def _takes_main_branch(filters: JobYaml) -> bool:
    only, ignored = filters["branches"]["only"].texts, filters["branches"]["ignore"].texts
    has_pattern = any(name.startswith("/") for name in ignored)
    return not has_pattern and gates.takes_main_branch(only, ignored)


def _split(entry: JobYaml) -> tuple[str, JobYaml]:
    """The name and the settings of a step, a job's use or a statement."""
    return next(iter(entry.by_key.items()), (entry.text, entry))
