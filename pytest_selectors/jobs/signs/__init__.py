"""The one search of text for dbt or Dataform, which knows no format's syntax.

`candidates` picks the files worth reading, and `net` catches what a reader has left in them.
`passages` and `prose` set aside what is for people, and `named_files` goes from file to file.
"""

from pytest_selectors.jobs.signs.text import (
    SELECTING,
    call_offsets,
    mentions_call,
    names_tool,
    selects,
    shows_call,
    shows_hint,
)

__all__ = [
    "SELECTING",
    "call_offsets",
    "mentions_call",
    "names_tool",
    "selects",
    "shows_call",
    "shows_hint",
]
