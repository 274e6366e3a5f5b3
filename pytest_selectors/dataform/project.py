"""A Dataform project, and what `dataform run` selects in it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from operator import attrgetter
from pathlib import Path

from pytest_selectors.dataform import command_line
from pytest_selectors.dataform.build_query import is_at_least, run_query, selection_query
from pytest_selectors.dataform.compiled import ActionNode, CompiledGraph
from pytest_selectors.dataform.compiler import DataformCompiler
from pytest_selectors.errors import Location, SelectorsError, did_you_mean
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context
from pytest_selectors.model.expression import Expression, Term, combine, terms
from pytest_selectors.model.graph import NOTHING, Graph, Ids
from pytest_selectors.model.project import Project, Query
from pytest_selectors.model.selection import Selection
from pytest_selectors.support import cache

_FILTERS_OUTPUT_SINCE = (3, 0, 63)


class DataformProject(Project):
    """One compilation of a Dataform project. Selections in it are always evaluated here."""

    tool = "dataform"
    listing_verb = "run"
    has_set_algebra = False
    graph: Graph[ActionNode]

    def __init__(
        self,
        folder: Path,
        compiled: CompiledGraph,
        release: str,
        compiler: Callable[[], DataformCompiler],
        caveats: Sequence[str] = (),
    ) -> None:
        """`compiler` is called only to verify, so a recorded graph needs no CLI."""
        self.name = folder.name
        self.folder = folder
        self.release = release
        self.fingerprint = cache.digest(
            compiled.core_version, compiled.actions, compiled.unselectable
        )
        self.graph = Graph(compiled.actions, compiled.unselectable)
        self.caveats = caveats
        self._compiler = compiler

    def query(self, selection: Selection, context: Context) -> Query:
        return selection_query(selection, self.graph.by_tag)

    def command_query(self, command: Command, context: Context) -> Query:
        return run_query(command_line.read(command), self.release, command.at)

    def evaluate(self, query: Query) -> Ids:
        return self.takes(query.expression, query) - self.graph.idle

    def takes(self, expression: Expression, query: Query) -> Ids:
        if isinstance(expression, Term):
            return self.reach(expression, query)
        return combine(expression.operator, [self.takes(part, query) for part in expression.parts])

    def reach(self, term: Term, query: Query) -> Ids:
        """Dataform adds the dependencies first, and then the dependents of those too."""
        found = self.matches(term, query)
        found = found.union(self.graph.ancestors(found, term.parents))
        return found.union(self.graph.descendants(found, term.children))

    def matches(self, term: Term, query: Query) -> Ids:
        if term.method == "everything":
            return frozenset(self.graph.nodes)
        ids = self._index(term.method).get(term.value, [])
        if term.method in ("action", "name") and len(ids) > 1:
            message = f"{term.value} is ambiguous. Write one of: {', '.join(ids)}"
            raise SelectorsError(message, term.at)
        return frozenset(ids)

    def spellings(self, method: str) -> Iterable[str]:
        return self._index(method)

    def _index(self, method: str) -> dict[str, list[str]]:
        """The ids that each value of a method matches."""
        if method == "tag":
            return self.graph.by_tag
        if method == "type":
            return self._by_type
        return self._by_target if method == "action" else self._by_name

    @cached_property
    def _by_type(self) -> dict[str, list[str]]:
        return self.graph.index(lambda node: [node.type])

    @cached_property
    def _by_target(self) -> dict[str, list[str]]:
        """As --actions takes them: bare or whole, with any prefix and suffix."""
        return self.graph.index(lambda node: {node.target, node.target.rpartition(".")[2]})

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        return self.graph.index(attrgetter("names"))

    def disagreement(self, query: Query) -> tuple[Ids, Ids]:
        if query.verb == "ls":  # a spec's own syntax is not Dataform's
            return NOTHING, NOTHING
        compiler = self._compiler()
        if not is_at_least(compiler.version, _FILTERS_OUTPUT_SINCE):
            message = f"Dataform {compiler.version} cannot be asked: that needs 3.0.63 or later"
            raise SelectorsError(message)
        pruned = compiler.compile(query.arguments)
        theirs = frozenset(node.id for node in pruned.actions if not node.idle)
        ours = self.evaluate(query)
        return ours - theirs, theirs - ours

    def why_dead(self, term: Term, query: Query | None = None) -> str:
        value = term.value
        if term.method == "type":
            return f"The project has no action of the type {value}."
        if "*" in value:
            return "Dataform matches no wildcards, whatever its help says. Use a tag."
        if not value or value != value.strip():
            return (
                "Dataform keeps spaces and empty pieces. Remove the comma, or the space beside it."
            )
        if term.method != "name" and (
            "/" in value or (self.folder / value / "definitions").is_dir()
        ):
            return "Dataform takes it for another value. Put the project's folder before the flags."
        if term.method == "action" and value in self._by_name:
            target = self.graph.nodes[self._by_name[value][0]].target
            return f"--actions takes a bare name, or the whole {target}."
        if term.method != "tag" and not set(value).isdisjoint(":+,"):
            return "Dataform takes tag:NAME, type:TYPE and actions' names here, or use a `command`."
        if term.method != "tag" and any(value in node.names for node in self.graph.absent.values()):
            return f"It {self.graph.why_unknown(value)}"
        listed = {other.value for other, _ in terms(query.expression)} if query else set()
        return did_you_mean(value, self._index(term.method).keys() - listed).strip()

    def label(self, term: Term) -> str:
        words = [term.criterion]
        if term.parents:
            words.append("--include-deps")
        if term.children:
            words.append("--include-dependents")
        return " ".join(words)

    def why_test_left_out(self, term: Term, query: Query) -> str:
        return f"{term.criterion} takes only what it asserts on"

    def successor(self, old_id: str) -> str | None:
        """In another database or dataset, as long as no other action has its name."""
        for name in (old_id.partition(".")[2], old_id.rpartition(".")[2]):
            if len(self._by_name.get(name, ())) == 1:
                return self._by_name[name][0]
        return None

    def rebuilt_in_full(self, query: Query, ids: Ids) -> tuple[Ids, Ids]:
        incremental = ids.intersection(self._by_type.get("incremental", ()))
        rebuilt = frozenset(id for id in incremental if not self.graph.nodes[id].is_protected)
        return (rebuilt, rebuilt) if query.full_refresh else (NOTHING, NOTHING)

    def origin(self, id: str, key: str, value: str) -> Location | None:
        """Only a tag that is plainly written in a .sqlx file can be found."""
        file = self.folder / self.graph.nodes[id].file
        if key != "tags" or file.suffix != ".sqlx" or not file.is_file():
            return None
        text = file.read_text(errors="replace")
        found = re.search(rf"""\btags\s*:[^\]]*?['"]{re.escape(value)}['"]""", text)
        if not found:
            return None
        return Location(str(file), text.count("\n", 0, found.end()) + 1)
