import pytest

from tests import tools
from tests.edits.warm import warm_dbt


@pytest.fixture(scope="session")
def dbt(tmp_path_factory):
    with warm_dbt(tools.dbt(), tmp_path_factory.mktemp("warm")) as script:
        yield script


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_SELECTORS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "shop"
