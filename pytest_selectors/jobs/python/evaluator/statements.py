"""Python's statements. Each gives its ending: the way in which it is left early, or None."""

from __future__ import annotations

import ast
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from pytest_selectors.errors import Location
from pytest_selectors.jobs import disk, signs
from pytest_selectors.jobs.python.evaluator import (
    functions,
    handlers,
    loops,
    methods,
    objects,
    operations,
    variables,
)
from pytest_selectors.jobs.python.evaluator.syntax import nodes_in, only_reports
from pytest_selectors.jobs.python.evaluator.values import (
    CallArguments,
    Exit,
    Imported,
    Mutable,
    Namespace,
    Value,
)
from pytest_selectors.jobs.python.evaluator.ways import StopKind
from pytest_selectors.jobs.python.evaluator.wording import name_of

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator


def block(evaluator: Evaluator, body: list[ast.stmt], scope: Namespace) -> Value:
    state = evaluator.state
    for index, node in enumerate(body):
        if only_reports(node):
            continue
        state.at = Location(str(scope.file), node.lineno)
        evaluator.step()
        ending = _statement(evaluator, node, scope)
        if ending is not None:
            return loops.go_on(state, ending, partial(block, evaluator, body[index + 1 :], scope))
    return None


def _statement(evaluator: Evaluator, node: ast.stmt, scope: Namespace) -> Value:
    state = evaluator.state
    match node:
        case ast.Expr(expression):
            evaluator.brief.dropped = expression
            evaluator.value(expression, scope)
        case ast.Assign(targets, expression):
            value = evaluator.value(expression, scope)
            state.at = Location(str(scope.file), node.lineno)
            for target in targets:
                variables.assign(evaluator, target, value, scope)
        case ast.If():
            return _if(evaluator, node, scope)
        case ast.Return(expression):
            return Exit("return", evaluator.value(expression, scope))
        case ast.AnnAssign(target, _, ast.expr() as expression):
            variables.assign(evaluator, target, evaluator.value(expression, scope), scope)
        case ast.AugAssign():
            _augment(evaluator, node, scope)
        case ast.Delete(targets):
            for target in targets:
                _delete(evaluator, target, scope)
        case ast.Import() | ast.ImportFrom():
            _import(evaluator, node, scope)
        case ast.Global(names) | ast.Nonlocal(names):
            _share(names, isinstance(node, ast.Global), scope)
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            variables.bind(state, node.name, functions.decorated(evaluator, node, scope), scope)
        case ast.ClassDef():
            variables.bind(state, node.name, objects.define(evaluator, node, scope), scope)
        case ast.Break():
            return Exit("break")
        case ast.Continue():
            return Exit("continue")
        case ast.Raise():
            return handlers.raise_error(evaluator, node, scope)
        case ast.Assert(test):
            fail = partial(state.ways.stop, StopKind.ERROR, f"{name_of(test)} is asserted")
            state.ways.each(evaluator.test(test, scope), lambda holds: holds or fail())
        case ast.Match(subject, arms):
            return _match(evaluator, evaluator.value(subject, scope), subject, arms, scope)
        case ast.For() | ast.AsyncFor():
            return loops.for_loop(evaluator, node, scope)
        case ast.While():
            return loops.while_loop(evaluator, node, scope)
        case ast.With(items, body) | ast.AsyncWith(items, body):
            return handlers.with_block(evaluator, items, body, scope)
        case _ if hasattr(node, "handlers"):  # `try`, with `except` or `except*`
            return handlers.try_block(evaluator, cast(ast.Try, node), scope)
    return None


def _augment(evaluator: Evaluator, node: ast.AugAssign, scope: Namespace) -> None:
    state, kind = evaluator.state, type(node.op)
    old = evaluator.value(node.target, scope)
    right = evaluator.value(node.value, scope)

    def changed(left: Value) -> Value:
        if isinstance(left, Mutable):
            methods.update_in_place(state, left, kind, right)
            return left
        return evaluator.binary(kind, left, right)

    new = state.ways.each(old, changed)
    if new is not old:
        variables.assign(evaluator, node.target, new, scope)


def _delete(evaluator: Evaluator, target: ast.expr, scope: Namespace) -> None:
    if isinstance(target, ast.Subscript):
        remove = evaluator.attribute(evaluator.value(target.value, scope), "pop")
        evaluator.call(remove, CallArguments([evaluator.value(target.slice, scope)]))
    else:
        variables.assign(evaluator, target, evaluator.state.unknown(name_of(target)), scope)


def _import(evaluator: Evaluator, node: ast.Import | ast.ImportFrom, scope: Namespace) -> None:
    for alias in node.names:
        if isinstance(node, ast.Import):
            whole = Imported(alias.name, scope.file)
            name = alias.asname or alias.name.partition(".")[0]
            bound = whole if alias.asname else Imported(name, scope.file)
        else:
            dotted = f"{node.module or ''}.{alias.name}".strip(".*")
            name, whole = alias.asname or alias.name, Imported(dotted, scope.file, node.level)
            bound = whole
        is_used = name == "*" or _is_used(name, scope.file)
        value = evaluator.modules.at_import(whole, bound, is_used)
        if name == "*":
            evaluator.modules.import_all(whole, scope)
        else:
            variables.bind(evaluator.state, name, value, scope)


def _is_used(name: str, file: Path) -> bool:
    """A package's own file imports names for others to use."""
    return file.name == "__init__.py" or disk.read_bytes(file).count(name.encode()) > 1


def _share(names: list[str], is_global: bool, scope: Namespace) -> None:
    for name in names:
        owner = scope.parent or scope
        while owner.parent and (is_global or name not in owner.cells):
            owner = owner.parent
        scope.outer_names[name] = owner


def _if(evaluator: Evaluator, node: ast.If, scope: Namespace) -> Value:
    ways = evaluator.state.ways
    holds = ways.narrowed(evaluator.test(node.test, scope))
    ending = ways.each(
        holds, lambda one: block(evaluator, node.body if one else node.orelse, scope)
    )
    if isinstance(holds, bool) and scope is evaluator.top:
        other = node.orelse if holds else node.body
        if any(map(_mentions_call, other)):  # so that they are listed as idle
            test = ways.test(name_of(node.test))
            ways.refuted.add(test)
            with ways.assuming({test: True}):
                block(evaluator, other, scope)
    return ending


def _mentions_call(node: ast.stmt) -> bool:
    return signs.mentions_call(ast.unparse(node))


def _match(
    evaluator: Evaluator,
    subject: Value,
    node: ast.expr,
    arms: list[ast.match_case],
    scope: Namespace,
) -> Value:
    if not arms:
        return None
    state, arm = evaluator.state, arms[0]
    fits = _fits(evaluator, subject, node, arm.pattern, scope)
    if guard := arm.guard:
        fits = state.ways.each(fits, lambda holds: holds and evaluator.test(guard, scope))

    def read(holds: Value) -> Value:
        if holds:
            return block(evaluator, arm.body, scope)
        return _match(evaluator, subject, node, arms[1:], scope)

    return state.ways.each(fits, read)


def _fits(
    evaluator: Evaluator, subject: Value, node: ast.expr, pattern: ast.pattern, scope: Namespace
) -> Value:
    state = evaluator.state
    match pattern:
        case ast.MatchValue(expression):
            wanted = evaluator.value(expression, scope)
            state.node = ast.Compare(node, [ast.Eq()], [expression])
            return operations.compare(state, ast.Eq, subject, wanted)
        case ast.MatchSingleton(constant):
            return operations.compare(state, ast.Is, subject, constant)
        case ast.MatchOr([first, *others]):
            rest = partial(_fits, evaluator, subject, node, ast.MatchOr(others), scope)
            fits = _fits(evaluator, subject, node, first, scope)
            return state.ways.each(fits, lambda holds: holds or (bool(others) and rest()))
        case ast.MatchAs(None, name):
            variables.bind(state, name or "_", subject, scope)
            return True
    fits = state.undecided(None, words=f"{name_of(node)} fits a pattern")
    with state.ways.assuming({fits.test: True}):
        for inner in nodes_in(pattern):
            name = getattr(inner, "name", None) or getattr(inner, "rest", None)
            if name:
                variables.bind(state, name, state.unknown(name, subject), scope)
    return fits
