"""The graph is never stale, and the cache never does harm."""

import os
import shutil

import pytest

from pytest_selectors.support import cache
from tests import tools
from tests.repo import ROOT, SPEC, Repo

SECRET = "hunter2-0a1b2c3d"


@pytest.mark.parametrize(
    ("file", "old", "new", "drift"),
    [
        ("models/inline.sql", "daily", "dayly", "- inline"),
        ("models/inline.sql", "config(", "config(enabled=false, ", "is disabled"),
        ("models/schema.yml", "daily", "dayly", "- described"),
        ("models/schema.yml", "      tags:", "        tags:", "- described"),
        ("dbt_project.yml", "daily", "dayly", "- mart"),
    ],
)
def test_an_edit_turns_it_red(tiny, file, old, new, drift):
    tiny.pytest().passes()
    tiny.edit(file, old, new)

    tiny.pytest().fails(drift)


def test_an_indentation_edit_turns_it_red_on_dbt_1_12(reusable):
    """Its partial parse does not see one."""
    tiny = reusable("tiny", "1.12")
    tiny.pytest().passes("dbt 1.12")
    tiny.edit("models/schema.yml", "      tags:", "        tags:")

    tiny.pytest().fails("- described")


def test_a_new_and_a_deleted_model_turn_it_red(tiny):
    tiny.pytest().passes()
    (tiny.folder / "models/marts/mart.sql").rename(tiny.folder / "models/marts/other.sql")

    tiny.pytest().fails("+ other", "- mart")


def test_variables_count_only_if_read_even_by_a_computed_name(tiny):
    tiny.write("models/base.sql", "{{ config(tags=[env_var('CAD' ~ 'ENCE', 'never')]) }} select 1")
    tiny.pytest().passes()
    tiny.calls()

    tiny.pytest(UNRELATED="1", DBT_UNRELATED="1").passes()
    assert tiny.calls("") == []
    tiny.pytest(CADENCE="daily").fails("+ base")


def test_a_variable_that_a_var_reads(tiny):
    tiny.edit("dbt_project.yml", "[daily]", "\"{{ var('tag') }}\"")
    tiny.spec("vars: {tag: \"{{ env_var('TAG', 'daily') }}\"}\n" + tiny.read(SPEC)).passes()

    tiny.pytest(TAG="other").fails("- mart")


def test_target_and_vars(tiny):
    config = "tags=['daily' if target.name == 'prod' else var('tag', 'never')]"
    tiny.write("models/base.sql", f"{{{{ config({config}) }}}} select 1")
    tiny.pytest().passes()

    tiny.pytest(DBT_TARGET="prod").fails("+ base")
    tiny.spec("vars: {tag: daily}\n" + tiny.read(SPEC)).fails("+ base")


def test_a_linked_package_and_a_folder_outside_the_project(tiny):
    tiny.write("../shared/outside.sql", "select 1")
    tiny.write("../pack/dbt_project.yml", "name: pack\n")
    tiny.write("../pack/models/packed.sql", "select 1")
    tiny.write("packages.yml", "packages: [{local: ../pack}]")
    (tiny.folder / "dbt_packages").mkdir()
    (tiny.folder / "dbt_packages/pack").symlink_to(tiny.folder.parent / "pack")
    tiny.edit("dbt_project.yml", "models:", "model-paths: [models, ../shared]\nmodels:")
    tiny.pytest().passes()

    tiny.edit("../pack/models/packed.sql", "select", "{{ config(tags='daily') }} select")
    tiny.pytest().fails("+ packed")
    tiny.edit("../shared/outside.sql", "select", "{{ config(tags='daily') }} select")
    tiny.pytest().fails("+ outside")


def test_specs_and_selectors_need_no_parse_and_the_project_is_untouched(tiny):
    before = tiny.snapshot()
    tiny.pytest("--cache-clear").passes()
    assert tiny.snapshot() == before
    assert len(tiny.calls()) == 1

    tiny.write("selectors.yml", "selectors: [{name: s, definition: base}]")
    tiny.check("selector: s, expect: {exactly: [base]}").passes()
    tiny.edit("selectors.yml", "base", "base+1")
    tiny.pytest().fails("+ inline")
    tiny.edit("selectors.yml", "base+1", "\"{{ env_var('PICK', 'base') }}\"")
    tiny.pytest().passes()
    tiny.pytest(PICK="mart").fails("+ mart")
    assert tiny.calls("") == []


def test_an_edit_parses_an_excerpt_and_no_secret_is_kept(tiny):
    tiny.write("models/base.sql", "{{ config(meta={'key': env_var('KEY')}) }} select 1")
    tiny.pytest(KEY=SECRET).passes()
    tiny.calls()
    tiny.edit("models/marts/mart.sql", "ref('inline')", "ref('described')")

    fields = "select: +mart, expect: {exactly: [described, mart]}"
    reports = ["--selectors-report=r.json", "--selectors-report=r.html"]
    tiny.check(fields, "-vv", *reports, KEY=SECRET).passes("an excerpt, as models/marts/mart.sql")

    assert len(tiny.calls()) == 1
    kept = [*tiny.cache.rglob("*"), *tiny.folder.glob("r.*")]
    assert not any(SECRET.encode() in path.read_bytes() for path in kept if path.is_file())


def test_a_graph_that_reads_the_clock_is_not_kept(tiny):
    tiny.write("models/base.sql", "{{ config(enabled=run_started_at.year > 2000) }} select 1")
    tiny.pytest().passes()
    tiny.pytest().passes("never cached, as models/base.sql:1 reads the clock")

    assert len(tiny.calls()) == 2


def test_nodes_from_another_project_are_not_kept(tiny):
    """dbt finds a plugin by its module's name, and this one reads a file that is no input."""
    tiny.write(
        "../plugins/dbt_mesh_for_tests.py",
        """\
        from pathlib import Path
        from dbt.plugins.manager import dbt_hook, dbtPlugin
        from dbt.plugins.manifest import ModelNodeArgs, PluginNodes

        class Mesh(dbtPlugin):
            @dbt_hook
            def get_nodes(self):
                nodes = PluginNodes()
                name = Path(__file__).with_name("name").read_text()
                nodes.add_model(ModelNodeArgs(name, "other", name, "main"))
                return nodes

        plugins = [Mesh]
        """,
    )
    plugins = tiny.write("../plugins/name", "first").parent
    path = os.pathsep.join([str(plugins), str(ROOT)])
    fields = "select: 'package:other', expect: {exactly: [first]}"
    tiny.check(fields, PYTHONPATH=path).passes("nodes from other projects")
    tiny.write("../plugins/name", "second")

    tiny.pytest(PYTHONPATH=path).fails("+ second")


def test_jobs_whose_differences_cannot_reach_the_graph_share_a_parse(tiny):
    tiny.write("models/base.sql", "{{ config(schema=target.name) }} select '{{ var('day', 1) }}'")
    lines = ["dbt run -t dev", "dbt run -t prod", "dbt run --vars 'day: 2'"]
    jobs = ", ".join(f'{{command: "{line}"}}' for line in lines)
    tiny.check(f"jobs: [{jobs}], expect: {{count: 4}}", "--cache-clear").passes()
    assert len(tiny.calls()) == 1

    fields = "select: 'config.schema:prod', expect: {exactly: [base]}"
    tiny.check(f"target: prod, {fields}").passes()
    tiny.check(f"target: dev, {fields}").fails("- base")


def test_a_damaged_or_unwritable_cache_costs_only_a_parse(tiny):
    tiny.pytest().passes()
    for entry in tiny.cache.glob("entries/*"):
        entry.write_bytes(entry.read_bytes()[:-9])
    tiny.pytest().passes()

    # Permissions do not stop root, but a file in a folder's place does.
    tiny.pytest(PYTEST_SELECTORS_CACHE=str(tiny.folder / "dbt_project.yml")).passes()


def test_a_file_edited_during_the_parse_is_not_missed(tiny):
    """dbt reads the old text, and the edit lands before it exits."""
    tagged = tiny.write("../tagged.sql", "{{ config(tags='daily') }} select 1")
    late_edit = f'cmp -s "{tagged}" models/base.sql || cp "{tagged}" models/base.sql'
    tiny.use_dbt(tools.dbt(), before=f'"{tools.dbt()}" "$@"; {late_edit}; exit')

    tiny.pytest().fails("+ base")


def test_two_runs_at_once_in_a_linked_folder_with_spaces(tiny, tmp_path):
    shutil.copytree(tiny.folder, tmp_path / "my prøject")
    (tmp_path / "a link").symlink_to(tmp_path / "my prøject")
    repo = Repo(tmp_path / "a link", tmp_path)

    other = repo.start(*repo.pytest_line())
    repo.pytest().passes()
    other.communicate()

    assert other.returncode == 0
    assert len(repo.calls()) == 1


def test_a_killed_parse_leaves_nothing_behind_that_passes(tiny):
    tiny.edit("models/inline.sql", "daily", "killed")
    tiny.use_dbt(tools.dbt(), before='[ -z "$KILL" ] || { kill -9 $PPID; exit; }')

    temporary = tiny.write("../tmp/.keep", "").parent
    assert tiny.pytest(KILL="1", TMPDIR=str(temporary)).status == -9

    tiny.pytest(TMPDIR=str(temporary)).fails("- inline")
    assert not list(temporary.glob("pytest-selectors-*"))


def test_the_cache_drops_the_least_recently_used(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_SELECTORS_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 250_000)
    for key in ("a1", "b2", "c3"):
        with cache.filling(key):
            cache.put(key, os.urandom(100_000))

    assert [cache.get(key, bytes) is not None for key in ("a1", "b2", "c3")] == [False, True, True]


def test_the_cache_drops_what_has_long_been_unused(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_SELECTORS_CACHE", str(tmp_path))
    cache.put("old", 1)
    os.utime(next(tmp_path.glob("entries/*")), (0, 0))

    with cache.filling("new"):
        cache.put("new", 1)

    assert (cache.has("old"), cache.has("new")) == (False, True)
