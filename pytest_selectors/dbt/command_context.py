"""The context that a dbt command runs in: its flags and variables, over the spec's."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pytest_selectors import yamlfile
from pytest_selectors.command import Command, known, placeholders, readable
from pytest_selectors.dbt.commandline import Invocation, read
from pytest_selectors.errors import SelectorsError
from pytest_selectors.spec.model import Context


def context_of(command: Command, base: Context, project: Path) -> Context:
    """`base` under the command's own flags and variables. It runs in or above `project`."""
    invocation = read(command)
    folder = command.folder if command.folder and command.folder.is_absolute() else project

    def given(flag: str) -> str | None:
        return invocation.value(flag) or _variable(command, flag)

    if written := given("--project-dir"):
        project = _project(written, [folder, project, Path(command.at.file).parent], base, command)
    env = {
        name: value
        for name, value in command.env.items()
        if not (placeholders(value) and name in base.env)
    }
    profiles = None
    if written := given("--profiles-dir"):
        profiles = folder / os.path.expanduser(written)
    elif folder != project and not base.profiles_dir:
        profiles = folder
    if profiles and not os.path.isfile(profiles / "profiles.yml"):
        if written:  # it only exists when the job runs, and no other profile may pass for it
            env |= dict.fromkeys(["DBT_PROFILES_DIR", "DBT_ENGINE_PROFILES_DIR"], os.devnull)
        profiles = None
    # Whether dbt honours these variables depends on its release, so they stay variables.
    target = None if _variable(command, "--target") else base.target
    profile = None if _variable(command, "--profile") else base.profile
    state = None if _variable(command, "--state") else base.state
    return replace(base, target=target, profile=profile, state=state).overlaid(
        Context(
            project=project,
            target=invocation.value("--target"),
            vars=_vars(invocation, base),
            profile=invocation.value("--profile"),
            profiles_dir=profiles.resolve() if profiles else None,
            env=env,
        )
    )


def _variable(command: Command, flag: str) -> str | None:
    name = flag[2:].replace("-", "_").upper()
    return command.env.get(f"DBT_ENGINE_{name}") or command.env.get(f"DBT_{name}")


def _project(written: str, bases: list[Path], base: Context, command: Command) -> Path:
    for folder in bases:
        if (folder / written / "dbt_project.yml").is_file():
            return (folder / written).resolve()
    if base.project and (Path(written).is_absolute() or placeholders(written)):
        return base.project  # a path inside a container, which the spec has named for it
    message = f"--project-dir {readable(written)} is not a dbt project here."
    raise SelectorsError(f"{message} If it is one in a container, set `project`.", command.at)


def _vars(invocation: Invocation, base: Context) -> dict[str, Any]:
    text, at = invocation.value("--vars") or "", invocation.at
    try:
        value = yamlfile.parse(text.encode(), "--vars").plain() or {}
    except SelectorsError as error:
        known(text, "--vars", at)
        raise SelectorsError(f"--vars is {error.message}", at) from None
    if not isinstance(value, dict):
        known(text, "--vars", at)
        raise SelectorsError("--vars must be a YAML mapping, such as '{name: value}'", at)
    return {
        known(str(name), "--vars", at): item
        for name, item in value.items()
        if not (name in base.vars and placeholders(str(item)))
    }
