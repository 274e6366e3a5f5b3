"""Prefect's tasks and futures, and the order in which a flow runs them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from pytest_selectors.jobs.python.evaluator import functions, loops
from pytest_selectors.jobs.python.evaluator.syntax import nodes_in
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Either,
    External,
    Instance,
    Modelled,
    Mutable,
    Several,
    Value,
    flattened,
    function_in,
    is_callable,
    last_name,
    parts_of,
    reachable,
)
from pytest_selectors.jobs.python.libraries.base import RecordingLibrary, decorator, name_of
from pytest_selectors.jobs.python.options import label
from pytest_selectors.jobs.python.recorder import Recorder, Turn

HOOKS = (
    "on_running on_completion on_failure on_cancellation on_crashed on_commit on_rollback".split()
)
_SURE_HOOKS = ("on_running", "on_completion")
_OF_THE_ENGINE = ("wait_for", "return_state", "upstream_tasks", "task_args")
# With any other policy, a result from an earlier run can stand in for the task.
_FOR_ONE_RUN = ("NO_CACHE", "NONE", "DEFAULT", "RUN_ID")
_WAITS = ("result", "aresult", "wait")


@dataclass
class TaskRun:
    """The runs behind one future, each a step of the flow."""

    steps: list[str]
    earlier: frozenset[str]  # the steps that they wait for
    result: Value = None
    is_lost: bool = False  # code that is not followed may wait for it


class PrefectTasks(RecordingLibrary):
    """A task that is called ends before the flow goes on. One that is submitted need not."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self.is_building = False  # a Prefect 1 flow, whose tasks do not run yet
        self.is_sequential = False  # the flow's task runner takes one task at a time
        self._runs: dict[Instance, TaskRun] = {}

    def call(self, name: str, given: CallArguments) -> Value:
        if not name.startswith("prefect."):
            return UNSET
        short = last_name(name)
        if short in ("task", "materialize"):
            return decorator(self._task, given)
        if short == "FunctionTask":
            return self._task(given.get(0, "fn"), CallArguments([], given.keywords))
        if short == "unmapped":
            return Instance(name, self.state.ways.birth(), given)
        if short in ("allow_failure", "quote"):
            return given.get(0)
        if name == "prefect.futures.wait" and len(given.values()) == 1:
            self._wait_for(given.values())
            return self.state.result()
        return UNSET

    def attribute(self, instance: Instance, name: str) -> Value:
        if instance not in self._runs or name not in _WAITS:
            return UNSET

        def wait(given: CallArguments) -> Value:
            if given.get(0, "timeout") is None:
                self._wait_for(instance)
            else:
                self._runs[instance].is_lost = True
            return None if name == "wait" else self._runs[instance].result

        return Modelled(wait)

    def handed(self, name: str, given: CallArguments) -> None:
        if not self._runs:
            return
        lost = self._futures_in(tuple(reachable(given.values())))
        for future in self._runs if last_name(name) in _WAITS else lost:
            self._runs[future].is_lost = True

    def run(self, function: Value, options: CallArguments, given: CallArguments) -> Value:
        """Calls a task or a subflow."""
        waits = self._is_awaited(function)
        with ExitStack() as stack:
            if not waits:
                stack.enter_context(self.evaluator.out_of_turn())
            self._wait_for(given.values())
            with self.step([name_of(function), label(self.state, options.keywords.get("name"))]):
                result = self._body(function, options, given)
        return self.state.result() if "return_state" in given.keywords else result

    @contextmanager
    def step(
        self, names: list[str], waits: bool = True, earlier: frozenset[str] = frozenset()
    ) -> Iterator[str]:
        """For code that is one step of the flow in hand."""
        recorder, turn = self.recorder, self.recorder.turn
        watched = [name for run in self._runs.values() if not run.is_lost for name in run.steps]
        is_ordered = self.evaluator.is_in_turn and set(turn.under_way) <= set(watched)
        after = frozenset(turn.ended) | earlier if is_ordered else None
        step = replace(recorder.next_step(waits), after=after)
        steps = (*turn.steps, *filter(None, names))
        recorder.turn = Turn(turn.job, turn.schedule, steps, (*turn.position, step))
        try:
            yield step.name
        finally:
            recorder.turn = turn

    def with_hooks(self, options: CallArguments, body: Callable[[], Value]) -> Value:
        self._call_hooks(options, HOOKS[:1])
        result = body()
        self._call_hooks(options, HOOKS[1:])
        return result

    def hook_decorators(self, options: CallArguments) -> dict[str, Value]:
        """As in `@nightly.on_failure`."""

        def add(name: str, given: CallArguments) -> Value:
            options.keywords[name] = (options.keywords.get(name), given.get(0))
            decorators[name].wraps = options.keywords[name]  # so that its owner may lead to dbt
            return given.get(0)

        decorators = {}
        for name in HOOKS:
            decorators[name] = Modelled(partial(add, name), wraps=options.keywords.get(name))
        return dict(decorators.items())

    def _call_hooks(self, options: CallArguments, names: list[str]) -> None:
        for name in names:
            given = options.keywords.get(name)
            sure = flattened(given, self._sure_parts) if name in _SURE_HOOKS else []
            for hook in filter(is_callable, reachable(given)):
                if self.evaluator.traits.may_call(hook):
                    is_sure = hook in sure
                    with self.perhaps("" if is_sure else f"the hook {name_of(hook)} is called"):
                        functions.call_blindly(self.evaluator, hook)

    @contextmanager
    def perhaps(self, words: str) -> Iterator[None]:
        """For code that runs only if this is so. With no words, it is sure to."""
        ways = self.state.ways
        with ways.assuming({ways.test(words): True} if words else {}):
            yield

    def _task(self, function: Value, options: CallArguments) -> Modelled:
        options = CallArguments([], dict(options.keywords), options.rest)

        def call(given: CallArguments) -> Value:
            return self.state.result() if self.is_building else self.run(function, options, given)

        def with_options(given: CallArguments) -> Value:
            return self._task(function, options.updated(given))

        attributes = {"fn": function, "run": function, **self.hook_decorators(options)}
        attributes["submit"] = Modelled(partial(self._submit, function, options))
        attributes["map"] = Modelled(partial(self._map, function, options))
        attributes["with_options"] = Modelled(with_options, wraps=function)
        return Modelled(call, attributes, function)

    def _body(self, function: Value, options: CallArguments, given: CallArguments) -> Value:
        keywords = {}
        for key, value in given.keywords.items():
            if key not in _OF_THE_ENGINE:
                keywords[key] = self._resolved(value)
        positional = [self._resolved(value) for value in given.positional]
        run = partial(self.evaluator.run, function, CallArguments(positional, keywords, given.rest))
        if not _may_be_cached(options):
            return self.with_hooks(options, run)
        test = self.state.ways.test(f"{name_of(function)} has no cached result")
        return self.state.ways.fork(test, partial(self.with_hooks, options, run), self.state.result)

    def _submit(self, function: Value, options: CallArguments, given: CallArguments) -> Value:
        future, run = self._future(given)
        run.result = self._start(run, function, options, given)
        return future

    def _start(
        self, run: TaskRun, function: Value, options: CallArguments, given: CallArguments
    ) -> Value:
        if self.is_building:
            return self.state.result()
        names = [name_of(function), label(self.state, options.keywords.get("name"))]
        with self.step(names, self.is_sequential, run.earlier) as step:
            run.steps.append(step)
            return self._body(function, options, given)

    def _map(self, function: Value, options: CallArguments, given: CallArguments) -> Value:
        """Lists go side by side, and other values go to every run."""
        state = self.state
        future, run = self._future(given)
        values: dict[int | str, Value] = dict(enumerate(given.positional))
        values.update(given.keywords.items())
        values = {key: self._resolved(value) for key, value in values.items()}

        def start(row: dict[int | str, Value]) -> Value:
            chosen = {key: _unwrapped(value) for key, value in values.items()} | row
            positional = [chosen.pop(index) for index in range(len(given.positional))]
            keywords = {str(key): value for key, value in chosen.items()}
            return self._start(
                run, function, options, CallArguments(positional, keywords, given.rest)
            )

        def read() -> Value:
            mapped = {}
            for key, value in values.items():
                is_fixed = key in _OF_THE_ENGINE or _unwrapped(value) is not value
                if not is_fixed and not isinstance(state.data(value), str | int | float | None):
                    mapped[key] = value
            lists = [state.items(value) for value in mapped.values()]
            if not any(isinstance(item, Several) for items in lists for item in items):
                rows = zip(*lists, strict=False) if lists else [()]
                return state.box(tuple(start(dict(zip(mapped, row, strict=True))) for row in rows))

            def one_pass(item: Value) -> Value:
                first, *others = mapped
                start({first: item} | {key: state.derived(mapped[key]) for key in others})
                return None

            loops.for_each(self.evaluator, next(iter(mapped.values())), one_pass)
            return state.result()

        run.result = state.ways.cases(tuple(values.values()), read, is_deep=False)
        return future

    def _future(self, given: CallArguments) -> tuple[Instance, TaskRun]:
        future = Instance("prefect.Future", self.state.ways.birth())
        self._runs[future] = TaskRun([], self._steps_behind(given.values()))
        return future, self._runs[future]

    def _resolved(self, value: Value) -> Value:
        """A task gets the result of a future, also of one inside a list."""
        if not self._futures_in(value):
            return value
        content = self.state.ways.narrowed(value)
        if isinstance(content, Instance) and content in self._runs:
            return self._runs[content].result
        if isinstance(content, tuple) or (isinstance(content, Mutable) and content.kind == "list"):
            return self.state.box(tuple(map(self._resolved, self.state.slots(content))))
        return value

    def _futures_in(self, value: Value) -> list[Instance]:
        found = flattened(value) if self._runs else []
        return [one for one in found if isinstance(one, Instance) and one in self._runs]

    def _steps_behind(self, value: Value) -> frozenset[str]:
        """A future that is only there on some ways is not sure to be waited for."""
        steps: set[str] = set()
        sure = flattened(value, self._sure_parts) if self._runs else []
        for future in self._futures_in(tuple(reachable(value))):
            run = self._runs[future]
            if future in sure:
                steps |= {*run.steps, *run.earlier}
            else:
                run.is_lost = True
        return frozenset(steps)

    def _sure_parts(self, value: Value) -> Iterable[Value]:
        if isinstance(value, Either):
            value = self.state.ways.narrowed(value)
            return () if isinstance(value, Either) else (value,)
        return parts_of(value)

    def _wait_for(self, value: Value) -> None:
        turn = self.recorder.turn
        for future in self._futures_in(value):
            if not self.state.ways.answers.items() <= future.born.answers.items():
                self._runs[future].is_lost = True  # only some of the ways on from here have waited
                return
        for name in self._steps_behind(value):
            if name in turn.under_way:
                turn.under_way.remove(name)
                turn.ended.append(name)

    def _is_awaited(self, function: Value) -> bool:
        """An async task that is not awaited where it is called, as in `gather`, has no order."""
        written = function_in(function)
        if not written or not isinstance(written.node, ast.AsyncFunctionDef):
            return True
        for caller in self.evaluator.running[-1:]:
            for node in nodes_in(caller.node):
                if isinstance(node, ast.Await) and node.value is self.state.node:
                    return True
        return False


def _unwrapped(value: Value) -> Value:
    is_wrapped = isinstance(value, Instance) and value.class_name == "unmapped"
    return value.arguments.get(0) if is_wrapped and isinstance(value, Instance) else value


def _may_be_cached(options: CallArguments) -> bool:
    policy = options.keywords.get("cache_policy")
    if options.keywords.get("refresh_cache") is True:
        return False
    if any(options.keywords.get(key) for key in ("cache_key_fn", "result_storage_key")):
        return True
    is_for_one_run = isinstance(policy, External) and last_name(policy.name) in _FOR_ONE_RUN
    return policy is not None and not is_for_one_run
