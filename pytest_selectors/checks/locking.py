"""Holds each locked check to its lock, and says what a run would record there."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from pytest_selectors.checks.base_commit import BaseCommit, Recordings
from pytest_selectors.checks.baseline import Baseline, Held
from pytest_selectors.checks.breach import Breach
from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.errors import Location, SelectorsError, shown
from pytest_selectors.model.findings import Finding, LockUpdate, advised
from pytest_selectors.model.recording import SURE, RecordedSubject, Recording
from pytest_selectors.resolve.destinations import destinations
from pytest_selectors.resolve.resolution import union
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.lock import lock_path, read_lock
from pytest_selectors.spec.lock_format import Lock
from pytest_selectors.spec.model import Spec
from pytest_selectors.support import git

# With no base commit, a lock guards only the nodes that it knows, so it may not lag by both.
MAX_UNKNOWN_SHARE, MAX_UNKNOWN = 0.2, 20
MAX_ACCEPTED_SHOWN = 20
_RECORD = "Run `pytest --selectors-record`, and commit the lock."


class SpecLock:
    """The lock of one spec, read once."""

    def __init__(self, spec: Spec, workspace: Workspace) -> None:
        self._spec = spec
        self._workspace = workspace
        self.at = Location(str(lock_path(spec.path)))

    @cached_property
    def _contents(self) -> Lock | None:
        return read_lock(self._spec.path)

    def contents(self, *, is_writing: bool, accepts_changes: bool) -> Lock:
        """Raises for a lock that is missing, unless it is rightly about to be written."""
        if self._contents:
            return self._contents
        if not is_writing:
            advice = "Restore it from git, or create it with `pytest --selectors-record`"
            raise SelectorsError(f"the lock is missing. {advice} and commit it.", self.at)
        for path in () if accepts_changes else self._spec.path.parent.glob("*.selectors.lock"):
            if not path.with_suffix(".yml").exists() and not path.with_suffix(".yaml").exists():
                problem = f"the lock is missing, and {shown(path)} has no spec."
                raise SelectorsError(
                    f"{problem} If the spec was renamed, rename that too.", self.at
                )
        return Lock()

    def of_guard(self, accepts_changes: bool, is_recording: bool) -> Recording | None:
        """None where the guard is about to be recorded for the first time."""
        if self._contents and self._contents.guard:
            return self._contents.guard
        path = lock_path(self._spec.path)
        was_committed = "\nguard" in (git.ask(path.parent, "show", f"HEAD:./{path.name}") or "")
        if not accepts_changes and (was_committed or not is_recording):
            problem = "the lock lacks the guard" if self._contents else "the lock is missing"
            advice = "Restore it from git, or run `pytest --selectors-update` and commit the lock."
            raise SelectorsError(f"{problem}\n{advice}", self.at)
        self.contents(is_writing=True, accepts_changes=accepts_changes)
        return None

    def hold(self, check: ResolvedCheck, lock: Lock, is_writing: bool) -> list[Finding]:
        """Gives the check what it is held to. Returns why the lock cannot guard it."""
        recording = lock.checks.get(check.check.name)
        if recording is None and is_writing:
            recording = self._before_rename(check, lock)
        elif recording is None:
            return [advised("lock", "the lock lacks this check", self.at, _RECORD)]
        if recording is None:
            return []

        baseline = self._baseline(recording, check)
        check.held = _held(baseline, check, baseline.known)
        unknown = check.graph.every_id - baseline.known
        base = self._at_base if unknown else {}
        if base and check.check.name in base:
            baseline = self._baseline(base[check.check.name], check)
            check.held += _held(baseline, check, baseline.known & unknown)
        count, total = len(unknown & check.graph.nodes.keys()), len(check.graph.nodes)
        if not base and not is_writing and count > max(MAX_UNKNOWN, total * MAX_UNKNOWN_SHARE):
            summary = f"the lock lacks {count} of the {total} nodes"
            return [advised("lock", summary, self.at, _RECORD)]
        return []

    def update(
        self, name: str | None, recording: Recording, accepted: Sequence[str] = ()
    ) -> LockUpdate:
        return LockUpdate(
            file=str(self._spec.path),
            check=name,
            recording=recording,
            accepted=tuple(accepted),
            locked_checks=tuple(_locked_names(self._spec)),
            has_guard=bool(self._spec.guard),
        )

    def _before_rename(self, check: ResolvedCheck, lock: Lock) -> Recording | None:
        """The most alike of the checks that the lock has and the spec no longer does."""
        left_behind = sorted(lock.checks.keys() - set(_locked_names(self._spec)))

        def distance(name: str) -> int:
            return len(lock.checks[name].subjects[name].members() ^ check.subject.selected)

        return lock.checks[min(left_behind, key=distance)] if left_behind else None

    def _baseline(self, recording: Recording, check: ResolvedCheck) -> Baseline:
        projects = check.subject.projects
        hidden = self._workspace.loader_at(projects[0].folder).hidden_files(projects[0].folder)
        return Baseline(recording, check.graph, projects, hidden)

    @cached_property
    def _at_base(self) -> Recordings:
        """Nothing where the base is not at hand."""
        survey = Survey.of_spec(self._spec, self._workspace)
        base = BaseCommit(self._spec, survey, record_locked_checks)
        try:
            return base.recordings(lambda: record_locked_checks(self._spec, self._workspace))
        except SelectorsError:
            return {}


def record_locked_checks(spec: Spec, workspace: Workspace) -> Recordings:
    found = {}
    for check in spec.checks:
        if check.expect.locked:
            with suppress(SelectorsError):
                found[check.name] = recording_of(ResolvedCheck(check, workspace))
    return found


def recording_of(check: ResolvedCheck, unaccepted: Sequence[Breach] = ()) -> Recording:
    """The nodes that have moved without being accepted keep their old sides."""
    marks = {}
    for destination, parts in destinations(check.subject.parts).items():
        members = union(parts)
        for breach in unaccepted:
            members = (members - breach.unexpected) | breach.missing
        marks[destination] = {SURE: members}
    subject = RecordedSubject(marks=marks)
    known = check.graph.every_id | subject.members()
    return Recording(known=known, subjects={check.check.name: subject})


def accepted_lines(name: str, findings: Sequence[Finding]) -> list[str]:
    """What `--selectors-update` says of the failures that it accepts."""
    lines = []
    for finding in findings:
        lines.append(f"{name}: accepted: {finding.summary}")
        for node in finding.offenders[:MAX_ACCEPTED_SHOWN]:
            lines.append(f"  {'+' if node.mark == 'unexpected' else '-'} {node.name}")
        if len(finding.offenders) > MAX_ACCEPTED_SHOWN:
            lines.append(f"  and {len(finding.offenders) - MAX_ACCEPTED_SHOWN:,} more")
    return lines


def _held(baseline: Baseline, check: ResolvedCheck, known: frozenset[str]) -> list[Held]:
    [subject] = baseline.recording.subjects.values()
    return baseline.held(subject, check.subject.parts, known)


def _locked_names(spec: Spec) -> list[str]:
    return [check.name for check in spec.checks if check.expect.locked]
