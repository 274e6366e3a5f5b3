"""When Dagster's jobs start by themselves: by schedules, sensors and automation conditions."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.jobs.conditions import Condition, Conditions
from pytest_selectors.jobs.cron import from_cron
from pytest_selectors.jobs.load.selectors_importer.answer import (
    DagsterJob,
    DagsterOp,
    DagsterTrigger,
)
from pytest_selectors.jobs.schedule import Schedule, together


class JobStart(Struct, frozen=True):
    """The ops that a job runs when it is started in one way."""

    ops: list[DagsterOp]
    conditions: Conditions = frozenset()
    schedules: tuple[Schedule, ...] = ()


class DagsterSchedules:
    """With `schedules_on`, a schedule or sensor that starts off has been switched on."""

    def __init__(self, jobs: list[DagsterJob], schedules_on: bool) -> None:
        self._jobs = {job.name: job for job in jobs}
        self._schedules_on = schedules_on

    def of_job(self, job: DagsterJob) -> tuple[list[JobStart], Schedule | None]:
        """As the triggers that are on start it. If none is, as the others would."""
        launches = []
        for launch in job.launches:
            if schedule := self._schedule(launch.trigger, (job.name,)):
                launches.append((launch, schedule))
        if not launches:
            return [JobStart(job.by_hand)], None
        running = [(launch, schedule) for launch, schedule in launches if schedule.is_on]
        starts = []
        for launch, schedule in running or launches:
            conditions: Conditions = frozenset()
            if not self._is_sure(launch.trigger, (job.name,)) and (running or len(launches) > 1):
                conditions = frozenset({_asks(launch.trigger)})
            starts.append(JobStart(launch.ops, conditions, (schedule,)))
        return starts, _of_whole_job([schedule for _, schedule in running or launches])

    def _schedule(self, trigger: DagsterTrigger, waiting: tuple[str, ...]) -> Schedule | None:
        """None if it never fires. `waiting` has the jobs that this one would lead to."""
        if trigger.crons:
            found = [from_cron(cron, trigger.zone) for cron in trigger.crons]
        elif trigger.after_jobs:
            found = []
            for name, earlier in self._watched(trigger, waiting):
                if schedule := self._schedule(earlier, (*waiting, name)):
                    found.append(replace(schedule, text=f"after {name}", started_by=name))
        else:
            found = [
                Schedule(f"sensor {trigger.name}" if trigger.name else "automation conditions")
            ]
        schedules = [schedule for schedule in found if schedule]
        if not schedules:
            return None
        schedule = _of_whole_job([one for one in schedules if one.is_on] or schedules)
        if trigger.is_on:
            return schedule
        return replace(schedule, is_on=schedule.is_on and self._schedules_on, starts_off=True)

    def _is_sure(self, trigger: DagsterTrigger, waiting: tuple[str, ...]) -> bool:
        """A sensor that follows other jobs is as sure as all that start those."""
        for name, earlier in self._watched(trigger, waiting):
            schedule = self._schedule(earlier, (*waiting, name))
            if schedule and schedule.is_on and not self._is_sure(earlier, (*waiting, name)):
                return False
        return trigger.is_sure

    def _watched(
        self, trigger: DagsterTrigger, waiting: tuple[str, ...]
    ) -> list[tuple[str, DagsterTrigger]]:
        """The triggers of the jobs that a sensor follows, each with its job's name."""
        found = []
        for name in trigger.after_jobs:
            if name in self._jobs and name not in waiting:
                found += [(name, launch.trigger) for launch in self._jobs[name].launches]
        return found


def _of_whole_job(schedules: list[Schedule]) -> Schedule:
    """A sensor beside a cron line only adds runs, so the job keeps that line's times."""
    schedules = list(dict.fromkeys(schedules))
    timed = [schedule for schedule in schedules if schedule.times]
    whole = together(schedules)
    return replace(whole, times=together(timed).times) if timed else whole


def _asks(trigger: DagsterTrigger) -> Condition:
    if not trigger.name:
        return Condition("an automation condition holds", "automation")
    words = f"the {'schedule' if trigger.crons else 'sensor'} {trigger.name} asks for it"
    return Condition(words, words)
