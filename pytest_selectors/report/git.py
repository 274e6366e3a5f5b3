"""The commit that a report vouches for."""

from __future__ import annotations

import subprocess
from pathlib import Path

from msgspec import Struct

# One report must not make the tree dirty for the next.
_REPORTS = (b".json", b".md", b".html")


class Checkout(Struct, frozen=True):
    commit: str
    dirty: bool


def checkout(root: Path) -> Checkout | None:
    """None outside a repository, before its first commit, or without git."""

    def git(*args: str) -> bytes:
        command = ["git", "--no-optional-locks", *args]
        return subprocess.run(command, cwd=root, capture_output=True, check=True).stdout

    try:
        commit = git("rev-parse", "--verify", "HEAD").decode().strip()
        entries = git("status", "--porcelain", "-z", "--untracked-files=all").split(b"\0")[:-1]
    except (OSError, subprocess.CalledProcessError):
        return None
    clean = all(e.startswith(b"?? ") and e.lower().endswith(_REPORTS) for e in entries)
    return Checkout(commit, not clean)
