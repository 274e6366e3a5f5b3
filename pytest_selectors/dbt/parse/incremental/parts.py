"""Finds the files and entries that make up a unit, without reading every schema file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import cached_property

from pytest_selectors.dbt.environment.inputs import NODE_KINDS, FileKind, ProjectFiles
from pytest_selectors.dbt.parse.incremental import NeedsFullParse, inert
from pytest_selectors.dbt.parse.incremental.entries import (
    SchemaEntry,
    SchemaFile,
    dumped,
    read_schema,
)
from pytest_selectors.dbt.parse.influence.files import PROJECT_HOOKS, jinja_in
from pytest_selectors.errors import SelectorsError
from pytest_selectors.support import yamlfile
from pytest_selectors.support.yamlfile import Yaml

_SNAPSHOT = re.compile(r"\{%[-+]?\s*snapshot\s+(\w+)")


def units_of_file(name: str, text: str) -> set[str]:
    """Those of a file that defines nodes."""
    stem, suffix = os.path.splitext(os.path.basename(name).lower())
    if suffix not in (".sql", ".py", ".csv"):  # as in orders.sql.jinja
        stem = os.path.splitext(stem)[0]
    return {stem, *_SNAPSHOT.findall(text.lower())}


class ProjectParts:
    """Today's files, by what they define."""

    def __init__(self, files: ProjectFiles) -> None:
        self._files = files
        self._schemas: dict[str, SchemaFile] = {}

    def schema(self, name: str) -> SchemaFile:
        if name not in self._schemas:
            self._schemas[name] = read_schema(name, self._files.text(name))
        return self._schemas[name]

    def files_of(self, unit: str) -> list[str]:
        return self._node_files.get(unit, [])

    def entries_of(self, unit: str, also_in: Iterable[str]) -> list[SchemaEntry]:
        """Each schema file that names the unit is searched, and those in `also_in`."""
        names = {name for name in also_in if name in self._schema_texts}
        for word in _spellings(unit):
            pattern = re.compile(rf"{re.escape(word)}(?!\w)")
            names.update(name for name, text in self._schema_texts.items() if pattern.search(text))
        entries = [entry for name in sorted(names) for entry in self.schema(name).entries]
        return [entry for entry in entries if unit in entry.units]

    def chosen_entries(self, units: set[str]) -> dict[str, list[SchemaEntry]]:
        """By file, the entries of units that `entries_of` has been asked about."""
        chosen: dict[str, list[SchemaEntry]] = {}
        for name, schema in self._schemas.items():
            for entry in schema.entries:
                if not entry.units.isdisjoint(units):
                    chosen.setdefault(name, []).append(entry)
        return chosen

    def root_jinja(self, with_hooks: bool) -> str:
        """The Jinja in the dbt_project.yml of the project and its packages, and beside them."""
        return "\n".join(jinja_in(document, with_hooks) for document in self._root_yaml.values())

    def without_hooks(self) -> dict[str, bytes]:
        """The text of each dbt_project.yml that has on-run-start or on-run-end, less those."""
        texts = {}
        for name, document in self._root_yaml.items():
            if name.endswith("dbt_project.yml") and document.fields().keys() & PROJECT_HOOKS:
                texts[name] = dumped(document.plain() | dict.fromkeys(PROJECT_HOOKS, ()))
        return texts

    @cached_property
    def _root_yaml(self) -> dict[str, Yaml]:
        documents = {}
        for name in self._files.of_kind(FileKind.ROOT):
            if name.endswith(".yml"):
                try:
                    documents[name] = yamlfile.parse(self._files.texts[name], name)
                    documents[name].plain()
                except SelectorsError:
                    raise NeedsFullParse(f"{name} is not laid out as usual") from None
        return documents

    @cached_property
    def overrides_sources(self) -> bool:
        for name, text in self._schema_texts.items():
            for entry in self.schema(name).entries if "overrides" in text else ():
                if entry.section == "sources" and entry.reaches_far:
                    return True
        return False

    @cached_property
    def docs_files(self) -> dict[str, list[str]]:
        """By the name of a docs block, the file of each that may exist."""
        found: dict[str, list[str]] = {}
        for name in self._files.of_kind(FileKind.DOCS):
            for block in inert.docs_names(self._files.text(name)):
                found.setdefault(block, []).append(name)
        return found

    @cached_property
    def sure_docs(self) -> set[str]:
        """The docs blocks that certainly exist."""
        found = set()
        for name in self._files.of_kind(FileKind.DOCS):
            if inert.has_only_prose(self._files.text(name)):
                found.update(inert.docs_names(self._files.text(name)))
        return found

    @cached_property
    def _node_files(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self._files.of_kind(*NODE_KINDS):
            is_snapshot = FileKind.SNAPSHOT in self._files.kinds[name]
            for unit in units_of_file(name, self._files.text(name) if is_snapshot else ""):
                found.setdefault(unit, []).append(name)
        return found

    @cached_property
    def _schema_texts(self) -> dict[str, str]:
        names = self._files.of_kind(FileKind.SCHEMA)
        return {name: self._files.text(name).lower() for name in names}


def _spellings(unit: str) -> set[str]:
    """What its entries have in their text. That of orders_v2 may only say `orders`."""
    name = unit.rpartition(":")[2]
    models = {name[: version.start()] for version in re.finditer("_v", name)}
    return {name, *models} - {""}
