"""The expressions of GitHub Actions, GitLab's rules and Kestra, which have one grammar at heart.

A value is plain data. One that is not known is text with a placeholder in it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec import Struct

from pytest_selectors.jobs.conditions import Verdict, all_of, any_of, opposite
from pytest_selectors.model.placeholder import placeholder, placeholders

Lookup = Callable[[str], Any]  # a dotted name's value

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


def _is_same_text(left: Any, right: Any) -> bool:
    return as_text(left) == as_text(right)


class Dialect(Struct, frozen=True):
    """What differs between the products."""

    is_equal: Callable[[Any, Any], bool] = _is_same_text
    functions: dict[str, Callable[..., Any]] = {}
    has_boolean_logic: bool = False  # `a or b` is true or false, and not one of its operands


class _Unsupported(Exception):
    """The expression has a part that is not modelled, so its value is not known."""


def evaluate(expression: str, dialect: Dialect, lookup: Lookup) -> Any:
    """The expression's value, or `...` if it is beyond this module."""
    try:
        return _Evaluation(dialect, lookup).value(_parse(expression))
    except _Unsupported:
        return ...


def decide(expression: str, dialect: Dialect, lookup: Lookup) -> Verdict:
    """Whether a condition holds, or None if that is not known."""
    try:
        return _Evaluation(dialect, lookup).truth(_parse(expression))
    except _Unsupported:
        return None


def open_questions(
    expression: str, dialect: Dialect, lookup: Lookup
) -> list[tuple[Operation, bool]]:
    """What an undecided condition asks, each with the answer that it needs."""
    try:
        return _Evaluation(dialect, lookup).questions(_parse(expression), holds=True)
    except _Unsupported:
        return [(Operation("constant", value=expression), True)]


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
    if len(tokens) > _MAX_TOKENS or tokens.count("(") > _MAX_TOKENS // 5:
        raise _Unsupported
    parser = _ExpressionParser(tokens)
    tree = parser.binary()
    if parser.tokens:
        raise _Unsupported
    return tree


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


class _Evaluation(Struct, frozen=True):
    """Gives a parsed expression its value. What depends on a placeholder is that placeholder."""

    dialect: Dialect
    lookup: Lookup

    def truth(self, node: Operation) -> Verdict:
        if node.operator == "&&":
            return all_of(map(self.truth, node.operands))
        if node.operator == "||":
            return any_of(map(self.truth, node.operands))
        if node.operator == "!":
            return opposite(self.truth(node.operands[0]))
        try:
            value = self.value(node)
        except _Unsupported:
            return None
        return None if is_open(value) else _is_truthy(value)

    def questions(self, node: Operation, holds: bool) -> list[tuple[Operation, bool]]:
        if node.operator == "!":
            return self.questions(node.operands[0], not holds)
        if node.operator == "!=":
            return [(Operation("==", node.operands), not holds)]
        if node.operator != ("&&" if holds else "||"):
            return [(node, holds)]
        found = []
        for operand in node.operands:
            if self.truth(operand) is None:
                found += self.questions(operand, holds)
        return found

    def value(self, node: Operation) -> Any:
        if node.operator == "constant":
            return node.value
        if node.operator == "name":
            return self.lookup(node.value)
        if node.operator in ("&&", "||", "??", "?"):
            return self.choice(node)
        if node.operator == "[" and node.operands[0].operator == "name":
            key = self.value(node.operands[1])
            return _cause(key) or self.lookup(f"{node.operands[0].value}.{as_text(key)}")
        values = [self.value(operand) for operand in node.operands]
        for value in values:
            if is_open(value) and node.operator not in ("format", "render", "~"):
                return _cause(value)
        try:
            return self.apply(node, values)
        except (TypeError, ValueError, IndexError, AttributeError, RecursionError, re.error):
            raise _Unsupported from None

    def choice(self, node: Operation) -> Any:
        first = self.value(node.operands[0])
        if is_open(first):
            return _cause(first)
        if node.operator == "?":
            return self.value(node.operands[1 if _is_truthy(first) else 2])
        if node.operator == "??":
            return self.value(node.operands[1]) if first is None else first
        is_decided = _is_truthy(first) == (node.operator == "||")
        result = first if is_decided else self.value(node.operands[1])
        if self.dialect.has_boolean_logic:
            return _cause(result) or _is_truthy(result)
        return result

    def apply(self, node: Operation, values: list[Any]) -> Any:
        match node.operator:
            case "!":
                return not _is_truthy(values[0])
            case "==" | "!=":
                return self.dialect.is_equal(*values) == (node.operator == "==")
            case "=~" | "!~":
                return _matches(*values) == (node.operator == "=~")
            case "~":
                return "".join(map(as_text, values))
            case "[":
                return dig(values[0], [as_text(values[1])])
            case ".":
                return dig(values[0], node.value.split("."))
        if node.operator not in self.dialect.functions:
            raise _Unsupported
        return self.dialect.functions[node.operator](*values)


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
