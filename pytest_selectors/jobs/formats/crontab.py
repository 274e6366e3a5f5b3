"""Crontabs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from pytest_selectors.errors import Location
from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.calls import Call, Declared
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.formats.common.schedules import of_cron
from pytest_selectors.jobs.shell.images import find_deployed_scripts
from pytest_selectors.jobs.signs.net import Leftover
from pytest_selectors.jobs.signs.passages import Passage

_ENTRY = re.compile(r"\s*(@[a-z]+|(?:[\d*][\d*/,-]*\s+){2}(?:[\w*?/,-]+\s+){2}[\w*?/,#-]+)\s+(.+)")
_SETTING = re.compile(r"""\s*(\w+)\s*=\s*(["']?)(.*)\2\s*""")
# A system's crontab has a user before each command. No program takes these as its first word.
_USER = re.compile(
    r"root\s+|(?!(?:cd|sh|bash|exec|time|nice|sudo)\s)[a-z_][\w-]*\s+(?=(?:cd|\.|source)\s)"
)


class Crontab(Format):
    """Each schedule is a job, which goes by its five fields."""

    noun = "schedule"
    file_endings = ("crontab", "cron", "crontab.txt", "cronjob", "cronjobs")

    @classmethod
    def claim(cls, file: Path) -> Format | None:
        if file.suffix not in ("", ".txt", ".cron", ".crontab") and file.stem != "crontab":
            return None
        source = cls(file)
        lines = [line for line in read_text(file).split("\n") if line.strip()[:1] not in ("", "#")]
        is_whole = all(_ENTRY.match(line) or _SETTING.fullmatch(line) for line in lines)
        return source if source.names() and (is_whole or "cron" in file.name) else None

    def names(self) -> list[str]:
        return list(dict.fromkeys(when for when, _, _ in self._entries()))

    def jobs(self) -> list[Declared]:
        found: dict[str, Declared] = {}
        for when, command, variables in self._entries():
            schedules = of_cron(self.file, when, variables.get("CRON_TZ", ""))
            found.setdefault(when, Declared(when, command.at.line, tuple(schedules)))
        return list(found.values())

    def read(self, context: JobContext, name: str | None) -> list[Call]:
        calls = []
        for when, command, variables in self._entries():
            if name in (None, when):
                inner = context.with_env(variables).named(when).decided_by(command.at)
                inner = inner.placed(f"{self.file} {when}", str(command.at.line))
                find_deployed_scripts(context.reading, command.text)
                calls += scripts.process(inner, command.text, command.at, "sh").calls
        return calls

    def leftovers(self, context: JobContext, name: str | None, calls: list[Call]) -> list[Leftover]:
        if name is None:
            return super().leftovers(context, name, calls)
        commands = [command for when, command, _ in self._entries() if when == name]
        return [Leftover.of_lines(command, context) for command in commands]

    def _entries(self) -> Iterator[tuple[str, Passage, dict[str, str]]]:
        variables: dict[str, str] = {}
        for number, line in enumerate(read_text(self.file).splitlines(), 1):
            entry, setting = _ENTRY.match(line), _SETTING.fullmatch(line)
            if entry:
                command = Passage(Location(str(self.file), number), self._command(entry[2]))
                yield " ".join(entry[1].split()), command, variables
            elif setting:
                variables = variables | {setting[1]: setting[3]}

    def _command(self, written: str) -> str:
        user = re.match(r"\S+\s+", written) if "cron.d" in self.file.parts else _USER.match(written)
        command = written[user.end() :] if user else written
        return re.split(r"(?<!\\)%", command)[0].replace("\\%", "%")  # the rest is its input
