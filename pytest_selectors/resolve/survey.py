"""A project with its named selectors and its jobs, for whatever looks at all of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.command import Status
from pytest_selectors.model.context import Context
from pytest_selectors.model.project import Project
from pytest_selectors.model.selection import Selection, Text
from pytest_selectors.resolve.resolution import Part, Resolution, prefetch
from pytest_selectors.resolve.resolver import Resolver, whatever_changed
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.model import Spec
from pytest_selectors.support.paths import repository_of

if TYPE_CHECKING:
    from pytest_selectors.resolve.inventory import Inventory, ListedJob


class Survey(Struct, frozen=True, dict=True):
    """The project in `folder`, in one context."""

    folder: Path
    context: Context
    workspace: Workspace

    @classmethod
    def of_spec(cls, spec: Spec, workspace: Workspace) -> Survey:
        home = spec.path.parent
        return cls(workspace.folder_of(spec.context, home) or home, spec.context, workspace)

    @property
    def project(self) -> Project:
        return self.workspace.project(self.context, self.folder)

    @property
    def repository(self) -> Path:
        return repository_of(self.folder) or self.folder

    @property
    def resolver(self) -> Resolver:
        return Resolver(self.workspace, self.folder)

    @cached_property
    def inventory(self) -> Inventory:
        return self.resolver.inventory(self.context)

    def selectors(self) -> list[Selection]:
        named = self.project.selectors().items()
        return [Selection(at=at, selector=Text(name, at)) for name, at in named]

    def resolve(self, selection: Selection) -> Resolution:
        return self.resolver.resolve(selection, self.context)

    def resolve_job(self, job: ListedJob) -> Resolution:
        return self.resolver.listed_job(job, self.context)

    def known_of_jobs(self, jobs: Sequence[ListedJob]) -> list[Resolution]:
        """Each as far as it can be resolved. A call that cannot be is unread, and fails nothing."""
        found = [self.resolver.listed_job(job, self.context, is_lenient=True) for job in jobs]
        found = list(map(whatever_changed, found))
        prefetch([part for job in found for part in job.parts])
        return list(map(_without_refused, found))

    def open_projects(self) -> None:
        """Opens the project in the context of each call of its jobs, side by side."""
        steps: list[Callable[[], object]] = [self.selectors]
        for job in self.inventory.own_jobs():
            for call in job.calls:
                if call.command and call.status is not Status.IDLE:
                    steps.append(partial(self.resolver.part_of, call, self.context))
        self.workspace.attempt_all(steps)

    def prepare(self, selections: Sequence[Selection], jobs: Sequence[ListedJob] = ()) -> None:
        """Asks the tool about all of these at once. Errors wait until each is resolved."""
        parts: list[Part] = []
        for selection in selections:
            with suppress(SelectorsError):
                parts += self.resolve(selection).parts
        for job in jobs:
            with suppress(SelectorsError):
                parts += self.resolve_job(job).parts
        prefetch(parts)


def _without_refused(job: Resolution) -> Resolution:
    """The tool or an orchestrator may refuse a call only once it is asked for its nodes."""
    parts, calls = [], list(job.calls)
    for part in job.parts:
        try:
            _ = part.selected
            parts.append(part)
        except SelectorsError as error:
            if not part.call:
                raise
            calls = [call.unread(error) if call is part.call else call for call in calls]
    return replace(job, parts=parts, calls=calls)
