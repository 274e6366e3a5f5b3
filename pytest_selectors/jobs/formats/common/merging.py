"""Definitions that override each other, merged so that each value keeps its file and line."""

from __future__ import annotations

from collections.abc import Callable

from pytest_selectors.jobs.formats.common.values import text
from pytest_selectors.support.yamlfile import Yaml

ListRule = Callable[[Yaml, Yaml], Yaml]


class AssembledYaml(Yaml, frozen=True):
    """A list or mapping whose parts may come from several files."""

    own_items: tuple[Yaml, ...] = ()
    own_pairs: tuple[tuple[Yaml, Yaml], ...] = ()

    def items(self) -> list[Yaml]:
        return list(self.own_items)

    def pairs(self) -> list[tuple[Yaml, Yaml]]:
        return list(self.own_pairs)


def with_items(place: Yaml, items: list[Yaml]) -> Yaml:
    return AssembledYaml(place.file, place.node, own_items=tuple(items))


def with_pairs(place: Yaml, pairs: list[tuple[Yaml, Yaml]]) -> Yaml:
    return AssembledYaml(place.file, place.node, own_pairs=tuple(pairs))


def merged(weak: Yaml | None, strong: Yaml, lists: ListRule | None = None) -> Yaml:
    """Mappings merge key by key. A list replaces another, unless `lists` says how they merge."""
    if weak and lists and weak.is_list and strong.is_list:
        return lists(weak, strong)
    if not (weak and weak.is_mapping and strong.is_mapping):
        return strong
    before = weak.fields()
    pairs = {key.text: (key, value) for key, value in weak.pairs()}
    for key, value in strong.pairs():
        pairs[key.text] = key, merged(before.get(key.text), value, lists)
    return with_pairs(strong, list(pairs.values()))


def joined(weak: Yaml, strong: Yaml) -> Yaml:
    return with_items(strong, weak.items() + strong.items())


def by_key(keys: tuple[str, ...], otherwise: ListRule | None = None) -> ListRule:
    """Items that agree on one of `keys` merge. Lists of other items follow `otherwise`."""

    def name_of(item: Yaml) -> str:
        return " ".join(text(item.get(key)) for key in keys).strip()

    def rule(weak: Yaml, strong: Yaml) -> Yaml:
        both = weak.items() + strong.items()
        if not all(map(name_of, both)):
            return merged(weak, strong, otherwise)
        items: dict[str, Yaml] = {}
        for item in both:
            items[name_of(item)] = merged(items.get(name_of(item)), item, rule)
        return with_items(strong, list(items.values()))

    return rule
