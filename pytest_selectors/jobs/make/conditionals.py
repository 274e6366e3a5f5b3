"""`ifeq`, `ifdef` and their like: which lines of a Makefile count."""

from __future__ import annotations

import re
from collections import deque

from msgspec import Struct

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.make.text import MakeLine, arguments_of, joined, without_comment
from pytest_selectors.jobs.make.variables import MakeExpander, MakeScope, MakeVariable
from pytest_selectors.jobs.shell.values import is_known, is_lone_placeholder

MAX_EXACT_CONDITIONALS = 4
_PLAIN_ASSIGNMENT = re.compile(r"(export\s+)?(?!SHELL|MAKE|VPATH)(\w+)\s*[:?+]?=.*")
_HAS_EFFECT = re.compile(r"\$[({](eval|error|call)|dbt|dataform")
_CONDITIONAL = re.compile(r"(else\b\s*)?(?:(ifn?eq|ifn?def)\b\s*(.*))?|(endif)\s*")


class OpenConditional(Struct):
    """An `ifeq` or its like that has not come to its `endif`."""

    is_taken: bool  # the lines in hand count
    is_settled: bool  # no later `else` can


class Conditionals:
    """Those that are open at the line in hand."""

    def __init__(self, make: MakeExpander, scope: MakeScope) -> None:
        self.make, self.scope = make, scope
        self.stack: list[OpenConditional] = []

    @property
    def are_taken(self) -> bool:
        return all(conditional.is_taken for conditional in self.stack)

    def assign_unknowns(self, text: str, lines: deque[MakeLine]) -> bool:
        """After a few open conditionals, one that only assigns gives placeholders, and no new way.

        Returns whether `text` starts such a one, whose lines are then taken from `lines`.
        """
        start = _CONDITIONAL.fullmatch(text)
        if not start or start[1] or not start[2]:  # no conditional, or its `else` or `endif`
            return False
        if len(self.make.answers.given) < MAX_EXACT_CONDITIONALS:
            return False
        block = _block(lines)
        inner = [_code(line) for line in block if not _CONDITIONAL.fullmatch(_code(line))]
        assignments = list(filter(None, map(_PLAIN_ASSIGNMENT.fullmatch, inner)))
        is_plain = block and len(assignments) == len(inner)
        if not is_plain or any(
            line.text[:1] == "\t" or _HAS_EFFECT.search(_code(line)) for line in block
        ):
            return False
        tested = f"$({start[3].strip()})" if start[2].endswith("def") else start[3]
        if is_known(self.make.expand(tested, self.scope)):
            return False
        for is_exported, name in (assignment.groups() for assignment in assignments):
            old = self.make.variables.get(name)
            if not old or old.origin not in ("command line", "override"):
                self.make.variables[name] = MakeVariable(self.make.unknown(name), is_simple=True)
            if is_exported:
                self.make.exports[name] = True
        for _ in block:
            lines.popleft()
        return True

    def skip_recipe_lines(self, text: str, lines: deque[MakeLine]) -> bool:
        """Takes a whole conditional from `lines`, if `text` starts one with only recipe lines."""
        block = _block(lines)
        for code in text, *(_code(line) for line in block if line.text[:1] != "\t"):
            if not _CONDITIONAL.fullmatch(code) or _HAS_EFFECT.search(code):
                return False
        for _ in block:
            lines.popleft()
        return bool(block)

    def follow(self, text: str) -> bool:
        """Follows a conditional's line. False if this is none."""
        found = _CONDITIONAL.fullmatch(text)
        if not found:
            return False
        is_else, keyword, rest, is_end = found.groups()
        if (is_else or is_end) and not self.stack:
            raise SelectorsError("this has no conditional before it", self.make.at)
        if is_end:
            self.stack.pop()
            return True
        if not is_else:
            is_skipped = not self.are_taken
            self.stack.append(OpenConditional(False, is_skipped))
        current = self.stack[-1]
        current.is_taken = not current.is_settled and (
            not keyword or self._holds(keyword, rest.strip()) != keyword.startswith("ifn")
        )
        current.is_settled = current.is_settled or current.is_taken
        return True

    def _holds(self, keyword: str, text: str) -> bool:
        if keyword.endswith("def"):
            name = self.make.expand(text, self.scope).strip()
            variable = self.scope.get(name)
            if variable and is_known(variable.text) and self.make.reading.given(name) is None:
                return bool(variable.text)
            return self.make.is_filled(self.make.value(name, self.scope))
        if quoted := re.fullmatch(r"""(["'])(.*?)\1\s*(["'])(.*)\3""", text):
            sides = [quoted[2], quoted[4]]
        else:
            sides = arguments_of(text[1:-1], 2)
            if text[:1] + text[-1:] != "()" or len(sides) != 2:
                raise SelectorsError("this conditional cannot be read", self.make.at)
            sides = [sides[0].rstrip(), sides[1].lstrip()]
        left, right = (self.make.expand(side, self.scope) for side in sides)
        if is_known(left, right):
            return left == right
        if is_lone_placeholder(left + right) and not (left and right):
            return not self.make.is_filled(left + right)
        return self.make.decide(f"{left} is {right}")


def _block(lines: deque[MakeLine]) -> list[MakeLine]:
    """The lines up to an open conditional's `endif`, with that. None are, if it has no end."""
    block, depth = [], 1
    for line in lines:
        block.append(line)
        found = _CONDITIONAL.fullmatch(_code(line))
        if found and not found[1] and not line.text.startswith("\t"):
            depth += bool(found[2]) - bool(found[4])
        if not depth:
            return block
    return []


def _code(line: MakeLine) -> str:
    return without_comment(joined(line.text)).strip()
