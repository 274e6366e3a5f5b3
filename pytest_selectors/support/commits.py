"""Finds the commit that a change starts from, and tells when two trees hold the same files."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_selectors.errors import SelectorsError
from pytest_selectors.support import git
from pytest_selectors.support.paths import TOOL_FOLDERS

USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
MAX_CHANGED = 500  # files, past which the working tree is not worth hashing

Blobs = dict[str, str]  # the id of each file's contents, by its path from the root


class ShallowClone(SelectorsError):
    """The base commit exists, but was not fetched."""

    def __init__(self) -> None:
        super().__init__(
            "this shallow clone lacks the base commit\n"
            "Fetch the history: set `fetch-depth: 0` for actions/checkout, or `GIT_DEPTH: 0` on "
            "GitLab, or run `git fetch --unshallow`."
        )


def head(root: Path) -> str | None:
    """None outside a repository, and before its first commit."""
    return commit_of(root, "HEAD") if _is_repository(root) else None


def branch_point(root: Path, own: str) -> str | None:
    """Where the commit `own` left the default branch, or None if it is on that branch."""
    branch = git.ask(root, "symbolic-ref", "--quiet", "--short", "HEAD")
    named = _default_branches(root)
    for name in named:
        tips = [tip for ref in (f"origin/{name}", name) if (tip := commit_of(root, ref))]
        if not tips:
            continue
        if branch == name:
            return None
        point = git.ask(root, "merge-base", own, *tips)
        if point is None and is_shallow(root):
            break
        return None if point == own and not branch else point

    # A pull request's checkout lacks the default branch, and says where it starts.
    point = commit_of(root, os.environ.get("CI_MERGE_REQUEST_DIFF_BASE_SHA", ""))
    if not point and os.environ.get("GITHUB_BASE_REF") and commit_of(root, f"{own}^2"):
        point = parent(root, own)
    if not point and is_shallow(root) and (branch or _branch_in_ci()) not in named:
        raise ShallowClone
    return point


def parent(root: Path, commit: str) -> str | None:
    """None for the first commit."""
    found = commit_of(root, f"{commit}^")
    if not found and "\nparent " in (git.ask(root, "cat-file", "commit", commit) or ""):
        raise ShallowClone
    return found


def is_shallow(root: Path) -> bool:
    return git.ask(root, "rev-parse", "--is-shallow-repository") == "true"


def blobs_of_commit(root: Path, commit: str) -> Blobs:
    return _blobs(git.ask(root, "ls-tree", "-r", "-z", commit) or "", column=2)


def blobs_on_disk(root: Path) -> Blobs | None:
    """What a commit of all the files would hold, or None if that cannot be told quickly."""
    if not _is_repository(root):
        return None
    left_out = [f"--exclude={name}/" for name in TOOL_FOLDERS]
    staged = git.ask(root, "ls-files", "-z", "--stage")
    changed = git.ask(root, "ls-files", "-z", "-m", "-o", "--exclude-standard", *left_out)
    if staged is None or changed is None or changed.count("\0") > MAX_CHANGED:
        return None
    blobs = _blobs(staged, column=1)
    names = sorted(set(changed.split("\0")) - {""})
    for name in names:
        blobs.pop(name, None)
    present = [name for name in names if os.path.lexists(root / name)]
    hashed = git.ask(root, "hash-object", "--", *present) if present else ""
    if hashed is None:
        return None
    return blobs | dict(zip(present, hashed.split(), strict=True))


def _blobs(listing: str, column: int) -> Blobs:
    blobs = {}
    for entry in listing.split("\0")[:-1]:
        facts, _, path = entry.partition("\t")
        blobs[path] = facts.split()[column]
    return blobs


def _is_repository(root: Path) -> bool:
    """Without this, git would answer for a repository further up."""
    return (root / ".git").is_file() or (root / ".git" / "HEAD").exists()


def _default_branches(root: Path) -> list[str]:
    """The likeliest first. A pull request's own target stands for the default branch."""
    variables = "GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CI_DEFAULT_BRANCH"
    names = [os.environ.get(variable, "") for variable in variables]
    remote = git.ask(root, "symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD") or ""
    return [name for name in (*names, remote.removeprefix("origin/"), *USUAL_DEFAULTS) if name]


def _branch_in_ci() -> str:
    return os.environ.get("CI_COMMIT_BRANCH") or os.environ.get("GITHUB_REF_NAME", "")


def commit_of(root: Path, ref: str) -> str | None:
    if not ref:
        return None
    return git.ask(
        root, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}"
    )
