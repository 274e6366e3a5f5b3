"""A dbt or Dataform command line, as read from a spec or a job file."""

from __future__ import annotations

import re
import shlex
from enum import Enum
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from pytest_selectors.errors import Location
from pytest_selectors.model.placeholder import readable, starts_with_placeholder

_CARRIES_VALUES = re.compile(r"--(vars|credentials|job-labels|default-\w+|\w+-(suffix|prefix))\b")
_VERBS = "ls list run build test seed snapshot compile clone source freshness".split()


class Status(Enum):
    """Whether a call runs when its job does."""

    SURE = "sure"
    POSSIBLE = "possible"  # under a condition that the file and `with` do not decide
    IDLE = "idle"  # disabled, a dry run, or a listing beside a call that executes nodes
    UNREAD = "unread"


class Command(Struct, frozen=True):
    """One call of `tool`, after quoting and variables. Words may hold placeholders."""

    tool: str  # "dbt" or "dataform"
    arguments: tuple[str, ...]
    at: Location
    env: dict[str, str] = {}  # the variables that its job sets
    # Where it runs. In a job it is absolute, or holds a placeholder, or is None if nothing says.
    folder: Path | None = None
    is_job: bool = False  # it runs elsewhere, so this machine's variables and home have no say
    unset: frozenset[str] = frozenset()  # variables that its job removes
    # The text of a profiles.yml that its job supplies. A lone placeholder if that cannot be read.
    profiles: str | None = None
    # The target's name on a host that keeps the connection itself, so no profiles.yml applies.
    hosted_target: str | None = None
    # Whether its job's files show every variable that its host sets, as on a runner of GitHub's.
    knows_host: bool = False

    @property
    def is_dry_run(self) -> bool:
        """Whether it is Dataform's, and surely only prints what it would run."""
        is_dry = False
        for word, following in pairwise([*self.arguments, ""]):
            flag, equals, value = word.replace("dryRun", "dry-run").partition("=")
            if flag == "--no-dry-run":
                is_dry = False
            elif flag == "--dry-run" and equals:
                is_dry = value == "true"
            elif flag == "--dry-run":
                is_dry = following != "false" and not starts_with_placeholder(following)
        return is_dry and self.tool == "dataform"

    def __str__(self) -> str:
        """The line for people and reports, without the values of variables."""
        words = [self.tool]
        is_value = False  # an unquoted value runs on to the next flag
        for word in map(readable, self.arguments):
            if _CARRIES_VALUES.fullmatch(words[-1]):
                word, is_value = "...", True
            elif _CARRIES_VALUES.match(word) and "=" in word:
                word, is_value = word.partition("=")[0] + "=...", True
            elif is_value and not word.startswith("-") and word not in _VERBS:
                continue
            else:
                is_value = False
            words.append(shlex.quote(word) if " " in word or not word else word)
        return " ".join(words)
