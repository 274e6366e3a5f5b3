"""The code that works out a value which `with` gives in its place."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_selectors.errors import Location
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import Reading


@contextmanager
def noted(reading: Reading, lines_read: list[Location]) -> Iterator[None]:
    """Around a statement. All that it runs or reads is behind each value that it works out."""
    outer, reading.worked_out = reading.worked_out, set()
    first = len(lines_read) - 1
    with disk.recording() as asked:
        yield
    keys, reading.worked_out = reading.worked_out, outer
    if keys:
        files = disk.files_read(asked)
        lines = [at for at in lines_read[first:] if at.file not in files]
        for key in keys:
            reading.made_by(key, *lines, *map(Location, files))
