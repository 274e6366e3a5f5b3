"""What is kept of a parse."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from pytest_selectors.dbt.manifest import Manifest

MARKER = "selectors_placeholder"  # stands in for a value that is not known here
SET_TARGET = "Set `target` in the spec, or give --target."
FULL_REFRESH = "--full-refresh"


class Target(Struct, frozen=True):
    """What Jinja sees as `target`, without credentials."""

    fields: dict[str, Any]
    unknown: dict[str, str]  # fields that hold a placeholder, and how to give them a value
    caveat: str = ""
    unset: tuple[str, ...] = ()  # variables that the profile needs, and so every real run has


class Parsed(Struct):
    manifest: Manifest
    fingerprint: str
    target: Target
    # Config keys that depend on a placeholder, or FULL_REFRESH if the graph does, with the cause.
    uncertain: dict[str, str] = {}
