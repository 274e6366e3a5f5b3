"""A given manifest is refused where the files on disk plainly say something else."""

import shutil
import subprocess

import pytest

from pytest_selectors.errors import ProjectError
from tests import tools
from tests.conftest import TINY
from tests.dbt_selection.opened import from_manifest
from tests.repo import write

MORE = {
    "models/hooked.sql": """\
        {{ config(post_hook="analyze {{ this }}", meta={'a': {'b': 1}}, tags=['late']) }} select 1
        """,
    "macros/m.sql": "{% macro m() %}1{% endmacro %}",
    "models/more.yml": """\
        sources: [{name: raw, tags: [landed], tables: [{name: t}]}]
        models: [{name: base, columns: [{name: id, data_tests: [unique]}]}]
        """,
}


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("given")
    for name, text in (TINY | MORE).items():
        write(folder / name, text)
    subprocess.run([tools.dbt(), "parse"], cwd=folder, check=True, capture_output=True)
    return folder


def edited(parsed, into, file, old, new):
    folder = shutil.copytree(parsed, into / "copy")
    text = (folder / file).read_text()
    assert old in text
    (folder / file).write_text(text.replace(old, new))
    return folder


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("dbt_project.yml", "[daily]", "[daily, nightly]", "mart differs on the tag nightly"),
        ("dbt_project.yml", "[daily]", "[]", "mart differs on the tag daily"),
        ("dbt_project.yml", "+tags:", "+materialized: table\n      +tags:", "`materialized`"),
        ("models/schema.yml", "tags:", "enabled: false\n      tags:", "`enabled`"),
        ("models/schema.yml", "      tags:", "        tags:", "described differs on the tag daily"),
        ("models/more.yml", "[landed]", "[]", "source:raw.t differs on the tag landed"),
        ("models/more.yml", "{name: t}", "{name: t}, {name: u}", "differs on raw u"),
        ("models/more.yml", "[unique]", "[unique, not_null]", "has other tests"),
        ("models/more.yml", "[unique]", "[unique: {config: {tags: [x]}}]", "has the tag x"),
        ("macros/m.sql", "1", "2", "macros/m.sql has changed"),
    ],
)
@pytest.mark.slow
def test_a_stale_one_is_refused(parsed, tmp_path, file, old, new, cause):
    with pytest.raises(ProjectError, match=cause):
        from_manifest(edited(parsed, tmp_path, file, old, new))


@pytest.mark.slow
def test_a_description_does_not_make_it_stale(parsed, tmp_path):
    folder = edited(
        parsed, tmp_path, "models/more.yml", "name: base,", "name: base, description: x,"
    )

    assert "model.tiny.base" in from_manifest(folder).graph.nodes
