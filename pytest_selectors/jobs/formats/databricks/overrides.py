"""The places in a repository that set a bundle's variables as it is deployed."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.own_files import may_be_code

_ANY_NAME = "*"
_FROM_ENVIRONMENT = re.compile(r"BUNDLE_VAR_([\w-]*)")
_FLAG = re.compile(r"""--var(?![\w-])[\s\\="',]*(?:- +["']?)?(?=(.*))""")
_ASSIGNED = re.compile(r"(?<![\w-])(\w[\w-]*)=")
_COMMENT = re.compile(r"(?m)^[ \t]*#.*")


def places_that_set(variable: str, root: Path) -> list[Location]:
    settings = _settings(root)
    return settings.get(variable, []) + settings.get(_ANY_NAME, [])


@disk.remembered
def _settings(root: Path) -> dict[str, list[Location]]:
    found: dict[str, list[Location]] = {}
    for folder, names in disk.walk(root):
        for name in names:
            file = Path(folder, name)
            if not may_be_code(name) or name.endswith((".sql", "ignore")):
                continue
            with suppress(SelectorsError):  # too large for a file that people write
                if not disk.is_ignored(file, root):
                    for variable in _variables_set(disk.read_text(file)):
                        found.setdefault(variable, []).append(Location(str(file)))
    return found


def _variables_set(source: str) -> set[str]:
    """A name that is only known when the bundle is deployed may be any."""
    source = _COMMENT.sub("", source)
    variables = {name or _ANY_NAME for name in _FROM_ENVIRONMENT.findall(source)}
    if "variable-overrides.json" in source:
        variables.add(_ANY_NAME)
    for rest_of_line in _FLAG.findall(source):
        variables.update(_ASSIGNED.findall(rest_of_line))
        if "bundle" in source and not _ASSIGNED.match(rest_of_line):
            variables.add(_ANY_NAME)
    return variables
