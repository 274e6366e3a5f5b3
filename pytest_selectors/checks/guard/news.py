"""What a change does, for the top of a pull request's report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pytest_selectors.checks.guard.builders import Builders
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.jobs import waits
from pytest_selectors.jobs.schedule import Event
from pytest_selectors.model.findings import Move, News
from pytest_selectors.model.graph import Ids
from pytest_selectors.model.recording import RecordedGap, Recording
from pytest_selectors.report.text import plural

Details = tuple[str, ...]
_TOLD_KINDS = ("model", "seed", "snapshot", "table", "operation")


def news_of(today: Today, now: Recording, past: Past, since: str) -> News:
    graph = today.graph
    told = {
        id for id, node in (*graph.nodes.items(), *graph.absent.items()) if node.kind in _TOLD_KINDS
    }
    left, entered = defaultdict(list), defaultdict(list)
    for subject in today.subjects:
        before = past.subjects.get(subject.key)
        is_review = (
            subject.job and subject.job.events == {Event.REVIEW} and not subject.is_scheduled
        )
        if is_review:  # slim CI may take any model, which is no news
            continue
        members = now.subjects[subject.key].members()
        was = past.members(before) if before else members & past.known
        for id in (was - members) & told:
            left[id].append(today.item_of(subject.key))
        for id in (members - was) & told:
            entered[id].append(today.item_of(subject.key))

    new = (told & graph.nodes.keys()) - past.known - today.left_out
    names = defaultdict(list)
    for id in sorted(left.keys() | entered.keys() | new):
        names[tuple(left[id]), tuple(entered[id]), id in new].append(graph.name(id))
    moves = [Move(tuple(alike), *key) for key, alike in names.items()]
    moves.sort(key=lambda move: (move.are_new, -len(move.names)))
    deleted = past.baseline.renamed(past.recording.known) - graph.every_id - past.known
    models = [
        id.split(".", 2)[-1] for id in sorted(deleted) if not id.startswith(("test.", "source."))
    ]
    moves += [Move(tuple(models), (), (), are_deleted=True)] if models else []

    gaps = [gap for gap in sorted(now.gaps - past.gaps) if gap == RecordedGap("built", gap.about)]
    return News(
        since=since,
        moves=tuple(moves),
        unbuilt=tuple(graph.name(gap.about) for gap in gaps),
        nowhere=Builders(today, None).nowhere,
        subjects=tuple(_of_subjects(today, now, past)),
    )


def _of_subjects(today: Today, now: Recording, past: Past) -> Iterator[tuple[str, str, Details]]:
    for key in past.gone:
        yield today.item_of(key), "is gone", ()
    for subject in today.subjects:
        item, facts = today.item_of(subject.key), subject.facts
        before, schedule = past.subjects.get(subject.key), subject.resolution.schedule
        when = (waits.in_words(schedule),) if schedule else ()
        runs = "runs {}" if schedule else "has no schedule"
        members = now.subjects[subject.key].members()
        if not before:
            count = _counted(members, today)
            yield item, f"is new, with {count}" + (f", and {runs}" if subject.job else ""), when
            continue
        if subject.job and (facts.schedule, facts.wait) != (before.schedule, before.wait):
            was = "Its schedule was {}" if before.schedule else "It had no schedule"
            yield item, f"now {runs}. {was}", (*when, before.schedule)
        new = [line for line in facts.runs if line not in before.runs]
        old = [line for line in before.runs if line not in facts.runs]
        if facts.definition != before.definition:
            was_in = past.members(before)
            moves = {"gains": members - was_in, "loses": (was_in - members) & today.graph.every_id}
            effect = [f"{verb} {_counted(ids, today)}" for verb, ids in moves.items() if ids]
            yield item, ", and ".join(["has a new definition", *effect]), ()
        elif any(part.call and part.call.shown for part in subject.resolution.parts):
            continue  # Dagster makes its commands from the nodes, whose moves are told
        elif new and old:
            yield item, "now runs {}, in place of {}", (new[0], old[0])
        elif new or old:
            yield item, "now also runs {}" if new else "no longer runs {}", ((new or old)[0],)


def _counted(ids: Ids, today: Today) -> str:
    """Tests only where there is nothing else."""
    others = ids - today.graph.tests
    return plural(len(ids), "test") if ids and not others else plural(len(others), "node")
