"""What the values that Jinja can read are called, and what each of them can reach.

A value's name is `target.FIELD`, `env.NAME`, `var.NAME`, `flags.NAME` or `config.KEY`, with `*`
where it could be any of its kind, or else one of the constants here.
"""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

from pytest_selectors.errors import Location

CLOCK = "the clock"  # and all else that differs on every run
SQL_TEXT = "a node's own text"
COMMAND = "flags.WHICH"
ARGUMENTS_OF_COMMAND = "invocation_args_dict"
IS_SET = "is set: "  # before a variable or var, where only its having a value matters
CONFIG = "config."  # before a key: whatever can reach that part of a node
ANY_VARIABLE, ANY_VAR, ANY_FIELD, ANY_FLAG = "env.*", "var.*", "target.*", "flags.*"
EVERY_NODE = ""  # in place of a file's name, for the macros that dbt calls by itself

# Configs that decide what plain selectors take. Any other matters only to a `config.*` term.
DECISIVE = frozenset({"enabled", "tags", "materialized", "group", "access"})
# Configs that take any text and that no other part of a parse looks at.
FREE_TEXT = frozenset(
    """
    database schema project dataset catalog target_database target_schema pre-hook post-hook meta
    grants labels query_tag snowflake_warehouse sql_header location location_root external_location
    kms_key_name where incremental_predicates
    """.split()
)
_ALSO_SETS = {
    **dict.fromkeys(["project", "catalog", "target_database"], "database"),
    **dict.fromkeys(["dataset", "target_schema"], "schema"),
}

#: Values by name, each with a place where it is read. Files go by their names in the project.
Reads = dict[str, Location]


class Influence(Struct, omit_defaults=True):
    """The values that can reach each part of what a file, or a whole project, parses to."""

    graph: Reads = {}  # nodes, edges and the decisive configs
    configs: dict[str, Reads] = {}  # the other configs, by key
    guards: Reads = {}  # whether the parse succeeds, and what the project's hooks refer to
    guards_if_unset: Reads = {}  # whether it comes to read a variable that has no default
    merges_names: Reads = {}  # whether two custom schemas, or databases, come to be one
    seen: Reads = {}  # all that is read, wherever it goes
    # What else reaches a value: a node's schema or alias, or a var whose list or dict is changed.
    feeds: dict[str, Reads] = {}
    shaped: dict[str, str] = {}  # for each value of `graph`, a file whose nodes it shapes
    calls_unnamed: bool = False  # it picks a macro by a computed name
    has_computed_names: bool = False  # of things that schema files describe

    def add(self, other: Influence) -> None:
        """The first place that is found for a value stays."""
        self.graph = other.graph | self.graph
        self.guards = other.guards | self.guards
        self.guards_if_unset = other.guards_if_unset | self.guards_if_unset
        self.merges_names = other.merges_names | self.merges_names
        self.seen = other.seen | self.seen
        self.shaped = other.shaped | self.shaped
        for key, reads in other.configs.items():
            self.configs[key] = reads | self.configs.get(key, {})
        for name, reads in other.feeds.items():
            self.feeds[name] = reads | self.feeds.get(name, {})
        self.calls_unnamed |= other.calls_unnamed
        self.has_computed_names |= other.has_computed_names

    def required_variables(self) -> set[str]:
        """Those that are read somewhere with no default."""
        prefix = f"{IS_SET}env."
        return {name.removeprefix(prefix) for name in self.guards if name.startswith(prefix)}

    def in_nodes(self) -> Reads:
        """All that can reach the graph or a config."""
        found = self.graph
        for reads in self.configs.values():
            found = reads | found
        return found

    def reaching(self) -> Reads:
        """All that can make any difference to the outcome of a parse."""
        found = self.guards | self.guards_if_unset | self.in_nodes()
        for reads in self.feeds.values():
            found = reads | found
        return found

    def traced(self, reads: Reads) -> Reads:
        """`reads`, with each config and changed var followed back to the values behind it."""
        found, pending = dict(reads), list(reads)
        while pending:
            for name, at in self._behind(pending.pop()).items():
                if name not in found:
                    found[name] = at
                    pending.append(name)
        return {name: at for name, at in found.items() if not name.startswith(CONFIG)}

    def _behind(self, value: str) -> Reads:
        found: Reads = {}
        for key, reads in self.configs.items():
            if may_be(value, [CONFIG + key]):
                found |= reads
        for name, reads in self.feeds.items():
            if may_be(value, [name]):
                found |= reads
        return found


def may_be(value: str, names: Iterable[str]) -> bool:
    """Whether a value can be one of those named, where either side may have a `*`."""
    kind, _, key = value.partition(".")
    for name in names:
        other_kind, _, other_key = name.partition(".")
        if kind == other_kind and (key == other_key or "*" in (key, other_key)):
            return True
    return False


def config_keys(written: str) -> list[str]:
    """The keys of the manifest that a config sets."""
    key = written.lstrip("+").strip()
    if key in ("pre_hook", "post_hook"):
        return [key.replace("_", "-")]
    return [key, _ALSO_SETS[key]] if key in _ALSO_SETS else [key]
