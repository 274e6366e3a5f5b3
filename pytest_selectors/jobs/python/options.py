"""The one reader of the arguments of an operator, a task or a library's settings."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    CallArguments,
    Entries,
    External,
    GivenText,
    Instance,
    Value,
    alternatives,
    keys_in,
    last_name,
)
from pytest_selectors.model.placeholder import placeholder, readable


class TaskOptions:
    """An argument that is not known, or may be among keywords which are not, is a placeholder."""

    def __init__(
        self, state: PythonState, given: CallArguments, order: Sequence[str] = (), kind: str = ""
    ) -> None:
        """`order` names the leading parameters, and `kind` the class that takes them, in full."""
        self.kind = kind
        self.state = state
        self.values = dict(zip(order, given.positional, strict=False)) | given.keywords
        self.rest = given.rest

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def get(self, *names: str) -> Value:
        """The first of these that is given."""
        for name in names:
            value = CallArguments([], self.values).get(None, name)
            if self.state.ways.narrowed(value) is not None:
                return self.state.ways.narrowed(value)
        if not self.rest or any(name in self.values for name in names):
            return None
        is_given = self.state.reading.given(f"{self.rest.key}.{names[0]}") is not None
        return self.state.member(self.rest, names[0]) if is_given else self.rest

    def all(self, *names: str) -> tuple[Value, ...]:
        return tuple(map(self.get, names))

    def has(self, *names: str) -> bool:
        """Whether it is given and not empty. An unknown value is asked for, so it counts."""
        value = self.state.data(self.get(*names))
        return bool(value.slots or value.rest) if isinstance(value, Entries) else bool(value)

    def text(self, *names: str) -> str:
        return self.state.text(self.get(*names)) if self.has(*names) else ""

    def words(self, *names: str) -> list[str]:
        """A list, or text as a list of one."""
        value = self.state.data(self.get(*names))
        if isinstance(value, tuple):
            return [self.state.text(item) for item in self.state.items(value)]
        return [self.text(*names)] if self.has(*names) else []

    def flag(self, flag: str, *names: str) -> list[str]:
        words = self.words(*names)
        return [flag, *words] if words else []

    def switch(self, word: str, *names: str) -> list[str]:
        """`word` if the argument is true, and a placeholder if that is not known."""
        truth = self.state.truth(self.get(*names))
        if isinstance(truth, bool):
            return [word] if truth else []
        return [placeholder((keys_in(truth) or names)[0])]

    def member(self, name: str) -> str:
        """The name of a member of a library's enum. Empty for any other value."""
        value = self.get(name)
        if isinstance(value, GivenText):
            return last_name(value).upper()
        return last_name(value.name) if isinstance(value, External) else ""

    def inner(self, *names: str, order: Sequence[str] = ()) -> TaskOptions:
        """Those of a nested dict or object."""
        return options_of(self.state, self.get(*names), order)


def options_of(state: PythonState, value: Value, order: Sequence[str] = ()) -> TaskOptions:
    return TaskOptions(state, arguments_in(state, value), order)


def arguments_in(state: PythonState, value: Value) -> CallArguments:
    """The settings of an object, or the items of a dict."""
    value = state.ways.narrowed(value)
    if isinstance(value, Instance):
        return value.settings()
    table = state.table(value)
    return CallArguments([], {state.text(key): one for key, one in table.slots.items()}, table.rest)


def label(state: PythonState, value: Value) -> str:
    """A name, for people. Where branches differ, it is the first that has one."""
    for one in alternatives(state.ways.narrowed(value)):
        if state.data(one) is not None:
            return readable(state.text(one))
    return ""


def variables_in(state: PythonState, variables: Value) -> Entries:
    """From a dict, or from a list whose items have a name and a value."""
    if not isinstance(state.data(variables), tuple):
        return state.table(variables)
    table = Entries()
    for item in state.items(variables):
        options = options_of(state, item)
        if options.rest:
            table.rest = options.rest
        elif "value" in options:
            table.slots[options.text("name")] = options.get("value")
        else:
            table.slots[options.text("name")] = state.setting(options.text("name"))
    return table
