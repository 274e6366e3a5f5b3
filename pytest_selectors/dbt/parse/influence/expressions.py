"""Works out what the value of a Jinja expression depends on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Protocol

from jinja2 import nodes

from pytest_selectors.dbt.environment.render import has_jinja
from pytest_selectors.dbt.parse.influence import effects as sinks
from pytest_selectors.dbt.parse.influence import names
from pytest_selectors.dbt.parse.influence.effects import (
    ANY_FUNCTION,
    CODE,
    FUNCTION,
    RELATION,
    Effects,
    as_control,
)
from pytest_selectors.dbt.parse.influence.handed import Handed
from pytest_selectors.dbt.parse.influence.macros import MacroLibrary
from pytest_selectors.dbt.parse.influence.names import callee_name, literal
from pytest_selectors.dbt.parse.influence.scope import LocalNames
from pytest_selectors.dbt.parse.influence.values import CLOCK, COMMAND, Reads
from pytest_selectors.dbt.parsed import SWITCHES
from pytest_selectors.errors import Location


class Callables(Protocol):
    """What a template can call on in the rest of its project."""

    macros: MacroLibrary
    packages: frozenset[str]

    def of_macro(self, name: str, handed: Handed | None = None) -> Effects: ...

    def of_var(self, name: str | None) -> Effects: ...

    def of_text(self, text: str, at: Location) -> Effects: ...


class ExpressionFlow(ABC):
    """The state of one walk through a template, and the part of it that follows expressions."""

    def __init__(self, project: Callables, start: Location) -> None:
        self.effects = Effects()
        self._project = project
        self._macros = project.macros
        self._start = start
        self._locals = LocalNames()
        self._output: Reads = {}
        self._returned_early: Reads = {}  # what decides whether the rest runs
        self._left_loop: Reads = {}
        self._has_returned = False

    @abstractmethod
    def _statement(self, node: nodes.Stmt, control: Reads) -> None: ...

    @abstractmethod
    def _call(self, call: nodes.Call, control: Reads) -> Reads: ...

    def _all(self, parts: Iterable[nodes.Node | None], control: Reads) -> Reads:
        found: Reads = {}
        for part in parts:
            if part is not None:
                found = self._visit(part, control) | found
        return found

    def _visit(self, node: nodes.Node, control: Reads) -> Reads:
        """What the value of an expression depends on. A statement has none."""
        if self._has_returned:
            return {}
        if isinstance(node, nodes.Stmt):
            self._statement(node, self._returned_early | self._left_loop | control)
            return {}
        match node:
            case nodes.Const(value=str(text)) | nodes.TemplateData(data=text):
                return {CODE + text: self._at(node)} if has_jinja(text) else {}
            case nodes.Name(name=name):
                return self._name(name, node)
            case nodes.Getattr(node=base, attr=key):
                return self._field(base, key, control)
            case nodes.Getitem(node=base, arg=key):
                return self._item(base, key, control)
            case nodes.Filter(node=nodes.Expr() as base, name="attr", args=[key]):
                return self._item(base, key, control)
            case nodes.Filter(name="random"):
                return self._read([CLOCK], node) | self._all(node.iter_child_nodes(), control)
            case nodes.Filter(name="string" | "lower" | "upper" | "replace") | nodes.Concat():
                return self._as_text(self._all(node.iter_child_nodes(), control), node)
            case nodes.Call():
                return self._call(node, self._returned_early | control)
            case nodes.CondExpr() | nodes.And() | nodes.Or():
                return self._choice(node, control)
            case nodes.Compare() | nodes.Test():
                return self._comparison(node, control)
        return self._all(node.iter_child_nodes(), control)

    def _at(self, node: nodes.Node) -> Location:
        return Location(self._start.file, self._start.line + (node.lineno or 1) - 1)

    def _read(self, values: Iterable[str], node: nodes.Node) -> Reads:
        reads = dict.fromkeys(values, self._at(node))
        self.effects.add(sinks.SEEN, reads)
        return reads

    def _as_text(self, reads: Reads, node: nodes.Node) -> Reads:
        if RELATION in reads:
            return reads | self._read(names.GLOBALS["this"], node)
        return reads

    def _is_dbts(self, node: nodes.Node | None, *among: str) -> bool:
        """Whether an expression is one of these names of dbt's, and no local one."""
        return isinstance(node, nodes.Name) and node.name in among and node.name not in self._locals

    def _name(self, name: str, node: nodes.Node) -> Reads:
        if name in self._locals.certain:
            return self._locals.get(name)
        return self._global(name, node) | self._locals.get(name)

    def _global(self, name: str, node: nodes.Node) -> Reads:
        if name in names.NAMESPACES or (
            name in self._project.packages and name not in self._macros
        ):
            return {FUNCTION + ANY_FUNCTION: self._at(node)}
        reads = self._read(names.GLOBALS.get(name, ()), node)
        if name in ("env_var", "var"):
            reads |= self._read([f"{name.removesuffix('_var')}.*"], node)
        if name in self._macros or name in names.FUNCTIONS:
            reads[FUNCTION + name] = self._at(node)
        return reads

    def _item(self, base: nodes.Node, key: nodes.Node, control: Reads) -> Reads:
        text = literal(key)
        if text is not None:
            return self._field(base, text, control)
        if self._is_dbts(base, "config"):
            return self._visit(key, control)
        return self._all([base, key], control)

    def _field(self, base: nodes.Node, key: str, control: Reads) -> Reads:
        if self._is_dbts(base, "target", "flags"):
            return self._read([f"{callee_name(base)}.{key}"], base)
        if self._is_dbts(base, *names.NAMESPACES, *self._project.packages):
            return self._global(key, base)
        of_anything = self._read(names.ATTRIBUTES.get(key, ()), base)
        if isinstance(base, nodes.Name) and base.name not in self._locals:
            if (base.name, key) in names.FIELDS:
                return self._read(names.FIELDS[base.name, key], base)
            if base.name in ("this", "model") and of_anything:
                return of_anything
            if base.name == "config":
                return self._read(names.GLOBALS["model"] if key == "model" else [], base)
        reads = self._visit(base, control)
        if FUNCTION + ANY_FUNCTION in reads:  # one of dbt's names, which may be `target`
            reads = reads | self._read([f"target.{key}"], base)
        return reads | of_anything

    def _choice(self, node: nodes.CondExpr | nodes.And | nodes.Or, control: Reads) -> Reads:
        first, *others = node.iter_child_nodes()
        reads = self._visit(first, control)
        value = self._while_parsing(first)
        if value is False and isinstance(node, nodes.CondExpr | nodes.And):
            others = others[1:]
        elif value is True and isinstance(node, nodes.Or):
            others = []
        return self._all(others, as_control(reads) | control) | reads

    def _comparison(self, node: nodes.Compare | nodes.Test, control: Reads) -> Reads:
        """A switch that is off is None in a parse, and False in a command that has it."""
        reads = as_control(self._all(node.iter_child_nodes(), control))
        looks_for_off = isinstance(node, nodes.Test) and node.name in ("none", "false")
        for constant in node.find_all(nodes.Const):
            looks_for_off |= constant.value is False or constant.value is None
        if looks_for_off and any(f"flags.{switch}" in reads for switch in SWITCHES):
            reads |= self._read([COMMAND], node)
        return reads

    def _while_parsing(self, test: nodes.Node) -> bool | None:
        """A condition's value, if it is the same in every parse."""
        match test:
            case nodes.Name(name="execute") if "execute" not in self._locals:
                return False
            case nodes.Call(node=nodes.Name(name="is_incremental")):
                return None if "is_incremental" in self._macros else False
            case nodes.Call(node=nodes.Getattr(node=owner, attr="get_relation")):
                return False if self._is_dbts(owner, "adapter") else None
            case nodes.Not(node=inner):
                value = self._while_parsing(inner)
                return None if value is None else not value
            case nodes.And(left=left, right=right):
                if False in (self._while_parsing(left), self._while_parsing(right)):
                    return False
            case nodes.Or(left=left, right=right):
                if True in (self._while_parsing(left), self._while_parsing(right)):
                    return True
        return None
