"""Turns the flags that the commands share into the project that they work on."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError, shown
from pytest_selectors.jobs.calls import Call
from pytest_selectors.model.command import Command, Status
from pytest_selectors.model.context import Context
from pytest_selectors.model.selection import Selection, Text
from pytest_selectors.resolve import doubts
from pytest_selectors.resolve.projects import nearest_project, projects_under
from pytest_selectors.resolve.resolution import Resolution
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.model import InventoryKeys
from pytest_selectors.support.settings import settings_near

COMMAND_LINE = Location("<command line>")


def survey_of(options: Namespace, needs_project: bool = True) -> Survey:
    """The project at or above --project-dir, else the only one under it."""
    start = Path(options.project_dir).resolve()
    manifest = getattr(options, "manifest", None)
    if not start.is_dir():
        raise SelectorsError(f"{shown(start)} is not a folder")
    folder = nearest_project(start) or _only_project(start, needs_project and not manifest)
    settings = replace(settings_near(folder), notify=warn, verbose=options.verbose)
    workspace = Workspace(settings, _inventory_flags(options))
    context = Context(
        target=options.target,
        vars=workspace.loader_at(folder).read_vars(options.vars, COMMAND_LINE)
        if options.vars
        else {},
        env=_pairs(options.env, "--env"),
        profile=options.profile,
        profiles_dir=Path(options.profiles_dir).resolve() if options.profiles_dir else None,
        manifest=Path(manifest).resolve() if manifest else None,
    )
    return Survey(folder, context, workspace)


def with_context_of_specs(survey: Survey) -> Survey:
    """As the project's guard sees it, unless the flags say otherwise."""
    for spec in survey.workspace.specs(survey.repository):
        if spec.guard and Survey.of_spec(spec, survey.workspace).folder == survey.folder:
            written = replace(spec.context, project=None, state=None, manifest=None)
            return replace(survey, context=written.overlaid(survey.context))
    return survey


def from_flags(survey: Survey, flags: Sequence[str], line: str | None) -> Resolution:
    """What the tool's own flags select, or a whole command `line`."""
    if line and flags:
        raise SelectorsError(f"put {flags[0]} inside --command")
    if line:
        resolution = survey.resolve(Selection(command=Text(line, COMMAND_LINE)))
        unread = doubts.unread(resolution.calls)
        if unread:
            raise SelectorsError(unread[0].as_sentence())
        return resolution
    project = survey.project
    if not project.has_set_algebra and flags[:1] in (["-s"], ["--select"]):
        return survey.resolve(Selection(select=tuple(map(Text, flags[1:]))))
    command = Command(project.tool, (project.listing_verb, *flags), COMMAND_LINE)
    call = Call(at=COMMAND_LINE, text="", command=command, status=Status.SURE)
    part = survey.resolver.part_of(call, survey.context)
    return Resolution(" ".join(flags) or "the whole project", None, [part])


def warn(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _only_project(start: Path, is_needed: bool) -> Path:
    projects = projects_under(start)
    if len(projects) == 1:
        return projects[0]
    if not is_needed:
        return start
    if projects:
        names = ", ".join(map(shown, projects[:10]))
        raise SelectorsError(f"there are several projects here: {names}. Use --project-dir.")
    message = f"there is no dbt or Dataform project at, above or under {shown(start)}"
    raise SelectorsError(f"{message}. Use --project-dir.")


def _inventory_flags(options: Namespace) -> InventoryKeys:
    loads = [Text(target, COMMAND_LINE) for target in getattr(options, "load", [])]
    return InventoryKeys(values=_pairs(getattr(options, "values", []), "--with"), load=tuple(loads))


def _pairs(written: list[str], flag: str) -> dict[str, str]:
    values = {}
    for pair in written:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise SelectorsError(f"{flag} takes KEY=VALUE")
        values[key] = value
    return values
