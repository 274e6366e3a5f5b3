"""What the names in a Kestra flow's expressions stand for."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from pytest_selectors.errors import Location
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.formats.common.expressions import as_text, dig, is_open
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.signs import names_tool
from pytest_selectors.model.placeholder import placeholder, placeholders

_RAW = re.compile(r"(?s)\{%-? *(?:raw|verbatim) *-?%\}(.*?)\{%-? *end(?:raw|verbatim) *-?%\}")
_NO_TAG = r"((?:(?!\{%).)*)"
_IF = re.compile(
    rf"(?s)\{{% *if ([^%]*)%\}}{_NO_TAG}(?:\{{% *else *%\}}{_NO_TAG})?\{{% *endif *%\}}"
)


class FlowTemplate(Template):
    """The values of one execution. `passed` are the inputs from its trigger or its caller."""

    pattern = re.compile(r"(?s)\{\{-?(.{0,2000}?)-?\}\}")
    has_boolean_logic = True

    def __init__(self, reading: Reading, flow: JobYaml, passed: dict[str, Any]) -> None:
        super().__init__(reading)
        self.flow = flow
        self.passed = passed

    def functions(self) -> dict[str, Callable[..., Any]]:
        return {
            "render": lambda value: self.fill(as_text(value), self.flow.at),
            "join": lambda items, separator="": separator.join(map(as_text, items)),
            "default": lambda value, other: other if value in (None, "") else value,
            "lower": str.lower,
            "upper": str.upper,
            "trim": str.strip,
        }

    def lookup(self, name: str) -> Any:
        context, *path = name.split(".")
        if context in ("inputs", "outputs", "trigger", "taskrun"):
            self.reading.own_keys.update([name, name.removeprefix("inputs.")])
        if context == "outputs" and path:
            for _, task in self.flow.descendants():
                if task["id"].text == path[0]:
                    self.reading.made_by(name, task.at)
        if self.reading.given(name) is not None or not path:
            return super().lookup(name)
        if context == "inputs":
            return dig(self._input(path[0]), path[1:])
        variable = self.flow["variables"].under(path)
        if context == "vars" and variable and not variable.is_mapping:  # only render() renders it
            return variable.texts if variable.is_list else variable.text
        if name in ("flow.id", "flow.namespace"):
            return self.flow[path[0]].text
        return super().lookup(name)

    def fill(self, text: str, at: Location, is_script: bool = False) -> str:
        """Tags other than `raw` and a plain `if` stay in the text."""
        filled = ""
        for index, piece in enumerate(_RAW.split(text)):
            if index % 2 == 0:
                piece = re.sub(r"(?s)\{#.{0,2000}?#\}", "", piece)
                piece = super().fill(_IF.sub(self._branch, piece), at, is_script)
            filled += piece
        return filled

    def holds(self, condition: JobYaml) -> bool | None:
        expression = self.lone_expression(condition.text)
        if expression and self.decide(expression) is False:
            return False
        value = self.render(condition).strip()
        if is_open(value) or "{" in value:
            return None
        return value not in ("", "false", "0", "-0", "null")

    def _input(self, name: str) -> Any:
        if name in self.passed:
            return self.passed[name]
        for declared in self.flow["inputs"].listed:
            if declared.first_of("id", "name").text == name and declared["defaults"]:
                with self.reading.deeper(declared.at):
                    return self.data(declared["defaults"])
        return self.reading.value_or_placeholder(f"inputs.{name}")

    def _branch(self, match: re.Match[str]) -> str:
        value = self.evaluate(match[1])
        if not is_open(value):
            return (match[3] or "") if value in (None, False, "", "false", 0) else match[2]
        if names_tool(match[2] + (match[3] or "")):
            return match[0]
        return placeholder(placeholders(value)[0])
