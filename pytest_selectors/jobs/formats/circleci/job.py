"""A CircleCI job: its parameters, executor, steps and reusable commands."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.conditions import FAILED, Verdict, all_of, any_of, opposite
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import expressions, gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.steps import StepWalker
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import (
    all_text,
    combinations,
    fields,
    identity,
    is_true,
    listed,
    text,
    texts,
)
from pytest_selectors.jobs.signs import names_tool
from pytest_selectors.support.yamlfile import Yaml

_USE_KEYS = "name requires filters context matrix pre-steps post-steps serial-group".split()
_JOB_KEYS = """
    steps parameters environment working_directory executor docker machine macos shell description
    parallelism resource_class retention circleci_ip_ranges
""".split()
_RUN_KEYS = """
    command name environment working_directory shell when background no_output_timeout
    max_auto_reruns auto_rerun_delay
""".split()


class CircleTemplate(Template):
    """Fills in `<< parameters.x >>`."""

    pattern = re.compile(r"<< *([#^/]? *(?:parameters|pipeline|matrix)\.[\w.-]+) *>>")

    def evaluate(self, expression: str) -> object:
        """The tags of a section, as in `<<# parameters.x >>`, stay placeholders."""
        return self.lookup(expression)

    def holds(self, statement: Yaml, is_wanted: bool = True) -> Verdict:
        """A logic statement. A schedule that one asks for by name is taken to exist."""
        if not statement.is_mapping:
            if re.search(r"\bpipeline\.", statement.text) and "<<" not in statement.text:
                return expressions.decide(statement.text, self.dialect(), self.lookup)
            value = self.render(statement)
            return None if expressions.is_open(value) else value.lower() not in ("", "false", "0")
        operator, operands = name_and_settings(statement)
        if operator == "not":
            return opposite(self.holds(operands, not is_wanted))
        if operator in ("and", "or"):
            verdicts = [self.holds(operand, is_wanted) for operand in listed(operands)]
            return all_of(verdicts) if operator == "and" else any_of(verdicts)
        if operator != "equal" or not all(operand.is_scalar for operand in listed(operands)):
            return None
        if ".schedule.name" in all_text(operands) and is_wanted and self.reading.schedule:
            return True
        values = set(map(self.render, listed(operands)))
        return None if any(map(expressions.is_open, values)) else len(values) == 1


class CircleJob:
    """Reads a job, with the reusable commands that it calls."""

    def __init__(self, record: JobRecord, config: Yaml) -> None:
        self.record = record
        self.reading = record.reading
        self.config = config
        self.pipeline = CircleTemplate(self.reading)
        for key, parameter in fields(config.get("parameters")).items():
            if parameter.get("default"):
                self.pipeline.known[f"pipeline.parameters.{key}"] = text(parameter.get("default"))

    def read(self, name: str, settings: Yaml | None, context: JobContext) -> None:
        job, given = self.config.get("jobs", name), fields(settings)
        self.record.include(settings, context, "parameters")
        if job is None:
            if settings and "/" in name:
                self.record.not_in_repository(settings, f"the orb job {name}", context)
            return
        context = gates.doubting_keys(job, _JOB_KEYS, context).decided_by(job.at)
        if settings:
            known = [*_USE_KEYS, *fields(job.get("parameters"))]
            context = gates.doubting_keys(settings, known, context)
        self.record.include(job, context)
        matrix = fields(given.get("matrix"))
        axes = {key: texts(axis) for key, axis in fields(matrix.get("parameters")).items()}
        excluded = [self.pipeline.variables(row) for row in listed(matrix.get("exclude"))]
        steps = listed(given.get("pre-steps")) + listed(job.get("steps"))
        steps += listed(given.get("post-steps"))
        for index, row in enumerate(combinations(axes, job.at)):
            if row not in excluded:
                template = self._with_parameters(job, settings, self.pipeline)
                template.known |= {f"parameters.{key}": value for key, value in row.items()}
                leg = context.placed(f"matrix of {name}", str(index))
                self._steps(steps, template, self._surroundings(job, template, leg))

    def _surroundings(self, job: Yaml, template: Template, context: JobContext) -> JobContext:
        executor = job.get("executor", "name") or job.get("executor")
        walker, checkout = StepWalker(self.record, template, []), "~/project"
        for holder in [*listed(self.config.get("executors", text(executor))), job]:
            for primary in listed(holder.get("docker"))[:1]:
                context = walker.variables(primary.get("environment"), context)
            context = walker.variables(holder.get("environment"), context)
            checkout = template.render(holder.get("working_directory")) or checkout
        root = context.folder or Path()
        self.reading.aliases = {}
        for step in listed(job.get("steps")):
            if step.get("checkout", "path"):
                context = context.cd(checkout)
                checkout = text(step.get("checkout", "path"))
        self.reading.aliases[context.path(checkout)] = root
        return context.cd(str(context.folder))

    def _with_parameters(self, called: Yaml, given: Yaml | None, outer: Template) -> CircleTemplate:
        known = dict(self.pipeline.known)
        for key, parameter in fields(called.get("parameters")).items():
            value = fields(given).get(key) or parameter.get("default")
            if value and value.is_scalar:
                known[f"parameters.{key}"] = outer.render(value)
        return CircleTemplate(self.reading, known)

    def _steps(
        self, steps: list[Yaml], template: CircleTemplate, outside: JobContext
    ) -> JobContext:
        context = outside
        for index, step in enumerate(steps):
            context = replace(context, position=outside.position).in_turn(identity(steps[0]), index)
            name, settings = name_and_settings(step)
            command = self.config.get("commands", name)
            if name in ("run", "deploy"):
                context = self._run(settings, template, context)
            elif name in ("when", "unless"):
                statement = settings.get("condition") or settings
                verdict = (
                    template.holds(statement)
                    if name == "when"
                    else opposite(template.holds(statement))
                )
                branch = context.only_if(verdict, gates.condition_at(statement, context))
                end = self._steps(listed(settings.get("steps")), template, branch)
                if verdict is not False:
                    halts = end.conditions - branch.conditions
                    context = replace(
                        scripts.join(context, end), conditions=context.conditions | halts
                    )
            elif command:
                self.record.include(settings, context, "parameters")
                self.record.include(command, context)
                inner = self._with_parameters(command, settings, template)
                with self.reading.deeper(step.at):
                    context = self._steps(listed(command.get("steps")), inner, context)
            elif "/" in name and names_tool(name) and not re.search("install|setup", name):
                self.record.not_in_repository(step, f"the orb command {name}", context)
        return context

    def _run(self, settings: Yaml, template: Template, context: JobContext) -> JobContext:
        script = settings.get("command") or settings
        if not script.is_scalar:
            return context
        inner = gates.doubting_keys(settings, _RUN_KEYS, context).named(text(settings.get("name")))
        inner = StepWalker(self.record, template, []).variables(settings.get("environment"), inner)
        inner = inner.cd(template.render(settings.get("working_directory")))
        if text(settings.get("when")) == "on_fail":
            inner = inner.when(FAILED)
        if is_true(settings.get("background")):  # so the job may end first
            inner = gates.detached(script, inner)
            inner = gates.doubt(script, inner, "it ends before the job does")
        self.record.include(settings, inner)
        source = template.script(script)
        context = context.after(self.record.process(script, source, inner, "bash -eo pipefail"))
        if "BASH_ENV" in source:  # which later steps start by reading
            names = re.findall(r"export +(\w+)=", source)
            for name in names or ["BASH_ENV"]:
                self.reading.made_by(name, settings.at)
            if not names:
                return scripts.load_env(context, "BASH_ENV")
            context = context.with_env(
                {name: self.reading.value_or_placeholder(name) for name in names}
            )
        if "step halt" in source:
            return gates.doubt(script, context, "no earlier step halts the job")
        return context


def name_and_settings(entry: Yaml) -> tuple[str, Yaml]:
    for name, settings in entry.fields().items():
        return name, settings
    return entry.text, entry
