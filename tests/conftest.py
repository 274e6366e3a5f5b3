"""Fixtures for every folder of tests, and the `slow` mark: `pytest -m "not slow"` is quick."""

import os
import sys

import pytest

from tests import tools

pytest.register_assert_rewrite("tests.repo")

from tests.repo import ROOT, Repo, Reusable  # noqa: E402

SLOW_FIXTURES = {"reusable", "selector_project"}  # and so each fixture that uses one
TINY = {
    "dbt_project.yml": """\
        name: tiny
        profile: tiny
        models:
          tiny:
            marts:
              +tags: [daily]
        """,
    "profiles.yml": """\
        tiny:
          target: dev
          outputs:
            dev: {type: duckdb, path: ":memory:"}
            prod: {type: duckdb, path: ":memory:"}
        """,
    "models/base.sql": "select 1 as id",
    "models/inline.sql": "{{ config(tags=['daily']) }} select * from {{ ref('base') }}",
    "models/described.sql": "select 1 as id",
    "models/marts/mart.sql": "select * from {{ ref('inline') }}",
    "models/schema.yml": """\
        models:
          - name: described
            config:
              meta:
                a: b
              tags: [daily]
        """,
    "selector_tests/a.selectors.yml": """\
        checks:
          - name: daily
            select: tag:daily
            expect:
              exactly: [described, inline, mart]
        """,
}


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: starts a tool or pytest, or tries many cases")
    if "not slow" in config.getoption("markexpr"):
        sys.addaudithook(_refuse_an_unmarked_start)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        is_example_check = not isinstance(item, pytest.Function)
        if is_example_check or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")


def _refuse_an_unmarked_start(event, arguments):
    if event == "subprocess.Popen" and "PYTEST_CURRENT_TEST" in os.environ:
        program = os.path.basename(os.fsdecode(arguments[0]))
        if program in ("dbt", "dataform"):
            pytest.fail(f"it starts {program}, so mark it as slow")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_SELECTORS_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("DO_NOT_TRACK", "1")
        for name in [name for name in os.environ if name.startswith("DBT_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def reusable(tmp_path_factory):
    """Gives a fresh copy of a project, at the same path each time."""
    made = {}

    def fresh(name, release=tools.OWN_RELEASE):
        if (name, release) not in made:
            dbt = tools.dbt(release)
            home = tmp_path_factory.mktemp(name)
            made[name, release] = Reusable(_source(name, home), home, dbt)
        return made[name, release].fresh()

    return fresh


def _source(name, home):
    if name == "example_project":
        return ROOT / name
    if name != "tiny":
        return tools.copy_project(name, home)
    writer = Repo(home / name, home)
    for file, text in TINY.items():
        writer.write(file, text)
    return writer.folder


@pytest.fixture
def tiny(reusable):
    """Four models, with a tag set in each of the three places, and a check of it."""
    return reusable("tiny")


@pytest.fixture
def ferry(reusable):
    return reusable("ferry")


@pytest.fixture
def example(reusable):
    return reusable("example_project")
