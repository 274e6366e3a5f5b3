"""Whether a job or step runs, and after which others."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from msgspec.structs import replace

from pytest_selectors.jobs.conditions import Condition, Verdict, opposite
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common.values import all_text, identity, is_false, is_true
from pytest_selectors.jobs.order import Step
from pytest_selectors.support.yamlfile import Yaml

_MAX_NAMES_SHOWN = 3


def condition_at(value: Yaml, context: JobContext, words: str = "") -> Condition:
    """The question that a value asks here. A template asks it anew wherever it is used."""
    key = f"{identity(value)} {path_to(context)}"
    return Condition(words, key) if words else Condition(described(value), key, is_quoted=False)


def described(condition: Yaml) -> str:
    """Names a condition by what it tests. Its values may be secrets."""
    unquoted = re.sub(r"""'[^']*'|"[^"]*"|/[^/]*/""", "", all_text(condition))
    names = re.findall(r"(?<=\$)\w+|[A-Za-z_][\w-]*(?:\.[\w-]+)+", unquoted)
    if not names:
        return "its condition"
    return f"the condition on {', '.join(list(dict.fromkeys(names))[:_MAX_NAMES_SHOWN])}"


def path_to(context: JobContext) -> str:
    return " ".join(f"{step.within}={step.name}" for step in context.position)


def one_of(conditions: list[Condition], context: JobContext) -> list[JobContext]:
    """A context for each of several cases, of which the last is taken when no other is."""
    cases = []
    for condition in conditions[:-1]:
        cases.append(context.when(condition))
        context = context.when(condition.negated())
    return [*cases, context][: len(conditions)]


def one_named(cases: list[str], context: JobContext) -> list[JobContext]:
    """The same for cases that their words tell apart, in the whole of the file that is read."""
    return one_of(
        [Condition(words, f"{context.reading.file}: {words}") for words in cases], context
    )


def doubt(value: Yaml, context: JobContext, words: str = "") -> JobContext:
    """Behind the question that a value asks."""
    return context.when(condition_at(value, context, words))


def behind_gate(gate: JobContext, context: JobContext) -> JobContext:
    """`context`, where it also has to pass all that stands in the way of `gate`."""
    conditions = context.conditions | gate.conditions
    return replace(context, conditions=conditions, off=max(context.off, gate.off))


def passes(gate: JobContext, outside: JobContext) -> Verdict:
    if gate.off > outside.off:
        return False
    return True if gate.conditions <= outside.conditions else None


def own_gate(outside: JobContext, gated: JobContext, is_named: bool) -> JobContext:
    """A job that a check picks is taken to run, unless its gate is false."""
    if is_named and gated.reading.schedule is None:
        return replace(gated, conditions=outside.conditions)
    return gated


def switch(value: Yaml | None, context: JobContext, is_on_when: bool = False) -> JobContext:
    """Behind a key such as `disabled`, or with `is_on_when` such as `enabled`."""
    if value is None or value.is_null:
        return context
    verdict = is_true(value) if is_true(value) or is_false(value) else None
    condition = condition_at(value, context, "it is switched on")
    return context.only_if(verdict if is_on_when else opposite(verdict), condition)


def doubting_keys(mapping: Yaml, known: Collection[str], context: JobContext) -> JobContext:
    """Any key that is neither modelled nor known to be harmless may keep a call from running."""
    for key, value in mapping.fields().items():
        if key not in known:
            shown = key if re.fullmatch(r"[\w.-]{1,40}", key) else "..."
            words = f"the key {shown}, which is not understood, lets it run"
            context = doubt(value, context, words)
    return context


def takes_main_branch(included: list[str], excluded: list[str]) -> bool:
    """Whether a filter of branches lets in the default one, by either of its usual names."""
    if included and not any(map(_matches_main, included)):
        return False
    negated = [pattern[1:] for pattern in included if pattern.startswith("!")]
    return not any(map(_matches_main, excluded + negated))


def _matches_main(pattern: str) -> bool:
    pattern = pattern.removeprefix("refs/heads/")
    return fnmatchcase("main", pattern) or fnmatchcase("master", pattern)


def ancestors(name: str, waits_for: Mapping[str, list[str]]) -> list[str]:
    """All that one step waits for, directly or through others."""
    found = list(dict.fromkeys(waits_for.get(name, [])))
    for earlier in found:  # which grows
        for other in waits_for.get(earlier, []):
            if other not in found:
                found.append(other)
    return found


def detached(value: Yaml, context: JobContext) -> JobContext:
    """For work that is started here and not waited for, so has no known order to the rest."""
    name = f"{identity(value)} {path_to(context)}"
    return replace(context, position=(Step(context.position[0].within, name, None),))
