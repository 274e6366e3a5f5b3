"""One pass over a Python file, which gives its jobs."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from pathlib import Path

from pytest_selectors.jobs import disk, signs
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.conditions import in_words
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.python import dagster_sites
from pytest_selectors.jobs.python.airflow.building import Airflow
from pytest_selectors.jobs.python.evaluator import functions, loops
from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator
from pytest_selectors.jobs.python.evaluator.values import UNSET, Either, Function, Value
from pytest_selectors.jobs.python.evaluator.ways import StopKind
from pytest_selectors.jobs.python.evaluator.wording import name_of
from pytest_selectors.jobs.python.libraries.command_line import CommandLine
from pytest_selectors.jobs.python.libraries.dataform import DataformClient
from pytest_selectors.jobs.python.libraries.processes import Subprocesses
from pytest_selectors.jobs.python.libraries.unseen import UnseenCalls
from pytest_selectors.jobs.python.prefect.commands import PrefectCommands
from pytest_selectors.jobs.python.prefect.flows import PrefectFlows
from pytest_selectors.jobs.python.prefect.tasks import PrefectTasks
from pytest_selectors.jobs.python.recorder import PythonJob, Recorder, Turn
from pytest_selectors.jobs.python.source import is_main_block, parse
from pytest_selectors.jobs.signs import passages, prose
from pytest_selectors.jobs.signs.passages import Passage
from pytest_selectors.support.cache import digest

_ORCHESTRATOR = re.compile(r"(?m)^(from|import) (airflow|cosmos|prefect)")
LIBRARIES = (CommandLine, Subprocesses, PrefectCommands, DataformClient, UnseenCalls)


class PythonSurvey:
    """Loads the file as a script, runs its tasks and flows, and then each function that is left."""

    def __init__(
        self,
        reading: Reading,
        file: Path,
        argv: Sequence[str] = (),
        start: JobContext | None = None,
        started: tuple[str, str] | None = None,
        is_whole: bool = True,
    ) -> None:
        """`argv` and `start` come from a shell that starts the file, `started` from a DAG.

        Without `is_whole`, what jobs have put off is only read if it may explain a line.
        """
        origin = repr((str(file), argv, started, start and [start.position, start.env]))
        self._evaluator = evaluator = Evaluator(reading, file, digest(origin))
        self._recorder = recorder = Recorder(evaluator, argv, start or JobContext(reading))
        tasks = PrefectTasks(recorder)
        evaluator.libraries = [Airflow(recorder, started), tasks, PrefectFlows(tasks)]
        evaluator.libraries += [library(recorder) for library in LIBRARIES]
        self._dagster_lines: set[int] = set()
        tree = parse(file)
        if dagster_sites.uses_dagster(disk.read_text(file)):
            self._add_dagster(dagster_sites.calls(reading, file, tree))
            recorder.accounted |= dagster_sites.idle_lines(tree)
        with recorder.running(Turn(recorder.main), {}, []):
            self._load(tree.body)
        self._run_tasks()
        if is_whole or self._has_unexplained_code(file, tree):
            self._read_what_is_put_off()
        self.has_started_tool = recorder.has_started_tool
        self.has_started_tool |= any(call.has_sign for call in recorder.main.calls())
        if self.has_started_tool or not argv:  # else the shell takes the script as unread anyway
            self._call_the_rest()
        recorder.finish()
        self.main = recorder.main
        self.jobs = recorder.jobs
        self.aliases = recorder.aliases
        self.unexplained = self._unexplained(file, tree)

    def _load(self, body: list[ast.stmt]) -> None:
        """An orchestrator imports the file, so its jobs do not see what only a script does."""
        evaluator, recorder, top = self._evaluator, self._recorder, self._evaluator.top
        ways = evaluator.state.ways
        last = body[-1:] if body and is_main_block(body[-1]) else []
        before = body[: len(body) - len(last)]
        may_be_imported = not recorder.argv and _ORCHESTRATOR.search(disk.read_text(top.file))
        if may_be_imported and any(map(_asks_for_name, before)):
            test = ways.test("the file is run as a script")
            top.define("__name__", Either(test, "__main__", top.file.stem))
        ending = evaluator.block(before, top)
        recorder.fails_to_load = ending is UNSET
        errors = [stop for stop in ways.stops if stop.kind is StopKind.ERROR and not stop.answers]
        recorder.loads_if = in_words(frozenset(stop.unless for stop in errors))
        with ways.watching() as changes:
            loops.go_on(evaluator.state, ending, lambda: evaluator.block(last, top))
        for cell, earlier in changes.earlier.items():
            if earlier[0] is not UNSET:
                recorder.by_script.earlier[cell] = earlier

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

    def _has_unexplained_code(self, file: Path, tree: ast.Module) -> bool:
        if not any(job.put_off for job in self._recorder.jobs):
            return False
        functions = self._evaluator.functions.values()
        return any(map(self._is_left, functions)) or bool(self._unexplained(file, tree).calls())

    def _read_what_is_put_off(self) -> None:
        for job in self._recorder.jobs:
            self._recorder.later += job.put_off
            job.put_off = []
        self._run_tasks()

    def _is_left(self, function: Function) -> bool:
        """Whether it may lead to dbt, and nothing has been seen to call it."""
        if self._evaluator.entered[function.node] or function.node.lineno in self._dagster_lines:
            return False
        return self._evaluator.traits.may_call(function)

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
        evaluator, recorder = self._evaluator, self._recorder
        recorder.is_guessing = True
        started: list[tuple[Function, int, list[PythonJob]]] = []
        tried: set[ast.AST] = set()
        while untried := [one for node, one in evaluator.functions.items() if node not in tried]:
            for function in untried:
                tried.add(function.node)
                if self._is_left(function):
                    count = len(recorder.jobs)
                    self._call_blindly(function)
                    started.append(
                        (function, evaluator.entered[function.node], recorder.jobs[count:])
                    )
        for function, entries, jobs in started:
            for job in jobs:
                job.is_fragment, job.is_script, job.schedules = True, True, []
                if evaluator.entered[function.node] > entries and function.name != "__init__":
                    recorder.jobs.remove(job)

    def _call_blindly(self, function: Function) -> None:
        job = self._recorder.add_job(function.name, function.node.lineno)
        with self._recorder.running(Turn(job), {}, []):
            functions.call_blindly(self._evaluator, self._with_owner(function))
        self._run_tasks()

    def _with_owner(self, function: Function) -> Value:
        """A method, on an object that is made with any arguments."""
        evaluator, owner = self._evaluator, function.owner
        if owner is None or function.binding in ("staticmethod", "property"):
            return function
        if function.name == "__init__":
            return owner
        with self._recorder.muted():
            instance = functions.call_blindly(evaluator, owner)
        return evaluator.attribute(instance, function.name)


def _asks_for_name(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and "__name__" in name_of(node.test)
