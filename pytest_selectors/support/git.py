"""Asks git about a repository."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path


def ask(folder: Path, *arguments: str, **env: str) -> str | None:
    """What git prints, without the final line end. None if it fails or is not installed."""
    line = ["git", "--no-optional-locks", *arguments]
    try:
        result = subprocess.run(line, cwd=folder, env=os.environ | env, capture_output=True)
    except OSError:
        return None
    return None if result.returncode else os.fsdecode(result.stdout).removesuffix("\n")


def ignored_paths(root: Path) -> frozenset[str]:
    """The untracked files and whole folders that git ignores, as absolute paths."""
    flags = "--others", "--ignored", "--exclude-standard", "--directory"
    listed = ask(root, "ls-files", "-z", *flags) or ""
    return frozenset(str(root / name) for name in listed.split("\0") if name)
