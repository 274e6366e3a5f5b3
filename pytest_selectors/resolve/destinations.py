"""Tells apart the places that one job builds in: its targets, and its sets of vars."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import combinations

from pytest_selectors.model.placeholder import placeholders
from pytest_selectors.resolve.resolution import Part
from pytest_selectors.support import cache

VALUE_DIGEST = 6  # characters, which stand for a value, as it may be a secret


def destinations(parts: Sequence[Part]) -> dict[str, list[Part]]:
    """The parts by their target, and by any vars under which the same node is taken again."""
    by_target: dict[str, list[Part]] = defaultdict(list)
    for part in parts:
        by_target[_target(part)].append(part)
    found: dict[str, list[Part]] = defaultdict(list)
    for target, on_target in by_target.items():
        telling: set[str] = set()
        for job in {part.job for part in on_target}:
            telling |= _telling_settings([part for part in on_target if part.job == job])
        for part in on_target:
            settings = _settings(part) if telling else {}
            words = [target or "default"] if telling & settings.keys() else [target]
            for name in sorted(telling & settings.keys()):
                words.append(f"{name.lstrip('$')}={cache.digest(settings[name])[:VALUE_DIGEST]}")
            found[" ".join(words)].append(part)
    return dict(found) or {"": []}


def counterparts(old: Collection[str], new: Collection[str]) -> list[tuple[str | None, str | None]]:
    """Pairs each destination with what it was. None is on the side that lacks one."""
    if len(old) == len(new) == 1 and "" in (*old, *new):
        return [(*old, *new)]  # type: ignore[list-item]
    pairs: list[tuple[str | None, str | None]] = []
    unpaired = sorted(set(old) - set(new))
    for name in sorted(new):
        target = target_of(name)
        alike = [other for other in unpaired if target_of(other) == target]
        if name in old:
            pairs.append((name, name))
        elif target in old and target not in new:  # it has been split by its vars
            pairs.append((target, name))
        elif alike and (name == target or _has_only_a_new_value(name, alike, new)):
            pairs.append((alike[0], name))
        else:
            pairs.append((None, name))
    paired = {before for before, _ in pairs}
    return pairs + [(name, None) for name in unpaired if name not in paired]


def _shape(destination: str) -> str:
    return re.sub(r"=\w+", "", destination)


def _has_only_a_new_value(destination: str, before: list[str], now: Collection[str]) -> bool:
    """Among several values of one var, a new one would stand for another place."""
    is_alone = sum(_shape(other) == _shape(destination) for other in now) == 1
    return is_alone and list(map(_shape, before)) == [_shape(destination)]


def builds_elsewhere(one: Part, other: Part) -> bool:
    """Whether two calls have other targets, or take one table under other values of a var."""
    if _target(one) != _target(other):
        return True
    stored = one.project.graph.stored
    ours, theirs = one.selected & stored, other.selected & stored
    return (bool(ours & theirs) or ours == theirs) and bool(_telling_settings([one, other]))


def target_of(destination: str) -> str:
    target = destination.partition(" ")[0]
    return "" if target == "default" and destination != target else target


def in_words(destination: str) -> str:
    target, *settings = destination.split(" ")
    words = f"the target {target}" if target_of(destination) else "the default target"
    names = " and ".join(setting.partition("=")[0] for setting in settings)
    return f"{words} with one value of {names}" if names else words


def _target(part: Part) -> str:
    """A selection that is not a job's takes this machine's own target, which is not recorded."""
    command = part.command
    target = part.project.target if command and command.is_job else part.context.target
    return "" if not command or not target or placeholders(target) else target


def _settings(part: Part) -> dict[str, object]:
    """Variables of the environment are told from vars by a dollar sign."""
    settings: dict[str, object] = {f"${name}": value for name, value in part.context.env.items()}
    settings |= part.context.vars
    if part.context.profile:
        settings["profile"] = part.context.profile
    return settings


def _telling_settings(parts: list[Part]) -> set[str]:
    """Those that differ between two calls which take the same node."""
    telling = set()
    settings = {part: _settings(part) for part in parts} if len(parts) > 1 else {}
    for one, other in combinations(settings, 2):
        ours, theirs = settings[one], settings[other]
        if ours == theirs or one.selected.isdisjoint(other.selected):
            continue
        for name in ours.keys() | theirs.keys():
            # A step often has a variable of its own, such as a token, and builds in the same place.
            is_repeated = one.label == other.label and name in ours and name in theirs
            is_same_graph = one.project.fingerprint == other.project.fingerprint
            is_ones_own = name.startswith("$") and is_same_graph and not is_repeated
            if ours.get(name) != theirs.get(name) and not is_ones_own:
                telling.add(name)
    return telling
