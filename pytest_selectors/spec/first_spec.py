"""The text of the spec that `init` writes."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_selectors.errors import shown
from pytest_selectors.model.context import Context
from pytest_selectors.spec.model import InventoryKeys, Spec
from pytest_selectors.spec.yaml_edit import quoted


def first_spec(context: Context, inventory: InventoryKeys, home: Path) -> str:
    """With the keys that make pytest, for a spec in the folder `home`, see what `init` saw."""
    lines = ["guard: true"]
    if context.target:
        lines.append(f"target: {quoted(context.target)}")
    if context.profile:
        lines.append(f"profile: {quoted(context.profile)}")
    if context.profiles_dir:
        lines.append(f"profiles_dir: {quoted(Path(shown(context.profiles_dir, home)).as_posix())}")
    if context.vars:
        lines.append(f"vars: {json.dumps(context.vars, default=str, ensure_ascii=False)}")
    lines += _mapping("env", context.env, "  # as the jobs have them, with stand-ins for secrets")
    return "\n".join([*lines, *inventory_lines(inventory)]) + "\n"


def inventory_lines(inventory: InventoryKeys) -> list[str]:
    lines = _mapping("with", inventory.values)
    if inventory.load:
        lines += ["load:", *_indented([f"- {quoted(target.text)}" for target in inventory.load])]
    if inventory.assume_schedules_on:
        lines.append("assume_schedules_on: true")
    return ["inventory:", *_indented(lines)] if lines else []


def is_unedited(spec: Spec) -> bool:
    """Whether `init` could have written it, so that writing it again loses nothing."""
    text = first_spec(spec.context, spec.inventory or InventoryKeys(), spec.path.parent)
    return spec.path.read_text(encoding="utf-8", errors="replace") == text


def _mapping(key: str, values: Mapping[str, str], comment: str = "") -> list[str]:
    pairs = [f"{quoted(name)}: {quoted(value)}" for name, value in values.items()]
    return [f"{key}:{comment}", *_indented(pairs)] if pairs else []


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in lines]
