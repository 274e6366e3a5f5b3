"""Nodes by the values that selection methods look up. Each index is built on its first use."""

from __future__ import annotations

import fnmatch
import posixpath
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import msgspec

from pytest_selectors.dbt.manifest import CODE_KINDS, DbtNode, Manifest
from pytest_selectors.model.graph import Graph

Index = Mapping[str, Sequence[str]]
_LAST_CHARACTER = "\U0010ffff"


class NodeIndexes:
    """Each property maps a value, such as a tag or a file, to the ids of the nodes that have it."""

    def __init__(self, graph: Graph[DbtNode], manifest: Manifest) -> None:
        self._graph = graph
        self._manifest = manifest
        self.project_name = manifest.metadata.project_name or "this"

    @cached_property
    def configs(self) -> dict[int, dict[str, Any]]:
        """The distinct configs, which `DbtNode.config` points into."""
        return {key: msgspec.json.decode(raw) or {} for key, raw in self._manifest.configs.items()}

    @cached_property
    def by_config(self) -> dict[int, list[str]]:
        return self._graph.index(lambda node: [node.config])

    @cached_property
    def by_package(self) -> Index:
        return self._graph.index(lambda node: [node.package])

    @cached_property
    def by_access(self) -> Index:
        return self._graph.index(lambda node: _if_set(node.access))

    @cached_property
    def by_group(self) -> Index:
        return self._graph.index(self._group)

    @cached_property
    def by_age(self) -> Index:
        """By the values of `version:`."""
        return self._graph.index(lambda node: _if_set(_age(node)))

    @cached_property
    def by_test_name(self) -> Index:
        return self._graph.index(_test_name)

    @cached_property
    def by_path(self) -> Index:
        return self._graph.index(lambda node: _if_set(node.file))

    @cached_property
    def by_patch(self) -> Index:
        """By the schema file that describes a node."""
        return self._graph.index(lambda node: _if_set(node.patch))

    @cached_property
    def by_file_name(self) -> Index:
        """With and without its suffix."""
        return self._graph.index(_file_names)

    @cached_property
    def by_leaf(self) -> Index:
        """By the last part of the fqn, not counting a version."""
        return self._graph.index(_leaf)

    @cached_property
    def by_versioned_name(self) -> Index:
        """As in `orders_v2`."""
        return self._graph.index(_versioned_name)

    @cached_property
    def by_dotted_name(self) -> Index:
        """By the fqn, with and without its package. A final dot makes a folder a plain prefix."""
        return self._graph.index(_dotted_names)

    @cached_property
    def own_paths(self) -> set[str]:
        """The files of the project's own nodes, and the folders above them."""
        files: set[str] = set()
        for id in self.by_package.get(self.project_name, ()):
            node = self._graph.nodes[id]
            files.update(_if_set(node.file), _if_set(node.patch))
        folders: set[str] = set()
        for folder in {posixpath.dirname(file) for file in files}:
            path = PurePosixPath(folder)
            folders.update(map(str, [path, *path.parents]))
        return files | folders

    def paths_below(self, folder: str) -> list[str]:
        if folder == ".":
            return self._sorted_paths
        return _starting_with(self._sorted_paths, f"{folder}/")

    def dotted_names_below(self, segments: Sequence[str]) -> list[str]:
        prefix = "".join(f"{segment}." for segment in segments)
        return _starting_with(self._sorted_dotted_names, prefix)

    @cached_property
    def _sorted_paths(self) -> list[str]:
        return sorted(self.by_path)

    @cached_property
    def _sorted_dotted_names(self) -> list[str]:
        return sorted(self.by_dotted_name)

    def _group(self, node: DbtNode) -> list[str]:
        if node.kind in CODE_KINDS or node.kind == "metric":
            return _if_set(self.configs[node.config].get("group"))
        return []


def ids_under(index: Index, keys: Iterable[str]) -> list[str]:
    ids: list[str] = []
    for key in keys:
        ids += index.get(key, ())
    return ids


def ids_matching(index: Index, pattern: str) -> list[str]:
    """The ids under every key that fits a wildcard pattern."""
    return ids_under(index, fnmatch.filter(index, pattern))


def _starting_with(ordered: list[str], prefix: str) -> list[str]:
    return ordered[bisect_left(ordered, prefix) : bisect_left(ordered, prefix + _LAST_CHARACTER)]


def _if_set(value: str | None) -> list[str]:
    return [value] if value else []


def _test_name(node: DbtNode) -> list[str]:
    return _if_set(node.name if node.kind == "unit_test" else node.generic)


def _file_names(node: DbtNode) -> list[str]:
    if not node.file:
        return []
    name = posixpath.basename(node.file)
    return [name, posixpath.splitext(name)[0]]


def _leaf(node: DbtNode) -> list[str]:
    if node.kind == "source":
        return []
    return [node.fqn[-2] if node.version else node.fqn[-1]]


def _versioned_name(node: DbtNode) -> list[str]:
    return ["_".join(node.fqn[-2:])] if node.version else []


def _dotted_names(node: DbtNode) -> list[str]:
    if node.kind == "source":
        return []
    whole = ".".join(node.fqn) + "."
    return [whole, whole.partition(".")[2]]


def _age(node: DbtNode) -> str | None:
    version, latest = node.version, node.latest_version
    if version is None:
        return "none" if node.kind == "model" else None
    if latest is None:
        return None
    if version == latest:
        return "latest"
    try:
        is_older, is_newer = float(version) < float(latest), float(version) > float(latest)
    except ValueError:  # a version may be any text
        is_older, is_newer = version < latest, version > latest
    if is_older:
        return "old"
    return "prerelease" if is_newer else None
