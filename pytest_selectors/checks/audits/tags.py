"""Tags that are probably not what their author meant."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set
from fnmatch import fnmatchcase

from pytest_selectors.errors import did_you_mean, nearest
from pytest_selectors.model.findings import Finding, Offender
from pytest_selectors.model.project import Project

MIN_MISSPELT = 5  # letters. Shorter tags are one letter apart by chance, as job and jib are
_SEPARATORS = re.compile(r"[-_.\s]")
_TAGS_OF_HOOKS = ("on-run-start", "on-run-end")  # dbt gives these by itself


def findings(project: Project, allowed: Sequence[str] | None = None) -> Iterator[Finding]:
    for tag, summary, note in _faults(project.graph.by_tag, allowed):
        if own_nodes(project, tag):
            yield _finding(project, tag, summary, note)


def _finding(project: Project, tag: str, summary: str, note: str) -> Finding:
    graph, own = project.graph, own_nodes(project, tag)
    ids = [id for id in own if id not in graph.tests] or own
    reason = f"has the tag {tag}"
    offenders = tuple(Offender(id, graph.name(id), "unexpected", reason) for id in ids)
    at = project.origin(ids[0], "tags", tag) or project.file_of(ids[0])
    return Finding("tags", summary, at, offenders, (note,), about=f"the tag {tag}")


def own_nodes(project: Project, tag: str) -> list[str]:
    """A package's tags are not the user's to fix, so they only serve for comparison."""
    if tag in _TAGS_OF_HOOKS:
        return []
    return sorted(filter(project.is_own, set(project.graph.by_tag[tag])))


def _faults(
    by_tag: dict[str, list[str]], allowed: Sequence[str] | None
) -> Iterator[tuple[str, str, str]]:
    """Each faulty tag, the fault and the fix."""

    def is_allowed(tag: str) -> bool:
        return allowed is None or any(tag == p or fnmatchcase(tag, p) for p in allowed)

    def oddness(tag: str) -> tuple[bool, int, bool, str]:
        return not is_allowed(tag), -len(by_tag[tag]), tag != tag.lower(), tag

    usual_spellings: dict[str, str] = {}
    for tag in sorted(by_tag, key=oddness):
        usual = usual_spellings.setdefault(_SEPARATORS.sub("", tag).casefold(), tag)
        words = tag.replace(",", " ").split()
        if tag != usual:
            summary = f"the tags {tag} and {usual} differ only by case or separator"
            yield tag, summary, f"A selector takes one and misses the other. Write {usual}."
        elif "," in tag or (words[1:] and all(word in by_tag for word in words)):
            yield tag, f"{tag!r} is one tag, not several", f"Write it as a list: {words}."
        elif not is_allowed(tag):
            hint = did_you_mean(tag, allowed or ()).strip()
            yield tag, f"the tag {tag} is not allowed", hint or "Correct it, or allow it."


def near_misses(project: Project, old: Set[str], recent: Set[str]) -> Iterator[Finding]:
    """New tags that are nearly an old one, or one that has come since."""
    for tag in sorted(project.graph.by_tag.keys() - old):
        # As biweekly is to weekly, a tag with a prefix means something else.
        usual_tags = old if tag in recent else old | recent
        others = [other for other in usual_tags if not _has_prefix(tag, other)]
        for usual in (
            nearest(tag, others) if len(tag) >= MIN_MISSPELT and own_nodes(project, tag) else ()
        ):
            note = (
                f"A selector takes one and misses the other. If they mean the same, write {usual}."
            )
            yield _finding(project, tag, f"the new tag {tag} is nearly the tag {usual}", note)


def _has_prefix(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    return len(longer) - len(shorter) > 1 and longer.endswith(shorter)
