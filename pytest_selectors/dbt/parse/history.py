"""The last few states of a project's files, to build on after an edit."""

from __future__ import annotations

import os
import zlib
from functools import lru_cache

from msgspec import Struct

from pytest_selectors.dbt.environment.inputs import FileKind, ProjectFiles
from pytest_selectors.dbt.parse.influence.values import EVERY_NODE, Influence
from pytest_selectors.support import cache

MAX_REVISIONS = 6
SHELVES = 64


class KeptFile(Struct, array_like=True):
    """A file as it was."""

    digest: bytes
    kinds: list[FileKind]
    text: bytes  # empty for a seed


class Revision(Struct):
    """One state of the files. They are kept on shelves, so that an edit stores only its own."""

    shelves: list[str]  # the cache's key of each
    influences: dict[str, Influence]  # of the files that read any value

    def changed_in(self, files: ProjectFiles) -> dict[str, KeptFile | None] | None:
        """The files that differ now, each as it was, if it was. None if the cache has lost one."""
        changed: dict[str, KeptFile | None] = {}
        for old_key, (key, names) in zip(self.shelves, _shelves_of(files), strict=True):
            if old_key == key:
                continue
            before = cache.get(old_key, dict[str, KeptFile])
            if before is None:
                return None
            changed |= dict.fromkeys(set(names) - before.keys())
            for name, kept in before.items():
                if kept.digest != files.digests.get(name):
                    changed[name] = kept
        return dict(sorted(changed.items()))


@lru_cache(maxsize=2)
def _shelves_of(files: ProjectFiles) -> list[tuple[str, list[str]]]:
    """The key of each shelf, and the names of its files."""
    shelved: list[list[str]] = [[] for _ in range(SHELVES)]
    for name in files.kinds:
        shelved[zlib.crc32(os.fsencode(name)) % SHELVES].append(name)
    shelves = []
    for names in shelved:
        contents = [(name, files.digests[name], files.kinds[name]) for name in names]
        shelves.append((cache.digest("shelf", contents), names))
    return shelves


class History:
    """The revisions of one lineage, each by its digest."""

    def __init__(self, lineage: str) -> None:
        self._lineage = lineage
        self._list_key = cache.digest("revisions", lineage)
        self._read: dict[str, Revision | None] = {}

    def recent(self) -> list[str]:
        """The newest first."""
        return cache.get(self._list_key, list[str]) or []

    def revision(self, digest: str) -> Revision | None:
        if digest not in self._read:
            self._read[digest] = cache.get(self._key("revision", digest), Revision)
        return self._read[digest]

    def influence(self, digest: str) -> Influence | None:
        """That of the whole project. It is kept apart, as every run needs it."""
        return cache.get(self._key("influence", digest), Influence)

    def still_known(self, files: ProjectFiles) -> tuple[dict[str, Influence], list[str]]:
        """The influences that still hold from the last revision, and the files that need theirs."""
        recent = self.recent()
        before = self.revision(recent[0]) if recent else None
        changed = before.changed_in(files) if before else None
        if before and changed is not None:
            kinds = [kept.kinds if kept else files.kinds[name] for name, kept in changed.items()]
            if not any(FileKind.MACRO in each for each in kinds):
                known = {n: found for n, found in before.influences.items() if n not in changed}
                return known, [name for name in changed if name in files.kinds]
        return {}, [EVERY_NODE, *files.kinds]

    def add(self, files: ProjectFiles, influences: dict[str, Influence]) -> Influence:
        total = Influence()
        for name in sorted(influences):
            total.add(influences[name])
        revision = Revision([], influences)
        for key, names in _shelves_of(files):
            revision.shelves.append(key)
            if not cache.has(key):
                cache.put(key, {name: _kept(name, files) for name in names})
        self._read[files.digest] = revision
        cache.put(self._key("revision", files.digest), revision)
        cache.put(self._key("influence", files.digest), total)

        recent = list(dict.fromkeys([files.digest, *self.recent()]))
        cache.put(self._list_key, recent[:MAX_REVISIONS])
        for digest in recent[MAX_REVISIONS:]:
            cache.drop(self._key("revision", digest))
            for key in cache.get(self._key("manifests", digest), list[str]) or ():
                cache.drop(key)
        return total

    def keep_manifest(self, digest: str, key: str, manifest: object) -> None:
        """For only as long as its revision, as it is large and shares nothing with the next."""
        cache.put(key, manifest)
        keys = cache.get(self._key("manifests", digest), list[str]) or []
        cache.put(self._key("manifests", digest), sorted({*keys, key}))

    def _key(self, part: str, digest: str) -> str:
        return cache.digest(part, self._lineage, digest)


def _kept(name: str, files: ProjectFiles) -> KeptFile:
    return KeptFile(files.digests[name], files.kinds[name], files.texts.get(name, b""))
