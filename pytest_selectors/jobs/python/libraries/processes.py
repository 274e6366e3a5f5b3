"""subprocess, os.system and dbtRunner, and what they inherit from the process."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from pytest_selectors.jobs import signs
from pytest_selectors.jobs.python.evaluator import operations
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Cell,
    Entries,
    GivenText,
    Instance,
    Modelled,
    Value,
    last_name,
)
from pytest_selectors.jobs.python.evaluator.ways import StopKind
from pytest_selectors.jobs.python.libraries.base import RecordingLibrary
from pytest_selectors.jobs.python.options import TaskOptions, options_of

_SUBPROCESS = [f"subprocess.{name}" for name in "run call check_call check_output Popen".split()]
_THROUGH_SHELL = """
    os.system os.popen subprocess.getoutput subprocess.getstatusoutput
    asyncio.create_subprocess_shell asyncio.subprocess.create_subprocess_shell
""".split()
_RUNNERS = ("dbtRunner", "PrefectDbtRunner")
_PROCESS = "subprocess.Popen"


class Subprocesses(RecordingLibrary):
    """Python's own ways of starting a program, and dbt's of running in this process."""

    def call(self, name: str, given: CallArguments) -> Value:
        state, recorder = self.state, self.recorder
        command = given.get(0, "args", "cmd", "command")
        waits = not name.endswith(("Popen", "popen")) and "create_subprocess" not in name
        if name in _SUBPROCESS:
            self._start(command, given, given.get(None, "shell"), waits)
        elif name in _THROUGH_SHELL:
            self._start(command, given, True, waits)
        elif name.endswith("create_subprocess_exec"):
            self._start(tuple(given.positional), given, False, waits)
        elif name in ("os.execvp", "os.execv"):
            self._start(given.get(1), given, False, waits)
            state.ways.stop(StopKind.QUIET, "the program is not replaced")
        elif last_name(name) == "dbtRunner":
            recorder.add([])  # which explains its line
            return Instance(name, state.ways.birth(), given)
        elif name == "os.chdir":
            self._add_to(recorder.folders, given.get(0, "path"))
        elif name == "os.putenv":
            operations.set_item(state, state.environ, given.get(0), given.get(1))
        elif name == "contextlib.chdir":
            return Instance(name, state.ways.birth(), given)
        elif name == "dotenv.load_dotenv":
            self._add_to(recorder.env_files, given.get(0, "dotenv_path") or ".env")
        elif name in ("sys.path.insert", "sys.path.append") and given.positional:
            state.ways.each(given.positional[-1], self._add_to_path)
        else:
            return UNSET
        if not waits:
            return Instance(
                _PROCESS, state.ways.birth(), CallArguments([*recorder.turn.under_way[-1:]])
            )
        return state.result()

    def enter(self, manager: Instance, inside: Callable[[], None]) -> bool:
        if manager.kind == "contextlib.chdir":
            before = self.recorder.folders.value
            self._add_to(self.recorder.folders, manager.arguments.get(0, "path"))
            inside()
            self.state.ways.write(self.recorder.folders, before)
        elif manager.kind == _PROCESS:
            inside()
            self._wait(manager, CallArguments())
        return manager.kind in ("contextlib.chdir", _PROCESS)

    def made(self, instance: Instance) -> bool:
        if instance.class_name in _RUNNERS:
            self.recorder.add([])
        return instance.class_name in _RUNNERS

    def attribute(self, instance: Instance, name: str) -> Value:
        if instance.class_name in _RUNNERS and name == "invoke":
            return Modelled(partial(self._invoke, instance))
        if instance.class_name == "SubprocessHook" and name == "run_command":
            return Modelled(partial(self.call, "subprocess.run"))
        if instance.kind == _PROCESS and name in ("wait", "communicate", "read", "close"):
            return Modelled(partial(self._wait, instance))
        return UNSET

    def _wait(self, process: Instance, _: CallArguments) -> Value:
        turn, name = self.recorder.turn, process.arguments.get(0)
        if (
            name in turn.under_way
            and self.state.ways.answers.items() <= process.born.answers.items()
        ):
            turn.under_way.remove(str(name))
            turn.ended.append(str(name))
        return self.state.result()

    def _add_to(self, cell: Cell, value: Value) -> None:
        ways = self.state.ways
        ways.write(cell, ways.each(cell.value, lambda old: (*self.state.slots(old), value)))

    def _add_to_path(self, folder: Value) -> Value:
        if isinstance(folder, str) and self.state.is_known(str(folder)):
            self.evaluator.modules.finder.add(Path(folder))
        return None

    def _start(self, command: Value, given: CallArguments, shell: Value, waits: bool) -> None:
        state, recorder = self.state, self.recorder
        folder, env = given.get(None, "cwd"), given.get(None, "env")
        has_shell, program = state.truth(shell), given.keywords.get("executable")
        may_raise = []

        def read() -> None:
            value = state.data(command)
            words = [state.text(value)]
            if isinstance(value, tuple | GivenText):
                words = [state.text(word) for word in state.items(value)]
            if words and state.ways.narrowed(has_shell):  # a list's other words are the shell's own
                line = value if isinstance(value, GivenText) else words[0]
                words = [state.text(program or "sh"), "-c", line]
            elif words and program:
                words[0] = state.text(program)
            recorder.words(words, recorder.context(folder, env, adds=False), waits)
            may_raise.append(not signs.names_tool(" ".join(words)))

        recorder.in_each_case((command, folder, has_shell), read, env)
        if any(may_raise):
            state.ways.may_raise()

    def _invoke(self, runner: Instance, given: CallArguments) -> Value:
        state, recorder = self.state, self.recorder

        def read() -> None:
            words = [state.text(word) for word in state.items(given.get(0, "args"))]
            settings = options_of(state, runner).inner("settings")
            for key in ("project_dir", "profiles_dir"):
                flag = "--" + key.replace("_", "-")
                if flag not in words and key not in given.keywords:
                    words += settings.flag(flag, key)
            for key in given.keywords:
                if key != "args":
                    words += _as_flag(TaskOptions(state, given), key)
            words += [state.text(given.rest)] if given.rest else []
            recorder.words(["dbt", *words], recorder.context())

        recorder.in_each_case((*given.values(), runner), read)
        return state.result()


def _as_flag(options: TaskOptions, key: str) -> list[str]:
    """A keyword of `invoke`, which stands for the option of that name."""
    value = options.state.data(options.get(key))
    flag = "--" + key.replace("_", "-").replace("resource-types", "resource-type")
    if isinstance(value, Entries):
        return [flag, options.state.json(value)]
    if value is True:
        return [flag]
    if value is False and key in ("defer", "favor_state"):
        return [f"--no-{flag[2:]}"]
    return options.flag(flag, key)
