"""The results of checks, as plain data. Every report renders these, and only these."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from pytest_selectors.errors import Location
from pytest_selectors.model.recording import Recording

# How a node offends: selected but not expected, the reverse, or read but not built.
Mark = Literal["unexpected", "missing", "unbuilt"]
ACCEPT_COMMAND = "pytest --selectors-update"
UPDATE_HINT = f"If the change is intended: {ACCEPT_COMMAND}"
SHARED_CAUSE = "project-error"  # the rule of a finding that all checks of a project share


class JobReason(Struct, frozen=True):
    """Why one job of several takes or leaves a node."""

    job: str  # its short name
    reason: str
    builds: bool = False


class Offender(Struct, frozen=True):
    """A node that is on the wrong side of a rule, or that changed side in a comparison."""

    id: str  # empty for a name that no node has
    name: str
    mark: Mark
    reason: str  # one short line
    per_job: tuple[JobReason, ...] = ()  # in a check of several jobs, one entry for each
    term: str = ""  # in a comparison, the term that takes the node on one side only
    differing_rule: str = ""  # in a comparison, what the two tools do differently, where known


class Finding(Struct, frozen=True):
    """One way in which a check fails."""

    rule: str  # the spec key, or a word such as "dead-term", "trap" or "error"
    summary: str  # a phrase that can stand on a failure's first line: "2 unexpected"
    at: Location | None = None
    offenders: tuple[Offender, ...] = ()
    notes: tuple[str, ...] = ()  # sentences: the cause, the fix
    about: str = ""  # what a lock knows it by, where that is not its summary
    # The guard's sentences on what changed, why that matters, and the edit that would mend it.
    causes: tuple[str, ...] = ()
    risk: str = ""
    fix: str = ""
    is_brief: bool = False  # its summary says it all, so only a full listing names its nodes

    @property
    def sentences(self) -> list[str]:
        return list(filter(None, [*self.causes, self.risk, self.fix, *self.notes]))

    def as_sentence(self) -> str:
        place = f"{self.at}: " if self.at else ""
        return " ".join([f"{place}{self.summary}.", *self.notes])


def advised(rule: str, summary: str, at: Location | None, *notes: str) -> Finding:
    """A finding that is about no nodes. Empty notes are left out."""
    return Finding(rule, summary, at, notes=tuple(filter(None, notes)))


class NodeFacts(Struct, frozen=True):
    """What reports show of a node."""

    name: str
    kind: str  # the resource type
    is_test: bool
    tags: tuple[str, ...]
    materialized: str | None
    parents: tuple[str, ...]
    file: str = ""


class GraphFacts(Struct, frozen=True):
    """One project, parsed in one context. Holds no variable's value and no credential."""

    fingerprint: str
    tool: str  # "dbt" or "dataform"
    release: str
    project: str  # its name
    folder: str
    target: str | None
    answered_by: str  # "pytest-selectors", or the tool
    baseline: str | None  # the fingerprint of the state that it was compared with
    nodes: dict[str, NodeFacts]
    longest_waits: dict[str, str] = {}  # by id, in words, for the nodes that a schedule builds


class Update(Struct, frozen=True):
    """The names that `--selectors-update` would write under one key of a check's `expect`."""

    file: str
    digest: str  # of the file, as it was collected
    check: str
    key: Literal["exactly", "tests"]
    names: tuple[str, ...]


class NeedlessWaiver(Struct, frozen=True):
    """An entry under `except` that `--selectors-update` would remove."""

    file: str
    digest: str  # of the file, as it was collected
    check: str  # the name of the check or audit
    line: int  # of the text below
    text: str  # the term or name that is waived, as the spec's model holds it
    rule: str = ""  # the rule that it waives; empty in an audit


class LockUpdate(Struct, frozen=True, kw_only=True):
    """What the guard or one locked check is to have in the lock, once the run ends."""

    file: str  # the spec's
    check: str | None  # None for the guard
    recording: Recording
    accepted: tuple[str, ...] = ()  # lines that say what was red
    locked_checks: tuple[str, ...]  # all of the spec's, whether or not they run
    has_guard: bool


class News(Struct, frozen=True):
    """What a change does to a guarded project, whether or not that is red."""

    lines: tuple[str, ...]
    is_since_lock: bool  # as there is no base commit


class RuleFacts(Struct, frozen=True):
    """One key of a check's `expect`, for a reviewer to read."""

    key: str
    value: str  # on one line, such as "config.materialized:table" or "12 names"


class WaiverFacts(Struct, frozen=True):
    """One entry under `except`, for a reviewer to read."""

    rule: str
    select: str
    reason: str


class JobFacts(Struct, frozen=True, kw_only=True):
    """One job or plain selection, as a column of the report's matrix."""

    name: str  # short: "nightly", or "refresh.yml: build"
    label: str = ""  # in full, such as its command
    at: Location | None = None  # where a job is defined; with `name`, it tells jobs apart
    is_job: bool = False  # read from a job's file or the inventory, so not a plain selection
    schedule: str = ""  # in words
    written_schedule: str = ""
    definition: tuple[str, ...] = ()  # a selector's definition, or a job's commands
    reasons: dict[str, str] = {}  # by id, why it takes each member
    members: dict[str, tuple[str, ...]] = {}  # ids, by the fingerprint of each call's graph
    problem: str = ""  # why its members are not known, if it cannot be resolved


class Outcome(Struct, frozen=True, kw_only=True):
    """One check or audit, which passed if it has no findings."""

    name: str
    at: Location
    blamed: Location | None = None  # the line to look at first, where that is not in the spec
    told_under: str = ""  # the item whose failure reports this one's too
    news: News | None = None  # on one of a guard's items, when a report is asked for
    description: str = ""
    selection: str = ""  # as one line of text; empty for an audit
    findings: tuple[Finding, ...] = ()
    known_gaps: tuple[Finding, ...] = ()  # those that the lock has, which fail nothing
    # By graph fingerprint, the ids of all selected nodes. Filled only when a report is asked for.
    selected: dict[str, tuple[str, ...]] = {}
    # Likewise, the members of each job: the entries of `jobs`, or else the one selection.
    jobs: dict[str, tuple[str, ...]] = {}
    job_facts: tuple[JobFacts, ...] = ()  # likewise, the same jobs in more detail
    rules: tuple[RuleFacts, ...] = ()  # likewise
    waivers: tuple[WaiverFacts, ...] = ()  # likewise
    targets: tuple[str, ...] = ()  # likewise, the names of those that it was resolved on
    # What is to be written to the spec and its lock, once the run ends.
    updates: tuple[Update, ...] = ()
    needless_waivers: tuple[NeedlessWaiver, ...] = ()
    lock: LockUpdate | None = None


class Payload(Struct, frozen=True):
    """What the process that ran a check hands to the one that reports."""

    outcome: Outcome
    header: list[str]
    graphs: list[GraphFacts]  # those that it has not handed over yet
    scheduled: list[JobFacts] = []  # likewise, the inventory's scheduled jobs


class PythonTest(Struct, frozen=True):
    """A test in Python that uses the `selector_project` fixture."""

    name: str  # pytest's id of it
    at: Location
    verdict: Literal["passed", "failed", "skipped"]
    message: str = ""


class Gap(Struct, frozen=True):
    """Something that keeps a run from vouching for all checks, such as a collection error."""

    cause: str
    file: str = ""  # from pytest's root folder


class Change(Struct, frozen=True):
    """How one selector or job differs between the two sides of a comparison."""

    name: str
    # "refused": only one side's tool refuses it, which is a difference. `notes` say which.
    status: Literal["changed", "added", "removed", "refused", "unresolved"]
    entered: tuple[Offender, ...] = ()
    left: tuple[Offender, ...] = ()
    notes: tuple[str, ...] = ()


class OtherSide(Struct, frozen=True):
    """What `diff` compares the working tree with."""

    kind: Literal["ref", "dbt", "target"]
    name: str  # the git ref, the other dbt's release, or the other target
    own: str = ""  # the release or target that the working tree has as it is
