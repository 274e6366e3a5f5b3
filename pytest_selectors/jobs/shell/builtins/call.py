"""One call of a builtin."""

from __future__ import annotations

import re

from msgspec import Struct

from pytest_selectors.jobs.shell.runner import Ending, ShellRunner
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.signs import mentions_call
from pytest_selectors.model.placeholder import placeholders


class Builtin(Struct):
    """One call of a builtin."""

    runner: ShellRunner
    name: str
    arguments: list[str]
    state: ShellState
    stdin: str

    @property
    def operands(self) -> list[str]:
        return [word for word in self.arguments if not re.match("-.", word)]

    def give_up(self, cause: str = "") -> Ending:
        cause = cause or f"this use of `{self.name}` cannot be followed"
        line = " ".join(self.arguments)
        return Ending(
            self.runner.give_up(cause, self.state, mentions_call(line), placeholders(line))
        )
