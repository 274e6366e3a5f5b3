"""What the names in a GitHub workflow's expressions stand for."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.conditions import FAILED, Condition
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.common.expressions import as_text, dig, is_open, named
from pytest_selectors.jobs.formats.common.gates import doubt, path_to
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.github.starts import Start
from pytest_selectors.jobs.shell.values import PULL_REQUEST_BRANCH
from pytest_selectors.model.placeholder import placeholder

# The runner's variables that depend on how the workflow starts.
OF_START = "GITHUB_EVENT_NAME GITHUB_HEAD_REF GITHUB_BASE_REF GITHUB_REF GITHUB_REF_NAME".split()
STATUS_CHECK = re.compile(r"(?i)\b(always|cancelled|failure)\(\)")
_OF_ONE_WORKFLOW = ("inputs", "steps", "needs", "matrix")
_CONCLUSION = "github.event.workflow_run.conclusion"
_OF_OTHER_EVENTS = re.compile(
    r"github\.event\.(pull_request|head_commit|workflow_run|client_payload|release|issue|comment)\b"
)
_CHANGES_IN_A_JOB = re.compile(r"(?i)\benv\b|\bjob\.|hashFiles|steps\[")


@dataclass
class WorkflowTemplate(Template):
    """The contexts at one point of one run of a workflow."""

    pattern = re.compile(r"(?s)\$\{\{(.{0,2000}?)\}\}")

    reading: Reading
    start: Start
    passed: dict[str, Any] | None = None  # the inputs of a called workflow or action
    matrix: Any = None
    env: dict[str, str] = field(default_factory=dict)
    step_outputs: dict[str, dict[str, str]] = field(default_factory=dict)
    of_needed: Callable[[list[str]], Any] | None = None  # a value under `needs`, or `...`
    action: Path | None = None
    set_by_steps: tuple[str, ...] = ()  # variables that a step may write to $GITHUB_ENV
    status: str = "success"  # of all that ran before. A placeholder if some of it may be skipped

    @property
    def root(self) -> Path:
        assert self.reading.root
        return self.reading.root

    def is_equal(self, left: Any, right: Any) -> bool:
        """Unlike types are compared as numbers, so `true` is not `'true'`."""
        if isinstance(left, str) and isinstance(right, str):
            return left.lower() == right.lower()
        try:
            return float(left or 0) == float(right or 0)
        except (TypeError, ValueError):
            return False

    def functions(self) -> dict[str, Callable[..., Any]]:
        status = self.status
        return {
            "always": lambda: True,
            "success": lambda: placeholder("success()") if is_open(status) else status == "success",
            "failure": lambda: status == "failure",
            "cancelled": lambda: status == "cancelled",
            "fromjson": lambda value: json.loads(as_text(value)),
            "startswith": lambda whole, part: _lower(whole).startswith(_lower(part)),
            "endswith": lambda whole, part: _lower(whole).endswith(_lower(part)),
            "contains": self._contains,
            "format": _format,
            "join": _join,
        }

    def lookup(self, name: str) -> Any:
        context, *path = name.split(".")
        if context in _OF_ONE_WORKFLOW or name.startswith("github.event.inputs."):
            key = name.removeprefix("github.event.")
            self.reading.own_keys.update([key, key.removeprefix("inputs.")])
        if context == "inputs" and path:
            return self._input(path[0]) if self.passed is None else dig(self.passed, path)
        if name.startswith("github.event.inputs."):
            if self.start.event is None:
                return self.reading.value_or_placeholder(f"inputs.{path[-1]}")
            return as_text(self._input(path[-1]))
        if context == "env" and path:
            if path[0] in self.env:
                return self.env[path[0]]
            return self.reading.value_or_placeholder(path[0])
        known = self._known(name)
        given = self.reading.given(name)
        if given is not None:
            return _typed(given) if context == "github" else given
        return self.reading.value_or_placeholder(name) if known is ... else known

    def with_env(self, env: JobYaml, context: JobContext) -> tuple[WorkflowTemplate, JobContext]:
        """Adds an `env` key's variables. One that is a single expression may set any."""
        if env.is_scalar:
            loaded = scripts.load_env(context, (self.lone_expression(env.text) or "env").strip())
            return replace(self, env=self.env | loaded.env), loaded
        return replace(self, env=self.env | self.variables(env)), context

    def exported(self, context: JobContext) -> JobContext:
        """With the variables that a step's process gets."""
        provided = {"CI": "true", "GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(self.root)}
        if self.action:
            provided["GITHUB_ACTION_PATH"] = str(self.action)
        for name in OF_START:
            value = self.lookup(name.lower().replace("_", ".", 1))
            if value == PULL_REQUEST_BRANCH and self._is_on_pull_request():
                provided[name] = self.reading.env.get(name, PULL_REQUEST_BRANCH)
            elif not is_open(value):
                provided[name] = as_text(value)
            given = self.reading.given(name)
            if given is not None:
                provided[name] = given
        if context.knows_host:  # so a variable that no step has set yet is empty
            unset: dict[str, None] = {}
            for name in self.set_by_steps:
                if is_open(self.reading.value_or_placeholder(name)):
                    unset[name] = None
            context = structs.replace(context, variables=unset | context.variables)
        return context.with_env(provided | self.env)

    def under_if(self, condition: JobYaml, context: JobContext) -> JobContext:
        """The context behind an `if`."""
        written = condition.text
        expression = self.lone_expression(written) or written
        verdict = True if condition.is_null else self.decide(expression)
        if verdict:
            return context
        if _may_be_taken_for_text(written, expression):
            return doubt(condition, context)
        if verdict is None:
            return self._undecided(condition, expression, context)
        if self._holds_after_trouble(written, expression):
            return context.when(FAILED)
        return context.switched_off()  # it is false on every run

    def _holds_after_trouble(self, written: str, expression: str) -> bool:
        if not STATUS_CHECK.search(written) and _CONCLUSION not in written:
            return False
        runs = [replace(self, status=trouble) for trouble in ("failure", "cancelled")]
        return any(run.decide(expression) is not False for run in runs)

    def passed_to(self, declared: JobYaml, given: JobYaml) -> dict[str, Any]:
        """The inputs that a local workflow or action gets from its caller's `with`."""
        inputs: dict[str, Any] = {}
        for name, entry in declared.by_key.items():
            if entry["default"]:
                inputs[name] = self.data(entry["default"])
            elif entry["type"].text == "boolean":
                inputs[name] = False
        return inputs | self.arguments(given)

    def _undecided(self, condition: JobYaml, expression: str, context: JobContext) -> JobContext:
        """Steps that test the same thing share a condition, unless it may change between them."""
        have_run = self.step_outputs.keys() >= set(re.findall(r"steps\.([\w-]+)", expression))
        if _CHANGES_IN_A_JOB.search(expression) or STATUS_CHECK.search(expression) or not have_run:
            return doubt(condition, context)
        scope = f"{condition.file} {path_to(context)}"
        for question, holds in self.open_questions(expression):
            context = context.when(Condition(named(question), f"{scope} {question!r}", holds))
        return context

    def _contains(self, whole: Any, part: Any) -> bool:
        if isinstance(whole, list):
            return any(self.is_equal(item, part) for item in whole)
        return _lower(part) in _lower(whole)

    def _input(self, name: str) -> Any:
        declared = dig(self.start.inputs, [name])
        if self.reading.schedule and not is_open(declared):
            return declared
        given = self.reading.given(f"inputs.{name}")
        if given is None:
            return declared
        return given if isinstance(declared, str) and not is_open(declared) else _typed(given)

    def _is_on_pull_request(self) -> bool:
        return self.start.event in ("pull_request", "pull_request_target")

    def _known(self, name: str) -> Any:
        """The value that the files give a name, or `...`."""
        context, *path = name.split(".")
        is_after_trouble = self.status in ("failure", "cancelled")
        if context == "matrix" and path:
            return dig(self.matrix, path)
        if context == "needs" and self.of_needed and not is_after_trouble:
            return self.of_needed(path)
        if context == "steps" and len(path) == 3 and path[1] == "outputs":
            self.reading.made_by(name, *self.reading.behind.get(f"steps.{path[0]}", ()))
            value = self.step_outputs.get(path[0], {}).get(path[2])
            return ... if value is None or is_open(value) else value
        if name == _CONCLUSION and self.start.after:
            return ... if is_after_trouble else "success"
        if name == "github.event.workflow_run.event" and self.start.after:
            return self.start.after
        if name.startswith("github.event.client_payload.") and self.start.payload is not None:
            return dig(self.start.payload, path[2:])
        if self.start.event == "schedule" and _OF_OTHER_EVENTS.match(name):
            return None
        return self._of_github().get(name, ...)

    def _of_github(self) -> dict[str, str | None]:
        start = self.start
        known: dict[str, str | None] = {"github.workspace": str(self.root)}
        if self.action:
            known["github.action_path"] = str(self.action)
        if start.event is None:
            return known
        known["github.event_name"] = start.event
        if start.cron or start.event != "schedule":
            known["github.event.schedule"] = start.cron
        if not self._is_on_pull_request():
            known |= {"github.head_ref": "", "github.base_ref": ""}
        if start.branch:
            known |= {"github.ref": f"refs/heads/{start.branch}", "github.ref_name": start.branch}
        return known


def _typed(given: str) -> Any:
    return {"true": True, "false": False}.get(given, given)


def _lower(value: Any) -> str:
    return as_text(value).lower()


def _format(pattern: str, *values: Any) -> str:
    def replacement(match: re.Match[str]) -> str:
        return match[2] or as_text(values[int(match[1])])

    return re.sub(r"\{(\d)\}|([{}])\2", replacement, pattern)


def _join(items: Any, separator: str = ",") -> str:
    return separator.join(map(as_text, items)) if isinstance(items, list) else as_text(items)


def _may_be_taken_for_text(written: str, expression: str) -> bool:
    """GitHub takes an `if` with anything beside its braces for text, which is always true."""
    return "${{" in written and written != "${{" + expression + "}}"
