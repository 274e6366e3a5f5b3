"""Airflow 2 and 3: DAGs, their schedules, and which tasks are in each."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from typing import Any

from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.python.evaluator.values import (
    REST,
    CallArguments,
    External,
    Frame,
    Function,
    Instance,
    Modelled,
    OpenTest,
    last_name,
)
from pytest_selectors.jobs.python.libraries import cosmos_bridge
from pytest_selectors.jobs.python.libraries.airflow_tasks import (
    DECORATED,
    DagRun,
    TaskRun,
)
from pytest_selectors.jobs.python.libraries.base import (
    Library,
    decorator,
    known_items,
    label,
    name_of,
)
from pytest_selectors.jobs.python.libraries.schedules import schedule_of
from pytest_selectors.jobs.python.libraries.task_order import TaskOrder, objects_in
from pytest_selectors.jobs.python.recorder import PythonJob, Recorder, Turn
from pytest_selectors.jobs.schedule import Schedule

_SCHEDULE_KEYS = ("schedule", "schedule_interval", "timetable")
_TASKS = ("Operator", "Sensor", "TaskGroup")
_RULES_FOR_FAILURE = ("one_failed", "all_failed", "all_skipped")


class Airflow(Library):
    """Notes each task as the file loads, and reads what it runs afterwards."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self.dags: dict[Instance, tuple[PythonJob, DagRun]] = {}
        self.homes: dict[Instance, Instance | None] = {}  # the DAG of each task and group
        self.order_of_tasks = TaskOrder()
        self.open: list[Instance] = []  # the DAGs and groups whose block the code is in
        self.current: TaskRun | None = None
        self._is_airflow_3 = False  # where a DAG has no schedule by default

    def call(self, name: str, given: CallArguments) -> Any:
        short = last_name(name)
        if short in ("partial", "expand") and name.rpartition(".")[0].endswith("Operator"):
            return self._task(name.rpartition(".")[0], given.keywords)
        if not name.startswith("airflow."):
            return NotImplemented
        self._is_airflow_3 |= name.startswith("airflow.sdk.")
        if short == "ParamsDict":
            return given.get(0, "dict_obj")
        if short == "dag":
            return decorator(self._dag_function, given)
        if short in ("skip_if", "run_if"):
            return Modelled(lambda inner: self._with_condition(inner.get(0)))
        if short == "task_group":
            return decorator(self._group_function, given)
        if short == "task" or name.rpartition(".")[0].endswith(".task"):
            kind = DECORATED + ("python" if short == "task" else short)
            return decorator(
                lambda one, options: self._task_function(kind, one, options, {}), given
            )
        if short in ("chain", "chain_linear", "cross_downstream"):
            for first, second in zip(given.positional, given.positional[1:], strict=False):
                self.order(first, second)
            return None
        if name.endswith("Variable.get"):
            return self.machine.compute(lambda: self._variable(given))
        if short == "get_current_context" and self.current:
            return self.machine.box(dict(self.current.context))
        return NotImplemented

    def constant(self, name: str) -> Any:
        return cosmos_bridge.constant(name)

    def _variable(self, given: CallArguments) -> Any:
        name = self.machine.text(given.get(0, "key"))
        if given.get(2, "deserialize_json"):
            return self.machine.unknown(f"var.json.{name}")
        return self.machine.setting(f"var.value.{label(self.machine, name)}")

    def made(self, instance: Instance) -> Any:
        name = instance.class_name
        if name in ("DAG", "DbtDag") or ("dag_id" in instance.attributes and name.endswith("DAG")):
            self._dag(instance)
            if name == "DbtDag":
                self._add(instance, instance)
        elif name.endswith(_TASKS) or ("task_id" in instance.attributes and not self.current):
            self._add(instance, None)
        else:
            return NotImplemented
        return None

    def enter(self, manager: Instance, inside: Callable[[], Any]) -> Any:
        if manager not in self.dags and manager not in self.homes:
            return NotImplemented
        self.open.append(manager)
        try:
            return inside()
        finally:
            self.open.pop()

    def order(self, first: Any, second: Any) -> Any:
        self.order_of_tasks.link(first, second)

    def attribute(self, instance: Instance, name: str) -> Any:
        if instance in self.dags and name == "task":
            return External("airflow.task") if instance in self.open else NotImplemented
        if instance not in self.homes:
            return NotImplemented
        if name == "set_upstream":
            return Modelled(lambda given: self.order(given.values(), instance))
        if name == "set_downstream":
            return Modelled(lambda given: self.order(instance, given.values()))
        if name in ("expand", "expand_kwargs"):
            return Modelled(lambda given: self._mapped(instance, given))
        if name in ("as_setup", "as_teardown"):
            return Modelled(lambda _: instance)
        if name == "execute":
            return Modelled(lambda _: self._execute(instance))
        if name == "template_fields":
            return ()
        return instance if name == "output" else NotImplemented

    def _dag(self, dag: Instance) -> None:
        machine, given = self.machine, CallArguments(list(dag.positional), dag.attributes)
        job = self.recorder.add_job(label(machine, given.get(0, "dag_id")) or "<dag_id>")
        when = given.get(None, *_SCHEDULE_KEYS)
        if REST in given.keywords and given.keywords.keys().isdisjoint(_SCHEDULE_KEYS):
            when = machine.member(given.keywords[REST], "schedule")
        is_paused = machine.narrowed(given.get(None, "is_paused_upon_creation")) is True
        schedule = schedule_of(machine, when, not is_paused)
        self.dags[dag] = job, DagRun(schedule is not None, dag.attributes)
        says_nothing = given.keywords.keys().isdisjoint([REST, *_SCHEDULE_KEYS])
        if says_nothing and not self._is_airflow_3:
            schedule = Schedule("every day", not is_paused, "this is Airflow 2")
        job.schedules += [schedule] if schedule else []
        self.recorder.add([])

    def _dag_function(self, function: Any, options: CallArguments) -> Modelled:
        def call(given: CallArguments) -> Instance:
            values = {"dag_id": options.get(0) or name_of(function)} | options.keywords
            dag = Instance("airflow.DAG", attributes=values, born=self.machine.answers)
            self._dag(dag)
            self._take_as_params(dag, function, given)
            self.enter(dag, lambda: self.machine.call(function, given))
            return dag

        def override(given: CallArguments) -> Modelled:
            return self._dag_function(
                function, CallArguments([], options.keywords | given.keywords)
            )

        return Modelled(call, {"__func__": function, "override": Modelled(override)})

    def _take_as_params(self, dag: Instance, function: Any, given: CallArguments) -> None:
        """The parameters of a function under @dag are the DAG's `params`."""
        if not isinstance(function, Function) or not function.defaults or given.positional:
            return
        for name, default in function.defaults.items():
            if self.machine.reading.given(f"params.{name}") is not None:
                given.keywords[name] = self.machine.unknown(f"params.{name}")
            elif isinstance(default, Instance) and default.class_name == "Param":
                inner = CallArguments(list(default.positional), default.attributes)
                given.keywords.setdefault(name, inner.get(0, "default"))
        params = known_items(self.machine, dag.attributes.get("params"))
        dag.attributes["params"] = params | function.defaults | given.keywords

    def _group_function(self, function: Any, options: CallArguments) -> Modelled:
        def call(given: CallArguments) -> Any:
            values = {"group_id": options.get(0) or name_of(function)} | options.keywords
            group = self._task("airflow.TaskGroup", values)
            result = self.enter(group, lambda: self.machine.call(function, given))
            return group if result is None else result

        def override(given: CallArguments) -> Modelled:
            return self._group_function(
                function, CallArguments([], options.keywords | given.keywords)
            )

        return Modelled(call, {"__func__": function, "override": Modelled(override)})

    def _task_function(
        self, kind: str, function: Any, options: CallArguments, fixed: dict[Any, Any]
    ) -> Modelled:
        def call(given: CallArguments) -> Instance:
            values = {"task_id": name_of(function), **options.keywords, "python_callable": function}
            values |= {"op_args": tuple(given.positional), "op_kwargs": fixed | given.keywords}
            task = self._task(kind, values)
            self.order([*given.values(), *fixed.values()], task)
            return task

        def override(given: CallArguments) -> Modelled:
            more = CallArguments([], options.keywords | given.keywords)
            return self._task_function(kind, function, more, fixed)

        def partial(given: CallArguments) -> Modelled:
            return self._task_function(kind, function, options, fixed | given.keywords)

        expand = Modelled(lambda given: self._mapped(call(CallArguments()), given))
        attributes = {"expand": expand, "expand_kwargs": expand, "partial": Modelled(partial)}
        attributes |= {"override": Modelled(override), "__func__": function, "function": function}
        return Modelled(call, attributes)

    def _with_condition(self, decorated: Any) -> Any:
        override = self.machine.attribute(decorated, "override")
        return self.machine.call(override, CallArguments([], {"__condition__": True}))

    def _mapped(self, task: Instance, given: CallArguments) -> Instance:
        task.attributes["__mapped__"] = {"**": given.get(0)} if given.positional else given.keywords
        self.order(given.values(), task)
        return task

    def _task(self, kind: str, values: dict[Any, Any]) -> Instance:
        task = Instance(kind, attributes=dict(values), born=self.machine.answers)
        self._add(task, None)
        return task

    def _add(self, task: Instance, dag: Instance | None) -> None:
        machine, values = self.machine, task.attributes
        around = [*self.open, *objects_in([values.get("task_group"), values.get("parent_group")])]
        groups = [one for one in around if one not in self.dags]
        if groups and groups[-1] is not task:
            self.order_of_tasks.join(task, groups[-1])
        dags = [self.homes.get(one, one) for one in around] + objects_in(values.get("dag"))
        self.homes[task] = dag or next((one for one in reversed(dags) if one in self.dags), None)
        name = self._id(task)
        values["__xcom__"] = values["__str__"] = machine.unknown(f"xcom.{name}")
        self._note_skips(task, name)
        if task.kind.endswith("CreateCompilationResultOperator") and self.homes[task]:
            self.dags[self.homes[task] or task][1].compilation = values.get("compilation_result")
        if task.class_name != "TaskGroup" and not self.current and not machine.importing:
            turn, answers, frames = self.recorder.turn, machine.answers, list(machine.frames)
            self.recorder.later.append(lambda: self._run(task, turn, answers, frames))

    def _id(self, task: Instance) -> str:
        given = CallArguments(list(task.positional), task.attributes)
        return label(self.machine, given.get(0, "task_id", "group_id"))

    def _note_skips(self, task: Instance, name: str) -> None:
        order, values = self.order_of_tasks, task.attributes
        rule = self.machine.narrowed(values.get("trigger_rule"))
        order.rules[task] = last_name(getattr(rule, "name", str(rule))).lower()
        if "branch" in task.class_name.lower() or "circuit" in task.class_name.lower():
            order.choosers[task] = name
        function = values.get("python_callable")
        if values.keys() & {"soft_fail", "__condition__"} or (
            isinstance(function, Function) and _skips(function)
        ):
            order.skippers[task] = name

    def _home(self, task: Instance) -> Instance | None:
        """A task with no DAG takes that of one that it is linked to."""
        linked = [task]
        for one in linked:  # which grows
            if self.homes.get(one):
                return self.homes[one]
            linked += [
                other for other in self.order_of_tasks.neighbours(one) if other not in linked
            ]
        return None

    def _run(self, task: Instance, turn: Turn, answers: Any, frames: list[Frame]) -> None:
        recorder, order = self.recorder, self.order_of_tasks
        dag = self._home(task)
        job, run = self.dags[dag] if dag else (turn.job, DagRun())
        has_code = task.of or (
            "python_callable" in task.attributes and not re.search("bash|dbt", task.kind)
        )
        given = task.kind, task.of, _own_values(task), run.settings.get("params")
        if has_code and not recorder.relevance.of_values(given):
            return
        nested = [task]
        while nested[0] in order.group:
            nested.insert(0, order.group[nested[0]])
        names = [self._id(one) for one in nested if one not in self.dags]
        steps = tuple(dict.fromkeys([*names, ".".join(names)] if names else []))
        defaults = [one.attributes.get("default_args") for one in [dag, *nested[:-1]] if one]
        chooser = order.skipped_by(task)
        if order.rules[task] in _RULES_FOR_FAILURE:
            answers = answers | {OpenTest(FAILED.words): True}
        elif "__condition__" in task.attributes:
            answers = answers | {OpenTest(f"the condition of {self._id(task)} lets it run"): True}
        elif chooser:
            answers = answers | {OpenTest(f"{chooser} does not skip {self._id(task)}"): True}
        self.current = TaskRun(recorder, task, run, defaults)
        try:
            with recorder.running(Turn(job, None, steps), answers, frames):
                self.current.start()
        finally:
            self.current = None

    def _execute(self, task: Instance) -> Any:
        """`super().execute`, or an operator that a task's function runs by itself."""
        outer = self.current
        if outer is None or outer.task is not task:
            outer = TaskRun(self.recorder, task, outer.dag if outer else DagRun(), [])
        outer.start_plainly()
        return self.machine.computed()


def _own_values(task: Instance) -> list[Any]:
    """Without the tasks whose results it takes."""
    found = []
    for key, value in task.attributes.items():
        is_shared = key in ("dag", "task_group") or str(key).endswith("_callback")
        if not is_shared and key not in ("task_id", "__xcom__", "__str__"):
            found.append(value)
    return found


def _skips(function: Function) -> bool:
    raised = [node for node in ast.walk(function.node) if isinstance(node, ast.Raise)]
    return any("Skip" in ast.unparse(node) for node in raised)
