"""The base of the formats that are written in YAML, and the files that they look into."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import JobYaml, parse
from pytest_selectors.jobs.signs.net import Leftover

_parse = lru_cache(maxsize=256)(parse)  # as many formats and checks ask for the same file


class YamlFormat(Format):
    """A format that is told from other YAML by its keys."""

    may_skip_lines = False
    file_endings = (".yml", ".yaml")

    def __init__(self, file: Path, documents: list[JobYaml]) -> None:
        super().__init__(file)
        self.documents = documents
        self.document = documents[0]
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


def load_documents(file: str | Path) -> list[JobYaml]:
    return _parse(disk.read_bytes(file), str(file))


def root_of(file: str | Path) -> Path:
    return disk.repository_of(Path(file).parent) or Path(file).parent


@disk.remembered
def documents_in(folder: Path, words: str = "") -> list[JobYaml]:
    """The documents of the repository's files in a folder that hold `words` and are valid."""
    names = [name for name in disk.names(folder) if name.endswith(YamlFormat.file_endings)]
    return _documents_of([folder / name for name in names], words, disk.repository_of(folder))


@disk.remembered
def documents_in_repository(root: Path, words: str) -> list[JobYaml]:
    return _documents_of(disk.yaml_files_with(root, words), words, root)


def documents_nearby(file: str, words: str) -> list[JobYaml]:
    """As `documents_in`, for all that is under the folder above that of `file`."""
    top = Path(file).parent
    found: list[JobYaml] = []
    for folder, _ in disk.walk(top if top == root_of(file) else top.parent):
        found += documents_in(Path(folder), words)
    return found


def _documents_of(files: Iterable[str | Path], words: str, root: Path | None) -> list[JobYaml]:
    found: list[JobYaml] = []
    for file in files:
        with suppress(SelectorsError):
            if not disk.is_ignored(file, root) and words.encode() in disk.read_bytes(file):
                found += load_documents(file)
    return found
