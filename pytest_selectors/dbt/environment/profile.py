"""A profile that dbt can parse with, even where the credentials are absent."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.dbt.environment.configuration import Configuration, optional_yaml
from pytest_selectors.dbt.environment.render import Renderings, has_jinja
from pytest_selectors.dbt.environment.runner import reaches_runner
from pytest_selectors.dbt.environment.secrets import is_secret_name
from pytest_selectors.dbt.parsed import MARKER, SET_TARGET, TARGET_NAMES, ProfileTarget
from pytest_selectors.errors import NeedsTarget, ProjectError, SelectorsError, did_you_mean
from pytest_selectors.model.placeholder import known, placeholders
from pytest_selectors.support import cache
from pytest_selectors.support.yamlfile import Yaml

_SYNONYMS = (("database", "dbname", "project", "catalog", "path"), ("schema", "dataset"))
_SHOWN_TO_JINJA = (
    *("type", "threads", "user", "host", "port", "account", "role", "warehouse"),
    *_SYNONYMS[0],
    *_SYNONYMS[1],
)
_USUAL_TARGETS = ("prod", "production")
_NUMBERS = ("port", "threads", "retries", "timeout", "seconds", "bytes")
_VALID_TEXT = {"path": f"{MARKER}.duckdb", "method": "oauth", "priority": "batch"}
_CONNECTIONS: dict[str, dict[str, Any]] = {
    "duckdb": {"path": f"{MARKER}.duckdb"},
    "postgres": {"host": MARKER, "user": MARKER, "password": MARKER, "port": 1, "dbname": MARKER},
    "redshift": {"host": MARKER, "user": MARKER, "password": MARKER, "port": 1, "dbname": MARKER},
    "snowflake": dict.fromkeys(
        ["account", "user", "password", "database", "warehouse", "role"], MARKER
    ),
    "bigquery": {"method": "oauth", "project": MARKER},
    "databricks": dict.fromkeys(["host", "http_path", "token", "catalog"], MARKER),
    "spark": {"method": "session", "host": MARKER},
    "trino": {"method": "none", "host": MARKER, "user": MARKER, "port": 1, "database": MARKER},
    "athena": dict.fromkeys(["s3_staging_dir", "region_name", "database"], MARKER),
    "clickhouse": {},
    "sqlserver": dict.fromkeys(["driver", "host", "database"], MARKER),
    "fabric": dict.fromkeys(["driver", "host", "database"], MARKER),
}
_ANY_CONNECTION = dict.fromkeys(["host", "user", "password", "database"], MARKER)
# An adapter that is only installed because another is built on it.
_BASES = {"redshift": "postgres", "databricks": "spark", "sqlserver": "fabric"}


class Profile(Struct, frozen=True):
    """The one target that dbt is to parse with."""

    target_name: str
    target: ProfileTarget
    replacement: dict[str, Any] | None = None  # for profiles.yml, if the user's will not do
    variables: Sequence[str] = ()  # those that it reads
    computed: dict[str, Any] = {}  # the values of its templates, by field


def describe_target(config: Configuration, installed: Sequence[str]) -> ProfileTarget:
    """The profile's target, cached where it takes Jinja, as rendering starts a process."""
    if not has_jinja(config.profiles_text.decode(errors="replace")):
        return prepare(config, installed).target
    chosen = _profile_name(config), config.target, config.hosted_target, bool(config.target_needs)
    variables = config.renderer.variables(cache.digest(config.profiles_text, chosen, installed))
    target = cache.get(variables.key(), ProfileTarget)
    if target is None:
        profile = prepare(config, installed)
        target = profile.target
        if target.is_repeatable and not target.has_only_fields:
            cache.put(variables.record(profile.variables), target)
    return target


def prepare(config: Configuration, installed: Sequence[str]) -> Profile:
    """`installed` names the adapters, for a stand-in."""
    name = _profile_name(config)
    written = config.profiles_file.get(name)
    if not written:
        _refuse_if_misnamed(name, config)
        return _stand_in(name, config, installed)

    output_name, choice = _chosen_output(written, config)
    outputs = written.get("outputs") or written
    output = outputs.get(output_name)
    if not output or not output.is_mapping:
        has = ", ".join(outputs.fields())
        raise ProjectError(f"profile {name} has no target {output_name}. It has: {has}", outputs.at)
    profile = _Connection(output, choice, config).profile(name, config.target or output_name)
    types = {value.text for keys, value in outputs.walk() if keys[1:] == ("type",)}
    is_only_one = len(outputs.fields()) == 1 and not config.hosted_target
    target = replace(profile.target, has_one_type=len(types) == 1, is_only_one=is_only_one)
    return replace(profile, target=target)


def as_far_as_known(target: ProfileTarget, config: Configuration) -> ProfileTarget:
    """Where a job's target is not known, dbt is given a likely one, of which little holds."""
    if not config.target_needs or target.is_only_one:
        return target
    kept = ["profile_name", "type"] if target.has_one_type else ["profile_name"]
    fields = {key: value for key, value in target.fields.items() if key in kept}
    unknown = {*_SHOWN_TO_JINJA, *TARGET_NAMES}.difference(kept)
    advice = dict.fromkeys(sorted(unknown), f"Give {config.target_needs[0]} a value under `with`.")
    advice = target.placeholders | advice
    return replace(target, fields=fields, placeholders=advice, has_only_fields=True)


def _chosen_output(written: Yaml, config: Configuration) -> tuple[str, Renderings]:
    """The name of the profile's target that applies, and the rendering that gave it."""
    if config.target and not config.hosted_target:
        return config.target, Renderings()
    default = written.get("target")
    if config.target_needs and not config.hosted_target:
        names = list((written.get("outputs") or written).fields())
        likely = [*_USUAL_TARGETS, default.text if default else ""]
        return next((name for name in likely + names if name in names), "default"), Renderings()
    if not default:
        return "default", Renderings()
    if not has_jinja(default.text):
        return known(default.text, "the profile's target", default.at), Renderings()
    choice = config.renderer.each([default.text], default.at)
    try:
        return str(config.renderer.value(choice.results[0], default.at)), choice
    except SelectorsError as error:
        raise NeedsTarget(error.message, error.at) from None


def _profile_name(config: Configuration) -> str:
    return config.profile or config.text("profile", "default")


def _refuse_if_misnamed(name: str, config: Configuration) -> None:
    """A file in the home folder is shared between projects, so it may well lack this one."""
    path, profiles = config.profiles_path, config.profiles_file
    if not path:
        if not profiles.is_mapping or placeholders("".join(profiles.fields())):
            return
    elif path.parent == config.user_settings_path.parent and not config.profile:
        return
    hint = did_you_mean(name, profiles.fields())
    raise ProjectError(f"there is no profile {name}.{hint}", profiles.at)


class _Connection:
    """A target as it is written, whose fields may need values that are absent here."""

    def __init__(self, output: Yaml, choice: Renderings, config: Configuration) -> None:
        """`choice` is the rendering that picked this target, if one did."""
        self._output = output
        self._choice = choice
        self._config = config
        self._places = {value.text: value.at for _, value in output.walk() if has_jinja(value.text)}
        self._renderings = config.renderer.each(list(self._places), output.at)
        self._results = dict(zip(self._places, self._renderings.results, strict=True))
        self._advice: dict[str, str] = {}  # by the field that holds a placeholder
        self._unset: set[str] = set()

    def profile(self, name: str, target_name: str) -> Profile:
        try:
            written = self._output.plain()
        except SelectorsError as error:  # its message may quote a password
            message = "this target has a value that YAML cannot read. Put it in quotes."
            raise ProjectError(message, error.at) from None
        for_dbt, rendered = {}, {}
        for key, value in written.items():
            for_dbt[key] = self._filled(value, str(key), str(key))
            rendered[str(key)] = self._rendered(value)

        shown = {key: value for key, value in rendered.items() if key in _SHOWN_TO_JINJA}
        target = replace(
            _target(name, target_name, shown, self._advice),
            unset=tuple(sorted(self._unset)),
            digests={key: cache.digest(repr(value)) for key, value in rendered.items()},
            reads=self._variables_by_field(),
            is_repeatable=not (self._renderings.reads_clock or self._choice.reads_clock),
        )
        if self._advice:
            lacking = ", ".join(target.unset or sorted(self._advice))
            target = replace(target, caveat=f"placeholders for {lacking}")

        replacement = None
        config = self._config
        if self._advice or config.hosted_target or not config.profiles_path:
            replacement = _document(name, target_name, for_dbt, config)
        computed = {key: value for key, value in rendered.items() if value != written.get(key)}
        variables = [*self._choice.variables, *self._renderings.variables]
        return Profile(target_name, target, replacement, variables, computed)

    def _variables_by_field(self) -> dict[str, list[str]]:
        reads = {"*": self._choice.variables}
        for key, value in self._output.fields().items():
            names = re.findall(r"\w+", " ".join(part.text for _, part in value.walk()))
            if not is_secret_name(key):
                synonyms = next((group for group in _SYNONYMS if key in group), (key,))
                for field in synonyms:
                    reads.setdefault(field, []).extend(set(names) & set(self._renderings.variables))
        return {field: sorted(names) for field, names in reads.items() if names}

    def _filled(self, value: Any, field: str, key: str) -> Any:
        """A field's value for dbt, with something valid wherever it would find none."""
        if isinstance(value, dict):
            return {inner: self._filled(item, field, str(inner)) for inner, item in value.items()}
        if isinstance(value, list):
            return [self._filled(item, field, key) for item in value]
        if not isinstance(value, str):
            return value
        if field == key == "type":  # nothing can take the place of the adapter
            if value in self._results:
                self._config.renderer.value(self._results[value], self._places[value])
            return known(value, "the profile's type", self._output.at)
        if needed := placeholders(value):
            self._advice[field] = f"Give {needed[0]} a value under `with`."
        elif value in self._results and (variable := self._results[value].unset):
            self._advice[field] = self._config.advice_for(variable)
            self._unset.add(variable)
        else:
            return value
        return _valid_value(key, value)

    def _rendered(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._rendered(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._rendered(item) for item in value]
        if isinstance(value, str) and value in self._results:
            return self._results[value].value
        return value


def _valid_value(key: str, template: str) -> Any:
    """A value for a placeholder, of the type that dbt wants there."""
    if key.endswith(_NUMBERS) or re.search(r"as_number|\|\s*int\b", template):
        return 1
    if "as_bool" in template:
        return False
    return _VALID_TEXT.get(key, MARKER)


def _stand_in(name: str, config: Configuration, installed: Sequence[str]) -> Profile:
    fix = f"Add a profiles.yml with the profile {name}, or set `profiles_dir`."
    if config.context.job:
        fix = "The job's profile is not in the repository, or its folder is not known. "
        fix += "Set `profiles_dir`, or --profiles-dir, to one like it."
    adapters = set(installed) - set(map(_BASES.get, installed))
    is_adapter_certain = len(adapters) == 1 and not config.release.has_every_adapter
    if config.release.has_every_adapter:
        adapters = {"duckdb"}
    elif len(adapters) > 1:
        adapters = _adapters_in_project(name, config) & set(installed) or adapters
    if len(adapters) != 1:
        found = f"several adapters ({', '.join(sorted(adapters))})" if adapters else "no adapter"
        raise ProjectError(f"there is no profile {name}, and dbt has {found}\n{fix}")

    adapter = adapters.pop()
    output = {"type": adapter, "schema": MARKER, **_CONNECTIONS.get(adapter, _ANY_CONNECTION)}
    advice = dict.fromkeys([*output, *_SHOWN_TO_JINJA], fix)
    if is_adapter_certain:
        del advice["type"]
    if not config.target:
        advice |= dict.fromkeys(TARGET_NAMES, SET_TARGET)
    target_name = config.target or MARKER
    target = replace(
        _target(name, target_name, {"type": adapter}, advice),
        caveat=f"a stand-in {adapter} profile",
        digests={"type": cache.digest(repr(adapter))},
        is_stand_in=True,
        has_only_fields=True,
    )
    return Profile(target_name, target, _document(name, target_name, output, config))


def _adapters_in_project(name: str, config: Configuration) -> set[str]:
    """Those of the project's own profile, which a job elsewhere is likely to share."""
    path = config.folder / "profiles.yml"
    outputs = optional_yaml(path).get(name, "outputs")
    if not outputs or not reaches_runner(path, config.folder):
        return set()
    return {value.text for keys, value in outputs.walk() if keys[1:] == ("type",)}


def _target(
    profile: str, name: str, shown: dict[str, Any], advice: dict[str, str]
) -> ProfileTarget:
    """Each field also under the other names that adapters give it."""
    fields = {"name": name, "target_name": name, "profile_name": profile, "threads": 1} | shown
    for group in _SYNONYMS:
        for field in group:
            if field in advice:
                advice = dict.fromkeys(group, advice[field]) | advice
            elif field in fields and field != "path":
                others = [other for other in group if other != "path"]
                fields = dict.fromkeys(others, fields[field]) | fields
    return ProfileTarget({key: value for key, value in fields.items() if key not in advice}, advice)


def _document(
    name: str, target: str, output: dict[str, Any], config: Configuration
) -> dict[str, Any]:
    """The contents of a profiles.yml with this one target."""
    document = {name: {"target": target, "outputs": {target: output}}}
    if flags := config.profiles_file.get("config"):
        document["config"] = flags.plain()
    return document
