"""The files of a repository that may hold a job, found without parsing any."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pytest_selectors.jobs import signs
from pytest_selectors.jobs.own_files import Candidates, Evidence
from pytest_selectors.jobs.signs import prose
from pytest_selectors.jobs.signs.named_files import RUNNER_FILES

if TYPE_CHECKING:
    from pytest_selectors.jobs.formats.base import Format

_IS_TEST = re.compile(rb"(?m)^\s*(?:async )?def test_|^(?:import|from) (?:pytest|unittest)\b")
_COMMENT = re.compile(rb"""\n[ \t]*#(?!!).*| # [^"'\n]*(?=\n)""")
_PUNCTUATION = b"""!"#$%&'()*+,/:;<=>?@[\\]^`{|}~"""
_ONLY_NAMES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_MODULE = re.compile(rb"(?:\.|-m\W{1,9}|import |from )(\w+)")
_YAML = (".yml", ".yaml")
_SETTINGS = (".tf", ".tfvars", ".hcl", ".yml", ".yaml", ".json")


def find_candidates(texts: Mapping[str, bytes], formats: Sequence[type[Format]]) -> Candidates:
    """Files that show a call, and files that could start programs and name one of those."""
    found = Candidates()
    starters: dict[str, set[str]] = {}
    kinds = _kinds_by_ending(formats)
    for file, data in texts.items():
        name = os.path.basename(file)
        data = _without_prose(name, data)
        can_start, is_linked = _marks(name, data, kinds)
        names_tool = _names_tool(name, data)
        if names_tool and _is_not_job(name, data):
            continue
        if is_linked or (names_tool and (can_start or _may_show_call(name, data))):
            found.first.append(file)
        elif can_start:
            starters[file] = _words_in(name, data)
    reached = list(found.first)
    for file in reached:  # which grows
        names = _names_for(file)
        callers = [other for other, words in starters.items() if not words.isdisjoint(names)]
        reached += [other for other in callers if other not in reached]
        if callers:
            found.callers[file] = _with_evidence(file, callers, _shows_sign(texts[file]))
    return found


def _with_evidence(file: str, callers: list[str], shows_sign: bool) -> dict[str, Evidence]:
    """Most YAML and Python that names the tools runs neither, and reading it tells."""
    needed = dict.fromkeys(callers, Evidence.NONE)
    if shows_sign:
        return needed
    for caller in callers:
        if file.endswith(_YAML):
            needed[caller] = Evidence.CALL if caller.endswith(_YAML) else Evidence.SIGN
        elif file.endswith(".py") and not caller.endswith(".py"):
            needed[caller] = Evidence.CALL
    return needed


def _without_prose(name: str, data: bytes) -> bytes:
    data = _COMMENT.sub(b"", b"\n" + data)[1:]
    if name.endswith((".sh", ".bash", ".mk", "akefile")):  # which are slow to follow
        text = data.decode(errors="replace")
        if not (signs.may_show_call(data) and signs.mentions_call(text)):
            return prose.without_sentences(text).encode()
    return data


def _shows_sign(data: bytes) -> bool:
    text = _COMMENT.sub(b"", data).decode(errors="replace")
    return signs.shows_call(text) or signs.shows_hint(text)


def _words_in(name: str, data: bytes) -> set[str]:
    """The words that may name a file, with `b.py` for one that may be the module `a.b`."""
    words = {word.lstrip("-") for word in _words(data)}  # as in ${SCRIPT:-run.sh}
    parts = set(" ".join(words).replace(".", " ").split())
    modules = parts if name.endswith(".py") else map(os.fsdecode, _MODULE.findall(data))
    return words | parts | {f"{module}.py" for module in modules}


def _words(data: bytes) -> list[str]:
    return os.fsdecode(data.translate(_ONLY_NAMES)).split()


def _names_tool(name: str, data: bytes) -> bool:
    lowered = data.lower()
    if b"dbt" in lowered or b"dataform" in lowered:
        return True
    # Settings for a job of dbt Cloud or Dataform need not say what they are for.
    return name.endswith(_SETTINGS) and (b"execute_steps" in data or b"invocation" in lowered)


def _may_show_call(name: str, data: bytes) -> bool:
    if not signs.may_show_call(data):
        return False
    if name.endswith(_YAML):  # whose values may be folded over several lines
        return True
    return _shows_sign(data)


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
        name = os.path.basename(folder)
    if "akefile" in name or name.endswith(".mk"):
        return ["make", "gmake", "MAKE", name]
    runners = [runner for runner, files in RUNNER_FILES.items() if name in files]
    runners += ["docker-compose"] if "compose" in runners else []
    return [*_words(os.fsencode(name))[-1:], *runners]
