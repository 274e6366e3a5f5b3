"""@dag, @task, @task_group and their like, which make DAGs and tasks of functions."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from pytest_selectors.jobs.python.airflow.graph import (
    DECORATED,
    AirflowTask,
)
from pytest_selectors.jobs.python.airflow.runs import for_rows
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Entries,
    Function,
    Instance,
    Modelled,
    Value,
    function_in,
    last_name,
)
from pytest_selectors.jobs.python.libraries.base import decorator, name_of

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.airflow.building import Airflow


class AirflowDecorators:
    """Each gives something callable, which makes its DAG or task when it is called."""

    def __init__(self, airflow: Airflow) -> None:
        self._airflow = airflow
        self.evaluator, self.state = airflow.evaluator, airflow.state

    def call(self, name: str, given: CallArguments) -> Value:
        """UNSET for a name of Airflow's that is no decorator."""
        owner, _, short = name.rpartition(".")
        if short == "dag":
            return decorator(partial(self._dag_function, name), given)
        if "asset" in (short, last_name(owner)) and short in ("asset", "multi"):
            return decorator(partial(self._asset, name), given)
        if short in ("skip_if", "run_if"):
            return Modelled(lambda inner: self._with_condition(inner.get(0), given.get(0)))
        if short == "task_group":
            return decorator(partial(self._group_function, CallArguments()), given)
        if short in ("task", "setup", "teardown") or last_name(owner) == "task":
            kind = DECORATED + ("python" if short == "task" else short)
            return decorator(partial(self._task_function, kind, CallArguments()), given)
        return UNSET

    def task_of(self, dag: Instance, given: CallArguments) -> Value:
        """`@dag.task`."""
        wrap = partial(self._task_function, DECORATED + "python", CallArguments())
        return decorator(wrap, given.updated(CallArguments([], {"dag": dag})))

    def _dag_function(self, decorator_name: str, function: Value, options: CallArguments) -> Value:
        def call(given: CallArguments) -> Value:
            settings = CallArguments([], {"dag_id": options.get(0) or name_of(function)})
            settings.keywords |= options.keywords
            settings.rest = options.rest
            dag = Instance(
                f"{decorator_name.rpartition('.')[0]}.DAG", self.state.ways.birth(), settings
            )
            self._airflow.add_dag(dag)
            given = self._with_params(dag, function_in(function), given)
            self._airflow.enter(dag, partial(self._drop, function, given))
            return dag

        def override(given: CallArguments) -> Value:
            return self._dag_function(decorator_name, function, options.updated(given))

        return Modelled(call, {"override": Modelled(override)}, wraps=function)

    def _drop(self, function: Value, given: CallArguments) -> None:
        self.evaluator.call(function, given)

    def _with_params(
        self, dag: Instance, function: Function | None, given: CallArguments
    ) -> CallArguments:
        """The parameters of a function under @dag are the DAG's `params`."""
        if not function or given.rest:
            return given
        params = function.defaults | dict(zip(function.parameters, given.positional, strict=False))
        params |= given.keywords
        if not params:
            return given
        table = self.state.table(dag.arguments.get(None, "params"))
        dag.define("params", Entries(table.slots | dict(params.items()), table.rest))
        keywords: dict[str, Value] = {}
        for name in params:
            param = Instance("airflow.DagParam", self.state.ways.birth(), CallArguments([name]))
            param.as_text = self.state.text(self.state.unknown(f"params.{name}"))
            keywords[name] = param
        return CallArguments([], keywords)

    def _asset(self, name: str, function: Value, options: CallArguments) -> Value:
        """A DAG of one task."""
        dag_id = CallArguments([], options.keywords).get(None, "dag_id", "name") or name_of(
            function
        )
        settings = CallArguments([], options.keywords | {"dag_id": dag_id}, options.rest)
        dag = Instance("airflow.sdk.DAG", self.state.ways.birth(), settings)
        self._airflow.add_dag(dag).is_registered = True
        keywords = {"task_id": name_of(function), "python_callable": function, "dag": dag}
        self._airflow.new_task(DECORATED + "python", CallArguments([], keywords))
        return Modelled(lambda _: self.state.computed())

    def _group_function(
        self, fixed: CallArguments, function: Value, options: CallArguments
    ) -> Value:
        def run(given: CallArguments) -> Value:
            named = CallArguments([], {"group_id": options.get(0) or name_of(function)})
            group = self._airflow.new_task(
                "airflow.TaskGroup", named.updated(CallArguments([], options.keywords))
            )
            self._airflow.links.open.append(group.instance)
            try:
                result = self.evaluator.call(function, fixed.updated(given))
            finally:
                self._airflow.links.open.pop()
            return group.instance if result is None else result

        def expand(given: CallArguments) -> Value:
            results: list[Value] = []
            links = self._airflow.links
            before, links.is_mapping = links.is_mapping, True
            for_rows(self.evaluator, given, lambda row: results.append(run(row)))
            links.is_mapping = before
            for task in self._airflow.links.tasks_in(tuple(results)):
                self._airflow.links.link_outputs(given.values(), task)
            return (
                tuple(results)
                if self.state.is_known(given.values())
                else self.state.result(tuple(results))
            )

        def override(given: CallArguments) -> Value:
            return self._group_function(fixed, function, options.updated(given))

        def fix(given: CallArguments) -> Value:
            return self._group_function(fixed.updated(given), function, options)

        methods = {"override": override, "partial": fix, "expand": expand, "expand_kwargs": expand}
        return Modelled(run, {name: Modelled(one) for name, one in methods.items()}, function)

    def _task_function(
        self, kind: str, fixed: CallArguments, function: Value, options: CallArguments
    ) -> Value:
        if isinstance(function, Modelled) and "override" in function.attributes:
            return function  # @setup or @teardown, over @task

        def add(given: CallArguments) -> AirflowTask:
            given = fixed.updated(given)
            keywords = {
                "task_id": name_of(function),
                **options.keywords,
                "python_callable": function,
            }
            written, defaults = function_in(function), self._airflow.defaults(options).keywords
            for name in written.parameters[len(given.positional) :] if written else ():
                if name in defaults:  # Airflow fills a function's parameters from them too
                    given.keywords.setdefault(name, defaults[name])
            keywords["op_args"] = tuple(given.positional)
            keywords["op_kwargs"] = Entries(dict(given.keywords.items()), given.rest)
            return self._airflow.new_task(kind, CallArguments([], keywords, options.rest))

        def call(given: CallArguments) -> Value:
            return self._airflow.output(add(given).instance, "return_value")

        def expand(given: CallArguments) -> Value:
            task = add(CallArguments())
            return self._airflow.mapped(
                task, self._airflow.output(task.instance, "return_value"), given
            )

        def override(given: CallArguments) -> Value:
            return self._task_function(kind, fixed, function, options.updated(given))

        def fix(given: CallArguments) -> Value:
            return self._task_function(kind, fixed.updated(given), function, options)

        methods = {"override": override, "partial": fix, "expand": expand, "expand_kwargs": expand}
        attributes: dict[str, Value] = {name: Modelled(one) for name, one in methods.items()}
        return Modelled(call, attributes | {"function": function}, function)

    def _with_condition(self, decorated: Value, condition: Value) -> Value:
        override = self.evaluator.attribute(decorated, "override")
        return self.evaluator.call(override, CallArguments([], {"run_if": condition}))
