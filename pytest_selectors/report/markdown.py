"""The Markdown report, small enough for a pull request's comment."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_selectors.model.findings import ACCEPT_COMMAND, Outcome, PythonTest
from pytest_selectors.report.lineage import picture
from pytest_selectors.report.markup import MAX_BYTES, code, diff_block, fitting, joined, row
from pytest_selectors.report.mermaid import mermaid
from pytest_selectors.report.opening import opening
from pytest_selectors.report.record import INCOMPLETE, RunRecord, gap_text
from pytest_selectors.report.terminal import failure_lines, summary_of
from pytest_selectors.report.text import plural

MAX_BOXES = 18
MAX_PICTURES = 10  # each is a frame that the reader's browser must lay out
MAX_CONTEXTS = 5
MAX_GAPS = 5
_ICONS = {"passed": "✅", "failed": "❌", "incomplete": "⚠️"}
_ELSEWHERE = "the HTML and JSON reports list all"


def render(run: RunRecord) -> str:
    title = f"## {_ICONS[run.verdict]} Selectors: {run.headline}"
    head = joined(title, _gaps(run), opening(run))
    tests = _table(
        "### Python tests",
        ["Test", "Result"],
        [_test_row(test) for test in run.tests],
        room=MAX_BYTES // 10,
    )
    # Room is kept for the table, which names the failures that get no section.
    sections = fitting(_failures(run), MAX_BYTES * 2 // 3)
    contexts = _contexts(run)
    used = len(joined(head, *sections, tests, contexts).encode())
    rows = [_check_row(run, outcome) for outcome in run.outcomes[len(sections) :]]
    checks = _table("", ["Check", "Result", "Selection", "Selects"], rows, room=MAX_BYTES - used)
    if checks:
        title = plural(len(rows), "other check" if sections else "check")
        checks = joined(f"<details><summary>{title}</summary>", checks, contexts, "</details>")
    return joined(head, *sections, checks or contexts, tests) + "\n"


def _gaps(run: RunRecord) -> str:
    if not run.gaps:
        return ""
    lines = [f"> **{INCOMPLETE}**"]
    lines += [f"> - {code(gap_text(gap))}" for gap in run.gaps[:MAX_GAPS]]
    if len(run.gaps) > MAX_GAPS:
        lines.append(f"> - and {len(run.gaps) - MAX_GAPS:,} more ({_ELSEWHERE})")
    return "\n".join(lines)


def _contexts(run: RunRecord) -> str:
    contexts = run.contexts()
    shown = [code(context, 100) for context in contexts[:MAX_CONTEXTS]]
    if len(contexts) > MAX_CONTEXTS:
        shown.append("...")
    return " · ".join(shown)


def _failures(run: RunRecord) -> Iterator[str]:
    """A section for each failed check, made only as far as they are asked for."""
    for position, outcome in enumerate(run.failures):
        about = filter(None, [run.place(outcome.blamed or outcome.at), outcome.selection])
        lines = failure_lines(outcome, False, run.place, _ELSEWHERE)
        blocks = [
            f"### ❌ {code(outcome.name)}: {code(summary_of(outcome))}",
            " · ".join(map(code, about)),
            diff_block([line for line in lines if not line.endswith(ACCEPT_COMMAND)]),
        ]
        names_a_node = any(node.id for finding in outcome.findings for node in finding.offenders)
        if names_a_node and position < MAX_PICTURES:
            drift = picture(run, outcome, MAX_BOXES)
            legend = "`+` unexpected, `-` missing, `!` read but not built."
            blocks += [mermaid(drift), f"{legend} {drift.caption}".strip()] if drift.edges else []
        yield joined(*blocks)


def _table(title: str, columns: list[str], rows: list[str], room: int) -> str:
    if not rows:
        return ""
    shown = fitting(rows, room)
    table = "\n".join([row(*columns), row(*("---" for _ in columns)), *shown])
    if len(shown) == len(rows):
        return joined(title, table)
    more = plural(len(rows) - len(shown), f"more {columns[0].lower()}")
    return joined(title, table, f"... and {more} ({_ELSEWHERE}).")


def _check_row(run: RunRecord, outcome: Outcome) -> str:
    result = "passed"
    if outcome.findings:
        result = f"❌ {code(summary_of(outcome), 80)}"
    elif outcome.told_under:
        result = f"❌ shown under {code(outcome.told_under, 80)}"
    elif outcome.known_gaps:
        result = "passed, apart from older cases that were accepted"
    name, selection = code(outcome.name, 80), code(outcome.selection, 80)
    if not outcome.selection and outcome.name.startswith("rule[") and outcome.rules:
        selection = outcome.rules[0].value  # what it requires, in our own words
    return row(name, result, selection, code(run.tally(outcome)))


def _test_row(test: PythonTest) -> str:
    result = f"❌ {code(test.message, 200)}" if test.verdict == "failed" else test.verdict
    return row(code(test.name, 120), result)
