"""Tells why a spec or a check will not run: by the user's choice, or through configuration."""

from __future__ import annotations

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatch
from os.path import abspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.mark import KeywordMatcher
from _pytest.mark.expression import Expression

from pytest_selectors.errors import shown
from pytest_selectors.plugin.configuration import RUN_APART, paths_run_apart
from pytest_selectors.report.text import plural, printable
from pytest_selectors.support import git
from pytest_selectors.support.paths import SPEC_FOLDER, SPEC_SUFFIXES

if TYPE_CHECKING:
    from pytest_selectors.plugin.watch import SpecWatch

# Options of pytest and of common plugins that run a part of the tests, by their own records.
_PARTIAL_RUNS = frozenset(
    "--lf --last-failed --sw --stepwise --sw-skip --stepwise-skip --splits --shard-id "
    "--test-group --picked --testmon".split()
)
_OFTEN_COPIES = (".*", "build", "dist", "venv", "*.egg")
_MOST_SHOWN = 10


class DroppedSpecs(pytest.Item):
    """A failing item, added to a run so that xdist, JUnit and -q all show what it leaves out."""

    def __init__(self, *, message: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._message = message

    def runtest(self) -> None:
        pytest.fail(self._message, pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> str:
        return self._message

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class _DroppedFile(pytest.File):
    """The parent that gives a `DroppedSpecs` item its path."""

    def collect(self) -> list[pytest.Item]:
        return []


def account_for(
    files: list[Path], checks: list[pytest.Item], watch: SpecWatch, session: pytest.Session
) -> None:
    """Notes each uncollected file and deselected check as a gap, and fails for those not chosen."""
    config = watch.config
    apart = paths_run_apart(config)
    unchosen: dict[Path, str] = {}

    for path in files:
        if _is_a_copy(path, watch.asked):
            continue
        if not _is_for_another_run(path, apart, watch):
            watch.gaps.append(("its checks did not run", _from_root(path, config)))
        if not _file_was_left_by_choice(path, watch):
            unchosen[path] = _file_cause(path, config)

    checks_of_file = defaultdict(list)
    for check in checks:
        checks_of_file[check.path].append(check)
        if not _check_was_left_by_choice(check, watch):
            unchosen[check.path] = _check_cause(check, config)
    for path, left_out in checks_of_file.items():
        watch.gaps.append(
            (f"{plural(len(left_out), 'check')} deselected", _from_root(path, config))
        )

    dropped = {path: cause for path, cause in unchosen.items() if not _is_under(path, apart)}
    if dropped and not session.testsfailed:  # a collection error may be the cause
        parent = _DroppedFile.from_parent(session, path=min(dropped))
        message = dropped_message(dropped, config)
        session.items.append(DroppedSpecs.from_parent(parent, name="not_run", message=message))


def dropped_message(causes: dict[Path, str], config: pytest.Config) -> str:
    """Names the specs that would not be checked, each with its cause and what to do."""
    first = min(causes)
    others = f" and {plural(len(causes) - 1, 'other spec')}" if len(causes) > 1 else ""
    lines = [f"{shown(first)}{others}: pytest's configuration keeps checks from running", ""]
    for path in sorted(causes)[:_MOST_SHOWN]:
        lines.append(f"  {shown(path)}: {causes[path]}")
    setting = f"{RUN_APART} = {_from_root(_home_of(first, config), config)}"
    lines += ["", f"  If another run checks them on purpose, say so in {_ini(config)}: {setting}"]
    return "\n".join(map(printable, lines))


def _file_was_left_by_choice(path: Path, watch: SpecWatch) -> bool:
    if not _is_under(path, watch.asked) or _is_partial_run(watch.config):
        return True
    return _is_ignored(path, watch.typed, watch.config)


def _check_was_left_by_choice(check: pytest.Item, watch: SpecWatch) -> bool:
    typed = watch.typed
    if _is_partial_run(watch.config) or _filter_that_drops(check, typed):
        return True
    start = watch.config.invocation_params.dir
    for argument in typed.file_or_dir:
        file, _, name = argument.partition("::")
        if name and Path(abspath(start / file)) == check.path:
            return True
    return False


def _is_partial_run(config: pytest.Config) -> bool:
    typed = (str(argument).partition("=")[0] for argument in config.invocation_params.args)
    return not _PARTIAL_RUNS.isdisjoint(typed)


def _is_ignored(path: Path, options: Namespace, config: pytest.Config) -> bool:
    start = config.invocation_params.dir
    if _is_under(path, [Path(abspath(start / ignored)) for ignored in options.ignore or ()]):
        return True
    for pattern in options.ignore_glob or ():
        if any(fnmatch(str(place), abspath(start / pattern)) for place in (path, *path.parents)):
            return True
    return False


def _filter_that_drops(check: pytest.Item, options: Namespace) -> str:
    """The -k, -m or --deselect among these options that leaves the check out, if one does."""

    def has_marker(name: str, /, **_: object) -> bool:
        return check.get_closest_marker(name) is not None

    keyword, marks = options.keyword.strip(), options.markexpr.strip()
    if keyword and not Expression.compile(keyword).evaluate(KeywordMatcher.from_item(check)):
        return f'-k "{keyword}"'
    if marks and not Expression.compile(marks).evaluate(has_marker):
        return f'-m "{marks}"'
    if check.nodeid.startswith(tuple(options.deselect or ())):
        return "--deselect"
    return ""


def _file_cause(path: Path, config: pytest.Config) -> str:
    if not path.name.endswith(SPEC_SUFFIXES):
        return f"it looks like a spec. End its name with {SPEC_SUFFIXES[0]}."
    if not path.exists():
        return "it is a link to nothing."
    start = config.invocation_params.dir
    collected = [Path(abspath(start / argument.partition("::")[0])) for argument in config.args]
    home = _from_root(_home_of(path, config), config)
    if not _is_under(path, collected):
        if config.args_source == config.ArgsSource.TESTPATHS:
            return f'testpaths leaves it out. Add "{home}" to testpaths in {_ini(config)}.'
        return f'the paths in addopts or PYTEST_ADDOPTS leave it out. Add "{home}" to them.'
    if _is_ignored(path, config.option, config):
        return "--ignore or --ignore-glob in addopts or PYTEST_ADDOPTS leaves it out."
    for folder in _folders_above(path, collected):
        for pattern in config.getini("norecursedirs"):
            if folder.match(pattern):
                return f"norecursedirs has `{pattern}`. Move the spec, or change that setting."
    return "collect_ignore or a hook in a conftest.py, or a plugin's option, leaves it out."


def _check_cause(check: pytest.Item, config: pytest.Config) -> str:
    option = _filter_that_drops(check, config.option)
    if not option:
        return f"a conftest.py, a plugin or an option in addopts deselects {check.name}."
    cause = f"{option} in addopts or PYTEST_ADDOPTS deselects {check.name}."
    return cause if option == "--deselect" else f"{cause} Add `or selectors` to it."


def _is_for_another_run(path: Path, apart: list[Path], watch: SpecWatch) -> bool:
    """Whether the spec is in a path that is run apart, and of which this run has nothing."""
    for place in apart:
        is_in_this_run = any(file.is_relative_to(place.resolve()) for file in watch.checks_of_file)
        if path.is_relative_to(place) and not is_in_this_run:
            return True
    return False


def _is_a_copy(path: Path, roots: list[Path]) -> bool:
    """Whether the spec is in another checkout, or in a folder like build/ that git ignores."""
    for folder in _folders_above(path, roots):
        if (folder / ".git").exists():
            return True
        if any(map(folder.match, _OFTEN_COPIES)) and _git_ignores(path):
            return True
    return False


def _git_ignores(path: Path) -> bool:
    return git.ask(path.parent, "check-ignore", "--quiet", "--", path.name) is not None


def _folders_above(path: Path, roots: list[Path]) -> list[Path]:
    """The folders between a file and the roots: those that neither are nor hold a root."""
    folders = []
    for folder in path.parents:
        if not any(root.is_relative_to(folder) for root in roots):
            folders.append(folder)
    return folders


def _is_under(path: Path, places: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, places))


def _home_of(path: Path, config: pytest.Config) -> Path:
    """The folder of specs that holds this one, or else the spec itself."""
    for folder in _folders_above(path, [config.rootpath]):
        if folder.name == SPEC_FOLDER:
            return folder
    return path


def _from_root(path: Path, config: pytest.Config) -> str:
    return Path(shown(path, config.rootpath)).as_posix()


def _ini(config: pytest.Config) -> str:
    return config.inipath.name if config.inipath else "pytest.ini"
