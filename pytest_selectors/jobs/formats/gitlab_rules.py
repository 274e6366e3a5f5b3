"""Whether a GitLab job runs: `rules`, `only`, `except` and `when`."""

from __future__ import annotations

import re
from typing import Any

from msgspec import Struct

from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats import expressions
from pytest_selectors.jobs.formats.expressions import Dialect
from pytest_selectors.jobs.formats.scalars import fields, listed, text
from pytest_selectors.jobs.formats.template import described, worded
from pytest_selectors.support.yamlfile import Yaml

_DIALECT = Dialect(lambda left, right: left == right, has_boolean_logic=True)
_IS_SCHEDULE = re.compile(r"""CI_PIPELINE_SOURCE\}? *(== *["']|=~ */[^/]*)schedule""")
_OTHER_SOURCES = frozenset(
    "api chat external external_pull_requests merge_requests pipelines pushes triggers web".split()
)


class Gate(Struct, frozen=True):
    """The outcome of a list of rules."""

    state: JobContext
    rules: list[Yaml]  # those that may be the one to let the job in


class RuleReader(Struct, frozen=True):
    """Decides rules. Whoever starts a pipeline can override the file's variables, so a rule that
    tests one is open."""

    reading: Reading
    matrix: dict[str, str] = {}

    def gate(self, rules: list[Yaml], when: Yaml | None, state: JobContext) -> Gate:
        if not rules:
            return Gate(_after_when(when, state), [])
        letting_in: list[Yaml] = []
        may_stay_out = False
        doubt: Yaml | None = None
        for rule in rules:
            applies = self._applies(rule)
            if applies is False:
                continue
            if text(rule.get("when") or when) == "never":
                may_stay_out = True
            else:
                letting_in.append(rule)
            if applies:
                break
            doubt = doubt or rule
        else:
            may_stay_out = True
        if not letting_in:
            return Gate(state.switched_off(), [])
        if may_stay_out and doubt:
            state = state.when(described(doubt))
        for rule in letting_in:
            state = _after_when(rule.get("when") or when, state)
        return Gate(state, letting_in)

    def only(self, only: Yaml | None, excepted: Yaml | None, state: JobContext) -> JobContext:
        if only:
            state = state.only_if(self._matches(only, all), described(only))
        if excepted:
            matches = self._matches(excepted, any)
            state = state.only_if(None if matches is None else not matches, described(excepted))
        return state

    def lookup(self, name: str) -> Any:
        if name in self.matrix:
            return self.matrix[name]
        if self.reading.schedule and name == "CI_PIPELINE_SOURCE":
            return "schedule"
        if self.reading.schedule and name.startswith("CI_MERGE_REQUEST_"):
            return None
        return self.reading.value_or_placeholder(name)

    def _applies(self, rule: Yaml) -> bool | None:
        condition = rule.get("if")
        holds = expressions.decide(condition.text, _DIALECT, self.lookup) if condition else True
        # With no push to compare, every file counts as changed.
        tests_changes = rule.get("changes") and (
            not self.reading.schedule or rule.get("changes", "compare_to")
        )
        if holds and (tests_changes or rule.get("exists")):
            return None
        return holds

    def _matches(self, clause: Yaml, together: Any) -> bool | None:
        """`only` needs all its keys to match, and `except` any."""
        answers: list[bool | None] = []
        for key, value in (fields(clause) or {"refs": clause}).items():
            items = [item.text for item in listed(value)]
            if key == "refs":
                answers.append(self._is_among(items))
            elif key == "variables":
                either = " || ".join(f"({item})" for item in items)
                answers.append(expressions.decide(either, _DIALECT, self.lookup))
            else:
                answers.append(None)
        decisive = together is any
        if decisive in answers:
            return decisive
        return None if None in answers else not decisive

    def _is_among(self, refs: list[str]) -> bool | None:
        if self.lookup("CI_PIPELINE_SOURCE") != "schedule":
            return None
        if "schedules" in refs:
            return True
        return False if _OTHER_SOURCES.issuperset(refs) else None


def expects_schedule(holder: Yaml) -> bool:
    """Whether these rules let something in on a schedule, which shows that there is one."""
    for keys, value in holder.walk():
        if "only" in keys and (value.text == "schedules" or _IS_SCHEDULE.search(value.text)):
            return True
        if _IS_SCHEDULE.search(text(value.get("if"))) and text(value.get("when")) != "never":
            return True
    return False


def _after_when(when: Yaml | None, state: JobContext) -> JobContext:
    if when is None or when.text in ("", "on_success", "always", "delayed"):
        return state
    if when.text == "never":
        return state.switched_off()
    if when.text == "on_failure":
        return state.when(FAILED)
    return state.when(worded("the job is started by hand"))
