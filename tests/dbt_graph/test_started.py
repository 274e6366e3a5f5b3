"""dbt is started once for several contexts, and gives what its own command gives."""

import pytest

from pytest_selectors.errors import ProjectError
from pytest_selectors.model.context import Context
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.support import process
from pytest_selectors.support.settings import Settings
from tests import tools
from tests.dbt_graph.shop import BASE, lay
from tests.edits.compare import compare

pytestmark = pytest.mark.slow

TAGGED = BASE | {"models/a.sql": "{{ config(tags=env_var('TAG', 'none')) }} select 1"}


def test_each_context_has_its_own_variables_in_one_start(folder, monkeypatch):
    lay(folder, TAGGED)
    starts, start = [], process.start
    monkeypatch.setattr(process, "start", lambda *line: starts.append(line) or start(*line))
    monkeypatch.setenv("DBT_FOR_THIS_TEST", "1")  # so that no earlier start serves
    workspace = Workspace(Settings(dbt=tools.dbt()))

    def tags(**env):
        return list(workspace.project(Context(env=env), folder).graph.by_tag)

    workspace.attempt_all([lambda: tags(TAG="one"), lambda: tags(TAG="two")])

    assert [tags(TAG="one"), tags(TAG="two"), tags()] == [["one"], ["two"], ["none"]]
    assert len(starts) == 1


def test_it_gives_the_graph_of_dbts_own_command(tmp_path, folder):
    project = tools.copy_project("sink", tmp_path)

    assert compare(tools.dbt(), project)[::2] == ("full parse", [])


def test_a_parse_that_takes_too_long_is_ended(folder):
    lay(folder, BASE)

    with pytest.raises(ProjectError, match=r"dbt timed out after 0\.05 s"):
        Workspace(Settings(dbt=tools.dbt(), timeout=0.05)).project(Context(), folder)
