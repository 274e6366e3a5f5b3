import sys

import pytest

from pytest_selectors.dbt.parse import given_manifest
from tests.guard.kiln import Kiln


@pytest.fixture
def kiln(tmp_path, capsys, monkeypatch):
    """Three tables and two scheduled jobs, with a guard that has no lock yet."""
    monkeypatch.chdir(tmp_path)
    for name in ("PYTEST_ADDOPTS", "GITHUB_BASE_REF", "GITHUB_REF_NAME", "CI_DEFAULT_BRANCH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(given_manifest, "trust_in", lambda *_: given_manifest.Trust())
    made = Kiln(tmp_path, capsys)
    made.model("clay", tags=["nightly"])
    made.model("glaze", tags=["nightly"])
    made.model("loads", tags=["hourly"])
    made.job("nightly", "dbt build -s tag:nightly")
    made.job("hourly", "dbt build -s tag:hourly", cron="5 * * * *")
    return made


@pytest.fixture
def guarded(kiln):
    return kiln.accept()
