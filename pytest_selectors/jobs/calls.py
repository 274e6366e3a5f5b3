"""The calls of a job, and what is known about whether each one runs."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.conditions import Conditions
from pytest_selectors.jobs.order import Position
from pytest_selectors.jobs.schedule import Event, Schedule
from pytest_selectors.model.command import Command, Status
from pytest_selectors.model.placeholder import NeedsValues
from pytest_selectors.model.project import Planner


class Call(Struct, frozen=True, kw_only=True):
    """One call of dbt or Dataform, or a place where one may hide."""

    at: Location
    text: str  # as written, for `step` to match. It may hold a secret, so it is never shown
    command: Command | None = None  # None where it cannot be read
    cause: str = ""  # why it cannot be read, as a sentence without its full stop
    needs: tuple[str, ...] = ()  # keys that `with` must give before it can be resolved
    defaults: dict[str, str] = {}  # what the project takes for some of those, if nothing sets them
    needs_load: str = ""  # what `inventory.load` would import to see it, as module:name
    has_sign: bool = True  # False if it is only out of sight, with nothing that names the tools
    is_only_text: bool = False  # its sign was found, and nothing was seen to run it
    steps: tuple[str, ...] = ()  # the names of the steps, tasks or targets that it is in
    via: tuple[Location, ...] = ()  # the calls of helpers through which it is reached
    # For an unread call, the other code that decides what it runs. Line 0 is a whole file.
    behind: tuple[Location, ...] = ()
    conditions: Conditions = frozenset()
    position: Position = ()
    schedules: tuple[Schedule, ...] = ()  # those of its job that run it. Empty stands for all
    off: int = 0  # how many switched-off jobs, steps or conditions stand in its way
    planner: Planner | None = None
    status: Status = Status.SURE  # set by `choose.classify`

    def unread(self, error: SelectorsError) -> Call:
        """This call, once it has turned out not to resolve."""
        needs = tuple(error.names) if isinstance(error, NeedsValues) else ()
        cause = error.headline.removesuffix(".")
        defaults = dict(error.defaults) if isinstance(error, NeedsValues) else {}
        return replace(self, status=Status.UNREAD, cause=cause, needs=needs, defaults=defaults)

    @property
    def label(self) -> str:
        """What may be shown of it."""
        return str(self.command) if self.command else self.cause


class Declared(Struct, frozen=True):
    """A job as its file declares it."""

    name: str | None  # None where the whole file is one job
    line: int = 1
    schedules: tuple[Schedule, ...] = ()


class FoundJob(Struct, frozen=True, kw_only=True):
    """A job of the repository, with its calls as its schedule runs them, if it has one."""

    file: Path
    line: int
    name: str | None
    schedule: Schedule | None
    calls: list[Call]
    used: frozenset[str] = frozenset()  # the keys of `with` that it asked for
    # For each of those keys, the repository's code that makes the value when the job runs.
    behind: dict[str, tuple[Location, ...]] = {}
    events: frozenset[Event] = frozenset()
    is_script: bool = False  # a script, make target or function: no orchestrator or CI declares it
