"""A dbt project: its graph, and who answers for it."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import PurePath
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pytest_selectors.dbt.engine import hints
from pytest_selectors.dbt.engine.evaluate import SelectionEvaluator
from pytest_selectors.dbt.engine.methods import UNSET, SelectionMethods, lookup
from pytest_selectors.dbt.engine.rule_changes import deciding_rules
from pytest_selectors.dbt.environment.configuration import Configuration
from pytest_selectors.dbt.manifest import REFABLE_KINDS, DbtNode, Document, Manifest, decode
from pytest_selectors.dbt.parse.source import GraphSource
from pytest_selectors.dbt.parsed import Parsed
from pytest_selectors.dbt.releases import Release
from pytest_selectors.dbt.syntax import command_line, verbs
from pytest_selectors.dbt.syntax.build_query import DbtQuery, build_query, listing
from pytest_selectors.dbt.syntax.selectors_file import SelectorsFile, open_selectors
from pytest_selectors.errors import Location, ProjectError, SelectorsError
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context
from pytest_selectors.model.expression import Expression, Term, terms
from pytest_selectors.model.findings import Finding
from pytest_selectors.model.graph import NOTHING, Graph, Ids
from pytest_selectors.model.project import Project, Query
from pytest_selectors.model.selection import Selection
from pytest_selectors.support import cache

if TYPE_CHECKING:  # imported on use, as most warm runs need none of them
    from pytest_selectors.dbt.engine.provenance import Provenance
    from pytest_selectors.dbt.engine.state_methods import StateMethods
    from pytest_selectors.dbt.live.answers import LiveAnswers


class DbtProject(Project):
    """One parse of a dbt project. The engine answers for a tested release, and else dbt does."""

    tool = "dbt"
    listing_verb = "ls"
    has_set_algebra = True
    graph: Graph[DbtNode]

    def __init__(
        self,
        config: Configuration,
        parsed: Parsed,
        source: Callable[[], GraphSource],
        given: bytes | None,
        is_tested: bool,
        caveats: Sequence[str],
    ) -> None:
        """`source` reaches the installed dbt. `given` is the manifest that a spec names, if any."""
        manifest = parsed.manifest
        self.name = manifest.metadata.project_name or config.folder.name
        self.folder = config.folder
        self.release = config.release.version
        self.target = parsed.target.fields.get("name")
        self.fingerprint = parsed.fingerprint
        self.graph = Graph(manifest.nodes, manifest.disabled)
        self.caveats = caveats
        if not is_tested:
            self.answered_by = "dbt ls"
        self._is_tested = is_tested
        self._config = config
        self._parsed = parsed
        self._source = source
        self._given = given
        self._methods = self._methods_over(self.graph, manifest)
        self._evaluator = SelectionEvaluator(self.graph, config.release, self._search)
        self._variants: dict[str, DbtProject] = {}

    # Reading a selection

    def query(self, selection: Selection, context: Context) -> Query:
        invocation = listing(selection)
        selectors = self._selectors
        return build_query(invocation, selection.definition, context.state, selectors, self._config)

    def command_query(self, command: Command, context: Context) -> Query:
        invocation = command_line.read(command)
        return build_query(invocation, None, context.state, self._selectors, self._config)

    def selectors(self) -> dict[str, Location]:
        return {name: selector.at for name, selector in self._selectors.named.items()}

    def manifest_json(self) -> bytes:
        return self._given or self._source().manifest_json()

    # The engine's answers

    def evaluate(self, query: Query) -> Ids:
        return self._evaluator.select(query)

    def matches(self, term: Term, query: Query) -> Ids:
        return self._evaluator.matches(term, query)

    def reach(self, term: Term, query: Query) -> Ids:
        return self._evaluator.reach(term, query)

    def takes(self, expression: Expression, query: Query) -> Ids:
        return self._evaluator.takes(expression, query)

    def _search(self, term: Term, query: Query) -> Ids:
        if term.needs_state:
            found: Iterable[str] | None = query.given.get(term.qualified)
            if found is None:
                found = self._state.matches(term, query)
            return self._methods.searchable(self.graph.nodes.keys() & found)
        cause = self._parsed.uncertain.get(_config_key(term.method))
        if cause:
            raise SelectorsError(f"{term.criterion} depends on {cause}", term.at)
        return self._methods_for(term.method).search(term)

    def _methods_for(self, method: str) -> SelectionMethods:
        is_masked = _config_key(method) in self._parsed.masked
        return self._unmasked_methods if is_masked else self._methods

    # The verdict

    def asks_tool(self, query: Query) -> bool:
        if not self._is_tested:
            return True
        return any(self._state.needs_dbt(term, query) for term in query.state_terms)

    def select(self, query: Query) -> Ids:
        if not self.asks_tool(query):
            return self.evaluate(query)
        listed = self._live.listed(query)
        strangers = listed - self.graph.nodes.keys()
        if strangers:
            raise SelectorsError(f"dbt lists {min(strangers)}, which its manifest lacks")
        return self._evaluator.from_listing(listed, query)

    def is_dead(self, term: Term, query: Query) -> bool:
        if term.inner:
            return False  # its own terms are looked at
        if self._is_tested:
            return not self.matches(term, query)
        return self._live.is_dead(term, query)

    def disagreement(self, query: Query) -> tuple[Ids, Ids]:
        kinds = query.kinds & verbs.listable_kinds(self._config.release)
        if self.asks_tool(query) or not kinds:
            return NOTHING, NOTHING
        ours = self.evaluate(replace(query, verb="ls", kinds=kinds))
        theirs = self._live.listed(query)
        return ours - theirs, theirs - ours

    def prefetch(
        self, queries: Sequence[Query], terms_of: Sequence[Query], verify: bool = False
    ) -> None:
        if not self._is_tested:
            self._live.prefetch(queries, terms_of)
        elif verify:
            self._live.prefetch(queries, [])

    def baseline(self, query: Query) -> str | None:
        paths = set()
        for term in query.state_terms:
            paths.update(self._state.artifacts(term, query))
        digests = sorted(self._state.fingerprint(path) for path in paths)
        if len(digests) > 1:
            return cache.digest(digests)
        return digests[0] if digests else None

    # Explaining

    def traps(self, query: Query | None = None) -> list[Finding]:
        if not query:
            return list(self._selectors.traps)
        found = [*query.traps, *hints.ambiguous_names(query.expression, self._methods)]
        if not query.state_terms:
            found += hints.cancelled_items(query.expression, partial(self.takes, query=query))
        return found

    def why_dead(self, term: Term, query: Query | None = None) -> str:
        beside = [other for other, _ in terms(query.expression)] if query else []
        return hints.why_dead(term, beside, self._methods_for(term.method), self._disabled_methods)

    def why_test_left_out(self, term: Term, query: Query) -> str:
        return f"indirect selection is {term.indirect or query.indirect}, so {term} leaves it out"

    def is_own(self, id: str) -> bool:
        return self.graph.nodes[id].package == self.name

    def file_of(self, id: str) -> Location:
        node = self.graph.nodes.get(id) or self.graph.absent[id]
        is_own = node.package == self.name
        home = self.folder if is_own else self._config.packages_folder / node.package
        return Location(str(home / node.file))

    def successor(self, old_id: str) -> str | None:
        """A model that gains versions lives on as the latest, which is what a plain `ref` reads."""
        key = _without_package(old_id)
        return self._by_identity.get(key) or self._by_identity.get(re.sub(r"\.v[^.]+$", "", key))

    @cached_property
    def _by_identity(self) -> dict[str, str]:
        found = {}
        for node in (*self.graph.absent.values(), *self.graph.nodes.values()):
            found[_without_package(node.id)] = node.id
            if node.version and node.version == node.latest_version:
                found[f"{node.kind}.{node.name}"] = node.id
        return found

    def hidden_file(self, old_id: str, hidden_files: Sequence[str]) -> str | None:
        kind, _, name = _without_package(old_id).partition(".")
        stems = name, name.replace(".v", "_v")
        for file in hidden_files if kind in (*REFABLE_KINDS, "test") else ():
            if PurePath(file).stem in stems and not file.endswith((".yml", ".yaml", ".md")):
                return file
        return None

    def rebuilt_in_full(self, query: Query, ids: Ids) -> tuple[Ids, Ids]:
        """A model's own `full_refresh` outranks the flag, both ways."""
        sure, possible = set(), set()
        for id in ids & self.graph.incremental if query.verb in ("run", "build") else ():
            own = self.setting(id, "config.full_refresh")
            is_rebuilt = query.full_refresh if own is None else own != "false"
            if "full_refresh" in self._parsed.uncertain and (own is not None or self.is_own(id)):
                is_rebuilt = None
            if is_rebuilt:
                sure.add(id)
            if is_rebuilt is not False:
                possible.add(id)
        return frozenset(sure), frozenset(possible)

    def sources_with_thresholds(self) -> Ids:
        sources = self.graph.of_kinds(["source"])
        return frozenset(id for id in sources if self.graph.nodes[id].has_freshness)

    def spellings(self, method: str) -> Iterable[str]:
        return self._methods_for(method).spellings(method)

    def setting(self, id: str, method: str) -> str | None:
        methods = self._methods_for(method)
        config = methods.indexes.configs[methods.graph.nodes[id].config]
        value = lookup(config, method.split(".")[1:])
        if value is UNSET or value is None:
            return None
        return str(value).lower() if isinstance(value, bool) else str(value)

    def origin(self, id: str, key: str, value: str) -> Location | None:
        return self._provenance.find(self.graph.nodes[id], key, value)

    # Comparing releases

    def rules_that_differ(self, other: Project, query: Query, id: str) -> list[str]:
        """Why one of the two projects selects the node for this one's query, and the other not."""
        if not isinstance(other, DbtProject) or not isinstance(query, DbtQuery):
            return []
        if id not in self.graph.nodes or id not in other.graph.nodes:
            return []  # the graphs differ, not the rules
        try:
            is_selected = id in self.select(query)
            if is_selected == (id in other.select(other._read_again(query))):
                return []
        except SelectorsError:
            return []
        ours, theirs = self._config.release, other._config.release
        found = deciding_rules(ours, theirs, is_selected, partial(self._selects, id, query))
        found += deciding_rules(theirs, ours, not is_selected, partial(other._selects, id, query))
        return sorted(set(found))

    def _selects(self, id: str, query: DbtQuery, release: Release) -> bool | None:
        """Whether the engine takes the node under other rules, or None if it refuses."""
        rules = repr(release.flags())
        if rules not in self._variants:
            config = copy.copy(self._config)
            config.release = release
            vars(config).pop("renderer", None)  # it was made under the other rules
            parsed, source, given = self._parsed, self._source, self._given
            self._variants[rules] = DbtProject(config, parsed, source, given, True, ())
        variant = self._variants[rules]
        try:
            return id in variant.evaluate(variant._read_again(query))
        except SelectorsError:
            return None

    def _read_again(self, query: DbtQuery) -> Query:
        """Another project's query, as this one's release reads it."""
        invocation, definition = query.invocation, query.written_definition
        own = build_query(invocation, definition, query.state, self._selectors, self._config)
        return replace(own, given=query.given)

    # Parts that are made on first use

    def _methods_over(self, graph: Graph[DbtNode], manifest: Manifest) -> SelectionMethods:
        folder = self.folder if self._config.has_project else None
        return SelectionMethods(graph, manifest, self._config.release, folder)

    @cached_property
    def _disabled_methods(self) -> SelectionMethods:
        return self._methods_over(Graph(self.graph.absent.values()), self._parsed.manifest)

    @cached_property
    def _unmasked_methods(self) -> SelectionMethods:
        manifest = self._source().unmasked()
        return self._methods_over(Graph(manifest.nodes, manifest.disabled), manifest)

    @cached_property
    def _selectors(self) -> SelectorsFile:
        try:
            return open_selectors(self._config, self._parsed.target)
        except SelectorsError as error:  # dbt refuses every command while the file is faulty
            raise ProjectError(error.message, error.at) from None

    @cached_property
    def _provenance(self) -> Provenance:
        from pytest_selectors.dbt.engine.provenance import Provenance

        return Provenance(self.folder, self._config.packages_folder, self.name)

    @cached_property
    def _state(self) -> StateMethods:
        from pytest_selectors.dbt.engine.state_methods import StateMethods

        packages = {*self._methods.indexes.by_package, self.name}
        key = self.fingerprint if self._given else self._source().inputs_key
        metadata = self._parsed.manifest.metadata
        return StateMethods(self._config, metadata, packages, key, self._document)

    def _document(self) -> Document:
        return decode(self._given or self._source().nodes_json(), Document, "manifest.json")

    @cached_property
    def _live(self) -> LiveAnswers:
        from pytest_selectors.dbt.live.answers import LiveAnswers, graph_key
        from pytest_selectors.dbt.live.questions import QuestionWriter

        source = self._source()
        of_inputs = source.inputs_key
        # For a tested release, dbt is asked to check on us, so the key must not rest on our graph.
        of_graph = of_inputs if self._is_tested else graph_key(source)
        writer = QuestionWriter(
            source.dbt.config.release,
            self.graph,
            self._evaluator,
            self._state,
            self._selectors,
            of_graph,
            of_inputs,
        )
        return LiveAnswers(source, writer)


def _without_package(id: str) -> str:
    kind, _, rest = id.partition(".")
    return f"{kind}.{rest.partition('.')[2]}"


def _config_key(method: str) -> str:
    """The config that a method such as `config.meta.owner` looks at. Empty for any other."""
    name, _, keys = method.partition(".")
    return keys.partition(".")[0] if name == "config" else ""
