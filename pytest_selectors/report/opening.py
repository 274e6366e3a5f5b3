"""The first lines of the Markdown report: what a change does, and how to accept it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_selectors.model.findings import ACCEPT_COMMAND, Move, News, Outcome
from pytest_selectors.report.markup import code, joined
from pytest_selectors.report.record import RunRecord
from pytest_selectors.report.terminal import summary_of
from pytest_selectors.report.text import some_of

MAX_LINES = 12
MAX_NAME = 80
_LISTED_RULES = ("exactly", "locked")


def opening(run: RunRecord) -> str:
    every_news = [outcome.news for outcome in run.outcomes if outcome.news]
    lines = [line for news in every_news for line in _of_news(news)]
    for outcome in run.failures if every_news else ():
        if outcome.name.startswith("rule[") and outcome.name != "rule[built]":  # which is news
            place = run.place(outcome.blamed or outcome.at)
            lines.insert(0, f"**Now failing:** {code(summary_of(outcome))}, at {code(place)}.")
    for outcome in () if every_news else run.failures:
        lines += _of_written_check(outcome)
    if len(lines) > MAX_LINES:
        lines[MAX_LINES - 1 :] = [f"There are {len(lines) - MAX_LINES + 1:,} more changes."]

    since = f", since {every_news[0].since}" if every_news else ""
    if lines:
        what = joined(f"**What this change does{since}:**", "\n".join(f"- {x}" for x in lines))
    else:
        what = f"No model has joined or left a job or selector{since}." if every_news else ""
    return joined(what, _what_to_do(run, has_changes=bool(lines)))


def _what_to_do(run: RunRecord, has_changes: bool) -> str:
    acceptable = 0
    for outcome in run.failures:
        notes = [note for finding in outcome.findings for note in finding.notes]
        acceptable += any(note.endswith(ACCEPT_COMMAND) for note in notes)
    if not acceptable:
        return (
            "None of this breaks a rule, so there is nothing to do."
            if has_changes and run.verdict == "passed"
            else ""
        )
    sentence = (
        "Each failure below says where to look. If it is no mistake, run "
        f"{code(ACCEPT_COMMAND)} and commit the files that it rewrites, which record the change."
    )
    others = len(run.failures) - acceptable
    return f"{sentence} That leaves {others:,} of the failures to fix." if others else sentence


def _of_news(news: News) -> Iterator[str]:
    """The most serious first."""
    if news.unbuilt:
        yield f"**Not kept up to date, being {news.nowhere}:** {_names(news.unbuilt)}."
    for item, happening, details in news.subjects:
        subject = _subjects([item])
        yield f"{subject[0].upper()}{subject[1:]} {happening.format(*map(code, details))}."
    yield from map(_of_move, news.moves)


def _of_move(move: Move) -> str:
    names, s = _names(move.names), "s" * (len(move.names) == 1)
    left, entered = _subjects(move.left), _subjects(move.entered)
    if move.are_deleted:
        return f"Deleted: {names}."
    if move.are_new:
        return f"New: {names}, which join{s} {entered or 'no job or selector'}."
    if left and entered:
        return f"{names} move{s} from {left} to {entered}."
    return f"{names} leave{s} {left}." if left else f"{names} join{s} {entered}."


def _of_written_check(outcome: Outcome) -> Iterator[str]:
    for finding in outcome.findings:
        for mark, verb in ("unexpected", "join"), ("missing", "leave"):
            names = [node.name for node in finding.offenders if node.mark == mark]
            if names and finding.rule in _LISTED_RULES:
                yield f"{_names(names)} {verb}{'s' * (len(names) == 1)} {code(outcome.name)}."


def _names(names: Sequence[str]) -> str:
    return some_of([code(name, MAX_NAME) for name in names])


def _subjects(items: Sequence[str]) -> str:
    """From pytest's names for them, such as job[nightly]."""
    by_noun: dict[str, list[str]] = {}
    for item in items:
        noun, _, name = item.removesuffix("]").partition("[")
        by_noun.setdefault(noun, []).append(name)
    phrases = [f"the {noun}{'s' * (len(n) > 1)} {_names(n)}" for noun, n in by_noun.items()]
    return ", and ".join(phrases)
