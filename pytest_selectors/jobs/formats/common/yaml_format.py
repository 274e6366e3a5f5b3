"""The base of the formats that are written in YAML, and the files that they look into."""

from __future__ import annotations

from abc import abstractmethod
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.signs.net import Leftover
from pytest_selectors.support import yamlfile
from pytest_selectors.support.yamlfile import Yaml


class YamlFormat(Format):
    """A format that is told from other YAML by its keys."""

    may_skip_lines = False
    file_endings = (".yml", ".yaml")

    def __init__(self, file: Path, documents: list[Yaml]) -> None:
        super().__init__(file)
        self.documents = documents
        self._record = JobRecord(self.declaring)

    @classmethod
    def claim(cls, file: Path) -> Format | None:
        if not file.name.endswith(cls.file_endings):
            return None
        source = cls(file, load_documents(file))
        return source if source.fits() else None

    @abstractmethod
    def fits(self) -> bool:
        """Whether the documents are of this format."""

    @abstractmethod
    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        """Reads one job, or all, and includes in `record` every value that belongs to it."""

    def read(self, context: JobContext, name: str | None) -> list[Call]:
        self._record = JobRecord(context.reading)
        self.follow(self._record, context, name)
        return self._record.calls

    def leftovers(self, context: JobContext, name: str | None, calls: list[Call]) -> list[Leftover]:
        return list(self._record.leftovers())


def load_documents(file: Path) -> list[Yaml]:
    """At least one document. Many formats and checks ask for the same file."""
    return _parse(disk.read_bytes(file), str(file))


@lru_cache(maxsize=64)
def _parse(data: bytes, file: str) -> list[Yaml]:
    documents = [document for document in yamlfile.parse_all(data, file) if not document.is_null]
    return documents or [yamlfile.parse(b"", file)]


@disk.remembered
def documents_in(folder: Path, words: str = "") -> list[Yaml]:
    """The documents of the repository's files in a folder that hold `words` and are valid."""
    root = disk.repository_of(folder)
    found: list[Yaml] = []
    for name in disk.names(folder):
        if name.endswith(YamlFormat.file_endings) and not disk.is_ignored(folder / name, root):
            with suppress(SelectorsError):
                if words in disk.read_text(folder / name):
                    found += load_documents(folder / name)
    return found


@disk.remembered
def documents_in_repository(root: Path, words: str) -> list[Yaml]:
    """The same for a whole repository."""
    found: list[Yaml] = []
    for name in disk.yaml_files_with(root, words):
        if not disk.is_ignored(name, root):
            with suppress(SelectorsError):
                found += load_documents(Path(name))
    return found


def root_of(file: Path) -> Path:
    return disk.repository_of(file.parent) or file.parent


def documents_nearby(file: str, words: str) -> list[Yaml]:
    """As `documents_in`, for all that is under the folder above that of `file`."""
    top = Path(file).parent
    if disk.repository_of(top) not in (None, top):
        top = top.parent
    found: list[Yaml] = []
    for folder, _ in disk.walk(top):
        found += documents_in(Path(folder), words)
    return found
