"""What is handed to code that is not followed. If it shows a call, that is an unread call."""

from __future__ import annotations

import re

from pytest_selectors.jobs import signs
from pytest_selectors.jobs.python.evaluator.values import CallArguments, Value, last_name, texts_in
from pytest_selectors.jobs.python.libraries.base import RecordingLibrary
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
_RUNS_CODE = ("exec", "eval", "runpy.run_path", "runpy.run_module")


class UnseenCalls(RecordingLibrary):
    """Stands for every library that is not modelled."""

    def handed(self, name: str, given: CallArguments) -> None:
        short = last_name(name)
        if INERT.fullmatch(short) or _HOLDERS.fullmatch(short) or name.startswith("dagster"):
            return
        if self.evaluator.modules.loading:  # that module is searched by itself
            return
        cause = why_unread(name, given)
        if cause:
            self.recorder.unread(cause, text=" ".join([short, *texts_in(given.values())]))
        elif name in _RUNS_CODE:
            self.recorder.unread(f"the code that `{short}` runs cannot be followed", has_sign=False)

    def gave_up(self, cause: str) -> None:
        self.recorder.unread(cause)


def why_unread(name: str, given: CallArguments) -> str:
    """Empty if nothing says that this calls dbt or Dataform."""
    short = last_name(name)
    if _CLOUD.fullmatch(short) and not short.startswith(("get_", "retry_", "wait_")):
        return "this starts a job of dbt Cloud, whose steps are kept there"
    values = [*given.positional]
    values += [value for key, value in given.keywords.items() if not PROSE_KEY.fullmatch(key)]
    is_named = bool(_RUNS.fullmatch(short))
    if signs.names_tool(name) or "nvocation" in short:
        is_named |= not _SELECTING_KEYS.isdisjoint(given.keywords) or signs.mentions_call(
            f"{short}("
        )
    if short in signs.SELECTING:
        is_named = signs.selects(short, texts_in(tuple(given.positional)))
    if is_named or any(map(_shows_call, values)):
        return f"dbt or Dataform is called through `{short}`, which cannot be read"
    return ""


def _shows_call(value: Value) -> bool:
    texts = [without_placeholders(text, "$x") for text in texts_in(value)]
    if not any(map(signs.names_tool, texts)):
        return False
    as_list = "[" + ", ".join(f'"{text}"' for text in texts[:50] if " " not in text)
    return any(signs.names_tool(text) and signs.shows_call(text) for text in [*texts, as_list])
