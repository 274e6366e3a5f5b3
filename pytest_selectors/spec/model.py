"""What a spec file says, once it is known to be well formed."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar, Literal

from msgspec import Struct

from pytest_selectors.errors import Location
from pytest_selectors.model.context import Context
from pytest_selectors.model.selection import Selection, Text
from pytest_selectors.support.yamlfile import Yaml

GUARD_RULES = ("syntax", "built", "reads", "tested", "fresh", "apart", "in_order")


class Names(Struct, frozen=True):
    """A list of nodes. Lists are long, so a name's line is only looked up when it is needed."""

    names: tuple[str, ...]
    source: Yaml

    @property
    def is_blank(self) -> bool:
        return self.source.is_null

    def line_of(self, name: str) -> Location:
        return next((item.at for item in self.source.items() if item.text == name), self.source.at)


class Count(Struct, frozen=True):
    """How many members there may be."""

    least: int = 0
    most: int | None = None


class Expect(Struct, frozen=True, kw_only=True):
    """The keys under a check's `expect`."""

    exactly: Names | None = None
    locked: bool = False
    tests: Literal["attached", "none", "any"] | Names | None = None
    includes: Names | None = None
    excludes: Names | None = None
    count: Count | None = None
    within: Selection | None = None
    covers: Selection | None = None
    disjoint_from: Selection | None = None
    reads: Selection | Literal["none"] | None = None
    overlap: Literal["none"] | None = None
    every: Text | None = None  # a duration
    stale_parents: Literal["none"] | None = None
    in_order: bool = False
    full_refresh: Selection | Literal["none"] | None = None
    empty: str | None = None


class Waiver(Struct, frozen=True):
    """One entry under a check's `except`."""

    rule: str
    select: Text
    reason: str


class Given(Struct, frozen=True):
    """The nodes that a state term is pretended to match."""

    term: Text
    nodes: Names


class Check(Struct, frozen=True, kw_only=True):
    """A selection, and what must hold for it."""

    name: str
    at: Location
    selection: Selection
    expect: Expect
    context: Context = Context()  # the file's, overlaid with the check's own
    description: str = ""
    members: Literal["nodes", "tests"] | None = None
    may_match_nothing: Literal[True] | tuple[Text, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    given: tuple[Given, ...] = ()


class Ignore(Struct, frozen=True, kw_only=True):
    """One entry under the inventory's `ignore`."""

    at: Location
    reason: str
    file: Path | None = None
    name: str | None = None
    step: str | None = None


class InventoryKeys(Struct, frozen=True, kw_only=True):
    """What a spec says of the repository's jobs, which their own files cannot."""

    at: Location | None = None
    values: dict[str, str] = {}  # `with`
    scheduled: tuple[Selection, ...] = ()
    load: tuple[Text, ...] = ()
    ignore: tuple[Ignore, ...] = ()
    assume_schedules_on: bool = False


class Audit(Struct, frozen=True):
    """A check of the whole project."""

    at: Location
    name: ClassVar[str]


class SelectorsAudit(Audit, frozen=True):
    """Each named selector has a check, and is read as it is written."""

    name = "audit_selectors"
    waivers: tuple[tuple[Text, str], ...] = ()  # a selector's name, and the reason


class TagsAudit(Audit, frozen=True):
    """No tag is a slip for another."""

    name = "audit_tags"
    allowed: tuple[str, ...] | None = None


class JobsAudit(Audit, frozen=True):
    """Every call is read, and every scheduled job is checked."""

    name = "audit_jobs"


class IgnoreAudit(Audit, frozen=True):
    """Each entry under the inventory's `ignore` is needed. Having one asks for this."""

    name = "inventory"


class GuardKeys(Struct, frozen=True, kw_only=True):
    """What a spec says under `guard`."""

    at: Location
    leave_out: Selection | None = None
    skip: tuple[str, ...] = ()


class Spec(Struct, frozen=True):
    """One spec file."""

    path: Path
    digest: str  # SHA-256 of the bytes that were read, to notice a later edit
    context: Context
    checks: tuple[Check, ...]
    audits: tuple[Audit, ...]
    inventory: InventoryKeys | None = None
    guard: GuardKeys | None = None

    @property
    def tasks(self) -> list[Check | Audit]:
        """One pytest item each. The guard finds its own."""
        return [*self.checks, *self.audits]
