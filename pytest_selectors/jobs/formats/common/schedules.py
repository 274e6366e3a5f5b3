"""The cron lines of job files, and which of a job's schedules a reading is for."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pytest_selectors.jobs import cron
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.placeholder import placeholders, readable


def of_cron(line: str, zone: str, style: cron.CronStyle = cron.CronStyle.UNIX) -> list[Schedule]:
    """Nothing for a line that never fires. The tool may refuse one that cannot be read."""
    schedule = cron.from_cron(line, "" if placeholders(zone) else zone, style)
    if schedule is None:
        return []
    has_two_meanings = re.fullmatch(r"\S+ \S+ \*/\d+ \S+ \S+", schedule.text)
    if schedule.times or has_two_meanings or placeholders(line):
        return [schedule]
    return [replace(schedule, condition="its schedule, which is not understood, fires")]


def is_started_by(reading: Reading, schedules: list[Schedule]) -> bool:
    """Whether a reading is for one of these schedules, or is for none in particular."""
    if reading.schedule is None:
        return True
    return readable(reading.schedule.text) in [readable(schedule.text) for schedule in schedules]
