"""Renders the Jinja in dbt's YAML files, in a sandboxed process with limits."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.dbt.parsed import TARGET_NAMES, ProfileTarget
from pytest_selectors.errors import (
    Location,
    NeedsProfile,
    NeedsTarget,
    ProjectError,
    SelectorsError,
)
from pytest_selectors.support import cache, process
from pytest_selectors.support.yamlfile import Yaml

MAX_SECONDS = 5
has_jinja = re.compile(r"\{[{%#]").search


class Rendered(Struct):
    """The value of one template, or why it has none."""

    value: Any = None
    unset: str | None = None  # the variable or var that it needs
    target_field: str | None = None  # the field of the target that it needs
    error: str | None = None


class Renderings(Struct):
    """The results of one call of the sandbox, and what they depend on."""

    results: list[Rendered] = []
    variables: list[str] = []
    reads_clock: bool = False


class Renderer(Struct, frozen=True):
    """All that the Jinja in a project's own YAML files can see."""

    env: dict[str, str]
    vars: dict[str, Any]
    version: str
    pending: dict[str, str]  # variables and vars that only have a value when a job runs
    target: dict[str, Any] = {}
    target_placeholders: dict[str, str] = {}  # fields that have no value, and how to give one
    lacks_profile: bool = False

    def with_target(self, target: ProfileTarget) -> Renderer:
        return replace(
            self,
            target=target.fields,
            target_placeholders=target.placeholders,
            lacks_profile=target.is_stand_in,
        )

    def each(self, templates: Sequence[str], at: Location) -> Renderings:
        """Never cached, as a profile's results are credentials."""
        return self._call(templates, at) if templates else Renderings()

    def value(self, result: Rendered, at: Location) -> Any:
        if result.unset:
            advice = self.pending.get(result.unset, "Set it under `env`, or with --env.")
            message = f"this needs {result.unset}, which has no value here. {advice}"
            raise SelectorsError(message, at)
        if field := result.target_field:
            message = f"target.{field} has no value here. {self.target_placeholders[field]}"
            if field in TARGET_NAMES:
                raise NeedsTarget(message, at)
            if self.lacks_profile:
                raise NeedsProfile(message, at)
            raise SelectorsError(message, at)
        if result.error:
            raise SelectorsError(f"this Jinja cannot be rendered: {result.error}", at)
        return result.value

    def document(self, root: Yaml) -> Yaml:
        """`root` with its values rendered, each still at its own line."""
        places = {value.text: value.at for _, value in root.walk() if has_jinja(value.text)}
        if not places:
            return root
        templates = list(places)
        variables = self.variables(cache.digest("jinja", templates))
        renderings = cache.get(variables.key(), Renderings)
        if renderings is None:
            renderings = self._call(templates, places[templates[0]])
            if not renderings.reads_clock:
                cache.put(variables.record(renderings.variables), renderings)
        values = {}
        for text, result in zip(templates, renderings.results, strict=True):
            values[text] = self.value(result, places[text])
        return Yaml(root.file, _substituted(root.node, values))

    def variables(self, key: str) -> cache.Variables:
        """Gives the cache's keys for what is rendered from the templates that `key` stands for."""
        return cache.Variables(cache.digest(key, repr(replace(self, env={}))), self.env)

    def _call(self, templates: Sequence[str], at: Location) -> Renderings:
        request = msgspec.structs.asdict(self)
        request |= {"templates": templates, "env": _encodable(self.env)}
        worker = [sys.executable, "-m", f"{__package__}.render_worker"]
        beside_package = Path(__file__).parents[__name__.count(".")]
        try:
            feed = msgspec.json.encode(request, enc_hook=str)
            result = process.run(worker, beside_package, os.environ, MAX_SECONDS, feed)
            return msgspec.json.decode(result.stdout, type=Renderings)
        except (ProjectError, msgspec.DecodeError):
            message = f"this file's Jinja ran past the limit of {MAX_SECONDS} s, or of memory"
            raise SelectorsError(message, at) from None


def _encodable(env: dict[str, str]) -> dict[str, str]:
    return {name: os.fsencode(value).decode(errors="replace") for name, value in env.items()}


def _substituted(node: yaml.Node, values: dict[str, Any]) -> yaml.Node:
    """A copy of `node` in which each template is replaced by its value."""
    mark = node.start_mark
    if isinstance(node, yaml.SequenceNode):
        return yaml.SequenceNode(node.tag, [_substituted(n, values) for n in node.value], mark)
    if isinstance(node, yaml.MappingNode):
        pairs = [(key, _substituted(value, values)) for key, value in node.value]
        return yaml.MappingNode(node.tag, pairs, mark)
    if node.value not in values:
        return node
    result: yaml.Node = yaml.representer.SafeRepresenter().represent_data(values[node.value])
    for _, part in Yaml("", result).walk():
        part.node.start_mark = mark
        for key, _ in part.pairs():
            key.node.start_mark = mark
    return result
