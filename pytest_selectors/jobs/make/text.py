"""The text of a Makefile: its lines, brackets and patterns, and the functions on words."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from pytest_selectors.errors import Location


class MakeLine(NamedTuple):
    """A line with its continuations."""

    text: str
    at: Location


def lines_of(text: str, start: Location, is_laid_out: bool = True) -> Iterator[MakeLine]:
    number = start.line
    held: list[str] = []
    for line in [*text.replace("\r\n", "\n").split("\n"), ""]:
        held.append(line)
        backslashes = len(line) - len(line.rstrip("\\"))
        if backslashes % 2 == 0:
            yield MakeLine("\n".join(held), Location(start.file, number))
            if is_laid_out:
                number += len(held)
            held = []


def joined(text: str) -> str:
    """Outside a recipe, a continuation and the blanks around it are one space."""
    first, *others = text.split("\\\n")
    for other in others:
        first = first.rstrip(" \t") + " " + other.lstrip(" \t")
    return first


@lru_cache(maxsize=4096)  # a Makefile is read again for each target and each way through it
def without_comment(text: str) -> str:
    for index, character in outside_references(text):
        if character == "#" and text[index - 1 : index] != "\\":
            text = text[:index]
            break
    return text.replace("\\#", "#")


def closing(text: str, opening: int) -> int:
    """The index after the bracket that closes the one at `opening`."""
    depth = 0
    for bracket in re.compile("[()]" if text[opening] == "(" else "[{}]").finditer(text, opening):
        depth += 1 if bracket[0] == text[opening] else -1
        if not depth:
            return bracket.end()
    return len(text) + 1


def outside_references(text: str) -> Iterator[tuple[int, str]]:
    """The characters that are not inside a `$(…)`, with their indexes."""
    index = 0
    while index < len(text):
        if text[index : index + 2] in ("$(", "${"):
            index = closing(text, index + 1)
        else:
            yield index, text[index]
            index += 1


@lru_cache(maxsize=4096)
def partition(text: str, separator: str) -> tuple[str, str, str]:
    """As `str.partition`, but never inside a `$(…)`."""
    for index, character in outside_references(text):
        if character == separator:
            return text[:index], separator, text[index + 1 :]
    return text, "", ""


def arguments_of(text: str, most: int) -> list[str]:
    """A function's arguments, of which the last may hold commas."""
    arguments: list[str] = []
    depth = start = 0
    for index, character in outside_references(text):
        if character in "()":
            depth += 1 if character == "(" else -1
        elif character == "," and not depth and len(arguments) + 1 < most:
            arguments.append(text[start:index])
            start = index + 1
    return [*arguments, text[start:]]


def stem_of(pattern: str, word: str) -> str | None:
    """What `%` stands for, if `word` fits the pattern."""
    before, percent, after = pattern.partition("%")
    if not percent:
        return "" if word == pattern else None
    if word.startswith(before) and word[len(before) :].endswith(after):
        return word[len(before) : len(word) - len(after)]
    return None


def _patsubst(pattern: str, replacement: str, text: str) -> str:
    words = []
    for word in text.split():
        stem = stem_of(pattern, word)
        if stem is None:
            words.append(word)
        else:
            words.append(replacement.replace("%", stem, 1) if "%" in pattern else replacement)
    return " ".join(words)


def _filter(patterns: str, text: str, keeps: bool = True) -> str:
    kept = []
    for word in text.split():
        if any(stem_of(pattern, word) is not None for pattern in patterns.split()) == keeps:
            kept.append(word)
    return " ".join(kept)


def _wordlist(first: str, last: str, text: str) -> str:
    return " ".join(text.split()[max(int(first), 1) - 1 : int(last)])


def _each(change: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: " ".join(map(change, text.split()))


# The functions that only work on text, with how many arguments each takes.
TEXT_FUNCTIONS: dict[str, tuple[int, Callable[..., str]]] = {
    "subst": (3, lambda old, new, text: text.replace(old, new) if old else text + new),
    "patsubst": (3, _patsubst),
    "strip": (1, _each(str)),
    "findstring": (2, lambda part, text: part if part in text else ""),
    "filter": (2, _filter),
    "filter-out": (2, lambda patterns, text: _filter(patterns, text, keeps=False)),
    "sort": (1, lambda text: " ".join(sorted(set(text.split())))),
    "word": (2, lambda number, text: _wordlist(number, number, text)),
    "wordlist": (3, _wordlist),
    "words": (1, lambda text: str(len(text.split()))),
    "firstword": (1, lambda text: "".join(text.split()[:1])),
    "lastword": (1, lambda text: "".join(text.split()[-1:])),
    "dir": (1, _each(lambda name: name[: name.rfind("/") + 1] or "./")),
    "notdir": (1, _each(os.path.basename)),
    "basename": (1, _each(lambda name: re.sub(r"\.[^./]*$", "", name))),
    "addprefix": (2, lambda prefix, text: " ".join(prefix + word for word in text.split())),
    "addsuffix": (2, lambda suffix, text: " ".join(word + suffix for word in text.split())),
}
