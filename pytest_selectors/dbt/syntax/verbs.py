"""dbt's commands that select, and the resource types that each takes by default."""

from __future__ import annotations

from pytest_selectors.dbt.manifest import REFABLE_KINDS
from pytest_selectors.dbt.releases import Release

#: These skip a node that has no freshness threshold.
FRESHNESS_VERBS = ("source freshness", "freshness")
VERBS = ("ls", "run", "build", "test", "seed", "snapshot", "compile", "clone", *FRESHNESS_VERBS)
_FIXED_KINDS = {
    "run": frozenset({"model"}),
    "seed": frozenset({"seed"}),
    "snapshot": frozenset({"snapshot"}),
    "clone": REFABLE_KINDS,
    "source freshness": frozenset({"source"}),
    "freshness": frozenset({"source", "model"}),
}


def default_kinds(verb: str, release: Release) -> frozenset[str]:
    """What a command takes when nothing names a resource type."""
    if verb == "ls":
        return _listed(release)
    if verb == "build":
        return _built(release)
    if verb == "test":
        return _tests(release)
    if verb == "compile":
        return _created(release) | {"test", "analysis", "operation"}
    return _FIXED_KINDS[verb]


def listable_kinds(release: Release) -> frozenset[str]:
    """The types that --resource-type can name."""
    return _listed(release) | {"analysis"}


def crashing_kinds(verb: str, release: Release) -> frozenset[str]:
    """Those that --resource-type lets into a build, which then has no runner for them."""
    if verb != "build" or release.builds_only_what_runs:
        return frozenset()
    return listable_kinds(release) - _built(release) - {"saved_query"}


def takes_type_flags(verb: str, release: Release) -> bool:
    """Whether the command has --resource-type."""
    if verb == "test":
        return release.test_takes_resource_types and not release.is_2_alpha
    if verb == "compile":
        return release.compile_takes_types_not_clone
    if verb == "clone":
        return not release.compile_takes_types_not_clone
    return verb in ("ls", "build", "freshness")


def _created(release: Release) -> frozenset[str]:
    """The types that become objects in the warehouse."""
    if release.functions:
        return REFABLE_KINDS | {"function"}
    return REFABLE_KINDS


def _tests(release: Release) -> frozenset[str]:
    if release.unit_tests:
        return frozenset({"test", "unit_test"})
    return frozenset({"test"})


def _listed(release: Release) -> frozenset[str]:
    kinds = {*_created(release), *_tests(release), "source", "exposure", "metric", "semantic_model"}
    if release.lists_saved_queries:
        kinds.add("saved_query")
    if release.lists_every_kind:
        kinds.add("analysis")
    if release.checks:
        kinds.add("check")
    return frozenset(kinds)


def _built(release: Release) -> frozenset[str]:
    kinds = {*_created(release), *_tests(release)}
    if release.checks:
        kinds.add("check")
    if not release.builds_only_what_runs:
        if release.builds_saved_queries:
            kinds.add("saved_query")
        if release.builds_exposures:
            kinds.add("exposure")
    return frozenset(kinds)
