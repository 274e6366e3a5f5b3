"""Azure Pipelines."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.jobs import cron, scripts
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.conditions import Verdict, opposite
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import expressions, gates
from pytest_selectors.jobs.formats.common.expressions import Dialect, as_text
from pytest_selectors.jobs.formats.common.merging import with_pairs
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import (
    all_text,
    fields,
    identity,
    is_true,
    listed,
    text,
    texts,
)
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat, load_documents
from pytest_selectors.jobs.schedule import Event, Schedule
from pytest_selectors.model.placeholder import placeholder
from pytest_selectors.support import yamlfile
from pytest_selectors.support.yamlfile import Yaml

_FOLDERS = """
    Build.SourcesDirectory Build.Repository.LocalPath System.DefaultWorkingDirectory
""".split()
_TOP_KEYS = {"pool", "trigger", "pr", "schedules"}
_NAME_KEYS = ["stage", "job", "deployment", "name", "displayName"]
_LISTS = ["stages", "jobs", "steps"]
_KEYS = """
    pool trigger pr schedules resources parameters variables extends lockBehavior isSkippable
    appendCommitMessageToRunName dependsOn condition enabled continueOnError timeoutInMinutes
    cancelTimeoutInMinutes retryCountOnTaskFailure strategy container services workspace uses
    environment templateContext script bash task inputs env workingDirectory failOnStderr target
""".split()
_KEYS += [*_NAME_KEYS, *_LISTS]
_SET_BY_SCRIPT = re.compile(r"task\.setvariable +variable=([\w.]+)")
_SHELL_TASKS = re.compile(r"(?i)(Bash|CmdLine|AzureCLI)@\d+")
_BRANCH_KEY = re.compile(r"\$\{\{ *(if|elseif|else|each|insert)\b(.*)\}\}")


def _is_equal(left: Any, right: Any) -> bool:
    return as_text(left).lower() == as_text(right).lower()


class AzureTemplate(Template):
    """Fills in `${{ parameters.x }}` and `$(variable)`."""

    pattern = re.compile(r"(?s)\$\{\{(.{0,2000}?)\}\}|\$\(([A-Za-z_][\w.-]*)\)")

    def dialect(self) -> Dialect:
        functions: dict[str, Callable[..., Any]] = {
            "eq": _is_equal,
            "ne": lambda left, right: not _is_equal(left, right),
            "and": lambda *values: all(values),
            "or": lambda *values: any(values),
            **dict.fromkeys(["always", "succeeded", "succeededorfailed"], lambda *jobs: True),
        }
        return Dialect(_is_equal, functions)

    def lookup(self, name: str) -> Any:
        name = name.removeprefix("variables.")
        if name == "pwd":  # which is the shell's
            return "$(pwd)"
        if name == "Build.Reason" and self.reading.schedule:
            return "ResourceTrigger" if self.reading.schedule.started_by else "Schedule"
        if name in _FOLDERS and self.reading.root:
            return str(self.reading.root)
        return super().lookup(name)

    def decide(self, expression: str) -> Verdict:
        expression = self.lone_expression(expression) or expression
        return expressions.decide(expression, self.dialect(), self.lookup)


class AzurePipeline(YamlFormat):
    """A pipeline, which is one job. `name` picks a stage, a job or a step."""

    noun = "stage, job or step"
    marks = (b"script:", b"bash:", b"template:")

    def fits(self) -> bool:
        top = self.documents[0].fields()
        if not top.keys() & {*_LISTS, "extends"} or "kind" in top:
            return False
        has_cron = any(entry.get("cron") for entry in listed(top.get("schedules")))
        if (
            "azure-pipelines" in self.file.name
            or top.keys() & {"pool", "trigger", "pr"}
            or has_cron
        ):
            return True
        return any(value.get("displayName") for _, value in self.documents[0].walk())

    def names(self) -> list[str]:
        found: list[str] = []
        for keys, value in self.documents[0].walk():
            if keys and keys[0] in _LISTS:
                found += _names(value)
        return list(dict.fromkeys(found))

    def jobs(self) -> list[Declared]:
        pipeline = self.documents[0]
        events = set()
        if not self.is_fragment(None) and text(pipeline.get("trigger")) != "none":
            events.add(Event.MERGE)
        if pipeline.get("pr") and text(pipeline.get("pr")) != "none":
            events.add(Event.REVIEW)
        return [Declared(None, 1, tuple(_schedules(pipeline)), frozenset(events))]

    def is_fragment(self, name: str | None) -> bool:
        return not self.documents[0].fields().keys() & _TOP_KEYS

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        pipeline = self.documents[0]
        context = replace(context, folder=record.reading.root).placed(pipeline.file, "")
        entry = AzureEntry(pipeline, _parameters(pipeline, AzureTemplate(record.reading)), context)
        _AzureRun(record, name).read(entry, {}, context)


def _schedules(pipeline: Yaml) -> list[Schedule]:
    found = []
    for entry in listed(pipeline.get("schedules")):
        schedule = cron.from_cron(text(entry.get("cron")), "UTC")
        if schedule is None:
            continue
        included, excluded = (texts(entry.get("branches", key)) for key in ("include", "exclude"))
        if not is_true(entry.get("always")):
            doubt = "the code has changed, as the schedule lacks always: true"
            schedule = replace(schedule, condition=doubt, times=())
        elif not gates.takes_main_branch(included, excluded):
            schedule = replace(schedule, condition="the schedule is for the default branch")
        found.append(schedule)
    for other in listed(pipeline.get("resources", "pipelines")):
        if other.get("trigger") and text(other.get("trigger")).lower() not in ("none", "false"):
            name = text(other.get("source"))
            found.append(Schedule(f"after {name}", True, f"{name} is scheduled", started_by=name))
    return found


class AzureEntry(Struct, frozen=True):
    """A stage, job, step or variable, with the parameters of its file and what it stands behind."""

    value: Yaml
    parameters: dict[str, Any]
    gate: JobContext


class _AzureRun:
    """One run of a pipeline, or of the part of it that is named `only`."""

    def __init__(self, record: JobRecord, only: str | None) -> None:
        self.record = record
        self.reading = record.reading
        self.only = only

    def read(self, entry: AzureEntry, variables: dict[str, Any], context: JobContext) -> None:
        """Reads a pipeline, a stage, a job or a step."""
        value, variables = entry.value, dict(variables)
        context = context.named(*_names(value))
        context = gates.own_gate(
            replace(context, conditions=frozenset()), context, self.only in _names(value)
        )
        context = gates.doubting_keys(value, _KEYS, context)
        context = self._define(replace(entry, gate=context), "variables", variables, context)
        for row in fields(value.get("strategy", "matrix")).values():
            context = self._with_unknown(list(row.fields()), variables, context)
        if self.only is None or self.only in context.steps:
            self.record.include_others(value, context.decided_by(value.at), *_LISTS, "extends")
            self._commands(entry, variables, context.decided_by(value.at))
        for use in listed(value.get("extends")):
            extended = self._inserted(AzureEntry(use, entry.parameters, context), variables)
            if extended:
                with self.reading.deeper(use.at):
                    self.read(extended, variables, context)
        for holder in [value, *_hooks(value)]:
            inner = replace(entry, value=holder, gate=context)
            for kind in _LISTS:
                self._list(kind, self._entries(inner, kind, variables), variables, context)

    def _list(
        self, kind: str, entries: list[AzureEntry], variables: dict[str, Any], context: JobContext
    ) -> None:
        names = [(_names(entry.value) or [""])[0] for entry in entries]
        waits_for: dict[str, list[str]] = {}
        own_gates = []
        for index, entry in enumerate(entries):
            waits_for[str(index)] = _waited_for(entry.value, kind, index, names)
            own_gates.append(self._gate(entry, variables, context.placed(kind, str(index))))
        for index, entry in enumerate(entries):
            earlier = gates.ancestors(str(index), waits_for)
            inner = gates.behind_gate(own_gates[index], context)
            is_skipped_with_them = "succeeded" in (
                text(entry.value.get("condition")) or "succeeded"
            )
            for other in map(int, earlier):
                if kind != "steps" and is_skipped_with_them:
                    inner = gates.behind_gate(own_gates[other], inner)
                if re.search("Manual(Validation|Intervention)@", all_text(entries[other].value)):
                    inner = inner.when(gates.condition_at(entry.value, inner, "it is approved"))
            with self.reading.deeper(entry.value.at):
                self.read(
                    entry,
                    variables,
                    inner.placed(f"{kind} {identity(entries[0].value)}", str(index), earlier),
                )
            if kind == "steps":
                set_by_script = _SET_BY_SCRIPT.findall(all_text(entry.value))
                context = self._with_unknown(set_by_script, variables, context)
                for name in set_by_script:
                    self.reading.made_by(name, entry.value.at)

    def _gate(
        self, entry: AzureEntry, variables: dict[str, Any], context: JobContext
    ) -> JobContext:
        context = gates.behind_gate(entry.gate, context)
        context = gates.switch(entry.value.get("enabled"), context, is_on_when=True)
        if text(entry.value.get("trigger")) == "manual":
            context = context.when(
                gates.condition_at(entry.value, context, "it is started by hand")
            )
        condition = entry.value.get("condition")
        if condition is None:
            return context
        own = dict(variables)
        self._define(entry, "variables", own, context)
        verdict = self._template(entry, own).decide(condition.text)
        return context.only_if(verdict, gates.condition_at(condition, context))

    def _entries(
        self, holder: AzureEntry, kind: str, variables: dict[str, Any]
    ) -> list[AzureEntry]:
        """The items under a key, with templates and `${{ if }}` blocks laid out flat."""
        found: list[AzureEntry] = []
        otherwise = holder.gate
        for item in _items(holder.value.get(kind)):
            key, inner = next(iter(item.fields().items()), ("", item))
            block = _BRANCH_KEY.fullmatch(key)
            is_elsewhere = "@" in text(item.get("template")).removesuffix("@self")
            if item.get("template") and not (kind == "variables" and is_elsewhere):
                inserted = self._inserted(replace(holder, value=item), variables)
                with self.reading.deeper(item.at):
                    found += self._entries(inserted, kind, variables) if inserted else []
            elif block:
                outside = otherwise if block[1].startswith("else") else holder.gate
                verdict = (
                    self._template(holder, variables).decide(block[2]) if block[2].strip() else True
                )
                condition = gates.condition_at(item, outside, "a template expression lets it in")
                otherwise = outside.only_if(opposite(verdict), condition.negated())
                body = with_pairs(inner, [(yamlfile.parse(kind.encode(), item.file), inner)])
                gate = outside.only_if(verdict, condition)
                found += self._entries(AzureEntry(body, holder.parameters, gate), kind, variables)
            else:
                found.append(replace(holder, value=item))
        return found

    def _inserted(self, use: AzureEntry, variables: dict[str, Any]) -> AzureEntry | None:
        """The file that a `template` key names, with its parameters."""
        written = use.value.get("template") or use.value
        path = written.text.removesuffix("@self")
        folder = self.reading.root if path.startswith("/") else Path(written.file).parent
        file = self.reading.find(Path(os.path.normpath((folder or Path()) / path.lstrip("/"))))
        if file is None:
            self.record.not_in_repository(written, f"the template {written.text}", use.gate)
            return None
        self.record.mention(file)
        self.record.include(use.value.get("parameters"), use.gate, "parameters")
        document, template = load_documents(file)[0], self._template(use, variables)
        parameters = _parameters(document, template)
        for name, value in fields(use.value.get("parameters")).items():
            parameters[f"parameters.{name}"] = template.data(value)
        return AzureEntry(document, parameters, use.gate.placed(identity(written), ""))

    def _define(
        self, holder: AzureEntry, key: str, variables: dict[str, Any], context: JobContext
    ) -> JobContext:
        """Adds variables to `variables`, for macros, and to the context, for scripts."""
        for entry in self._entries(holder, key, variables):
            source = entry.value.get("group") or entry.value.get("template")
            values = entry.value.fields()
            if entry.gate.off > holder.gate.off:
                continue
            if source:
                context = scripts.load_env(context, source.text)
                continue
            if "name" in values and "value" in values:
                values = {values["name"].text: values["value"]}
            for name, value in values.items():
                template = self._template(entry, variables)
                is_known = gates.passes(entry.gate, holder.gate) and "$[" not in value.text
                variables[name] = (
                    template.render(value) if is_known and value.is_scalar else placeholder(name)
                )
                exported = name if key == "env" else _exported(name)
                context = context.with_env(
                    {exported: as_text(self._template(entry, variables).lookup(name))}
                )
        return context

    def _with_unknown(
        self, names: list[str], variables: dict[str, Any], context: JobContext
    ) -> JobContext:
        for name in names:
            variables[name] = self.reading.value_or_placeholder(name)
            context = context.with_env({_exported(name): variables[name]})
        return context

    def _commands(self, entry: AzureEntry, variables: dict[str, Any], context: JobContext) -> None:
        keys, template = entry.value.fields(), self._template(entry, variables)
        context = self._define(replace(entry, gate=context), "env", dict(variables), context)
        if _SHELL_TASKS.fullmatch(text(keys.get("task"))):
            keys = fields(keys.get("inputs"))
        script = keys.get("script") or keys.get("bash") or keys.get("inlineScript")
        if script and script.is_scalar:
            context = context.cd(template.render(keys.get("workingDirectory")))
            self.record.run_lines([script], template.script, context)

    def _template(self, entry: AzureEntry, variables: dict[str, Any]) -> AzureTemplate:
        return AzureTemplate(self.reading, variables | entry.parameters)


def _items(written: Yaml | None) -> list[Yaml]:
    """A list's items. A mapping's are its pairs, each by itself, as any may be a block."""
    if written is None or not written.is_mapping or {"name", "value"} <= written.fields().keys():
        return listed(written)
    return [with_pairs(key, [(key, value)]) for key, value in written.pairs()]


def _hooks(job: Yaml) -> list[Yaml]:
    """What a deployment runs. The net takes those that follow a failure."""
    hooks = fields(job.get("strategy", "runOnce"))
    return [hook for name, hook in hooks.items() if name != "on"]


def _waited_for(value: Yaml, kind: str, index: int, names: list[str]) -> list[str]:
    if value.get("dependsOn") is None:
        return [str(index - 1)] if index and kind != "jobs" else []
    return [str(names.index(name)) for name in texts(value.get("dependsOn")) if name in names]


def _names(value: Yaml) -> list[str]:
    return list(filter(None, [text(value.get(key)) for key in _NAME_KEYS]))


def _exported(name: str) -> str:
    return name.upper().replace(".", "_")


def _parameters(document: Yaml, template: Template) -> dict[str, Any]:
    defaults: dict[str, Yaml | None] = {**fields(document.get("parameters"))}
    for entry in (document.get("parameters") or document).items():
        defaults[text(entry.get("name"))] = entry.get("default")
    return {f"parameters.{name}": template.data(value) for name, value in defaults.items() if value}
