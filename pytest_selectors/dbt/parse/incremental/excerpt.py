"""A small copy of a project: some units whole, and stubs for those that they refer to."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec

from pytest_selectors.dbt.environment.inputs import FileKind, ProjectFiles
from pytest_selectors.dbt.manifest import REFABLE_KINDS
from pytest_selectors.dbt.parse.incremental import NeedsFullParse
from pytest_selectors.dbt.parse.incremental.changes import Changes
from pytest_selectors.dbt.parse.incremental.entries import SchemaEntry, written
from pytest_selectors.dbt.parse.incremental.parts import units_of_file
from pytest_selectors.dbt.parse.influence.macros import MacroLibrary, words_of, words_of_schema
from pytest_selectors.dbt.parse.influence.values import EVERY_NODE
from pytest_selectors.dbt.parse.pieces import (
    HOOKS,
    QUOTED_NAME,
    WHOLE,
    Pieces,
    TiedNode,
    source_unit,
)
from pytest_selectors.model.graph import Idle
from pytest_selectors.support.files import read_artifact

# Past both of these, a full parse is about as quick.
MAX_NODES = 300
MAX_SHARE = 0.5
_STUBS_FILE = "_pytest_selectors_stubs.yml"


class KeptUnits:
    """The graph before an edit, by unit."""

    def __init__(self, pieces: Pieces) -> None:
        self.pieces = pieces
        self.members: dict[str, list[TiedNode]] = {}
        self.askers: dict[str, set[str]] = {}
        self.with_alias: dict[str, set[str]] = {}
        for piece in pieces.items:
            unit = piece.tie.unit
            self.members.setdefault(unit, []).append(piece)
            for asked in piece.tie.asks:
                self.askers.setdefault(asked, set()).add(unit)
            if piece.tie.alias:
                self.with_alias.setdefault(piece.tie.alias, set()).add(unit)

    def of(self, unit: str) -> list[TiedNode]:
        return self.members.get(unit, [])

    @cached_property
    def sources(self) -> list[TiedNode]:
        return [piece for piece in self.pieces.items if piece.node.source]

    @cached_property
    def partly_whole(self) -> set[str]:
        """The units with a node that only a full parse gives, as one that asks for a metric."""
        found = set(self.askers.get(WHOLE, ()))
        for piece in self.of(WHOLE):
            if piece.node.kind == "test":
                found.update(piece.tie.asks)
        return found


class Excerpt:
    """Grows until it holds all that dbt needs to give its units' nodes as a full parse would."""

    def __init__(
        self, files: ProjectFiles, changes: Changes, kept: KeptUnits, macros: MacroLibrary
    ) -> None:
        self.units: set[str] = set()
        self.stubs: dict[str, TiedNode] = {}
        self._files = files
        self._changes = changes
        self._kept = kept
        self._macros = macros
        self._chosen = {*files.of_kind(FileKind.ROOT), *changes.also_read}  # whole files
        self._words: set[str] = set()  # of all its text, as any may name a macro or docs block
        self._quoted: set[str] = set()  # any of which may name a node
        self._to_add: set[str] = set()
        self._to_refer_to: set[str] = set()
        self._size = 0
        self.add_text(changes.parts.root_jinja(with_hooks=False))
        for name in files.of_kind(FileKind.ROOT):  # a var may name a node
            self._quoted.update(QUOTED_NAME.findall(files.text(name).lower()))
        for name in changes.also_read:
            self.add_text(files.text(name))

    def add_text(self, text: str) -> None:
        """For text that dbt will read."""
        self._words |= words_of(text)
        self._quoted.update(QUOTED_NAME.findall(text.lower()))

    def add_macro_files(self, names: Iterable[str]) -> None:
        for name in set(names) - self._chosen:
            self._chosen.add(name)
            self._quoted.update(QUOTED_NAME.findall(self._files.text(name).lower()))

    def grow(self, units: Iterable[str], referred_to: Iterable[str] = ()) -> None:
        self._to_add.update(units)
        self._to_refer_to.update(referred_to)
        while True:
            while self._to_add:
                self._add_unit(self._to_add.pop())
            self.add_macro_files(self._macros.files_for(self._words))
            for unit in sorted(self._to_refer_to | self._named_units()):
                self._refer_to(unit)
            if not self._to_add:
                return

    def real_files(self) -> set[str]:
        """The names of the files that it holds, whole or in part. Stubs do not count."""
        return {EVERY_NODE, *self._chosen, *self._changes.parts.chosen_entries(self.units)}

    def contents(self) -> dict[str, bytes]:
        """By whole path."""
        files, parts = self._files, self._changes.parts
        names = set(self._chosen)
        for block in self._words & parts.docs_files.keys():
            names.update(parts.docs_files[block])
        entries = parts.chosen_entries(self.units)
        if any(entry.section == "unit_tests" for each in entries.values() for entry in each):
            names.update(files.of_kind(FileKind.FIXTURE))

        contents = {}
        for name in names:
            path = files.path(name)
            contents[path] = files.texts[name] if name in files.texts else read_artifact(Path(path))
        for name, each in entries.items():
            contents[files.path(name)] = written(each)
        if HOOKS not in self.units:  # those of a package may call most of its macros
            for name, text in parts.without_hooks().items():
                contents[files.path(name)] = text
        return contents | self._stub_files()

    def _add_unit(self, unit: str) -> None:
        if unit in self.units:
            return
        if unit == WHOLE or unit in self._kept.partly_whole:
            raise NeedsFullParse("the edit bears on the semantic layer")
        if unit.startswith("source:") and self._changes.parts.overrides_sources:
            raise NeedsFullParse("a source changed, and the project overrides sources")
        self.units.add(unit)
        self.stubs.pop(unit, None)
        members = self._kept.of(unit)
        self._size += len(members)
        if self._size > max(MAX_NODES, MAX_SHARE * len(self._kept.pieces.items)):
            raise NeedsFullParse("the edit bears on much of the project")

        for piece in members:
            self._to_refer_to.update(piece.tie.asks)
            self._to_add |= self._kept.with_alias.get(piece.tie.alias, set())
        if unit == HOOKS:
            self.add_text(self._changes.parts.root_jinja(with_hooks=True))
        else:
            self._add_parts(unit, members)

    def _add_parts(self, unit: str, members: list[TiedNode]) -> None:
        parts = self._changes.parts
        for name in parts.files_of(unit):
            text = self._files.text(name) if name in self._files.texts else ""
            self._chosen.add(name)
            self.add_text(text)
            self._to_add |= units_of_file(name, text)
        former_files = [
            self._files.name_in(piece.node.package, piece.node.file) for piece in members
        ]
        for entry in parts.entries_of(unit, [*former_files, *self._changes.files]):
            if entry.reaches_far:
                raise NeedsFullParse(f"{entry.data['name']} bears on other nodes")
            self.add_text(repr(entry.data))
            self._words |= words_of_schema(entry.essence(docs=()))
            self._to_add |= entry.units

    def _named_units(self) -> set[str]:
        named = self._quoted & self._kept.members.keys()
        for piece in self._kept.sources:
            source, table = str(piece.node.source).lower(), piece.node.name.lower()
            if source in self._quoted and table in self._quoted:
                named.add(source_unit(source, table))
        return named

    def _refer_to(self, unit: str) -> None:
        """A plain model or source gets a stub. Anything else is parsed as it is."""
        if unit in self.units or unit in self.stubs:
            return
        targets = referable(self._kept.of(unit))
        if not targets:
            return
        node = targets[0].node
        is_plain_model = node.kind == "model" and node.file.endswith(".sql") and not node.version
        if len(targets) == 1 and node.enabled and (is_plain_model or node.source):
            self.stubs[unit] = targets[0]
        else:
            self._to_add.add(unit)

    def _stub_files(self) -> dict[str, bytes]:
        contents = {}
        entries: dict[str, list[SchemaEntry]] = {}  # by folder
        for piece in self.stubs.values():
            node = piece.node
            path = self._files.path(self._files.name_in(node.package, node.file))
            if not node.source:
                contents[path] = _stub_model(piece)
                continue
            table = {"name": node.name, "config": {"enabled": True}}
            entry = SchemaEntry("sources", {"name": node.source, "tables": [table]}, frozenset())
            entries.setdefault(os.path.dirname(path), []).append(entry)
        for group in self._kept.pieces.groups:
            path = self._files.path(
                self._files.name_in(group.package_name, group.original_file_path)
            )
            data = {"name": group.name, "owner": {"name": group.name}}
            entry = SchemaEntry("groups", data, frozenset())
            entries.setdefault(os.path.dirname(path), []).append(entry)
        for folder, each in entries.items():
            contents[os.path.join(folder, _STUBS_FILE)] = written(each)
        return contents


def referable(pieces: list[TiedNode]) -> list[TiedNode]:
    """Those that `ref`, `source` or `function` can name."""
    return [piece for piece in pieces if piece.node.kind in (*REFABLE_KINDS, "source", "function")]


def group_of(piece: TiedNode) -> str | None:
    group: str | None = msgspec.json.decode(piece.config).get("group")
    return group


def _stub_model(piece: TiedNode) -> bytes:
    settings = {
        "enabled": True,
        "materialized": "ephemeral" if piece.node.idle is Idle.EPHEMERAL else "view",
        "access": piece.node.access,
        "group": group_of(piece),
        "contract": {"enforced": False},
    }
    arguments = ", ".join(f"{key}={value!r}" for key, value in settings.items() if value)
    return f"{{{{ config({arguments}) }}}} select 1".encode()
