"""Finds the values that can make `generate_schema_name` give two custom names one result.

dbt refuses two nodes with one alias in one schema. A value that is only joined on to the custom
name, as a prefix is, cannot bring that about, so contexts that differ in it can share a parse.
"""

from __future__ import annotations

from jinja2 import nodes

from pytest_selectors.dbt.parse.influence.effects import ARGUMENTS, MERGES_NAMES, only_values
from pytest_selectors.dbt.parse.influence.flow import TemplateFlow
from pytest_selectors.dbt.parse.influence.values import Reads


class NamingFlow(TemplateFlow):
    """Also notes each value that decides whether the macro's arguments are used, or how."""

    def _visit(self, node: nodes.Node, control: Reads) -> Reads:
        reads = super()._visit(node, control)
        if ARGUMENTS in reads:
            self._note(self._returned_early | control)
            if isinstance(node, nodes.Call) and self._calls_own_macro(node):
                left = self._without(node, self._handed(node))
                self._note(self._all(left.iter_child_nodes(exclude=["node"]), control))
            elif not isinstance(node, nodes.Name | nodes.Concat) and not self._is_return(node):
                self._note(reads)
        return reads

    def _statement(self, node: nodes.Stmt, control: Reads) -> None:
        if isinstance(node, nodes.Assign | nodes.AssignBlock):
            target = node.target
            if not isinstance(target, nodes.Name) or ARGUMENTS in self._locals.get(target.name):
                self._note(control)
        super()._statement(node, control)
        if isinstance(node, nodes.FilterBlock) or getattr(node, "filter", None):
            self._note(self._all(node.find_all(nodes.Filter), control))

    def _note(self, reads: Reads) -> None:
        self.effects.add(MERGES_NAMES, only_values(reads))
