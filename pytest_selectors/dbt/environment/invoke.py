"""Starts the user's dbt so that it writes nothing into their project."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import yaml

from pytest_selectors.dbt.environment.configuration import Configuration
from pytest_selectors.dbt.environment.inputs import NamedVariables, ProjectFiles
from pytest_selectors.dbt.environment.installation import Installation
from pytest_selectors.dbt.environment.profile import Profile, prepare
from pytest_selectors.dbt.environment.runner import STARTS_DBT
from pytest_selectors.dbt.environment.secrets import Secrets
from pytest_selectors.dbt.parsed import MARKER
from pytest_selectors.model.placeholder import without_placeholders
from pytest_selectors.support import process
from pytest_selectors.support.files import (
    Files,
    link_the_rest,
    relocated,
    scratch,
    undisturbed,
)
from pytest_selectors.support.settings import Settings

MAX_CAUSE_LINES = 30
_NOISE = re.compile(
    r"Running with dbt|Registered adapter|Encountered an error|Unable to do partial|"
    r"Performance info|Partial parse|^dbt-(core|fusion) \d|^ *Loading |^=+ .* =+$"
)
_READ_ON_IMPORT = re.compile(r"DBT_(?!ENV_|(ENGINE_)?(TARGET|PROFILES_DIR)$).*|NO_COLOR|TZ")
_DECORATION = re.compile(r"\x1b\[[\d;]*m|^\d\d:\d\d:\d\d  ", re.MULTILINE)
_STACK_TRACE = re.compile(r"Traceback \(most recent call last\)|\n\s+0: ")
_ERROR_START = re.compile(r"Encountered an error|^error:|\[error\]", re.MULTILINE)

T = TypeVar("T")


class ProjectDbt:
    """The installed dbt, with the profile and variables for one project in one context."""

    def __init__(
        self,
        config: Configuration,
        installation: Installation,
        settings: Settings,
        files: ProjectFiles,
    ) -> None:
        self.config = config
        self.installation = installation
        self.settings = settings
        self.files = files

    def run_in_place(self, work: Callable[[DbtSession], T]) -> T:
        """The result of `work`, for which dbt must have seen exactly the files that were read."""
        if self.config.release.writes_into_project:
            return self.run_in_copy(work)
        with self.session() as session:
            return self._undisturbed(session, work)

    def run_in_copy(self, work: Callable[[DbtSession], T]) -> T:
        """As `run_in_place`, in a copy of the project that `work` may change."""

        def copy_and_work(session: DbtSession) -> T:
            session.move_to_copy(self.files)
            return work(session)

        with self.session() as session:
            return self._undisturbed(session, copy_and_work)

    @contextmanager
    def session(self) -> Iterator[DbtSession]:
        with scratch() as folder:
            yield DbtSession(self, folder)

    @cached_property
    def profile(self) -> Profile:
        return prepare(self.config, self.installation.adapters)

    @cached_property
    def variables(self) -> NamedVariables:
        """Those that anything in this context names."""
        in_files = self.files.variables
        named = NamedVariables({*in_files.every, *self.profile.variables})
        named.is_any_computed = in_files.is_any_computed
        named.add(self.config.selectors_text, is_root_file=True)
        named.add(self.config.profiles_text, is_root_file=True)
        named.add(os.fsencode(repr(self.config.context.vars)), is_root_file=True)
        return named

    @property
    def computes_unreported_variables(self) -> bool:
        """Whether a variable's name may be computed where dbt keeps no record of reading it."""
        in_vars = NamedVariables()
        in_vars.add(os.fsencode(repr(self.config.context.vars)), is_root_file=True)
        return in_vars.is_any_computed or self.files.variables.is_computed_in_root_file

    def env(self) -> dict[str, str]:
        """The variables that dbt starts with."""
        config, named = self.config, self.variables
        env = {}
        if config.context.job:
            # A wrapper around dbt may need any variable, so only those that count are held back.
            for name, value in os.environ.items():
                could_count = (
                    named.is_any_computed or name in named.every or name.startswith("DBT_")
                )
                if STARTS_DBT.fullmatch(name) or not could_count:
                    env[name] = value
        for name in config.env_placeholders:
            could_be_read = name in named.every or (named.is_any_computed and name[:4] != "DBT_")
            if could_be_read and name not in env:
                env[name] = MARKER
        for name, value in config.env.items():
            # A job's own PATH or HOME is for its runner.
            if not (config.context.job and STARTS_DBT.fullmatch(name)) or name in named.every:
                env[name] = value
        # The variables of .env are among those above, and dbt must not add what is left out.
        return env | {
            "PYTHON_DOTENV_DISABLED": "1",
            "DBT_DISABLE_VERSION_CHECK": "1",
            "NO_COLOR": "1",
        }

    @cached_property
    def secrets(self) -> Secrets:
        config = self.config
        secrets = Secrets()
        secrets.add_profiles(config.profiles_file)
        for name, value in (self.profile.computed | config.context.vars).items():
            secrets.add(name, value)
        secrets.add_variables(os.environ, ())
        secrets.add_variables(config.env, self.variables.every)
        if self.variables.is_any_computed:
            secrets.add_variables(
                config.env, [n for n in config.env if not STARTS_DBT.fullmatch(n)]
            )
        return secrets

    def _undisturbed(self, session: DbtSession, work: Callable[[DbtSession], T]) -> T:
        def read_again() -> Files:
            return ProjectFiles(self.config).on_disk

        return undisturbed(self.files.on_disk, read_again, lambda: work(session))


class DbtSession:
    """dbt's command line for one project in one context, working in the folder `scratch`."""

    def __init__(self, dbt: ProjectDbt, scratch: Path) -> None:
        self.config = dbt.config
        self.installation = dbt.installation
        self.scratch = scratch
        self.folder = dbt.config.folder
        self.env = dbt.env()
        self._dbt = dbt
        self._context_flags = self._flags_for_context()
        if self.config.release.env_and_vars_files and self.config.user_settings_path.is_file():
            self._replace_home()

    def move_to_copy(self, files: ProjectFiles) -> None:
        """From here on, dbt works on a copy of the project."""
        release, copy = self.config.release, self.scratch / "copy"
        files.on_disk.copy(copy, files.on_disk.specs if release.reads_spec_files else [])
        self.folder = relocated(self.config.folder, copy)
        if (self.config.folder / "selectors.yml").is_file():
            (self.folder / "selectors.yml").write_bytes(self.config.selectors_text)
        # A plugin may read any file, such as another project's manifest. dbt 2 gets no links, as
        # it could write through them.
        if not release.writes_into_project:
            link_the_rest(self.config.folder, copy, but=(".env",))

    def move_to_excerpt(self, contents: Mapping[str, bytes]) -> None:
        """From here on, dbt works on a project that has only these files, by their whole paths."""
        copy = self.scratch / "copy"
        for folder in set(map(os.path.dirname, contents)):
            relocated(folder, copy).mkdir(parents=True, exist_ok=True)
        for path, data in contents.items():
            relocated(path, copy).write_bytes(data)
        self.folder = relocated(self.config.folder, copy)

    def line(self, command: Sequence[str], output: Path, general: Sequence[str]) -> list[str]:
        """The words after `dbt`. 1.7 takes `general` flags only before the verb."""
        own = [*command, "--project-dir", str(self.folder), *self._context_flags]
        own += ["--target-path", str(output), "--log-path", str(output / "logs")]
        general = [*general, "--log-format", "text"]
        if self.config.release.general_flags_after_verb:
            return [*own, *general, "--no-version-check"]
        return [*general, "--log-level-file", "none", "--no-use-colors", "--no-debug", *own]

    def dbt(self, line: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
        python, executable = self.installation.python, self.installation.executable
        if not python or not self.config.release.is_known:
            return self.run([executable, *line])
        command = [python, str(Path(__file__).with_name("quick_start.py")), executable]
        has_relative_path = not all(
            map(os.path.isabs, self.env.get("PYTHONPATH", os.sep).split(":"))
        )
        if sys.platform != "linux" or has_relative_path:  # elsewhere, a fork is not safe
            return self.run([*command, *line])
        from pytest_selectors.dbt.environment import started

        timeout = self._dbt.settings.timeout
        return started.run(command, self._env_for_imports(), line, self.folder, self.env, timeout)

    def _env_for_imports(self) -> dict[str, str]:
        """What dbt may read before it looks at a project."""
        env = {}
        for name, value in self.env.items():
            is_dbts = _READ_ON_IMPORT.fullmatch(name) and name not in self._dbt.variables.every
            if is_dbts or STARTS_DBT.fullmatch(name):
                env[name] = value
        return env

    def run(
        self, arguments: Sequence[str], feed: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        return process.run(arguments, self.folder, self.env, self._dbt.settings.timeout, feed)

    def cause(self, output: str) -> str:
        """dbt's own words for a failure, without its chatter and without secrets."""
        output = _DECORATION.sub("", output).replace(str(self.folder), str(self.config.folder))
        output = _STACK_TRACE.split(output)[0] or output
        start = _ERROR_START.search(output)
        if start:
            output = output[start.start() :].partition("\n[WARNING]")[0]
        lines = []
        for line in self._dbt.secrets.hidden(output).splitlines():
            if line.strip() and not _NOISE.search(line):
                lines.append(line.rstrip())
        return "\n".join(lines[:MAX_CAUSE_LINES] if start else lines[-MAX_CAUSE_LINES:])

    def _flags_for_context(self) -> list[str]:
        config, profile = self.config, self._dbt.profile
        flags = ["--profiles-dir", str(self._write_profile())]
        if config.target or config.target_needs or profile.replacement:
            flags += ["--target", profile.target_name]
        if config.profile:
            flags += ["--profile", config.profile]
        if config.context.vars:
            text = json.dumps(config.context.vars, ensure_ascii=False, default=str)
            flags += ["--vars", without_placeholders(text, MARKER)]
        return flags

    def _write_profile(self) -> Path:
        """dbt gets the text that the cache's key was made from, whatever the file holds by now."""
        replacement = self._dbt.profile.replacement
        text = yaml.safe_dump(replacement).encode() if replacement else self.config.profiles_text
        folder = self.scratch / "profiles"
        folder.mkdir()
        (folder / "profiles.yml").write_bytes(text)
        return folder

    def _replace_home(self) -> None:
        """Likewise for the settings in ~/.dbt, which have no say at all in a job."""
        home = self.scratch / "home"
        (home / ".dbt").mkdir(parents=True)
        for entry in Path.home().iterdir():
            if entry.name != ".dbt":
                (home / entry.name).symlink_to(entry)
        if text := self.config.user_settings_text:
            (home / ".dbt" / self.config.user_settings_path.name).write_bytes(text)
        self.env["HOME"] = str(home)


def headlined(cause: str) -> str:
    """With a first line that stands alone. dbt's own is often only the kind of error."""
    lines = cause.splitlines()
    first = " ".join(" ".join(lines[:2]).split()) or "it printed nothing"
    return "\n".join([first, *lines[2:]])
