"""Keeps graphs in the cache, each under the files and the values that it depends on."""

from __future__ import annotations

import os
from collections.abc import Collection

from pytest_selectors.dbt.environment.invoke import ProjectDbt
from pytest_selectors.dbt.parse.dependence import (
    ContextValues,
    Dependence,
    dependence_of,
    every_value,
    relation_values,
)
from pytest_selectors.dbt.parse.influence.values import ANY_VARIABLE, Influence, may_be
from pytest_selectors.dbt.parse.pieces import KeptGraph
from pytest_selectors.support import cache


class GraphStore:
    """One context's view of the cache. A *revision* is the digest of one state of the files."""

    def __init__(
        self, dbt: ProjectDbt, values: ContextValues, masks: frozenset[str] | None
    ) -> None:
        """`masks` is as for `dependence_of`."""
        self._dbt = dbt
        self._values = values
        self._masks = masks
        specs = []
        if dbt.config.release.reads_spec_files:
            specs = [os.path.relpath(path, dbt.config.folder) for path in dbt.files.on_disk.specs]
        #: The same for all revisions that one can be worked out from another.
        self.lineage = cache.digest(
            dbt.installation.identity, dbt.files.root_digest, specs, values.setup()
        )

    def dependence(self, influence: Influence) -> Dependence:
        lacks_variable = self._values.lacks_any(influence.required_variables())
        found = dependence_of(influence, self._masks, lacks_variable)
        if self._dbt.config.release.is_known:
            return found
        everything = every_value(influence, self._dbt.files.variables.every)
        return Dependence(found.values | everything, found.masked, found.clock)

    def sharing_key(self, revision: str, influence: Influence) -> str:
        """Covers all that is known to count before dbt has run."""
        dependence = self.dependence(influence)
        values = self._values.digest(dependence.values - {ANY_VARIABLE})
        return cache.digest(self.lineage, revision, sorted(dependence.masked), values)

    def get(self, revision: str, influence: Influence) -> KeptGraph | None:
        """The revision's graph, if this context or one like it has made it."""
        sharing_key = self.sharing_key(revision, influence)
        more = cache.get(cache.digest(sharing_key, "also depends on"), list[str])
        if more is None:
            return None
        place = cache.get(cache.digest(sharing_key, self._values.digest(more)), str)
        return cache.get_in_parts(place, KeptGraph)

    def put(self, revision: str, graph: KeptGraph, influence: Influence) -> None:
        sharing_key = self.sharing_key(revision, influence)
        record = cache.digest(sharing_key, "also depends on")
        more = self._variables_that_count(influence, graph.variables)
        more |= relation_values(influence, graph.alias_sharing)
        more.update(cache.get(record, list[str]) or ())
        place = cache.put_in_parts(graph)
        cache.put(cache.digest(sharing_key, self._values.digest(more)), place)
        cache.put(record, sorted(more))

    def _variables_that_count(self, influence: Influence, read: Collection[str] | None) -> set[str]:
        """Those that only a parse can name: with computed names, or unforeseen."""
        names = {f"env.{name}" for name in read or ()}
        if ANY_VARIABLE not in self.dependence(influence).values:
            return {name for name in names if not may_be(name, influence.seen)}
        if read is None or self._dbt.computes_unreported_variables:
            return {ANY_VARIABLE}
        return names
