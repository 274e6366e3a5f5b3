"""Imports one target, as the request on standard input says, and writes the answer."""

from __future__ import annotations

import importlib
import inspect
import json
import os
import sys
import tempfile
import traceback
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .answer import ImportAnswer, ImportResult, LoadFailure
from .dagster_jobs import jobs_of
from .dbt_stand_in import hold_back_dbt, serve_manifest
from .inputs import InputWatcher
from .values import is_dagsters, is_installed


def main() -> None:
    request = json.load(sys.stdin)
    sys.path[:1] = request["path"]
    scratch = tempfile.tempdir = os.path.dirname(request["answer"])
    watcher = InputWatcher(scratch)
    watcher.start()
    metadata = {}
    if request["manifest"]:
        metadata = json.loads(Path(request["manifest"]).read_bytes())["metadata"]
        serve_manifest(request["manifest"], request["project"])
    hold_back_dbt(request["release"])
    try:
        result = _load(request["target"], metadata)
    except BaseException as error:
        result = _failure(error, request["path"][0])
    answer = ImportAnswer(result, watcher.finish())
    Path(request["answer"]).write_text(json.dumps(asdict(answer)))
    os._exit(0)  # the user's code may have left threads running


def _load(target: str, metadata: dict[str, Any]) -> ImportResult:
    module_name, _, name = target.partition(":")
    module = importlib.import_module(module_name)
    if not hasattr(module, name):
        raise LoadFailure(f"{module_name} has no {name}")
    file = module.__file__ or ""
    value = getattr(module, name)
    if callable(value) and not hasattr(value, "get_all_jobs"):
        value = value()
    if hasattr(value, "get_repository_def"):
        value = value.get_repository_def()
    if hasattr(value, "get_all_jobs"):
        return ImportResult(file, dagster=jobs_of(value, metadata))
    if not isinstance(value, list | tuple) or not all(isinstance(job, Mapping) for job in value):
        raise LoadFailure(
            f"it gives a {type(value).__name__}, not Dagster's Definitions or a list of mappings"
        )
    code = getattr(inspect.unwrap(getattr(module, name)), "__code__", None)
    selections = json.loads(json.dumps([dict(job) for job in value], default=os.fspath))
    return ImportResult(file, code.co_firstlineno if code else 0, selections=selections)


def _failure(error: BaseException, root: str) -> ImportResult:
    """The first line of an error, and the last line of the repository that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    while error.__cause__ and is_dagsters(type(error)):  # Dagster's only say where it was
        error = error.__cause__
        frames += traceback.extract_tb(error.__traceback__)
    cause = str(error).strip().partition("\n")[0]
    if not isinstance(error, LoadFailure):
        cause = f"{type(error).__name__}: {cause}"
    places = [(frame.filename, frame.lineno) for frame in frames]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    result = ImportResult(error=cause)
    for file, line in places:
        if file.startswith(root) and not is_installed(file):
            result.file, result.line = file, line or 0
    return result
