"""Sorts the calls of a job into sure, possible, idle and unread, and picks those of a `step`."""

from __future__ import annotations

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError, did_you_mean
from pytest_selectors.jobs.calls import Call, merge, run_side_by_side
from pytest_selectors.jobs.conditions import OF_SCHEDULE, Condition, any_one
from pytest_selectors.model import dbt_flags
from pytest_selectors.model.command import Command, Status
from pytest_selectors.model.placeholder import readable

MAX_STEPS_NAMED = 9


def classify(calls: list[Call], is_declared: bool = False) -> list[Call]:
    """Each call once, with its status. `is_declared` says that the user vouches that they run."""
    idle_verbs = _idle_verbs(calls)
    groups: dict[object, list[Call]] = {}
    for call in calls:
        groups.setdefault(call.identity, []).append(call)
    distinct = []
    for group in groups.values():
        distinct += _distinct(group)
    vouched = _vouched_for(distinct, idle_verbs) if is_declared else frozenset()
    return [replace(call, status=_status(call, idle_verbs, vouched)) for call in distinct]


def switched_on(calls: list[Call], at: Location, what: str) -> list[Call]:
    """The calls of a job that is meant to be disabled, as they would be if it were not."""
    least = min((call.off for call in calls), default=1)
    if not least:
        running = next(call for call in calls if not call.off)
        message = f"{what} is marked `disabled: true`, but it is on: it runs {running.at}."
        raise SelectorsError(f"{message} Switch it off, or remove `disabled`.", at)
    return [replace(call, off=call.off - least) for call in calls]


def of_step(calls: list[Call], step: str, at: Location, what: str) -> list[Call]:
    """The calls that `step` picks. `what` names the job."""
    found = matching(calls, step)
    if found:
        return found
    names: list[str] = []
    for call in calls:
        names += call.steps
        if call.command:
            names.append(call.label)
    listed = "; ".join(list(dict.fromkeys(names))[:MAX_STEPS_NAMED])
    hint = did_you_mean(step, names) or f" It has: {listed}"
    raise SelectorsError(f"{what} has no step or command that matches {step!r}.{hint}", at)


def matching(calls: list[Call], step: str) -> list[Call]:
    """By a step's name, else by a whole command, else by a piece of one."""
    by_name = [call for call in calls if step in call.steps]
    if by_name:
        return by_name
    piece = _tidy(step)
    by_command = [call for call in calls if piece in _spellings(call)]
    if by_command:
        return by_command
    return [call for call in calls if any(piece in text for text in _spellings(call))]


def _vouched_for(calls: list[Call], idle_verbs: set[str]) -> frozenset[Condition]:
    """The conditions that all the calls share. Any other may set one call against another."""
    shared = []
    for call in calls:
        if _status(call, idle_verbs, call.conditions) is Status.SURE:
            shared.append(call.conditions)
    vouched = frozenset.intersection(*shared) if shared else frozenset()
    return frozenset(one for one in vouched if not one.key.startswith(OF_SCHEDULE))


def _status(call: Call, idle_verbs: set[str], vouched: frozenset[Condition]) -> Status:
    if call.off:
        return Status.IDLE
    if call.command is None:
        return Status.UNREAD
    if _verb(call.command) in idle_verbs or call.command.is_dry_run:
        return Status.IDLE
    if call.conditions - vouched:
        return Status.POSSIBLE
    return Status.SURE


def _idle_verbs(calls: list[Call]) -> set[str]:
    """Listing and compiling count only in a job that does nothing else, even when all is on."""
    verbs = {_verb(call.command) for call in calls if call.command}
    # A retry takes nothing new, and dbt 2's `freshness` takes models but builds none.
    looking = {"ls", "compile", "retry", "freshness"}
    if verbs - looking:
        return looking
    return {"ls"} if "compile" in verbs else set()


def _verb(command: Command) -> str:
    """Empty where it cannot be told, or for a retry of what another job ran."""
    operands, values = dbt_flags.glance(command.arguments)
    if not operands or (operands[0] == "retry" and "--state" in values):
        return ""
    return "ls" if operands[0] == "list" else operands[0]


def _distinct(same: list[Call]) -> list[Call]:
    """One call for all those of a command, and a second if that runs beside it."""
    least = min(call.off for call in same)
    same = sorted((call for call in same if call.off == least), key=_how_unsure)
    ways = []
    for call in same:
        for conditions in call.ways:
            ways.append(replace(call, conditions=conditions, alternatives=(), steps=same[0].steps))
    first, *others = sorted(merge(ways), key=_how_unsure)
    beside = [call for call in others if not least and run_side_by_side(first, call)]
    along = [call for call in others if call not in beside]
    return [_on_every_way(first, along), *beside[:1]] if first.command else [first]


def _on_every_way(first: Call, others: list[Call]) -> Call:
    """With each schedule under which it runs as surely, and each way that leads to it."""
    schedules = list(first.schedules)
    ways = [first.conditions]
    for other in others:
        if other.conditions == first.conditions:
            schedules += other.schedules
        elif other.schedules == first.schedules and not first.conditions <= other.conditions:
            ways.append(other.conditions)
    first = replace(first, schedules=tuple(dict.fromkeys(schedules)))
    if len(ways) == 1:
        return first
    return replace(first, conditions=any_one(ways), alternatives=tuple(ways))


def _how_unsure(call: Call) -> int:
    return len(call.conditions)


def _spellings(call: Call) -> list[str]:
    found = [_tidy(call.text)]
    if call.command:
        found.append(_tidy(" ".join([call.command.tool, *call.command.arguments])))
        found.append(call.label)
    return found


def _tidy(text: str) -> str:
    return " ".join(readable(text).replace("\\\n", "").split())
