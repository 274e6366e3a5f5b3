"""Which tasks of a DAG run, where none fails: branches, short circuits, skips and trigger rules."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.python.airflow import loading, operators
from pytest_selectors.jobs.python.airflow.graph import AirflowDag, AirflowTask, is_foreign
from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator
from pytest_selectors.jobs.python.evaluator.values import (
    ABSENT,
    CallArguments,
    Either,
    OpenTest,
    Value,
    alternatives,
    texts_in,
)
from pytest_selectors.jobs.python.options import TaskOptions
from pytest_selectors.jobs.python.relevance import Trait

_CHOOSER = re.compile(r"(?i)branch|circuit|latestonly|skip|approval")
_SKIPPING_OPTION = re.compile(
    r"soft_fail|never_fail|silent_fail|skipped_states|skip_(on|when|if|exit)\w*|(run|skip)_if"
)
_AFTER_ANY = ("one_success", "one_done", "none_failed_min_one_success", "none_failed_or_skipped")
_ALWAYS = ("all_done", "none_failed", "always", "dummy")
_AFTER_FAILURE = ("one_failed", "all_failed")


class Skips:
    """Each answer is True, False, or an Either of those."""

    def __init__(
        self,
        evaluator: Evaluator,
        dag: AirflowDag,
        result_of: Callable[[AirflowTask], Value],
        items_of: Callable[[AirflowTask], tuple[Value, ...]],
    ) -> None:
        """`result_of` gives what a task returns, and `items_of` what it is mapped over."""
        self._evaluator = evaluator
        self._state = evaluator.state
        self._dag = dag
        self._result_of = result_of
        self._items_of = items_of
        self._failure = OpenTest(FAILED)
        self._starts: dict[AirflowTask, Value] = {}
        self.ends_well = cache(self._ends_well)
        self._choice = cache(self._chosen)

    def starts(self, task: AirflowTask) -> Value:
        """Whether its own code is started."""
        if task not in self._starts:
            self._starts[task] = False  # Airflow refuses a cycle
            with self._state.ways.afresh(task.answers):
                self._starts[task] = self._small(task, self._all(self._gates(task)))
        return self._starts[task]

    def _gates(self, task: AirflowTask) -> list[Value]:
        state, settings = self._state, task.instance.settings()
        ways = state.ways
        gates: list[Value] = []
        ends: list[Value] = []
        for other, answers in task.upstream:
            lets_it = self._lets_run(other, task) if _is_chooser(other) else True
            end = self.ends_well(other)
            with ways.assuming(answers):
                gates.append(ways.written(lets_it, True, task.answers))
                ends.append(ways.written(end, ABSENT, task.answers))
        gates.append(self._by_rule(task, ends))
        for other in sorted(task.ancestors(), key=self._dag.tasks.index):
            heeds_rules = other.instance.settings().get(None, "ignore_downstream_trigger_rules")
            if "circuit" in other.instance.kind.lower() and heeds_rules is not False:
                gates.append(self._lets_run(other, task))
        if self._dag.has_lost_links:
            for other in self._dag.tasks:
                if other is not task and task not in other.ancestors() and self._may_skip(other):
                    gates.append(self._maybe(f"{other.id} does not skip {task.id}"))
                    break
        command = settings.keywords.get("bash_command")
        for text in texts_in(command):  # it may skip itself before its last call
            if operators.may_exit_99(state.reading, text.rsplit("dbt ", 1)[0]):
                gates.append(self._maybe(f"{task.id} does not skip itself"))
        if task.skipper:
            gates.append(self._maybe(f"{task.skipper} does not skip {task.id}"))
        hooks = CallArguments([], settings.keywords)
        if loading.has_passed(state, hooks.get(None, "start_date")) is False:
            gates.append(False)
        if hooks.get(None, "run_if") or Trait.SKIP in self._evaluator.traits.of(
            hooks.get(None, "pre_execute")
        ):
            gates.append(self._maybe(f"the condition of {task.id} lets it run"))
        if hooks.get(None, "end_date"):
            has_ended = loading.has_passed(state, hooks.get(None, "end_date"))
            gates.append(
                self._maybe("its end_date has not passed") if has_ended is None else not has_ended
            )
        return gates

    def _by_rule(self, task: AirflowTask, ends: list[Value]) -> Value:
        if not ends or task.rule in _ALWAYS:
            return True
        if task.rule in _AFTER_FAILURE:
            return Either(self._failure, True, False)
        if task.rule in (*_AFTER_ANY, "all_skipped"):
            has_any = self._any(ends, of_none=task.rule != "all_skipped")
            return self._not(has_any) if task.rule == "all_skipped" else has_any
        has_all = self._all(ends)
        if task.rule in ("all_success", "none_skipped"):
            return has_all
        maybe = self._maybe(f"the trigger rule of {task.id} lets it run")
        return self._any([has_all, maybe]) if task.rule.startswith("all_done_") else maybe

    def _ends_well(self, task: AirflowTask) -> Value:
        """Whether it ends in success, and not as skipped."""
        with self._state.ways.afresh(task.answers):
            gates = [self.starts(task)]
            if self._skips_itself(task):
                gates.append(self._maybe(f"{task.id} is not skipped"))
            for items in self._items_of(task):
                gates.append(self._state.truth(items, f"{task.id} has something to map over"))
            return self._small(task, self._all(gates))

    def _may_skip(self, task: AirflowTask) -> bool:
        is_plain = task.rule in ("all_success", "none_skipped", *_ALWAYS, *_AFTER_ANY)
        is_plain &= not task.mapped and not task.skipper
        return _is_chooser(task) or self._skips_itself(task) or not is_plain

    def _skips_itself(self, task: AirflowTask) -> bool:
        state, instance = self._state, task.instance
        options = TaskOptions(state, instance.settings())
        for name in filter(_SKIPPING_OPTION.fullmatch, options.values):
            if state.truth(options.get(name)) is not False or (
                options.get(name) == 0 and "exit" in name
            ):
                return True
        code = (
            CallArguments([], options.values).get(None, "python_callable"),
            options.values.get("post_execute"),
        )
        if Trait.SKIP in self._evaluator.traits.of(instance.of, code):
            return True
        if is_foreign(getattr(code[0], "name", "")):
            return True
        if options.rest and "sensor" in instance.kind.lower():
            return True
        commands = [options.values.get("bash_command")]
        if instance.kind.endswith(".bash"):
            commands.append(self._result_of(task))
        return any(operators.may_exit_99(state.reading, text) for text in texts_in(tuple(commands)))

    def _lets_run(self, chooser: AirflowTask, task: AirflowTask) -> Value:
        """A branch or a short circuit that does not run skips nothing by itself."""
        state = self._state

        def lets(choice: Value) -> Value:
            if isinstance(choice, bool):
                return choice
            if not state.is_known(choice):
                return self._maybe(f"{chooser.id} does not skip {task.id}")
            followed = set(texts_in(choice))
            for one in task, *task.ancestors():
                groups = {one.id.rsplit(".", depth)[0] for depth in range(len(one.steps))}
                if followed & groups and chooser in one.ancestors():
                    return True
            return False

        choice = self._choice(chooser)
        lets_it = state.ways.cases((choice,), lambda: lets(state.ways.narrowed(choice)))
        return self._any([self._not(self.starts(chooser)), lets_it])

    def _chosen(self, chooser: AirflowTask) -> Value:
        """The ids that a branch follows, or whether a short circuit goes on."""
        is_plain = (
            "python_callable" in chooser.instance.arguments.keywords and not chooser.instance.of
        )
        result = self._result_of(chooser) if is_plain else self._state.unknown(f"xcom.{chooser.id}")
        with self._state.ways.afresh(chooser.answers):
            if "circuit" in chooser.instance.kind.lower():
                return self._state.truth(result, f"{chooser.id} lets the DAG go on")
            return result

    def _maybe(self, words: str) -> Value:
        return Either(self._state.ways.test(words), True, False)

    def _small(self, task: AirflowTask, answer: Value) -> Value:
        return (
            answer if len(alternatives(answer)) <= 32 else self._maybe(f"{task.id} is not skipped")
        )

    def _not(self, answer: Value) -> Value:
        return self._state.ways.each(answer, lambda one: one if one is ABSENT else not one)

    def _all(self, answers: list[Value]) -> Value:
        """One that is absent does not count."""
        result: Value = True
        for answer in answers:
            result = self._both(result, answer)
            if len(alternatives(result)) > 200:
                return self._maybe("no earlier task is skipped")
        return result

    def _both(self, first: Value, second: Value) -> Value:
        each = self._state.ways.each
        return each(first, lambda one: one and each(second, lambda other: other is not False))

    def _any(self, answers: list[Value], of_none: bool = False) -> Value:
        """`of_none` is the answer where all are absent."""
        each = self._state.ways.each
        none_holds = self._all([self._not(answer) for answer in answers])
        all_absent = self._all([each(answer, lambda one: one is ABSENT) for answer in answers])
        return each(all_absent, lambda one: of_none if one else self._not(none_holds))


def _is_chooser(task: AirflowTask) -> bool:
    bases = task.instance.of.lineage() if task.instance.of else []
    names = [task.instance.class_name, *(str(getattr(base, "name", "")) for base in bases[1:])]
    return any(map(_CHOOSER.search, names))
