"""The cron lines of job files, and which of a job's schedules a reading is for."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import shown
from pytest_selectors.jobs import cron
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.common.yaml_format import documents_in_repository, root_of
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.placeholder import placeholders, readable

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
    parked = _PARKED.search(Path(shown(file, root_of(file))).as_posix())
    if parked:
        return doubted([schedule], f"its file is in use, though its path says {parked[1]}")
    return [schedule]


def hinted(value: JobYaml) -> list[Schedule]:
    """The crons that stand anywhere in a job, under keys that no reader knows."""
    found = []
    for keys, inner in value.descendants():
        if re.search("(?i)cron|schedule", "".join(keys[-2:])):
            found += [one for one in of_cron(inner.file, inner.text, "") if one.times]
        elif keys[-1:] == ("event",) and inner.text == "cron":
            found.append(Schedule("a cron in the project's settings"))
    return doubted(found, "the cron that it names starts it")


def of_starters(file: str, program: str, name: str) -> list[Schedule]:
    """The crons of other YAML that may start a job by its name, with a command-line program."""
    found = []
    line = re.compile(rf"{program}\b(?:.|\\\n)*(?<![\w-]){re.escape(name)}(?![\w-])")
    for document in documents_in_repository(root_of(file), program):
        if any(line.search(value.text) for _, value in document.descendants()):
            starter = Path(shown(document.file, root_of(file))).as_posix()
            for one in hinted(document):
                text, doubt = f"started by {starter} ({one.text})", f"{starter} starts it"
                found.append(Schedule(text, True, doubt, one.times, starter))
    return found


def doubted(schedules: Iterable[Schedule], words: str) -> list[Schedule]:
    """The schedules, which apply only if these words hold."""
    return [replace(one, condition=one.condition or words) for one in schedules]


def in_environments(schedules: Iterable[Schedule], names: list[str]) -> tuple[Schedule, ...]:
    known = frozenset(filter(None, map(readable, names)))
    return tuple(replace(one, environments=one.environments | known) for one in schedules)


def is_started_by(reading: Reading, schedules: list[Schedule]) -> bool:
    """Whether a reading is for one of these schedules, or is for none in particular."""
    if reading.schedule is None:
        return True
    return readable(reading.schedule.text) in [readable(schedule.text) for schedule in schedules]
