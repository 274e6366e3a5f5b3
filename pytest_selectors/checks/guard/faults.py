"""The guard's failures, gathered so that one cause fails no more than two items."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.model.findings import Finding

RULE_ITEM = "rule["


class Fault(Struct, frozen=True):
    """One finding of one item."""

    item: str
    finding: Finding
    causes: frozenset[str] = frozenset()  # faults that share one of these are told together
    blamed: Location | None = None
    is_edit: bool = False  # the item's own text was changed, so it is the one to fail


def told_once(faults: Sequence[Fault], running: Collection[str]) -> dict[str, list[Fault] | str]:
    """For each red item that runs, all the faults that it tells, or the item that tells its own.

    Of the items that share a cause, one selector or job fails, and one rule.
    """
    by_item: dict[str, list[Fault]] = {}
    for fault in faults:
        if fault.item in running:
            by_item.setdefault(fault.item, []).append(fault)
    told: dict[str, list[Fault] | str] = {}
    for items in _with_shared_causes(by_item):
        subjects = [item for item in items if not item.startswith(RULE_ITEM)]
        edited = {item for item in subjects if any(fault.is_edit for fault in by_item[item])}
        subjects.sort(key=lambda item: (item not in edited, not item.startswith("job[")))
        for group in filter(None, (subjects, [item for item in items if item not in subjects])):
            first, *others = group
            faults_of_all = list(by_item[first])
            for item in others:
                told[item] = first
                faults_of_all += [_abridged(fault, faults_of_all) for fault in by_item[item]]
            told[first] = faults_of_all
    return told


def _with_shared_causes(by_item: dict[str, list[Fault]]) -> list[list[str]]:
    groups: list[tuple[set[str], list[str]]] = []
    for item, faults in by_item.items():
        causes, items = set[str](), [item]
        for fault in faults:
            causes |= fault.causes
            causes.update(node.id for node in fault.finding.offenders if node.id)
        for group in [group for group in groups if not group[0].isdisjoint(causes)]:
            groups.remove(group)
            causes |= group[0]
            items += group[1]
        groups.append((causes, items))
    order = list(by_item)
    return [sorted(items, key=order.index) for _, items in groups]


def _abridged(fault: Fault, earlier: list[Fault]) -> Fault:
    """Under its item's name, and without the nodes and notes that have been shown."""
    shown: set[tuple[str, str]] = set()
    said: set[str] = set()
    for other in earlier:
        shown |= {(node.id, node.mark) for node in other.finding.offenders}
        said.update(other.finding.notes)
    finding = fault.finding
    offenders = tuple(node for node in finding.offenders if (node.id, node.mark) not in shown)
    notes = tuple(note for note in finding.notes if note not in said)
    summary = f"also {fault.item}: {finding.summary}"
    return replace(
        fault, finding=replace(finding, summary=summary, offenders=offenders, notes=notes)
    )
