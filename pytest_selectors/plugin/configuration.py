"""This plugin's settings, from pytest's configuration and command line."""

from __future__ import annotations

import shlex
import sys
from functools import cache
from os.path import abspath
from pathlib import Path

import msgspec
import pytest

from pytest_selectors.errors import SelectorsError
from pytest_selectors.support.pytest_config import read_options
from pytest_selectors.support.settings import Settings, from_ini

RUN_APART = "selectors_run_apart"


def settings_of(config: pytest.Config) -> Settings:
    try:
        settings = from_ini(lambda name: _ini_value(config, name), config.rootpath)
    except SelectorsError as error:
        raise pytest.UsageError(str(error)) from None
    manifest = config.getoption("selectors_manifest")
    return msgspec.structs.replace(
        settings,
        manifest=(config.invocation_params.dir / manifest).resolve() if manifest else None,
        notify=cache(_notify),  # so each message is said once
        run_id=xdist_run_id(config),
        verbose=config.get_verbosity() > 0,
    )


def paths_run_apart(config: pytest.Config) -> list[Path]:
    """The places whose specs the configuration may leave out."""
    value = _ini_value(config, RUN_APART)
    if str(value).lower() == "true":
        return [Path(config.rootpath.anchor)]
    try:
        words = value if isinstance(value, list) else shlex.split(str(value))
    except ValueError as error:
        raise pytest.UsageError(f"{RUN_APART}: {error}") from None
    return [Path(abspath(config.rootpath / str(word))) for word in words]


def xdist_run_id(config: pytest.Config) -> str:
    """Empty except in an xdist worker."""
    return str(getattr(config, "workerinput", {}).get("testrunuid", ""))


def _ini_value(config: pytest.Config, name: str) -> object:
    try:
        return config.getini(name)
    except (TypeError, pytest.UsageError):
        # In pytest 9's own TOML table a setting has one type, and ours also take numbers and lists.
        assert config.inipath
        return (read_options(config.inipath) or {}).get(name)


def _notify(message: str) -> None:
    print(f"selectors: {message}", file=sys.stderr, flush=True)
