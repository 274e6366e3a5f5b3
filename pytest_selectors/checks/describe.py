"""Turns a breach into a finding, with a reason for each of its nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain

from pytest_selectors.checks.case import Case
from pytest_selectors.checks.explain import Reasons
from pytest_selectors.checks.rules import Breach, Rules, readers
from pytest_selectors.findings import Finding, Mark, Offender
from pytest_selectors.graph import Ids

# Past this many nodes with one cause, only the first few are traced to lines and paths.
MAX_TRACED, TRACED_OF_MANY = 10, 3
_ATTACHED = (
    "`tests: attached` wants the members' tests, and no others. If this is intended, set `tests` "
    "to `any`, `none` or a list."
)


class Describer:
    def __init__(self, case: Case, rules: Rules, verbose: bool) -> None:
        self._case = case
        self._rules = rules
        self._verbose = verbose
        self._subject = Reasons(case.subject, verbose)

    def finding(self, breach: Breach) -> Finding:
        marked: dict[Mark, Ids] = {
            "unexpected": breach.unexpected,
            "missing": breach.missing,
            "unbuilt": breach.unbuilt,
        }
        offenders = [
            o
            for mark, ids in marked.items()
            if ids
            for o in self._offenders(breach.rule, mark, ids)
        ]
        graph = self._case.graph
        for index, name in enumerate(breach.unknown):
            is_traced = self._verbose or index < MAX_TRACED
            offenders.append(
                Offender(
                    "",
                    name,
                    "missing",
                    graph.why_unknown(name) if is_traced else "is not a known node",
                )
            )
        advice = _ATTACHED if breach.rule == "tests" and self._rules.tests == "attached" else None
        return Finding(
            breach.rule,
            breach.summary or _counts(breach),
            breach.at,
            tuple(offenders),
            (advice,) if advice else (),
        )

    def _offenders(self, rule: str, mark: Mark, ids: Ids) -> list[Offender]:
        operand = self._case.operands.get(rule)
        other = Reasons(operand, self._verbose) if operand and rule != "reads" else None
        graph = operand.graph if operand and rule == "covers" else self._case.graph
        explain = self._explanation(rule, other)
        offenders = []
        for alike in self._groups(
            ids, chain(self._subject.dividers(), other.dividers() if other else ())
        ):
            named = sorted(zip(map(graph.name, alike), alike, strict=True))
            traced = len(named) if self._verbose or len(named) <= MAX_TRACED else TRACED_OF_MANY
            offenders += [
                Offender(id, name, mark, explain(id, False)) for name, id in named[:traced]
            ]
            shared = explain(named[-1][1], True) if named[traced:] else ""
            offenders += [Offender(id, name, mark, shared) for name, id in named[traced:]]
        return offenders

    def _groups(self, ids: Ids, dividers: Iterator[Ids]) -> list[Ids]:
        groups = [ids]
        for divider in dividers if len(ids) > MAX_TRACED else ():
            groups = [
                half for group in groups for half in (group & divider, group - divider) if half
            ]
        return sorted(groups, key=min)

    def _explanation(self, rule: str, other: Reasons | None) -> Callable[[str, bool], str]:
        case, subject = self._case, self._subject

        def explain(id: str, brief: bool) -> str:
            if rule == "reads":
                reader = "a member" if brief else case.graph.name(self._readers[id])
                return f"is read by {reader}; {subject(id, brief)}"
            if rule == "covers" and other:
                return f"{other(id, brief, False)}; {self._why_uncovered(id, brief)}"
            if (
                rule in ("exactly", "tests")
                and id in case.subject.selected
                and id in self._listed(rule)
            ):
                is_test = id in case.graph.tests
                return f"is {'a test' if is_test else 'not a test'}, so it does not belong under `{rule}`"
            if other:
                return f"{subject(id, brief, False)}; {other(id, brief, False)}"
            return subject(id, brief)

        return explain

    def _listed(self, rule: str) -> Ids:
        names = getattr(self._case.expect, rule)
        return (
            self._rules.listed(names).ids if names and not isinstance(names, str) else frozenset()
        )

    def _why_uncovered(self, id: str, brief: bool) -> str:
        for part in self._case.subject.parts:
            if id in part.selected:
                is_off = part.command and not part.command.enabled
                return f"{part.label} ({part.at}) selects it, but {'is disabled' if is_off else 'builds nothing'}"
        return self._subject(id, brief)

    @cached_property
    def _readers(self) -> dict[str, str]:
        return readers(self._case.graph, self._case.members(self._case.subject.selected))


def _counts(breach: Breach) -> str:
    counts = {
        "unexpected": len(breach.unexpected),
        "missing": len(breach.missing),
        "unknown": len(breach.unknown),
    }
    text = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    return text if breach.rule == "exactly" else f"{breach.rule}: {text}"
