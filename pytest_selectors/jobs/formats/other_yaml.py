"""Any other YAML with `command`, `commands` or `script` under a key."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, takewhile
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import shown
from pytest_selectors.jobs import cron
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates, steps
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import hinted, is_started_by, of_cron
from pytest_selectors.jobs.formats.common.steps import OFF_KEY, ON_KEY, StepWalker, holds_commands
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.common.yaml_format import (
    YamlFormat,
    documents_in_repository,
    root_of,
)
from pytest_selectors.jobs.schedule import Event, Schedule
from pytest_selectors.jobs.signs import mentions_call, passages

# The values that lead from a document down to one inside it, each with its key.
Route = tuple[tuple[str, JobYaml], ...]

_PART_OF_JOB = """
    run steps step parallel containers container spec template env environment env_vars cmds cmd
    inputs with config phases attributes
""".split()
_PART_OF_JOB += ["", *steps.SCRIPT_KEYS, *steps.PROGRAM_KEYS]
_SCHEDULE_KEY = re.compile(
    r"(?i)(cron_?)?schedules?(_?(interval|expression))?|cron(tab|_?expression)?|interval"
)
_NO_SCHEDULE = re.compile(r"(?i)none|null|manual\w*|never|off|false|no|disabled|on.?demand")
_ZONE_KEY = re.compile(r"(?i)time_?zone|tz")
_MODELLED_KEYS = (_SCHEDULE_KEY, _ZONE_KEY, ON_KEY, OFF_KEY)
_SELECTING_KEY = re.compile(r"(?i)(\w+[_-])?(target|select|selector|exclude|vars|flags|refresh)")
_OF_SERVICE = ("command", "entrypoint", "environment", "env_file", "working_dir", "extends")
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
        for route in self._routes:
            for key, value in route:
                found += [key, *_own_names(value)]
        return list(dict.fromkeys(filter(None, found)))

    def jobs(self) -> list[Declared]:
        found: dict[str | None, Declared] = {}
        is_one_job = len({_job_of(route)[0] for route in self._routes}) == 1
        for route in self._routes:
            name, line, value = _job_of(route)
            job = found.setdefault(name, Declared(name, line))
            own = _schedules(route) or hinted(route[0][1] if is_one_job else value)
            schedules = tuple(dict.fromkeys([*job.schedules, *own]))
            found[name] = Declared(name, job.line, schedules, job.events | _events(route))
        return [found[None]] if None in found else list(found.values())

    def is_fragment(self, name: str | None) -> bool:
        """Keys such as these only hold anchors."""
        return name is not None and name.startswith(("definitions", "x-", "."))

    def is_script(self, name: str | None) -> bool:
        """People start the services of Compose and the tasks of a Taskfile, as they do scripts."""
        is_for_people = re.search("(?i)compose|taskfile", self.file.name)
        return bool(is_for_people) and not any(job.schedules for job in self.jobs())

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        walker = _DoubtingWalker(record, Template(record.reading), self.documents)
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

    @cached_property
    def _routes(self) -> list[Route]:
        """The routes to each value that holds commands, or shows a call."""
        found: list[Route] = []
        for document in self.documents:
            found += _command_routes((("", document),))
        return found


class _DoubtingWalker(StepWalker):
    """Adds the keys that are not known, the schedules of other jobs, and Compose's overrides."""

    def commands(self, mapping: JobYaml, context: JobContext) -> JobContext:
        count = len(self.record.calls)
        after = super().commands(mapping, context)
        has_call = any(call.has_sign for call in self.record.calls[count:])
        for name, service in self.documents[0]["services"].by_key.items():
            if service is not mapping:
                continue
            for setting in _compose_overrides(service, name):
                line = f"{service['entrypoint'].all_text} {setting.all_text}"
                if has_call or mentions_call(line):
                    file = shown(setting.file, root_of(service.file))
                    cause = f"{file} may change what the service {name} runs"
                    self.record.unread(service.at, cause, context.decided_by(setting.at))
        return after

    def gate(self, mapping: JobYaml, key: str, context: JobContext) -> JobContext:
        if context.reading.schedule and any(map(_SCHEDULE_KEY.fullmatch, mapping.by_key)):
            own = _schedules(((key, mapping),))
            for route in _command_routes(((key, mapping),)):
                own += _schedules(route)
            context = context.switched_off_if(not is_started_by(context.reading, own))
        context = super().gate(mapping, key, context)
        commands = " ".join(mapping[name].all_text for name in steps.SCRIPT_KEYS)
        for name, value in mapping.by_key.items():
            is_apart = name not in _HARMLESS and name not in commands
            if is_apart and _SELECTING_KEY.fullmatch(name) and mentions_call(commands):
                cause = f"`{name}` may be added to the command beside it"
                self.record.refuse(value, cause, context)
        return gates.doubting_keys(mapping, _known_keys(mapping), context)


def _compose_overrides(service: JobYaml, name: str) -> list[JobYaml]:
    """The settings in other files, which a further -f may name, that change what a service runs."""
    found = []
    for document in documents_in_repository(root_of(service.file), "services:"):
        other = document["services"][name]
        stand_alone = other.first_of("image", "build") and service.first_of("image", "build")
        is_beside = Path(other.file).parent == Path(service.file).parent
        if other.file != service.file and (is_beside or not stand_alone):
            changed = [key for key in _OF_SERVICE if other[key].flattened != service[key].flattened]
            found += [other[key] for key in changed if other[key]]
    return found


def _known_keys(mapping: JobYaml) -> list[str]:
    """In a job's own mapping any key may decide whether it runs, and above it any single value."""
    is_job = holds_commands(mapping) or any(map(_SCHEDULE_KEY.fullmatch, mapping.by_key))
    known = []
    for key, value in mapping.by_key.items():
        is_modelled = any(pattern.fullmatch(key) for pattern in _MODELLED_KEYS)
        is_harmless = key in _HARMLESS or passages.is_prose(key, value)
        is_other_job = not value.is_scalar and (not is_job or any(_command_routes(((key, value),))))
        is_plain_kind = value.text == "cron" or value.text.endswith(".BashOperator")
        if is_modelled or is_harmless or is_other_job or is_plain_kind:
            known.append(key)
    return known


def _behind_unknown_switches(mapping: JobYaml, context: JobContext) -> JobContext:
    """A key that is true or false counts even for a job that is taken to run."""
    others = [key for key, value in mapping.by_key.items() if not (value.is_true or value.is_false)]
    return gates.doubting_keys(mapping, _known_keys(mapping) + others, context)


def _after_earlier_phases(phases: JobYaml, name: str, context: JobContext) -> JobContext:
    """The context that the earlier phases leave. Their calls are not this phase's."""
    walker = StepWalker(JobRecord(context.reading), Template(context.reading))
    for key in takewhile(name.__ne__, phases.by_key):
        context = walker.commands(phases[key], context)
    return context


def _children(route: Route) -> Iterator[Route]:
    key, value = route[-1]
    if value.is_list:
        yield from [(*route, (key, item)) for item in value.listed]
    for inner_key, inner in value.by_key.items():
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


def _own_names(value: JobYaml) -> list[str]:
    names = [value["metadata"]["name"], *(value[key] for key in steps.NAME_KEYS)]
    return [name.text for name in names if name.text]


def _job_of(route: Route) -> tuple[str | None, int, JobYaml]:
    """The name, the line and the value of the job that a route ends in."""
    for (outer_key, outer), (key, value) in reversed(list(pairwise(route))):
        if key in _PART_OF_JOB or outer_key == "phases":
            continue
        if outer.is_mapping:
            return key, value.key_line, value
        if _own_names(value):
            return _own_names(value)[0], value.at.line, value
    return None, 1, route[0][1]


def _events(route: Route) -> set[Event]:
    """Those of Bitbucket's pipelines."""
    keys = [key for key, _ in route[1:3]]
    if keys[:1] != ["pipelines"] or keys[-1] not in _EVENT_OF_KEY:
        return set()
    return {_EVENT_OF_KEY[keys[-1]]}


def _schedules(route: Route) -> list[Schedule]:
    """The schedule that stands beside a command, or nearest above it, or among the defaults."""
    holders = [value for _, value in reversed(route)]
    holders.append(holders[-1].first_of("default", "defaults"))
    starts_off = any(holder[_STARTS_OFF].is_true for holder in holders)
    for holder in holders:
        for key in filter(_SCHEDULE_KEY.fullmatch, holder.by_key):
            found = []
            for entry in holder[key].listed:
                found += _schedules_in(entry, holder.by_key | entry.by_key, starts_off)
            return found
    return []


def _schedules_in(entry: JobYaml, settings: dict[str, JobYaml], starts_off: bool) -> list[Schedule]:
    line = entry.text or entry.first_of("cron", "interval").text or "unknown"
    if _NO_SCHEDULE.fullmatch(line):
        return []
    zone, is_on = "", True
    for key, value in settings.items():
        if _ZONE_KEY.fullmatch(key):
            zone = value.text
        elif ON_KEY.fullmatch(key):
            is_on = is_on and not value.is_false
        elif OFF_KEY.fullmatch(key):
            is_on = is_on and not value.is_true
    seconds = cron.seconds_in(line)
    found = [cron.from_interval(seconds, line)] if seconds else of_cron(entry.file, line, zone)
    if len(line.split()) > 5:  # tools differ on where the seconds stand
        found = [replace(schedule, times=()) for schedule in found]
    starts_off = is_on and starts_off
    return [replace(one, is_on=is_on and not starts_off, starts_off=starts_off) for one in found]
