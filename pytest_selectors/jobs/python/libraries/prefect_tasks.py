"""The tasks and blocks of prefect-dbt and prefect-shell, and Prefect 1's shell tasks."""

from __future__ import annotations

import shlex
from typing import Any

from msgspec.structs import replace

from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.python.evaluator.values import (
    CallArguments,
    External,
    Instance,
    Modelled,
    last_name,
)
from pytest_selectors.jobs.python.libraries.base import Library, TaskOptions

_VERBS = {"build": "build", "model": "run", "test": "test", "snapshot": "snapshot", "seed": "seed"}
_VERBS["source_freshness"] = "source freshness"
_OPERATIONS = ("DbtCoreOperation", "ShellOperation")
_OLD_TASKS = ("DbtShellTask", "ShellTask")
_SAME_TASK = ("submit", "fn", "aio")


class PrefectTasks(Library):
    """Each builds its command as the package's own code does."""

    def call(self, name: str, given: CallArguments) -> Any:
        if not name.startswith("prefect"):
            return NotImplemented
        owner, _, short = name.rpartition(".")
        if short in _SAME_TASK:
            return self.call(owner, given)
        if short == "with_options":
            return External(owner)
        if short == "load" and last_name(owner) in _OPERATIONS:
            self.recorder.unread(
                "the commands of this block are kept on Prefect's server", "Dbt" in owner
            )
            return self.machine.computed()
        verb = _VERBS.get(short.removeprefix("a").removeprefix("run_dbt_"))
        if short.removeprefix("a") == "trigger_dbt_cli_command":
            options = self._options(given, "command", "profiles_dir", "project_dir")
            self.recorder.in_each_case(lambda: self._dbt(options.text("command"), options))
        elif verb and "run_dbt_" in short:
            options = self._options(given, "profiles_dir", "project_dir")
            self.recorder.in_each_case(lambda: self._dbt(verb, options))
        elif short == "shell_run_command":
            options = self._options(given, "command", "env", "helper_command")
            self.recorder.in_each_case(lambda: self._shell(options))
        else:
            return NotImplemented
        return self.machine.computed()

    def made(self, instance: Instance) -> Any:
        if instance.class_name not in (*_OPERATIONS, *_OLD_TASKS):
            return NotImplemented
        instance.attributes["__frame__"] = self.machine.frames[-1]
        return None

    def attribute(self, instance: Instance, name: str) -> Any:
        starts = ("run", "arun", "trigger", "atrigger", "__call__")
        if "__frame__" in instance.attributes and name in starts:
            return Modelled(lambda given: self._run(instance, given))
        return NotImplemented

    def _run(self, instance: Instance, given: CallArguments) -> Any:
        options = TaskOptions(
            self.machine, instance.attributes | self._options(given, "command").values
        )
        self.machine.frames.append(instance.attributes["__frame__"])  # its commands are there
        try:
            if instance.class_name in _OPERATIONS:
                self.recorder.in_each_case(lambda: self._operation(instance.class_name, options))
            else:
                self.recorder.in_each_case(lambda: self._shell(options))
        finally:
            self.machine.frames.pop()
        return self.machine.computed()

    def _options(self, given: CallArguments, *order: str) -> TaskOptions:
        named = dict(zip(order, given.positional, strict=False))
        return TaskOptions(self.machine, named | given.keywords)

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
        state = self.recorder.state(options.raw("working_dir", "cwd"), options.raw("env"))
        if options.values.get("dbt_cli_profile") is None:
            return state
        target = options.inner("dbt_cli_profile").text("target")  # it writes the profile itself
        return replace(state, hosted_target=target)
