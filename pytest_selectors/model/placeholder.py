"""Placeholders, which stand in text for values that are only known when a job runs."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pytest_selectors.errors import Location, SelectorsError

# Private-use characters fence a placeholder's name inside a word, so that it survives shell
# splitting and matters only where the word does.
_OPEN, _CLOSE = "\ue000", "\ue001"
_PLACEHOLDER = re.compile(f"{_OPEN}([^{_CLOSE}]*){_CLOSE}")
#: A regular expression for one whole placeholder, for code that must not cut through it.
PLACEHOLDER_PATTERN = f"{_OPEN}[^{_CLOSE}]*{_CLOSE}"


def placeholder(name: str) -> str:
    """Stands for the value that `name` would give under `with`."""
    return f"{_OPEN}{name}{_CLOSE}"


def placeholders(text: str) -> list[str]:
    """The names of the placeholders in `text`."""
    return _PLACEHOLDER.findall(text)


def has_placeholder(text: str) -> bool:
    return _OPEN in text


def starts_with_placeholder(text: str) -> bool:
    return text.startswith(_OPEN)


def readable(text: str) -> str:
    """`text` with each placeholder as `<name>`."""
    return _PLACEHOLDER.sub(r"<\1>", text)


def without_placeholders(text: str, replacement: str) -> str:
    return _PLACEHOLDER.sub(replacement, text)


class NeedsValues(SelectorsError):
    """Something that decides a selection holds placeholders. `names` are the keys to give."""

    def __init__(
        self, role: str, names: list[str], at: Location | None, defaults: Mapping[str, str] = {}
    ) -> None:
        """`defaults` has the project's own default for those that are an `env_var` with one."""
        self.role = role
        self.defaults = defaults
        self.names = list(dict.fromkeys(names))
        lacks = (
            "has no value here. Give it one"
            if len(self.names) == 1
            else "have no values here. Give them"
        )
        example = ", ".join(f"{name!r}: VALUE" for name in self.names)
        super().__init__(
            f"{role} depends on {' and '.join(self.names)}, which {lacks} under `with` in the job "
            f"({example}), or under `env` for a `command`.",
            at,
        )


def known(text: str, role: str, at: Location | None) -> str:
    """`text`, which decides the selection as `role` and so may hold no placeholder."""
    names = placeholders(text)
    if names:
        raise NeedsValues(role, names, at)
    return text
