"""Python's expressions. One of a kind that is not listed here is unknown."""

from __future__ import annotations

import ast
import operator
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_selectors.errors import Location
from pytest_selectors.jobs import signs
from pytest_selectors.jobs.context import bounded
from pytest_selectors.jobs.python.evaluator import (
    functions,
    loops,
    methods,
    objects,
    operations,
    variables,
)
from pytest_selectors.jobs.python.evaluator.functions import Frame
from pytest_selectors.jobs.python.evaluator.values import (
    CallArguments,
    Entries,
    Instance,
    Namespace,
    Value,
    WrittenText,
    object_behind,
    replaced,
)
from pytest_selectors.jobs.python.evaluator.wording import name_of

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator

_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


def evaluate(evaluator: Evaluator, node: ast.expr, scope: Namespace) -> Value:
    """Most are of these four kinds, and a long `match` is slow."""
    state = evaluator.state
    state.node = node
    if isinstance(node, ast.Name):
        return variables.look_up(evaluator, node.id, scope)
    if isinstance(node, ast.Call):
        return _call(evaluator, node, scope)
    if isinstance(node, ast.Attribute):
        owner = evaluator.value(node.value, scope)
        state.node = node
        return evaluator.attribute(owner, node.attr)
    if isinstance(node, ast.Constant):
        return _constant(evaluator, node, scope)
    return _compound(evaluator, node, scope)


def _constant(evaluator: Evaluator, node: ast.Constant, scope: Namespace) -> Value:
    if isinstance(node.value, str):
        text, names_tool = _written(node, scope.file)
        if names_tool:
            evaluator.telling_texts[node] = text
        return text
    if node.value is None or isinstance(node.value, (int, float)):
        return node.value
    return evaluator.state.computed()


def _compound(evaluator: Evaluator, node: ast.expr, scope: Namespace) -> Value:
    state, ways = evaluator.state, evaluator.state.ways

    def value(inner: ast.expr | None) -> Value:
        found = evaluator.value(inner, scope)
        state.node = node
        return found

    match node:
        case ast.JoinedStr(parts):
            text_so_far: Value = ""
            for piece in map(value, parts):
                text_so_far = operations.binary(state, ast.Add, text_so_far, piece)
            return text_so_far
        case ast.FormattedValue(inner, conversion, spec):
            shown, how = value(inner), value(spec)
            letter = chr(conversion) if conversion > 0 else None
            state.node = inner
            return ways.cases((shown, how), lambda: methods.shown_as(state, shown, letter, how))
        case ast.Tuple(parts):
            return _sequence(evaluator, parts, scope)
        case ast.List(parts):
            return state.box(_sequence(evaluator, parts, scope))
        case ast.Set(parts):
            slots = state.slots(_sequence(evaluator, parts, scope))
            return state.box(methods.distinct(state, slots), "set")
        case ast.Dict(keys, values):
            box = state.box(Entries())
            for key, one in zip(keys, values, strict=True):
                if key:
                    operations.set_item(state, box, value(key), value(one))
                else:
                    methods.call(state, box, "update", CallArguments([value(one)]))
            return box
        case ast.Subscript(owner, ast.Slice(lower, upper, step)):
            whole = value(owner)
            ends = value(lower), value(upper), value(step)
            return ways.cases((whole, *ends), lambda: _sliced(evaluator, whole, ends), False)
        case ast.Subscript(owner, index):
            return _item(evaluator, value(owner), value(index))
        case ast.BinOp(left, sign, right):
            return evaluator.binary(type(sign), value(left), value(right))
        case ast.UnaryOp(ast.Not(), operand):
            return replaced(evaluator.test(operand, scope), operator.not_)
        case ast.UnaryOp(ast.USub(), operand):
            return operations.binary(state, ast.Sub, 0, value(operand))
        case ast.BoolOp(sign, operands):
            return _first_deciding(evaluator, isinstance(sign, ast.Or), operands, scope)
        case ast.Compare(left, [comparison], [right]):
            return operations.compare(state, type(comparison), value(left), value(right))
        case ast.Compare(left, _, [second, *others]):  # a chain may stop at any link
            value(left), value(second)
            holds = state.undecided(None)
            ways.each(holds, lambda one: one and tuple(map(value, others)))
            return state.undecided(None)
        case ast.IfExp(test, yes, no):
            return ways.each(evaluator.test(test, scope), lambda one: value(yes if one else no))
        case ast.NamedExpr(target, assigned):
            owner_scope = next(one for one in scope.outwards() if "." not in one.cells)
            variables.assign(evaluator, target, value(assigned), owner_scope)
            return value(target)
        case ast.Lambda():
            return functions.define(evaluator, node, scope)
        case ast.Await(awaited):
            return functions.finished(evaluator, value(awaited))
        case ast.Yield(given) if scope.on_yield:
            scope.on_yield(value(given))
            return None
        case ast.YieldFrom(inner):
            return state.computed(evaluator.value(inner, scope, is_used_up=True))
        case ast.GeneratorExp():  # what uses it may stop early, or never start
            with ways.assuming({ways.test("a generator is used up"): True}):
                return _comprehension(evaluator, node, scope)
        case ast.ListComp() | ast.SetComp() | ast.DictComp():
            return _comprehension(evaluator, node, scope)
    children = [value(one) for one in ast.iter_child_nodes(node) if isinstance(one, ast.expr)]
    return state.computed(*children)


@lru_cache(maxsize=65_536)
def _written(node: ast.Constant, file: Path) -> tuple[WrittenText, bool]:
    text = WrittenText(bounded(str(node.value), Location(str(file), node.lineno)))
    text.at = Location(str(file), node.lineno)
    text.lines = (node.end_lineno or node.lineno) - node.lineno + 1
    return text, signs.names_tool(text)


def _call(evaluator: Evaluator, node: ast.Call, scope: Namespace) -> Value:
    state = evaluator.state
    match getattr(node.func, "id", ""):
        case "super":
            return objects.above(state, scope)
        case "globals":
            return list(scope.outwards())[-1]
        case "locals" | "vars" if not node.args and not scope.parent:
            return scope
        case "locals" | "vars" if not node.args:
            return state.box(Entries({name: cell.value for name, cell in scope.cells.items()}))
        case "exec" | "eval":
            evaluator.forget(*scope.outwards())
    callee = evaluator.value(node.func, scope)
    positional = _sequence(evaluator, node.args, scope)
    keywords = [(one.arg, evaluator.value(one.value, scope)) for one in node.keywords]
    lines = {one.arg: one.lineno for one in node.keywords if one.arg}
    at = Location(str(scope.file), node.lineno)

    def call() -> Value:
        arguments = CallArguments(list(state.items(positional)))
        for name, given in keywords:
            if name:
                arguments.keywords[name] = given
                continue
            table = state.table(given)
            arguments.keywords |= {str(key): slot for key, slot in table.slots.items()}
            arguments.rest = table.rest or arguments.rest
        state.at, state.node = at, node
        evaluator.frames.append(Frame(at, arguments, lines))
        try:
            return evaluator.call(callee, arguments)
        finally:
            evaluator.frames.pop()
            state.at, state.node = at, node

    def by_presence() -> Value:
        return operations.by_presence(state, state.slots(positional), call)

    spread = [given for name, given in keywords if not name]
    if not spread and ast.Starred not in map(type, node.args):
        return call()
    return state.ways.cases((positional, *spread), by_presence, is_deep=False)


def _sequence(evaluator: Evaluator, parts: list[ast.expr], scope: Namespace) -> Value:
    state = evaluator.state
    if ast.Starred not in map(type, parts):
        return tuple([evaluator.value(part, scope) for part in parts])
    stretches: list[Value] = []
    for part in parts:
        if isinstance(part, ast.Starred):
            stretches.append(evaluator.value(part.value, scope))
        else:
            stretches.append((evaluator.value(part, scope),))

    def joined() -> Value:
        return tuple(slot for stretch in stretches for slot in state.slots(stretch))

    return state.ways.cases(tuple(stretches), joined, is_deep=False)


def _item(evaluator: Evaluator, owners: Value, key: Value) -> Value:
    def of(owner: Value) -> Value:
        if isinstance(owner, Instance) and (owner.is_task or owner.of):
            return evaluator.call(evaluator.attribute(owner, "__getitem__"), CallArguments([key]))
        if isinstance(owner, Namespace):  # as `globals()` gives
            return objects.attribute_named(evaluator, owner, key)
        if (holder := object_behind(owner)) and evaluator.state.is_known(key):
            return evaluator.attribute(holder, evaluator.state.text(key))
        return operations.item(evaluator.state, owner, key)

    return evaluator.state.ways.each(owners, of)


def _sliced(evaluator: Evaluator, whole: Value, ends: tuple[Value, ...]) -> Value:
    state = evaluator.state
    known = [state.data(end) for end in ends]
    if all(isinstance(end, int | None) for end in known) and known[2] != 0:
        return operations.sliced(state, whole, slice(*known))
    return state.derived(*ends, whole)


def _first_deciding(
    evaluator: Evaluator, is_or: bool, operands: list[ast.expr], scope: Namespace
) -> Value:
    state = evaluator.state
    first = evaluator.value(operands[0], scope)
    if len(operands) == 1:
        return first
    rest = partial(_first_deciding, evaluator, is_or, operands[1:], scope)
    truth = state.truth(first, name_of(operands[0]))
    return state.ways.each(
        truth, lambda holds: state.ways.narrowed(first) if holds is is_or else rest()
    )


def _comprehension(evaluator: Evaluator, node: _Comprehension, outer: Namespace) -> Value:
    state = evaluator.state
    scope = Namespace(outer.file, state.ways.birth(), outer, method_of=outer.method_of)
    scope.define(".", None)  # marks it as a comprehension's
    result = state.box(Entries() if isinstance(node, ast.DictComp) else ())

    def loop(clauses: list[ast.comprehension], tests: list[ast.expr]) -> Value:
        if tests:
            holds = evaluator.test(tests[0], scope)
            return state.ways.each(holds, lambda one: loop(clauses, tests[1:]) if one else None)
        if not clauses and isinstance(node, ast.DictComp):
            key = evaluator.value(node.key, scope)
            return operations.set_item(state, result, key, evaluator.value(node.value, scope))
        if not clauses and not isinstance(node, ast.DictComp):
            item = evaluator.value(node.elt, scope)
            return methods.call(state, result, "append", CallArguments([item]))

        def one_pass(item: Value) -> Value:
            variables.assign(evaluator, clauses[0].target, item, scope)
            return loop(clauses[1:], clauses[0].ifs)

        whole = evaluator.value(clauses[0].iter, scope)
        if getattr(whole, "kind", "") in ("set", "unordered") and result.kind == "list":
            result.kind = "unordered"
        return loops.for_each(evaluator, whole, one_pass)

    loop(node.generators, [])
    if isinstance(node, ast.SetComp):
        return state.box(methods.distinct(state, state.slots(result)), "set")
    return state.box(result.value, "iterator") if isinstance(node, ast.GeneratorExp) else result
