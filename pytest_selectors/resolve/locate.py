"""Finds the project that a command runs on, and the context that it runs in."""

from __future__ import annotations

import os
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError, shown
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context
from pytest_selectors.model.placeholder import placeholders, readable
from pytest_selectors.resolve.projects import nearest_project, tool_of
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.support.paths import repository_of

MAX_PROJECTS_NAMED = 5


class Locator:
    """For the commands of a check whose spec lies in `home`, and whose context is `base`."""

    def __init__(self, workspace: Workspace, home: Path, base: Context) -> None:
        self._workspace = workspace
        self._base = base
        self._own = workspace.folder_of(base, home) or home

    def context(self, command: Command) -> Context:
        folder = self._folder(command)
        project = self.project(command)
        loader = self._workspace.loader(command.tool)
        return loader.context_of(replace(command, folder=folder), self._base, project)

    def project(self, command: Command) -> Path:
        folder = self._folder(command)
        written = self._workspace.loader(command.tool).project_dir(command)
        if written:
            found = self._named(written, folder, command)
        elif folder:
            found = nearest_project(folder, command.tool)
        elif command.folder is None:
            found = self._by_default(command)
        else:
            found = None
        return found or self._standing_for(written or str(command.folder or ""), command)

    def _folder(self, command: Command) -> Path | None:
        """Where it runs, if that is a folder of this repository."""
        if command.folder is None or placeholders(str(command.folder)):
            return None
        return self._in_repository(command.folder, [self._own, self._root(command)], command)

    def _named(self, written: str, folder: Path | None, command: Command) -> Path | None:
        if placeholders(written) or (command.folder and not folder):
            return None
        starts = [folder] if folder else [self._own, self._root(command), _home_of(command)]
        if command.is_job and not folder:
            starts = starts[1:]  # the spec's place says nothing of where a job starts
        for start in starts:
            named = self._in_repository(Path(written), [start], command)
            if named and tool_of(named) == command.tool:
                return named
        return None

    def _by_default(self, command: Command) -> Path | None:
        """For a command that says nothing of folders."""
        if not command.is_job:
            return self._own
        return self._base.project or nearest_project(_home_of(command), command.tool)

    def _standing_for(self, folder: str, command: Command) -> Path:
        """The project that stands for a folder which only exists where the job runs."""
        if self._base.project:
            return self._base.project
        every = self._workspace.folders_under(self._root(command))
        projects = [project for project in every if tool_of(project) == command.tool]
        if len(projects) == 1:
            return projects[0]
        if not projects:
            return self._own
        names = ", ".join(map(shown, projects[:MAX_PROJECTS_NAMED]))
        place = (
            f"runs in {readable(folder)}, which is no project here" if folder else "names no folder"
        )
        message = f"this {place}, and the repository has several projects ({names})."
        needed = " or ".join(placeholders(folder))
        value = f", or give {needed} under `with`" if needed else ""
        raise SelectorsError(f"{message} Set `project`{value}.", command.at)

    def _in_repository(self, path: Path, starts: list[Path], command: Command) -> Path | None:
        for start in starts:
            if os.path.isdir(start / path):
                found = (start / path).resolve()
                # A job's /opt/dbt is not the folder of that name on this machine.
                is_elsewhere = command.is_job and path.is_absolute() and repository_of(self._own)
                if not is_elsewhere or found.is_relative_to(self._root(command)):
                    return found
        return None

    def _root(self, command: Command) -> Path:
        return self._workspace.root_of(command.at.file, self._own)


def _home_of(command: Command) -> Path:
    return Path(command.at.file).absolute().parent
