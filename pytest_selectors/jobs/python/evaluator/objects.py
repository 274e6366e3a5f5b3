"""The repository's own classes, and the attributes of every kind of value."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING

from pytest_selectors.jobs.python.evaluator import functions, methods, paths, variables
from pytest_selectors.jobs.python.evaluator.state import PLAIN_LIBRARIES, PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
    UNSET,
    CallArguments,
    External,
    Function,
    Instance,
    Member,
    Modelled,
    Mutable,
    Namespace,
    PathText,
    Several,
    Unknown,
    UserClass,
    Value,
    function_in,
    is_callable,
    last_name,
)
from pytest_selectors.jobs.python.evaluator.ways import StopKind
from pytest_selectors.jobs.python.evaluator.wording import name_of

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator

FIELD = "dataclasses.field"
_SUPER = "super"
_PLAIN_BASES = ("object", "ABC", "BaseModel", "NamedTuple", "Generic", "Protocol")
_SETTINGS_BASES = ("BaseSettings", "Block", "Config", "ConfigurableResource")
_HOOKS = ("__new__", "__setattr__", "__getattribute__", "__init_subclass__", "model_post_init")


def define(evaluator: Evaluator, node: ast.ClassDef, outer: Namespace) -> Value:
    state = evaluator.state
    scope = Namespace(outer.file, state.ways.birth(), outer)
    bases = [state.ways.narrowed(evaluator.value(base, outer)) for base in node.bases]
    defined = scope.of_class = UserClass(node.name, bases, scope, [])
    for one in node.body:
        if isinstance(one, ast.AnnAssign) and "ClassVar" not in name_of(one.annotation):
            defined.fields.append(name_of(one.target))
    scope.define("__name__", node.name)
    evaluator.block(node.body, scope)
    has_metaclass = any(
        name_of(one.value) not in ("ABCMeta", "abc.ABCMeta") and one.arg == "metaclass"
        for one in node.keywords
    )
    defined.is_opaque |= has_metaclass or defined.defines(*_HOOKS)
    defined.is_opaque |= any(getattr(base, "is_opaque", False) for base in bases)
    outside = [last_name(base.name) for base in outside_bases(defined)]
    if any(name.endswith("Enum") for name in outside):
        _make_members(defined, outside)
    result: Value = defined
    for expression in reversed(node.decorator_list):
        decorator = evaluator.value(expression, outer)
        if isinstance(decorator, Function):
            result = evaluator.call(decorator, CallArguments([result]))
    return result


def _make_members(enum: UserClass, bases: list[str]) -> None:
    enum.members = ()
    for name, cell in enum.scope.cells.items():
        if not name.startswith("_") and not is_callable(cell.value):
            member = Instance("enum", enum.scope.born, of=enum)
            member.define("name", name)
            member.define("value", cell.value)
            if bases != ["Enum"]:
                member.define("__eq__", cell.value)
            if "StrEnum" in bases and isinstance(cell.value, str):
                member.as_text = cell.value  # how the others print depends on Python's release
            cell.value = member
            enum.members += (member,)


def outside_bases(defined: UserClass) -> list[External]:
    bases = [base for base in defined.lineage() if isinstance(base, External)]
    return [base for base in bases if last_name(base.name) not in _PLAIN_BASES]


def construct(evaluator: Evaluator, defined: UserClass, arguments: CallArguments) -> Value:
    state = evaluator.state
    if defined.members is not None:
        return state.derived(*arguments.positional)
    instance = Instance("", state.ways.birth(), of=defined)
    evaluator.call(_method(evaluator, instance, defined.lineage(), "__init__"), arguments)
    evaluator.escape(instance, only_special=True)
    return instance


def _initialise(evaluator: Evaluator, instance: Instance, arguments: CallArguments) -> Value:
    """The constructor that is left when the repository's classes have no more."""
    state = evaluator.state
    assert instance.of
    outside = outside_bases(instance.of)
    is_settings = any(last_name(base.name) in _SETTINGS_BASES for base in outside)
    if outside and not is_settings:
        instance.kind, instance.arguments = outside[0].name, arguments
        if not evaluator.made(instance):
            evaluator.escape(instance)
        return None
    own = [one for one in reversed(instance.of.lineage()) if isinstance(one, UserClass)]
    fields = list(dict.fromkeys(name for one in own for name in one.fields))
    for index, name in enumerate(fields):
        value = arguments.get(index, name, default=UNSET)
        default = inherited(evaluator, instance.of.lineage(), name)
        if value is arguments.rest or (value is UNSET and is_settings):  # no default need hold
            value = state.unknown(name)
        elif value is UNSET and isinstance(default, Instance) and default.kind == FIELD:
            factory = default.arguments.get(None, "default_factory")
            value = default.arguments.get(0, "default", default=state.unknown(name))
            value = evaluator.call(factory, CallArguments()) if factory else value
        elif value is UNSET and isinstance(default, Mutable):  # pydantic copies it
            value = state.box(default.value, default.kind)
        if value is not UNSET:
            variables.set_attribute(evaluator, instance, name, value)
    if instance.of.defines("__post_init__"):
        evaluator.call(attribute(evaluator, instance, "__post_init__"), CallArguments())
    return None


def above(state: PythonState, scope: Namespace) -> Value:
    """What `super()` gives."""
    pair = next((one.method_of for one in scope.outwards() if one.method_of), None)
    return Instance(_SUPER, scope.born, CallArguments(list(pair))) if pair else state.computed()


def attribute_named(evaluator: Evaluator, owner: Value, name: Value) -> Value:
    """`getattr`. With a name that is not known, it may be any of the owner's."""
    state = evaluator.state

    def get() -> Value:
        if state.is_known(name):
            return evaluator.attribute(owner, state.text(name))
        if isinstance(owner, Namespace):
            return state.derived(name, tuple(cell.value for cell in owner.cells.values()))
        return state.derived(name, owner)

    return state.ways.cases((name,), get)


def attribute(evaluator: Evaluator, owner: Value, name: str) -> Value:
    """Of anything but a module or a library's name."""
    state = evaluator.state
    if isinstance(owner, Instance):
        return _of_instance(evaluator, owner, name)
    if isinstance(owner, UserClass):
        return _of_class(evaluator, owner, name)
    if isinstance(owner, Modelled) and name in owner.attributes:
        return owner.attributes[name]
    if name == "__name__" and (function := function_in(owner)):
        return function.name
    if isinstance(owner, PathText) and name in paths.PROPERTIES:
        return paths.attribute(state, owner, name)
    if isinstance(owner, str | tuple | Mutable):
        return Modelled(partial(methods.call, state, owner, name), bound=(owner,))
    if name == "update" and isinstance(owner, Member) and owner.name == "__dict__":
        return Modelled(partial(_update, evaluator, owner.owner))
    if isinstance(owner, Unknown):
        return _as_member(state.member(owner, name), owner, name)
    return _as_member(state.computed(owner), owner, name)


def _as_member(found: Value, owner: Value, name: str) -> Value:
    if isinstance(found, Unknown) and not isinstance(found, Several):
        return Member(found.key, found.is_computed, (found,), owner=owner, name=name)
    return found


def _of_class(evaluator: Evaluator, owner: UserClass, name: str) -> Value:
    found = inherited(evaluator, owner.lineage(), name)
    function = function_in(found)
    if function and function.binding == "classmethod":
        return bound(evaluator, found, owner)
    if found is UNSET and name in ("load", "aload"):  # as a Prefect block, from its server
        return Modelled(lambda _: functions.call_blindly(evaluator, owner))
    if found is UNSET and name == "__init__":
        return Modelled(partial(initialise_first, evaluator))
    if found is UNSET and _has_only_its_own(owner) and not name.startswith("_"):
        evaluator.state.ways.stop(StopKind.ERROR, f"{owner.name} has {name}")
    if found is UNSET or (owner.is_opaque and not function):
        return _as_member(evaluator.state.unknown(f"{owner.name}.{name}", owner), owner, name)
    return found


def _has_only_its_own(defined: UserClass) -> bool:
    """Whether it is sure to lack each attribute that the repository's code does not give it."""
    bases = [one for one in defined.lineage() if not isinstance(one, UserClass)]
    names = [last_name(getattr(one, "name", "")) for one in bases]
    return not defined.is_opaque and all(name.endswith(("Enum", "object", "str")) for name in names)


def initialise_first(evaluator: Evaluator, given: CallArguments) -> Value:
    """`Base.__init__(self, ...)`, where the repository has no such method."""
    instance = given.get(0)
    if isinstance(instance, Instance) and instance.of:
        _initialise(
            evaluator, instance, CallArguments(given.positional[1:], given.keywords, given.rest)
        )
    return None


def _of_instance(evaluator: Evaluator, instance: Instance, name: str) -> Value:
    state = evaluator.state
    if instance.kind == _SUPER:
        inner, below = instance.arguments.positional
        if not isinstance(inner, Instance) or not inner.of or below not in inner.of.lineage():
            return state.computed(inner)
        lineage = inner.of.lineage()
        return _method(evaluator, inner, lineage[lineage.index(below) + 1 :], name)
    if instance.kind == paths.OPEN_FILE and name == "read":
        return Modelled(lambda _: paths.content(state, instance.arguments.get(0)))
    if name == "__class__" and instance.of:
        return instance.of
    if name == "__dict__":
        return _as_member(state.computed(instance), instance, name)

    def found(value: Value) -> Value:
        if value is ABSENT:
            value = _method(evaluator, instance, instance.of.lineage() if instance.of else [], name)
        if instance.of and instance.of.is_opaque and not is_callable(value):
            return _as_member(state.unknown(name, value), instance, name)
        return value

    cell = instance.cells.get(name)
    return state.ways.each(cell.value if cell else ABSENT, found)


def _update(evaluator: Evaluator, instance: Value, given: CallArguments) -> Value:
    table = methods.table_of(evaluator.state, given)
    if table.rest:  # which may replace any
        evaluator.forget(instance)
    for name, value in table.slots.items():
        variables.set_attribute(evaluator, instance, str(name), value)
    return None


def _method(evaluator: Evaluator, instance: Instance, lineage: list[Value], name: str) -> Value:
    def as_method(found: Value) -> Value:
        function = function_in(found)
        if isinstance(found, Instance) and found.of and found.of.defines("__get__"):
            return evaluator.state.unknown(name, found)
        if (
            not function
            or function.binding == "staticmethod"
            or (isinstance(found, Modelled) and found.bound)
        ):
            return found
        if function.binding == "property":
            return evaluator.call(found, CallArguments([instance]))
        if name == "__init__":
            return Modelled(partial(_call_init, evaluator, instance, found, function))
        return bound(
            evaluator, found, instance.of if function.binding == "classmethod" else instance
        )

    found = inherited(evaluator, lineage, name)
    if found is not UNSET:
        return evaluator.state.ways.each(found, as_method)
    if name == "__init__" and instance.of:
        return Modelled(partial(_initialise, evaluator, instance))
    found = evaluator.ask(lambda library: library.attribute(instance, name))
    is_plain = instance.is_task or instance.kind.startswith(PLAIN_LIBRARIES)
    if found is UNSET and is_plain and name in instance.arguments.keywords:
        found = instance.arguments.get(None, name)
    if found is UNSET:
        sources = [instance] if instance.is_task else []
        unknown = evaluator.state.unknown(name, *sources, is_computed=not instance.of)
        return _as_member(unknown, instance, name)
    return found


def _call_init(
    evaluator: Evaluator, instance: Instance, init: Value, function: Function, given: CallArguments
) -> Value:
    given = CallArguments(given.positional, dict(given.keywords), given.rest)
    for library in evaluator.libraries:
        library.initialising(instance, function, given)
    return evaluator.call(init, given.after(instance))


def inherited(evaluator: Evaluator, lineage: list[Value], name: str) -> Value:
    for one in lineage:
        if isinstance(one, UserClass) and name in one.scope.cells:
            return evaluator.modules.defined(name, one.scope)
    return UNSET


def bound(evaluator: Evaluator, function: Value, first: Value) -> Modelled:
    def call(given: CallArguments) -> Value:
        return evaluator.call(function, given.after(first))

    return Modelled(call, wraps=function, bound=(first,))
