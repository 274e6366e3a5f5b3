"""Decides whether a manifest that a spec gives can stand for the project's files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path

import msgspec
from msgspec import Struct

from pytest_selectors.dbt.environment.configuration import Configuration, optional_yaml
from pytest_selectors.dbt.environment.inputs import NODE_KINDS, FileKind, ProjectFiles
from pytest_selectors.dbt.manifest import Document, Entry, Macro
from pytest_selectors.dbt.parse.influence.values import EVERY_NODE, SQL_TEXT, Influence
from pytest_selectors.model import given
from pytest_selectors.support import cache

_CODE = (".sql", ".py")
_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_SNAPSHOT = re.compile(r"\{%-?\s*snapshot\b")
# A manifest says which adapter wrote it, and its code is compared with the files.
_ON_RECORD = ("target.type", SQL_TEXT)


class Trust(Struct):
    """How far a manifest can be taken without a parse."""

    doubt: str = ""  # why not at all. It completes "because ..."
    varying: frozenset[str] = frozenset()  # the config keys that another context may set otherwise


class _ParseTimes(Struct):
    """The part of a manifest's metadata that says when its parse began."""

    generated_at: datetime | None = None
    invocation_started_at: datetime | None = None


class _Dated(Struct):
    """A manifest, of which only the times are read."""

    metadata: _ParseTimes


def trust_in(
    path: Path, data: bytes, document: Document, config: Configuration, files: ProjectFiles
) -> Trust:
    """Raises if the files plainly say something else."""
    key = cache.digest("given manifest", data, files.digest, repr(config.context.vars))
    trust = cache.get(key, Trust)
    if trust is None:
        _refuse_if_stale(path, document, files)
        trust = _whatever_the_context(config, files)
        cache.put(key, trust)

    written = min(_time_of(data), path.stat().st_ctime)
    for name in files.kinds:
        stat = os.stat(files.path(name))
        if max(stat.st_mtime, stat.st_ctime) > written:
            return Trust(f"{name} may have changed since it was written")
    return trust


def _time_of(data: bytes) -> float:
    """From its text, as a file's own time is that of its last copy or checkout."""
    try:
        times = msgspec.json.decode(data, type=_Dated).metadata
    except msgspec.DecodeError:
        return 0
    began = times.invocation_started_at or times.generated_at
    return began.replace(tzinfo=began.tzinfo or timezone.utc).timestamp() if began else 0


def _whatever_the_context(config: Configuration, files: ProjectFiles) -> Trust:
    """A manifest does not say which target, vars and variables it was written with."""
    from pytest_selectors.dbt.parse.influence.files import FileAnalysis

    for name in ("packages.yml", "dependencies.yml"):
        listed = optional_yaml(config.folder / name).get("packages")
        if listed and listed.items() and len(files.packages) == 1:
            return Trust(f"the packages of {name} are not installed")

    influence = Influence()
    analysis = FileAnalysis(files, config.context.vars)
    for of_file in analysis.of_files([EVERY_NODE, *files.kinds]).values():
        influence.add(of_file)
    for value, at in influence.traced(influence.graph).items():
        if value not in _ON_RECORD:
            return Trust(f"the graph depends on {value} ({at.file}), which no manifest records")
    varying = set()
    for key, reads in influence.configs.items():
        if influence.traced(reads).keys() - _ON_RECORD:
            varying.add(key)
    return Trust(varying=frozenset(varying))


def _refuse_if_stale(path: Path, document: Document, files: ProjectFiles) -> None:
    """One that was written later may still be of other files, as of another branch."""
    name = next(iter(files.packages), None)
    project = document.metadata.project_name or name or ""
    if name and project != name:
        raise given.stale(path, [f"it is of the project {project}, not {name}"], "dbt parse")
    if problems := {*_in_code(document, project, files), *_in_macros(document, files)}:
        raise given.stale(path, problems, "dbt parse")


def _in_code(document: Document, project: str, files: ProjectFiles) -> Iterator[str]:
    known = set()
    for entry in [*document.entries(Entry).values(), *document.disabled_entries()]:
        package, _, patch = (entry.patch_path or "").replace("\\", "/").partition("://")
        if package in files.packages and files.name_in(package, patch) not in files.kinds:
            yield f"{files.name_in(package, patch)} is gone"
        is_installed = entry.package_name == project or entry.package_name in files.packages
        if not is_installed or not entry.original_file_path:
            continue
        name = files.name_in(entry.package_name, entry.original_file_path.replace("\\", "/"))
        known.add(name)
        if name not in files.kinds:
            yield f"{name} is gone"
        elif entry.raw_code and name.endswith(_CODE) and not _has_code(files.text(name), entry):
            yield f"{name} has changed"

    for name in files.of_kind(*NODE_KINDS):
        kinds = files.kinds[name]
        # A folder may hold models beside its macros, and a file of snapshots may hold none.
        if name in known or FileKind.MACRO in kinds:
            continue
        if kinds != [FileKind.SNAPSHOT] or _SNAPSHOT.search(_COMMENT.sub("", files.text(name))):
            yield f"{name} is new"


def _has_code(text: str, entry: Entry) -> bool:
    """White space aside, which line ends and dbt's own trimming change."""
    code = _squeezed(entry.raw_code or "")
    return code in _squeezed(text) if entry.resource_type == "snapshot" else code == _squeezed(text)


def _in_macros(document: Document, files: ProjectFiles) -> Iterator[str]:
    macros = document.section("macros", Macro).values()
    known: dict[str, set[str]] = {}
    for macro in macros:
        if macro.package_name in files.packages and macro.macro_sql:
            name = files.name_in(macro.package_name, macro.original_file_path.replace("\\", "/"))
            known.setdefault(name, set()).add(macro.macro_sql)
    for name, definitions in known.items():
        if name not in files.kinds:
            yield f"{name} is gone"
            continue
        text = _squeezed(files.text(name))
        if not all(_squeezed(definition) in text for definition in definitions):
            yield f"{name} has changed"


def _squeezed(text: str) -> str:
    return "".join(text.split())
