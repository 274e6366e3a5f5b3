"""Code that is not followed. It may change what it is given, and call it at any time."""

from __future__ import annotations

import builtins
import re
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from pytest_selectors.jobs.python.evaluator import functions, loops, methods, objects
from pytest_selectors.jobs.python.evaluator.state import PLAIN_LIBRARIES
from pytest_selectors.jobs.python.evaluator.values import (
    CallArguments,
    Cell,
    Deferred,
    Instance,
    Member,
    Modelled,
    Mutable,
    Namespace,
    Unknown,
    UserClass,
    Value,
    alternatives,
    function_in,
    is_callable,
    last_name,
    reachable,
)
from pytest_selectors.jobs.python.evaluator.wording import name_of
from pytest_selectors.jobs.python.relevance import Trait
from pytest_selectors.jobs.signs.prose import INERT

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator

# These only work on text, numbers and dates, so they change, call and keep nothing.
_ON_SCALARS = re.compile(
    r"(math|time|datetime|pendulum|hashlib|base64|urllib\.parse|textwrap|os)\..*"
    r"|id|hash|abs|round|float|format|hasattr|callable"
)
# These leave their arguments as they are, though what they give may be one of them.
_READERS = re.compile(
    r"(json|yaml|re|logging|urllib|requests|httpx|itertools|typing|pprint|jinja2|pandas|warnings"
    r"|concurrent|threading|asyncio)\..*|type|min|max|sum|sorted|getattr|iter|zip"
    r"|map|filter|vars|write|render|post|put|dump|dumps|submit|execute"
)
_NEVER_FAILS = re.compile(
    r"print|debug|info|warn(ing)?|error|exception|critical|log|getLogger|get_run_logger|time|now"
    r"|utcnow|today|sleep|monotonic|perf_counter|strftime|isoformat"
)
_CHANGES = re.compile(
    r"append|extend|insert|add|update|pop\w*|remove|clear|sort|reverse|set\w*|__\w+"
)
_COPIES = re.compile(
    r"len|str|repr|bool|int|dict|list|tuple|set|any|all|isinstance|enumerate|join|get|deepcopy"
)


@lru_cache(maxsize=4096)
def only_reads(name: str) -> bool:
    """Whether a function, by its name as it is written, leaves its arguments as they are."""
    short = last_name(name)
    if short == name and not hasattr(builtins, name):  # the repository's own may have any name
        return False
    is_plain = any(one.fullmatch(short) for one in (_COPIES, _NEVER_FAILS, INERT))
    is_plain |= any(one.fullmatch(name) for one in (_ON_SCALARS, _READERS))
    return is_plain or name.startswith("subprocess.")


def hand_over(evaluator: Evaluator, name: str, given: CallArguments) -> Value:
    """Calls a library's function, by its dotted name, or a method of what is not known."""
    state, short = evaluator.state, last_name(name)
    place = state.at, state.node
    if short in ("submit", "to_thread") and is_callable(given.get(0)):  # which run it once
        with evaluator.out_of_turn():
            inner = CallArguments(given.positional[1:], given.keywords, given.rest)
            return state.result(evaluator.run(given.get(0), inner))
    for library in evaluator.libraries:
        library.handed(name, given)
    if _NEVER_FAILS.fullmatch(short) or name.startswith("dagster"):  # whose jobs `load` finds
        return state.result()
    evaluator.brief.does_work()
    if _ON_SCALARS.fullmatch(name):
        return state.computed()
    sources = given.values()
    is_reader = _READERS.fullmatch(name) or name.startswith(PLAIN_LIBRARIES)
    if is_reader or INERT.fullmatch(short):
        _call_back(evaluator, short, reachable(given.values()))
    else:
        forget(evaluator, *sources)
        sources = _beyond_change(evaluator, reachable(sources))
    state.at, state.node = place
    return state.computed(*sources)


def call_unknown(evaluator: Evaluator, callee: Value, given: CallArguments) -> Value:
    state = evaluator.state
    if not isinstance(callee, Member):
        _call_back(evaluator, name_of(state.node), reachable(callee))
        return hand_over(evaluator, getattr(callee, "key", "a function"), given)
    owner, name = callee.owner, callee.name
    if isinstance(owner, Unknown):
        _call_own_methods(evaluator, owner, name, given)
        if name == "get" and given.positional:
            return methods.call(state, owner, name, given)
        if name in (*methods.TEXT_METHODS, "items", "keys", "values", "copy"):
            return Unknown(owner.key, owner.is_computed, (owner,))
        owner.tests.clear()
        if name in ("append", "extend", "insert", "add", "update") and _is_our_container(owner):
            store_in(evaluator, owner, *given.values())
            return state.computed()
    if _CHANGES.fullmatch(name) and isinstance(owner, Unknown):
        forget(evaluator, owner)
    else:
        _call_back(evaluator, name, reachable(callee))
    result = hand_over(evaluator, name, given)
    if isinstance(result, Unknown):
        result.may_be(callee)
    return result


def _call_own_methods(
    evaluator: Evaluator, owner: Unknown, name: str, given: CallArguments
) -> None:
    """Of each of the repository's objects that `owner` may be."""
    ways = evaluator.state.ways
    for one in reachable(owner):
        if isinstance(one, Instance) and one.of and one.of.defines(name) and not one.is_task:
            with ways.assuming({ways.test(f"{owner.key} is a {one.of.name}", [owner.key]): True}):
                evaluator.run(evaluator.attribute(one, name), given)


def forget(evaluator: Evaluator, *values: Value) -> None:
    """For code that may change all that it can reach through these values, and call it."""
    if not values:
        return
    found = reachable(values)
    _make_unknown(evaluator, found)
    _call_back(evaluator, name_of(evaluator.state.node), found)


def store_in(evaluator: Evaluator, owner: Value, *items: Value) -> None:
    """Only a library's container may call what it is given. One of ours only keeps it."""
    if isinstance(owner, Unknown) and _is_our_container(owner):
        owner.may_be(*items)
        _make_unknown(evaluator, reachable(owner))
    else:
        forget(evaluator, owner, *items)


def _is_our_container(value: Unknown) -> bool:
    return any(isinstance(source, Mutable) for source in value.sources)


def _make_unknown(evaluator: Evaluator, found: list[Value]) -> None:
    state = evaluator.state
    cells: list[Cell] = []
    for value in found:
        if isinstance(value, Modelled):
            value = next(iter(value.bound), None)
        if isinstance(value, Unknown):
            value.tests.clear()
        elif isinstance(value, Mutable) and value.kind != "iterator":
            cells.append(value)
        elif isinstance(value, Namespace):
            cells += _variables_of(value)
        elif isinstance(value, Instance) and not value.is_task and value.kind != "enum":
            cells += own_cells(value).values()
    name = name_of(state.node)
    anything = Unknown(name, sources=_beyond_change(evaluator, found))
    cells = [cell for cell in cells if not isinstance(state.ways.narrowed(cell.value), Unknown)]
    for index, cell in enumerate(cells):
        key = cell.name or f"after.{name}" + (f".{index}" if index else "")
        content = state.unknown(key, anything)
        content = state.data(content) if isinstance(cell, Mutable) else content
        # One that is unknown on some ways already is made so on all, or its ways would pile up.
        is_open = any(isinstance(one, Unknown) for one in alternatives(cell.value))
        state.ways.write(cell, content, on_all_ways=is_open and isinstance(content, Unknown))


def own_cells(instance: Instance) -> dict[str, Cell]:
    """Its attributes, with a place of its own for each that it has so far taken from its class."""
    for one in instance.of.lineage() if instance.of else ():
        for cell in _variables_of(one.scope) if isinstance(one, UserClass) else ():
            if cell.name not in instance.cells:
                instance.define(cell.name, cell.value)
    return instance.cells


def _beyond_change(evaluator: Evaluator, values: list[Value]) -> tuple[Value, ...]:
    """Among values whose data has been made unknown, the code, the tasks and what may run dbt."""
    found: list[Value] = []
    for one in values:
        if isinstance(one, Instance):
            if one.is_task or (one.of and evaluator.traits.class_may_call(one.of)):
                found.append(one)
        elif is_callable(one):
            found.append(one)
    return tuple(found)


def _variables_of(scope: Namespace) -> list[Cell]:
    """Those that hold data, and not code or modules."""
    found = []
    for name, cell in scope.cells.items():
        is_data = isinstance(cell.value, str | int | tuple | Mutable | None) or hasattr(
            cell.value, "test"
        )
        if is_data and not name.startswith("__"):
            found.append(cell)
    return found


def _call_back(evaluator: Evaluator, name: str, values: list[Value]) -> None:
    """Each function among the values may be called now, any number of times, and later too."""
    if evaluator.modules.loading:
        return
    for value in values:
        if isinstance(value, Instance | UserClass) and not getattr(value, "is_task", False):
            evaluator.escape(value)
        elif isinstance(value, Deferred) and value.kind != "generator":
            _perhaps(evaluator, name, Modelled(partial(_start, evaluator, value)))
        elif is_callable(value) and function_in(value) not in evaluator.running:
            matters = evaluator.traits.may_call(value)
            if matters or evaluator.traits.of(value) & (Trait.CHANGES | Trait.SHARES):
                _perhaps(evaluator, name, value)
            if matters:
                evaluator.escaped.append(partial(_perhaps, evaluator, name, value))


def _start(evaluator: Evaluator, deferred: Deferred, _: CallArguments) -> Value:
    return functions.finished(evaluator, deferred)


def _perhaps(evaluator: Evaluator, name: str, callee: Value) -> None:
    def one_pass() -> Value:
        with evaluator.out_of_turn():
            functions.call_blindly(evaluator, callee)
        return None

    function = function_in(callee)
    words = f"{name} calls {function.name if function else 'what it is given'}"
    loops.repeated(evaluator.state, words, "", one_pass)


def call_unused_methods(
    evaluator: Evaluator, owner: Instance | UserClass, only_special: bool
) -> None:
    """Those that lead to dbt, of an object that a library or one of Python's protocols may use."""
    defined = owner.of if isinstance(owner, Instance) else owner
    for one in defined.lineage() if defined else ():
        for name, cell in list(one.scope.cells.items()) if isinstance(one, UserClass) else ():
            function = function_in(cell.value)
            if not function or evaluator.entered[function.node] or name == "__init__":
                continue
            if (name.startswith("__") or not only_special) and evaluator.traits.may_call(function):
                _perhaps(evaluator, "other code", objects.attribute(evaluator, owner, name))
