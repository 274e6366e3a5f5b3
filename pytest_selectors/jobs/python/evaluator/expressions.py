"""Python's expressions. One of a kind that is not listed here is unknown."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from pytest_selectors.errors import Location
from pytest_selectors.jobs.context import bounded
from pytest_selectors.jobs.python.evaluator import (
    functions,
    methods,
    operations,
    variables,
)
from pytest_selectors.jobs.python.evaluator.machine import Machine
from pytest_selectors.jobs.python.evaluator.values import (
    REST,
    CallArguments,
    Frame,
    Namespace,
    Several,
    Unknown,
)
from pytest_selectors.jobs.python.evaluator.ways import TooManyCases


def evaluate(machine: Machine, node: ast.expr, scope: Namespace) -> Any:
    def value(inner: ast.expr) -> Any:
        return machine.value(inner, scope)

    match node:
        case ast.Constant(constant) if not isinstance(constant, bytes | complex):
            return constant
        case ast.Name(name):
            return variables.look_up(machine, name, scope)
        case ast.Attribute(owner, name):
            return machine.attribute(value(owner), name)
        case ast.Call():
            return _call(machine, node, scope)
        case ast.JoinedStr(parts):
            return _f_string(machine, parts, scope)
        case ast.Tuple(parts):
            return _sequence(machine, parts, scope)
        case ast.List(parts) | ast.Set(parts):
            return machine.box(_sequence(machine, parts, scope))
        case ast.Dict(keys, items):
            pairs = [
                (key and (value(key),), value(one)) for key, one in zip(keys, items, strict=True)
            ]
            return machine.box(machine.compute(lambda: _dict(machine, pairs)))
        case ast.Subscript(owner, index):
            whole, key = value(owner), value(index)
            return machine.compute(lambda: operations.item(machine, whole, key))
        case ast.Slice():
            ends = [part and value(part) for part in (node.lower, node.upper, node.step)]
            is_plain = all(isinstance(end, int | None) for end in ends) and ends[2] != 0
            return slice(*ends) if is_plain else machine.derived(ends)
        case ast.BinOp(left, operator, right):
            return binary(machine, type(operator), value(left), value(right))
        case ast.UnaryOp(ast.Not(), operand):
            return machine.branch(value(operand), lambda: False, lambda: True)
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return -number
        case ast.BoolOp(operator, operands):
            return _first_deciding(machine, isinstance(operator, ast.Or), operands, scope)
        case ast.Compare(left, [comparison], [right]):
            sides = value(left), value(right)
            return machine.compute(lambda: operations.compare(machine, type(comparison), *sides))
        case ast.IfExp(test, yes, no):
            return machine.branch(value(test), lambda: value(yes), lambda: value(no))
        case ast.NamedExpr(target, assigned):
            variables.assign(machine, target, value(assigned), scope)
            return value(target)
        case ast.Lambda():
            return functions.define(machine, node, scope)
        case ast.Await(awaited):
            return value(awaited)
        case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
            return _comprehension(machine, node, scope)
    for child in ast.iter_child_nodes(node):  # for the calls in it
        if isinstance(child, ast.expr):
            value(child)
    return machine.computed()


def binary(machine: Machine, kind: type, left: Any, right: Any) -> Any:
    if kind in (ast.RShift, ast.LShift):
        machine.ask_libraries("order", *((left, right) if kind is ast.RShift else (right, left)))
        return right
    return machine.compute(lambda: operations.binary(machine, kind, left, right))


def equal(machine: Machine, left: Any, right: Any) -> Any:
    return machine.compute(lambda: operations.equal(machine, left, right))


def _call(machine: Machine, node: ast.Call, scope: Namespace) -> Any:
    is_statement = node is machine.statement
    if isinstance(node.func, ast.Name) and node.func.id == "super":
        return functions.above(machine, scope)
    if isinstance(node.func, ast.Name) and node.func.id == "globals":
        while scope.parent:
            scope = scope.parent
        return scope
    callee = machine.value(node.func, scope)
    positional = _sequence(machine, node.args, scope)
    keywords = [(one.arg, machine.value(one.value, scope)) for one in node.keywords]
    lines = {one.arg: one.lineno for one in node.keywords if one.arg}
    at = machine.at = Location(str(scope.file), node.lineno)

    def call() -> Any:
        arguments = CallArguments(list(machine.items(positional)))
        for name, given in keywords:
            arguments.keywords.update({name: given} if name else machine.mapping(given))
        chosen = machine.one(callee)
        machine.frames.append(Frame(at, arguments, lines, is_statement))
        try:
            return machine.call(chosen, arguments)
        finally:
            machine.frames.pop()
            machine.at = at

    return machine.cases(call)


def _sequence(machine: Machine, parts: list[ast.expr], scope: Namespace) -> Any:
    stretches = []
    for part in parts:
        if isinstance(part, ast.Starred):
            stretches.append(machine.value(part.value, scope))
        else:
            stretches.append((machine.value(part, scope),))
    return machine.compute(lambda: tuple(one for part in stretches for one in machine.items(part)))


def _dict(machine: Machine, pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    """Each pair has a key in a tuple, or None for `**`."""
    content: dict[Any, Any] = {}
    for key, value in pairs:
        if key:
            content = operations.with_item(machine, content, key[0], value)
        else:
            content = operations.merged(machine, content, machine.mapping(value))
    return content


def _f_string(machine: Machine, parts: list[ast.expr], scope: Namespace) -> Any:
    fields: list[tuple[Any, str | None, str | None]] = []
    for part in parts:
        if isinstance(part, ast.FormattedValue):
            conversion = chr(part.conversion) if part.conversion > 0 else None
            spec = "spec" if part.format_spec else None
            fields.append((machine.value(part.value, scope), conversion, spec))
        else:
            fields.append((machine.value(part, scope), None, None))

    def text() -> str:
        return bounded("".join(methods.shown_as(machine, *field) for field in fields), machine.at)

    return machine.compute(text)


def _first_deciding(
    machine: Machine, is_or: bool, operands: list[ast.expr], scope: Namespace
) -> Any:
    first = machine.value(operands[0], scope)
    if len(operands) == 1:
        return first
    arms = [lambda: first, lambda: _first_deciding(machine, is_or, operands[1:], scope)]
    return machine.branch(first, *(arms if is_or else reversed(arms)))


def _comprehension(
    machine: Machine,
    node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp,
    outer: Namespace,
) -> Any:
    scope = Namespace(outer.file, outer, machine.answers)
    result = machine.box({} if isinstance(node, ast.DictComp) else ())

    def add(stretch: Several | None) -> None:
        if isinstance(node, ast.DictComp):
            key, value = machine.value(node.key, scope), machine.value(node.value, scope)
            key = Unknown(stretch.key) if stretch else key
            machine.change(result, lambda old: operations.with_item(machine, old, key, value))
        else:
            item = machine.value(node.elt, scope)
            methods.call(machine, result, "append", CallArguments([item]))

    def loop(index: int, stretch: Several | None) -> None:
        if index == len(node.generators):
            add(stretch)
            return
        clause = node.generators[index]

        def go_through(items: tuple[Any, ...]) -> None:
            for item in items:
                if isinstance(item, Several):
                    _append_unknown(machine, result, item)
                    with machine.perhaps(f"{item.key} has items at {machine.place}"):
                        one_pass(Unknown(item.key), item)
                else:
                    one_pass(item, stretch)

        def one_pass(item: Any, within: Several | None) -> None:
            variables.assign(machine, clause.target, item, scope)
            _if_all(machine, clause.ifs, scope, lambda: loop(index + 1, within))

        whole = machine.value(clause.iter, scope)
        machine.cases(lambda: go_through(machine.items(whole)))

    try:
        loop(0, None)
    except TooManyCases:
        return machine.computed()
    return result


def _append_unknown(machine: Machine, result: Any, stretch: Several) -> None:
    def extended(content: Any) -> Any:
        if isinstance(content, dict):
            return operations.merged(machine, content, {REST: Unknown(stretch.key)})
        return (*machine.items(content), stretch)

    machine.change(result, extended)


def _if_all(
    machine: Machine, tests: list[ast.expr], scope: Namespace, then: Callable[[], None]
) -> None:
    if not tests:
        then()
        return
    test = machine.value(tests[0], scope)
    machine.branch(test, lambda: _if_all(machine, tests[1:], scope, then), lambda: None)
