"""An op that starts a program, which may be dbt."""

import pytest

from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.load.dagster_function import OpFunction
from pytest_selectors.jobs.load.selectors_importer.answer import DagsterOp, LiveValue
from pytest_selectors.jobs.load.selectors_importer.values import MAX_DEPTH, MAX_ITEMS, described
from tests.repo import write


def calls_of(folder, body, config=None):
    write(folder / "refresh.sh", "dbt run -s marts\n")
    text = f"import os, subprocess\ndef export(config):\n    {body}\n"
    file = write(folder / "assets.py", text)
    function = LiveValue("function", "export", {}, str(file), 2)
    op = DagsterOp("export", function, described(config), {}, [], [])
    return OpFunction(op, Reading({}, file), folder).calls()


@pytest.mark.parametrize("script", ['os.environ["SCRIPT"]', 'f"{config}.py"', '"geocode.py"'])
def test_one_that_is_too_long_to_read_is_unread(tmp_path, monkeypatch, script):
    monkeypatch.setattr("pytest_selectors.jobs.context.MAX_STEPS", 30)

    [call] = calls_of(tmp_path, "a = 1; " * 50 + f'subprocess.run(["python", {script}])')

    assert "limit" in call.cause
    assert (call.command, call.has_sign) == (None, True)


def test_a_long_one_that_starts_no_program_has_no_call(tmp_path, monkeypatch):
    monkeypatch.setattr("pytest_selectors.jobs.context.MAX_STEPS", 30)

    assert calls_of(tmp_path, "a = 1; " * 50) == []


@pytest.mark.parametrize("line", ["bash refresh.sh", "dbt run -s marts"])
def test_a_command_from_its_config_is_read(tmp_path, line):
    [call] = calls_of(tmp_path, "subprocess.run(config, shell=True)", line)

    assert call.label == "dbt run -s marts"


@pytest.mark.parametrize(("count", "depth"), [(MAX_ITEMS + 1, 0), (1, MAX_DEPTH)])
def test_a_script_that_is_named_past_a_limit_of_the_import_is_unread(tmp_path, count, depth):
    scripts = ["refresh.sh"] * count
    for _ in range(depth):
        scripts = [scripts]

    [call] = calls_of(tmp_path, f'subprocess.run(["bash", config{"[0]" * (depth + 1)}])', scripts)

    assert (call.command, call.has_sign) == (None, True)
