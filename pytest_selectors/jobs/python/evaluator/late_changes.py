"""What a function that is not read to its end may still change, by its text and its helpers'."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from pytest_selectors.jobs.python.evaluator import loops
from pytest_selectors.jobs.python.evaluator.syntax import nodes_in
from pytest_selectors.jobs.python.evaluator.traits import (
    ANY_ATTRIBUTE,
    CHANGE_THE_PROCESS,
    MUTATORS,
    effects_of,
    mentions,
)
from pytest_selectors.jobs.python.evaluator.unfollowed import only_reads, own_cells
from pytest_selectors.jobs.python.evaluator.values import (
    Cell,
    External,
    Function,
    Imported,
    Instance,
    Modelled,
    Mutable,
    Namespace,
    UserClass,
    Value,
    alternatives,
    flattened,
    last_name,
    parts_of,
)
from pytest_selectors.jobs.python.evaluator.wording import name_of
from pytest_selectors.jobs.python.relevance import Trait

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator

_ENDS_QUIETLY = re.compile(r"SystemExit|SkipException")
_FIXED = (str, int, float, External, Function, Modelled, UserClass)
_OBJECTS = (Instance, Mutable)
_VIEWS = ("get", "items", "values", "copy")  # these give what is inside their owner


class LateChanges:
    """Makes each such change any number of times."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._reach: dict[tuple[Value, ...], list[Function | Instance]] = {}
        self._harmless: set[Function] = set()  # they only hand on text, numbers and code

    def allow_for(self, function: Function, given: list[Value]) -> list[Cell]:
        """Gives the attributes that may be set, too."""
        inside = flattened(tuple(given), _held_by)
        objects = [one for one in inside if isinstance(one, Instance)]
        code = [one for one in inside if isinstance(one, Function | Modelled | UserClass)]
        key = tuple(dict.fromkeys([function, *code, *(one.of for one in objects)]))
        if key not in self._reach:
            self._reach[key] = _reached(self._evaluator, list(key))
        objects += [one for one in self._reach[key] if isinstance(one, Instance)]
        helpers = [one for one in self._reach[key] if isinstance(one, Function)]
        for helper in helpers:
            if helper not in self._harmless:
                self._change(helper)
        cells: list[Cell] = []
        for one in dict.fromkeys(objects):
            is_being_made = function.name == "__init__" and [one] == given[:1]
            cells += self._attributes(one, helpers, is_being_made)
        return cells

    def _attributes(
        self, instance: Instance, helpers: list[Function], is_being_made: bool
    ) -> list[Cell]:
        """Those that the helpers may set. The first of them is the one that is given the object.

        A list or dict may also change in an attribute that they only keep.
        """
        changed: set[str] = set()
        kept: set[str] = set()
        lineage = instance.of.lineage() if instance.of else []
        for helper in helpers:
            effects = effects_of(helper.node)
            changed |= effects.attributes
            kept |= _outer_parts(helper.node).attributes
            if helper.owner and helper.owner not in lineage:
                continue
            if helper.name == "__setitem__":  # which may set the attribute of the key's name
                changed |= effects.of_self - {ANY_ATTRIBUTE}
                takers = helpers if _passes_arguments_on(helpers[0]) else helpers[:1]
                changed.update(*(effects_of(other.node).keys for other in takers))
            elif helper.name != "__init__" or is_being_made:  # any other object there is a new one
                changed |= effects.of_self
        if ANY_ATTRIBUTE in changed:
            self._evaluator.forget(instance)
        if instance.kind == "enum" or (not changed and not kept):
            return []
        cells = own_cells(instance)
        held = [cell.value for name, cell in cells.items() if name in changed or name in kept]
        self._evaluator.forget(*containers_in(held))
        return [cell for name, cell in cells.items() if name in changed]

    def _change(self, function: Function) -> None:
        """Reads only the parts that reach out of a function, with its own variables unknown."""
        evaluator, state = self._evaluator, self._evaluator.state
        parts = _outer_parts(function.node)
        scope = Namespace(function.scope.file, state.ways.birth(), function.scope)
        for name in parts.local if parts.changes or parts.shared else ():
            scope.define(name, state.unknown(name))
        evaluator.block(parts.declarations if parts.changes or parts.shared else [], scope)
        shared: list[Value] = []
        for node in parts.shared:
            values = alternatives(evaluator.value(node, scope))
            shared += [one for one in values if not isinstance(one, _FIXED)]
            data = [one for one in values if isinstance(one, Mutable | tuple | Instance)]
            evaluator.forget(*data)
        for change in parts.changes:
            words = f"{function.name} comes to `{name_of(getattr(change, 'value', change))}`"
            loops.repeated(state, words, "", partial(evaluator.block, [change], scope))
        if not parts.changes and not shared:
            self._harmless.add(function)


def _passes_arguments_on(function: Function) -> bool:
    return not _outer_parts(function.node).variables.isdisjoint(function.parameters)


def containers_in(values: list[Value]) -> list[Value]:
    """The lists and dicts among these, also inside a tuple or behind a bound method."""
    found = flattened(tuple(values), lambda one: () if isinstance(one, _OBJECTS) else _held_by(one))
    return [one for one in found if isinstance(one, Mutable)]


def _held_by(value: Value) -> Iterable[Value]:
    return value.bound if isinstance(value, Modelled) else parts_of(value)


def _reached(evaluator: Evaluator, first: list[Value]) -> list[Function | Instance]:
    """These, and what their code names at any depth. A method is sought in each class."""
    found: dict[int, Value] = {}
    names: set[str] = set()
    holders: list[Namespace] = []
    waiting = list(first)
    for value in waiting:  # which grows
        if isinstance(value, str) or id(value) in found:
            continue
        found[id(value)] = value
        if isinstance(value, Function):
            _, own, imports = mentions(value.node)
            own = [*own, "__setitem__"] if effects_of(value.node).keys else own
            waiting += [value.wraps, value.owner, *value.defaults.values()]
            waiting += [Imported(dotted, value.scope.file, level) for level, dotted in imports]
            for scope in value.scope.outwards():
                waiting += [*_named(scope, effects_of(value.node).variables), *scope.stars]
            for scope in holders:
                waiting += _named(scope, set(own) - names)
            names.update(own)
        elif isinstance(value, Imported):
            file = evaluator.modules.file_of(value)
            if file and Trait.CHANGES in evaluator.modules.traits.of(file):
                waiting.append(evaluator.modules.resolved(value))
        elif isinstance(value, Namespace):
            holders.append(value)
            waiting += _named(value, names | {"__init__", "__call__", "__enter__", "__exit__"})
        elif isinstance(value, UserClass):
            waiting += [value.scope, *value.bases]
        elif isinstance(value, Modelled):
            waiting += [value.wraps, *value.bound]
        elif isinstance(value, Instance):
            waiting += [value.of, *(cell.value for cell in value.cells.values())]
        else:
            waiting += flattened(value)
    return [one for one in found.values() if isinstance(one, Function | Instance)]


def _named(scope: Namespace, names: set[str]) -> list[Value]:
    return [cell.value for name, cell in scope.cells.items() if name in names]


@dataclass
class OuterParts:
    """The places where a function's text deals with what is not its own."""

    local: set[str]
    declarations: list[ast.stmt] = field(default_factory=list)  # imports, `global`, `nonlocal`
    changes: list[ast.stmt] = field(default_factory=list)
    shared: list[ast.expr] = field(default_factory=list)  # what it keeps, or gives to other code
    # The same, by name, for its own variables and for their attributes.
    variables: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)


@lru_cache(maxsize=16_384)
def _outer_parts(node: ast.AST) -> OuterParts:
    parts = OuterParts(effects_of(node).local)
    kept: list[ast.expr | None] = []

    def is_outer(target: ast.expr) -> bool:
        if isinstance(target, ast.Tuple | ast.List):
            return any(map(is_outer, target.elts))
        while isinstance(target, ast.Attribute | ast.Subscript | ast.Call):
            target = target.func if isinstance(target, ast.Call) else target.value
        return isinstance(target, ast.Name) and target.id not in parts.local

    for inner in nodes_in(node):
        match inner:
            case ast.Import() | ast.ImportFrom() | ast.Global() | ast.Nonlocal():
                parts.declarations.append(inner)
            case ast.Assign(targets) | ast.Delete(targets) if any(map(is_outer, targets)):
                parts.changes.append(inner)
            case ast.AugAssign(target) | ast.AnnAssign(target) if is_outer(target):
                parts.changes.append(inner)
            case ast.Raise(ast.expr() as error) if _ENDS_QUIETLY.search(ast.unparse(error)):
                parts.changes.append(inner)
            case ast.Call(callee, positional, keywords):
                name = name_of(callee)
                if last_name(name) in MUTATORS | CHANGE_THE_PROCESS and is_outer(callee):
                    parts.changes.append(ast.copy_location(ast.Expr(inner), inner))
                elif not only_reads(name):
                    kept += [*positional, *(one.value for one in keywords if one.arg)]
            case ast.Assign() | ast.AnnAssign() | ast.NamedExpr() | ast.Return() | ast.Yield():
                kept.append(inner.value)
            case ast.For(iter=source) | ast.comprehension(iter=source):
                if _is_path(source) and is_outer(source):  # of which only the items are kept
                    each = ast.Tuple([ast.Starred(source)], ast.Load())
                    parts.shared.append(ast.copy_location(each, source))
                else:
                    kept.append(source)
    for one in kept:  # which grows
        match one:
            case ast.List(items) | ast.Tuple(items) | ast.BoolOp(_, items) | ast.Dict(_, items):
                kept += items
            case ast.IfExp(_, yes, no):
                kept += [yes, no]
            case ast.expr() if _is_path(one) and is_outer(one):
                parts.shared.append(one)
            case ast.Name(name):
                parts.variables.add(name)
            case ast.Attribute(_, name):
                parts.attributes.add(name)
            case ast.Subscript(owner) | ast.Call(ast.Attribute(owner)) if _is_path(one):
                kept.append(owner)
    return parts


def _is_path(node: ast.expr) -> bool:
    """Whether it only looks something up."""
    match node:
        case ast.Attribute(owner) | ast.Subscript(owner):
            return _is_path(owner)
        case ast.Call(ast.Attribute(owner, name)):
            return name in _VIEWS and _is_path(owner)
    return isinstance(node, ast.Name)
