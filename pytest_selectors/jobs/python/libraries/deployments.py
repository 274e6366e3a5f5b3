"""Prefect's deployments: when each runs a flow, and with which parameters."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.python.evaluator.machine import Machine
from pytest_selectors.jobs.python.evaluator.values import Frame, Instance
from pytest_selectors.jobs.python.libraries.base import known_items, label
from pytest_selectors.jobs.python.libraries.schedules import schedule_of
from pytest_selectors.jobs.python.libraries.task_order import objects_in
from pytest_selectors.jobs.schedule import Schedule

FILE_NAMES = ("prefect.yaml", "prefect.yml")


@dataclass
class FlowDeployment:
    """One way in which a flow is started."""

    name: str = ""
    schedule: Schedule | None = None
    parameters: Any = None
    frames: list[Frame] = field(default_factory=list)


def declared(machine: Machine, settings: dict[Any, Any]) -> list[FlowDeployment]:
    """From the arguments of `serve` or `deploy`, or an entry of prefect.yaml. One a schedule."""
    name = label(machine, settings.get("name"))
    is_on = settings.get("paused") is not True and settings.get("is_schedule_active") is not False
    found = []
    for key in ("cron", "interval", "rrule", "schedule", "schedules"):
        for value in _listed(machine, settings.get(key)):
            own = value.attributes if isinstance(value, Instance) else known_items(machine, value)
            if own and not isinstance(value, Instance):
                value = Instance("Schedule", attributes=own)
            schedule = schedule_of(machine, value, is_on and own.get("active") is not False)
            parameters = settings.get("parameters")
            if own.get("parameters") is not None:
                parameters = known_items(machine, parameters) | known_items(
                    machine, own["parameters"]
                )
            if schedule:
                found.append(FlowDeployment(name, schedule, parameters, list(machine.frames)))
    return found or [FlowDeployment(name, None, settings.get("parameters"), list(machine.frames))]


def of_clocks(machine: Machine, schedule: Any) -> list[FlowDeployment]:
    """Prefect 1 keeps the parameters on each clock of a flow's schedule."""
    found = []
    for one in machine.alternatives(schedule):
        clocks = [one]
        if isinstance(one, Instance) and one.class_name == "Schedule":
            clocks = objects_in(one.attributes.get("clocks", one.positional)) or clocks
        for clock in clocks:
            given = clock.attributes if isinstance(clock, Instance) else {}
            found.append(
                FlowDeployment("", schedule_of(machine, clock), given.get("parameter_defaults"))
            )
    return found


def in_files(machine: Machine) -> list[tuple[str, dict[str, Any]]]:
    """Each entry of a prefect.yaml above this file that names one of its functions."""
    found = []
    for folder in machine.file.parents:
        for file in filter(None, (machine.reading.find(folder / name) for name in FILE_NAMES)):
            for document in disk.load_yaml(file):
                for entry in (document.get("deployments") or document).items():
                    start = entry.get("entrypoint")
                    path, _, function = (start.text if start else "").rpartition(":")
                    if path and os.path.normpath(folder / path) == str(machine.file):
                        found.append((function, known_items(machine, machine.boxed(entry.plain()))))
        if folder == (machine.reading.root or folder):
            break
    return found


def _listed(machine: Machine, value: Any) -> list[Any]:
    found: list[Any] = []
    for one in machine.alternatives(value):
        content = machine.alternatives(getattr(one, "content", one))[0]
        found += content if isinstance(content, tuple) else [one]
    return [one for one in found if one is not None]
