"""Runs the checks and audits of spec files, sharing projects and the tools' answers."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from pytest_selectors.checks.locking import SpecLock
from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.checks.verdict import Options, judge
from pytest_selectors.errors import Location, ProjectError, SelectorsError, shown
from pytest_selectors.model.context import Context
from pytest_selectors.model.findings import (
    SHARED_CAUSE,
    Finding,
    GraphFacts,
    JobFacts,
    Outcome,
)
from pytest_selectors.model.project import OURSELVES, Project
from pytest_selectors.report.text import one_line, some_of
from pytest_selectors.resolve.resolution import Part, prefetch
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.model import Audit, Check, Spec

if TYPE_CHECKING:
    from pytest_selectors.checks.guard.run import Guard


class GuardItem(Struct, frozen=True):
    """One selector, job or rule of a guard."""

    name: str
    at: Location


Task = Check | Audit | GuardItem


class Runner:
    """Gives the outcome of each task, and describes the graphs that they used."""

    def __init__(self, workspace: Workspace, options: Options) -> None:
        self.workspace = workspace
        self._options = options
        self._prepared: dict[int, ResolvedCheck] = {}
        self._baselines: dict[str, set[str]] = {}
        self._told: set[tuple[str, str]] = set()
        self._locks: dict[Path, SpecLock] = {}
        self._guards: dict[Path, Guard | SelectorsError] = {}
        self._running: dict[Path, list[str]] = {}  # the names of each guard's items that run
        self._of_guards: dict[Path, dict[str, Outcome]] = {}
        self._surveys: dict[Path, Context] = {}  # the first context that each project is checked in
        self._surveyed: set[Path] = set()
        self._waits: dict[str, str] = {}  # of the nodes that their scheduled jobs build
        self._has_failed = False

    def tasks(self, spec: Spec) -> list[Task]:
        """One pytest item each. A guard opens its project to find its own."""
        self.workspace.add_spec(spec)
        self._locks[spec.path] = SpecLock(spec, self.workspace)
        if not spec.guard:
            return [*spec.tasks]
        from pytest_selectors.checks.guard.run import Guard

        try:
            guard = Guard(spec, self.workspace, self._locks[spec.path], self._options)
            self._guards[spec.path], names = guard, guard.items()
        except SelectorsError as error:
            self._guards[spec.path], names = error, ["guard"]
        return [*(GuardItem(name, spec.guard.at) for name in names), *spec.tasks]

    def guard_of(self, spec: Spec) -> Guard:
        guard = self._guards[spec.path]
        if isinstance(guard, SelectorsError):
            raise guard
        return guard

    def prepare(self, tasks: Iterable[tuple[Spec, Task]]) -> None:
        """Opens every project, and asks the tools in batches. Errors wait for their own checks."""
        parts: list[Part] = []

        def resolve(spec: Spec, task: Task) -> None:
            if isinstance(task, Check):
                check = ResolvedCheck(task, self.workspace)
                parts.extend(check.every_part)
                self._prepared[id(task)] = check
            elif isinstance(task, GuardItem):
                self._running.setdefault(spec.path, []).append(task.name)
            else:
                self.workspace.project(spec.context, spec.path.parent)

        self.workspace.attempt_all(partial(resolve, spec, task) for spec, task in tasks)
        prefetch(parts, self._options.verify)

    def run(self, spec: Spec, task: Task) -> Outcome:
        try:
            if isinstance(task, Check):
                return self._check(spec, task)
            if isinstance(task, GuardItem):
                return self._of_guard(spec, task)
            return self._audit(spec, task)
        except SelectorsError as error:
            return _of_error(task, error)

    def header(self) -> list[str]:
        projects = self.workspace.projects
        lines = [_header_line([x for x in projects if x.folder == one.folder]) for one in projects]
        for guard in self._guards.values():
            subjects = () if isinstance(guard, SelectorsError) else guard.today.subjects
            names = [one_line(subject.name) for subject in subjects if subject.is_partly_guarded]
            if names:
                lines.append(
                    f"selectors: not fully guarded, as a command cannot be read: {some_of(names)}"
                )
        return list(dict.fromkeys(lines))

    def news(self) -> list[GraphFacts]:
        """The graphs that are new, or have a new baseline, since the last call."""
        from pytest_selectors.checks import facts

        found = []
        for project in self.workspace.projects:
            baseline = " ".join(sorted(self._baselines.get(project.fingerprint, ())))
            if (project.fingerprint, baseline) not in self._told:
                self._told.add((project.fingerprint, baseline))
                found.append(facts.of_graph(project, baseline, self._waits))
        return found

    def scheduled_jobs(self) -> list[JobFacts]:
        """Those of the projects that have been checked since the last call."""
        from pytest_selectors.checks import facts
        from pytest_selectors.resolve.survey import Survey

        found = []
        for folder in self._surveys.keys() - self._surveyed:
            self._surveyed.add(folder)
            jobs, waits = facts.scheduled_jobs(
                Survey(folder, self._surveys[folder], self.workspace)
            )
            found += jobs
            self._waits |= waits
        return found

    def _check(self, spec: Spec, task: Check) -> Outcome:
        check = self._prepared.pop(id(task), None) or ResolvedCheck(task, self.workspace)
        outcome = judge(check, spec, self._options, self._locks[spec.path], self._has_failed)
        self._has_failed = self._has_failed or bool(outcome.findings)
        if not self._options.report:
            return outcome
        from pytest_selectors.checks import facts

        for part in check.parts:
            baseline = part.project.baseline(part.query)
            if baseline:
                self._baselines.setdefault(part.project.fingerprint, set()).add(baseline)
        self._surveys.setdefault(check.subject.projects[0].folder, task.context)
        return facts.with_details(outcome, check)

    def _of_guard(self, spec: Spec, item: GuardItem) -> Outcome:
        from pytest_selectors.checks.guard.outcomes import outcomes_of

        if spec.path not in self._of_guards:
            first, *others = running = self._running[spec.path]
            try:
                guard = self.guard_of(spec)
                outcomes = outcomes_of(guard, running, self._options)
                self._surveys.setdefault(guard.today.project.folder, spec.context)
            except SelectorsError as error:
                outcomes = {first: _of_error(GuardItem(first, item.at), error)}
                for name in others:
                    outcomes[name] = Outcome(name=name, at=item.at, told_under=first)
            self._of_guards[spec.path] = outcomes
        return self._of_guards[spec.path][item.name]

    def _audit(self, spec: Spec, audit: Audit) -> Outcome:
        from pytest_selectors.checks import audits

        return audits.outcome(audit, spec, self.workspace, self._options.update)


def _of_error(task: Task, error: SelectorsError) -> Outcome:
    text = error.message if error.at == task.at else str(error)
    summary, *notes = text.split("\n")
    rule = SHARED_CAUSE if isinstance(error, ProjectError) else "error"
    description = task.description if isinstance(task, Check) else ""
    findings = (Finding(rule, summary, notes=tuple(notes)),)
    return Outcome(name=task.name, at=task.at, description=description, findings=findings)


def _header_line(contexts: list[Project]) -> str:
    """One for a project, however many targets it is parsed for."""
    project = contexts[0]
    details = [f"{project.tool} {project.release}"]
    targets = list(dict.fromkeys(one.target for one in contexts if one.target))
    if targets:
        details.append(f"target{'s' * (len(targets) > 1)} {some_of(targets)}")
    details.append(f"{len(project.graph.nodes):,} nodes")
    if project.answered_by != OURSELVES:
        details.append(f"answered by {project.answered_by}")
    details += dict.fromkeys(caveat for one in contexts for caveat in one.caveats)
    where = "" if shown(project.folder) == "." else f" ({shown(project.folder)})"
    return f"selectors: {project.name}{where}: {', '.join(details)}"
