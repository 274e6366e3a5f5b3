"""Finds what a change did that may have moved some nodes, or broken a rule."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.checks.base_commit import BaseCommit
from pytest_selectors.checks.guard.history import GuardHistory
from pytest_selectors.checks.guard.subject_edits import edits_of
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.checks.guard.words import Cause, listed
from pytest_selectors.errors import Location
from pytest_selectors.model.expression import Term
from pytest_selectors.model.graph import Ids
from pytest_selectors.resolve.resolution import Part, union
from pytest_selectors.support import git

MAX_NODES, MAX_CAUSES = 200, 3
_NODE_FILES = ("*.sql", "*.sqlx", "*.py", "*.js", "*.yml", "*.yaml")
_HUNK = re.compile(r"@@ \S+ \+(\d+)")
_REF = r"""\bref\(\s*(?:['"][^'"]*['"]\s*,\s*)?['"]([\w.]+)['"]"""
_SETTINGS = "enabled", "disabled", "materialized", "full_refresh", "protected"


class Blame:
    """Asks the changes since the base commit, and else names the node's file."""

    def __init__(self, today: Today, base: BaseCommit, history: GuardHistory) -> None:
        self._today = today
        self._base = base
        self._history = history
        self._net_edits: dict[str, list[tuple[Location, str, bool]]] = {}

    def of_subjects(self, keys: Iterable[str]) -> list[Cause]:
        found, past = [], self._history.nearest
        for subject in self._today.subjects:
            if subject.key in keys:
                found += edits_of(subject, past.subjects.get(subject.key), self._today)
        return found

    def of_nodes(self, ids: Ids, parts: Sequence[Part], with_refs: bool) -> list[Cause]:
        """Where an edit is found for some nodes, the others have most likely followed those."""
        graph, words, found = self._today.graph, self._today.words, []
        new = (ids & graph.nodes.keys()) - self._history.nearest.known
        if new:
            told = new - graph.tests or new
            where = words.place(Location(os.path.commonpath(list(map(self._file_of, told)))))
            text = f"This change adds {words.named(told)}, in {where}."
            found.append(Cause(self.line_of(min(told)), text))
        readers = {self._file_of(id) for id in union(parts)} if with_refs else set()
        for id in self._in_order(ids):
            found += [] if id in new else self._edits_of(id, parts, is_own_file=True)
            for at, name, is_added in self._edits(_REF):
                if at.file in readers and name == self._name(id):
                    found.append(self._of_ref(at, name, is_added))
        for id in () if found else self._in_order(ids):
            found += self._edits_of(id, parts, is_own_file=False)
        return list(dict.fromkeys(found))[:MAX_CAUSES]

    def files_of(self, ids: Ids, parts: Sequence[Part]) -> list[Location]:
        """For nodes that no changed line accounts for. Those that read them may be the cause."""
        graph, readers = self._today.graph, set()
        for part in parts:
            for term in part.terms:
                if (term.parents or term.at_sign) and not term.needs_state:
                    reached = (ids & part.selected) - part.project.matches(term, part.query)
                    children = {child for id in reached for child in graph.children[id]}
                    readers |= (children & part.selected) - ids - graph.tests
        suspects = [*self._in_order(frozenset(readers)), *self._in_order(ids)]
        return list(dict.fromkeys(map(self.line_of, suspects[:MAX_CAUSES])))

    def of_dead_term(self, term: str) -> list[Cause]:
        """The edits that took away its tag, its model or its folder."""
        method, _, value = term.rpartition(":")
        found = []
        for at, _, is_added in self._edits(_as_word(value)) if method == "tag" else ():
            found += [] if is_added else [self._of_tag(at, value, is_added)]
        for new, old in self._old_paths.items() if method != "tag" else ():
            if value == Path(old).stem or Path(old).is_relative_to(value):
                found.append(self._of_move(new, []))
        return found[:MAX_CAUSES]

    def in_python_of(self, library: str, job: str) -> list[Cause]:
        """The first changed line of each file in the repository that names this library."""
        root, found = self._today.survey.repository, {}
        for at, _ in reversed(list(_lines_of_patch(self._patch_of(root, "*.py"), root))):
            found[at.file] = at
        causes = []
        for at in found.values():
            code = Path(at.file).read_text(errors="replace") if os.path.isfile(at.file) else ""
            above = re.findall(r"(?m)\bdef (\w+)|^[^\s)#]", "\n".join(code.split("\n")[: at.line]))
            place = self._today.words.place(at)
            what = f"the function `{above[-1]}` ({place})" if any(above[-1:]) else place
            text = f"This change edits {what}. That {library} code picks the models of {job}."
            causes += [Cause(at, text, f"Undo that edit in {place}.")] * (library.lower() in code)
        return causes[:MAX_CAUSES]

    def line_of(self, id: str) -> Location:
        """The line of a node's config, or of its name in a YAML file, or else the first."""
        file = self._file_of(id)
        try:
            text = Path(file).read_text(errors="replace")
        except OSError:
            return Location(file)
        word = self._name(id) if file.endswith((".yml", ".yaml")) else "config"
        found = re.search(rf"\b{re.escape(word)}\b", text)
        return Location(file, text.count("\n", 0, found.start()) + 1 if found else 1)

    def _in_order(self, ids: Ids) -> list[str]:
        graph = self._today.graph
        return sorted(ids & graph.every_id, key=lambda id: (id in graph.tests, id))[:MAX_NODES]

    def _edits_of(self, id: str, parts: Sequence[Part], is_own_file: bool) -> Iterator[Cause]:
        """Of what some term reads, in the node's own file, or else in a YAML file above it."""
        own, terms = self._file_of(id), [term for part in parts for term in part.terms]

        def concerns_it(at: Location) -> bool:
            is_above = at.file.endswith((".yml", ".yaml")) and Path(at.file).parent in folders
            return at.file == own if is_own_file else is_above

        folders = Path(own).parents
        if own in self._old_paths:
            yield self._of_move(own, terms)
        keys = {term.method.rpartition(".")[2] for term in terms if term.reads_config}
        setting = "|".join(map(re.escape, sorted(keys.union(_SETTINGS))))
        edits = self._edits(rf"""\b((?:{setting})\s*[=:]\s*['"]?\w+['"]?)""")
        edits = [edit for edit in edits if concerns_it(edit[0])]
        for at, text, is_added in [edit for edit in edits if edit[2]] or edits:
            yield self._of_line(at, f"the setting `{text}`", is_added)
        for tag in dict.fromkeys(str(term.value) for term in terms if term.method == "tag"):
            has_it = id in self._today.graph.by_tag.get(tag, ())
            for at, _, is_added in self._edits(_as_word(tag)):
                if concerns_it(at) and is_added == has_it:
                    yield self._of_tag(at, tag, is_added)
        if any(term.children or term.at_sign for term in terms):
            for at, name, is_added in self._edits(_REF):
                if at.file == own:
                    yield self._of_ref(at, name, is_added)

    def _of_tag(self, at: Location, tag: str, is_added: bool) -> Cause:
        for place, heir, is_new in () if is_added else self._edits(r"[\w.-]+"):
            if is_new and place == at and heir in self._today.graph.by_tag:
                cause = self._of_line(at, f"the tag `{tag}` in favour of `{heir}`", is_added)
                return replace(cause, heir=f"tag:{heir}")
        return self._of_line(at, f"the tag `{tag}`", is_added)

    def _of_ref(self, at: Location, name: str, is_added: bool) -> Cause:
        cause = self._of_line(at, f"a ref to `{name}`", is_added)
        advice = "There is nothing to fix if that ref is needed, so accept it. If not, remove it."
        return replace(cause, undo=advice) if is_added else cause

    def _of_line(self, at: Location, what: str, is_added: bool) -> Cause:
        place, verb = self._today.words.place(at), "adds" if is_added else "removes"
        return Cause(
            at,
            f"This change {verb} {what}, in {place}.",
            f"Undo that edit in {place}.",
        )

    def _of_move(self, file: str, terms: Sequence[Term]) -> Cause:
        folder, place = self._today.project.folder, self._today.words.place
        old, new = folder / self._old_paths[file], Location(file, 1)
        text = f"This change moves {place(Location(str(old)))} to {place(Location(file))}."
        paths = {str(term): folder / term.value for term in terms if term.method == "path"}
        for way, inside, outside in ("now", Path(file), old), ("no longer", old, Path(file)):
            crossed = [x for x in paths if paths[x] in set(inside.parents) - set(outside.parents)]
            text += f" It {way} matches {listed(crossed)}." * bool(crossed)
        return Cause(new, text, "Move the file back.")

    def _file_of(self, id: str) -> str:
        return (
            next(one for one in self._today.projects if id in one.graph.every_id).file_of(id).file
        )

    def _name(self, id: str) -> str:
        graph = self._today.graph
        node = graph.nodes.get(id) or graph.absent[id]
        return str(getattr(node, "name", node.names[0]))

    def _edits(self, pattern: str) -> list[tuple[Location, str, bool]]:
        """Each match that a file has gained or lost, and whether it has gained it."""
        if pattern not in self._net_edits:
            found: dict[tuple[str, str, bool], Location] = {}
            for at, line in _lines_of_patch(self._patch, self._today.project.folder):
                for text in re.findall(pattern, line):
                    found.setdefault((at.file, text, line[0] == ">"), at)
            self._net_edits[pattern] = [
                (at, text, is_added)
                for (file, text, is_added), at in found.items()
                if (file, text, not is_added) not in found
            ]
        return self._net_edits[pattern]

    @cached_property
    def _old_paths(self) -> dict[str, str]:
        """Where each moved file was, from the project's folder."""
        pairs = re.findall(r"(?m)^rename from (.*)\nrename to (.*)$", self._patch)
        # git sees a file that is not staged yet, or much edited, only as a deleted one.
        deleted = {
            Path(old).name: old for old in re.findall(r"--- (.*)\n\+\+\+ /dev/null", self._patch)
        }
        for node in self._today.graph.nodes.values():
            if Path(node.file).name in deleted and not node.file.endswith((".yml", ".yaml")):
                pairs.append((deleted[Path(node.file).name], node.file))
        return {str(self._today.project.folder / new): old for old, new in pairs}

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


def _as_word(text: str) -> str:
    return rf"(?<![\w:-]){re.escape(text)}(?![\w-])"
