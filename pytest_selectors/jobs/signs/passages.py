"""The parts of a file that could be code, without its comments and prose."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk, signs
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.signs import prose
from pytest_selectors.support.yamlfile import Yaml

STRUCTURED = (".yml", ".yaml", ".json", ".ipynb")
_VALUE_KEYS = {"value", "values", "default", "defaults", "prefill"}
_WORK_KEYS = {"jobs", "steps", "script", "command", "commands", "cmds", "run", "template"}
# A key that is itself a sign, whatever its value.
_SIGN_KEY = re.compile(r"(?i).*dbt.*|execute_steps|included_?ta(gs|rgets)")

_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_HASH = r"(?<!\S)#.*"
_SLASHES = r"(?<!\S)//.*|(?<!\S)/\*[\s\S]*?\*/"
_DOCSTRING = r"(?:\A|(?<=[:\n]\n))\s*r?(?:\"{3}[\s\S]*?\"{3}|'{3}[\s\S]*?'{3})"
_COMMENTS = {
    ".py": f"{_DOCSTRING}|{_HASH}",
    ".sql": rf"--.*|\{{#[\s\S]*?#\}}|{_SLASHES}",
    **dict.fromkeys([".ini", ".cfg"], rf"(?m:^[ \t]*;.*)|{_HASH}"),
    ".xml": r"<!--[\s\S]*?-->",
    ".bat": r"(?im:^\s*(?:@?rem\b|::).*)",
    ".ps1": rf"<#[\s\S]*?#>|{_HASH}",
}


class Passage(Struct, frozen=True):
    """Text that starts at `at`."""

    at: Location
    text: str
    keys: tuple[str, ...] = ()  # that lead to it in YAML
    keeps_lines: bool = True  # whether its lines are those of the file

    def place(self, offset: int) -> Location:
        if not self.keeps_lines:
            return self.at
        return Location(self.at.file, self.at.line + self.text.count("\n", 0, offset))

    def calls(self) -> list[Location]:
        return [self.place(offset) for offset in signs.call_offsets(self.text)]

    def hints(self) -> list[Location]:
        return [self.place(offset) for offset in signs.hint_offsets(self.text)]


def of_file(file: Path) -> list[Passage]:
    if file.suffix in STRUCTURED:
        try:
            documents = disk.load_yaml(file)
        except SelectorsError:
            return [of_text(file)]
        if file.suffix == ".ipynb":
            return _code_cells(documents)
        return [passage for document in documents for passage in of_yaml(document)]
    return [of_text(file)]


def of_text(file: Path) -> Passage:
    comment = _COMMENTS.get(file.suffix, f"{_HASH}|{_SLASHES}")
    return Passage(Location(str(file), 1), _without(comment, read_text(file)))


def of_yaml(value: Yaml, keys: tuple[str, ...] = ()) -> Iterator[Passage]:
    yield from of_value(value, keys)
    for inner_keys, inner in inside(value, keys):
        yield from of_yaml(inner, inner_keys)


def inside(value: Yaml, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Yaml]]:
    """The values one level down that are not prose, each with the keys that lead to it."""
    for item in value.items():
        yield keys, item
    fields = value.fields()
    for key, inner in fields.items():
        if key in _VALUE_KEYS and (fields.get("name") or fields.get("id")):
            variable = fields.get("name") or fields["id"]  # as in a list of variables
            yield (*keys, variable.text), inner
        elif not is_prose(key, inner):
            yield (*keys, key), inner


def is_prose(key: str, value: Yaml) -> bool:
    if not prose.YAML_KEY.fullmatch(key) or re.fullmatch("(?i)dbt.*job.?id", key):
        return False
    # A job, too, may be called `docs` or `cache`, and `stages` may hold more than names.
    # Some schedulers take a container's jobs from its labels, as `scheduler.nightly.command`.
    keys = [name for inner in (value, *value.items()) for name in inner.fields()]
    keys += [item.text.partition("=")[0] for item in value.items() if ".command=" in item.text]
    return not any(name in _WORK_KEYS or name.endswith(".command") for name in keys)


def of_value(value: Yaml, keys: tuple[str, ...]) -> Iterator[Passage]:
    """The text of this value itself: a scalar, or a list that may be one command's words."""
    key = keys[-1] if keys else ""
    if value.is_scalar:
        style = getattr(value.node, "style", "")
        at = Location(value.file, value.at.line + (style in ("|", ">")))  # a block starts below
        yield Passage(at, _without(_HASH, value.text), keys, keeps_lines=style == "|")
    words = [item.text for item in value.items()]
    if len(words) > 1 and all(words):
        joined = ", ".join(f'"{word}"' for word in words if " " not in word)
        yield Passage(value.at, joined, keys, keeps_lines=False)
    if _SIGN_KEY.fullmatch(key) and not value.is_null:
        yield Passage(value.at, f"{key}: _", keys, keeps_lines=False)


def _code_cells(notebooks: list[Yaml]) -> list[Passage]:
    found: list[Passage] = []
    for notebook in notebooks:
        for cell in (notebook.get("cells") or notebook).items():
            kind, source = cell.get("cell_type"), cell.get("source")
            if kind and source and kind.text == "code":
                lines = source.items() or [source]
                code = "".join(line.text for line in lines)
                found.append(Passage(lines[0].at, _without(_HASH, code), (), source.is_list))
    return found


@lru_cache(maxsize=256)
def _without(comment: str, text: str) -> str:
    """`text` with only the line breaks of its comments."""

    def blanked(match: re.Match[str]) -> str:
        return "\n" * match[0].count("\n") if match["comment"] else match[0]

    return re.sub(f"(?P<comment>{comment})|{_STRING}", blanked, text)
