"""Notes each DAG, task and link as a file loads."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from functools import partial

from pytest_selectors.jobs.python.airflow import loading, operators
from pytest_selectors.jobs.python.airflow.decorators import AirflowDecorators
from pytest_selectors.jobs.python.airflow.graph import (
    DECORATED,
    OUTPUT,
    AirflowDag,
    AirflowTask,
    is_foreign,
)
from pytest_selectors.jobs.python.airflow.links import TaskLinks
from pytest_selectors.jobs.python.airflow.runs import DagRun
from pytest_selectors.jobs.python.evaluator import objects, operations, standard
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Entries,
    External,
    Function,
    Instance,
    Modelled,
    Value,
    flattened,
    last_name,
    texts_in,
)
from pytest_selectors.jobs.python.evaluator.ways import StopKind
from pytest_selectors.jobs.python.libraries.base import RecordingLibrary
from pytest_selectors.jobs.python.options import TaskOptions, arguments_in, label
from pytest_selectors.jobs.python.recorder import Recorder

_TASKS = ("Operator", "Sensor", "SensorAsync", "TaskGroup")
_LINKS = ("chain", "chain_linear", "cross_downstream")


class Airflow(RecordingLibrary):
    """Its tasks are read once the file has loaded, as Airflow runs them then."""

    def __init__(self, recorder: Recorder, started: tuple[str, str] | None = None) -> None:
        """`started` is the id of a DAG that another one starts, and its `conf` as JSON."""
        super().__init__(recorder)
        self.links = TaskLinks(self.state)
        self.dags, self.tasks = self.links.dags, self.links.tasks
        self._decorators = AirflowDecorators(self)
        self.current: DagRun | None = None
        self._started = started
        self._waiting: list[AirflowDag | AirflowTask] = []

    def call(self, name: str, given: CallArguments) -> Value:
        owner, _, short = name.rpartition(".")
        if short in ("partial", "expand") and owner.endswith(_TASKS):
            return self.new_task(owner, given).instance
        if not name.startswith("airflow."):
            return UNSET
        if short == "ParamsDict":
            return given.get(0, "dict_obj")
        if (decorated := self._decorators.call(name, given)) is not UNSET:
            return decorated
        if short in _LINKS:
            return self.links.chain(given.positional, is_pairwise=short == "chain")
        if short == "XComArg":
            return self.output(
                given.get(0, "operator"), given.get(1, "key", default="return_value")
            )
        if name.endswith("Variable.get"):
            return self.state.ways.cases(given.values(), lambda: self._variable(given))
        if short == "get_current_context" and self.current:
            return self.state.box(Entries(dict(self.current.context.items())))
        return UNSET

    def constant(self, name: str) -> Value:
        """The `value` or `name` of a member of one of Cosmos's enums."""
        *_, member, last = ["", *name.split(".")]
        if name.startswith("cosmos.") and member.isupper() and last in ("name", "value"):
            return member if last == "name" else member.lower()
        return UNSET

    def _variable(self, given: CallArguments) -> Value:
        name = label(self.state, given.get(0, "key"))
        if given.keywords.get("deserialize_json") or given.get(2):
            return self.state.unknown(f"var.json.{name}")
        return self.state.setting(f"var.value.{name}")

    def made(self, instance: Instance) -> bool:
        name, keywords = instance.class_name, instance.arguments.keywords
        if name.endswith(("DAG", "Dag", *_TASKS)):
            self._copy_settings(instance)
        if name in ("DAG", "DbtDag") or ("dag_id" in keywords and name.endswith(("DAG", "Dag"))):
            dag = self.add_dag(instance)
            if name == "DbtDag":  # it is a task too, and registers itself
                dag.is_registered = True
                self._add(instance, dag)
        elif name.endswith(_TASKS) or ("task_id" in keywords and not self.current):
            self._add(instance)
        return instance.is_task

    def _copy_settings(self, instance: Instance) -> None:
        """Airflow does, so it does not see a later change to these dicts."""
        keywords = instance.arguments.keywords
        for key in keywords.keys() & {"params", "default_args"}:
            keywords[key] = self.state.ways.each(
                keywords[key], partial(standard.copied, self.state)
            )

    def initialising(self, instance: Instance, init: Function, given: CallArguments) -> None:
        """Airflow fills the parameters of any operator from `default_args`."""
        bases = objects.outside_bases(instance.of) if instance.of else []
        if any(base.name.endswith(_TASKS[:3]) for base in bases):
            defaults = self.defaults(given)
            for name in init.parameters[1 + len(given.positional) :]:
                if name not in given.keywords and (name in defaults.keywords or defaults.rest):
                    given.keywords[name] = defaults.keywords.get(name, defaults.rest)

    def enter(self, manager: Instance, inside: Callable[[], None]) -> bool:
        if manager in self.dags:
            self.dags[manager].is_registered = (
                manager.arguments.get(None, "auto_register") is not False
            )
        elif manager not in self.tasks or self.tasks[manager].members is None:
            self.links.lose_links(manager)  # such as a setup and teardown around a block
            return False
        self.links.open.append(manager)
        try:
            inside()
        finally:
            self.links.open.pop()
        return True

    def handed(self, name: str, given: CallArguments) -> None:
        if last_name(name) == "trigger_dag":
            operators.trigger(self.recorder, TaskOptions(self.state, given, ["dag_id"]))
        elif last_name(name) == "post" or given.get(0, "method") in ("POST", "post"):
            self._post(given)
        elif last_name(name).startswith("set_") or not name.startswith(("airflow", "print")):
            self.links.lose_links(given.values())
            if is_foreign(name) and not self.current:
                self.links.may_be_skipped_by(given.values(), name)
            for dag in self.dags.values():
                if dag.instance in flattened(given.values()):
                    dag.is_handed_over = True
                    dag.changer = name if is_foreign(name) and not self.current else dag.changer

    def _post(self, given: CallArguments) -> None:
        """A request to the REST API, which may be that of another Airflow."""
        state = self.state
        for url in texts_in((*given.positional, given.keywords.get("url"))):
            if found := re.search(r"dags/([^/]+)/dagRuns/?$", url):
                body = state.table(given.get(None, "json", "data"))
                conf = body.slots.get("conf", body.rest)
                options = TaskOptions(state, CallArguments([], {"dag_id": found[1], "conf": conf}))
                with state.ways.assuming({state.ways.test("this Airflow takes the request"): True}):
                    operators.trigger(self.recorder, options)

    def attribute(self, instance: Instance, name: str) -> Value:
        if instance in self.dags and name == "task":
            return Modelled(partial(self._decorators.task_of, instance))
        if instance in self.dags and name in ("add_task", "add_tasks"):
            return Modelled(partial(self._add_tasks, self.dags[instance]))
        if instance in self.dags and name == "get_task":
            return Modelled(partial(self._get_task, self.dags[instance]))
        if instance in self.dags and name in ("tasks", "task_dict", "roots", "leaves"):
            return self._all_tasks(self.dags[instance], is_list=name == "tasks")
        if instance in self.dags and name == "dag_id":
            return instance.arguments.get(0, "dag_id")
        if instance.kind == OUTPUT and name == "__getitem__":
            return Modelled(lambda given: self.output(instance.arguments.get(0), given.get(0)))
        task = self.links.task_in(instance)
        if task is None:
            return UNSET
        methods: dict[str, Callable[[CallArguments], Value]] = {
            "set_upstream": lambda given: self.links.chain([given.get(0), instance]),
            "set_downstream": lambda given: self.links.chain([instance, given.get(0)]),
            "expand": partial(self.mapped, task, instance),
            "expand_kwargs": partial(self.mapped, task, instance),
            "as_setup": lambda _: instance,
            "as_teardown": partial(self._as_teardown, task, instance),
            "execute": partial(self._execute, task),
        }
        values: dict[str, Value] = {"template_fields": (), "operator": task.instance}
        values |= {"task_id": task.id, "group_id": task.id}
        if name == "output":
            return self.output(task.instance, "return_value")
        return Modelled(methods[name]) if name in methods else values.get(name, UNSET)

    def _add_tasks(self, dag: AirflowDag, given: CallArguments) -> Value:
        for task in self.links.tasks_in(given.values()):
            task.dag = task.dag or dag
        return None

    def _all_tasks(self, dag: AirflowDag, is_list: bool) -> Value:
        instances = tuple(task.instance for task in dag.tasks)
        answers = self.state.ways.answers.items()
        if is_list and all(task.answers.items() <= answers for task in dag.tasks):
            return self.state.box(instances)
        return self.state.result(instances)

    def _get_task(self, dag: AirflowDag, given: CallArguments) -> Value:
        found = [task for task in dag.tasks if task.id == given.get(0, "task_id")]
        return found[0].instance if len(found) == 1 else self.state.computed()

    def add_dag(self, instance: Instance) -> AirflowDag:
        name = label(self.state, instance.arguments.get(0, "dag_id")) or "<dag_id>"
        dag = self.dags[instance] = AirflowDag(self.recorder.add_job(name), instance)
        instance.is_task = dag.job.is_dag = True
        dag.changer = instance.kind if is_foreign(instance.kind) else ""
        self.evaluator.is_building |= not self.evaluator.modules.loading and not self.current
        self.recorder.add([])
        self._run_later(dag)
        return dag

    def mapped(self, task: AirflowTask, result: Value, given: CallArguments) -> Value:
        task.mapped = given
        self.links.link_outputs(given.values(), task)
        return result

    def _as_teardown(self, task: AirflowTask, result: Value, given: CallArguments) -> Value:
        task.rule = "all_done_setup_success"
        self.links.chain([given.get(None, "setups"), result])
        if task.group:  # what follows the group does not wait for it
            self.links.lose_links(result)
        return result

    def _execute(self, task: AirflowTask, _: CallArguments) -> Value:
        """`super().execute`, or an operator that a task's function runs by itself."""
        run = self.current or DagRun(self.recorder, AirflowDag(self.recorder.turn.job))
        return run.execute_plainly(task)

    def new_task(self, kind: str, given: CallArguments) -> AirflowTask:
        return self._add(Instance(kind, self.state.ways.birth(), given))

    def defaults(self, given: CallArguments) -> CallArguments:
        dag, group = self.links.around(given)
        layers = [given.keywords.get("default_args")]
        while group:
            layers.insert(0, group.instance.arguments.keywords.get("default_args"))
            group = group.group
        if dag:
            layers.insert(0, dag.settings.get(None, "default_args"))
        merged = Entries()
        for layer in layers:
            table = self.state.ways.cases((layer,), partial(self.state.table, layer), is_deep=False)
            merged = operations.merged(self.state, merged, self.state.table(table))
        return arguments_in(self.state, merged)

    def _add(self, instance: Instance, own_dag: AirflowDag | None = None) -> AirflowTask:
        state, given = self.state, instance.arguments
        dag, group = self.links.around(given)
        is_group = instance.class_name == "TaskGroup"
        if not is_group:
            defaults = self.defaults(given)
            rest = given.rest or defaults.rest
            instance.arguments = CallArguments(
                given.positional, defaults.keywords | given.keywords, rest
            )
        subdag = given.keywords.get("subdag")
        if isinstance(subdag, Instance) and subdag in self.dags:  # which it starts, and waits for
            self.dags[subdag].is_registered = True
            instance.define("trigger_dag_id", self.dags[subdag].job.name)
            instance.define("wait_for_completion", True)
        instance.is_task = True
        name = "" if own_dag else label(state, given.get(0, "task_id", "group_id"))
        has_prefix = group and group.instance.arguments.get(None, "prefix_group_id") is not False
        id = f"{group.id}.{name}" if group and has_prefix else name
        if instance.kind.startswith(DECORATED) and dag:  # Airflow numbers those of one function
            taken = {
                task.id for task in dag.tasks if task.answers.items() <= state.ways.answers.items()
            }
            numbered = (f"{id}__{number}" for number in itertools.count(1))
            id = next(one for one in itertools.chain([id], numbered) if one not in taken)
        outer = [step for step in group.steps if "." not in step] if group else []
        steps = tuple(dict.fromkeys(filter(None, [*outer, name, id])))
        frames = list(self.evaluator.frames)
        task = AirflowTask(
            instance, id, steps, own_dag or dag, group, frames, self.recorder.turn.job
        )
        task.rule = _rule(TaskOptions(state, instance.settings()), instance.kind)
        task.skipper = "" if operators.is_trusted(instance.kind, given) else instance.kind
        self.tasks[instance] = task
        if group and group.members is not None:
            group.members.append(task)
        if is_group:
            task.members = []
        elif not self.current:
            self.links.link_outputs(given.values(), task)
            if task.dag:
                self._refuse_repeated_id(task.dag, task)
                task.dag.tasks.append(task)
            else:
                self._run_later(task)
        return task

    def _refuse_repeated_id(self, dag: AirflowDag, task: AirflowTask) -> None:
        """Airflow does, so the file fails as it loads."""
        is_known = task.id and "<" not in task.id and not self.links.is_mapping
        if is_known and any(one.id == task.id and not one.answers for one in dag.tasks):
            self.state.ways.stop(StopKind.ERROR, f"only one task is named {task.id}")

    def output(self, task: Value, key: Value) -> Value:
        found = self.links.task_in(task)
        if not found:
            return self.state.computed(task)
        output = Instance(OUTPUT, self.state.ways.birth(), CallArguments([found.instance, key]))
        pull = f"task_instance.xcom_pull(task_ids={found.id!r}, key={self.state.text(key)!r})"
        output.is_task, output.as_text = True, f"{{{{ {pull} }}}}"
        return output

    def shift(self, first: Value, second: Value) -> None:
        self.links.chain([first, second])

    def _run_later(self, made: AirflowDag | AirflowTask) -> None:
        if not self.evaluator.modules.loading and not self.current:
            if not self._waiting:
                self.recorder.later.append(self._run_all)
            self._waiting.append(made)

    def _run_all(self) -> None:
        waiting, self._waiting = self._waiting, []
        self.evaluator.is_building = False
        dags = [one for one in waiting if isinstance(one, AirflowDag)]
        strays = [one for one in waiting if isinstance(one, AirflowTask)]
        for task in self.tasks.values():
            if "trigger_rule" in task.instance.cells:  # which is set after it is made
                task.rule = _rule(TaskOptions(self.state, task.instance.settings()), "")
        for task in strays:
            task.dag = task.dag or self.links.around(task.instance.settings())[0]
        dags += _adopt(strays, [task for task in self.tasks.values() if task.members is None])
        for dag in dags:
            loading.declare(self.recorder, dag)
            conf = None
            if self._started and self._started[0] == dag.job.name:
                conf = self._started[1]
            elif self._started:
                continue
            self.current, self.links.is_running = DagRun(self.recorder, dag, conf), True
            try:
                is_loaded = loading.is_loaded(self.recorder, dag, dags)
                with self.state.ways.before(self.recorder.by_script):
                    self.current.run(is_loaded)
            finally:
                self.current, self.links.is_running = None, False


def _adopt(strays: list[AirflowTask], tasks: list[AirflowTask]) -> list[AirflowDag]:
    """A task with no DAG takes that of one that it is linked to. Gives stand-ins for the rest."""
    pairs = [(task, other) for task in tasks for other, _ in task.upstream]
    for _ in strays:
        for one, other in pairs:
            one.dag, other.dag = one.dag or other.dag, other.dag or one.dag
    stand_ins: dict[object, AirflowDag] = {}
    for task in strays:
        task.dag = task.dag or stand_ins.setdefault(task.made_in, AirflowDag(task.made_in))
        task.dag.tasks.append(task)
    return list(stand_ins.values())


def _rule(options: TaskOptions, kind: str) -> str:
    """A task's trigger rule. Empty if it is not known."""
    rule = options.get("trigger_rule")
    if rule is None:
        return "all_done_setup_success" if kind.endswith("teardown") else "all_success"
    if isinstance(rule, External):
        return last_name(rule.name.removesuffix(".value")).lower()
    return str(rule) if options.state.is_known(rule) else ""
