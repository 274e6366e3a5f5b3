"""Airflow's templates, rendered by real Jinja.

A value that is not plain and known goes in as a Live, and the evaluator does whatever the template
does with it. Where a test is undecided, the template is rendered once for each answer.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partialmethod
from typing import Any

from jinja2 import Template, TemplateSyntaxError, Undefined, nodes, pass_context
from jinja2.runtime import Context
from jinja2.visitor import NodeTransformer

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import templates
from pytest_selectors.jobs.python.evaluator import operations
from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
    CallArguments,
    Either,
    Entries,
    OpenTest,
    Several,
    Unknown,
    Value,
    either,
)
from pytest_selectors.jobs.python.evaluator.ways import MAX_CASES
from pytest_selectors.jobs.python.evaluator.wording import name_of
from pytest_selectors.model.placeholder import placeholders

_TAG = re.compile(r"(?s)\{\{.*?\}\}|\{%.*%\}")
_AS_METHODS = {"lower": "lower", "upper": "upper", "trim": "strip", "replace": "replace"}


def rendered(
    evaluator: Evaluator, source: str, context: Mapping[str, Value], is_native: bool
) -> Value:
    """The text, or an Either of texts. What cannot be rendered is a placeholder."""
    state = evaluator.state
    if not re.search(r"\{[{%#]", source):
        return source
    count = 0

    def explore(script: list[bool]) -> Value:
        nonlocal count
        count += 1
        if count > 2 * MAX_CASES:
            raise SelectorsError("too many conditions", state.at)
        template, names = _compiled(str(source))
        run = TemplateRun(evaluator, script)
        values = {"_run": run} | {name: run.variable(name, context) for name in names}
        text = templates.render(template, values, state.at)
        if len(run.answers) == len(script):
            with suppress(ValueError, SyntaxError):
                return state.boxed(ast.literal_eval(text)) if is_native else text
            return text
        test = list(run.answers)[len(script)]
        return either(test, explore([*script, True]), explore([*script, False]))

    node = state.node
    try:
        return explore([])
    except (SelectorsError, TemplateSyntaxError):
        return _TAG.sub(lambda tag: state.text(state.unknown(_key_for(tag[0]))), source)
    finally:
        state.node = node


def _key_for(tag: str) -> str:
    name = re.search(r"(?!if\b|for\b|set\b)\b[A-Za-z_][\w.]*", tag)
    return name[0] if name else "template"


class TemplateRun:
    """One rendering. `script` has the answers to its first tests, and the others are true."""

    def __init__(self, evaluator: Evaluator, script: Sequence[bool]) -> None:
        self.evaluator = evaluator
        self.state = evaluator.state
        self.answers: dict[OpenTest, bool] = {}
        self._script = script

    def variable(self, name: str, context: Mapping[str, Value]) -> object:
        return self.lifted(context[name] if name in context else self.state.unknown(name), name)

    def decided(self, value: Value) -> Value:
        value = self.state.ways.narrowed(value)
        while isinstance(value, Either):
            count = len(self.answers)
            answer = self._script[count] if count < len(self._script) else True
            value = value.yes if self.answers.setdefault(value.test, answer) else value.no
            value = self.state.ways.narrowed(value)
        return value

    def lifted(self, value: Value, name: str) -> object:
        """A value of the evaluator's, as Jinja is given it."""
        value = self.decided(value)
        if value is ABSENT or value is None or isinstance(value, int | float):
            return value
        if isinstance(value, str) and not placeholders(value):
            return str(value)
        if self.state.is_known(value):
            return self.state.plain(value)
        return Live(self, value, name)

    def lowered(self, given: object) -> Value:
        """One of Jinja's values, as the evaluator is given it."""
        if isinstance(given, Live):
            return given.value
        if isinstance(given, list | tuple):
            return self.state.box(tuple(map(self.lowered, given)))
        if isinstance(given, dict):
            return self.state.box(
                Entries({self.lowered(k): self.lowered(v) for k, v in given.items()})
            )
        return self.state.boxed(given)

    def ask(self, name: str, compute: Callable[[], Value]) -> object:
        """`name` is what conditions and keys call the result."""
        self.state.node = ast.Name(name)
        with self.state.ways.assuming(self.answers):
            return self.lifted(compute(), name)

    def call(
        self, callee: Value, name: str, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> object:
        keywords = {key: self.lowered(value) for key, value in kwargs.items()}
        given = CallArguments(list(map(self.lowered, args)), keywords)
        return self.ask(
            f"{name}({','.join(map(_named, args))})", lambda: self.evaluator.call(callee, given)
        )


class Live:
    """A value in a template that is not plain data, or is not wholly known."""

    def __init__(self, run: TemplateRun, value: Value, name: str) -> None:
        self.run, self.value, self.name = run, value, name

    def __str__(self) -> str:
        with self.run.state.ways.assuming(self.run.answers):
            return self.run.state.text(self.value)

    __repr__ = __str__

    def __bool__(self) -> bool:
        return bool(self.run.ask(self.name, lambda: self.run.state.truth(self.value)))

    def __iter__(self) -> Iterator[object]:
        content = self.run.decided(getattr(self.value, "value", self.value))
        for slot in map(self.run.decided, self.run.state.slots(content)):
            if isinstance(slot, Several):
                raise TypeError("a loop of unknown length")
            if slot is not ABSENT:
                yield self.run.lifted(slot, self.name)

    def __contains__(self, part: object) -> bool:
        return bool(self._compare(ast.In, "in", self, subject=part))

    def _compare(self, kind: type, sign: str, other: object, subject: object = ABSENT) -> Any:
        run, left = self.run, self if subject is ABSENT else subject
        sides = run.lowered(left), run.lowered(other)
        name = f"{_named(left)} {sign} {_named(other)}"
        return run.ask(name, lambda: operations.compare(run.state, kind, *sides))

    __eq__ = partialmethod(_compare, ast.Eq, "==")
    __lt__ = partialmethod(_compare, ast.Lt, "<")
    __le__ = partialmethod(_compare, ast.LtE, "<=")
    __gt__ = partialmethod(_compare, ast.Gt, ">")
    __ge__ = partialmethod(_compare, ast.GtE, ">=")

    def part(self, key: object) -> object:
        """Jinja's `a.b` and `a["b"]`, each of which falls back on the other."""
        run, state = self.run, self.run.state
        content, index = state.data(self.value), run.lowered(key)
        name = f"{self.name}.{key if isinstance(key, str | int) else _named(key)}"
        is_method = key in ("get", "items", "keys", "values") if isinstance(key, str) else False
        if isinstance(key, str) and (is_method or not isinstance(content, Entries)):
            return run.ask(name, lambda: run.evaluator.attribute(self.value, key))
        found = run.ask(name, lambda: operations.item(state, self.value, index, ABSENT))
        return _JINJA.undefined(name=name) if found is ABSENT else found


def _named(value: object) -> str:
    if isinstance(value, Live):
        return value.name
    return name_of(ast.Constant(value)) if isinstance(value, str | int | None) else "..."


def _live_in(*values: object) -> Live | None:
    for value in values:
        if isinstance(value, dict):
            value = [*value.values()]
        found = _live_in(*value) if isinstance(value, list | tuple) else value
        if isinstance(found, Live):
            return found
    return None


class _AirflowJinja(templates.JobJinja):
    """Hands the evaluator each operation that a Live takes part in."""

    intercepted_binops = frozenset(["+", "-", "*", "/", "//", "%", "**"])

    def getattr(self, obj: Any, attribute: str) -> Any:
        return obj.part(attribute) if isinstance(obj, Live) else super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        live = _live_in(argument)
        if live and not isinstance(obj, Live):
            obj = Live(live.run, live.run.lowered(obj), "...")
        return obj.part(argument) if isinstance(obj, Live) else super().getitem(obj, argument)

    def call(__self, __context: Context, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        run: TemplateRun = __context["_run"]
        run.evaluator.step()
        given = {key: value for key, value in kwargs.items() if not key.startswith("_")}
        if isinstance(__obj, Live):
            return run.call(__obj.value, __obj.name, args, given)
        owner = getattr(__obj, "__self__", None)
        if isinstance(owner, str | list | dict) and _live_in(args, given):
            method = run.evaluator.attribute(run.lowered(owner), __obj.__name__)
            return run.call(method, __obj.__name__, args, given)
        return super().call(__context, __obj, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        run: TemplateRun = context["_run"]
        kind = type(ast.parse(f"a {operator} b", mode="eval").body.op)  # type: ignore[attr-defined]
        sides = run.lowered(left), run.lowered(right)
        name = f"{_named(left)} {operator} {_named(right)}"
        return run.ask(name, lambda: operations.binary(run.state, kind, *sides))


@pass_context
def _filter(context: Context, value: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    run: TemplateRun = context["_run"]
    state = run.state
    is_plain = not _live_in(value, args, kwargs) or name in ("default", "d", "safe")
    if is_plain and name in _JINJA.filters and name not in ("random", "safe"):
        return _JINJA.call_filter(name, value, args, kwargs, context)
    if name in ("string", "safe", "_text"):
        return value if name == "safe" else run.lifted(str(value), _named(value))
    if name == "join" and not kwargs:
        return run.call(run.evaluator.attribute(str(*args[:1]), "join"), "join", [value], {})
    if name in _AS_METHODS:
        return run.call(run.evaluator.attribute(str(value), _AS_METHODS[name]), name, args, kwargs)
    lowered = run.lowered(value)
    compute = state.json if name == "tojson" else state.derived
    return run.ask(f"{_named(value)}|{name}", lambda: compute(lowered))


@pass_context
def _test(context: Context, value: Any, name: str, *args: Any) -> Any:
    if not _live_in(value, args):
        return _JINJA.call_test(name, value, args, context=context)
    run: TemplateRun = context["_run"]
    if name == "none":
        return value == None  # noqa: E711
    if name in ("defined", "undefined") and not isinstance(getattr(value, "value", None), Unknown):
        return isinstance(value, Undefined) == (name == "undefined")
    return run.ask(
        f"{_named(value)} is {name}", lambda: run.state.undecided(None, run.lowered(value))
    )


class _Routed(NodeTransformer):
    """Sends each filter and test through one function, and marks text that is put together."""

    def visit_Filter(self, node: nodes.Filter | nodes.Test) -> nodes.Node:
        self.generic_visit(node)
        node.args, node.name = [nodes.Const(node.name), *node.args], "_routed"
        return node

    visit_Test = visit_Filter

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return nodes.Filter(node, "_routed", [nodes.Const("_text")], [], None, None)


_JINJA = _AirflowJinja()
_JINJA.filters["_routed"], _JINJA.tests["_routed"] = _filter, _test


@lru_cache(maxsize=1024)
def _compiled(source: str) -> tuple[Template, list[str]]:
    tree = _Routed().visit(templates.parse(source, Location("")))
    tree.set_environment(_JINJA).set_lineno(1)
    names = {node.name for node in tree.find_all(nodes.Name) if node.ctx == "load"}
    stored = {node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"}
    return _JINJA.from_string(tree), sorted(names - stored - {*_JINJA.globals, "loop"})
