"""The names and folders that matter. Every pytest run loads this, so it imports nothing heavy."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

SPEC_SUFFIXES = (".selectors.yml", ".selectors.yaml")
SPEC_FOLDER = "selector_tests"
ROOT_MARK = ".selectors-root"  # makes a folder inside a checkout count as a repository of its own
DISTRIBUTION = "pytest-selectors"
PROJECT_FILES = {
    "dbt_project.yml": "dbt",
    "workflow_settings.yaml": "dataform",
    "dataform.json": "dataform",
}
# Folders that a tool fills, wherever they stand.
TOOL_FOLDERS = frozenset(
    ".git .hg .tox .nox .terraform .cache .mypy_cache .ruff_cache .pytest_cache __pycache__ "
    "node_modules site-packages dbt_packages dbt_modules dbt_internal_packages".split()
)
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_ENV_VAR = (
    r"""\{\{\s*env_var\(\s*["'](\w+)["']\s*"""
    r"""(?:,\s*(?:default\s*=\s*)?["'](.*?)["']\s*)?\)\s*\}\}"""
)


def packages_folder(project: Path) -> Path:
    """Where `dbt deps` installs a project's packages, as far as plain text tells."""
    return project / (_path_setting(project, "packages-install-path") or "dbt_packages")


def generated_folders(project: Path) -> list[str]:
    """Those that dbt fills, so that a file in them is a copy or a package's."""
    target = project / (_path_setting(project, "target-path") or "target")
    folders = []
    for folder in (project / "target", target, packages_folder(project)):
        path = os.path.normpath(folder)
        if not project.is_relative_to(path):  # a setting such as "." does not disown the project
            folders.append(path)
    return folders


def _path_setting(project: Path, key: str) -> str:
    """A top-level value of dbt_project.yml, read without the cost of importing YAML or Jinja."""
    try:
        text = (project / "dbt_project.yml").read_text("utf-8-sig", "surrogateescape")
    except OSError:
        return ""
    if key not in text:
        return ""
    line = re.search(rf"""(?m)^["']?{key}["']? *:(?:\s*\n +| +)(.*?)(?: +#.*)? *$""", text)
    if not line:
        return ""
    value = re.sub(_ENV_VAR, _value_of_variable, line[1].strip("\"'"))
    return "" if "{" in value else value


def _value_of_variable(call: re.Match[str]) -> str:
    name, default = call.groups()
    return os.environ.get(name, call[0] if default is None else default)


def is_environment(names: Collection[str]) -> bool:
    """Whether a folder with these entries is a virtualenv or a conda environment."""
    return any(mark in names for mark in _ENVIRONMENT_MARKS)


def is_skipped(folder: Path) -> bool:
    """Whether a tool fills this folder, so that nothing in it is the user's own."""
    return folder.name in TOOL_FOLDERS or str(folder) in _generated_from_above(folder)


def walk(root: Path) -> Iterator[tuple[str, list[str]]]:
    """Each of the user's own folders under `root`, with the sorted names of its files."""
    return iter(OwnFiles(root).by_folder.items())


class OwnFiles:
    """The files under a folder that are the user's own, and the folders there that dbt fills."""

    def __init__(self, root: Path) -> None:
        self.by_folder: dict[str, list[str]] = {}
        self.generated = _generated_from_above(root)
        for folder, below, files in os.walk(root):
            if folder != str(root) and self._is_not_own(folder, below + files):
                below.clear()
                continue
            if "dbt_project.yml" in files:
                self._skip(generated_folders(Path(folder)))
            below[:] = sorted(set(below) - TOOL_FOLDERS)
            self.by_folder[folder] = sorted(files)

    def _is_not_own(self, folder: str, names: list[str]) -> bool:
        return os.path.normpath(folder) in self.generated or is_environment(names)

    def _skip(self, folders: list[str]) -> None:
        """A project may keep its packages outside itself, where the walk has already been."""
        self.generated.update(folders)
        for generated in folders:
            if generated in self.by_folder:
                for folder in list(self.by_folder):
                    if Path(folder).is_relative_to(generated):
                        del self.by_folder[folder]


def _generated_from_above(folder: Path) -> set[str]:
    generated: set[str] = set()
    for above in folder.parents:
        if os.path.isfile(above / "dbt_project.yml"):
            generated.update(generated_folders(above))
    return generated


def repository_of(folder: Path, marks: Collection[str] = (".git", ROOT_MARK)) -> Path | None:
    """The root of the git checkout that holds `folder`, or the folder that stands for one."""
    for above in (folder, *folder.parents):
        if any(os.path.exists(above / mark) for mark in marks):
            return above
    return None
