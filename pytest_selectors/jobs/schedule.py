"""When a job starts by itself."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum

from msgspec import Struct

IN_ENVIRONMENT = " in the environment "


class Times(Struct, frozen=True):
    """One rule for when a job starts: a cron line, or else an interval."""

    cron: str = ""  # five fields, as `cron.py` leaves them
    zone: str = ""  # the time zone of `cron`. Empty where the file does not say
    interval: float = 0  # seconds


class Schedule(Struct, frozen=True):
    """A schedule that can fire. One that never could, such as 30 February, is no schedule."""

    text: str  # as it is written, such as a cron line
    is_on: bool = True
    condition: str = ""  # under which it applies, if the file does not decide that
    times: tuple[Times, ...] = ()  # empty if they are not known
    started_by: str = ""  # the job that starts this one, and whose times these are
    starts_off: bool = False  # it is off until someone switches it on in the orchestrator's pages
    # Each may hold the job until someone approves it, which no file shows.
    environments: frozenset[str] = frozenset()

    @property
    def where(self) -> str:
        """Follows its text or its times, in the lock and in messages."""
        return IN_ENVIRONMENT + ", ".join(sorted(self.environments)) if self.environments else ""


class Event(Enum):
    """What starts a job, other than a schedule or a person."""

    MERGE = "a merge"  # a push to a branch, a release or a deployment
    REVIEW = "a pull request"


def together(schedules: Sequence[Schedule]) -> Schedule:
    """Several schedules as one. Its times are known only if all of theirs are."""
    if len(schedules) == 1:
        return schedules[0]
    times: list[Times] = []
    if all(schedule.times for schedule in schedules):
        for schedule in schedules:
            times += schedule.times
    return Schedule(
        text=", ".join(dict.fromkeys(schedule.text for schedule in schedules)),
        is_on=any(schedule.is_on for schedule in schedules),
        condition=schedules[0].condition if all(one.condition for one in schedules) else "",
        started_by=", ".join(dict.fromkeys(one.started_by for one in schedules if one.started_by)),
        times=tuple(dict.fromkeys(times)),
        starts_off=any(schedule.starts_off for schedule in schedules),
        environments=frozenset().union(*(schedule.environments for schedule in schedules)),
    )
