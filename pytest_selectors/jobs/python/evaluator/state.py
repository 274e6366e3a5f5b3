"""What is known at one point of a program, and how a value becomes text, items or a truth."""

from __future__ import annotations

import ast
import json
import re
from contextlib import suppress
from functools import lru_cache

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.context import Reading, bounded
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
    Either,
    Entries,
    External,
    GivenText,
    Instance,
    Mutable,
    PathText,
    Several,
    Unknown,
    UserClass,
    Value,
    flattened,
    keys_in,
    last_name,
    may_be_absent,
)
from pytest_selectors.jobs.python.evaluator.ways import StopKind, Ways
from pytest_selectors.jobs.python.evaluator.wording import name_of
from pytest_selectors.model.placeholder import placeholder, placeholders, without_placeholders
from pytest_selectors.support import yamlfile

MAX_ITEMS = 1_000
ENVIRON = Unknown("os.environ")  # the variables that the job starts with
# The objects of these libraries are always true, and have their arguments as attributes.
PLAIN_LIBRARIES = ("airflow", "cosmos", "prefect", "dagster", "kubernetes", "google", "types.")
_SHARED_KEYS = ("var.", "conn.", "macros.")  # Airflow keeps these for all of its DAGs
_WORDS: dict[str, Value] = {"true": True, "false": False, "none": None, "null": None}


class PythonState:
    """A value that still differs between the ways that are open is unknown to each method here."""

    def __init__(self, reading: Reading, at: Location, origin: str) -> None:
        self.reading = reading
        self.ways = Ways(origin)
        self.at = at
        self.node: ast.AST | None = None  # the expression in hand
        self.environ = self.box(Entries({}, ENVIRON), "dict")
        self.listed: set[str] = set()  # the names that were found in the repository's folders
        self._settings: dict[str, Unknown] = {}

    def unknown(self, key: str, *sources: Value, is_computed: bool = False) -> Value:
        """What `with` gives for `key`, else an Unknown."""
        key = _as_key(key)
        if not key.startswith(_SHARED_KEYS):
            self.reading.own_keys.add(key)
        given = self.reading.given(key)
        if given is None:
            return Unknown(key, is_computed, sources)
        self.reading.made_by(key, self.at)
        if given.startswith(("[", "{")):
            with suppress(SelectorsError):
                return self.boxed(yamlfile.parse(given.encode(), "with").plain())
        return _WORDS.get(given.lower(), GivenText(given))

    def setting(self, key: str) -> Value:
        """Text that is kept outside the code, and is the same wherever a job asks for it."""
        value = self.reading.value_or_placeholder(key)
        return self._settings.setdefault(key, Unknown(key)) if placeholders(value) else value

    def computed(self, *sources: Value) -> Value:
        """Stands for the result of the expression in hand, which is not modelled."""
        self.ways.may_raise()
        return self.result(*sources)

    def result(self, *sources: Value) -> Value:
        """`computed`, for code that is taken to raise no error."""
        return self.unknown(name_of(self.node), *sources, is_computed=True)

    def derived(self, *sources: Value) -> Value:
        """Stands for a result that could be worked out if the unknown `sources` were given."""
        keys = keys_in(*map(self.data, sources))
        if not keys:
            return self.computed(*sources)
        self.ways.may_raise()
        return Unknown(keys[0], sources=sources)

    def failed(self) -> Value:
        """Stands for the result of an expression that raises an error."""
        self.ways.stop(StopKind.ERROR, f"{name_of(self.node)} raises no error")
        return self.computed()

    def member(self, owner: Unknown, name: Value) -> Value:
        """An attribute or item of what is not known."""
        if not isinstance(name, str | int) or keys_in(name):
            return self.derived(name, owner)
        if owner is ENVIRON:
            return self.setting(str(name))
        return self.unknown(f"{owner.key}.{name}", owner, is_computed=owner.is_computed)

    def box(self, content: Value, kind: str = "list") -> Mutable:
        if isinstance(content, tuple) and len(content) > MAX_ITEMS:
            content = self.computed(content)
        return Mutable(content, self.ways.birth(), "dict" if isinstance(content, Entries) else kind)

    def boxed(self, data: object) -> Value:
        """Plain data as a value."""
        if isinstance(data, str):
            return bounded(data, self.at)
        if data is None or isinstance(data, int | float):
            return data
        if isinstance(data, tuple):
            return tuple(map(self.boxed, data))
        if isinstance(data, list):
            return self.box(tuple(map(self.boxed, data)))
        if isinstance(data, set):
            return self.box(tuple(map(self.boxed, sorted(data, key=repr))), "set")
        if isinstance(data, dict):
            return self.box(
                Entries({self.boxed(key): self.boxed(one) for key, one in data.items()})
            )
        return self.computed()

    def data(self, value: Value) -> Value:
        """`value` here, with a container as its content and a library's constant as unknown."""
        value = self.ways.narrowed(value)
        if isinstance(value, Mutable):
            return self.data(value.value)
        if isinstance(value, Either):
            return Unknown((keys_in(value) or [name_of(self.node)])[0], sources=(value,))
        if isinstance(value, External):
            found = self.unknown(last_name(value.name))
            if isinstance(found, Unknown):
                return self._settings.setdefault(value.name, found)
            return self.data(found)
        return value

    def is_known(self, *values: Value) -> bool:
        """Whether these are plain data, which Python itself can work on."""
        for value in flattened(values, self._parts):
            if isinstance(value, PathText | GivenText) or not isinstance(value, _PLAIN):
                return False
            if isinstance(value, str) and placeholders(value):
                return False
        return True

    def _parts(self, value: Value) -> tuple[Value, ...]:
        if isinstance(value, Mutable):
            return (self.ways.narrowed(value.value) if value.kind != "unordered" else ABSENT,)
        if isinstance(value, Entries):
            table = self.table(value)
            return (*table.slots, *map(self._exact, table.slots.values()), table.rest)
        return tuple(map(self._exact, self.items(value))) if isinstance(value, tuple) else ()

    def _exact(self, value: Value) -> Value:
        value = self.ways.narrowed(value)
        return str(value) if isinstance(value, GivenText) else value

    def plain(self, value: Value) -> object:
        """`value` as Python's own data, with a placeholder for each part that is not known."""
        kind = getattr(self.ways.narrowed(value), "kind", "tuple")
        value = self.data(value)
        if isinstance(value, tuple):
            items = [self.plain(item) for item in self.items(value)]
            return {"tuple": tuple, "set": set}.get(kind, list)(items)
        if isinstance(value, Entries) and not value.rest:
            slots = self.table(value).slots
            return {self.plain(key): self.plain(item) for key, item in slots.items()}
        if value is None or isinstance(value, int | float):
            return value
        return self.text(value)

    def text(self, value: Value) -> str:
        """What `str` gives."""
        content = self.data(value)
        if isinstance(content, Several) and content.text:
            return content.text
        if isinstance(content, Unknown):
            return placeholder(content.key)
        if content is None or isinstance(content, str | int | float):
            return str(content)
        if isinstance(content, Entries) and content.rest:
            return self.text(content.rest)
        if isinstance(content, tuple | Entries):
            return bounded(_restored(repr(self.plain(value))), self.at)
        if isinstance(content, Instance) and content.as_text is not None:
            return content.as_text
        return self.text(self.computed())

    def json(self, value: Value) -> str:
        return _restored(json.dumps(self.plain(value), skipkeys=True, default=sorted))

    def slots(self, value: Value) -> tuple[Value, ...]:
        """What iterating gives. An item may be a Several, or be absent on some ways."""
        value = self.data(value)
        if isinstance(value, tuple):
            return value
        if isinstance(value, Entries):
            return self.table_slots(value, "keys")
        if isinstance(value, UserClass) and value.members is not None:
            return value.members
        if isinstance(value, GivenText):
            return tuple(value.split())
        if isinstance(value, str) and not placeholders(value) and len(value) <= MAX_ITEMS:
            return tuple(value)
        if not isinstance(value, Unknown):
            value = self.derived(value)
        if isinstance(value, Unknown):
            return (Several(value.key, sources=(value,)),)
        return self.slots(value or ())

    def table_slots(self, table: Entries, view: str) -> tuple[Value, ...]:
        """The `keys`, `values` or `items` of a dict."""
        found = []
        for key, slot in table.slots.items():

            def shown(value: Value, key: Value = key) -> Value:
                views: dict[str, Value] = {"keys": key, "values": value, "items": (key, value)}
                return ABSENT if value is ABSENT else views[view]

            found.append(self.ways.each(slot, shown) if may_be_absent(slot) else shown(slot))
        return (*found, *(self.slots(table.rest) if table.rest else ()))

    def items(self, value: Value) -> tuple[Value, ...]:
        """`slots`, with a Several for each item that may or may not be there."""
        found: list[Value] = []
        for slot in map(self.ways.narrowed, self.slots(value)):
            if isinstance(slot, Either) and may_be_absent(slot):
                found += self.slots(slot)
            elif slot is not ABSENT:
                found.append(slot)
        return tuple(found)

    def table(self, value: Value) -> Entries:
        """What `**` gives. None stands for an empty one."""
        value = self.data(value)
        if isinstance(value, Entries):
            slots = {key: self.ways.narrowed(slot) for key, slot in value.slots.items()}
            return Entries(
                {key: one for key, one in slots.items() if one is not ABSENT}, value.rest
            )
        if isinstance(value, Unknown):
            return Entries({}, value)
        return self.table(self.computed(value)) if value and value is not ABSENT else Entries()

    def undecided(self, question: object, *about: Value, words: str = "") -> Either:
        """The result of a test of unknown values. One value has one answer to one question."""
        tests = about[0].tests if about and isinstance(about[0], Unknown) else {}
        if question not in tests:
            tests[question] = self.ways.test(words or name_of(self.node), keys_in(*about))
        return Either(tests[question], True, False)

    def truth(self, value: Value, words: str = "") -> Value:
        """True, False, or an Either of those."""
        if value is None or isinstance(value, bool):
            return bool(value)
        return self.ways.cases((value,), lambda: self._truth(self.data(value), words), False)

    def _truth(self, value: Value, words: str) -> Value:
        if isinstance(value, tuple | Entries):
            slots = self.slots(value)
            if any(not may_be_absent(one) and not isinstance(one, Several) for one in slots):
                return True
            return self.ways.cases(slots, lambda: self._has_items(self.items(slots), words), False)
        if isinstance(value, str) and without_placeholders(value, ""):
            return True
        if isinstance(value, Instance):
            is_plain = value.is_task or value.kind.startswith(PLAIN_LIBRARIES) or not value.kind
            if not is_plain or (value.of and value.of.defines("__bool__", "__len__")):
                return self.undecided("truth", words=words)
        elif isinstance(value, Unknown | str) and keys_in(value):
            return self.undecided("truth", value, words=words)
        return bool(value) and value is not ABSENT

    def _has_items(self, items: tuple[Value, ...], words: str) -> Value:
        if items and all(isinstance(item, Several) for item in items):
            return self.undecided(("truth", *items), *items, words=words)
        return bool(items)


_PLAIN = (type(None), int, float, str, tuple, Mutable, Entries)


@lru_cache(maxsize=16_384)
def _as_key(name: str) -> str:
    return re.sub(r"[\s=]+", "_", without_placeholders(name, "_"))[:80]


def _restored(text: str) -> str:
    """Text from `repr` or JSON, with the marks of its placeholders no longer escaped."""
    for mark in placeholder(""):
        text = text.replace(ascii(mark)[1:-1], mark)
    return text
