"""Text and scripts out of YAML values that may be absent."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product
from math import prod
from typing import TypeVar

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import MAX_MATRIX
from pytest_selectors.jobs.shell.parser import FOLD, SOFT_NEWLINE
from pytest_selectors.support.yamlfile import Yaml

T = TypeVar("T")


def fields(value: Yaml | None) -> dict[str, Yaml]:
    return value.fields() if value else {}


def listed(value: Yaml | None) -> list[Yaml]:
    """A list's items, or a single value as the only one."""
    if value is None or value.is_null:
        return []
    return value.items() if value.is_list else [value]


def text(value: Yaml | None) -> str:
    return value.text if value else ""


def texts(value: Yaml | None) -> list[str]:
    return [item.text for item in listed(value)]


def all_text(value: Yaml | None) -> str:
    if value is None:
        return ""
    return " ".join(inner.text for _, inner in value.walk() if inner.text)


def flattened(value: Yaml | None) -> list[tuple[tuple[str, ...], str]]:
    """Equal for two values that say the same, wherever they are written."""
    if value is None:
        return []
    return [(keys, inner.text) for keys, inner in value.walk()]


def is_true(value: Yaml | None) -> bool:
    return text(value).lower() in ("true", "yes", "on")


def is_false(value: Yaml | None) -> bool:
    return text(value).lower() in ("false", "no", "off")


def identity(value: Yaml) -> str:
    """Tells a value from every other. It is never shown."""
    return f"{value.file}:{value.node.start_mark.index}-{value.node.end_mark.index}"


def key_lines(mapping: Yaml | None) -> dict[str, int]:
    """The line on which each key is written."""
    if mapping is None:
        return {}
    return {key.text: key.at.line for key, _ in mapping.pairs()}


def scalar(value: Yaml) -> str:
    if value.is_list or value.is_mapping:
        raise SelectorsError("this must be text. Quote it if it has `: ` or `{`.", value.at)
    return value.text


def is_block(value: Yaml) -> bool:
    return getattr(value.node, "style", "") in ("|", ">")


def start(script: Yaml) -> Location:
    """Where a scalar's text begins, which for `|` and `>` is the next line."""
    return Location(script.file, script.at.line + is_block(script))


def script(value: Yaml) -> str:
    """A scalar's text, marked so that the shell's parser counts the file's own lines."""
    style = getattr(value.node, "style", "")
    if style == "|":
        return scalar(value)
    first, last = start(value).line, value.node.end_mark.line + 1
    if style == ">" and value.node.end_mark.column == 0:  # a block ends on the next line
        last -= 1
    rest = scalar(value).replace("\n", SOFT_NEWLINE)
    if last <= first:
        return rest
    marked = ""
    for line in reversed(disk.read_text(value.file).split("\n")[first:last]):
        if line.strip() and line.strip() in rest:
            rest, found, after = rest.rpartition(line.strip())
            marked = found + after + marked
        if marked:
            marked = FOLD + marked
    return rest + marked


def combinations(axes: Mapping[str, list[T]], at: Location) -> list[dict[str, T]]:
    if prod(map(len, axes.values())) > MAX_MATRIX:
        raise SelectorsError(f"the matrix is over the limit of {MAX_MATRIX} combinations", at)
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
