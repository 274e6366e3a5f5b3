"""Keeps what was read from job files, for as long as all that the reading asked of `disk` holds.

One entry lists those questions. Another, under their answers, has the result, so it shows
nothing to anyone who lacks the files.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.calls import Call
from pytest_selectors.support import cache

T = TypeVar("T")


class StoredPlanner(Struct, frozen=True):
    """A call's planner, whose class is only imported if some call has it."""

    module: str
    name: str
    fields: bytes


class StoredReading(Struct, frozen=True):
    """A result without its planners, and the planner of each of its calls in turn."""

    result: bytes
    planners: list[StoredPlanner | None]


@disk.unchanging()
def remembered(about: object, kind: type[T], read: Callable[[], T]) -> T:
    """What `read` gives, or gave before. `about` is all that it depends on, other than files."""
    result = recall(about, kind)
    if result is not None:
        return result
    with disk.recording() as asked:
        result = read()
    stored = _pack(result, kind)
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
    stored = cache.get(_key(about, questions), StoredReading)
    return _unpack(stored, kind) if stored else None


def _key(about: object, questions: Iterable[disk.Question] | None = None) -> str:
    # Python's release decides which syntax parses, and messages name files from this folder.
    key = cache.digest("jobs", repr(about), sys.version, os.getcwd())
    if questions is None:
        return key
    return cache.digest(key, questions, [disk.fingerprint(question) for question in questions])


def _pack(result: object, kind: Any) -> StoredReading | None:
    """None for a result that would not come back the same."""
    planners: list[StoredPlanner | None] = []

    def set_aside(call: Call) -> Call:
        if call.planner is None:
            planners.append(None)
            return call
        own = type(call.planner)
        planners.append(StoredPlanner(own.__module__, own.__name__, _encode(call.planner)))
        return replace(call, planner=None)

    try:
        stored = StoredReading(_encode(_with_calls(result, set_aside)), planners)
        return stored if _unpack(stored, kind) == result else None
    except (TypeError, ValueError, OverflowError, msgspec.MsgspecError):
        return None


def _unpack(stored: StoredReading, kind: type[T]) -> T:
    result = _decode(stored.result, kind)
    planners = iter(stored.planners)

    def put_back(call: Call) -> Call:
        planner = next(planners)
        if planner is None:
            return call
        own = getattr(import_module(planner.module), planner.name)
        return replace(call, planner=_decode(planner.fields, own))

    return _with_calls(result, put_back) if any(stored.planners) else result


def _with_calls(value: Any, change: Callable[[Call], Call]) -> Any:
    """`value` with each call changed that its lists and Structs hold."""
    if isinstance(value, Call):
        return change(value)
    if isinstance(value, list):
        return [_with_calls(item, change) for item in value]
    if isinstance(value, Struct):
        fields = {name: _with_calls(field, change) for name, field in asdict(value).items()}
        return replace(value, **fields)
    return value


def _encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=str)


def _decode(data: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=kind, dec_hook=lambda _, path: Path(path))
