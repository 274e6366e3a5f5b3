"""Crontabs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from pytest_selectors.errors import Location
from pytest_selectors.jobs import shell
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.formats.base import Format, Leftover
from pytest_selectors.jobs.passages import Passage
from pytest_selectors.jobs.reading import Reading, read_text
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.jobs.shell import ShellState
from pytest_selectors.jobs.shell.images import find_deployed_scripts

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
        for when, command, _ in self._entries():
            schedules = () if when == "@reboot" else (Schedule(when),)
            found.setdefault(when, Declared(when, command.at.line, schedules))
        return list(found.values())

    def read(self, reading: Reading, name: str | None) -> None:
        for when, command, variables in self._entries():
            if name in (None, when):
                state = ShellState().set(variables, export=True).named(when)
                find_deployed_scripts(reading, command.text)
                shell.process(reading, command.text, command.at, state, shell_line="sh")

    def leftovers(self, reading: Reading, name: str | None) -> list[Leftover]:
        if name is None:
            return super().leftovers(reading, name)
        commands = [command for when, command, _ in self._entries() if when == name]
        return [Leftover.of_lines(command, reading, ShellState()) for command in commands]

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
