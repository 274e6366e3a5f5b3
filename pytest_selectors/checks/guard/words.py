"""The phrases that the guard's sentences are made of. Users' text stands in backticks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec import Struct

from pytest_selectors.errors import Location, shown
from pytest_selectors.model.graph import Graph, Node
from pytest_selectors.report.text import plural, some_of

MAX_NAMED = 4


class Cause(Struct, frozen=True):
    """One thing that a change did, and the edit that would undo it, each as a sentence."""

    at: Location
    text: str
    undo: str = ""
    heir: str = ""  # a term for what has taken the place of a tag or a model


class Words(Struct, frozen=True):
    """For one project."""

    graph: Graph[Node]
    repository: Path
    selector_noun: str

    def place(self, at: Location) -> str:
        """From the repository's root, as a pull request shows it."""
        path = Path(shown(at.file, self.repository)).as_posix()
        return f"`{path}:{at.line}`" if at.line else f"`{path}`"

    def title(self, *keys: str) -> str:
        """Such as "the jobs `a` and `b`"."""
        phrases = []
        for kind, noun in ("job:", "job"), ("selector:", self.selector_noun):
            names = [key.removeprefix(kind) for key in keys if key.startswith(kind)]
            if names:
                phrases.append(f"the {noun}{'s' * (len(names) > 1)} {listed(names)}")
        return ", and ".join(phrases)

    def counted(self, ids: Iterable[str], adjective: str = "") -> str:
        """Such as "2 models and 1 seed"."""
        kinds = sorted(Counter(map(self._kind, ids)).items())
        return some_of([plural(count, f"{adjective} {kind}".strip()) for kind, count in kinds])

    def named(self, ids: Collection[str], adjective: str = "") -> str:
        """Such as "the seed `a`", or "2 seeds (`a` and `b`)"."""
        names, count = listed(sorted(map(self.graph.name, ids))), self.counted(ids, adjective)
        return f"the {count.removeprefix('1 ')} {names}" if len(ids) == 1 else f"{count} ({names})"

    def these(self, ids: Collection[str]) -> str:
        return f"this {self._kind(*ids)}" if len(ids) == 1 else f"these {self.counted(ids)}"

    def verb(self, key: str, ids: Collection[str]) -> str:
        """What a job or selector does to these nodes."""
        if not key.startswith("job"):
            return "selects"
        kinds = set(map(self._kind, ids))
        if kinds == {"source"}:
            return "checks"
        return "runs" if ids and self.graph.tests.issuperset(ids) else "builds"

    def _kind(self, id: str) -> str:
        node = self.graph.nodes.get(id) or self.graph.absent.get(id)
        return node.kind.replace("_", " ") if node else "model"


def listed(names: Collection[str]) -> str:
    return some_of(
        [f"`{name}`" for name in names], MAX_NAMED if len(names) > MAX_NAMED + 2 else len(names)
    )


def agreeing(things: Collection[str], one: str = "it", many: str = "them") -> str:
    return one if len(things) == 1 else many


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
