"""The Kestra tasks that run something: commands, typed dbt tasks and pods."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import containers, gates, merging
from pytest_selectors.jobs.formats.common.expressions import as_text
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.steps import StepWalker
from pytest_selectors.jobs.formats.common.values import all_text, fields, is_true, listed, text
from pytest_selectors.jobs.formats.kestra.template import FlowTemplate
from pytest_selectors.jobs.signs import names_tool
from pytest_selectors.model.placeholder import placeholder
from pytest_selectors.support.yamlfile import Yaml

TASK_KEYS = """
    id type version description disabled runIf when timeout retry workerGroup logLevel logToFile
    allowFailure allowWarning pluginDefaultsRef assets inputFiles outputFiles namespaceFiles cache
""".split()
_KEYS = """
    commands beforeCommands script interpreter env projectDir profiles containerImage taskRunner
    runner docker dockerOptions failFast warningOnStdErr outputDirectory targetOS dependencies
    engine logFormat parseRunResults storeManifest loadManifest serviceAccount projectId dbtPath
    debug thread warnError select exclude selector target fullRefresh stepsOverride
    targetNameOverride accountId token jobId baseUrl wait cause pollFrequency maxDuration
""".split()
_KEYS += TASK_KEYS
_TYPED_VERBS = {
    **{name: name.lower() for name in "Build Run Test Seed Snapshot Compile List".split()},
    "Freshness": "source freshness",
}
_PROJECT_FILE = re.compile(
    r"(.*/)?(dbt_project\.yml|selectors\.yml|workflow_settings\.yaml|dataform\.json"
    r"|(models|seeds|snapshots|macros|definitions)/.*)"
)
_SELECTS_NOTHING = re.compile(r"\.(Deps|Setup|CheckStatus)$")


class TaskReader:
    """Reads one task, whose properties already have the flow's defaults."""

    def __init__(self, record: JobRecord, task: Yaml, template: FlowTemplate) -> None:
        self.record = record
        self.reading = record.reading
        self.task = task
        self.kind = text(task.get("type"))
        self.is_tool = ".dbt." in self.kind or ".dataform." in self.kind
        # The start of a task is not known, so a path from it holds only until the first `cd`.
        moves = re.search(r"\b(cd|pushd) ", all_text(task))
        self.template = template.within(template.known | ({} if moves else {"workingDir": "."}))

    def with_files(self, context: JobContext) -> JobContext:
        """The context with the files and the profile that the task puts in its folder."""
        files = self.task.get("inputFiles")
        if files and files.is_scalar and self.is_tool:
            context = replace(context, profiles=self.reading.value_or_placeholder("profiles.yml"))
        for name, content in fields(files).items():
            context = self._with_file(name, content, context)
        profiles = self.task.get("profiles")
        if profiles and self.is_tool:
            context = replace(context, profiles=self._profiles(profiles))
        return context

    def read(self, context: JobContext) -> None:
        name = self.kind.rpartition(".")[2]
        env = self.task.get("env")
        if env and env.is_scalar:
            context = scripts.load_env(context, f"{text(self.task.get('id'))}.env")
        context = context.with_env(self.template.variables(env))
        if ".dbt.cli." in self.kind and name in _TYPED_VERBS:
            self._typed(_TYPED_VERBS[name], context)
        elif ".dbt.cloud." in self.kind and self.task.get("stepsOverride"):
            target = self.template.render(self.task.get("targetNameOverride"))
            context = replace(context, hosted_target=target or None)
            self._commands(listed(self.task.get("stepsOverride")), context)
        elif name == "PodCreate":
            spec = self.task.get("spec") or self.task
            StepWalker(self.record, self.template, []).walk(spec, "", context)
        elif name == "Run" and ".docker." in self.kind:
            self._container(context)
        elif self.task.get("commands") or self.task.get("beforeCommands") or ".shell." in self.kind:
            lines = listed(self.task.get("beforeCommands")) + listed(self.task.get("commands"))
            if ".shell." in self.kind:
                lines += listed(self.task.get("script"))
            self._commands(lines, context)
        elif self.is_tool and not _SELECTS_NOTHING.search(self.kind):
            cause = f"{self.kind} does not show what it selects"
            if ".cloud." in self.kind:
                cause += ". Give it `stepsOverride`"
            self.record.refuse(self.task, cause, context)

    def _with_file(self, name: str, content: Yaml, context: JobContext) -> JobContext:
        copied = re.fullmatch(r"""\{\{ *read\(["']/?([^"']+)["']\) *\}\}""", content.text.strip())
        if copied and copied[1] == name:
            return context
        if name.rpartition("/")[2] == "profiles.yml":
            return replace(context, profiles=self._profiles(content))
        if _PROJECT_FILE.fullmatch(name):
            cause = f"the flow supplies {name}, so its project is not the repository's"
            self.record.refuse(content, cause, context)
        if not content.is_scalar:
            return context
        if name.endswith((".sh", ".bash")) and not self._is_named_in_code(name):
            # The shell's reader follows it, if it is run.
            self.record.understand(content)
        return context.with_file(name, self.template.render(content))

    def _is_named_in_code(self, name: str) -> bool:
        """Whether a script in another language, here or in a task inside, may run this file."""
        for _, value in self.task.walk():
            is_shell = ".shell." in text(value.get("type"))
            if not is_shell and name in text(value.get("script")):
                return True
            for other, content in fields(value.get("inputFiles")).items():
                if not other.endswith((".sh", ".bash")) and name in content.text:
                    return True
        return False

    def _profiles(self, profiles: Yaml) -> str:
        self.record.understand(profiles)
        if profiles.is_mapping:
            return as_text(self.template.data(profiles))
        if "://" in profiles.text and "\n" not in profiles.text:  # a file in Kestra's storage
            return placeholder("profiles.yml")
        return self.template.render(profiles)

    def _typed(self, verb: str, context: JobContext) -> None:
        render = self.template.render
        target, selector = render(self.task.get("target")), self.task.get("selector")
        if selector and render(selector) != target:
            cause = "Kestra gives dbt this task's `target` in place of its `selector`. Use DbtCLI"
            self.record.refuse(selector, cause, context)
            return
        words = ["dbt", verb]
        if render(self.task.get("fullRefresh")) == "true":
            words.append("--full-refresh")
        for key in ("target", "selector", "select", "exclude"):
            values = self._list(self.task.get(key))
            if values:
                words += [f"--{key}", *values]
        folder = render(self.task.get("projectDir")).strip("/")
        if folder:
            words += ["--project-dir", folder]
        context = gates.doubting_keys(self.task, _KEYS, context)
        self.record.add(scripts.run_line(context, " ".join(words), self.task.fields()["type"].at))

    def _list(self, value: Yaml | None) -> list[str]:
        data = self.template.data(value) if value and not value.is_null else []
        return [as_text(item) for item in (data if isinstance(data, list) else [data])]

    def _container(self, context: JobContext) -> None:
        parts = listed(self.task.get("entryPoint")) + listed(self.task.get("commands"))
        words = [self.template.script(part) for part in parts]
        image = self.task.get("containerImage") or self.task
        containers.run(self.record, image, words, parts, context)

    def _commands(self, lines: list[Yaml], context: JobContext) -> None:
        interpreter = " ".join(map(text, listed(self.task.get("interpreter"))))
        if "powershell" in self.kind or not re.search(r"^$|\b(ba|da|a)?sh\b", interpreter):
            return
        readable = []
        for line in lines:
            command = self.template.script(line) if line.is_scalar else "{{"
            if "{% raw" in line.text or not re.search(r"\{[{%]", command):
                readable.append(line)
                continue
            cause = (
                "a command must be text, with no {% … %} tag and no variable that needs render()"
            )
            has_sign = self.is_tool or names_tool(command + all_text(line))
            self.record.refuse(line, cause, context, has_sign)
        self.record.run_lines(
            readable, self._placed, gates.doubting_keys(self.task, _KEYS, context)
        )

    def _placed(self, line: Yaml) -> str:
        """The command as DbtCLI runs it, with `projectDir` at its very end."""
        command = self.template.script(line)
        folder = self.template.render(self.task.get("projectDir"))
        is_main = line in listed(self.task.get("commands"))
        if folder and is_main and command.startswith("dbt") and "--project-dir" not in command:
            return f"{command.rstrip()} --project-dir {folder}"
        return command


def with_defaults(task: Yaml, flow: Yaml) -> Yaml:
    """Of plain defaults the first wins, under the task's own values. A forced one wins over all."""
    kind, reference = text(task.get("type")), text(task.get("pluginDefaultsRef"))
    for entry in listed(flow.get("pluginDefaults")) + listed(flow.get("taskDefaults")):
        values, is_forced = entry.get("values"), is_true(entry.get("forced"))
        if values is None or not kind.startswith(text(entry.get("type"))):
            continue
        if is_forced and text(entry.get("ref")) in ("", reference):
            task = merging.with_pairs(task, merging.merged(task, values, merging.joined).pairs())
        elif text(entry.get("ref")) == reference:
            task = merging.merged(values, task, merging.joined)
    return task
