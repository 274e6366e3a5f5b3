"""Reads the graph that `dataform compile --json` prints."""

from __future__ import annotations

import re

import msgspec
from msgspec import Struct

from pytest_selectors.errors import Location, ProjectError
from pytest_selectors.model.graph import Idle, Node

MAX_ERRORS_SHOWN = 10
SELECTABLE_KINDS = frozenset({"table", "operation", "assertion", "property_graph"})
# Dataform 2 prints a one-line log record before the graph.
_LOG_RECORD = re.compile(rb'\A\s*\{"level"[^\n]*\n')


class ActionNode(Node, frozen=True, kw_only=True, array_like=True, gc=False):
    """A table, view, operation or assertion. Its id is the canonical name, without any affix."""

    target: str  # the name that --actions matches
    is_generated: bool = False  # an assertion that a table declares
    is_protected: bool = False  # from a full refresh

    @property
    def type(self) -> str:
        """The value of `type:` that matches it."""
        if self.kind == "table" and self.materialized:
            return self.materialized
        return self.kind


class CompiledGraph(Struct):
    """What selection sees of a compilation."""

    core_version: str
    actions: list[ActionNode]
    unselectable: list[ActionNode]
    why_uncached: str = ""
    sources_digest: str = ""  # of a recorded one


class CompilationErrors(ProjectError):
    """The graph is whole, and says that the project is faulty."""


class _PrintedTarget(Struct, frozen=True):
    """An action's place in the warehouse."""

    name: str = ""
    schema: str = ""
    database: str = ""

    @property
    def names(self) -> list[str]:
        """From the bare name to the whole one."""
        names = [self.name]
        for qualifier in filter(None, (self.schema, self.database)):
            names.append(f"{qualifier}.{names[-1]}")
        return names


class _PrintedAction(Struct, rename="camel"):
    """An action of any kind, as the CLI prints it."""

    target: _PrintedTarget = _PrintedTarget("unnamed")
    canonical_target: _PrintedTarget | None = None
    dependency_targets: list[_PrintedTarget] = []
    parent_action: _PrintedTarget | None = None
    file_name: str = ""
    tags: tuple[str, ...] = ()
    type: str = ""
    enum_type: str = ""
    disabled: bool = False
    has_output: bool = False
    protected: bool = False

    @property
    def canonical_names(self) -> list[str]:
        return (self.canonical_target or self.target).names


class _PrintedError(Struct, rename="camel"):
    """One fault in the project."""

    file_name: str = ""
    message: str = ""


class _PrintedErrors(Struct, rename="camel"):
    """The faults of a compilation."""

    compilation_errors: list[_PrintedError] = []


class _PrintedGraph(Struct, rename="camel"):
    """The whole output. `project_config` is always there, and tells it from other JSON."""

    project_config: msgspec.Raw
    dataform_core_version: str = ""
    sources_digest: str = ""
    graph_errors: _PrintedErrors | None = None
    tables: list[_PrintedAction] = []
    operations: list[_PrintedAction] = []
    assertions: list[_PrintedAction] = []
    property_graphs: list[_PrintedAction] = []
    declarations: list[_PrintedAction] = []
    notebooks: list[_PrintedAction] = []
    data_preparations: list[_PrintedAction] = []

    def by_kind(self) -> dict[str, list[_PrintedAction]]:
        return {
            "table": self.tables,
            "operation": self.operations,
            "assertion": self.assertions,
            "property_graph": self.property_graphs,
            "declaration": self.declarations,
            "notebook": self.notebooks,
            "data_preparation": self.data_preparations,
        }


def without_log(printed: bytes) -> bytes:
    return _LOG_RECORD.sub(b"", printed)


def read(data: bytes, at: Location) -> CompiledGraph:
    try:
        printed = msgspec.json.decode(without_log(data), type=_PrintedGraph)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise ProjectError(f"is not a complete compiled Dataform graph: {error}", at) from None
    if printed.graph_errors and printed.graph_errors.compilation_errors:
        shown = printed.graph_errors.compilation_errors[:MAX_ERRORS_SHOWN]
        lines = [f"{fault.file_name}: {fault.message.strip()}" for fault in shown]
        raise CompilationErrors("Dataform cannot compile " + "\n".join(lines))

    ids = {}
    for actions in printed.by_kind().values():
        for action in actions:
            ids[action.target] = action.canonical_names[-1]
    graph = CompiledGraph(printed.dataform_core_version, [], [])
    graph.sources_digest = printed.sources_digest
    for kind, actions in printed.by_kind().items():
        nodes = graph.actions if kind in SELECTABLE_KINDS else graph.unselectable
        nodes += [_node(action, kind, ids) for action in actions]
    return graph


def _node(action: _PrintedAction, kind: str, ids: dict[_PrintedTarget, str]) -> ActionNode:
    materialized = None
    if kind == "table":
        materialized = (action.type or action.enum_type or "table").lower()
    elif action.has_output:
        materialized = "output"

    idle = None
    if kind not in SELECTABLE_KINDS:
        idle = Idle.UNSELECTABLE
    elif action.disabled:
        idle = Idle.DISABLED
    elif materialized == "inline":
        idle = Idle.EPHEMERAL

    parents = [ids[target] for target in action.dependency_targets if target in ids]
    return ActionNode(
        id=ids[action.target],
        kind=kind,
        names=tuple(dict.fromkeys(action.canonical_names + action.target.names)),
        file=action.file_name,
        parents=tuple(dict.fromkeys(parents)),
        tags=action.tags,
        materialized=materialized,
        enabled=not action.disabled,
        idle=idle,
        target=action.target.names[-1],
        is_generated=action.parent_action is not None,
        is_protected=action.protected,
    )
