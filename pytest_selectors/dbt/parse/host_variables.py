"""Asks for the variables that a job's host may set unseen, where one can change a selection."""

from __future__ import annotations

from collections.abc import Collection

from pytest_selectors.dbt.environment.configuration import Configuration
from pytest_selectors.dbt.environment.inputs import NamedVariables, ProjectFiles
from pytest_selectors.dbt.parse.influence.values import ANY_VARIABLE, Influence, Reads
from pytest_selectors.dbt.parse.placeholders import read_by_selectors
from pytest_selectors.dbt.parsed import ProfileTarget
from pytest_selectors.errors import Location, ProjectError, SelectorsError
from pytest_selectors.model.placeholder import NeedsValues


class NeedsVariables(NeedsValues):
    """The project has a default for each of these variables, but the job's host may set another."""

    def __init__(self, message: str, at: Location, defaults: dict[str, str]) -> None:
        super().__init__("the graph", list(defaults), at, defaults)
        SelectorsError.__init__(self, message, at)


class HostVariables:
    """The variables that have no value in one context, and may have one where its job runs."""

    def __init__(
        self,
        config: Configuration,
        files: ProjectFiles,
        target: ProfileTarget,
        read: Collection[str],
    ) -> None:
        """`read` names those that dbt was seen to read, for names that are computed."""
        self._config = config
        self._files = files
        self._target = target
        self._read = read

    def prove(self, influence: Influence) -> dict[str, str]:
        """Causes by the config keys that one reaches. Raises where one reaches the graph itself."""
        if not self._config.context.job:
            return {}
        shaping = influence.graph | influence.configs.get("full_refresh", {})
        asked = self._behind(read_by_selectors(self._config) | influence.traced(shaping))
        if asked:
            raise self._refusal(asked)
        uncertain = {}
        for key, reads in influence.configs.items():
            if found := self._behind(influence.traced(reads)):
                name = min(found)
                uncertain[key] = f"{name}, which the job's host may set. Set it under `env`."
        return uncertain

    def _behind(self, reads: Reads) -> dict[str, Location]:
        found = {}
        for value, at in reads.items():
            for name in self._variables_of(value):
                if self._config.host_may_set(name):
                    found[name] = at
        return found

    def _variables_of(self, value: str) -> Collection[str]:
        kind, _, key = value.partition(".")
        if value == ANY_VARIABLE:
            return self._read
        if kind == "env":
            return [key]
        names = []
        if kind == "target" and not (key == "type" and self._target.has_one_type):
            names += self._target.reads.get("*", [])
        if kind == "target":
            for field, variables in self._target.reads.items():
                if key in (field, "*"):
                    names += variables
        return names

    def _refusal(self, asked: dict[str, Location]) -> SelectorsError:
        names = sorted(asked)
        at = Location(str(self._config.folder / asked[names[0]].file), asked[names[0]].line)
        message = (
            f"what is selected depends on {' and '.join(names)}, which the job's host may set\n"
            "Under `env`, give the value that it has where the job runs."
        )
        own = NamedVariables()
        own.add(self._config.selectors_text + self._config.profiles_text, is_root_file=True)
        defaults = {}
        for name in names:
            written = own.defaults.get(name, set()) | self._files.variables.defaults.get(
                name, set()
            )
            default = written.pop() if len(written) == 1 else None
            if default is None:  # only the team can tell what to write
                return ProjectError(message, at)
            defaults[name] = default
        return NeedsVariables(message, at, defaults)
