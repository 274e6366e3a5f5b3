"""Works out which units an edit can have touched."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pytest_selectors.dbt.environment.inputs import (
    NODE_KINDS,
    PACKAGE_LISTS,
    FileKind,
    ProjectFiles,
)
from pytest_selectors.dbt.parse.history import Revision
from pytest_selectors.dbt.parse.incremental import NeedsFullParse, inert
from pytest_selectors.dbt.parse.incremental.entries import SchemaFile, read_schema
from pytest_selectors.dbt.parse.incremental.parts import ProjectParts, units_of_file
from pytest_selectors.dbt.parse.influence.files import PLAIN_DOC
from pytest_selectors.dbt.parse.influence.macros import (
    MacroLibrary,
    defined_in,
    words_of,
    words_of_schema,
)
from pytest_selectors.dbt.parse.influence.values import EVERY_NODE
from pytest_selectors.support.files import read_artifact

_DOC_CALL = re.compile(r"doc\s*\(")


class Changes:
    """What differs between an earlier revision and today's files."""

    def __init__(self, before: Revision, files: ProjectFiles, sees_sql: bool) -> None:
        """`sees_sql` says that the project's Jinja can look at a node's own text."""
        self.parts = ProjectParts(files)
        changed = before.changed_in(files)
        if changed is None:
            raise NeedsFullParse("the cache has lost its record of the files")
        self.files = list(changed)
        #: The units to parse again.
        self.units: set[str] = set()
        #: Those whose file is new or gone, which matters to all that refer to them.
        self.arrived_or_left: set[str] = set()
        #: Other files that dbt must read, if only to find a fault.
        self.also_read: set[str] = set()
        #: The names of the macros that changed.
        self.macros: set[str] = set()
        self._before = before
        self._old_files = changed
        self._now = files
        self._sees_sql = sees_sql
        self._docs: Counter[str] = Counter()  # blocks gained, less those lost
        self._doubted_docs: set[str] = set()

        for name, kept in changed.items():
            for kind in kept.kinds if kept else files.kinds[name]:
                self._compare(name, kind)
        self._follow_docs()

    @property
    def are_inert(self) -> bool:
        return not (self.units or self.also_read or self.macros)

    def follow_macros(self, library: MacroLibrary, always_reached: set[str]) -> None:
        """Adds the users of changed macros. Every node may reach those in `always_reached`."""
        if not self.macros:
            return
        words = library.callers(self.macros)
        if shared := words & always_reached:
            raise NeedsFullParse(f"the macro {min(shared)} may bear on every node")
        for name, influence in self._before.influences.items():
            if influence.calls_unnamed:
                if name == EVERY_NODE or FileKind.ROOT in self._now.kinds.get(name, []):
                    raise NeedsFullParse("a macro changed, and the project calls macros by name")
                self._add_users(name, None)
        self._add_all_users(words, self._now.of_kind(*NODE_KINDS))
        self._add_all_users(words, self._now.of_kind(FileKind.SCHEMA))

    def _compare(self, name: str, kind: FileKind) -> None:
        old, new = self._old_text(name), self._new_text(name)
        if kind in NODE_KINDS:
            self._compare_node_file(name, kind, old, new)
        elif kind is FileKind.SCHEMA:
            self._compare_schemas(name, old)
        elif kind is FileKind.DOCS:
            self._compare_docs(name, old or "", new)
        elif kind is FileKind.MACRO:
            self._compare_macros(name, old or "", new)
        elif kind is FileKind.ROOT and Path(name).name in PACKAGE_LISTS and new is not None:
            self.also_read.add(name)
        else:
            raise NeedsFullParse(f"{name} changed")

    def _compare_node_file(
        self, name: str, kind: FileKind, old: str | None, new: str | None
    ) -> None:
        if old is not None and new is not None:
            if kind is FileKind.SEED:
                return
            is_sql = name.endswith(".sql") and not self._sees_sql
            if is_sql and inert.differ_only_in_sql(old, new, kind is FileKind.SNAPSHOT):
                return
        units = units_of_file(name, f"{old} {new}" if kind is FileKind.SNAPSHOT else "")
        self.units |= units
        if old is None or new is None:
            self.arrived_or_left |= units

    def _compare_schemas(self, name: str, old_text: str | None) -> None:
        old = read_schema(name, old_text or "")
        new = self.parts.schema(name) if name in self._now.kinds else SchemaFile()
        if repr(old.rest) != repr(new.rest):
            sections = ", ".join(map(str, new.rest or old.rest))
            raise NeedsFullParse(f"{name} changed under {sections}")
        docs = self.parts.sure_docs
        balance = Counter(entry.essence(docs) for entry in new.entries)
        balance.subtract(entry.essence(docs) for entry in old.entries)
        for entry in (*old.entries, *new.entries):
            if balance[entry.essence(docs)]:
                if entry.reaches_far:
                    raise NeedsFullParse(f"{entry.data['name']} in {name} bears on other nodes")
                self.units |= entry.units

    def _compare_docs(self, name: str, old: str, new: str | None) -> None:
        if new is not None and not inert.has_only_prose(new):
            self.also_read.add(name)
        old_blocks, new_blocks = inert.docs_names(old), inert.docs_names(new or "")
        if inert.has_only_prose(old) and name not in self.also_read:
            self._docs.update(new_blocks)
            self._docs.subtract(old_blocks)
        else:  # any of its blocks may have been commented out, or in
            self._doubted_docs.update(old_blocks, new_blocks)

    def _compare_macros(self, name: str, old: str, new: str | None) -> None:
        self.macros |= defined_in(old) | defined_in(new or "")
        if new is None:
            return
        self.also_read.add(name)
        if "materialization" in new:  # dbt refuses a second one of the same name
            macro_files = self._now.of_kind(FileKind.MACRO)
            self.also_read.update(
                f for f in macro_files if b"materialization" in self._now.texts[f]
            )

    def _follow_docs(self) -> None:
        lost = self._doubted_docs | set(-self._docs)
        for block in lost | set(+self._docs):
            files = self.parts.docs_files.get(block, [])
            if len(files) > 1:  # dbt refuses two in one package
                self.also_read.update(files)
        if not lost:
            return
        schemas = self._now.of_kind(FileKind.SCHEMA)
        for name in schemas:
            if _DOC_CALL.search(PLAIN_DOC.sub("", self._now.text(name))):
                raise NeedsFullParse(f"a docs block is gone, and {name} may compute its name")
        self._add_all_users(lost, schemas)

    def _add_all_users(self, words: set[str], files: Iterable[str]) -> None:
        encoded = [word.removeprefix("test_").encode() for word in words]
        for name in files:
            text = self._now.texts.get(name, b"")
            if any(word in text for word in encoded):
                self._add_users(name, words)

    def _add_users(self, name: str, words: set[str] | None) -> None:
        """Adds the units in a file that have one of the words. With None, all of them."""

        def uses(text: str) -> bool:
            return words is None or not words.isdisjoint(words_in(text))

        kinds = self._now.kinds.get(name, [])
        words_in = words_of_schema if FileKind.SCHEMA in kinds else words_of
        if not kinds or not uses(self._now.text(name)):
            return
        if FileKind.SCHEMA not in kinds:
            self.units |= units_of_file(name, self._now.text(name))
            return
        schema = self.parts.schema(name)
        if schema.rest and uses(repr(schema.rest)):
            raise NeedsFullParse(f"{name} uses a macro or docs block that changed")
        for entry in schema.entries:
            if uses(repr(entry.data)):
                self.units |= entry.units

    def _old_text(self, name: str) -> str | None:
        kept = self._old_files[name]
        return kept.text.decode(errors="replace") if kept else None

    def _new_text(self, name: str) -> str | None:
        if name not in self._now.kinds:
            return None
        data = self._now.texts.get(name)
        try:
            return (read_artifact(Path(self._now.path(name))) if data is None else data).decode()
        except UnicodeDecodeError:
            raise NeedsFullParse(f"{name} is not UTF-8") from None
