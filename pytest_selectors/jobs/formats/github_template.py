"""What the names in a GitHub workflow's expressions stand for."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import Struct

from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats import expressions
from pytest_selectors.jobs.formats.expressions import Dialect, as_text, dig, is_open
from pytest_selectors.jobs.formats.scalars import fields, listed, text
from pytest_selectors.jobs.formats.template import Template, described
from pytest_selectors.model.placeholder import placeholder
from pytest_selectors.support.yamlfile import Yaml

_CONCLUSION = "github.event.workflow_run.conclusion"
_STATUS_CHECK = re.compile(r"(?i)\b(always|cancelled|failure|success)\(\)")


class Occasion(Struct, frozen=True):
    """One way in which a workflow starts."""

    event: str | None  # None where a caller that is not in view decides it
    cron: str | None = None
    inputs: dict[str, Any] = {}


def _is_equal(left: Any, right: Any) -> bool:
    """Unlike types are compared as numbers, so `true` is not `'true'`."""
    if isinstance(left, str) and isinstance(right, str):
        return left.lower() == right.lower()
    try:
        return float(left or 0) == float(right or 0)
    except (TypeError, ValueError):
        return False


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(_is_equal(item, part) for item in whole)
    return as_text(part).lower() in as_text(whole).lower()


def _format(pattern: str, *values: Any) -> str:
    def replacement(match: re.Match[str]) -> str:
        return match[2] or as_text(values[int(match[1])])

    return re.sub(r"\{(\d)\}|([{}])\2", replacement, pattern)


def _join(items: Any, separator: str = ",") -> str:
    return separator.join(map(as_text, items)) if isinstance(items, list) else as_text(items)


def _dialect(status: str) -> Dialect:
    functions: dict[str, Callable[..., Any]] = {
        "always": lambda: True,
        "success": lambda: status == "success",
        "failure": lambda: status == "failure",
        "cancelled": lambda: status == "cancelled",
        "fromjson": lambda value: json.loads(as_text(value)),
        "startswith": lambda whole, part: as_text(whole).lower().startswith(as_text(part).lower()),
        "endswith": lambda whole, part: as_text(whole).lower().endswith(as_text(part).lower()),
        "contains": _contains,
        "format": _format,
        "join": _join,
    }
    return Dialect(_is_equal, functions)


_AFTER_TROUBLE = (_dialect("failure"), _dialect("cancelled"))


def checks_status(condition: Yaml | None) -> bool:
    return bool(_STATUS_CHECK.search(text(condition)))


def crons(workflow: Yaml) -> list[str]:
    return [text(entry.get("cron")) for entry in listed(workflow.get("on", "schedule"))]


def occasions(reading: Reading, workflow: Yaml) -> list[Occasion]:
    if reading.schedule and reading.schedule.text in crons(workflow):
        return [Occasion("schedule", reading.schedule.text)]
    if reading.schedule:
        return [Occasion("workflow_run")]
    triggers = workflow.get("on")
    events = list(fields(triggers)) or [item.text for item in listed(triggers)]
    given_event, given_cron = map(reading.given, ("github.event_name", "github.event.schedule"))
    if given_cron:
        return [Occasion("schedule", given_cron)]
    if given_event is not None and "workflow_call" not in events:
        events = [given_event]
    found: list[Occasion] = []
    for event in events:
        if event == "schedule" and crons(workflow):
            found += [Occasion(event, cron) for cron in crons(workflow)]
        else:
            inputs = defaults(reading, workflow.get("on", event, "inputs"))
            found.append(Occasion(None if event == "workflow_call" else event, None, inputs))
    return found or [Occasion(None)]


def defaults(reading: Reading, declared: Yaml | None) -> dict[str, Any]:
    inputs: dict[str, Any] = {}
    for name, entry in fields(declared).items():
        default = entry.get("default")
        if default is None:
            inputs[name] = placeholder(f"inputs.{name}")
        elif text(entry.get("type")) == "boolean":
            inputs[name] = default.text.lower() == "true"
        elif text(entry.get("type")) == "number" and re.fullmatch(r"\d{1,18}", default.text):
            inputs[name] = int(default.text)
        else:
            inputs[name] = Template(reading).render(default)
    return inputs


@dataclass
class WorkflowTemplate(Template):
    """The contexts at one point of a workflow. A value is known if all occasions agree on it."""

    pattern = re.compile(r"(?s)\$\{\{(.{0,2000}?)\}\}")
    dialect = _dialect("success")

    reading: Reading
    root: Path
    occasions: list[Occasion]
    passed: dict[str, Any] | None = None  # the inputs of a called workflow or action
    matrix: Any = None
    env: dict[str, str] = field(default_factory=dict)
    step_outputs: dict[str, dict[str, str]] = field(default_factory=dict)
    job_outputs: Callable[[str], dict[str, str]] | None = None
    action: Path | None = None

    def evaluate(self, expression: str) -> Any:
        values = []
        for single in self._each_occasion():
            values.append(Template.evaluate(single, expression))
        if len({as_text(value) for value in values}) == 1:
            return values[0]
        for name in re.findall(r"inputs\.[\w-]+|github\.event\.schedule", expression):
            if self.reading.given(name) is None:
                return placeholder(name)
        return placeholder("github.event_name")

    def lookup(self, name: str) -> Any:
        occasion = self.occasions[0]
        context, *path = name.split(".")
        if context == "inputs" and path:
            if self.passed is not None:
                return dig(self.passed, path)
            return self._input(path[0], occasion)
        if name.startswith("github.event.inputs."):
            if occasion.event is None:
                return self.reading.value_or_placeholder(f"inputs.{path[-1]}")
            return as_text(self._input(path[-1], occasion))
        if context == "env" and path:
            if path[0] in self.env:
                return self.env[path[0]]
            return self.reading.value_or_placeholder(path[0])
        given = self.reading.given(name)
        if given is not None:
            return _typed(given) if context == "github" else given
        if context == "matrix" and path:
            return dig(self.matrix, path)
        known = self._github(name, occasion) if context == "github" else self._output(context, path)
        return self.reading.value_or_placeholder(name) if known is ... else known

    def plus(self, env: Yaml | None) -> WorkflowTemplate:
        return replace(self, env=self.env | self.variables(env))

    def behind(
        self, condition: Yaml | None, state: JobContext
    ) -> tuple[WorkflowTemplate, JobContext]:
        """The occasions on which an `if` may hold, and the state behind it."""
        if condition is None or condition.is_null:
            return self, state
        answers = [single._decide(condition, self.dialect) for single in self._each_occasion()]
        if all(answers):
            return self, state
        possible = []
        for occasion, answer in zip(self.occasions, answers, strict=True):
            if answer is not False:
                possible.append(occasion)
        if possible:
            return replace(self, occasions=possible), state.when(described(condition))
        if checks_status(condition) and self._may_follow_trouble(condition):
            return self, state.when(FAILED)
        if _CONCLUSION in condition.text and self.occasions[0].event == "workflow_run":
            return self, state.when(FAILED)
        return self, state.switched_off()

    def arguments(self, declared: Yaml | None, given: Yaml | None) -> dict[str, Any]:
        """The inputs that a local workflow or action gets from its caller's `with`."""
        inputs: dict[str, Any] = {}
        for name, entry in fields(declared).items():
            default = entry.get("default")
            if default:
                inputs[name] = self.data(default)
            elif text(entry.get("type")) == "boolean":
                inputs[name] = False
        for name, value in fields(given).items():
            inputs[name] = self.data(value)
        return inputs

    def _each_occasion(self) -> list[WorkflowTemplate]:
        return [replace(self, occasions=[occasion]) for occasion in self.occasions]

    def _may_follow_trouble(self, condition: Yaml) -> bool:
        for single in self._each_occasion():
            if any(single._decide(condition, dialect) is not False for dialect in _AFTER_TROUBLE):
                return True
        return False

    def _decide(self, condition: Yaml, dialect: Dialect) -> bool | None:
        expression = self.lone_expression(condition.text)
        if expression is None and "${{" in condition.text:
            return None
        return expressions.decide(expression or condition.text, dialect, self.lookup)

    def _input(self, name: str, occasion: Occasion) -> Any:
        if self.reading.schedule:
            return None
        given = self.reading.given(f"inputs.{name}")
        declared = dig(occasion.inputs, [name])
        if given is None:
            return declared
        return given if isinstance(declared, str) and not is_open(declared) else _typed(given)

    def _github(self, name: str, occasion: Occasion) -> Any:
        if name == "github.workspace":
            return str(self.root)
        if name == "github.action_path" and self.action:
            return str(self.action)
        if occasion.event is None:
            return ...
        if name == "github.event_name":
            return occasion.event
        if name == _CONCLUSION and occasion.event == "workflow_run" and self.reading.schedule:
            return "success"
        if name == "github.event.schedule" and (occasion.cron or occasion.event != "schedule"):
            return occasion.cron
        if occasion.event == "schedule" and name.startswith("github.event.pull_request"):
            return None
        return ...

    def _output(self, context: str, path: list[str]) -> Any:
        if len(path) != 3 or path[1] != "outputs":
            return ...
        outputs: dict[str, str] = {}
        if context == "steps":
            outputs = self.step_outputs.get(path[0], {})
        elif context == "needs" and self.job_outputs:
            outputs = self.job_outputs(path[0])
        value = outputs.get(path[2])
        return ... if value is None or is_open(value) else value


def _typed(given: str) -> Any:
    return {"true": True, "false": False}.get(given, given)
