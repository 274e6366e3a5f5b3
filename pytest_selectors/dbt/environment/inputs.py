"""Finds every file that `dbt parse` reads for a project and its packages, and what each is."""

from __future__ import annotations

import os
import re
from enum import Enum
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from pytest_selectors.dbt.environment.configuration import (
    Configuration,
    holds_jinja,
    optional_yaml,
)
from pytest_selectors.support import cache
from pytest_selectors.support.files import Files
from pytest_selectors.support.yamlfile import Yaml

if TYPE_CHECKING:
    from pathspec import PathSpec

#: A parse may refuse these, but takes its nodes from the packages that are installed.
PACKAGE_LISTS = ("packages.yml", "package-lock.yml")
_ROOT_FILES = (
    *("dbt_project.yml", *PACKAGE_LISTS, "dependencies.yml", "vars.yml"),
    *("catalogs.yml", "dbt_loom.config.yml", ".dbtignore"),
)
_DEFAULT_PATHS = {
    "model-paths": ["models"],
    "seed-paths": ["seeds"],
    "test-paths": ["tests"],
    "analysis-paths": ["analyses"],
    "macro-paths": ["macros"],
    "snapshot-paths": ["snapshots"],
    "function-paths": ["functions"],
    "osi-paths": ["osi", "OSI"],
}
_OLD_KEYS = {"source-paths": "model-paths", "data-paths": "seed-paths"}
_TEMPLATE_SUFFIXES = (".jinja", ".jinja2", ".j2")
_SUFFIXES = (".sql", ".yml", ".yaml", ".csv", ".md", ".json", ".js", *_TEMPLATE_SUFFIXES)
# `name` is missing where it is computed, or the function is passed around.
_ENV_VAR = re.compile(
    rb"""env_var(?:(?<!\wenv_var)|(?<=\\\wenv_var))\s*(?:\(\s*\\?['"]+(?P<name>\w+)\\?['"]+\s*(?P<end>[,)])|[-(%,)}|\]])"""
)
_DEFAULT = re.compile(rb"""\s*(?:default\s*=\s*)?(''|\\?['"])([^'"\\\n]*)\1\s*\)""")


class FileKind(Enum):
    """What dbt takes a file for."""

    ROOT = "root"  # dbt_project.yml, and the settings beside it
    MODEL = "model"
    SEED = "seed"
    SNAPSHOT = "snapshot"
    ANALYSIS = "analysis"
    TEST = "test"
    MACRO = "macro"  # generic tests too
    FUNCTION = "function"
    FIXTURE = "fixture"
    SCHEMA = "schema"
    DOCS = "docs"
    OTHER = "other"


NODE_KINDS = (
    FileKind.MODEL,
    FileKind.SEED,
    FileKind.SNAPSHOT,
    FileKind.ANALYSIS,
    FileKind.TEST,
    FileKind.FUNCTION,
)
_KINDS = {
    ("model-paths", ".sql"): FileKind.MODEL,
    ("model-paths", ".py"): FileKind.MODEL,
    ("seed-paths", ".csv"): FileKind.SEED,
    ("snapshot-paths", ".sql"): FileKind.SNAPSHOT,
    ("analysis-paths", ".sql"): FileKind.ANALYSIS,
    ("test-paths", ".sql"): FileKind.TEST,
    ("macro-paths", ".sql"): FileKind.MACRO,
    ("function-paths", ".sql"): FileKind.FUNCTION,
    ("function-paths", ".py"): FileKind.FUNCTION,
    ("function-paths", ".js"): FileKind.FUNCTION,
}
_KINDS_ANYWHERE = {".yml": FileKind.SCHEMA, ".yaml": FileKind.SCHEMA, ".md": FileKind.DOCS}


class NamedVariables(Struct):
    """The environment variables that a project's files name."""

    every: set[str] = set()
    required: set[str] = set()  # named somewhere with no default
    defaults: dict[str, set[str | None]] = {}  # None stands for one that is not plain text
    is_any_computed: bool = False
    is_computed_in_root_file: bool = False  # where dbt keeps no record of what it read

    def add(self, text: bytes, is_root_file: bool) -> None:
        if b"env_var" not in text:
            return
        for call in _ENV_VAR.finditer(text):
            if not call["name"]:
                self.is_any_computed = True
                self.is_computed_in_root_file |= is_root_file
                continue
            name = call["name"].decode()
            self.every.add(name)
            if call["end"] == b")":
                self.required.add(name)
                continue
            default = _DEFAULT.match(text, call.end())
            value = default[2].decode(errors="replace") if default else None
            self.defaults.setdefault(name, set()).add(value)


class _Tree(Struct):
    """One of the folders that a dbt_project.yml declares."""

    key: str  # such as model-paths
    folder: str
    package: str


class ProjectFiles:
    """A project's files as they were when read. Each goes by its path from the project's folder,
    so that nothing here depends on where the project is checked out."""

    def __init__(self, config: Configuration) -> None:
        self.folder = config.folder
        self.on_disk = Files(follows_links=config.release.follows_linked_folders, skipped=())
        #: False if a copy's paths would lead back to the original, or somewhere else.
        self.can_be_moved = not os.path.isabs(config.text("packages-install-path", ""))
        #: Whether another context may give other folders.
        self.paths_may_vary = config.release.packages_path_variable
        self._prefix = os.path.join(config.folder, "")
        self._trees: list[_Tree] = []
        self._root_files: list[str] = []
        #: The folders of the project and its packages, by the name that each gives itself.
        self.packages: dict[str, str] = {}

        self._add_package(config.folder, config.project_file, config)
        packages = []
        if config.packages_folder.is_dir():
            packages += sorted(config.packages_folder.iterdir())
        if config.release.installs_local_packages:
            packages += _local_packages(config.folder, set())
        for package in packages:
            self.on_disk.folders.append(os.path.normpath(package))
            self._add_package(package, optional_yaml(package / "dbt_project.yml"), config)

        self.digests = {self.name_of(path): value for path, value in self.on_disk.digests.items()}
        settings = [n for n in self._root_files if os.path.basename(n) not in PACKAGE_LISTS]
        #: Covers the files that configure the whole project, such as dbt_project.yml.
        self.root_digest = cache.digest(
            [(name, self.digests[name]) for name in settings],
            [(tree.key, self.name_of(tree.folder)) for tree in self._trees],
        )
        self.digest = cache.digest(self.root_digest, self.digests)

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.folder, name))

    def name_in(self, package: str, file: str) -> str:
        """The name of a file that a manifest gives by its path in a package."""
        home = self.packages.get(package, str(self.folder))
        return self.name_of(os.path.normpath(os.path.join(home, file)))

    def package_of(self, name: str) -> str:
        """A package may lie inside the project, so the longest match decides."""
        path, packages = self.path(name), self.packages
        inside = [each for each in packages if path.startswith(os.path.join(packages[each], ""))]
        return max(inside, key=lambda each: len(packages[each]), default=next(iter(packages), ""))

    @cached_property
    def texts(self) -> dict[str, bytes]:
        return {self.name_of(path): text for path, text in self.on_disk.texts.items()}

    def text(self, name: str) -> str:
        return self.texts[name].decode(errors="replace")

    @cached_property
    def variables(self) -> NamedVariables:
        named = NamedVariables()
        for name, text in self.texts.items():
            named.add(text, name in self._root_files)
        return named

    @cached_property
    def kinds(self) -> dict[str, list[FileKind]]:
        """The files that dbt reads. Where declared folders overlap, one is several things."""
        kinds = {name: [FileKind.ROOT] for name in self._root_files}
        trees: dict[str, list[_Tree]] = {}
        for tree in self._trees:
            trees.setdefault(tree.folder, []).append(tree)
        trees_above: dict[str, list[_Tree]] = {}
        for path in self.on_disk.digests:
            folder, _, file_name = path.rpartition(os.sep)
            if folder not in trees_above:
                above = [folder, *map(str, Path(folder).parents)]
                trees_above[folder] = [tree for each in above for tree in trees.get(each, ())]
            if file_name[0] in ".#~":
                continue
            for tree in trees_above[folder]:
                kind = _kind(tree.key, path[len(tree.folder) + 1 :])
                if kind and not self._is_ignored(path, tree.package):
                    found = kinds.setdefault(self.name_of(path), [])
                    if kind not in found:
                        found.append(kind)
        return kinds

    def hidden_node_files(self) -> list[str]:
        """The files of nodes that .dbtignore hides."""
        hidden = set()
        for tree in self._trees:
            if os.path.join(tree.package, ".dbtignore") not in self.on_disk.texts:
                continue
            prefix = os.path.join(tree.folder, "")
            for path in self.on_disk.digests:
                is_node = (
                    path.startswith(prefix) and _kind(tree.key, path[len(prefix) :]) in NODE_KINDS
                )
                if is_node and self._is_ignored(path, tree.package):
                    hidden.add(self.name_of(path))
        return sorted(hidden)

    def of_kind(self, *wanted: FileKind) -> list[str]:
        return [name for name, kinds in self.kinds.items() if any(map(wanted.__contains__, kinds))]

    def name_of(self, path: str) -> str:
        if path.startswith(self._prefix):
            return path[len(self._prefix) :]
        return os.path.relpath(path, self.folder)

    def _add_package(self, folder: Path, project_file: Yaml, config: Configuration) -> None:
        package = os.path.normpath(folder)
        if named := project_file.get("name"):
            self.packages[(config.setting(named) or named).text] = package
        for name in _ROOT_FILES:
            path = os.path.join(package, name)
            self.on_disk.add(path)
            if path in self.on_disk.digests:
                self._root_files.append(self.name_of(path))
        for key, value in project_file.fields().items():
            if key.endswith(("-paths", "-path")) and holds_jinja(value):
                self.paths_may_vary = True

        for key, paths in _declared_paths(project_file, config).items():
            # Python under tests/ is pytest's, and no input of dbt.
            suffixes = _SUFFIXES if key == "test-paths" else (*_SUFFIXES, ".py")
            for path in paths:
                tree = os.path.normpath(os.path.join(package, path))
                if ".." in path and folder.is_symlink():  # it leads from the link's real place
                    tree = os.path.realpath(os.path.join(package, path))
                    self.can_be_moved = False
                if os.path.isabs(path):
                    self.can_be_moved = False
                self.on_disk.add_tree(tree, suffixes)
                self._trees.append(_Tree(key, tree, package))

    def _is_ignored(self, path: str, package: str) -> bool:
        rules = self.on_disk.texts.get(os.path.join(package, ".dbtignore"))
        if not rules:
            return False
        return _ignore_rules(rules).match_file(os.path.relpath(path, package))


@lru_cache
def _ignore_rules(text: bytes) -> PathSpec:
    from pathspec import PathSpec

    return PathSpec.from_lines("gitwildmatch", text.decode(errors="replace").splitlines())


def _kind(key: str, path: str) -> FileKind | None:
    """What dbt makes of the file at `path` inside a folder that is declared under `key`."""
    stem, suffix = os.path.splitext(path.lower())
    if suffix in _TEMPLATE_SUFFIXES:
        suffix = os.path.splitext(stem)[1]
    if suffix in _KINDS_ANYWHERE:
        return _KINDS_ANYWHERE[suffix]
    if key == "test-paths" and path.startswith(f"generic{os.sep}") and suffix == ".sql":
        return FileKind.MACRO
    if key == "test-paths" and path.startswith(f"fixtures{os.sep}"):
        return FileKind.FIXTURE
    if key == "osi-paths" or key not in (*_DEFAULT_PATHS, "docs-paths"):
        return FileKind.OTHER
    return _KINDS.get((key, suffix))


def _declared_paths(project_file: Yaml, config: Configuration) -> dict[str, list[str]]:
    paths = dict(_DEFAULT_PATHS)
    if config.release.reads_checks:
        paths["check-paths"] = ["checks"]
    for key, value in project_file.fields().items():
        if key.endswith("-paths") and key != "asset-paths":
            rendered = config.setting(value)
            if rendered and rendered.is_list:
                paths[_OLD_KEYS.get(key, key)] = [item.text for item in rendered.items()]
    return paths


def _local_packages(folder: Path, seen: set[Path]) -> list[Path]:
    found = []
    for name in ("packages.yml", "dependencies.yml"):
        listed = optional_yaml(folder / name).get("packages")
        for entry in listed.items() if listed else []:
            local = entry.get("local")
            package = (folder / local.text).resolve() if local else None
            if package and package not in seen:
                seen.add(package)
                found += [package, *_local_packages(package, seen)]
    return found
