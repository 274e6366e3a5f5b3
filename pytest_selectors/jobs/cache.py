"""Keeps what was read from job files, for as long as all that the reading asked of `disk` holds.

One entry lists those questions. Another, under their answers, has the result, so it shows
nothing to anyone who lacks the files.
"""

from __future__ import annotations

import os
import pkgutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pytest_selectors.jobs import disk
from pytest_selectors.model.project import Planner
from pytest_selectors.support import cache
from pytest_selectors.support.stack import with_room

T = TypeVar("T")


@disk.unchanging()
def remembered(about: object, kind: type[T], read: Callable[[], T]) -> T:
    """What `read` gives, or gave before. `about` is all that it depends on, other than files."""
    result = recall(about, kind)
    if result is not None:
        return result
    with disk.recording() as asked:
        result = with_room(read)
    stored = _packed(result, kind)
    if stored:
        questions = sorted(asked)
        cache.put(_key(about), questions)
        cache.put(_key(about, questions), stored)
    return result


@disk.unchanging()
def recall(about: object, kind: type[T]) -> T | None:
    """What `remembered` has kept, if it still holds."""
    questions = cache.get(_key(about), list[disk.Question])
    if questions is None:
        return None
    stored = cache.get(_key(about, questions), bytes)
    return _unpacked(stored, kind) if stored else None


def _key(about: object, questions: Iterable[disk.Question] | None = None) -> str:
    # Python's release decides which syntax parses, and messages name files from this folder.
    key = cache.digest("jobs", repr(about), sys.version, os.getcwd())
    if questions is None:
        return key
    return cache.digest(key, questions, [disk.fingerprint(question) for question in questions])


def _packed(result: object, kind: Any) -> bytes | None:
    """None for a result that would not come back the same."""
    try:
        stored = msgspec.msgpack.encode(result, enc_hook=str)
        return stored if _unpacked(stored, kind) == result else None
    except (TypeError, ValueError, OverflowError, KeyError, msgspec.MsgspecError):
        return None


def _unpacked(stored: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(stored, type=kind, dec_hook=_revived)


def _revived(kind: type, plain: Any) -> object:
    """A path, or a planner. Its tag names its class, which is only imported if a call has it."""
    if kind is not Planner:
        return Path(plain)
    return msgspec.convert(plain, pkgutil.resolve_name(plain["type"]), dec_hook=_revived)
