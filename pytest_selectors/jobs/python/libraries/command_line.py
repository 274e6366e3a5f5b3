"""A script's own arguments, where the job that starts it shows them."""

from __future__ import annotations

import argparse
from functools import partial
from typing import Any, NoReturn

from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    External,
    Instance,
    Modelled,
    Value,
)
from pytest_selectors.jobs.python.libraries.base import RecordingLibrary
from pytest_selectors.jobs.python.recorder import Recorder
from pytest_selectors.model.placeholder import placeholders

_KEPT = ("action", "nargs", "const", "default", "dest", "required")
_FOR_PEOPLE = ("help", "metavar", "choices", "description", "epilog", "prog", "formatter_class")
_TYPES = {"str": str, "int": int, "pathlib.Path": str}


class _QuietParser(argparse.ArgumentParser):
    """Raises where argparse would print and exit."""

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


class CommandLine(RecordingLibrary):
    """`sys.argv`, and argparse, which is given the script's declarations and does the work."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._argv = self.state.box(tuple(recorder.argv))
        self._declared: dict[Instance, list[CallArguments]] = {}  # of the parsers that are followed

    def constant(self, name: str) -> Value:
        return self._argv if name == "sys.argv" and self.recorder.argv else UNSET

    def made(self, instance: Instance) -> bool:
        is_plain = instance.arguments.keywords.keys() <= {*_FOR_PEOPLE, "usage"}
        if instance.kind == "argparse.ArgumentParser" and self.recorder.argv and is_plain:
            self._declared[instance] = []
        return instance in self._declared

    def attribute(self, instance: Instance, name: str) -> Value:
        if instance not in self._declared:
            return UNSET
        return Modelled(
            partial(self._parse if name == "parse_args" else self._declare, instance, name)
        )

    def handed(self, name: str, given: CallArguments) -> None:
        for value in given.values():
            if isinstance(value, Instance):
                self._declared.pop(value, None)

    def _declare(self, parser: Instance, method: str, given: CallArguments) -> Value:
        if method == "add_argument" and self.state.ways.answers == parser.born.answers:
            self._declared[parser].append(given)
        else:
            del self._declared[parser]
        return self.state.computed()

    def _parse(self, instance: Instance, _: str, given: CallArguments) -> Value:
        state = self.state
        words = [state.text(word) for word in state.items(self._argv)[1:]]
        if any(given.values()) or (words and placeholders(words[0])):
            return state.computed()
        parser = _QuietParser(add_help=False)
        try:
            for one in self._declared[instance]:
                parser.add_argument(*map(state.text, one.positional), **self._settings(one))
            found = vars(parser.parse_args(words))
        except (ValueError, TypeError, KeyError, AttributeError, argparse.ArgumentError):
            return state.computed()
        result = Instance("types.SimpleNamespace", state.ways.birth())
        for name, value in found.items():
            result.define(name, value[0] if isinstance(value, tuple) else state.boxed(value))
        return result

    def _settings(self, declared: CallArguments) -> dict[str, Any]:
        """Raises KeyError for one that is not followed."""
        settings: dict[str, Any] = {}
        for key, value in declared.keywords.items():
            if key == "type":
                settings[key] = _TYPES[value.name if isinstance(value, External) else ""]
            elif key in _KEPT and self.state.is_known(value):
                settings[key] = self.state.plain(value)
            elif key == "default":
                settings[key] = (value,)  # which argparse passes through as it is
            elif key not in _FOR_PEOPLE:
                raise KeyError(key)
        return settings
