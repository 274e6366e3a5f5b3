"""How this run finds and calls the user's tools."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

DEFAULT_TIMEOUT = 1800


class Settings(Struct, frozen=True, kw_only=True):
    dbt: str = ""
    dataform: str = ""
    manifest: Path | None = None
    timeout: float = DEFAULT_TIMEOUT  # seconds, for each call of a tool
    notify: Callable[[str], None] = lambda message: None
    run_id: str = ""  # shared by the processes of one run, so that a failed parse is not repeated
