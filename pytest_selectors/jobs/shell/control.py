"""Lists, conditions, loops and subshells: the statements that decide what runs."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from pytest_selectors.jobs.conditions import any_of
from pytest_selectors.jobs.shell.branches import join, onward, quiet_failures
from pytest_selectors.jobs.shell.conditions import decide_extended
from pytest_selectors.jobs.shell.expand import Expander, fits
from pytest_selectors.jobs.shell.runner import Ending, Jump, ShellRunner, either
from pytest_selectors.jobs.shell.state import Routine, ShellState
from pytest_selectors.jobs.shell.tree import Statement, literal
from pytest_selectors.jobs.shell.values import NOT_ZERO, UNSEEN, AnyWords, settled
from pytest_selectors.jobs.signs import names_tool
from pytest_selectors.model.placeholder import placeholder

MAX_COUNTED_TURNS = 16
MAX_DECIDED_TURNS = 64
_JUMPS = re.compile(r"\b(exit|return|break|continue)\b")


class ControlFlow(ShellRunner):
    """A method `read_KIND` for each kind of compound statement."""

    @abstractmethod
    def run(self, statement: Statement, state: ShellState | None, stdin: str = UNSEEN) -> Ending:
        """Reads a statement of any kind."""

    @abstractmethod
    def subshell(self, body: Statement, state: ShellState, stdin: str = UNSEEN) -> Ending:
        """Reads a statement in a copy of this shell, whose variables and `exit` end with it."""

    @contextmanager
    def condition(self, is_tested: bool = True) -> Iterator[None]:
        """Around a command whose failure does not end the shell, even under `set -e`."""
        before = self.ignores_errexit, self.is_tested
        self.ignores_errexit, self.is_tested = True, self.is_tested or is_tested
        try:
            yield
        finally:
            self.ignores_errexit, self.is_tested = before

    def read_block(self, block: Statement, state: ShellState) -> Ending:
        ending = Ending(state)
        for statement in block.children:
            ending = self.run(statement, join(*ending))
        return ending

    def read_chain(self, chain: Statement, state: ShellState) -> Ending:
        passed: ShellState | None = state
        failed = None
        for index, link in enumerate(chain.children):
            start = passed if link.kind == "&&" else failed and failed.set({"?": NOT_ZERO})
            rest = chain.children[index + 1 :]
            if rest:
                is_handled = any(_handles_failure(later) for later in rest)
                with self.condition(is_handled):
                    ending = self.run(link.children[0], start)
            else:
                ending = self.run(link.children[0], start)
            if link.kind == "&&":
                passed, failed = ending.passed, join(failed, ending.failed)
            else:
                passed, failed = join(passed, ending.passed), ending.failed
        return Ending(passed, failed)

    def read_not(self, statement: Statement, state: ShellState) -> Ending:
        with self.condition():
            passed, failed = self.run(statement.children[0], state)
        return Ending(failed, passed and onward(passed))

    def read_if(self, statement: Statement, state: ShellState) -> Ending:
        *branches, otherwise = statement.children
        endings = []
        rest: ShellState | None = state
        for condition, body in zip(branches[::2], branches[1::2], strict=True):
            with self.condition():
                chosen, rest = self.run(condition, rest)
            endings.append(self.branch(body, chosen, state))
        endings.append(self.branch(otherwise, rest, state))
        return either(endings)

    def branch(self, body: Statement, state: ShellState | None, before: ShellState) -> Ending:
        """Reads a branch. One that is not taken is read too, so that its calls are seen as idle."""
        if state is None and not self.is_in_dead_branch and names_tool(body.text):
            jumps, endless = len(self.jumps), len(self.trail.endless)
            self.is_in_dead_branch = True
            try:
                self.run(body, before.switched_off())
            finally:
                self.is_in_dead_branch = False
            del self.jumps[jumps:], self.trail.endless[endless:]
        return self.run(body, state)

    def read_case(self, statement: Statement, state: ShellState) -> Ending:
        expander = Expander(self, state)
        expander.is_condition = True
        subject = expander.text(statement.words[0])
        at = self.at
        endings = []
        rest: ShellState | None = expander.state
        for arm in statement.children:
            chosen = None
            if rest:
                self.at, expander.state = at, rest
                patterns = [expander.pattern(word) for word in arm.words]
                answer = any_of([fits(subject, pattern) for pattern in patterns])
                if state.option("shopt") is not False and "*" not in patterns:
                    answer = None
                chosen, rest = self.tested(answer, expander.state, subject)
            endings.append(self.branch(arm.children[0], chosen, state))
        return either([*endings, Ending(rest)])

    def read_test(self, statement: Statement, state: ShellState) -> Ending:
        expander = Expander(self, state)
        expander.is_condition = True
        answer, about = decide_extended(expander, statement.words)
        end = expander.state
        if "=~" in statement.text:
            end = self.forget(["BASH_REMATCH"], end)
        if "&&" in statement.text or "||" in statement.text:  # which may skip an expansion
            end = join(state, end) or end
        return self.tested(answer, end, about)

    def read_arithmetic(self, statement: Statement, state: ShellState) -> Ending:
        expander = Expander(self, state)
        expander.text(statement.words[0])
        return self.tested(None, expander.state)

    def read_function(self, statement: Statement, state: ShellState) -> Ending:
        name = literal(statement.words[0])
        if name == "command_not_found_handle":
            cause = f"any command may call `{name}`"
            state = self.give_up(cause, state, names_tool(statement.text))
        defined = {name: (Routine(statement.children[0], self.start),)}
        return Ending(replace(state, functions=state.functions | defined))

    def read_for(self, statement: Statement, state: ShellState) -> Ending:
        name, body = literal(statement.words[0]), statement.children[0]
        expander = Expander(self, state)
        items = expander.fields(*statement.words[1:])
        if expander.has_bare_pattern:  # the job may have made files that match it
            items = [AnyWords(placeholder(f"${name}"))]
        is_counting = len(items) > MAX_COUNTED_TURNS and all(map(str.isdigit, items))
        if is_counting and name not in self.reading.values:  # as a loop that waits and retries
            items = [items[0], AnyWords(placeholder(f"${name}"))]
        at = self.at
        breaks: list[Ending] = []
        ending = Ending(expander.state)
        for item in items:
            current = join(*ending)
            if current is None:
                break
            self.at = at
            value = settled(self.reading, name, item)
            if isinstance(item, AnyWords) and name not in self.reading.values:
                ending = self.for_unknown(name, str(value), body, current, breaks)
            else:
                ending = self.turn(body, self.assign(current, name, value), breaks)
        return either([ending, *breaks])

    def for_unknown(
        self, name: str, value: str, body: Statement, state: ShellState, breaks: list[Ending]
    ) -> Ending:
        why = f"the loop over {name} has something to go through"

        def is_there_more(state: ShellState) -> Ending:
            return Ending(self.assign(onward(state, why), name, value), state)

        return self.repeat(is_there_more, body, state, breaks)

    def read_while(self, statement: Statement, state: ShellState) -> Ending:
        def holds(state: ShellState) -> Ending:
            loops, self.loops_entered = self.loops_entered, 0  # no `break` in here is followed
            with self.condition():
                ending = self.run(statement.children[0], state)
            self.loops_entered = loops
            return ending

        breaks: list[Ending] = []
        ending = self.repeat(holds, statement.children[1], state, breaks)
        return either([ending, *breaks])

    def repeat(
        self,
        holds: Callable[[ShellState], Ending],
        body: Statement,
        state: ShellState,
        breaks: list[Ending],
    ) -> Ending:
        """Reads turn after turn while the condition is decided.

        From then on, what a turn changes becomes a placeholder, until a turn changes nothing.
        """
        endings: list[Ending] = []
        jumps, turns = len(self.jumps), 0
        last = Ending(state)
        while True:
            self.reading.step(self.at)
            going_on, done = holds(state)
            if done:  # the loop's status is that of its last turn
                endings.append(Ending(last.passed and done, last.failed and onward(done)))
            last = self.turn(body, going_on, breaks)
            following = join(*last)
            if following is None:
                return either(endings)
            turns += 1
            is_as_before = replace(following, point=state.point) == state
            may_leave = any(
                jump.kind == "return" or jump.ending.passed for jump in self.jumps[jumps:]
            )
            if endings or breaks or may_leave or is_as_before or turns > MAX_DECIDED_TURNS:
                widened = replace(join(state, following) or state, variants=())
                if replace(widened, point=state.point) == state:
                    break
                following = replace(widened, point=following.point)
            state = following
        if not endings and not breaks:
            if not any(jump.ending.passed for jump in self.jumps[jumps:]):
                self.trail.endless.append(following.point)
        elif last.passed and endings:
            endings.append(Ending(done))
        if last.failed and done:
            endings.append(Ending(None, onward(done)))
        return either(endings)

    def turn(self, body: Statement, state: ShellState | None, breaks: list[Ending]) -> Ending:
        """One turn of a loop. The ways in which it leaves the loop are added to `breaks`."""
        since = len(self.jumps)
        self.loops_entered += 1
        endings = [self.run(body, state)]
        self.loops_entered -= 1
        recent, self.jumps[since:] = self.jumps[since:], []
        for jump in recent:
            if jump.kind not in ("break", "continue"):
                self.jumps.append(jump)
            elif jump.loops > 1:
                self.jumps.append(jump._replace(loops=jump.loops - 1))
            elif jump.kind == "break":
                breaks.append(jump.ending)
            else:
                endings.append(jump.ending)
        return either(endings)

    def read_subshell(self, statement: Statement, state: ShellState) -> Ending:
        return self.subshell(statement.children[0], state)

    def read_background(self, statement: Statement, state: ShellState) -> Ending:
        with self.trail.sequence.aside() as started:
            ending = self.subshell(statement.children[0], state)
        self.background |= started
        return Ending(join(*ending))

    def read_pipe(self, statement: Statement, state: ShellState) -> Ending:
        *feeders, last = statement.children
        outer, self.pipeline = self.pipeline, statement.text
        printed, stdin = state.printed, UNSEEN
        can_all_pass, can_one_fail = True, False
        feeding: set[str] = set()
        for stage in feeders:
            with self.trail.sequence.aside() as started:
                ending = self.subshell(stage, replace(state, printed=""), stdin)
            feeding |= started
            can_all_pass = can_all_pass and ending.passed is not None
            can_one_fail = can_one_fail or ending.failed is not None
            state = join(*ending) or state
            stdin = state.printed or ""
        passed, failed = self.subshell(last, replace(state, printed=printed), stdin)
        self.trail.sequence.rejoin(feeding)
        self.pipeline = outer
        pipefail = state.option("pipefail")
        if passed and can_one_fail and pipefail is not False:
            failed = join(failed, self.may_fail(passed).failed)
            if pipefail and not can_all_pass:
                passed = None
        return Ending(passed, failed)

    def stop_on_error(self, ending: Ending) -> Ending:
        """What `trap … ERR` and `set -e` make of a command's failure."""
        if ending.failed is None or self.ignores_errexit:
            return ending
        failed = ending.failed
        if "ERR" in failed.traps:  # which functions and subshells may or may not inherit
            failed = join(failed, self.handle("ERR", failed)) or failed
        errexit = failed.option("errexit")
        if errexit is not False:
            self.jumps.append(Jump("exit", self.failure_like(ending.failed, failed)))
        return Ending(ending.passed, None if errexit else failed)

    def handle(self, signal: str, state: ShellState) -> ShellState | None:
        """The state after a trap's handler, if there is one."""
        if signal not in state.traps:
            return state
        start, at, text = self.start, self.at, self.text
        others = {name: traps for name, traps in state.traps.items() if name != signal}
        ends: list[ShellState | None] = []
        for handler in state.traps[signal]:
            if handler is None:
                ends.append(state)
                continue
            self.start = handler.start
            trapped = onward(replace(state, traps=others), f"the trap for {signal} is sprung")
            ends += self.run(handler.body, trapped)
        self.start, self.at, self.text = start, at, text
        end = join(*ends)
        return end and replace(end, traps=state.traps)

    def failure_like(self, failed: ShellState, later: ShellState) -> Ending:
        """The failure `failed`, once a handler has brought the shell on to `later`."""
        if later is failed:
            return Ending(None, failed)
        return Ending(None, onward(later, is_error=not quiet_failures(failed)))


def _handles_failure(link: Statement) -> bool:
    """Whether this link of a chain makes the failure of one before it matter."""
    return link.kind == "||" or bool(_JUMPS.search(link.children[0].text))
