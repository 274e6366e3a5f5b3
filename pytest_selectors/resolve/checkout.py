"""A private copy of the repository at a git ref, ready to be parsed."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.resolve.projects import tool_of
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.support import cache, commits, git
from pytest_selectors.support.files import scratch
from pytest_selectors.support.past_checkout import PastCheckout
from pytest_selectors.support.paths import repository_of

_WHOLE_TREE = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")


@contextmanager
def survey_at(ref: str, survey: Survey) -> Iterator[Survey]:
    """The project as it was. Git gets an index of its own."""
    root = repository_of(survey.folder, [".git"]) or survey.folder
    settings = survey.workspace.settings
    commit = commits.commit_of(root, ref)
    if not commit:
        raise SelectorsError(f"git has no commit {ref} here")
    # The same commit lands at the same path, so that its jobs are cached too.
    with scratch(cache.digest(str(root), commit)[:16]) as folder:
        copy, index = folder / "tree" / root.name, str(folder / "index")
        git.ask(root, *_WHOLE_TREE, "read-tree", commit, GIT_INDEX_FILE=index)
        checkout = "checkout-index", "--all", f"--prefix={copy}/"
        if not os.path.exists(index) or git.ask(root, *checkout, GIT_INDEX_FILE=index) is None:
            _take_unfetched(commit, root, copy)
        project = copy / survey.folder.relative_to(root)
        if not tool_of(project):
            raise NoProjectYet(f"the project did not exist at {ref}")
        if (copy / ".gitmodules").exists():
            settings.notify(f"Submodules are left empty at {ref}, so their nodes may show as new.")
        survey.workspace.loader_at(project).complete_checkout(project, survey.folder, ref)
        (copy / ".git").mkdir()  # marks the root, where its jobs and specs are looked for
        past = _compared(commit, root, copy)
        workspace = Workspace(replace(settings, manifest=None, past=past), survey.workspace.flags)
        yield Survey(project, survey.context, workspace)


def _compared(commit: str, root: Path, copy: Path) -> PastCheckout | None:
    on_disk = commits.blobs_on_disk(root)
    if on_disk is None:
        return None
    differing = on_disk.items() ^ commits.blobs_of_commit(root, commit).items()
    return PastCheckout(copy, root, {name for name, _ in differing})


def _take_unfetched(commit: str, root: Path, copy: Path) -> None:
    """A partial clone may lack the contents of a large file that is still as it was."""
    on_disk = commits.blobs_on_disk(root) or {}
    for name, blob in commits.blobs_of_commit(root, commit).items():
        if os.path.lexists(copy / name):
            continue
        if on_disk.get(name) != blob:
            raise SelectorsError(f"git cannot check out {name} at {commit[:8]}")
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        if (root / name).is_file():
            shutil.copyfile(root / name, copy / name)


class NoProjectYet(SelectorsError):
    """The commit is older than the project."""
