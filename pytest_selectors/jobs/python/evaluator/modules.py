"""Finds and parses the repository's own modules."""

from __future__ import annotations

import ast
import os
import sys
import warnings
from functools import lru_cache
from pathlib import Path

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.python.evaluator.values import Imported

# Repositories have folders of these names, which do not hide the libraries.
LIBRARIES = sys.stdlib_module_names | {"airflow", "cosmos", "dagster", "dbt", "prefect", "google"}
_ON_THE_PATH = ("dags", "plugins", "src", "include", "config")


def parse(file: Path) -> ast.Module:
    return _parsed(disk.read_bytes(file), str(file))


@lru_cache(maxsize=512)
def _parsed(source: bytes, file: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as for "\d", which is the user's affair
            return ast.parse(source)
    except SyntaxError as error:
        release = f"{sys.version_info.major}.{sys.version_info.minor}"
        message = f"this is not valid in Python {release}: {error.msg}"
        raise SelectorsError(message, Location(file, error.lineno or 1)) from None
    except (ValueError, RecursionError, MemoryError):
        message = "this is not Python, or it nests too deeply"
        raise SelectorsError(message, Location(file, 1)) from None


class ModuleFinder:
    """Stands for `sys.path`, as it likely is where a job's file runs."""

    def __init__(self, reading: Reading, file: Path) -> None:
        self._reading = reading
        self._file = file
        self._found: dict[Imported, Path | None] = {}
        self._folders: dict[Path, list[Path]] = {}
        self._entries: dict[Path, set[str]] = {}
        self.added: list[Path] = []  # by the code itself

    def add(self, folder: Path) -> None:
        self.added.insert(0, folder)
        self._found.clear()

    def find(self, name: Imported) -> Path | None:
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def _search(self, name: Imported) -> Path | None:
        parts = [part for part in name.dotted.split(".") if part]
        if name.level:
            folders = list(name.importer.parents)[name.level - 1 : name.level]
        elif not parts or parts[0] in sys.stdlib_module_names or name.dotted in LIBRARIES:
            return None
        else:
            folders = [*self.added, *self._around(self._file), *self._around(name.importer)]
        for folder in folders:
            if parts and not self._has(folder, parts[0]):
                continue
            path = os.path.join(folder, *parts)
            for file in os.path.join(path, "__init__.py"), f"{path}.py":
                if self._reading.find(Path(file)):
                    return Path(file)
        return None

    def _has(self, folder: Path, name: str) -> bool:
        """Most imports are of libraries, and this tells quickly."""
        if folder not in self._entries:
            self._entries[folder] = set(disk.names(folder))
        return name in self._entries[folder] or f"{name}.py" in self._entries[folder]

    def _around(self, file: Path) -> list[Path]:
        """Airflow's folder of DAGs, then the folders above `file`, then their usual neighbours."""
        if file.parent not in self._folders:
            root = self._reading.root
            above = [one for one in file.parents if root is None or one.is_relative_to(root)]
            above = above if root else above[:3]
            dags = [folder for folder in reversed(above) if folder.name == "dags"][:1]
            above.sort(key=lambda folder: disk.is_file(folder / "__init__.py"))
            beside = [folder / name for folder in above for name in _ON_THE_PATH]
            self._folders[file.parent] = [*dags, *above, *filter(disk.is_dir, beside)]
        return self._folders[file.parent]
