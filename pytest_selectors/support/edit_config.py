"""Adds to pytest's configuration what a spec needs in order to run."""

from __future__ import annotations

import glob
import re
from pathlib import Path
from typing import Any

from pytest_selectors.errors import SelectorsError, shown
from pytest_selectors.support.paths import DISTRIBUTION, repository_of
from pytest_selectors.support.pytest_config import (
    SECTIONS,
    find_ini,
    options_in,
    parse_config,
    read_config,
)
from pytest_selectors.support.save import save

OF_PYTHON = ("pyproject.toml", "requirements*.txt", "*.py", "test*/**/*.py")


def require_plugin(project: Path) -> str:
    """Makes pytest require the plugin. Returns a sentence for the user, or nothing if it does."""
    path, options = find_ini(project)
    if DISTRIBUTION in map(_project_name, _listed(options, "required_plugins")):
        return ""
    if path is None:
        root = repository_of(project) or project
        if not any(any(root.glob(pattern)) for pattern in OF_PYTHON):
            root = project  # the other parts of a monorepo run pytest in environments of their own
        has_pyproject = (root / "pyproject.toml").is_file()
        path = root / ("pyproject.toml" if has_pyproject else "pytest.ini")
    purpose = "so that pytest fails where the plugin is not installed"
    return _add(DISTRIBUTION, "required_plugins", path, project, purpose)


def collect_folder(folder: Path) -> str:
    """Makes a bare `pytest` collect the folder, where `testpaths` would leave it out."""
    path, options = find_ini(folder.parent)
    patterns = _listed(options, "testpaths")
    if not path or not patterns:
        return ""
    for pattern in patterns:
        for found in glob.glob(pattern, root_dir=path.parent, recursive=True):
            if folder.is_relative_to((path.parent / found).resolve()):
                return ""
    place = Path(shown(folder, path.parent)).as_posix()
    return _add(place, "testpaths", path, folder, "so that pytest collects it")


def _add(word: str, key: str, path: Path, project: Path, purpose: str) -> str:
    """Text is only ever inserted. Where that cannot be done safely, says what to add."""
    advice = f"Add {word} to `{key}` in {shown(path)}, {purpose}."
    if repository_of(path.parent) != repository_of(project):  # other projects share that file
        return advice
    try:
        exists = path.exists()
        text = read_config(path) if exists else ""
        edited = _edited(text, path, key, word)
        if not _adds_only(word, key, text, edited, path):
            return advice
        save(path, edited.encode(), replacing=text.encode() if exists else None)
    except SelectorsError:
        return advice
    return f"Added {word} to `{key}` in {shown(path)}, {purpose}."


def _listed(options: dict[str, Any], key: str) -> list[str]:
    value = options.get(key) or []
    return list(map(str, value)) if isinstance(value, list) else str(value).split()


def _project_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def _edited(text: str, path: Path, name: str, word: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    is_toml = path.suffix == ".toml"
    setting = f'{name} = ["{word}"]' if is_toml else f"{name} = {word}"

    sections = [SECTIONS[path.name]]
    if path.name == "pyproject.toml":
        sections.insert(0, "tool.pytest.ini_options")  # the one that pytest 8 reads too
    for section in sections:
        header = re.search(rf"(?m)^\ufeff?[ \t]*\[ *{re.escape(section)} *\].*\n?", text)
        if header:
            break
    else:
        if text:
            text += newline if text.endswith("\n") else newline * 2
        return f"{text}[{sections[0]}]{newline}{setting}{newline}"

    above, below = text[: header.end()], text[header.end() :]
    if name not in (options_in(parse_config(text, path), path) or {}):
        if not above.endswith("\n"):
            above += newline
        return above + setting + newline + below
    key = rf"""(?m)^([ \t]*["']?{name}["']?[ \t]*[=:]"""
    if not is_toml:
        return above + re.sub(rf"{key})[ \t]*", rf"\1 {word} ", below, count=1)
    in_rows = rf"{key}[ \t]*\[\r?\n)([ \t]*)", rf'\1\2"{word}",{newline}\2'
    in_line = rf"{key}[ \t]*\[)", rf'\1"{word}", '
    for pattern, replacement in in_rows, in_line:
        in_list, count = re.subn(pattern, replacement, below, count=1)
        if count:
            return above + in_list
    return above + re.sub(rf"""{key}[ \t]*("{{3}}|'{{3}}|"|'))""", rf"\g<1>{word} ", below, count=1)


def _adds_only(word: str, name: str, before: str, after: str, path: Path) -> bool:
    old, new = parse_config(before, path), parse_config(after, path)
    old_options, new_options = options_in(old, path) or {}, options_in(new, path) or {}
    if _listed(new_options, name) != [word, *_listed(old_options, name)]:
        return False
    old_options.pop(name, None)
    new_options.pop(name)
    return _settings_of(old) == _settings_of(new)


def _settings_of(table: dict[str, Any], above: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    """Every value by its path of keys, so that an empty section counts for nothing."""
    settings = {}
    for key, value in table.items():
        if isinstance(value, dict):
            settings.update(_settings_of(value, (*above, key)))
        else:
            settings[(*above, key)] = value
    return settings
