"""What a Python expression can stand for."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import TypeAlias

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.model.placeholder import placeholders

MAX_BRANCHES = 2_000


class NoValue(Enum):
    """The two ways of having no value."""

    UNSET = "a name that is not bound, or a way through the code that ends in an error"
    ABSENT = "an item, key or attribute that is only there on other ways"


UNSET, ABSENT = NoValue.UNSET, NoValue.ABSENT


@dataclass(eq=False)
class OpenTest:
    """Something that neither the files nor `with` decide."""

    condition: Condition
    keys: tuple[str, ...] = ()  # those of `with` that would decide it


Answers = dict[OpenTest, bool]


@dataclass(eq=False, repr=False)
class Either:
    """One of two values, by the answer to a test."""

    test: OpenTest
    yes: Value
    no: Value

    def __post_init__(self) -> None:
        self.size: int = getattr(self.yes, "size", 1) + getattr(self.no, "size", 1)
        if self.size > MAX_BRANCHES:
            raise SelectorsError(f"this branches past the limit of {MAX_BRANCHES:,} ways")


@dataclass(eq=False, repr=False)
class Unknown:
    """A value that cannot be followed. Giving `key` under `with` decides it."""

    key: str
    is_computed: bool = False  # so the variable that takes it makes a better key
    sources: tuple[Value, ...] = ()  # it may be any of these, or anything inside them
    tests: dict[object, OpenTest] = field(default_factory=dict)  # so that each has one answer

    def __post_init__(self) -> None:
        if self.sources:
            given, self.sources = self.sources, ()
            self.may_be(*given)

    def may_be(self, *values: Value) -> None:
        """Adds to `sources`, which keeps only what can be changed or called, and each once."""
        waiting = list(values)
        seen = set()
        for value in waiting:  # which grows
            if isinstance(value, str) or id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, (tuple, Either, Entries)):
                waiting += parts_of(value)
            elif isinstance(value, Unknown):
                self._add(value.sources)
            elif not isinstance(value, _UNCHANGING):
                self._add((value,))

    def _add(self, more: tuple[Value, ...]) -> None:
        if not self.sources:
            self.sources = more
        elif more and more is not self.sources:
            self.sources = tuple(dict.fromkeys(self.sources + more))


@dataclass(eq=False, repr=False)
class Several(Unknown):
    """Any number of items in a list."""

    text: str = ""  # where they are the pieces of a text that is partly known


@dataclass(eq=False, repr=False)
class Member(Unknown):
    """An attribute that is not known, and may be a method."""

    owner: Value = None
    name: str = ""


class WrittenText(str):
    """Text as it stands in a file."""

    at: Location
    lines: int


class PathText(str):
    """A pathlib path."""


class GivenText(str):
    """A value from `with`, whose words are its items where it stands for a list."""


@dataclass(frozen=True)
class Birth:
    """When a variable or an object was made."""

    answers: Answers
    time: int


@dataclass(eq=False, repr=False)
class Cell:
    """A place that code can change. Only `Ways.write` does so."""

    value: Value
    born: Birth
    name: str = field(default="", kw_only=True)


@dataclass(eq=False, repr=False)
class Mutable(Cell):
    """A container, whose value is a tuple or a Entries."""

    kind: str = "list"  # or "dict", "set", "iterator", or "unordered" for a list made of a set


@dataclass(eq=False, repr=False)
class Entries:
    """The content of a dict."""

    slots: dict[Value, Value] = field(default_factory=dict)
    rest: Unknown | None = None  # holds the items whose keys cannot be told


@dataclass(eq=False, repr=False)
class Namespace:
    """The variables of a module, a class or one call of a function."""

    file: Path
    born: Birth
    parent: Namespace | None = None
    cells: dict[str, Cell] = field(default_factory=dict)
    outer_names: dict[str, Namespace] = field(default_factory=dict)  # `global` and `nonlocal`
    stars: list[Imported] = field(default_factory=list)  # `from module import *`
    of_class: UserClass | None = None  # in a class's body
    method_of: tuple[Value, UserClass] | None = None  # what `super()` needs
    on_yield: Callable[[Value], None] | None = None

    def define(self, name: str, value: Value) -> None:
        self.cells[name] = Cell(value, self.born, name=name)

    def outwards(self) -> Iterator[Namespace]:
        scope: Namespace | None = self
        while scope:
            yield scope
            scope = scope.parent


@dataclass(frozen=True)
class Imported:
    """A name that an import binds. Its module is read only if the name is used."""

    dotted: str
    importer: Path
    level: int = 0  # the leading dots


@dataclass(frozen=True)
class External:
    """Something from outside the repository, by its dotted name."""

    name: str
    importer: Path | None = None  # set while the name may still lead to a folder's module


@dataclass(eq=False, repr=False)
class Function:
    """A function or lambda of the repository."""

    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Namespace
    defaults: dict[str, Value]
    owner: UserClass | None = None
    binding: str = "method"  # or "staticmethod", "classmethod" or "property"
    wraps: Value = None  # as functools.wraps says

    @property
    def name(self) -> str:
        return str(getattr((function_in(self) or self).node, "name", "lambda"))

    @property
    def parameters(self) -> list[str]:
        signature = self.node.args
        return [one.arg for one in (*signature.posonlyargs, *signature.args, *signature.kwonlyargs)]


@dataclass(eq=False, repr=False)
class Modelled:
    """Something callable whose effect is written here, such as a decorated task."""

    call: Callable[[CallArguments], Value]
    attributes: dict[str, Value] = field(default_factory=dict)
    wraps: Value = None  # the function that it stands for
    bound: tuple[Value, ...] = ()  # the arguments that it puts first


@dataclass(eq=False, repr=False)
class Deferred:
    """A call that runs only once it is awaited, iterated over or entered by `with`."""

    function: Function
    arguments: CallArguments
    kind: str  # "coroutine", "generator" or "manager"


@dataclass(eq=False, repr=False)
class UserClass:
    """A class of the repository."""

    name: str
    bases: list[Value]
    scope: Namespace
    fields: list[str]  # the annotated names, which a dataclass takes as arguments
    members: tuple[Value, ...] | None = None  # of an enum
    is_opaque: bool = False  # something that is not followed decides its objects' attributes

    def lineage(self) -> list[Value]:
        """Itself and its bases, in the order in which attributes are sought."""
        found: list[Value] = [self]
        for base in self.bases:
            above = base.lineage() if isinstance(base, UserClass) else [base]
            found = [one for one in found if one not in above] + above
        return found

    def defines(self, *names: str) -> bool:
        for one in self.lineage():
            if isinstance(one, UserClass) and not one.scope.cells.keys().isdisjoint(names):
                return True
        return False


@dataclass(repr=False)
class CallArguments:
    """What a call is given."""

    positional: list[Value] = field(default_factory=list)
    keywords: dict[str, Value] = field(default_factory=dict)
    rest: Unknown | None = None  # holds the keywords that cannot be told

    def get(self, index: int | None, *names: str, default: Value = None) -> Value:
        for name in names:
            if name in self.keywords:
                return with_default(self.keywords[name], default)
        for position, value in enumerate(self.positional if index is not None else ()):
            if isinstance(value, Several):
                return Unknown(value.key, sources=tuple(self.positional))
            if position == index:
                return value
        return self.rest if self.rest and names else default

    def after(self, *first: Value) -> CallArguments:
        return CallArguments([*first, *self.positional], self.keywords, self.rest)

    def updated(self, other: CallArguments) -> CallArguments:
        """These, followed by the other's positional ones and overridden by its keywords."""
        keywords = dict(self.keywords)
        for name, value in other.keywords.items():
            keywords[name] = with_default(value, keywords.get(name, ABSENT))
        if other.rest:
            keywords |= dict.fromkeys(self.keywords.keys() - other.keywords.keys(), other.rest)
        return CallArguments(self.positional + other.positional, keywords, other.rest or self.rest)

    def values(self) -> tuple[Value, ...]:
        return (*self.positional, *self.keywords.values())


@dataclass(eq=False, repr=False)
class Instance:
    """An object of a library's class, of the repository's, or of both."""

    kind: str  # the dotted name of the library's class
    born: Birth
    arguments: CallArguments = field(default_factory=CallArguments)  # what that class was given
    of: UserClass | None = None
    cells: dict[str, Cell] = field(default_factory=dict)
    as_text: str | None = None  # what `str` gives, where that is known
    is_task: bool = False  # a DAG or a task, which is read by itself and not as a plain value

    @property
    def class_name(self) -> str:
        return last_name(self.kind)

    def define(self, name: str, value: Value) -> None:
        self.cells[name] = Cell(value, self.born, name=name)

    def settings(self) -> CallArguments:
        """Its arguments, and over them the attributes that were set since."""
        attributes = {name: cell.value for name, cell in self.cells.items()}
        given = self.arguments
        return CallArguments(given.positional, given.keywords | attributes, given.rest)


@dataclass(eq=False, repr=False)
class Exit:
    """A `return`, `break` or `continue` that has yet to land."""

    kind: str
    value: Value = None


Value: TypeAlias = (
    "bool | int | float | str | tuple[Value, ...] | NoValue | Either | Unknown | Mutable | Entries"
    " | Namespace | Imported | External | Function | Modelled | Deferred | UserClass | Instance"
    " | Exit | None"
)
_UNCHANGING = (int, float, NoValue, External, type(None))
HOLDERS = (tuple, Mutable, Either, Entries, Instance)  # the values that have parts


def either(test: OpenTest, yes: Value, no: Value) -> Value:
    """Lists and dicts that differ in some items become one, so that branches do not double them."""
    if isinstance(yes, Either) and yes.test is test:
        yes = yes.yes
    if isinstance(no, Either) and no.test is test:
        no = no.no
    if yes is UNSET or yes is no:
        return no
    if no is UNSET or is_same(yes, no):
        return yes
    if isinstance(yes, Entries) and isinstance(no, Entries) and yes.rest is no.rest:
        slots = {}
        for key in no.slots | yes.slots:
            slots[key] = either(test, yes.slots.get(key, ABSENT), no.slots.get(key, ABSENT))
        return Entries(slots, yes.rest)
    if isinstance(yes, tuple) and isinstance(no, tuple) and all(map(is_same, yes, no)):
        shared = min(len(yes), len(no))
        only_yes = [either(test, item, ABSENT) for item in yes[shared:]]
        only_no = [either(test, ABSENT, item) for item in no[shared:]]
        return (*yes[:shared], *only_yes, *only_no)
    return Either(test, yes, no)


def is_same(one: Value, other: Value) -> bool:
    if isinstance(one, str) and isinstance(other, str):
        return one == other and isinstance(one, PathText) == isinstance(other, PathText)
    return one is other or (type(one) is type(other) is int and one == other)


def alternatives(value: Value) -> list[Value]:
    if isinstance(value, Either):
        return alternatives(value.yes) + alternatives(value.no)
    return [value]


def replaced(value: Value, change: Callable[[Value], Value]) -> Value:
    """`value` with each alternative changed."""
    if isinstance(value, Either):
        return either(value.test, replaced(value.yes, change), replaced(value.no, change))
    return change(value)


def with_default(value: Value, default: Value) -> Value:
    if not may_be_absent(value):
        return value
    return replaced(value, lambda one: default if one is ABSENT else one)


def may_be_absent(value: Value) -> bool:
    if isinstance(value, Either):
        return may_be_absent(value.yes) or may_be_absent(value.no)
    return value is ABSENT


def parts_of(value: Value) -> Iterable[Value]:
    """The data that is directly inside a value. Code and tasks have none."""
    if not isinstance(value, HOLDERS):
        return ()
    if isinstance(value, tuple):
        return value
    if isinstance(value, Mutable):
        return (value.value,)
    if isinstance(value, Either):
        return value.yes, value.no
    if isinstance(value, Entries):
        return (*value.slots.values(), value.rest)
    if value.is_task:
        return ()
    if value.arguments.positional or value.arguments.keywords:
        return value.settings().values()
    return [cell.value for cell in value.cells.values()]


def flattened(value: Value, parts: Callable[[Value], Iterable[Value]] = parts_of) -> list[Value]:
    """`value` and all that is inside it, on any way."""
    found = [value]
    seen = set()
    for one in found:  # which grows
        if not isinstance(one, str) and id(one) not in seen:
            seen.add(id(one))
            found += parts(one)
    return found


def reachable(value: Value) -> list[Value]:
    """`flattened`, with all that its unknown parts may be."""
    return flattened(value, lambda one: one.sources if isinstance(one, Unknown) else parts_of(one))


def texts_in(value: Value) -> list[str]:
    return [one for one in flattened(value) if isinstance(one, str)]


def keys_in(*values: Value) -> list[str]:
    """The keys of `with` that would decide these values."""
    keys: list[str] = []
    for value in flattened(values):
        if isinstance(value, Unknown):
            keys.append(value.key)
        elif isinstance(value, str):
            keys += placeholders(value)
        elif isinstance(value, Either):
            keys += value.test.keys
    return list(dict.fromkeys(keys))


def function_in(value: Value) -> Function | None:
    """The function that was written, under its decorators."""
    found = None
    seen = []
    while isinstance(value, Function | Modelled) and value not in seen:
        seen.append(value)
        if isinstance(value, Function):
            found = value
        value = value.wraps
    return found


def object_behind(value: Value) -> Instance | None:
    """The object whose `__dict__` this is."""
    if isinstance(value, Member) and value.name == "__dict__" and isinstance(value.owner, Instance):
        return value.owner
    return None


def is_callable(value: Value) -> bool:
    return isinstance(value, (Function, Modelled))


def last_name(dotted: str) -> str:
    return dotted.rpartition(".")[2]
