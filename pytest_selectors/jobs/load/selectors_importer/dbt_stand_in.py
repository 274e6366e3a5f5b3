"""Gives the imported code today's manifest, and keeps it from starting dbt."""

from __future__ import annotations

import builtins
import io
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .answer import LoadFailure
from .import_hook import AfterImport

STAND_IN = "# stands in for dbt"
_DBT_LINE = re.compile(r"(?:^|[\s/;&])dbt(?:f|-ol|\.exe|\.cli\.main)? (.*)", re.DOTALL)
_PREPARING = {"parse", "deps", "compile", "clean", "debug", "docs", "--version"}


def has_project(folder: Path, name: str) -> bool:
    """Whether a folder holds the dbt project of this name, or a copy of it."""
    try:
        text = (folder / "dbt_project.yml").read_text("utf-8-sig")
    except OSError:
        return False
    return bool(re.search(rf"""(?m)^name *: *["']?{name}\b""", text))


def serve_manifest(current: str, project_name: str) -> None:
    """Makes every manifest.json of the project, written or not, open as today's."""
    real_open = io.open
    real_stat = os.stat

    def is_ours(path: Path) -> bool:
        for folder in path.parents:
            if os.path.isfile(folder / "dbt_project.yml"):
                return has_project(folder, project_name)
        try:
            with real_open(path, "rb") as file:
                return bool(json.load(file)["metadata"]["project_name"] == project_name)
        except OSError:
            return True
        except (ValueError, LookupError, TypeError):
            return False

    def redirected(function: Callable[..., Any], kind: Callable[[str], Any]) -> Callable[..., Any]:
        def call(file: Any, *arguments: Any, **options: Any) -> Any:
            is_manifest = isinstance(file, str | Path) and os.path.basename(file) == "manifest.json"
            if is_manifest and is_ours(Path(os.path.abspath(file))):
                file = kind(current)
            return function(file, *arguments, **options)

        return call

    builtins.open = io.open = redirected(real_open, str)
    os.stat = redirected(real_stat, str)
    for name in ("exists", "isfile"):
        setattr(os.path, name, redirected(getattr(os.path, name), str))
    for name in ("open", "stat"):
        setattr(Path, name, redirected(getattr(Path, name), Path))


def is_preparation(line: Any) -> bool:
    """Whether a command is dbt making a manifest, which is there already. Other dbt is refused."""
    text = line if isinstance(line, str) else " ".join(map(os.fsdecode, line))
    call = _DBT_LINE.search(text)
    if not call or text.startswith(("git ", "pip ", "uv pip ")):
        return False
    if _PREPARING.isdisjoint(call[1].split()):
        raise LoadFailure("it runs dbt as it is imported, other than to make a manifest")
    return True


def hold_back_dbt(release: str) -> None:
    start = subprocess.Popen.__init__
    system = os.system

    def start_other(self: Any, args: Any, *arguments: Any, **options: Any) -> None:
        if not isinstance(args, os.PathLike) and is_preparation(args):
            output = release if "--version" in args else ""
            args = [sys.executable, "-c", f"print(end={output!r})", STAND_IN]
            options.update(shell=False, executable=None)
        start(self, args, *arguments, **options)

    subprocess.Popen.__init__ = start_other  # type: ignore[method-assign]
    os.system = lambda command: 0 if is_preparation(command) else system(command)
    AfterImport("dbt.cli.main", _disarm_runner)


def _disarm_runner(module: Any) -> None:
    def invoke(runner: Any, args: list[str], **options: Any) -> Any:
        is_preparation(["dbt", *args])
        return SimpleNamespace(success=True, exception=None, result=None)

    module.dbtRunner.invoke = invoke
