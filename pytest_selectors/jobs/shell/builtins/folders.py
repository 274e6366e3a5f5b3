"""The builtins that change the folder."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.branches import unknown_folder
from pytest_selectors.jobs.shell.builtins.call import Builtin
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import (
    INHERITED,
    UNSEEN,
    is_known,
)


def cd(call: Builtin) -> Ending:
    runner, state, reading = call.runner, call.state, call.runner.reading
    name = call.operands[0] if call.operands else "~"
    if name == "-":
        previous = state.get("OLDPWD")
        folder = Path(previous) if isinstance(previous, str) else unknown_folder(reading)
        moved = replace(state, folder=folder).print(UNSEEN)
    elif call.name == "pushd" and (call.arguments != [name] or name.startswith("+")):
        return call.give_up()
    elif len(call.operands) > 1 or ("-P" in call.arguments and _may_be_link(call, name)):
        moved = replace(state, folder=unknown_folder(reading))
    else:
        moved = state.cd(name)
    moved = _having_left(state.folder, moved)
    if call.name == "pushd":
        moved = replace(moved, pushed=(*state.pushed, state.folder)).print(UNSEEN)
    if _is_sure_to_exist(runner, moved, name):
        return Ending(moved)
    return Ending(runner.may_fail(moved).passed, runner.may_fail(state).failed)


def popd(call: Builtin) -> Ending:
    state = call.state
    if call.arguments:
        return call.give_up()
    if not state.pushed:
        return call.runner.error(state)
    state = _having_left(state.folder, state)
    return Ending(replace(state, folder=state.pushed[-1], pushed=state.pushed[:-1]).print(UNSEEN))


def _may_be_link(call: Builtin, name: str) -> bool:
    path = call.state.path(name)
    return (
        files.is_touched(path, call.state)
        or disk.resolve(path) != disk.resolve(path.parent) / path.name
    )


def _having_left(folder: Path | None, state: ShellState) -> ShellState:
    if state.get("PWD") is not INHERITED:
        state = state.set({"PWD": INHERITED})
    return state.set({"OLDPWD": str(folder) if folder else INHERITED})


def _is_sure_to_exist(runner: ShellRunner, state: ShellState, name: str) -> bool:
    """A folder that the repository cannot tell about is taken to, unless the script asks."""
    folder, reading = state.folder, runner.reading
    if folder is None:
        return True
    if files.is_touched(folder, state):
        left = state.files.get(folder)
        may_be_removed = left == UNSEEN and files.is_in_repository(reading, folder)
        return left is not None and not may_be_removed and not runner.is_tested
    if files.is_in_repository(reading, folder):
        return disk.is_dir(folder)
    if reading.root and is_known(str(folder)):
        if reading.root.is_relative_to(folder):
            return True
        is_beside = not name.startswith("/") and folder.parent in reading.root.parents[:-1]
        if is_beside or folder.is_relative_to(reading.root):
            return False
    return not runner.heeds_failure(state)
