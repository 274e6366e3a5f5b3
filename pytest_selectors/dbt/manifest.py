"""Reduces a manifest.json to what selection can see."""

from __future__ import annotations

import hashlib
import os
import re
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from pytest_selectors.dbt.releases import Release
from pytest_selectors.errors import Location, ProjectError
from pytest_selectors.model.graph import Idle, Node

SECTIONS = (
    "nodes",
    "sources",
    "exposures",
    "metrics",
    "semantic_models",
    "saved_queries",
    "unit_tests",
    "functions",
)
# The kinds under the manifest's "nodes", which have code and a full config.
CODE_KINDS = frozenset({"model", "seed", "snapshot", "test", "analysis", "operation"})
REFABLE_KINDS = frozenset({"model", "seed", "snapshot"})
# Those that have a selection method of their own, which also prefixes their names.
NAMED_KINDS = ("exposure", "metric", "semantic_model", "saved_query", "unit_test")

_STRING_OR_CONSTANT = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?|Infinity|NaN')

T = TypeVar("T")


class DbtNode(Node, frozen=True, kw_only=True, array_like=True, gc=False):
    """A node, with all that dbt's selection methods look at."""

    name: str
    package: str
    fqn: tuple[str, ...]
    config: int  # its key in Manifest.configs, as most nodes share theirs
    patch: str | None = None  # the schema file that describes it
    access: str | None = None
    version: str | None = None
    latest_version: str | None = None
    source: str | None = None
    generic: str | None = None  # the generic test that it is an instance of
    has_freshness: bool = False


class Metadata(Struct):
    """Which dbt wrote a manifest, and of which project."""

    dbt_version: str
    dbt_schema_version: str
    project_name: str | None = None


class Manifest(Struct):
    """A manifest, reduced."""

    metadata: Metadata
    nodes: list[DbtNode]
    disabled: list[DbtNode]
    configs: dict[int, bytes]


class DependsOn(Struct, frozen=True, gc=False):
    """What a node or a macro refers to."""

    nodes: tuple[str, ...] = ()
    macros: tuple[str | None, ...] = ()


class Macro(Struct, gc=False):
    """A macro as dbt writes it."""

    name: str = ""
    package_name: str = ""
    original_file_path: str = ""
    macro_sql: str = ""
    depends_on: DependsOn = DependsOn()


class _Named(Struct, gc=False):
    """Anything of which only the name is read."""

    name: str | None = None


class _Config(Struct):
    """The configs that decide what plain selectors take."""

    enabled: Any = True
    materialized: Any = None
    tags: str | list[str] | None = None


class Entry(Struct, gc=False):
    """A node as dbt writes it. Fields that are not named here are skipped unread."""

    unique_id: str
    name: str
    resource_type: str
    package_name: str
    fqn: tuple[str, ...]
    original_file_path: str = ""
    patch_path: str | None = None
    config: Raw = Raw(b"null")
    tags: tuple[str, ...] | None = None
    depends_on: DependsOn | None = None
    raw_code: str | None = None
    access: str | None = None
    version: str | int | float | None = None
    latest_version: str | int | float | None = None
    source_name: str | None = None
    test_metadata: _Named | None = None
    freshness: Any = None


class Document(Struct):
    """A manifest whose sections are decoded on demand."""

    metadata: Metadata
    nodes: Raw
    sources: Raw = Raw(b"null")
    exposures: Raw = Raw(b"null")
    metrics: Raw = Raw(b"null")
    semantic_models: Raw = Raw(b"null")
    saved_queries: Raw = Raw(b"null")
    unit_tests: Raw = Raw(b"null")
    functions: Raw = Raw(b"null")
    macros: Raw = Raw(b"null")
    groups: Raw = Raw(b"null")
    disabled: Raw = Raw(b"null")

    def section(self, name: str, kind: type[T]) -> dict[str, T]:
        wanted: Any = dict[str, kind] | None  # type: ignore[valid-type]
        return decode(getattr(self, name), wanted, "manifest.json") or {}

    def entries(self, kind: type[T]) -> dict[str, T]:
        return {id: entry for name in SECTIONS for id, entry in self.section(name, kind).items()}

    def disabled_entries(self) -> list[Entry]:
        return [entry for same in self.section("disabled", list[Entry]).values() for entry in same]


def decode(data: bytes | Raw, kind: type[T], file: str) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        finite = _STRING_OR_CONSTANT.sub(_finite, bytes(data))
        if finite != bytes(data):
            return decode(finite, kind, file)
        message = f"is not a complete dbt artifact of the expected kind: {error}"
        raise ProjectError(message, Location(file)) from None


def _finite(found: re.Match[bytes]) -> bytes:
    """For YAML's .inf and .nan, dbt writes words that JSON does not have."""
    return {b"Infinity": b"1.7e308", b"NaN": b"null"}.get(found[0], found[0])


def config_key(config: bytes) -> int:
    """The same in every graph, so that an edit leaves the other nodes as they are in the cache."""
    return int.from_bytes(hashlib.sha256(config).digest()[:8], "big")


def reduce(document: Document) -> Manifest:
    release = Release(document.metadata.dbt_version)
    configs: dict[bytes, tuple[int, _Config]] = {}

    def convert(entry: Entry, enabled: bool) -> DbtNode:
        raw = bytes(entry.config)
        if raw not in configs:
            decoded = msgspec.json.decode(raw, type=_Config | None)
            configs[raw] = config_key(raw), decoded or _Config()
        key, config = configs[raw]
        always_enabled = entry.resource_type == "exposure" or (
            entry.resource_type == "unit_test" and not release.disables_unit_tests
        )
        enabled = enabled and (always_enabled or config.enabled is not False)
        return _node(entry, key, config, enabled)

    nodes = [convert(entry, True) for entry in document.entries(Entry).values()]
    disabled = [convert(entry, False) for entry in document.disabled_entries()]
    disabled += [node for node in nodes if not node.enabled]
    by_key = {key: raw for raw, (key, _) in configs.items()}
    return Manifest(document.metadata, [n for n in nodes if n.enabled], disabled, by_key)


def _node(entry: Entry, key: int, config: _Config, enabled: bool) -> DbtNode:
    kind = entry.resource_type
    tags = entry.tags or ()
    if kind == "unit_test" and config.tags:
        tags = (config.tags,) if isinstance(config.tags, str) else tuple(config.tags)
    is_versioned = kind == "model" and entry.version is not None
    return DbtNode(
        id=entry.unique_id,
        kind=kind,
        names=(_label(entry),),
        file=_posix(entry.original_file_path),
        parents=tuple(dict.fromkeys(entry.depends_on.nodes)) if entry.depends_on else (),
        tags=tags,
        materialized=config.materialized if kind in REFABLE_KINDS else None,
        enabled=enabled,
        idle=_idle(entry, config) if enabled else Idle.DISABLED,
        name=entry.name,
        package=entry.package_name,
        fqn=entry.fqn,
        config=key,
        patch=_posix(entry.patch_path.split("://")[-1]) if entry.patch_path else None,
        access=entry.access if kind == "model" else None,
        version=str(entry.version) if is_versioned else None,
        latest_version=None if entry.latest_version is None else str(entry.latest_version),
        source=entry.source_name,
        generic=entry.test_metadata.name if entry.test_metadata else None,
        has_freshness=kind == "source" and _has_threshold(entry.freshness or {}),
    )


def _label(entry: Entry) -> str:
    if entry.resource_type == "source":
        return f"source:{entry.source_name}.{entry.name}"
    prefix = f"{entry.resource_type}:" if entry.resource_type in NAMED_KINDS else ""
    return prefix + entry.name + ("" if entry.version is None else f".v{entry.version}")


def _idle(entry: Entry, config: _Config) -> Idle | None:
    kind = entry.resource_type
    # dbt 2 leaves out the code of tests and snapshots, and a model from another project has none.
    code = (entry.raw_code or "") if kind == "model" else entry.raw_code
    if kind in CODE_KINDS and kind != "seed" and code is not None and not code.strip():
        return Idle.EMPTY if entry.original_file_path else Idle.FOREIGN
    if config.materialized == "ephemeral" and kind in REFABLE_KINDS:
        return Idle.EPHEMERAL
    return Idle.SOURCE if kind == "source" else None


def _has_threshold(freshness: dict[str, Any]) -> bool:
    limits = (freshness.get(key) or {} for key in ("warn_after", "error_after"))
    return any(limit.get("count") is not None and limit.get("period") for limit in limits)


def _posix(path: str) -> str:
    return (
        os.path.normpath(path).replace("\\", "/") if path.startswith(".") or "\\" in path else path
    )
