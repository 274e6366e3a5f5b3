"""What is handed to code that is not followed. If it shows a call, that is an unread call."""

from __future__ import annotations

import re
from typing import Any

from pytest_selectors.jobs import signs
from pytest_selectors.jobs.python.evaluator import functions, methods
from pytest_selectors.jobs.python.evaluator.modules import LIBRARIES
from pytest_selectors.jobs.python.evaluator.values import (
    CallArguments,
    Mutable,
    is_callable,
    last_name,
)
from pytest_selectors.jobs.python.recorder import Recorder, texts_in
from pytest_selectors.jobs.signs.prose import INERT, PROSE_KEY
from pytest_selectors.model.placeholder import without_placeholders

# These only hold a value, for the code that asks for it.
_HOLDERS = re.compile(r"(?i)\w*(param|parameter|field)|option|argument|append|join|format|write")
_SELECTING_KEYS = {"select", "models", "selector"}
_RUNS = re.compile(
    r"(?i)(run|execute|invoke|trigger)_dbt(_(build|run|models?|command|cmd|cli|job|tests?))?"
    r"|dbt_(run|build|test|seed|snapshot)|\w*dbt(run|build|bash|pod|docker|kubernetes)?(operator|task)"
)
_CLOUD = re.compile(r"DbtCloudJob|\w*dbt_cloud_job(_run(_and_wait\w*)?)?|trigger_job_run")


def lose_sight(recorder: Recorder, name: str, given: CallArguments) -> None:
    machine = recorder.machine
    short = last_name(name)
    if INERT.fullmatch(short) or _HOLDERS.fullmatch(short) or name.startswith("dagster"):
        return
    if short in ("submit", "to_thread") and is_callable(given.get(0)):
        machine.call(given.get(0), CallArguments(given.positional[1:], given.keywords))
        return
    cause = why_unread(name, given)
    if cause:
        recorder.unread(cause, text=" ".join([short, *texts_in(given.values())]))
    if name in ("exec", "eval") and not cause:
        recorder.unread(f"the code that `{name}` runs cannot be followed", has_sign=False)
    is_foreign = "." in name and name.partition(".")[0] not in LIBRARIES and short[:1].islower()
    if is_foreign and machine.frames and machine.frames[-1].is_statement:
        for value in given.positional:  # it may add to these
            if isinstance(value, Mutable):
                method = "update" if isinstance(value.content, dict) else "extend"
                methods.call(machine, value, method, CallArguments([machine.computed()]))
    for value in given.values():
        if is_callable(value) and not machine.importing and recorder.relevance.of_values(value):
            with machine.perhaps(f"{short} calls the function that it is given at {machine.place}"):
                functions.call_blindly(machine, value)


def why_unread(name: str, given: CallArguments) -> str:
    """Empty if nothing says that this calls dbt or Dataform."""
    short = last_name(name)
    if _CLOUD.fullmatch(short) and not short.startswith(("get_", "retry_", "wait_")):
        return "this starts a job of dbt Cloud, whose steps are kept there"
    values = [*given.positional]
    for key, value in given.keywords.items():
        if not (isinstance(key, str) and PROSE_KEY.fullmatch(key)):
            values.append(value)
    is_named = signs.names_tool(name) and not _SELECTING_KEYS.isdisjoint(given.keywords)
    is_named = is_named or signs.mentions_call(f"{short}(") or bool(_RUNS.fullmatch(short))
    if short in signs.SELECTING:
        is_named = signs.selects(short, texts_in(given.positional))
    if is_named or any(map(_shows_call, values)):
        return f"dbt or Dataform is called through `{short}`, which cannot be read"
    return ""


def _shows_call(value: Any) -> bool:
    texts = [without_placeholders(text, "$x") for text in texts_in(value)]
    as_list = "[" + ", ".join(f'"{text}"' for text in texts[:50] if " " not in text)
    return any(signs.names_tool(text) and signs.shows_call(text) for text in [*texts, as_list])
