"""The DAGs and tasks that a file has made so far, and the links that its code puts between them."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial

from pytest_selectors.jobs.python.airflow.graph import (
    OUTPUT,
    AirflowDag,
    AirflowTask,
)
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
    CallArguments,
    Instance,
    Several,
    Unknown,
    Value,
    flattened,
    reachable,
)


class TaskLinks:
    """Finds a task by what stands for it in the code. A link that cannot be followed is lost."""

    def __init__(self, state: PythonState) -> None:
        self.state = state
        self.dags: dict[Instance, AirflowDag] = {}
        self.tasks: dict[Instance, AirflowTask] = {}
        self.open: list[Instance] = []  # the DAGs and groups whose block the code is in
        self.is_mapping = False  # a group, whose tasks are made here once for each item
        self.is_running = False  # a DAG, whose links are all made

    def task_in(self, value: Value) -> AirflowTask | None:
        if isinstance(value, Instance) and value.kind == OUTPUT:
            value = value.arguments.get(0)
        return self.tasks.get(value) if isinstance(value, Instance) else None

    def tasks_in(self, value: Value) -> list[AirflowTask]:
        return list(filter(None, map(self.task_in, reachable(value))))

    def link_outputs(self, value: Value, task: AirflowTask) -> None:
        """A task waits for each one whose result it is given."""
        for one in flattened(value):
            earlier = self.task_in(one)
            if earlier and getattr(one, "kind", "") == OUTPUT:
                self._link(earlier, task)
            elif isinstance(one, Unknown):
                self.lose_links(one)

    def chain(self, links: list[Value], is_pairwise: bool = False) -> Value:
        """Airflow's `chain` links two lists item by item."""
        state = self.state
        if any(isinstance(one, Several) for one in links):  # which are linked among themselves
            self.lose_links(tuple(links), is_sure=True)
        for first, second in itertools.pairwise(links):
            are_lists = all(isinstance(state.data(one), tuple) for one in (first, second))
            if is_pairwise and are_lists:
                sides = state.items(first), state.items(second)
                if any(isinstance(item, Several) for side in sides for item in side):
                    self.lose_links(sides, is_sure=True)
                for pair in zip(*sides, strict=False):
                    self.chain(list(pair))
            else:
                self._each_task(first, partial(self._link_all, second))
                for one in flattened(first):
                    if isinstance(one, Unknown) and not self.tasks_in(one):
                        self.may_be_skipped_by(second, one.key)
        return None

    def may_be_skipped_by(self, value: Value, code: str) -> None:
        for task in self.tasks_in(value):
            for one in task.all_tasks():
                one.skipper = code

    def _link_all(self, later: Value, earlier: AirflowTask) -> None:
        self._each_task(later, partial(self._link, earlier))

    def _each_task(self, value: Value, use: Callable[[AirflowTask], None]) -> None:
        def of(one: Value) -> Value:
            content, task = self.state.data(one), self.task_in(one)
            if task:
                use(task)
            elif isinstance(content, tuple):
                for slot in content:
                    self._each_task(slot, use)
            elif content is not None and content is not ABSENT:
                self.lose_links(one, is_sure=True)
            return None

        self.state.ways.each(value, of)

    def _link(self, earlier: AirflowTask, later: AirflowTask) -> None:
        if not earlier.all_tasks() or not later.all_tasks():
            self.lose_links(None, is_sure=True)
        for first, second in itertools.product(earlier.leaves(), later.roots()):
            second.upstream.append((first, self.state.ways.answers))

    def lose_links(self, value: Value, is_sure: bool = False) -> None:
        """`is_sure` says that some task is linked, even if none is seen in `value`."""
        if self.is_running or not self.tasks:
            return
        dags = [task.dag for task in self.tasks_in(value)]
        if is_sure:
            dags += [self.around(CallArguments())[0]] if self.open else self.dags.values()
        for dag in filter(None, dags):
            dag.has_lost_links = True

    def around(self, given: CallArguments) -> tuple[AirflowDag | None, AirflowTask | None]:
        """The DAG and the group that a new task with these arguments is in."""
        named = [given.keywords.get(key) for key in ("task_group", "parent_group", "dag")]
        dag = group = None
        for one in [*self.open, *map(self.state.ways.narrowed, named)]:
            if isinstance(one, Instance) and one in self.dags:
                dag = self.dags[one]
            elif isinstance(one, Instance) and one in self.tasks:
                group = self.tasks[one]
                dag = group.dag or dag
        return dag, group
