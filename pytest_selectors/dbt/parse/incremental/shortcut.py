"""Finds an earlier graph to build on, and the cheapest exact way from it to today's."""

from __future__ import annotations

from typing import Any

from pytest_selectors.dbt.environment.configuration import Configuration
from pytest_selectors.dbt.environment.invoke import ProjectDbt
from pytest_selectors.dbt.parse.history import History, Revision
from pytest_selectors.dbt.parse.incremental import NeedsFullParse
from pytest_selectors.dbt.parse.incremental.changes import Changes
from pytest_selectors.dbt.parse.incremental.entries import dumped
from pytest_selectors.dbt.parse.incremental.parse_excerpt import ExcerptParser, parse_alone
from pytest_selectors.dbt.parse.incremental.update import updated
from pytest_selectors.dbt.parse.influence.files import FileAnalysis
from pytest_selectors.dbt.parse.influence.values import SQL_TEXT, Influence, may_be
from pytest_selectors.dbt.parse.pieces import KeptGraph, Pieces
from pytest_selectors.dbt.parse.store import GraphStore

MAX_VALUES_NAMED = 5
# Warnings that no parse gives, so that it cannot matter whether they are errors.
_LATER_WARNINGS = frozenset(
    {"NoNodesForSelectionCriteria", "NoNodesSelected", "NothingToDo", "LogTestResult"}
)


class Shortcut:
    """For one context. Making one raises NeedsFullParse if there is nothing to build on."""

    def __init__(
        self, dbt: ProjectDbt, store: GraphStore, history: History, influence: Influence
    ) -> None:
        _require_excerpts(dbt.config)
        self.has_run_dbt = False
        self._dbt = dbt
        self._store = store
        self._influence = influence
        self._masked = store.dependence(influence).masked
        self._history = history
        revision, self._graph = self._earlier(store, history)
        self._before = revision
        self.changes = Changes(revision, dbt.files, sees_sql=SQL_TEXT in influence.reaching())

    def graph(self, analysis: FileAnalysis) -> KeptGraph:
        if self.changes.are_inert and self._graph.masked == self._masked:
            return self._graph
        pieces = Pieces.of_graph(self._graph)
        if not self.changes.are_inert:
            today = self._history.revision(self._dbt.files.digest)
            if today is None:
                raise NeedsFullParse("the cache has lost its record of the files")
            entangled = self._readers_of_changed_vars(today)
            parser = ExcerptParser(self._dbt, self._store, analysis, today.influences)
            pieces = updated(parser, pieces, self.changes, self._influence, entangled)
            self.has_run_dbt = parser.has_run_dbt
        return pieces.assembled(self._masked)

    def _readers_of_changed_vars(self, today: Revision) -> set[str]:
        """Jinja can add to a var's list, and the nodes that dbt parses later then see that."""
        influences = [*self._before.influences.items(), *today.influences.items()]
        changed: set[str] = set()
        for _, influence in influences:
            changed.update(name for name in influence.feeds if name.startswith("var."))
        return {name for name, each in influences if any(may_be(v, changed) for v in each.seen)}

    def _earlier(self, store: GraphStore, history: History) -> tuple[Revision, KeptGraph]:
        recent = [digest for digest in history.recent() if digest != self._dbt.files.digest]
        for digest in recent:
            influence = history.influence(digest)
            graph = store.get(digest, influence) if influence else None
            if graph and not graph.masked <= self._masked:
                key = min(graph.masked - self._masked)
                raise NeedsFullParse(f"the last graph left out `{key}`, which no longer varies")
            if graph and (revision := history.revision(digest)):
                return revision, graph
        problem = "the cache has no graph for this dbt, dbt_project.yml and packages"
        values = sorted(store.dependence(self._influence).values)
        if values and recent:  # with no earlier revision, the values are not the cause
            more = ", ..." if values[MAX_VALUES_NAMED:] else ""
            problem += f", and for these values of {', '.join(values[:MAX_VALUES_NAMED])}{more}"
        raise NeedsFullParse(problem)


def try_profile(dbt: ProjectDbt) -> None:
    """Has dbt read the profile for an excerpt with no nodes. Raises NeedsFullParse on a fault."""
    _require_excerpts(dbt.config)
    fields = dbt.config.project_file.fields()
    settings = {key: fields[key].plain() for key in ("name", "profile", "flags") if key in fields}
    parse_alone(dbt, {dbt.files.path("dbt_project.yml"): dumped(settings)})


def _require_excerpts(config: Configuration) -> None:
    if not config.release.is_known:
        raise NeedsFullParse(f"dbt {config.release.version} takes no shortcuts")
    if _fails_on_warnings(config):
        raise NeedsFullParse("warnings are errors, and some concern the whole project")


def _fails_on_warnings(config: Configuration) -> bool:
    if config.flag("warn_error") or config.variable("WARN_ERROR").lower() not in ("", "0", "false"):
        return True
    if config.variable("WARN_ERROR_OPTIONS"):
        return True
    options: Any = config.flag("warn_error_options") or {}
    if not isinstance(options, dict):
        return True
    errors = options.get("error") or options.get("include") or []
    return not isinstance(errors, list) or not _LATER_WARNINGS.issuperset(map(str, errors))
