"""A shell script, which is one job."""

from __future__ import annotations

from pathlib import Path

from pytest_selectors.jobs import scripts, shell
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.base import Format


class Script(Format):
    """A file that a shell reads when it is run."""

    file_endings = (".sh", ".bash")

    @classmethod
    def claim(cls, file: Path) -> Format | None:
        return cls(file) if shell.is_script(file) else None

    def names(self) -> list[str]:
        return []

    def is_script(self, name: str | None) -> bool:
        return True

    def read(self, context: JobContext, name: str | None) -> list[Call]:
        context.reading.beside = self.file.parent
        return scripts.run_script(context, self.file, _arguments(context.reading)).calls


def _arguments(reading: Reading) -> list[str] | None:
    """The script's arguments, if `with` gives them as "@", or as "1", "2" and so on."""
    if "@" in reading.values:
        return reading.value_or_placeholder("@").split()
    arguments: list[str] = []
    while str(len(arguments) + 1) in reading.values:
        arguments.append(reading.value_or_placeholder(str(len(arguments) + 1)))
    return arguments or None
