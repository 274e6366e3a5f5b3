"""What the formats that are written in YAML share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk, scripts
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.formats.scalars import all_text
from pytest_selectors.jobs.signs import names_tool, passages
from pytest_selectors.jobs.signs.net import Leftover
from pytest_selectors.support import yamlfile
from pytest_selectors.support.yamlfile import Yaml

_Key = tuple[str, int, int]


class JobText:
    """The YAML values that make up a job, and which of them its reader has understood."""

    def __init__(self, start: JobContext) -> None:
        self.start = start
        self.reading = start.reading
        self.calls: list[Call] = []
        self._roots: dict[_Key, tuple[Yaml, tuple[str, ...]]] = {}
        self._states: dict[_Key, JobContext] = {}
        self._understood: set[_Key] = set()
        self._scripts: set[_Key] = set()

    def include(self, value: Yaml | None, state: JobContext, *keys: str) -> None:
        """Makes a value part of the job. `keys` lead to it."""
        if value is None:
            return
        self._roots.setdefault(_key(value), (value, keys))
        known = self._states.get(_key(value))
        if known is None or state.off < known.off:
            self._states[_key(value)] = state

    def include_others(self, mapping: Yaml, state: JobContext, *left_out: str) -> None:
        for key, value in mapping.fields().items():
            if key not in left_out and not passages.is_prose(key, value):
                self.include(value, state, key)

    def mention(self, file: Path) -> None:
        """Tells the net that the job takes in this file, which may use the job's variables."""
        self.reading.account(Location(str(file)), 0)

    def understand(self, *values: Yaml | None) -> None:
        """Tells the net to pass over these values, and all that is inside them."""
        self._understood.update(_key(value) for value in values if value)

    def hand_to_shell(self, script: Yaml) -> None:
        """Tells the net to search only the lines that the shell's reader leaves."""
        self._scripts.add(_key(script))

    def process(
        self, state: JobContext, text: str, at: Location, shell_line: str = "bash -e"
    ) -> JobContext:
        """Keeps the calls of a script with its own shell, and gives the next step's context."""
        ran = scripts.process(state, text, at, shell_line)
        self.calls += ran.calls
        return ran.after

    def run(self, state: JobContext, text: str, at: Location) -> JobContext | None:
        """The same for the next lines of a shell. None once it has exited."""
        ran = scripts.run(state, text, at)
        self.calls += ran.calls
        return None if ran.has_exited else ran.after

    def refuse(self, value: Yaml, cause: str, state: JobContext) -> None:
        """Notes a call that cannot be read."""
        self.understand(value)
        self.calls.append(state.unread(cause, value.at, all_text(value)))

    def out_of_sight(self, value: Yaml, what: str, state: JobContext) -> None:
        """Notes something that runs, but that the repository does not hold."""
        cause = f"{what} is not in this repository, and may call dbt or Dataform"
        self.calls.append(state.unread(cause, value.at, what, names_tool(what)))

    def leftovers(self) -> Iterator[Leftover]:
        seen = set(self._understood)
        for key, (value, keys) in self._roots.items():
            yield from self._search(value, keys, self._states[key], seen)

    def _search(
        self, value: Yaml, keys: tuple[str, ...], state: JobContext, seen: set[_Key]
    ) -> Iterator[Leftover]:
        key = _key(value)
        if key in seen:
            return
        seen.add(key)
        if key in self._roots:
            state, keys = self._states[key], self._roots[key][1] or keys
        for passage in passages.of_value(value, keys):
            if key in self._scripts:
                yield Leftover.of_lines(passage, state)
            elif self._understood.isdisjoint(map(_key, value.items())):
                yield Leftover(passage, state)
        for inner_keys, inner in passages.inside(value, keys):
            yield from self._search(inner, inner_keys, state, seen)


def _key(value: Yaml) -> _Key:
    return value.file, value.node.start_mark.index, value.node.end_mark.index


class YamlFormat(Format):
    """A format that is told from other YAML by its keys."""

    may_skip_lines = False
    file_endings = (".yml", ".yaml")

    def __init__(self, file: Path, documents: list[Yaml]) -> None:
        super().__init__(file)
        self.documents = documents
        self._job_text = JobText(JobContext(Reading({})))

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
    def follow(self, job_text: JobText, name: str | None) -> None:
        """Reads one job, or all, and includes in `job_text` every value that belongs to it."""

    def read(self, context: JobContext, name: str | None) -> list[Call]:
        self._job_text = JobText(context)
        self.follow(self._job_text, name)
        return self._job_text.calls

    def leftovers(self, context: JobContext, name: str | None, calls: list[Call]) -> list[Leftover]:
        return list(self._job_text.leftovers())


def load_documents(file: Path) -> list[Yaml]:
    """At least one document. Many formats and checks ask for the same file."""
    return _parse(disk.read_bytes(file), str(file))


@lru_cache(maxsize=64)
def _parse(data: bytes, file: str) -> list[Yaml]:
    documents = [document for document in yamlfile.parse_all(data, file) if not document.is_null]
    return documents or [yamlfile.parse(b"", file)]


def documents_nearby(file: Path, words: str, reading: Reading) -> Iterator[Yaml]:
    """The documents of the files that hold `words`, under the folder above that of `file`."""
    is_at_top = reading.root is None or file.parent == reading.root
    for folder, names in disk.walk(file.parent if is_at_top else file.parents[1]):
        for name in names:
            other = Path(folder, name)
            if name.endswith(YamlFormat.file_endings):
                with suppress(SelectorsError):
                    if words in read_text(other) and reading.find(other):
                        yield from load_documents(other)


def own_gate(before: JobContext, gated: JobContext, reading: Reading, is_named: bool) -> JobContext:
    """A job that a check picks is taken to run, unless its gate is false."""
    if is_named and reading.schedule is None:
        return replace(gated, conditions=before.conditions)
    return gated
