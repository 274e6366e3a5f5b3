"""The tasks of npm, just and Task, where their files are plain enough to follow."""

from __future__ import annotations

import json
import re
import shlex
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner, either
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import is_known
from pytest_selectors.support import yamlfile

_JUST_RECIPE = re.compile(r"@?([\w-]+)([^:]*):(?!=)(.*)")
_PLAIN_TASK_KEYS = {"cmds", "desc", "summary", "silent"}


class TaskLines(Struct):
    """The commands of a task, each of which gets a shell of its own."""

    file: Path
    lines: list[tuple[str, int]]


def read(runner: ShellRunner, name: str, words: list[str], state: ShellState) -> Ending | None:
    """How the task ends, or None if this is not one that can be followed."""
    task = None
    if name in ("npm", "pnpm", "yarn"):
        task = _package_script(name, words, state)
    elif name == "just" and len(words) == 1:
        task = _just_recipe(words[0], state)
    elif name == "task" and len(words) == 1:
        task = _taskfile_task(words[0], state)
    if task is None:
        return None
    files.account(runner.reading, task.file)
    start = replace(state.process(), folder=task.file.parent, is_bash=False)
    endings = []
    for text, line in task.lines:
        passed, failed = runner.child(text, Location(str(task.file), line), start)
        endings.append(Ending(None, failed))
        if passed is None:
            return either(endings)
        start = start.resume(passed)
    return either([*endings, Ending(start)])


def _nearest(names: list[str], state: ShellState) -> Path | None:
    """The first of these files in the folder, or else in one above it."""
    folder = state.path(".")
    if not is_known(str(folder)):
        return None
    for above in [folder, *folder.parents]:
        for name in names:
            if file := files.original(str(above / name), state):
                return file
    return None


def _package_script(name: str, words: list[str], state: ShellState) -> TaskLines | None:
    words = [word for word in words if word not in ("-s", "--silent") or "--" in words]
    if words[:1] in (["run"], ["run-script"]):
        words = words[1:]
    elif name == "npm" and words[:1] not in (["start"], ["test"]):
        return None
    file = _nearest(["package.json"], state)
    if not words or not file:
        return None
    script, *extra = words
    if extra[:1] == ["--"]:
        extra = extra[1:]
    elif name == "npm" and any(word.startswith("-") for word in extra):
        return None  # npm takes these for itself
    text = read_text(file)
    try:
        scripts = json.loads(text)["scripts"]
        commands = {key: scripts.get(key) for key in (f"pre{script}", script, f"post{script}")}
        commands[script] = " ".join([scripts[script], *map(shlex.quote, extra)])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    task = TaskLines(file, [])
    for key, command in commands.items():
        if isinstance(command, str):
            if key != script and name != "npm":
                return None  # whether hooks run depends on the release
            place = text.find(json.dumps(key), text.find('"scripts"'))
            task.lines.append((command, text.count("\n", 0, max(place, 0)) + 1))
    return task


def _just_recipe(name: str, state: ShellState) -> TaskLines | None:
    file = _nearest(["justfile", "Justfile", ".justfile"], state)
    if not file:
        return None
    task = TaskLines(file, [])
    current = None
    for number, line in enumerate(read_text(file).splitlines(), 1):
        header = _JUST_RECIPE.fullmatch(line)
        if line[:1].isspace() and line.strip() and current == name:
            if re.search(r"\{\{|^\s*(#!|@?-)|\\$", line):
                return None
            task.lines.append((line.strip().removeprefix("@"), number))
        elif re.match(r"(set|export|unexport|import|mod)\b|\[", line):
            return None
        elif header:
            current = header[1]
            if current == name and (header[2] + header[3]).strip():
                return None
    return task if task.lines else None


def _taskfile_task(name: str, state: ShellState) -> TaskLines | None:
    file = _nearest(["Taskfile.yml", "taskfile.yml", "Taskfile.yaml"], state)
    try:
        document = yamlfile.parse(disk.read_bytes(file), str(file)) if file else None
    except SelectorsError:
        return None
    if not file or not document or not document.fields().keys() <= {"version", "tasks"}:
        return None
    task, commands = document.get("tasks", name), document.get("tasks", name, "cmds")
    if not task or not commands or not task.fields().keys() <= _PLAIN_TASK_KEYS:
        return None
    items = commands.items()
    if not all(item.is_scalar and not re.search(r"\{\{|\n.", item.text) for item in items):
        return None
    return TaskLines(file, [(item.text, item.at.line) for item in items])
