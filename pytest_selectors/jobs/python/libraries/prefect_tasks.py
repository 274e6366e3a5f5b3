"""The tasks and blocks of prefect-dbt and prefect-shell, and Prefect 1's shell tasks."""

from __future__ import annotations

import shlex
from collections.abc import Callable

from msgspec.structs import replace

from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.python.evaluator.functions import Frame
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    External,
    Instance,
    Modelled,
    Value,
    last_name,
)
from pytest_selectors.jobs.python.libraries.base import RecordingLibrary
from pytest_selectors.jobs.python.options import TaskOptions
from pytest_selectors.jobs.python.recorder import Recorder

_VERBS = {"build": "build", "model": "run", "test": "test", "snapshot": "snapshot", "seed": "seed"}
_VERBS["source_freshness"] = "source freshness"
_OPERATIONS = ("DbtCoreOperation", "ShellOperation")
_OLD_TASKS = ("DbtShellTask", "ShellTask")
_SAME_TASK = ("submit", "fn", "aio")


class PrefectTasks(RecordingLibrary):
    """Each builds its command as the package's own code does."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._made_at: dict[Instance, Frame] = {}

    def call(self, name: str, given: CallArguments) -> Value:
        if not name.startswith("prefect"):
            return UNSET
        owner, _, short = name.rpartition(".")
        if short in _SAME_TASK:
            return self.call(owner, given)
        if short == "with_options":
            return External(owner)
        if short == "load" and last_name(owner) in _OPERATIONS:
            self.recorder.unread(
                "the commands of this block are kept on Prefect's server", "Dbt" in owner
            )
            return self.state.result()
        verb = _VERBS.get(short.removeprefix("a").removeprefix("run_dbt_"))
        if short.removeprefix("a") == "trigger_dbt_cli_command":
            options = self._options(given, "command", "profiles_dir", "project_dir")
            self._in_each_case(options, lambda: self._dbt(options.text("command"), options))
        elif verb and "run_dbt_" in short:
            options = self._options(given, "profiles_dir", "project_dir")
            self._in_each_case(options, lambda: self._dbt(verb, options))
        elif short == "shell_run_command":
            options = self._options(given, "command", "env", "helper_command")
            self._in_each_case(options, lambda: self._shell(options))
        else:
            return UNSET
        return self.state.result()

    def made(self, instance: Instance) -> bool:
        if instance.class_name in (*_OPERATIONS, *_OLD_TASKS):
            self._made_at[instance] = self.evaluator.frames[-1]
        return instance in self._made_at

    def attribute(self, instance: Instance, name: str) -> Value:
        starts = ("run", "arun", "trigger", "atrigger", "__call__")
        if instance in self._made_at and name in starts:
            return Modelled(lambda given: self._run(instance, given))
        return UNSET

    def _in_each_case(self, options: TaskOptions, read: Callable[[], None]) -> None:
        words = tuple(value for name, value in options.values.items() if name != "env")
        self.recorder.in_each_case(words, read, options.get("env"))

    def _run(self, instance: Instance, given: CallArguments) -> Value:
        settings = CallArguments([], instance.settings().keywords, instance.arguments.rest)
        options = self._options(settings.updated(given), "command")
        self.evaluator.frames.append(self._made_at[instance])  # its commands are there
        try:
            if instance.class_name in _OPERATIONS:
                self._in_each_case(options, lambda: self._operation(instance.class_name, options))
            else:
                self._in_each_case(options, lambda: self._shell(options))
        finally:
            self.evaluator.frames.pop()
        return self.state.result()

    def _options(self, given: CallArguments, *order: str) -> TaskOptions:
        return TaskOptions(self.state, given, order)

    def _dbt(self, command: str, options: TaskOptions) -> None:
        """The command is split at blanks, so quotes in it stay."""
        words = ["dbt", *(word for word in command.split() if word != "dbt")]
        words += options.flag("--profiles-dir", "profiles_dir")
        words += options.flag("--project-dir", "project_dir")
        self.recorder.words(words + options.words("extra_command_args"), self._state(options))

    def _operation(self, kind: str, options: TaskOptions) -> None:
        flags = []
        if kind == "DbtCoreOperation":
            flags += options.flag("--profiles-dir", "profiles_dir")
            flags += options.flag("--project-dir", "project_dir")
        lines = [f"{line} {shlex.join(flags)}" for line in options.words("commands")]
        self.recorder.script("\n".join(lines), self._state(options))

    def _shell(self, options: TaskOptions) -> None:
        lines = [options.text("helper_command", "helper_script"), options.text("command")]
        self.recorder.script("\n".join(lines), self._state(options))

    def _state(self, options: TaskOptions) -> JobContext:
        state = self.recorder.context(options.get("working_dir", "cwd"), options.get("env"))
        if options.values.get("dbt_cli_profile") is None:
            return state
        target = options.inner("dbt_cli_profile").text("target")  # it writes the profile itself
        return replace(state, hosted_target=target)
