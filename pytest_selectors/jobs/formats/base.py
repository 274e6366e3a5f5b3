"""What a format provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path

from pytest_selectors.jobs.calls import Call, Declared
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.signs import passages
from pytest_selectors.jobs.signs.net import Leftover


class Format(ABC):
    """A file that holds jobs."""

    noun = "job"  # what `name` names
    unread_cause = "dbt or Dataform is called here in a way that cannot be read"
    names_files = True  # whether its text may run the files that it names
    may_skip_lines = True  # false if it refuses a file that it cannot parse to the end

    # Discovery opens every file that shows a call. These say which others are worth it.
    file_endings: tuple[str, ...] = ()
    marks: tuple[bytes, ...] = ()  # if there are any, a file without one starts no program
    links: tuple[bytes, ...] = ()  # a file with one may run another without naming its file

    def __init__(self, file: Path) -> None:
        self.file = file
        self.declaring = Reading({}, file)  # has the spec's values, for `names` and `jobs`

    @classmethod
    @abstractmethod
    def claim(cls, file: Path) -> Format | None:
        """The file in this format, or None if it is of another."""

    @abstractmethod
    def names(self) -> list[str]:
        """All that a spec's `name` may pick."""

    def has(self, name: str) -> bool:
        return name in self.names()

    def jobs(self) -> list[Declared]:
        """The jobs that the inventory lists."""
        return [Declared(name) for name in self.names()] or [Declared(None)]

    def is_fragment(self, name: str | None) -> bool:
        """Whether this only runs as part of other jobs, so is listed only where none uses it."""
        return False

    def is_script(self, name: str | None) -> bool:
        """Whether this is a script, make target or function, which no orchestrator declares."""
        return False

    @abstractmethod
    def read(self, context: JobContext, name: str | None) -> list[Call]:
        """The calls of one of `names`, or of the whole file."""

    def leftovers(self, context: JobContext, name: str | None, calls: list[Call]) -> list[Leftover]:
        """What `read` has left of the job's text in finding `calls`, for the net to search."""
        if name is not None:
            return []
        for call in calls:
            context.reading.account(call.at)
        return [Leftover.of_lines(passages.of_text(self.file), context)]
