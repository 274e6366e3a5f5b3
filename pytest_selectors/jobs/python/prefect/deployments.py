"""Prefect's deployments: when each runs a flow, and with which parameters and variables."""

from __future__ import annotations

from dataclasses import dataclass, field

from msgspec.structs import replace

from pytest_selectors.jobs.conditions import in_words
from pytest_selectors.jobs.python.evaluator import operations
from pytest_selectors.jobs.python.evaluator.functions import Frame
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
    CallArguments,
    Entries,
    Instance,
    Value,
    alternatives,
    flattened,
    texts_in,
)
from pytest_selectors.jobs.python.libraries import schedules as any_library
from pytest_selectors.jobs.python.options import TaskOptions, label, options_of
from pytest_selectors.jobs.python.prefect import deployment_files, schedules
from pytest_selectors.jobs.python.prefect.deployment_files import DeploymentEntry
from pytest_selectors.jobs.schedule import Schedule, together

_KINDS = ("cron", "interval", "rrule")
_FILTERS = ("filters", "or_filters", "not_filters", "adjustments")
# With any other setting, such as `threshold`, not every event sets a trigger off.
_PLAIN_TRIGGER = frozenset("type name description enabled expect match_related parameters".split())


@dataclass
class FlowStart:
    """One schedule or trigger of a deployment, with the parameters that it adds."""

    schedule: Schedule
    parameters: Value = None


@dataclass
class FlowDeployment:
    """A flow as it is served or deployed."""

    name: str
    starts: list[FlowStart]
    parameters: Value = None
    variables: Value = None  # those of its process
    frames: list[Frame] = field(default_factory=list)  # where its settings are written

    def only_if(self, words: str) -> None:
        for start in self.starts:
            start.schedule = replace(start.schedule, condition=start.schedule.condition or words)


def declared(settings: TaskOptions) -> FlowDeployment:
    """From the arguments of `serve` or `deploy`, or an entry of prefect.yaml."""
    state = settings.state
    starts = schedules_in(settings)
    if "triggers" in settings:
        for trigger in state.items(settings.get("triggers") or ()):
            starts += _of_trigger(options_of(state, trigger))
    for start in starts:
        for key, is_wanted in ("paused", False), ("is_schedule_active", True):
            if key in settings:
                value = state.plain(settings.get(key))
                start.schedule = schedules.only_if(start.schedule, value, is_wanted)
    holder = settings.inner("work_pool") if "work_pool" in settings else settings
    variables = variables_in(holder.inner("job_variables", "infra_overrides"))
    return FlowDeployment(
        label(state, settings.get("name")), starts, settings.get("parameters"), variables
    )


def variables_in(job_variables: TaskOptions) -> Value:
    """`env` is a dict, or is spelled out as `env.NAME`."""
    state = job_variables.state
    dotted = Entries()
    for key, value in job_variables.values.items():
        if key.startswith("env."):
            dotted.slots[key.removeprefix("env.")] = value
    return operations.merged(state, state.table(job_variables.get("env")), dotted)


def schedules_in(settings: TaskOptions) -> list[FlowStart]:
    """A schedule that only some ways through the code have is conditional."""
    state = settings.state
    starts = []
    for key in (*_KINDS, "schedule", "schedules"):
        if key not in settings and (key != "schedules" or not settings.rest):
            continue
        listed = [settings.get(key)]
        if any(isinstance(state.data(one), tuple) for one in alternatives(listed[0])):
            slots = state.ways.each(listed[0], lambda one: state.slots(one or ()))
            listed = list(slots) if isinstance(slots, tuple) else _zipped(state, slots)
        for value in listed:
            if start := _start(state, key, value, settings.values.get("timezone")):
                starts.append(start)
    return starts


def _zipped(state: PythonState, lists: Value) -> list[Value]:
    """For lists that differ by branch, each one's first item as one value, and so on."""
    found: list[Value] = []
    for index in range(max(len(state.slots(one)) for one in alternatives(lists))):
        found.append(operations.item(state, lists, index, None))
    return found


def _start(state: PythonState, key: str, value: Value, zone: Value) -> FlowStart | None:
    variants: list[tuple[Schedule | None, str]] = []
    parameters: list[Value] = []
    before = state.ways.conditions()

    def read() -> Value:
        settings = _settings(state, key, value)
        parameters.append(settings.pop("parameters", None))
        settings.setdefault("timezone", zone)
        words = in_words(frozenset(state.ways.conditions() - before))
        variants.append((_schedule(state, settings), words))
        return None

    state.ways.cases((value,), read)
    running = [(schedule, words) for schedule, words in variants if schedule and schedule.is_on]
    if not running:
        off = [schedule for schedule, _ in variants if schedule]
        return FlowStart(off[0], parameters[0]) if off else None
    schedule, words = running[0]
    if any(other != schedule for other, _ in running):
        texts = dict.fromkeys(other.text for other, _ in running)
        schedule = Schedule(" or ".join(texts), condition=schedule.condition)
    if len(running) < len(variants):
        schedule = replace(schedule, condition=words)
    if any(other is not parameters[0] for other in parameters):
        return FlowStart(schedule, state.unknown("parameters"))
    return FlowStart(schedule, parameters[0])


def _settings(state: PythonState, key: str, value: Value) -> dict[str, Value]:
    """Of a schedule in any of its forms: Cron("..."), a dict, or either inside another."""
    content = state.data(value)
    if content is None or content is ABSENT:
        return {}
    if key in _KINDS:
        return {key: value}
    if not isinstance(content, Instance | Entries):
        return {"interval" if isinstance(content, int | float) else "cron": value}
    kind = getattr(content, "class_name", "").lower().removesuffix("schedule")
    options = options_of(state, value, (kind, "timezone") if kind == "cron" else (kind,))
    settings = {name: options.get(name) for name in options.values}
    if "schedule" in settings:
        return _settings(state, key, settings["schedule"]) | settings
    if options.rest:
        settings.setdefault("active", options.rest)
    if settings.keys().isdisjoint(_KINDS) and (options.rest or kind) and kind != "no":
        settings["cron"] = options.rest or state.unknown("schedule")
    return settings


def _schedule(state: PythonState, settings: dict[str, Value]) -> Schedule | None:
    plain = {}
    for name in (*_KINDS, "timezone", "day_or", "active"):
        value = settings.get(name)
        if isinstance(state.data(value), Instance):
            length = any_library.schedule_of(state, value) if name == "interval" else None
            value = length.times[0].interval if length and length.times else state.unknown(name)
        if value is not None:
            plain[name] = state.plain(value)
    return schedules.schedule_of(plain)


def _of_trigger(trigger: TaskOptions) -> list[FlowStart]:
    """One that follows a deployment has its times. Any other event may never come."""
    state = trigger.state
    schedule = Schedule("on an event", condition="the event of its trigger comes")
    entry = _followed_by(trigger)
    if entry and not entry.written.get("triggers"):
        earlier = [start.schedule for start in declared(entry.settings(state)).starts]
        if not earlier:
            return []
        whole = together([one for one in earlier if one.is_on] or earlier)
        schedule = replace(whole, text=f"after {entry.name}", started_by=entry.name)
    schedule = schedules.only_if(schedule, state.plain(trigger.get("enabled")), is_wanted=True)
    return [FlowStart(schedule, trigger.get("parameters"))]


def _followed_by(trigger: TaskOptions) -> DeploymentEntry | None:
    """The deployment whose every completed run sets a trigger off."""
    root, related = trigger.state.reading.root, trigger.inner("match_related")
    if not root or not trigger.values.keys() <= _PLAIN_TRIGGER:
        return None
    if texts_in(trigger.get("expect")) != ["prefect.flow-run.Completed"]:
        return None
    if related.text("prefect.resource.role") not in ("", "deployment"):
        return None
    name = related.text("prefect.resource.name")
    named = [entry for entry in deployment_files.entries_under(root) if entry.name == name]
    return named[0] if len(named) == 1 else None


def of_clocks(state: PythonState, schedule: Value) -> list[FlowStart]:
    """Prefect 1 keeps the parameters on each clock of a flow's schedule."""
    starts = []
    for one in alternatives(schedule):
        clocks = [one]
        settings = one.settings() if isinstance(one, Instance) else CallArguments()
        if isinstance(one, Instance) and one.class_name == "Schedule":
            inside = flattened(settings.get(0, "clocks"))
            clocks = [clock for clock in inside if "Clock" in getattr(clock, "kind", "")] or clocks
        for clock in clocks:
            found = any_library.schedule_of(state, clock)
            if found and not settings.keywords.keys().isdisjoint(_FILTERS):
                found = replace(found, times=())
            given = clock.arguments.keywords if isinstance(clock, Instance) else {}
            if found:
                starts.append(FlowStart(found, given.get("parameter_defaults")))
    return starts
