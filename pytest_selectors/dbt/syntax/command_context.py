"""The context that a dbt command runs in: its flags and variables, over the spec's."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pytest_selectors.dbt.environment.runner import reaches_runner
from pytest_selectors.dbt.parsed import SWITCHES
from pytest_selectors.dbt.syntax.command_line import Invocation, read
from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context, JobSetting
from pytest_selectors.model.dbt_flags import variable_for
from pytest_selectors.model.placeholder import known, placeholders, without_placeholders
from pytest_selectors.support import yamlfile

_SHORT_SWITCHES = {"f": "--full-refresh", "x": "--fail-fast"}
_OFF = ("", "0", "false", "f", "no", "n", "off")


def context_of(command: Command, base: Context, project: Path) -> Context:
    """`base` under the command's own flags and variables, for its project `project`."""
    invocation = read(command)
    context = replace(
        base,
        project=project,
        vars=base.vars | _vars(invocation, base),
        env=_env(command, base),
    )
    # Whether dbt honours these variables depends on its release, so they stay variables.
    if variable_for(command.env, "--target"):
        context = replace(context, target=None)
    if variable_for(command.env, "--profile"):
        context = replace(context, profile=None)
    if variable_for(command.env, "--state"):
        context = replace(context, state=None)

    folder = _folder(command, project)
    flags = Context(
        target=invocation.value("--target"),
        profile=invocation.value("--profile"),
        options=_switches(command, invocation, context),
        job=_job_setting(command, folder) if command.is_job else None,
    )
    return _with_profiles(context.overlaid(flags), command, invocation, folder)


def project_dir(command: Command) -> str | None:
    return read(command).value("--project-dir") or variable_for(command.env, "--project-dir")


def read_vars(text: str, at: Location | None) -> dict[str, Any]:
    """The value of --vars. No error repeats its text, which may hold a secret."""
    try:
        value = yamlfile.parse(os.fsencode(text), "--vars").plain() or {}
    except SelectorsError:
        known(text, "--vars", at)
        message = "--vars is invalid YAML. It takes a mapping, such as '{name: value}'"
        raise SelectorsError(message, at) from None
    if not isinstance(value, dict):
        known(text, "--vars", at)
        raise SelectorsError("--vars must be a YAML mapping, such as '{name: value}'", at)
    return {known(str(name), "--vars", at): item for name, item in value.items()}


def _env(command: Command, base: Context) -> dict[str, str]:
    """The spec's `env` gives a value where the command has only a placeholder."""
    env = {name: value for name, value in base.env.items() if name not in command.unset}
    for name, value in command.env.items():
        if not (placeholders(value) and name in env):
            env[name] = value
    return env


def _vars(invocation: Invocation, base: Context) -> dict[str, Any]:
    """The spec's `vars` give a value where the command has only a placeholder."""
    written = read_vars(invocation.value("--vars") or "", invocation.at)
    for name in base.vars:
        if placeholders(str(written.get(name))):
            del written[name]
    return written


def _folder(command: Command, project: Path) -> Path | None:
    """Where the command runs. None if nothing shows that it is a folder of this repository."""
    if command.folder and command.folder.is_absolute():
        return command.folder
    if command.is_job and project_dir(command) not in (None, ".", "./"):
        return None
    return project


def _job_setting(command: Command, folder: Path | None) -> JobSetting:
    profiles = command.profiles
    if profiles is not None and not without_placeholders(profiles, "").strip():
        profiles = None
    unset = tuple(sorted(command.unset))
    return JobSetting(folder, unset, profiles, command.hosted_target, command.knows_host)


def _switches(command: Command, invocation: Invocation, context: Context) -> tuple[str, ...]:
    """The switches that are on, of those that a project's Jinja can see."""
    if invocation.verb == "ls":
        return ()
    given = set(command.arguments)
    for word in command.arguments:
        if letters := re.match(r"-([dfqx]+)", word):
            given.update(_SHORT_SWITCHES.get(letter, "") for letter in letters[1])
    on = []
    for switch in SWITCHES.values():
        value = variable_for(context.env, switch)
        if value is None and not command.is_job:
            value = variable_for(os.environ, switch)
        if switch in given or (value or "").lower() not in _OFF:
            on.append(switch)
    return tuple(on)


def _with_profiles(
    context: Context, command: Command, invocation: Invocation, folder: Path | None
) -> Context:
    """Follows dbt's search for profiles.yml as far as it depends on the command."""
    if command.hosted_target is not None or command.profiles is not None:
        return replace(context, profiles_made_later=True)

    written = invocation.value("--profiles-dir") or variable_for(command.env, "--profiles-dir")
    if command.is_job and not context.profiles_dir:
        written = written or variable_for(context.env, "--profiles-dir")
    if written:
        if not command.is_job:
            written = os.path.expanduser(written)
        assert context.project
        named = (folder or context.project) / written
        if _has_profiles(named, command, context.project):
            return replace(context, profiles_dir=named.resolve())
        return replace(context, profiles_made_later=True)

    is_searched = command.is_job or folder != context.project
    if folder and is_searched and not context.profiles_dir:
        assert context.project
        if _has_profiles(folder, command, context.project):
            return replace(context, profiles_dir=folder.resolve())
    return context


def _has_profiles(folder: Path, command: Command, project: Path) -> bool:
    path = folder / "profiles.yml"
    if not os.path.isfile(path):
        return False
    return not command.is_job or reaches_runner(path, project)
