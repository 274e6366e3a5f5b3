"""Gets a project's graph from `dbt parse`, or from the cache if no input of it has changed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from pytest_selectors import cache, process
from pytest_selectors.command import placeholders
from pytest_selectors.dbt import partial, profile
from pytest_selectors.dbt.configuration import Configuration
from pytest_selectors.dbt.inputs import read_files
from pytest_selectors.dbt.installation import Installation
from pytest_selectors.dbt.launcher import Launcher, headline
from pytest_selectors.dbt.manifest import Document, Manifest, decode, reduce
from pytest_selectors.errors import Location, ProjectError, SelectorsError, shown
from pytest_selectors.files import Files, scratch, undisturbed
from pytest_selectors.settings import Settings

# dbt's own variables that can change what a parse gives.
_PARSER_VARIABLES = re.compile(
    r"DBT_(ENGINE_)?(.*PARSER|.*SEED_SIZE.*|WARN_ERROR.*|FULL_REFRESH|EMPTY|VERSION_CHECK|"
    r"PACKAGES_INSTALL_PATH|STATE_MODIFIED.*|REQUIRE_.*)"
)
_ENV_VAR = re.compile(r"""env_var(?:\s*\(\s*\\?['"]+(\w+)\\?['"]+\s*[,)])?""")


class Parsed(Struct):
    manifest: Manifest
    fingerprint: str
    target: profile.Target
    uncertain: dict[str, str] = {}  # config keys that depend on a placeholder, and on which


class _Reads(Struct):
    env_vars: dict[str, msgspec.Raw] | None = None


class Parser:
    def __init__(
        self, config: Configuration, installation: Installation, settings: Settings, files: Files
    ) -> None:
        self.config = config
        self.installation = installation
        self.settings = settings
        self.files = files
        self.key = ""  # covers every input, once `parsed` is known
        self._manifest_json: bytes | None = None
        self._code = {
            path: digest for path, digest in files.digests.items() if path.endswith(".sql")
        }
        self._base = self._key_without_sql()
        unknown = dict.fromkeys(config.unknown_env, profile.MARKER)
        self._variables = cache.Variables(self._base, config.env | unknown)

    @cached_property
    def parsed(self) -> Parsed:
        if found := self._cached():
            return found
        failure_key = cache.digest(
            self._base, self._code, self.config.context.env, self.settings.run_id
        )
        with cache.filling(self._base):
            if found := self._cached():
                return found
            if self.settings.run_id and (failure := cache.get(failure_key, str)):
                raise ProjectError(failure)
            try:
                return self._parse()
            except SelectorsError as error:
                if self.settings.run_id:
                    cache.put(failure_key, str(error))
                raise

    def document(self) -> Document:
        """The whole manifest, which only state comparison needs."""
        data = self._manifest_json or cache.get(cache.digest(self.key, "manifest"), bytes)
        if not data:
            self._parse()
        return decode(data or self._manifest_json or b"", Document, "manifest.json")

    @contextmanager
    def launcher(self, in_copy: bool) -> Iterator[Launcher]:
        # A value that a job only has when it runs is passed as a placeholder where it is read.
        unknown = dict.fromkeys(
            self.config.unknown_env.keys() & self._named_variables, profile.MARKER
        )
        with scratch() as folder:
            env = self.config.env | unknown
            launcher = Launcher(
                self.config, self.installation, self.settings, self._profile, env, folder
            )
            if in_copy:
                launcher.move_to_copy(self.files)
            yield launcher

    def _key_without_sql(self) -> str:
        config = self.config
        settings = Files()
        for path in filter(None, (config.profiles_path, config.user_settings)):
            settings.add(str(path))
        is_relevant = (
            _PARSER_VARIABLES.fullmatch if config.release.is_known else re.compile("DBT_").match
        )
        return cache.digest(
            self.installation.identity,
            str(config.folder),
            [
                (path, None if path in self._code else value)
                for path, value in self.files.digests.items()
            ],
            self.files.specs if config.release.rewritten else None,
            settings.digests,
            [config.target, config.profile, repr(sorted(config.context.vars.items()))],
            sorted((name, value) for name, value in config.env.items() if is_relevant(name)),
        )

    def _cached(self) -> Parsed | None:
        if values := self._variables.key():
            self.key = cache.digest(values, self._code)
            return cache.get(self.key, Parsed)
        return None

    @cached_property
    def _profile(self) -> profile.Profile:
        return profile.prepare(self.config, self.installation.adapters)

    @cached_property
    def _texts(self) -> dict[str, str]:
        contents = self.files.contents(skipping=(".csv",))
        return {path: data.decode(errors="replace") for path, data in contents}

    @cached_property
    def _named_variables(self) -> set[str]:
        """Those that the files name. dbt 1.x reports the rest, except in its root files."""
        names = set()
        texts = dict(self._texts)
        if profiles := self.config.profiles_path:
            texts[str(profiles)] = profiles.read_text(errors="replace")
        for path, text in texts.items():
            found = set(_ENV_VAR.findall(text)) if "env_var" in text else set()
            is_root_file = os.path.basename(path) in ("dbt_project.yml", "profiles.yml", "vars.yml")
            if "" in found and (is_root_file or self.config.release.rewritten):
                names.add(cache.EVERY_VARIABLE)
            names |= found - {""}
        return names

    def _parse(self) -> Parsed:
        previous_key = self._variables.key()
        previous = cache.get(previous_key, partial.Snapshot) if previous_key else None
        with process.announced(f"dbt is parsing {self.config.folder.name}", self.settings):
            data, manifest, saved = undisturbed(
                self.files, lambda: read_files(self.config), lambda: self._run_soundly(previous)
            )
        self._manifest_json = data
        reads = msgspec.msgpack.decode(saved, type=_Reads).env_vars if saved else None
        names = self._named_variables | set(reads or ())
        if reads is None and not self.config.release.rewritten:
            names.add(cache.EVERY_VARIABLE)
        uncertain, is_repeatable = self._trace_unknowns(data, manifest)
        contents = sorted(self.files.digests.values())
        fingerprint = cache.digest(manifest, contents, self._profile.target.fields.get("name"))
        parsed = Parsed(manifest, fingerprint, self._profile.target, uncertain)
        if not is_repeatable:
            self.key = os.urandom(32).hex()
            return parsed
        values = self._variables.record(names)
        self.key = cache.digest(values, self._code)
        cache.put(cache.digest(self.key, "manifest"), data)
        if saved:
            cache.put(values, partial.Snapshot(self._code, manifest, saved))
        cache.put(self.key, parsed)
        return parsed

    def _run_soundly(self, previous: partial.Snapshot | None) -> tuple[bytes, Manifest, bytes]:
        if previous and (edited := partial.edited_models(previous, self._code, self.config.folder)):
            data, manifest, saved = self._run(previous.saved)
            if partial.is_sound(previous, edited, manifest, data, self.config.folder):
                return data, manifest, saved
        return self._run(None)

    def _run(self, saved: bytes | None) -> tuple[bytes, Manifest, bytes]:
        """The manifest, whole and reduced, and dbt's own record of the parse."""
        is_rewritten = self.config.release.rewritten
        with self.launcher(in_copy=is_rewritten) as launcher:  # dbt 2 rewrites the lock file
            output = launcher.scratch / "target"
            record = output / "partial_parse.msgpack"
            output.mkdir()
            flags = ["--write-json"] + ["--no-partial-parse"] * (not is_rewritten)
            if saved:
                record.write_bytes(saved)
                flags = [
                    "--write-json",
                    "--partial-parse",
                    "--partial-parse-file-path",
                    str(record),
                ]
            result = launcher.dbt(launcher.line(["parse"], output, flags))
            if result.returncode or not (output / "manifest.json").is_file():
                cause = launcher.cause(process.printed(result))
                message = f"dbt parse failed: {headline(cause)}\n{cause}\n{self._next_step(cause)}"
                raise ProjectError(message, Location(str(self.config.folder / "dbt_project.yml")))
            data = (output / "manifest.json").read_bytes()
            manifest = reduce(decode(data, Document, "the manifest.json that dbt wrote"))
            return data, manifest, record.read_bytes() if record.is_file() else b""

    def _next_step(self, cause: str) -> str:
        config = self.config
        if variable := re.search(
            r"Env var required but not provided: '(\w+)'|variable '(\w+)' not found", cause
        ):
            return profile.advice_for(variable[1] or variable[2], config)
        if "dbt deps" in cause:
            return f"Run `dbt deps` in {shown(config.folder)}, then run again."
        if ".selectors.y" in cause:
            return "dbt reads every YAML file in its own folders. Move the spec file to selector_tests/."
        if "Could not find adapter" in cause:
            return "Install the profile's adapter beside dbt, or set selectors_dbt to a dbt that has it."
        advice = [*self._profile.target.unknown.values(), *self._unknown_values().values()]
        if advice:
            return f"It ran with placeholders, which may be the cause. {' '.join(dict.fromkeys(advice))}"
        return f"Make `dbt parse` pass in {shown(config.folder)}, then run again."

    def _unknown_values(self) -> dict[str, str]:
        """How to give a value to each of a job's variables and vars that has none."""
        config = self.config
        advice = {name: profile.advice_for(name, config) for name in config.unknown_env}
        for name, value in config.context.vars.items():
            for needed in placeholders(msgspec.json.encode(value, enc_hook=str).decode()):
                advice[name] = f"Give {needed} a value under `with`."
        return advice

    def _trace_unknowns(self, data: bytes, manifest: Manifest) -> tuple[dict[str, str], bool]:
        """The uncertain config keys, and whether the same inputs will give the same graph."""
        from pytest_selectors.dbt.jinja_flow import Unknowns
        from pytest_selectors.dbt.unknowns import CLOCK, COMMAND, trace

        def causes(advice: dict[str, str], prefix: str = "") -> dict[str, str]:
            return {n: f"{prefix}{n}, which has no value here. {fix}" for n, fix in advice.items()}

        config, target = self.config, self._profile.target
        document = decode(data, Document, "manifest.json")
        values = causes(self._unknown_values())
        unknowns = Unknowns(
            target=causes(target.unknown, "target."),
            known_target=list(target.fields),
            env={name: cause for name, cause in values.items() if name in config.unknown_env},
            vars={name: cause for name, cause in values.items() if name in config.context.vars},
        )
        uncertain = trace(unknowns, document, self._texts, config.folder)
        own = {
            path: text
            for path, text in self._texts.items()
            if "dbt_packages" not in Path(path).parts
        }
        trace(msgspec.structs.replace(COMMAND), document, own, config.folder)
        try:
            trace(msgspec.structs.replace(CLOCK), document, self._texts, config.folder)
        except ProjectError:
            return uncertain, False
        # Nodes from other projects come from a plugin, whose inputs are not among these files.
        return uncertain, all(node.file for node in manifest.nodes)
