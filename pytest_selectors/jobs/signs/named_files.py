"""Looks for signs of dbt or Dataform in the repository files that a command names."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk, signs
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.imports import ModuleFinder
from pytest_selectors.jobs.own_files import may_be_code
from pytest_selectors.jobs.signs import passages, prose
from pytest_selectors.jobs.signs.passages import Passage
from pytest_selectors.model.placeholder import placeholders

MAX_FILES = 5_000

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
_ALSO_RUN_PROGRAMS = ("package.json", "Pipfile")
# After one of these programs or verbs, no file of the line is run.
_ONLY_READ = prose.ONLY_READ.union(
    "cat cp mv rm ln mkdir touch echo printf test [ [[ grep sed rsync scp gsutil ruff black isort "
    "flake8 pylint mypy pyright bandit pytest py_compile compileall shfmt yamllint hadolint "
    "prettier eslint sqlfluff sqlfmt pre-commit pytest-selectors sha256sum md5sum dos2unix "
    "install sync add ci build push upload lint COPY ADD".split()
)
_WORD = re.compile(r"[\w./@:+\[-]+")
_NODE_IMPORT = re.compile(r"""(?:require\(|from +)["'](\.[\w./-]+)["']""")
_LEADS_ON = re.compile(
    r"dbt|DBT|Dbt|ataform|execute_steps|\.(sh|py|js|ts)\b|python|make|scripts|\./|bin/"
)


class NamedFile(Struct, frozen=True):
    """A file that a command may run."""

    name: str  # as written, or as a whole path once it has been found
    arguments: tuple[str, ...] | None = None  # for a runner's file, the words that may pick tasks


class Leads(Struct, frozen=True):
    """What some text shows: a call, or else the ways on to other files."""

    call: Location | None = None
    imported: list[str] = []
    named: dict[str, list[NamedFile]] = {}  # by the first part of the path
    entered: list[str] = []  # the folders given to `cd`


def signs_behind(
    reading: Reading, line: str, folders: Iterable[Path | None], seen: Collection[str] = ()
) -> list[Location]:
    """The first sign in each file that a line may run, or that such a file runs or imports.

    The job's own file is left out, and so are those that are `seen`.
    """
    bases = _starts(tuple(folders), reading.root, reading.beside)
    known = {str(reading.file), *seen}
    found: list[Location] = []
    for file in _files_named(line, bases, reading.root):
        if file.name not in known:
            found += _signs_from(file, bases, reading.root)
    return [sign for sign in dict.fromkeys(found) if sign.file not in known]


@lru_cache(maxsize=256)
def _starts(folders: tuple[Path | None, ...], *bases: Path | None) -> tuple[str, ...]:
    """The folders from which a name may be meant. A relative one is in one of the `bases`."""
    starts: list[str] = []
    for folder in [*filter(None, folders), Path()]:
        if folder.is_absolute():
            starts.append(str(folder))
        elif not placeholders(str(folder)):
            starts += [str(base / folder) for base in bases if base]
    return tuple(dict.fromkeys(starts))


@disk.remembered
def _files_named(line: str, starts: tuple[str, ...], root: Path | None) -> list[NamedFile]:
    return _resolved(_leads_of_line(line), starts, root)


@disk.remembered
def _signs_from(first: NamedFile, starts: tuple[str, ...], root: Path | None) -> list[Location]:
    found = []
    files, seen = [first], {first}
    for file in files:  # which grows
        leads = _leads_of_file(file, root)
        if leads.call:
            found.append(leads.call)
            continue
        onward = list(map(NamedFile, leads.imported))
        if leads.named:
            onward += _resolved(leads, (*starts, os.path.dirname(file.name)), root)
        files += [other for other in onward if other not in seen]
        seen.update(onward)
        if len(seen) > MAX_FILES:
            return [*found, Location(first.name)]  # too far to follow, so it may hold anything
    return found


def _resolved(leads: Leads, starts: tuple[str, ...], root: Path | None) -> list[NamedFile]:
    """The repository's files that are named, each from the first folder that has it."""
    folders = list(starts)
    for name in leads.entered:
        inner = [os.path.normpath(os.path.join(folder, name)) for folder in (*folders[:1], *starts)]
        folders[:0] = filter(disk.is_dir, dict.fromkeys(inner))
    found: dict[NamedFile, NamedFile] = {}
    for folder in dict.fromkeys(folders):
        # Most words are no file, and the folder's list tells that quickly.
        for first in sorted(leads.named.keys() & {"", ".", "..", *disk.names(folder)}):
            for named in leads.named[first]:
                path = os.path.normpath(os.path.join(folder, named.name))
                is_within = root is None or path.startswith(str(root))
                if named not in found and is_within and disk.is_file(path):
                    found[named] = NamedFile(path, named.arguments)
    return [file for file in found.values() if not disk.is_ignored(file.name, root)]


@disk.remembered
def _leads_of_file(named: NamedFile, root: Path | None) -> Leads:
    file = Path(named.name)
    texts = _passages_run(file, named.arguments)
    for passage in texts:
        if calls := passage.calls():
            return Leads(call=calls[0])
    code = "\n".join(passage.text for passage in texts)
    imported = _imported(file, code, root)
    if file.suffix != ".py":
        return replace(_leads_of_line(code), imported=imported)
    if re.search(r"subprocess|os\.system|runpy", code):
        return replace(_leads_of_line(_strings_in(code)), imported=imported)
    return Leads(imported=imported)


def _imported(file: Path, code: str, root: Path | None) -> list[str]:
    """The repository's files that a file of Python or JavaScript imports."""
    found = []
    if file.suffix == ".py":
        for module in ModuleFinder(file).imported_by(file):
            found.append(str(module))
            for package in module.parents:  # which load first
                if not disk.is_file(package / "__init__.py"):
                    break
                found.append(str(package / "__init__.py"))
    elif file.suffix in (".js", ".mjs", ".cjs", ".ts"):
        for name in _NODE_IMPORT.findall(code):
            path = os.path.normpath(file.parent / name)
            found += filter(disk.is_file, [path, f"{path}.js", f"{path}.ts", f"{path}/index.js"])
    return [name for name in dict.fromkeys(found) if not disk.is_ignored(name, root)]


def _leads_of_line(line: str) -> Leads:
    leads = Leads()
    named: dict[NamedFile, None] = {}
    for command in re.split(r"[;&|\n]+", line):
        words = _before_reader(_WORD.findall(command))
        if words[:1] == ["cd"] and words[1:]:
            leads.entered.append(words[1])
        for index, word in enumerate(words):
            is_module = words[index - 1] in ("-m", "import", "from", "runpy")
            named |= dict.fromkeys(map(NamedFile, _names(word, is_module)))
            for name in RUNNER_FILES.get(word.removeprefix("docker-"), ()):
                named[NamedFile(name, tuple(words[index + 1 :]))] = None
    for file in named:
        leads.named.setdefault(file.name.partition("/")[0], []).append(file)
    return leads


def _passages_run(file: Path, arguments: tuple[str, ...] | None) -> list[Passage]:
    """Of a runner's file, the tasks that `arguments` name, or all if they name none."""
    tasks = _tasks(file) if arguments else {}
    wanted = [word for word in arguments or () if word in tasks]
    if not wanted:
        takes_programs = arguments is not None and file.name in _ALSO_RUN_PROGRAMS
        is_run = may_be_code(file.name) and not _is_settings(file) and not takes_programs
        return _passages(file) if is_run else []
    found = []
    for name in wanted:  # which grows, as one task names another
        found += tasks[name]
        named = _WORD.findall(" ".join(passage.text for passage in tasks[name]))
        for other in dict.fromkeys([*named, f"pre{name}", f"post{name}"]):
            if other in tasks and other not in wanted:
                wanted.append(other)
    return found


def _before_reader(words: list[str]) -> list[str]:
    """The words up to a sentence, or to a program or verb that runs nothing after it."""
    for index, word in enumerate(words):
        is_task = index > 0 and (words[index - 1] == "run" or words[index - 1] in RUNNER_FILES)
        if word.lower() in prose.ENGLISH:
            return words[:index]
        if word in _ONLY_READ:
            return words[: index + 1] if is_task else words[:index]
    return words


def _names(word: str, is_module: bool) -> list[str]:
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
            if is_module or "." in word:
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


@disk.remembered
def _passages(file: Path) -> list[Passage]:
    """Most of a file of data can lead nowhere, and is left out."""
    try:
        if file.suffix not in passages.STRUCTURED or _is_runner_file(file):
            return passages.of_file(file)
        if not _LEADS_ON.search(disk.read_text(file)):
            return []
        return [passage for passage in passages.of_file(file) if _LEADS_ON.search(passage.text)]
    except SelectorsError:  # too large to be a script
        return []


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
