"""Azure Pipelines: their schedules, templates, conditions, variables and scripts."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.conditions import opposite
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.checkouts import OtherCode
from pytest_selectors.jobs.formats.common.expressions import as_text
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import doubted, in_environments, of_cron
from pytest_selectors.jobs.formats.common.template import Template, set_by
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat, load_documents, root_of
from pytest_selectors.jobs.schedule import Event, Schedule

_LISTS = ["stages", "jobs", "steps"]
_NAME_KEYS = ["stage", "job", "deployment", "name", "displayName"]
_KEYS = """
    pool trigger pr schedules resources parameters variables extends lockBehavior isSkippable
    appendCommitMessageToRunName dependsOn condition enabled continueOnError timeoutInMinutes
    cancelTimeoutInMinutes retryCountOnTaskFailure strategy container services workspace uses
    environment templateContext script bash task inputs env workingDirectory failOnStderr target
""".split()
_FOLDERS = "Build.SourcesDirectory Build.Repository.LocalPath System.DefaultWorkingDirectory"
_BLOCK = re.compile(r"\$\{\{ *(if|elseif|else|each|insert)\b *(.*?) *\}\}")
_SET_BY_SCRIPT = re.compile(r"task\.setvariable +variable=([\w.]+)")


class AzurePipeline(YamlFormat):
    """A pipeline, which is one job. `name` picks a stage, a job or a step."""

    noun = "stage, job or step"
    marks = (b"script:", b"bash:", b"template:")

    def fits(self) -> bool:
        top = self.document
        if not top.first_of(*_LISTS, "extends") or top["kind"]:
            return False
        has_cron = any(entry["cron"] for entry in top["schedules"].listed)
        if "azure-pipelines" in self.file.name or top.first_of("pool", "trigger", "pr") or has_cron:
            return True
        return any(value["displayName"] for _, value in top.descendants())

    def names(self) -> list[str]:
        found: list[str] = []
        for keys, value in self.document.descendants():
            if keys and keys[0] in _LISTS:
                found += _names(value)
        return list(dict.fromkeys(found))

    def jobs(self) -> list[Declared]:
        pipeline, events = self.document, set()
        if not self.is_fragment(None) and pipeline["trigger"].text != "none":
            events.add(Event.MERGE)
        if pipeline["pr"] and pipeline["pr"].text != "none":
            events.add(Event.REVIEW)
        schedules, run = _schedules(pipeline), AzureRun(JobRecord(self.declaring), "")
        if schedules:  # no step has that name, so none is read
            run.start(pipeline, JobContext(self.declaring))
        return [Declared(None, 1, in_environments(schedules, run.environments), frozenset(events))]

    def is_fragment(self, name: str | None) -> bool:
        return not self.document.first_of("pool", "trigger", "pr", "schedules")

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        AzureRun(record, name).start(self.document, context)


def _schedules(pipeline: JobYaml) -> list[Schedule]:
    found = []
    for entry in pipeline["schedules"].listed:
        own, branches = of_cron(pipeline.file, entry["cron"].text, "UTC"), entry["branches"]
        if not entry["always"].is_true:
            own = [replace(schedule, times=()) for schedule in own]
            own = doubted(own, "the code has changed, as the schedule lacks always: true")
        if not gates.takes_main_branch(branches["include"].texts, branches["exclude"].texts):
            own = doubted(own, "the schedule is for the default branch")
        found += own
    for other in pipeline["resources"]["pipelines"].listed:
        if other["trigger"] and other["trigger"].text.lower() not in ("none", "false"):
            name = other["source"].text
            found.append(Schedule(f"after {name}", True, f"{name} is scheduled", started_by=name))
    return found


class AzureTemplate(Template):
    """Fills in `${{ parameters.x }}` and `$(variable)`. It knows variables as scripts get them."""

    pattern = re.compile(r"(?s)\$\{\{(.{0,2000}?)\}\}|\$\(([A-Za-z_][\w.-]*)\)")

    def is_equal(self, left: Any, right: Any) -> bool:
        return as_text(left).lower() == as_text(right).lower()

    def functions(self) -> dict[str, Callable[..., Any]]:
        return {
            "eq": self.is_equal,
            "ne": lambda left, right: not self.is_equal(left, right),
            "and": lambda *values: all(values),
            "or": lambda *values: any(values),
            **dict.fromkeys(["always", "succeeded", "succeededorfailed"], lambda *jobs: True),
        }

    def lookup(self, name: str) -> Any:
        name = name.removeprefix("variables.")
        if name == "pwd":  # which is the shell's
            return "$(pwd)"
        if name == "Build.Reason" and self.reading.schedule:
            return "ResourceTrigger" if self.reading.schedule.started_by else "Schedule"
        if name in _FOLDERS.split() and self.reading.root:
            return str(self.reading.root)
        if _exported(name) in self.known and self.reading.given(name) is None:
            return self.known[_exported(name)]
        return super().lookup(name)


class AzureEntry(Struct, frozen=True):
    """A stage, job, step or variable, with the parameters of its file and what it stands behind."""

    value: JobYaml
    parameters: AzureTemplate
    gate: JobContext

    def template(self, context: JobContext) -> AzureTemplate:
        return self.parameters.knowing(context.env)


class AzureRun:
    """Reads a pipeline, or the part of it that is named `only`."""

    def __init__(self, record: JobRecord, only: str | None) -> None:
        self.record = record
        self.reading = record.reading
        self.only = only
        self.environments: list[str] = []
        self.repositories: dict[str, str] = {}  # by their aliases

    def start(self, pipeline: JobYaml, context: JobContext) -> None:
        context = replace(context, folder=self.reading.root).placed(pipeline.file, "")
        for other in pipeline["resources"]["repositories"].listed:
            self.repositories[other["repository"].text] = other["name"].text
        parameters = AzureTemplate(self.reading)
        parameters = parameters.knowing(parameters.arguments(_defaults(pipeline)), "parameters.")
        self._read(AzureEntry(pipeline, parameters, context), context)

    def _read(self, entry: AzureEntry, context: JobContext) -> None:
        """Reads a pipeline, a stage, a job or a step."""
        value = entry.value
        context = context.named(*_names(value))
        if self.only in _names(value):
            context = replace(context, conditions=frozenset())
        context = gates.doubting_keys(value, _KEYS + _NAME_KEYS + _LISTS, context)
        context = self._with_variables(entry, "variables", context)
        for row in value["strategy"]["matrix"].by_key.values():
            context = _set_by(row, list(row.by_key), context)
        environment = value["environment"]["name"] or value["environment"]
        self.environments.append(entry.template(context).fill(environment.text, value.at))
        if self.only is None or self.only in context.steps:
            self.record.include_others(value, context.decided_by(value.at), *_LISTS, "extends")
            self._script(entry, context.decided_by(value.at))
        if value["extends"]:
            for extended in self._inserted(AzureEntry(value["extends"], entry.parameters, context)):
                with self.reading.deeper(value.at):
                    self._read(extended, context)
        hooks = value["strategy"]["runOnce"].by_key  # of which the net takes those under `on`
        for holder in [value, *hooks.values()]:
            for kind in _LISTS:
                found = self._flat(AzureEntry(holder[kind], entry.parameters, context), kind)
                with self.record.on_another_machine():
                    self._list(kind, found, context)

    def _list(self, kind: str, found: list[AzureEntry], context: JobContext) -> None:
        waits_for = _waits_for(kind, [entry.value for entry in found])
        checkouts = [entry.value["checkout"] for entry in found if entry.value["checkout"]]
        for checkout in checkouts:  # each of several has a folder that is named for its repository
            name = self.repositories.get(checkout.text, checkout.text).partition("@")[0]
            if name not in ("self", "none"):
                folder = Path(Path(name).name if checkouts[1:] else "")
                self.record.checkouts[folder] = OtherCode(checkout.at)
        for index, entry in enumerate(found):
            gate_of = partial(self._gate_for, entry, found, context)
            inner = gates.in_graph(f"{kind} {found[0].value.id}", str(index), waits_for, gate_of)
            with self.reading.deeper(entry.value.at):
                self._read(entry, inner)
            if kind == "steps":
                names = _SET_BY_SCRIPT.findall(entry.value.all_text)
                context = _set_by(entry.value, names, context)

    def _gate_for(
        self, entry: AzureEntry, found: list[AzureEntry], context: JobContext, number: str
    ) -> JobContext:
        """How one of `found` stands in the way of `entry`. A skipped step skips no other."""
        other = found[int(number)]
        if other is entry:
            return self._gate(entry, context)
        if re.search("Manual(Validation|Intervention)@", other.value.all_text):
            context = gates.doubt(other.value, context, "it is approved")
        needs_success = "succeeded" in (entry.value["condition"].text or "succeeded")
        is_step = not other.value.first_of("stage", "job", "deployment")
        return self._gate(other, context) if needs_success and not is_step else context

    def _gate(self, entry: AzureEntry, outside: JobContext) -> JobContext:
        value, context = entry.value, gates.behind_gate(entry.gate, outside)
        context = gates.switch(value["enabled"], context, is_on_when=True)
        if value["trigger"].text == "manual":
            context = gates.doubt(value, context, "it is started by hand")
        if not value["condition"]:
            return context
        template = entry.template(self._with_variables(entry, "variables", context))
        written = value["condition"].text
        verdict = template.decide(template.lone_expression(written) or written)
        return gates.decided(value["condition"], verdict, context)

    def _with_variables(self, holder: AzureEntry, key: str, context: JobContext) -> JobContext:
        outside = context
        for entry in self._flat(AzureEntry(holder.value[key], holder.parameters, outside), key):
            value, is_set = entry.value, gates.passes(entry.gate, outside)
            if is_set is False:
                continue
            if value.first_of("group", "template"):
                context = scripts.load_env(context, value.first_of("group", "template").text)
                continue
            written = value.by_key
            if value["name"] and value["value"]:
                written = {value["name"].text: value["value"]}
            for name, one in written.items():
                text = self.reading.value_or_placeholder(name)
                is_known = is_set and one.is_scalar and "$[" not in one.text
                if is_known and name not in self.reading.values:
                    text = entry.template(context).render(one)
                context = context.with_env({name if key == "env" else _exported(name): text})
        return context

    def _script(self, entry: AzureEntry, context: JobContext) -> None:
        step, template = entry.value, entry.template(context)
        context = self._with_variables(entry, "env", context)
        if re.fullmatch(r"(?i)(Bash|CmdLine|AzureCLI)@\d+", step["task"].text):
            step = step["inputs"]
        script = step.first_of("script", "bash", "inlineScript")
        if script.is_scalar:
            context = context.cd(template.render(step["workingDirectory"]))
            self.record.run_lines([script], template.script, context)

    def _flat(self, items: AzureEntry, key: str) -> list[AzureEntry]:
        """What stands under a key, after its templates and `${{ if }}` blocks."""
        found: list[AzureEntry] = []
        otherwise = items.gate
        for item in _items(items.value):
            block, file = _BLOCK.fullmatch("".join(item.by_key)), item["template"].text
            if block:
                outside = otherwise if block[1].startswith("else") else items.gate
                verdict = items.template(outside).decide(block[2] or "true")
                condition = gates.condition_at(item, outside, "a template expression lets it in")
                otherwise = outside.only_if(opposite(verdict), condition.negated())
                gate = outside.only_if(verdict, condition)
                found += self._flat(AzureEntry(item[block[0]], items.parameters, gate), key)
            elif file and not (key == "variables" and "@" in file.removesuffix("@self")):
                for template in self._inserted(replace(items, value=item)):
                    with self.reading.deeper(item.at):
                        found += self._flat(replace(template, value=template.value[key]), key)
            else:
                found.append(replace(items, value=item))
        return found

    def _inserted(self, use: AzureEntry) -> list[AzureEntry]:
        """The file that a `template` key names, if the repository has it."""
        written = use.value["template"] or use.value
        path = written.text.removesuffix("@self")
        folder = root_of(written.file) if path.startswith("/") else Path(written.file).parent
        file = self.reading.find(Path(os.path.normpath(folder / path.lstrip("/"))))
        if file is None:
            self.record.not_in_repository(written, f"the template {written.text}", use.gate)
            return []
        self.record.mention(file)
        self.record.include(use.value["parameters"], use.gate, "parameters")
        document, outer = load_documents(file)[0], use.template(use.gate)
        values = outer.arguments(_defaults(document)) | outer.arguments(use.value["parameters"])
        parameters = AzureTemplate(self.reading).knowing(values, "parameters.")
        return [AzureEntry(document, parameters, use.gate.placed(written.id, ""))]


def _defaults(document: JobYaml) -> JobYaml:
    """Those of its parameters, as a mapping."""
    written = document["parameters"]
    if not written.is_list:
        return written
    with_default = [entry for entry in written.listed if entry["default"]]
    return document.with_parts({entry["name"].text: entry["default"] for entry in with_default})


def _items(written: JobYaml) -> list[JobYaml]:
    """A list's items. A mapping's are its pairs, each by itself, as any may be a block."""
    if not written.is_mapping or (written["name"] and written["value"]):
        return written.listed
    pairs = written.by_key.items()
    return [JobYaml(value.file, value.node, parts={key: value}) for key, value in pairs]


def _names(value: JobYaml) -> list[str]:
    return [value[key].text for key in _NAME_KEYS if value[key].text]


def _waits_for(kind: str, values: list[JobYaml]) -> dict[str, list[str]]:
    """By their numbers. Stages and steps follow one another, and jobs do not."""
    numbers = {value.first_of(*_NAME_KEYS).text: str(index) for index, value in enumerate(values)}
    found = {}
    for index, value in enumerate(values):
        found[str(index)] = [numbers.get(name, "absent") for name in value["dependsOn"].texts]
        if not value["dependsOn"] and index and kind != "jobs":
            found[str(index)] = [str(index - 1)]
    return found


def _set_by(step: JobYaml, names: list[str], context: JobContext) -> JobContext:
    values = set_by(step, names, context).env
    return context.with_env({_exported(name): values[name] for name in names})


def _exported(name: str) -> str:
    return name.upper().replace(".", "_")
