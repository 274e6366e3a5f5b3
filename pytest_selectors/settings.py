"""How this run finds and calls the user's tools."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from pytest_selectors.errors import SelectorsError

DEFAULT_TIMEOUT = 1800


class Settings(Struct, frozen=True, kw_only=True):
    dbt: str = ""
    dataform: str = ""
    manifest: Path | None = None
    timeout: float = DEFAULT_TIMEOUT  # seconds, for each call of a tool
    notify: Callable[[str], None] = lambda message: None
    run_id: str = ""  # shared by the processes of one run, so that a failed parse is not repeated


def from_ini(value_of: Callable[[str], str], root: Path) -> Settings:
    """From pytest's configuration, whose relative paths start at `root`."""

    def executable(name: str) -> str:
        value = os.path.expanduser(value_of(name))
        return str(root / value) if os.path.dirname(value) else value

    try:
        timeout = float(value_of("selectors_timeout") or DEFAULT_TIMEOUT)
    except ValueError:
        raise SelectorsError("selectors_timeout must be a number of seconds") from None
    return Settings(
        dbt=executable("selectors_dbt"), dataform=executable("selectors_dataform"), timeout=timeout
    )
