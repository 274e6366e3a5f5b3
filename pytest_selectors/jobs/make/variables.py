"""A Makefile's variables, and the expansion of `$(…)`."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections import ChainMap

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.context import bounded
from pytest_selectors.jobs.make.answers import Answers
from pytest_selectors.jobs.make.text import (
    TEXT_FUNCTIONS,
    arguments_of,
    closing,
    joined,
    partition,
)
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.branches import join
from pytest_selectors.jobs.shell.options import started_as
from pytest_selectors.jobs.shell.runner import ShellRunner
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import (
    UNSEEN,
    given_or_placeholder,
    is_computed,
    is_known,
    is_lone_placeholder,
    key_for,
    words_of,
)
from pytest_selectors.model.placeholder import (
    PLACEHOLDER_PATTERN,
    placeholder,
    placeholders,
    without_placeholders,
)

_FUNCTION = re.compile(r"(?s)([a-z-]+)[ \t]+(.*)")
_MANY = 1000
_MAKES_OWN = ("SHELL", "MAKEFLAGS", "MAKELEVEL")


class MakeVariable(Struct, frozen=True):
    """A variable's definition."""

    text: str
    is_simple: bool = False  # its text is expanded already
    origin: str = "file"
    is_exported: bool = False  # by the target that it belongs to
    appends: bool = False  # a target's `+=`, to whatever the variable is when it is built


MakeScope = ChainMap[str, MakeVariable]


class MakeStops(Exception):
    """make ends with an error of its own, such as that of `$(error)`."""


class MakeExpander(ABC):
    """The variables of one run of make."""

    def __init__(self, runner: ShellRunner, state: ShellState, answers: Answers) -> None:
        self.runner, self.reading = runner, runner.reading
        self.state = state  # which `$(shell)`, conditions and recipes move on
        self.answers = answers
        self.at = runner.at
        self.variables: MakeScope = ChainMap()
        self.exports: dict[str, bool] = {}
        self.exports_all = False
        self.is_exporting = False  # then no condition is worth another way through the file
        self.reworked: set[str] = set()  # placeholders that also stand for a function's result

    @abstractmethod
    def evaluate(self, text: str, scope: MakeScope) -> None:
        """Reads the text that `$(eval)` is given."""

    def expand(self, text: str, scope: MakeScope) -> str:
        result, position = "", 0
        while (dollar := text.find("$", position)) >= 0:
            literal = text[position:dollar]
            following = text[dollar + 1 : dollar + 2]
            if _is_in_placeholder(text, dollar):
                value, position = "$", dollar + 1
            elif following in ("(", "{"):
                position = closing(text, dollar + 1)
                value = self._reference(joined(text[dollar + 2 : position - 1]), scope)
            else:
                position = dollar + 2
                value = "$" if following in ("$", "") else self.value(following, scope)
            result = bounded(result + literal + value, self.at)
        return result + text[position:]

    def value(self, name: str, scope: MakeScope) -> str:
        variable = scope.get(name)
        if not is_known(name):
            return self.unknown(name)
        if variable is None and name.isdigit():
            return ""
        if variable is None:
            return self.reading.value_or_placeholder(name)
        if variable.origin != "automatic" and (given := self.reading.given(name)) is not None:
            return given
        if variable.is_simple:
            value = variable.text
        else:
            with self.reading.deeper(self.at):
                value = self.expand(variable.text, scope)
        if variable.origin == "automatic" or self.is_file_list(value):
            return value
        if is_lone_placeholder(value) and is_computed(value):  # the name is easier to give
            return given_or_placeholder(self.reading, name)
        return value

    def is_file_list(self, text: str) -> bool:
        """Whether `text` stands for names of files that are there."""
        return all(key.startswith(("$(wildcard", "$(shell find")) for key in placeholders(text))

    def unknown(self, expression: str) -> str:
        return given_or_placeholder(self.reading, key_for(expression))

    def is_filled(self, text: str) -> bool:
        """Whether `text` is more than blanks, on this way through the Makefile."""
        if is_known(text) or without_placeholders(text, "").strip():
            return bool(text.strip())
        return self.decide(f"filled {text.strip()}")

    def decide(self, condition: str) -> bool:
        """This way's answer to a condition that holds placeholders."""
        names = list(dict.fromkeys(placeholders(condition)))
        is_plain = self.reworked.isdisjoint(names)
        if is_plain and condition in self.state.make_answers:
            return self.state.make_answers[condition]
        answer, self.state = self.answers.ask(names, self.at, self.state)
        if is_plain and not any(
            name in self.variables or name.startswith("$(shell") for name in names
        ):
            answered = self.state.make_answers | {condition: answer}
            self.state = replace(self.state, make_answers=answered)
        return answer

    def shell_state(self, scope: MakeScope) -> ShellState:
        """The state in which the Makefile's shell starts, but for the exported variables."""
        words = f"{self.value('SHELL', scope)} {self.value('.SHELLFLAGS', scope)}".split()
        started = started_as(words, self.state)
        if started is None or started[1]:
            raise SelectorsError("the Makefile's SHELL is not one that can be followed", self.at)
        return started[0]

    def exported_names(self, scope: MakeScope) -> list[str]:
        names = []
        inherited = {*self.state.env, *self.reading.env}
        for name, variable in scope.items():
            by_default = variable.origin == "command line" or name in inherited
            by_default = by_default or (self.exports_all and variable.origin != "default")
            if variable.origin == "automatic" or not name.isidentifier() or name in _MAKES_OWN:
                continue
            if variable.is_exported or self.exports.get(name, by_default):
                names.append(name)
        return names

    def output_of(self, command: str, scope: MakeScope) -> str | None:
        """What `$(shell)` gives, where that is known."""
        # Only since 4.4 does make hand its exported variables to this shell.
        differing = {}
        for name in self.exported_names(scope):
            if scope[name].origin != "environment":
                differing[name] = given_or_placeholder(self.reading, name)
        start = replace(self.shell_state(scope).set(differing, export=True), printed="")
        calls, outer = len(self.runner.trail.calls), self.runner.at
        self.runner.at = self.at
        end = join(*self.runner.child(command, None, start))
        self.runner.at = outer
        if end is None:
            return None
        if len(self.runner.trail.calls) > calls or end.files != self.state.files:
            self.state = replace(self.state.resume(end), printed=self.state.printed)
        printed = end.printed or ""
        return None if UNSEEN in printed else printed.rstrip("\n").replace("\n", " ")

    def _reference(self, inside: str, scope: MakeScope) -> str:
        """The value of `$(inside)`."""
        if function := _FUNCTION.fullmatch(inside):
            with self.reading.deeper(self.at):
                value = self._function(function[1], function[2], scope)
            return self.unknown(f"$({inside})") if value is None else value
        name, colon, change = partition(inside, ":")
        value = self.value(self.expand(name, scope), scope)
        if not colon:
            return value
        old, equals, new = self.expand(change, scope).partition("=")
        if not equals or not is_known(value, old, new):
            return self._stand_for(value, old, new) or self.unknown(f"$({inside})")
        if "%" not in old:
            old, new = "%" + old, "%" + new
        return TEXT_FUNCTIONS["patsubst"][1](old, new, value)

    def _stand_for(self, *texts: str) -> str:
        """A result that needs the same keys as `texts`, and is worked out once they are given."""
        names = dict.fromkeys(placeholders(" ".join(texts)))
        self.reworked.update(names)
        return "".join(map(placeholder, names))

    def _function(self, name: str, text: str, scope: MakeScope) -> str | None:
        if name in ("if", "or", "and"):
            return self._condition(name, text, scope)
        if name == "foreach":
            return self._foreach(arguments_of(text, 3), scope)
        count = TEXT_FUNCTIONS[name][0] if name in TEXT_FUNCTIONS else 1
        written = arguments_of(text, _MANY if name == "call" else count)
        arguments = [self.expand(argument, scope) for argument in written]
        if name == "call":
            return self._call(arguments, scope)
        if name == "shell":
            return self.output_of(arguments[0], scope)
        if name in ("eval", "info", "warning", "error", "file", "guile"):
            return self._effect(name, arguments[0], scope)
        if not is_known(*arguments):
            return arguments[0].strip() if name == "strip" else self._stand_for(*arguments)
        if "\\%" in text:
            return None
        if name in ("wildcard", "abspath", "realpath"):
            return self._paths(name, arguments[0].split())
        try:
            return TEXT_FUNCTIONS[name][1](*arguments) if name in TEXT_FUNCTIONS else None
        except (TypeError, ValueError):
            raise MakeStops from None

    def _effect(self, name: str, text: str, scope: MakeScope) -> str:
        if name == "error":
            raise MakeStops
        if name == "eval":
            self.evaluate(text, scope)
        elif name in ("file", "guile"):
            raise SelectorsError(f"$({name}) cannot be followed", self.at)
        return ""

    def _condition(self, name: str, text: str, scope: MakeScope) -> str | None:
        arguments = arguments_of(text, 3 if name == "if" else _MANY)
        value = ""
        for argument in arguments:
            value = self.expand(argument.strip(), scope)
            is_last = argument is arguments[-1] and name != "if"
            if self.is_exporting and not is_known(value):
                return None
            if is_last:
                break
            is_true = bool(value) if is_known(value) else self.is_filled(value)
            if name == "if":
                return self.expand([*arguments, "", ""][1 if is_true else 2], scope)
            if is_true == (name == "or"):
                return value if is_true else ""
        return value

    def _foreach(self, arguments: list[str], scope: MakeScope) -> str | None:
        if len(arguments) < 3:
            raise MakeStops
        name, items = self.expand(arguments[0], scope).strip(), self.expand(arguments[1], scope)
        results = []
        for item in words_of(items):
            self.reading.step(self.at)
            if is_known(item) or self.is_exporting or self.is_filled(item):
                inner = scope.new_child({name: MakeVariable(item, True, "automatic")})
                results.append(self.expand(arguments[2], inner))
        return bounded(" ".join(results), self.at)

    def _call(self, arguments: list[str], scope: MakeScope) -> str | None:
        name = arguments[0].strip()
        if name in TEXT_FUNCTIONS:
            return None
        values = {key: "" for key in scope if key.isdigit()}
        values |= {str(number): value for number, value in enumerate([name, *arguments[1:]])}
        bound = {key: MakeVariable(value, True, "automatic") for key, value in values.items()}
        return self.value(name, scope.new_child(bound))

    def _paths(self, function: str, names: list[str]) -> str | None:
        found = []
        for name in names:
            path = self.state.path(name)
            if function == "wildcard" and re.search(r"[*?[]", name):
                matches = files.matches(name, self.state)
                if matches is None:
                    return None
                found += matches
            elif function == "abspath":
                found.append(str(path))
            elif self._exists(name):
                found.append(name if function == "wildcard" else os.path.normpath(path))
            else:
                return None  # it may be on the machine that runs the job
        return " ".join(found)

    def _exists(self, name: str) -> bool:
        path = self.state.path(name)
        if files.is_touched(path, self.state):
            return False
        if files.is_in_repository(self.reading, path):
            return True
        return self.reading.given(files.key_of(self.reading, name)) is not None


def _is_in_placeholder(text: str, index: int) -> bool:
    found = re.finditer(PLACEHOLDER_PATTERN, text)
    return any(match.start() < index < match.end() for match in found)
