"""Prefect's deployments: when each runs a flow, and with which parameters."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from msgspec.structs import replace

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.python.evaluator import operations
from pytest_selectors.jobs.python.evaluator.functions import Frame
from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    Entries,
    Instance,
    Value,
    alternatives,
    flattened,
)
from pytest_selectors.jobs.python.libraries.schedules import schedule_of
from pytest_selectors.jobs.python.options import arguments_in, label
from pytest_selectors.jobs.schedule import Schedule

FILE_NAMES = ("prefect.yaml", "prefect.yml")


@dataclass
class FlowDeployment:
    """One way in which a flow is started."""

    name: str = ""
    schedule: Schedule | None = None
    parameters: Value = None
    frames: list[Frame] = field(default_factory=list)


def declared(evaluator: Evaluator, settings: dict[str, Value]) -> list[FlowDeployment]:
    """From the arguments of `serve` or `deploy`, or an entry of prefect.yaml. One a schedule."""
    state, frames = evaluator.state, list(evaluator.frames)
    name = label(state, settings.get("name"))
    is_on = settings.get("paused") is not True and settings.get("is_schedule_active") is not False
    found = []
    for key in ("cron", "interval", "rrule", "schedule", "schedules"):
        for value in _listed(state, settings.get(key)):
            if isinstance(state.data(value), Entries):
                value = Instance("Schedule", state.ways.birth(), arguments_in(state, value))
            own = value.arguments.keywords if isinstance(value, Instance) else {}
            schedule = schedule_of(state, value)
            parameters = settings.get("parameters")
            if own.get("parameters") is not None:
                tables = state.table(parameters), state.table(own["parameters"])
                parameters = operations.merged(state, *tables)
            if schedule:
                schedule = replace(schedule, is_on=is_on and own.get("active") is not False)
                found.append(FlowDeployment(name, schedule, parameters, frames))
    return found or [FlowDeployment(name, None, settings.get("parameters"), frames)]


def of_clocks(state: PythonState, schedule: Value) -> list[FlowDeployment]:
    """Prefect 1 keeps the parameters on each clock of a flow's schedule."""
    found = []
    for one in alternatives(schedule):
        clocks = [one]
        if isinstance(one, Instance) and one.class_name == "Schedule":
            inside = flattened(one.settings().get(0, "clocks"))
            clocks = [clock for clock in inside if "Clock" in getattr(clock, "kind", "")] or clocks
        for clock in clocks:
            given = clock.arguments.keywords if isinstance(clock, Instance) else {}
            found.append(
                FlowDeployment("", schedule_of(state, clock), given.get("parameter_defaults"))
            )
    return found


def in_files(evaluator: Evaluator) -> list[tuple[str, dict[str, Value]]]:
    """Each entry of a prefect.yaml above this file that names one of its functions."""
    state, found = evaluator.state, []
    for folder in evaluator.top.file.parents:
        for file in filter(None, (state.reading.find(folder / name) for name in FILE_NAMES)):
            for document in disk.load_yaml(file):
                for entry in (document.get("deployments") or document).items():
                    start = entry.get("entrypoint")
                    path, _, function = (start.text if start else "").rpartition(":")
                    if path and os.path.normpath(folder / path) == str(evaluator.top.file):
                        found.append(
                            (function, arguments_in(state, state.boxed(entry.plain())).keywords)
                        )
        if folder == (state.reading.root or folder):
            break
    return found


def _listed(state: PythonState, value: Value) -> list[Value]:
    found: list[Value] = []
    for one in alternatives(value):
        found += state.items(one) if isinstance(state.data(one), tuple) else [one]
    return [one for one in found if one is not None]
