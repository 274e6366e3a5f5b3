"""What a rule is given, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.errors import Location
from pytest_selectors.model.graph import NOTHING, Ids
from pytest_selectors.resolve.resolution import Part, SelectedBy, as_resolved, surely_taken, union


class Breach(Struct, frozen=True):
    """How one rule is broken."""

    rule: str
    summary: str = ""  # "{count}" stands for the number of nodes. If empty, the counts say it all
    unexpected: Ids = NOTHING
    missing: Ids = NOTHING
    unbuilt: Ids = NOTHING
    unknown: tuple[str, ...] = ()  # names in a list that no node has
    at: Location | None = None
    is_blank: bool = False  # a list that is still to be filled
    reasons: dict[str, str] = {}  # by id, where the rule has words of its own
    # Likewise by pairs of nodes, of which the first is the offender and either may be waived.
    links: dict[tuple[str, str], str] = {}
    place: str = ""  # the destination, where a selection has several
    parts: Sequence[Part] | None = None  # those that build there

    @property
    def nodes(self) -> Ids:
        return self.unexpected.union(self.missing, self.unbuilt, *self.links)

    def without(self, ids: Ids) -> Breach:
        links = {link: why for link, why in self.links.items() if ids.isdisjoint(link)}
        unexpected = frozenset(first for first, _ in links) if self.links else self.unexpected - ids
        return replace(
            self,
            links=links,
            unexpected=unexpected,
            missing=self.missing - ids,
            unbuilt=self.unbuilt - ids,
        )


class Taken:
    """What a check's subject takes, as it was resolved or with one part edited."""

    def __init__(self, check: ResolvedCheck, selected_by: SelectedBy = as_resolved) -> None:
        self._check = check
        self.by = selected_by

    @cached_property
    def at_least(self) -> Ids:
        """What every run builds."""
        return surely_taken(self._check.building_parts, self.by)

    @cached_property
    def at_most(self) -> Ids:
        """What the sure and the possible calls take together."""
        return union(self._check.subject.parts, self.by)


def if_any(breach: Breach) -> Breach | None:
    is_broken = breach.unexpected or breach.missing or breach.unbuilt or breach.unknown
    return breach if is_broken else None
