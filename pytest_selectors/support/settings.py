"""How this run finds and calls the user's tools, as pytest's configuration says."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from pytest_selectors.errors import SelectorsError
from pytest_selectors.support.past_checkout import PastCheckout
from pytest_selectors.support.pytest_config import find_ini

__all__ = ["DEFAULT_TIMEOUT", "Settings", "find_ini", "from_ini", "settings_near"]

DEFAULT_TIMEOUT = 1800


class Settings(Struct, frozen=True, kw_only=True):
    """What pytest's configuration and the command line say about the user's tools."""

    dbt: str = ""
    dataform: str = ""
    python: str = sys.executable  # the interpreter that imports the user's orchestrator
    verbose: bool = False
    manifest: Path | None = None
    timeout: float = DEFAULT_TIMEOUT  # seconds, for each call of a tool
    notify: Callable[[str], None] = lambda message: None
    run_id: str = ""  # shared by the processes of one run, so that a failed parse is not repeated
    past: PastCheckout | None = None  # set while another commit is being read


def from_ini(value_of: Callable[[str], object], root: Path) -> Settings:
    """The settings in pytest's configuration, whose relative paths start at `root`."""

    def executable(name: str) -> str:
        value = value_of(name)
        if value is None:
            return ""
        if not isinstance(value, str):
            raise SelectorsError(f"{name} must be a path, in quotes")
        path = os.path.expanduser(value)
        return str(root / path) if os.path.dirname(path) else path

    return Settings(
        dbt=executable("selectors_dbt"),
        dataform=executable("selectors_dataform"),
        python=executable("selectors_python") or sys.executable,
        timeout=_timeout(value_of("selectors_timeout")),
    )


def _timeout(value: object) -> float:
    if value is None or value == "":
        return DEFAULT_TIMEOUT
    try:
        seconds = float(str(value))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise SelectorsError("selectors_timeout must be a number of seconds, above 0")
    return seconds


def settings_near(start: Path) -> Settings:
    """The settings that pytest would have if it were run in `start`."""
    path, options = find_ini(start)
    return from_ini(options.get, path.parent if path else start)
