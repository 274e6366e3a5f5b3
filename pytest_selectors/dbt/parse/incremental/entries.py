"""Takes a schema file apart into entries, each of which belongs to its own units."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import Any

import yaml
from msgspec import Struct

from pytest_selectors.dbt.environment.render import has_jinja
from pytest_selectors.dbt.parse.incremental import NeedsFullParse
from pytest_selectors.dbt.parse.influence.files import PLAIN_DOC
from pytest_selectors.dbt.parse.pieces import section_unit, source_unit
from pytest_selectors.errors import SelectorsError
from pytest_selectors.support import yamlfile

# By section, the key that names an entry's unit.
_NAME_KEYS = {
    **dict.fromkeys(["models", "seeds", "snapshots", "analyses", "data_tests"], "name"),
    **dict.fromkeys(["sources", "exposures", "macros", "functions"], "name"),
    "unit_tests": "model",
}
# dbt checks these against the rest of the project, or applies them to other entries.
_FAR_REACHING = {
    "models": ("semantic_model", "metrics", "time_spine"),
    "sources": ("overrides",),
    "functions": ("overloads",),
}


class SchemaEntry(Struct):
    """One item of a section. A source gives one for each of its tables."""

    section: str
    data: dict[str, Any]
    units: frozenset[str]

    @property
    def reaches_far(self) -> bool:
        return any(key in self.data for key in _FAR_REACHING.get(self.section, ()))

    def essence(self, docs: Container[str]) -> str:
        """All but the documentation that can do nothing. `docs` names the blocks that exist."""
        data = self.data if self.reaches_far else _without_column_meta(self.data)
        return repr((self.section, _without_descriptions(data, docs)))


class SchemaFile(Struct):
    """A schema file, as dbt reads it."""

    entries: list[SchemaEntry] = []
    rest: dict[Any, Any] = {}  # the sections that belong to no unit


def read_schema(name: str, text: str) -> SchemaFile:
    unusual = NeedsFullParse(f"{name} is not laid out as usual")
    try:
        document = yamlfile.parse(text.strip().encode(), name).plain()
    except SelectorsError:
        raise unusual from None
    if document is None:
        return SchemaFile()
    if not isinstance(document, dict) or repr(document.pop("version", 2)) != "2":
        raise unusual

    found = SchemaFile()
    for section, items in document.items():
        if section not in _NAME_KEYS:
            found.rest[section] = items
            continue
        if not isinstance(items, list):
            raise unusual
        try:
            for item in items:
                found.entries += _entries(section, item)
        except ValueError:
            raise unusual from None
    return found


def written(entries: Iterable[SchemaEntry]) -> bytes:
    """A schema file with only these entries."""
    document: dict[str, list[Any]] = {}
    for entry in entries:
        document.setdefault(entry.section, []).append(entry.data)
    return dumped(document)


def dumped(document: Any) -> bytes:
    return yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False, encoding="utf-8")


def _entries(section: str, item: Any) -> list[SchemaEntry]:
    name = _name(item, _NAME_KEYS[section])
    _name(item, "name")
    if section != "sources":
        units = {section_unit(section, name)}
        for version in _mappings(item.get("versions")) if section == "models" else ():
            units.add(f"{name}_v{version.get('v')}".lower())
            units.add(str(version.get("defined_in") or name).lower())
        return [SchemaEntry(section, item, frozenset(units))]

    entries = []
    for table in _mappings(item.get("tables")):
        unit = source_unit(name, _name(table, "name"))
        entries.append(SchemaEntry(section, item | {"tables": [table]}, frozenset([unit])))
    return entries or [SchemaEntry(section, item, frozenset([source_unit(name, "")]))]


def _name(item: Any, key: str) -> str:
    name = item.get(key) if isinstance(item, dict) else None
    if not isinstance(name, str) or has_jinja(name):
        raise ValueError(key)
    return name


def _mappings(items: Any) -> list[dict[str, Any]]:
    if items is None:
        return []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ValueError(items)
    return items


def _without_descriptions(described: Any, docs: Container[str]) -> Any:
    if not isinstance(described, dict):
        return described
    kept = {}
    for key, value in described.items():
        if key in ("columns", "tables") and isinstance(value, list):
            kept[key] = [_without_descriptions(item, docs) for item in value]
        elif key != "description" or not _is_prose(value, docs):
            kept[key] = value
    return kept


def _is_prose(description: Any, docs: Container[str]) -> bool:
    if not isinstance(description, str) or has_jinja(PLAIN_DOC.sub(" ", description)):
        return False
    return all(call[2] in docs for call in PLAIN_DOC.finditer(description))


def _without_column_meta(entry: Any) -> Any:
    """BI tools keep their settings there. dbt hands a column's tags to its tests, but not this."""
    if not isinstance(entry, dict):
        return entry
    kept = dict(entry)
    if isinstance(entry.get("tables"), list):
        kept["tables"] = [_without_column_meta(table) for table in entry["tables"]]
    if isinstance(entry.get("columns"), list):
        kept["columns"] = [_without_meta(column) for column in entry["columns"]]
        for column in kept["columns"]:
            if isinstance(column, dict) and "config" in column:
                column["config"] = _without_meta(column["config"])
    return kept


def _without_meta(mapping: Any) -> Any:
    if not isinstance(mapping, dict):
        return mapping
    kept = dict(mapping)
    if isinstance(kept.get("meta"), dict) and _is_plain_data(kept["meta"]):
        del kept["meta"]
    return kept


def _is_plain_data(value: Any) -> bool:
    """Whether dbt is sure to take it as it is, and to be able to write it."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain_data(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(_is_plain_data, value))
    if isinstance(value, int | float):
        return abs(value) < 2**63
    return value is None or (isinstance(value, str) and not has_jinja(value))
