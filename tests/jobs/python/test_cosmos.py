"""What Cosmos's groups and operators run, held to real Cosmos and to written answers."""

import pytest

from pytest_selectors.errors import Refusal, SelectorsError
from pytest_selectors.jobs.python.cosmos.manifest_mode import ManifestMode
from tests import tools
from tests.jobs.python.cosmos_cases import Made, group, member
from tests.jobs.python.cosmos_compare import (
    ask_cosmos,
    cosmos_calls,
    draw,
    parsed,
    planned,
    verdict,
)

pytestmark = pytest.mark.slow

RELATIONSHIP = "relationships_fct_crossings_id__id__ref_dim_vessels_"
UNLIKE_DBT = [
    ({"select": ["tag:nightly tag:finance"]}, "does not split an item at spaces"),
    ({"select": ["ferry.marts"]}, "It matches nothing, where dbt takes dim_vessels"),
    ({"select": ["tag:night*"]}, "knows no wildcards"),
    ({"select": ["fqn:fct_fares"]}, "needs a node's whole fqn"),
    ({"select": ["path:models/mart+"]}, "every file whose path contains this text"),
    ({"select": ["fuel+"]}, "leaves out fuel_burn"),
    ({"select": ["source:port+"]}, "needs SOURCE.TABLE"),
    ({"select": ["file:fuel.sql"]}, "Invalid select filter"),
    ({"select": ["tag:hourly"], "exclude": ["stg_sailings+"]}, "only through the selected nodes"),
    ({"select": ["tag:hourly"], "exclude": ["tag:hourly"]}, "in both `select` and `exclude`"),
    ({"select": "tag:hourly"}, "letter by letter"),
    ({"selector": "vessels"}, "needs a node's whole fqn"),
    ({"selector": "inherit_children"}, "a selector that another refers to"),
    ({"selector": "nightly", "load_method": member("LoadMode.CUSTOM")}, "its own parser"),
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return parsed(tools.copy_project("ferry", tmp_path_factory.mktemp("cosmos").resolve()))


@pytest.fixture(scope="module")
def answered(project, tmp_path_factory):
    """Random groups and some operators, each with its project and real Cosmos's tasks."""
    tools.orchestrator("airflow")
    home = tmp_path_factory.mktemp("drawn").resolve()
    cases = draw("sink", home, "ci", count=80, listed=1)
    profile = group(project.folder).keywords["profile_config"]
    for action in ("Build", "Run", "Test", "Seed", "Snapshot"):
        for selection in ({"select": "tag:nightly+", "exclude": "fuel"}, {"selector": "finance"}):
            given = {"task_id": "a", "project_dir": str(project.folder), "profile_config": profile}
            cases.append((project, Made(f"Dbt{action}LocalOperator", (), given | selection)))
    answers = ask_cosmos([made for _, made in cases], home)
    return [(*case, answer) for case, answer in zip(cases, answers, strict=True)]


def names(project, made):
    return {project.graph.name(id) for id in planned(project, made)}


def test_nothing_that_is_accepted_differs_from_real_cosmos(answered):
    verdicts = [verdict(*case) for case in answered]

    assert set(verdicts) == {"same", "refused"}
    assert verdicts.count("same") >= 40
    assert verdicts[-11:] == ["same"] * 11  # DBT_LS mode and the operators


def test_taking_cosmos_for_dbt_is_noticed(answered, monkeypatch):
    monkeypatch.setattr(ManifestMode, "select", lambda mode, query: mode._project.select(query))

    assert any(verdict(*case).startswith("only ours") for case in answered)


@pytest.mark.parametrize(("render", "reason"), UNLIKE_DBT)
def test_a_form_that_differs_is_refused_with_what_cosmos_does(project, render, reason):
    with pytest.raises(Refusal) as refusal:
        planned(project, group(project.folder, **render))

    assert reason in refusal.value.message


def test_dbt_ls_mode_takes_what_manifest_mode_refuses(project):
    made = group(project.folder, select=["tag:hour*"], load_method=member("LoadMode.DBT_LS"))

    assert names(project, made) == {"live_board", "wait_times"}


@pytest.mark.parametrize(
    ("behavior", "tests"),
    [
        ("AFTER_EACH", {"unique_dim_vessels_id", RELATIONSHIP}),
        ("AFTER_ALL", {"unique_dim_vessels_id", RELATIONSHIP}),
        ("BUILD", {"unique_dim_vessels_id", RELATIONSHIP}),
        ("NONE", set()),
    ],
)
def test_test_behavior_decides_the_tests(project, behavior, tests):
    chosen = member(f"TestBehavior.{behavior}")
    made = group(project.folder, select=["dim_vessels"], test_behavior=chosen)

    assert names(project, made) == {"dim_vessels", *tests}


def test_a_selected_test_gets_no_task_of_its_own(project):
    assert names(project, group(project.folder, select=["tag:recon"])) == set()


@pytest.mark.parametrize(
    ("render", "cause"),
    [
        ({"select": ["{{ params.pick }}"]}, "fills in no template"),
        ({"test_behavior": "build"}, "`test_behavior` could not be evaluated"),
        ({"node_converters": {"model": Made("other.converter")}}, "decide what each task runs"),
        ({"load_method": member("LoadMode.DBT_LS_FILE")}, "runs a stored list"),
        ({"next_years_setting": True}, "not known what `next_years_setting`"),
        ({"operator_args": {"dbt_cmd_flags": ["--select", "a"]}}, "selection of every task"),
    ],
)
def test_a_setting_that_is_not_followed_is_unread(project, render, cause):
    [call] = cosmos_calls(group(project.folder, **render))

    assert call.command is None
    assert cause in call.cause


def test_a_value_that_is_only_known_at_run_time_is_asked_for(project):
    with pytest.raises(SelectorsError, match="TAG"):
        planned(project, group(project.folder, select=[Made("os.getenv", ("TAG",))]))
