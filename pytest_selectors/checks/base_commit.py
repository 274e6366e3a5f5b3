"""What the guard or the locked checks would have seen at the commit that a change starts from."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from pytest_selectors.errors import SelectorsError, shown
from pytest_selectors.model.recording import Recording
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.lock import lock_path
from pytest_selectors.spec.model import Spec
from pytest_selectors.spec.read import digest_of, read_spec
from pytest_selectors.support import cache, commits, git
from pytest_selectors.support.commits import Blobs
from pytest_selectors.support.paths import SPEC_SUFFIXES

MAX_BROKEN = 3  # commits in a row that cannot be read, before the search for a base ends

Recordings = dict[str, Recording]  # by a check's name, or under "" for the guard
Recorder = Callable[[Spec, Workspace], Recordings]


class BaseCommit:
    """The merge base with the default branch, or on that branch the commit before."""

    def __init__(self, spec: Spec, survey: Survey, record: Recorder) -> None:
        self._spec = spec
        self._survey = survey
        self._root = survey.repository
        self._record = record
        self._found_at = ""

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
        if key and cache.get(f"has {key}", bool) is None and self._is_spec_on_disk():
            cache.put(key, current())
            cache.put(f"has {key}", True)

    def _is_spec_on_disk(self) -> bool:
        """`init` tries a new spec while the old one is still there."""
        path = self._spec.path
        return path.is_file() and digest_of(path.read_bytes()) == self._spec.digest

    def has_same_lock(self) -> bool:
        """Whether nobody has recorded anything since the commit that `recordings` came from."""
        return bool(self._found_at) and self._is_lock_of(self._found_at)

    def may_hide_a_loss(self, node_folders: Collection[Path]) -> bool:
        """Whether the change could undo something that came after the lock was written.

        A change to nodes alone can only do so by the settings that let a model keep its rows.
        """
        nodes = [f":(exclude,literal){shown(folder, self._root)}" for folder in node_folders]
        nodes += [f":(exclude)*{ending}" for ending in (".md", ".lock", *SPEC_SUFFIXES)]
        for commit in self.nearest:
            if not self._is_lock_of(commit):
                return False
            diff = "diff", "--name-only", commit
            if git.ask(self._root, *diff, "--", *nodes):
                return True
            if git.ask(self._root, *diff, "-Gfull_refresh|protected|incremental"):
                return True
        return False

    def _is_lock_of(self, commit: str) -> bool:
        name = lock_path(self._spec.path).relative_to(self._root).as_posix()
        then = git.ask(self._root, "rev-parse", "--quiet", "--verify", f"{commit}:{name}")
        return then is not None and then == git.ask(self._root, "hash-object", "--", name)

    @cached_property
    def nearest(self) -> list[str]:
        """The commits that the base may be, as far as they are at hand."""
        found = []
        with suppress(commits.ShallowClone):
            point = self.head and commits.branch_point(self._root, self.head)
            found.append(point or self.head)
            if self.head and not point:
                found.append(commits.parent(self._root, self.head))
        return list(filter(None, found))

    def _at_or_before(self, commit: str) -> Recordings:
        """A change that mends a broken commit is held to the one before that."""
        failures: list[str] = []
        earlier: str | None = commit
        while earlier and len(failures) < MAX_BROKEN:
            try:
                self._found_at = earlier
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
