"""The tasks and blocks of prefect-dbt and prefect-shell, and Prefect 1's shell tasks."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable
from functools import partial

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
from pytest_selectors.jobs.python.options import TaskOptions, options_of
from pytest_selectors.jobs.python.recorder import Recorder

_VERBS = {"build": "build", "model": "run", "test": "test", "snapshot": "snapshot", "seed": "seed"}
_VERBS["source_freshness"] = "source freshness"
_OPERATIONS = ("DbtCoreOperation", "ShellOperation")
_OLD_TASKS = ("DbtShellTask", "ShellTask")
_ORCHESTRATOR = "PrefectDbtOrchestrator"
_MAY_RUN = re.compile(r"a?(run|trigger|execute)(_\w+)?")
_BUILT_KINDS = "--resource-type model --resource-type seed --resource-type snapshot".split()


class PrefectCommands(RecordingLibrary):
    """Each builds its command as the package's own code does."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._made_at: dict[Instance, Frame] = {}

    def call(self, name: str, given: CallArguments) -> Value:
        if not name.startswith("prefect"):
            return UNSET
        owner, _, short = name.rpartition(".")
        if short in ("fn", "aio"):
            return self.call(owner, given)
        if short == "submit":
            with self.evaluator.out_of_turn():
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
        elif name.startswith("prefect_dbt.c") and "cloud" not in name and _may_run(name):
            self.recorder.unread(f"dbt is called through `{short}`, which cannot be read")
        else:
            return UNSET
        return self.state.result()

    def made(self, instance: Instance) -> bool:
        if instance.class_name in (*_OPERATIONS, *_OLD_TASKS, _ORCHESTRATOR):
            self._made_at[instance] = self.evaluator.frames[-1]
        if instance.class_name == _ORCHESTRATOR:
            self.recorder.add([])  # which explains its line
        return instance in self._made_at

    def attribute(self, instance: Instance, name: str) -> Value:
        starts = ("run", "arun", "__call__")
        if instance.class_name == _ORCHESTRATOR and name == "run_build":
            return Modelled(partial(self._run_build, instance))
        if instance in self._made_at and name.endswith("trigger"):  # which does not wait
            return Modelled(partial(self._trigger, instance))
        if instance in self._made_at and name in starts:
            return Modelled(partial(self._run, instance))
        if instance.kind.startswith("prefect_dbt.core") and _MAY_RUN.fullmatch(name):
            return Modelled(partial(self.call, f"{instance.kind}.{name}"))
        return UNSET

    def _trigger(self, instance: Instance, given: CallArguments) -> Value:
        with self.evaluator.out_of_turn():
            return self._run(instance, given)

    def _run_build(self, orchestrator: Instance, given: CallArguments) -> Value:
        """It builds what `dbt ls` gives, and runs the tests whose parents are all among that."""
        state, recorder = self.state, self.recorder
        own = options_of(state, orchestrator, ("settings", "manifest_path", "executor"))
        options = self._options(given, "select", "exclude", "full_refresh", "only_fresh_sources")

        def run(words: list[str], doubt: str) -> None:
            with state.ways.assuming({state.ways.test(doubt): True} if doubt else {}):
                recorder.words(["dbt", *words], recorder.context())

        def read() -> None:
            if own.has("executor"):
                recorder.unread("this orchestrator has an executor of its own")
                return
            words = options.flag("--select", "select") + options.flag("--exclude", "exclude")
            words = words or ["--select", "fqn:*"]  # the default selector does not apply
            words += options.flag("--target", "target") + options.words("extra_cli_args")
            words += own.inner("settings").flag("--project-dir", "project_dir")
            words += own.inner("settings").flag("--profiles-dir", "profiles_dir")
            may_skip = own.has("cache") or options.has("only_fresh_sources")
            refresh = options.switch("--full-refresh", "full_refresh")
            run(
                ["build", *_BUILT_KINDS, *refresh, *words], "no node is skipped" if may_skip else ""
            )
            if own.member("test_strategy") != "SKIP":
                run(["test", *words], "the orchestrator builds all parents of the test")

        recorder.in_each_case((orchestrator, *given.values()), read)
        return state.result()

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


def _may_run(name: str) -> bool:
    """Whether a function of prefect-dbt, or a method of one of its tasks, may start dbt."""
    return any(map(_MAY_RUN.fullmatch, name.split(".")[-2:]))
