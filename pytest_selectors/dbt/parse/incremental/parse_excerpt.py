"""Parses excerpts. Each is a project of its own, whose graph is shared like any other."""

from __future__ import annotations

from pytest_selectors.dbt.environment.inputs import FileKind
from pytest_selectors.dbt.environment.invoke import ProjectDbt
from pytest_selectors.dbt.parse.incremental import NeedsFullParse
from pytest_selectors.dbt.parse.incremental.excerpt import Excerpt
from pytest_selectors.dbt.parse.influence.files import FileAnalysis
from pytest_selectors.dbt.parse.influence.values import Influence
from pytest_selectors.dbt.parse.pieces import HOOKS, Pieces
from pytest_selectors.dbt.parse.run_parse import ParseOutput, parse
from pytest_selectors.dbt.parse.store import GraphStore
from pytest_selectors.errors import ProjectError
from pytest_selectors.support import cache, process


class ExcerptParser:
    """Two contexts that differ for the whole project may agree on all that an excerpt reads."""

    def __init__(
        self,
        dbt: ProjectDbt,
        store: GraphStore,
        analysis: FileAnalysis,
        influences: dict[str, Influence],
    ) -> None:
        """`influences` are those of today's files."""
        self.dbt = dbt
        self.analysis = analysis
        self.has_run_dbt = False
        self._store = store
        self._influences = influences

    def pieces(self, excerpt: Excerpt) -> Pieces:
        contents, influence = excerpt.contents(), self._influence_on(excerpt)
        by_name = sorted((self.dbt.files.name_of(path), text) for path, text in contents.items())
        revision = cache.digest("excerpt", by_name)
        with cache.filling(self._store.sharing_key(revision, influence)):
            graph = self._store.get(revision, influence)
            if graph is None:
                output = parse_alone(self.dbt, contents)
                self.has_run_dbt = True
                pieces = Pieces.of_output(output, self.dbt.files.packages, with_ties=True)
                graph = pieces.assembled(self._store.dependence(influence).masked)
                self._store.put(revision, graph, influence)
        return Pieces.of_graph(graph)

    def _influence_on(self, excerpt: Excerpt) -> Influence:
        total = Influence()
        for name in sorted(excerpt.real_files() & self._influences.keys()):
            is_root = FileKind.ROOT in self.dbt.files.kinds.get(name, [])
            if is_root and HOOKS not in excerpt.units:
                total.add(self.analysis.of_project_file(name, with_hooks=False))
            else:
                total.add(self._influences[name])
        return total


def parse_alone(dbt: ProjectDbt, contents: dict[str, bytes]) -> ParseOutput:
    """A parse of only these files, which go by their whole paths."""
    activity = f"dbt is parsing what changed in {dbt.config.folder.name}"
    with process.announced(activity, dbt.settings), dbt.session() as session:
        session.move_to_excerpt(contents)
        try:
            return parse(dbt, session)
        except ProjectError as error:
            cause = error.headline.removeprefix("dbt parse failed: ")
            raise NeedsFullParse(f"the changed files do not parse alone ({cause})") from None
