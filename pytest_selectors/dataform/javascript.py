"""What a Dataform project's code may load or read, judged from its text.

Each judgement errs towards "it may", which costs a compilation or a value under `with`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from pytest_selectors.errors import Location
from pytest_selectors.support.files import Files

CORE = "@dataform/core"
_NOT_CODE = (".json", ".yaml", ".yml", ".md", ".ipynb", ".npmrc", ".csv", ".txt", ".map", ".d.ts")

_LITERAL = rb"""\s*\(\s*(?:"([^"\\\n]*)"|'([^'\\\n]*)'|`([^`\\$]*)`)\s*\)"""
_LITERAL_REQUIRE = re.compile(rb"\brequire" + _LITERAL)
# Called with anything but one string, or handed on under another name.
_COMPUTED_REQUIRE = re.compile(
    rb"\brequire(?!" + _LITERAL + rb")\s*\(|[=(,:]\s*require\s*(?:[;,)}]|$)", re.MULTILINE
)
_LEADS_OUT = re.compile(rb"\.\./|filename\W+/|\bextension\s*:")  # as actions.yaml may name a file
_FILE_OF_ACTION = re.compile(rb"""filename['"]?\s*:""")
# `Date` counts unless it stands in prose or SQL, next to another word or alone in quotes.
_CLOCK_OR_CHANCE = re.compile(
    rb"""\b(?:new|return|extends)\s+Date\b | \[['"]Date['"]\]
    | (?<!\w[ ])(?<!['"])\bDate\b(?![ ]+\w)
    | \bMath\s*(?:\.\s*random\b|\[) | =\s*Math\b(?!\s*\.)
    | \b(?:Intl|Temporal)\.[A-Z] | \bperformance\.now\b
    | \bprocess\s*\.\s*(?:hrtime|uptime|pid)\b
    | \.toLocale\w*\( | \.localeCompare\(""",
    re.VERBOSE,
)
# A given date, which the time zone bears on, and today's date in UTC without the time of day.
_CALENDAR = re.compile(
    rb"""\bnew[ ]Date(?=\(\s*[\w'"`])
    | \bnew[ ]Date\(\)\.toISOString\(\)\.
      (?: (?:substring|substr|slice)\(0,[ ]?(?:10|\d)\) | split\(['"]T['"]\)\[0\] )""",
    re.VERBOSE,
)
# A use of the project's settings, with the setting and the var that it names, if it does.
_FIELD = rb"""(?:\s*\??\.\s*(\w+)|\s*\[\s*['"]([^'"]+)['"]\s*\])?"""
_SETTINGS = re.compile(rb"(?:[pP]rojectConfig|\b(?:dataform|session)\.config)\b" + _FIELD * 2)
# A call that gives an action's own name, unless it is written straight into the SQL.
_OWN_NAME = re.compile(rb"(?<!\$\{)(?<!\$\{ctx\.)\b(?:self|name|schema|database)\(\)|getTarget\(")


def code_in(files: Files) -> Iterator[tuple[str, bytes]]:
    """The project's and its packages' code. Dataform's own is known to be repeatable."""
    core = os.path.join("node_modules", *CORE.split("/"), "")
    for path, text in files.texts.items():
        if not path.endswith(_NOT_CODE) and core not in path:
            yield path, text


def required_names(text: bytes) -> list[str]:
    """What the code requires by a literal name."""
    if b"require" not in text:
        return []
    return [os.fsdecode(b"".join(groups)) for groups in _LITERAL_REQUIRE.findall(text)]


def loads_unnamed_files(files: Files) -> bool:
    """Whether a file outside the usual folders may be loaded, other than by a plain `require`."""
    for path, text in files.texts.items():
        if path.endswith((".yaml", ".yml")) and _LEADS_OUT.search(text):
            return True
    for _, text in code_in(files):
        if b"getContents" in text or _FILE_OF_ACTION.search(text):
            return True
        if b"require" in text and _COMPUTED_REQUIRE.search(text):
            return True
    return False


def reads_calendar(files: Files) -> bool:
    """Whether the same files may give another graph on another day, or in another time zone."""
    return any(_CALENDAR.search(text) for _, text in code_in(files))


def why_unrepeatable(files: Files) -> str:
    """Why the same files may give another graph on the same day. Empty if they cannot."""
    for pattern, deed in (
        (_CLOCK_OR_CHANCE, "may read the clock, the locale or a random number"),
        (_COMPUTED_REQUIRE, "requires a file whose name is computed"),
    ):
        for path, text in code_in(files):
            text = _CALENDAR.sub(b"", text)
            found = pattern.search(text)
            if found:
                line = text.count(b"\n", 0, found.start()) + 1
                return f"{Location(path, line)} {deed}"
    return ""


def may_read(files: Files, setting: str, var: str = "") -> bool:
    """Whether any code may see a setting, such as schemaSuffix, or one of the `vars`."""
    for _, text in code_in(files):
        if b"require" in text and _COMPUTED_REQUIRE.search(text):
            return True
        if not var and _OWN_NAME.search(text):
            return True
        if b"onfig" in text and _names_or_takes_whole(text, setting.encode(), var.encode()):
            return True
    return False


def _names_or_takes_whole(text: bytes, setting: bytes, var: bytes) -> bool:
    for use in _SETTINGS.finditer(text):
        field, key = use[1] or use[2], use[3] or use[4]
        if not field:
            return True
        is_method = text[use.end() : use.end() + 1] == b"("  # such as vars.hasOwnProperty(...)
        if field == setting and (not var or not key or key == var or is_method):
            return True
    return False
