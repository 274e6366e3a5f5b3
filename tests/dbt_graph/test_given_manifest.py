"""A given manifest is taken only where it must be the project's graph, and else is compared."""

import subprocess

import pytest

from pytest_selectors.errors import ProjectError
from pytest_selectors.model.context import Context
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.support.settings import Settings
from tests.dbt_graph.shop import BASE, PROJECT, lay

pytestmark = pytest.mark.slow

FILES = BASE | {
    "profiles.yml": """\
        shop:
          target: dev
          outputs: {dev: {type: duckdb, path: ':memory:'}, prod: {type: duckdb, path: ':memory:'}}
        """,
    "macros/m.sql": "{% macro m() %}1{% endmacro %}",
    "models/s.yml": "models: [{name: a, config: {tags: [x]}}]",
}


@pytest.fixture
def given(dbt, folder):
    """Writes the project and its manifest. The result opens them, with or without dbt."""

    def opened(has_dbt, **context):
        workspace = Workspace(Settings(dbt=str(dbt) if has_dbt else "absent"))
        manifest = folder / "target/manifest.json"
        return workspace.project(Context(manifest=manifest, **context), folder)

    def parsed(files):
        lay(folder, FILES | files)
        subprocess.run([dbt, "parse"], cwd=folder, check=True, capture_output=True)
        return opened

    return parsed


def test_one_that_is_newer_than_the_files_needs_no_dbt(given):
    opened = given({"models/b.sql": "{{ config(schema=target.name) }} select 1"})

    project = opened(has_dbt=False, target="prod")

    assert project.graph.by_tag == {"x": ["model.shop.a"]}
    with pytest.raises(ProjectError, match="selectors_dbt"):
        project.setting("model.shop.b", "config.schema")
    assert opened(has_dbt=True, target="prod").setting("model.shop.b", "config.schema") == "prod"


def test_one_that_is_older_than_a_file_is_compared_with_a_parse(given, folder):
    opened = given({})
    lay(folder, {"dbt_project.yml": PROJECT + "# A comment."})
    (folder / "target/manifest.json").touch()

    with pytest.raises(ProjectError, match="yml may have changed since"):
        opened(has_dbt=False)
    assert "model.shop.a" in opened(has_dbt=True).graph.nodes

    lay(folder, {"dbt_project.yml": PROJECT + "models: {+tags: [y]}"})
    with pytest.raises(ProjectError, match="a differs in `tags`"):
        opened(has_dbt=True)


def test_one_target_does_not_answer_for_another(given):
    opened = given({"models/b.sql": "{{ config(enabled=target.name == 'prod') }} select 1"})

    with pytest.raises(ProjectError, match=r"depends on target\.name \(models/b\.sql\)"):
        opened(has_dbt=False, target="prod")
    with pytest.raises(ProjectError, match="it lacks b"):
        opened(has_dbt=True, target="prod")
    assert "model.shop.b" not in opened(has_dbt=True, target="dev").graph.nodes


def test_what_the_files_plainly_contradict_is_named(given, folder):
    opened = given({})
    edits = {
        "models/s.yml is gone": {"models/s.yml": None},
        "models/a.sql has changed": {"models/a.sql": "select 2"},
        "models/c.sql is new": {"models/c.sql": "select 2"},
        "macros/m.sql has changed": {"macros/m.sql": "{% macro m() %}2{% endmacro %}"},
    }
    for cause, edit in edits.items():
        lay(folder, edit)
        with pytest.raises(ProjectError, match=cause):
            opened(has_dbt=False)


def test_without_its_project_it_serves_one_context(given, folder):
    given({})
    (folder / "dbt_project.yml").unlink()
    workspace = Workspace(Settings(dbt="absent"))
    manifest = folder / "target/manifest.json"
    assert "as given" in workspace.project(Context(manifest=manifest), folder).caveats[0]

    with pytest.raises(ProjectError, match="serves one context"):
        workspace.project(Context(manifest=manifest, target="prod"), folder)
