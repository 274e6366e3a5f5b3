"""What a change does, for the top of a pull request's report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.jobs import waits
from pytest_selectors.jobs.schedule import Event
from pytest_selectors.model.findings import Move, News
from pytest_selectors.model.recording import RecordedGap, Recording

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
        if not before or is_review:  # slim CI may take any model, which is no news
            continue
        was, members = past.members(before), now.subjects[subject.key].members()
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
        subjects=tuple(_of_subjects(today, now, past)),
    )


def _of_subjects(today: Today, now: Recording, past: Past) -> Iterator[tuple[str, str]]:
    for key in past.gone:
        yield today.item_of(key), "is gone"
    for subject in today.subjects:
        item, facts = today.item_of(subject.key), subject.facts
        before, schedule = past.subjects.get(subject.key), subject.resolution.schedule
        runs = f"runs {waits.in_words(schedule)}" if schedule else "has no schedule"
        if not before:
            count = len(now.subjects[subject.key].members() - today.graph.tests)
            yield item, f"is new, with {count:,} nodes" + (f", and {runs}" if subject.job else "")
            continue
        if subject.job and (facts.schedule, facts.wait) != (before.schedule, before.wait):
            yield item, f"now {runs}; before, {before.schedule or 'it had no schedule'}"
        if set(facts.runs) != set(before.runs) or facts.definition != before.definition:
            yield item, "has other commands" if subject.job else "has another definition"
