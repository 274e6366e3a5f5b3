"""One run of a DAG: each task's context, what it runs, and what it leaves for later tasks."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.conditions import FAILED, exclude_each_other
from pytest_selectors.jobs.order import Step
from pytest_selectors.jobs.python.airflow import operators, task_context, templates
from pytest_selectors.jobs.python.airflow.graph import (
    DECORATED,
    OUTPUT,
    AirflowDag,
    AirflowTask,
    tasks_before,
)
from pytest_selectors.jobs.python.airflow.skips import Skips
from pytest_selectors.jobs.python.evaluator import loops, methods, operations, standard, variables
from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
    UNSET,
    CallArguments,
    Entries,
    Instance,
    Modelled,
    Mutable,
    OpenTest,
    Unknown,
    Value,
    function_in,
    is_callable,
    replaced,
    texts_in,
)
from pytest_selectors.jobs.python.evaluator.ways import CellChanges
from pytest_selectors.jobs.python.libraries import dataform
from pytest_selectors.jobs.python.libraries.schedules import assets_in, ways_to
from pytest_selectors.jobs.python.options import arguments_in, variables_in
from pytest_selectors.jobs.python.recorder import PythonJob, Recorder, Turn
from pytest_selectors.jobs.python.relevance import Trait

_BEFORE = ("on_execute_callback", "pre_execute")
_AFTER = ("post_execute", "on_success_callback")
_ON_TROUBLE = (
    "on_failure_callback",
    "on_retry_callback",
    "on_skipped_callback",
    "sla_miss_callback",
)


@dataclass
class TaskResult:
    """What a task has done."""

    job: PythonJob  # holds its calls, until their order and conditions are known
    xcom: Mutable  # a dict of what it has pushed, with its result
    is_whole: bool = True  # false if it may have pushed what is not seen
    command: Value = None  # of @task.bash
    code: list[Location] = field(default_factory=list)


class DagRun:
    """Runs the tasks that can lead to dbt, and any other whose result one of those needs."""

    def __init__(self, recorder: Recorder, dag: AirflowDag, conf: str | None = None) -> None:
        """`conf` is JSON, where another DAG starts this run."""
        self.recorder = recorder
        self.evaluator = recorder.evaluator
        self.state = recorder.state
        self.dag = dag
        self.context: dict[str, Value] = {}  # of the task in hand
        self._task: AirflowTask | None = None
        self._conf = conf
        self._changes = CellChanges(0)  # by its tasks, none of which sees those of another
        self._results: dict[AirflowTask, TaskResult] = {}
        self._skips = Skips(self.evaluator, dag, self._returned, self._mapped_over)

    def run(self, is_loaded: bool) -> None:
        job = self.dag.job
        with self.recorder.running(Turn(job), {}, []), self.state.ways.watching() as self._changes:
            tasks = [task for task in [*self.dag.tasks, *self._callbacks()] if self._matters(task)]
            done = {task: self._result(task).job for task in tasks}
            busy = [task for task in tasks if done[task].runs[None] or done[task].starts]
            for task in self.dag.tasks if is_loaded else ():
                for name in assets_in(self.state, task.instance.settings().keywords.get("outlets")):
                    is_sure = not task.answers and self._skips.ends_well(task) is True
                    job.outlets[name] = job.outlets.get(name, False) or is_sure
            for task in busy:
                place = partial(self._placed, task, busy, is_loaded)
                for call in done[task].runs[None]:
                    job.runs[None] += place(call)
                for start in done[task].starts:
                    job.starts += [replace(start, call=call) for call in place(start.call)]

    def _callbacks(self) -> list[AirflowTask]:
        """Those of the DAG itself, as a task that waits for all others."""
        if not self.dag.instance:
            return []
        given = self.dag.settings.keywords
        hooks = {name: given[name] for name in (*_AFTER, *_ON_TROUBLE) if name in given}
        instance = Instance(
            "airflow.EmptyOperator", self.dag.instance.born, CallArguments([], hooks)
        )
        task = AirflowTask(instance, "callbacks", (), self.dag, None, [], self.dag.job, "all_done")
        task.upstream = [(other, other.answers) for other in self.dag.tasks]
        return [task]

    def _matters(self, task: AirflowTask) -> bool:
        instance = task.instance
        has_code = instance.of or "python_callable" in instance.arguments.keywords
        if not has_code or re.search("bash|dbt", instance.kind):
            return True
        given = [value for key, value in instance.settings().keywords.items() if key != "task_id"]
        if task.mapped:
            given += task.mapped.values()
        params = self.dag.settings.keywords.get("params")
        traits = self.evaluator.traits.of(instance.kind, instance.of, params, self._conf, *given)
        # One that starts a program may be told by another task what that is.
        return traits.may_call or bool(Trait.STARTER in traits and task.upstream)

    def _placed(
        self, task: AirflowTask, busy: list[AirflowTask], is_loaded: bool, call: Call
    ) -> list[Call]:
        """A task's call, once for each way in which the task comes to run."""
        names = {other: f"{index} {other.id}" for index, other in enumerate(busy)}
        before, unproven = tasks_before(task, busy)
        after = frozenset(names[other] for other in before)
        perhaps = frozenset(names[other] for other in unproven)
        step = Step(f"{self.evaluator.top.file}:{self.dag.job.name}", names[task], after, perhaps)
        call = replace(call, position=(step, *call.position), off=call.off + (not is_loaded))
        found = []
        for starts, way in ways_to(self.state, self._skips.starts(task)):
            if starts and not exclude_each_other(way, call.conditions):
                found.append(replace(call, conditions=call.conditions | way))
        return found or [replace(call, off=call.off + 1)]

    def _result(self, task: AirflowTask) -> TaskResult:
        if task in self._results:
            return self._results[task]
        job = PythonJob(self.dag.job.name, 0, self.dag.job.reading)
        before = self._task, self.context
        with (
            self.state.ways.before(self._changes),
            self.recorder.apart(Turn(job, None, task.steps), task.answers, task.frames),
        ):
            result = self._results[task] = TaskResult(job, self.state.box(Entries()))
            self._task = task
            try:
                self._run_rows(task, result)
            finally:
                self._task, self.context = before
        return self._results[task]

    def _run_rows(self, task: AirflowTask, result: TaskResult) -> None:
        """A mapped task runs once for each combination of items, side by side."""
        if not task.mapped:
            self._run_one(task, CallArguments())
            return
        turn, rows = self.recorder.turn, []

        def run(row: CallArguments) -> None:
            rows.append(row)
            turn.position, turn.ended = (Step(task.id, str(len(rows))),), []
            self._run_one(task, row)

        self.context = self._context(task)
        mapped = self._rendered_arguments(task.mapped, has_templates=False)
        for_rows(self.evaluator, mapped, run)
        result.is_whole = False

    def _run_one(self, task: AirflowTask, row: CallArguments) -> None:
        evaluator, instance = self.evaluator, task.instance
        if instance.kind.startswith(DECORATED):
            given = arguments_in(self.state, instance.arguments.get(None, "op_kwargs")).updated(row)
            row = CallArguments(
                [], {"op_kwargs": Entries(dict(given.keywords.items()), given.rest)}
            )
        for name, value in row.keywords.items():
            variables.set_attribute(evaluator, instance, name, value)
        if row.rest:
            instance.arguments = CallArguments([], instance.arguments.keywords, row.rest)
        self.context = self._context(task)
        context = CallArguments([self.state.box(Entries(dict(self.context.items())))])
        self._set_variables(instance.settings().keywords)
        self._run_hooks(instance, _BEFORE, context)
        if instance.of and instance.of.defines("pre_execute", "execute", "poke"):
            for field_name in self.state.items(evaluator.attribute(instance, "template_fields")):
                name = self.state.text(field_name)
                if name in instance.settings().keywords:
                    value = self.render(instance.settings().get(None, name))
                    variables.set_attribute(evaluator, instance, name, value)
            for name in ("pre_execute", "poke"):
                if instance.of.defines(name):
                    evaluator.run(evaluator.attribute(instance, name), context)
            returned = evaluator.run(evaluator.attribute(instance, "execute"), context)
        else:
            returned = self.execute_plainly(task)
        if instance.of and instance.of.defines("post_execute"):
            evaluator.run(evaluator.attribute(instance, "post_execute"), context)
        if instance.of:
            evaluator.escape(instance)  # Airflow may call its other methods too
        self._push(task, CallArguments(["return_value", returned]))
        self._run_hooks(instance, _AFTER, context)
        with self.state.ways.assuming({OpenTest(FAILED): True}), evaluator.out_of_turn():
            self._run_hooks(instance, _ON_TROUBLE, context)

    def _set_variables(self, settings: dict[str, Value]) -> None:
        """Those that a task's own pod, container or virtual environment is given."""
        state = self.state
        for name in texts_in(settings.get("executor_config")):
            if name.startswith("DBT_"):
                operations.set_item(state, state.environ, name, state.setting(name))
        for key in ("env_vars", "environment") if "python_callable" in settings else ():
            given = variables_in(state, self.render(settings.get(key)))
            methods.call(state, state.environ, "update", CallArguments([given]))

    def _run_hooks(self, task: Instance, names: tuple[str, ...], context: CallArguments) -> None:
        def run(name: str, hook: Value) -> Value:
            if isinstance(hook, Instance) and hook.of and hook.of.defines("notify"):
                hook = self.evaluator.attribute(hook, "notify")
            if isinstance(hook, Mutable):
                return loops.for_each(self.evaluator, hook, partial(run, name))
            if is_callable(hook) and (
                name == "pre_execute" or self.evaluator.traits.may_call(hook)
            ):
                self.evaluator.run(hook, context)
            return None

        for name in names:
            self.state.ways.each(task.settings().keywords.get(name), partial(run, name))

    def execute_plainly(self, task: AirflowTask) -> Value:
        """What the library's own class does, and returns."""
        kind = task.instance.kind
        self.context = self.context or self._context(task)
        given = task.instance.settings()
        if "python_callable" in given.keywords:
            result = self._call(given)
            if kind == DECORATED + "bash":
                given.keywords["bash_command"], kind = result, "airflow.BashOperator"
                if task in self._results:
                    self._results[task].command = result
            elif kind.startswith(DECORATED) and re.search("bash|dbt|_cmd", kind):  # a provider's
                return self.evaluator.hand_over(task.instance.class_name, CallArguments([result]))
            else:
                return result
        if kind.endswith("CreateWorkflowInvocationOperator"):
            invocation = self.render(given.get(None, "workflow_invocation"))
            dataform.invoke(self.recorder, invocation, self.render(self._compilation()))
        else:
            operators.read(self.recorder, kind, given, self.render, self.dag.settings)
        return Unknown(f"xcom.{task.id}")

    def _compilation(self) -> Value:
        """What the DAG asks Dataform to compile."""
        for task in self.dag.tasks:
            if task.instance.kind.endswith("CreateCompilationResultOperator"):
                return task.instance.settings().get(None, "compilation_result")
        return None

    def _call(self, settings: CallArguments) -> Value:
        state, own = self.state, CallArguments([], settings.keywords)
        functions = own.get(None, "python_callable")
        positional = self.render(own.get(None, "op_args") or ())
        keywords = self.render(own.get(None, "op_kwargs"))
        context = self.context | {"templates_dict": self.render(own.get(None, "templates_dict"))}

        def call() -> Value:
            function = state.ways.narrowed(functions)
            given = arguments_in(state, keywords)
            given.positional = list(state.items(positional))
            given.keywords = (
                task_context.wanted(function, context, len(given.positional)) | given.keywords
            )
            if self._task and (written := function_in(function)):
                at = Location(str(written.scope.file), written.node.lineno)
                self._results[self._task].code.append(at)
            return self.evaluator.run(function, given)

        return state.ways.cases((functions, positional, keywords), call, is_deep=False)

    def render(self, value: Value, has_templates: bool = True) -> Value:
        """`value` with each template in it filled in, and each task's output."""
        inner = partial(self.render, has_templates=has_templates)

        def of(one: Value) -> Value:
            if isinstance(one, str) and has_templates:
                is_native = self.dag.settings.keywords.get("render_template_as_native_obj")
                return templates.rendered(self.evaluator, one, self.context, bool(is_native))
            if isinstance(one, tuple):
                return tuple(map(inner, one))
            if isinstance(one, Mutable):
                return self.state.box(inner(one.value), one.kind)
            if isinstance(one, Entries):
                return Entries({key: inner(slot) for key, slot in one.slots.items()}, one.rest)
            if not isinstance(one, Instance):
                return one
            if one.kind == OUTPUT:
                task, key = one.arguments.positional
                found = [other for other in self.dag.tasks if other.instance is task]
                return self._pulled(found[0], key) if found else self.state.computed()
            if one.kind == "airflow.DagParam":
                return operations.item(self.state, self.context["params"], one.arguments.get(0))
            if one.of or one.is_task:
                return one
            return Instance(
                one.kind, one.born, self._rendered_arguments(one.settings(), has_templates)
            )

        return self.state.ways.each(value, of)

    def _rendered_arguments(self, given: CallArguments, has_templates: bool) -> CallArguments:
        positional = [self.render(value, has_templates) for value in given.positional]
        keywords = {key: self.render(one, has_templates) for key, one in given.keywords.items()}
        return CallArguments(positional, keywords, given.rest)

    def _push(self, task: AirflowTask, given: CallArguments) -> Value:
        xcom = self._results[task].xcom
        value = standard.copied(self.state, given.get(1, "value"), is_deep=True)
        return operations.set_item(self.state, xcom, given.get(0, "key"), value)

    def _pull(self, given: CallArguments) -> Value:
        state = self.state
        ids, key = given.get(0, "task_ids"), given.get(None, "key", default="return_value")

        def pull() -> Value:
            found = [task for task in self.dag.tasks if task.id == state.ways.narrowed(ids)]
            is_plain = len(given.positional) <= 1 and given.keywords.keys() <= {"task_ids", "key"}
            if len(found) == 1 and is_plain and self._task and found[0] in self._task.awaited():
                return self._pulled(found[0], state.ways.narrowed(key))
            parts = [one for one in map(state.data, (ids, key)) if isinstance(one, str)]
            return state.unknown(".".join(["xcom", *parts]).removesuffix(".return_value"))

        return state.ways.cases((ids, key), pull)

    def _pulled(self, task: AirflowTask, key: Value) -> Value:
        """What an earlier task has left under `key`. `with` answers only for what is not known."""
        state = self.state
        result = self._result(task)
        name = f"xcom.{task.id}.{state.text(key)}".removesuffix(".return_value")
        table = state.table(result.xcom)
        value = table.slots.get(key, UNSET)
        if value is UNSET and task.instance.kind.startswith(DECORATED):  # one of several outputs
            returned = state.data(table.slots.get("return_value"))
            value = returned.slots.get(key, UNSET) if isinstance(returned, Entries) else UNSET
        given = state.unknown(name)
        state.reading.made_by(name, *result.code)
        if not result.is_whole or table.rest or value is UNSET or result.job.has_failed:
            return given

        def own_copy(one: Value) -> Value:
            is_open = isinstance(one, Unknown) or one is ABSENT
            return given if is_open else standard.copied(state, one, is_deep=True)

        value = replaced(value, own_copy)
        if not state.is_known(value) and not isinstance(given, Unknown):
            return given
        if self._task and self._task.rule != "all_success":  # it may run after the other is skipped
            return state.ways.each(
                self._skips.starts(task), lambda starts: value if starts else None
            )
        return value

    def _returned(self, task: AirflowTask) -> Value:
        """What its function gives, which for @task.bash is the command."""
        if task.instance.kind.endswith(".bash"):
            return self._result(task).command
        return self._pulled(task, "return_value")

    def _context(self, task: AirflowTask) -> dict[str, Value]:
        xcom: dict[str, Value] = {"xcom_pull": Modelled(self._pull)}
        xcom["xcom_push"] = Modelled(partial(self._push, self._task or task))
        return task_context.of_task(self.state, self.dag, task, self._conf, xcom)

    def _mapped_over(self, task: AirflowTask) -> tuple[Value, ...]:
        if not task.mapped:
            return ()
        before, self.context = self.context, self._context(task)
        try:
            return self._rendered_arguments(task.mapped, has_templates=False).values()
        finally:
            self.context = before


def for_rows(
    evaluator: Evaluator, mapped: CallArguments, use: Callable[[CallArguments], None]
) -> None:
    """Each combination of the items that `expand` is given, or each dict of `expand_kwargs`."""

    def combine(row: CallArguments, names: list[str]) -> Value:
        if not names:
            use(row)
            return None

        def with_item(item: Value) -> Value:
            return combine(CallArguments([], row.keywords | {names[0]: item}, row.rest), names[1:])

        return loops.for_each(evaluator, mapped.keywords[names[0]], with_item)

    if mapped.positional:
        loops.for_each(
            evaluator, mapped.get(0), lambda one: combine(arguments_in(evaluator.state, one), [])
        )
    else:
        combine(CallArguments([], {}, mapped.rest), list(mapped.keywords))
