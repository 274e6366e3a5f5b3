"""Opens dbt projects, sharing between contexts what does not depend on them."""

from __future__ import annotations

import hashlib
import threading
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from pytest_selectors.dbt.environment import installation
from pytest_selectors.dbt.environment.configuration import Configuration, optional_yaml
from pytest_selectors.dbt.environment.inputs import ProjectFiles
from pytest_selectors.dbt.environment.invoke import ProjectDbt
from pytest_selectors.dbt.environment.profile import as_far_as_known, prepare
from pytest_selectors.dbt.manifest import Document, Manifest, decode, reduce
from pytest_selectors.dbt.parse import given_manifest
from pytest_selectors.dbt.parse.host_variables import HostVariables
from pytest_selectors.dbt.parse.influence.values import Influence
from pytest_selectors.dbt.parse.source import GraphSource
from pytest_selectors.dbt.parsed import SET_TARGET, TARGET_NAMES, Parsed, ProfileTarget
from pytest_selectors.dbt.project import DbtProject
from pytest_selectors.dbt.releases import Release
from pytest_selectors.dbt.syntax import command_context
from pytest_selectors.errors import Location, ProjectError, SelectorsError
from pytest_selectors.model import given
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context
from pytest_selectors.model.project import AS_GIVEN, Loader
from pytest_selectors.support.files import read_artifact
from pytest_selectors.support.settings import Settings


class DbtLoader(Loader):
    """Opens a project from a parse of its files, or from a manifest that a spec gives."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._files: dict[Path, ProjectFiles] = {}  # so that a project's contexts share one reading
        self._reading = threading.Lock()
        self._opened: dict[str, DbtProject] = {}

    def read_vars(self, text: str, at: Location) -> dict[str, Any]:
        return command_context.read_vars(text, at)

    def project_dir(self, command: Command) -> str | None:
        return command_context.project_dir(command)

    def context_of(self, command: Command, base: Context, project: Path) -> Context:
        return command_context.context_of(command, base, project)

    def find_profiles(self, folder: Path, repository: Path, context: Context) -> Path | None:
        profile = optional_yaml(folder / "dbt_project.yml").get("profile")
        if not profile or (folder / "profiles.yml").exists():
            return None
        name = context.profile or profile.text
        for base, depth in product((folder, repository), range(4)):
            for path in sorted(base.glob("*/" * depth + "profiles.yml")):
                with suppress(SelectorsError):
                    if "dbt_packages" not in path.parts and optional_yaml(path).get(name):
                        return path.parent
        return None

    def complete_checkout(self, checkout: Path, folder: Path, ref: str) -> None:
        from pytest_selectors.dbt.environment.checkout import complete

        complete(checkout, folder, ref, self.settings)

    def open(self, folder: Path, context: Context) -> DbtProject:
        if context.manifest:
            return self._from_manifest(folder, context, context.manifest)
        return self._from_parse(folder, context, [])

    def hidden_files(self, folder: Path) -> list[str]:
        """The files of nodes that .dbtignore hides, by their paths from an opened project."""
        files = self._files.get(folder)
        return files.hidden_node_files() if files else []

    def forget(self, folder: Path) -> None:
        self._files.pop(folder, None)

    @cached_property
    def _installation(self) -> installation.Installation:
        return installation.find(self.settings)

    def _files_of(self, config: Configuration) -> ProjectFiles:
        with self._reading:
            files = self._files.get(config.folder)
            if files is None or files.paths_may_vary:
                files = self._files[config.folder] = ProjectFiles(config)
            return files

    def _source(self, folder: Path, context: Context) -> GraphSource:
        release = Release(self._installation.version)
        config = Configuration(folder, context, release)
        files = self._files_of(config)

        def source_with(required: set[str]) -> GraphSource:
            config = Configuration(folder, context, release, required)
            return GraphSource(ProjectDbt(config, self._installation, self.settings, files))

        # A job's runner must set these, or the job would fail.
        required = files.variables.required if context.job else set()
        source = source_with(required)
        more = source.variables_to_fill()
        return source_with(required | more) if more else source

    def _from_parse(self, folder: Path, context: Context, caveats: list[str]) -> DbtProject:
        source = self._source(folder, context)
        config = source.dbt.config
        # Jobs often differ only in variables that dbt never reads.
        rest = [folder, config.selection_variables, context.options, source.known_target, caveats]
        host = context.job and (context.job.knows_host, context.job.unset)
        key = source.values_key + repr([rest, host, list(config.env_placeholders)])
        if key in self._opened:
            return self._opened[key]

        parsed = source.parsed()
        release = Release(parsed.manifest.metadata.dbt_version)
        if release.version != config.release.version:
            config = Configuration(folder, context, release, config.env_placeholders)
        is_tested = release.is_tested(self._installation.sources)
        caveats = [*caveats, *filter(None, [parsed.target.caveat, source.caveat])]
        project = DbtProject(config, parsed, lambda: source, None, is_tested, caveats)
        return self._opened.setdefault(key, project)

    def _from_manifest(self, folder: Path, context: Context, path: Path) -> DbtProject:
        data = read_artifact(path)
        document = decode(data, Document, str(path))
        config = Configuration(folder, context, Release(document.metadata.dbt_version))
        if config.has_project:
            trust = given_manifest.trust_in(path, data, document, config, self._files_of(config))
            caveat = f"from {path.name}"
        else:
            # The manifest holds the project's Jinja, so it names the variables that it reads.
            read = sorted(item for item in context.env.items() if item[0].encode() in data)
            self.claim(path, folder, config.target, config.profile, context.vars, read)
            trust, caveat = given_manifest.Trust(), AS_GIVEN.format(path.name)
        if not config.release.is_tested(None):
            return self._for_untested(config)
        manifest = reduce(document)
        if trust.doubt:
            return self._held_to_parse(config, manifest, path, trust.doubt)
        fingerprint = hashlib.sha256(data).hexdigest()
        parsed = Parsed(manifest, fingerprint, _target(config), masked=trust.varying)
        if config.has_project:  # selectors.yml is still read from its file
            HostVariables(config, self._files_of(config), parsed.target, ()).prove(Influence())
        source = lru_cache(lambda: self._source(folder, context))
        return DbtProject(config, parsed, source, data, True, [caveat])

    def _held_to_parse(
        self, config: Configuration, manifest: Manifest, path: Path, doubt: str
    ) -> DbtProject:
        try:
            self._installation  # noqa: B018
        except ProjectError as error:
            raise given.unproven(path, doubt, error) from None
        project = self._from_parse(
            config.folder, config.context, [f"which {path.name} agrees with"]
        )
        if problems := given.differences(manifest.nodes, project.graph):
            command = f"dbt parse --target {project.target}" if project.target else "dbt parse"
            raise given.stale(path, problems, command)
        return project

    def _for_untested(self, config: Configuration) -> DbtProject:
        """Only that release can say what it selects, and it reads the project itself."""
        problem = f"only dbt {config.release.version} can answer for a manifest that it wrote"
        if not config.has_project:
            raise ProjectError(f"{problem}. Set `project` to the project's folder.")
        try:
            installed = Release(self._installation.version)
        except ProjectError as error:
            raise ProjectError(f"{problem}, and {error}") from None
        if installed.number != config.release.number:
            raise ProjectError(f"{problem}, but this is {installed.version}. Set selectors_dbt.")
        caveat = "from a new parse, as dbt cannot be asked about a given manifest"
        return self._from_parse(config.folder, config.context, [caveat])


def _target(config: Configuration) -> ProfileTarget:
    """A manifest does not record its target, so selectors.yml sees the profile's, or the spec's."""
    try:
        return as_far_as_known(prepare(config, ()).target, config)
    except SelectorsError:
        if config.target:
            return ProfileTarget(dict.fromkeys(TARGET_NAMES, config.target), {})
        return ProfileTarget({}, dict.fromkeys(TARGET_NAMES, SET_TARGET))
