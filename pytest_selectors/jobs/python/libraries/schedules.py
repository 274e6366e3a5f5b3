"""The ways in which Airflow and Prefect are told when to run."""

from __future__ import annotations

from typing import Any

from pytest_selectors.jobs.python.evaluator.machine import Machine
from pytest_selectors.jobs.python.evaluator.values import Instance, Mutable
from pytest_selectors.jobs.python.libraries.base import label
from pytest_selectors.jobs.schedule import Schedule

_ASSETS = ("Dataset", "Asset", "AssetAlias", "DatasetAlias")


def schedule_of(machine: Machine, value: Any, is_on: bool = True) -> Schedule | None:
    """None for what never starts again by itself. Where branches differ, any that has one."""
    texts = [_text(machine, one) for one in machine.alternatives(value)]
    texts = [text for text in dict.fromkeys(texts) if text not in ("", "@once")]
    return Schedule(" or ".join(texts), is_on) if texts else None


def _text(machine: Machine, value: Any) -> str:
    if isinstance(value, Mutable | tuple):
        items = machine.alternatives(machine.compute(lambda: machine.items(value)))[0]
        texts = [_text(machine, item) for item in items] if isinstance(items, tuple) else ["?"]
        return " and ".join(texts)
    if isinstance(value, int | float):
        return f"every {value} seconds"
    if not isinstance(value, Instance):
        return label(machine, value)
    given = value.attributes
    if value.class_name in ("timedelta", "relativedelta", "duration"):
        units = dict(zip(("days", "seconds"), value.positional, strict=False)) | given
        return "every " + " ".join(f"{label(machine, n)} {unit}" for unit, n in units.items())
    for key in ("cron", "interval", "delta", "rrule", "timetable", "schedule", "uri", "name"):
        if key in given or value.positional:
            text = _text(machine, machine.narrowed(given.get(key, (*value.positional, None)[0])))
            return f"after {text}" if value.class_name in _ASSETS else text
    return value.of.name if value.of else value.class_name
