"""What the models of libraries share."""

from __future__ import annotations

from collections.abc import Callable

from pytest_selectors.jobs.python.evaluator.library import Library
from pytest_selectors.jobs.python.evaluator.values import (
    CallArguments,
    Modelled,
    Value,
    function_in,
    is_callable,
)
from pytest_selectors.jobs.python.recorder import Recorder


class RecordingLibrary(Library):
    """One that tells a recorder what runs."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.evaluator = recorder.evaluator
        self.state = recorder.state


def decorator(wrap: Callable[[Value, CallArguments], Value], given: CallArguments) -> Value:
    """For one that is written with or without brackets. `wrap` takes a function and the options."""
    function = CallArguments(given.positional, given.keywords).get(0, "python_callable", "fn")
    if is_callable(function):
        return wrap(function, CallArguments([], given.keywords, given.rest))
    return Modelled(lambda inner: wrap(inner.get(0), given))


def name_of(function: Value) -> str:
    written = function_in(function)
    return written.name if written else ""
