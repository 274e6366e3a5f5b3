"""The text of a lock, which docs/lock.md describes. Version 2 only adds to version 1."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.model.recording import (
    POSSIBLE,
    SURE,
    Marks,
    RecordedGap,
    RecordedSubject,
    Recording,
)

FORMAT_VERSION = 2
HEADING = "# Each node, and what selects it. Written by pytest --selectors-update."

_UNSEEN = "?"  # before the name of a check that has not seen the line's node
_GUARD = ("guard", "all")  # stands for the guard after that mark
_ONLY = "only"  # the node is no member, and has only the other marks
_PLAIN_NAME = r"[\w.-]+"
_NAME = rf'{_PLAIN_NAME}|"(?:[^"\\]|\\.)*"'
_NODE = re.compile(rf"({_NAME})\s*:\s*(.*)")
_WORDS = re.compile(rf"(?:(?:{_NAME})(?:\s+|$))+")
_ENTRY = re.compile(
    rf"(\??)(?:(job|selector|guard):)?({_NAME})(?:@({_NAME}))?(?:\(([\w,.-]+)\))?(?:\s+|$)"
)
_DIGESTS = re.compile(r"(?:matches (\w+))? ?(?:tests (\w+))?")
_MERGE_MARKERS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")
_SINGLE_FACTS = ("file", "name", "definition", "schedule", "wait", "trigger")
_LISTED_FACTS = ("runs", "unread", "given")

Owner = tuple[str, str]  # "check", "job" or "selector", and its name


class Lock(Struct, frozen=True):
    """A lock's contents."""

    checks: dict[str, Recording] = {}  # each has one subject, of the check's name
    guard: Recording | None = None

    @property
    def recordings(self) -> list[Recording]:
        return [*self.checks.values(), *([self.guard] if self.guard else [])]

    @property
    def known(self) -> Ids:
        return NOTHING.union(*(recording.known for recording in self.recordings))


def format_lock(lock: Lock) -> str:
    subjects: dict[Owner, RecordedSubject] = {}
    for name, recording in lock.checks.items():
        subjects["check", name] = recording.subjects[name]
    guard = lock.guard or Recording()
    for key, subject in guard.subjects.items():
        subjects[_owner_of(key)] = subject

    heads = []
    for owner, subject in sorted(subjects.items()):
        heads += _subject_lines(owner, subject)
    of_guard = ["guard"] if lock.guard else []
    of_guard += [_line("rule", rule) for rule in sorted(guard.rules)]
    of_guard += [_line("tag", tag) for tag in sorted(guard.tags)]
    gaps = []
    for gap in sorted(guard.gaps):
        gaps.append(_line("gap", gap.rule, gap.about, *(gap.subject and _owner_of(gap.subject))))
    sections = [HEADING, f"version {FORMAT_VERSION}"], of_guard, heads, gaps, _nodes(lock, subjects)
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _subject_lines(owner: Owner, subject: RecordedSubject) -> list[str]:
    lines = []
    for fact in _SINGLE_FACTS:
        if getattr(subject, fact):
            lines.append(_line(*owner, fact, getattr(subject, fact)))
    if list(subject.marks) != [""]:
        lines += [_line(*owner, "on", destination) for destination in sorted(subject.marks)]
    for fact in _LISTED_FACTS:
        lines += [_line(*owner, fact, value) for value in getattr(subject, fact)]
    return lines or [_line(*owner)]


def _nodes(lock: Lock, subjects: dict[Owner, RecordedSubject]) -> list[str]:
    known = lock.known
    entries: dict[str, list[str]] = {node: [] for node in sorted(known)}
    for owner, subject in sorted(subjects.items()):
        for destination, marks in sorted(subject.marks.items()):
            spelt = _spelt(owner) + (f"@{_quoted(destination)}" if len(subject.marks) > 1 else "")
            for node, suffix in _suffixes(marks).items():
                entries[node].append(spelt + suffix)
    seen_by = {("check", name): recording.known for name, recording in lock.checks.items()}
    if lock.guard:
        seen_by[_GUARD] = lock.guard.known
    for owner, seen in sorted(seen_by.items()):
        for node in known - seen:
            entries[node].append(_UNSEEN + _spelt(owner))

    guard = lock.guard or Recording()
    lines = []
    for node, words in entries.items():
        words.sort(key=lambda word: word.lstrip(_UNSEEN + '"'))
        if node in guard.matches or node in guard.tests:
            words.append("|")
        if node in guard.matches:
            words += ["matches", guard.matches[node]]
        if node in guard.tests:
            words += ["tests", guard.tests[node]]
        lines.append(" ".join([f"{_quoted(node)}:", *words]))
    return lines


def _suffixes(marks: Marks) -> dict[str, str]:
    """For each marked node, its marks in brackets. A plain member has none."""
    sure = marks.get(SURE, NOTHING)
    of_node: dict[str, list[str]] = defaultdict(list)
    for mark in sorted(marks.keys() - {SURE}):
        for node in marks[mark]:
            of_node[node].append(mark)
    suffixes = dict.fromkeys(sure, "")
    for node, words in of_node.items():
        if node not in sure and POSSIBLE not in words:
            words.insert(0, _ONLY)
        suffixes[node] = f"({','.join(words)})"
    return suffixes


def _owner_of(key: str) -> Owner:
    kind, _, name = key.partition(":")
    return kind, name


def _spelt(owner: Owner) -> str:
    kind, name = owner
    return _quoted(name) if kind == "check" else f"{kind}:{_quoted(name)}"


def _line(*words: str) -> str:
    return " ".join(map(_quoted, words))


def _quoted(name: str) -> str:
    return name if re.fullmatch(_PLAIN_NAME, name) else json.dumps(name)


def parse_lock(data: bytes, path: Path) -> Lock:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SelectorsError("save the lock as UTF-8 text.", Location(str(path))) from None
    reader = _LockReader()
    for number, line in enumerate(text.splitlines(), start=1):
        try:
            reader.take(line.strip())
        except SelectorsError as error:
            raise SelectorsError(error.message, Location(str(path), number)) from None
    if not reader.has_version:
        raise SelectorsError(_not_a_lock().message, Location(str(path)))
    return reader.finish()


class _ListedOwner(NamedTuple):
    """One word of a node's line."""

    owner: Owner
    destination: str | None
    marks: tuple[str, ...]  # none if the owner has not seen the node


class _LockReader:
    """Gathers a lock's lines. Most nodes share their list, so each list is parsed once."""

    def __init__(self) -> None:
        self.has_version = False
        self._has_guard = False
        self._facts: dict[Owner, dict[str, list[str]]] = {}
        self._listed: dict[str, set[Any]] = {"rule": set(), "tag": set(), "gap": set()}
        self._line_of_node: dict[str, str] = {}
        self._nodes_of_list: dict[str, list[str]] = {}
        self._parsed_lists: dict[str, list[_ListedOwner]] = {}
        self._matches: dict[str, str] = {}
        self._tests: dict[str, str] = {}

    def take(self, line: str) -> None:
        node = _NODE.fullmatch(line)
        if node and self.has_version:
            self._take_node(_unquoted(node[1]), node[2])
        elif not line or line.startswith("#"):
            return
        elif line.startswith(_MERGE_MARKERS):
            raise SelectorsError(
                "the lock has a merge conflict. Delete the markers, and keep one line for each "
                "node. Then run pytest again."
            )
        elif line.startswith("version ") or not self.has_version:
            self._take_version(line)
        elif _WORDS.fullmatch(line):
            self._take_words([_unquoted(word) for word in re.findall(_NAME, line)])
        else:
            raise _malformed()

    def _take_version(self, line: str) -> None:
        version = re.fullmatch(r"version\s+([1-9][0-9]{0,8})", line)
        if not version:
            raise _not_a_lock()
        if int(version[1]) > FORMAT_VERSION:
            raise SelectorsError(
                f"the lock has format version {version[1]}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade pytest-selectors."
            )
        self.has_version = True

    def _take_words(self, words: list[str]) -> None:
        match words:
            case ["guard"]:
                self._has_guard = True
            case ["rule" | "tag" as kind, name]:
                self._listed[kind].add(name)
            case ["gap", rule, about]:
                self._listed["gap"].add(RecordedGap(rule, about))
            case ["gap", rule, about, "job" | "selector" as kind, name]:
                self._listed["gap"].add(RecordedGap(rule, about, f"{kind}:{name}"))
            case ["check" | "job" | "selector" as kind, name]:
                self._facts.setdefault((kind, name), {})
            case ["check" | "job" | "selector" as kind, name, fact, value]:
                self._take_fact((kind, name), fact, value)
            case _:
                raise _malformed()

    def _take_fact(self, owner: Owner, fact: str, value: str) -> None:
        if fact not in (*_SINGLE_FACTS, *_LISTED_FACTS, "on"):
            raise _malformed()
        values = self._facts.setdefault(owner, {}).setdefault(fact, [])
        if fact in _SINGLE_FACTS and values and values != [value]:
            raise SelectorsError(f"{_line(*owner, fact)} has two lines that differ. Keep one.")
        if value not in values:
            values.append(value)

    def _take_node(self, node: str, rest: str) -> None:
        if self._line_of_node.setdefault(node, rest) != rest:
            raise SelectorsError(f"{_quoted(node)} has two lines that differ. Keep one.")
        listed, bar, tail = rest.rpartition("| ")
        digests = _DIGESTS.fullmatch(tail) if bar else None
        if not digests:
            listed = rest
        if digests and digests[1]:
            self._matches[node] = digests[1]
        if digests and digests[2]:
            self._tests[node] = digests[2]
        if listed not in self._parsed_lists:
            self._parsed_lists[listed] = _parse_list(listed)
        self._nodes_of_list.setdefault(listed, []).append(node)

    def finish(self) -> Lock:
        marked: dict[Owner, dict[str | None, dict[str, set[str]]]] = defaultdict(dict)
        unseen: dict[Owner, set[str]] = defaultdict(set)
        for listed, nodes in self._nodes_of_list.items():
            for owner, destination, marks in self._parsed_lists[listed]:
                if not marks:
                    unseen[owner].update(nodes)
                for mark in marks:
                    marked[owner].setdefault(destination, {}).setdefault(mark, set()).update(nodes)

        known = frozenset(self._line_of_node)
        checks, guarded = {}, {}
        for owner, facts in self._facts.items():
            kind, name = owner
            subject = _subject(facts, marked[owner])
            if kind == "check":
                seen = known - (unseen[owner] - subject.members()) if unseen[owner] else known
                checks[name] = Recording(known=seen, subjects={name: subject})
            else:
                guarded[f"{kind}:{name}"] = subject
        guard = Recording(
            known=known - unseen[_GUARD],
            subjects=guarded,
            tests=self._tests,
            matches=self._matches,
            rules=frozenset(self._listed["rule"]),
            gaps=frozenset(self._listed["gap"]),
            tags=frozenset(self._listed["tag"]),
        )
        return Lock(checks, guard if self._has_guard else None)


def _subject(
    facts: dict[str, list[str]], marked: dict[str | None, dict[str, set[str]]]
) -> RecordedSubject:
    """A node's line names the destination only where its subject has several."""
    destinations = facts.get("on", [""])
    marks: dict[str, Marks] = {destination: {} for destination in destinations}
    for named, nodes_of_mark in marked.items():
        there = marks.setdefault(destinations[0] if named is None else named, {})
        for mark, nodes in nodes_of_mark.items():
            there[mark] = there.get(mark, NOTHING) | nodes
    fields: dict[str, Any] = {}
    for fact, values in facts.items():
        if fact != "on":
            fields[fact] = values[0] if fact in _SINGLE_FACTS else tuple(values)
    return RecordedSubject(marks=marks, **fields)


def _parse_list(listed: str) -> list[_ListedOwner]:
    found = []
    position = 0
    while position < len(listed):
        entry = _ENTRY.match(listed, position)
        if not entry:
            raise _malformed()
        position = entry.end()
        is_unseen, kind, name, destination, written = entry.groups()
        marks = written.split(",") if written else []
        if _ONLY in marks:
            marks.remove(_ONLY)
        elif POSSIBLE not in marks and not is_unseen:
            marks.append(SURE)
        owner = kind or "check", _unquoted(name)
        found.append(_ListedOwner(owner, destination and _unquoted(destination), tuple(marks)))
    return found


def _unquoted(written: str) -> str:
    if written[0] != '"':
        return written
    try:
        return str(json.loads(written))
    except ValueError:
        raise _malformed() from None


def _malformed() -> SelectorsError:
    return SelectorsError("this is not a line that a lock can have. Restore the lock from git.")


def _not_a_lock() -> SelectorsError:
    return SelectorsError(
        "the lock does not start with its `version`. Restore it from git, or delete it and run "
        "`pytest --selectors-update`."
    )
