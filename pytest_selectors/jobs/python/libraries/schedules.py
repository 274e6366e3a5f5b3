"""The ways in which Airflow and Prefect are told when to run."""

from __future__ import annotations

from datetime import timedelta

from msgspec.structs import replace

from pytest_selectors.jobs import cron
from pytest_selectors.jobs.conditions import Conditions, in_words
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    Either,
    Instance,
    Unknown,
    Value,
    alternatives,
    reachable,
)
from pytest_selectors.jobs.python.options import label, options_of
from pytest_selectors.jobs.schedule import Schedule, together
from pytest_selectors.model.placeholder import placeholders

_ASSETS = ("Dataset", "Asset", "AssetAlias", "DatasetAlias")
_LENGTHS = ("timedelta", "relativedelta", "duration")
_NEVER_AGAIN = ("NullTimetable", "OnceTimetable")
_WHEN = ("cron", "interval", "delta", "rrule", "timetable", "schedule")


def schedule_of(state: PythonState, value: Value, zone: str = "") -> Schedule | None:
    """None for what never starts again by itself. One that only some ways have is conditional."""
    ways = ways_to(state, value)
    found = [(_schedule(state, one, zone), conditions) for one, conditions in ways]
    firing = [(schedule, conditions) for schedule, conditions in found if schedule]
    if not firing:
        return None
    schedule = firing[0][0]
    if any(other != schedule for other, _ in firing):
        schedule = Schedule(" or ".join(dict.fromkeys(other.text for other, _ in firing)))
    if len(firing) < len(found):
        return replace(schedule, condition=in_words(firing[0][1]))
    return schedule


def ways_to(state: PythonState, value: Value) -> list[tuple[Value, Conditions]]:
    """Each alternative of a value, with the conditions under which it is that."""
    value = state.ways.narrowed(value)
    if not isinstance(value, Either):
        return [(value, frozenset())]
    found = []
    for answer, arm in (True, value.yes), (False, value.no):
        condition = value.test.condition if answer else value.test.condition.negated()
        with state.ways.assuming({value.test: answer}):
            found += [(one, inner | {condition}) for one, inner in ways_to(state, arm)]
    return found


def assets_in(state: PythonState, value: Value) -> list[str]:
    """The names of those in `outlets`, or in a schedule that has no timetable too."""
    objects = [one for one in reachable(value) if isinstance(one, Instance)]
    if any(one.class_name.endswith("OrTimeSchedule") for one in objects):
        return []
    assets = [one for one in objects if one.class_name in _ASSETS]
    return [label(state, one.arguments.get(0, "uri", "name")) for one in assets]


def zone_of(state: PythonState, value: Value) -> str:
    """The name of a time zone, or of that of a date. Empty if it is not known."""
    value = state.ways.narrowed(value)
    if isinstance(value, Instance):
        is_date = value.class_name == "datetime"
        return zone_of(state, value.arguments.get(None if is_date else 0, "tz", "tzinfo"))
    return str(value) if isinstance(value, str) and not placeholders(value) else ""


def _schedule(state: PythonState, value: Value, zone: str) -> Schedule | None:
    content = state.data(value)
    if content is None:
        return None
    if isinstance(content, int | float):
        return cron.from_interval(content, f"every {content} seconds")
    if isinstance(content, tuple):
        parts = [_schedule(state, alternatives(item)[0], zone) for item in state.items(content)]
        return Schedule(" and ".join(part.text for part in parts if part)) if parts else None
    if isinstance(content, Instance):
        return _of_object(state, content, zone)
    if isinstance(content, Unknown):  # such as `one | other`
        assets = [one for one in reachable(content) if getattr(one, "class_name", "") in _ASSETS]
        if assets:
            return _schedule(state, tuple(assets), zone)
    text = state.text(content)
    return Schedule(text) if placeholders(text) else cron.from_cron(text, zone)


def _of_object(state: PythonState, value: Instance, zone: str) -> Schedule | None:
    name, given = value.class_name, value.arguments
    options = options_of(state, value)
    if name in _NEVER_AGAIN:
        return None
    if name in _ASSETS or value.is_task:
        return Schedule(f"after {label(state, given.get(0, 'uri', 'name', 'dag_id'))}")
    if name in _LENGTHS:
        units = dict(zip(("days", "seconds"), given.positional, strict=False)) | given.keywords
        text = "every " + " ".join(f"{label(state, n)} {unit}" for unit, n in units.items())
        numbers = {unit: n for unit, n in units.items() if isinstance(n, int | float)}
        try:
            seconds = timedelta(**numbers).total_seconds() if numbers == units else 0
        except (TypeError, OverflowError):  # months have no one length
            seconds = 0
        return cron.from_interval(seconds, text)
    zone = zone_of(state, options.get("timezone")) or zone
    inner = [options.get(key) for key in _WHEN if options.values.get(key) is not None]
    if name == "MultipleCronTriggerTimetable":
        parts = [schedule_of(state, one, zone) for one in given.positional]
        return together([part for part in parts if part]) if any(parts) else None
    if name.endswith("OrTimeSchedule"):
        return schedule_of(state, given.get(0, "timetable"), zone) or Schedule(name)
    if value.of or name == "EventsTimetable" or not (inner or given.positional):
        name = value.of.name if value.of else name
        return Schedule(name, condition=f"{name} has another run to come")
    return schedule_of(state, (given.positional or inner)[0], zone)
