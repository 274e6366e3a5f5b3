"""Decides whether a recorded graph can stand for the project's files, with no compilation.

A file's time says nothing after a checkout, so the graph carries the digest of its sources.
"""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path

from pytest_selectors.dataform import javascript
from pytest_selectors.dataform.compiled import CompiledGraph
from pytest_selectors.model.context import Context
from pytest_selectors.support.files import Files

RECORD = "pytest-selectors compile"


def stamped(printed: bytes, folder: Path, files: Files) -> str:
    """What `dataform compile --json` printed, with the digest of these files."""
    graph = json.loads(printed)
    return json.dumps({"sourcesDigest": _digest(folder, files), **graph}, indent=4)


def doubt_about(graph: CompiledGraph, folder: Path, files: Files, context: Context) -> str:
    """Why it may not be the graph of these files, completing "because ...". Empty if it is."""
    if not graph.sources_digest:
        return f"it was not written by `{RECORD}`, and so does not say which files it is of"
    if graph.sources_digest != _digest(folder, files):
        return f"the project's files have changed since `{RECORD}` wrote it"
    if context.options:
        return f"it was compiled without {context.options[0].partition('=')[0]}"
    for name in context.vars:
        if javascript.may_read(files, "vars", name):
            return f"it was compiled without the var {name}"
    if javascript.reads_calendar(files):
        return "the project's code may read today's date or the time zone"
    return javascript.why_unrepeatable(files)


def _digest(folder: Path, files: Files) -> str:
    """This is stored, so it stays the same from release to release. package.json and its lock
    stand for the installed packages, which a machine without Node lacks."""
    digests = {}
    for path, text in files.texts.items():
        name = Path(os.path.relpath(path, folder))
        is_the_graph = name.suffix == ".json" and (
            not text.strip() or b'"sourcesDigest"' in text[:40]
        )
        if "node_modules" not in name.parts and not is_the_graph:
            digests[name.as_posix()] = hashlib.sha256(text.replace(b"\r\n", b"\n")).hexdigest()
    return hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()
