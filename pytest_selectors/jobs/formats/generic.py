"""Any other YAML with `command`, `commands` or `script` under a key."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.scalars import is_false, is_true, text
from pytest_selectors.jobs.formats.steps import NAME_KEYS, SCRIPT_KEYS, StepWalker, holds_commands
from pytest_selectors.jobs.formats.template import Template
from pytest_selectors.jobs.formats.yaml_format import JobText, YamlFormat, own_gate
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.jobs.signs import passages
from pytest_selectors.support.yamlfile import Yaml

# The values that lead from a document down to one inside it, each with its key.
Route = tuple[tuple[str, Yaml], ...]

_PART_OF_JOB = {*SCRIPT_KEYS, "run", "steps", "step", "parallel", "containers", "container", "spec"}
_PART_OF_JOB |= {"template", "args", "arguments", "entrypoint", "env", "environment", "env_vars"}
_PART_OF_JOB |= {"cmds", "cmd", "inputs", "with", "config", "phases", "attributes", ""}
_CRON_KEYS = (("cron",), ("interval",))
_SCHEDULE_KEY = re.compile(r"(?i)(cron_?)?schedules?(_?(interval|expression))?|cron(tab)?|interval")


class OtherYaml(YamlFormat):
    """YAML of no known format. A job is the nearest key above a command."""

    noun = "key"
    marks: tuple[bytes, ...] = (b"ommand", b"script", b"args:", b"bash:")

    def fits(self) -> bool:
        return True

    def names(self) -> list[str]:
        found: list[str] = []
        for route in self._places():
            for key, value in route:
                found += [key, *_own_names(value)]
        return list(dict.fromkeys(filter(None, found)))

    def jobs(self) -> list[Declared]:
        found: dict[str | None, Declared] = {}
        for route in self._places():
            name, line = _job_of(route)
            job = found.setdefault(name, Declared(name, line))
            schedules = dict.fromkeys([*job.schedules, *_schedules(route)])
            found[name] = Declared(name, job.line, tuple(schedules))
        return [found[None]] if None in found else list(found.values())

    def is_fragment(self, name: str | None) -> bool:
        """Keys such as these only hold anchors."""
        return name is not None and name.startswith(("definitions", "x-", "."))

    def follow(self, job_text: JobText, name: str | None) -> None:
        walker, template = self.walker(job_text), self.template(job_text)
        for route in self.routes_to(name):
            outside = state = self.first_state(job_text)
            for key, value in route:
                if value.is_mapping:
                    state = walker.enter(value, key, template, state)
            state = own_gate(outside, state, job_text.reading, name is not None)
            key, value = route[-1]
            if len(route) > 1 and route[-2][0] == "phases":
                state = walker.before_phase(route[-2][1], key, template, state)
            job_text.include(value, state, *filter(None, [key]))
            if value.is_mapping:
                walker.walk_inside(value, key, template, state)
            elif key in SCRIPT_KEYS:
                walker.commands(route[-2][1], template, state)
            else:
                walker.walk(value, key, template, state)

    def walker(self, job_text: JobText) -> StepWalker:
        return StepWalker(job_text, self.documents)

    def template(self, job_text: JobText) -> Template:
        return Template(job_text.reading)

    def first_state(self, job_text: JobText) -> JobContext:
        return job_text.start

    def routes_to(self, name: str | None) -> Iterator[Route]:
        for document in self.documents:
            yield from _outermost((("", document),), name)

    def _places(self) -> Iterator[Route]:
        """The routes to each value that holds commands, or shows a call."""
        for document in self.documents:
            yield from _places((("", document),))


def _steps_down(route: Route) -> Iterator[Route]:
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
    for inner in _steps_down(route):
        yield from _outermost(inner, name)


def _places(route: Route) -> Iterator[Route]:
    key, value = route[-1]
    own_text = passages.of_value(value, (key,))
    if holds_commands(value):
        yield route
        return
    if any(passage.calls() or passage.hints() for passage in own_text):
        yield route if value.is_mapping else route[:-1] or route
    for inner in _steps_down(route):
        yield from _places(inner)


def _own_names(value: Yaml) -> list[str]:
    names = [text(value.get(key)) for key in NAME_KEYS]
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


def _schedules(route: Route) -> list[Schedule]:
    """The schedule that stands beside a command, or nearest above it."""
    for _, value in reversed(route):
        for key, written in value.fields().items():
            if not _SCHEDULE_KEY.fullmatch(key) or written.is_null or is_false(written):
                continue
            crons = [inner.text for keys, inner in written.walk() if keys[-1:] in _CRON_KEYS]
            is_off = is_false(value.get("enabled")) or is_false(written.get("active"))
            is_off = is_off or is_true(value.get("suspend")) or is_true(value.get("paused"))
            return [Schedule(cron, not is_off) for cron in crons or [written.text or "unknown"]]
    return []
