"""Reads spec files, and the same keys when they come from Python."""

from __future__ import annotations

import os
from collections.abc import Mapping, Set
from hashlib import sha256
from pathlib import Path
from typing import Any

import yaml
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.model.context import Context
from pytest_selectors.model.selection import Selection
from pytest_selectors.spec.combinators import YAML_TAG, SpecScope
from pytest_selectors.spec.grammar import OPERAND, QUERY, SPEC, context_of, selection_of
from pytest_selectors.spec.model import Check, Given, IgnoreAudit, Spec
from pytest_selectors.support import yamlfile
from pytest_selectors.support.yamlfile import Yaml

# Values from Python have no line, and messages name the call in place of a file.
_CALL = "select()"
_NO_LINE = yaml.Mark(_CALL, 0, -1, 0, None, 0)


def read_spec(path: Path) -> Spec:
    """The spec in a file. Anything malformed raises SelectorsError with the line and cause."""
    data = yamlfile.read_bytes(path)
    return spec_of(yamlfile.parse(data, str(path.absolute())), digest_of(data))


def spec_of(root: Yaml, digest: str) -> Spec:
    path = Path(root.file)
    nothing = SelectorsError(
        "the file checks nothing. Add `guard: true`, `checks` or `audit`.", root.at
    )
    if root.is_null:
        raise nothing
    _refuse_repeated_keys(root, set())
    fields = SPEC.read(root, SpecScope("the file", path.parent))
    guard = fields.get("guard")
    if not (guard or fields.get("checks") or fields.get("audit") or "inventory" in fields):
        raise nothing
    context = context_of(fields)
    checks: dict[str, Check] = {}
    for check in fields.get("checks", ()):
        if first := checks.get(check.name):
            problem = f"the check on line {first.at.line} is also named {check.name}."
            raise SelectorsError(f"{problem} Give one of them another `name`.", check.at)
        checks[check.name] = replace(check, context=context.overlaid(check.context))
    audits, inventory = fields.get("audit", ()), fields.get("inventory")
    if inventory and inventory.ignore:
        audits = (*audits, IgnoreAudit(fields.at("inventory")))
    return Spec(path, digest, context, tuple(checks.values()), audits, inventory, guard)


def digest_of(data: bytes) -> str:
    return sha256(data).hexdigest()


def read_selection(
    keys: Mapping[str, Any], base: Path
) -> tuple[Selection, Context, tuple[Given, ...]]:
    """Selection keys, context keys and `given`, with paths from the folder `base`.

    A key whose value is None counts as absent.
    """
    node = _as_node({key: value for key, value in keys.items() if value is not None}, 0, _NO_LINE)
    fields = QUERY.read(Yaml(_CALL, node), SpecScope("the call", base))
    return selection_of(fields), context_of(fields), fields.get("given", ())


def read_loaded_selection(
    keys: Mapping[str, Any], name: str, at: Location, base: Path
) -> Selection:
    """A job from the team's own function, which is defined `at`."""
    mark = yaml.Mark(at.file, 0, at.line - 1, 0, None, 0)
    return OPERAND.read(Yaml(at.file, _as_node(keys, 0, mark)), SpecScope(f"the job {name}", base))


def _refuse_repeated_keys(value: Yaml, seen: set[yaml.Node]) -> None:
    # Done before reading, since building a value's Python data folds its merges into it.
    for first, again in value.repeated_keys():
        problem = f"duplicate key `{again.text}`: it would silently replace line {first.at.line}."
        raise SelectorsError(problem, again.at)
    nodes = [pair[1] for pair in value.node.value] if value.is_mapping else value.node.value
    for node in nodes:
        if type(node) is not yaml.ScalarNode and node not in seen:
            seen.add(node)
            _refuse_repeated_keys(Yaml(value.file, node), seen)


def _as_node(value: Any, depth: int, mark: yaml.Mark) -> yaml.Node:
    if depth > yamlfile.MAX_DEPTH:
        raise SelectorsError(f"nests past {yamlfile.MAX_DEPTH} levels.", Location(mark.name))
    if isinstance(value, Mapping):
        pairs = [
            (_as_node(k, depth + 1, mark), _as_node(v, depth + 1, mark)) for k, v in value.items()
        ]
        return yaml.MappingNode(YAML_TAG + "map", pairs, mark)
    if isinstance(value, list | tuple | Set):
        items = sorted(value, key=str) if isinstance(value, Set) else value
        return yaml.SequenceNode(
            YAML_TAG + "seq", [_as_node(v, depth + 1, mark) for v in items], mark
        )
    try:
        plain = os.fspath(value) if isinstance(value, os.PathLike) else value
        node = yaml.representer.SafeRepresenter().represent_data(plain)
    except yaml.YAMLError:
        problem = f"takes strings, numbers, paths, lists and dicts, not {type(value).__name__}."
        raise SelectorsError(problem, Location(mark.name)) from None
    node.start_mark = mark
    return node
