"""Resolves a selection into the queries behind it, each in its own project and context."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pytest_selectors.errors import Location, ProjectError, Refusal, SelectorsError, shown
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.command import Status
from pytest_selectors.model.context import Context
from pytest_selectors.model.expression import terms
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.model.placeholder import NeedsValues
from pytest_selectors.model.project import Project, Query
from pytest_selectors.model.selection import Job, Selection, Text
from pytest_selectors.resolve.doubts import nothing_runs
from pytest_selectors.resolve.locate import Locator
from pytest_selectors.resolve.resolution import Part, Resolution, united
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.model import Given

if TYPE_CHECKING:  # the readers of jobs are most of the package, and most checks need none
    from pytest_selectors.resolve.inventory import Inventory, ListedJob


class Resolver:
    """For the selections of one check, whose spec lies in the folder `home`."""

    def __init__(
        self,
        workspace: Workspace,
        home: Path,
        given: Sequence[Given] = (),
        with_schedules: bool = False,
    ) -> None:
        """`with_schedules` looks up the schedule of each job that a check names."""
        self._with_schedules = with_schedules
        self._workspace = workspace
        self._home = home
        self._given = given

    def resolve(self, selection: Selection, context: Context) -> Resolution:
        """A resolution with at least one part."""
        resolution = self.resolve_leniently(selection, context)
        if not resolution.parts:
            raise nothing_runs(resolution)
        return resolution

    def resolve_leniently(self, selection: Selection, context: Context) -> Resolution:
        """A resolution whose calls may all be idle or unread."""
        if selection.jobs:
            entries: list[Resolution] = []
            for inner in selection.jobs:
                entry = self.resolve_leniently(inner, context)
                entries += (
                    entry.entries if inner.every or (inner.job and inner.job.each) else [entry]
                )
            return united(", ".join(entry.label for entry in entries), selection.at, entries)
        if selection.every == "scheduled":
            return self._scheduled(selection, context)
        if selection.every == "selectors":
            return self._selectors(selection, context)
        if selection.job:
            return self._job(selection.job, selection, context)
        if selection.command:
            return self._line(selection.command, context)
        project = self._workspace.project(context, self._home)
        query = self._pretending(project.query(selection, context), project)
        part = Part(project, query, context, selection.label, selection.at)
        return Resolution(part.label, selection.at, [part])

    def inventory(self, context: Context) -> Inventory:
        from pytest_selectors.resolve.inventory import Inventory

        return Inventory(self._workspace, self._home, context)

    def listed_job(self, job: ListedJob, context: Context, is_lenient: bool = False) -> Resolution:
        """A job of the inventory, as its schedule runs it."""
        if job.listing:
            resolution = self.resolve(job.listing, context)
            parts = [replace(part, job=job.label) for part in resolution.parts]
            resolution = replace(resolution, label=job.label, parts=parts)
        else:
            resolution = self.from_calls(job.label, job.at, job.calls, context, is_lenient)
        aliases = [job.selection.label, job.place.name or ""]
        resolution = replace(resolution, aliases=aliases, job=job.selection.job)
        return _on_schedule(resolution, job.schedule if job.is_scheduled else None)

    def from_calls(
        self,
        label: str,
        at: Location | None,
        calls: Sequence[Call],
        context: Context,
        is_lenient: bool = False,
    ) -> Resolution:
        """A call that cannot be resolved is unread, unless the job is sure to break down on it.

        With `is_lenient`, it is unread even then.
        """
        parts, resolved, errors = [], [], []
        for call in calls:
            if call.status in (Status.SURE, Status.POSSIBLE):
                try:
                    parts.append(replace(self.part_of(call, context), job=label))
                except SelectorsError as error:
                    is_fatal = call.status is Status.SURE or isinstance(
                        error, ProjectError | Refusal
                    )
                    if is_fatal and not is_lenient and not isinstance(error, NeedsValues):
                        raise
                    call = call.unread(error)
                    errors.append(error)
            resolved.append(call)
        return Resolution(label, at, parts, calls=resolved, errors=errors)

    def part_of(self, call: Call, base: Context) -> Part:
        command = call.command
        assert command
        try:
            context = Locator(self._workspace, self._home, base).context(command)
        except NeedsValues as error:
            raise NeedsValues(error.role, [*error.names, *call.needs], call.at) from None
        if call.needs:
            raise NeedsValues("its environment", list(call.needs), call.at)
        project = self._workspace.project(context, self._home)
        if project.tool != command.tool:
            message = f"this runs {command.tool}, but {shown(project.folder)} is a {project.tool}"
            raise SelectorsError(f"{message} project. Set `project`.", command.at)
        query = self._pretending(project.command_query(command, context), project)
        return Part(project, query, context, call.label, call.at, call, call.status is Status.SURE)

    def _line(self, line: Text, context: Context) -> Resolution:
        from pytest_selectors.resolve.inventory import line_calls, line_label

        calls = line_calls(line, context.env)
        resolution = self.from_calls(line_label(calls), line.at, calls, context)
        return replace(resolution, aliases=[line.text])

    def _job(self, job: Job, selection: Selection, context: Context) -> Resolution:
        from pytest_selectors.resolve.inventory import each_of

        inventory = self.inventory(context)
        if job.scheduled:
            inventory.require_schedule(job, selection)
        if not job.file and not job.step and not job.values:
            loaded = inventory.loaded(job.name, selection.at)
            if any(one.listing for one in loaded):
                whole = united(
                    selection.label, selection.at, [self.listed_job(one, context) for one in loaded]
                )
                return replace(whole, entries=(), job=job)
        schedule = inventory.schedule_of(job) if self._with_schedules else None
        entries = []
        for one, suffix in each_of(job, selection.at):
            calls = inventory.calls_of(
                replace(one, scheduled=one.scheduled or bool(schedule)), selection.at
            )
            resolution = self.from_calls(selection.label + suffix, selection.at, calls, context)
            # A call that only lacks a value is unread too, so `ignore` hides it.
            kept = [
                call
                for call, written in zip(resolution.calls, calls, strict=True)
                if call.status is not Status.UNREAD or not inventory.is_ignored(one, written, calls)
            ]
            aliases = [job.name or (job.file.name if job.file else ""), selection.label]
            resolution = replace(resolution, calls=kept, aliases=aliases, job=one)
            entries.append(_on_schedule(resolution, schedule))
        return united(selection.label, selection.at, entries) if job.each else entries[0]

    def _scheduled(self, selection: Selection, context: Context) -> Resolution:
        jobs = [job for job in self.inventory(context).own_jobs() if job.is_scheduled]
        if not jobs:
            raise SelectorsError(
                "no job of this project has a schedule that is switched on\n"
                "`pytest-selectors jobs` lists those that were found. If the schedules are kept "
                "elsewhere, list the jobs under `inventory.scheduled`.",
                selection.at,
            )
        entries = [whatever_changed(self.listed_job(job, context)) for job in jobs]
        entries = [entry for entry in entries if not only_looks(entry)] or entries
        return united(selection.label, selection.at, entries)

    def _selectors(self, selection: Selection, context: Context) -> Resolution:
        entries = []
        for name, at in self._workspace.project(context, self._home).selectors().items():
            named = Selection(at=at, selector=Text(name, at))
            entries.append(whatever_changed(self.resolve(named, context)))
        if not entries:
            raise SelectorsError("the project has no named selectors", selection.at)
        return united(selection.label, selection.at, entries)

    def _pretending(self, query: Query, project: Project) -> Query:
        given = {}
        for entry in self._given:
            if any(term.qualified == entry.term.text for term, _ in terms(query.expression)):
                given[entry.term.text] = _find_all(entry, project)
        return replace(query, given=given) if given else query


def _on_schedule(job: Resolution, schedule: Schedule | None) -> Resolution:
    if not schedule:
        return job
    parts = []
    for part in job.parts:
        own = part.call.schedules if part.call else ()
        parts.append(replace(part, schedules=own or (schedule,)))
    return replace(job, parts=parts, schedule=schedule)


def only_looks(job: Resolution) -> bool:
    """Whether a job, such as one that writes the docs, executes no node."""
    if not job.calls or job.having(Status.UNREAD):
        return False
    return not any(part.executes for part in job.parts)


def whatever_changed(resolution: Resolution) -> Resolution:
    """A part with state terms is sure of the least that they could give, and may take the most."""
    parts = []
    for part in resolution.parts:
        if not part.query.state_terms:
            parts.append(part)
            continue
        parts.append(part.pretending(extreme_states(part, most=False)))
        parts.append(
            replace(
                part.pretending(extreme_states(part, most=True)), is_sure=False, is_upper_bound=True
            )
        )
    return replace(resolution, parts=parts)


def extreme_states(part: Part, most: bool) -> dict[str, Ids]:
    """What its state terms would match for the part to take the most, or the least."""
    everything = frozenset(part.project.graph.nodes)
    given = {}
    for term, is_excluded in terms(part.query.expression):
        if term in part.query.state_terms:
            given[term.qualified] = everything if most != is_excluded else NOTHING
    return given


def _find_all(given: Given, project: Project) -> Ids:
    found = set()
    for name in given.nodes.names:
        try:
            found.add(project.graph.find(name))
        except SelectorsError as error:
            raise SelectorsError(f"under `given`, {error}", given.nodes.line_of(name)) from None
    return frozenset(found)
