"""The one search of text for dbt or Dataform, which knows no format's syntax.

`candidates` picks the files worth reading, and `net` catches what a reader has left in them.
`passages` and `prose` set aside what is for people, and `named_files` goes from file to file.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from pytest_selectors.jobs.signs import prose
from pytest_selectors.model import dbt_flags

SELECTING = {
    "dbt": {"ls", "list", "run", "build", "test", "seed", "snapshot", "compile", "clone"}
    | {"source", "freshness", "retry"},
    "dataform": {"run"},
}
_IDLE = {
    "dbt": {"deps", "debug", "docs", "parse", "clean", "run-operation", "init", "show", "help"}
    | {"system", "man", "login", "environment", "check", "lint", "format", "state"},
    "dataform": {"compile", "install", "format", "init", "init-creds", "test", "help"},
}

_VERB = "|".join([*sorted(SELECTING["dbt"] - {"source"}), r"source\W{1,9}freshness"])
# What parts two words of a call: blanks, a continuation, or the punctuation of a list.
_GAP = r"""(?:[ \t\xa0]+|[ \t]*\\\r?\n\s*"""
_GAP += r"""|\\?["']?[ \t]*,\s*\\?["']?|["']?\r?\n\s*- +["']?|["'] +)"""
_PROGRAM = (
    r"(?:(?<![\w.-])(?:dbt(?:f|-ol|\.exe|\.cli\.main)?|dataform(?:/cli(?:@[\w.]+)?)?)"
    r"|[$%{][({ ]{0,2}(?i:(?:\w+\.)?dbt(?:_(?:bin|cmd|command|exe\w*|path|cli))?)[)}% ]{0,3}?)"
)
_FLAGS = rf"""(?:--?[\w-]+(?:(?:=|{_GAP})[^\s,'"-][^\s,'"]*)?{_GAP}){{0,9}}"""
# dbt takes no operands, so a word after the verb makes it prose, as in "dbt run failed".
_COMMAND_LINE = rf"{_PROGRAM}{_GAP}{_FLAGS}(?:{_VERB})(?![\w/:-]|\.[\w.]| +[A-Za-z])"
_STARTS_REMOTE_JOB = (
    "run jobs execute|workflows (?:run|execute)|ecs run-task|batch submit-job|bundle run"
    "|containerapp job start|kubectl create job|argo submit|dags trigger|deployment run"
)
_OTHER_CALLS = (
    # Its arguments come from elsewhere.
    r"""(?<![\w.-])(?:dbt|dataform) +(?:["']?\$[{(]?[\w@*{]|\{|%s)""",
    r"""(?:^|[\[(])\s*["'](?:dbt|dataform)["'](?:\s*,\s*(?:\*|\.\.\.|\[|[a-z]|["']-)|\] *\+)""",
    r"""["'](?:dbt|dataform) ["'] *\+""",
    # Libraries.
    r"\bdbtRunner\(|\bdbt\.main\.\w+\(|\bdbt\.cli\(|@dbt_assets\b|\.\w*Dbt\w*Component\b(?!\()",
    r"\bPrefectDbt(?:Runner|Orchestrator)\(",
    r"\bDbt(?:Dag|TaskGroup|CoreOperation|ShellTask|CloudRunJobOperator|CloudJob)\b(?=[(\"']|$)",
    r"\bDbt(?:Run|Build|Test|Seed|Snapshot)(?!Operation)\w*Operator\b(?=[(\"']|$)",
    r"\b(?:trigger_dbt_(?:cli_command|cloud_job_run\w*)|run_dbt_(?:build|model|cloud_job))\(",
    r"\b(?:[cC]reateWorkflowInvocation(?:Operator)?|create_workflow_invocation)\b(?=[(\"']|$)",
    # Services.
    r"/accounts/[^/\n]{1,80}/jobs/[^/\n]{1,80}/run\b|(?<![\w-])dbt-cloud +job +run\b",
    r"/workflowInvocations\b(?![/?])",
    r"\bresource +\"google_dataform_repository_workflow_config\"",
    rf"\b(?:{_STARTS_REMOTE_JOB}) (?:[^\n;&|]|\\\n){{0,200}}?(?i:dbt|dataform)",
    r"(?i:\bexecute\s+dbt\s+project\b)|\bsnow +dbt +execute\b",
    r"(?<![\w/.-])dbt(?:-[a-z]+)?:(?:run|build|test|seed|snapshot)(?!-operation)",  # Meltano's
    # Settings that only a job has.
    r"\b(?:execute_steps|included_?[tT]a(?:gs|rgets))[\"']?[ \t]*[:=]",
    r"\b(?:invocation_config|dbt_task)[\"']?[ \t]*[:={]",
)
_CALL = re.compile("|".join([_COMMAND_LINE, *_OTHER_CALLS]), re.MULTILINE)
# These show a job that has no other call: the arguments for an image or plugin that starts dbt,
# or a variable that tells it what to do.
_HINT = re.compile(
    rf"(?<![\w.-])(?:{_VERB}){_GAP}{_FLAGS}--(?:select|selector|models|full-refresh)\b"
    r"|\b(?i:dbt_?(?:select\w*|models|tags?|command|(?:cloud_?)?job_?id))[\"']?[ \t]*[:=][ \t]*\S"
    rf"|(?m:^CMD\W+|\bargs *= *\[\s*\")(?:{_VERB})\b"
)
_LIKELY = re.compile(
    rb"(?i:dbt(?!_utils|_expectations|_date|_valid|_scd|_updated|_project|_packages|-labs|\.com)"
    rb"|dataform|execute_steps|invocation_?config|workflow_?invocation)"
)
# Each match of _CALL and _HINT has one of these, in any case.
_TELLING = re.compile(
    rb"dbt|dataform|invocation|execute_steps|included_?ta|/accounts/|cmd"
    rb"|args *=|--select|--models|--full-refresh"
)
_LONGEST_LOOK = 300


def selects(tool: str, arguments: Sequence[str]) -> bool:
    """Whether a call may select nodes. An unknown verb may, and is refused later."""
    if {"--help", "-h", "--version"} & set(arguments) or list(arguments) in ([], ["-V"], ["-v"]):
        return False
    operands, _ = dbt_flags.glance(arguments)
    return not operands or operands[0] not in _IDLE[tool]


@lru_cache(maxsize=1024)
def mentions_call(text: str) -> bool:
    return any(_matches(_CALL, text))


def may_show_call(data: bytes) -> bool:
    """A quick test that is true of every file that shows a call or a hint of one."""
    return bool(_LIKELY.search(data))


def names_tool(text: str) -> bool:
    lowered = text.lower()
    return "dataform" in lowered or "dbt" in lowered.replace("dbt-labs/", "")


def shows_call(text: str) -> bool:
    return bool(call_offsets(text))


def shows_hint(text: str) -> bool:
    return bool(hint_offsets(text))


@lru_cache(maxsize=1024)
def call_offsets(text: str) -> tuple[int, ...]:
    """Where `text` shows a call, other than in a sentence or a message."""
    return tuple(_outside_prose(_CALL, text))


def hint_offsets(text: str) -> tuple[int, ...]:
    """Where `text` shows what a call is given, though not the call."""
    return tuple(_outside_prose(_HINT, text))


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """The patterns are slow, so they are only tried on the lines around a telling word."""
    spans: list[list[int]] = []
    for word in _TELLING.finditer(text.encode("ascii", "replace").lower()):
        start = text.rfind("\n", 0, max(word.start() - _LONGEST_LOOK, 0)) + 1
        end = text.find("\n", word.end() + _LONGEST_LOOK) + 1 or len(text)
        if spans and start <= spans[-1][1]:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    for start, end in spans:
        yield from pattern.finditer(text, start, end)


def _outside_prose(pattern: re.Pattern[str], text: str) -> Iterator[int]:
    for match in _matches(pattern, text):
        start = match.start()
        before = text[max(start - _LONGEST_LOOK, 0) : start].rpartition("\n")[2]
        after = text[match.end() : match.end() + _LONGEST_LOOK].partition("\n")[0]
        if not prose.is_around(before, after):
            yield start + len(match[0]) - len(match[0].lstrip())
