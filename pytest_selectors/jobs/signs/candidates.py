"""The files of a repository that may hold a job, found without parsing any."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_selectors.jobs.signs import prose
from pytest_selectors.jobs.signs import text as signs
from pytest_selectors.jobs.signs.named_files import RUNNER_FILES

if TYPE_CHECKING:
    from pytest_selectors.jobs.formats.base import Format

_IS_TEST = re.compile(rb"(?m)^\s*(?:async )?def test_|^(?:import|from) (?:pytest|unittest)\b")
_COMMENT_LINE = re.compile(rb"\n[ \t]*#.*")
_PUNCTUATION = b"""!"#$%&'()*+,/:;<=>?@[\\]^`{|}~"""
_ONLY_NAMES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_SETTINGS = (".tf", ".tfvars", ".hcl", ".yml", ".yaml", ".json")


def find_candidates(texts: Mapping[str, bytes], formats: Sequence[type[Format]]) -> list[Path]:
    """Files that show a call, and files that could start programs and name one of those."""
    found: list[str] = []
    starters: dict[str, set[str]] = {}
    kinds = _kinds_by_ending(formats)
    for file, data in texts.items():
        name = os.path.basename(file)
        can_start, is_linked = _marks(name, data, kinds)
        data = _COMMENT_LINE.sub(b"", data)
        if name.endswith((".sh", ".bash", ".mk", "akefile")):  # which are slow to follow
            data = _without_sentences(data)
        names_tool = _names_tool(name, data)
        if names_tool and _is_not_job(name, data):
            continue
        if is_linked or (names_tool and (can_start or _may_show_call(name, data))):
            found.append(file)
        elif can_start:
            starters[file] = _words_in(data)
    reached = found
    while reached and starters:
        reached = _naming_any(reached, starters)
        for file in reached:
            del starters[file]
        found = found + reached
    return [Path(file) for file in sorted(found)]


def _without_sentences(script: bytes) -> bytes:
    text = script.decode(errors="replace")
    return (
        script
        if signs.may_show_call(script) and signs.mentions_call(text)
        else prose.without_sentences(text).encode()
    )


def _naming_any(files: list[str], starters: dict[str, set[str]]) -> list[str]:
    """The starters that have a word for one of `files`."""
    names: set[str] = set()
    for file in files:
        for name in _names_for(file):
            names.update(os.fsdecode(os.fsencode(name).translate(_ONLY_NAMES)).split()[-1:])
    return [starter for starter, words in starters.items() if not words.isdisjoint(names)]


def _words_in(data: bytes) -> set[str]:
    """The names of files, and the parts of those, as `a.b` may be a module."""
    names = set(os.fsdecode(data.translate(_ONLY_NAMES)).split())
    names.update([name.lstrip("-") for name in names])  # as in ${SCRIPT:-run.sh}
    return names.union(" ".join(names).replace(".", " ").split())


def _names_tool(name: str, data: bytes) -> bool:
    lowered = data.lower()
    if b"dbt" in lowered or b"dataform" in lowered:
        return True
    # Settings for a job of dbt Cloud or Dataform need not say what they are for.
    return name.endswith(_SETTINGS) and (b"execute_steps" in data or b"invocation" in lowered)


def _may_show_call(name: str, data: bytes) -> bool:
    if not signs.may_show_call(data):
        return False
    if name.endswith((".yml", ".yaml")):  # whose values may be folded over several lines
        return True
    text = data.decode(errors="replace")
    return signs.shows_call(text) or signs.shows_hint(text)


def _is_not_job(name: str, data: bytes) -> bool:
    """Tests, schemas, and what dbt itself writes."""
    if name.endswith(".json") and (b'"$defs"' in data or b"json-schema.org" in data[:999]):
        return True
    if name.endswith(".py") and "test" in name:
        return bool(_IS_TEST.search(data))
    return bool(re.search(r"\.(test|spec)\.[jt]s$", name)) or b'"dbt_schema_version"' in data[:999]


_Kind = tuple[tuple[str, ...], list[bytes], list[bytes]]


def _kinds_by_ending(formats: Sequence[type[Format]]) -> list[_Kind]:
    kinds: dict[tuple[str, ...], _Kind] = {}
    for kind in formats:
        _, marks, links = kinds.setdefault(kind.file_endings, (kind.file_endings, [], []))
        marks += [mark for mark in kind.marks if mark not in marks]
        links += kind.links
    return list(kinds.values())


def _marks(name: str, data: bytes, kinds: list[_Kind]) -> tuple[bool, bool]:
    """Whether a file may start programs, and whether it may do so without naming their files."""
    for endings, marks, links in kinds:
        if name.endswith(endings):
            is_linked = any(map(data.__contains__, links))
            return not marks or any(map(data.__contains__, marks)), is_linked
    return data.startswith(b"#!") or name.startswith("Jenkinsfile"), False


def _names_for(file: str) -> list[str]:
    """The words by which another file would run this one."""
    folder, name = os.path.split(file)
    stem = name.partition(".")[0]
    if stem in ("action", "__init__", "__main__"):
        return [os.path.basename(folder)]
    if "akefile" in name or name.endswith(".mk"):
        return ["make", "gmake", "MAKE", name]
    runners = [runner for runner, files in RUNNER_FILES.items() if name in files]
    runners += ["docker-compose"] if "compose" in runners else []
    return [stem if name.endswith(".py") else name, *runners]
