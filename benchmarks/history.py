"""Lays out a copy of a public repository as it was at each of its last commits."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

OF_DBT = ("*.sql", "*.yml", "*.yaml", "*.csv", "*models/*.md", "*models/*.py")
IDENTITY = ("-c", "user.name=bench", "-c", "user.email=bench@example.com")


class Replay:
    """What git does not keep, such as packages, stays the same at every commit."""

    def __init__(self, project: Path, scratch: Path) -> None:
        """`project` is the folder of a project in a git checkout, which is left as it is."""
        top = Path(_git(project, "rev-parse", "--show-toplevel").decode().strip())
        self.root = Path(shutil.copytree(top, scratch / top.name, symlinks=True))
        self.project = self.root / project.relative_to(top)

    def commits(self, count: int, paths: Sequence[str] = OF_DBT) -> Iterator[str]:
        """The first commit, and then `count` more that touch dbt's files, made anew on main."""
        listing = ["rev-list", "--first-parent", "--reverse", f"-{count + 1}", "HEAD"]
        before, *later = _git(self.project, *listing, "--", *paths).decode().split()
        for remote in _git(self.root, "remote").decode().split():
            _git(self.root, "remote", "remove", remote)
        _git(self.root, "checkout", "--quiet", "--force", "--detach", before)
        for branch in _git(self.root, "branch", "--format=%(refname:short)").decode().splitlines():
            if not branch.startswith("("):
                _git(self.root, "branch", "--delete", "--force", branch)
        _git(self.root, "checkout", "--quiet", "-b", "main")
        yield before[:8]
        for commit in later:
            _git(self.root, "read-tree", "-m", "-u", before, commit)
            self.commit()
            before = commit
            yield commit[:8]

    def commit(self, *paths: Path) -> None:
        if paths:
            _git(self.root, "add", "--force", *map(str, paths))
        # A partial clone may lack a large file, which `git commit` would refuse.
        tree = _git(self.root, "write-tree", "--missing-ok").decode().strip()
        made = _git(self.root, *IDENTITY, "commit-tree", tree, "-p", "HEAD", "-m", ".")
        _git(self.root, "update-ref", "HEAD", made.decode().strip())


def _git(folder: Path, *arguments: str) -> bytes:
    return subprocess.run(
        ["git", *arguments], cwd=folder, check=True, stdout=subprocess.PIPE
    ).stdout
