"""What a GitLab job's own `rules`, `only` and `except` say."""

from __future__ import annotations

import re
from typing import Any

from msgspec import Struct

from pytest_selectors.jobs.conditions import Verdict, all_of, any_of, opposite
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.formats.common import expressions
from pytest_selectors.jobs.formats.common.expressions import Dialect, is_open
from pytest_selectors.jobs.formats.common.values import (
    all_text,
    fields,
    is_false,
    is_true,
    text,
    texts,
)
from pytest_selectors.support.yamlfile import Yaml

_DIALECT = Dialect(lambda left, right: left == right, has_boolean_logic=True)
_TESTS_SCHEDULE = re.compile(r"""CI_PIPELINE_SOURCE\}? *([=!])(?:= *["']|~ */[^/]*)schedule""")
_RULE_KEYS = """
    if changes exists when variables allow_failure start_in interruptible auto_cancel
""".split()
_SOURCE_OF_REF = {
    "schedules": "schedule",
    "pushes": "push",
    "merge_requests": "merge_request_event",
    **dict.fromkeys("api chat external external_pull_requests pipelines triggers web".split(), ""),
}


class RuleOutcome(Struct, frozen=True):
    """What becomes of a job if one of its rules is the first to match, or if none does."""

    when: str
    rule: Yaml | None = None
    blocks: bool = False  # it waits for a person, and later stages wait for it


class RuleReader(Struct, frozen=True):
    """Whoever starts a pipeline can override the file's variables, so a rule on one is open."""

    reading: Reading
    source: str | None  # the value of CI_PIPELINE_SOURCE, if it is known
    known: dict[str, str] = {}  # from a matrix, or from the job that starts a child pipeline

    def outcomes(self, rules: list[Yaml], job: Yaml | None = None) -> list[RuleOutcome]:
        """Each distinct outcome that the rules can have."""
        when = text(fields(job).get("when")) or "on_success"
        may_fail = fields(job).get("allow_failure")
        written = fields(job).get("rules")
        if not rules and not (written and written.is_list):
            return [RuleOutcome(when, blocks=when == "manual" and is_false(may_fail))]
        found: dict[object, RuleOutcome] = {}
        for rule in rules:
            applies = self._applies(rule)
            if applies is False:
                continue
            own_when = text(rule.get("when")) or when
            allowed = rule.get("allow_failure") or may_fail
            is_optional = is_true(allowed) or (allowed is None and rule.get("when") is None)
            blocks = own_when == "manual" and not is_optional
            variables = rule.get("variables")
            key = own_when, blocks, tuple(fields(variables)), all_text(variables)
            found.setdefault(key, RuleOutcome(own_when, rule, blocks))
            if applies:
                return list(found.values())
        return [*found.values(), RuleOutcome("never")]

    def lets_in(self, job: Yaml) -> Verdict:
        """`only` needs all its keys to match, and `except` any."""
        only, excepted = self._matches(job.get("only")), self._matches(job.get("except"))
        return all_of([all_of(only), opposite(any_of(excepted))])

    def lookup(self, name: str) -> Any:
        if name in self.known:
            return self.known[name]
        if self.source and name == "CI_PIPELINE_SOURCE":
            return self.source
        is_without_request = self.reading.schedule or self.source in ("schedule", "push")
        if is_without_request and name.startswith("CI_MERGE_REQUEST_"):
            return None
        if self.source == "merge_request_event" and name in ("CI_COMMIT_BRANCH", "CI_COMMIT_TAG"):
            return None
        return self.reading.value_or_placeholder(name)

    def _applies(self, rule: Yaml) -> Verdict:
        condition, changes = rule.get("if"), rule.get("changes")
        verdicts: list[Verdict] = []
        if condition:
            verdicts.append(expressions.decide(condition.text, _DIALECT, self.lookup))
        # With no push to compare, every file counts as changed.
        if changes and (self.source != "schedule" or changes.get("compare_to")):
            verdicts.append(None)
        if rule.get("exists") or not rule.is_mapping or rule.fields().keys() - _RULE_KEYS:
            verdicts.append(None)
        return all_of(verdicts)

    def _matches(self, clause: Yaml | None) -> list[Verdict]:
        if clause is None or clause.is_null:
            return []
        verdicts: list[Verdict] = []
        for key, value in (clause.fields() or {"refs": clause}).items():
            if key == "refs":
                verdicts.append(any_of(map(self._is_ref, texts(value))))
            elif key == "variables":
                either = " || ".join(f"({item})" for item in texts(value))
                verdicts.append(expressions.decide(either, _DIALECT, self.lookup))
            else:
                verdicts.append(None)
        return verdicts

    def _is_ref(self, ref: str) -> Verdict:
        source = self.lookup("CI_PIPELINE_SOURCE")
        if is_open(source) or source not in (*_SOURCE_OF_REF.values(), "parent_pipeline"):
            return None
        if ref in _SOURCE_OF_REF:
            return bool(source == _SOURCE_OF_REF[ref])
        return False if source == "merge_request_event" else None


def expects_schedule(conditions: list[tuple[str, Yaml]]) -> Verdict:
    """True if something is let in on a schedule, and None if one is only kept out of it."""
    verdicts: list[Verdict] = []
    for key, condition in conditions:
        keeps_out = key == "except" or text(condition.get("when")) == "never"
        written = text(condition.get("if")) if key == "rules" else all_text(condition)
        signs = _TESTS_SCHEDULE.findall(written)
        if key != "rules" and "schedules" in written.split():
            signs.append("=")
        for sign in signs:
            verdicts.append(True if (sign == "=") != keeps_out else None)
    return any_of(verdicts)
