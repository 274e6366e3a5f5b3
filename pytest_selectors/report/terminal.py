"""Findings as plain text."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from pytest_selectors.errors import Location
from pytest_selectors.model.findings import UPDATE_HINT, Finding, Offender, Outcome
from pytest_selectors.report.text import SIGNS, clip, lines_of, one_line, printable

SUMMARY_WIDTH = 200
NAME_WIDTH = 48  # a longer name does not push every other reason aside
LONG_REASON = 100
MAX_NAMES = 10  # under one cause
MAX_ROWS = 20  # for one mark, so that a flood of one does not hide another
MAX_STATEMENTS = 8  # causes, effects or fixes of one failure, which may touch every job
VERBOSE_HINT = "-v lists all"
_DITTO = "(the same)"


def failure_text(outcome: Outcome, verbose: bool) -> str:
    """A failed check. The first line stands alone: it becomes the JUnit message."""
    name = clip(printable(outcome.name), 100)
    first = f"{printable(str(outcome.blamed or outcome.at))}: {name}: {summary_of(outcome)}"
    causes = [f"What changed: {one_line(cause)}" for cause in causes_of(outcome.findings)]
    fixes = [f"To fix it: {one_line(fix)}" for fix in fixes_of(outcome.findings)]
    findings = outcome.findings
    if causes and not verbose:
        findings = findings[:MAX_STATEMENTS]
        causes, fixes = (shortened(lines, VERBOSE_HINT) for lines in (causes, fixes))
    blocks = [lines_of(outcome.description), causes]
    for finding in findings:
        notes = [note for note in finding.notes if note != UPDATE_HINT or not fixes]
        notes += [f"Why it matters: {finding.risk}"] if finding.risk else []
        nodes = () if finding.is_brief and not verbose else finding.offenders
        lines = detail_lines(nodes, notes, verbose)
        elsewhere = finding.at if finding.at not in (outcome.at, outcome.blamed) else None
        is_said = len(outcome.findings) == 1 and one_line(finding.summary) == summary_of(outcome)
        if elsewhere or not is_said:
            lines.insert(0, _heading(finding, elsewhere))
        blocks.append(lines)
    if len(findings) < len(outcome.findings):
        blocks.append([more(len(outcome.findings) - len(findings), VERBOSE_HINT)])
    blocks.append([*fixes, UPDATE_HINT] if fixes else [])
    return "\n".join(paragraphs([[first], indented(paragraphs(blocks))]))


def shortened(lines: list[str], hint: str) -> list[str]:
    hidden = len(lines) - MAX_STATEMENTS
    return [*lines[:MAX_STATEMENTS], more(hidden, hint)] if hidden > 0 else lines


def more(count: int, hint: str) -> str:
    return f"... and {count:,} more ({hint})"


def causes_of(findings: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(cause for finding in findings for cause in finding.causes))


def fixes_of(findings: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(finding.fix for finding in findings if finding.fix))


def findings_text(findings: Sequence[Finding], verbose: bool) -> str:
    """Findings that belong to no check, each under its own `file:line: summary`."""
    blocks = []
    for finding in findings:
        details = detail_lines(finding.offenders, finding.notes, verbose)
        blocks.append([_heading(finding, finding.at), *indented(details)])
    return "\n".join(paragraphs(blocks))


def summary_of(outcome: Outcome) -> str:
    """All of a check's findings, in a phrase."""
    summaries = dict.fromkeys(one_line(finding.summary) for finding in outcome.findings)
    return clip("; ".join(summaries), SUMMARY_WIDTH) or "passed"


def detail_lines(offenders: Sequence[Offender], notes: Sequence[str], verbose: bool) -> list[str]:
    """Nodes beside their reasons, and then the notes."""
    rows: list[tuple[str, str]] = []
    for mark, sign in SIGNS.items():
        marked = [offender for offender in offenders if offender.mark == mark]
        room = len(marked) if verbose else MAX_ROWS
        hidden = 0
        for reason, names in by_reason(marked):
            shown = names if verbose else names[: min(room, MAX_NAMES)]
            room -= len(shown)
            for index, name in enumerate(shown):
                why = _DITTO if index and reason else one_line(reason)
                rows.append((f"{sign} {printable(name)}", why))
            if not shown:
                hidden += len(names)
            elif len(shown) < len(names):
                rows.append(("  " + more(len(names) - len(shown), VERBOSE_HINT), ""))
        if hidden:
            rows.append((f"... and {hidden:,} more marked {sign} ({VERBOSE_HINT})", ""))
    note_lines = [line for note in notes for line in lines_of(note)]
    return paragraphs([_aligned(*_without_shared_start(rows)), note_lines])


def by_reason(offenders: list[Offender]) -> list[tuple[str, list[str]]]:
    """Each reason with its nodes' names. The one that explains most comes first."""
    names_of_reason: dict[str, list[str]] = {}
    for offender in offenders:
        names_of_reason.setdefault(offender.reason, []).append(offender.name)
    return sorted(names_of_reason.items(), key=lambda item: len(item[1]), reverse=True)


def _without_shared_start(rows: list[tuple[str, str]]) -> tuple[list[tuple[str, str]], str]:
    """Long reasons lose the clauses that all of them start with, which are then said once."""
    reasons = [reason for _, reason in rows if reason not in ("", _DITTO)]
    if len(reasons) < 2 or max(map(len, reasons)) <= LONG_REASON:
        return rows, ""
    shared = re.match(r".*(?:[:;] |, but )", os.path.commonprefix(reasons))  # noqa: RUF071
    if not shared:
        return rows, ""
    return [(label, reason.removeprefix(shared[0])) for label, reason in rows], shared[0].rstrip()


def _aligned(rows: list[tuple[str, str]], shared: str) -> list[str]:
    width = 0
    for label, reason in rows:
        if reason and len(label) <= NAME_WIDTH:
            width = max(width, len(label))
    heading = [f"Every reason starts: {shared}"] if shared else []
    return heading + [f"{label:{width}}   {reason}".rstrip() for label, reason in rows]


def paragraphs(blocks: Iterable[list[str]]) -> list[str]:
    """The blocks that have lines, with a blank line between them."""
    lines: list[str] = []
    for block in blocks:
        if lines and block:
            lines.append("")
        lines += block
    return lines


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


def _heading(finding: Finding, at: Location | None) -> str:
    summary = one_line(finding.summary)
    return f"{printable(str(at))}: {summary}" if at else summary
