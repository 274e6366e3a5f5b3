"""Looks for signs of dbt or Dataform in the repository files that a command names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.own_files import may_be_code
from pytest_selectors.jobs.signs import passages
from pytest_selectors.jobs.signs import text as signs
from pytest_selectors.jobs.signs.passages import Passage
from pytest_selectors.model.placeholder import placeholders

MAX_FILES = 200

# Programs that take their commands from a file which the command line does not name.
RUNNER_FILES = {
    **dict.fromkeys(["npm", "yarn", "pnpm", "bun"], ("package.json",)),
    **dict.fromkeys(["poe", "hatch", "pdm", "rye", "poetry", "uv"], ("pyproject.toml",)),
    **dict.fromkeys(["invoke", "inv"], ("tasks.py",)),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml"),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
    "pixi": ("pixi.toml",),
    "mise": ("mise.toml", ".mise.toml"),
    "pipenv": ("Pipfile",),
    "rake": ("Rakefile",),
    "meltano": ("meltano.yml",),
    "compose": ("compose.yml", "compose.yaml", "docker-compose.yml", "docker-compose.yaml"),
}
# Programs that read or move a file, and never run it.
_ONLY_READ = frozenset(
    "cat cp mv rm ls ln chmod chown mkdir touch echo printf test [ [[ git gh grep sed awk head "
    "tail diff wc tar zip unzip rsync scp gsutil curl wget jq yq pip pip3 ruff black isort flake8 "
    "pylint mypy pyright bandit pytest py_compile compileall shellcheck shfmt yamllint hadolint "
    "prettier eslint sqlfluff sqlfmt pre-commit pytest-selectors sha256sum md5sum dos2unix "
    "install sync add ci build push upload lint COPY ADD".split()
)
# What follows one of these is part of a sentence.
_ENGLISH = frozenset("the this that is are was not you your see please".split())
_WORD = re.compile(r"[\w./@:+\[-]+")
_LEADS_ON = re.compile(
    r"dbt|DBT|Dbt|ataform|execute_steps|\.(sh|py|js|ts)\b|python|make|scripts|\./|bin/"
)
_PYTHON_IMPORT = re.compile(r"(?m)^\s*(?:from +([\w.]+) +)?import +\(?\s*([\w., ]+)")
_NODE_IMPORT = re.compile(r"""(?:require\(|from +)["'](\.[\w./-]+)["']""")

# By the job's file and the folder from which they were named.
_cleared: ContextVar[dict[tuple[Path | None, Path | None], set[Path]]] = ContextVar("cleared")


def find_sign(reading: Reading, words: Sequence[str], folder: Path | None) -> Location | None:
    """The first sign in a file that these words may run, or that such a file runs or imports."""
    folders = [] if folder is None or placeholders(str(folder)) else [folder]
    search = SignSearch(reading, folders)
    search.cleared = _cleared.get({}).setdefault((reading.file, folder), set())
    found = search.in_line(" ".join(words))
    if found is None:
        search.cleared |= search.seen
    return found


@contextmanager
def unchanging_files() -> Iterator[None]:
    """While this lasts, a file in which `find_sign` has found nothing is not searched again."""
    token = _cleared.set({})
    try:
        yield
    finally:
        _cleared.reset(token)


class SignSearch:
    """Follows names from file to file, and opens each file once."""

    def __init__(self, reading: Reading, folders: list[Path]) -> None:
        self.reading = reading
        self.folders = [*folders, Path()]  # which a relative name may start from
        self.seen: set[Path] = set()
        self.cleared: set[Path] = set()  # by earlier searches
        self._found: dict[tuple[Path, str], Path | None] = {}
        self._entries: dict[Path, set[str]] = {}

    def in_line(self, line: str) -> Location | None:
        for command in re.split(r"[;&|\n]+", line):
            words = _WORD.findall(command)
            if words[:1] == ["cd"] and words[1:]:
                self.folders.insert(0, self.folders[0] / words[1])
            found = self._in_words(_before_reader(words))
            if found:
                return found
        return None

    def _in_words(self, words: list[str]) -> Location | None:
        for index, word in enumerate(words):
            for file in self._files(_names(word)):
                found = self._in_file(file)
                if found:
                    return found
            runner_files = RUNNER_FILES.get(word.removeprefix("docker-"), ())
            for file in self._files(runner_files):
                found = self._in_tasks(file, words[index + 1 :])
                if found:
                    return found
        return None

    def _files(self, names: Iterable[str]) -> Iterator[Path]:
        for name in names:
            first = name.partition("/")[0]
            for folder in self.folders[:1] if os.path.isabs(name) else self.folders:
                file = self._find(folder, name) if first in self._inside(folder) else None
                if file:
                    yield Path(os.path.normpath(file))
                    break

    def _find(self, folder: Path, name: str) -> Path | None:
        if (folder, name) not in self._found:
            self._found[folder, name] = self.reading.find(folder / name)
        return self._found[folder, name]

    def _inside(self, folder: Path) -> set[str]:
        """How a path from this folder can begin. Most words are no file, and this tells quickly."""
        if folder not in self._entries:
            entries = self._entries[folder] = {"", ".", ".."}
            bases = [self.reading.root, self.reading.beside]
            for base in [folder] if folder.is_absolute() else filter(None, bases):
                entries.update(disk.names(base / folder))
        return self._entries[folder]

    def _in_file(self, file: Path) -> Location | None:
        is_known = file in self.seen or file in self.cleared or file == self.reading.file
        if is_known or not may_be_code(file.name) or _is_settings(file):
            return None
        self.seen.add(file)
        if len(self.seen) > MAX_FILES:
            return Location(str(file))  # too far to follow, so it may hold anything
        for passage in _passages(file):
            found = self._in_passage(passage)
            if found:
                return found
        return None

    def _in_passage(self, passage: Passage) -> Location | None:
        file = Path(passage.at.file)
        calls = passage.calls()
        if calls:
            return calls[0]
        if file.parent not in self.folders:
            self.folders.append(file.parent)
        for imported in self._files(_imports(file, passage.text)):
            found = self._in_file(imported)
            if found:
                return found
        if file.suffix != ".py":
            return self.in_line(passage.text)
        if re.search(r"subprocess|os\.system|runpy", passage.text):
            return self.in_line(_strings_in(passage.text))
        return None

    def _in_tasks(self, file: Path, arguments: list[str]) -> Location | None:
        """A sign in the tasks that `arguments` name, or in any task if they name none."""
        tasks = _tasks(file)
        wanted = [word for word in arguments if word in tasks]
        if not wanted:
            takes_programs = file.name in ("pyproject.toml", "package.json", "Pipfile")
            if takes_programs or ("run" in arguments[:1] and file.suffix == ".toml"):
                return None
            return self._in_file(file)
        for name in wanted:  # which grows, as one task names another
            if file / name in self.seen:
                continue
            self.seen.add(file / name)
            for passage in tasks[name]:
                found = self._in_passage(passage)
                if found:
                    return found
                wanted += [word for word in _WORD.findall(passage.text) if word in tasks]
            wanted += [hook for hook in (f"pre{name}", f"post{name}") if hook in tasks]
        return None


def _before_reader(words: list[str]) -> list[str]:
    """The words up to a sentence, or to a program or verb that runs nothing after it."""
    for index, word in enumerate(words):
        is_task = index > 0 and (words[index - 1] == "run" or words[index - 1] in RUNNER_FILES)
        if word.lower() in _ENGLISH:
            return words[:index]
        if word in _ONLY_READ:
            return words[: index + 1] if is_task else words[:index]
    return words


def _names(word: str) -> list[str]:
    """The files that a word may stand for, as a path or as a Python module."""
    word = word.partition(":")[0].lstrip("@")
    if not word or word.startswith("-"):
        return []
    names = [word]
    if word.startswith("/"):  # where it is deployed, or after a variable
        parts = word.split("/")
        names = ["/".join(parts[start:]) for start in range(len(parts)) if parts[-1]]
    elif re.fullmatch(r"\w+(\.\w+)*", word):
        module = word.replace(".", "/")
        for base in (module, f"src/{module}"):
            names.append(f"{base}/__main__.py")
            if "." in word:
                names.append(f"{base}.py")
    return names


def _strings_in(python: str) -> str:
    """The lines that can name a file. The rest is code, whose names are variables."""
    pieces = re.split("\"\"\"|'''", python)
    lines = re.findall(r"""["'].*["']""", "\n".join(pieces[::2]))
    return "\n".join([*lines, *pieces[1::2]])


def _is_settings(file: Path) -> bool:
    """Whether this file is named to configure a tool, or to build an image."""
    return "Dockerfile" in file.name or file.suffix in (".toml", ".cfg") or ".env" in file.name


def _imports(file: Path, text: str) -> Iterator[str]:
    if file.suffix in (".js", ".mjs", ".cjs", ".ts"):
        for name in _NODE_IMPORT.findall(text):
            for ending in ("", ".js", ".ts", "/index.js"):
                yield f"{file.parent}/{name}{ending}"
    if file.suffix != ".py":
        return
    for package, names in _PYTHON_IMPORT.findall(text):
        path = package.lstrip(".").replace(".", "/")
        dots = len(package) - len(package.lstrip("."))
        starts = [f"{file.parent}/" + "../" * (dots - 1)] if dots else ["", "src/"]
        modules = [path]
        for name in names.split(","):
            modules.append(f"{path}/{name.strip().partition(' ')[0].replace('.', '/')}")
        for start in starts:
            for module in modules:
                yield os.path.normpath(f"{start}./{module}.py")
                yield os.path.normpath(f"{start}./{module}/__init__.py")


def _passages(file: Path) -> list[Passage]:
    try:
        return _passages_of(file, read_text(file))
    except SelectorsError:  # too large to be a script
        return []


@lru_cache(maxsize=256)
def _passages_of(file: Path, text: str) -> list[Passage]:
    """Many commands name one file. Most of a file of data can lead nowhere, and is left out."""
    if file.suffix not in passages.STRUCTURED or _is_runner_file(file):
        return passages.of_file(file)
    if not _LEADS_ON.search(text):
        return []
    return [passage for passage in passages.of_file(file) if _LEADS_ON.search(passage.text)]


def _is_runner_file(file: Path) -> bool:
    return any(file.name in names for names in RUNNER_FILES.values())


def _tasks(file: Path) -> dict[str, list[Passage]]:
    """The text of each task of a runner's file, as far as keys or indentation tell them apart."""
    tasks: dict[str, list[Passage]] = {}
    for passage in _passages(file):
        if passage.keys[1:] and passage.keys[0] in ("scripts", "tasks", "services"):
            tasks.setdefault(passage.keys[1], []).append(passage)
        elif file.suffix in ("", ".toml") and not passage.keys:
            for task in re.finditer(
                r"""(?m)^[@"]?([\w:-]*\w)(.*\n(?:[ \t\]].*\n|\n)*)""", passage.text + "\n"
            ):
                body = Passage(passage.place(task.start()), task[2])
                if not signs.names_tool(task[1]) or task[2].lstrip()[:2] != ":=":
                    tasks.setdefault(task[1], []).append(body)
    return tasks
