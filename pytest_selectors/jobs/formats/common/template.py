"""Text with expressions in it, rendered as far as a file's own values and `with` decide them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from copy import copy
from typing import Any, TypeVar

from pytest_selectors.errors import Location
from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.context import JobContext, Reading, bounded
from pytest_selectors.jobs.formats.common.expressions import Expressions, as_text
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.shell.parser import FOLD, SOFT_NEWLINE

Self = TypeVar("Self", bound="Template")


class Template(Expressions):
    """Renders `{{ name }}`. A format's subclass says what its names stand for."""

    pattern = re.compile(r"(?s)\$?\{\{-?(.{0,2000}?)-?\}\}")

    def __init__(self, reading: Reading, known: Mapping[str, Any] = {}) -> None:
        self.reading = reading
        self.known = known

    def knowing(self: Self, values: Mapping[str, Any], prefix: str = "") -> Self:
        """A copy with more names."""
        inner = copy(self)
        inner.known = {**self.known, **{prefix + name: values[name] for name in values}}
        return inner

    def lookup(self, name: str) -> Any:
        if name in self.known and self.reading.given(name) is None:
            return self.known[name]
        return self.reading.value_or_placeholder(name)

    def evaluate(self, expression: str) -> Any:
        value = self.value_of(expression)
        return self.reading.value_or_placeholder(expression) if value is ... else value

    def render(self, value: JobYaml) -> str:
        return self.fill(value.scalar, value.at)

    def script(self, value: JobYaml) -> str:
        """The same, with the file's own lines kept for the shell's parser to count."""
        return self.fill(value.script(), value.at, is_script=True)

    def fill(self, text: str, at: Location, is_script: bool = False) -> str:
        def replacement(match: re.Match[str]) -> str:
            expression = match[match.lastindex or 0]
            with self.reading.deeper(at):
                value = self.evaluate(expression.replace(FOLD, "").replace(SOFT_NEWLINE, " "))
            result = bounded(as_text(value), at)
            if not is_script:
                return result
            lines = expression.count("\n") + expression.count(FOLD)
            return result.replace("\n", SOFT_NEWLINE) + FOLD * lines

        return self.pattern.sub(replacement, text)

    def variables(self, mapping: JobYaml) -> dict[str, str]:
        found: dict[str, str] = {}
        for name, value in mapping.by_key.items():
            if value.is_list or value.is_mapping:
                found[name] = self.reading.value_or_placeholder(name)
            else:
                found[name] = self.reading.settle(name, self.render(value), value.at)
        return found

    def arguments(self, mapping: JobYaml) -> dict[str, Any]:
        return {name: self.data(value) for name, value in mapping.by_key.items()}

    def data(self, value: JobYaml) -> Any:
        """Data whose scalars are rendered. A lone expression keeps its type."""
        if value.is_list:
            return [self.data(item) for item in value.listed]
        if value.is_mapping:
            return self.arguments(value)
        expression = self.lone_expression(value.text)
        if expression is not None:
            return self.evaluate(expression)
        if value.node.tag.endswith(":bool") and value.text.lower() in ("true", "false"):
            return value.text.lower() == "true"
        if value.node.tag.endswith(":int") and re.fullmatch(r"0|[1-9]\d{0,18}", value.text):
            return int(value.text)
        return self.render(value)

    def lone_expression(self, text: str) -> str | None:
        match = self.pattern.match(text.strip())
        if match and match.end() == len(text.strip()):
            return match[match.lastindex or 0]
        return None


def set_by(step: JobYaml, names: list[str], context: JobContext, file: str = "") -> JobContext:
    """After a step has set variables as it runs. If no name is known, its `file` is asked for."""
    for key in names or filter(None, [file]):
        context.reading.made_by(key, step.at)
    if file and not names:
        return scripts.load_env(context, file)
    return context.with_env({name: context.reading.value_or_placeholder(name) for name in names})
