"""When a Kestra trigger fires: on its cron, or after a flow that has one."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pytest_selectors.jobs import cron
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.schedules import of_cron
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.common.yaml_format import documents_nearby
from pytest_selectors.jobs.formats.kestra.tasks import with_defaults
from pytest_selectors.jobs.schedule import Schedule

_KEYS = """
    id type description labels disabled inputs conditions when cron timezone withSeconds backfill
    recoverMissedSchedules lateMaximumDelay allowConcurrent workerGroup logLevel logToFile
    failOnTriggerError stopAfter preconditions dependsOn states
""".split()
_TESTS = ("conditions", "when", "preconditions", "dependsOn")
_CALENDAR = re.compile(r".*\.(DayWeek(InMonth)?|Weekend|PublicHoliday|Not|Or)(Condition)?")
_PICKS_FLOW = re.compile(r".*\.Execution(Flow|Namespace|Status)(Condition)?")


def of(flow: JobYaml) -> dict[str, JobYaml]:
    return {one["id"].text: with_defaults(one, flow) for one in flow["triggers"].listed}


def schedules(flow: JobYaml, trigger: JobYaml, seen: set[str] | None = None) -> list[Schedule]:
    """Each flow upstream is looked at once, as a trigger may follow a whole namespace."""
    seen = seen or {flow.id}
    is_on = not trigger["disabled"].is_true and not flow["disabled"].is_true
    found = []
    line, zone = trigger["cron"].text, trigger["timezone"].text or "UTC"
    for schedule in of_cron(flow.file, line, zone, cron.CronStyle.SECONDS_FIRST):
        times = () if trigger.first_of(*_TESTS) else schedule.times  # which thin it out
        found.append(replace(schedule, is_on=is_on, times=times))
    waits_for_several = len(set(_values(trigger, "flowId"))) > 1
    for earlier in _upstream_flows(flow, trigger):
        if earlier.id in seen:
            continue
        seen.add(earlier.id)
        name = earlier["id"].text
        for other_id, other in of(earlier).items():
            doubt = f"the trigger {other_id} of {name} fires" if _may_not_fire(other) else ""
            for one in schedules(earlier, other, seen):
                times = () if waits_for_several else one.times
                after = Schedule(f"after {name}", is_on, doubt or one.condition, times, name)
                if one.is_on:
                    found.append(after)
    return list(dict.fromkeys(found))


def gate(flow: JobYaml, trigger: JobYaml, context: JobContext) -> JobContext:
    context = gates.switch(trigger["disabled"], context)
    has_cron = any(other["cron"] for other in of(flow).values())
    is_beside_cron = has_cron and not trigger["cron"] and not context.reading.schedule
    if is_beside_cron or _may_not_fire(trigger):
        return gates.doubt(trigger, context, f"the trigger {trigger['id'].text} fires")
    return context


def _may_not_fire(trigger: JobYaml) -> bool:
    """Although its time has come, or its flow has succeeded."""
    if not (trigger["cron"] or _follows_flows(trigger)):
        return False
    if trigger.by_key.keys() - _KEYS or "SUCCESS" in trigger["stopAfter"].texts:
        return True
    if any("{{" in trigger[key].all_text for key in _TESTS):
        return True
    if trigger["cron"]:
        return not all(map(_CALENDAR.fullmatch, _values(trigger, "type")))
    states = _values(trigger, "states", "in") + trigger["states"].texts
    if _values(trigger, "labels", "where", "notIn") or (states and "SUCCESS" not in states):
        return True
    return not all(map(_PICKS_FLOW.fullmatch, _values(trigger, "type")))


def _upstream_flows(flow: JobYaml, trigger: JobYaml) -> list[JobYaml]:
    ids, namespaces = _values(trigger, "flowId"), _values(trigger, "namespace")
    if not _follows_flows(trigger) or not (ids or namespaces):
        return []
    is_by_prefix = {"true", "PREFIX"}.intersection(_values(trigger, "prefix", "comparison"))
    found = []
    for other in documents_nearby(flow.file, "triggers"):
        namespace = other["namespace"].text
        is_within = is_by_prefix and namespace.startswith(tuple(namespaces))
        is_in_namespace = not namespaces or namespace in namespaces or is_within
        if is_in_namespace and (not ids or other["id"].text in ids):
            found.append(other)
    return found


def _follows_flows(trigger: JobYaml) -> bool:
    return trigger["type"].text.endswith(".Flow") or bool(_values(trigger, "flowId"))


def _values(trigger: JobYaml, *wanted: str) -> list[str]:
    """What stands under these keys, at any depth of a trigger's tests."""
    found = []
    for keys, value in trigger.descendants():
        if value.is_scalar and keys and keys[0] in _TESTS and set(keys).intersection(wanted):
            found.append(value.text)
    return found
