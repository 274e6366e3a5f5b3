"""Catches the signs of dbt or Dataform in a job that no reader has accounted for.

It knows no format's syntax, so what a reader has never heard of is unread instead of unseen.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, shown
from pytest_selectors.jobs import disk, signs
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.disk import is_file, read_text
from pytest_selectors.jobs.signs import passages
from pytest_selectors.jobs.signs.named_files import signs_behind
from pytest_selectors.jobs.signs.passages import Passage

if TYPE_CHECKING:
    from pytest_selectors.jobs.formats.base import Format

_VARIABLE_KEYS = {"env", "environment", "variables", "inputs", "parameters", "matrix", "vars"}
_USE = re.compile(r"(?:\$[({]?|(?<=\w)\.)([\w-]+)")


class Leftover(Struct, frozen=True):
    """Text of a job that its reader has not accounted for, and where in the job it stands."""

    passage: Passage
    context: JobContext
    is_script: bool = False  # the shell's reader has seen it, and has expanded its variables

    @classmethod
    def of_lines(cls, passage: Passage, context: JobContext) -> Leftover:
        """A script, with the lines that are accounted for left blank."""
        accounted = context.reading.accounted.get(passage.at.file, ())
        lines = passage.text.split("\n") if passage.keeps_lines else [passage.text]
        for index in range(len(lines)):
            if passage.at.line + index in accounted:
                lines[index] = ""
        return cls(replace(passage, text="\n".join(lines)), context, is_script=True)


def unaccounted(
    source: Format, name: str | None, context: JobContext, calls: list[Call]
) -> list[Call]:
    """An unread call for each line that shows one, or that names a file which does."""
    reading = context.reading
    leftovers = [
        *source.leftovers(context, name, calls),
        *_in_followed_files(source, reading, calls),
    ]
    carriers = _used_variables(leftovers, reading)
    found: dict[Location, Call] = {}
    for leftover in leftovers:
        if carriers.isdisjoint(leftover.passage.keys):
            for call in _signs(leftover, carriers, source, calls):
                found.setdefault(call.at, call)
    has_call = any(call.has_sign for call in calls)
    if not found and not has_call and signs.names_tool(read_text(source.file)):
        for leftover in leftovers:
            if "inputs" in leftover.passage.keys and _is_used_by_name(leftover.passage):
                continue
            for at in leftover.passage.hints():
                found.setdefault(at, _unread(leftover, at, _cause(leftover.passage, source)))
    for call in calls:
        if call.command is None and call.has_sign:
            found.pop(call.at, None)
    return list(found.values())


def _in_followed_files(source: Format, reading: Reading, calls: list[Call]) -> Iterator[Leftover]:
    """What the shell's reader left of the scripts that the job starts."""
    context = JobContext(reading, off=min((call.off for call in calls), default=0))
    for name in list(reading.accounted):
        file = Path(name)
        is_yaml = file.suffix in (".yml", ".yaml")
        if file != source.file and is_file(file) and not is_yaml and file.suffix != ".py":
            yield Leftover.of_lines(passages.of_text(file), context)


def _used_variables(leftovers: list[Leftover], reading: Reading) -> set[str]:
    """The variables that hold a call and are used by name. What uses them answers for them."""
    used: set[str] = set()
    for leftover in leftovers:
        passage = leftover.passage
        holders = [index for index, key in enumerate(passage.keys) if key in _VARIABLE_KEYS]
        if not holders or not passage.calls():
            continue
        files = list(filter(is_file, {passage.at.file, *reading.accounted}))
        for name in passage.keys[holders[0] + 1 :]:
            if any(name in _variables_used_in(file) for file in files):
                used.add(name)
    return used


def _signs(
    leftover: Leftover, carriers: set[str], source: Format, calls: list[Call]
) -> Iterator[Call]:
    passage, reading = leftover.passage, leftover.context.reading
    for at in passage.calls():
        yield _unread(leftover, at, _cause(passage, source))
    may_use = not leftover.is_script and _VARIABLE_KEYS.isdisjoint(passage.keys)
    if may_use and carriers and carriers.intersection(_USE.findall(passage.text)):
        yield _unread(leftover, passage.at, _cause(passage, source))
    if not source.names_files or _is_used_by_name(passage):
        return
    folders = [leftover.context.folder, Path(passage.at.file).parent]
    folders += dict.fromkeys(call.command.folder for call in calls if call.command)
    for line in re.finditer(r"(?:.*\\\n)*.+", passage.text):
        behind = signs_behind(reading, line[0].replace("\\\n", " "), folders, reading.accounted)
        if behind:
            where = shown(behind[0].file, reading.root or source.file.parent)
            cause = f"this runs {where}, whose call of dbt or Dataform cannot be followed"
            call = _unread(leftover, passage.place(line.start()), cause)
            yield replace(call, behind=(*call.behind, *(Location(sign.file) for sign in behind)))


def _is_used_by_name(passage: Passage) -> bool:
    if _VARIABLE_KEYS.isdisjoint(passage.keys):
        return False
    return passage.keys[-1] in _variables_used_in(passage.at.file)


@disk.remembered
def _variables_used_in(file: str) -> set[str]:
    return set(_USE.findall(read_text(file)))


def _cause(passage: Passage, source: Format) -> str:
    if passage.keys and re.fullmatch(r"[\w.-]{1,60}", passage.keys[-1]):
        return f"dbt or Dataform is called under `{passage.keys[-1]}`, which cannot be read"
    return source.unread_cause


def _unread(leftover: Leftover, at: Location, cause: str) -> Call:
    passage = leftover.passage
    text = passage.text
    if passage.keeps_lines:
        text = text.split("\n")[at.line - passage.at.line]
    return replace(leftover.context.unread(cause, at, text), is_only_text=True)
