"""The commit that a report is about."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from pytest_selectors.support import commits, git

# One report must not make the tree dirty for the next.
_REPORTS = (".json", ".md", ".html")


class GitState(Struct, frozen=True):
    """The commit that is checked out, and whether the files differ from it."""

    commit: str
    dirty: bool


def git_state(root: Path) -> GitState | None:
    """None outside a repository, before its first commit, or without git."""
    commit = commits.commit_of(root, "HEAD")
    status = git.ask(root, "status", "--porcelain", "-z", "--untracked-files=all")
    if not commit or status is None:
        return None
    return GitState(commit, dirty=not all(map(_is_untracked_report, status.split("\0")[:-1])))


def _is_untracked_report(change: str) -> bool:
    return change.startswith("?? ") and change.lower().endswith(_REPORTS)
