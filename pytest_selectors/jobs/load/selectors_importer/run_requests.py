"""Reads what the function of a schedule or a sensor asks for, without calling it."""

from __future__ import annotations

import ast
import inspect
import textwrap
from dataclasses import dataclass
from typing import Any

from .answer import LiveValue
from .values import closure_of, described

_STRAIGHT = (ast.Assign, ast.AnnAssign, ast.Expr, ast.Import, ast.ImportFrom, ast.Return)
# With any other argument, such as `asset_selection`, a run may take only a part of the job.
_WHOLE_JOB = ("run_key", "run_config", "tags", "partition_key")
_REQUESTS = ("RunRequest", "run_request_for_partition")
_HOLD_NO_CONFIG = (*_REQUESTS, "SkipReason", "SensorResult")
_CHANGING = "update pop clear setdefault append extend insert remove".split()
NO_CONFIG = LiveValue("dict")


@dataclass
class RunRequests:
    """The run configs that a function may ask for."""

    configs: list[LiveValue]
    is_sure: bool  # each call of it asks for the whole job, with the one config


def run_config(config: Any) -> LiveValue:
    """Of a dict or a RunConfig that is at hand."""
    if config is None:
        return NO_CONFIG
    return described(config.to_config_dict() if hasattr(config, "to_config_dict") else config)


def requests_of(function: Any) -> RunRequests:
    """A schedule's function may return the run config alone, as may a `run_config_fn`."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
    except (AttributeError, OSError, SyntaxError, TypeError):
        return RunRequests([LiveValue()], is_sure=False)
    if not isinstance(tree, ast.FunctionDef):
        return RunRequests([LiveValue()], is_sure=False)
    source = _FunctionSource(tree, function)
    configs = []
    is_whole_job = True
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and _called(node) in _REQUESTS:
            configs.append(source.requested_config(node))
            is_whole_job &= all(keyword.arg in _WHOLE_JOB for keyword in node.keywords)
    results = source.results()
    for result in results:
        is_list = isinstance(result, ast.List | ast.ListComp | ast.Name)
        if _called(result) not in _HOLD_NO_CONFIG and not (is_list and configs):
            configs.append(source.config(result))
    is_sure = is_whole_job and len(results) == len(configs) == 1
    if is_sure:
        is_straight = all(isinstance(statement, _STRAIGHT) for statement in tree.body)
        is_config = isinstance(results[0], ast.Dict) or configs[0].kind == "dict"
        is_request = _called(results[0]) in _REQUESTS
        is_sure = is_straight and (is_request or (is_config and not source.has_requests))
    return RunRequests(configs or [LiveValue()], is_sure)


class _FunctionSource:
    """A function's text, with the values of the names around it."""

    def __init__(self, tree: ast.FunctionDef, function: Any) -> None:
        self._tree = tree
        self._outer = function.__globals__ | closure_of(function)
        self._local_names = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
        for node in ast.walk(tree):
            is_assigned = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
            if is_assigned or _called(node) in _CHANGING:
                self._local_names.add(_base_name(node))  # so its value at the import is not used
        self.has_requests = any(_called(node) in _REQUESTS for node in ast.walk(tree))

    def results(self) -> list[ast.expr]:
        """All that it returns or yields, but None."""
        found = []
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) and node.value:
                value = self._assigned(node.value)
                if not (isinstance(value, ast.Constant) and value.value is None):
                    found.append(value)
        return found

    def requested_config(self, request: ast.Call) -> LiveValue:
        if len(request.args) > 1:
            return self.config(request.args[1])
        for keyword in request.keywords:
            if keyword.arg is None:
                return LiveValue()
            if keyword.arg == "run_config":
                return self.config(keyword.value)
        return NO_CONFIG

    def config(self, node: ast.expr) -> LiveValue:
        node = self._assigned(node)
        if isinstance(node, ast.Name) and node.id not in self._local_names:
            return run_config(self._outer.get(node.id, ...))
        if _called(node) != "RunConfig":
            return self._value(node) if isinstance(node, ast.Dict) else LiveValue()
        config = self._keywords(node)
        for section in config.parts.values():
            for name, settings in section.parts.items():
                if "config" not in settings.parts:
                    section.parts[name] = LiveValue("dict", parts={"config": settings})
        return config

    def _value(self, node: ast.expr) -> LiveValue:
        node = self._assigned(node)
        if isinstance(node, ast.Constant):
            return described(node.value)
        if isinstance(node, ast.Name) and node.id not in self._local_names:
            return described(self._outer.get(node.id, ...))
        parts = {}
        if isinstance(node, ast.List | ast.Tuple):
            for index, item in enumerate(node.elts):
                if isinstance(item, ast.Starred):
                    return LiveValue()
                parts[str(index)] = self._value(item)
            return LiveValue("list", parts=parts)
        if isinstance(node, ast.Dict):
            for key, item in zip(node.keys, node.values, strict=True):
                name = self._value(key) if key else LiveValue()
                if name.kind != "data":
                    return LiveValue()
                parts[str(name.data)] = self._value(item)
            return LiveValue("dict", parts=parts)
        # A Config or a resource is made of its keywords.
        if hasattr(self._outer.get(_called(node)), "to_config_schema"):
            return self._keywords(node)
        return LiveValue()

    def _keywords(self, call: ast.expr) -> LiveValue:
        assert isinstance(call, ast.Call)
        parts = {}
        for keyword in call.keywords:
            if keyword.arg is None:
                return LiveValue()
            parts[keyword.arg] = self._value(keyword.value)
        return LiveValue() if call.args else LiveValue("dict", parts=parts)

    def _assigned(self, node: ast.expr) -> ast.expr:
        """The value of a local name that is set once and used once, so that nothing changes it."""
        if not isinstance(node, ast.Name):
            return node
        uses = [one for one in ast.walk(self._tree) if getattr(one, "id", "") == node.id]
        for statement in self._tree.body:
            is_plain = isinstance(statement, ast.Assign) and len(uses) == 2
            if is_plain and isinstance(statement, ast.Assign) and statement.targets[0] in uses:
                return statement.value
        return node


def _base_name(node: ast.AST) -> str:
    """The first name of an expression such as `config["ops"].update()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", "")


def _called(node: ast.AST) -> str:
    """The last name of what a call calls."""
    if not isinstance(node, ast.Call):
        return ""
    return getattr(node.func, "id", "") or getattr(node.func, "attr", "")
