"""Slim CI that builds less than it seems to."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_selectors.dbt.environment.configuration import Configuration
from pytest_selectors.dbt.syntax.command_line import Invocation
from pytest_selectors.model.expression import Expression, Term, terms
from pytest_selectors.model.findings import Finding, advised

_NARROWED = ("modified.body", "modified.configs")
_SEES_MACROS = ("modified", "modified.macros")


def compares_with_itself(
    invocation: Invocation, expression: Expression, target_path: Path, config: Configuration
) -> Finding | None:
    """dbt writes its new manifest before it reads the one under --state."""
    state = invocation.value("--state") or config.variable("STATE")
    writes = not invocation.has("--no-write-json") and config.variable("WRITE_JSON") != "false"
    if not (state and writes and any(term.method == "state" for term, _ in terms(expression))):
        return None
    if os.path.normpath(config.folder / state) != os.path.normpath(target_path):
        return None
    summary = "--state names the folder that dbt is about to overwrite"
    fix = (
        "dbt then compares the project with itself, so no node is ever modified or new. Keep the "
        "earlier manifest.json in a folder of its own."
    )
    return advised("trap", summary, invocation.at, fix)


def misses_macros(invocation: Invocation, expression: Expression) -> Finding | None:
    if invocation.is_command and invocation.verb in ("ls", "compile"):
        return None  # a list of the edited files is what a linter wants
    compared: dict[str, Term] = {}
    for term, is_excluded in terms(expression):
        if term.method == "state" and not is_excluded:
            compared[term.value] = term
    narrowed = [compared[value] for value in _NARROWED if value in compared]
    if not narrowed or not compared.keys().isdisjoint(_SEES_MACROS):
        return None
    summary = f"{narrowed[0].criterion} misses changes to macros"
    fix = "A model whose macro has changed is not selected. Add state:modified.macros beside it."
    return advised("trap", summary, narrowed[0].at or invocation.at, fix)
