"""Where in Python code a call is written, for messages and to explain the lines that name dbt."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from pytest_selectors.errors import Location
from pytest_selectors.jobs import signs
from pytest_selectors.jobs.python.evaluator.functions import Frame
from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator
from pytest_selectors.jobs.python.evaluator.values import (
    CallArguments,
    WrittenText,
    texts_in,
)

_SELECTING_FLAG = re.compile(r"(-s|-m|--(select|selector|models?|exclude|tags|actions))(=|$)")
_NAMING_KEYS = ("task_id", "name", "group_id", "dag_id", "dag", "tags")


def places_behind(evaluator: Evaluator, text: str) -> tuple[Location, ...]:
    """The calls that are under way, their arguments, and the literals that are in `text`."""
    places = [evaluator.state.at, *(frame.at for frame in evaluator.frames)]
    literals: list[WrittenText] = []
    for frame in evaluator.frames:
        places += [Location(frame.at.file, line) for line in frame.keyword_lines.values()]
    if signs.names_tool(text):
        for frame in evaluator.frames:
            given = texts_in(frame.arguments.values())
            literals += [one for one in given if isinstance(one, WrittenText) and one[1:]]
        text = " ".join(text.split())
        for literal in evaluator.telling_texts.values():
            if (start := _telling_start(literal)) and start in text:
                literals.append(literal)
    for literal in {id(one): one for one in literals}.values():
        places += [Location(literal.at.file, literal.at.line + n) for n in range(literal.lines)]
    return tuple(dict.fromkeys(places))


def written_at(evaluator: Evaluator, arguments: Sequence[str]) -> Location:
    """Where the selection is written: its literal, or the outermost call that is given it."""
    wanted = _telling_word(arguments)
    own = own_frames(evaluator)
    for frame in evaluator.frames if wanted else ():
        for name, text in _texts_with(wanted, frame.arguments):
            if isinstance(text, WrittenText) and text[1:]:
                return text.at
            if frame in own:
                return Location(frame.at.file, frame.keyword_lines.get(name, frame.at.line))
    return own[-1].at if own else evaluator.state.at


def own_frames(evaluator: Evaluator) -> list[Frame]:
    file = str(evaluator.top.file)
    return [frame for frame in evaluator.frames if frame.at.file == file]


@lru_cache(maxsize=4096)
def _telling_start(literal: str) -> str:
    """The text before its first field, if that names a tool."""
    start = " ".join(re.split("[{%]", literal)[0].split())
    return start if signs.names_tool(start) else ""


def _texts_with(word: str, given: CallArguments) -> Iterator[tuple[str, str]]:
    whole_word = re.compile(rf"(?<![\w.:/-]){re.escape(word)}(?![\w.:/-])")
    for name, value in [("", tuple(given.positional)), *given.keywords.items()]:
        if name not in _NAMING_KEYS:
            for text in filter(whole_word.search, texts_in(value)):
                yield name, text


def _telling_word(arguments: Sequence[str]) -> str:
    """The first word of the selection, else the verb."""
    pairs = list(zip(arguments, [*arguments[1:], ""], strict=False))
    for word, following in sorted(pairs, key=lambda pair: pair[0].startswith("--exclude")):
        if _SELECTING_FLAG.match(word):
            return (word.partition("=")[2] or following).strip().partition(" ")[0]
    return next((word for word in arguments if word in signs.SELECTING["dbt"]), "")
