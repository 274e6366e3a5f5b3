"""The longest wait between the runs of some schedules, and schedules in words."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import cache
from itertools import pairwise, takewhile

from pytest_selectors.jobs.schedule import Schedule, Times
from pytest_selectors.support.cache import digest, get, put

_DAY = 24 * 60  # minutes
# Weekdays and leap years repeat after 28 years, so a fixed span has every wait that can occur.
_START = datetime(2001, 1, 1)
_DAYS_OF_WEEKS, _DAYS_OF_LEAP_YEARS, _DAYS_OF_CALENDAR = 22, 9 * 366, 57 * 366
_WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_UNITS = (("d", "day", 86400), ("h", "hour", 3600), ("m", "minute", 60), ("s", "second", 1))


def longest_wait(schedules: Iterable[Schedule]) -> float | None:
    """In seconds, for those whose times are known together. None if no times are known."""
    return _longest_wait(frozenset(times for schedule in schedules for times in schedule.times))


@cache
def _longest_wait(every: frozenset[Times]) -> float | None:
    # Nothing says when an interval starts, so it shortens no other schedule's wait.
    waits = [times.interval for times in every if times.interval]
    crons = [times for times in every if times.cron]
    if crons:
        waits.append(_longest_between(crons) * 60)
    return min(waits, default=None)


def _longest_between(crons: list[Times]) -> int:
    """In minutes. Days are taken whole, as most of them have the same runs."""
    span = max(map(_span, crons))
    runs_of_day: dict[int, list[tuple[int, ...]]] = defaultdict(list)
    for times in crons:
        minute, hour, days = times.cron.split(maxsplit=2)
        for shift, minutes in _in_utc(_minutes(f"{minute} {hour}"), times.zone).items():
            for day in _days(days, span):
                runs_of_day[day + shift].append(minutes)

    longest, previous = 0, None
    for day in sorted(runs_of_day):
        if not 1 <= day < span - 1:  # the edges lack the runs that other zones shift into them
            continue
        first, last, within = _one_day(tuple(runs_of_day[day]))
        if previous is not None:
            longest = max(longest, within, day * _DAY + first - previous)
        previous = day * _DAY + last
    return longest


def _span(times: Times) -> int:
    _, _, day, month, weekday = times.cron.split()
    if day == month == "*" and not re.search("[#L]", weekday):
        return _DAYS_OF_WEEKS
    return _DAYS_OF_LEAP_YEARS if weekday == "*" and "W" not in day else _DAYS_OF_CALENDAR


@cache
def _one_day(runs: tuple[tuple[int, ...], ...]) -> tuple[int, int, int]:
    """The first run, the last, and the longest wait between any two."""
    minutes = sorted(set[int]().union(*runs))
    return minutes[0], minutes[-1], max((b - a for a, b in pairwise(minutes)), default=0)


@cache
def _minutes(minute_and_hour: str) -> list[int]:
    return [run.hour * 60 + run.minute for run in _runs(f"{minute_and_hour} * * *", 1)]


@cache
def _days(day_month_and_weekday: str, span: int) -> list[int]:
    """Kept between runs, as stepping through the years is slow."""
    key = digest("days of a cron", day_month_and_weekday, span)
    days = get(key, list[int])
    if days is None:
        days = [(run - _START).days for run in _runs(f"0 0 {day_month_and_weekday}", span)]
        put(key, days)
    return days


def _runs(cron: str, days: int) -> Iterable[datetime]:
    from cronsim import CronSim

    end = _START + timedelta(days=days)
    return takewhile(end.__gt__, CronSim(cron, _START - timedelta(seconds=1)))


def _in_utc(minutes: list[int], zone: str) -> dict[int, tuple[int, ...]]:
    """By the day that each falls on, which may be the one before or after."""
    offset = _standard_offset(zone)
    by_shift: dict[int, list[int]] = defaultdict(list)
    for local in minutes:
        shift, minute = divmod(local - offset, _DAY)
        by_shift[shift].append(minute)
    return {shift: tuple(found) for shift, found in by_shift.items()}


def _standard_offset(zone: str) -> int:
    """In minutes, without daylight saving. A zone that is not known counts as UTC."""
    if zone in ("", "UTC"):
        return 0
    from zoneinfo import ZoneInfo

    try:
        winter = datetime.combine(date(2025, 1, 15), _START.time(), ZoneInfo(zone))
    except (KeyError, ValueError, OSError):
        return 0
    offset = (winter.utcoffset() or timedelta()) - (winter.dst() or timedelta())
    return int(offset.total_seconds()) // 60


def short_duration(seconds: float) -> str:
    """As a spec writes it: 1d12h."""
    return "".join(f"{count}{letter}" for count, letter, _ in _in_units(seconds))


def duration_in_words(seconds: float) -> str:
    parts = _in_units(seconds)
    return " ".join(f"{count} {word}{'s' * (count != 1)}" for count, _, word in parts)


def _in_units(seconds: float) -> list[tuple[int, str, str]]:
    left = max(round(seconds), 1)
    parts = []
    for letter, word, size in _UNITS:
        count, left = divmod(left, size)
        if count:
            parts.append((count, letter, word))
    return parts


def in_words(schedule: Schedule) -> str:
    """Such as "hourly at :05, UTC"."""
    if not schedule.times:
        return schedule.text
    words = " and ".join(map(_times_in_words, schedule.times))
    return f"{words}, started by {schedule.started_by}" if schedule.started_by else words


def _times_in_words(times: Times) -> str:
    if times.interval:
        return f"every {duration_in_words(times.interval)}"
    zone = f", {times.zone}" if times.zone else ""
    minute, hour, day, month, weekday = times.cron.split()
    if minute.isdigit() and hour == day == month == weekday == "*":
        return f"hourly at :{minute:0>2}{zone}"
    if minute.isdigit() and hour.isdigit() and month == "*":
        at = f"at {hour:0>2}:{minute:0>2}{zone}"
        if day == weekday == "*":
            return f"daily {at}"
        if day == "*" and weekday.isdigit():
            return f"weekly on {_WEEKDAYS[int(weekday)]} {at}"
        if day.isdigit() and weekday == "*":
            return f"monthly on day {int(day)} {at}"
    from cronsim import CronSim

    explained = CronSim(times.cron, _START).explain()
    return f"{explained[0].lower()}{explained[1:]}{zone}"
