"""The expressions of GitHub Actions, GitLab's rules and Kestra, which have one grammar at heart.

A value is plain data. One that is not known is text with a placeholder in it.
"""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import Struct

from pytest_selectors.jobs.conditions import Verdict, all_of, any_of, opposite
from pytest_selectors.model.placeholder import placeholder, placeholders

_MAX_TOKENS = 200
_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"[^"]*"|(?<=~)\s*/(?:[^/\\]|\\.)*/i?|\$\{\w+\}|[$A-Za-z_][\w.-]*"""
    r"|[=!][=~]|&&|\|\||\?\?|\d+|\S"
)
_LOOSEST_FIRST = (("?",), ("||", "or"), ("&&", "and"), ("==", "!=", "=~", "!~"), ("~",), ("??",))
_CONSTANTS = {"true": True, "false": False, "null": None}


class Operation(Struct, frozen=True):
    """A constant, a name, or an operator or function with its operands."""

    operator: str
    operands: tuple[Operation, ...] = ()
    value: Any = None


class _Unsupported(Exception):
    """The expression has a part that is not modelled, so its value is not known."""


def named(question: Operation) -> str:
    """For people. Its constants are left out, as they may be secrets."""
    if question.operator == "name":
        return str(question.value)
    if question.operator == "==":
        return " == ".join(map(named, question.operands))
    operands = ", ".join(map(named, question.operands))
    return f"a test of {operands}" if operands else "..."


def is_open(value: Any) -> bool:
    return isinstance(value, str) and bool(placeholders(value))


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def dig(value: Any, path: list[str]) -> Any:
    """What lies under a path of keys, in any case. Null where nothing does."""
    for key in path:
        if is_open(value):
            break
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        if not isinstance(value, dict):
            return None
        value = {name.lower(): item for name, item in value.items()}.get(key.lower())
    return value


@lru_cache(maxsize=1024)
def _parse(expression: str) -> Operation:
    tokens = [token.strip() for token in _TOKEN.findall(expression)]
    if len(tokens) <= _MAX_TOKENS and tokens.count("(") <= _MAX_TOKENS // 5:
        with suppress(_Unsupported):
            tree = _ExpressionParser(tokens).binary()
            if not tokens:
                return tree
    return Operation("not understood", value=expression)


class _ExpressionParser:
    """Takes tokens from the front of a list, by the precedence of their operators."""

    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens

    def take(self, *wanted: str) -> str | None:
        if self.tokens and self.tokens[0] in wanted:
            return self.tokens.pop(0)
        return None

    def expect(self, *wanted: str) -> None:
        if not self.take(*wanted):
            raise _Unsupported

    def next(self) -> str:
        if not self.tokens:
            raise _Unsupported
        return self.tokens.pop(0)

    def binary(self, level: int = 0) -> Operation:
        if level == len(_LOOSEST_FIRST):
            return self.filtered()
        left = self.binary(level + 1)
        while operator := self.take(*_LOOSEST_FIRST[level]):
            operands = [left, self.binary(level + 1)]
            if operator == "?":
                self.expect(":")
                operands.append(self.binary(level))
            operator = {"or": "||", "and": "&&"}.get(operator, operator)
            left = Operation(operator, tuple(operands))
        return left

    def filtered(self) -> Operation:
        if self.take("!", "not"):
            return Operation("!", (self.filtered(),))
        operand = self.operand()
        while self.take("|"):
            operand = Operation(self.next(), (operand, *self.arguments()))
        while self.take("["):
            operand = Operation("[", (operand, self.binary()))
            self.expect("]")
        if self.take("."):
            operand = Operation(".", (operand,), self.next())
        return operand

    def operand(self) -> Operation:
        token = self.next()
        if token == "(":
            inner = self.binary()
            self.expect(")")
            return inner
        if token[0] in "'\"" and token[1:] and "#{" not in token:
            return Operation("constant", value=token[1:-1].replace("''", "'"))
        if token[0] == "/" and token[1:]:
            return Operation("constant", value=token)
        if token.isdecimal() and len(token) < 20:
            return Operation("constant", value=int(token))
        if token in _CONSTANTS:
            return Operation("constant", value=_CONSTANTS[token])
        if not re.match(r"[$A-Za-z_]", token):
            raise _Unsupported
        if self.tokens[:1] == ["("]:
            return Operation(token.lower(), self.arguments())
        return Operation("name", value=token.strip("${}"))

    def arguments(self) -> tuple[Operation, ...]:
        found: list[Operation] = []
        if self.take("("):
            while not self.take(")"):
                found.append(self.binary())
                self.take(",")
        return tuple(found)


class Expressions(ABC):
    """Gives expressions their values. What depends on a placeholder is that placeholder."""

    has_boolean_logic = False  # `a or b` is true or false, and not one of its operands

    @abstractmethod
    def lookup(self, name: str) -> Any:
        """A dotted name's value."""

    def is_equal(self, left: Any, right: Any) -> bool:
        return as_text(left) == as_text(right)

    def functions(self) -> dict[str, Callable[..., Any]]:
        return {}

    def value_of(self, expression: str) -> Any:
        """The expression's value, or `...` if it is beyond this module."""
        try:
            return self._value(_parse(expression))
        except _Unsupported:
            return ...

    def decide(self, expression: str) -> Verdict:
        return self._truth(_parse(expression))

    def open_questions(self, expression: str) -> list[tuple[Operation, bool]]:
        """What an undecided condition asks, each with the answer that it needs."""
        return self._questions(_parse(expression), holds=True)

    def _truth(self, node: Operation) -> Verdict:
        if node.operator == "&&":
            return all_of(map(self._truth, node.operands))
        if node.operator == "||":
            return any_of(map(self._truth, node.operands))
        if node.operator == "!":
            return opposite(self._truth(node.operands[0]))
        try:
            value = self._value(node)
        except _Unsupported:
            return None
        return None if is_open(value) else _is_truthy(value)

    def _questions(self, node: Operation, holds: bool) -> list[tuple[Operation, bool]]:
        if node.operator == "!":
            return self._questions(node.operands[0], not holds)
        if node.operator == "!=":
            return [(Operation("==", node.operands), not holds)]
        if node.operator != ("&&" if holds else "||"):
            return [(node, holds)]
        found = []
        for operand in node.operands:
            if self._truth(operand) is None:
                found += self._questions(operand, holds)
        return found

    def _value(self, node: Operation) -> Any:
        if node.operator == "constant":
            return node.value
        if node.operator == "name":
            return self.lookup(node.value)
        if node.operator in ("&&", "||", "??", "?"):
            return self._choice(node)
        if node.operator == "[" and node.operands[0].operator == "name":
            key = self._value(node.operands[1])
            return _cause(key) or self.lookup(f"{node.operands[0].value}.{as_text(key)}")
        values = [self._value(operand) for operand in node.operands]
        for value in values:
            if is_open(value) and node.operator not in ("format", "render", "~"):
                return _cause(value)
        try:
            return self._apply(node, values)
        except (TypeError, ValueError, IndexError, AttributeError, RecursionError, re.error):
            raise _Unsupported from None

    def _choice(self, node: Operation) -> Any:
        first = self._value(node.operands[0])
        if is_open(first):
            return _cause(first)
        if node.operator == "?":
            return self._value(node.operands[1 if _is_truthy(first) else 2])
        if node.operator == "??":
            return self._value(node.operands[1]) if first is None else first
        is_decided = _is_truthy(first) == (node.operator == "||")
        result = first if is_decided else self._value(node.operands[1])
        if self.has_boolean_logic:
            return _cause(result) or _is_truthy(result)
        return result

    def _apply(self, node: Operation, values: list[Any]) -> Any:
        match node.operator:
            case "!":
                return not _is_truthy(values[0])
            case "==" | "!=":
                return self.is_equal(*values) == (node.operator == "==")
            case "=~" | "!~":
                return _matches(*values) == (node.operator == "=~")
            case "~":
                return "".join(map(as_text, values))
            case "[":
                return dig(values[0], [as_text(values[1])])
            case ".":
                return dig(values[0], node.value.split("."))
        if node.operator not in self.functions():
            raise _Unsupported
        return self.functions()[node.operator](*values)


def _is_truthy(value: Any) -> bool:
    return isinstance(value, list | dict) or bool(value)


def _cause(value: Any) -> str | None:
    """The first placeholder in a value, if it has one."""
    return placeholder(placeholders(value)[0]) if is_open(value) else None


def _matches(text: str | None, written: str) -> bool:
    """Only for plain patterns, which mean the same in every engine and take no time."""
    pattern = re.fullmatch(r"/((?:[\w|^$()./ -]|\\\W){0,200}(?:\.\*\$?)?)/(i?)", written)
    if not pattern:
        raise _Unsupported
    return bool(re.search(pattern[1], text or "", re.IGNORECASE if pattern[2] else 0))
