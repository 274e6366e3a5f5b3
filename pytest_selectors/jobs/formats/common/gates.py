"""Whether a job or step runs, and after which others."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatchcase
from typing import TypeVar

from msgspec.structs import replace

from pytest_selectors.jobs.conditions import Condition, Verdict
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.order import Step

T = TypeVar("T")
_MAX_NAMES_SHOWN = 3


def condition_at(value: JobYaml, context: JobContext, words: str = "") -> Condition:
    """The question that a value asks here. A template asks it anew wherever it is used."""
    key = f"{value.id} {path_to(context)}"
    return Condition(words, key) if words else Condition(described(value), key, is_quoted=False)


def described(condition: JobYaml) -> str:
    """Names a condition by what it tests. Its values may be secrets."""
    unquoted = re.sub(r"""'[^']*'|"[^"]*"|/[^/]*/""", "", condition.all_text)
    names = re.findall(r"(?<=\$)\w+|[A-Za-z_][\w-]*(?:\.[\w-]+)+", unquoted)
    if not names:
        return "its condition"
    return f"the condition on {', '.join(list(dict.fromkeys(names))[:_MAX_NAMES_SHOWN])}"


def path_to(context: JobContext) -> str:
    return " ".join(f"{step.within}={step.name}" for step in context.position)


def decided(value: JobYaml, verdict: Verdict, context: JobContext, words: str = "") -> JobContext:
    """Behind the question that a value asks, whose answer may be known."""
    return context if verdict else context.only_if(verdict, condition_at(value, context, words))


def doubt(value: JobYaml, context: JobContext, words: str = "") -> JobContext:
    """Behind the question that a value asks, if the value is there."""
    return decided(value, None, context, words) if value else context


def switch(value: JobYaml, context: JobContext, is_on_when: bool = False) -> JobContext:
    """Behind a key such as `disabled`, or with `is_on_when` such as `enabled`."""
    if value.is_true or value.is_false:
        return context.switched_off_if(value.is_true != is_on_when)
    return context if value.is_null else doubt(value, context, "it is switched on")


def doubting_keys(mapping: JobYaml, known: Collection[str], context: JobContext) -> JobContext:
    """Any key that is neither modelled nor known to be harmless may keep a call from running."""
    for key, value in mapping.by_key.items():
        if key not in known:
            shown = key if re.fullmatch(r"[\w.-]{1,40}", key) else "..."
            words = f"the key {shown}, which is not understood, lets it run"
            context = doubt(value, context, words)
    return context


def one_of(conditions: list[Condition], context: JobContext) -> list[JobContext]:
    """A context for each of several cases, of which the last is taken when no other is."""
    cases = []
    for condition in conditions[:-1]:
        cases.append(context.when(condition))
        context = context.when(condition.negated())
    return [*cases, context][: len(conditions)]


def one_named(cases: list[T], words: str, context: JobContext) -> list[tuple[T, JobContext]]:
    """The same for cases that their text tells apart, in the whole of the file that is read."""
    file = context.reading.file
    conditions = [Condition(f"{words} {case}", f"{file}: {words} {case}") for case in cases]
    return list(zip(cases, one_of(conditions, context), strict=True))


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
        found += [other for other in waits_for.get(earlier, []) if other not in found]
    return found


def in_graph(
    within: str,
    name: str,
    waits_for: Mapping[str, list[str]],
    gate_of: Callable[[str], JobContext],
) -> JobContext:
    """For a step that comes after all those that it waits for, and is skipped with any of them."""
    earlier, context = ancestors(name, waits_for), gate_of(name)
    if not waits_for.keys() >= set(earlier):
        words = "all that it waits for runs"
        return context.when(Condition(words, f"{within} {name} {words}")).placed(within, name, None)
    for other in earlier:
        context = behind_gate(gate_of(other), context)
    return context.placed(within, name, earlier)


def detached(value: JobYaml, context: JobContext) -> JobContext:
    """For work that is started here and not waited for, so has no known order to the rest."""
    name = f"{value.id} {path_to(context)}"
    return replace(context, position=(Step(context.position[0].within, name, None),))
