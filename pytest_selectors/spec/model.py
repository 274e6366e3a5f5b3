"""What a spec file says, once it is known to be well formed."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from pytest_selectors.errors import Location
from pytest_selectors.yamlfile import Yaml


class Text(Struct, frozen=True):
    """A string, and where it was written."""

    text: str
    at: Location | None = None


class Context(Struct, frozen=True):
    """What a project is parsed with. Paths are absolute, and None is the user's own setting."""

    project: Path | None = None
    target: str | None = None
    vars: dict[str, Any] = {}
    profile: str | None = None
    profiles_dir: Path | None = None
    env: dict[str, str] = {}
    state: Path | None = None
    manifest: Path | None = None
    options: tuple[str, ...] = ()  # a Dataform command's flags that shape the graph

    def overlaid(self, other: Context) -> Context:
        """This context under `other`, whose values win. `vars` and `env` merge by key."""
        return Context(
            other.project or self.project,
            other.target or self.target,
            self.vars | other.vars,
            other.profile or self.profile,
            other.profiles_dir or self.profiles_dir,
            self.env | other.env,
            other.state or self.state,
            other.manifest or self.manifest,
            self.options + other.options,
        )


class Job(Struct, frozen=True):
    file: Path
    name: str | None = None
    step: str | None = None
    values: dict[str, str] = {}  # `with`

    def label(self, file: str) -> str:
        return " ".join(filter(None, [file, self.name, self.step and f"({self.step})"]))


class Selection(Struct, frozen=True, kw_only=True):
    """One of the forms. `select` and `exclude` are one form, and go alone or together."""

    at: Location | None = None
    selector: Text | None = None
    select: tuple[Text, ...] = ()
    exclude: tuple[Text, ...] = ()
    definition: Yaml | None = None
    command: Text | None = None
    job: Job | None = None
    jobs: tuple[Selection, ...] = ()
    resource_types: tuple[str, ...] = ()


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
    least: int = 0
    most: int | None = None


class Expect(Struct, frozen=True, kw_only=True):
    exactly: Names | None = None
    tests: Literal["attached", "none", "any"] | Names | None = None
    includes: Names | None = None
    excludes: Names | None = None
    count: Count | None = None
    within: Selection | None = None
    covers: Selection | None = None
    disjoint_from: Selection | None = None
    reads: Selection | Literal["none"] | None = None
    overlap: Literal["none"] | None = None
    empty: str | None = None


class Waiver(Struct, frozen=True):
    """One entry under `except`."""

    rule: str
    select: Text
    reason: str


class Given(Struct, frozen=True):
    term: Text
    nodes: Names


class Check(Struct, frozen=True, kw_only=True):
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


class SelectorsAudit(Struct, frozen=True):
    at: Location
    excepted: tuple[tuple[Text, str], ...] = ()  # a selector's name, and the reason


class TagsAudit(Struct, frozen=True):
    at: Location
    allowed: tuple[str, ...] | None = None


class Spec(Struct, frozen=True):
    path: Path
    digest: str  # SHA-256 of the bytes that were read, to notice a later edit
    context: Context
    checks: tuple[Check, ...]
    audits: tuple[SelectorsAudit | TagsAudit, ...]
