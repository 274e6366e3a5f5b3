"""The files of a repository that could be code for a job, told by their names and folders."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

from msgspec import Struct

from pytest_selectors.jobs import disk
from pytest_selectors.support.paths import PROJECT_FILES, SPEC_SUFFIXES, repository_of, walk
from pytest_selectors.support.yamlfile import MAX_BYTES

_NOT_JOBS = frozenset(
    "docs doc fixtures testdata __tests__ __snapshots__ .ipynb_checkpoints ISSUE_TEMPLATE .vscode "
    ".idea .claude .cursor .gemini .codex .devcontainer".split()
)
_JOB_FOLDERS = {"dags", "flows", "workflows", "jobs"}  # under which `tests` are dbt's tests
_NODE_FOLDERS = {
    "model": "models",
    "seed": "seeds",
    "snapshot": "snapshots",
    "analysis": "analyses",
    "macro": "macros",
}
_NOT_CODE = frozenset(
    ".md .mdx .markdown .rst .txt .adoc .org .tex .html .htm .qmd .rmd .mdc .pdf .log .out .csv "
    ".tsv .jsonl .ndjson .parquet .avro .duckdb .db .sqlite .xlsx .docx .pptx .svg .png .jpg .jpeg "
    ".gif .webp .ico .drawio .excalidraw .mmd .puml .dot .css .map .lock .patch .diff .snap .cast "
    ".zip .gz .tar .whl .jar .pyc .so .msgpack .gpickle .pickle .pkl .tfstate .sqlx .lkml .example "
    ".sample .bak .orig .mp4 .woff .woff2 .ttf .tsx .jsx .vue".split()
)
_GENERATED = ("-lock.json", "-lock.yaml", "-lock.yml", ".min.js")
_PROSE_NAMES = ("readme", "license", "changelog", "contributing", ".cursorrules", ".pre-commit")
_FIRST_READ = 2**16


class Evidence(IntEnum):
    """What reading a file must find, before another that names it is worth reading."""

    NONE = 0
    CALL = 1  # perhaps of a script that is only found from the caller's folder
    SIGN = 2


class Candidates(Struct, frozen=True):
    """The files that are worth reading as jobs, some of them only once another has been."""

    first: list[str] = []
    callers: dict[str, dict[str, Evidence]] = {}  # for each, the others that name it


def texts_under(root: Path) -> dict[str, bytes]:
    """By path. Every run reads them all, as a job may be written in any."""
    return {file: _contents(file) for file in _files(root)}


def may_be_code(file_name: str) -> bool:
    name = file_name.lower()
    if "cron" in name and name.endswith(".txt"):
        return True
    if name.endswith(_GENERATED):
        return False
    return name[name.rfind(".") :] not in _NOT_CODE and not name.startswith(_PROSE_NAMES)


def _files(root: Path) -> Iterator[str]:
    ignored = disk.ignored_paths(repository_of(root) or root)
    skipped: set[str] = set()
    for folder, names in walk(root):
        above = os.path.dirname(folder)
        is_below_root = folder != str(root)
        if is_below_root and (
            above in skipped or folder in ignored or _holds_no_jobs(root, folder)
        ):
            skipped.add(folder)
        if folder in skipped:
            continue
        if not PROJECT_FILES.keys().isdisjoint(names):
            skipped.update(_node_folders(folder, names))
        for name in names:
            file = f"{folder}{os.sep}{name}"
            if may_be_code(name) and not name.endswith(SPEC_SUFFIXES) and file not in ignored:
                yield file


def _holds_no_jobs(root: Path, folder: str) -> bool:
    above, name = os.path.split(folder)
    is_tests = name == "tests" or (name == "test" and above in (str(root), str(root / "src")))
    if name in _NOT_JOBS or is_tests:
        return _JOB_FOLDERS.isdisjoint(Path(above).relative_to(root).parts)
    return False


def _node_folders(project: str, names: list[str]) -> Iterator[str]:
    """Where a project keeps its models and their like, which are most of a large repository."""
    if "dbt_project.yml" not in names:
        yield os.path.join(project, "definitions")
        return
    settings = _contents(os.path.join(project, "dbt_project.yml")).decode(errors="replace")
    for kind, default in _NODE_FOLDERS.items():
        written = re.search(rf"(?m)^{kind}-paths *:(\s*\[[^]]*\]|(?:\s*\n *- .*)+)", settings)
        listed = re.sub("#.*", "", written[1]) if written else default
        if "{" in listed:
            continue
        for name in re.findall(r"\w[\w./-]*", listed):
            yield os.path.normpath(os.path.join(project, name))


def _contents(file: str) -> bytes:
    """The start of a text file, up to the limit of a job's size. Nothing of any other."""
    try:
        descriptor = os.open(file, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
    except OSError:
        return b""
    try:
        data = os.read(descriptor, _FIRST_READ)
        if b"\0" in data:
            return b""
        if len(data) == _FIRST_READ:
            data += os.read(descriptor, MAX_BYTES)
        return data
    except OSError:
        return b""
    finally:
        os.close(descriptor)
