"""Checks that are well formed, but could never fail or never pass."""

from __future__ import annotations

from typing import Any

from pytest_selectors.errors import SelectorsError
from pytest_selectors.spec.combinators import Fields
from pytest_selectors.spec.model import Count, Names


def refuse_senseless(check: Fields) -> None:
    expect: Fields = check["expect"]
    if not any(_can_fail(key, value) for key, value in expect.items()):
        raise SelectorsError(
            "nothing under `expect` can fail. Add a rule that can, such as `exactly`.",
            check.at("expect"),
        )
    count = expect.get("count")
    if count and count.most is not None and count.least > count.most:
        problem = f"`count` has a `min` of {count.least}, above its `max` of {count.most}."
        raise SelectorsError(problem, expect.at("count"))
    if "overlap" in expect and not _has_several_jobs(check):
        problem = "`overlap` compares the entries of `jobs`, so the check needs at least two."
        raise SelectorsError(problem, expect.at("overlap"))
    if "includes" in expect and "excludes" in expect:
        both = set(expect["includes"].names) & set(expect["excludes"].names)
        if both:
            name = min(both)
            problem = f"{name} is under both `includes` and `excludes`."
            raise SelectorsError(problem, expect["excludes"].line_of(name))
    for key, value in expect.items():
        if "empty" in expect and _needs_nodes(key, value, check):
            problem = f"`{key}` expects nodes, but `empty` says that nothing is selected."
            raise SelectorsError(problem, expect.at(key))
    for rule in check.get("except", ()):
        if rule not in expect:
            problem = f"`except` waives `{rule}`, which is not under this check's `expect`."
            raise SelectorsError(problem, check["except"].at(rule))


def _has_several_jobs(check: Fields) -> bool:
    jobs = check.get("jobs", ())
    if isinstance(jobs, str) or len(jobs) > 1:
        return True
    job = jobs[0].job if jobs else check.get("job")
    return bool(job and job.each)


def _can_fail(key: str, value: Any) -> bool:
    if key in ("includes", "excludes"):
        return bool(value.names)
    return (key, value) not in (("tests", "any"), ("count", Count())) and value is not False


def _needs_nodes(key: str, value: Any, check: Fields) -> bool:
    if isinstance(value, Names):
        return key != "excludes" and (value.is_blank or bool(value.names))
    if isinstance(value, Count):
        return value.least > 0
    return key == "covers" and not (check.get("may_match_nothing") or check.get("except"))
