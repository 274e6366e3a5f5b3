"""Commands under the keys that containers and many YAML formats share, with their surroundings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import containers, gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import ABSENT, JobYaml
from pytest_selectors.jobs.shell import SHELLS, images
from pytest_selectors.jobs.shell.wrappers import program
from pytest_selectors.jobs.signs import mentions_call
from pytest_selectors.jobs.signs.passages import is_prose

SCRIPT_KEYS = """
    before_script script commands command bash bash_command startCommand dockerCommand
""".split()
PROGRAM_KEYS = ["entrypoint", "entryPoint", "command", "commands", "args", "arguments"]
NAME_KEYS = ["name", "id", "job", "stage", "label", "displayName", "task_id"]
VARIABLE_KEYS = ["substitutions", "variables", "environment", "env", "env_vars", "envVars"]
VARIABLE_FILE_KEYS = ["env_file", "envFrom", "dotenv"]
FOLDER_KEYS = "working_dir working_directory working-directory workingDirectory workingDir".split()
FOLDER_KEYS += ["dir", "cwd"]
CONDITION_KEYS = ["if", "when", "unless", "condition", "only", "except", "rules", "branches"]
ON_KEY = re.compile(r"(?i)(is_?)?(enabled?|active)")
OFF_KEY = re.compile(r"(?i)(is_?)?(disabled?|paused?|suspend|suspended|skip|inactive|archived)")
_OFF_WORD = re.compile(r"(?i)disabled|paused|suspended|inactive|stopped|archived|never")
_PLAIN_ANSWERS = {"true": True, "always": True, "on_success": True, "false": False}
_HANDLER_KEY = re.compile(
    r"(?i)(on|after)[_-]?(fail\w*|error|abort)|errors?|catch|except|rescue|lifecycle|\w+Probe"
)
_REFERENCE = re.compile(r"\$\$|\$\((\w+)\)|\$\{(\w+)[^}]*\}|\$(\w+)")


@dataclass
class StepWalker:
    """Goes down through a document. Each mapping's settings hold for all that is inside it."""

    record: JobRecord
    template: Template
    documents: Sequence[JobYaml] = ()  # among which ConfigMaps are sought

    def pod(self, spec: JobYaml, context: JobContext) -> None:
        """An image that is named for the tool, and is given no command, runs one of its own."""
        self.walk(spec, "", context)
        for _, value in spec.descendants():
            if images.tool_of(value["image"].text) and not value.first_of("command", "args"):
                inner = self.gate(spec, "", context).decided_by(value.at)
                containers.run(self.record, value["image"], [], [], inner)

    def walk(self, value: JobYaml, key: str, context: JobContext) -> None:
        """Reads a value that stands under `key`."""
        context.reading.step(value.at)
        if value.is_mapping:
            self.walk_inside(value, key, self.enter(value, key, context))
        elif value.is_list:
            for index, item in enumerate(value.listed):
                self.walk(item, key, _placed(value, key, index, context))
                if item["step"]["trigger"].text == "manual" or item["block"]:
                    context = gates.doubt(item, context, "an earlier step is started by hand")

    def walk_inside(self, mapping: JobYaml, key: str, context: JobContext) -> None:
        self.record.include(mapping, context)
        if key == "phases":  # which share one shell
            for index, phase in enumerate(mapping.by_key.values()):
                end = self.commands(phase, context.in_turn(mapping.id, index))
                context = replace(end, position=context.position)
            return
        self.commands(mapping, context.placed(mapping.id, "", after=None))
        for inner_key, inner in mapping.by_key.items():
            if inner_key not in VARIABLE_KEYS and not is_prose(inner_key, inner):
                after = ["initContainers"] if inner_key == "containers" else None
                self.walk(inner, inner_key, context.placed(mapping.id, inner_key, after))

    def enter(self, mapping: JobYaml, key: str, context: JobContext) -> JobContext:
        """The context with the names, gates, variables and folder that a mapping gives."""
        context = context.named(key, *(mapping[name].text for name in NAME_KEYS))
        context = self.gate(mapping, key, context)
        if holds_commands(mapping):
            context = context.decided_by(mapping.at)
        for entry in mapping.listed_under(*VARIABLE_FILE_KEYS):
            context = self._load(entry, context)
        for name in VARIABLE_KEYS:
            context = self.variables(mapping[name], context)
        context = self.variables(mapping["options"]["env"], context)
        if mapping["targetName"].text:  # Fivetran's, which keeps the connection itself
            context = replace(context, hosted_target=self.template.render(mapping["targetName"]))
        for name in FOLDER_KEYS:
            if mapping[name].text:
                context = context.cd(_expanded(self.template.render(mapping[name]), context))
        return context

    def gate(self, mapping: JobYaml, key: str, context: JobContext) -> JobContext:
        for name, value in mapping.by_key.items():
            if ON_KEY.fullmatch(name) or OFF_KEY.fullmatch(name):
                context = gates.switch(value, context, is_on_when=bool(ON_KEY.fullmatch(name)))
            elif name in ("replicas", "parallelism", "completions"):
                context = context.switched_off_if(value.text == "0")
            elif name in ("status", "state", "when") and _OFF_WORD.fullmatch(value.text):
                context = context.switched_off()
            elif name in CONDITION_KEYS and key != "pipelines":
                verdict = None if name == "unless" else _PLAIN_ANSWERS.get(value.text.lower())
                context = gates.decided(value, verdict, context)
        return context.when(FAILED) if _HANDLER_KEY.fullmatch(key) else context

    def variables(self, written: JobYaml, context: JobContext) -> JobContext:
        """From a mapping, a list of `NAME=value`, or a list of names with values."""
        reading = context.reading
        for entry in written.listed:
            name = entry.first_of("name", "key").text
            values: dict[str, str] = {}
            if entry["variables"]:
                context = self.variables(entry["variables"], context)
            elif entry["fromGroup"]:
                context = scripts.load_env(context, entry["fromGroup"].text)
            elif entry.is_scalar and written.is_list:
                name, is_assigned, value = self.template.render(entry).partition("=")
                values = {name: value if is_assigned else reading.value_or_placeholder(name)}
            elif name and written.is_list:
                values = {name: self._value_of(name, entry)}
            else:
                values = self.template.variables(entry)
            for name, value in values.items():
                value = reading.settle(name, _expanded(value, context), entry.at)
                context = context.with_env({name: value})
        return context

    def commands(self, mapping: JobYaml, context: JobContext) -> JobContext:
        if _is_one_program(mapping):
            self._program(mapping, context)
            return context
        return self._run(mapping.listed_under(*SCRIPT_KEYS), context)

    def _run(self, lines: list[JobYaml], context: JobContext) -> JobContext:
        runnable = []
        for line in lines:
            if not (line.is_scalar and images.lacks_program(self.template.script(line).split())):
                images.find_deployed_scripts(context.reading, line.text)
                runnable.append(line)
        return self.record.run_lines(runnable, self.template.script, context)

    def _program(self, mapping: JobYaml, context: JobContext) -> None:
        """Reads the words of one command, which a container's settings spread over several keys."""
        words: list[str] = []
        parts: list[JobYaml] = []
        for key in PROGRAM_KEYS:
            for part in mapping[key].listed:
                if not part.is_scalar:
                    return
                written = [self.template.script(part)]
                if mapping[key].is_scalar and not containers.starts_script(words):
                    written = containers.split(written[0])
                for word in written:
                    words.append(_expanded(word, context, containers.starts_script(words)))
                parts.append(part)
        if mapping["source"].is_scalar and words and program(words[0]) in SHELLS:
            self._run([mapping["source"]], context)
        elif parts:
            image = mapping.first_of("image", "name") or parts[0]
            containers.run(self.record, image, words, parts, context)

    def _value_of(self, name: str, entry: JobYaml) -> str:
        reference = entry["valueFrom"]["configMapKeyRef"]
        value = self._config_map(reference)[reference["key"].text] if reference else entry["value"]
        if not value or value.is_list or value.is_mapping:
            return self.record.reading.value_or_placeholder(name)
        return self.template.render(value)

    def _load(self, entry: JobYaml, context: JobContext) -> JobContext:
        data = self._config_map(entry["configMapRef"])
        if data and not entry["prefix"]:
            return context.with_env(self.template.variables(data))
        file = entry.first_of("configMapRef", "secretRef")["name"] or entry["path"] or entry
        return scripts.load_env(context, file.text or "envFrom")

    def _config_map(self, reference: JobYaml) -> JobYaml:
        for document in self.documents:
            is_named = document["metadata"]["name"].text == reference["name"].text
            if is_named and document["kind"].text == "ConfigMap":
                return document["data"]
        return ABSENT


def holds_commands(value: JobYaml) -> bool:
    return bool(value.first_of(*SCRIPT_KEYS)) or _is_one_program(value)


def _is_one_program(mapping: JobYaml) -> bool:
    """Whether a list is one command's words, and not a command on each line."""
    if mapping.first_of("entrypoint", "entryPoint", "args"):
        return not mapping.first_of("script", "before_script")
    command = mapping.first_of("command", "commands")
    words = command.texts
    if not words:
        return False
    if mapping["image"] and images.lacks_program(words[0].split() + words[1:]):
        return True
    if command.is_scalar or not re.fullmatch(r"\S+", words[0]):
        return False
    if mapping["source"] or (mapping["image"] and mapping["command"]):
        return True
    return len(words) > 1 and (words[1].startswith("-") or not any(map(mentions_call, words)))


def _placed(items: JobYaml, key: str, index: int, context: JobContext) -> JobContext:
    if not any(item.first_of("waitFor", "depends_on", "dependencies") for item in items.listed):
        if key in ("containers", "parallel") or context.steps[-1:] == ("parallel",):
            return context.placed(items.id, str(index))
        if key in ("steps", "initContainers") or any(item["step"] for item in items.listed):
            return context.in_turn(items.id, index)
    return context.placed(items.id, str(index), after=None)


def _expanded(word: str, context: JobContext, is_script: bool = False) -> str:
    """Fills in variables as a platform does before any shell. A script keeps its shell's."""

    def replacement(match: re.Match[str]) -> str:
        name = match[1] or match[2] or match[3]
        if name is None:
            return "$"
        if match[1] and name in context.env:
            return context.env[name]
        if is_script:
            return match[0]
        if name.startswith("_") and name in context.env:  # a substitution of Cloud Build's
            return context.env[name]
        return context.reading.value_or_placeholder(name)

    return _REFERENCE.sub(replacement, word)
