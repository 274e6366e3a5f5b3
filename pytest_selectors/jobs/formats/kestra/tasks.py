"""The Kestra tasks that run something: commands, typed dbt tasks and pods."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import containers, gates
from pytest_selectors.jobs.formats.common.expressions import as_text
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.steps import StepWalker
from pytest_selectors.jobs.formats.common.values import JobYaml, joined, merged
from pytest_selectors.jobs.formats.kestra.template import FlowTemplate
from pytest_selectors.jobs.signs import names_tool
from pytest_selectors.model.placeholder import placeholder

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
_TYPED = re.compile(r".*\.dbt\.cli\.(Build|Run|Test|Seed|Snapshot|Compile|List|Freshness)")
_NOT_PLAIN = "a command must be text, with no {% … %} tag and no variable that needs render()"
_PROJECT_FILE = re.compile(
    r"(.*/)?(dbt_project\.yml|selectors\.yml|workflow_settings\.yaml|dataform\.json"
    r"|(models|seeds|snapshots|macros|definitions)/.*)"
)


class TaskReader:
    """Reads one task, whose properties already have the flow's defaults."""

    def __init__(self, record: JobRecord, task: JobYaml, template: FlowTemplate) -> None:
        self.record = record
        self.task = task
        self.kind = task["type"].text
        self.is_tool = ".dbt." in self.kind or ".dataform." in self.kind
        # The start of a task is not known, so a path from it holds only until the first `cd`.
        moves = re.search(r"\b(cd|pushd) ", task.all_text)
        self.template = template if moves else template.knowing({"workingDir": "."})

    def with_files(self, context: JobContext) -> JobContext:
        """The context with the files and the profile that the task puts in its folder."""
        if self.task["inputFiles"].is_scalar and self.is_tool:
            unknown = context.reading.value_or_placeholder("profiles.yml")
            context = replace(context, profiles=unknown)
        for name, content in self.task["inputFiles"].by_key.items():
            context = self._with_file(name, content, context)
        if self.task["profiles"] and self.is_tool:
            context = replace(context, profiles=self._profiles(self.task["profiles"]))
        return context

    def read(self, context: JobContext) -> None:
        task, kind = self.task, self.kind
        if task["env"].is_scalar:
            context = scripts.load_env(context, f"{task['id'].text}.env")
        context = context.with_env(self.template.variables(task["env"]))
        typed = _TYPED.fullmatch(kind)
        if typed:
            self._typed(typed[1].lower().replace("freshness", "source freshness"), context)
        elif ".dbt.cloud." in kind and task["stepsOverride"]:
            target = self.template.render(task["targetNameOverride"])
            self._commands(["stepsOverride"], replace(context, hosted_target=target or None))
        elif kind.endswith(".PodCreate"):
            StepWalker(self.record, self.template).walk(task["spec"] or task, "", context)
        elif kind.endswith(".Run") and ".docker." in kind:
            parts = task.listed_under("entryPoint", "commands")
            words = list(map(self.template.script, parts))
            containers.run(self.record, task["containerImage"] or task, words, parts, context)
        elif ".shell." in kind:
            self._commands(["beforeCommands", "commands", "script"], context)
        elif task.first_of("commands", "beforeCommands"):
            self._commands(["beforeCommands", "commands"], context)
        elif self.is_tool and not kind.endswith((".Deps", ".Setup", ".CheckStatus")):
            advice = ". Give it `stepsOverride`" if ".cloud." in kind else ""
            self.record.refuse(task, f"{kind} does not show what it selects{advice}", context)

    def _with_file(self, name: str, content: JobYaml, context: JobContext) -> JobContext:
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
            self.record.understand(content)  # the shell's reader follows it, if it is run
        return context.with_file(name, self.template.render(content))

    def _is_named_in_code(self, name: str) -> bool:
        """Whether a script in another language, here or in a task inside, may run this file."""
        code = []
        for _, task in self.task.descendants():
            if ".shell." not in task["type"].text:
                code.append(task["script"].text)
            files = task["inputFiles"].by_key
            code += [files[other].text for other in files if not other.endswith((".sh", ".bash"))]
        return any(name in text for text in code)

    def _profiles(self, profiles: JobYaml) -> str:
        self.record.understand(profiles)
        if "://" in profiles.text and "\n" not in profiles.text:  # a file in Kestra's storage
            return placeholder("profiles.yml")
        return as_text(self.template.data(profiles))

    def _typed(self, verb: str, context: JobContext) -> None:
        task, render = self.task, self.template.render
        if task["selector"] and render(task["selector"]) != render(task["target"]):
            cause = "Kestra gives dbt this task's `target` in place of its `selector`. Use DbtCLI"
            self.record.refuse(task["selector"], cause, context)
            return
        words = ["dbt", verb]
        if render(task["fullRefresh"]) == "true":
            words.append("--full-refresh")
        for key in ("target", "selector", "select", "exclude"):
            data = self.template.data(task[key])
            if data:
                words += [f"--{key}", *map(as_text, data if isinstance(data, list) else [data])]
        folder = render(task["projectDir"]).strip("/")
        if folder:
            words += ["--project-dir", folder]
        context = gates.doubting_keys(task, TASK_KEYS + _KEYS, context)
        self.record.add(scripts.run_line(context, " ".join(words), task["type"].at))

    def _commands(self, keys: list[str], context: JobContext) -> None:
        interpreter = self.task["interpreter"].all_text
        if "powershell" in self.kind or not re.search(r"^$|\b(ba|da|a)?sh\b", interpreter):
            return
        readable = []
        for line in self.task.listed_under(*keys):
            command = self.template.script(line) if line.is_scalar else "{{"
            if "{% raw" in line.text or not re.search(r"\{[{%]", command):
                readable.append(line)
                continue
            has_sign = self.is_tool or names_tool(command + line.all_text)
            self.record.refuse(line, _NOT_PLAIN, context, has_sign)
        context = gates.doubting_keys(self.task, TASK_KEYS + _KEYS, context)
        self.record.run_lines(readable, self._with_project, context)

    def _with_project(self, line: JobYaml) -> str:
        """The command as DbtCLI runs it, with `projectDir` at its very end."""
        command, folder = self.template.script(line), self.template.render(self.task["projectDir"])
        is_main = line in self.task["commands"].listed
        if folder and is_main and command.startswith("dbt") and "--project-dir" not in command:
            return f"{command.rstrip()} --project-dir {folder}"
        return command


def with_defaults(task: JobYaml, flow: JobYaml) -> JobYaml:
    """Of plain defaults the first wins, under the task's own values. A forced one wins over all."""
    kind, reference = task["type"].text, task["pluginDefaultsRef"].text
    for entry in flow.listed_under("pluginDefaults", "taskDefaults"):
        if not entry["values"].is_mapping or not kind.startswith(entry["type"].text):
            continue
        if entry["forced"].is_true and entry["ref"].text in ("", reference):
            task = task.with_parts(merged(task, entry["values"], joined).by_key)
        elif entry["ref"].text == reference:
            task = merged(entry["values"], task, joined)
    return task
