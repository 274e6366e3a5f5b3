"""A tool that is missing must not pass for a test that ran."""

import pytest

from tests import tools


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail), ("", pytest.skip)])
@pytest.mark.slow
def test_a_missing_tool_fails_in_ci_and_is_skipped_elsewhere(monkeypatch, tmp_path, ci, outcome):
    monkeypatch.setenv("SELECTORS_TOOLS", str(tmp_path))
    monkeypatch.setenv("CI", ci)

    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as raised:
        tools.dbt("1.9")

    assert raised.type is outcome.Exception
