"""Reads the calls of one job, or of a spec's `command`. The readers are slow to import."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from pytest_selectors.errors import Location
from pytest_selectors.jobs import cache, disk
from pytest_selectors.jobs.calls import Call, JobCalls, SpecInputs


@disk.unchanging()
def read_line(text: str, at: Location, env: Mapping[str, str] = {}) -> list[Call]:
    """The calls in a spec's `command`, whose environment is `env`."""
    from pytest_selectors.jobs import scripts

    return scripts.command_calls(text, at, env)


def read_job(
    file: Path,
    name: str | None = None,
    values: Mapping[str, str] = {},
    env: Mapping[str, str] = {},
    schedules_on: bool = False,
) -> JobCalls:
    """One job in `file`, or all of them. `values` fills placeholders."""
    file = Path(os.path.abspath(file))
    given = SpecInputs(dict(values), dict(env), schedules_on)

    def read() -> JobCalls:
        from pytest_selectors.jobs import readers

        return readers.read_named(file, name, given)

    return cache.remembered(("job", file, name, given), JobCalls, read)
