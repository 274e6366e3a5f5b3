"""Reads the cron lines, presets and intervals of each tool into schedules."""

from __future__ import annotations

import re
from datetime import datetime
from enum import Enum
from functools import lru_cache

from pytest_selectors.jobs.schedule import Schedule, Times

_PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_NEVER_AGAIN = ("", "@once", "@reboot")
_SECONDS_OF_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION = r"(\d+(?:\.\d+)?) ?([smhdw])"


class CronStyle(Enum):
    """What a line of more than five fields means."""

    UNIX = "five fields, or a sixth for seconds at the end"
    SECONDS_FIRST = "six fields, with seconds at the start"
    QUARTZ = "seconds at the start, Sunday as day 1, and perhaps a year at the end"


def from_cron(text: str, zone: str = "", style: CronStyle = CronStyle.UNIX) -> Schedule | None:
    """None for what never fires. Text that cannot be read is a schedule whose times are unknown."""
    text = " ".join(text.split())
    line = text
    if prefix := re.match(r"(?:CRON_)?TZ=(\S+) ", text):
        zone, line = prefix[1], text[prefix.end() :]
    if line.lower() in _NEVER_AGAIN:
        return None
    if line.startswith("@every ") and (seconds := seconds_in(line.removeprefix("@every "))):
        return from_interval(seconds, text)
    cron = _PRESETS.get(line.lower()) or _five_fields(line, style)
    if not cron or not _is_valid(cron):
        return Schedule(text)
    if not _ever_fires(cron):
        return None
    return Schedule(text, times=(Times(cron, zone),))


def from_interval(seconds: float, text: str) -> Schedule:
    return Schedule(text, times=(Times(interval=seconds),) if seconds > 0 else ())


def seconds_in(duration: str) -> float | None:
    """The length of a duration such as 15m or 1h30m, or None if it is not one."""
    if not re.fullmatch(f"(?:{_DURATION} ?)+", duration):
        return None
    parts = re.findall(_DURATION, duration)
    return sum(float(number) * _SECONDS_OF_UNIT[unit] for number, unit in parts)


def _five_fields(line: str, style: CronStyle) -> str:
    """The line without its seconds and year, or nothing if tools would differ on its meaning."""
    fields = line.upper().replace("?", "*").split()
    if style is CronStyle.QUARTZ and fields[6:] == ["*"]:
        fields.pop()
    if len(fields) == 6:
        fields.pop(5 if style is CronStyle.UNIX else 0)
    if len(fields) != 5:
        return ""
    minute, hour, day, month, weekday = fields
    if style is CronStyle.QUARTZ:
        weekday = re.sub(r"(?<![#/\d])\d", lambda digit: str(int(digit[0]) - 1), weekday)
    weekday = re.sub(r"(?<!SUN)(?<!0)-(SUN|0)\b", "-7", weekday)
    # With both kinds of day given, some tools take either and some want both, if one has a star.
    if "*" not in (day, weekday) and "*" in (day[0], weekday[0]):
        return ""
    return " ".join([minute, hour, day, month, weekday])


def _is_valid(cron: str) -> bool:
    minute, hour, day, month, weekday = cron.split()
    # The library refuses 30 February as it does a malformed line, so the two are tried apart.
    return _ever_fires(f"{minute} {hour} {day} * {weekday}") and _ever_fires(f"0 0 1 {month} *")


@lru_cache(maxsize=1024)
def _ever_fires(cron: str) -> bool:
    from cronsim import CronSim, CronSimError

    try:
        return next(CronSim(cron, datetime(2000, 1, 1)), None) is not None
    except CronSimError:
        return False
