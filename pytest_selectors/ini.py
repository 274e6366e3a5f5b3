"""Reads pytest's configuration where pytest is not running."""

from __future__ import annotations

import configparser
import sys
from pathlib import Path
from typing import Any

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.settings import Settings, from_ini

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# In pytest's order of preference, with the section that makes each file count.
_SECTIONS = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}


def find_ini(start: Path) -> tuple[Path | None, dict[str, Any]]:
    """The file that pytest would use from `start`, and its options."""
    for path in (folder / name for folder in (start, *start.parents) for name in _SECTIONS):
        if path.is_file():
            options = _options(path)
            if options is not None or "pytest" in path.name:
                return path, options or {}
    return None, {}


def settings_near(start: Path) -> Settings:
    path, options = find_ini(start)
    return from_ini(lambda name: str(options.get(name, "")), path.parent if path else start)


def _options(path: Path) -> dict[str, Any] | None:
    section = _SECTIONS[path.name]
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix != ".toml":
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(text)
            return dict(parser[section]) if section in parser else None
        table: Any = tomllib.loads(text)
    except (OSError, ValueError, configparser.Error) as error:
        raise SelectorsError(f"cannot be read: {error}", Location(str(path))) from None
    for key in section.split("."):
        table = (table or {}).get(key)
    return None if table is None else dict(table.get("ini_options", table))
