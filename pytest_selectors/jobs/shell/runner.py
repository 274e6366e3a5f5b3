"""What builtins, programs and make may ask of the interpreter that has come to them."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.shell.branches import join, onward
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.trail import Trail
from pytest_selectors.jobs.shell.tree import Statement
from pytest_selectors.jobs.shell.values import UNSEEN, Value, given_or_placeholder
from pytest_selectors.model.placeholder import placeholders

_PROGRAM = re.compile(r"(?:[\w./-]*/)?(\w[\w.-]{0,40})(?=\s|$)")


class Ending(NamedTuple):
    """The states in which a command succeeds and fails. None where it cannot."""

    passed: ShellState | None = None
    failed: ShellState | None = None

    def map(self, change: Callable[[ShellState], ShellState]) -> Ending:
        return Ending(self.passed and change(self.passed), self.failed and change(self.failed))


def either(endings: Sequence[Ending]) -> Ending:
    """The ending of a command that takes one of several ways."""
    if len(endings) == 1:
        return endings[0]
    return Ending(join(*(one.passed for one in endings)), join(*(one.failed for one in endings)))


class Jump(NamedTuple):
    """An `exit`, `return`, `break` or `continue` that has yet to land."""

    kind: str
    ending: Ending
    loops: int = 1  # as in `break 2`


Launcher = Callable[["ShellRunner", list[str], ShellState], Ending]


class ShellRunner(ABC):
    """One shell, at the command that it has in hand."""

    def __init__(self, reading: Reading, trail: Trail, start: Location, make: Launcher) -> None:
        self.reading = reading
        self.trail = trail
        self.launch_make = make  # which itself starts shells
        self.start = start  # the first line of the script or function that is being read
        self.at = start
        self.text = ""  # the command, as written
        self.pipeline = ""  # the pipeline that it is in, as written
        self.jumps: list[Jump] = []
        self.is_tested = False  # something looks at whether the command fails
        self.ignores_errexit = False
        self.functions_entered = 0
        self.loops_entered = 0  # within the function and the shell
        self.is_in_dead_branch = False
        self.background: set[str] = set()  # the steps that this shell has started with `&`

    @abstractmethod
    def here(self, text: str, start: Location | None, state: ShellState) -> Ending:
        """Reads a script in this shell. With no `start`, all of it is at the command in hand."""

    @abstractmethod
    def child(self, text: str, start: Location | None, state: ShellState) -> Ending:
        """Reads a script in a new shell, which begins as `state`."""

    @abstractmethod
    def capture(self, body: Statement, state: ShellState) -> tuple[str, Ending]:
        """Reads `$(…)`, and returns what it prints."""

    @abstractmethod
    def launch(self, words: Sequence[str], state: ShellState, stdin: str = UNSEEN) -> Ending:
        """Reads a program's call."""

    @property
    def program(self) -> str:
        """Names the command in hand. Its other words may be secrets."""
        first = _PROGRAM.match(self.text)
        return first[1] if first else "a command"

    def landing(self, kind: str, since: int) -> list[Ending]:
        """Takes the jumps of one kind that were made since there were `since` of them."""
        recent = self.jumps[since:]
        self.jumps[since:] = [jump for jump in recent if jump.kind != kind]
        return [jump.ending for jump in recent if jump.kind == kind]

    def leaving(
        self, ending: Ending, since: int, change: Callable[[ShellState], ShellState]
    ) -> Ending:
        """Changes the state on every way out of a command, the jumps made `since` included."""
        for index, jump in enumerate(self.jumps[since:], since):
            self.jumps[index] = jump._replace(ending=jump.ending.map(change))
        return ending.map(change)

    def error(self, state: ShellState) -> Ending:
        return Ending(None, onward(state, is_error=True))

    def may_fail(self, state: ShellState, is_unlikely: bool = False) -> Ending:
        """The two ways on from a program."""
        failed = onward(state, f"{self.program} fails", True, is_unlikely)
        return Ending(onward(state, f"{self.program} succeeds"), failed)

    def works(self, state: ShellState) -> Ending:
        """The way on from a program that is taken to succeed, unless the script asks."""
        return self.may_fail(state) if self.heeds_failure(state) else Ending(state)

    def heeds_failure(self, state: ShellState) -> bool:
        """Whether the script tests the command in hand, or would stop at its failure."""
        return self.is_tested or (bool(state.option("errexit")) and not self.ignores_errexit)

    def tested(self, answer: bool | None, state: ShellState, about: str = "") -> Ending:
        """The ways on from a test of the text `about`."""
        if answer is not None:
            return Ending(state) if answer else Ending(None, onward(state))
        names = [name for name in dict.fromkeys(placeholders(about)) if " " not in name]
        test = f"a test in {os.path.basename(self.at.file)}"
        if names:
            test = f"the test of {' and '.join(names)}"
        is_true = Condition(test, "", is_quoted=False)
        return Ending(onward(state, is_true), onward(state, is_true.negated()))

    def assign(
        self, state: ShellState, name: str, value: Value, export: bool = False
    ) -> ShellState:
        if name in state.read_only:
            return self.give_up(f"{name} is assigned though it is read-only", state)
        if name in ("BASH_ENV", "CDPATH", "GLOBIGNORE", "SHELLOPTS") and value:
            return self.give_up(f"{name} changes how the shell works", state)
        if name in state.typed:
            value = given_or_placeholder(self.reading, name)
        exports_all = state.option("allexport")
        state = state.set({name: value}, export or bool(exports_all) or name in self.reading.env)
        if exports_all is None and name not in state.exported:
            state = replace(state, maybe_exported=state.maybe_exported | {name})
        return state

    def forget(self, names: Iterable[str], state: ShellState) -> ShellState:
        for name in names:
            state = self.assign(state, name, given_or_placeholder(self.reading, name))
        return state

    def note(self, calls: Iterable[Call], state: ShellState) -> ShellState:
        """Keeps the calls that the command in hand makes, each as it stands in `state`."""
        state = onward(state)
        step = self.trail.sequence.next_step(self.at, state.point)
        placed = replace(state, position=(*state.position, step))
        self.trail.calls += [(placed.applied_to(call), state.point) for call in calls]
        return state

    def unread(
        self,
        cause: str,
        state: ShellState,
        has_sign: bool = True,
        needs: Iterable[str] = (),
        behind: tuple[Location, ...] = (),
    ) -> ShellState:
        """Notes that the command in hand may hide a call."""
        call = Call(at=self.at, text=self.text, cause=cause, has_sign=has_sign, behind=behind)
        return self.note([replace(call, needs=tuple(dict.fromkeys(needs)))], state)

    def give_up(
        self, cause: str, state: ShellState, has_sign: bool = False, needs: Iterable[str] = ()
    ) -> ShellState:
        """For what could do anything to this shell: it is unread, and nothing after it is sure."""
        self.unread(cause, state, has_sign, needs)
        self.jumps.append(Jump("exit", Ending(state)))
        return onward(state, f"the shell goes on after {self.program}")
