"""Compares what every selector, job and check takes on two sides."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.checks import differences
from pytest_selectors.checks.explain.reasons import Reasons
from pytest_selectors.errors import SelectorsError, shown
from pytest_selectors.model.command import Status
from pytest_selectors.model.context import Context
from pytest_selectors.model.expression import terms
from pytest_selectors.model.findings import Change, Mark, Offender, OtherSide
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.resolve.resolution import Part, Resolution, prefetch
from pytest_selectors.resolve.resolver import Resolver, extreme_states
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.spec.model import Check

MAX_TRACED = 50
Subjects = dict[str, Callable[[Survey], Resolution]]


class Side(Struct, frozen=True):
    """What one subject takes on one side, as far as it could be resolved."""

    resolution: Resolution | None
    problem: str = ""

    @property
    def selected(self) -> Ids:
        return self.resolution.selected if self.resolution else NOTHING


class Comparison(Struct, frozen=True):
    """The changes, which also list what is unresolved alike on both sides."""

    changes: list[Change]
    differs: bool


def subjects(survey: Survey) -> Subjects:
    """Each named selector, job and check, with the way to resolve it in any survey.

    The two sides may ignore different jobs, so neither leaves any out.
    """
    selectors, jobs = survey.selectors(), survey.inventory.own_jobs(with_ignored=True)
    found: Subjects = {}
    for selector in selectors:
        found[selector.label] = partial(Survey.resolve, selection=selector)
    for job in jobs:
        found[job.label] = partial(Survey.resolve_job, job=job)
    for spec in survey.workspace.specs(survey.repository):
        file = Path(shown(spec.path, survey.repository)).as_posix()
        for check in spec.checks:
            folder = survey.workspace.folder_of(check.context, spec.path.parent)
            if folder in (survey.folder, None) and _adds_something(check, survey):
                found[f"{file}::{check.name}"] = partial(_resolve_check, check=check)
    return found


def resolved(subjects: Subjects, survey: Survey) -> dict[str, Side]:
    resolutions, sides = {}, {}
    for name, resolve in subjects.items():
        try:
            resolutions[name] = _at_its_most(resolve(survey))
        except SelectorsError as error:
            sides[name] = Side(None, error.headline)
    prefetch([part for resolution in resolutions.values() for part in resolution.parts])
    for name, resolution in resolutions.items():
        unread = resolution.having(Status.UNREAD)
        try:
            _ = resolution.selected  # the tool may refuse it only now
            sides[name] = Side(resolution, unread[0].cause if unread else "")
        except SelectorsError as error:
            sides[name] = Side(None, error.headline)
    return {name: sides[name] for name in subjects}


def compare(
    before: dict[str, Side], after: dict[str, Side], other: OtherSide, verbose: bool
) -> Comparison:
    """Against a ref, `after` is the working tree. Otherwise `before` is, and `after` is `other`."""
    changes, differs = [], False
    for name in after | before:
        old, new = before.get(name), after.get(name)
        change = _Pair(name, old, new, other, verbose).change()
        if change:
            changes.append(change)
            differs = differs or not _is_unresolved_alike(old, new, change, other)
    return Comparison(changes, differs)


def without_ignored(comparison: Comparison, survey: Survey) -> Comparison:
    """A job that the inventory ignores is worth a word only if it has changed."""
    inventory = survey.inventory
    ignored = {job.label for job in inventory.every_job} - {job.label for job in inventory.jobs()}
    changes = [c for c in comparison.changes if c.name not in ignored or c.status != "unresolved"]
    return Comparison(changes, comparison.differs and bool(changes))


def _is_unresolved_alike(
    old: Side | None, new: Side | None, change: Change, other: OtherSide
) -> bool:
    if not old or not new or change.status != "unresolved":
        return False
    if other.kind == "dbt" and not old.resolution and not new.resolution:
        return True  # each release words a refusal in its own way
    return old.problem == new.problem


def _adds_something(check: Check, survey: Survey) -> bool:
    """A plain check of a selector or job would only repeat that one's change."""
    selection, job = check.selection, check.selection.job
    is_plain = selection.selector or selection.every or (job and not job.values and not job.each)
    context = replace(check.context, project=None, manifest=None, state=None)
    if context.target == survey.project.target:
        context = replace(context, target=None)
    return not is_plain or bool(check.given or selection.resource_types) or context != Context()


def _resolve_check(survey: Survey, check: Check) -> Resolution:
    # A given manifest is of one side at most.
    context = replace(survey.context.overlaid(check.context), manifest=None)
    resolver = Resolver(survey.workspace, Path(check.at.file).parent, check.given)
    return resolver.resolve_leniently(check.selection, context)


def _at_its_most(resolution: Resolution) -> Resolution:
    """With each state term matching whatever makes the selection largest."""
    parts = [
        part.pretending(extreme_states(part, most=True)) if part.query.state_terms else part
        for part in resolution.parts
    ]
    return replace(resolution, parts=parts)


class _Pair(Struct, frozen=True):
    """One subject on both sides. A side is None where the subject does not exist."""

    name: str
    old: Side | None
    new: Side | None
    other: OtherSide
    verbose: bool

    def change(self) -> Change | None:
        sides = [side for side in (self.old, self.new) if side]
        resolutions = [side.resolution for side in sides if side.resolution]
        if len(resolutions) < len(sides):
            is_one_sided = bool(resolutions) and self.other.kind != "ref"
            return Change(
                self.name, "refused" if is_one_sided else "unresolved", notes=self._problems()
            )
        old, new = (side.selected if side else NOTHING for side in (self.old, self.new))
        edits = self._edits() if len(sides) == 2 else []
        notes = [*self._problems(), *edits]
        if len(sides) == 2 and old == new:
            status: Literal["changed", "unresolved"] = "changed" if edits else "unresolved"
            return Change(self.name, status, notes=tuple(notes)) if notes else None
        tests = NOTHING.union(*(resolution.graph.tests for resolution in resolutions))
        # Tests follow their models, so they are listed only where nothing else has changed.
        hidden = tests if (old ^ new) - tests and not self.verbose else NOTHING
        if (old ^ new) & hidden:
            notes.append(
                f"Tests: {len((new - old) & tests)} entered, {len((old - new) & tests)} left."
            )
        if any(
            len(ids) > 1 for r in resolutions for p in r.parts for ids in p.query.given.values()
        ):
            notes.append("State terms are taken to match every node.")
        entered = self._offenders(new - old - hidden, self.new, "unexpected")
        left = self._offenders(old - new - hidden, self.old, "missing")
        if len(sides) == 2:
            return Change(self.name, "changed", entered, left, tuple(notes))
        return Change(self.name, "added" if self.new else "removed", entered, left, tuple(notes))

    def _problems(self) -> tuple[str, ...]:
        old, new = (side.problem if side else "" for side in (self.old, self.new))
        if self.other.kind == "ref":
            labels = "Before", "Now", "Then as now"
        else:
            kind = self.other.kind
            labels = f"With {kind} {self.other.own}", f"With {kind} {self.other.name}", "With both"
        if old == new:
            return (f"{labels[2]}: {old}",) if old else ()
        return tuple(
            f"{label}: {problem}"
            for label, problem in zip(labels, (old, new), strict=False)
            if problem
        )

    def _edits(self) -> list[str]:
        """What a list of all its nodes cannot show."""
        assert self.old and self.old.resolution and self.new and self.new.resolution  # noqa: PT018
        old, new = self.old.resolution, self.new.resolution
        notes = differences.of_certainty(old, new)
        if self.other.kind == "ref":
            notes += differences.of_text(old, new) + differences.of_schedule(old, new)
            notes += differences.of_destinations(old, new) + differences.of_refreshes(old, new)
        return notes

    def _offenders(self, ids: Ids, owner: Side | None, mark: Mark) -> tuple[Offender, ...]:
        """`owner` is the side that selects these nodes."""
        if not owner or not owner.resolution:
            return ()
        after = self.new.resolution if self.new else None
        reasons = Reasons(after, self.verbose) if after and after.parts else None
        is_brief = len(ids) > MAX_TRACED and not self.verbose
        found = []
        for id in sorted(ids):
            offender = Offender(id, owner.resolution.graph.name(id), mark, "")
            if after and reasons:
                offender = replace(offender, reason=self._reason(id, after, reasons, is_brief))
            elif after:
                offender = replace(offender, reason="no call of the job runs any more")
            found.append(self._with_cause(offender) if self.other.kind != "ref" else offender)
        return tuple(found)

    def _reason(self, id: str, after: Resolution, reasons: Reasons, is_brief: bool) -> str:
        is_ref = self.other.kind == "ref"
        if id in after.graph.absent:
            return "is now disabled" if is_ref else "is disabled there"
        if id not in after.graph.nodes:
            return "was deleted or renamed" if is_ref else "does not exist there"
        # Of a node that is taken, the terms that miss it say nothing.
        reason = reasons.of(id, is_brief, with_misses=id not in after.selected)
        before = self.old.resolution if self.old else None
        if before and before.parts and id not in before.graph.nodes:
            return f"{'is new' if is_ref else 'exists only there'}; {reason}"
        return reason

    def _with_cause(self, offender: Offender) -> Offender:
        """Adds the term that takes the node on one side only, and the rule behind that."""
        assert self.old and self.old.resolution and self.new and self.new.resolution  # noqa: PT018
        id = offender.id
        for old, new in zip(self.old.resolution.parts, self.new.resolution.parts, strict=False):
            if (id in old.selected) == (id in new.selected):
                continue
            taking_old, taking_new = _terms_taking(old, id), _terms_taking(new, id)
            named = taking_old ^ taking_new or taking_old or {str(term) for term in old.terms[:1]}
            rules = old.project.rules_that_differ(new.project, old.query, id)
            return replace(offender, term=" ".join(sorted(named)), differing_rule="; ".join(rules))
        return offender


def _terms_taking(part: Part, id: str) -> set[str]:
    found = set()
    for term, _ in terms(part.query.expression):
        with suppress(SelectorsError):
            if id in part.project.takes(term, part.query):
                found.add(str(term))
    return found
