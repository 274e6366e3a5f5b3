"""Says which calls keep a selection from being known, and what to do about each."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_selectors.errors import SelectorsError, shown
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.conditions import in_words
from pytest_selectors.model.command import Status
from pytest_selectors.model.findings import Finding
from pytest_selectors.model.graph import Ids
from pytest_selectors.resolve.resolution import Resolution

MAX_CALLS_NAMED = 10
DECIDE = "Decide the condition under `with`, or pick the calls that run with `step`."


def unread(calls: Sequence[Call], in_guard: bool = False) -> list[Finding]:
    """One finding for all the keys that `with` lacks, and one for each other unread call."""
    calls = [call for call in calls if call.status is Status.UNREAD]
    lacking = [call for call in calls if call.needs]
    found = [_lacking_values(lacking)] if lacking else []
    for call in calls:
        if not call.needs:
            found.append(Finding("unread", call.cause, call.at, notes=(_remedy(call, in_guard),)))
    return list(dict.fromkeys(found))


def undecided(resolution: Resolution, ids: Ids) -> Finding:
    """For `ids`, which only possible calls take."""
    notes = []
    for part in resolution.parts:
        if not part.is_sure and not ids.isdisjoint(part.selected):
            notes.append(f"{part.at}: {part.label} {why_not_sure(part.call)}.")
    notes = notes[:MAX_CALLS_NAMED]
    notes.append(DECIDE)
    count = "1 node is" if len(ids) == 1 else f"{len(ids)} nodes are"
    return Finding("undecided", f"{count} taken only on some runs", notes=tuple(notes))


def why_not_sure(call: Call | None) -> str:
    """Completes a sentence about a call that is not sure to run."""
    if call is None or call.status is Status.SURE:
        return "depends on what has changed"
    if call.status is Status.IDLE:
        return "is disabled" if call.off else "builds nothing"
    return f"runs only if {in_words(call.conditions)}"


def nothing_runs(resolution: Resolution) -> SelectorsError:
    """The error for a selection whose calls are all unread or idle."""
    findings = unread(resolution.calls)
    if findings:
        first, *others = findings
        lines = [first.summary, *first.notes, *(other.as_sentence() for other in others)]
        return SelectorsError("\n".join(lines), first.at)
    if not resolution.calls:
        return SelectorsError("`inventory.ignore` hides all its calls", resolution.at)
    call = resolution.calls[0]
    if call.off:
        advice = "If it is meant to be off, write `disabled: true` in `job`."
        return SelectorsError(f"{call.label} is disabled, so nothing runs\n{advice}", call.at)
    return SelectorsError(f"{call.label} is a dry run, so nothing runs", call.at)


def needed_values(calls: Sequence[Call]) -> list[str]:
    return list(dict.fromkeys(key for call in calls for key in call.needs))


def needed_variables(calls: Sequence[Call]) -> dict[str, str]:
    """Those that `env` must give, with the project's own defaults."""
    defaults: dict[str, str] = {}
    for call in calls:
        defaults |= call.defaults
    return defaults


def _lacking_values(calls: Sequence[Call]) -> Finding:
    keys = needed_values(calls)
    defaults = needed_variables(calls)
    example = ", ".join(f"{key!r}: VALUE" for key in keys if key not in defaults)
    notes = []
    if example:
        notes.append(
            f"Give each under `with` in the job or the inventory ({example}), "
            "or under `env` for a `command`."
        )
    if defaults:
        example = ", ".join(f"{name}: {value!r}" for name, value in defaults.items())
        notes.append(
            "The machine that runs the job may set these variables, which change the project. Put "
            f"their values there under `env` in the spec. The project's defaults are {example}."
        )
    if len(calls) > 1:
        notes += [f"{call.at} needs {', '.join(call.needs)}." for call in calls[:MAX_CALLS_NAMED]]
    lack = "has no value" if len(keys) == 1 else "have no values"
    summary = f"the selection depends on {' and '.join(keys)}, which {lack} here"
    return Finding("unread", summary, calls[0].at, notes=tuple(dict.fromkeys(notes)))


def _remedy(call: Call, in_guard: bool) -> str:
    if call.needs_load:
        return f"To read it, add `load: [{call.needs_load}]` under `inventory`."
    if in_guard:
        return "It counts as building nothing. Once it is accepted, any change to its code fails."
    step = f" and step {call.steps[-1]!r}" if call.steps else ""
    return (
        "Pick the other calls with `step`. Or, if it builds nothing that matters, list its file "
        f"({shown(call.at.file)}){step} under `inventory.ignore`."
    )
