"""Follows a shell script without running it: simple commands, functions and new shells."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.shell import declarations, files, parser, programs, redirects, repeats
from pytest_selectors.jobs.shell.branches import join, split
from pytest_selectors.jobs.shell.builtins.table import run_command
from pytest_selectors.jobs.shell.control import ControlFlow
from pytest_selectors.jobs.shell.expand import Expander
from pytest_selectors.jobs.shell.runner import Ending, Jump, either
from pytest_selectors.jobs.shell.state import Routine, ShellState
from pytest_selectors.jobs.shell.tree import Piece, Statement, literal
from pytest_selectors.jobs.shell.values import INHERITED, UNSEEN
from pytest_selectors.jobs.signs import mentions_call

_CHECKED_BY_ERREXIT = {"command", "pipe", "subshell", "test", "arithmetic"}
_KEEP_ASSIGNMENTS_IN_SH = {":", ".", "eval", "export", "readonly", "set", "shift", "trap", "unset"}
# A plainer shell than bash takes the first for a command that it lacks, and stops at the second.
_BASH_COMMAND = re.compile(r"(pushd|popd|declare|typeset|shopt|let)\s|\w+\+=")
_BASH_SYNTAX = re.compile(r"function\s|(\w+\s+)?\w+\+?=\(|set\s.*pipefail")
_CHANGED_BY_BACKGROUND = re.compile(r"(cd|\.|export)\s.*&>|[^'\"]*&>>? *\S+ +[a-z-]")


class Shell(ControlFlow):
    """One shell process."""

    def here(self, text: str, start: Location | None, state: ShellState) -> Ending:
        if start is None:
            start, text = self.at, text.replace("\n", parser.SOFT_NEWLINE)
        outer = self.start, self.at, self.text
        try:
            try:
                tree = parser.parse(text, start)
            except SelectorsError as error:
                self.at, self.text = error.at or start, text
                return Ending(self.give_up(error.message, state, mentions_call(text)))
            self.reading.parsed.add((start, text.count("\n") + text.count(parser.FOLD) + 1))
            self.start = start
            return self.run(tree, state)
        finally:
            self.start, self.at, self.text = outer

    def child(self, text: str, start: Location | None, state: ShellState) -> Ending:
        def read(state: ShellState) -> Ending:
            shell = self._copy(state)
            shell.ignores_errexit, shell.functions_entered = False, 0
            return shell.finish(shell.here(text, start, state))

        return repeats.read_once(self, (text, start or self.at), state, read)

    def subshell(self, body: Statement, state: ShellState, stdin: str = UNSEEN) -> Ending:
        def read(state: ShellState) -> Ending:
            shell = self._copy(state)
            traps = {name: trap for name, trap in state.traps.items() if name == "ERR"}
            return shell.finish(shell.run(body, replace(state, traps=traps), stdin))

        if body.names.isdisjoint(state.functions):  # too little work to be worth keeping
            return read(state).map(state.resume)
        script = body, self.start, stdin, self.ignores_errexit, self.functions_entered
        return repeats.read_once(self, script, state, read)

    def capture(self, body: Statement, state: ShellState) -> tuple[str, Ending]:
        # bash turns `set -e` off in here, unless it is told not to. Other shells do not.
        errexit: bool | None = False
        if state.option("errexit") is not False:
            errexit = None if not state.is_bash or state.option("inherit_errexit") else False
        inside = replace(state, printed="", options=state.options | {"errexit": errexit})
        ending = self.subshell(_reading_a_file(body) or body, inside)
        end = join(*ending)
        printed = UNSEEN if end is None else end.printed or ""
        return printed, ending.map(lambda end: replace(state.resume(end), printed=state.printed))

    def launch(self, words: Sequence[str], state: ShellState, stdin: str = UNSEEN) -> Ending:
        with self.reading.deeper(self.at):
            return programs.launch(self, list(words), state, stdin).map(state.resume)

    def finish(self, ending: Ending) -> Ending:
        """How this shell ends, by `exit` or after its last command, once its traps have run."""
        passed, failed = either([ending, *(jump.ending for jump in self.jumps)])
        self.jumps = []
        endings = [Ending(passed and self._run_traps(passed))]
        since = len(self.jumps)
        if failed and (later := self._run_traps(failed)):
            endings.append(self.failure_like(failed, later))
        # A handler's `exit $status` hands the failure on.
        for index, jump in enumerate(self.jumps[since:], since):
            if failed and jump.ending.failed:
                self.jumps[index] = Jump("exit", self.failure_like(failed, jump.ending.failed))
        ending = either([*endings, *(jump.ending for jump in self.jumps)])
        return ending.map(lambda end: replace(end, traps={}))

    def _run_traps(self, state: ShellState) -> ShellState | None:
        for signal in state.traps:
            if signal != "EXIT":  # it may be sprung at any time, or never
                since = len(self.jumps)
                self.handle(signal, state)
                del self.jumps[since:]
        return self.handle("EXIT", state)

    def _copy(self, state: ShellState) -> Shell:
        shell = Shell(state.reading, self.trail, self.start, self.launch_make)
        shell.at, shell.text, shell.pipeline = self.at, self.text, self.pipeline
        shell.is_tested, shell.ignores_errexit = self.is_tested, self.ignores_errexit
        shell.is_in_dead_branch = self.is_in_dead_branch
        shell.functions_entered = self.functions_entered
        return shell

    def run(self, statement: Statement, state: ShellState | None, stdin: str = UNSEEN) -> Ending:
        if state is None:
            return Ending()
        at = Location(self.start.file, self.start.line and self.start.line + statement.line)
        endings = []
        noting = _noting_makers(self.reading, at) if self.reading.values else nullcontext()
        with self.reading.deeper(at), noting:
            for way in split(state, statement.reads) if state.variants else [state]:
                self.at, self.text = at, statement.text
                if not way.is_bash and statement.kind in ("command", "function"):
                    endings.append(self._without_bash(way))
                if statement.kind == "command":
                    endings.append(self._simple(statement, way, stdin))
                else:
                    endings.append(self._compound(statement, way))
        ending = either(endings)
        if "?" in state.variables:  # it is known only for the command right after `||`
            ending = ending.map(lambda end: end.set({"?": INHERITED}))
        return self.stop_on_error(ending) if statement.kind in _CHECKED_BY_ERREXIT else ending

    def _without_bash(self, state: ShellState) -> Ending:
        """The other way on from a statement that only bash knows, as `sh` may not be bash."""
        if _BASH_SYNTAX.match(self.text):
            return self._fatal(state)
        if _BASH_COMMAND.match(self.text):
            return self.error(state)
        if _CHANGED_BY_BACKGROUND.match(self.text):
            return Ending(self.give_up("`&>` may put this command in the background", state))
        return Ending()

    def _compound(self, statement: Statement, state: ShellState) -> Ending:
        read: Callable[[Statement, ShellState], Ending] = getattr(self, f"read_{statement.kind}")
        if not statement.redirects:
            return read(statement, state)
        expander = Expander(self, state)
        streams = redirects.streams_of(statement, expander, UNSEEN)
        return redirects.apply(self, streams, expander.state, lambda start: read(statement, start))

    def _simple(self, statement: Statement, state: ShellState, stdin: str) -> Ending:
        words = list(statement.words)
        assignments = []
        while words and declarations.is_assignment(words[0]):
            assignments.append(words.pop(0))
        expander = Expander(self, state)
        first = literal(words[0]) if words else ""
        expander.is_condition = first in ("[", "test")
        if first in declarations.KEYWORDS and first not in state.functions:
            if name := redirects.streams_of(statement, expander, stdin).stdout:
                expander.state = files.write(name, UNSEEN, expander.state)
            ending = declarations.declare(expander, first, words[1:])
            return self._fatal(expander.state) if expander.is_fatal else ending
        arguments = expander.fields(*words)
        streams = redirects.streams_of(statement, expander, stdin)
        outside = expander.state
        names = [declarations.assign(expander, word, bool(arguments)) for word in assignments]
        if expander.is_fatal:
            return self._fatal(expander.state)
        if not arguments:
            return redirects.apply(
                self, streams, expander.state, lambda s: self._status(expander, s)
            )

        since = len(self.jumps)
        ending = redirects.apply(
            self,
            streams,
            expander.state,
            lambda start: self._command(arguments, start, streams.stdin),
        )
        if not names:
            return ending
        if arguments[0] in _KEEP_ASSIGNMENTS_IN_SH and not state.is_bash:
            return ending.map(lambda end: self.forget(names, end))
        return self.leaving(ending, since, lambda end: end.restore(names, outside))

    def _status(self, expander: Expander, state: ShellState) -> Ending:
        """An assignment has the status of the last `$(…)` in it."""
        if expander.last_capture is None or expander.last_capture.failed is None:
            return Ending(state)
        return self.may_fail(state) if expander.last_capture.passed else self.error(state)

    def _fatal(self, state: ShellState) -> Ending:
        self.jumps.append(Jump("exit", self.error(state)))
        return Ending()

    def _command(self, arguments: list[str], state: ShellState, stdin: str) -> Ending:
        endings = []
        for function in state.functions.get(arguments[0], (None,)):
            if function:
                endings.append(self._call(function, arguments[1:], state))
            else:
                endings.append(run_command(self, arguments, state, stdin))
        return either(endings)

    def _call(self, function: Routine, arguments: list[str], state: ShellState) -> Ending:
        def leave(end: ShellState) -> ShellState:
            for name, (value, was_exported) in end.shadowed.items():
                end = end.set({name: value}).export([name], was_exported)
            return replace(end.restore(["@"], state), shadowed=state.shadowed)

        outer, since = (self.start, self.at, self.text), len(self.jumps)
        self.start = function.start
        self.functions_entered += 1
        loops, self.loops_entered = self.loops_entered, 0
        ending = self.run(function.body, replace(state, shadowed={}).set({"@": tuple(arguments)}))
        self.functions_entered -= 1
        self.loops_entered = loops
        self.start, self.at, self.text = outer
        ending = either([ending, *self.landing("return", since)])
        return self.leaving(ending, since, leave)


@contextmanager
def _noting_makers(reading: Reading, at: Location) -> Iterator[None]:
    """All that a statement runs or reads is behind each given value that it works out."""
    outer, reading.worked_out = reading.worked_out, set()
    first = len(reading.lines_run)
    reading.lines_run.append(at)
    with disk.recording() as asked:
        yield
    keys, reading.worked_out = reading.worked_out, outer
    for key in keys:
        read = disk.files_read(asked)
        lines = [line for line in reading.lines_run[first:] if line.file not in read]
        reading.made_by(key, *lines, *map(Location, read))


def _reading_a_file(body: Statement) -> Statement | None:
    """`$(< file)` as the `cat` that it stands for."""
    if len(body.children) != 1 or body.children[0].words or not body.text.startswith("<"):
        return None
    return replace(body.children[0], words=[(Piece("text", "cat"),)])
