"""A project's graph in one context, by the cheapest route that gives that of a full parse."""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from pytest_selectors.dbt.environment.inputs import NamedVariables
from pytest_selectors.dbt.environment.invoke import ProjectDbt
from pytest_selectors.dbt.environment.profile import as_far_as_known, describe_target
from pytest_selectors.dbt.manifest import Manifest
from pytest_selectors.dbt.parse.dependence import ContextValues, every_value
from pytest_selectors.dbt.parse.history import History
from pytest_selectors.dbt.parse.host_variables import HostVariables
from pytest_selectors.dbt.parse.incremental import NeedsFullParse
from pytest_selectors.dbt.parse.influence.values import (
    ANY_VARIABLE,
    CLOCK,
    FREE_TEXT,
    Influence,
    may_be,
)
from pytest_selectors.dbt.parse.pieces import KeptGraph, Pieces
from pytest_selectors.dbt.parse.placeholders import Placeholders
from pytest_selectors.dbt.parse.run_parse import ParseOutput, parse_project
from pytest_selectors.dbt.parse.store import GraphStore
from pytest_selectors.dbt.parsed import Parsed
from pytest_selectors.dbt.syntax.selectors_file import open_selectors
from pytest_selectors.errors import Location, ProjectError
from pytest_selectors.support import cache
from pytest_selectors.support.files import FilesChanged

if TYPE_CHECKING:  # it needs Jinja, which a run with nothing changed does not import
    from pytest_selectors.dbt.parse.influence.files import FileAnalysis


class _WholeManifest(Struct):
    """A full parse as the cache holds it."""

    output: ParseOutput
    selectors: str  # covers selectors.yml, which a manifest repeats


class GraphSource:
    """Gives the graph, and on demand the whole manifest, which always takes a full parse."""

    def __init__(self, dbt: ProjectDbt) -> None:
        self.dbt = dbt
        self.target = describe_target(dbt.config, dbt.installation.adapters)
        self.known_target = as_far_as_known(self.target, dbt.config)
        self._values = ContextValues(dbt.config, self.target)
        masks = FREE_TEXT if dbt.config.release.is_known else frozenset()
        self._store = GraphStore(dbt, self._values, masks)
        self._history = History(cache.digest(self._store.lineage, self._adapters))
        self._influence = self._history.influence(dbt.files.digest) or self._analyse()
        self._parsed: Parsed | None = None
        self._whole: _WholeManifest | None = None
        self._has_run_dbt = False
        self._profile_key = cache.digest(dbt.installation.identity, dbt.config.profiles_text)
        values = every_value(self._influence, dbt.files.variables.every)
        #: Covers the files, and every value of this context that they could read.
        self.values_key = cache.digest(
            self._store.lineage, dbt.files.digest, self._values.digest(values)
        )

    def parsed(self) -> Parsed:
        if self._parsed:
            return self._parsed
        self._prove(variables_read=())  # as a refusal then costs no parse
        graph = self._graph(self._store)
        if self.dbt.config.profiles_text and not cache.get(self._profile_key, bool):
            self._check_profile()
        variables = graph.variables
        is_keyed = ANY_VARIABLE in self._store.dependence(self._influence).values
        if not is_keyed or self.dbt.computes_unreported_variables:
            variables = None
        uncertain = self._prove(variables)
        target = self.known_target
        fingerprint = cache.digest(graph.digest, self.dbt.files.digest, target.fields.get("name"))
        self._parsed = Parsed(graph.manifest, fingerprint, target, uncertain, graph.masked)
        return self._parsed

    def variables_to_fill(self) -> set[str]:
        """Those that the project needs and that are not set, where a placeholder can serve."""
        config = self.dbt.config
        lacking = self._influence.required_variables() - {
            "*",
            *config.env,
            *config.env_placeholders,
        }
        if config.context.job:
            return lacking.difference(config.context.job.unset)
        # Here it is known to be unset, and dbt may not come to read it.
        in_nodes = self._influence.traced(self._influence.in_nodes())
        return {name for name in lacking if not may_be(f"env.{name}", in_nodes)}

    def _prove(self, variables_read: Collection[str] | None) -> dict[str, str]:
        """Causes by the config keys that are not known. Raises where the graph itself is not."""
        config, target, influence = self.dbt.config, self.known_target, self._influence
        uncertain = Placeholders(config, target, variables_read).prove(influence)
        of_host = HostVariables(config, self.dbt.files, target, variables_read or ())
        return of_host.prove(influence) | uncertain

    def unmasked(self) -> Manifest:
        """The graph with the configs that `parsed` leaves out."""
        return self._graph(GraphStore(self.dbt, self._values, masks=None)).manifest

    @cached_property
    def inputs_key(self) -> str:
        """Covers every input of a full parse, and is new each time if no key could."""
        if self._reads_clock or _has_foreign_nodes(self.parsed().manifest):
            return os.urandom(32).hex()
        return self.values_key

    @property
    def caveat(self) -> str:
        """Why every run needs a parse, if it does."""
        if at := self._store.dependence(self._influence).clock:
            return f"never cached, as {self._in_project(at)} reads the clock"
        if _has_foreign_nodes(self.parsed().manifest):
            return "never cached, as it has nodes from other projects"
        return ""

    def nodes_json(self) -> bytes:
        """The whole manifest for comparing states, though its selectors may be out of date."""
        whole = self._kept_whole() or self._parse_whole("a state: term compares all of a node")
        return whole.output.manifest_json

    def manifest_json(self) -> bytes:
        """The whole manifest as dbt would write it now."""
        whole = self._kept_whole()
        if not whole or whole.selectors != self._selectors_key:
            whole = self._parse_whole("an orchestrator reads the whole manifest")
        return whole.output.manifest_json

    def _analyse(self) -> Influence:
        files = self.dbt.files
        with cache.filling(self._store.lineage):
            if found := self._history.influence(files.digest):
                return found
            known, others = self._history.still_known(files)
            return self._history.add(files, known | self._analysis.of_files(others))

    @property
    def _adapters(self) -> tuple[str, ...]:
        """The target's own adapter and those that it builds on are among the installed ones."""
        installed = self.dbt.installation.adapters
        is_known = (
            self.dbt.config.release.is_known and self.known_target.fields.get("type") in installed
        )
        return installed if is_known else ()

    @cached_property
    def _analysis(self) -> FileAnalysis:
        from pytest_selectors.dbt.parse.influence.files import FileAnalysis

        return FileAnalysis(self.dbt.files, self.dbt.config.context.vars, self._adapters)

    def _graph(self, store: GraphStore) -> KeptGraph:
        revision, influence = self.dbt.files.digest, self._influence
        if found := store.get(revision, influence):
            return found
        with cache.filling(store.sharing_key(revision, influence)):
            if found := store.get(revision, influence):  # another context may have made it
                return found
            graph = self._make(store)
            if not store.dependence(influence).clock and not _has_foreign_nodes(graph.manifest):
                store.put(revision, graph, influence)
            return graph

    def _make(self, store: GraphStore) -> KeptGraph:
        dependence = store.dependence(self._influence)
        whole = self._kept_whole()
        if not whole and dependence.clock:
            whole = self._parse_whole(f"{self._in_project(dependence.clock)} reads the clock")
        if not whole:
            try:
                return self._by_shortcut(store)
            except NeedsFullParse as need:
                whole = self._parse_whole(str(need))
        with_ties = self.dbt.config.release.is_known
        pieces = Pieces.of_output(whole.output, self.dbt.files.packages, with_ties)
        graph = pieces.assembled(dependence.masked)
        self._keep_whole(graph.manifest)
        return graph

    def _by_shortcut(self, store: GraphStore) -> KeptGraph:
        from pytest_selectors.dbt.parse.incremental.shortcut import Shortcut

        self._raise_known_failure()
        shortcut = Shortcut(self.dbt, store, self._history, self._influence)
        graph = shortcut.graph(self._analysis)
        changed = shortcut.changes.files or ["a file that dbt does not read"]
        more = f" and {len(changed) - 1} more" if changed[1:] else ""
        if shortcut.changes.are_inert:
            self._tell(f"no parse, as the graph cannot see what changed in {changed[0]}{more}")
        elif shortcut.has_run_dbt:
            self._accept_profile()
            self._tell(f"dbt parsed an excerpt, as {changed[0]}{more} changed")
        return graph

    def _check_profile(self) -> None:
        """A graph outlasts an edit to the profile, which dbt may refuse all the same."""
        from pytest_selectors.dbt.parse.incremental.shortcut import try_profile

        with cache.filling(self._profile_key):
            if self._has_run_dbt or cache.get(self._profile_key, bool):
                return
            reason = "it has not yet read this profiles.yml"
            try:
                self._raise_known_failure()
                try_profile(self.dbt)
            except NeedsFullParse:
                self._parse_whole(reason)
            else:
                self._accept_profile()
                self._tell(f"dbt parsed an excerpt, as {reason}")

    def _accept_profile(self) -> None:
        self._has_run_dbt = True
        cache.put(self._profile_key, True)

    def _kept_whole(self) -> _WholeManifest | None:
        self._whole = self._whole or cache.get(self.values_key, _WholeManifest)
        return self._whole

    def _keep_whole(self, manifest: Manifest) -> None:
        if not self._reads_clock and not _has_foreign_nodes(manifest):
            self._history.keep_manifest(self.dbt.files.digest, self.values_key, self._whole)

    def _parse_whole(self, reason: str) -> _WholeManifest:
        # dbt reads this file too, and has no limits. Its faults are named sooner here.
        open_selectors(self.dbt.config, self.target)
        self._tell(f"dbt parsed the whole project, as {reason}")
        self._whole = _WholeManifest(self._parse_or_fail_once(), self._selectors_key)
        self._accept_profile()
        if self._parsed:
            self._keep_whole(self._parsed.manifest)
        return self._whole

    def _parse_or_fail_once(self) -> ParseOutput:
        self._raise_known_failure()
        try:
            return parse_project(self.dbt)
        except FilesChanged:
            raise
        except ProjectError as error:
            if self.dbt.settings.run_id:
                cache.put(self._failure_key(), str(error))
            raise

    def _raise_known_failure(self) -> None:
        """The processes of one run do not each repeat a parse that fails."""
        failure = cache.get(self._failure_key(), str)
        if failure:
            raise ProjectError(failure)

    def _failure_key(self) -> str:
        context, run_id = repr(self.dbt.config.context), self.dbt.settings.run_id
        return cache.digest("failure", self.values_key, context, run_id)

    def _tell(self, route: str) -> None:
        if self.dbt.settings.verbose:
            self.dbt.settings.notify(f"{self.dbt.config.folder.name}: {route}")

    @property
    def _reads_clock(self) -> bool:
        """Whether that reaches any part of a node."""
        return CLOCK in self._influence.traced(self._influence.in_nodes())

    @cached_property
    def _selectors_key(self) -> str:
        text = self.dbt.config.selectors_text
        named = NamedVariables()
        named.add(text, is_root_file=True)
        names = [ANY_VARIABLE] if named.is_any_computed else [f"env.{n}" for n in named.every]
        return cache.digest(text, self._values.digest(names))

    def _in_project(self, at: Location) -> Location:
        return Location(str(self.dbt.config.folder / at.file), at.line)


def _has_foreign_nodes(manifest: Manifest) -> bool:
    """Those come from a plugin, whose inputs are not among the files."""
    return not all(node.file for node in manifest.nodes)
