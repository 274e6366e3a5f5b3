"""What Airflow gives a task's templates and function: params, conf and the rest."""

from __future__ import annotations

import json
from functools import partial

from pytest_selectors.jobs.python.airflow.graph import (
    AirflowDag,
    AirflowTask,
)
from pytest_selectors.jobs.python.evaluator import operations
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    CallArguments,
    Entries,
    Instance,
    Modelled,
    Unknown,
    Value,
    function_in,
    replaced,
)
from pytest_selectors.jobs.python.options import TaskOptions, arguments_in

_RUN_TIME_NAMES = """
    run_id ds ds_nodash ts ts_nodash logical_date execution_date macros data_interval_start
    data_interval_end prev_ds next_ds conn conf var triggering_asset_events
    triggering_dataset_events map_index_template prev_start_date_success templates_dict
""".split()


def of_task(
    state: PythonState,
    dag: AirflowDag,
    task: AirflowTask,
    passed_conf: str | None,
    xcom: dict[str, Value],
) -> dict[str, Value]:
    """`passed_conf` is JSON, where another DAG starts the run. `xcom` has its push and pull."""
    context = {name: state.setting(name) for name in _RUN_TIME_NAMES}
    is_by_hand = passed_conf is None and not dag.job.schedules
    conf = state.unknown("dag_run.conf")
    if isinstance(conf, Unknown) and not is_by_hand:  # a schedule gives it none
        passed = state.table(state.boxed(json.loads(passed_conf or "{}")))
        for key in state.reading.values:
            if key.startswith("dag_run.conf."):
                passed.slots[key.split(".", 2)[2]] = state.unknown(key)
        conf = state.box(passed)
    params = _params(state, dag, task, is_by_hand)
    if passed_conf is not None:
        params = operations.merged(state, params, state.table(conf))
    instance = Instance("airflow.TaskInstance", state.ways.birth())
    for name, value in (xcom | {"task": task.instance}).items():
        instance.define(name, value)
    run = Instance("airflow.DagRun", state.ways.birth(), CallArguments([], {"conf": conf}))
    context |= {"params": state.box(params), "dag_run": run, "task": task.instance}
    context |= {"ti": instance, "task_instance": instance, "dag": dag.instance}
    return context | arguments_in(state, dag.settings.keywords.get("user_defined_macros")).keywords


def _params(state: PythonState, dag: AirflowDag, task: AirflowTask, is_by_hand: bool) -> Entries:
    params = Entries() if dag.instance else Entries({}, Unknown("params"))
    defaults = TaskOptions(state, dag.settings).inner("default_args")
    own = task.instance.settings().keywords.get("params")
    for layer in dag.settings.get(None, "params"), defaults.values.get("params"), own:
        table = state.ways.cases((layer,), partial(state.table, layer), is_deep=False)
        params = operations.merged(state, params, state.table(table))

    def default_of(name: Value, value: Value) -> Value:
        if isinstance(value, Instance) and value.class_name == "Param":
            value = value.arguments.get(0, "default")
        is_blank = is_by_hand and state.data(value) in (None, "", ())
        if is_blank or state.reading.given(f"params.{name}") is not None:
            return state.unknown(f"params.{name}")  # it is there to be filled in
        return value

    slots = {name: replaced(one, partial(default_of, name)) for name, one in params.slots.items()}
    return Entries(slots, params.rest and Unknown("params"))


def wanted(callee: Value, context: dict[str, Value], filled: int) -> dict[str, Value]:
    """The parts of the context that a function's signature asks for."""
    function = function_in(callee)
    if not function:
        return {}
    filled += len(callee.bound) if isinstance(callee, Modelled) else 0
    names = context if function.node.args.kwarg else function.parameters
    return {
        key: context[key]
        for key in names
        if key in context and key not in function.parameters[:filled]
    }
