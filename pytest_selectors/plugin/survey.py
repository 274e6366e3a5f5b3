"""Finds the spec files under a run's folders, whatever pytest's configuration makes of them."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from pytest_selectors.support.paths import (
    SPEC_FOLDER,
    SPEC_SUFFIXES,
    TOOL_FOLDERS,
    OwnFiles,
    is_environment,
    repository_of,
)

# A first look stops after this much work, counted in names listed.
_FIRST_LOOK = 3000
_COST_OF_A_FOLDER = 15
_NEAR_SUFFIXES = (".yml", ".yaml", ".json", ".txt", ".selectors")
_MOST_READ = 2**20
_AUDIT_OR_INVENTORY = (
    r"(?m)^(audit|inventory) *:[\s{]+(#.*\n\s*)*"
    r"(selectors|tags|jobs|with|scheduled|load|ignore) *:"
)
_GUARD = r"(?m)^guard *:[\s{]*(true|leave_out *:|skip *:)"


class SpecSurvey:
    """The specs under some folders, misnamed ones included, and the folders that dbt fills."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self.specs: list[Path] = []
        self.generated: set[str] = set()
        for root in roots:
            self._add(root)

    def _add(self, root: Path) -> None:
        own = OwnFiles(root)
        self.generated |= own.generated
        for folder, names in own.by_folder.items():
            for name in names:
                if is_spec_like(folder, name):
                    self.specs.append(Path(folder, name))
            linked = os.path.join(folder, SPEC_FOLDER)
            if os.path.islink(linked) and SPEC_FOLDER not in root.parts:  # walks follow no link
                self._add(Path(linked))


def is_spec_like(folder: str, name: str) -> bool:
    """Whether a file is a spec, or is meant as one: misnamed, it would check nothing in silence."""
    if name.endswith(SPEC_SUFFIXES):
        return True
    lower = name.lower()
    if not lower.endswith(_NEAR_SUFFIXES):
        return False
    is_at_home = lower.endswith((".yml", ".yaml")) and SPEC_FOLDER in folder.split(os.sep)
    return (is_at_home or "select" in lower) and _has_spec_keys(os.path.join(folder, name))


def _has_spec_keys(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            text = file.read(_MOST_READ).decode("utf-8-sig", "replace")
    except OSError:
        return False
    if re.search(r"""(?m)^\{?\s{0,4}["']?checks["']? *:""", text):
        return bool(re.search(r"""\bexpect["']? *:""", text))
    return bool(re.search(_AUDIT_OR_INVENTORY, text) or re.search(_GUARD, text))


def shows_a_spec(root: Path) -> bool:
    """Whether a folder is worth a survey. It takes a few milliseconds, however large the folder."""
    pending = deque([str(root)])
    allowance = _FIRST_LOOK
    while pending and allowance > 0:
        folder = pending.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in islice(listing, allowance)}
        except OSError:
            continue
        allowance -= len(entries) + _COST_OF_A_FOLDER
        if folder != str(root) and is_environment(entries):
            continue
        for name, entry in entries.items():
            if name == SPEC_FOLDER or is_spec_like(folder, name):
                return True
            if entry.is_dir(follow_symlinks=False) and name not in TOOL_FOLDERS:
                pending.append(entry.path)
    if allowance > 0:
        return False
    return (root / SPEC_FOLDER).is_dir() or _git_tracks_a_spec(root)


def _git_tracks_a_spec(folder: Path) -> bool:
    """git's index holds the path of every tracked file as plain bytes."""
    repository = repository_of(folder)
    if repository is None:
        return False
    home = repository / ".git"
    try:
        if home.is_file():  # a worktree or a submodule
            home = repository / os.fsdecode(home.read_bytes()).removeprefix("gitdir:").strip()
        for index in (home / "index", *home.glob("sharedindex.*")):
            paths = index.read_bytes()
            if b".selectors." in paths or SPEC_FOLDER.encode() in paths:
                return True
    except OSError:
        return False
    return False
