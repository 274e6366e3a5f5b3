"""Which jobs the guard's rules take to build the project."""

from __future__ import annotations

import posixpath
from collections.abc import Collection
from functools import cached_property

from msgspec.structs import replace

from pytest_selectors.checks.guard.subjects import BY_DEFAULT, GuardedSubject, Today
from pytest_selectors.jobs.schedule import Event
from pytest_selectors.model.command import Status
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.resolve.resolution import Part, Resolution, united


class Builders:
    """The scheduled jobs, or whatever stands for them. A possible call builds its nodes."""

    def __init__(self, today: Today, known_tags: Collection[str] | None) -> None:
        """`known_tags` is None where all of today's are about to be recorded."""
        self._today = today
        self.jobs = [subject for subject in today.subjects if subject.job]
        #: Where a node is that none of them takes, and those that take the others.
        self.nowhere, self.regular = self._regular(known_tags)

    def _regular(self, known_tags: Collection[str] | None) -> tuple[str, list[GuardedSubject]]:
        today = self._today
        scheduled = [job for job in self.jobs if job.is_scheduled]
        if any(map(_may_build, scheduled)):
            return "in no scheduled job", scheduled
        selectors = [subject for subject in today.subjects if not subject.job]
        for selector in selectors:
            if selector.facts.schedule == BY_DEFAULT:
                return "not in the default selector", [selector, *scheduled]
        if not today.project.has_set_algebra:
            tags = [tag for tag in selectors if known_tags is None or tag.name in known_tags]
            selectors = tags or selectors
        if any(map(_may_build, selectors)):
            nowhere = "in no selector" if today.project.has_set_algebra else "under no known tag"
            return nowhere, [*selectors, *scheduled]
        return "in no job", [
            job for job in self.jobs if job.job and job.job.events != {Event.REVIEW}
        ]

    def advice_to_add(self, ids: Ids, lost_by: Collection[str]) -> str:
        """Names the one with most of their neighbours, unless it has just lost them."""
        graph, words = self._today.graph, self._today.words
        near = (graph.ancestors(ids, 1) | graph.descendants(ids, 1)) - graph.tests
        folders = {posixpath.dirname(graph.nodes[id].file) for id in ids}
        near |= {id for id in graph.stored if posixpath.dirname(graph.nodes[id].file) in folders}
        able = [one for one in self.regular if one.key not in lost_by]
        best = max(able, key=lambda one: len(near & one.resolution.selected), default=None)
        these = words.these(ids)
        if not best or (len(able) > 1 and near.isdisjoint(best.resolution.selected)):
            return f"Add {these} to {'a selector' if best and not best.job else 'a scheduled job'}."
        title = f"{words.title(best.key)} ({words.place(best.at)})"
        terms = {term.criterion for part in best.resolution.parts for term in part.terms}
        if len(terms) == 1 and min(terms).startswith("tag:"):
            return f"Give {these} the tag `{min(terms).removeprefix('tag:')}`, to be in {title}."
        return f"Add {these} to {title}{', which has related models' * (len(able) > 1)}."

    @cached_property
    def on_merge(self) -> list[GuardedSubject]:
        return [job for job in self.jobs if job.runs_on_merge]

    @cached_property
    def together(self) -> Resolution:
        """The regular ones, as a check of all of them would have it."""
        entries = []
        for subject in self.regular:
            parts = [replace(part, is_sure=True) for part in regular_parts(subject)]
            entries.append(replace(subject.resolution, label=subject.name, parts=parts))
        return united("the regular jobs", self._today.keys.at, entries)

    @cached_property
    def taken(self) -> Ids:
        return NOTHING.union(*(p.selected for one in self.regular for p in regular_parts(one)))

    @cached_property
    def stored(self) -> Ids:
        """The tables of the graphs that they run on, as one may exist on some targets only."""
        projects = [project for subject in self.regular for project in subject.resolution.projects]
        return NOTHING.union(
            *(project.graph.stored for project in projects or [self._today.project])
        )


def regular_parts(subject: GuardedSubject) -> list[Part]:
    """Those that execute nodes, when no model has changed and every source has new rows."""
    parts = []
    for part in subject.resolution.parts:
        waits_for_change = any(not term.startswith("source_status") for term in part.query.given)
        has_no_rows = part.command and "--empty" in part.command.arguments
        if part.executes and part.query.verb != "freshness" and not has_no_rows:
            parts += [] if part.is_upper_bound and waits_for_change else [part]
    return parts


def _may_build(subject: GuardedSubject) -> bool:
    if subject.resolution.having(Status.UNREAD):
        return True
    for part in regular_parts(subject):
        if part.command and not part.query.kinds.isdisjoint(("model", "snapshot", "table")):
            return True
        if not part.command and part.selected - part.project.graph.tests - part.project.graph.idle:
            return True
    return False
