"""The failures that nobody asks for: whatever would let a check pass without checking."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.checks.expectations import to_cover
from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.model.command import Status
from pytest_selectors.model.expression import Term, terms
from pytest_selectors.model.findings import Finding, advised
from pytest_selectors.model.graph import Ids
from pytest_selectors.model.selection import Text
from pytest_selectors.resolve import doubts
from pytest_selectors.resolve.resolution import Part, Resolution
from pytest_selectors.spec.model import Given

IF_INTENDED = "If that is intended, list it under `may_match_nothing`."


class MayMatchNothing(Struct, frozen=True):
    """What the key of that name allows."""

    written: Literal[True] | tuple[Text, ...] = ()

    def term(self, term: Term) -> bool:
        spellings = [term.criterion, term.qualified, str(term)]
        if term.method == "fqn":
            spellings.append(str(term.value))
        return self._has(spellings)

    def resolution(self, resolution: Resolution) -> bool:
        return self._has([resolution.label, *resolution.aliases])

    def call(self, part: Part) -> bool:
        steps = part.call.steps if part.call else ()
        named = [part.label, *steps, part.query.selector or ""]
        return self._has(named) or any(map(self.term, _positive_terms(part)))

    def _has(self, spellings: list[str]) -> bool:
        return self.written is True or any(text.text in spellings for text in self.written)


def findings(check: ResolvedCheck) -> list[Finding]:
    allowed = MayMatchNothing(check.check.may_match_nothing)
    found = []
    for dead in _dead_terms_of(check, allowed):
        found.append(replace(dead, notes=dead.notes or (IF_INTENDED,)))
    has_dead_term = bool(found)
    if not check.expect.empty and not check.members(check.subject.selected):
        found.append(_no_members(check, has_dead_term))
    found += _empty_operands(check, allowed)
    if not found and not check.expect.empty:
        found += empty_calls(check.subject, allowed)
    found += dict.fromkeys(part.query.blind for part in check.subject.parts if part.query.blind)
    return [*found, *unused_given(check.check.given, check.parts)]


def dead_terms(parts: Iterable[Part], allowed: MayMatchNothing) -> Iterator[Finding]:
    """The terms that match no node, each once."""
    seen = set()
    for part in parts:
        for term in part.terms:
            if (term.criterion, term.at) not in seen and _is_dead(term, part, allowed):
                seen.add((term.criterion, term.at))
                yield _dead(term, part)


def empty_calls(resolution: Resolution, allowed: MayMatchNothing) -> Iterator[Finding]:
    """Sure calls that name a selection and take nothing, which other calls would hide."""
    for job in resolution.entries or [resolution]:
        for part in job.sure_parts if len(resolution.parts) > 1 else ():
            if part.selected or not _names_selection(part):
                continue
            if not allowed.call(part) and not allowed.resolution(job):
                summary = f"{part.label} takes nothing"
                yield advised("empty-call", summary, part.at, why_empty(part), IF_INTENDED)


def why_empty(part: Part) -> str:
    """For a part that takes nothing, though none of its terms is dead."""
    graph = part.project.graph
    passed_over = part.project.takes(part.query.expression, part.query)
    if not passed_over:
        if len(part.terms) > 1:
            return "Each of its terms matches something, but together they leave nothing."
        return ""
    nodes = [graph.nodes[id] for id in sorted(passed_over - graph.tests or passed_over)]
    kinds = sorted({node.kind for node in nodes} - part.query.kinds)
    example = graph.name(nodes[0].id) + (f" and {len(nodes) - 1} more" if nodes[1:] else "")
    if kinds:
        return f"It matches {example}, but this `{part.query.verb}` takes no {' or '.join(kinds)}."
    return f"It matches {example}, which `{part.query.verb}` does not execute."


def unused_given(given: Sequence[Given], parts: Sequence[Part]) -> Iterator[Finding]:
    for entry in given:
        term = entry.term
        if not any(term.text in part.query.given for part in parts):
            summary = f"`given` has {term.text}, which no selection here uses"
            yield Finding("given", summary, term.at)


def _dead_terms_of(check: ResolvedCheck, allowed: MayMatchNothing) -> Iterator[Finding]:
    parts = list(check.subject.parts)
    for job in check.subject.entries:
        if allowed.resolution(job):
            parts = [part for part in parts if part not in job.parts]
    yield from dead_terms(parts, allowed)
    for operand in check.operands.values():
        if allowed.resolution(operand.whole):
            continue
        # A term that is alive in one of the calls' contexts is no slip.
        contexts = dict.fromkeys(operand.by_project.values())
        first, *others = (list(dead_terms(found.parts, allowed)) for found in contexts)
        for finding in first:
            if all(finding.summary in [dead.summary for dead in other] for other in others):
                yield finding


def _is_dead(term: Term, part: Part, allowed: MayMatchNothing) -> bool:
    if term.needs_state or allowed.term(term):
        return False
    return part.project.is_dead(term, part.query)


def _dead(term: Term, part: Part) -> Finding:
    name = term.criterion if term.value != "" else "an empty term"
    cause = part.project.why_dead(term, part.query) or _real_folder(term, part)
    risk = "The selection gets nothing from this term, and no run reports that."
    if term not in _positive_terms(part):
        risk = (
            "This term is an exclusion. What it was meant to leave out is included, with no error."
        )
    finding = advised("dead-term", f"{name} matches no node", term.at, cause)
    return replace(finding, about=name, risk=risk)


def _real_folder(term: Term, part: Part) -> str:
    """For a path: the same name elsewhere, or a neighbour whose name has more or fewer words."""
    wanted, found = PurePosixPath(str(term.value)), []
    for path in map(PurePosixPath, part.project.spellings("path") if term.method == "path" else ()):
        short, long = sorted((path.name, wanted.name), key=len)
        if short == long or (path.parent == wanted.parent and long.startswith(f"{short}_")):
            found.append(str(path))
    return f"Did you mean {' or '.join(sorted(found)[:3])}?" if found else ""


def _names_selection(part: Part) -> bool:
    if not part.command or any(term.needs_state for term in part.terms):
        return False
    is_by_default = part.query.selector and "--selector" not in " ".join(part.command.arguments)
    return bool(_positive_terms(part)) and not is_by_default


def _positive_terms(part: Part) -> list[Term]:
    return [term for term, is_excluded in terms(part.query.expression) if not is_excluded]


def _no_members(check: ResolvedCheck, has_dead_term: bool) -> Finding:
    selected = check.subject.selected
    if not selected:
        summary = "selects nothing"
    else:
        summary = "selects no tests" if check.is_about_tests else "selects only tests"
    advice = _other_kind(check, selected) or "If that is intended, expect `empty: REASON`."
    return advised("empty-selection", summary, None, "" if has_dead_term else advice)


def _empty_operands(check: ResolvedCheck, allowed: MayMatchNothing) -> Iterator[Finding]:
    sized = []
    for job in check.subject.entries:
        # Among all of a project's jobs, some only run tests, and the unread are told of elsewhere.
        members = job.selected if check.check.selection.every else check.members(job.selected)
        if not job.having(Status.UNREAD):
            sized.append((f"the job {job.label}", job, members))
    for rule, operand in check.operands.items():
        whole = operand.whole
        members = whole.members(whole.selected, check.is_about_tests and rule != "reads")
        sized.append(
            (f"`{rule}: {whole.label}`", whole, to_cover(check) if rule == "covers" else members)
        )
    for name, resolution, members in sized:
        if members or _may_be_empty(resolution, allowed):
            continue
        advice = _other_kind(check, resolution.selected) or IF_INTENDED
        if not resolution.parts:
            advice = str(doubts.nothing_runs(resolution))
        yield advised("empty-operand", f"{name} has no members", resolution.at, advice)


def _may_be_empty(resolution: Resolution, allowed: MayMatchNothing) -> bool:
    if allowed.resolution(resolution):
        return True
    for part in resolution.parts:
        if part.query.state_terms:
            return True
        for term in _positive_terms(part):
            if allowed.term(term) and part.project.is_dead(term, part.query):
                return True
    return False


def _other_kind(check: ResolvedCheck, selected: Ids) -> str:
    if selected and not check.is_about_tests and selected <= check.graph.tests:
        return "It selects only tests. To check those, add `members: tests` beside `expect`."
    return ""
