"""The values of a job's YAML, which may be absent, or be merged from several files."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import product
from math import prod
from typing import TypeVar

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import MAX_MATRIX
from pytest_selectors.jobs.shell.parser import FOLD, SOFT_NEWLINE
from pytest_selectors.support import yamlfile
from pytest_selectors.support.yamlfile import Yaml

T = TypeVar("T")


class JobYaml(Yaml, frozen=True, eq=False, dict=True):
    """`job["with"]["ref"]` is ABSENT where a key is missing. That is false, and holds nothing."""

    key_line: int = 0
    parts: list[JobYaml] | dict[str, JobYaml] | None = None  # in the place of those written here

    def __bool__(self) -> bool:
        return self is not ABSENT

    def __getitem__(self, key: str) -> JobYaml:
        return self.by_key.get(key, ABSENT)

    @cached_property
    def by_key(self) -> dict[str, JobYaml]:
        """A mapping's values. Anything else has none."""
        if isinstance(self.parts, dict):
            return self.parts
        return {key.text: JobYaml(self.file, one.node, key.at.line) for key, one in self.pairs()}

    @cached_property
    def listed(self) -> list[JobYaml]:
        """A list's items, or a single value as the only one."""
        if isinstance(self.parts, list):
            return self.parts
        if self.is_list:
            return [JobYaml(self.file, item) for item in self.node.value]
        return [] if self.is_null else [self]

    def items(self) -> list[Yaml]:
        return list(self.listed) if self.is_list else []

    def fields(self) -> dict[str, Yaml]:
        return dict(self.by_key)

    def with_parts(self, parts: list[JobYaml] | dict[str, JobYaml]) -> JobYaml:
        return JobYaml(self.file, self.node, self.key_line, parts)

    def under(self, path: list[str]) -> JobYaml:
        return self[path[0]].under(path[1:]) if path else self

    def first_of(self, *keys: str) -> JobYaml:
        return next(filter(None, map(self.__getitem__, keys)), ABSENT)

    def listed_under(self, *keys: str) -> list[JobYaml]:
        """The items under each of these keys in turn."""
        found: list[JobYaml] = []
        for key in keys:
            found += self[key].listed
        return found

    def descendants(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], JobYaml]]:
        """This value and all those inside it, each with the keys that lead to it."""
        yield path, self
        if self.is_list:
            for item in self.listed:
                yield from item.descendants(path)
        for key, value in self.by_key.items():
            yield from value.descendants((*path, key))

    @property
    def texts(self) -> list[str]:
        return [item.text for item in self.listed]

    @cached_property
    def all_text(self) -> str:
        return " ".join(value.text for _, value in self.descendants() if value.text)

    @property
    def flattened(self) -> str:
        """Its keys and values, wherever they are written."""
        return "\n".join(f"{' '.join(keys)} {value.text}" for keys, value in self.descendants())

    @property
    def is_true(self) -> bool:
        return self.text.lower() in ("true", "yes", "on")

    @property
    def is_false(self) -> bool:
        return self.text.lower() in ("false", "no", "off")

    @property
    def id(self) -> str:
        return identity(self)

    @property
    def scalar(self) -> str:
        if self.is_list or self.is_mapping:
            raise SelectorsError("this must be text. Quote it if it has `: ` or `{`.", self.at)
        return self.text

    @property
    def style(self) -> str:
        return getattr(self.node, "style", None) or ""

    @property
    def start(self) -> Location:
        """Where a scalar's text begins, which for `|` and `>` is the next line."""
        return Location(self.file, self.at.line + (self.style in ("|", ">")))

    def script(self) -> str:
        """A scalar's text, marked so that the shell's parser counts the file's own lines."""
        if self.style == "|":
            return self.scalar
        first, last = self.start.line, self.node.end_mark.line + 1
        if self.style == ">" and self.node.end_mark.column == 0:  # a block ends on the next line
            last -= 1
        rest = self.scalar.replace("\n", SOFT_NEWLINE)
        if last <= first:
            return rest
        marked = ""
        for line in reversed(disk.read_text(self.file).split("\n")[first:last]):
            if line.strip() and line.strip() in rest:
                rest, found, after = rest.rpartition(line.strip())
                marked = found + after + marked
            if marked:
                marked = FOLD + marked
        return rest + marked


ABSENT = JobYaml("", yamlfile.parse(b"", "").node)
ListRule = Callable[[JobYaml, JobYaml], JobYaml]


def parse(data: bytes, file: str) -> list[JobYaml]:
    """At least one document."""
    nodes = [document.node for document in yamlfile.parse_all(data, file) if not document.is_null]
    return [JobYaml(file, node) for node in nodes or [ABSENT.node]]


def identity(value: Yaml) -> str:
    """Tells a value from every other. It is never shown."""
    return f"{value.file}:{value.node.start_mark.index}-{value.node.end_mark.index}"


def merged(weak: JobYaml, strong: JobYaml, lists: ListRule | None = None) -> JobYaml:
    """Mappings merge key by key. A list replaces another, unless `lists` says how they merge."""
    if lists and weak.is_list and strong.is_list:
        return lists(weak, strong)
    if not (weak.is_mapping and strong.is_mapping):
        return strong or weak
    own = {key: merged(weak[key], value, lists) for key, value in strong.by_key.items()}
    return strong.with_parts(weak.by_key | own)


def joined(weak: JobYaml, strong: JobYaml) -> JobYaml:
    return strong.with_parts(weak.listed + strong.listed)


def matched_by(*keys: str, otherwise: ListRule | None = None) -> ListRule:
    """Items merge if they agree on the first of `keys` that they have. Others go by `otherwise`."""

    def rule(weak: JobYaml, strong: JobYaml) -> JobYaml:
        items: dict[str, JobYaml] = {}
        for item in weak.listed + strong.listed:
            name = item.first_of(*keys).text
            if not name:
                return merged(weak, strong, otherwise)
            items[name] = merged(items.get(name, ABSENT), item, rule)
        return strong.with_parts(list(items.values()))

    return rule


def combinations(axes: Mapping[str, list[T]], at: Location) -> list[dict[str, T]]:
    if prod(map(len, axes.values())) > MAX_MATRIX:
        raise SelectorsError(f"the matrix is over the limit of {MAX_MATRIX} combinations", at)
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
