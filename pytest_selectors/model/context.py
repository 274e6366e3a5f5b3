"""What a project is parsed with."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from msgspec import Struct


class JobSetting(Struct, frozen=True):
    """What a job brings to its call. This machine's variables and home have no say there."""

    folder: Path | None = None  # where the call runs, if that exists here
    unset: tuple[str, ...] = ()  # the variables that it removes
    profiles: str | None = None  # the text of the profiles.yml that it supplies
    hosted_target: str | None = None  # the target's name on a host that keeps the connection
    knows_host: bool = False  # its files show every variable that its host sets


class Context(Struct, frozen=True):
    """What a project is parsed with. Paths are absolute, and None is the user's own setting."""

    project: Path | None = None
    target: str | None = None
    vars: dict[str, Any] = {}
    profile: str | None = None
    profiles_dir: Path | None = None
    env: dict[str, str] = {}
    state: Path | None = None
    manifest: Path | None = None
    options: tuple[str, ...] = ()  # a command's flags that can shape the graph
    job: JobSetting | None = None
    profiles_made_later: bool = False  # the profiles.yml that it names only exists when it runs

    def overlaid(self, other: Context) -> Context:
        """This context under `other`, whose values win. `vars` and `env` merge by key."""
        return Context(
            project=other.project or self.project,
            target=other.target or self.target,
            vars=self.vars | other.vars,
            profile=other.profile or self.profile,
            profiles_dir=other.profiles_dir or self.profiles_dir,
            env=self.env | other.env,
            state=other.state or self.state,
            manifest=other.manifest or self.manifest,
            options=self.options + other.options,
            job=other.job or self.job,
            profiles_made_later=other.profiles_made_later or self.profiles_made_later,
        )
