"""What entered and left each selector and job: since a git ref, or under another dbt or target."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec.structs import replace

from pytest_selectors.model.findings import Change, Mark, Offender, OtherSide
from pytest_selectors.report.markup import MAX_BYTES, code, diff_block, fitting, joined
from pytest_selectors.report.terminal import detail_lines, indented, paragraphs
from pytest_selectors.report.text import json_text, plural, printable

FORMAT_VERSION = 1


def render_changes(
    changes: Sequence[Change],
    other: OtherSide,
    form: Literal["text", "markdown", "json"],
    verbose: bool,
) -> str:
    """The comparison, without a final line end. JSON always lists every node; others if verbose."""
    if form == "json":
        return _json(changes, other)
    if form == "markdown":
        return _markdown(changes, other, verbose)
    return _text(changes, other, verbose)


def _text(changes: Sequence[Change], other: OtherSide, verbose: bool) -> str:
    blocks = []
    for change in changes:
        heading = f"{printable(change.name)}: {_summary(change)}"
        blocks.append([heading, *indented(_lines(change, verbose))])
    blocks.append([_title(changes, other, printable)])
    return "\n".join(paragraphs(blocks))


def _markdown(changes: Sequence[Change], other: OtherSide, verbose: bool) -> str:
    sections = []
    for change in changes:
        heading = f"### {code(change.name)}: {_summary(change)}"
        sections.append(joined(heading, diff_block(_lines(change, verbose), bounded=not verbose)))
    if not verbose:
        sections = fitting(sections, MAX_BYTES)
    left_out = len(changes) - len(sections)
    if left_out:
        sections.append(f"... and {plural(left_out, 'more selection')} (`-v` lists all).")
    return joined(f"## {_title(changes, other, code)}", *sections)


def _title(changes: Sequence[Change], other: OtherSide, escape: Callable[[str], str]) -> str:
    if other.kind == "ref":
        what = f"changed since {escape(other.name)}"
    else:
        what = f"would change under {other.kind} {escape(other.name)}"
        if other.own:
            what += f", compared with {escape(other.own)}"
    if not changes:
        return f"No selector or job {what}"
    unresolved = sum(change.status == "unresolved" for change in changes)
    title = f"{plural(len(changes) - unresolved, 'selection')} {what}"
    if unresolved:
        title += f"; {unresolved:,} could not be compared"
    return title


def _summary(change: Change) -> str:
    parts = []
    if change.status == "refused":
        parts.append("refused on one side")
    elif change.status != "changed":
        parts.append(change.status)
    if change.entered:
        parts.append(f"{len(change.entered):,} newly selected")
    if change.left:
        parts.append(f"{len(change.left):,} no longer selected")
    return ", ".join(parts) or "changed"


def _lines(change: Change, verbose: bool) -> list[str]:
    nodes = [_signed(node, "unexpected") for node in change.entered]
    nodes += [_signed(node, "missing") for node in change.left]
    # Many nodes move by one rule, which is said once, below them.
    rules: dict[str, None] = {}
    for node in nodes:
        if node.differing_rule:
            subject = f" for {node.term}" if node.term else ""
            rules[f"What differs{subject}: {node.differing_rule}"] = None
    return detail_lines(nodes, [*rules, *change.notes], verbose)


def _signed(node: Offender, mark: Mark) -> Offender:
    """The node with the sign of the side that it is on, and its term in its reason."""
    reason = node.reason
    if node.term not in reason:
        reason = f"{reason} (term {node.term})".lstrip()
    return replace(node, mark=mark, reason=reason)


def _json(changes: Sequence[Change], other: OtherSide) -> str:
    report = {
        "format_version": FORMAT_VERSION,
        "ref": other.name if other.kind == "ref" else None,
        "against": {"kind": other.kind, "name": other.name, "own": other.own or None},
        "changes": [_json_change(change) for change in changes],
    }
    return json_text(report, indent=2)


def _json_change(change: Change) -> dict[str, object]:
    return {
        "name": change.name,
        "status": change.status,
        "entered": [_json_node(node) for node in change.entered],
        "left": [_json_node(node) for node in change.left],
        "notes": change.notes,
    }


def _json_node(node: Offender) -> dict[str, object]:
    return {
        "id": node.id or None,
        "name": node.name,
        "reason": node.reason,
        "term": node.term or None,
        "differing_rule": node.differing_rule or None,
    }
