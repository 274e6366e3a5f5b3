"""What reading a job's YAML has found: its calls, and the values that are left for the net."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_selectors.errors import Location
from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.common.values import all_text, identity, start
from pytest_selectors.jobs.signs import mentions_call, names_tool, passages
from pytest_selectors.jobs.signs.net import Leftover
from pytest_selectors.support.yamlfile import Yaml

if TYPE_CHECKING:
    from pytest_selectors.jobs.formats.github.starts import Start


class JobRecord:
    """Readers only add to it. Each sign of a call in what they include, and do not understand,
    becomes an unread call."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.calls: list[Call] = []
        self.dispatched: list[tuple[str, Start, JobContext]] = []  # GitHub workflows, by file
        self._roots: dict[str, tuple[Yaml, tuple[str, ...]]] = {}
        self._contexts: dict[str, JobContext] = {}
        self._understood: set[str] = set()
        self._scripts: set[str] = set()

    def process(
        self, script: Yaml, source: str, context: JobContext, shell_line: str = "bash -e"
    ) -> JobContext:
        """Reads a script in a shell of its own, and gives the context of the next step."""
        self._scripts.add(identity(script))
        return self.add(scripts.process(context, source, start(script), shell_line))

    def run_lines(
        self, lines: list[Yaml], source_of: Callable[[Yaml], str], context: JobContext
    ) -> JobContext:
        """Reads scripts that share one shell. What follows its exit is switched off."""
        for index, line in enumerate(lines):
            context = context.in_turn(f"lines {identity(lines[0])}", index)
            if line.is_scalar:
                self._scripts.add(identity(line))
                ran = scripts.run(context, source_of(line), start(line))
                context = self.add(ran).switched_off_if(ran.has_exited)
            elif any(map(mentions_call, line.fields())):
                self.refuse(line, "a command must be text. Quote it if it has `: `", context)
        return context

    def add(self, ran: scripts.Ran) -> JobContext:
        self.calls += ran.calls
        return ran.after

    def refuse(self, value: Yaml, cause: str, context: JobContext, has_sign: bool = True) -> None:
        """Notes a call that cannot be read."""
        self.understand(value)
        self.calls.append(context.unread(cause, value.at, all_text(value), has_sign))

    def not_in_repository(self, value: Yaml, what: str, context: JobContext) -> None:
        """Notes something that runs, but that the repository does not hold."""
        cause = f"{what} is not in this repository, and may call dbt or Dataform"
        self.calls.append(context.unread(cause, value.at, what, names_tool(what)))

    def include(self, value: Yaml | None, context: JobContext, *keys: str) -> None:
        """Makes a value part of the job. `keys` lead to it."""
        if value is None:
            return
        self._roots.setdefault(identity(value), (value, keys))
        known = self._contexts.get(identity(value))
        if known is None or context.off < known.off:
            self._contexts[identity(value)] = context

    def include_others(self, mapping: Yaml, context: JobContext, *left_out: str) -> None:
        for key, value in mapping.fields().items():
            if key not in left_out and not passages.is_prose(key, value):
                self.include(value, context, key)

    def mention(self, file: str | Path) -> None:
        """Tells the net that the job takes in this file, which may use the job's variables."""
        self.reading.account(Location(str(file)), 0)

    def understand(self, *values: Yaml | None) -> None:
        """Keeps the net from these values, and from all that is inside them."""
        self._understood.update(identity(value) for value in values if value)

    def leftovers(self) -> Iterator[Leftover]:
        seen = set(self._understood)
        for key, (value, keys) in self._roots.items():
            yield from self._search(value, keys, self._contexts[key], seen)

    def _search(
        self, value: Yaml, keys: tuple[str, ...], context: JobContext, seen: set[str]
    ) -> Iterator[Leftover]:
        key = identity(value)
        if key in seen:
            return
        seen.add(key)
        if key in self._roots:
            context, keys = self._contexts[key], self._roots[key][1] or keys
        for passage in passages.of_value(value, keys):
            if key in self._scripts:
                yield Leftover.of_lines(passage, context)
            elif self._understood.isdisjoint(map(identity, value.items())):
                yield Leftover(passage, context)
        for inner_keys, inner in passages.inside(value, keys):
            yield from self._search(inner, inner_keys, context, seen)
