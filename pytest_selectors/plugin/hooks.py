"""The hooks that every pytest run loads.

The rest of the package is imported only once a spec is met, so that other suites do not pay for it.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

import pytest

from pytest_selectors.plugin.survey import is_spec_like
from pytest_selectors.plugin.watch import PAYLOAD, SpecWatch
from pytest_selectors.support.paths import DISTRIBUTION, SPEC_FOLDER, TOOL_FOLDERS

if TYPE_CHECKING:
    from pytest_selectors.api import SelectorProject

_FLAGS = {
    "update": "accept changes: rewrite locks and lists that differ, and drop needless waivers",
    "record": "add new nodes and jobs to the locks and drop deleted nodes, but accept no change",
    "verify": "also ask the installed tool for every selection, and fail where it differs",
    "mutate": "fail a check that a plausible mistake in its selector would get past",
}
_SETTINGS = {
    "dbt": "the dbt executable (default: beside Python, else on PATH)",
    "dataform": "the dataform executable (default: beside Python, else on PATH)",
    "python": "the interpreter that imports an inventory's `load` (default: this one)",
    "timeout": "seconds allowed for one call of dbt or Dataform (default: 1800)",
    "run_apart": "paths of specs that this configuration leaves out on purpose, or true for all",
}


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    group = parser.getgroup("selectors", "dbt and Dataform selectors")
    for name, text in _FLAGS.items():
        group.addoption(f"--selectors-{name}", action="store_true", help=text)
    group.addoption(
        "--selectors-manifest",
        metavar="PATH",
        help="check this manifest.json or compiled Dataform graph instead of parsing",
    )
    group.addoption(
        "--selectors-report",
        metavar="PATH",
        action="append",
        default=[],
        help="write a .json, .md or .html report (repeatable)",
    )
    for name, text in _SETTINGS.items():
        parser.addini(f"selectors_{name}", text)

    config = pluginmanager.get_plugin("pytestconfig")
    assert isinstance(config, pytest.Config)
    watch = SpecWatch(config, parser, is_required=_meet_requirement(config))
    pluginmanager.register(watch, SpecWatch.NAME)


def _meet_requirement(config: pytest.Config) -> bool:
    """Whether `required_plugins` names this plugin, which is then struck off.

    pytest counts only plugins loaded by entry point, and would refuse `-p pytest_selectors.plugin`.
    """
    with suppress(ValueError):  # not named, or pytest has not read its configuration yet
        config.getini("required_plugins").remove(DISTRIBUTION)
        return True
    return False


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "selectors: a check or audit from a *.selectors.yml file")
    if hasattr(config, "workerinput"):
        return
    if config.getoption("selectors_report"):
        from pytest_selectors.plugin.session import RunSummary

        RunSummary.of(config)
    elif config.getoption("dist", "no") != "no":
        config.pluginmanager.register(_XdistController(config))


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    name = collection_path.name
    if name in TOOL_FOLDERS or str(collection_path) in SpecWatch.of(config).survey.generated:
        return True
    # pytest passes over these by default, but among specs they are names like any other.
    if name in ("build", "dist") and SPEC_FOLDER in collection_path.parts:
        has_own_rules = config.getoption("ignore") or config.getoption("ignore_glob")
        return None if has_own_rules else False
    return None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not is_spec_like(str(file_path.parent), file_path.name):
        return None
    from pytest_selectors.plugin.items import SpecFile

    return SpecFile.from_parent(parent, path=file_path)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> None:
    """Shows our errors without our frames, whose arguments can hold a profile or a token."""
    error = call.excinfo
    if error is None or not error.type.__module__.startswith("pytest_selectors."):
        return
    error.value.__cause__ = None  # which also hides an error that was being handled
    last, depth = error.tb, 1
    while last.tb_next and not _is_ours(last.tb_next.tb_frame):
        last, depth = last.tb_next, depth + 1
    last.tb_next = None
    error.traceback = error.traceback[:depth]


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] == "pytest_selectors"


@pytest.fixture
def selector_project(request: pytest.FixtureRequest) -> SelectorProject:
    """The dbt or Dataform project at or above the test's file, as its files are now."""
    from pytest_selectors.api import SelectorProject
    from pytest_selectors.plugin.configuration import settings_of

    SpecWatch.of(request.config).python_tests.add(request.node.nodeid)
    return SelectorProject(request.path.parent, settings_of(request.config))


class _XdistController:
    """Under xdist this process collects nothing, so it learns of specs from their outcomes."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, PAYLOAD):
            from pytest_selectors.plugin.session import RunSummary

            RunSummary.of(self._config).receive(report)
