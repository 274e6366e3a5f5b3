"""A selector's definition and a job's commands as text, to record, compare and show."""

from __future__ import annotations

import re
import shlex

from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.command import Command, Status
from pytest_selectors.model.expression import Expression, Term
from pytest_selectors.model.project import Query
from pytest_selectors.model.selection import Selection, Text
from pytest_selectors.resolve.resolution import Part, Resolution

EXCLUDE = " --exclude "
BY_DEFAULT = "  # by default, the selector "


def definition_of(resolution: Resolution) -> str:
    """In the syntax of --select, with brackets where that has no way to say it."""
    return " ".join(dict.fromkeys(_text(part.query.expression) for part in resolution.parts))


def commands_of(resolution: Resolution) -> tuple[str, ...]:
    """Those that run or may run, without the values of vars."""
    lines = [command_of(part) for part in resolution.parts]
    lines += [call.label for call in resolution.having(Status.UNREAD) if call.command]
    return tuple(dict.fromkeys(lines))


def command_of(part: Part) -> str:
    selector = part.query.selector
    if part.command and selector and "--selector" not in part.label:
        return f"{part.label}{BY_DEFAULT}{selector}"
    return part.label


def query_of(text: str, beside: Part) -> Query:
    """A recorded command or definition, read in the project of `beside`. Raises if it cannot be."""
    assert beside.at
    if not beside.command:
        if re.search(r"[(\[]", text):
            raise SelectorsError("--select cannot say this")
        select, *exclude = map(Text, text.split(EXCLUDE))
        selection = Selection(select=(select,), exclude=tuple(exclude))
        return beside.project.query(selection, beside.context)
    line, _, default = text.partition(BY_DEFAULT)
    try:
        tool, *arguments = shlex.split(line)
    except ValueError as error:
        raise SelectorsError(str(error)) from None
    query = beside.project.command_query(Command(tool, tuple(arguments), beside.at), beside.context)
    if "--selector" not in line and (query.selector or "") != default:
        raise SelectorsError("the default selector is another one now")
    return query


def _text(expression: Expression, outer: str = "") -> str:
    if isinstance(expression, Term):
        mode = f"[{expression.indirect}]" if expression.indirect else ""
        return f"{expression}{mode}"
    operator, parts = expression.operator, expression.parts
    if len(parts) == 1:
        return _text(parts[0], outer)
    if operator == "difference":
        text = EXCLUDE.join(_text(part, "union") for part in parts)
    else:
        text = ("," if operator == "intersection" else " ").join(_text(p, operator) for p in parts)
    binds_tighter = operator in (outer, "intersection") or not outer
    return text if binds_tighter else f"({text})"
