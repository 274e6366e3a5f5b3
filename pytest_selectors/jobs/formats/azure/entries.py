"""The stages, jobs, steps and variables of a pipeline, with its templates laid out flat."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.jobs.conditions import Verdict, opposite
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import expressions, gates
from pytest_selectors.jobs.formats.common.expressions import Dialect, as_text
from pytest_selectors.jobs.formats.common.merging import with_pairs
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import fields, identity, listed, text
from pytest_selectors.jobs.formats.common.yaml_format import load_documents
from pytest_selectors.support.yamlfile import Yaml

_FOLDERS = "Build.SourcesDirectory Build.Repository.LocalPath System.DefaultWorkingDirectory"
_BLOCK = re.compile(r"\$\{\{ *(if|elseif|else|each|insert)\b *(.*?) *\}\}")


def _is_equal(left: Any, right: Any) -> bool:
    return as_text(left).lower() == as_text(right).lower()


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "eq": _is_equal,
    "ne": lambda left, right: not _is_equal(left, right),
    "and": lambda *values: all(values),
    "or": lambda *values: any(values),
    **dict.fromkeys(["always", "succeeded", "succeededorfailed"], lambda *jobs: True),
}


class AzureTemplate(Template):
    """Fills in `${{ parameters.x }}` and `$(variable)`."""

    pattern = re.compile(r"(?s)\$\{\{(.{0,2000}?)\}\}|\$\(([A-Za-z_][\w.-]*)\)")

    def dialect(self) -> Dialect:
        return Dialect(_is_equal, _FUNCTIONS)

    def lookup(self, name: str) -> Any:
        name = name.removeprefix("variables.")
        if name == "pwd":  # which is the shell's
            return "$(pwd)"
        if name == "Build.Reason" and self.reading.schedule:
            return "ResourceTrigger" if self.reading.schedule.started_by else "Schedule"
        if name in _FOLDERS.split() and self.reading.root:
            return str(self.reading.root)
        return super().lookup(name)

    def decide(self, expression: str) -> Verdict:
        expression = self.lone_expression(expression) or expression
        return expressions.decide(expression, self.dialect(), self.lookup)


class AzureEntry(Struct, frozen=True):
    """A stage, job, step or variable, with the parameters of its file and what it stands behind."""

    value: Yaml
    parameters: dict[str, Any]
    gate: JobContext

    def template(self, variables: dict[str, Any]) -> AzureTemplate:
        return AzureTemplate(self.gate.reading, variables | self.parameters)


def entries(
    record: JobRecord, holder: AzureEntry, key: str, variables: dict[str, Any]
) -> list[AzureEntry]:
    """What stands under a key, after its templates and `${{ if }}` blocks."""
    written = holder.value.get(key)
    return _flat(record, replace(holder, value=written), key, variables) if written else []


def _flat(
    record: JobRecord, items: AzureEntry, key: str, variables: dict[str, Any]
) -> list[AzureEntry]:
    found: list[AzureEntry] = []
    otherwise = items.gate
    for item in _items(items.value):
        first_key, inner = next(iter(item.fields().items()), ("", item))
        block, file = _BLOCK.fullmatch(first_key), text(item.get("template"))
        if block:
            outside = otherwise if block[1].startswith("else") else items.gate
            verdict = items.template(variables).decide(block[2] or "true")
            condition = gates.condition_at(item, outside, "a template expression lets it in")
            otherwise = outside.only_if(opposite(verdict), condition.negated())
            body = AzureEntry(inner, items.parameters, outside.only_if(verdict, condition))
            found += _flat(record, body, key, variables)
        elif file and not (key == "variables" and "@" in file.removesuffix("@self")):
            for template in inserted(record, replace(items, value=item), variables):
                with record.reading.deeper(item.at):
                    found += entries(record, template, key, variables)
        else:
            found.append(replace(items, value=item))
    return found


def _items(written: Yaml) -> list[Yaml]:
    """A list's items. A mapping's are its pairs, each by itself, as any may be a block."""
    if not written.is_mapping or {"name", "value"} <= written.fields().keys():
        return listed(written)
    return [with_pairs(key, [(key, value)]) for key, value in written.pairs()]


def inserted(record: JobRecord, use: AzureEntry, variables: dict[str, Any]) -> list[AzureEntry]:
    """The file that a `template` key names, if the repository has it."""
    written = use.value.get("template") or use.value
    path = written.text.removesuffix("@self")
    folder = record.reading.root if path.startswith("/") else Path(written.file).parent
    file = record.reading.find(Path(os.path.normpath((folder or Path()) / path.lstrip("/"))))
    if file is None:
        record.not_in_repository(written, f"the template {written.text}", use.gate)
        return []
    record.mention(file)
    record.include(use.value.get("parameters"), use.gate, "parameters")
    document, template = load_documents(file)[0], use.template(variables)
    parameters = default_parameters(document, template)
    for name, value in fields(use.value.get("parameters")).items():
        parameters[f"parameters.{name}"] = template.data(value)
    return [AzureEntry(document, parameters, use.gate.placed(identity(written), ""))]


def default_parameters(document: Yaml, template: Template) -> dict[str, Any]:
    defaults: dict[str, Yaml | None] = {**fields(document.get("parameters"))}
    for entry in (document.get("parameters") or document).items():
        defaults[text(entry.get("name"))] = entry.get("default")
    return {f"parameters.{name}": template.data(value) for name, value in defaults.items() if value}
