"""The methods of text, lists and dicts that are followed."""

from __future__ import annotations

import re
import string
from typing import Any

from pytest_selectors.jobs.context import MAX_VALUE, bounded
from pytest_selectors.jobs.python.evaluator import operations, paths
from pytest_selectors.jobs.python.evaluator.machine import Machine, keys_in
from pytest_selectors.jobs.python.evaluator.values import (
    REST,
    UNSET,
    CallArguments,
    Mutable,
    PathText,
    Several,
    Unknown,
)
from pytest_selectors.model.placeholder import PLACEHOLDER_PATTERN

# A placeholder passes through these, since they are worked out anew once it is given.
_EDITS = frozenset(
    "strip lstrip rstrip lower upper title capitalize replace removeprefix removesuffix split "
    "splitlines".split()
)
_ON_KNOWN_TEXT = frozenset("startswith endswith rsplit partition rpartition isdigit".split())
TEXT_METHODS = _EDITS | _ON_KNOWN_TEXT
APPENDS = ("append", "extend", "add")
_READS = ("get", "items", "keys", "values", "copy", "index", "count")
_HIDDEN = 0xF0000  # private characters, one for each placeholder while text is edited


def call(machine: Machine, owner: Any, name: str, arguments: CallArguments) -> Any:
    """A method of a value that is text, a tuple or a Mutable."""
    if isinstance(owner, Mutable) and name not in _READS:
        result = None
        if name in ("pop", "setdefault"):
            result = machine.compute(lambda: _taken(machine, owner, name, arguments))
        machine.change(owner, lambda content: _changed(machine, content, name, arguments))
        if owner.loops < machine.open_loops and name not in APPENDS:
            machine.replace_content(owner, machine.computed())
        return result
    return machine.compute(lambda: _read(machine, machine.data(owner), name, arguments))


def _read(machine: Machine, owner: Any, name: str, arguments: CallArguments) -> Any:
    if isinstance(owner, PathText):
        return paths.method(machine, owner, name, arguments)
    if isinstance(owner, str):
        return _of_text(machine, owner, name, arguments)
    if name == "copy":
        return machine.box(owner)
    if name == "get":
        return operations.item(machine, owner, arguments.get(0), arguments.get(1, "default"))
    if isinstance(owner, dict) and name in ("items", "keys", "values"):
        found = []
        for key, value in owner.items():
            views = {"items": (key, value), "keys": key, "values": value}
            found.append(Several(value.key) if key is REST else views[name])
        return tuple(found)
    return machine.derived(owner)


def _taken(machine: Machine, box: Mutable, name: str, arguments: CallArguments) -> Any:
    default = arguments.get(1, default=None if name == "setdefault" else UNSET)
    return operations.item(machine, box, arguments.get(0, default=-1), default)


def _changed(machine: Machine, content: Any, name: str, arguments: CallArguments) -> Any:
    first = arguments.get(0)
    if isinstance(content, Unknown) and name in APPENDS:
        content = machine.items(content)
    if isinstance(content, tuple):
        if name in ("append", "add"):
            return (*content, first)
        if name == "extend":
            return content + machine.items(first)
        index = machine.data(first)
        if name == "insert" and isinstance(index, int) and (index == 0 or not keys_in(content)):
            return (*content[:index], arguments.get(1), *content[index:])
        if name == "pop" and not keys_in(content) and index in (None, -1, 0):
            return content[1:] if index == 0 else content[:-1]
        texts = [machine.data(item) for item in content] if name == "remove" else []
        if isinstance(index, str) and index in texts and not keys_in(texts):
            return content[: texts.index(index)] + content[texts.index(index) + 1 :]
    if isinstance(content, dict):
        if name == "update":
            content = operations.merged(machine, content, machine.mapping(first))
            return operations.merged(machine, content, arguments.keywords)
        key = operations.as_key(machine, first)
        if name == "setdefault" and key is not REST:
            return content if REST in content else {key: arguments.get(1)} | content
        if name == "pop" and key is not REST:
            return {other: value for other, value in content.items() if other != key}
    return content if isinstance(content, Unknown) else machine.computed()


def _of_text(machine: Machine, text: str, name: str, arguments: CallArguments) -> Any:
    if name == "join":
        parts = [machine.text(item) for item in machine.items(arguments.get(0))]
        return bounded(text.join(parts), machine.at)
    if name == "format":
        return _formatted(machine, text, arguments)
    given = [machine.data(argument) for argument in arguments.positional]
    is_plain = all(isinstance(one, str | int | tuple | None) for one in given)
    if name == "replace" and len(given) > 1 and isinstance(given[1], str | Unknown):
        given[1] = new = machine.text(given[1])
        is_plain = isinstance(given[0], str) and len(text) * len(new) < MAX_VALUE * 100
    if name not in TEXT_METHODS or arguments.keywords or not is_plain or keys_in(given[:1]):
        return machine.derived(text, given)
    if name in ("startswith", "endswith") and given and isinstance(given[0], str):
        edge = re.split(PLACEHOLDER_PATTERN, text)[0 if name == "startswith" else -1]
        text = edge if len(edge) >= len(given[0]) and len(given) == 1 else text
    if name in _ON_KNOWN_TEXT and keys_in([text]):
        return machine.derived(text)
    try:
        result = edited(text, lambda hidden: getattr(hidden, name)(*given))
    except (TypeError, ValueError):
        return machine.computed()
    return machine.boxed(bounded(result, machine.at) if isinstance(result, str) else result)


def edited(text: str, edit: Any) -> Any:
    """What `edit` makes of `text`, whose placeholders it cannot cut or change."""
    marks = {}
    for index, found in enumerate(dict.fromkeys(re.findall(PLACEHOLDER_PATTERN, text))):
        marks[_HIDDEN + index] = found
        text = text.replace(found, chr(_HIDDEN + index))
    result = edit(text)
    if isinstance(result, list):
        return [part.translate(marks) for part in result]
    return result.translate(marks) if isinstance(result, str) else result


def _formatted(machine: Machine, template: str, arguments: CallArguments) -> Any:
    try:
        pieces = list(string.Formatter().parse(template))
    except ValueError:
        return machine.computed()
    result = ""
    count = 0
    for literal, field, spec, conversion in pieces:
        result += literal
        if field is None:
            continue
        if not field:
            field, count = str(count), count + 1
        if field.isdigit():
            value = operations.item(machine, tuple(arguments.positional), int(field))
        else:
            value = operations.item(machine, arguments.keywords, field)
        result = bounded(result + shown_as(machine, value, conversion, spec), machine.at)
    return result


def shown_as(machine: Machine, value: Any, conversion: str | None, spec: str | None) -> str:
    """One field of an f-string or of `format`. Only for use inside `cases`."""
    value = machine.data(value)
    if spec or conversion == "a":
        return machine.text(machine.derived(value))
    if conversion == "r" and isinstance(value, str | Unknown):
        return machine.text((value,))[1:-1]
    return machine.text(value)
