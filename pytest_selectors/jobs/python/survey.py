"""One pass over a Python file, which gives its jobs."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pytest_selectors.jobs import signs
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.python import dagster_sites
from pytest_selectors.jobs.python.evaluator import functions, modules
from pytest_selectors.jobs.python.evaluator.interpreter import Interpreter
from pytest_selectors.jobs.python.evaluator.values import Function
from pytest_selectors.jobs.python.libraries import unseen
from pytest_selectors.jobs.python.libraries.airflow import Airflow
from pytest_selectors.jobs.python.libraries.command_line import CommandLine
from pytest_selectors.jobs.python.libraries.dataform import DataformClient
from pytest_selectors.jobs.python.libraries.prefect import Prefect
from pytest_selectors.jobs.python.libraries.prefect_tasks import PrefectTasks
from pytest_selectors.jobs.python.libraries.processes import Subprocesses
from pytest_selectors.jobs.python.recorder import PythonJob, Recorder, Turn
from pytest_selectors.jobs.signs import passages, prose
from pytest_selectors.jobs.signs.passages import Passage

LIBRARIES = (CommandLine, Subprocesses, Airflow, PrefectTasks, Prefect, DataformClient)


class PythonSurvey:
    """Loads the file as a script, runs its tasks and flows, and then each function that is left."""

    def __init__(
        self,
        reading: Reading,
        file: Path,
        argv: Sequence[str] = (),
        start: JobContext | None = None,
    ) -> None:
        """`argv` and `start` are given where a job's shell starts the file."""
        self.reading = reading
        self._machine = machine = Interpreter(reading, file)
        self._recorder = recorder = Recorder(machine, list(argv), start or JobContext(reading))
        machine.libraries = [library(recorder) for library in LIBRARIES]
        machine.unseen = partial(unseen.lose_sight, recorder)
        self._dagster_lines: set[int] = set()
        machine.matters = recorder.relevance.of_values
        machine.overflow = recorder.overflow
        tree = modules.parse(file)
        if dagster_sites.uses_dagster(read_text(file)):
            self._add_dagster(dagster_sites.calls(reading, file, tree))
            recorder.accounted |= dagster_sites.idle_lines(tree)
        with recorder.running(Turn(recorder.main), {}, []):
            machine.block(tree.body, machine.top)
        self._run_tasks()
        self._call_the_rest()
        recorder.fold_variants()
        self.main = recorder.main
        self.jobs = recorder.jobs
        self.aliases = recorder.aliases
        self.unexplained = self._unexplained(file, tree)

    def _unexplained(self, file: Path, tree: ast.Module) -> Passage:
        """The file with only the lines that show a call which nothing has been seen to run."""
        code = passages.of_text(file)
        wanted = {at.line for at in code.calls()} - self._recorder.accounted
        if wanted:
            wanted &= {at.line for at in Passage(code.at, prose.without(tree, code.text)).calls()}
        lines = code.text.split("\n")
        for index in range(len(lines)):
            is_continued = index in wanted and not signs.shows_call(lines[index - 1])
            if index + 1 not in wanted and not is_continued:
                lines[index] = ""
        return Passage(code.at, "\n".join(lines))

    def _add_dagster(self, calls: list[Call]) -> None:
        self._recorder.main.runs[None] += calls
        for call in calls:
            self._dagster_lines.update(at.line for at in call.via)
        self._recorder.accounted |= self._dagster_lines

    def _run_tasks(self) -> None:
        later = self._recorder.later
        while later:
            later.pop(0)()

    def _call_the_rest(self) -> None:
        """Code that cannot be seen may call these. One that another of them calls is not a job."""
        machine, recorder = self._machine, self._recorder
        started: list[tuple[Function, int, list[PythonJob]]] = []
        taken = set()
        for function in machine.functions:  # which grows
            if machine.entered[function.node] or function.node in taken:
                continue
            taken.add(function.node)
            is_dagster = function.node.lineno in self._dagster_lines
            if is_dagster or not recorder.relevance.of_values(function):
                continue
            count = len(recorder.jobs)
            job = recorder.add_job(function.name, function.node.lineno, is_fragment=True)
            with recorder.running(Turn(job), {}, []):
                functions.call_blindly(machine, self._with_owner(function))
            self._run_tasks()
            started.append((function, machine.entered[function.node], recorder.jobs[count:]))
        for function, entries, jobs in started:
            for job in jobs:
                job.is_fragment, job.schedules = True, []
                if machine.entered[function.node] > entries and function.name != "__init__":
                    recorder.jobs.remove(job)

    def _with_owner(self, function: Function) -> Any:
        """A method, on an object that is made with any arguments."""
        machine, owner = self._machine, function.owner
        if owner is None or function.binding in ("staticmethod", "property"):
            return function
        if function.name == "__init__":
            return owner
        with self._recorder.muted():
            count = len(self._recorder.later)
            instance = functions.call_blindly(machine, owner)
            del self._recorder.later[count:]
        return machine.attribute(instance, function.name)
