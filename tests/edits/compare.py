"""Compares the graph that the product gives with that of a full `dbt parse`."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from msgspec.structs import asdict

from pytest_selectors.dbt.manifest import Document, decode, reduce
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.context import Context
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.support.settings import Settings

ROUTES = {"no parse": "no dbt", "an excerpt": "excerpt", "the whole project": "full parse"}


def compare(dbt, folder, target=None, env=None):
    """The route that the product took, what it said of that, and any differences.

    The route is "refused" where both it and dbt refuse the project.
    """
    ours, route, said = opened(dbt, folder, target, env)
    theirs, output = full_parse(dbt, folder, target, env or {})
    is_refused = isinstance(ours, SelectorsError)
    if is_refused and theirs is None:
        return "refused", said, []
    if is_refused or theirs is None:
        return route, said, [f"only one refuses: {output or ours}"]
    expected, found = _described(theirs, ours.masked), _described(ours.manifest, ours.masked)
    return (
        route,
        said,
        [f"only dbt: {n}" for n in expected - found]
        + [f"only ours: {n}" for n in found - expected],
    )


def opened(dbt, folder, target=None, env=None):
    """The product's graph or its error, the route that it took, and what it said of that."""
    said = []
    workspace = Workspace(Settings(dbt=str(dbt), verbose=True, notify=said.append))
    try:
        ours = workspace.project(
            Context(project=folder, target=target, env=env or {}), folder
        )._parsed
    except SelectorsError as error:
        ours = error
    route = next((ROUTES[words] for words in ROUTES if words in " ".join(said)), "cached")
    return ours, route, said


def full_parse(dbt, folder, target, env):
    with tempfile.TemporaryDirectory() as scratch:
        line = [dbt, "--no-partial-parse", "--log-level-file", "none", "parse"]
        line += ["--target-path", scratch, "--log-path", scratch]
        line += ["--target", target] if target else []
        result = subprocess.run(line, cwd=folder, env=os.environ | env, capture_output=True)
        if result.returncode:
            return None, result.stdout.decode()[-600:]
        return reduce(decode(Path(scratch, "manifest.json").read_bytes(), Document, "")), ""


def _described(manifest, masked):
    """Every field of every node. dbt's own order of parents differs from run to run."""
    described = set()
    for node in (*manifest.nodes, *manifest.disabled):
        config = json.loads(manifest.configs[node.config]) or {}
        shown = {key: value for key, value in config.items() if key not in masked}
        fields = asdict(node) | {"config": shown, "parents": sorted(node.parents)}
        described.add(json.dumps(fields, sort_keys=True, default=str))
    return described
