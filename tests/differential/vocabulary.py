"""The values that are worth giving each selection method in a project, near misses included."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from tests.differential.artifacts import STATUSES

_NAMED = {
    "sources": "source",
    "exposures": "exposure",
    "metrics": "metric",
    "semantic_models": "semantic_model",
    "saved_queries": "saved_query",
    "unit_tests": "unit_test",
}
_ASPECTS = ("body", "configs", "persisted_descriptions", "relation", "macros", "contract")
_FIXED = {
    "access": ["public", "protected", "private"],
    "version": ["latest", "prerelease", "old", "none"],
    "test_type": ["generic", "singular", "data", "schema", "unit", "sing"],
    "package": ["this"],
    "state": ["new", "old", "unmodified", *["modified"] * 5, *(f"modified.{a}" for a in _ASPECTS)],
    "result": STATUSES,
    "source_status": ["fresher"],
}


def vocabulary(manifest: dict[str, Any]) -> dict[str, list[Any]]:
    """By method. The values under "config" are pairs of a dotted key and its value."""
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    sections = ("nodes", "functions", *_NAMED)
    nodes = [node for section in sections for node in (manifest.get(section) or {}).values()]
    nodes += [node for same in (manifest.get("disabled") or {}).values() for node in same]
    for node in nodes:
        for method, value in _values(node):
            if value is not None:
                found[method][repr(value)] = value
    words = {method: [values[key] for key in sorted(values)] for method, values in found.items()}
    return words | {method: [*values, *words.get(method, ())] for method, values in _FIXED.items()}


def _values(node: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    kind, name, package, fqn = (node[k] for k in ("resource_type", "name", "package_name", "fqn"))
    config = node.get("config") or {}
    yield from [("resource_type", kind), ("package", package), ("group", config.get("group"))]
    yield from (("tag", tag) for tag in node.get("tags") or config.get("tags") or ())
    yield "test_name", (node.get("test_metadata") or {}).get("name")
    if kind in _NAMED.values():
        yield from ((kind, text) for text in _runs([package, node.get("source_name"), name]))
    if kind in ("model", "seed", "snapshot", "function"):
        yield "name", name
        if version := node.get("version"):
            yield from [("name", f"{name}.v{version}"), ("name", f"{name}_v{version}")]
    if kind == "unit_test":
        yield "test_name", name
    yield from (("fqn", text) for text in ([name] if kind == "test" else _runs(fqn)))
    for file in filter(None, [node.get("original_file_path"), node.get("patch_path")]):
        path = PurePosixPath(file.split("://")[-1])
        yield from [("file", path.name), ("file", path.stem), ("path", str(path))]
        for folder in path.parents[:-1]:
            yield from (("path", text) for text in (f"{folder}", f"{folder}/", f"./{folder}"))
            yield from (("path", f"{folder}/{glob}") for glob in ("*", "**", "**/*.sql"))
    yield from (("config", pair) for pair in _settings(config, "config"))


def _runs(parts: list[str | None]) -> Iterator[str]:
    """Each run of neighbouring parts that starts at the first or second, or is the last."""
    names = list(filter(None, parts))
    yield names[-1]
    for start in (0, 1):
        yield from (".".join(names[start:end]) for end in range(start + 1, len(names) + 1))


def _settings(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _settings(inner, f"{key}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from _settings(item, key)
    elif value is not None and "{" not in str(value) and "\n" not in str(value):
        yield key, value
