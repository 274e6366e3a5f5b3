"""Opens dbt projects, sharing between contexts what does not depend on them."""

from __future__ import annotations

import hashlib
from functools import cache, cached_property
from pathlib import Path

from pytest_selectors.command import Command
from pytest_selectors.dbt import commandline, installation
from pytest_selectors.dbt.configuration import Configuration
from pytest_selectors.dbt.inputs import read_files
from pytest_selectors.dbt.manifest import Document, decode, reduce
from pytest_selectors.dbt.parser import Parsed, Parser
from pytest_selectors.dbt.profile import Target, prepare
from pytest_selectors.dbt.project import DbtProject
from pytest_selectors.dbt.releases import Release
from pytest_selectors.dbt.staleness import refuse_if_stale
from pytest_selectors.errors import ProjectError, SelectorsError
from pytest_selectors.files import read_artifact
from pytest_selectors.project import Opener
from pytest_selectors.spec.model import Context


class DbtOpener(Opener):
    def context_of(self, command: Command, base: Context, project: Path) -> Context:
        return commandline.context_of(command, base, project)

    def open(self, folder: Path, context: Context) -> DbtProject:
        if context.manifest:
            return self._from_manifest(folder, context, context.manifest)
        return self._from_parse(folder, context, [])

    @cached_property
    def _installation(self) -> installation.Installation:
        return installation.find(self.settings)

    def _parser(self, folder: Path, context: Context) -> Parser:
        config = Configuration(folder, context, Release(self._installation.version))
        # Jinja can make the list of folders depend on the context.
        if folder not in self.files or config.paths_may_vary:
            self.files[folder] = read_files(config)
        return Parser(config, self._installation, self.settings, self.files[folder])

    def _from_parse(self, folder: Path, context: Context, caveats: list[str]) -> DbtProject:
        parser = self._parser(folder, context)
        parsed = parser.parsed
        release = Release(parsed.manifest.metadata.dbt_version)
        config = Configuration(folder, context, release)
        is_tested = release.is_tested(self._installation.sources)
        caveats = [*caveats, *filter(None, [parsed.target.caveat])]
        return DbtProject(config, parsed, lambda: parser, parser.document, is_tested, caveats)

    def _from_manifest(self, folder: Path, context: Context, path: Path) -> DbtProject:
        data = read_artifact(path)
        document = decode(data, Document, str(path))
        release = Release(document.metadata.dbt_version)
        config = Configuration(folder, context, release)
        has_project = config.project_file.is_mapping
        if has_project:
            refuse_if_stale(document, path, config)
        if not release.is_tested(None):
            return self._for_untested(folder, context, release, has_project)
        target = _target(config)
        parsed = Parsed(reduce(document), hashlib.sha256(data).hexdigest(), target)
        caveats = [f"from {path.name} as given, which cannot prove itself fresh"]
        parser = cache(lambda: self._parser(folder, context))
        return DbtProject(config, parsed, parser, lambda: document, True, caveats)

    def _for_untested(
        self, folder: Path, context: Context, release: Release, has_project: bool
    ) -> DbtProject:
        """Only that release can say what it selects, and it reads the project itself."""
        problem = f"only dbt {release.version} itself can answer for a manifest that it wrote"
        if not has_project:
            raise ProjectError(f"{problem}. Set `project` to the project's folder.")
        try:
            installed = Release(self._installation.version)
        except ProjectError as error:
            raise ProjectError(f"{problem}, and {error}") from None
        if installed.number != release.number:
            raise ProjectError(
                f"{problem}, and {installed.version} is installed. Set selectors_dbt."
            )
        return self._from_parse(folder, context, ["parsed afresh, as `manifest` cannot be asked"])


def _target(config: Configuration) -> Target:
    """A manifest does not record its target, so selectors.yml sees the profile's, or the spec's."""
    try:
        return prepare(config, ()).target
    except SelectorsError:
        if config.target:
            return Target({"name": config.target, "target_name": config.target}, {})
        return Target({}, dict.fromkeys(["name", "target_name"], "Set `target` in the spec."))
