"""Findings as plain text."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence

from pytest_selectors.errors import Location
from pytest_selectors.model.findings import Finding, Offender, Outcome
from pytest_selectors.report.text import SIGNS, clip, lines_of, one_line, printable

SUMMARY_WIDTH = 200
NAME_WIDTH = 48  # a longer name does not push every other reason aside
LONG_REASON = 100
MAX_NAMES = 10  # under one cause
MAX_ROWS = 20  # for one mark, so that a flood of one does not hide another
VERBOSE_HINT = "-v lists all"


def failure_text(outcome: Outcome, verbose: bool) -> str:
    """A failed check. The first line stands alone: it becomes the JUnit message."""
    name = clip(printable(outcome.name), 100)
    first = f"{printable(str(outcome.blamed or outcome.at))}: {name}: {summary_of(outcome)}"
    return "\n".join(paragraphs([[first], indented(failure_lines(outcome, verbose))]))


def findings_text(findings: Sequence[Finding], verbose: bool) -> str:
    """Findings that belong to no check, each under its own `file:line: summary`."""
    blocks = []
    for finding in findings:
        details = detail_lines(finding.offenders, finding.notes, verbose)
        blocks.append([_heading(finding, finding.at, str), *indented(details)])
    return "\n".join(paragraphs(blocks))


def summary_of(outcome: Outcome) -> str:
    """All of a check's findings, in a phrase."""
    summaries = dict.fromkeys(one_line(finding.summary) for finding in outcome.findings)
    return clip("; ".join(summaries), SUMMARY_WIDTH) or "passed"


def failure_lines(
    outcome: Outcome,
    verbose: bool,
    place: Callable[[Location], str] = str,
    hint: str = VERBOSE_HINT,
) -> list[str]:
    """All that stands under a failure's first line. `hint` says where to see what is cut."""
    blocks = [lines_of(outcome.description)]
    for finding in outcome.findings:
        lines = detail_lines(finding.offenders, finding.notes, verbose, hint)
        elsewhere = finding.at if finding.at not in (outcome.at, outcome.blamed) else None
        is_said = len(outcome.findings) == 1 and one_line(finding.summary) == summary_of(outcome)
        if elsewhere or not is_said:
            lines.insert(0, _heading(finding, elsewhere, place))
        blocks.append(lines)
    return paragraphs(blocks)


def detail_lines(
    offenders: Sequence[Offender], notes: Sequence[str], verbose: bool, hint: str = VERBOSE_HINT
) -> list[str]:
    """Nodes beside their reasons, then those that share one under it, then the notes."""
    rows: list[tuple[str, str]] = []
    groups: list[list[str]] = []
    left_out: list[str] = []
    for mark, sign in SIGNS.items():
        marked = [offender for offender in offenders if offender.mark == mark]
        room = len(marked) if verbose else MAX_ROWS
        hidden = 0
        for reason, names in _by_reason(marked):
            if not room:
                hidden += len(names)
                continue
            shown = names if verbose else names[: min(room, MAX_NAMES)]
            room -= len(shown)
            labels = [f"{sign} {printable(name)}" for name in shown]
            if len(shown) < len(names):
                labels.append(f"  ... and {len(names) - len(shown):,} more ({hint})")
            if reason and len(names) > 1:
                groups.append([f"{len(names):,} nodes, each: {one_line(reason)}", *labels])
            else:
                rows += [(label, one_line(reason)) for label in labels]
        if hidden:
            left_out.append(f"... and {hidden:,} more marked {sign}, for other reasons ({hint})")
    note_lines = [line for note in notes for line in lines_of(note)]
    return paragraphs([_aligned(*_without_shared_start(rows)), *groups, left_out, note_lines])


def _by_reason(offenders: list[Offender]) -> list[tuple[str, list[str]]]:
    """Each reason with its nodes' names. The one that explains most comes first."""
    names_of_reason: dict[str, list[str]] = {}
    for offender in offenders:
        names_of_reason.setdefault(offender.reason, []).append(offender.name)
    return sorted(names_of_reason.items(), key=lambda item: len(item[1]), reverse=True)


def _without_shared_start(rows: list[tuple[str, str]]) -> tuple[list[tuple[str, str]], str]:
    """Long reasons lose the clauses that all of them start with, which are then said once."""
    reasons = [reason for _, reason in rows]
    if len(rows) < 2 or max(map(len, reasons)) <= LONG_REASON:
        return rows, ""
    shared = re.match(r".*(?:[:;] |, but )", os.path.commonprefix(reasons))  # noqa: RUF071
    if not shared:
        return rows, ""
    return [(label, reason[shared.end() :]) for label, reason in rows], shared[0].rstrip()


def _aligned(rows: list[tuple[str, str]], shared: str) -> list[str]:
    width = 0
    for label, reason in rows:
        if reason and len(label) <= NAME_WIDTH:
            width = max(width, len(label))
    heading = [f"Each of these: {shared}"] if shared else []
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


def _heading(finding: Finding, at: Location | None, place: Callable[[Location], str]) -> str:
    summary = one_line(finding.summary)
    return f"{printable(place(at))}: {summary}" if at else summary
