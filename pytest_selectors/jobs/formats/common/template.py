"""Text with expressions in it, rendered as far as a file's own values and `with` decide them."""

from __future__ import annotations

import re
from typing import Any

from pytest_selectors.errors import Location
from pytest_selectors.jobs.context import Reading, bounded
from pytest_selectors.jobs.formats.common import expressions
from pytest_selectors.jobs.formats.common.expressions import Dialect, as_text
from pytest_selectors.jobs.formats.common.values import fields, scalar, script
from pytest_selectors.jobs.shell.parser import FOLD, SOFT_NEWLINE
from pytest_selectors.support.yamlfile import Yaml


class Template:
    """Renders `{{ name }}`. A format's subclass says what its names stand for."""

    pattern = re.compile(r"(?s)\$?\{\{-?(.{0,2000}?)-?\}\}")

    def __init__(self, reading: Reading, known: dict[str, Any] | None = None) -> None:
        self.reading = reading
        self.known = known or {}

    def dialect(self) -> Dialect:
        return Dialect()

    def lookup(self, name: str) -> Any:
        if name in self.known and self.reading.given(name) is None:
            return self.known[name]
        return self.reading.value_or_placeholder(name)

    def evaluate(self, expression: str) -> Any:
        value = expressions.evaluate(expression, self.dialect(), self.lookup)
        return self.reading.value_or_placeholder(expression) if value is ... else value

    def render(self, value: Yaml | None) -> str:
        return self.fill(scalar(value), value.at) if value else ""

    def script(self, value: Yaml) -> str:
        """The same, with the file's own lines kept for the shell's parser to count."""
        return self.fill(script(value), value.at, is_script=True)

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

    def variables(self, mapping: Yaml | None) -> dict[str, str]:
        found: dict[str, str] = {}
        for name, value in fields(mapping).items():
            if value.is_list or value.is_mapping:
                found[name] = self.reading.value_or_placeholder(name)
            else:
                found[name] = self.reading.settle(name, self.render(value), value.at)
        return found

    def data(self, value: Yaml) -> Any:
        """Data whose scalars are rendered. A lone expression keeps its type."""
        if value.is_list:
            return [self.data(item) for item in value.items()]
        if value.is_mapping:
            return {key: self.data(item) for key, item in value.fields().items()}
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
