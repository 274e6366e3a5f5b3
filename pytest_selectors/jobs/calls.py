"""The calls of a job, and what is known about whether each one runs."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.conditions import Conditions, exclude_each_other, simplified
from pytest_selectors.jobs.order import Order, Position, between
from pytest_selectors.jobs.schedule import Event, Schedule
from pytest_selectors.model.command import Command, Status
from pytest_selectors.model.placeholder import NeedsValues
from pytest_selectors.model.project import Planner


class Call(Struct, frozen=True, kw_only=True):
    """One call of dbt or Dataform, or a place where one may hide."""

    at: Location
    text: str  # as written, for `step` to match. It may hold a secret, so it is never shown
    command: Command | None = None  # None where it cannot be read
    shown: str = ""  # its command for people, where an orchestrator adds to it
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
    # Where several ways lead to it, the conditions of each. Set by `choose.classify`.
    alternatives: tuple[Conditions, ...] = ()
    position: Position = ()
    schedules: tuple[Schedule, ...] = ()  # those of its job that run it. Empty stands for all
    off: int = 0  # how many switched-off jobs, steps or conditions stand in its way
    planner: Planner | None = None
    status: Status = Status.UNREAD  # until `choose.classify` has proved another

    def unread(self, error: SelectorsError) -> Call:
        """This call, once it has turned out not to resolve."""
        needs = tuple(error.names) if isinstance(error, NeedsValues) else ()
        cause = error.headline.removesuffix(".")
        defaults = dict(error.defaults) if isinstance(error, NeedsValues) else {}
        return replace(self, status=Status.UNREAD, cause=cause, needs=needs, defaults=defaults)

    @property
    def ways(self) -> tuple[Conditions, ...]:
        """It runs if all the conditions of any one of these hold."""
        return self.alternatives or (self.conditions,)

    @property
    def identity(self) -> object:
        """The same for two calls that do the same, wherever they stand."""
        command = self.command
        if command is None:
            return self.at, self.cause
        variables = frozenset(command.env.items()), command.unset, command.knows_host
        place = command.folder, command.profiles, command.hosted_target
        return command.tool, command.arguments, variables, place, self.planner

    @property
    def label(self) -> str:
        """What may be shown of it."""
        if self.command is None:
            return self.cause
        return self.shown or str(self.command)


def merge(calls: Iterable[Call]) -> list[Call]:
    """Each command once where it can be. One that every arm of a test runs is free of that test."""
    groups: dict[object, list[Call]] = {}
    for call in calls:
        groups.setdefault((call.identity, call.off, call.steps, call.schedules), []).append(call)
    merged = []
    for group in groups.values():
        first = _united(group)
        ways = simplified(call.conditions for call in group)
        merged += [replace(first, conditions=conditions) for conditions in ways]
        for call in group[1:]:
            if call.command and run_side_by_side(group[0], call):  # the two can collide
                merged.append(replace(call, needs=first.needs))
                break
    return merged


def run_side_by_side(one: Call, other: Call) -> bool:
    """Whether one run can have both under way at once."""
    if exclude_each_other(one.conditions, other.conditions):
        return False
    if other.schedules and set(one.schedules).isdisjoint(other.schedules):
        return False
    return between(one.position, other.position) is Order.PARALLEL


def _united(calls: list[Call]) -> Call:
    via: dict[Location, None] = {}
    behind: dict[Location, None] = {}
    needs: dict[str, None] = {}
    for call in calls:
        via |= dict.fromkeys(call.via)
        behind |= dict.fromkeys(call.behind)
        needs |= dict.fromkeys(call.needs)
    return replace(calls[0], via=tuple(via), behind=tuple(behind), needs=tuple(needs))


class SpecInputs(Struct, frozen=True):
    """What a spec says of the jobs that it reads."""

    values: dict[str, str] = {}  # `with`
    env: dict[str, str] = {}
    schedules_on: bool = False  # a schedule that starts off has been switched on


class JobCalls(Struct, frozen=True):
    """The calls of a job that a spec names, and the keys of `with` that it asked for."""

    calls: list[Call]
    asked: frozenset[str]
    behind: dict[str, tuple[Location, ...]] = {}  # as on a FoundJob


class Declared(Struct, frozen=True):
    """A job as its file declares it."""

    name: str | None  # None where the whole file is one job
    line: int = 1
    schedules: tuple[Schedule, ...] = ()
    events: frozenset[Event] = frozenset()


class FoundJob(Struct, frozen=True, kw_only=True):
    """A job of the repository, with its calls as its schedule runs them, if it has one."""

    file: Path
    line: int
    name: str | None
    schedule: Schedule | None
    calls: list[Call]
    used: frozenset[str] = frozenset()  # the keys of `with` that it asked for
    own_keys: frozenset[str] = frozenset()  # those that mean another thing in another job
    # For each of those keys, the repository's code that makes the value when the job runs.
    behind: dict[str, tuple[Location, ...]] = {}
    events: frozenset[Event] = frozenset()
    is_script: bool = False  # a script, make target or function: no orchestrator or CI declares it
    is_fragment: bool = False  # it only runs as part of other jobs
