"""What a GitLab job's own `rules`, `only` and `except` say."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from pytest_selectors.jobs.conditions import Verdict, all_of, any_of, opposite
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.formats.common.expressions import Expressions, is_open
from pytest_selectors.jobs.formats.common.values import ABSENT, JobYaml

_TESTS_SCHEDULE = re.compile(r"""CI_PIPELINE_SOURCE\}? *([=!])(?:= *["']|~ */[^/]*)schedule""")
_RULE_KEYS = "if changes when variables allow_failure start_in interruptible auto_cancel".split()
_SOURCE_OF_REF = {
    "schedules": "schedule",
    "pushes": "push",
    "merge_requests": "merge_request_event",
    **dict.fromkeys("api chat external external_pull_requests pipelines triggers web".split(), ""),
}


class RuleOutcome(Struct, frozen=True):
    """What becomes of a job if one of its rules is the first to match, or if none does."""

    when: str
    rule: JobYaml = ABSENT
    blocks: bool = False  # it waits for a person, and later stages wait for it


@dataclass
class RuleReader(Expressions):
    """Whoever starts a pipeline can override the file's variables, so a rule on one is open."""

    has_boolean_logic = True

    reading: Reading
    source: str | None  # the value of CI_PIPELINE_SOURCE, if it is known
    known: dict[str, str] = field(default_factory=dict)  # from a matrix, or a parent's job

    def with_row(self, row: dict[str, str]) -> RuleReader:
        return RuleReader(self.reading, self.source, self.known | row)

    def outcomes(self, rules: list[JobYaml], job: JobYaml = ABSENT) -> list[RuleOutcome]:
        """Each distinct outcome that the rules can have."""
        when = job["when"].text or "on_success"
        if not rules and not job["rules"].is_list:
            return [RuleOutcome(when, blocks=when == "manual" and job["allow_failure"].is_false)]
        found: dict[object, RuleOutcome] = {}
        for rule in rules:
            applies = self._applies(rule)
            if applies is False:
                continue
            own_when = rule["when"].text or when
            allowed = rule["allow_failure"] or job["allow_failure"]
            is_optional = allowed.is_true or not (allowed or rule["when"])
            outcome = RuleOutcome(own_when, rule, blocks=own_when == "manual" and not is_optional)
            found.setdefault((own_when, outcome.blocks, rule["variables"].flattened), outcome)
            if applies:
                return list(found.values())
        return [*found.values(), RuleOutcome("never")]

    def lets_in(self, job: JobYaml) -> Verdict:
        """`only` needs all its keys to match, and `except` any."""
        only, excepted = self._matches(job["only"]), self._matches(job["except"])
        return all_of([all_of(only), opposite(any_of(excepted))])

    def is_equal(self, left: Any, right: Any) -> bool:
        return bool(left == right)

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

    def _applies(self, rule: JobYaml) -> Verdict:
        verdicts = [self.decide(rule["if"].text)] if rule["if"] else []
        # With no push to compare, every file counts as changed.
        if rule["changes"] and (self.source != "schedule" or rule["changes"]["compare_to"]):
            verdicts.append(None)
        if not rule.is_mapping or rule.by_key.keys() - _RULE_KEYS:
            verdicts.append(None)
        return all_of(verdicts)

    def _matches(self, clause: JobYaml) -> list[Verdict]:
        if clause.is_null:
            return []
        verdicts: list[Verdict] = []
        for key, value in (clause.by_key or {"refs": clause}).items():
            test = {"refs": self._is_ref, "variables": self.decide}.get(key)
            verdicts.append(any_of(map(test, value.texts)) if test else None)
        return verdicts

    def _is_ref(self, ref: str) -> Verdict:
        source = self.lookup("CI_PIPELINE_SOURCE")
        if is_open(source) or source not in (*_SOURCE_OF_REF.values(), "parent_pipeline"):
            return None
        if ref in _SOURCE_OF_REF:
            return bool(source == _SOURCE_OF_REF[ref])
        return False if source == "merge_request_event" else None


def expects_schedule(conditions: list[tuple[str, JobYaml]]) -> Verdict:
    """True if something is let in on a schedule, and None if a condition only speaks of one."""
    verdicts: list[Verdict] = []
    for key, condition in conditions:
        keeps_out = key == "except" or condition["when"].text == "never"
        written = condition["if"].text if key == "rules" else condition.all_text
        signs = _TESTS_SCHEDULE.findall(written)
        if key != "rules" and "schedules" in written.split():
            signs.append("=")
        if any((sign == "=") != keeps_out for sign in signs):
            return True
        if re.search("(?i)schedul|cron|nightly|daily|hourly|weekly", written):
            verdicts.append(None)
    return any_of(verdicts)
