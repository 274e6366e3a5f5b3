"""The local names of one template or macro, while it is being followed."""

from __future__ import annotations

from collections.abc import Iterable

from jinja2 import nodes

from pytest_selectors.dbt.parse.influence.names import callee_name, literal
from pytest_selectors.dbt.parse.influence.values import Reads

# Methods and filters that give text or a number. Any other may give a part of what it is given.
_GIVE_NO_CONTAINER = frozenset(
    """
    string lower upper title trim strip replace format join split length count int float tojson
    startswith endswith keys as_text as_bool as_number ref source env_var
    """.split()
)


class LocalNames:
    """What each name may hold. Nothing is forgotten, so any branch may have run."""

    def __init__(self) -> None:
        self._reads: dict[str, Reads] = {}
        self._shares_with: dict[str, set[str]] = {}
        #: The names that are local on every way to here. Any other may still be one of dbt's.
        self.certain: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._reads

    def get(self, name: str) -> Reads:
        return self._reads.get(name, {})

    @property
    def size(self) -> int:
        """Grows for as long as there is more to learn."""
        return sum(map(len, self._reads.values()))

    def bind(self, name: str, reads: Reads, parts_of: Iterable[str] = ()) -> None:
        """`parts_of` names the values whose lists or dicts this one may share."""
        self._reads[name] = reads | self.get(name)
        self.certain.add(name)
        self.share(name, parts_of)

    def share(self, name: str, others: Iterable[str]) -> None:
        group = self._shares_with.get(name, {name})
        for other in others:
            group = group | self._shares_with.get(other, {other})
        for member in group:
            self._shares_with[member] = group

    def mutate(self, name: str, reads: Reads) -> set[str]:
        """Changes a value in place, and gives every name through which that can be seen."""
        group = self._shares_with.get(name, {name})
        for member in group & self._reads.keys():
            self._reads[member] = reads | self._reads[member]
        return group


def containers(value: nodes.Node) -> list[str]:
    """The names and vars whose lists or dicts the value of an expression may share."""
    match value:
        case nodes.Name(name=name):
            return [name]
        case nodes.Call(node=nodes.Name(name="var"), args=[first, *defaults]):
            return [f"var.{literal(first) or '*'}", *containers(nodes.List(defaults))]
        case nodes.Getattr(node=inner) | nodes.Getitem(node=inner):
            return containers(inner)
        case nodes.Call(node=callee) if callee_name(callee) not in _GIVE_NO_CONTAINER:
            parts = list(value.iter_child_nodes(exclude=["node"]))
            if isinstance(callee, nodes.Getattr):
                parts.append(callee.node)
            return containers(nodes.List(parts))
        case nodes.Filter(name=name) if name not in _GIVE_NO_CONTAINER:
            return containers(nodes.List(list(value.iter_child_nodes())))
        case nodes.CondExpr(expr1=first, expr2=second):
            return containers(first) + (containers(second) if second else [])
        case nodes.List() | nodes.Tuple() | nodes.Dict() | nodes.Pair() | nodes.Keyword():
            return [name for part in value.iter_child_nodes() for name in containers(part)]
        case nodes.BinExpr():
            return containers(value.left) + containers(value.right)
    return []
