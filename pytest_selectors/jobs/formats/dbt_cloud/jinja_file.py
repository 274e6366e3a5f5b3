"""A YAML file that is rendered as a Jinja template first, with the values under `with`."""

from __future__ import annotations

import re
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from msgspec import Struct

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.formats.common.values import JobYaml, parse
from pytest_selectors.model.placeholder import placeholder

_TAG = re.compile(r"(?s)\{%[-+]?\s*(\w+)(.{0,2000}?)[-+]?%\}|\{#.{0,2000}?#\}")
_EXPRESSION = re.compile(r"(?s)\{\{-?(.{0,2000}?)-?\}\}")
_OPENERS = {"if", "for", "macro", "raw", "filter", "with", "call", "block"}


class RenderedFile(Struct, frozen=True):
    """The document, and what could not be decided about it."""

    document: JobYaml
    needs: tuple[str, ...] = ()  # the variables that its blocks lack
    doubtful_lines: frozenset[int] = frozenset()
    source_lines: list[str] = []  # only where rendering has moved lines
    rendered_lines: list[str] = []

    def is_in_doubt(self, value: JobYaml) -> bool:
        for _, inner in value.descendants():
            first, last = inner.at.line, inner.node.end_mark.line + 1
            lines = range(first, last + 1) if inner.is_scalar else [first]
            if not self.doubtful_lines.isdisjoint(lines):
                return True
        return False

    def place(self, value: JobYaml) -> Location:
        return Location(value.file, self.line(value.at.line))

    def line(self, rendered: int) -> int:
        """The line of the file that a rendered line most likely comes from."""
        if not self.source_lines:
            return rendered
        nearest = get_close_matches(self.rendered_lines[rendered - 1], self.source_lines, 1, 0)
        return self.source_lines.index(nearest[0]) + 1


def render_file(file: Path, reading: Reading) -> RenderedFile:
    source, at = disk.read_text(file), Location(str(file))
    if not re.search(r"\{[{%#]", source):
        return RenderedFile(parse(disk.read_bytes(file), at.file)[0])
    from pytest_selectors.jobs.templates import render  # which is slow to import

    values = _values(source, reading, at)
    tags = [tag for tag in _TAG.finditer(source) if tag[1]]
    in_tags = " ".join(tag[2] for tag in tags)
    needs = tuple(name for name in values if values[name] is ... and _mentions(in_tags, name))
    if tags and not needs:
        # A loop's own variables are not the file's, so only Jinja can fill them in.
        rendered = render(_with_placeholders(source, values), values, at)
        document = parse(rendered.encode(), at.file)[0]
        return RenderedFile(document, (), frozenset(), source.split("\n"), rendered.split("\n"))

    def value_of(match: re.Match[str]) -> str:
        names = _values(match[0], reading, at)
        missing = [name for name in names if names[name] is ...]
        value = placeholder(missing[0]) if missing else render(match[0], names, at)
        return value.replace("\n", " ") + "\n" * match[0].count("\n")

    plain = _TAG.sub(lambda tag: "\n" * tag[0].count("\n"), source)
    document = parse(_EXPRESSION.sub(value_of, plain).encode(), at.file)[0]
    return RenderedFile(document, needs, _lines_in_blocks(source, tags))


def _values(source: str, reading: Reading, at: Location) -> dict[str, Any]:
    """Each variable that a template takes, as a file of variables would give it, or `...`."""
    from pytest_selectors.jobs.templates import names_in

    values: dict[str, Any] = {}
    for name in names_in(source, at):
        given = reading.given(name)
        values[name] = ... if given is None else given
        if given:
            with suppress(SelectorsError):
                values[name] = parse(given.encode(), at.file)[0].plain()
    return values


def _with_placeholders(source: str, values: dict[str, Any]) -> str:
    def replacement(match: re.Match[str]) -> str:
        for name, value in values.items():
            if value is ... and _mentions(match[1], name):
                return placeholder(name)
        return match[0]

    return _EXPRESSION.sub(replacement, source)


def _lines_in_blocks(source: str, tags: list[re.Match[str]]) -> frozenset[int]:
    lines: set[int] = set()
    opened: list[int] = []
    for tag in tags:
        line = source.count("\n", 0, tag.start()) + 1
        if tag[1] in _OPENERS:
            opened.append(line)
        elif tag[1].startswith("end") and opened:
            lines.update(range(opened.pop(), line + 1))
        elif tag[1] not in ("else", "elif"):  # such as `set`, which any later line may use
            lines.update(range(line, source.count("\n") + 2))
    return frozenset(lines)


def _mentions(expression: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(name)}\b", expression))
