"""Finds every file that a Dataform project's JavaScript can load.

The compiler's sandbox has no file system, network or environment variables, and `require` reaches
nothing outside the project. So the inputs are the files that it reads unasked, and what those
require.
"""

from __future__ import annotations

import os
from pathlib import Path

from pytest_selectors.dataform import javascript
from pytest_selectors.support.files import Files
from pytest_selectors.support.paths import is_environment

_SETTINGS = (
    "workflow_settings.yaml",
    "dataform.json",
    "package.json",
    "package-lock.json",
    ".npmrc",
)
_READ_UNASKED = ("definitions", "includes")
_ROOT_SUFFIXES = (".js", ".cjs", ".ts", ".json", ".yaml", ".yml")
_SUFFIXES = (*_ROOT_SUFFIXES, ".sqlx", ".sql", ".ipynb", ".md")
_ANY_SUFFIX = ("",)
# What `require` tries after a name.
_IMPLIED_SUFFIXES = ("", ".js", ".cjs", ".json", ".sql", ".sqlx", ".yaml", ".yml")


def read_files(folder: Path) -> Files:
    files = Files()
    for name in _SETTINGS:
        files.add(str(folder / name))
    for name in _READ_UNASKED:
        files.add_tree(str(folder / name), _SUFFIXES)
    files.add_tree(str(folder / "node_modules" / javascript.CORE), _SUFFIXES)
    required = _RequiredFiles(str(folder), files)
    required.add_all()
    if javascript.loads_unnamed_files(files):
        _add_own_folders(folder, files)
        required.add_all()
    return files


def _add_own_folders(folder: Path, files: Files) -> None:
    for entry in sorted(folder.iterdir()):
        if entry.is_file():
            if entry.name.endswith(_ROOT_SUFFIXES) and "credentials" not in entry.name:
                files.add(str(entry))
        elif entry.is_dir() and _is_own_folder(entry):
            files.add_tree(str(entry), _SUFFIXES)


def _is_own_folder(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name == "node_modules":
        return False
    return not (os.access(folder, os.R_OK) and is_environment(os.listdir(folder)))


class _RequiredFiles:
    """Adds what the files require, and what that requires in turn. A package is added whole."""

    def __init__(self, project: str, files: Files) -> None:
        self._project = project
        self._files = files
        self._tried: set[str] = set()

    def add_all(self) -> None:
        scanned: set[str] = set()
        while len(scanned) < len(self._files.digests):
            unscanned = self._files.digests.keys() - scanned
            scanned |= unscanned
            for path, text in list(javascript.code_in(self._files)):
                if path in unscanned:
                    for name in javascript.required_names(text):
                        self._add(name, os.path.dirname(path))

    def _add(self, name: str, beside: str) -> None:
        """Everything that the name could mean. What does not exist adds nothing."""
        self._add_file_or_folder(os.path.join(beside, name))
        self._add_file_or_folder(os.path.join(self._project, name))
        if name.startswith((".", "/")):
            return
        parts = name.split("/")
        package = "/".join(parts[:2]) if name.startswith("@") else parts[0]
        if package == javascript.CORE:
            return
        # A linked package looks for its own packages above its real place.
        for start in (Path(beside), Path(beside).resolve()):
            for above in (start, *start.parents):
                self._add_file_or_folder(os.path.join(above, "node_modules", package))

    def _add_file_or_folder(self, written: str) -> None:
        path = os.path.normpath(written)
        if path in self._tried or not Path(path).is_relative_to(self._project):
            return
        self._tried.add(path)
        for suffix in _IMPLIED_SUFFIXES:
            if path + suffix not in self._files.digests and os.path.isfile(path + suffix):
                self._files.add(path + suffix)
        if path == self._project:
            _add_own_folders(Path(path), self._files)
        else:
            self._files.add_tree(path, _ANY_SUFFIX)
