"""Refuses a given manifest that visibly disagrees with the model files on disk."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from pytest_selectors.dbt.configuration import Configuration
from pytest_selectors.dbt.inputs import declared_paths
from pytest_selectors.dbt.manifest import Document, Entry
from pytest_selectors.errors import Location, ProjectError
from pytest_selectors.files import Files


def refuse_if_stale(document: Document, path: Path, config: Configuration) -> None:
    if problems := sorted(set(_disagreements(document, config))):
        more = f", and {len(problems) - 3} more" if problems[3:] else ""
        raise ProjectError(
            f"this manifest is stale: {', '.join(problems[:3])}{more}\n"
            "Write it again with `dbt parse`, or drop `manifest` to have the project parsed.",
            Location(str(path)),
        )


def _disagreements(document: Document, config: Configuration) -> Iterator[str]:
    project, folder = document.metadata.project_name, config.folder
    if project and project != (name := config.text("name", project)):
        yield f"it is of the project {project}, not {name}"
        return
    entries = [*document.section("nodes", Entry).values(), *document.disabled_entries()]
    known = set()
    for entry in entries:
        file = entry.original_file_path.replace("\\", "/")
        if entry.package_name != project or entry.resource_type not in (
            "model",
            "seed",
            "snapshot",
        ):
            continue
        known.add(path := os.path.normpath(folder / file))
        if not os.path.isfile(path):
            yield f"{file} is gone"
        elif entry.resource_type == "model" and not _has_code(Path(path), entry.raw_code):
            yield f"{file} has changed"
    on_disk = Files()
    paths = declared_paths(config.project_file, config)
    for key, suffixes in (("model-paths", (".sql", ".py")), ("seed-paths", (".csv",))):
        for tree in paths[key]:
            on_disk.add_tree(os.path.normpath(folder / tree), suffixes)
    # A folder may hold models beside macros, snapshots or tests.
    others = tuple(
        os.path.normpath(folder / tree) + os.sep
        for key in ("macro-paths", "snapshot-paths", "test-paths", "analysis-paths")
        for tree in paths[key]
    )
    new = [
        os.path.relpath(p, folder)
        for p in on_disk.digests.keys() - known
        if not p.startswith(others)
    ]
    if new and (ignore := folder / ".dbtignore").is_file():
        from pathspec import GitIgnoreSpec

        ignored = GitIgnoreSpec.from_lines(ignore.read_text(errors="replace").splitlines())
        new = [file for file in new if not ignored.match_file(file)]
    yield from (f"{file} is new" for file in new if os.path.basename(file)[0] not in ".#~")


def _has_code(path: Path, code: str | None) -> bool:
    """White space aside, which line ends and dbt's own trimming change."""
    return code is None or path.read_bytes().decode(errors="replace").split() == code.split()
