"""Any other YAML with `command`, `commands` or `script` under a key."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import shown
from pytest_selectors.jobs import cron
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats import compose
from pytest_selectors.jobs.formats.common import gates, steps
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import is_started_by, of_cron
from pytest_selectors.jobs.formats.common.steps import OFF_KEY, ON_KEY, StepWalker, holds_commands
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import (
    all_text,
    fields,
    is_false,
    is_true,
    listed,
    text,
)
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat, root_of
from pytest_selectors.jobs.schedule import Event, Schedule
from pytest_selectors.jobs.signs import mentions_call, passages
from pytest_selectors.support.yamlfile import Yaml

# The values that lead from a document down to one inside it, each with its key.
Route = tuple[tuple[str, Yaml], ...]

_PART_OF_JOB = """
    run steps step parallel containers container spec template env environment env_vars cmds cmd
    inputs with config phases attributes
""".split()
_PART_OF_JOB += ["", *steps.SCRIPT_KEYS, *steps.PROGRAM_KEYS]
_SCHEDULE_KEY = re.compile(r"(?i)(cron_?)?schedules?(_?(interval|expression))?|cron(tab)?|interval")
_NO_SCHEDULE = re.compile(r"(?i)none|null|manual\w*|never|off|false|no|disabled|on.?demand")
_ZONE_KEY = re.compile(r"(?i)time_?zone|tz")
_MODELLED_KEYS = (_SCHEDULE_KEY, _ZONE_KEY, ON_KEY, OFF_KEY)
_SELECTING_KEY = re.compile(r"(?i)(\w+[_-])?(target|select|selector|exclude|vars|flags|refresh)")
_STARTS_OFF = "is_paused_upon_creation"
_EVENT_OF_KEY = {"branches": Event.MERGE, "tags": Event.MERGE, "pull-requests": Event.REVIEW}
_HARMLESS = """
    dbtVersion version owner owners retries retry retry_delay timeout max-time targetName start_date
    catchup default_args max_active_runs tasks options image build container_name hostname ports
    expose networks network_mode links restart user platform tty stdin_open healthcheck logging
    secrets pull_policy extra_hosts mem_limit cpus waitFor secretEnv availableSecrets serviceAccount
    logsBucket allowFailure images caches services size deployment oidc clone runs-on runtime plan
    region repo buildCommand runtime-versions on-failure
""".split()
_HARMLESS += [_STARTS_OFF, *_PART_OF_JOB, *steps.NAME_KEYS, *steps.FOLDER_KEYS]
_HARMLESS += steps.VARIABLE_KEYS + steps.VARIABLE_FILE_KEYS + steps.CONDITION_KEYS


class OtherYaml(YamlFormat):
    """YAML of no known format. A job is the nearest key above a command."""

    noun = "key"
    marks = (b"ommand", b"script", b"args:", b"bash:")

    def fits(self) -> bool:
        return True

    def names(self) -> list[str]:
        found: list[str] = []
        for route in self._command_routes():
            for key, value in route:
                found += [key, *_own_names(value)]
        return list(dict.fromkeys(filter(None, found)))

    def jobs(self) -> list[Declared]:
        found: dict[str | None, Declared] = {}
        for route in self._command_routes():
            name, line = _job_of(route)
            job = found.setdefault(name, Declared(name, line))
            schedules = tuple(dict.fromkeys([*job.schedules, *_schedules(route)]))
            found[name] = Declared(name, job.line, schedules, job.events | _events(route))
        return [found[None]] if None in found else list(found.values())

    def is_fragment(self, name: str | None) -> bool:
        """Keys such as these only hold anchors."""
        return name is not None and name.startswith(("definitions", "x-", "."))

    def is_script(self, name: str | None) -> bool:
        """People start the services of Compose and the tasks of a Taskfile, as they do scripts."""
        is_for_people = re.search("(?i)compose|taskfile", self.file.name)
        return bool(is_for_people) and not any(map(_schedules, self._command_routes()))

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        template = Template(record.reading)
        walker = _DoubtingWalker(record, template, self.documents)
        routes: list[Route] = []
        for document in self.documents:
            routes += _outermost((("", document),), name)
        for index, route in enumerate(routes):
            inner = doubted = context.placed(f"{self.file} {name}", str(index), after=None)
            for key, value in route:
                if value.is_mapping:
                    inner = walker.enter(value, key, inner)
                    doubted = _behind_unknown_switches(value, doubted)
            inner = gates.own_gate(doubted, inner, name is not None)
            key, value = route[-1]
            if len(route) > 1 and route[-2][0] == "phases":
                inner = _after_earlier_phases(route[-2][1], key, inner)
            record.include(value, inner, *filter(None, [key]))
            if value.is_mapping:
                walker.walk_inside(value, key, inner)
            elif key in steps.SCRIPT_KEYS:
                walker.commands(route[-2][1], inner)
            else:
                walker.walk(value, key, inner)

    def _command_routes(self) -> Iterator[Route]:
        """The routes to each value that holds commands, or shows a call."""
        for document in self.documents:
            yield from _command_routes((("", document),))


class _DoubtingWalker(StepWalker):
    """Adds the keys that are not known, the schedules of other jobs, and Compose's overrides."""

    def commands(self, mapping: Yaml, context: JobContext) -> JobContext:
        count = len(self.record.calls)
        after = super().commands(mapping, context)
        has_call = any(call.has_sign for call in self.record.calls[count:])
        for name, service in fields(self.documents[0].get("services")).items():
            if service.node is not mapping.node:
                continue
            for setting in compose.overrides(service, name):
                line = f"{all_text(service.get('entrypoint'))} {all_text(setting)}"
                if has_call or mentions_call(line):
                    file = shown(setting.file, root_of(Path(service.file)))
                    cause = f"{file} may change what the service {name} runs"
                    self.record.calls.append(
                        context.decided_by(setting.at).unread(cause, service.at)
                    )
        return after

    def gate(self, mapping: Yaml, key: str, context: JobContext) -> JobContext:
        if self.reading.schedule and any(map(_SCHEDULE_KEY.fullmatch, mapping.fields())):
            own = _schedules(((key, mapping),))
            for route in _command_routes(((key, mapping),)):
                own += _schedules(route)
            context = context.switched_off_if(not is_started_by(self.reading, own))
        context = super().gate(mapping, key, context)
        commands = " ".join(all_text(mapping.get(name)) for name in steps.SCRIPT_KEYS)
        for name, value in mapping.fields().items():
            is_apart = name not in _HARMLESS and name not in commands
            if is_apart and _SELECTING_KEY.fullmatch(name) and mentions_call(commands):
                self.record.refuse(
                    value, f"`{name}` may be added to the command beside it", context
                )
        return gates.doubting_keys(mapping, _known_keys(mapping), context)


def _known_keys(mapping: Yaml) -> list[str]:
    """In a job's own mapping any key may decide whether it runs, and above it any single value."""
    is_job = holds_commands(mapping) or any(map(_SCHEDULE_KEY.fullmatch, mapping.fields()))
    known = []
    for key, value in mapping.fields().items():
        is_modelled = any(pattern.fullmatch(key) for pattern in _MODELLED_KEYS)
        is_harmless = key in _HARMLESS or passages.is_prose(key, value)
        is_other_job = not value.is_scalar and (not is_job or any(_command_routes(((key, value),))))
        is_plain_kind = value.text == "cron" or value.text.endswith(".BashOperator")
        if is_modelled or is_harmless or is_other_job or is_plain_kind:
            known.append(key)
    return known


def _behind_unknown_switches(mapping: Yaml, context: JobContext) -> JobContext:
    """A key that is true or false counts even for a job that is taken to run."""
    known = _known_keys(mapping)
    for key, value in mapping.fields().items():
        if not is_true(value) and not is_false(value):
            known.append(key)
    return gates.doubting_keys(mapping, known, context)


def _after_earlier_phases(phases: Yaml, name: str, context: JobContext) -> JobContext:
    """The context that the earlier phases leave. Their calls are not this phase's."""
    walker = StepWalker(JobRecord(context.reading), Template(context.reading), [])
    for key, phase in phases.fields().items():
        if key == name:
            break
        context = walker.commands(phase, context)
    return context


def _children(route: Route) -> Iterator[Route]:
    key, value = route[-1]
    for item in value.items():
        yield (*route, (key, item))
    for inner_key, inner in value.fields().items():
        if not passages.is_prose(inner_key, inner):
            yield (*route, (inner_key, inner))


def _outermost(route: Route, name: str | None) -> Iterator[Route]:
    key, value = route[-1]
    if name is None or name == key or name in _own_names(value):
        yield route
        return
    for inner in _children(route):
        yield from _outermost(inner, name)


def _command_routes(route: Route) -> Iterator[Route]:
    key, value = route[-1]
    if holds_commands(value):
        yield route
        return
    if any(passage.calls() or passage.hints() for passage in passages.of_value(value, (key,))):
        yield route if value.is_mapping else route[:-1] or route
    for inner in _children(route):
        yield from _command_routes(inner)


def _own_names(value: Yaml) -> list[str]:
    names = [text(value.get(key)) for key in steps.NAME_KEYS]
    return list(filter(None, [text(value.get("metadata", "name")), *names]))


def _job_of(route: Route) -> tuple[str | None, int]:
    for index in range(len(route) - 1, 0, -1):
        (key, value), parent = route[index], route[index - 1][1]
        if key in _PART_OF_JOB or route[index - 1][0] == "phases":
            continue
        if parent.is_list and _own_names(value):
            return _own_names(value)[0], value.at.line
        for written, _ in parent.pairs():
            if written.text == key:
                return key, written.at.line
    return None, 1


def _events(route: Route) -> set[Event]:
    """Those of Bitbucket's pipelines."""
    keys = [key for key, _ in route[1:3]]
    if keys[:1] != ["pipelines"] or keys[-1] not in _EVENT_OF_KEY:
        return set()
    return {_EVENT_OF_KEY[keys[-1]]}


def _schedules(route: Route) -> list[Schedule]:
    """The schedule that stands beside a command, or nearest above it, or among the defaults."""
    holders = [value for _, value in reversed(route)]
    holders += filter(None, map(holders[-1].get, ("default", "defaults")))
    starts_off = any(is_true(holder.get(_STARTS_OFF)) for holder in holders)
    for holder in holders:
        for key, written in holder.fields().items():
            if _SCHEDULE_KEY.fullmatch(key):
                found = []
                for entry in listed(written):
                    found += _schedules_in(entry, holder.fields() | entry.fields(), starts_off)
                return found
    return []


def _schedules_in(entry: Yaml, settings: dict[str, Yaml], starts_off: bool) -> list[Schedule]:
    line = entry.text or text(entry.get("cron") or entry.get("interval")) or "unknown"
    zone, is_on = "", True
    for key, value in settings.items():
        if _ZONE_KEY.fullmatch(key):
            zone = value.text
        elif ON_KEY.fullmatch(key):
            is_on = is_on and not is_false(value)
        elif OFF_KEY.fullmatch(key):
            is_on = is_on and not is_true(value)
    if _NO_SCHEDULE.fullmatch(line):
        return []
    seconds = cron.seconds_in(line)
    found = []
    for schedule in [cron.from_interval(seconds, line)] if seconds else of_cron(line, zone):
        if len(line.split()) > 5:  # tools differ on where the seconds stand
            schedule = replace(schedule, times=())
        found.append(
            replace(schedule, is_on=is_on and not starts_off, starts_off=is_on and starts_off)
        )
    return found
