"""What reading a job's YAML has found: its calls, and the values that are left for the net."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_selectors.errors import Location
from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.common.checkouts import OtherCode
from pytest_selectors.jobs.formats.common.values import JobYaml, identity
from pytest_selectors.jobs.signs import mentions_call, names_tool, passages
from pytest_selectors.jobs.signs.net import Leftover
from pytest_selectors.support.yamlfile import Yaml

if TYPE_CHECKING:
    from pytest_selectors.jobs.formats.github.dispatches import Dispatch


class JobRecord:
    """Each sign of a call in what readers include, and do not understand, is an unread call."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.calls: list[Call] = []
        self.dispatches: list[Dispatch] = []  # the GitHub workflows that its steps start
        self.checkouts: dict[Path, OtherCode | None] = {}  # by their folders, from the root
        self._roots: dict[str, tuple[JobYaml, tuple[str, ...]]] = {}
        self._contexts: dict[str, JobContext] = {}
        self._understood: set[str] = set()
        self._scripts: set[str] = set()

    @contextmanager
    def on_another_machine(self) -> Iterator[None]:
        """For a job that has only what it checks out itself."""
        before = self.checkouts, self.reading.aliases
        self.checkouts, self.reading.aliases = {}, {}
        yield
        self.checkouts, self.reading.aliases = before

    def process(
        self, script: JobYaml, source: str, context: JobContext, shell_line: str = "bash -e"
    ) -> JobContext:
        """Reads a script in a shell of its own, and gives the context of the next step."""
        self._scripts.add(script.id)
        return self.add(scripts.process(context, source, script.start, shell_line))

    def run_lines(
        self, lines: list[JobYaml], source_of: Callable[[JobYaml], str], context: JobContext
    ) -> JobContext:
        """Reads scripts that share one shell. What follows its exit is switched off."""
        for index, line in enumerate(lines):
            context = context.in_turn(f"lines {lines[0].id}", index)
            if line.is_scalar:
                self._scripts.add(line.id)
                ran = scripts.run(context, source_of(line), line.start)
                context = self.add(ran).switched_off_if(ran.has_exited)
            elif any(map(mentions_call, line.by_key)):
                self.refuse(line, "a command must be text. Quote it if it has `: `", context)
        return context

    def add(self, ran: scripts.Ran) -> JobContext:
        root = self.reading.root or Path()
        for call in ran.calls:
            for folder, code in self.checkouts.items():
                if code:
                    is_all = code.ref and len(self.checkouts) == 1  # the job has no other copy
                    call = code.applied_to(call, root if is_all else root / folder, root)
            self.calls.append(call)
        return ran.after

    def unread(self, at: Location, cause: str, context: JobContext, has_sign: bool = True) -> None:
        self.calls.append(context.unread(cause, at, has_sign=has_sign))

    def refuse(
        self, value: JobYaml, cause: str, context: JobContext, has_sign: bool = True
    ) -> None:
        """Notes an unread call that stands for all that is in a value."""
        self.understand(value)
        self.calls.append(context.unread(cause, value.at, value.all_text, has_sign))

    def not_in_repository(
        self, value: JobYaml, what: str, context: JobContext, has_sign: bool = False
    ) -> None:
        """Notes something that runs, but that the repository does not hold."""
        cause = f"{what} is not in this repository, and may call dbt or Dataform"
        self.calls.append(context.unread(cause, value.at, what, has_sign or names_tool(what)))

    def include(self, value: JobYaml, context: JobContext, *keys: str) -> None:
        """Makes a value part of the job. `keys` lead to it."""
        if value:
            self._roots.setdefault(value.id, (value, keys))
            if context.off < self._contexts.setdefault(value.id, context).off:
                self._contexts[value.id] = context

    def include_others(self, mapping: JobYaml, context: JobContext, *left_out: str) -> None:
        for key, value in mapping.by_key.items():
            if key not in left_out and not passages.is_prose(key, value):
                self.include(value, context, key)

    def mention(self, file: str | Path) -> None:
        """Tells the net that the job takes in this file, which may use the job's variables."""
        self.reading.account(Location(str(file)), 0)

    def understand(self, *values: JobYaml) -> None:
        """Keeps the net from these values, and from all that is inside them."""
        self._understood.update(value.id for value in values)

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
