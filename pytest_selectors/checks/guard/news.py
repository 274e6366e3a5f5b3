"""What a change does, for the top of a pull request's report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pytest_selectors.checks.guard.builders import Builders
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.subject_edits import edits_of, of_gone
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.checks.guard.words import agreeing, listed, sentence
from pytest_selectors.errors import nearest
from pytest_selectors.jobs.schedule import Event
from pytest_selectors.model.graph import NOTHING
from pytest_selectors.model.recording import Recording

MAX_RENAMES = 10
_TOLD_KINDS = ("model", "seed", "snapshot", "table", "operation")


def news_of(today: Today, now: Recording, past: Past, failing: set[str]) -> Iterator[str]:
    words = today.words
    for key, before in past.gone.items():
        yield of_gone(key, before, today)
    for subject in today.subjects:
        yield from (edit.text for edit in edits_of(subject, past.subjects.get(subject.key), today))
    unbuilt = {gap.about for gap in now.gaps - past.gaps if gap.rule == "built"}
    yield from _moves(today, past, unbuilt, failing)
    deleted = past.baseline.renamed(past.recording.known) - today.graph.every_id - past.known
    gone = {id for id in deleted if not id.startswith(("test.", "unit_test.", "source."))}
    new = [today.graph.name(id) for id in today.graph.of_kinds(_TOLD_KINDS) - past.known]
    for id in sorted(gone) if len(gone) <= MAX_RENAMES else ():
        old = id.split(".", 2)[-1]
        for name in nearest(old, new):
            yield f"`{old}` is gone and `{name}` is new, so it was probably renamed."
            gone.remove(id)
    if gone:
        noun = "actions" if words.selector_noun == "tag" else "models or other resources"
        names = listed(sorted(id.split(".", 2)[-1] for id in gone))
        keys = [key for key, then in past.subjects.items() if gone & past.members(then)]
        what = names if len(gone) == 1 else f"{len(gone):,} {noun} ({names})"
        were = f" {agreeing(gone, 'It was', 'They were')} in {words.title(*keys)}." if keys else ""
        yield f"The project no longer has {what}.{were} To delete or rename one fails no check."


def _moves(today: Today, past: Past, unbuilt: set[str], failing: set[str]) -> Iterator[str]:
    """A sentence for the nodes that leave the same jobs and selectors, and join the same."""
    graph, words = today.graph, today.words
    every = *graph.nodes.values(), *graph.absent.values()
    told = {node.id for node in every if node.kind in _TOLD_KINDS} - today.left_out
    views = {node.id for node in every if node.is_view}
    left: dict[str, list[str]] = defaultdict(list)
    entered: dict[str, list[str]] = defaultdict(list)
    for subject in today.subjects:
        if subject.job and subject.job.events == {Event.REVIEW} and not subject.is_scheduled:
            continue  # slim CI may take any model, which is no news
        before, members = past.subjects.get(subject.key), subject.resolution.selected
        was = members & past.known
        if before:
            held = past.baseline.held(before, subject.resolution.parts, past.known)
            was = NOTHING.union(*(one.members_before for one in held))
        moved = (was ^ members) & told
        tests = (was ^ members) & graph.tests & past.known
        for id in moved | (tests - graph.tests_of(moved.intersection(graph.nodes))):
            (entered if id in members else left)[id].append(subject.key)

    new = (told & graph.nodes.keys()) - past.known
    alike = defaultdict(list)
    for id in sorted(left.keys() | entered.keys() | new | unbuilt):
        alike[id not in unbuilt, id in new, tuple(left[id]), tuple(entered[id])].append(id)
    by_hand = {job.key for job in today.subjects if job.job and not job.job.events}
    by_hand -= {job.key for job in today.subjects if job.is_scheduled}
    for (is_built, are_new, old_keys, new_keys), ids in sorted(alike.items()):
        s, source, goal = agreeing(ids, "s", ""), words.title(*old_keys), words.title(*new_keys)
        if new_keys and by_hand.issuperset(new_keys):
            goal += f", which {agreeing(new_keys, 'has', 'have')} no schedule"
        move = f"leave{s} {source}" if source else f"join{s} {goal or 'no job or selector'}"
        if source and goal:
            move = f"move{s} from {source} to {goal}"
        if not is_built:
            nowhere = f"{agreeing(ids, 'is', 'are')} {Builders(today, None).nowhere}"
            move = (
                f"{move}. So {agreeing(ids, 'it', 'they')} {nowhere}" if source or goal else nowhere
            )
        elif not (source or goal) and views.issuperset(ids) and failing.isdisjoint(ids):
            move += ", which for a view fails no check"
        elif failing and failing.isdisjoint(ids) and source and views.issuperset(ids):
            move += ". That is fine for a view that nothing there reads, and fails no check"
        yield sentence(f"{words.named(ids, 'new' * are_new)} {move}")
