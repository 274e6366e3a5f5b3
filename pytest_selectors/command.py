"""A dbt or Dataform command line, as read from a spec or a job file."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from msgspec import Struct

from pytest_selectors.errors import Location, SelectorsError

# Private-use characters fence a placeholder's name inside a word, so that it survives shell
# splitting and matters only where the word does.
_PLACEHOLDER = re.compile("\ue000([^\ue001]*)\ue001")
_CARRIES_VALUES = re.compile(r"--(vars|credentials|job-labels|default-\w+|\w+-(suffix|prefix))\b")


class Command(Struct, frozen=True):
    """One call of `tool`, after quoting and variables. Words may hold placeholders."""

    tool: str  # "dbt" or "dataform"
    arguments: tuple[str, ...]
    at: Location
    env: dict[str, str] = {}
    folder: Path | None = None  # where it runs; relative or None if the file gives no base
    enabled: bool = True

    def __str__(self) -> str:
        """The line for people and reports, without the values of variables."""
        words = [self.tool]
        for word in map(readable, self.arguments):
            if _CARRIES_VALUES.fullmatch(words[-1]):
                word = "..."
            elif _CARRIES_VALUES.match(word) and "=" in word:
                word = word.partition("=")[0] + "=..."
            words.append(shlex.quote(word) if " " in word or not word else word)
        return " ".join(words)


def placeholder(name: str) -> str:
    """Stands for a value that is only known when the job runs."""
    return f"\ue000{name}\ue001"


def placeholders(text: str) -> list[str]:
    return _PLACEHOLDER.findall(text)


def readable(text: str) -> str:
    """`text` with each placeholder as `<name>`."""
    return _PLACEHOLDER.sub(r"<\1>", text)


def without_placeholders(text: str, replacement: str) -> str:
    return _PLACEHOLDER.sub(replacement, text)


def known(text: str, role: str, at: Location | None) -> str:
    """`text`, which decides the selection as `role` and so may hold no placeholder."""
    for name in placeholders(text):
        raise SelectorsError(
            f"{role} depends on {name}, which has no value here. Give it one under `with` in "
            f"the job ({name!r}: VALUE), or under `env` for a `command`.",
            at,
        )
    return text
