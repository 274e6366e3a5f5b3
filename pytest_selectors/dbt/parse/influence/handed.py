"""Follows what a call hands to a macro, such as `env_var`, by writing it into a copy of the macro.

Otherwise all arguments count as one, and a function that is handed on may read anything.
"""

from __future__ import annotations

import copy

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from pytest_selectors.dbt.parse.influence.macros import JINJA
from pytest_selectors.dbt.parse.influence.names import literal

#: Arguments by their position or keyword.
Handed = dict[int | str, nodes.Expr]


def arguments_of(call: nodes.Call) -> Handed:
    found: Handed = dict(enumerate(call.args))
    for keyword in call.kwargs:
        found[keyword.key] = keyword.value
    return found


def can_take(macro: nodes.Macro, slot: int | str, argument: nodes.Expr) -> bool:
    """Whether the argument means the same in the place of its parameter, and says more there."""
    parameter = _parameter(macro, slot)
    if parameter is None:
        return False
    if literal(argument) and not _names_a_variable(macro, parameter.name):
        return False
    names = {parameter.name}
    for part in (argument, *argument.find_all(nodes.Name)):
        if isinstance(part, nodes.Name):
            names.add(part.name)
    for node in macro.find_all((nodes.Name, nodes.NSRef, nodes.Macro)):
        is_bound_here = getattr(node, "ctx", None) != "load"
        if is_bound_here and node is not parameter and getattr(node, "name", "") in names:
            return False
    return True


def all_but(keys: set[str], definitions: list[tuple[str, nodes.Macro | None]]) -> Handed:
    """Constants for a generic test's parameters, where only those in `keys` are given a value."""
    handed: Handed = {}
    macro = definitions[0][1] if len(definitions) == 1 else None
    if macro is None or any(nodes.List(macro.defaults).find_all(nodes.Name)):
        return handed
    for parameter in macro.args:
        if parameter.name not in keys and can_take(macro, parameter.name, nodes.Const(None)):
            handed[parameter.name] = nodes.Const(None)
    return handed


def written_in(macro: nodes.Macro, handed: Handed) -> nodes.Macro:
    if not handed:
        return macro
    macro = copy.deepcopy(macro, {id(JINJA): JINJA})
    arguments = {}
    for slot, argument in handed.items():
        if parameter := _parameter(macro, slot):
            arguments[parameter.name] = argument
            parameter.name = f"<{parameter.name}>"
    _Substitution(arguments).visit(macro)
    return macro


class _Substitution(NodeTransformer):
    """Puts an argument wherever its parameter is read."""

    def __init__(self, arguments: dict[str, nodes.Expr]) -> None:
        self._arguments = arguments

    def visit_Name(self, name: nodes.Name) -> nodes.Node:
        if name.name not in self._arguments:
            return name
        argument = copy.deepcopy(self._arguments[name.name], {id(JINJA): JINJA})
        return argument.set_lineno(name.lineno, override=True)


def _parameter(macro: nodes.Macro, slot: int | str) -> nodes.Name | None:
    for index, parameter in enumerate(macro.args):
        if slot in (index, parameter.name):
            return parameter
    return None


def _names_a_variable(macro: nodes.Macro, parameter: str) -> bool:
    for call in macro.find_all(nodes.Call):
        match call:
            case nodes.Call(
                node=nodes.Name(name="var" | "env_var"), args=[nodes.Name() as key, *_]
            ):
                if key.name == parameter:
                    return True
    return False
