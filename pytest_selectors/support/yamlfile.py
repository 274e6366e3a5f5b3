"""YAML that remembers where each value was written, within limits of size and nesting.

No error quotes the file, since any value in it may be a password.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from msgspec import Struct

from pytest_selectors.errors import Location, SelectorsError

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 1_000_000
_MERGE = "tag:yaml.org,2002:merge"
_NULL = "tag:yaml.org,2002:null"
_NOT_ITS_TYPE = "it is not the number, date or other type that YAML takes it for. Put it in quotes."


class Yaml(Struct, frozen=True):
    """One value of a YAML file."""

    file: str
    node: yaml.Node

    @property
    def at(self) -> Location:
        return Location(self.file, self.node.start_mark.line + 1)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    @property
    def is_null(self) -> bool:
        return self.node.tag == _NULL

    @property
    def is_scalar(self) -> bool:
        """Whether this is a single value other than null."""
        return isinstance(self.node, yaml.ScalarNode) and self.node.tag != _NULL

    @property
    def text(self) -> str:
        """A scalar as it was written, so that `2024` and `no` stay names. Otherwise empty."""
        return self.node.value if self.is_scalar else ""

    def plain(self) -> Any:
        """The Python data that YAML reads here."""
        try:
            return yaml.constructor.SafeConstructor().construct_document(self.node)
        except yaml.MarkedYAMLError as error:
            at = Location(self.file, _line_of(error) or self.at.line)
            problem = _unquoted(error.problem or "")
        except (ValueError, LookupError, AttributeError):
            at = self._unreadable_scalar().at
            problem = _NOT_ITS_TYPE
        raise SelectorsError(f"invalid YAML value: {problem}", at)

    def items(self) -> list[Yaml]:
        """A list's items. Anything else has none."""
        if not self.is_list:
            return []
        return [Yaml(self.file, item) for item in self.node.value]

    def pairs(self) -> list[tuple[Yaml, Yaml]]:
        """A mapping's keys and values, after `<<` merges. Of two equal keys the last wins."""
        merged: dict[str, tuple[Yaml, Yaml]] = {}
        own: dict[str, tuple[Yaml, Yaml]] = {}
        for key, value in self._written_pairs():
            if key.node.tag != _MERGE:
                own[key.text] = key, value
                continue
            for base in reversed(value.items() or [value]):
                if not base.is_mapping:
                    raise SelectorsError("<< takes a mapping or a list of mappings", key.at)
                for base_key, base_value in base.pairs():
                    merged[base_key.text] = base_key, base_value
        return list((merged | own).values())

    def fields(self) -> dict[str, Yaml]:
        """A mapping's values by key. Anything else has none."""
        return {key.text: value for key, value in self.pairs()}

    def get(self, *keys: str) -> Yaml | None:
        """The value under a path of keys."""
        value = self._value_of(keys[0])
        if value is None or len(keys) == 1:
            return value
        return value.get(*keys[1:])

    def repeated_keys(self) -> Iterator[tuple[Yaml, Yaml]]:
        """Each key that this mapping repeats, after the key that it overrides."""
        seen: dict[str, Yaml] = {}
        for key, _ in self._written_pairs():
            if key.text in seen and key.node.tag != _MERGE:
                yield seen[key.text], key
            seen[key.text] = key

    def walk(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Yaml]]:
        """This value and all those inside it, each with the keys that lead to it."""
        yield path, self
        for item in self.items():
            yield from item.walk(path)
        for key, value in self.pairs():
            yield from value.walk((*path, key.text))

    def _value_of(self, name: str) -> Yaml | None:
        """As `fields().get(name)`, without wrapping every other key and value."""
        found = None
        for key, value in self.node.value if self.is_mapping else ():
            if key.tag in (_MERGE, _NULL):
                return self.fields().get(name)
            if key.value == name:
                found = Yaml(self.file, value)
        return found

    def _written_pairs(self) -> list[tuple[Yaml, Yaml]]:
        if not self.is_mapping:
            return []
        return [(Yaml(self.file, key), Yaml(self.file, value)) for key, value in self.node.value]

    def _unreadable_scalar(self) -> Yaml:
        """The scalar that `plain` failed on, which Python's own errors do not point at."""
        for _, value in self.walk():
            try:
                if value.is_scalar:
                    yaml.constructor.SafeConstructor().construct_document(value.node)
            except (yaml.YAMLError, ValueError, LookupError, AttributeError):
                return value
        return self


class _LimitedLoader(yaml.CSafeLoader):
    """Stops as a limit is passed. The C composer has none, and would crash or fill the memory."""

    depth = 0
    values = 0

    def descend_resolver(self, current_node: Any, current_index: Any) -> None:
        self.depth += 1
        self.values += 1
        if self.depth > MAX_DEPTH:
            raise _too_deep(current_node)
        if self.values > MAX_VALUES:
            raise _refusal(f"it is past the limit of {MAX_VALUES:,} values", current_node)

    def ascend_resolver(self) -> None:
        self.depth -= 1


def read_bytes(path: Path) -> bytes:
    """A file that people write by hand, and that is therefore small."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SelectorsError(f"cannot be read: {error.strerror}", Location(str(path))) from None
    if len(data) > MAX_BYTES:
        raise SelectorsError(f"is over the limit of {MAX_BYTES >> 20} MiB", Location(str(path)))
    return data


def load(path: Path) -> Yaml:
    """The single document of a file. An empty one is null."""
    return parse(read_bytes(path), str(path))


def parse(data: bytes, file: str) -> Yaml:
    """The single document in `data`. An empty one is null."""
    with _plain_errors(data, file):
        node = yaml.compose(data, _LimitedLoader)
        if node is None:
            start = yaml.Mark(file, 0, 0, 0, None, 0)
            node = yaml.ScalarNode(_NULL, "", start, start)
        _limit_aliases([node], data)
    return Yaml(file, node)


def parse_all(data: bytes, file: str) -> list[Yaml]:
    """Every document in `data`. The limits hold for all of them together."""
    with _plain_errors(data, file):
        nodes = list(yaml.compose_all(data, _LimitedLoader))
        _limit_aliases(nodes, data)
    return [Yaml(file, node) for node in nodes]


@contextmanager
def _plain_errors(data: bytes, file: str) -> Iterator[None]:
    """Turns the parser's errors into ours, with the line and a likely cause."""
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line = _line_of(error)
        cause = ", ".join(filter(None, [error.context, error.problem]))
        hint = _invisible_cause(data, line)
        raise SelectorsError(f"invalid YAML: {cause}{hint}", Location(file, line)) from None
    except yaml.reader.ReaderError as error:
        at = Location(file, data.count(b"\n", 0, error.position) + 1)
        raise SelectorsError(f"{error.reason}. Save the file as UTF-8 text.", at) from None


def _line_of(error: yaml.MarkedYAMLError) -> int:
    return error.problem_mark.line + 1 if error.problem_mark else 0


def _invisible_cause(data: bytes, line: int) -> str:
    lines = data.splitlines()
    if b"\t" in b"".join(lines[line - 1 : line]):
        return ". YAML is indented with spaces, and this line has a tab"
    if "\xa0".encode() in b"".join(lines[max(line - 2, 0) : line + 1]):
        return ". There is a no-break space near it, which YAML does not take for a space"
    return ""


def _unquoted(problem: str) -> str:
    """PyYAML's complaint about a value, in words that leave the value out."""
    if "constructor for the tag" in problem:
        return "YAML takes its start, such as a `!`, for a tag. Put it in quotes."
    if "unhashable key" in problem:
        return "a key is a list or a mapping. If it is Jinja, put the whole value in quotes."
    if "for merging" in problem:
        return "<< takes a mapping or a list of mappings"
    return _NOT_ITS_TYPE


def _limit_aliases(documents: list[yaml.Node], data: bytes) -> None:
    """A few lines of aliases can stand for billions of values."""
    if b"&" not in data:
        return
    sizes: dict[int, _Size] = {}
    values = 0
    for document in documents:
        values += _measure(document, 0, sizes).values
        if values > MAX_VALUES:
            raise _too_many(document)


class _Size(NamedTuple):
    """How much stands under a node once its aliases are expanded."""

    values: int
    levels: int


def _measure(node: yaml.Node, depth: int, sizes: dict[int, _Size]) -> _Size:
    if depth > MAX_DEPTH:  # also ends an alias that holds itself
        raise _too_deep(node)
    size = sizes.get(id(node))
    if size is None:
        values, levels = 1, 1
        for child in _children(node):
            below = _measure(child, depth + 1, sizes)
            values += below.values
            levels = max(levels, below.levels + 1)
            if values > MAX_VALUES:
                raise _too_many(node)
        size = sizes[id(node)] = _Size(values, levels)
    if depth + size.levels > MAX_DEPTH:
        raise _too_deep(node)
    return size


def _children(node: yaml.Node) -> Iterable[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return chain.from_iterable(node.value)
    return node.value if isinstance(node, yaml.SequenceNode) else ()


def _too_many(node: yaml.Node) -> yaml.MarkedYAMLError:
    return _refusal(f"its aliases expand past the limit of {MAX_VALUES:,} values", node)


def _too_deep(node: yaml.Node) -> yaml.MarkedYAMLError:
    return _refusal(f"it nests past the limit of {MAX_DEPTH} levels", node)


def _refusal(problem: str, node: yaml.Node | None) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark if node else None)
