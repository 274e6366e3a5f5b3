"""dbt and Dataform commands, read from the files in which jobs are written. Nothing is run."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.command import Command
from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import shell
from pytest_selectors.jobs.choose import choose
from pytest_selectors.jobs.reading import Reading
from pytest_selectors.jobs.state import State
from pytest_selectors.jobs.syntax import SOFT_NEWLINE

__all__ = ["FoundJob", "find_jobs", "read_job", "read_line"]


class FoundJob(Struct, frozen=True):
    file: Path
    name: str | None
    step: str | None


def read_line(text: str, at: Location, values: Mapping[str, str] = {}) -> list[Command]:
    """The commands in a spec's `command`, whose environment is `values`."""
    reading = Reading(values)
    shell.run(reading, text.replace("\n", SOFT_NEWLINE), at, State().set(values, export=True))
    return [
        replace(command, env={k: v for k, v in command.env.items() if values.get(k) != v})
        for command in choose(reading.calls, None, at, "this line")
    ]


def read_job(
    file: Path, name: str | None = None, step: str | None = None, values: Mapping[str, str] = {}
) -> list[Command]:
    raise SelectorsError("job files cannot be read yet", Location(str(file)))


def find_jobs(root: Path) -> list[FoundJob]:
    return []
