"""Describes the functions and objects of the imported program."""

from __future__ import annotations

import inspect
import os
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from functools import cache
from pathlib import PurePath
from typing import Any

from .answer import LiveValue

MAX_DEPTH = 7
MAX_ITEMS = 500
_DBT_SETTINGS = ("project_dir", "profiles_dir", "profile", "target", "global_config_flags")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


@cache
def is_installed(file: str) -> bool:
    """Whether a file is part of Python or of an installed package."""
    parts = file.split(os.sep)
    if "site-packages" in parts or "dist-packages" in parts:
        return True
    return file.startswith((_STANDARD_LIBRARY, os.path.dirname(__file__) + os.sep, "<"))


def is_dagsters(code: Any) -> bool:
    """Whether a function or class is of Dagster itself, whose behaviour is known."""
    module = getattr(code, "__module__", None) or ""
    return module.partition(".")[0] in ("dagster", "dagster_dbt")


def described(value: Any, depth: int = 0) -> LiveValue:
    if depth > MAX_DEPTH:
        return LiveValue(is_past_limit=True)
    if type(value).__name__ in ("EnvVar", "IntEnvVar"):
        return variable(value.env_var_name)
    if isinstance(value, Enum):
        return LiveValue()
    if value is None or type(value) in (str, int, float, bool):
        return LiveValue("data", value)
    if isinstance(value, PurePath):
        return LiveValue("data", str(value))
    if type(value) in (list, tuple):  # Dagster's records are tuples too
        return _container("list", dict(enumerate(value)), depth)
    if isinstance(value, Mapping):
        has_text_keys = all(isinstance(key, str) for key in value)
        return _container("dict", value, depth) if has_text_keys else LiveValue()
    if inspect.isfunction(value):
        return _function(value, depth)
    if is_dbt_resource(value):
        return _dbt_resource(value, depth)
    attributes = getattr(value, "__dict__", None)
    if not isinstance(attributes, dict) or inspect.isclass(value):
        return LiveValue()
    return object_of(type(value), _container("dict", attributes, depth).parts)


def variable(name: str) -> LiveValue:
    if name in os.environ:
        return LiveValue("data", os.environ[name])
    return LiveValue("variable", name)


def object_of(kind: type, attributes: dict[str, LiveValue]) -> LiveValue:
    """An object of one of the user's classes. That of a library is unknown."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if not file or is_installed(file):
        return LiveValue()
    return LiveValue("object", kind.__qualname__, attributes, file)


def is_dbt_resource(value: Any) -> bool:
    return any(kind.__name__ == "DbtCliResource" for kind in type(value).__mro__)


def dbt_settings(source: Any, depth: int = 0) -> LiveValue:
    """Of a DbtCliResource, or of the DbtProject from which a component makes one."""
    settings = {}
    for name in _DBT_SETTINGS:
        settings[name] = described(getattr(source, name, None), depth + 1)
    return LiveValue("dbt", parts=settings)


def _dbt_resource(resource: Any, depth: int) -> LiveValue:
    if not is_dagsters(type(resource).cli):  # a subclass may change the command
        return LiveValue()
    return dbt_settings(resource, depth)


def _container(kind: Any, items: Mapping[Any, Any], depth: int) -> LiveValue:
    if len(items) > MAX_ITEMS:
        return LiveValue(is_past_limit=True)
    parts = {}
    for key, item in items.items():
        parts[str(key)] = described(item, depth + 1)
    return LiveValue(kind, parts=parts)


def _function(function: Any, depth: int) -> LiveValue:
    """A library's wrapper is taken to call what it wraps. The user's own is read."""
    while is_installed(function.__code__.co_filename):
        if not inspect.isfunction(getattr(function, "__wrapped__", None)):
            break
        function = function.__wrapped__
    code = function.__code__
    parts = {}
    for name, value in closure_of(function).items():
        parts[name] = LiveValue() if value is function else described(value, depth + 1)
    if is_installed(code.co_filename):
        return LiveValue("function", function.__name__, parts)
    return LiveValue("function", function.__name__, parts, code.co_filename, code.co_firstlineno)


def closure_of(function: Any) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable was never set
            values[name] = cell.cell_contents
    return values
