"""An op whose function cannot be read to its end."""

import pytest

from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.load.dagster_function import OpFunction
from pytest_selectors.jobs.load.selectors_importer.answer import DagsterOp, LiveValue
from tests.repo import write

LONG = """\
import subprocess
def export():
    {work}
    subprocess.run(["python", "{script}"])
"""


@pytest.mark.parametrize(("script", "has_sign"), [("geocode.py", False), ("run_dbt.py", True)])
def test_it_is_unread_and_a_sign_only_if_it_names_dbt(tmp_path, monkeypatch, script, has_sign):
    monkeypatch.setattr("pytest_selectors.jobs.context.MAX_STEPS", 30)
    file = write(tmp_path / "assets.py", LONG.format(script=script, work="a = 1; " * 50))
    function = LiveValue("function", "export", {}, str(file), 2)
    op = DagsterOp("export", function, LiveValue(), {}, [], [])

    [call] = OpFunction(op, Reading({}, file), tmp_path).calls()

    assert "limit" in call.cause
    assert (call.command, call.has_sign, call.at.line) == (None, has_sign, 2)


@pytest.mark.parametrize(("program", "count"), [("psql", 0), ("dbt", 1)])
def test_it_is_no_call_if_no_file_that_it_reaches_names_dbt(tmp_path, monkeypatch, program, count):
    monkeypatch.setattr("pytest_selectors.jobs.context.MAX_STEPS", 30)
    file = write(tmp_path / "assets.py", LONG.format(script="geocode.py", work="a = 1; " * 50))
    write(tmp_path / "geocode.py", "import steps")
    write(tmp_path / "steps.py", f'import os\nos.system("{program} run")')
    function = LiveValue("function", "export", {}, str(file), 2)
    op = DagsterOp("export", function, LiveValue(), {}, [], [])

    calls = OpFunction(op, Reading({}, file), tmp_path).calls()

    assert [call.has_sign for call in calls] == [True] * count
