"""What the importer writes, as JSON, and the parent process reads."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

ValueKind = Literal["unknown", "data", "variable", "list", "dict", "function", "object", "dbt"]


class LoadFailure(BaseException):
    """Ends the import, past any `except Exception` in the user's code."""


@dataclass
class LiveValue:
    """A value of the imported program, as far as a reader of its source can use it.

    "data" is None, a number or text. "variable" is an EnvVar that is not set here, with its name
    in `data`. "dbt" is a DbtCliResource.
    """

    kind: ValueKind = "unknown"
    data: str | int | float | bool | None = None
    parts: dict[str, LiveValue] = field(default_factory=dict)  # items, attributes or a closure
    file: str = ""  # where the user's own function or class is written
    line: int = 0  # that of a function's first decorator
    is_past_limit: bool = False  # it is unknown only as it is too large or lies too deep

    def part(self, *keys: str) -> LiveValue | None:
        """What lies under these keys. None if it is known that nothing does."""
        value = self
        for key in keys:
            if value.kind == "unknown":
                return value
            if key not in value.parts:
                return None
            value = value.parts[key]
        return value


@dataclass
class OpPlace:
    """An op's place among those of one graph."""

    graph: str
    name: str
    after: list[str]


@dataclass
class DbtAssets:
    """What Dagster adds to `dbt.cli` for a job's part of one `@dbt_assets` definition."""

    selection: list[str]  # the definition's own flags, or a list of the job's nodes
    indirect: str  # set where Dagster lists the tests too
    last_nodes: list[str]  # with such a list, the names of its nodes, those that none reads first


@dataclass
class DagsterOp:
    """An op, an asset's function or a hook, as one run of a job calls it."""

    name: str
    function: LiveValue
    config: LiveValue
    resources: dict[str, LiveValue]
    places: list[OpPlace]  # outermost first
    conditions: list[str]  # why it may be skipped, each completing "it runs only if ..."
    assets: DbtAssets | None = None
    component_arguments: LiveValue | None = None  # a DbtProjectComponent's `cli_args`

    def everything(self) -> list[LiveValue]:
        """Its function and all that it is given, with the values inside those."""
        values = [self.function, self.config, *self.resources.values()]
        for value in values:  # which grows
            values += value.parts.values()
        return values

    def texts(self) -> list[str]:
        return [value.data for value in self.everything() if isinstance(value.data, str)]


@dataclass
class DagsterTrigger:
    """A schedule or a sensor. That of automation conditions has no name."""

    name: str
    is_on: bool
    crons: list[str] = field(default_factory=list)  # none for a sensor
    zone: str = ""
    after_jobs: list[str] = field(default_factory=list)  # each run of these sets a sensor off
    is_sure: bool = True  # it asks for the whole job each time
    function: LiveValue = field(default_factory=LiveValue)


@dataclass
class DagsterLaunch:
    """One way in which a job starts by itself, and what then runs."""

    trigger: DagsterTrigger
    ops: list[DagsterOp]


@dataclass
class DagsterJob:
    """A job, or the assets that a sensor or automation conditions ask for."""

    name: str
    by_hand: list[DagsterOp]
    launches: list[DagsterLaunch]


@dataclass
class ImportResult:
    """The jobs, or else an error."""

    file: str = ""
    line: int = 0
    error: str = ""
    dagster: list[DagsterJob] | None = None
    selections: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class ImportInputs:
    """All that an import depended on."""

    paths: list[tuple[str, str, str]]  # how it was used, the path, and its state then
    variables: list[str]
    outside: str  # what it did that cannot be watched, which completes "it ..."


@dataclass
class ImportAnswer:
    """The whole of the importer's output."""

    result: ImportResult
    inputs: ImportInputs
