"""dbt's own settings for a project in a context: its files, variables and flags."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_selectors.dbt.environment.render import Renderer, has_jinja
from pytest_selectors.dbt.environment.runner import STARTS_DBT, reaches_runner
from pytest_selectors.dbt.releases import Release
from pytest_selectors.errors import Location, ProjectError, SelectorsError
from pytest_selectors.model.context import Context
from pytest_selectors.model.placeholder import known, placeholders
from pytest_selectors.support import yamlfile
from pytest_selectors.support.paths import packages_folder
from pytest_selectors.support.yamlfile import Yaml

_SET_VARIABLE = "Set {} under `env`, or with --env."
_OF_GITHUBS_RUNNER = ("GITHUB_", "RUNNER_", "ACTIONS_")  # it sets them, whatever a workflow says
JOBS_PROFILES = "<the job's profiles.yml>"


class Configuration:
    """Answers as dbt would what a project's variables, profile file, flags and folders are."""

    def __init__(
        self, folder: Path, context: Context, release: Release, required: Collection[str] = ()
    ) -> None:
        """The variables in `required` get a placeholder, unless they are set."""
        self.folder = folder
        self.context = context
        self.release = release
        self._all_env = self._dotenv()
        if not context.job:
            self._all_env |= os.environ
        self._all_env |= context.env

        #: The variables that have a value here.
        self.env = dict(self._all_env)
        #: Those that only have one when a job runs, and how to give them one.
        self.env_placeholders: dict[str, str] = {}
        for name, value in context.env.items():
            if needed := placeholders(value):
                del self.env[name]
                advice = f"Set {name} under `env`, or give {needed[0]} a value under `with`."
                self.env_placeholders[name] = advice
        if context.job:
            of_this_machine = filter(STARTS_DBT.fullmatch, os.environ)
            required = {*required, *of_this_machine}.difference(context.job.unset)
        for name in sorted(required):
            if name not in self._all_env:
                self.env_placeholders[name] = _SET_VARIABLE.format(name)

    def variable(self, name: str) -> str:
        """The value of one of dbt's own variables, such as DBT_STATE for "STATE"."""
        if self.release.engine_variables and self._all_env.get(f"DBT_ENGINE_{name}"):
            return self._all_env[f"DBT_ENGINE_{name}"]
        return self._all_env.get(f"DBT_{name}", "")

    def required(self, name: str, at: Location | None = None) -> str:
        """As `variable`, for one that decides a selection and so may hold no placeholder."""
        return known(self.variable(name), f"DBT_{name}", at)

    @cached_property
    def var_placeholders(self) -> dict[str, str]:
        """The vars that only have a value when a job runs, and how to give them one."""
        advice = {}
        for name, value in self.context.vars.items():
            if needed := placeholders(json.dumps(value, ensure_ascii=False, default=str)):
                advice[name] = f"Give {needed[0]} a value under `with`."
        return advice

    def advice_for(self, name: str) -> str:
        """How to give a value to a variable or var."""
        advice = self.env_placeholders.get(name) or self.var_placeholders.get(name)
        return advice or _SET_VARIABLE.format(name)

    def host_may_set(self, name: str) -> bool:
        """Whether a variable that is not set here may be set where the job runs."""
        job = self.context.job
        if not job or name in job.unset:
            return False
        if job.knows_host and not name.startswith(_OF_GITHUBS_RUNNER):
            return False
        return name not in self.env and name not in self.env_placeholders

    @cached_property
    def target(self) -> str | None:
        """None if nothing names one, or if its name is not known."""
        return None if self.target_needs else self._written_target or None

    @cached_property
    def target_needs(self) -> list[str]:
        """The keys of `with` that would give the target's name."""
        return placeholders(self._written_target)

    @cached_property
    def _written_target(self) -> str:
        if self.hosted_target is not None:
            return self.hosted_target
        if self.context.target or not self.release.context_variables:
            return self.context.target or ""
        return self.variable("TARGET")

    @property
    def hosted_target(self) -> str | None:
        return self.context.job.hosted_target if self.context.job else None

    @cached_property
    def profile(self) -> str | None:
        if self.context.profile or not self.release.context_variables:
            return self.context.profile
        return self.required("PROFILE") or None

    @cached_property
    def project_file(self) -> Yaml:
        return optional_yaml(self.folder / "dbt_project.yml")

    @property
    def has_project(self) -> bool:
        """False where only a manifest was given."""
        return self.project_file.is_mapping

    @cached_property
    def selectors_text(self) -> bytes:
        path = self.folder / "selectors.yml"
        return yamlfile.read_bytes(path) if path.is_file() else b""

    @property
    def selection_variables(self) -> dict[str, str]:
        """The variables that can bear on a selection, though not on the graph."""
        if b"env_var" in self.selectors_text:
            return self._all_env
        return {name: value for name, value in self._all_env.items() if name.startswith("DBT_")}

    @cached_property
    def profiles_path(self) -> Path | None:
        """The profiles.yml that dbt would read, if it is a file here."""
        context = self.context
        if context.job and context.job.profiles is not None:
            return None
        if context.profiles_dir:
            path = context.profiles_dir / "profiles.yml"
            if not path.is_file():
                at = Location(str(context.profiles_dir))
                raise ProjectError("profiles_dir has no profiles.yml", at)
            return path
        if context.profiles_made_later:
            return None
        for folder in self._profile_folders():
            path = folder / "profiles.yml"
            if os.path.isfile(path) and (not context.job or reaches_runner(path, self.folder)):
                return path
        return None

    @cached_property
    def profiles_text(self) -> bytes:
        """Read once, so that every key and every parse rests on the same text."""
        if self.context.job and self.context.job.profiles is not None:
            return os.fsencode(self.context.job.profiles)
        return yamlfile.read_bytes(self.profiles_path) if self.profiles_path else b""

    @cached_property
    def profiles_file(self) -> Yaml:
        try:
            return yamlfile.parse(self.profiles_text, str(self.profiles_path or JOBS_PROFILES))
        except SelectorsError:
            if self.profiles_path or not placeholders(os.fsdecode(self.profiles_text)):
                raise
        # It only becomes YAML once the job has filled it in.
        return yamlfile.parse(b"", JOBS_PROFILES)

    @cached_property
    def user_settings_text(self) -> bytes:
        path = self.user_settings_path
        if self.context.job or not self.release.env_and_vars_files or not path.is_file():
            return b""
        return yamlfile.read_bytes(path)

    @property
    def user_settings_path(self) -> Path:
        return Path(os.path.expanduser("~/.dbt/user_settings.yml"))

    @cached_property
    def dotenv_path(self) -> Path | None:
        """The .env that dbt would read."""
        if not self.release.env_and_vars_files:
            return None
        job = self.context.job
        if self.release.dotenv_in_project_only:
            folders = [self.folder]
        else:
            start = job.folder if job and job.folder else self.folder
            folders = [start, *start.parents]
        for folder in folders:
            path = folder / ".env"
            if os.path.isfile(path) and (not job or reaches_runner(path, self.folder)):
                return path
        return None

    def flag(self, name: str) -> Any:
        """A behaviour flag, from the first place where this release looks for it."""
        for place in self._flag_places:
            if value := place.get(name):
                return value.plain()
        return None

    @cached_property
    def renderer(self) -> Renderer:
        """For files that are rendered before the target is known."""
        places = []
        if self.release.renders_with_project_vars:
            places.append(self.project_file.get("vars"))
        if self.release.env_and_vars_files:
            places.append(optional_yaml(self.folder / "vars.yml").get("vars"))
        values = {}
        for place in filter(None, places):
            for name, value in place.fields().items():
                values[name] = value.plain()
        without_value = self.env_placeholders | self.var_placeholders
        return Renderer(self.env, values | self.context.vars, self.release.version, without_value)

    def setting(self, value: Yaml | None) -> Yaml | None:
        """A value from a project file, rendered."""
        if value and holds_jinja(value):
            return self.renderer.document(value)
        return value

    def text(self, key: str, default: str) -> str:
        """A plain setting of dbt_project.yml."""
        value = self.setting(self.project_file.get(key))
        return value.text if value and value.text else default

    @cached_property
    def target_path(self) -> str:
        return self.text("target-path", "target")

    @cached_property
    def packages_folder(self) -> Path:
        """Where dbt looks for the project's installed packages."""
        chosen = ""
        if self.release.packages_path_variable:
            chosen = self.required("PACKAGES_INSTALL_PATH")
        chosen = chosen or self.text("packages-install-path", "")
        if not chosen:
            return packages_folder(self.folder)
        return Path(os.path.normpath(self.folder / chosen))

    def _profile_folders(self) -> list[Path]:
        """Those that are searched when neither the spec nor the command names one."""
        if variable := self.variable("PROFILES_DIR"):
            if self.context.job:
                return [(self.context.job.folder or self.folder) / variable]
            return [Path(variable).absolute(), self.folder / variable]
        if not self.context.job:
            return [self.folder, self.user_settings_path.parent]
        return [self.folder] if self.release.profiles_beside_project else []

    @cached_property
    def _flag_places(self) -> list[Yaml]:
        in_project = self.project_file.get("flags") if self.release.project_flags else None
        if in_project and in_project.pairs():
            places: list[Yaml | None] = [in_project]
        else:
            places = [self.profiles_file.get("config")]
        user_settings = yamlfile.parse(self.user_settings_text, str(self.user_settings_path))
        places.append(user_settings.get("flags"))
        return [place for place in places if place]

    def _dotenv(self) -> dict[str, str]:
        if not self.dotenv_path:
            return {}
        from dotenv import dotenv_values
        from dotenv.variables import parse_variables

        try:
            written = dotenv_values(self.dotenv_path, interpolate=False)
        except (OSError, UnicodeDecodeError) as error:
            at = Location(str(self.dotenv_path))
            raise ProjectError(f"cannot be read: {error}", at) from None
        outer = self.context.env if self.context.job else os.environ | self.context.env
        values: dict[str, str] = {}
        for name, text in written.items():
            if text is not None:
                pieces = [atom.resolve(values | outer) for atom in parse_variables(text)]
                values[name] = "".join(pieces)
        return values


def optional_yaml(path: Path) -> Yaml:
    return yamlfile.load(path) if os.path.isfile(path) else yamlfile.parse(b"", str(path))


def holds_jinja(value: Yaml) -> bool:
    return any(has_jinja(part.text) for _, part in value.walk())
