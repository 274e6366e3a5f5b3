"""What dbt's own Jinja names read, and what they are while a project is parsed."""

from __future__ import annotations

from jinja2 import nodes

from pytest_selectors.dbt.parse.influence.values import (
    ANY_FIELD,
    ANY_FLAG,
    ANY_VAR,
    ANY_VARIABLE,
    ARGUMENTS_OF_COMMAND,
    CLOCK,
    CONFIG,
    SQL_TEXT,
)

NAMESPACES = ("context", "builtins")  # they hold dbt's other names
EDGES = ("ref", "source", "metric", "function")
#: Those that must be followed if they are passed around.
FUNCTIONS = (*EDGES, "config", "render", "env_var", "var")
RAISES = ("raise_compiler_error", "raise_not_implemented", "raise_database_error")
MUTATORS = frozenset(
    """
    append extend update insert pop popitem remove add discard setdefault clear sort reverse
    difference_update intersection_update symmetric_difference_update next reset
    """.split()
)
#: Those of Python's lists, dicts and strings that are common enough to matter.
METHODS = MUTATORS | set(
    "items keys values copy join split lower upper strip replace format".split()
)

_DATABASE = ("target.database", f"{CONFIG}database")
_SCHEMA = ("target.schema", f"{CONFIG}schema")
_ALIAS = (f"{CONFIG}alias",)
_RELATION = (*_DATABASE, *_SCHEMA, *_ALIAS)
GLOBALS: dict[str, tuple[str, ...]] = {
    "target": (ANY_FIELD,),
    "flags": (ANY_FLAG,),
    "invocation_args_dict": (ARGUMENTS_OF_COMMAND, ANY_VAR, "target.name"),
    "run_started_at": (CLOCK,),
    "invocation_id": (CLOCK,),
    "thread_id": (CLOCK,),
    "lipsum": (CLOCK,),
    "dbt_metadata_envs": (ANY_VARIABLE,),
    "database": _DATABASE,
    "schema": _SCHEMA,
    "this": _RELATION,
    "model": (*_RELATION, f"{CONFIG}*", SQL_TEXT),
    "sql": (SQL_TEXT,),
    "pre_hooks": (f"{CONFIG}pre-hook",),
    "post_hooks": (f"{CONFIG}post-hook",),
    "should_full_refresh": ("flags.FULL_REFRESH",),
    "should_store_failures": ("flags.STORE_FAILURES",),
    "generate_schema_name": _SCHEMA,
    "generate_schema_name_for_env": ("target.name", "target.schema"),
    "generate_database_name": _DATABASE,
}
#: Attributes that read something whatever they are of, as it may be a relation, node or date.
ATTRIBUTES: dict[str, tuple[str, ...]] = {
    "database": _DATABASE,
    "schema": _SCHEMA,
    **dict.fromkeys(("now", "utcnow", "today"), (CLOCK,)),
    **dict.fromkeys(("raw_code", "raw_sql", "checksum"), (SQL_TEXT,)),
}
_OF_FILE = ("name", "unique_id", "fqn", "path", "original_file_path", "package_name", "language")
#: Attributes of dbt's own names that read less than the whole does.
FIELDS: dict[tuple[str, str], tuple[str, ...]] = {
    **{("this", field): _ALIAS for field in ("name", "identifier", "table")},
    **{("model", field): () for field in (*_OF_FILE, "resource_type", "version")},
    ("model", "alias"): _ALIAS,
    ("model", "config"): (f"{CONFIG}*",),
    ("adapter", "type"): ("target.type",),
    ("adapter", "config"): (ANY_FIELD, ANY_FLAG, ANY_VAR),
}
#: A template with none of these words, and no macro's or package's name, reads no value.
READING_WORDS = frozenset(
    {*GLOBALS, *ATTRIBUTES, *NAMESPACES, "env_var", "var", "adapter", "random"}
)


def callee_name(callee: nodes.Node) -> str:
    """The last name in what is called, as in `name()` and `package.name()`."""
    match callee:
        case nodes.Name(name=name) | nodes.Getattr(attr=name):
            return name
        case nodes.Getitem(arg=nodes.Const(value=str(name))):
            return name
    return ""


def literal(node: nodes.Node | None) -> str | None:
    """The string that an expression is, if it needs no rendering."""
    if isinstance(node, nodes.Const) and isinstance(node.value, str):
        return node.value
    return None
