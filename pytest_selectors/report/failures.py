"""The failures in Markdown: what changed, what that does, why it matters, and the ways on."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from pytest_selectors.model.findings import ACCEPT_COMMAND, SHARED_CAUSE, Finding, Outcome
from pytest_selectors.report.markup import code, diff_block, joined, prose, row
from pytest_selectors.report.mermaid import mermaid
from pytest_selectors.report.record import RunRecord
from pytest_selectors.report.terminal import (
    MAX_STATEMENTS,
    by_reason,
    causes_of,
    fixes_of,
    more,
    shortened,
    summary_of,
)
from pytest_selectors.report.text import SIGNS, lines_of, some_of

ELSEWHERE = "the HTML and JSON reports list all"
MAX_ROWS, MAX_NAMES, MAX_NAME = 8, 8, 120
_VERB = r"^(?=(is|was|has|does|matches|tests|now|exists|may) )"  # of a reason with no subject
_OF_GUARD = re.compile(r"(job|selector|tag|rule)\[")
_COLUMNS = {"unexpected": "Unexpected", "missing": "Missing", "unbuilt": "Read, but not built"}


def by_cause(failures: Sequence[Outcome]) -> list[list[Outcome]]:
    groups: list[tuple[set[str], list[Outcome]]] = []
    for outcome in failures:
        own = {cause for finding in outcome.findings for cause in finding.causes}
        own.update(one.summary for one in outcome.findings if one.rule == SHARED_CAUSE)
        if all(own.isdisjoint(causes) for causes, _ in groups):
            groups.append((own, [outcome]))
        else:
            next(group for causes, group in groups if own & causes).append(outcome)
    return [group for _, group in groups]


def is_acceptable(outcome: Outcome) -> bool:
    return any(note.endswith(ACCEPT_COMMAND) for one in outcome.findings for note in one.notes)


def rewritten(run: RunRecord, outcome: Outcome) -> str:
    if not _OF_GUARD.match(outcome.name):
        return "the spec or lock that it rewrites"
    return code(str(PurePosixPath(run.path(outcome.at.file)).with_suffix(".lock")))


def section(run: RunRecord, outcomes: Sequence[Outcome], with_picture: bool) -> str:
    first = outcomes[0]
    findings = list(dict.fromkeys(one for outcome in outcomes for one in outcome.findings))
    count = f" ({len(outcomes)} failed checks, with one cause)" * (len(outcomes) > 1)
    is_story = _OF_GUARD.match(first.name) and findings[0].risk  # which names its own job
    if is_story:
        blocks = [f"### ❌ {prose(capitalised(findings[0].summary))}{count}"]
    else:
        about = filter(None, [run.place(first.blamed or first.at), first.selection])
        heading = f"### ❌ {code(first.name)}: {prose(summary_of(first))}{count}"
        blocks = [heading, " · ".join(map(code, about)), prose(first.description)]
    causes = causes_of(findings)
    blocks.append(_labelled("What changed", shortened(causes, ELSEWHERE)))
    told = findings[:MAX_STATEMENTS] if causes else findings
    for finding in told:
        at = finding.at if finding.at != first.at and not finding.causes else None
        summary = prose(capitalised(finding.summary)) + (
            f" ({code(run.place(at))})." if at else "."
        )
        if is_story:
            blocks.append(
                f"**{'What that does' if finding is findings[0] else 'It also means'}:** {summary}"
            )
        elif at or len(findings) > 1:
            blocks.append(summary)
        blocks += [*_tables(finding), _notes(finding), _labelled("Why it matters", [finding.risk])]
    blocks += [more(len(findings) - len(told), ELSEWHERE)] if told != findings else []
    blocks.append(_labelled("To fix it", shortened(fixes_of(findings), ELSEWHERE)))
    if any(map(is_acceptable, outcomes)):
        accept = f"Run `{ACCEPT_COMMAND}`, and commit {rewritten(run, first)}."
        blocks.append(f"**To accept it as it is:** {accept}")
    return joined(*blocks, mermaid(run, first) if with_picture else "")


def capitalised(summary: str) -> str:
    """A summary may begin with a user's word, whose case matters."""
    is_ours = summary.startswith(("the ", "a ", "no "))
    return summary[0].upper() + summary[1:] if is_ours else summary


def _labelled(label: str, sentences: list[str]) -> str:
    if len(sentences) > 1:
        return "\n".join([f"**{label}:**", "", *(f"- {prose(text)}" for text in sentences)])
    return f"**{label}:** {prose(sentences[0])}" if any(sentences) else ""


def _tables(finding: Finding) -> list[str]:
    tables = []
    for mark in () if finding.is_brief else SIGNS:
        groups = by_reason([node for node in finding.offenders if node.mark == mark])
        rows = [row("Which" if finding.risk else _COLUMNS[mark], "Why"), row("---", "---")]
        for reason, names in groups[:MAX_ROWS]:
            listed = some_of([code(name, MAX_NAME) for name in names], MAX_NAMES)
            why = re.sub(_VERB, "it " if len(names) == 1 else "each ", reason)
            why = why.replace("each has no ", "none has ").replace(", but it ", ", but ")
            rows.append(row(listed, prose(why)))
        hidden = sum(len(names) for _, names in groups[MAX_ROWS:])
        rows += [row(f"{hidden:,} more", ELSEWHERE)] if hidden else []
        tables += ["\n".join(rows)] if groups else []
    return tables


def _notes(finding: Finding) -> str:
    notes = [note for note in finding.notes if not note.endswith(ACCEPT_COMMAND)]
    if finding.rule in ("error", SHARED_CAUSE) or any("\n" in note for note in notes):
        lines = [line for note in notes for line in lines_of(note)]
        return diff_block(lines, language="text")  # a tool's output, or YAML to copy
    return joined(*("- " * note.startswith(" ") + prose(note) for note in notes))
