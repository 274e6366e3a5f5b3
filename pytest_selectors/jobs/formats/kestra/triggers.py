"""When a Kestra trigger fires: on its cron, or after a flow that has one."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pytest_selectors.jobs import cron
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.schedules import of_cron
from pytest_selectors.jobs.formats.common.values import (
    all_text,
    identity,
    is_true,
    listed,
    text,
    texts,
)
from pytest_selectors.jobs.formats.common.yaml_format import documents_nearby
from pytest_selectors.jobs.formats.kestra.tasks import with_defaults
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.support.yamlfile import Yaml

_KEYS = """
    id type description labels disabled inputs conditions when cron timezone withSeconds backfill
    recoverMissedSchedules lateMaximumDelay allowConcurrent workerGroup logLevel logToFile
    failOnTriggerError stopAfter preconditions dependsOn states
""".split()
_CALENDAR = re.compile(
    r"(DayWeek|DayWeekInMonth|Weekend|PublicHoliday|TimeBetween|Not|Or)(Condition)?"
)
_PICKS_FLOW = re.compile(r"Execution(Flow|Namespace|Status)(Condition)?")


def of(flow: Yaml) -> dict[str, Yaml]:
    written = listed(flow.get("triggers"))
    return {text(trigger.get("id")): with_defaults(trigger, flow) for trigger in written}


def schedules(flow: Yaml, trigger: Yaml, seen: set[str] | None = None) -> list[Schedule]:
    """Each flow upstream is looked at once, as a trigger may follow a whole namespace."""
    seen = seen or {identity(flow)}
    is_on = not is_true(trigger.get("disabled")) and not is_true(flow.get("disabled"))
    found = []
    line, zone = text(trigger.get("cron")), text(trigger.get("timezone")) or "UTC"
    for schedule in of_cron(line, zone, cron.CronStyle.SECONDS_FIRST):
        if trigger.get("conditions") or trigger.get("when"):  # which thin it out
            schedule = replace(schedule, times=())
        found.append(replace(schedule, is_on=is_on))
    waits_for_several = len(set(_values(trigger, "flowId"))) > 1
    for earlier in _upstream_flows(flow, trigger):
        name = text(earlier.get("id"))
        if identity(earlier) in seen:
            continue
        seen.add(identity(earlier))
        for other in of(earlier).values():
            for schedule in schedules(earlier, other, seen):
                times = () if waits_for_several else schedule.times
                doubt = schedule.condition
                if _doubt(other):
                    doubt = f"the trigger {text(other.get('id'))} of {name} fires"
                if schedule.is_on:
                    found.append(Schedule(f"after {name}", is_on, doubt, times, started_by=name))
    return list(dict.fromkeys(found))


def gate(flow: Yaml, trigger: Yaml, context: JobContext) -> JobContext:
    context = gates.switch(trigger.get("disabled"), context)
    has_cron = any(other.get("cron") for other in of(flow).values())
    is_beside_cron = has_cron and not trigger.get("cron") and not context.reading.schedule
    if is_beside_cron or _doubt(trigger):
        words = f"the trigger {text(trigger.get('id'))} fires"
        context = gates.doubt(trigger, context, words)
    return context


def _doubt(trigger: Yaml) -> bool:
    """Whether a trigger may not fire although its time has come, or its flow has succeeded."""
    if not (trigger.get("cron") or _values(trigger, "flowId") or _is_flow_trigger(trigger)):
        return False
    if trigger.fields().keys() - _KEYS or "SUCCESS" in texts(trigger.get("stopAfter")):
        return True
    kinds = [kind.rpartition(".")[2] for kind in _values(trigger, "type")[1:]]
    tests = " ".join(all_text(trigger.get(key)) for key in ("conditions", "when", "preconditions"))
    if "{{" in tests + all_text(trigger.get("dependsOn")):
        return True
    if trigger.get("cron"):
        return not all(map(_CALENDAR.fullmatch, kinds))
    if _values(trigger, "labels") or _values(trigger, "where") or _values(trigger, "notIn"):
        return True
    states = _values(trigger, "states") + _values(trigger, "in")
    return not all(map(_PICKS_FLOW.fullmatch, kinds)) or bool(states and "SUCCESS" not in states)


def _upstream_flows(flow: Yaml, trigger: Yaml) -> list[Yaml]:
    ids, namespaces = _values(trigger, "flowId"), _values(trigger, "namespace")
    is_by_prefix = "true" in _values(trigger, "prefix") or "PREFIX" in _values(
        trigger, "comparison"
    )
    if not ids and not (namespaces and _is_flow_trigger(trigger)):
        return []
    found = []
    for other in documents_nearby(flow.file, "triggers"):
        namespace = text(other.get("namespace"))
        is_within = is_by_prefix and namespace.startswith(tuple(namespaces))
        if namespaces and namespace not in namespaces and not is_within:
            continue
        if not ids or text(other.get("id")) in ids:
            found.append(other)
    return found


def _is_flow_trigger(trigger: Yaml) -> bool:
    return text(trigger.get("type")).endswith(".Flow")


def _values(trigger: Yaml, key: str) -> list[str]:
    """What stands under a key at any depth, other than in the trigger's inputs and own labels."""
    found = [text(trigger.get("type"))] if key == "type" else []
    for keys, value in trigger.walk():
        if key in keys and value.is_scalar and keys[0] not in ("inputs", "labels", "type"):
            found.append(value.text)
    return found
