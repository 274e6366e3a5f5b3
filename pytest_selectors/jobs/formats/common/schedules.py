"""The cron lines of job files, and which of a job's schedules a reading is for."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import shown
from pytest_selectors.jobs import cron, disk
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.placeholder import placeholders, readable

_IN_ENVIRONMENT = " in the environment "
_PARKED = re.compile(r"(?i)(?:^|[/.])_?(archived?|old|disabled|deprecated|retired|unused)(?:/|$)")


def of_cron(
    file: str | Path, line: str, zone: str, style: cron.CronStyle = cron.CronStyle.UNIX
) -> list[Schedule]:
    """Nothing for a line that never fires. The tool may refuse one that cannot be read."""
    schedule = cron.from_cron(line, "" if placeholders(zone) else zone, style)
    if schedule is None:
        return []
    has_two_meanings = re.fullmatch(r"\S+ \S+ \*/\d+ \S+ \S+", schedule.text)
    if not (schedule.times or has_two_meanings or placeholders(line)):
        return doubted([schedule], "its schedule, which is not understood, fires")
    root = disk.repository_of(Path(file).parent) or Path(file).parent
    if parked := _PARKED.search(Path(shown(file, root)).as_posix()):
        return doubted([schedule], f"its file is in use, though its path says {parked[1]}")
    return [schedule]


def hinted(value: JobYaml) -> list[Schedule]:
    """The crons that stand anywhere in a job, under keys that no reader knows."""
    found = []
    for keys, inner in value.descendants():
        if re.search("(?i)cron|schedule", "".join(keys[-2:])):
            found += [one for one in of_cron(inner.file, inner.text, "") if one.times]
    return doubted(found, "the cron that is written in it starts it")


def doubted(schedules: Iterable[Schedule], words: str) -> list[Schedule]:
    """The schedules, which apply only if these words hold."""
    return [replace(one, condition=one.condition or words) for one in schedules]


def in_environments(schedules: Iterable[Schedule], names: list[str]) -> tuple[Schedule, ...]:
    """No file says if an environment waits for an approval, so the lock is made to name each."""
    listed = ", ".join(sorted(set(filter(None, map(readable, names)))))
    ending = _IN_ENVIRONMENT + listed if listed else ""
    return tuple(replace(one, text=one.text + ending) for one in dict.fromkeys(schedules))


def is_started_by(reading: Reading, schedules: list[Schedule]) -> bool:
    """Whether a reading is for one of these schedules, or is for none in particular."""
    if reading.schedule is None:
        return True
    text = reading.schedule.text.partition(_IN_ENVIRONMENT)[0]
    return readable(text) in [readable(schedule.text) for schedule in schedules]
