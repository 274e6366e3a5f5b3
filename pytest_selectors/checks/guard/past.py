"""The lock or the base commit, matched up with today's selectors and jobs."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property

from pytest_selectors.checks.baseline import Baseline
from pytest_selectors.checks.guard.recording import matched_terms
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.model.recording import RecordedGap, RecordedSubject, Recording


class Past:
    """Everything here goes by today's ids and keys."""

    def __init__(self, recording: Recording, today: Today) -> None:
        self.recording = recording
        self._today = today
        folder = today.project.folder
        hidden = today.survey.workspace.loader_at(folder).hidden_files(folder)
        self.baseline = Baseline(recording, today.graph, today.projects, hidden)
        self.known = self.baseline.known - today.left_out
        self.new_keys = self._paired()
        self.subjects = {new: recording.subjects[old] for old, new in self.new_keys.items()}
        #: By their old keys. A script that has made way for a job is still there.
        self.gone: dict[str, RecordedSubject] = {}
        for key, subject in recording.subjects.items():
            if key not in self.new_keys and (subject.schedule or key not in today.spare_scripts):
                self.gone[key] = subject

    @cached_property
    def gaps(self) -> frozenset[RecordedGap]:
        found = set()
        for gap in self.recording.gaps:
            subject = self.new_keys.get(gap.subject, gap.subject)
            about = self.baseline.present_id(gap.about)
            if gap.rule == "tested" and about not in self._today.graph.every_id:  # it has no line
                about = self._today.project.successor(about) or about
            found.add(RecordedGap(gap.rule, about, subject))
        return frozenset(found)

    @cached_property
    def rematched(self) -> Ids:
        """The known nodes that terms match otherwise than they did, as after a change of tags."""
        today, present_id = self._today, self.baseline.present_id
        subjects = [subject for subject in today.subjects if subject.key in self.subjects]
        now = matched_terms(subjects, today.graph, self.known)
        then = {present_id(id): digest for id, digest in self.recording.matches.items()}
        return self.known.intersection(id for id, _ in now.items() ^ then.items())

    def on_schedule(self, mark: str) -> Ids:
        """The nodes that have this mark in some scheduled job."""
        found = NOTHING
        for subject in self.recording.subjects.values():
            for marks in subject.marks.values() if subject.schedule else ():
                found |= marks.get(mark, NOTHING)
        return self.baseline.renamed(found)

    def members(self, subject: RecordedSubject) -> Ids:
        return self.baseline.renamed(subject.members())

    def _paired(self) -> dict[str, str]:
        """Today's key for each old one. What runs the same under another name was renamed."""
        old = dict(self.recording.subjects)
        new = {subject.key: subject.facts for subject in self._today.subjects}
        identities: list[Callable[[str, RecordedSubject], object]] = [
            lambda key, facts: (facts.file, facts.name) if key.startswith("job") else key,
            lambda _, facts: (_work_of(facts), facts.schedule),
            lambda key, _: key,
            lambda _, facts: _work_of(facts),
        ]
        pairs = {}
        for identity_of in identities:
            unpaired = {(key[0], identity_of(key, facts)): key for key, facts in old.items()}
            for key, facts in list(new.items()):
                old_key = unpaired.pop((key[0], identity_of(key, facts)), None)
                if old_key:
                    pairs[old_key] = key
                    del old[old_key], new[key]
        return pairs | self._paired_by_nodes(old, new.keys())

    def _paired_by_nodes(
        self, old: dict[str, RecordedSubject], new: Collection[str]
    ) -> dict[str, str]:
        """A job that was renamed, and later edited to no effect."""
        pairs: dict[str, str] = {}
        known = self.known - self._today.graph.tests
        for subject in self._today.subjects:
            nodes = subject.resolution.selected & known if subject.key in new else None
            for key, before in old.items() if nodes and subject.job else ():
                facts = subject.facts
                is_near = before.schedule == facts.schedule or before.file == facts.file
                is_alike = key.startswith("job") and is_near
                if is_alike and key not in pairs and self.members(before) & known == nodes:
                    pairs[key] = subject.key
                    break
        return pairs


def _work_of(facts: RecordedSubject) -> object:
    code = frozenset(entry.partition(" ")[0] for entry in facts.unread)
    return facts.definition, frozenset(facts.runs), code
