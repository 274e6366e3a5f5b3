"""What checks may ask of a project, whichever tool it belongs to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from pytest_selectors.errors import Location, ProjectError, shown
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context
from pytest_selectors.model.expression import Expression, Term, terms
from pytest_selectors.model.findings import Finding
from pytest_selectors.model.graph import Graph, Ids, Node
from pytest_selectors.model.selection import Selection
from pytest_selectors.support.settings import Settings

OURSELVES = "pytest-selectors"
AS_GIVEN = "from {} as given, which cannot prove itself fresh"


class Query(Struct, frozen=True, kw_only=True):
    """An expression, and all else that decides what it selects."""

    expression: Expression
    verb: str  # "ls" lists; any other executes
    kinds: frozenset[str]  # the resource types that it takes
    indirect: str = "eager"
    state: Path | None = None
    target_path: Path | None = None
    given: dict[str, Ids] = {}  # pretended matches, by term
    arguments: tuple[str, ...] = ()  # the selection, as the real tool takes it
    definition: str | None = None  # or as YAML for selectors.yml
    selector: str | None = None  # the named selector that applies, if only by default
    traps: tuple[Finding, ...] = ()  # what the tool ignores or misreads here
    full_refresh: bool | None = False  # None if that is only known when its job runs
    blind: Finding | None = None  # the trap that keeps its state terms from ever matching
    remarks: tuple[str, ...] = ()  # worth knowing if the check fails

    @property
    def state_terms(self) -> list[Term]:
        """The terms that need a baseline."""
        found = (term for term, _ in terms(self.expression) if term.needs_state)
        return [term for term in found if term.qualified not in self.given]


class Project(ABC):
    """One project in one context."""

    tool: str
    name: str
    folder: Path
    release: str
    target: str | None = None
    fingerprint: str
    graph: Graph[Node]
    answered_by: str = OURSELVES
    caveats: Sequence[str] = ()  # for the header
    listing_verb: str  # the command whose flags `ls` and `why` take
    has_set_algebra: bool  # intersections, exclusions, graph operators and modes for tests

    @abstractmethod
    def query(self, selection: Selection, context: Context) -> Query:
        """For `selector`, `select` and `exclude`, or `definition`."""

    @abstractmethod
    def command_query(self, command: Command, context: Context) -> Query: ...

    @abstractmethod
    def evaluate(self, query: Query) -> Ids:
        """What this package's engine selects."""

    @abstractmethod
    def matches(self, term: Term, query: Query) -> Ids:
        """The engine's matches for a criterion, before graph operators and tests."""

    @abstractmethod
    def reach(self, term: Term, query: Query) -> Ids:
        """The matches, after graph operators."""

    @abstractmethod
    def takes(self, expression: Expression, query: Query) -> Ids:
        """What a part of the query selects, before the command passes over any node."""

    @abstractmethod
    def disagreement(self, query: Query) -> tuple[Ids, Ids]:
        """What only the engine selects, and what only the installed tool does."""

    def asks_tool(self, query: Query) -> bool:
        """Whether the verdict is the installed tool's, so that the engine may differ from it."""
        return False

    def select(self, query: Query) -> Ids:
        """The verdict."""
        return self.evaluate(query)

    def is_dead(self, term: Term, query: Query) -> bool:
        return not self.matches(term, query)

    def prefetch(  # noqa: B027
        self, queries: Sequence[Query], terms_of: Sequence[Query], verify: bool = False
    ) -> None:
        """Gets at once what the installed tool will be asked: selections, and dead terms."""

    def selectors(self) -> dict[str, Location]:
        """The named selectors."""
        return {}

    def traps(self, query: Query | None = None) -> list[Finding]:
        """What the tool ignores or misreads in a query, or else in its file of selectors."""
        return list(query.traps) if query else []

    def baseline(self, query: Query) -> str | None:
        """The fingerprint of the state that the query compares with."""
        return None

    @abstractmethod
    def why_dead(self, term: Term, query: Query | None = None) -> str:
        """The likely cause of a term's matching nothing, and the fix."""

    @abstractmethod
    def spellings(self, method: str) -> Iterable[str]:
        """The values for which a term of this method would match something."""

    def label(self, term: Term) -> str:
        """A term with its graph operators, as this tool's users write it."""
        return str(term)

    @abstractmethod
    def why_test_left_out(self, term: Term, query: Query) -> str:
        """Why a term that takes a test's parent does not take the test."""

    def rules_that_differ(self, other: Project, query: Query, id: str) -> list[str]:
        """Why another release of the tool puts this node on the other side, where that is known."""
        return []

    def manifest_json(self) -> bytes | None:
        """Today's graph as the tool writes it, for an orchestrator that reads one."""
        return None

    def is_own(self, id: str) -> bool:
        """Whether a node is the project's own, and not a package's."""
        return True

    def file_of(self, id: str) -> Location:
        node = self.graph.nodes.get(id) or self.graph.absent[id]
        return Location(str(self.folder / node.file))

    @abstractmethod
    def successor(self, old_id: str) -> str | None:
        """The node that an id which is gone has become, as through a project's new name."""

    def hidden_file(self, old_id: str, hidden_files: Sequence[str]) -> str | None:
        """Which of these files held the node of an id that is gone."""
        return None

    @abstractmethod
    def rebuilt_in_full(self, query: Query, ids: Ids) -> tuple[Ids, Ids]:
        """Of `ids`, the incremental models that the query surely rebuilds, and those it may."""

    def sources_with_thresholds(self) -> Ids:
        """Those whose freshness can be checked."""
        return frozenset()

    def setting(self, id: str, method: str) -> str | None:
        """The value that a `config.*` method sees on a node."""
        return None

    def origin(self, id: str, key: str, value: str) -> Location | None:
        """Where a node's tag or config was set, if that can be established."""
        return None


class Planner:
    """An orchestrator that decides for itself which nodes a call runs, as Cosmos and Dagster do."""

    __slots__ = ()  # so that a Struct can be one. The cache holds one that is tagged "module:Name"

    name: ClassVar[str]  # starts a sentence: "Cosmos"

    def executed(self, project: Project, query: Query, selected: Ids) -> Ids:
        """What it runs, where the tool alone would run `selected`. It may raise a Refusal."""
        raise NotImplementedError


class Loader(ABC):
    """Opens one tool's projects."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._served: dict[Path, str] = {}

    def claim(self, manifest: Path, *context: object) -> None:
        """A given manifest was written in one context, so it cannot serve two."""
        if self._served.setdefault(manifest, repr(context)) != repr(context):
            message = f"{shown(manifest)} serves one context, and this is a second one"
            raise ProjectError(f"{message}. Give it a `manifest` of its own.")

    @abstractmethod
    def read_vars(self, text: str, at: Location) -> dict[str, Any]:
        """The value of the tool's --vars flag."""

    @abstractmethod
    def project_dir(self, command: Command) -> str | None:
        """The project's folder as the command names it, if it does. It may hold a placeholder."""

    @abstractmethod
    def context_of(self, command: Command, base: Context, project: Path) -> Context:
        """`base` under the command's own flags and variables, for its project `project`.

        The command's `folder` exists here, or is None where it only exists when the job runs.
        """

    def find_profiles(self, folder: Path, repository: Path, context: Context) -> Path | None:
        """The folder of the project's profile, if that is elsewhere in the repository."""
        return None

    def hidden_files(self, folder: Path) -> list[str]:
        """The files of nodes that are on disk, but that the open project's tool is told to skip."""
        return []

    @abstractmethod
    def complete_checkout(self, checkout: Path, folder: Path, ref: str) -> None:
        """Adds what git does not keep, such as packages, to a checkout of the project `folder`."""

    @abstractmethod
    def forget(self, folder: Path) -> None:
        """Drops what was read of a project's files, as they have changed since."""

    @abstractmethod
    def open(self, folder: Path, context: Context) -> Project: ...
