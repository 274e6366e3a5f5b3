"""The lock beside a spec: what its guard and each of its locked checks have seen."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from pytest_selectors.errors import Location, SelectorsError, shown
from pytest_selectors.model.findings import LockUpdate
from pytest_selectors.spec.lock_format import Lock, format_lock, parse_lock
from pytest_selectors.support.paths import SPEC_SUFFIXES

MAX_BYTES = 256 * 2**20


def lock_path(spec_path: Path) -> Path:
    """NAME.selectors.lock, for NAME.selectors.yml."""
    return spec_path.with_suffix(".lock")


def read_lock(spec_path: Path) -> Lock | None:
    """The lock of a spec, or None if it is missing. Raises SelectorsError if it is damaged."""
    data = _read(spec_path)
    return None if data is None else parse_lock(data, lock_path(spec_path))


def write_lock(updates: Sequence[LockUpdate]) -> list[str]:
    """Makes the updates in one spec's lock, and returns lines that say what changed.

    Raises SelectorsError, with the lock untouched, where that cannot be done safely.
    """
    from pytest_selectors.support.save import save  # plain runs only read

    if not updates:
        return []
    if len({update.file for update in updates}) > 1:
        raise ValueError("the updates are for more than one spec")
    spec_path = Path(updates[0].file)
    path = lock_path(spec_path)
    try:
        data = _read(spec_path)
        old = Lock() if data is None else parse_lock(data, path)
        new = _after(old, updates)
        text = format_lock(new)
        if data is not None and text == format_lock(old):
            return []
        newline = "\r\n" if data and b"\r\n" in data else "\n"
        save(path, text.replace("\n", newline).encode(), replacing=data)
    except SelectorsError as error:
        raise SelectorsError(f"not updated: {error.message}", error.at) from None

    counts = f"{len(new.known - old.known):,} added, {len(old.known - new.known):,} dropped"
    lines = [
        f"{shown(path)}: updated" + (f" its nodes: {counts}" if new.known != old.known else "")
    ]
    for name in sorted(old.checks.keys() - new.checks.keys()):
        lines.append(f"  {name}: dropped, since it is no longer a locked check")
    for update in sorted(updates, key=lambda update: update.check or ""):
        lines += [f"  {line}" for line in update.accepted]
    return lines


def _after(lock: Lock, updates: Sequence[LockUpdate]) -> Lock:
    """A check that has no update keeps exactly what it had."""
    checks, guard = dict(lock.checks), lock.guard
    for update in updates:
        if update.check is None:
            guard = update.recording
        else:
            checks[update.check] = update.recording
    # What a renamed check had is its new name's to answer for, so it stays until that is recorded.
    wanted = set(updates[0].locked_checks)
    if wanted <= checks.keys():
        checks = {name: recording for name, recording in checks.items() if name in wanted}
    return Lock(checks, guard if updates[0].has_guard else None)


def _read(spec_path: Path) -> bytes | None:
    path = lock_path(spec_path)
    at = Location(str(path))
    twins = [spec_path.with_suffix(Path(suffix).suffix) for suffix in SPEC_SUFFIXES]
    if all(map(os.path.exists, twins)):
        problem = f"{twins[0].name} and {twins[1].name} would share this lock. Rename one."
        raise SelectorsError(problem, at)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SelectorsError(f"is over the limit of {MAX_BYTES >> 20} MiB", at)
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise SelectorsError(f"cannot be read: {error.strerror}", at) from None
