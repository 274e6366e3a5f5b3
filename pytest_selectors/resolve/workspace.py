"""What one run shares: its projects, each opened once for each context, its specs and its jobs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import ProjectError, SelectorsError, shown
from pytest_selectors.model.context import Context
from pytest_selectors.model.placeholder import NeedsValues
from pytest_selectors.model.project import Loader, Project
from pytest_selectors.resolve.projects import nearest_project, projects_under, tool_of
from pytest_selectors.resolve.readings import JobReadings
from pytest_selectors.spec.find import find_specs
from pytest_selectors.spec.model import InventoryKeys, Spec
from pytest_selectors.spec.read import read_spec
from pytest_selectors.support.files import FilesChanged, read_artifact
from pytest_selectors.support.paths import PROJECT_FILES, repository_of
from pytest_selectors.support.process import side_by_side
from pytest_selectors.support.settings import Settings
from pytest_selectors.support.yamlfile import read_bytes


class _NotOpenYet(Exception):
    """Ends a step of `Workspace.attempt_all`, which is then tried again."""


class Workspace:
    """Remembers whatever is slow to find out, for as long as the files are taken not to change."""

    def __init__(
        self, settings: Settings, flags: InventoryKeys | None = None, target: str | None = None
    ) -> None:
        """`flags` adds to every inventory, and `target` replaces every context's."""
        self.settings = settings
        self.flags = flags or InventoryKeys()
        self.jobs = JobReadings(settings)
        self._target = target
        self._loaders: dict[str, Loader] = {}
        self._projects: dict[str, Project] = {}
        self._failures: dict[str, SelectorsError] = {}  # so that a failed parse is not repeated
        self._wanted: dict[str, Context] | None = None
        self._homes: dict[Path, Path | None] = {}
        self._folders: dict[Path, list[Path]] = {}
        self._roots: dict[tuple[str, Path], Path] = {}
        self._spec_paths: dict[Path, list[Path]] = {}
        self._specs: dict[Path, Spec] = {}
        self._inventories: dict[Path, InventoryKeys] = {}

    # Projects

    @property
    def projects(self) -> list[Project]:
        """Those that are open. Each is there once, though many contexts may share one."""
        return list(dict.fromkeys(self._projects.values()))

    def folders_under(self, root: Path) -> list[Path]:
        """The folders of the projects under `root`."""
        if root not in self._folders:
            self._folders[root] = projects_under(root)
        return self._folders[root]

    def root_of(self, file: str, project: Path) -> Path:
        """The repository that holds a job's file, or else that of the project."""
        if (file, project) not in self._roots:
            found = repository_of(Path(file).absolute().parent) or repository_of(project)
            self._roots[file, project] = (found or project).resolve()
        return self._roots[file, project]

    def folder_of(self, context: Context, home: Path) -> Path | None:
        """The project that a spec in the folder `home` is about."""
        if context.project:
            return context.project
        if home not in self._homes:
            self._homes[home] = nearest_project(home) or self._only_project(home)
        return self._homes[home]

    def project(self, context: Context, home: Path) -> Project:
        folder = self.folder_of(context, home) or home
        context = replace(
            context,
            project=folder,
            manifest=self.settings.manifest or context.manifest,
            target=self._target or context.target,
            state=None,  # the baseline belongs to a query, not to the graph
        )
        key = repr(context)
        if key not in self._projects and key not in self._failures:
            if self._wanted is not None and not context.manifest:
                self._wanted[key] = context
                raise _NotOpenYet
            self._keep(key, partial(self._open, folder, context))
        if key in self._failures:
            raise self._failures[key]
        return self._projects[key]

    def attempt_all(self, steps: Iterable[Callable[[], object]]) -> None:
        """Runs each step to its end, while the projects that they need open side by side.

        A step is started again once its project is open. Its errors are dropped.
        """
        waiting = list(steps)
        while waiting:
            attempted, waiting = waiting, []
            wanted: dict[str, Context] = {}
            self._wanted = wanted
            try:
                for step in attempted:
                    try:
                        step()
                    except _NotOpenYet:
                        waiting.append(step)
                    except SelectorsError:
                        continue
            finally:
                self._wanted = None
            self._open_together(wanted)

    def _open_together(self, wanted: dict[str, Context]) -> None:
        tasks: list[Callable[[], Project]] = []
        for context in wanted.values():
            assert context.project
            tasks.append(partial(self._open, context.project, context))
        if len(tasks) > 1:
            tasks = [future.result for future in side_by_side(tasks)]
        for key, result in zip(wanted, tasks, strict=True):
            self._keep(key, result)

    def _keep(self, key: str, open_project: Callable[[], Project]) -> None:
        try:
            self._projects[key] = open_project()
        except (ProjectError, NeedsValues) as error:
            self._failures[key] = error
        except SelectorsError as error:
            self._failures[key] = ProjectError(error.message, error.at)

    def loader(self, tool: str) -> Loader:
        """Each tool's code is imported only if a project needs it, which a warm run notices."""
        if tool in self._loaders:
            return self._loaders[tool]
        if tool == "dbt":
            from pytest_selectors.dbt.loader import DbtLoader

            return self._loaders.setdefault(tool, DbtLoader(self.settings))
        from pytest_selectors.dataform.loader import DataformLoader

        return self._loaders.setdefault(tool, DataformLoader(self.settings))

    def loader_at(self, folder: Path) -> Loader:
        return self.loader(tool_of(folder) or "dbt")

    def _only_project(self, home: Path) -> Path | None:
        root = repository_of(home)
        folders = self.folders_under(root) if root else []
        return folders[0] if len(folders) == 1 else None

    def _open(self, folder: Path, context: Context) -> Project:
        tool = tool_of(folder)
        if not tool and context.manifest:
            is_dbts = b'"dbt_schema_version"' in read_artifact(context.manifest)
            tool = "dbt" if is_dbts else "dataform"
        if not tool:
            raise ProjectError(
                f"there is no dbt or Dataform project at {shown(folder)}\n"
                f"Set `project` to the folder that holds {', '.join(PROJECT_FILES)}."
            )
        loader = self.loader(tool)
        try:
            return loader.open(folder, context)
        except FilesChanged:
            loader.forget(folder)
            return loader.open(folder, context)

    # Specs

    def add_spec(self, spec: Spec) -> None:
        """Saves reading a file again."""
        self._specs[spec.path.resolve()] = spec
        self._inventories.clear()

    def specs(self, root: Path, strict: bool = False) -> list[Spec]:
        """Those that were read already, and those under `root`. A malformed one checks nothing."""
        for path in self._paths_under(root):
            try:
                self._spec(path)
            except SelectorsError:
                if strict:
                    raise
        return list(self._specs.values())

    def inventory_keys(self, folder: Path) -> InventoryKeys:
        """The `inventory` of the project in `folder`, under the command line's flags."""
        if folder not in self._inventories:
            keys = self._written_inventory(folder)
            self._inventories[folder] = replace(
                keys, values=keys.values | self.flags.values, load=(*keys.load, *self.flags.load)
            )
        return self._inventories[folder]

    def _written_inventory(self, folder: Path) -> InventoryKeys:
        for path in self._paths_under(repository_of(folder) or folder):
            if path not in self._specs and b"inventory" in read_bytes(path):
                self._spec(path)
        by_project: dict[Path | None, list[InventoryKeys]] = {}
        for spec in self._specs.values():
            if spec.inventory:
                project = self.folder_of(spec.context, spec.path.parent)
                by_project.setdefault(project, []).append(spec.inventory)
        # A spec that is above several projects speaks for each that has no inventory of its own.
        found = by_project.get(folder) or by_project.get(None) or [InventoryKeys()]
        if len(found) > 1:
            message = f"a project has one `inventory`, and there is another at {found[0].at}."
            raise SelectorsError(f"{message} Join them.", found[1].at)
        return found[0]

    def _paths_under(self, root: Path) -> list[Path]:
        if root not in self._spec_paths:
            self._spec_paths[root] = [path.resolve() for path in find_specs(root)]
        return self._spec_paths[root]

    def _spec(self, path: Path) -> Spec:
        if path not in self._specs:
            self._specs[path] = read_spec(path)
        return self._specs[path]
