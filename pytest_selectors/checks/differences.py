"""How one selector or job differs between two commits, besides the nodes that it takes."""

from __future__ import annotations

from pytest_selectors.checks import slim_ci, timing
from pytest_selectors.checks.definitions import commands_of, definition_of
from pytest_selectors.jobs import waits
from pytest_selectors.report.text import some_of
from pytest_selectors.resolve.destinations import counterparts, destinations, in_words
from pytest_selectors.resolve.resolution import Resolution, union


def of_certainty(old: Resolution, new: Resolution) -> list[str]:
    """A call that has come under a condition still may take the same nodes."""
    kept = old.selected & new.selected
    lost, gained = (old.sure - new.sure) & kept, (new.sure - old.sure) & kept
    notes = []
    if lost:
        notes.append(f"Now taken only on some runs: {len(lost)} of its nodes.")
    if gained:
        notes.append(f"Now taken on every run: {len(gained)} more of its nodes.")
    return notes


def of_text(old: Resolution, new: Resolution) -> list[str]:
    before, now = (commands_of(one) if one.calls else (definition_of(one),) for one in (old, new))
    removed = [line for line in before if line not in now]
    added = [line for line in now if line not in before]
    notes = [*(f"Was: {line}" for line in removed), *(f"Now: {line}" for line in added)]
    if any(map(slim_ci.STATE_TERM.search, [*removed, *added])) and new.parts:
        notes += slim_ci.for_one_change(removed, added, new.parts[0])
    return notes


def of_schedule(old: Resolution, new: Resolution) -> list[str]:
    before, now = (_when(one) for one in (old, new))
    return [] if before == now else [f"Its schedule was {before}, and is now {now}."]


def _when(job: Resolution) -> str:
    if not job.schedule:
        return "none"
    wait = waits.longest_wait([job.schedule])
    longest = f" (longest wait: {waits.duration_in_words(wait)})" if wait else ""
    return waits.in_words(job.schedule) + longest


def of_destinations(old: Resolution, new: Resolution) -> list[str]:
    """What moves on one target or set of vars, while the job as a whole keeps it."""
    before, now = destinations(old.parts), destinations(new.parts)
    kept = (old.selected & new.selected) - new.graph.tests
    notes = []
    for was, is_now in counterparts(before, now):
        had = union(before[was]) if was is not None else frozenset()
        has = union(now[is_now]) if is_now is not None else frozenset()
        for verb, ids in (("Entered", has - had), ("Left", had - has)):
            names = sorted(map(new.graph.name, ids & kept))
            if names:
                notes.append(f"{verb} on {in_words(is_now or was or '')}: {some_of(names)}.")
    return notes


def of_refreshes(old: Resolution, new: Resolution) -> list[str]:
    ids = timing.rebuilt_in_full(new.parts).keys() - timing.rebuilt_in_full(old.parts).keys()
    names = sorted(map(new.graph.name, ids))
    return [f"Now rebuilt in a full refresh: {some_of(names)}."] if names else []
