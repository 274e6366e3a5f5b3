"""Assignments, and the builtins that declare variables."""

from __future__ import annotations

import re
from typing import NamedTuple

from msgspec.structs import replace

from pytest_selectors.jobs.shell.expand import Expander
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.tree import Piece, Word, literal
from pytest_selectors.jobs.shell.values import (
    INHERITED,
    UNSEEN,
    AnyWords,
    Value,
    given_or_placeholder,
    is_known,
    settled,
)
from pytest_selectors.model.placeholder import placeholders

KEYWORDS = {"export", "declare", "typeset", "local", "readonly"}
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[[^]]*\])?(\+?)=", re.ASCII)
_ITEM_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\[.*\]\+?=")


class Declaration(NamedTuple):
    """One operand of `export` or its like."""

    name: str
    value: Value = INHERITED  # which here says that it assigns nothing


def is_assignment(word: Word) -> bool:
    first = word[0]
    if first.kind != "text" or first.quoted:
        return False
    return bool(_ASSIGNMENT.match(first.text) or _item_assigned(word))


def assign(expander: Expander, word: Word, export: bool) -> str:
    """Carries out an assignment in the expander's state, and returns the variable's name."""
    name, value = _evaluated(expander, word)
    expander.state = expander.runner.assign(expander.state, name, value, export)
    return name


def declare(expander: Expander, keyword: str, words: list[Word]) -> Ending:
    """Reads `export` or its like. All its words are expanded before any is assigned."""
    options = ""
    operands = []
    for word in words:
        if is_assignment(word):
            operands.append(_evaluated(expander, word))
            continue
        for text in expander.fields(word):
            name, equals, value = text.partition("=")
            if text.startswith(("-", "+")) and not operands:
                options += text
            elif equals:
                operands.append(Declaration(name, settled(expander.reading, name, value)))
            else:
                operands.append(Declaration(name))
    runner, state = expander.runner, expander.state
    if keyword == "local" and not runner.functions_entered:
        return runner.error(state)
    names = {operand.name for operand in operands}
    if "f" in options and ("n" in options or "+x" in options):
        return Ending(replace(state, exported_functions=state.exported_functions - names))
    if "f" in options and (keyword == "export" or "x" in options):
        return Ending(replace(state, exported_functions=state.exported_functions | names))
    if set(options) & set("pfF"):
        return runner.may_fail(state.print(UNSEEN))
    is_hidden = "g" in options and not names.isdisjoint(state.shadowed)
    is_reference = "n" in options and keyword != "export"
    if options == "-" or is_hidden or is_reference or names & {"SHELLOPTS", "BASHOPTS"}:
        return Ending(runner.give_up(f"this use of `{keyword}` cannot be followed", state))
    for operand in operands:
        if not is_known(operand.name):
            state = state.needing(*placeholders(operand.name))
        elif operand.name.isidentifier():
            state = _declared(runner, keyword, options, operand, state)
        else:
            cause = f"`{keyword}` is given something that is not a variable's name"
            state = runner.give_up(cause, state)
    return Ending(state)


def _declared(
    runner: ShellRunner, keyword: str, options: str, operand: Declaration, state: ShellState
) -> ShellState:
    name, value = operand
    is_local = bool(runner.functions_entered) and keyword not in ("export", "readonly")
    if is_local and "g" not in options and name not in state.shadowed:
        hidden = {name: (state.get(name), name in state.exported)}
        state = replace(state, shadowed=state.shadowed | hidden)
        if value is INHERITED:
            # Shells differ on what is left, and on what a program then gets.
            is_plain = state.is_bash and name not in state.exported
            value = None if is_plain else given_or_placeholder(runner.reading, name)
    if set(options) & set("Ailu"):
        state = replace(state, typed=state.typed | {name})
    if "a" in options and isinstance(value, str) and value.startswith("("):
        value = given_or_placeholder(runner.reading, name)  # bash reads it again, as an array
    if value is not INHERITED:
        state = runner.assign(state, name, value)
    if "n" in options or "+x" in options:
        state = state.export([name], is_on=False)
    elif keyword == "export" or "x" in options:
        state = state.export([name])
    if keyword == "readonly" or ("r" in options and not is_local):
        state = replace(state, read_only=state.read_only | {name})
    return state


def _evaluated(expander: Expander, word: Word) -> Declaration:
    reading = expander.reading
    if name := _item_assigned(word):
        expander.text(word)
        return Declaration(name, given_or_placeholder(reading, name))
    start = _ASSIGNMENT.match(word[0].text)
    assert start
    name, appends = start[1], bool(start[3])
    old = expander.state.get(name)
    if word[-1].kind == "array":
        items = tuple(expander.fields(*word[-1].words))
        if any(re.match(r"\[.*\]=", literal(item)) for item in word[-1].words):
            return Declaration(name, given_or_placeholder(reading, name))
        return Declaration(name, _items(old) + items if appends else items)
    text = expander.text((Piece("text", word[0].text[start.end() :]), *word[1:]))
    if isinstance(old, tuple):  # only its first item changes
        return Declaration(name, given_or_placeholder(reading, name))
    if appends:
        text = expander.text((Piece("variable", "", True, name, "-", ((),)),)) + text
    return Declaration(name, settled(reading, name, text))


def _items(value: Value) -> tuple[str, ...]:
    if isinstance(value, str):
        return (value if is_known(value) else AnyWords(value),)
    return value if isinstance(value, tuple) else ()


def _item_assigned(word: Word) -> str | None:
    """The array's name, if `word` is as in `name[index]=value`."""
    match = _ITEM_ASSIGNMENT.match(literal(word)) if "[" in word[0].text else None
    return match[1] if match else None
