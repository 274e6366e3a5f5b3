"""The flags of dbt's selecting commands, in every release, and how many values each takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence


def _flags(names: str) -> frozenset[str]:
    return frozenset(f"--{name}" for name in names.split())


ALIASES = {
    "-s": "--select",
    "-m": "--models",
    "--model": "--models",
    "-t": "--target",
    "--resource-types": "--resource-type",
    "--exclude-resource-types": "--exclude-resource-type",
    "--deprecated-state": "--state",
    "-o": "--output",
    "-r": "--record-timing-info",
}
#: Switches that can be joined into one word, as in `-xf`.
SHORT_SWITCHES = {"d": "--debug", "f": "--full-refresh", "q": "--quiet", "x": "--fail-fast"}

#: These choose nodes, and dbt takes them only after the verb.
SELECTING = _flags("select models exclude selector resource-type exclude-resource-type")
#: These decide every selection, so none may hold a placeholder. Others, such as --vars and
#: --state, matter only in some projects or selections, and are judged where they do.
DECIDING = SELECTING | _flags("indirect-selection profile")

_DBT_2_LISTS = _flags("sampled")
_DBT_2_VALUES = _flags("""
    compute format index-dir info-schema-dir invocation-id metadata-dir otel-file-name
    otel-parquet-file-name parent-span-id run-cache-mode static-analysis task-cache-url with-sample
""")
_DBT_2_SWITCHES = _flags("""
    batch-tests check-all classify-with-warehouse-tags export-to-otlp generate-info-schema
    infer-schemas no-parallel partial-load resolve-ambiguous-cols show-sources skip-checks
    skip-private-deps skip-redundant-tests skip-semantic-manifest-validation skip-type-checking
    skip-unreferenced-table-check use-index use-v2-compatible-package-downloads write-catalog
    write-index write-lineage write-metadata
""")
ONLY_IN_DBT_2 = _DBT_2_LISTS | _DBT_2_VALUES | _DBT_2_SWITCHES

#: These take every word up to the next flag.
LISTS = _DBT_2_LISTS | _flags("""
    select models exclude resource-type exclude-resource-type output-keys show
""")
#: These take one value.
VALUES = _DBT_2_VALUES | _flags("""
    selector indirect-selection state target target-path vars profile profiles-dir project-dir
    defer-state deprecated-defer deprecated-favor-state event-time-end event-time-start host limit
    log-file-max-bytes log-format log-format-file log-level log-level-file log-path
    maximum-seed-size-mib output partial-parse-file-path port printer-width record-timing-info
    sample sqlparse threads v2-parser warn-error-options
""")
#: These take none, and may be negated with `--no-`.
SWITCHES = _DBT_2_SWITCHES | _flags("""
    cache-selected-only debug defer deprecated-no-print deprecated-print empty
    enable-legacy-logger export-saved-queries fail-fast favor-state full-refresh hints-enabled
    include-saved-query inject-ephemeral-ctes introspect log-cache-events macro-debugging
    manage-state partial-parse partial-parse-file-diff populate-cache print quiet
    send-anonymous-usage-stats show-all-deprecations show-resource-report single-threaded
    snowflake-projects-otel static-parser store-failures upload-to-artifacts-ingest-api
    use-colors use-colors-file use-experimental-parser use-fast-test-edges use-v2-parser
    version-check warn-error write-json
""")
#: What each flag does that no check can follow.
UNFOLLOWED = {
    "--inline": "compiles a query instead of a selection",
    "--dirty": "selects by what changed since an earlier run",
    "--force-node-selection": "changes which nodes run",
    "--packages-install-path": "changes the project's packages",
}


def is_switch(flag: str) -> bool:
    return flag in SWITCHES or flag.replace("--no-", "--", 1) in SWITCHES


def variable_for(env: Mapping[str, str], flag: str) -> str | None:
    """The value of the variable that stands for a flag."""
    name = flag[2:].replace("-", "_").upper()
    return env.get(f"DBT_ENGINE_{name}") or env.get(f"DBT_{name}")


def glance(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The words that are not flags or their values, and the first word of each flag's last value.

    It refuses nothing, so that it suits a line that has placeholders or that selects no nodes.
    """
    operands, values = [], {}
    words = iter(arguments)
    for word in words:
        written, equals, attached = word.partition("=")
        flag = ALIASES.get(written, written)
        if not word.startswith("-"):
            operands.append(word)
        elif flag in VALUES or flag in LISTS:
            values[flag] = attached if equals else next(words, "")
    return operands, values
