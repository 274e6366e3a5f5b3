"""What actions/checkout puts where, and the calls that may therefore run on another project."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.github.actions import is_own_repository
from pytest_selectors.jobs.formats.github.template import WorkflowTemplate
from pytest_selectors.model.command import Command
from pytest_selectors.model.placeholder import placeholders
from pytest_selectors.support.yamlfile import Yaml


class ForeignCheckout(Struct, frozen=True):
    """A step that checks out another repository."""

    at: Location
    folder: Path


def after_checkout(
    step: Yaml, template: WorkflowTemplate, context: JobContext, foreign: list[ForeignCheckout]
) -> JobContext:
    """Adds the step to `foreign` if it takes another repository."""
    folder = template.root / template.render(step.get("with", "path"))
    repository = template.render(step.get("with", "repository"))
    if is_own_repository(repository, template.root):
        if folder != template.root:
            context.reading.aliases[folder] = template.root
        return context
    foreign.append(ForeignCheckout(step.at, folder))
    if folder == template.root:  # so that none of this repository's scripts is read in its place
        return context.cd(context.reading.value_or_placeholder("github.workspace"))
    return context


def unread_if_foreign(call: Call, foreign: list[ForeignCheckout], root: Path) -> Call:
    for checkout in foreign:
        if call.command and _may_use(call.command, checkout.folder, root):
            cause = "this may run on the project of another repository, which the job checks out"
            return replace(call, command=None, cause=cause, behind=(*call.behind, checkout.at))
    return call


def _may_use(command: Command, folder: Path, root: Path) -> bool:
    places = [os.path.relpath(command.folder or root, root)]
    places += [value for name, value in command.env.items() if name.endswith("PROJECT_DIR")]
    places += re.findall(r"--project-dir[=\0]([^\0]*)", "\0".join(command.arguments))
    if command.tool == "dataform":  # which takes its folder without a flag
        places += command.arguments
    if folder == root or placeholders(" ".join([str(folder), *places])):
        return True
    return any(folder.name in Path(place).parts for place in places)
