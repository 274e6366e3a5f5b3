"""Azure Pipelines."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from pytest_selectors.jobs import disk, scripts
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats import expressions
from pytest_selectors.jobs.formats.expressions import Dialect, as_text
from pytest_selectors.jobs.formats.generic import OtherYaml
from pytest_selectors.jobs.formats.scalars import all_text, fields, listed, text
from pytest_selectors.jobs.formats.steps import StepWalker
from pytest_selectors.jobs.formats.template import Template, worded
from pytest_selectors.jobs.formats.yaml_format import JobText, load_documents
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.placeholder import placeholder
from pytest_selectors.support.yamlfile import Yaml

_FOLDERS = (
    "Build.SourcesDirectory",
    "Build.Repository.LocalPath",
    "System.DefaultWorkingDirectory",
)
_TOP_KEYS = {"pool", "trigger", "pr"}
_SET_BY_SCRIPT = re.compile(r"task\.setvariable +variable=([\w.]+)")
_SHELL_TASKS = re.compile(r"(?i)(Bash|CmdLine|AzureCLI)@\d+")


def _is_equal(left: Any, right: Any) -> bool:
    return as_text(left).lower() == as_text(right).lower()


class AzureTemplate(Template):
    """Fills in `${{ parameters.x }}` and `$(variable)`."""

    pattern = re.compile(r"(?s)\$\{\{(.{0,2000}?)\}\}|\$\(([A-Za-z_][\w.-]*)\)")
    dialect = Dialect(
        _is_equal,
        {
            "eq": _is_equal,
            "ne": lambda left, right: not _is_equal(left, right),
            "and": lambda *values: all(values),
            "or": lambda *values: any(values),
            **dict.fromkeys(["always", "succeeded", "succeededorfailed"], lambda *jobs: True),
        },
    )

    def lookup(self, name: str) -> Any:
        name = name.removeprefix("variables.")
        if name == "pwd":  # which is the shell's
            return "$(pwd)"
        if name == "Build.Reason" and self.reading.schedule:
            return "Schedule"
        if name in _FOLDERS and self.reading.root:
            return str(self.reading.root)
        return super().lookup(name)


class AzurePipeline(OtherYaml):
    """A pipeline, which is one job. `name` picks a stage, a job or a step."""

    noun = "stage, job or step"
    marks = (b"script:", b"bash:", b"template:")

    def fits(self) -> bool:
        top = self.documents[0].fields()
        if not top.keys() & {"steps", "jobs", "stages", "extends"}:
            return False
        has_cron = any(entry.get("cron") for entry in listed(top.get("schedules")))
        if "azure-pipelines" in self.file.name or top.keys() & _TOP_KEYS or has_cron:
            return "kind" not in top
        return any(value.get("displayName") for _, value in self.documents[0].walk())

    def jobs(self) -> list[Declared]:
        entries = listed(self.documents[0].get("schedules"))
        return [Declared(None, 1, tuple(Schedule(text(entry.get("cron"))) for entry in entries))]

    def is_fragment(self, name: str | None) -> bool:
        return not self.documents[0].fields().keys() & {*_TOP_KEYS, "schedules"}

    def walker(self, job_text: JobText) -> StepWalker:
        return _AzureWalker(job_text, self.documents)

    def template(self, job_text: JobText) -> Template:
        return _template(job_text.reading, self.documents[0], {})

    def first_state(self, job_text: JobText) -> JobContext:
        return JobContext(job_text.reading, folder=job_text.reading.root)


class _AzureWalker(StepWalker):
    """Adds templates, tasks, and variables that are also macros."""

    def __init__(self, job_text: JobText, documents: list[Yaml]) -> None:
        super().__init__(job_text, documents)
        self.set_by_scripts = set(_SET_BY_SCRIPT.findall(all_text(documents[0])))

    def walk(self, value: Yaml, key: str, template: Template, state: JobContext) -> None:
        if key.startswith("${{"):
            condition = re.fullmatch(r"\$\{\{ *if (.*)\}\}", key)
            holds = _decide(condition[1], template) if condition else None
            state, key = (
                state.only_if(holds, worded("a template expression holds")),
                "",
            )
        if key == "parameters":
            return
        super().walk(value, key, AzureTemplate(self.reading, dict(template.known)), state)

    def gate(self, mapping: Yaml, key: str, template: Template, state: JobContext) -> JobContext:
        if mapping.get("condition") is None:
            for earlier in self._waits_for(mapping):
                with self.reading.deeper(mapping.at):
                    state = self.gate(earlier, "", template, state)
        return super().gate(mapping, key, template, state)

    def decide(self, condition: Yaml, template: Template) -> bool | None:
        return _decide(template.lone_expression(condition.text) or condition.text, template)

    def enter(self, mapping: Yaml, key: str, template: Template, state: JobContext) -> JobContext:
        state = self._define(mapping.get("variables"), template, state, is_certain=True)
        for row in fields(mapping.get("strategy", "matrix")).values():
            state = self._define(row, template, state, is_certain=False)
        return super().enter(mapping, key, template, state)

    def variables(self, written: Yaml | None, template: Template, state: JobContext) -> JobContext:
        is_defined = any(written == value.get("variables") for _, value in self._values())
        return state if is_defined else super().variables(written, template, state)

    def commands(self, mapping: Yaml, template: Template, state: JobContext) -> JobContext | None:
        inputs = fields(mapping.get("inputs"))
        if mapping.get("template"):
            self._insert(mapping, template, state)
        elif _SHELL_TASKS.fullmatch(text(mapping.get("task"))) and "inlineScript" in inputs:
            state = state.cd(template.render(inputs.get("workingDirectory")))
            self.script(inputs["inlineScript"], template, state)
        return super().commands(mapping, template, state)

    def _values(self) -> list[tuple[tuple[str, ...], Yaml]]:
        return [pair for document in self.documents for pair in document.walk()]

    def _define(
        self, written: Yaml | None, template: Template, state: JobContext, is_certain: bool
    ) -> JobContext:
        for entry in listed(written):
            source = entry.get("group") or entry.get("template")
            if source:
                state = scripts.load_env(state, source.text)
                continue
            values = entry.fields()
            if entry is not written and "name" in values:
                values = {values["name"].text: values.get("value", entry)}
            for name, value in values.items():
                if name.startswith("${{"):
                    state = self._define(value, template, state, is_certain=False)
                    continue
                is_known = is_certain and value.is_scalar and name not in self.set_by_scripts
                template.known[name] = template.render(value) if is_known else placeholder(name)
                exported = {name.upper().replace(".", "_"): as_text(template.lookup(name))}
                state = state.with_env(exported)
        for name in self.set_by_scripts:
            state = state.with_env({name.upper(): self.reading.value_or_placeholder(name)})
        return state

    def _waits_for(self, mapping: Yaml) -> list[Yaml]:
        """The stages or jobs whose being skipped skips this one."""
        kinds = [kind for kind in ("stage", "job", "deployment") if text(mapping.get(kind))]
        for _, value in self._values() if kinds else ():
            siblings = value.items()
            if mapping not in siblings:
                continue
            if mapping.get("dependsOn") is None:
                return siblings[: siblings.index(mapping)][-1:] if kinds == ["stage"] else []
            names = set(map(text, listed(mapping.get("dependsOn"))))
            return [item for item in siblings if names & set(map(text, item.fields().values()))]
        return []

    def _insert(self, mapping: Yaml, template: Template, state: JobContext) -> None:
        written = mapping.fields()["template"]
        path = written.text.removesuffix("@self")
        folder = self.reading.root if path.startswith("/") else Path(written.file).parent
        file = self.reading.find((folder or Path()) / path.lstrip("/"))
        if file is None:
            self.job_text.out_of_sight(written, f"the template {written.text}", state)
            return
        self.job_text.understand(written)
        self.job_text.mention(file)
        documents = load_documents(disk.resolve(file))
        given = {
            name: template.data(value) for name, value in fields(mapping.get("parameters")).items()
        }
        inner = _template(self.reading, documents[0], given)
        inner.known = {
            name: value for name, value in template.known.items() if "parameters." not in name
        } | inner.known
        with self.reading.deeper(written.at):
            _AzureWalker(self.job_text, documents).walk(documents[0], "", inner, state)


def _template(reading: Reading, document: Yaml, given: dict[str, Any]) -> AzureTemplate:
    template = AzureTemplate(reading)
    defaults: dict[str, Yaml | None] = {**fields(document.get("parameters"))}
    for entry in (document.get("parameters") or document).items():
        defaults[text(entry.get("name"))] = entry.get("default")
    values = {name: template.data(value) for name, value in defaults.items() if value} | given
    template.known = {f"parameters.{name}": value for name, value in values.items()}
    return template


def _decide(expression: str, template: Template) -> bool | None:
    return expressions.decide(expression, template.dialect, template.lookup)
