"""What the model of a library tells the evaluator."""

from __future__ import annotations

from collections.abc import Callable

from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Function,
    Instance,
    Value,
)


class Library:
    """A method that gives a value gives UNSET for what is not this library's."""

    def call(self, name: str, given: CallArguments) -> Value:
        """What a function or a class gives, by its dotted name."""
        return UNSET

    def constant(self, name: str) -> Value:
        """The value of a dotted name."""
        return UNSET

    def made(self, instance: Instance) -> bool:
        """Whether it knows this new object of a library's class, or of a subclass of one."""
        return False

    def initialising(self, instance: Instance, init: Function, given: CallArguments) -> None:
        """May add to what the `__init__` of one of the repository's subclasses is given."""

    def attribute(self, instance: Instance, name: str) -> Value:
        """An attribute that the code has not set. Subscripts call `__getitem__`."""
        return UNSET

    def enter(self, manager: Instance, inside: Callable[[], None]) -> bool:
        """Whether it has read a `with` block, by calling `inside`."""
        return False

    def shift(self, first: Value, second: Value) -> None:
        """Notes `first >> second`."""

    def handed(self, name: str, given: CallArguments) -> None:
        """Notes that code which is not followed is given these."""

    def gave_up(self, cause: str) -> None:
        """Notes that code which may lead to dbt is not read to its end."""
