"""The methods of text, lists, sets and dicts. Any other makes its container unknown."""

from __future__ import annotations

import ast
import re
import string
from collections.abc import Callable

from pytest_selectors.jobs.context import MAX_VALUE, bounded
from pytest_selectors.jobs.python.evaluator import operations, paths
from pytest_selectors.jobs.python.evaluator.state import ENVIRON, MAX_ITEMS, PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
    UNSET,
    CallArguments,
    Entries,
    Mutable,
    PathText,
    Several,
    Unknown,
    Value,
    keys_in,
    with_default,
)
from pytest_selectors.model.placeholder import PLACEHOLDER_PATTERN, placeholders

# A placeholder passes through these, since they are worked out anew once it is given.
_EDITS = """
    strip lstrip rstrip lower upper title capitalize replace removeprefix removesuffix split
    splitlines
""".split()
TEXT_METHODS = _EDITS + "startswith endswith rsplit partition rpartition isdigit find".split()
_READS = ("index", "count", "union", "intersection", "difference", "issubset", "isdisjoint")
_HIDDEN = 0xF0000  # private characters, one for each placeholder while text is edited


def call(state: PythonState, owner: Value, name: str, arguments: CallArguments) -> Value:
    """A method of a value that is text, a tuple or a Mutable."""
    if isinstance(owner, str):
        return state.ways.cases(arguments.values(), lambda: _of_text(state, owner, name, arguments))
    if name == "get":
        return operations.item(state, owner, arguments.get(0), arguments.get(1, "default"))
    if name in _READS or not isinstance(owner, Mutable):
        operands = (owner, *arguments.positional)
        return state.ways.cases(operands, lambda: _by_python(state, name, *operands))
    operands = (owner,) if name == "append" else (owner, arguments.get(0))
    return state.ways.cases(operands, lambda: _of_box(state, owner, name, arguments), False)


def _by_python(state: PythonState, name: str, *operands: Value) -> Value:
    if name not in (*_READS, *TEXT_METHODS):
        return state.derived(*operands)

    def method(owner: object, *given: object) -> object:
        return getattr(owner, name)(*given)

    return operations.by_python(state, method, *operands)


def _of_box(state: PythonState, box: Mutable, name: str, arguments: CallArguments) -> Value:
    content = state.data(box)
    if name == "copy":
        return state.box(content, box.kind)
    if isinstance(content, Unknown):
        content = state.table(content) if box.kind == "dict" else state.slots(content)
    if isinstance(content, Entries):
        return _of_dict(state, box, content, name, arguments)
    assert isinstance(content, tuple)
    if name in ("append", "extend", "add", "update"):
        first = arguments.get(0)
        content += (first,) if name in ("append", "add") else state.slots(first)
        if isinstance(first, Mutable) and first.kind in ("set", "unordered") and name == "extend":
            box.kind = "unordered"
        if len(content) > MAX_ITEMS or len(arguments.positional) != 1:
            content = state.slots(state.computed(content, *arguments.values()))
        state.ways.write(box, distinct(state, content) if box.kind == "set" else content)
        return None
    return state.ways.cases((box,), lambda: _rearranged(state, box, name, arguments))


def distinct(state: PythonState, slots: tuple[Value, ...]) -> Value:
    """The content of a set."""
    if state.is_known(slots):
        return tuple(dict.fromkeys(state.items(slots)))
    return slots if len(slots) == 1 else state.slots(state.derived(slots))


def _rearranged(state: PythonState, box: Mutable, name: str, arguments: CallArguments) -> Value:
    items = list(state.items(box))
    index = state.data(arguments.get(0, default=-1))
    has_places = box.kind == "list" and not any(isinstance(one, Several) for one in items)
    result: Value = None
    if name == "clear":
        items = []
    elif name == "insert" and isinstance(index, int) and (has_places or index == 0):
        items.insert(index, arguments.get(1))
    elif name == "pop" and isinstance(index, int) and has_places:
        result = items.pop(index) if -len(items) <= index < len(items) else state.failed()
    elif name in ("remove", "discard") and state.is_known((index, *items)):
        plain = [state.plain(item) for item in items]
        if state.plain(arguments.get(0)) in plain:
            del items[plain.index(state.plain(arguments.get(0)))]
        elif name == "remove":
            state.failed()
    elif name == "reverse":
        items.reverse()
    elif name == "sort" and not arguments.keywords:
        items = list(state.slots(operations.by_python(state, sorted, tuple(items))))
    else:
        result = state.derived(index, tuple(items), *arguments.values())
        items = list(state.slots(result))
    state.ways.write(box, tuple(items))
    return result


def _of_dict(
    state: PythonState, box: Mutable, table: Entries, name: str, arguments: CallArguments
) -> Value:
    if name in ("items", "keys", "values"):
        return state.box(state.table_slots(table, name), "iterator")
    if name == "update":
        state.ways.write(box, operations.merged(state, table, table_of(state, arguments)))
        return None
    key = operations.as_key(state, arguments.get(0))
    if name not in ("pop", "setdefault") or keys_in(key):
        result = state.derived(key, table, *arguments.values())
        is_cleared = name == "clear" and box is not state.environ
        state.ways.write(box, Entries() if is_cleared else state.table(result))
        return result
    default = arguments.get(1, default=None if name == "setdefault" else UNSET)
    result = operations.item(state, box, key, default)
    left: Value = None if table.rest is ENVIRON else ABSENT
    if name == "setdefault":
        left = with_default(table.slots.get(key, ABSENT), result)
    slots = table.slots | {key: left}
    if left is ABSENT:
        del slots[key]
    state.ways.write(box, Entries(slots, table.rest))
    return result


def table_of(state: PythonState, arguments: CallArguments) -> Entries:
    """What `dict` makes of its arguments."""
    first = state.data(arguments.get(0))
    table: Value = Entries() if isinstance(first, tuple) else state.table(first)
    for pair in map(state.items, state.items(first) if isinstance(first, tuple) else ()):
        if len(pair) != 2 or any(isinstance(one, Several) for one in pair):
            pair = (state.derived(pair), first)
        table = operations.with_item(state, table, *pair)
    keywords = Entries(dict(arguments.keywords.items()), arguments.rest)
    return operations.merged(state, state.table(table), keywords)


def _of_text(state: PythonState, text: str, name: str, arguments: CallArguments) -> Value:
    if isinstance(text, PathText):
        return paths.method(state, text, name, arguments)
    if name == "join":
        return bounded(text.join(map(state.text, state.items(arguments.get(0)))), state.at)
    if name == "format":
        return _formatted(state, text, arguments)
    given = [state.data(argument) for argument in arguments.positional]
    if arguments.keywords or arguments.rest:
        return state.derived(text, *arguments.values())
    if name == "replace" and len(given) == 2 and isinstance(given[1], str | Unknown):
        old, new = given[0], state.text(given[1])
        if isinstance(old, str) and not keys_in(old) and len(text) * len(new) < MAX_VALUE * 100:
            return edited(state, text, lambda hidden: hidden.replace(old, new))
        return state.derived(text, *given)
    if name in _EDITS and name != "replace" and placeholders(text) and state.is_known(*given):
        return edited(state, text, lambda hidden: getattr(hidden, name)(*given))
    if name in ("startswith", "endswith") and len(given) == 1 and isinstance(given[0], str):
        edge = re.split(PLACEHOLDER_PATTERN, text)[0 if name == "startswith" else -1]
        text = edge if len(edge) >= len(given[0]) else text
    return _by_python(state, name, text, *arguments.positional)


def edited(state: PythonState, text: str, edit: Callable[[str], str | list[str]]) -> Value:
    """What `edit` makes of `text`, whose placeholders it cannot cut or change."""
    marks = {}
    for index, found in enumerate(dict.fromkeys(re.findall(PLACEHOLDER_PATTERN, text))):
        marks[_HIDDEN + index] = found
        text = text.replace(found, chr(_HIDDEN + index))
    try:
        result = edit(text)
    except (TypeError, ValueError):
        return state.failed()
    if isinstance(result, str):
        return bounded(result.translate(marks), state.at)
    pieces: list[Value] = []
    for piece in result:
        piece = piece.translate(marks)
        keys = placeholders(piece)
        pieces.append(Several(keys[0], text=piece) if keys else piece)
    return state.box(tuple(pieces))


def _formatted(state: PythonState, template: str, arguments: CallArguments) -> Value:
    try:
        pieces = list(string.Formatter().parse(template))
    except ValueError:
        return state.failed()
    result = ""
    count = 0
    for literal, field, spec, conversion in pieces:
        result += literal
        if field is None:
            continue
        if not field:
            field, count = str(count), count + 1
        value = arguments.get(int(field) if field.isdecimal() else None, field, default=UNSET)
        value = state.computed() if value is UNSET else value
        result = bounded(result + shown_as(state, value, conversion, spec), state.at)
    return result


def shown_as(state: PythonState, value: Value, conversion: str | None, spec: Value) -> str:
    """One field of an f-string or of `format`."""
    if conversion == "r" and isinstance(state.data(value), str | Unknown):
        value = state.text(state.box((value,)))[1:-1]
    elif conversion in ("r", "a") and not isinstance(state.data(value), int | tuple | Entries):
        value = state.derived(value)
    if spec and re.search(r"\d{3}|\{", state.text(spec)):
        value = state.derived(value)
    elif spec:
        value = operations.by_python(state, format, value, spec)
    return state.text(value)


def update_in_place(state: PythonState, box: Mutable, kind: type, right: Value) -> None:
    """`+=` and its like, which change a container for all who hold it."""
    names: dict[type, str] = {ast.Add: "extend", ast.BitOr: "update"}
    call(state, box, names.get(kind, "change"), CallArguments([right]))
