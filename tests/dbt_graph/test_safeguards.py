"""Each input of the cache, and each condition of a shortcut, with an edit that needs it."""

import os
import shutil

import pytest
import yaml

from pytest_selectors.dbt.environment.configuration import Configuration
from pytest_selectors.dbt.environment.inputs import ProjectFiles
from pytest_selectors.dbt.manifest import DbtNode, Metadata
from pytest_selectors.dbt.parse.dependence import relation_values
from pytest_selectors.dbt.parse.history import MAX_REVISIONS, History
from pytest_selectors.dbt.parse.influence.files import FileAnalysis
from pytest_selectors.dbt.parse.influence.values import EVERY_NODE
from pytest_selectors.dbt.parse.pieces import AliasSharing, KeptGraph, Pieces, Tie, TiedNode
from pytest_selectors.dbt.releases import Release
from pytest_selectors.model.context import Context
from pytest_selectors.support import cache
from tests.dbt_graph.shop import BASE, PROFILE, PROJECT, lay
from tests.edits.compare import compare
from tests.edits.project import SEMANTIC_LAYER
from tests.repo import write

TO_A = "{relationships: {arguments: {to: \"ref('a')\", field: id}}}"
B_TESTS = "models: [{name: b, columns: [{name: id, data_tests: [%s]}]}]"
COLUMN = "models: [{name: b, columns: [{name: id, data_tests: [unique], %s}]}]"
TAGGING = "{%% macro %s %%}{{ config(tags=['%s']) }}{%% endmacro %%}"
SANE = "{%% test sane(model, column_name) %%}{{ config(tags='%s') }}{%% endtest %%}"
STRICT = PROJECT + "flags: {warn_error: true}"
SEEN = "{{ config(tags=['odd'] if model.raw_code | length is odd else []) }} select 1"
GROWS = "{% do var('list').append('x') %}{{ config(tags=var('list')) }} select 1"
METRIC = {
    "models/metricflow_time_spine.sql": "select 1",
    "models/s.yml": yaml.safe_dump(SEMANTIC_LAYER).replace("m1", "a"),
}
LISTED = "packages: [{package: %s, version: 2.0.0}]"
KIT = {
    "packages.yml": "packages: [{package: a/kit, version: 1.0.0}]",
    "dbt_packages/kit/dbt_project.yml": "name: kit",
}
EXPOSURE = 'exposures: [{name: e, type: dashboard, owner: {name: a}, depends_on: ["%s"]}]'
FUNCTION = {
    "functions/f.sql": "select 1",
    "functions/f.yml": "functions: [{name: f, returns: {data_type: int}}]",
}

# The files before, the edit (None deletes), and the route that it must take.
CASES = {
    "the profile": (
        {"models/a.sql": "{{ config(tags=[target.schema]) }}"},
        {"profiles.yml": PROFILE % "two"},
        "full parse",
    ),
    "the profile, through a ref's text": (
        {"models/a.sql": "{{ config(tags=['x' ~ ref('b')]) }}"},
        {"profiles.yml": PROFILE % "two"},
        "full parse",
    ),
    "a faulty profile": ({}, {"profiles.yml": PROFILE % "one, threads: many"}, "refused"),
    "a profile that shapes nothing": ({}, {"profiles.yml": PROFILE % "two"}, "excerpt"),
    "a profile, where warnings are errors": (
        {"dbt_project.yml": STRICT},
        {"profiles.yml": PROFILE % "two"},
        "full parse",
    ),
    "the list of packages": (KIT, {"packages.yml": LISTED % "a/kit"}, "excerpt"),
    "a listed package that is missing": (
        KIT,
        {"packages.yml": LISTED % "a/other, version: 1.0.0}, {package: a/kit"},
        "refused",
    ),
    "a package's settings": (
        KIT | {"dbt_packages/kit/models/k.sql": "select 1"},
        {"dbt_packages/kit/dbt_project.yml": "name: kit\nmodels: {+tags: x}"},
        "full parse",
    ),
    "a new seed": ({}, {"seeds/s.csv": "id\n1\n"}, "excerpt"),
    "a seed's rows": ({"seeds/s.csv": "id\n1\n"}, {"seeds/s.csv": "id\n2\n"}, "no dbt"),
    ".dbtignore": ({}, {".dbtignore": "models/a.sql"}, "full parse"),
    "SQL": ({}, {"models/a.sql": "select 2 {# two #}"}, "no dbt"),
    "an emptied model": ({}, {"models/a.sql": "\n"}, "excerpt"),
    "text in a block": (
        {"models/a.sql": "{% set t %}x{% endset %}{{ config(tags=[t]) }}"},
        {"models/a.sql": "{% set t %}y{% endset %}{{ config(tags=[t]) }}"},
        "excerpt",
    ),
    "text that Jinja looks at": ({"models/a.sql": SEEN}, {"models/a.sql": SEEN + "1"}, "excerpt"),
    "a description": (
        {"models/s.yml": "models: [{name: a, description: x}]"},
        {"models/s.yml": "models: [{name: a, description: y}]"},
        "no dbt",
    ),
    "Jinja in a description": (
        {"models/s.yml": "models: [{name: a, description: x}]"},
        {"models/s.yml": "models: [{name: a, description: \"{{ doc('no') }}\"}]"},
        "refused",
    ),
    "a column's meta": (
        {"models/s.yml": COLUMN % "config: {meta: {a: 1}}"},
        {"models/s.yml": COLUMN % "meta: {b: [x, {c: null}]}, config: {meta: {a: 2}}"},
        "no dbt",
    ),
    "Jinja in a column's meta": (
        {"models/s.yml": COLUMN % "meta: {a: [x]}"},
        {"models/s.yml": COLUMN % "meta: {a: ['{{ 1 + }}']}"},
        "refused",
    ),
    "a column's meta that is no mapping": (
        {"models/s.yml": COLUMN % "meta: {a: x}"},
        {"models/s.yml": COLUMN % "meta: [a]"},
        "refused",
    ),
    "a column's tags, beside its meta": (
        {"models/s.yml": COLUMN % "config: {meta: {a: 1}, tags: [x]}"},
        {"models/s.yml": COLUMN % "config: {meta: {a: 2}, tags: [y]}"},
        "excerpt",
    ),
    "a model's meta": (
        {"models/s.yml": "models: [{name: a, config: {meta: {a: 1}}}]"},
        {"models/s.yml": "models: [{name: a, config: {meta: {a: 2}}}]"},
        "excerpt",
    ),
    "a docs block in use": (
        {
            "models/s.yml": "models: [{name: a, description: \"{{ doc('d') }}\"}]",
            "models/d.md": "{% docs d %}x{% enddocs %}",
        },
        {"models/d.md": "{% docs e %}x{% enddocs %}"},
        "refused",
    ),
    "a macro behind another": (
        {
            "models/a.sql": "{{ outer() }}",
            "macros/o.sql": "{% macro outer() %}{{ inner() }}{% endmacro %}",
            "macros/i.sql": TAGGING % ("inner()", "x"),
        },
        {"macros/i.sql": TAGGING % ("inner()", "y")},
        "excerpt",
    ),
    "a macro that dbt calls": (
        {"models/s.yml": B_TESTS % "unique"},
        {"macros/u.sql": TAGGING % ("get_where_subquery(relation)", "x")},
        "full parse",
    ),
    "a macro with a computed name": (
        {"models/a.sql": "{{ context['ta' ~ 'g']() }}", "macros/t.sql": TAGGING % ("tag()", "x")},
        {"macros/t.sql": TAGGING % ("tag()", "y")},
        "excerpt",
    ),
    "a test of a disabled parent": (
        {"models/s.yml": B_TESTS % TO_A},
        {"models/a.sql": "{{ config(enabled=false) }}"},
        "excerpt",
    ),
    "a test with a computed parent": (
        {},
        {"tests/t.sql": "{{ ref('xa'[1:]) }}"},
        "excerpt",
    ),
    "a parent that is gone": (
        {"models/b.sql": "{{ ref('a') }}"},
        {"models/a.sql": None},
        "refused",
    ),
    "an alias that is taken": (
        {"models/b.sql": "{{ config(alias='x') }} 1"},
        {"models/a.sql": "{{ config(alias='x') }} 1"},
        "refused",
    ),
    "a semantic model's parent": (
        METRIC,
        {"models/a.sql": None},
        "refused",
    ),
    "a computed name": (
        {"models/s.yml": "models: [{name: \"{{ '%c' % 98 }}\", config: {tags: x}}]"},
        {"models/b.sql": "{{ config(materialized='table') }} select 1"},
        "full parse",
    ),
    "a var that grows": (
        {"dbt_project.yml": PROJECT + "vars: {list: []}", "models/a.sql": GROWS},
        {"models/b.sql": GROWS},
        "full parse",
    ),
    "a var that grows elsewhere": (
        {"dbt_project.yml": PROJECT + "vars: {list: []}", "models/a.sql": GROWS},
        {"models/b.sql": "{{ config(tags='x') }}"},
        "excerpt",
    ),
    "an exposure of a metric": (
        METRIC | {"models/e.yml": EXPOSURE % "metric('total')"},
        {"models/e.yml": None},
        "full parse",
    ),
    "a new test of a metric": (METRIC, {"tests/t.sql": "{{ metric('total') }}"}, "full parse"),
    "the caller of a function": (
        FUNCTION | {"models/a.sql": "select {{ function('f') }}"},
        {"models/a.sql": "select {{ function('f') }} from {{ ref('b') }}"},
        "excerpt",
    ),
    "a function that is gone": (
        FUNCTION | {"models/a.sql": "select {{ function('f') }}"},
        dict.fromkeys(FUNCTION),
        "refused",
    ),
    "a source that is overridden": (
        {
            "dbt_packages/kit/dbt_project.yml": "name: kit",
            "dbt_packages/kit/models/s.yml": "sources: [{name: s, tables: [{name: t}]}]",
            "models/s.yml": "sources: [{name: s, overrides: kit, tags: [x]}]",
        },
        {"dbt_packages/kit/models/s.yml": "sources: [{name: s, tables: [{name: u}]}]"},
        "full parse",
    ),
    "a macro after a tab": (
        {
            "models/s.yml": 'models: [{name: a, config: {post_hook: "{{\\taudit() }}"}}]',
            "macros/m.sql": "{% macro audit() %}{% endmacro %}",
        },
        {"macros/m.sql": "{% macro audit() %}{{ ref('b') }}{% endmacro %}"},
        "excerpt",
    ),
    "a number that JSON lacks": (
        {},
        {"models/s.yml": "models: [{name: a, config: {meta: {a: -.inf, b: .nan, c: NaN}}}]"},
        "excerpt",
    ),
    "a hook's parent": (
        {"dbt_project.yml": PROJECT + "on-run-end: \"select {{ ref('a') }}\""},
        {"models/a.sql": None},
        "refused",
    ),
    "a generic test's macro": (
        {"models/s.yml": B_TESTS % "sane", "macros/t.sql": SANE % "x"},
        {"macros/t.sql": SANE % "y"},
        "excerpt",
    ),
    "warnings as errors": (
        {"dbt_project.yml": STRICT, "models/s.yml": "models: [{name: a}]"},
        {"models/s.yml": "models: [{name: a, name: a}]"},
        "refused",
    ),
}


def route(dbt, folder, **context):
    taken, _, differences = compare(dbt, folder, **context)
    assert not differences
    return taken


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_an_edit(dbt, folder, case):
    before, edit, expected = CASES[case]
    lay(folder, BASE | before)
    assert route(dbt, folder) == "full parse"

    lay(folder, edit)

    assert route(dbt, folder) == expected


@pytest.mark.parametrize(
    ("settings", "counts"),
    [
        ("vars: {v: 1}", False),
        ("vars: {other: 1}", True),
        ("vars: {a_package: {v: 1}}", True),
        ("vars: {v: 1}\nmodels: {+schema: \"{{ var('v') }}\"}", True),
    ],
)
def test_giving_a_var_counts_only_if_a_parse_can_fail_without_it(folder, settings, counts):
    lay(folder, BASE | {"dbt_project.yml": PROJECT + settings, "models/a.sql": "{{ var('v') }}"})
    files = ProjectFiles(Configuration(folder, Context(), Release("1.11.0")))

    found = FileAnalysis(files, {}).of_files(files.kinds).values()

    assert any("is set: var.v" in influence.guards for influence in found) == counts


@pytest.mark.parametrize(
    ("place", "body", "counts"),
    [
        ("", "node.name", False),
        ("", "target.schema", True),
        ("", "schema", True),
        ("", "generate_schema_name_for_env(custom, node)", True),
        ("", "default__generate_schema_name(custom, node)", True),
        ("", "adapter.dispatch('generate_schema_name', 'dbt')(custom, node)", True),
        ("dbt_packages/other/", "node.name", True),
    ],
)
def test_the_targets_schema_counts_unless_no_node_is_named_by_it(folder, place, body, counts):
    macro = "{% macro generate_schema_name(custom, node) %}{{ " + body + " }}{% endmacro %}"
    package = {"dbt_packages/other/dbt_project.yml": "name: other"}
    lay(folder, BASE | package | {f"{place}macros/naming.sql": macro})
    files = ProjectFiles(Configuration(folder, Context(), Release("1.11.0")))

    [influence] = FileAnalysis(files, {}).of_files([EVERY_NODE]).values()

    assert ("target.schema" in relation_values(influence, AliasSharing.ELSEWHERE)) == counts


@pytest.mark.slow
def test_an_edit_stores_little_more_than_what_changed(dbt, folder):
    files = {f"models/m{n}.sql": f"-- {os.urandom(5000).hex()}\nselect 1" for n in range(40)}
    lay(folder, BASE | files)
    route(dbt, folder)
    before = set(cache.home().glob("entries/*"))

    lay(folder, {"models/a.sql": "select 2"})

    assert route(dbt, folder) == "no dbt"
    added = set(cache.home().glob("entries/*")) - before
    assert sum(path.stat().st_size for path in added) < 40_000


def test_a_graph_with_one_new_config_shares_most_of_its_parts(folder):
    def stored(first_config):
        items = []
        for n in range(20_000):
            id = f"model.shop.m{n}"
            node = DbtNode(
                id=id, kind="model", names=(id,), file=id, name=id, package="", fqn=(), config=0
            )
            config = b'{"n": %d}' % (n % 50 if n else first_config)
            items.append(TiedNode(node, config, Tie(id, (), "")))
        graph = Pieces(Metadata("1.11.0", ""), items, [], [], None).assembled(frozenset())
        key = cache.put_in_parts(graph)
        assert cache.get_in_parts(key, KeptGraph) == graph
        return key, sum(path.stat().st_size for path in cache.home().glob("entries/*"))

    _, before = stored(0)
    key, after = stored(99)

    assert after < 1.3 * before
    cache.drop(cache.get(key, list[str])[1])
    assert cache.get_in_parts(key, KeptGraph) is None


def test_a_whole_manifest_is_dropped_with_its_revision(folder):
    history, kept = History("lineage"), []
    for n in range(MAX_REVISIONS + 1):
        history.add(ProjectFilesAt(str(n)), {})
        history.keep_manifest(str(n), f"manifest {n}", b"{}")
        kept.append(cache.has("manifest 0"))

    assert kept == [True] * MAX_REVISIONS + [False]


class ProjectFilesAt:
    """A project with no files, at one revision."""

    kinds = ()

    def __init__(self, digest):
        self.digest = digest


@pytest.mark.slow
def test_a_variable_of_dbts_parser(dbt, folder):
    lay(folder, BASE | {"dbt_project.yml": PROJECT + "require-dbt-version: '<1.0.0'"})
    assert route(dbt, folder, env={"DBT_VERSION_CHECK": "false"}) == "full parse"

    assert route(dbt, folder) == "refused"


@pytest.mark.slow
def test_a_new_release_of_this_package(dbt, folder, monkeypatch):
    lay(folder, BASE)
    route(dbt, folder)
    monkeypatch.setattr(cache, "_own_code", lambda: "other code")

    assert route(dbt, folder) == "full parse"


def test_the_digest_of_this_package_covers_its_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "support/cache.py"))
    digests = set()
    for text in ("one", "two"):
        write(tmp_path / "dbt/parse/influence/deep.py", text)
        digests.add(cache._own_code.__wrapped__())

    assert len(digests) == 2


@pytest.mark.slow
def test_another_checkout_with_another_token_shares_the_graph(dbt, folder):
    profile = PROFILE % "one, settings: {s3_session_token: \"{{ env_var('TOKEN') }}\"}"
    lay(folder, BASE | {"profiles.yml": profile, "models/a.sql": "select '{{ target.name }}'"})
    route(dbt, folder, env={"TOKEN": "first"})
    other = shutil.copytree(folder, folder.with_name("other"), copy_function=shutil.copyfile)

    assert route(dbt, other, env={"TOKEN": "second"}) == "cached"


@pytest.mark.slow
def test_the_clock_in_sql_alone_does_not_stop_the_cache(dbt, folder):
    lay(folder, BASE | {"models/a.sql": "select '{{ run_started_at }}'"})
    route(dbt, folder)

    assert route(dbt, folder) == "cached"
