"""What a shell variable can hold, and the placeholders that the shell makes."""

from __future__ import annotations

import re
import zlib
from enum import Enum
from functools import lru_cache

from pytest_selectors.jobs.context import Reading
from pytest_selectors.model.placeholder import (
    PLACEHOLDER_PATTERN,
    has_placeholder,
    placeholder,
    placeholders,
    readable,
)


class Outside(Enum):
    """The value of a variable that the job has not set, so only its surroundings can tell."""

    INHERITED = "inherited"


class AnyWords(str):
    """An argument with an unquoted placeholder, which may turn out as several words or none."""


INHERITED = Outside.INHERITED
Value = str | tuple[str, ...] | Outside | None  # text, an array, inherited, or unset

UNSEEN = placeholder("the output of a command")
FOLDER = UNSEEN + "/"  # in the place of the text of a folder that the job has made
PERHAPS_CHANGED = UNSEEN + "?"  # in the place of that of a file which some program was given
PULL_REQUEST_BRANCH = placeholder("github.head_ref")  # which is never empty
NOT_ZERO = placeholder("the status of a failed command")
_WORD = re.compile(f"(?:{PLACEHOLDER_PATTERN}|[^ \t\n])+")
_LONE_PLACEHOLDER = re.compile(rf"\s*{PLACEHOLDER_PATTERN}\s*")


def given_or_placeholder(reading: Reading, name: str) -> str:
    """For a value that the job works out. The variables that it starts with have no say in that."""
    if not name.isidentifier():
        name = " ".join(readable(name).split())
    given = reading.given(name)
    if given is None:
        return placeholder(name)
    reading.worked_out.add(name)
    return given


def is_computed(value: str) -> bool:
    """Whether a command or an expression that is not followed has a part in `value`."""
    return UNSEEN in value or any(key.startswith(("$", "`")) for key in placeholders(value))


def settled(reading: Reading, name: str, value: str) -> str:
    """A variable's new value. One that is not fully known can be given by the variable's name."""
    if is_known(value) or value == NOT_ZERO:
        return value
    if is_computed(value) or reading.given(name) is not None:
        return given_or_placeholder(reading, name)
    return value


def is_lone_placeholder(text: str) -> bool:
    return bool(_LONE_PLACEHOLDER.fullmatch(text))


def is_known(*texts: str) -> bool:
    return not has_placeholder("".join(texts))


def split_at(text: str, blanks: str) -> list[str]:
    """The words of `text`, with "" for each run of blanks. A placeholder is never cut."""
    if not blanks:
        return [text]
    return re.findall(f"((?:{PLACEHOLDER_PATTERN}|[^{blanks}])+)|[{blanks}]+", text)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


@lru_cache(maxsize=4096)
def key_for(expression: str) -> str:
    """The key under `with` for an expression. Keys are shown, so it holds no likely secret."""
    if re.fullmatch(r"[\w $(){}`./%#+,^*\[\]-]{1,40}", expression) and " -" not in expression:
        return expression
    start = re.match(r"[$`({<]*(shell )?[\w-]{0,20}", expression)
    return f"{start[0] if start else ''}...{zlib.crc32(expression.encode()) % 1000:03}"
