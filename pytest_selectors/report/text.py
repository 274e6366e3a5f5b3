"""Users' text made safe to show, and the wording that all renderings share."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

import msgspec

from pytest_selectors.model.findings import Mark

MAX_NAMED = 6
SIGNS: dict[Mark, str] = {"unexpected": "+", "missing": "-", "unbuilt": "!"}
_PLURALS = {"analysis": "analyses", "saved query": "saved queries", "operations": "operations"}

# Control characters, what reorders or breaks a line, and surrogates, which cannot be encoded.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text on one line, with control characters spelled out as escapes."""
    return _UNSAFE.sub(_escape, text)


def _escape(character: re.Match[str]) -> str:
    return ascii(character[0]).strip("'")


def lines_of(text: str) -> list[str]:
    """The printable lines of prose, which may have several."""
    if not text.strip():
        return []
    return [printable(line.rstrip().expandtabs(4)) for line in text.rstrip().split("\n")]


def one_line(text: str) -> str:
    return " ".join(line.strip() for line in lines_of(text) if line)


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def some_of(names: Sequence[str], most: int = MAX_NAMED) -> str:
    """The first few: "a, b and 3 more"."""
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def plural(count: int, noun: str) -> str:
    if count != 1:
        noun = _PLURALS.get(noun, noun + "s")
    return f"{count:,} {noun}"


def json_text(data: object, indent: int = 0) -> str:
    try:
        encoded = msgspec.json.encode(data)
        return (msgspec.json.format(encoded, indent=indent) if indent else encoded).decode()
    except UnicodeEncodeError:  # a file name that is not UTF-8, which only `json` can escape
        return json.dumps(msgspec.to_builtins(data), indent=indent or None)
