"""The errors for a graph that `manifest` gives, where it may not be that of today's files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import asdict

from pytest_selectors.errors import Location, ProjectError
from pytest_selectors.model.graph import Graph, Node

MAX_NAMED = 3


def stale(path: Path, problems: Iterable[str], command: str) -> ProjectError:
    """`command` writes such a graph."""
    problems = sorted(problems)
    more = f", and {len(problems) - MAX_NAMED} more" if problems[MAX_NAMED:] else ""
    return ProjectError(
        f"this manifest is stale: {', '.join(problems[:MAX_NAMED])}{more}\n"
        f"Write it again with `{command}`, or drop `manifest`.",
        Location(str(path)),
    )


def unproven(path: Path, doubt: str, missing_tool: ProjectError) -> ProjectError:
    message = f"this manifest cannot be taken as it is, because {doubt}"
    advice = f"It would be compared with the project's own graph, but {missing_tool.message}"
    return ProjectError(f"{message}\n{advice}", Location(str(path)))


def differences(given: Iterable[Node], real: Graph[Node]) -> list[str]:
    """Where a given graph's enabled nodes are not those that the tool gives now."""
    found = []
    nodes = {node.id: node for node in given if node.enabled}
    for id, node in real.nodes.items():
        if not node.enabled:
            continue
        if id not in nodes:
            found.append(f"it lacks {real.name(id)}")
            continue
        ours, theirs = _compared(node), _compared(nodes.pop(id))
        if fields := [field for field in ours if ours[field] != theirs[field]]:
            found.append(f"{real.name(id)} differs in `{fields[0]}`")
    return found + [f"{node.names[0]} is gone" for node in nodes.values()]


def _compared(node: Node) -> dict[str, object]:
    """`config` is only a position in its own graph, and the order of parents varies."""
    return asdict(node) | {"config": None, "parents": set(node.parents), "tags": set(node.tags)}
