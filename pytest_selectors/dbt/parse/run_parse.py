"""Runs `dbt parse`, and says what to do when it fails."""

from __future__ import annotations

import re

import msgspec
from msgspec import Struct

from pytest_selectors.dbt.environment.invoke import DbtSession, ProjectDbt, headlined
from pytest_selectors.dbt.parsed import MARKER, SET_TARGET
from pytest_selectors.errors import Location, NeedsTarget, ProjectError
from pytest_selectors.model.placeholder import NeedsValues
from pytest_selectors.support import process

_UNSET_VARIABLE = re.compile(r"required but not provided: '(\w+)'|variable '(\w+)' not found")
_NEXT_STEPS = {
    "dbt deps": "Run `dbt deps` in the project's folder, then run again.",
    ".selectors.y": "dbt reads all YAML in its own folders. Move the spec to selector_tests/.",
}


class ParseOutput(Struct):
    """What one `dbt parse` wrote."""

    manifest_json: bytes
    variables: list[str] | None  # those that it read, if it says


class _PartialParseFile(Struct):
    """The part of dbt's own record that names the variables which it read."""

    env_vars: dict[str, msgspec.Raw] | None = None


def parse_project(dbt: ProjectDbt) -> ParseOutput:
    dbt.settings.notify(f"dbt is parsing {dbt.config.folder.name} ...")  # which is never quick
    return dbt.run_in_place(lambda session: parse(dbt, session))


def parse(dbt: ProjectDbt, session: DbtSession) -> ParseOutput:
    """A full parse of whatever folder the session is in."""
    target = session.scratch / "target"
    record, manifest = target / "partial_parse.msgpack", target / "manifest.json"
    flags = ["--write-json"]
    if not dbt.config.release.parses_whole_by_default:
        flags.append("--no-partial-parse")
    result = session.dbt(session.line(["parse"], target, flags))
    if result.returncode or not manifest.is_file():
        cause = session.cause(process.printed(result))
        message = f"dbt parse failed: {headlined(cause)}"
        at = Location(str(dbt.config.folder / "dbt_project.yml"))
        if MARKER in cause and dbt.profile.target_name == MARKER:
            if dbt.config.target_needs:
                raise NeedsValues("the target", dbt.config.target_needs, at)
            raise NeedsTarget(f"{message}\n{MARKER} stood for the target's name. {SET_TARGET}", at)
        raise ProjectError(f"{message}\n{_next_step(dbt, cause)}", at)

    variables = None
    if record.is_file() and not dbt.config.release.omits_variables_read:
        read = msgspec.msgpack.decode(record.read_bytes(), type=_PartialParseFile).env_vars
        variables = None if read is None else sorted(read)
    return ParseOutput(manifest.read_bytes(), variables)


def _next_step(dbt: ProjectDbt, cause: str) -> str:
    config = dbt.config
    if variable := _UNSET_VARIABLE.search(cause):
        return config.advice_for(variable[1] or variable[2])
    if "Could not find adapter" in cause:
        executable = dbt.installation.executable
        return f"Install the adapter beside {executable}, or set selectors_dbt to another dbt."
    for words, step in _NEXT_STEPS.items():
        if words in cause:
            return step
    advice = dbt.profile.target.placeholders | config.var_placeholders
    for name in config.env_placeholders.keys() & dbt.variables.every:
        advice[name] = config.advice_for(name)
    if advice:
        steps = " ".join(dict.fromkeys(advice.values()))
        return f"It ran with placeholders, which may be the cause. {steps}"
    return "Make `dbt parse` pass in the project's folder, then run again."
