"""Finds the repository's own modules, as `sys.path` likely has them where a job's file runs."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import disk

# Repositories have folders of these names, which do not hide the libraries.
_LIBRARIES = {"airflow", "cosmos", "dagster", "dbt", "prefect", "google"}
_ON_THE_PATH = ("dags", "plugins", "src", "include", "config")
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from +(\.*)([\w.]*) +)?import +(\([^)]*\)|(?:.*\\\n)*.*)")


class ModuleFinder:
    """Stands for `sys.path`."""

    def __init__(self, file: Path) -> None:
        self._root = disk.repository_of(file.parent)
        self._folders = list(_around(file.parent, self._root))
        self._names = {name.removesuffix(".py") for one in self._folders for name in _entries(one)}
        self._found: dict[tuple[str, Path, int], Path | None] = {}

    def add(self, folder: Path) -> None:
        self._folders.insert(0, folder)
        self._names |= {name.removesuffix(".py") for name in _entries(folder)}
        self._found.clear()

    def find(self, dotted: str, importer: Path, level: int = 0) -> Path | None:
        """The module that `importer` means. `level` counts the leading dots."""
        key = dotted, importer, level
        if key not in self._found:
            found = None
            if not level and dotted.partition(".")[0] in self._names:
                found = _search(dotted, tuple(self._folders), self._root)
            self._found[key] = found or _beside(dotted, importer, level, self._root)
        return self._found[key]

    def imported_by(self, file: Path) -> list[Path]:
        """The modules that a file imports anywhere. Its text is searched, as parsing is slow."""
        found, others = _imported_by(file, self._root)
        more = [self.find(name, file) for name in others if name.partition(".")[0] in self._names]
        return [*found, *filter(None, more)]


def source_of(file: Path) -> str:
    try:
        return disk.read_text(file)
    except SelectorsError:  # too large for code that people write
        return ""


@disk.remembered
def _imported_by(file: Path, root: Path | None) -> tuple[list[Path], list[str]]:
    """Those that are found from its own folder, and the names of the others."""
    names: dict[tuple[str, int], None] = {}
    for dots, package, listed in _IMPORT.findall(source_of(file)):
        if package or dots:
            names[package, len(dots)] = None
        for name in re.sub(r"#.*|\bas +\w+", "", listed).split(","):
            names[".".join(filter(None, [package, name.strip("() \\\r\n\t")])), len(dots)] = None
    found: dict[Path, None] = {}
    others = []
    for dotted, level in names:
        module = _beside(dotted, file, level, root)
        if module:
            found[module] = None
        elif not level and not _beside(dotted.rpartition(".")[0], file, 0, root):
            others.append(dotted)
    return list(found), others


def _beside(dotted: str, importer: Path, level: int, root: Path | None) -> Path | None:
    if level:
        return _search(dotted, tuple(importer.parents)[level - 1 : level], root, is_relative=True)
    return _search(dotted, _around(importer.parent, root), root)


def _search(
    dotted: str, folders: tuple[Path, ...], root: Path | None, is_relative: bool = False
) -> Path | None:
    first = dotted.partition(".")[0]
    if not is_relative and (not first or first in sys.stdlib_module_names or dotted in _LIBRARIES):
        return None
    for folder in folders:
        may_have = not first or not _entries(folder).isdisjoint([first, f"{first}.py"])
        if may_have and (found := _in_folder(dotted, folder, root)):
            return found
    return None


@disk.remembered
def _in_folder(dotted: str, folder: Path, root: Path | None) -> Path | None:
    path = folder.joinpath(*dotted.split("."))
    for file in path / "__init__.py", Path(f"{path}.py"):
        if disk.is_file(file) and not disk.is_ignored(file, root):
            return file
    return None


@disk.remembered
def _entries(folder: Path) -> frozenset[str]:
    return frozenset(disk.names(folder))


@disk.remembered
def _around(folder: Path, root: Path | None) -> tuple[Path, ...]:
    """Airflow's folder of DAGs, then `folder` and those above it, then their usual neighbours."""
    above = [one for one in (folder, *folder.parents) if root is None or one.is_relative_to(root)]
    above = above if root else above[:3]
    dags = [one for one in reversed(above) if one.name == "dags"][:1]
    above.sort(key=lambda one: "__init__.py" in _entries(one))
    beside = [one / name for one in above for name in _ON_THE_PATH if name in _entries(one)]
    return tuple(dict.fromkeys([*dags, *above, *beside]))
