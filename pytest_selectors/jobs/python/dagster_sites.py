"""Dagster's definitions, whose nodes only `load` can tell. Each is an unread call until then."""

from __future__ import annotations

import ast
import re
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs import disk, signs
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.python.evaluator.syntax import nodes_in

_ASSETS = """
    dbt_assets load_assets_from_dbt_project load_assets_from_dbt_manifest dbt_cloud_assets
    load_assets_from_dbt_cloud_job build_schedule_from_dbt_selection
""".split()
_DEFINITIONS = re.compile(
    r"(?m)^(\w+)(?: *:.*)? *= *(?:\w+\.)?(?:Definitions\b|load_from_defs_folder|load_defs)"
    r"|^@(?:\w+\.)?(?:definitions|repository)\b.*\n(?:.*\n)*?def (\w+)"
)
_HOMES = ("definitions.py", "__init__.py", "repository.py", "repo.py", "defs.py")


def uses_dagster(text: str) -> bool:
    return bool(re.search(r"(?m)^\s*(from|import) +dagster", text))


def calls(reading: Reading, file: Path, tree: ast.Module) -> list[Call]:
    """Each set of dbt assets, each `cli` of a dbt resource outside one, and each job over them."""
    assigned = {}
    for node in nodes_in(tree):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            assigned[node.targets[0].id] = node.value
    sites: list[ast.AST] = []
    _collect(tree, assigned, sites)
    target = _load_target(reading, file) if sites else ""
    found = []
    for site in sites:
        start = (getattr(site, "decorator_list", None) or [site])[0].lineno
        lines = range(start, getattr(site, "end_lineno", start) + 1)
        via = tuple(Location(str(file), line) for line in lines)
        cause = "Dagster decides what this takes as its definitions load"
        steps = (site.name,) if hasattr(site, "name") else ()
        call = Call(at=via[0], text="", cause=cause, needs_load=target, steps=steps, via=via)
        # Loading settles a `cli` only if it shows a job that runs it.
        is_cli = isinstance(site, ast.Call) and _called(site) == "cli"
        found.append(replace(call, is_only_text=is_cli))
    return found


def idle_lines(tree: ast.Module) -> set[int]:
    """Where a `cli` starts that `calls` leaves out, as it selects nothing."""
    found = [node for node in nodes_in(tree) if isinstance(node, ast.Call)]
    return {node.func.end_lineno or 0 for node in found if _called(node) == "cli"}


def _collect(node: ast.AST, assigned: dict[str, ast.expr], sites: list[ast.AST]) -> None:
    names = [_called(one) for one in getattr(node, "decorator_list", [])]
    name = _called(node) if isinstance(node, ast.Call) else ""
    is_site = any(one in _ASSETS for one in [*names, name])
    if isinstance(node, ast.Call) and name == "cli" and node.args:
        words = [word.value for word in nodes_in(node.args[0]) if isinstance(word, ast.Constant)]
        is_site = not words or signs.selects("dbt", list(map(str, words)))
    elif isinstance(node, ast.Call) and name == "define_asset_job":
        is_site = _may_take_dbt(node, assigned)
    if is_site:
        sites.append(node)
        return
    for child in ast.iter_child_nodes(node):
        _collect(child, assigned, sites)


def _called(node: ast.expr) -> str:
    function = node.func if isinstance(node, ast.Call) else node
    return str(getattr(function, "id", "") or getattr(function, "attr", ""))


def _may_take_dbt(job: ast.Call, assigned: dict[str, ast.expr]) -> bool:
    """Whether it takes every asset, or its name, its selection or their variables name dbt."""
    parts = job.args + [one.value for one in job.keywords if one.arg in ("name", "selection")]
    for part in parts:  # which grows
        for node in nodes_in(part):
            if (
                isinstance(node, ast.Name)
                and node.id in assigned
                and assigned[node.id] not in parts
            ):
                parts.append(assigned[node.id])
    selection = [one.value for one in job.keywords if one.arg == "selection"] + job.args[1:2]
    takes_all = not selection or ast.unparse(selection[0]).endswith((".all()", "'*'"))
    return takes_all or any(signs.names_tool(ast.unparse(part)) for part in parts)


def _load_target(reading: Reading, file: Path) -> str:
    """The outermost module of this project that makes a Definitions, as `load` takes it."""
    homes = [file]
    for folder in file.parents:
        homes[:0] = filter(None, (reading.find(folder / name) for name in _HOMES))
        if folder == (reading.root or folder) or reading.find(folder / "pyproject.toml"):
            break
    for home in homes:
        found = _DEFINITIONS.search(read_text(home))
        if found:
            parts = [] if home.stem == "__init__" else [home.stem]
            for folder in home.parents:
                if folder == reading.root or not disk.is_file(folder / "__init__.py"):
                    break
                parts.insert(0, folder.name)
            return f"{'.'.join(parts)}:{found[1] or found[2]}"
    return "package.definitions:defs"
