"""A recording, seen through today's graph."""

from __future__ import annotations

import zlib
from collections.abc import Sequence

from msgspec import Struct

from pytest_selectors.model.graph import NOTHING, TEST_KINDS, Graph, Ids, Node
from pytest_selectors.model.project import Project
from pytest_selectors.model.recording import (
    MAYBE_TESTED,
    POSSIBLE,
    SURE,
    TESTED,
    Marks,
    RecordedSubject,
    Recording,
)
from pytest_selectors.resolve.destinations import counterparts, destinations, in_words
from pytest_selectors.resolve.resolution import Part

DIGEST_LENGTH = 5


class Held(Struct, frozen=True):
    """What a selection takes in one destination, beside what it took there before."""

    parts: list[Part]
    before: Marks
    known: Ids  # the nodes that may not change side
    place: str = ""  # the destination in words, where there is more than one
    hidden: dict[str, str] = {}  # the files of known nodes that the tool is now told to skip

    @property
    def members_before(self) -> Ids:
        return self.before.get(SURE, NOTHING) | self.before.get(POSSIBLE, NOTHING)


class Baseline:
    """Gives each recorded node its present id, and each unlisted test the side of its parents."""

    def __init__(
        self,
        recording: Recording,
        graph: Graph[Node],
        projects: Sequence[Project],
        hidden_files: Sequence[str],
    ) -> None:
        self.recording = recording
        self._graph = graph
        self._new_ids: dict[str, str] = {}
        self._hidden: dict[str, str] = {}
        for old in sorted(recording.known - graph.every_id):
            self._follow(old, projects, hidden_files)
        self._parents_of_test = self._unlisted_tests()
        listed = self.renamed(recording.known) & graph.every_id
        self.known = listed.union(self._hidden, self._parents_of_test)

    def present_id(self, old: str) -> str:
        return self._new_ids.get(old, old)

    def renamed(self, ids: Ids) -> Ids:
        return frozenset(map(self.present_id, ids)) if self._new_ids else ids

    def held(self, subject: RecordedSubject, parts: Sequence[Part], known: Ids) -> list[Held]:
        """One for each destination that the selection has, or had."""
        now = destinations(parts)
        if list(subject.marks) == [""] or not parts:  # one side cannot tell them apart
            now = {"": list(parts)}
        pairs = counterparts(subject.marks, now)
        found = []
        for old, new in pairs:
            before = self._with_tests(subject.marks[old]) if old is not None else {}
            place = in_words(new or old or "") if len(pairs) > 1 and parts else ""
            if parts or old is not None:
                there = now[new] if new is not None else []
                found.append(Held(there, before, known, place, self._hidden))
        return found

    def _follow(self, old: str, projects: Sequence[Project], hidden_files: Sequence[str]) -> None:
        for project in projects:
            successor = project.successor(old)
            if successor and successor not in self.recording.known:
                self._new_ids[old] = successor
                return
        file = projects[0].hidden_file(old, hidden_files) if projects else None
        if file:
            self._hidden[old] = file

    def _unlisted_tests(self) -> dict[str, Sequence[str]]:
        """The tests that the recording knows by their digests alone, with their parents."""
        holders: dict[str, list[str]] = {}
        for holder, digests in self.recording.tests.items():
            for start in range(0, len(digests), DIGEST_LENGTH):
                digest = digests[start : start + DIGEST_LENGTH]
                holders.setdefault(digest, []).append(self.present_id(holder))
        found: dict[str, Sequence[str]] = {}
        graph, listed = self._graph, self.recording.known
        for id in graph.tests - listed if holders else ():
            parents = graph.nodes[id].parents
            if any(holder in parents for holder in holders.get(digest_of_test(id), ())):
                found[id] = parents
        for id, node in graph.absent.items():  # a disabled test has no parents any more
            if node.kind in TEST_KINDS and id not in listed and digest_of_test(id) in holders:
                found[id] = holders[digest_of_test(id)]
        return found

    def _with_tests(self, recorded: Marks) -> Marks:
        marks = {mark: self.renamed(ids) for mark, ids in recorded.items()}
        if TESTED in marks or MAYBE_TESTED in marks:
            sure, possible = following_tests(self._parents_of_test, marks)
            marks[SURE] = marks.get(SURE, NOTHING) | sure
            marks[POSSIBLE] = marks.get(POSSIBLE, NOTHING) | possible
        return marks


def following_tests(parents_of_test: dict[str, Sequence[str]], marks: Marks) -> tuple[Ids, Ids]:
    """The tests that are sure to run, and those that may, if each simply follows its parents."""
    tested, maybe_tested = marks.get(TESTED, NOTHING), marks.get(MAYBE_TESTED, NOTHING)
    sure, possible = [], []
    for test, parents in parents_of_test.items():
        if not tested.isdisjoint(parents):
            sure.append(test)
        elif not maybe_tested.isdisjoint(parents):
            possible.append(test)
    return frozenset(sure), frozenset(possible)


def digest_of_test(id: str) -> str:
    """Of its name alone, which a project's new name does not change."""
    return short_digest(id.split(".", 2)[-1])


def short_digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"[:DIGEST_LENGTH]
