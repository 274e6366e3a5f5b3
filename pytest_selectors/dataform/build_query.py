"""Turns a `dataform run`, or a spec's own selection, into a query."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from pytest_selectors.dataform.command_line import INCLUDES, DataformRun
from pytest_selectors.dataform.compiled import SELECTABLE_KINDS
from pytest_selectors.errors import Location, SelectorsError, did_you_mean
from pytest_selectors.model.expression import UNLIMITED, Expression, Group, Term
from pytest_selectors.model.findings import Finding, advised
from pytest_selectors.model.project import Query
from pytest_selectors.model.selection import Selection, Text

#: The values of `type:`, which only a spec has.
TYPES = ("table", "incremental", "view", "operation", "assertion")
_EVERYTHING = Term(method="everything", value="", criterion="every action", implicit=True)
_SPLITS_COMMAS_SINCE = {"tags": (3, 0, 0), "actions": (3, 0, 22)}


def is_at_least(version: str, first: tuple[int, ...]) -> bool:
    """A version that is not stated counts as the newest."""
    number = tuple(map(int, re.findall(r"\d+", version)[:3]))
    return not number or number >= first


def selection_query(selection: Selection, tags: Collection[str]) -> Query:
    """For `select` and `exclude`. `tags` are the project's, as one may hold a space."""
    if selection.selector or selection.definition or selection.resource_types:
        message = "Dataform has no selectors or resource types. Use `command`, `job` or `select`."
        raise SelectorsError(message, selection.at)
    expression: Expression = _EVERYTHING
    if selection.select:
        expression = _union_of(selection.select, tags)
    if selection.exclude:
        expression = Group("difference", (expression, _union_of(selection.exclude, tags)))
    return Query(expression=expression, verb="ls", kinds=SELECTABLE_KINDS)


def _union_of(texts: Sequence[Text], tags: Collection[str]) -> Group:
    found = []
    for text in texts:
        is_one_tag = text.text.startswith("tag:") and text.text.removeprefix("tag:") in tags
        words = [text.text] if is_one_tag else text.text.split()
        found += [_spec_term(word, text.at) for word in words]
    return Group("union", tuple(found), texts[0].at)


def _spec_term(word: str, at: Location | None) -> Term:
    method, colon, value = word.partition(":")
    if not colon or method not in ("tag", "type"):
        return Term(method="name", value=word, criterion=word, at=at)
    if method == "type" and value not in TYPES:
        hint = did_you_mean(value, TYPES) or f" It takes {', '.join(TYPES)}."
        raise SelectorsError(f"{word} is not a type of action.{hint}", at)
    return Term(method=method, value=value, criterion=word, at=at)


def run_query(run: DataformRun, version: str, at: Location) -> Query:
    found = _run_terms(run, version, at)
    expression: Expression = _EVERYTHING
    if found:
        expression = Group("union", tuple(found), at, on_command_line=True)
    return Query(
        expression=expression,
        verb="run",
        full_refresh="full-refresh" in run.switches,
        kinds=SELECTABLE_KINDS,
        arguments=_arguments_for_compile(run),
        traps=tuple(_traps(run, found, at)),
        remarks=tuple(_remarks(run, found)),
    )


def _run_terms(run: DataformRun, version: str, at: Location) -> list[Term]:
    parents = UNLIMITED if "include-deps" in run.switches else 0
    children = UNLIMITED if "include-dependents" in run.switches else 0
    found = []
    for flag, values in run.lists.items():
        if values and is_at_least(version, _SPLITS_COMMAS_SINCE[flag]):
            values = ",".join(values).split(",")
        for value in values:
            term = Term(
                method=flag.removesuffix("s"),
                value=value,
                criterion=f"tag:{value}" if flag == "tags" else value,
                at=at,
                parents=parents,
                children=children,
            )
            found.append(term)
    return found


def _arguments_for_compile(run: DataformRun) -> tuple[str, ...]:
    """The flags with which `dataform compile` prunes its graph as this run would."""
    words = []
    for flag, values in run.lists.items():
        words += [f"--output-{flag}", *values]
    for flag in INCLUDES:
        if flag in run.switches:
            words.append(f"--output-{flag}")
    return tuple(words)


def _traps(run: DataformRun, found: list[Term], at: Location) -> list[Finding]:
    if run.lists and not found:
        summary = f"an empty --{min(run.lists)} makes Dataform run every action"
        return [advised("trap", summary, at, "Give it a value, or remove it if all is meant.")]
    if found and run.switches.issuperset(INCLUDES):
        summary = "both include flags together bring in siblings"
        fix = "Dataform adds the dependencies, and then all that depends on them. Use two commands."
        return [advised("trap", summary, at, fix)]
    return []


def _remarks(run: DataformRun, found: list[Term]) -> list[str]:
    remarks = []
    if len(found) > 1:
        remarks.append(
            'Dataform takes several values to mean "or", with commas too. It has no "and".'
        )
    if found and "include-deps" not in run.switches:
        remarks.append("Without --include-deps, Dataform runs nothing that these actions read.")
    return remarks
