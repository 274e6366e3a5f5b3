"""Prefect's cron, interval and rrule schedules, from the settings of one as plain data."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.cron import from_cron, from_interval
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.placeholder import placeholders, readable

_SECONDS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600, "DAILY": 86400, "WEEKLY": 604800}
_LONGER = ("MONTHLY", "YEARLY")
_WEEKDAYS = ("SU", "MO", "TU", "WE", "TH", "FR", "SA")
_FIRST_DAY = datetime(2020, 1, 1)  # where Prefect starts a rule that has no DTSTART
_FALSE = ("false", "0", "no", "off", "n", "f")


def schedule_of(settings: Mapping[str, object]) -> Schedule | None:
    """None for one that never fires. A value that is not known is text with a placeholder."""
    zone = str(settings.get("timezone") or "UTC")
    if cron := settings.get("cron"):
        schedule = _cron(str(cron), zone, is_either_day=switch(settings.get("day_or", True)))
    elif interval := settings.get("interval"):
        schedule = _interval(interval)
    elif rule := settings.get("rrule"):
        schedule = _rule(str(rule), zone)
    else:
        return None
    if schedule and placeholders(zone):
        schedule = replace(schedule, times=tuple(replace(one, zone="") for one in schedule.times))
    return schedule and only_if(schedule, settings.get("active"), is_wanted=True)


def switch(value: object) -> bool | None:
    """What Prefect takes a setting such as `active` for. None if it is not known."""
    if placeholders(str(value)):
        return None
    return str(value).lower() not in _FALSE


def only_if(schedule: Schedule, value: object, is_wanted: bool) -> Schedule:
    """A schedule that is on only where a switch, if it is given, stands one way."""
    if value is None or switch(value) == is_wanted:
        return schedule
    if switch(value) is not None:
        return replace(schedule, is_on=False)
    words = f"{' and '.join(placeholders(str(value)))} is {'true' if is_wanted else 'false'}"
    return replace(schedule, condition=schedule.condition or words)


def _cron(text: str, zone: str, is_either_day: bool | None) -> Schedule | None:
    if placeholders(text):
        return _unknown(text)
    schedule = from_cron(text, zone)
    if schedule and schedule.times and not is_either_day:
        _, _, day, _, weekday = schedule.times[0].cron.split()
        if "*" not in (day, weekday):  # both must match, which a cron line cannot say
            return replace(schedule, times=())
    return schedule


def _interval(value: object) -> Schedule:
    """Seconds, or a duration such as PT10M or 01:30:00."""
    text = str(value)
    if placeholders(text):
        return _unknown(text)
    seconds = 0.0
    if clock := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text):
        seconds = int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])
    with suppress(msgspec.ValidationError):
        seconds = msgspec.convert(text, timedelta, strict=False).total_seconds()
    return from_interval(seconds, f"every {seconds:.10g} seconds" if seconds else f"every {text}")


def _rule(text: str, zone: str) -> Schedule | None:
    if placeholders(text):
        return _unknown(text)
    with suppress(ValueError, LookupError, TypeError):
        given = json.loads(text)
        text = given["rrule"]
    unknown = Schedule(" ".join(text.split()))
    found = re.fullmatch(r"(?:DTSTART[^:]*:(\d{8}T\d{6})Z? )?(?:RRULE:)?([\w=,;]+)", unknown.text)
    if not found:
        return unknown
    parts = dict(re.findall(r"(\w+)=([^;]+)", found[2].upper()))
    if "COUNT" in parts:  # it ends after those runs
        return None
    try:
        start = datetime.strptime(found[1], "%Y%m%dT%H%M%S") if found[1] else _FIRST_DAY
        if disk.has_passed(datetime.strptime(parts.pop("UNTIL", "29990101")[:8], "%Y%m%d")):
            return None
    except ValueError:
        return unknown
    frequency, step = parts.pop("FREQ", ""), parts.pop("INTERVAL", "1")
    if not parts and frequency in _SECONDS and step.isdigit():
        return from_interval(_SECONDS[frequency] * int(step), unknown.text)
    if step != "1" or frequency not in (*_SECONDS, *_LONGER):
        return unknown
    cron = _as_cron(frequency, parts, start)
    schedule = from_cron(cron, zone) if cron else unknown
    return schedule and replace(schedule, text=unknown.text)


def _as_cron(frequency: str, parts: dict[str, str], start: datetime) -> str:
    """What a rule leaves out comes from its start. Empty if no cron line says the same."""
    seconds = _SECONDS.get(frequency, float("inf"))
    parts.pop("BYSECOND", None)
    minute = parts.pop("BYMINUTE", str(start.minute) if seconds > 60 else "*")
    hour = parts.pop("BYHOUR", str(start.hour) if seconds > 3600 else "*")
    day, weekday = parts.pop("BYMONTHDAY", "*"), parts.pop("BYDAY", "*")
    month = parts.pop("BYMONTH", "*")
    if parts or "*" not in (day, weekday):
        return ""
    for number, name in enumerate(_WEEKDAYS):
        weekday = re.sub(rf"\b{name}\b", str(number), weekday)
    if day == weekday == "*" and frequency == "WEEKLY":
        weekday = start.strftime("%w")
    elif day == weekday == "*" and frequency in _LONGER:
        day = str(start.day)
        if month == "*" and frequency == "YEARLY":
            month = str(start.month)
    return " ".join([minute, hour, day, month, weekday])


def _unknown(text: str) -> Schedule:
    """It may also turn out to be no schedule at all."""
    return Schedule(
        readable(text), condition=f"{' and '.join(placeholders(text))} gives a schedule"
    )
