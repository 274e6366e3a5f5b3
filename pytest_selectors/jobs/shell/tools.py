"""Notes a call of dbt or Dataform, with all that surrounds it."""

from __future__ import annotations

from pathlib import Path

from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.conditions import Condition, Conditions
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.shell import changes, clones, files
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import UNSEEN, given_or_placeholder, is_known, settled
from pytest_selectors.jobs.signs import selects
from pytest_selectors.model import dbt_flags
from pytest_selectors.model.command import Command

_PROFILES = "profiles.yml"
_SET_BY_THE_RUNNER = ("GITHUB_WORKSPACE", "CI_PROJECT_DIR", "OLDPWD", "MAKEFLAGS")


def call(runner: ShellRunner, tool: str, arguments: list[str], state: ShellState) -> Ending:
    state = state.print(UNSEEN)
    if not selects(tool, arguments):
        return runner.works(state)
    reading = runner.reading
    project = state.path(_setting("--project-dir", arguments, state) or ".")
    builds = dbt_flags.glance(arguments)[0][:1] not in (["compile"], ["ls"], ["list"])
    if cause := clones.why_not_these_files(project, builds, state):
        return runner.may_fail(runner.unread(cause, state))
    conditions: Conditions = frozenset()
    if changed := changes.to_project(state):
        name = files.key_of(reading, str(changed))
        cause = f"the job changes {name} before this call, so the project that it runs is not known"
        state = runner.note([Call(at=runner.at, text=name, cause=cause)], state)
        words = f"the job's change to {name} leaves the selection as it is"
        conditions = frozenset([Condition(words, words)])
    arguments = list(map(str, arguments))
    env = {}
    for name, value in state.env.items():
        if name not in _SET_BY_THE_RUNNER:
            env[name] = settled(reading, name, value)
    command = Command(
        tool,
        tuple(arguments),
        runner.at,
        env,
        state.folder,
        is_job=bool(reading.file),
        unset=state.unset,
        profiles=_written_profiles(arguments, state) if tool == "dbt" else None,
        hosted_target=state.hosted_target,
        knows_host=state.knows_host,
    )
    found = Call(
        at=runner.at, text=runner.text, command=command, needs=state.needs, conditions=conditions
    )
    return runner.may_fail(runner.note([found], state), is_unlikely=not runner.is_tested)


def _written_profiles(arguments: list[str], state: ShellState) -> str | None:
    """The text of the profiles.yml that dbt finds, if the job has put it there."""
    written = [path for path, text in state.files.items() if path.name == _PROFILES and text]
    if not written:
        return state.profiles
    if Path(files.SOME_PROFILES) in written:
        return given_or_placeholder(state.reading, _PROFILES)
    named = _setting("--profiles-dir", arguments, state)
    named = named or dbt_flags.variable_for(state.reading.env, "--profiles-dir")
    project = _setting("--project-dir", arguments, state)
    homes = [str(path.parent) for path in written if path.parent.name == ".dbt"]
    for folder in [named] if named else [project or ".", ".", "~/.dbt", *homes]:
        path = state.path(f"{folder}/{_PROFILES}")
        if path in written:
            text = state.files[path] or ""
            return given_or_placeholder(state.reading, _PROFILES) if UNSEEN in text else text
        if files.original(str(path), state):
            return state.profiles
    # It may be the same file by another name, as /root/.dbt and ~/.dbt are.
    if any(_is_elsewhere(state.reading, path) for path in written) or not is_known(named or ""):
        return given_or_placeholder(state.reading, _PROFILES)
    return state.profiles


def _setting(flag: str, arguments: list[str], state: ShellState) -> str | None:
    _, values = dbt_flags.glance(arguments)
    return values.get(flag) or dbt_flags.variable_for(state.env, flag)


def _is_elsewhere(reading: Reading, path: Path) -> bool:
    return not (reading.root and is_known(str(path)) and path.is_relative_to(reading.root))
