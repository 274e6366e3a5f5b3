"""The DAGs and tasks that a file makes, and the order among them."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, field

from pytest_selectors.jobs.python.evaluator.functions import Frame
from pytest_selectors.jobs.python.evaluator.values import Answers, CallArguments, Instance
from pytest_selectors.jobs.python.recorder import PythonJob

DECORATED = "airflow.task."  # and then the kind, such as "bash"
OUTPUT = "airflow.XComArg"  # its arguments are a task and a key
# The packages whose operators and functions skip a task only where their names or arguments say so.
_OF_AIRFLOW = re.compile(r"^(airflow|cosmos|astronomer|pendulum|\*$)|provider")
# With these trigger rules a task does not wait for all that stand before it.
_EAGER_RULES = ("one_success", "one_failed", "one_done", "always", "dummy")


@dataclass(eq=False)
class AirflowDag:
    """A DAG, or the tasks that are made with none in sight."""

    job: PythonJob
    instance: Instance | None = None
    tasks: list[AirflowTask] = field(default_factory=list)
    is_registered: bool = False  # by `with` or `@dag`, so that Airflow finds it under no name
    is_handed_over: bool = False  # to code that is not followed, which may register it
    changer: str = ""  # code of an unknown package, which may change its schedule
    has_lost_links: bool = False  # code that is not followed may have ordered its tasks

    @property
    def settings(self) -> CallArguments:
        return self.instance.settings() if self.instance else CallArguments()


@dataclass(eq=False)
class AirflowTask:
    """A task, or a group of them."""

    instance: Instance
    id: str  # with those of its groups in front
    steps: tuple[str, ...]
    dag: AirflowDag | None
    group: AirflowTask | None
    frames: list[Frame]
    made_in: PythonJob
    rule: str = "all_success"  # empty if it is not known
    members: list[AirflowTask] | None = None  # of a group
    upstream: list[tuple[AirflowTask, Answers]] = field(default_factory=list)
    mapped: CallArguments | None = None  # what `expand` is given
    skipper: str = ""  # code that is not followed, and that may keep it from running

    @property
    def answers(self) -> Answers:
        """Those under which it exists."""
        return self.instance.born.answers

    def all_tasks(self) -> list[AirflowTask]:
        if self.members is None:
            return [self]
        return [task for member in self.members for task in member.all_tasks()]

    def roots(self) -> list[AirflowTask]:
        """Those that may have none of the group before them."""
        inside = self.all_tasks()
        led = set()
        for task in inside:
            if any(
                other in inside and _always_linked(other, task, task) for other, _ in task.upstream
            ):
                led.add(task)
        return [task for task in inside if task not in led]

    def leaves(self) -> list[AirflowTask]:
        """Those that may have none of the group after them."""
        inside = self.all_tasks()
        followed = set()
        for task in inside:
            followed |= {other for other, _ in task.upstream if _always_linked(other, task, other)}
        return [task for task in inside if task not in followed]

    def ancestors(self) -> set[AirflowTask]:
        """All that may stand before it."""
        found: set[AirflowTask] = set()
        waiting = [self]
        for task in waiting:  # which grows
            new = {other for other, _ in task.upstream} - found
            found |= new
            waiting += new
        return found

    def awaited(self) -> set[AirflowTask]:
        """All that have ended when it starts, wherever they exist."""
        found: set[AirflowTask] = set()
        waiting = [self]
        for task in waiting:  # which grows
            is_eager = task.rule in _EAGER_RULES or not task.rule
            if is_eager and (len(task.upstream) > 1 or not task.rule.startswith("one_")):
                continue
            for other, answers in task.upstream:
                if other not in found and answers.items() <= (self.answers | other.answers).items():
                    found.add(other)
                    if answers.items() <= self.answers.items():
                        waiting.append(other)
        return found


def _always_linked(earlier: AirflowTask, later: AirflowTask, given: AirflowTask) -> bool:
    """Whether both tasks and their link are there wherever `given` is."""
    links = [answers for other, answers in later.upstream if other is earlier]
    needs = [answers | earlier.answers | later.answers for answers in links]
    return any(answers.items() <= given.answers.items() for answers in needs)


def tasks_before(
    task: AirflowTask, others: Collection[AirflowTask]
) -> tuple[set[AirflowTask], set[AirflowTask]]:
    """Those of `others` that end before a task starts, and those that only may."""
    before = task.awaited().intersection(others)
    unproven = task.ancestors().intersection(others) - before
    if task.dag and task.dag.has_lost_links:
        unproven = {other for other in others if task not in other.awaited()} - before - {task}
    return before, unproven


def is_foreign(dotted: str) -> bool:
    """Whether a name is from a package of which nothing is known, and the repository lacks."""
    package, dot, _ = dotted.partition(".")
    return bool(dot) and package not in sys.stdlib_module_names and not _OF_AIRFLOW.search(package)
