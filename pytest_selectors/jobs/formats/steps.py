"""Commands under the keys that most YAML formats share, with what surrounds them."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pytest_selectors.jobs import scripts, shell
from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats import containers
from pytest_selectors.jobs.formats.scalars import (
    all_text,
    fields,
    is_false,
    is_true,
    listed,
    start,
    text,
)
from pytest_selectors.jobs.formats.template import Template, described, worded
from pytest_selectors.jobs.formats.yaml_format import JobText
from pytest_selectors.jobs.shell import images
from pytest_selectors.jobs.shell.wrappers import program
from pytest_selectors.jobs.signs import mentions_call, names_tool
from pytest_selectors.jobs.signs.passages import is_prose
from pytest_selectors.support.yamlfile import Yaml

SCRIPT_KEYS: tuple[str, ...] = (
    "before_script",
    "script",
    "commands",
    "command",
    "bash",
    "bash_command",
)
SCRIPT_KEYS += ("startCommand", "dockerCommand")
NAME_KEYS = ("name", "id", "job", "stage", "label", "displayName", "task_id")
_VARIABLE_KEYS = ("substitutions", "variables", "environment", "env", "env_vars", "envVars")
_VARIABLE_FILE_KEYS = ("env_file", "envFrom", "dotenv")
_FOLDER_KEYS = "working_dir working_directory working-directory workingDirectory workingDir".split()
_FOLDER_KEYS += ["dir", "cwd"]
_CONDITION_KEYS = ("if", "when", "unless", "condition", "only", "except", "rules", "branches")
_HANDLER_KEY = re.compile(r"(?i)(on|after)[_-]?(fail\w*|error|abort)|errors?|catch|except|rescue")
_REFERENCE = re.compile(r"\$\$|\$\((\w+)\)|\$\{(\w+)[^}]*\}|\$(\w+)")


class StepWalker:
    """Goes down through a document. Each mapping's settings hold for all that is inside it."""

    def __init__(self, job_text: JobText, documents: list[Yaml]) -> None:
        self.job_text = job_text
        self.reading = job_text.reading
        self.documents = documents

    def walk(self, value: Yaml, key: str, template: Template, state: JobContext) -> None:
        """Reads a value that stands under `key`."""
        self.reading.step(value.at)
        for item in value.items():
            self.walk(item, key, template, state)
        if value.is_mapping:
            state = self.enter(value, key, template, state)
            self.walk_inside(value, key, template, state)

    def walk_inside(self, mapping: Yaml, key: str, template: Template, state: JobContext) -> None:
        self.job_text.include(mapping, state)
        if key == "phases":  # which share one shell
            for phase in mapping.fields().values():
                state = self.commands(phase, template, state) or state
            return
        self.commands(mapping, template, state)
        for inner_key, inner in mapping.fields().items():
            if inner_key not in _VARIABLE_KEYS and not is_prose(inner_key, inner):
                self.walk(inner, inner_key, template, state)

    def before_phase(
        self, phases: Yaml, name: str, template: Template, state: JobContext
    ) -> JobContext:
        """The state that the earlier phases leave. Their calls are not this phase's."""
        count = len(self.job_text.calls)
        for key, phase in phases.fields().items():
            if key == name:
                break
            state = self.commands(phase, template, state) or state
        del self.job_text.calls[count:]
        return state

    def enter(self, mapping: Yaml, key: str, template: Template, state: JobContext) -> JobContext:
        """The state with the names, gates, variables and folder that a mapping gives."""
        keys = mapping.fields()
        state = state.named(key, *(text(keys.get(name)) for name in NAME_KEYS))
        state = self.gate(mapping, key, template, state)
        for name in _VARIABLE_FILE_KEYS:
            for entry in listed(keys.get(name)):
                state = self._load(entry, template, state)
        for name in _VARIABLE_KEYS:
            state = self.variables(keys.get(name), template, state)
        state = self.variables(mapping.get("options", "env"), template, state)
        if text(keys.get("targetName")):  # Fivetran's, which keeps the connection itself
            state = replace(state, hosted_target=template.render(keys["targetName"]))
        for name in _FOLDER_KEYS:
            if text(keys.get(name)):
                state = state.cd(_expanded(template.render(keys[name]), self, state))
        return state

    def gate(self, mapping: Yaml, key: str, template: Template, state: JobContext) -> JobContext:
        keys = mapping.fields()
        for name in ("enabled", "disabled", "skip"):
            if text(keys.get(name)):
                is_off = is_false(keys[name]) if name == "enabled" else is_true(keys[name])
                is_plain = is_true(keys[name]) or is_false(keys[name])
                state = state.only_if(not is_off if is_plain else None, described(keys[name]))
        for name in _CONDITION_KEYS:
            if name in keys:
                holds = None if name == "unless" else self.decide(keys[name], template)
                state = state.only_if(holds, described(keys[name]))
        if text(keys.get("trigger")) == "manual":
            state = state.when(worded("the step is started by hand"))
        return state.when(FAILED) if _HANDLER_KEY.fullmatch(key) else state

    def decide(self, condition: Yaml, template: Template) -> bool | None:
        if is_false(condition) or condition.text == "never":
            return False
        return True if is_true(condition) or condition.text in ("always", "on_success") else None

    def variables(self, written: Yaml | None, template: Template, state: JobContext) -> JobContext:
        """From a mapping, a list of `NAME=value`, or a list of names with values."""
        for entry in listed(written):
            if entry.get("variables"):
                state = self.variables(entry.get("variables"), template, state)
                continue
            values = template.variables(entry) if entry is written else {}
            name = text(entry.get("name") or entry.get("key"))
            if entry.is_scalar and written and written.is_list:
                name, is_assigned, value = template.render(entry).partition("=")
                values = {name: value if is_assigned else self.reading.value_or_placeholder(name)}
            elif name and entry is not written:
                values = {name: self._value_of(name, entry, template)}
            elif entry is not written:
                values = template.variables(entry)
            for name, value in values.items():
                value = self.reading.settle(name, _expanded(value, self, state), entry.at)
                state = state.with_env({name: value})
        return state

    def commands(self, mapping: Yaml, template: Template, state: JobContext) -> JobContext | None:
        keys = mapping.fields()
        if _is_one_program(keys):
            self._program(keys, template, state)
            return state
        current: JobContext | None = state
        for key in SCRIPT_KEYS:
            for line in listed(keys.get(key)):
                if current:
                    current = self.script(line, template, current)
        return current

    def script(self, line: Yaml, template: Template, state: JobContext) -> JobContext | None:
        if not line.is_scalar:
            written = " ".join([*line.fields(), all_text(line)])
            if any(map(mentions_call, line.fields())):
                self.job_text.refuse(line, "a command must be text. Quote it if it has `: `", state)
            elif names_tool(written):
                self.job_text.include(line, state)
            return state
        source = template.script(line)
        if images.lacks_program(source.split()):
            return state
        images.find_deployed_scripts(self.reading, source)
        self.job_text.hand_to_shell(line)
        return self.job_text.run(state, source, start(line))

    def _program(self, keys: dict[str, Yaml], template: Template, state: JobContext) -> None:
        """Reads the words of one command, which a container's settings spread over several keys."""
        words: list[str] = []
        parts: list[Yaml] = []
        for key in ("entrypoint", "entryPoint", "command", "commands", "args", "arguments"):
            for part in listed(keys.get(key)):
                if not part.is_scalar:
                    return
                is_line = keys[key].is_scalar and not containers.starts_script(words)
                for word in _split(template.script(part)) if is_line else [template.script(part)]:
                    is_script = containers.starts_script(words)
                    words.append(_expanded(word, self, state, is_script))
                parts.append(part)
        source = keys.get("source")
        if source and source.is_scalar and words and program(words[0]) in shell.SHELLS:
            self.script(source, template, state)
        elif parts:
            image = keys.get("image") or keys.get("name") or parts[0]
            containers.run(self.job_text, image, words, parts, state)

    def _value_of(self, name: str, entry: Yaml, template: Template) -> str:
        reference = entry.get("valueFrom", "configMapKeyRef")
        value = entry.get("value")
        if reference:
            value = fields(self._config_map(reference)).get(text(reference.get("key")))
        if value is None or value.is_list or value.is_mapping:
            return self.reading.value_or_placeholder(name)
        return template.render(value)

    def _load(self, entry: Yaml, template: Template, state: JobContext) -> JobContext:
        data = self._config_map(entry.get("configMapRef"))
        if data and not entry.get("prefix"):
            return state.with_env(template.variables(data))
        named = entry.get("configMapRef", "name") or entry.get("secretRef", "name")
        file = named or entry.get("path") or entry
        return scripts.load_env(state, file.text or "envFrom")

    def _config_map(self, reference: Yaml | None) -> Yaml | None:
        for document in self.documents:
            is_map = text(document.get("kind")) == "ConfigMap"
            if (
                reference
                and is_map
                and text(document.get("metadata", "name")) == text(reference.get("name"))
            ):
                return document.get("data")
        return None


def holds_commands(value: Yaml) -> bool:
    keys = value.fields()
    return not keys.keys().isdisjoint(SCRIPT_KEYS) or _is_one_program(keys)


def _is_one_program(keys: dict[str, Yaml]) -> bool:
    """Whether a list is one command's words, and not a command on each line."""
    if keys.keys() & {"entrypoint", "entryPoint", "args"}:
        return not keys.keys() & {"script", "before_script"}
    command = keys.get("command") or keys.get("commands")
    words = [item.text for item in listed(command)]
    if not words or command is None:
        return False
    if "image" in keys and images.lacks_program(words[0].split() + words[1:]):
        return True
    if command.is_scalar or not re.fullmatch(r"\S+", words[0]):
        return False
    if "source" in keys or ("image" in keys and "command" in keys):
        return True
    return len(words) > 1 and (words[1].startswith("-") or not any(map(mentions_call, words)))


def _split(line: str) -> list[str]:
    words = re.findall(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^\s"'])+""", line)
    unquoted = re.compile(r""""((?:[^"\\]|\\.)*)"|'([^']*)'""", re.DOTALL)
    return [
        unquoted.sub(lambda match: match[2] or (match[1] or "").replace('\\"', '"'), word)
        for word in words
    ]


def _expanded(word: str, walker: StepWalker, state: JobContext, is_script: bool = False) -> str:
    """Fills in variables as a platform does before any shell. A script keeps those of its shell."""

    def replacement(match: re.Match[str]) -> str:
        name = match[1] or match[2] or match[3]
        if name is None:
            return "$"
        if match[1] and name in state.env:
            return state.env[name]
        if is_script:
            return match[0]
        if name.startswith("_") and name in state.env:  # a substitution of Cloud Build's
            return state.env[name]
        return walker.reading.value_or_placeholder(name)

    return _REFERENCE.sub(replacement, word)
