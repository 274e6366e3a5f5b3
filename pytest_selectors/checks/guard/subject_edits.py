"""What a change does to a job's or selector's own text, for a failure's cause and for the news."""

from __future__ import annotations

import re

from pytest_selectors.checks.definitions import EXCLUDE
from pytest_selectors.checks.guard.subjects import GuardedSubject, Today
from pytest_selectors.checks.guard.words import Cause, listed, sentence
from pytest_selectors.checks.lint import selector_at
from pytest_selectors.jobs import waits
from pytest_selectors.jobs.cron import from_cron
from pytest_selectors.jobs.schedule import IN_ENVIRONMENT
from pytest_selectors.model.recording import RecordedSubject

LONG_COMMAND = 120  # characters, past which only the words that differ are shown


def edits_of(subject: GuardedSubject, before: RecordedSubject | None, today: Today) -> list[Cause]:
    if before is None:
        return [_of_new(subject, today)]
    found = []
    if (subject.facts.schedule, subject.facts.wait) != (before.schedule, before.wait):
        found.append(of_schedule(subject, before, today))
    # Dagster makes its commands from the nodes, so nobody has edited those.
    is_planned = any(part.call and part.call.shown for part in subject.resolution.parts)
    if subject.differs_from(before) and not is_planned:
        found.append(of_text(subject, before, today))
    return found


def _of_new(subject: GuardedSubject, today: Today) -> Cause:
    words, ids = today.words, subject.resolution.selected
    takes = f"{words.verb(subject.key, ids)} {words.counted(ids) or 'nothing'}"
    if subject.facts.unread:
        takes = "has a command that cannot be read"
    if subject.job:
        takes = f"{when(subject)}, and {takes}"
    place = f" ({words.place(subject.at)})" if today.noun_of(subject.key) != "tag" else ""
    return Cause(subject.at, sentence(f"{words.title(subject.key)} is new{place}. It {takes}"))


def of_gone(key: str, before: RecordedSubject, today: Today) -> str:
    place = f" from `{before.file}`" if before.file else ""
    return f"This change removes {today.words.title(key)}{place}."


def of_schedule(subject: GuardedSubject, before: RecordedSubject, today: Today) -> Cause:
    title, place = today.words.title(subject.key), today.words.place(subject.at)
    if not subject.job:
        now = "now" if subject.facts.schedule else "no longer"
        return Cause(subject.at, sentence(f"{title} ({place}) is {now} the default"))
    written, mark, environment = before.schedule.partition(IN_ENVIRONMENT)
    # With six fields or more, only the job's format could say what they mean.
    old = from_cron(written) if len(written.split()) in (1, 5) else None
    was = f"ran on the schedule `{before.schedule}`" if written else "had no schedule"
    if old and old.times:
        was = f"ran {waits.in_words(old)}{mark}{environment}"
    text = sentence(f"{title} ({place}) now {when(subject)}. Before, it {was}")
    if subject.job.schedule and not subject.is_scheduled:  # whose text may be as it was
        undo = f"Undo what stops it in {place}, such as a pause, a date or an error in its file."
        return Cause(subject.at, text, undo)
    return Cause(subject.at, text, f"Restore the old schedule in {place}.")


def when(job: GuardedSubject) -> str:
    schedule = job.resolution.schedule
    if not schedule:
        return "runs on a merge, with no schedule" if job.runs_on_merge else "has no schedule"
    if not schedule.times:
        is_in_words = re.fullmatch("[a-z ]+", schedule.text)
        starts = f"is started by {schedule.text}" if is_in_words else f"runs on `{schedule.text}`"
        return starts + schedule.where
    return f"runs {waits.in_words(schedule)}{schedule.where}"


def of_text(subject: GuardedSubject, before: RecordedSubject, today: Today) -> Cause:
    now, parts = subject.facts, subject.edited_parts(before)
    at = (parts[0].at if parts else None) or subject.at
    if subject.job:
        verb, what = "runs", "command"
        old = [line for line in before.runs if line not in now.runs]
        new = [line for line in now.runs if line not in before.runs]
    else:
        verb, what = "selects", "definition"
        old, new = [before.definition], [now.definition or "what cannot be read"]
        # A definition includes those that it refers to, so the new term may be in another.
        known = re.split(r"[\s,()\[\]]", before.definition)
        terms = [term for part in parts for term in part.terms if str(term) not in known]
        at = next((term.at for term in terms if term.at), at)
    old_words, new_words = (words_of(" ".join(lines)) for lines in (old, new))
    is_long = not subject.job or (old and new and len(old[0]) > LONG_COMMAND)
    if is_long and set(old_words) != set(new_words):
        verb = "contains"
        old = [word for word in old_words if word not in new_words]
        new = [word for word in new_words if word not in old_words]

    change = f"now {verb} {listed(new)}, in place of {listed(old)}"
    if not (old and new):
        change = f"now also {verb} {listed(new)}" if new else f"no longer {verb} {listed(old)}"
    title, place = today.words.title(subject.key), today.words.place(at)
    owner = None if subject.job else selector_at(at, today.survey)
    if owner not in (None, subject.name):
        title += f" uses the selector `{owner}`, which"
    undo = f"Restore the old {what} in" if old else f"Narrow or remove {listed(new)} in"
    if subject.job and not new:  # a command may also have stopped running
        undo = "Undo the edit that removes that command, or that keeps it from running, in"
    return Cause(at, sentence(f"{title} was edited ({place}). It {change}"), f"{undo} {place}.")


def words_of(text: str) -> list[str]:
    """Those that are plainly excluded say so."""
    taken, _, excluded = text.partition(EXCLUDE) if "(" not in text else (text, "", "")
    words = re.findall(r"[^\s,()]+", taken) + [f"--exclude {word}" for word in excluded.split()]
    return list(dict.fromkeys(words))
