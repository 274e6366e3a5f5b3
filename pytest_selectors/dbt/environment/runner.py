"""What a job's runner has in common with this machine: committed files, and little else."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from pytest_selectors.support import git
from pytest_selectors.support.paths import repository_of

#: The variables that dbt may need in order to start. Their values here say nothing of a runner's.
STARTS_DBT = re.compile(
    r"PATH|HOME|LANG|LC_\w+|TMPDIR|TE?MP|PYTHON\w+|VIRTUAL_ENV|(CONDA|PYENV|ASDF|XDG|LD|DYLD)_\w+|"
    r"JAVA_HOME|SSL_CERT_\w+|SYSTEMROOT|PATHEXT|COMSPEC|USERPROFILE|(LOCAL)?APPDATA"
)
_copies_of_ignored: set[Path] = set()


def keep_from_runner(copy: Path) -> None:
    """Notes that a file in an earlier revision's folder is a copy of one that git ignores."""
    _copies_of_ignored.add(copy.resolve())


@cache
def reaches_runner(path: Path, project: Path) -> bool:
    """Whether a checkout of the project's repository would hold this file."""
    path = path.parent.resolve() / path.name
    if path in _copies_of_ignored:
        return False
    repository = repository_of(project)
    if repository is None:
        return path.parent not in (Path.home().resolve(), Path.home().resolve() / ".dbt")
    if not path.is_relative_to(repository):
        return False
    return git.ask(path.parent, "check-ignore", "--", path.name) is None
