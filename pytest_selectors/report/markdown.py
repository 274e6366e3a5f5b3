"""The Markdown report, small enough for a pull request's comment."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_selectors.model.findings import ACCEPT_COMMAND, Outcome, PythonTest
from pytest_selectors.report.failures import (
    ELSEWHERE,
    by_cause,
    capitalised,
    is_acceptable,
    section,
)
from pytest_selectors.report.markup import MAX_BYTES, code, fitting, joined, prose, row
from pytest_selectors.report.record import INCOMPLETE, RunRecord, gap_text
from pytest_selectors.report.terminal import causes_of, summary_of
from pytest_selectors.report.text import plural, some_of

MAX_CONTEXTS, MAX_GAPS, MAX_NAMES, MAX_NEWS = 5, 5, 3, 12
MAX_PICTURES = 10  # each is a frame that the reader's browser must lay out
_IN_NEWS = "locked", "built", "gone", "schedule"  # the rules whose findings it has already
_HEADING = "**What this change does:**"
_ICONS = {"passed": "✅", "failed": "❌", "incomplete": "⚠️"}


def render(run: RunRecord) -> str:
    title = f"## {_ICONS[run.verdict]} Selectors: {run.headline}"
    head = joined(title, _gaps(run), _news(run), _unread(run), _what_to_do(run))
    test_rows = [_test_row(test) for test in run.tests]
    tests = _table("### Python tests", ["Test", "Result"], test_rows, MAX_BYTES // 10)
    # Room is kept for the table, which names the failures that get no section.
    groups = by_cause(run.failures)
    sections = (section(run, group, index < MAX_PICTURES) for index, group in enumerate(groups))
    shown = fitting(sections, MAX_BYTES * 2 // 3)
    told = {id(outcome) for group in groups[: len(shown)] for outcome in group}
    contexts = some_of([code(context, 100) for context in run.contexts()], MAX_CONTEXTS)
    room = MAX_BYTES - len(joined(head, *shown, tests, contexts).encode())
    rows = [_check_row(run, outcome) for outcome in run.outcomes if id(outcome) not in told]
    checks = _table("", ["Check", "Result", "Covers"], rows, room)
    if checks:
        title = plural(len(rows), "other check" if shown else "check")
        checks = joined(f"<details><summary>{title}</summary>", checks, contexts, "</details>")
    return joined(head, *shown, checks or contexts, tests) + "\n"


def _gaps(run: RunRecord) -> str:
    if not run.gaps:
        return ""
    lines = [f"> **{INCOMPLETE}**"]
    lines += [f"> - {code(gap_text(gap))}" for gap in run.gaps[:MAX_GAPS]]
    if len(run.gaps) > MAX_GAPS:
        lines.append(f"> - and {len(run.gaps) - MAX_GAPS:,} more ({ELSEWHERE})")
    return "\n".join(lines)


def _news(run: RunRecord) -> str:
    """What the change does, beginning with what has caused a failure."""
    every_news = [outcome.news for outcome in run.outcomes if outcome.news]
    if not every_news:
        moves = [f"- {prose(line)}" for outcome in run.failures for line in _moves(outcome)]
        return joined(_HEADING, "\n".join(moves[:MAX_NEWS])) if moves else ""
    findings = [finding for outcome in run.failures for finding in outcome.findings]
    lines = causes_of(findings)
    for finding in findings:
        names = some_of([code(node.name) for node in finding.offenders], MAX_NAMES)
        if finding.fix and finding.rule not in _IN_NEWS:
            lines.append(": ".join(filter(None, [capitalised(finding.summary), names])) + ".")
    lines = list(dict.fromkeys(lines + [line for news in every_news for line in news.lines]))
    since = " since the lock was written" if every_news[0].is_since_lock else ""
    if not lines:
        return f"No model or test has joined or left a job or selector{since}."
    if len(lines) > MAX_NEWS:
        lines[MAX_NEWS - 1 :] = [f"There are {len(lines) - MAX_NEWS + 1:,} more changes."]
    heading = f"**What has changed{since}:**" if since else _HEADING
    return joined(heading, "\n".join(f"- {prose(line)}" for line in lines))


def _moves(outcome: Outcome) -> Iterator[str]:
    """Of a written check that lists or locks its nodes."""
    nodes = [
        x for one in outcome.findings if one.rule in ("exactly", "locked") for x in one.offenders
    ]
    for mark, verb in ("unexpected", "join"), ("missing", "leave"):
        names = [code(node.name) for node in nodes if node.mark == mark]
        if names:
            yield f"{some_of(names)} {verb}{'s' * (len(names) == 1)} {code(outcome.name)}."


def _unread(run: RunRecord) -> str:
    names = some_of([code(job.name) for job in run.scheduled if job.problem])
    return (
        names and f"The checks cannot read every command of {names}, so review edits there by hand."
    )


def _what_to_do(run: RunRecord) -> str:
    if run.verdict == "passed":
        return "The checks pass, so there is nothing to do."
    acceptable = sum(map(is_acceptable, run.failures))
    if not acceptable:
        return ""
    others = len(run.failures) - acceptable
    return (
        "**What to do:** Fix each failure below that is a mistake. To accept all that remain, run "
        f"`{ACCEPT_COMMAND}` and commit the result."
    ) + f" That leaves {others:,} of the failures to fix." * bool(others)


def _table(title: str, columns: list[str], rows: list[str], room: int) -> str:
    if not rows:
        return ""
    shown = fitting(rows, room)
    table = "\n".join([row(*columns), row(*("---" for _ in columns)), *shown])
    if len(shown) == len(rows):
        return joined(title, table)
    more = plural(len(rows) - len(shown), f"more {columns[0].lower()}")
    return joined(title, table, f"... and {more} ({ELSEWHERE}).")


def _check_row(run: RunRecord, outcome: Outcome) -> str:
    result = "passed"
    if outcome.findings:
        result = f"❌ {prose(summary_of(outcome))}"
    elif outcome.told_under:
        result = "skipped, as a failure above covers it"
    elif outcome.known_gaps:
        result = "passed, apart from cases that were accepted earlier"
    covers = " ".join(rule.value for rule in outcome.rules)
    if outcome.selection:
        covers = f"{code(outcome.selection, 80)} selects {run.tally(outcome) or 'nothing'}"
    if any(job.problem for job in outcome.job_facts):
        covers = f"{code(outcome.selection, 80)} has a command that cannot be read"
        result = "passed, as far as it can be checked" if result == "passed" else result
    return row(code(outcome.name, 80), result, prose(covers))


def _test_row(test: PythonTest) -> str:
    result = f"❌ {code(test.message, 200)}" if test.verdict == "failed" else test.verdict
    return row(code(test.name, 120), result)
