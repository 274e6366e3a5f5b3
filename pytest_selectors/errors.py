"""Places in users' files, and the errors that point at them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from msgspec import Struct

MAX_COMPARED = 50  # names whose distance from a misspelling is worked out
MAX_NAME_LENGTH = 300
MAX_TYPOS = 3
LETTERS_PER_TYPO = 6


def shown(path: str | os.PathLike[str], start: str | os.PathLike[str] = os.curdir) -> str:
    """A path as the user would type it from `start`."""
    try:
        return os.path.relpath(path, start)
    except ValueError:  # on another drive
        return os.fspath(path)


class Location(Struct, frozen=True, order=True):
    """A file, and a line counted from 1. Line 0 stands for the whole file."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        if self.file.startswith("<"):  # not a file, such as <command line>
            return self.file
        return f"{shown(self.file)}:{self.line}" if self.line else shown(self.file)


class SelectorsError(Exception):
    """Something cannot be read or resolved. The message's first line stands alone."""

    def __init__(self, message: str, at: Location | None = None) -> None:
        super().__init__(f"{at}: {message}" if at else message)
        self.message = message
        self.at = at

    @property
    def headline(self) -> str:
        """The message's first line."""
        return self.message.partition("\n")[0]


class ProjectError(SelectorsError):
    """A project has no graph, which fails all its checks for one cause."""


class NeedsTarget(ProjectError):
    """The graph depends on the target's name, and nothing gives one."""


class NeedsProfile(ProjectError):
    """The graph depends on a field of the target, and no profile was found."""


class Refusal(SelectorsError):
    """The tool itself would refuse this, wherever it ran."""


def nearest(word: str, choices: Iterable[str], limit: int = 1) -> list[str]:
    """The choices that `word` may be a slip for, best first: a few typos, or words transposed."""
    folded = word.casefold()[:MAX_NAME_LENGTH]
    pairs = {folded[index : index + 2] for index in range(len(folded) - 1)}

    def unlikeness(choice: str) -> tuple[int, int, str]:
        shared = sum(map(choice.casefold().__contains__, pairs))
        return -shared, abs(len(choice) - len(word)), choice

    allowed = min(1 + len(word) // LETTERS_PER_TYPO, MAX_TYPOS)
    ranked = []
    for choice in sorted(set(choices) - {word}, key=unlikeness)[:MAX_COMPARED]:
        other = choice.casefold()
        if _words(other) == _words(folded):
            ranked.append((0, choice))
        elif abs(len(other) - len(folded)) <= allowed and not _is_sibling(folded, other):
            ranked.append((_typos(folded, other), choice))
    if any(typos == 0 for typos, _ in ranked):
        allowed = 0  # the same words in another order or case leave no doubt
    return [choice for typos, choice in sorted(ranked) if typos <= allowed][:limit]


def _words(name: str) -> list[str]:
    return sorted(re.findall(r"[^\W_]+", name))


def _is_sibling(one: str, other: str) -> bool:
    """Whether the names differ in a whole short word or a number, as stg_eu and stg_us do."""
    if re.sub(r"\d+", "0", one) == re.sub(r"\d+", "0", other):
        return True
    own = [word for word in _words(one) if word not in _words(other)]
    theirs = [word for word in _words(other) if word not in _words(one)]
    if len(own) != 1 or len(theirs) != 1:
        return False
    return _typos(own[0], theirs[0]) > max(len(own[0]), len(theirs[0])) / 3


def _typos(one: str, other: str) -> int:
    """The fewest letters to add, drop, change or swap that turn one text into the other."""
    before: list[int] = []
    above = list(range(len(other) + 1))
    for i, letter in enumerate(one):
        row = [i + 1]
        for j, theirs in enumerate(other):
            cost = min(above[j + 1] + 1, row[j] + 1, above[j] + (letter != theirs))
            if i and j and letter == other[j - 1] and theirs == one[i - 1]:
                cost = min(cost, before[j - 1] + 1)
            row.append(cost)
        before, above = above, row
    return above[-1]


def did_you_mean(word: str, choices: Iterable[str], limit: int = 1) -> str:
    """A sentence to append to a message, or nothing where no choice is near."""
    found = nearest(word, choices, limit)
    return f" Did you mean {' or '.join(found)}?" if found else ""
