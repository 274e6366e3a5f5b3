"""Proves that what a parse could not know, such as a placeholder, has not shaped its graph."""

from __future__ import annotations

import re
from collections.abc import Collection

from pytest_selectors.dbt.environment.configuration import Configuration
from pytest_selectors.dbt.environment.inputs import NamedVariables
from pytest_selectors.dbt.parse.influence.values import (
    ANY_VARIABLE,
    ARGUMENTS_OF_COMMAND,
    Influence,
    Reads,
    may_be,
)
from pytest_selectors.dbt.parsed import SWITCHES, TARGET_NAMES, ProfileTarget
from pytest_selectors.errors import (
    Location,
    NeedsProfile,
    NeedsTarget,
    ProjectError,
    SelectorsError,
)
from pytest_selectors.model.placeholder import NeedsValues

_TARGET_IN_JINJA = re.compile(r"\btarget\b(?:\.(?!get\b)(\w+))?")
_JINJA_TAG = re.compile(r"\{[{%].*?[%}]\}", re.DOTALL)
_DIFFERS = "which differs between `dbt parse` and a command. Use a var instead."


def read_by_selectors(config: Configuration) -> Reads:
    """The variables and fields of the target that the Jinja in selectors.yml may read."""
    named = NamedVariables()
    named.add(config.selectors_text, is_root_file=True)
    values = [f"env.{name}" for name in sorted(named.every)]
    for tag in _JINJA_TAG.findall(config.selectors_text.decode(errors="replace")):
        values += [f"target.{field or '*'}" for field in _TARGET_IN_JINJA.findall(tag)]
    return dict.fromkeys(values, Location("selectors.yml"))


class Placeholders:
    """The values that a parse in one context has no true value for."""

    def __init__(
        self, config: Configuration, target: ProfileTarget, variables_read: Collection[str] | None
    ) -> None:
        """`variables_read` is None where dbt does not report them."""
        self._config = config
        self._target = target
        self._variables_read = variables_read
        self._target_needs = [] if target.is_only_one else config.target_needs
        self._advice = {}
        for field, advice in target.placeholders.items():
            self._advice[f"target.{field}"] = advice
        for name in (*target.unset, *config.env_placeholders):
            self._advice[f"env.{name}"] = config.advice_for(name)
        for name, advice in config.var_placeholders.items():
            self._advice[f"var.{name}"] = advice

    def prove(self, influence: Influence) -> dict[str, str]:
        """Causes by the config keys that one reaches. Raises where one reaches the graph itself."""
        for value, at in influence.graph.items():
            if found := self._first(influence.traced({value: at})):
                raise self._refusal(*found, influence.shaped.get(value, at.file))
        for value, at in read_by_selectors(self._config).items():
            if self._target_needs and value.startswith("target.") and self._cause(value):
                raise NeedsValues("the target", self._target_needs, self._in_project(at))
        uncertain = {}
        for key, reads in influence.configs.items():
            if found := self._first(influence.traced(reads)):
                uncertain[key] = found[1]
        return uncertain

    def _first(self, reads: Reads) -> tuple[str, str, Location] | None:
        for value, at in reads.items():
            if cause := self._cause(value):
                return value, cause, at
        return None

    def _cause(self, value: str) -> str | None:
        kind, _, key = value.partition(".")
        if kind == "flags":
            is_off = key in SWITCHES and SWITCHES[key] not in self._config.context.options
            return None if is_off else f"{value.removesuffix('.*')}, {_DIFFERS}"
        if value == ARGUMENTS_OF_COMMAND:
            return f"{value}, {_DIFFERS}"
        for name, advice in self._advice.items():
            if may_be(value, [name]) and (value != ANY_VARIABLE or self._may_be_read(name)):
                shown = name if kind == "target" else name.partition(".")[2]
                return f"{shown}, which has no value here. {advice}"
        if kind == "target" and self._target.has_only_fields and key not in self._target.fields:
            return f"{value}, which has no value here. {self._target.placeholders['schema']}"
        return None

    def _may_be_read(self, variable: str) -> bool:
        return self._variables_read is None or variable.partition(".")[2] in self._variables_read

    def _refusal(self, value: str, cause: str, read_at: Location, file: str) -> SelectorsError:
        if self._target_needs and value.startswith("target."):
            return NeedsValues("the target", self._target_needs, self._in_project(read_at))
        message = f"the graph depends here on {cause}"
        at = self._in_project(read_at)
        if read_at.file != file:
            message, at = f"{message}\nIt is read at {at}.", self._in_project(Location(file))
        is_name = may_be(value, [f"target.{field}" for field in TARGET_NAMES])
        if is_name and TARGET_NAMES[0] in self._target.placeholders:
            return NeedsTarget(message, at)
        if value.startswith("target.") and self._target.is_stand_in:
            return NeedsProfile(message, at)
        return ProjectError(message, at)

    def _in_project(self, at: Location) -> Location:
        return Location(str(self._config.folder / at.file), at.line)
