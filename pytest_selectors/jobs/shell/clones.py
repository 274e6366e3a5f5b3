"""What git puts in place of these files: another repository, or another revision of this one."""

from __future__ import annotations

import re
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import UNSEEN, is_known
from pytest_selectors.model.placeholder import readable

# Where the job has written one of these in a folder, the project there is not the one on disk.
_REPOSITORY, _REVISION = ".git/another repository", ".git/another revision"
_ADDRESS = re.compile(r"(?:://|\w@).*[/:]([^/:]+?)(?:\.git)?/?$")
_REMOTE = re.compile(r"(?im)^\s*url *= *(.*\S)")
_TAKE_A_VALUE = frozenset(
    "-b -B --branch --orphan --create -c -C --config --depth -o --origin --filter --source -s -m "
    "-X --revision".split()
)
# The default branch, and what each CI system calls the commit or pull request that it runs for.
_THESE_FILES = re.compile(
    r"(main|master|HEAD|@|-|<(github\.(sha|ref|ref_name|head_ref|base_ref"
    r"|event\.pull_request\.(head|base)\.\w+|event\.repository\.default_branch)"
    r"|GITHUB_(SHA|REF|REF_NAME|HEAD_REF|BASE_REF)|CIRCLE_(SHA1|BRANCH)|BITBUCKET_(COMMIT|BRANCH)"
    r"|CI_(COMMIT_(SHA|BRANCH|REF_NAME)|DEFAULT_BRANCH|MERGE_REQUEST_\w+_BRANCH_NAME))>)"
)


def after_git(words: list[str], state: ShellState) -> ShellState:
    options = {before: word for before, word in pairwise(words) if before in _TAKE_A_VALUE}
    options |= dict(word.split("=", 1) for word in words if re.match("--[a-z]+=", word))
    end = words.index("--") if "--" in words and "clone" not in words else len(words)
    operands = []
    for before, word in pairwise(words[:end]):
        if not re.match("-.", word) and before not in _TAKE_A_VALUE:
            operands.append(word)
    inside = state.cd(words[2]) if words[1:2] == ["-C"] and words[2:] else state
    paths = words[end + 1 :]
    match operands:
        case ["clone", address, *folder]:
            target = inside.path(folder[0] if folder else _name_in(address) or UNSEEN)
            branch = options.get("-b") or options.get("--branch") or options.get("--revision")
            if is_another_repository(state.reading, address):
                return _marked(target / _REPOSITORY, state)
            if branch and is_other_revision(state.reading, branch):
                return _marked(target / _REVISION, state)
        case ["worktree", "add", folder, revision] if is_other_revision(state.reading, revision):
            return _marked(inside.path(folder) / _REVISION, state)
        case ["checkout", first, *_] if files.is_in_repository(state.reading, inside.path(first)):
            return state  # it only undoes the job's own changes to these files
        case ["checkout" | "switch" | "reset" as verb, revision] if not paths:
            if verb == "reset" and {"--hard", "--keep", "--merge"}.isdisjoint(words):
                return state
            return _switched(revision, _top(inside) / _REVISION, state)
        case ["checkout", revision, *more] if is_other_revision(state.reading, revision):
            return _replaced([inside.path(name) for name in more + paths], state)
        case ["restore", *more] if source := options.get("--source") or options.get("-s"):
            if is_other_revision(state.reading, source):
                return _replaced([inside.path(name) for name in more + paths], state)
        case ["pull", _, *revisions] | ["merge" | "rebase" | "cherry-pick", *revisions]:
            if any(is_other_revision(state.reading, one) for one in revisions):
                return _marked(_top(inside) / _REVISION, state)
        case ["apply" | "am" | "revert", *_] if "--check" not in words:
            return _marked(_top(inside) / _REVISION, state)
    return state


def why_not_these_files(folder: Path, builds: bool, state: ShellState) -> str | None:
    """Why the project in a folder may not be the one on disk."""
    for above in folder, *folder.parents:
        if above / _REPOSITORY in state.files:
            return "this runs on the project of another repository, which the job clones"
        if above / _REVISION in state.files and builds:  # slim CI compiles another to compare with
            return (
                "this runs on code that the job fetches with git, and not on these files. If they "
                "stand for it, give its branch or tag as `checkout.ref` under `with`"
            )
    return None


def remotes_of(root: Path) -> list[str]:
    """The addresses by which the repository is known."""
    config = root / ".git" / "config"
    return _REMOTE.findall(disk.read_text(config)) if disk.is_file(config) else []


def is_other_revision(reading: Reading, revision: str) -> bool:
    name = re.sub(r"^(refs/\w+/)?(origin/)?", "", readable(revision))
    return not _THESE_FILES.fullmatch(name) and reading.given("checkout.ref") != name


def is_another_repository(reading: Reading, address: str) -> bool:
    """Only names are compared, as a mirror has another host and often another owner."""
    name = _name_in(address).lower()
    own = {_name_in(remote).lower() for remote in remotes_of(reading.root)} if reading.root else ()
    return any(own) and bool(name) and is_known(name) and name not in own


def _name_in(address: str) -> str:
    found = _ADDRESS.search(address)
    return found[1] if found else ""


def _top(state: ShellState) -> Path:
    """The top of the working tree, as far as that can be told."""
    folder = state.path(".")
    is_own = files.is_in_repository(state.reading, folder)
    return state.reading.root if is_own and state.reading.root else folder


def _switched(revision: str, mark: Path, state: ShellState) -> ShellState:
    if is_other_revision(state.reading, revision):
        return _marked(mark, state)
    if revision in ("HEAD", "@"):
        return state
    return replace(state, files={path: text for path, text in state.files.items() if path != mark})


def _replaced(paths: list[Path], state: ShellState) -> ShellState:
    """Some files come from another revision. A whole folder of them may hold a project."""
    for path in paths:
        is_folder = files.is_in_repository(state.reading, path) and disk.is_dir(path)
        state = _marked(path / _REVISION if is_folder else path, state)
    return state


def _marked(path: Path, state: ShellState) -> ShellState:
    return replace(state, files={**state.files, path: UNSEEN})
