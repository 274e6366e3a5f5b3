"""The `selectors` audit: no selector goes unchecked, and none is silently misread."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_selectors.checks import lint
from pytest_selectors.checks.case import Case
from pytest_selectors.checks.vacuity import excuses_term
from pytest_selectors.errors import SelectorsError, did_you_mean
from pytest_selectors.expression import Term
from pytest_selectors.findings import Finding
from pytest_selectors.project import Project
from pytest_selectors.resolution import Part, Resolver
from pytest_selectors.spec.model import Check, Selection, SelectorsAudit, Spec, Text
from pytest_selectors.workspace import Workspace


def findings(
    audit: SelectorsAudit,
    spec: Spec,
    everyone: Sequence[Spec],
    project: Project,
    workspace: Workspace,
) -> list[Finding]:
    """`everyone` holds all the spec files that may be about this project."""
    checks = [check for other in everyone for check in other.checks]
    subjects = _subjects(checks, project, workspace)
    named = project.selectors()
    excepted = {name.text: name.at for name, _ in audit.excepted}
    found = project.traps()
    for name in sorted(excepted.keys() - named.keys()):
        note = did_you_mean(name, named).strip() or "Remove it from `except`."
        summary = f"there is no selector named {name}"
        found.append(Finding("selectors", summary, excepted[name], notes=(note,)))
    resolver = Resolver(workspace, spec.path.parent)
    parts: dict[str, Part] = {}
    for name, at in named.items():
        try:
            [parts[name]] = resolver.resolve(
                Selection(at=at, selector=Text(name, at)), spec.context
            ).parts
        except SelectorsError as error:
            found += [] if name in excepted else [Finding("error", error.message, error.at)]
    project.prefetch([], terms_of=[part.query for part in parts.values()])

    def is_excused(term: Term) -> bool:
        return any(
            excuses_term(check, term)
            for name, check in subjects
            if name in parts and term in parts[name].terms
        )

    for name, part in parts.items():
        faults = lint.silent_faults(part, is_excused)
        if name not in dict(subjects):
            note = (
                f"Add a check with `selector: {name}`, or give a reason under the audit's `except`."
            )
            faults.append(
                Finding(
                    "selectors", f"no check has the selector {name}", named[name], notes=(note,)
                )
            )
        if name not in excepted:
            found += faults
        elif not faults:
            summary = f"the exception for {name} is not needed"
            found.append(Finding("except", summary, excepted[name], notes=("Remove it.",)))
    for check in spec.checks:
        with suppress(SelectorsError):  # the check reports it
            own = (
                part for part in Case(check, workspace).parts if part.query.selector not in excepted
            )
            found += [trap for part in own for trap in part.project.traps(part.query)]
    return list(lint.distinct(found))


def _subjects(
    checks: Sequence[Check], project: Project, workspace: Workspace
) -> list[tuple[str, Check]]:
    """Each selector of the project that a check is about, by name or through a command."""
    return [
        (name, check)
        for check in checks
        for name in _names(check.selection, check, project, workspace)
    ]


def _names(
    selection: Selection, check: Check, project: Project, workspace: Workspace
) -> Iterator[str]:
    home = Path(check.at.file).parent
    for job in selection.jobs:
        yield from _names(job, check, project, workspace)
    folder = workspace.folder_of(check.context, home)
    if selection.selector and folder == project.folder:
        yield selection.selector.text
    if (selection.command or selection.job) and folder in (project.folder, None):
        with suppress(SelectorsError):
            for part in Resolver(workspace, home).resolve(selection, check.context).parts:
                if part.query.selector and part.project.folder == project.folder:
                    yield part.query.selector
