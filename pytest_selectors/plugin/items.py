"""Spec files as pytest nodes, with one item for each check or audit, and what runs them."""

from __future__ import annotations

import gc
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pytest

from pytest_selectors.checks.runner import Runner, Task
from pytest_selectors.checks.verdict import Options
from pytest_selectors.errors import SelectorsError, shown
from pytest_selectors.model.findings import Outcome, Payload
from pytest_selectors.plugin.configuration import paths_run_apart, settings_of, xdist_run_id
from pytest_selectors.plugin.session import RunSummary
from pytest_selectors.plugin.watch import PAYLOAD, SpecWatch
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.model import Spec
from pytest_selectors.spec.read import read_spec
from pytest_selectors.support import cache
from pytest_selectors.support.paths import SPEC_SUFFIXES

if TYPE_CHECKING:
    from _pytest._code.code import TerminalRepr


class CheckFailed(Exception):
    """A check has findings."""


class SpecFile(pytest.File):
    """A spec file. One that is malformed or misnamed is a collection error."""

    def collect(self) -> list[pytest.Item]:
        items: list[pytest.Item] = []
        SpecWatch.of(self.config).note_collected(self.path, items)
        if not self.path.name.endswith(SPEC_SUFFIXES):
            advice = f"End its name with {SPEC_SUFFIXES[0]}, or its checks will not run."
            raise self.CollectError(f"{shown(self.path)}: this looks like a spec. {advice}")
        try:
            with _without_gc():
                spec = read_spec(self.path)
        except SelectorsError as error:
            raise self.CollectError(str(error)) from None
        with _without_gc(), _uncaptured(self.config):
            tasks = CheckExecution.of(self.config).runner.tasks(spec)
        for task in tasks:
            items.append(SpecItem.from_parent(self, name=task.name, spec=spec, task=task))
        return items


class SpecItem(pytest.Item):
    """One check, audit, or item of the guard."""

    def __init__(self, *, spec: Spec, task: Task, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.spec = spec
        self.task = task
        self.outcome: Outcome | None = None
        self.add_marker("selectors")

    def runtest(self) -> None:
        execution = CheckExecution.of(self.config)
        execution.prepare(self.session)
        self.outcome = execution.runner.run(self.spec, self.task)
        if self.outcome.told_under:
            pytest.skip(f"its failure is shown under {self.outcome.told_under}")
        if self.outcome.findings:
            raise CheckFailed

    def repr_failure(
        self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None
    ) -> str | TerminalRepr:
        if not isinstance(excinfo.value, CheckFailed) or not self.outcome:
            return super().repr_failure(excinfo, "short")  # a long one shows arguments' values
        from pytest_selectors.report.terminal import failure_text  # a green run never loads it

        return failure_text(self.outcome, self.config.get_verbosity() > 0)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, max(self.task.at.line - 1, 0), self.name


class CheckExecution:
    """The hooks of a process that runs checks: the only one, or an xdist worker."""

    NAME = "selectors-execution"

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_prepared = False

    @classmethod
    def of(cls, config: pytest.Config) -> CheckExecution:
        execution: CheckExecution | None = config.pluginmanager.get_plugin(cls.NAME)
        if execution is None:
            execution = cls(config)
            config.pluginmanager.register(execution, cls.NAME)
        return execution

    @cached_property
    def runner(self) -> Runner:
        """The one runner of this process."""
        if self._config.getoption("cacheclear", False):
            cache.clear(xdist_run_id(self._config))
        return Runner(Workspace(settings_of(self._config)), _options(self._config))

    def prepare(self, session: pytest.Session) -> None:
        """The first call opens the projects of all the checks that will run."""
        if not self._is_prepared:
            self._is_prepared = True
            tasks = [(item.spec, item.task) for item in session.items if isinstance(item, SpecItem)]
            with _without_gc():
                self.runner.prepare(tasks)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """Parses before the first item, while output is not captured."""
        config = self._config
        will_run = not session.testsfailed or config.getoption("continue_on_collection_errors")
        if will_run and not config.getoption("collectonly"):
            self.prepare(session)
            if not xdist_run_id(config):
                RunSummary.of(config).announce(self.runner.header())
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not isinstance(item, SpecItem):
            return report
        if item.outcome and call.when == "call":
            setattr(report, PAYLOAD, self._payload(item.outcome, self.runner))
            blamed = item.outcome.blamed
            if blamed:  # which is where a pull request's annotation lands
                file = shown(blamed.file, self._config.rootpath)
                report.location = file, max(blamed.line - 1, 0), item.name
        elif report.skipped:
            _refuse_skip(item, report)
        return report

    def _payload(self, outcome: Outcome, runner: Runner) -> Payload | str:
        payload = Payload(outcome, runner.header(), [])
        if self._config.getoption("selectors_report"):
            scheduled = runner.scheduled_jobs()  # first, since it may open more graphs
            payload = Payload(outcome, payload.header, runner.news(), scheduled)
        if xdist_run_id(self._config):  # xdist can only carry plain values from a worker
            return msgspec.json.encode(payload).decode()
        return payload


def _options(config: pytest.Config) -> Options:
    return Options(
        verbose=config.get_verbosity() > 0,
        update=config.getoption("selectors_update"),
        record=config.getoption("selectors_record"),
        verify=config.getoption("selectors_verify"),
        mutate=config.getoption("selectors_mutate"),
        report=bool(config.getoption("selectors_report")),
    )


def _refuse_skip(item: SpecItem, report: pytest.TestReport) -> None:
    """A spec cannot skip its checks, so this is one more way for configuration to drop them."""
    from pytest_selectors.plugin.dropped import dropped_message

    if any(map(item.path.is_relative_to, paths_run_apart(item.config))):
        return
    cause = f"a conftest.py or a plugin skips {item.name}."
    report.outcome = "failed"
    report.longrepr = dropped_message({item.path: cause}, item.config)
    vars(report).pop("wasxfail", None)  # with it, pytest would not count the failure


def _uncaptured(config: pytest.Config) -> AbstractContextManager[None]:
    """A guard may parse as it is collected, and says so."""
    capture = config.pluginmanager.get_plugin("capturemanager")
    return capture.global_and_fixture_disabled() if capture else nullcontext()


@contextmanager
def _without_gc() -> Iterator[None]:
    """Loading makes many objects and no garbage, so collecting meanwhile only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
