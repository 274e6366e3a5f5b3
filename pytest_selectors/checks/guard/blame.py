"""Finds the lines that moved some nodes, where no selection was edited."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from pytest_selectors.checks.base_commit import BaseCommit
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.errors import Location
from pytest_selectors.model.graph import Ids
from pytest_selectors.resolve.resolution import Part
from pytest_selectors.support import git

MAX_NODES, MAX_PLACES = 200, 3
_NODE_FILES = ("*.sql", "*.sqlx", "*.py", "*.js", "*.yml", "*.yaml")
_HUNK = re.compile(r"@@ \S+ \+(\d+)")


class Blame:
    """Asks the graph, then the changes since the base commit, and else names the node's file."""

    def __init__(self, today: Today, base: BaseCommit) -> None:
        self._today = today
        self._base = base

    def places(self, moved: Ids, parts: Sequence[Part]) -> list[Location]:
        """Where a line is found for some nodes, the others have most likely followed those."""
        graph = self._today.graph
        ids = sorted(moved & graph.every_id, key=lambda id: (id in graph.tests, id))[:MAX_NODES]
        found = [self._what_takes(id, moved, parts) or self._edit_of(id, parts) for id in ids]
        places = [at for at in found if at] or [self.line_of(id, r"config\b") for id in ids]
        return list(dict.fromkeys(places))[:MAX_PLACES]

    def in_python_of(self, library: str) -> list[Location]:
        """The first changed line of each file in the repository that names this library."""
        root = self._today.survey.repository
        first: dict[str, Location] = {}
        for at, _ in _lines_of_patch(self._patch_of(root, "*.py"), root):
            if os.path.isfile(at.file):
                first.setdefault(at.file, at)
        name = library.lower().encode()
        return [at for at in first.values() if name in Path(at.file).read_bytes()][:MAX_PLACES]

    def removals_of(self, tag: str) -> list[Location]:
        word = re.compile(rf"(?<![\w:-]){re.escape(tag)}(?![\w-])")
        found = [at for at, text in self._changed_lines if text[0] == "<" and word.search(text)]
        return list(dict.fromkeys(found))[:MAX_PLACES]

    def line_of(self, id: str, pattern: str) -> Location:
        """The first line of a node's file that fits, or else its first."""
        project = next(one for one in self._today.projects if id in one.graph.every_id)
        file = project.file_of(id).file
        try:
            text = Path(file).read_text(errors="replace")
        except OSError:
            return Location(file)
        if file.endswith((".yml", ".yaml")):
            pattern = rf"\b{re.escape(self._name(id))}\b"
        found = re.search(pattern, text)
        return Location(file, text.count("\n", 0, found.start()) + 1 if found else 1)

    def _what_takes(self, id: str, moved: Ids, parts: Sequence[Part]) -> Location | None:
        """The tag or the ref by which a term takes, or excludes, a node."""
        for part in parts:
            project, graph = part.project, part.project.graph
            for term, is_excluded in part.signed_terms if id in graph.nodes else ():
                if term.needs_state or is_excluded == (id in part.selected):
                    continue
                reach = project.reach(term, part.query)
                if id in project.matches(term, part.query):
                    key = "tags" if term.method == "tag" else term.method.removeprefix("config.")
                    origin = project.origin(id, key, str(term.value)) if term.reads_config else None
                    if origin:
                        return origin
                elif id in reach:
                    for child in sorted(
                        reach.intersection(graph.children[id]) - moved - graph.tests
                    ):
                        if term.parents or term.at_sign:
                            return self.line_of(child, self._ref_to(id))
                    for parent in sorted(reach.intersection(graph.parents[id]) - moved):
                        if term.children or term.at_sign:
                            return self.line_of(id, self._ref_to(parent))
        return None

    def _edit_of(self, id: str, parts: Sequence[Part]) -> Location | None:
        """A changed line that sets what some term reads, or that had a ref to the node."""
        terms = [term for part in parts for term in part.terms]
        values = [re.escape(str(term.value)) for term in terms if term.reads_config]
        setting = re.compile(rf"\b({'|'.join(['enabled', 'materialized', *values])})\b")
        own = self.line_of(id, "").file
        if own in self.old_paths:
            return Location(own, 1)
        for at, text in self._changed_lines:
            if at.file == own and setting.search(text):
                return at
        ref = re.compile(self._ref_to(id))
        for at, text in self._changed_lines if any(t.has_operators for t in terms) else ():
            if at.file != own and "ref" in text and ref.search(text):
                return at
        for at, text in self._changed_lines:
            is_near = own.startswith(str(Path(at.file).parent))
            if at.file.endswith((".yml", ".yaml")) and is_near and setting.search(text):
                return at
        return None

    def _ref_to(self, id: str) -> str:
        return rf"""['"]{re.escape(self._name(id))}['"]"""

    def _name(self, id: str) -> str:
        graph = self._today.graph
        node = graph.nodes.get(id) or graph.absent[id]
        return str(getattr(node, "name", node.names[0]))

    @cached_property
    def old_paths(self) -> dict[str, str]:
        """Where each moved file was, from the project's folder."""
        pairs = re.findall(r"(?m)^rename from (.*)\nrename to (.*)$", self._patch)
        return {str(self._today.project.folder / new): old for old, new in pairs}

    @cached_property
    def _changed_lines(self) -> list[tuple[Location, str]]:
        return list(_lines_of_patch(self._patch, self._today.project.folder))

    @cached_property
    def _patch(self) -> str:
        return self._patch_of(self._today.project.folder, *_NODE_FILES, ":!*.selectors.*")

    def _patch_of(self, folder: Path, *files: str) -> str:
        flags = "--relative", "--no-prefix", "--no-color", "--no-ext-diff", "-M", "-U0"
        # With the usual marks, a removed SQL comment would look like a file's header.
        marks = "--output-indicator-old=<", "--output-indicator-new=>"
        for commit in self._base.nearest:
            patch = git.ask(
                folder, "-c", "core.quotePath=false", "diff", *flags, *marks, commit, "--", *files
            )
            if patch:
                return patch
        return ""


def _lines_of_patch(patch: str, folder: Path) -> Iterator[tuple[Location, str]]:
    """Each added or removed line, at its place in today's file."""
    file, number = "", 0
    for line in patch.split("\n"):
        hunk = _HUNK.match(line)
        if line.startswith("+++ "):
            file = "" if line == "+++ /dev/null" else str(folder / line[4:].strip())
        elif hunk:
            number = max(int(hunk[1]), 1)
        elif file and line.startswith((">", "<")):
            yield Location(file, number), line
            number += line.startswith(">")
