"""Which of a context's values a graph is kept under. Contexts that agree on those share it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from pytest_selectors.dbt.environment.configuration import Configuration
from pytest_selectors.dbt.environment.render import has_jinja
from pytest_selectors.dbt.environment.secrets import is_secret_name
from pytest_selectors.dbt.parse.influence.values import (
    ANY_FIELD,
    ANY_VAR,
    ANY_VARIABLE,
    CLOCK,
    CONFIG,
    FREE_TEXT,
    IS_SET,
    SQL_TEXT,
    Influence,
    Reads,
)
from pytest_selectors.dbt.parse.pieces import AliasSharing
from pytest_selectors.dbt.parsed import MARKER, ProfileTarget
from pytest_selectors.errors import Location
from pytest_selectors.model.placeholder import without_placeholders
from pytest_selectors.support import cache

# Those of dbt's own variables that can change what a parse gives, besides target and profile.
_PARSER_VARIABLES = re.compile(
    r"DBT_(ENGINE_)?(.*PARSER|.*SEED_SIZE.*|WARN_ERROR.*|VERSION_CHECK|PACKAGES_INSTALL_PATH|"
    r"STATE_MODIFIED.*|REQUIRE_.*)"
)
_OWN_VARIABLES = re.compile(r"DBT_(?!ENV_).*")


class Dependence(Struct, frozen=True):
    """What one state of the files makes a graph depend on."""

    values: frozenset[str]
    masked: frozenset[str]  # config keys that are left out, as other values reach them too
    clock: Location | None  # where it reads the clock, if that reaches what is kept


def dependence_of(
    influence: Influence, masks: frozenset[str] | None, lacks_variable: bool
) -> Dependence:
    """`masks` holds the keys that may be left out. With None, not even the clock's may.

    `lacks_variable` says that one which is read with no default is not set.
    """
    shaping = influence.traced(influence.graph)
    kept: Reads = {}
    masked = set()
    for key, reads in influence.configs.items():
        traced = influence.traced(reads)
        if masks is not None and (CLOCK in traced or (traced and key in masks)):
            masked.add(key)
        if key not in masked:
            shaping |= traced
        elif key not in FREE_TEXT:
            kept |= traced  # dbt may refuse another value
    # Two nodes with one alias may be refused.
    kept |= influence.traced(influence.guards | influence.feeds.get(f"{CONFIG}alias", {}))
    if lacks_variable:
        kept |= influence.traced(influence.guards_if_unset)
    values = {*shaping, *kept} - {CLOCK, SQL_TEXT}
    return Dependence(frozenset(values), frozenset(masked), shaping.get(CLOCK))


def relation_values(influence: Influence, sharing: AliasSharing) -> set[str]:
    """Those that decide whether two nodes with one alias are the same table."""
    if sharing is AliasSharing.NONE:
        return set()
    if sharing is AliasSharing.IN_CUSTOM_SCHEMAS and "schema" not in influence.configs:
        return set(influence.traced(influence.merges_names))
    parts = [f"{CONFIG}database", f"{CONFIG}schema"]
    return set(influence.traced(dict.fromkeys(parts, Location(""))))


def every_value(influence: Influence, variables: Iterable[str]) -> set[str]:
    """All that can make any difference to the whole manifest. `variables` are named in files."""
    return {*influence.seen, *(f"env.{name}" for name in variables), ANY_FIELD, ANY_VAR}


class ContextValues:
    """What each value is in one context, as dbt is given it."""

    def __init__(self, config: Configuration, target: ProfileTarget) -> None:
        self._config = config
        self._target = target
        self._env = config.env | dict.fromkeys(config.env_placeholders, MARKER)

    def digest(self, names: Iterable[str]) -> str:
        values = [(name, self._value(name)) for name in sorted(names)]
        return cache.digest(
            without_placeholders(json.dumps(values, default=repr, ensure_ascii=False), MARKER)
        )

    def lacks_any(self, variables: set[str]) -> bool:
        return not variables <= self._env.keys()

    def setup(self) -> str:
        """Covers what counts in every parse, whatever the project's Jinja reads."""
        config = self._config
        counts = _PARSER_VARIABLES if config.release.is_known else _OWN_VARIABLES
        flags = config.profiles_file.get("config")
        vars = repr(config.context.vars)
        return cache.digest(
            self.digest(["target.type"]),
            repr(self._variables(counts)),
            repr(flags.plain() if flags else None),
            config.user_settings_text,
            vars if has_jinja(vars) else None,
        )

    def _value(self, name: str) -> Any:
        if name.startswith(IS_SET):
            value = self._value(name.removeprefix(IS_SET))
            return value if name.endswith("*") else value is not None
        if name == ANY_VARIABLE:
            return sorted(item for item in self._env.items() if cache.is_stable(item[0]))
        kind, _, key = name.partition(".")
        vars = self._config.context.vars
        if name == ANY_VAR:
            return repr(sorted(vars.items()))
        if kind == "var":
            return repr(vars[key]) if key in vars else None
        if kind == "env":
            return self._env.get(key)
        if kind == "target":
            return self._field(key)
        if kind == "flags":
            return self._variables(re.compile(f"DBT_(ENGINE_)?{key.replace('*', '.*')}", re.I))
        return None

    def _field(self, key: str) -> Any:
        target = self._target
        if key in target.fields:
            return target.fields[key]
        # The adapter may work it out from any other. It shows no credential to Jinja.
        others = {
            field: value
            for field, value in target.digests.items()
            if not is_secret_name(field) or field == key
        }
        return [sorted(others.items()), sorted(target.fields.items()), sorted(target.placeholders)]

    def _variables(self, pattern: re.Pattern[str]) -> list[tuple[str, str]]:
        return sorted(item for item in self._config.env.items() if pattern.fullmatch(item[0]))
