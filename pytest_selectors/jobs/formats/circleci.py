"""CircleCI."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.scalars import (
    all_text,
    combinations,
    fields,
    key_lines,
    listed,
    start,
    text,
)
from pytest_selectors.jobs.formats.steps import StepWalker
from pytest_selectors.jobs.formats.template import Template, described, worded
from pytest_selectors.jobs.formats.yaml_format import JobText, YamlFormat, own_gate
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.jobs.signs import names_tool
from pytest_selectors.support.yamlfile import Yaml

_ELSEWHERE = "a scheduled pipeline"  # whose cron is kept in the project's settings


class CircleTemplate(Template):
    """Fills in `<< parameters.x >>`."""

    pattern = re.compile(r"<< *([#^/]? *(?:parameters|pipeline|matrix)\.[\w.-]+) *>>")

    def evaluate(self, expression: str) -> object:
        """The tags of a section, as in `<<# parameters.x >>`, stay placeholders."""
        return self.lookup(expression)


class CircleConfig(YamlFormat):
    """A config.yml, whose jobs are read as its workflows call them."""

    marks = (b"run:",)

    def fits(self) -> bool:
        config = self.documents[0]
        has_steps = any(job.get("steps") for job in fields(config.get("jobs")).values())
        return bool(config.get("version")) and (has_steps or self.file.parent.name == ".circleci")

    def names(self) -> list[str]:
        called = [name for _, name, _ in self._invocations()]
        return list(dict.fromkeys([*fields(self.documents[0].get("jobs")), *called]))

    def jobs(self) -> list[Declared]:
        lines = key_lines(self.documents[0].get("jobs"))
        found = []
        for name in self.names():
            schedules: list[Schedule] = []
            for workflow, called, settings in self._invocations():
                if called == name:
                    schedules += map(Schedule, _crons(workflow))
                    lines.setdefault(name, settings.at.line)
            found.append(Declared(name, lines[name], tuple(dict.fromkeys(schedules))))
        return found

    def follow(self, job_text: JobText, name: str | None) -> None:
        reading = job_text.reading
        outside = JobContext(reading, folder=reading.root or self.file.parent.parent)
        outside = outside.with_env({"HOME": "/home/circleci"})
        invocations = list(self._invocations())
        for job in [name] if name else self.names():
            calls = [
                (workflow, settings) for workflow, called, settings in invocations if called == job
            ]
            if reading.schedule:
                calls = [call for call in calls if reading.schedule.text in _crons(call[0])]
            if not calls:
                state = outside.only_if(
                    None if invocations and not name else True, worded("it is called")
                )
                _CircleJob(job_text, self.documents).read(job, None, state.named(job))
            for workflow, settings in calls:
                gated = _gate(workflow, settings, outside)
                state = own_gate(outside, gated, reading, name is not None)
                _CircleJob(job_text, self.documents).read(job, settings, state.named(job))

    def _invocations(self) -> Iterator[tuple[Yaml, str, Yaml]]:
        for workflow in fields(self.documents[0].get("workflows")).values():
            for entry in listed(workflow.get("jobs")):
                yield workflow, *_name_and_settings(entry)


class _CircleJob(StepWalker):
    """One job, with the reusable commands that it calls."""

    def read(self, name: str, settings: Yaml | None, state: JobContext) -> None:
        config = self.documents[0]
        job = config.get("jobs", name)
        self.job_text.include(settings, state, "parameters")
        if job is None:
            if settings and "/" in name:
                self.job_text.out_of_sight(settings, f"the orb job {name}", state)
            return
        self.job_text.include(job, state)
        pipeline = CircleTemplate(self.reading)
        for key, parameter in fields(config.get("parameters")).items():
            if parameter.get("default"):
                pipeline.known[f"pipeline.parameters.{key}"] = text(parameter.get("default"))
        axes = fields(settings.get("matrix", "parameters") if settings else None)
        values = {key: list(map(text, listed(axis))) for key, axis in axes.items()}
        for row in combinations(values, job.at):
            template = self._with_parameters(job, settings, pipeline)
            template.known |= {f"parameters.{key}": value for key, value in row.items()}
            self._steps(job.get("steps"), template, self._surroundings(job, template, state))

    def _surroundings(self, job: Yaml, template: Template, state: JobContext) -> JobContext:
        executor = job.get("executor", "name") or job.get("executor")
        holders = list(filter(None, [self.documents[0].get("executors", text(executor)), job]))
        checkout = "~/project"
        for holder in holders:
            for primary in listed(holder.get("docker"))[:1]:
                state = self.variables(primary.get("environment"), template, state)
            state = self.variables(holder.get("environment"), template, state)
            checkout = template.render(holder.get("working_directory")) or checkout
        root = state.folder or Path()
        for step in listed(job.get("steps")):
            if step.get("checkout", "path"):
                state = state.cd(checkout)
                checkout = text(step.get("checkout", "path"))
        folder, self.reading.aliases = state.folder, {}
        self.reading.aliases[state.path(checkout)] = root
        return state.cd(str(folder))

    def _with_parameters(self, called: Yaml, given: Yaml | None, outer: Template) -> Template:
        known = {key: value for key, value in outer.known.items() if key.startswith("pipeline.")}
        for key, parameter in fields(called.get("parameters")).items():
            value = fields(given).get(key) or parameter.get("default")
            if value and value.is_scalar:
                known[f"parameters.{key}"] = outer.render(value)
        return CircleTemplate(self.reading, known)

    def _steps(self, steps: Yaml | None, template: Template, state: JobContext) -> JobContext:
        for step in listed(steps):
            name, settings = _name_and_settings(step)
            command = self.documents[0].get("commands", name)
            if name in ("run", "deploy"):
                state = self._run(settings, template, state)
            elif name in ("when", "unless"):
                branch = state.when(described(settings.get("condition") or settings))
                end = self._steps(settings.get("steps"), template, branch)
                state = scripts.join(state, end)
            elif command:
                self.job_text.include(settings, state, "parameters")
                self.job_text.include(command, state)
                inner = self._with_parameters(command, settings, template)
                with self.reading.deeper(step.at):
                    state = self._steps(command.get("steps"), inner, state)
            elif "/" in name and names_tool(name) and not re.search("install|setup", name):
                self.job_text.out_of_sight(step, f"the orb command {name}", state)
        return state

    def _run(self, settings: Yaml, template: Template, state: JobContext) -> JobContext:
        script = settings.get("command") or settings
        if not script.is_scalar:
            return state
        inner = state.named(text(settings.get("name")))
        inner = self.variables(settings.get("environment"), template, inner)
        inner = inner.cd(template.render(settings.get("working_directory")))
        if text(settings.get("when")) == "on_fail":
            inner = inner.when(FAILED)
        self.job_text.include(settings, inner)
        self.job_text.hand_to_shell(script)
        source = template.script(script)
        end = self.job_text.process(inner, source, start(script), "bash -eo pipefail")
        state = state.after(end)
        if "BASH_ENV" in source:  # which later steps start by reading
            names = re.findall(r"export +(\w+)=", source)
            if not names:
                return scripts.load_env(state, "BASH_ENV")
            state = state.with_env(
                {name: self.reading.value_or_placeholder(name) for name in names}
            )
        if "step halt" in source:
            return state.when(worded("an earlier step does not halt the job"))
        return state


def _name_and_settings(entry: Yaml) -> tuple[str, Yaml]:
    for name, settings in entry.fields().items():
        return name, settings
    return entry.text, entry


def _crons(workflow: Yaml) -> list[str]:
    crons = [text(trigger.get("schedule", "cron")) for trigger in listed(workflow.get("triggers"))]
    condition = workflow.get("when")
    tests_source = condition and re.search(r"scheduled_pipeline|\.schedule", all_text(condition))
    if condition and tests_source and not any("not" in keys for keys, _ in condition.walk()):
        crons.append(_ELSEWHERE)
    return list(filter(None, crons))


def _gate(workflow: Yaml, settings: Yaml, state: JobContext) -> JobContext:
    conditions = [settings.get("filters"), workflow.get("unless")]
    if _ELSEWHERE not in _crons(workflow):
        conditions.append(workflow.get("when"))
    for entry in listed(workflow.get("jobs")) if settings.get("requires") else ():
        other = _name_and_settings(entry)[1]  # which it may wait for
        conditions.append(other.get("filters"))
        if text(other.get("type")) == "approval":
            state = state.when(worded("the job is approved"))
    for condition in filter(None, conditions):
        state = state.when(described(condition))
    return state
