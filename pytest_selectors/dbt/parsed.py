"""What is kept of a parse."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from pytest_selectors.dbt.manifest import Manifest

MARKER = "selectors_placeholder"  # what dbt is given for a placeholder
SET_TARGET = "Set `target` in the spec, or give --target."
TARGET_NAMES = ("name", "target_name")  # the fields of `target` that hold its name
#: What Jinja sees under `flags` that is off in a parse, with the switch that turns it on.
SWITCHES = {
    "FULL_REFRESH": "--full-refresh",
    "EMPTY": "--empty",
    "STORE_FAILURES": "--store-failures",
    "FAIL_FAST": "--fail-fast",
}


class ProfileTarget(Struct, frozen=True):
    """What Jinja sees as `target`, without credentials."""

    fields: dict[str, Any]
    placeholders: dict[str, str]  # the fields that hold one, and how to give them a value
    caveat: str = ""
    unset: tuple[str, ...] = ()  # variables that the profile needs, and so every real run has
    digests: dict[str, str] = {}  # of the values of the profile's other fields
    is_stand_in: bool = False  # no profile was found
    has_only_fields: bool = False  # any other field is a placeholder
    reads: dict[str, list[str]] = {}  # variables by the field that reads them, or "*" for all
    has_one_type: bool = True  # whether all of the profile's targets use one adapter
    is_only_one: bool = False  # whether the profile has no other target
    is_repeatable: bool = True  # false if the profile reads the clock


class Parsed(Struct):
    """A project's graph in one context, and what may not be asked of it."""

    manifest: Manifest
    fingerprint: str
    target: ProfileTarget
    uncertain: dict[str, str] = {}  # config keys that depend on a placeholder, with the cause
    masked: frozenset[str] = frozenset()  # config keys that only the whole manifest has
