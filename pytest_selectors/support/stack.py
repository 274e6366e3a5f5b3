"""Room on Python's stack, for code that recurses deeply."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def with_room(work: Callable[[], T]) -> T:
    """Gives what `work` does.

    CPython keeps frames in small chunks, and maps and frees one each time that calls cross an edge.
    A frame as large as this function's gets a large chunk, the rest of which serves all its calls.
    """
    return work()


with_room.__code__ = with_room.__code__.replace(co_stacksize=70_000)
