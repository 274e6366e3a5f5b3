"""What the guard or the locked checks would have seen at the commit that a change starts from."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.recording import Recording
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.model import Spec
from pytest_selectors.spec.read import read_spec
from pytest_selectors.support import cache, commits, git
from pytest_selectors.support.commits import Blobs
from pytest_selectors.support.paths import SPEC_SUFFIXES

MAX_BROKEN = 3  # commits in a row that cannot be read, before the search for a base ends
# Lines that a job or a selector cannot go without, as git's own regular expression.
_DEFINES_ONE = "dbt|dataform|[sS]chedule|cron|definition|execute_steps"

Recordings = dict[str, Recording]  # by a check's name, or under "" for the guard
Recorder = Callable[[Spec, Workspace], Recordings]


class BaseCommit:
    """The merge base with the default branch, or on that branch the commit before."""

    def __init__(self, spec: Spec, survey: Survey, record: Recorder) -> None:
        self._spec = spec
        self._survey = survey
        self._root = survey.repository
        self._record = record

    @cached_property
    def head(self) -> str | None:
        return commits.head(self._root) if self._spec.path.is_relative_to(self._root) else None

    def recordings(self, current: Callable[[], Recordings]) -> Recordings:
        """Nothing where there is no such commit. Raises if there is one that cannot be read."""
        if not self.head:
            return {}
        point = commits.branch_point(self._root, self.head)
        if point:
            return self._at_or_before(point)
        # A stray file, such as a report, must not make a commit its own base.
        if self._key_on_disk != self._key_of(self.head):
            at_head = self._at_or_before(self.head)
            if at_head != current():
                return at_head
        before = commits.parent(self._root, self.head)
        return self._at_or_before(before) if before else {}

    def remember(self, current: Callable[[], Recordings]) -> None:
        """Today's files may be tomorrow's base, which then needs no checkout and no parse."""
        key = self._key_on_disk
        if key and cache.get(f"has {key}", bool) is None:
            cache.put(key, current())
            cache.put(f"has {key}", True)

    def may_have_lost_a_subject(self) -> bool:
        """Whether the change could remove a job or selector that no lock ever had."""
        lines = ["diff", "--name-only", "--diff-filter=DM", f"-G{_DEFINES_ONE}"]
        others = [f":(exclude)*{ending}" for ending in (".sql", ".md", ".lock", *SPEC_SUFFIXES)]
        return any(git.ask(self._root, *lines, commit, "--", *others) for commit in self.nearest())

    def nearest(self) -> Iterator[str]:
        """The commits that the base may be, as far as they are at hand."""
        try:
            point = self.head and commits.branch_point(self._root, self.head)
            yield from filter(None, [point or self.head])
            if self.head and not point:
                yield from filter(None, [commits.parent(self._root, self.head)])
        except commits.ShallowClone:
            return

    def _at_or_before(self, commit: str) -> Recordings:
        """A change that mends a broken commit is held to the one before that."""
        failures: list[str] = []
        earlier: str | None = commit
        while earlier and len(failures) < MAX_BROKEN:
            try:
                return self._at(earlier)
            except SelectorsError as error:
                failures.append(error.headline)
            earlier = commits.commit_of(self._root, f"{earlier}^")
        raise SelectorsError(f"the base commit {commit[:8]} cannot be read: {failures[0]}")

    def _at(self, commit: str) -> Recordings:
        key = self._key_of(commit)
        with cache.filling(key):
            found = cache.get(key, Recordings)
            if found is None:
                found = self._read(commit)
                cache.put(key, found)
        return found

    def _read(self, commit: str) -> Recordings:
        from pytest_selectors.resolve.checkout import NoProjectYet, survey_at

        self._survey.workspace.settings.notify(f"reading the base commit {commit[:8]}")
        try:
            with survey_at(commit, self._survey) as then:
                for name in self._specs:  # a commit from before a spec is read as that spec says
                    if not (then.repository / name).exists():
                        (then.repository / name).parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(self._root / name, then.repository / name)
                spec = read_spec(then.repository / self._spec.path.relative_to(self._root))
                then.workspace.add_spec(spec)
                return self._record(spec, then.workspace)
        except NoProjectYet:
            return {}

    @cached_property
    def _specs(self) -> list[str]:
        """This spec, and the one that has its inventory."""
        inventory = self._survey.inventory.keys.at
        paths = {self._spec.path, *([Path(inventory.file)] if inventory else [])}
        inside = [path for path in paths if path.is_relative_to(self._root)]
        return sorted(path.relative_to(self._root).as_posix() for path in inside)

    @cached_property
    def _on_disk(self) -> Blobs | None:
        return commits.blobs_on_disk(self._root)

    @cached_property
    def _key_on_disk(self) -> str | None:
        return self._key(self._on_disk) if self._on_disk else None

    def _key_of(self, commit: str) -> str:
        blobs = commits.blobs_of_commit(self._root, commit)
        for name in self._specs:
            blobs.setdefault(name, (self._on_disk or {}).get(name, self._spec.digest))
        return self._key(blobs)

    def _key(self, blobs: Blobs) -> str:
        """Of the files' contents, so that it is known before they are committed."""
        files = [pair for pair in sorted(blobs.items()) if not _is_beside_the_point(pair[0])]
        projects = self._survey.workspace.projects
        tools = sorted({(one.tool, one.release, one.target or "") for one in projects[:1]})
        spec = self._spec.path.relative_to(self._root).as_posix()
        return cache.digest("base", self._record.__name__, spec, files, tools)


def _is_beside_the_point(path: str) -> bool:
    return path.endswith(".selectors.lock") or PurePosixPath(path).name == "pytest.ini"
