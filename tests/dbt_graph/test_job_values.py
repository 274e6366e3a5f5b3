"""A job is asked for its target and its variables only where they can change a selection."""

import pytest

from pytest_selectors.errors import Location, ProjectError
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context
from pytest_selectors.model.placeholder import NeedsValues, placeholder
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.support.settings import Settings
from tests.dbt_graph.shop import BASE, PROJECT, lay

pytestmark = pytest.mark.slow

TARGETS = """\
    shop:
      target: %s
      outputs:
        dev: {type: duckdb, path: ':memory:', schema: "{{ env_var('AREA', 'mine') }}"}
        prod: {type: duckdb, path: ':memory:'}
    """
BY_TARGET = "{{ config(enabled=target.name == 'prod') }} select 1"
BY_STAGE = "{{ config(enabled=env_var('STAGE', 'dev') == 'prod') }} select 1"
SELECTOR = """selectors: [{name: s, definition: "{{ %s }}"}]"""
SHARED_ALIAS = {
    "models/a.sql": "{{ config(alias='x', schema='one') }} select 1",
    "models/b.sql": "{{ config(alias='x', schema='two') }} select 1",
}
NAMING = "{%% macro generate_schema_name(custom, node) %%}%s{%% endmacro %%}"
UNKNOWN = ("--target", placeholder("TARGET"))


@pytest.fixture
def job(dbt, folder):
    """Opens the project for a job's `dbt run`. `job.parses` has a line for each parse."""
    lay(folder, BASE | {"profiles.yml": TARGETS % "dev"})

    def opened(*flags, env=None, **fields):
        workspace = Workspace(Settings(dbt=str(dbt), verbose=True, notify=said))
        command = Command("dbt", ("run", *flags), Location("job"), is_job=True, **fields)
        context = workspace.loader("dbt").context_of(command, Context(env=env or {}), folder)
        return workspace.project(context, folder)

    def said(line):
        if "dbt parsed" in line:
            opened.parses.append(line)

    opened.parses = []
    return opened


@pytest.mark.parametrize(
    ("files", "defaults"),
    [
        ({"models/a.sql": BY_STAGE}, {"STAGE": "dev"}),
        ({"models/a.sql": "{{ config(full_refresh=env_var('F', '') == 'y') }}"}, {"F": ""}),
        ({"models/a.sql": "{{ config(tags=target.schema) }}"}, {"AREA": "mine"}),
        ({"selectors.yml": SELECTOR % "env_var('PICK', 'a')"}, {"PICK": "a"}),
        ({"selectors.yml": SELECTOR % "target.schema"}, {"AREA": "mine"}),
        (
            {"models/a.sql": BY_TARGET, "profiles.yml": TARGETS % "\"{{ env_var('T', 'dev') }}\""},
            {"T": "dev"},
        ),
    ],
)
def test_a_variable_that_a_host_may_set_is_asked_for_with_its_default(job, folder, files, defaults):
    lay(folder, files)

    with pytest.raises(NeedsValues, match="Under `env`") as raised:
        job()

    assert raised.value.defaults == defaults
    assert not job.parses


def test_so_is_one_that_githubs_runner_sets(job, folder):
    lay(folder, {"models/a.sql": BY_STAGE.replace("STAGE", "GITHUB_ACTOR")})

    with pytest.raises(NeedsValues, match="GITHUB_ACTOR"):
        job(knows_host=True)


def test_it_is_not_asked_for_once_its_value_is_known(job, folder):
    lay(folder, {"models/a.sql": BY_STAGE})

    assert "model.shop.a" in job(env={"STAGE": "prod"}).graph.nodes
    assert "model.shop.a" not in job(knows_host=True).graph.nodes
    assert "model.shop.a" not in job(unset=frozenset(["STAGE"])).graph.nodes


@pytest.mark.parametrize("call", ["env_var('STAGE', var('x', 'a'))", "env_var('STA' ~ 'GE', 'a')"])
def test_no_default_is_offered_that_is_not_plain(job, folder, call):
    lay(folder, {"models/a.sql": f"{{{{ config(tags={call}) }}}}"})

    with pytest.raises(ProjectError, match="depends on STAGE"):
        job()


def test_what_cannot_change_a_selection_is_not_asked_for(job, folder):
    path = "packages-install-path: \"{{ env_var('PACKAGES', 'dbt_packages') }}\""
    model = "{{ config(schema=env_var('S', 'x') ~ target.name) }} select '{{ env_var('DAY', 1) }}'"
    lay(folder, {"dbt_project.yml": PROJECT + path, "models/a.sql": model})

    project = job(*UNKNOWN)

    assert project.target is None
    assert "model.shop.a" in project.graph.nodes


@pytest.mark.parametrize(
    "files", [{"models/a.sql": BY_TARGET}, {"selectors.yml": SELECTOR % "target.name"}]
)
def test_a_target_that_can_select_is_asked_for(job, folder, files):
    lay(folder, files)

    with pytest.raises(NeedsValues) as raised:
        job(*UNKNOWN)

    assert raised.value.names == ["TARGET"]


def test_targets_that_only_prefix_the_schema_share_a_parse(job, folder):
    helper = """{% macro prefix(target, getter) %}
        {{ return(getter('USER') if target.name == 'dev' else '') }}{% endmacro %}"""
    naming = NAMING % "{{ prefix(target, env_var) ~ custom }}"
    lay(folder, SHARED_ALIAS | {"macros/names.sql": helper + naming})

    for flags in (("-t", "dev"), ("-t", "prod"), UNKNOWN):
        job(*flags, knows_host=True)

    assert len(job.parses) == 1


def test_targets_with_their_own_graphs_share_an_excerpt_that_does_not_read_them(job, folder):
    def on_both():
        return [job("-t", name, knows_host=True).graph.by_tag for name in ("dev", "prod")]

    lay(folder, {"models/a.sql": "{{ config(tags=target.name) }} select 1"})
    on_both()

    lay(folder, {"models/b.sql": "{{ config(tags='x') }} select 1"})
    assert [sorted(tags) for tags in on_both()] == [["dev", "x"], ["prod", "x"]]
    assert len(job.parses) == 3

    lay(folder, {"models/b.sql": "{{ config(tags=target.name ~ '_b') }} select 1"})
    assert [sorted(tags) for tags in on_both()] == [["dev", "dev_b"], ["prod", "prod_b"]]


def test_a_target_on_which_two_models_are_one_table_is_refused(job, folder):
    naming = NAMING % "{{ generate_schema_name_for_env(custom, node) }}"
    lay(folder, SHARED_ALIAS | {"macros/names.sql": naming})
    job("-t", "prod")

    with pytest.raises(ProjectError, match="two resources"):
        job("-t", "dev")


def test_a_variable_that_one_target_needs_and_the_job_removes(job, folder):
    lay(folder, {"models/a.sql": "{% if target.name == 'dev' %}{{ env_var('ME') }}{% endif %} 1"})
    job("-t", "prod", unset=frozenset(["ME"]))

    with pytest.raises(ProjectError, match="ME"):
        job("-t", "dev", unset=frozenset(["ME"]))


def test_the_files_that_dbtignore_hides(dbt, folder):
    lay(folder, BASE | {".dbtignore": "a*", "models/a.md": "", "seeds/all.csv": "id"})
    workspace = Workspace(Settings(dbt=str(dbt)))
    workspace.project(Context(), folder)

    assert workspace.loader("dbt").hidden_files(folder) == ["models/a.sql", "seeds/all.csv"]
