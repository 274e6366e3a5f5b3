"""A check with all its selections resolved."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.checks.baseline import Held
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.command import Status
from pytest_selectors.model.graph import Graph, Ids, Node
from pytest_selectors.model.project import Project
from pytest_selectors.model.selection import Selection
from pytest_selectors.resolve.resolution import Part, Resolution, united
from pytest_selectors.resolve.resolver import Resolver
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.model import Check, Names


class Operand(Struct):
    """The selection that a rule takes, resolved in the context of each of the check's calls."""

    by_project: dict[Project, Resolution]
    whole: Resolution  # in all of them together

    def beside(self, part: Part) -> Resolution:
        return self.by_project[part.project]


class Listed(Struct, frozen=True):
    """A list of names, looked up."""

    ids: Ids
    unknown: tuple[str, ...]  # names that no node has


class ResolvedCheck:
    """A check's subject, the operands of its rules, and the selections that it waives."""

    def __init__(
        self,
        check: Check,
        workspace: Workspace,
        subject: Resolution | None = None,
        graph: Graph[Node] | None = None,
    ) -> None:
        """The guard brings its own `subject`, and a `graph` of all that it knows."""
        expect = check.expect
        is_timed = bool(expect.every or expect.stale_parents or expect.in_order)
        self._resolver = Resolver(workspace, Path(check.at.file).parent, check.given, is_timed)
        self._listed: dict[int, Listed] = {}
        self.held: list[Held] = []  # what a locked check may not move from
        self.check = check
        self._workspace = workspace
        self.expect = expect
        self.subject = subject or self._resolver.resolve(check.selection, check.context)
        self.graph = graph or self.subject.graph
        self.is_about_tests = self.subject.is_about_tests
        if check.members:
            self.is_about_tests = check.members == "tests"
        self.operands: dict[str, Operand] = {}
        for rule in check.expect.__struct_fields__:
            value = getattr(check.expect, rule)
            if isinstance(value, Selection):
                self.operands[rule] = self._operand(value)
        self.waivers = [
            (waiver, self._operand(Selection(at=waiver.select.at, select=(waiver.select,))).whole)
            for waiver in check.waivers
        ]

    def members(self, ids: Ids) -> Ids:
        return self.subject.members(ids, self.is_about_tests)

    @cached_property
    def tests_rule(self) -> str | Names | None:
        """The expectation about tests, written or by default."""
        if self.expect.tests:
            return self.expect.tests
        if self.expect.exactly and self.subject.takes_tests and not self.is_about_tests:
            return "attached"
        return None

    def listed(self, names: Names) -> Listed:
        if id(names) not in self._listed:
            ids = self.graph.ids_by_name
            unknown = frozenset(names.names).difference(ids)
            known = frozenset(filter(None, map(ids.get, names.names)))
            in_order = tuple(filter(unknown.__contains__, names.names)) if unknown else ()
            self._listed[id(names)] = Listed(known, in_order)
        return self._listed[id(names)]

    @property
    def survey(self) -> Survey:
        context, home = self.check.context, Path(self.check.at.file).parent
        return Survey(self._workspace.folder_of(context, home) or home, context, self._workspace)

    @cached_property
    def scheduled(self) -> Resolution:
        """Every scheduled job of the project."""
        every = Selection(at=self.check.at, every="scheduled")
        return self._resolver.resolve(every, self.check.context)

    @cached_property
    def builders(self) -> Resolution:
        """The jobs that rules about time look at. A plain selection is built by all of them."""
        has_jobs = self.subject.calls or any(part.job for part in self.subject.parts)
        return self.subject if has_jobs else self.scheduled

    @cached_property
    def building_parts(self) -> list[Part]:
        """The parts, less any job that only lists or compiles beside one that builds."""
        verbs = {part.query.verb for part in self.subject.parts}
        idle_verbs = set()
        if verbs != {"compile"}:
            idle_verbs.add("compile")
        if verbs - {"ls", "compile"}:
            idle_verbs.add("ls")
        if verbs != {"freshness"}:  # which takes models, and builds none
            idle_verbs.add("freshness")
        parts = self.subject.parts
        return [part for part in parts if not part.command or part.query.verb not in idle_verbs]

    @cached_property
    def idle_parts(self) -> list[Part]:
        """What the idle calls would take, to explain a node that nothing else takes."""
        parts = []
        for call in self.subject.having(Status.IDLE):
            with suppress(SelectorsError):
                if call.command:
                    part = self._resolver.part_of(call, self.check.context)
                    _ = part.selected  # it may need artifacts, which an idle call is not asked for
                    parts.append(part)
        return parts

    @property
    def parts(self) -> list[Part]:
        """Those of the subject and of the operands."""
        parts = list(self.subject.parts)
        for operand in self.operands.values():
            parts += operand.whole.parts
        return parts

    @property
    def every_part(self) -> list[Part]:
        """Those of the waivers too."""
        parts = self.parts
        for _, waived in self.waivers:
            parts += waived.parts
        return parts

    def _operand(self, selection: Selection) -> Operand:
        if any(inner.job or inner.every == "scheduled" for inner in selection.inside()):
            whole = self._resolver.resolve(selection, self.check.context)  # a job has its own
            return Operand(dict.fromkeys(self.subject.projects, whole), whole)
        by_project: dict[Project, Resolution] = {}
        for part in self.subject.parts:
            if part.project not in by_project:
                by_project[part.project] = self._resolver.resolve(selection, part.context)
        first, *others = by_project.values()
        if not others:
            return Operand(by_project, first)
        whole = united(first.label, first.at, [first, *others])
        return Operand(by_project, replace(whole, entries=(), aliases=first.aliases))
