"""The repository's files that a file of Python or JavaScript imports, without parsing it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from pytest_selectors.jobs import disk

_PYTHON_IMPORT = re.compile(r"(?m)^[ \t]*(?:from +(\.*)([\w.]*) +)?import +(\([^)]*\)|.*)")
_NODE_IMPORT = re.compile(r"""(?:require\(|from +)["'](\.[\w./-]+)["']""")
_ON_THE_PATH = ("dags", "plugins", "src", "include", "config")
_LEVELS_WITHOUT_GIT = 3


def imported_by(file: str, code: str, root: Path | None) -> list[str]:
    """`code` is the file's text. A module brings the packages above it, which load first."""
    found: list[str] = []
    if file.endswith((".js", ".mjs", ".cjs", ".ts")):
        for name in _NODE_IMPORT.findall(code):
            path = os.path.normpath(os.path.join(os.path.dirname(file), name))
            found += filter(disk.is_file, [path, f"{path}.js", f"{path}.ts", f"{path}/index.js"])
    if file.endswith(".py"):
        for level, dotted in _python_imports(code):
            found += _module_files(os.path.dirname(file), level, dotted, root)
    return [name for name in dict.fromkeys(found) if not disk.is_ignored(name, root)]


def _python_imports(code: str) -> Iterator[tuple[int, str]]:
    for dots, package, names in _PYTHON_IMPORT.findall(code):
        if not dots and package.partition(".")[0] in sys.stdlib_module_names:
            continue
        for name in re.sub(r"#.*|\bas +\w+", "", names).split(","):
            yield len(dots), (package + "." + name.strip("() \r\n\t")).strip(".")


def _module_files(folder: str, level: int, dotted: str, root: Path | None) -> list[str]:
    """The files that load on the way to a module, or to a name inside one."""
    parts = dotted.split(".")
    if level:
        start = os.path.normpath(os.path.join(folder, *[".."] * (level - 1)))
        return _loaded(start, [".", *parts])
    if parts[0] not in sys.stdlib_module_names:
        for start in _importable(folder, root).get(parts[0], ()):
            if files := _loaded(start, parts):
                return files
    return []


def _loaded(folder: str, parts: list[str]) -> list[str]:
    files: list[str] = []
    for part in parts:
        names = disk.names(folder)
        if f"{part}.py" in names:
            return [*files, f"{folder}/{part}.py"]
        if part != "." and part not in names:
            break
        folder = os.path.normpath(f"{folder}/{part}")
        if "__init__.py" in disk.names(folder):
            files.append(f"{folder}/__init__.py")
    return files


@disk.remembered
def _importable(folder: str, root: Path | None) -> dict[str, list[str]]:
    """For each top-level name, the folders that may be on `sys.path` and have it, nearest first."""
    above = [Path(folder), *Path(folder).parents]
    above = (
        [one for one in above if one.is_relative_to(root)] if root else above[:_LEVELS_WITHOUT_GIT]
    )
    above.sort(key=lambda one: "__init__.py" in disk.names(one))
    beside = [one / name for one in above for name in _ON_THE_PATH if name in disk.names(one)]
    found: dict[str, list[str]] = {}
    for start in above + beside:
        for name in disk.names(start):
            found.setdefault(name.removesuffix(".py"), []).append(str(start))
    return found
