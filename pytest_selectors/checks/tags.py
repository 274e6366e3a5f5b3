"""Tags that are probably not what their author meant."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from pytest_selectors.errors import Location, did_you_mean
from pytest_selectors.findings import Finding, Offender
from pytest_selectors.project import Project

_SEPARATORS = re.compile(r"[-_.\s]")


def findings(project: Project, allowed: Sequence[str] | None = None) -> Iterator[Finding]:
    """A package's tags are not the user's to fix, so they only serve for comparison."""
    by_tag = project.graph.by_tag
    spellings = defaultdict(list)
    for tag in sorted(
        by_tag,
        key=lambda tag: (not _is_allowed(tag, allowed), -len(by_tag[tag]), tag != tag.lower(), tag),
    ):
        spellings[_SEPARATORS.sub("", tag).casefold()].append(tag)
    for usual, *others in spellings.values():
        for tag in (usual, *others):
            words = tag.replace(",", " ").split()
            if tag != usual:
                summary = f"the tags {tag} and {usual} differ only by case or separator"
                yield from _finding(
                    project,
                    tag,
                    summary,
                    f"A selector takes one and misses the other. Write {usual}.",
                )
            elif "," in tag or (words[1:] and all(word in by_tag for word in words)):
                yield from _finding(
                    project,
                    tag,
                    f"{tag!r} is one tag, not several",
                    f"Write it as a list: {words}.",
                )
            elif not _is_allowed(tag, allowed):
                note = (
                    did_you_mean(tag, allowed or ()).strip()
                    or "Correct it, or add it to `tags` under `audit`."
                )
                yield from _finding(project, tag, f"the tag {tag} is not allowed", note)


def _is_allowed(tag: str, allowed: Sequence[str] | None) -> bool:
    return allowed is None or any(
        tag == pattern or fnmatchcase(tag, pattern) for pattern in allowed
    )


def _finding(project: Project, tag: str, summary: str, note: str) -> Iterator[Finding]:
    graph = project.graph
    own = sorted(filter(project.is_own, set(graph.by_tag[tag])))
    if ids := [id for id in own if id not in graph.tests] or own:
        offenders = tuple(
            Offender(id, graph.name(id), "unexpected", f"has the tag {tag}") for id in ids
        )
        at = project.origin(ids[0], "tags", tag) or Location(
            str(project.folder / graph.nodes[ids[0]].file)
        )
        yield Finding("tags", summary, at, offenders, (note,))
