"""Functions that cannot lead to dbt. They only give a value, which is worth few steps."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.python.evaluator import functions
from pytest_selectors.jobs.python.evaluator.late_changes import containers_in
from pytest_selectors.jobs.python.evaluator.traits import effects_of
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Cell,
    Function,
    Mutable,
    Value,
    alternatives,
)
from pytest_selectors.jobs.python.relevance import Trait

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator

_STEPS_FOR_A_VALUE = 400  # in a function that cannot lead to dbt
_SHARE_OF_CALLER = 2  # such a function pays for one in so many steps of those that it calls
_MAX_TRIES = 2  # after which one that has never ended in time is not tried again
_ACTING = Trait.CHANGES | Trait.SHARES | Trait.SKIP


class _NotWorthIt(Exception):
    """A function has used up its steps."""


class BriefCalls:
    """Counts the steps of such a function, and takes it as unknown once they are used up."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.dropped: ast.AST | None = None  # the last expression whose value nothing takes
        self._evaluator = evaluator
        self._left: int | None = None
        self._cost_of_work = 0
        self._is_wanted = True  # the result of the outermost one
        self._unfinished: list[Function] = []  # those whose late changes are being read

    def spend(self) -> bool:
        """Whether the step in hand is in such a function."""
        if self._left is None:
            return False
        self._left -= 1
        if self._left < 0:
            raise _NotWorthIt
        return True

    def does_work(self) -> None:
        """Notes code that deals with the world, whose result is unlikely to be known."""
        if self._left is not None:
            self._left -= self._cost_of_work

    def call(self, function: Function, arguments: CallArguments) -> Value:
        evaluator, state = self._evaluator, self._evaluator.state
        if not evaluator.running or evaluator.is_building or evaluator.traits.may_call(function):
            return functions.call(evaluator, function, arguments)
        traits = evaluator.traits.of(function, *arguments.values())
        returns = effects_of(function.node).returns
        is_wanted = returns and state.node is not self.dropped
        if traits.may_call or traits & (Trait.SKIP | Trait.PUSHES):
            return functions.call(evaluator, function, arguments)
        if not is_wanted and not traits & _ACTING:
            result = state.computed()
            return result if returns else None
        if not self._is_wanted:  # so it spends the steps of its caller
            return functions.call(evaluator, function, arguments)
        given = [one for value in arguments.values() for one in alternatives(value)]
        if evaluator.too_long[function.node] < _MAX_TRIES:
            has_effects = Trait.CHANGES in traits or bool(containers_in(given))
            result = self._try(function, arguments, is_wanted, has_effects)
            if result is not UNSET:
                evaluator.too_long[function.node] -= _MAX_TRIES
                return result
            evaluator.too_long[function.node] += 1
        return self._stand_in(function, given)

    def _try(
        self, function: Function, arguments: CallArguments, is_wanted: bool, has_effects: bool
    ) -> Value:
        """Its result. UNSET if it uses up its steps, and what it has changed is then unknown."""
        evaluator = self._evaluator
        outer = self._left, self._cost_of_work, self._is_wanted
        steps = evaluator.steps
        self._left, self._is_wanted = _STEPS_FOR_A_VALUE, is_wanted or function.name == "__init__"
        self._cost_of_work = _STEPS_FOR_A_VALUE // (20 if has_effects else 3)
        with evaluator.state.ways.watching() as changes:
            try:
                return functions.call(evaluator, function, arguments)
            except (_NotWorthIt, SelectorsError):  # which is past another limit
                pass
            finally:
                self._left, self._cost_of_work, self._is_wanted = outer
                if self._left is not None:  # its caller may do without this one value
                    self._left -= (evaluator.steps - steps) // _SHARE_OF_CALLER
        self._make_unknown(function, list(changes.earlier))
        return UNSET

    def _stand_in(self, function: Function, given: list[Value]) -> Value:
        """Makes unknown its result, and all that it may change."""
        evaluator = self._evaluator
        evaluator.forget(*containers_in(given))
        if evaluator.traits.of(function, *given) & _ACTING and function not in self._unfinished:
            self._allow_for_the_rest(function, given)
        return evaluator.state.computed(*given)

    def _allow_for_the_rest(self, function: Function, given: list[Value]) -> None:
        state = self._evaluator.state
        before = self._left, state.at, state.node
        self._left = None
        self._unfinished.append(function)
        try:
            self._make_unknown(function, self._evaluator.late_changes.allow_for(function, given))
        finally:
            self._unfinished.pop()
            self._left, state.at, state.node = before

    def _make_unknown(self, function: Function, cells: list[Cell]) -> None:
        state = self._evaluator.state
        for cell in cells:
            value = state.unknown(cell.name or f"after.{function.name}()", cell.value)
            state.ways.write(cell, state.data(value) if isinstance(cell, Mutable) else value)
