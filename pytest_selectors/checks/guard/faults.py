"""The guard's failures, gathered so that one cause fails no more than two items."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.checks.guard.words import Cause
from pytest_selectors.errors import Location
from pytest_selectors.model.findings import Finding

RULE_ITEM = "rule["


class Fault(Struct, frozen=True):
    """One finding of one item."""

    item: str
    finding: Finding
    keys: frozenset[str] = frozenset()  # faults that share one of these are told together
    blamed: Location | None = None
    is_edit: bool = False  # the item's own text was changed, so it is the one to fail

    @property
    def concerns(self) -> frozenset[str]:
        return self.keys.union(node.id for node in self.finding.offenders if node.id)


def caused(
    item: str, finding: Finding, causes: Sequence[Cause], keys: Iterable[str], is_edit: bool = False
) -> Fault:
    """The finding's own fix comes before any undoing of its causes."""
    fix = finding.fix or " ".join(dict.fromkeys(cause.undo for cause in causes if cause.undo))
    finding = replace(finding, causes=tuple(cause.text for cause in causes), fix=fix)
    blamed = finding.at or (causes[0].at if causes else None)
    return Fault(item, finding, frozenset(keys), blamed, is_edit)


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
        causes, items = set[str]().union(*(fault.concerns for fault in faults)), [item]
        for group in [group for group in groups if not group[0].isdisjoint(causes)]:
            groups.remove(group)
            causes |= group[0]
            items += group[1]
        groups.append((causes, items))
    order = list(by_item)
    return [sorted(items, key=order.index) for _, items in groups]


def _abridged(fault: Fault, earlier: list[Fault]) -> Fault:
    """Without what has been said. Unless it was edited itself, the first item has its cause."""
    findings, finding = [other.finding for other in earlier], fault.finding
    shown = {(node.id, node.mark) for other in findings for node in other.offenders}
    offenders = tuple(node for node in finding.offenders if (node.id, node.mark) not in shown)
    risk = "" if finding.risk in [other.risk for other in findings] else finding.risk
    if not fault.is_edit and not offenders and finding.rule == "locked":
        finding = replace(finding, causes=(), fix="")
    if finding.rule == "reads" and {(node.id, "missing") for node in offenders} <= shown:
        finding = replace(finding, fix="")  # building them mends this too
    return replace(fault, finding=replace(finding, offenders=offenders, risk=risk))
