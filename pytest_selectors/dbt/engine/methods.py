"""dbt's selection methods: which nodes a criterion matches."""

from __future__ import annotations

import fnmatch
import posixpath
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_selectors.dbt.engine.indexes import NodeIndexes, ids_matching, ids_under
from pytest_selectors.dbt.manifest import CODE_KINDS, NAMED_KINDS, DbtNode, Manifest
from pytest_selectors.dbt.releases import Release
from pytest_selectors.errors import SelectorsError, did_you_mean
from pytest_selectors.model.expression import Term
from pytest_selectors.model.graph import Graph, Ids

UNSET = object()  # the value of a config that a node lacks
_WILDCARDS = frozenset("*?[]")
# Methods that take `package.name`, or for a source `package.source.table`.
_METHODS_BY_KIND = ("source", "function", *NAMED_KINDS)
_RESOURCE_TYPES = """
    model seed snapshot test analysis operation source exposure metric semantic_model saved_query
    rpc sql_operation doc macro group
""".split()


class _UnfitValue(Exception):
    """dbt refuses a criterion's value. The message says why."""


class SelectionMethods:
    """Finds what a criterion matches, for every method that needs no earlier run."""

    def __init__(
        self, graph: Graph[DbtNode], manifest: Manifest, release: Release, folder: Path | None
    ) -> None:
        """`folder` is the project's, or None where there is only a manifest."""
        self.graph = graph
        self.indexes = NodeIndexes(graph, manifest)
        self.folder = folder
        self.release = release
        self._plain_methods: dict[str, Callable[[str], Iterable[str]]] = {
            "tag": self._tag,
            "file": self._file,
            "path": self._path,
            "package": self._package,
            "group": self._group,
            "access": self._access,
            "resource_type": self._resource_type,
            "test_type": self._test_type,
            "test_name": self._test_name,
            "version": self._version,
        }

    def search(self, term: Term) -> Ids:
        try:
            return frozenset(self._search(term))
        except _UnfitValue as error:
            raise SelectorsError(f"dbt refuses {term.criterion}: {error}", term.at) from None

    def searchable(self, ids: Iterable[str]) -> Ids:
        """Without the nodes that this release's general methods never look at."""
        if self.release.searches_saved_queries:
            return frozenset(ids)
        return frozenset(ids) - self.graph.of_kinds(["saved_query"])

    def spellings(self, method: str) -> Iterable[str]:
        """The plain values that match something."""
        name, *keys = method.split(".")
        if name == "config":
            return self._config_spellings(keys)
        if name == "fqn":
            return self._fqn_spellings()
        if name in _METHODS_BY_KIND:
            return self._kind_spellings(name)
        if name == "tag":
            return self.graph.by_tag
        index = {
            "path": "own_paths",
            "file": "by_file_name",
            "package": "by_package",
            "group": "by_group",
            "access": "by_access",
            "test_name": "by_test_name",
            "version": "by_age",
        }.get(name)
        return getattr(self.indexes, index) if index else ()

    def _search(self, term: Term) -> Iterable[str]:
        method, *keys = term.method.split(".")
        if method == "config":
            return self._config(keys, term.value)
        if not isinstance(term.value, str):
            raise _UnfitValue("its value is not text, so put it in quotes")
        if method == "fqn":
            return self._fqn(term.value)
        if method == "column":  # dbt 2 selects the column's node
            return self._fqn(term.value.rpartition(".")[0])
        if method in _METHODS_BY_KIND:
            return self._of_kind(method, term.value)
        if method not in self._plain_methods:
            raise _UnfitValue("the method is unknown")
        return self.searchable(self._plain_methods[method](term.value))

    # Names

    def _fqn(self, value: str) -> list[str]:
        """A node's own name, or a dotted path through its package and folders."""
        indexes, release = self.indexes, self.release
        segments = value.split(".")
        found = [*indexes.by_leaf.get(value, ())]
        found += indexes.by_versioned_name.get("_".join(segments[-2:]), ())
        if release.names_match_ids:
            found += set(fnmatch.filter(self.graph.nodes, value)) - self.graph.of_kinds(["source"])
        if _WILDCARDS.isdisjoint(value):
            return found + ids_under(indexes.by_dotted_name, indexes.dotted_names_below(segments))

        if len(segments) == 1 and release.leaf_wildcards:
            found += ids_matching(indexes.by_leaf, value)
        if len(segments) == 1 and release.dotless_wildcards_skip_folders:
            return found
        # From the first wildcard on, the pattern covers the rest of the path, dots included.
        literal = list(takewhile(_WILDCARDS.isdisjoint, segments))
        below = indexes.dotted_names_below(literal)
        long_enough = [name[:-1] for name in below if name.count(".") >= len(segments)]
        for name in fnmatch.filter(long_enough, value):
            found += indexes.by_dotted_name[f"{name}."]
        return found

    def _fqn_spellings(self) -> set[str]:
        names = set()
        for node in self.graph.nodes.values():
            if node.kind not in ("source", "test"):
                names.add(node.name)
                for end in range(2, len(node.fqn)):
                    names.add(".".join(node.fqn[1:end]))
        return names

    def _of_kind(self, kind: str, value: str) -> Iterable[str]:
        """A pattern for each part of the name. The package may be left out."""
        patterns = value.split(".")
        if kind == "source" and len(patterns) == 1:
            patterns.append("*")
        most = 3 if kind == "source" else 2
        if len(patterns) > most:
            raise _UnfitValue(f"a {kind}'s name has at most {most} parts")
        ids: Iterable[str] = self.graph.of_kinds([kind])
        for position, pattern in enumerate(patterns, start=most - len(patterns)):
            names = {id: _name_parts(self.graph.nodes[id])[position] for id in ids}
            wanted = set(fnmatch.filter(set(names.values()), pattern))
            ids = [id for id, name in names.items() if name in wanted]
        return ids

    def _kind_spellings(self, kind: str) -> set[str]:
        names = set()
        for id in self.graph.of_kinds([kind]):
            _, *parts = _name_parts(self.graph.nodes[id])
            names |= {parts[0], ".".join(parts)}
        return names

    # Files

    def _file(self, pattern: str) -> Iterable[str]:
        found = ids_matching(self.indexes.by_file_name, pattern)
        if self.release.generic_tests_have_no_file:
            return set(found) - self._generic_tests()
        return found

    def _path(self, pattern: str) -> Iterable[str]:
        """Nodes in or below the matching paths, and those that a matching schema file describes."""
        indexes = self.indexes
        if self.release.paths_as_recorded:
            paths = self._recorded_paths(pattern)
        else:
            paths = self._paths_on_disk(pattern)
        found = ids_under(indexes.by_path, paths) + ids_under(indexes.by_patch, paths)
        for path in paths:
            found += ids_under(indexes.by_path, indexes.paths_below(path))
        if self.release.paths_omit_packages:
            return set(found).intersection(indexes.by_package.get(indexes.project_name, ()))
        return found

    def _paths_on_disk(self, pattern: str) -> list[str]:
        """dbt globs the disk, so a package's folder counts only where the project has one too."""
        parts = PurePosixPath(pattern).parts
        if not parts or pattern.startswith("/"):
            raise _UnfitValue("it needs a path inside the project, such as models")
        if any("**" in part and part != "**" for part in parts):
            raise _UnfitValue("** must be a whole part of the path")
        if self.folder:
            found = self.folder.glob(pattern)
            return [path.relative_to(self.folder).as_posix() for path in found]
        if "**" in parts:
            raise SelectorsError(f"path:{pattern} needs the project's folder: set `project`")
        same_depth = [path for path in self.indexes.own_paths if path.count("/") == len(parts) - 1]
        return [path for path in same_depth if PurePosixPath(path).match(pattern)]

    def _recorded_paths(self, pattern: str) -> list[str]:
        pattern = posixpath.normpath(pattern)
        if pattern == ".":
            return []
        if _WILDCARDS.isdisjoint(pattern):
            return [pattern]
        return fnmatch.filter({*self.indexes.by_path, *self.indexes.by_patch}, pattern)

    # Settings

    def _tag(self, pattern: str) -> Iterable[str]:
        return ids_matching(self.graph.by_tag, pattern)

    def _package(self, pattern: str) -> Iterable[str]:
        if pattern == "this" and self.release.package_this:
            pattern = self.indexes.project_name
        return ids_matching(self.indexes.by_package, pattern)

    def _group(self, value: str) -> Iterable[str]:
        if self.release.group_wildcards and not self.release.literal_groups:
            return ids_matching(self.indexes.by_group, value)
        return self.indexes.by_group.get(value, ())

    def _access(self, value: str) -> Iterable[str]:
        return self.indexes.by_access.get(value, ())

    def _version(self, value: str) -> Iterable[str]:
        if value not in ("latest", "prerelease", "old", "none"):
            raise _UnfitValue("it is not one of latest, prerelease, old or none")
        if value == "none" and self.release.version_by_file_name:
            numbered = ids_matching(self.indexes.by_file_name, "*_v[12]")
            return self.graph.of_kinds(["model"]).difference(numbered)
        return self.indexes.by_age.get(value, ())

    def _config(self, keys: list[str], wanted: Any) -> Iterable[str]:
        found = []
        for config, ids in self.indexes.by_config.items():
            value = lookup(self.indexes.configs[config], keys)
            if self.release.config_wildcards:
                is_match = _fits_as_text(value, str(wanted))
            else:
                is_match = _equals(value, wanted, ignoring_case=keys == ["severity"])
            if is_match:
                found += ids
        if self.release.configs_of_every_kind:
            return found
        return self.graph.of_kinds([*CODE_KINDS, "source"]).intersection(found)

    def _config_spellings(self, keys: list[str]) -> set[str]:
        values = []
        for config in self.indexes.configs.values():
            value = lookup(config, keys)
            values += value if isinstance(value, list) else [value]
        return {value for value in values if isinstance(value, str)}

    # Types

    def _resource_type(self, value: str) -> Iterable[str]:
        if value == "relation" and self.release.more_methods:
            return self.graph.nodes.keys() - self.graph.of_kinds(["test"])
        known = list(_RESOURCE_TYPES)
        if self.release.unit_tests:
            known += ["unit_test", "fixture"]
        if self.release.functions:
            known.append("function")
        if self.release.checks:
            known.append("check")
        if value not in known:
            raise _UnfitValue(f"there is no such resource type.{did_you_mean(value, known)}")
        return self.graph.of_kinds([value])

    def _test_type(self, value: str) -> Iterable[str]:
        if value in ("generic", "schema"):
            return self._generic_tests()
        if self.release.whole_test_types and value not in ("data", "singular", "unit"):
            return ()
        if self.release.data_means_every_data_test:
            # dbt accepts any part of these three words.
            if value in "data":
                return self.graph.of_kinds(["test"])
            if value in "singular":
                return self._singular_tests()
            if value in "unit":
                return self.graph.of_kinds(["unit_test"])
        elif value in ("singular", "data"):
            return self._singular_tests()
        raise _UnfitValue("it is not one of generic, singular, data or (from dbt 1.8) unit")

    def _test_name(self, pattern: str) -> Iterable[str]:
        found = ids_matching(self.indexes.by_test_name, pattern)
        if self.release.singular_test_names:
            found += self._singular_tests().intersection(
                ids_matching(self.indexes.by_leaf, pattern)
            )
        return found

    def _generic_tests(self) -> Ids:
        return self.graph.of_kinds(["test"]) - self._singular_tests()

    def _singular_tests(self) -> Ids:
        nodes = self.graph.nodes
        return frozenset(id for id in self.graph.of_kinds(["test"]) if not nodes[id].generic)


def lookup(config: Any, keys: Sequence[str]) -> Any:
    """The value that `config.KEY.KEY` sees, or UNSET."""
    for depth, key in enumerate(keys):
        # dbt tries attributes first, so a key such as meta.items is out of its reach.
        if not isinstance(config, dict) or (depth and hasattr(dict, key)):
            return UNSET
        config = config.get(key, UNSET)
    return config


def _equals(value: Any, wanted: Any, ignoring_case: bool) -> bool:
    """How dbt 1.x compares a config. A list need only hold the value."""
    word = str(wanted).upper()
    as_flag = {"TRUE": True, "FALSE": False}.get(word, wanted)
    if isinstance(value, list):
        return wanted in value or as_flag in value
    if ignoring_case:
        return str(value).upper() == word
    return bool(value == wanted or value is as_flag)


def _fits_as_text(value: Any, pattern: str) -> bool:
    """How dbt 2 compares a config."""
    if isinstance(value, bool):
        return str(value).lower() == pattern.lower()
    if isinstance(value, int | float):
        return str(value) == pattern
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, str) and fnmatch.fnmatchcase(item, pattern) for item in items)


def _name_parts(node: DbtNode) -> tuple[str, ...]:
    if node.source:
        return node.package, node.source, node.name
    return node.package, node.name
