"""One run of an Azure pipeline: its conditions, dependencies, variables and scripts."""

from __future__ import annotations

import re
from typing import Any

from msgspec.structs import replace

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.azure.entries import AzureEntry, entries, inserted
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import all_text, fields, identity, text, texts
from pytest_selectors.support.yamlfile import Yaml

LISTS = ["stages", "jobs", "steps"]
_NAME_KEYS = ["stage", "job", "deployment", "name", "displayName"]
_KEYS = """
    pool trigger pr schedules resources parameters variables extends lockBehavior isSkippable
    appendCommitMessageToRunName dependsOn condition enabled continueOnError timeoutInMinutes
    cancelTimeoutInMinutes retryCountOnTaskFailure strategy container services workspace uses
    environment templateContext script bash task inputs env workingDirectory failOnStderr target
""".split()
_KEYS += _NAME_KEYS + LISTS
_SET_BY_SCRIPT = re.compile(r"task\.setvariable +variable=([\w.]+)")
_SHELL_TASKS = re.compile(r"(?i)(Bash|CmdLine|AzureCLI)@\d+")

Variables = dict[str, Any]  # by the names that macros use


def names_of(value: Yaml) -> list[str]:
    return list(filter(None, [text(value.get(key)) for key in _NAME_KEYS]))


class AzureRun:
    """Reads a pipeline, or the part of it that is named `only`."""

    def __init__(self, record: JobRecord, only: str | None) -> None:
        self.record = record
        self.reading = record.reading
        self.only = only

    def read(self, entry: AzureEntry, inherited: Variables, context: JobContext) -> None:
        """Reads a pipeline, a stage, a job or a step."""
        value, variables = entry.value, dict(inherited)
        context = context.named(*names_of(value))
        if self.only in names_of(value):
            context = replace(context, conditions=frozenset())
        context = gates.doubting_keys(value, _KEYS, context)
        entry = replace(entry, gate=context)
        context = self._define(entry, "variables", variables, context)
        for row in fields(value.get("strategy", "matrix")).values():
            context = self._with_unknown(list(row.fields()), variables, context)
        if self.only is None or self.only in context.steps:
            self.record.include_others(value, context.decided_by(value.at), *LISTS, "extends")
            self._script(entry, variables, context.decided_by(value.at))
        if value.get("extends"):
            use = replace(entry, value=value.fields()["extends"])
            for extended in inserted(self.record, use, variables):
                with self.reading.deeper(value.at):
                    self.read(extended, variables, context)
        hooks = fields(value.get("strategy", "runOnce"))  # of which the net takes those under `on`
        for holder in [value, *hooks.values()]:
            for kind in LISTS:
                found = entries(self.record, replace(entry, value=holder), kind, variables)
                self._list(kind, found, variables, context)

    def _list(
        self, kind: str, found: list[AzureEntry], variables: Variables, context: JobContext
    ) -> None:
        waits_for = _waits_for(kind, [entry.value for entry in found])
        for index, entry in enumerate(found):
            earlier = gates.ancestors(str(index), waits_for)
            inner = gates.behind_gate(self._gate(entry, variables, context), context)
            condition = text(entry.value.get("condition")) or "succeeded()"
            for other in [found[int(number)] for number in earlier]:
                if kind != "steps" and "succeeded" in condition:  # so it is skipped with them
                    inner = gates.behind_gate(self._gate(other, variables, context), inner)
                if re.search("Manual(Validation|Intervention)@", all_text(other.value)):
                    inner = inner.when(gates.condition_at(other.value, context, "it is approved"))
            inner = inner.placed(f"{kind} {identity(found[0].value)}", str(index), earlier)
            with self.reading.deeper(entry.value.at):
                self.read(entry, variables, inner)
            if kind == "steps":
                set_by_script = _SET_BY_SCRIPT.findall(all_text(entry.value))
                context = self._with_unknown(set_by_script, variables, context)
                for name in set_by_script:
                    self.reading.made_by(name, entry.value.at)

    def _gate(self, entry: AzureEntry, inherited: Variables, outside: JobContext) -> JobContext:
        value, context = entry.value, gates.behind_gate(outside, entry.gate)
        context = gates.switch(value.get("enabled"), context, is_on_when=True)
        if text(value.get("trigger")) == "manual":
            context = gates.doubt(value, context, "it is started by hand")
        condition = value.get("condition")
        if condition is None:
            return context
        variables = dict(inherited)
        self._define(entry, "variables", variables, context)
        verdict = entry.template(variables).decide(condition.text)
        return context.only_if(verdict, gates.condition_at(condition, context))

    def _define(
        self, holder: AzureEntry, key: str, variables: Variables, context: JobContext
    ) -> JobContext:
        """Adds variables to `variables`, for macros, and to the context, for scripts."""
        for entry in entries(self.record, holder, key, variables):
            is_set = gates.passes(entry.gate, holder.gate)
            source = entry.value.get("group") or entry.value.get("template")
            if is_set is False:
                continue
            if source:
                context = scripts.load_env(context, source.text)
                continue
            values = entry.value.fields()
            if "name" in values and "value" in values:
                values = {values["name"].text: values["value"]}
            for name, value in values.items():
                is_known = is_set and value.is_scalar and "$[" not in value.text
                if is_known and self.reading.given(name) is None:
                    variables[name] = entry.template(variables).render(value)
                else:
                    variables[name] = self.reading.value_or_placeholder(name)
                exported = name if key == "env" else _exported(name)
                context = context.with_env({exported: variables[name]})
        return context

    def _with_unknown(
        self, names: list[str], variables: Variables, context: JobContext
    ) -> JobContext:
        for name in names:
            variables[name] = self.reading.value_or_placeholder(name)
            context = context.with_env({_exported(name): variables[name]})
        return context

    def _script(self, entry: AzureEntry, variables: Variables, context: JobContext) -> None:
        keys, template = entry.value.fields(), entry.template(variables)
        context = self._define(entry, "env", dict(variables), context)
        if _SHELL_TASKS.fullmatch(text(keys.get("task"))):
            keys = fields(keys.get("inputs"))
        script = keys.get("script") or keys.get("bash") or keys.get("inlineScript")
        if script and script.is_scalar:
            context = context.cd(template.render(keys.get("workingDirectory")))
            self.record.run_lines([script], template.script, context)


def _waits_for(kind: str, values: list[Yaml]) -> dict[str, list[str]]:
    """By their numbers. Stages and steps follow one another, and jobs do not."""
    numbers = {
        name: str(index) for index, value in enumerate(values) for name in names_of(value)[:1]
    }
    found = {}
    for index, value in enumerate(values):
        earlier = [numbers[name] for name in texts(value.get("dependsOn")) if name in numbers]
        if value.get("dependsOn") is None and index and kind != "jobs":
            earlier = [str(index - 1)]
        found[str(index)] = earlier
    return found


def _exported(name: str) -> str:
    return name.upper().replace(".", "_")
