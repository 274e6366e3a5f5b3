"""Commands under the keys that containers and many YAML formats share, with their surroundings."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import containers, gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import fields, identity, listed, text, texts
from pytest_selectors.jobs.shell import SHELLS, images
from pytest_selectors.jobs.shell.wrappers import program
from pytest_selectors.jobs.signs import mentions_call
from pytest_selectors.jobs.signs.passages import is_prose
from pytest_selectors.support.yamlfile import Yaml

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


class StepWalker:
    """Goes down through a document. Each mapping's settings hold for all that is inside it."""

    def __init__(self, record: JobRecord, template: Template, documents: list[Yaml]) -> None:
        self.record = record
        self.reading = record.reading
        self.template = template
        self.documents = documents  # among which ConfigMaps are sought

    def walk(self, value: Yaml, key: str, context: JobContext) -> None:
        """Reads a value that stands under `key`."""
        self.reading.step(value.at)
        for index, item in enumerate(value.items()):
            self.walk(item, key, self.place_item(value, key, index, context))
            if text(item.get("step", "trigger")) == "manual" or item.get("block"):
                context = gates.doubt(item, context, "an earlier step is started by hand")
        if value.is_mapping:
            self.walk_inside(value, key, self.enter(value, key, context))

    def walk_inside(self, mapping: Yaml, key: str, context: JobContext) -> None:
        self.record.include(mapping, context)
        if key == "phases":  # which share one shell
            for index, phase in enumerate(mapping.fields().values()):
                end = self.commands(phase, context.in_turn(identity(mapping), index))
                context = replace(end, position=context.position)
            return
        self.commands(mapping, context.placed(identity(mapping), "", after=None))
        for inner_key, inner in mapping.fields().items():
            if inner_key not in VARIABLE_KEYS and not is_prose(inner_key, inner):
                after = ["initContainers"] if inner_key == "containers" else None
                self.walk(inner, inner_key, context.placed(identity(mapping), inner_key, after))

    def place_item(self, items: Yaml, key: str, index: int, context: JobContext) -> JobContext:
        keys: set[str] = set()
        for item in items.items():
            keys.update(item.fields())
        if keys.isdisjoint(["waitFor", "depends_on", "dependencies"]):
            if key in ("containers", "parallel") or context.steps[-1:] == ("parallel",):
                return context.placed(identity(items), str(index))
            if key in ("steps", "initContainers") or "step" in keys:
                return context.in_turn(identity(items), index)
        return context.placed(identity(items), str(index), after=None)

    def enter(self, mapping: Yaml, key: str, context: JobContext) -> JobContext:
        """The context with the names, gates, variables and folder that a mapping gives."""
        keys = mapping.fields()
        context = context.named(key, *(text(keys.get(name)) for name in NAME_KEYS))
        context = self.gate(mapping, key, context)
        if holds_commands(mapping):
            context = context.decided_by(mapping.at)
        for name in VARIABLE_FILE_KEYS:
            for entry in listed(keys.get(name)):
                context = self._load(entry, context)
        for name in VARIABLE_KEYS:
            context = self.variables(keys.get(name), context)
        context = self.variables(mapping.get("options", "env"), context)
        if text(keys.get("targetName")):  # Fivetran's, which keeps the connection itself
            context = replace(context, hosted_target=self.template.render(keys["targetName"]))
        for name in FOLDER_KEYS:
            if text(keys.get(name)):
                context = context.cd(self._expanded(self.template.render(keys[name]), context))
        return context

    def gate(self, mapping: Yaml, key: str, context: JobContext) -> JobContext:
        for name, value in mapping.fields().items():
            if ON_KEY.fullmatch(name) or OFF_KEY.fullmatch(name):
                context = gates.switch(value, context, is_on_when=bool(ON_KEY.fullmatch(name)))
            elif (name in ("replicas", "parallelism", "completions") and value.text == "0") or (
                name in ("status", "state", "when") and _OFF_WORD.fullmatch(value.text)
            ):
                context = context.switched_off()
            elif name in CONDITION_KEYS and key != "pipelines":
                verdict = None if name == "unless" else _PLAIN_ANSWERS.get(value.text.lower())
                context = context.only_if(verdict, gates.condition_at(value, context))
        return context.when(FAILED) if _HANDLER_KEY.fullmatch(key) else context

    def variables(self, written: Yaml | None, context: JobContext) -> JobContext:
        """From a mapping, a list of `NAME=value`, or a list of names with values."""
        for entry in listed(written):
            name = text(entry.get("name") or entry.get("key"))
            if entry.get("variables"):
                context = self.variables(entry.get("variables"), context)
                continue
            if entry.is_scalar and entry is not written:
                name, is_assigned, value = self.template.render(entry).partition("=")
                values = {name: value if is_assigned else self.reading.value_or_placeholder(name)}
            elif name and entry is not written:
                values = {name: self._value_of(name, entry)}
            else:
                values = self.template.variables(entry)
            for name, value in values.items():
                value = self.reading.settle(name, self._expanded(value, context), entry.at)
                context = context.with_env({name: value})
        return context

    def commands(self, mapping: Yaml, context: JobContext) -> JobContext:
        keys = mapping.fields()
        if _is_one_program(keys):
            self._program(keys, context)
            return context
        lines: list[Yaml] = []
        for key in SCRIPT_KEYS:
            lines += listed(keys.get(key))
        return self._run(lines, context)

    def _run(self, lines: list[Yaml], context: JobContext) -> JobContext:
        runnable = []
        for line in lines:
            if not (line.is_scalar and images.lacks_program(self.template.script(line).split())):
                images.find_deployed_scripts(self.reading, line.text)
                runnable.append(line)
        return self.record.run_lines(runnable, self.template.script, context)

    def _program(self, keys: dict[str, Yaml], context: JobContext) -> None:
        """Reads the words of one command, which a container's settings spread over several keys."""
        words: list[str] = []
        parts: list[Yaml] = []
        for key in PROGRAM_KEYS:
            for part in listed(keys.get(key)):
                if not part.is_scalar:
                    return
                written = [self.template.script(part)]
                if keys[key].is_scalar and not containers.starts_script(words):
                    written = containers.split(written[0])
                for word in written:
                    words.append(self._expanded(word, context, containers.starts_script(words)))
                parts.append(part)
        source = keys.get("source")
        if source and source.is_scalar and words and program(words[0]) in SHELLS:
            self._run([source], context)
        elif parts:
            image = keys.get("image") or keys.get("name") or parts[0]
            containers.run(self.record, image, words, parts, context)

    def _value_of(self, name: str, entry: Yaml) -> str:
        reference = entry.get("valueFrom", "configMapKeyRef")
        value = entry.get("value")
        if reference:
            value = fields(self._config_map(reference)).get(text(reference.get("key")))
        if value is None or value.is_list or value.is_mapping:
            return self.reading.value_or_placeholder(name)
        return self.template.render(value)

    def _load(self, entry: Yaml, context: JobContext) -> JobContext:
        data = self._config_map(entry.get("configMapRef"))
        if data and not entry.get("prefix"):
            return context.with_env(self.template.variables(data))
        named = entry.get("configMapRef", "name") or entry.get("secretRef", "name")
        file = named or entry.get("path") or entry
        return scripts.load_env(context, file.text or "envFrom")

    def _config_map(self, reference: Yaml | None) -> Yaml | None:
        if reference is None:
            return None
        for document in self.documents:
            is_named = text(document.get("metadata", "name")) == text(reference.get("name"))
            if is_named and text(document.get("kind")) == "ConfigMap":
                return document.get("data")
        return None

    def _expanded(self, word: str, context: JobContext, is_script: bool = False) -> str:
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
            return self.reading.value_or_placeholder(name)

        return _REFERENCE.sub(replacement, word)


def holds_commands(value: Yaml) -> bool:
    keys = value.fields()
    return not keys.keys().isdisjoint(SCRIPT_KEYS) or _is_one_program(keys)


def _is_one_program(keys: dict[str, Yaml]) -> bool:
    """Whether a list is one command's words, and not a command on each line."""
    if keys.keys() & {"entrypoint", "entryPoint", "args"}:
        return not keys.keys() & {"script", "before_script"}
    command = keys.get("command") or keys.get("commands")
    words = texts(command)
    if not words or command is None:
        return False
    if "image" in keys and images.lacks_program(words[0].split() + words[1:]):
        return True
    if command.is_scalar or not re.fullmatch(r"\S+", words[0]):
        return False
    if "source" in keys or ("image" in keys and "command" in keys):
        return True
    return len(words) > 1 and (words[1].startswith("-") or not any(map(mentions_call, words)))
