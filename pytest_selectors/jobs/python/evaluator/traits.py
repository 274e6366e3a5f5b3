"""Which functions and values can lead to dbt or Dataform. The others are followed only briefly."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from operator import or_

from pytest_selectors.jobs.python.evaluator.modules import LoadedModules
from pytest_selectors.jobs.python.evaluator.syntax import nodes_in
from pytest_selectors.jobs.python.evaluator.values import (
    Deferred,
    External,
    Function,
    Imported,
    Instance,
    Modelled,
    Mutable,
    Namespace,
    Unknown,
    UserClass,
    Value,
    parts_of,
)
from pytest_selectors.jobs.python.relevance import Trait, traits_of_file, traits_of_text

ANY_ATTRIBUTE = "__dict__"
MUTATORS = frozenset(
    "append extend insert add update pop remove discard clear sort reverse setdefault".split()
)
CHANGE_THE_PROCESS = {"exit", "_exit", "quit", "SystemExit", "putenv", "chdir", "load_dotenv"}
CHANGE_THE_PROCESS |= {"globals", "exec", "xcom_push"}


class ValueTraits:
    """The traits of text and code, with those of all that they hold or use."""

    def __init__(self, modules: LoadedModules) -> None:
        self._modules = modules
        self._of_functions: dict[Function, Trait] = {}
        self._of_classes: dict[UserClass, bool] = {}

    def may_call(self, *values: Value) -> bool:
        return self.of(*values).may_call

    def class_may_call(self, defined: UserClass) -> bool:
        if defined not in self._of_classes:
            self._of_classes[defined] = self.may_call(defined)
        return self._of_classes[defined]

    def of(self, *values: Value) -> Trait:
        found: dict[int, Trait] = {}  # each once, as joining flags is slow
        waiting = list(values)
        seen = set()
        for value in waiting:  # which grows
            if id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, str):
                traits = traits_of_text(value)
            elif isinstance(value, Function):
                traits = self._of_function(value)
            elif isinstance(value, Imported):
                traits = self._of_import(value, waiting)
            else:
                traits = Trait.SHARES if isinstance(value, (Mutable, Instance)) else Trait.NONE
                waiting += _used_by(value)
            found[id(traits)] = traits
        return reduce(or_, found.values(), Trait.NONE)

    def _of_function(self, function: Function) -> Trait:
        if function not in self._of_functions:
            own, names, imports = mentions(function.node)
            self._of_functions[function] = own  # for one that calls itself
            used: list[Value] = [*function.defaults.values(), function.wraps]
            used += [Imported(dotted, function.scope.file, level) for level, dotted in imports]
            scopes = list(function.scope.outwards())
            for one in function.owner.lineage() if function.owner else ():
                if isinstance(one, UserClass):
                    scopes.append(one.scope)
                else:
                    used.append(one)
            for scope in scopes:
                used += [scope.cells[name].value for name in names if name in scope.cells]
                used += scope.stars
            self._of_functions[function] = own | self.of(*used)
        return self._of_functions[function]

    def _of_import(self, name: Imported, waiting: list[Value]) -> Trait:
        """A module is only parsed if its text says that it matters."""
        file = self._modules.file_of(name)
        if file is None:
            return traits_of_text(name.dotted)
        traits = self._modules.traits.of(file)
        if traits & (Trait.CALL | Trait.SKIP | Trait.PUSHES) or Trait.CHANGES in traits_of_file(
            file
        ):
            waiting.append(self._modules.resolved(name))
            return Trait.NONE
        shares = Trait.SHARES if traits & (Trait.CHANGES | Trait.SHARES) else Trait.NONE
        return traits & Trait.STARTER | shares


def _used_by(value: Value) -> Iterable[Value]:
    if isinstance(value, Unknown):
        return value.sources
    if isinstance(value, External):
        return (value.name,)
    if isinstance(value, Instance) and not value.is_task:
        return (*parts_of(value), value.of, value.kind)
    if isinstance(value, UserClass):
        return (value.scope, *value.bases)
    if isinstance(value, Namespace):
        return [cell.value for cell in value.cells.values()]
    if isinstance(value, Modelled):
        return (value.wraps, *value.bound, *value.attributes.values())
    if isinstance(value, Deferred):
        return (value.function, *value.arguments.values())
    return parts_of(value)


@lru_cache(maxsize=16_384)
def mentions(node: ast.AST) -> tuple[Trait, list[str], list[tuple[int, str]]]:
    """The traits of a function's own words, the names that it uses, and what it imports."""
    traits = Trait.NONE
    names: dict[str, None] = {}
    imports = []
    docstrings = set()
    for inner in nodes_in(node):
        match inner:
            case ast.Call(ast.Attribute(_, "skip")):  # as a task's SkipMixin has
                traits |= Trait.SKIP
            case ast.Name(word) | ast.Attribute(_, word):
                names[word] = None
            case ast.Expr(ast.Constant() as docstring):
                docstrings.add(docstring)
            case ast.Constant(str(text)) if inner not in docstrings:
                names[text] = None
            case ast.List([ast.Constant(str(first)), *_]) if first.endswith(("dbt", "dataform")):
                traits |= Trait.CALL  # the words of a call
            case ast.Import(aliases):
                imports += [(0, alias.name) for alias in aliases]
            case ast.ImportFrom(module, aliases, level):
                imports += [(level, f"{module or ''}.{one.name}".strip(".")) for one in aliases]
    for found in set(map(traits_of_text, names)):
        traits |= found
    if effects_of(node).reaches_out or not CHANGE_THE_PROCESS.isdisjoint(names):
        traits |= Trait.CHANGES
    return traits, list(names), imports


@dataclass
class FunctionEffects:
    """What a function's own text shows that it does."""

    returns: bool = False  # or yields, or raises
    reaches_out: bool = False  # it changes something that is neither local nor an argument
    # The keys that it sets in an argument, which may be an object with `__setitem__`.
    keys: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)  # those that it sets or changes
    of_self: set[str] = field(default_factory=set)  # the same, for its own object
    local: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)  # those that it reads


@lru_cache(maxsize=16_384)
def effects_of(node: ast.AST) -> FunctionEffects:
    effects = FunctionEffects(returns=isinstance(node, ast.Lambda))
    declared: set[str] = set()
    parameters: set[str] = set()
    changed: list[ast.expr] = []
    for inner in nodes_in(node):
        match inner:
            case ast.arg(name):
                parameters.add(name)
            case ast.Name(name, ast.Store()):
                effects.local.add(name)
            case ast.Call(ast.Name("setattr" | "delattr" | "vars"), [owner, *_]):
                changed.append(ast.Attribute(owner, ANY_ATTRIBUTE))
            case ast.Name(name):
                effects.variables.add(name)
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
                changed.append(inner)
            case ast.Attribute(owner, name) if name in MUTATORS:
                changed.append(owner)
            case ast.Return(ast.expr()) | ast.Yield() | ast.YieldFrom() | ast.Raise():
                effects.returns = True
            case ast.Global(names) | ast.Nonlocal(names):
                declared.update(names)
    effects.local = (effects.local | parameters) - declared
    effects.reaches_out = bool(declared)
    for target in changed:
        if isinstance(target, ast.Subscript) and getattr(target.value, "id", "") in parameters:
            is_written = isinstance(target.slice, ast.Constant)
            effects.keys.add(
                str(getattr(target.slice, "value", "")) if is_written else ANY_ATTRIBUTE
            )
        path = []
        while isinstance(target, ast.Attribute | ast.Subscript):
            path.append(getattr(target, "attr", ""))
            target = target.value
        if getattr(target, "id", "") == "self" and path:
            effects.of_self.add(path.pop())
        effects.attributes.update(path)
        effects.reaches_out |= isinstance(target, ast.Name) and target.id not in effects.local
    return effects
