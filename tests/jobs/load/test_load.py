"""`inventory.load`, through real pytest runs and with real Dagster."""

import json
import os
import sys

import pytest

from tests import tools

RELATIONSHIP = "relationships_fct_crossings_id__id__ref_dim_vessels_"
ASSETS = """\
import dagster as dg
from dagster_dbt import DbtCliResource, DbtProject, build_dbt_asset_selection, dbt_assets

project = DbtProject(".")
project.prepare_if_dev()
ON = dg.DefaultScheduleStatus.RUNNING


@dbt_assets(manifest=project.manifest_path, project=project, exclude="tag:hourly")
def main(context: dg.AssetExecutionContext, dbt: DbtCliResource):
    yield from dbt.cli(["build"], context=context).stream()


@dbt_assets(manifest=project.manifest_path, project=project, select="tag:hourly")
def boards(context: dg.AssetExecutionContext, dbt: DbtCliResource):
    yield from dbt.cli(["run", "--exclude", "live_board"], context=context).stream()


def job(name, select, has_checks=True):
    selection = build_dbt_asset_selection([main], select)
    return dg.define_asset_job(name, selection if has_checks else selection.without_checks())


def definitions(**parts):
    resources = {"dbt": DbtCliResource(project)}
    return dg.Definitions(assets=[main, boards], resources=resources, **parts)
"""
JOBS = """\
from assets import *

vessels = job("vessels", "dim_vessels")
bare = job("bare", "+dim_vessels", has_checks=False)
hourly = dg.define_asset_job("hourly", [boards])


@dg.schedule(job=bare, cron_schedule="@weekly", default_status=ON)
def sometimes(context):
    if context.scheduled_execution_time.day < 8:
        yield dg.RunRequest()


defs = definitions(
    jobs=[vessels, bare, hourly],
    schedules=[
        dg.ScheduleDefinition(job=vessels, cron_schedule="0 2 * * *", default_status=ON),
        dg.ScheduleDefinition(job=hourly, cron_schedule="0 * * * *"),
        sometimes,
    ],
)
"""
FUNCTIONS = """\
import json, subprocess
import dagster as dg
from dagster_dbt import DbtCliResource, DbtProject, dbt_assets

project = DbtProject(".")


class Options(dg.Config):
    full_refresh: bool = False


def arguments(config, day):
    words = ["build", "--vars", json.dumps({"day": day})]
    return words + ["--full-refresh"] if config.full_refresh else words


def factory(verb):
    @dbt_assets(manifest=project.manifest_path, name="by_factory", select="berths fct_fares")
    def assets(context, dbt: DbtCliResource):
        yield from dbt.cli([verb], context=context).stream()

    return assets


@dbt_assets(manifest=project.manifest_path, select="tag:hourly")
def either_way(context, dbt: DbtCliResource, config: Options):
    yield from dbt.cli(arguments(config, context.partition_key), context=context).stream()


@dbt_assets(manifest=project.manifest_path, select="fct_tolls fct_levies")
def no_context(context, dbt: DbtCliResource):
    yield from dbt.cli(["run", "--select", "stg_tickets"]).stream()


@dbt_assets(manifest=project.manifest_path, select="fct_refunds")
def handed_on(context, dbt: DbtCliResource):
    import company_library

    yield from company_library.go(dbt, context)


@dg.op
def snapshots(dbt: DbtCliResource):
    dbt.cli(["snapshot"]).wait()


@dg.op
def in_no_job(dbt: DbtCliResource):
    dbt.cli(["run"]).wait()


@dg.op
def by_subprocess():
    subprocess.run(["dbt", "seed"])


@dg.op
def starts_another():
    plain_op.execute_in_process()


@dg.job
def plain_op():
    snapshots()
    by_subprocess()


@dg.job
def starter():
    snapshots()
    starts_another()


assets = [factory("seed"), either_way, no_context, handed_on]
defs = dg.Definitions(
    assets=assets,
    jobs=[plain_op, starter, *(dg.define_asset_job(f"{one.op.name}_job", [one]) for one in assets)],
    resources={"dbt": DbtCliResource(project)},
)
"""
STARTED_OTHERWISE = """\
import dagster as dg
from dagster_dbt import DagsterDbtTranslator, DbtCliResource, DbtProject, dbt_assets

project = DbtProject(".")
days = dg.DailyPartitionsDefinition("2024-01-01")


class Options(dg.Config):
    skip: str


class Eager(DagsterDbtTranslator):
    def get_automation_condition(self, dbt_resource_props):
        return dg.AutomationCondition.eager()


@dbt_assets(manifest=project.manifest_path, select="tag:hourly", partitions_def=days)
def boards(context, dbt: DbtCliResource, config: Options):
    yield from dbt.cli(["run", "--exclude", config.skip], context=context).stream()


@dbt_assets(manifest=project.manifest_path, select="fct_tolls")
def tolls(context, dbt: DbtCliResource):
    yield from dbt.cli(["run"], context=context).stream()


@dbt_assets(manifest=project.manifest_path, select="berths", dagster_dbt_translator=Eager())
def seeds(context, dbt: DbtCliResource):
    yield from dbt.cli(["seed"], context=context).stream()


daily = dg.define_asset_job("daily", [boards], partitions_def=days)
paused = dg.define_asset_job("paused", [tolls])
on = dg.DefaultScheduleStatus.RUNNING
defs = dg.Definitions(
    assets=[boards, tolls, seeds],
    schedules=[
        dg.build_schedule_from_partitioned_job(daily, default_status=on),
        dg.ScheduleDefinition(job=paused, cron_schedule="@daily"),
    ],
    sensors=[
        dg.AutomationConditionSensorDefinition(
            "eager", target="*", default_status=dg.DefaultSensorStatus.RUNNING
        )
    ],
    resources={"dbt": DbtCliResource(project, target="dev")},
)
"""
COMPONENT = """\
type: dagster_dbt.DbtProjectComponent
attributes:
  project: ../../..
  select: dim_vessels berths
  cli_args: [run, {--vars: {day: "{{ partition_key }}"}}]
"""
COMPONENT_JOBS = """\
import pathlib
import dagster as dg
import pack.defs

loaded = dg.load_defs(pack.defs, project_root=pathlib.Path.cwd())
defs = dg.Definitions.merge(loaded, dg.Definitions(jobs=[dg.define_asset_job("all")]))
"""
RUN_FOR_REAL = """\
import json, pathlib, sys
from jobs import defs

ran = {}
for name in sys.argv[1:]:
    defs.resolve_job_def(name).execute_in_process(raise_on_error=False)
    [file] = pathlib.Path("target").glob("*/run_results.json")
    ran[name] = [result["unique_id"] for result in json.loads(file.read_text())["results"]]
    file.unlink()
print(json.dumps(ran))
"""


@pytest.fixture
def dagster(ferry):
    ferry.configure(selectors_python=tools.orchestrator("dagster"))
    ferry.write("assets.py", ASSETS)
    ferry.write("jobs.py", JOBS)
    return ferry


def listed(repo, target="jobs:defs", **env):
    finished = repo.cli("jobs", "--load", target, "--output", "json", **env)
    assert finished.out, finished.text
    return {job["name"]: job for job in json.loads(finished.out)["jobs"]}


def test_a_job_has_the_nodes_and_tests_that_dagster_really_runs(dagster):
    python = tools.orchestrator("dagster")
    env = {"PATH": os.pathsep.join([os.path.dirname(python), os.environ["PATH"]])}
    env["DAGSTER_DISABLE_TELEMETRY"] = "1"
    dagster.run(tools.dbt(), "parse").exits(0)
    ran = dagster.run(python, "-c", RUN_FOR_REAL, "vessels", "hourly", **env)
    checks = []
    for name, ids in json.loads(ran.out.splitlines()[-1]).items():
        tests = [id.split(".")[2] for id in ids if id.startswith("test.")]
        others = [id.split(".")[2] for id in ids if not id.startswith("test.")]
        expect = {"exactly": others, "tests": tests or "none"}
        checks.append({"name": name, "job": {"name": name}, "expect": expect})
    assert RELATIONSHIP in checks[0]["expect"]["tests"]
    assert checks[1]["expect"]["exactly"] == ["wait_times"]

    spec = {"inventory": {"load": ["jobs:defs"]}, "checks": checks}
    dagster.spec(json.dumps(spec)).passes("2 passed")


def test_the_guard_names_the_definition_that_changed_a_jobs_command(dagster):
    dagster.spec("guard: true\ninventory: {load: [jobs:defs]}", "--selectors-update").passes()
    dagster.git("init")
    dagster.git("add", "--all")
    dagster.git("commit", "-m", "first")
    dagster.edit("jobs.py", '"dim_vessels")', '"+dim_vessels")')
    dagster.edit("jobs.py", "from assets", "import dagster\nfrom assets")

    dagster.pytest().fails("This change edits `jobs.py:1`. That Dagster code picks")


def test_schedules_are_on_off_or_conditional(dagster):
    jobs = listed(dagster)

    assert jobs.keys() == {"vessels", "bare", "hourly"}  # and the sites are no longer unread
    assert jobs["vessels"]["schedule"] == "0 2 * * *"
    assert [(call["status"], call["nodes"]) for call in jobs["vessels"]["calls"]] == [("sure", 3)]
    assert (jobs["hourly"]["schedule"], jobs["hourly"]["paused_schedule"]) == (None, "0 * * * *")
    assert [(call["status"], call["nodes"]) for call in jobs["bare"]["calls"]] == [("possible", 3)]


def test_jobs_are_of_todays_graph_and_dbt_never_runs(dagster, tmp_path):
    dagster.run(tools.dbt(), "parse").exits(0)
    stale = dagster.read("target/manifest.json")
    dagster.write("models/added.sql", "select * from {{ ref('dim_vessels') }}")
    dagster.edit("jobs.py", '"dim_vessels"', '"dim_vessels+1"')
    (tmp_path / "dbt").write_text(f"#!/bin/sh\ntouch {tmp_path / 'ran'}\n")
    (tmp_path / "dbt").chmod(0o755)
    dagster.edit("assets.py", "ON = ", 'DbtCliResource(project).cli(["parse"]).wait()\nON = ')
    checks = """\
        inventory: {load: [jobs:defs]}
        checks:
          - {name: new, job: {name: vessels}, expect: {includes: [added]}}
          - {name: stopped, jobs: scheduled, expect: {covers: wait_times}}
        """
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"

    finished = dagster.spec(checks, PATH=path, DAGSTER_IS_DEV_CLI="1")

    finished.fails("1 failed, 1 passed", "- wait_times")
    assert dagster.read("target/manifest.json") == stale
    assert not (tmp_path / "ran").exists()


def test_a_loaded_files_own_commands_are_not_unread_calls_too(tiny):
    tiny.write(
        "plans.py",
        """\
        import subprocess

        jobs = [{"name": "daily", "command": "dbt run -s tag:daily"}]

        if __name__ == "__main__":
            subprocess.run(["dbt", "seed"])
        """,
    )

    tiny.cli("jobs").fails("1 unread")
    tiny.cli("jobs", "--load", "plans:jobs").passes("dbt seed", "2 calls, 0 unread")


def test_an_import_error_is_one_message(tiny):
    tiny.write("plans.py", "import os\nimport not_installed\n")
    checks = """\
        inventory: {load: [plans:jobs]}
        checks:
          - {name: a, job: {name: a}, expect: {count: 1}}
          - {name: b, jobs: scheduled, expect: {count: 1}}
        """

    finished = tiny.spec(checks, "-rN")

    finished.fails("2 failed", "No module named 'not_installed'", "plans.py:2", sys.executable)
    assert finished.text.count("selectors_python names another") == 1


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import time\ntime.sleep(600)", "plans:jobs was not loaded"),
        ("import subprocess\nsubprocess.run(['dbt', 'run'])", "it runs dbt as it is imported"),
        ("import os\ntry: os.system('dbt build')\nexcept Exception: pass", "it runs dbt as it is"),
        ("import os\nos._exit(3)", "Python ended with status 3"),
        ("other = 1", "plans has no jobs"),
        ("jobs = {}", "it gives a dict"),
        ("jobs = [{'select': 'base'}]", "needs a `name`"),
        ("jobs = [{'name': 'a', 'select': 'base'}] * 2", "two jobs named a"),
    ],
)
def test_code_that_gives_no_jobs_is_refused(tiny, code, message):
    tiny.pytest().passes()  # so that the parse is not under the time limit
    tiny.write("plans.py", code)
    tiny.configure(**({"selectors_timeout": 3} if "sleep" in code else {}))

    tiny.cli("jobs", "--load", "plans:jobs").exits(2, message)


def test_the_verb_and_flags_come_from_the_function_of_the_assets(dagster):
    dagster.write("jobs.py", FUNCTIONS)

    jobs = listed(dagster)

    calls = {}
    for name, job in jobs.items():
        calls[name] = sorted((call["status"], call["nodes"]) for call in job["calls"])
    assert ("unread", None) in calls.pop("starter")
    assert calls == {
        "by_factory_job": [("sure", 1)],
        "either_way_job": [("sure", 2)],
        "no_context_job": [("sure", 1)],
        "handed_on_job": [("unread", None)],
        "plain_op": [("sure", 1), ("sure", 1)],
        "__main__": [("unread", None)],  # the op that is in no job
    }


def test_the_inventory_gives_values_and_vouches_for_a_stopped_schedule(dagster):
    dagster.write("jobs.py", STARTED_OTHERWISE)
    checks = """\
        inventory:
          load: [jobs:defs]
          with: {config.skip: live_board}
          scheduled: [{job: {name: paused}}]
        checks:
          - {name: sure, jobs: scheduled, expect: {includes: [wait_times, fct_tolls]}}
          - {name: at_most, jobs: scheduled, expect: {within: wait_times fct_tolls berths}}
          - {name: automated, jobs: scheduled, expect: {includes: [berths]}}
        """

    dagster.spec(checks).fails("1 failed, 2 passed", "an automation condition holds")


def test_a_component_runs_its_cli_args(dagster):
    dagster.write("dg.toml", 'directory_type = "project"\n[project]\nroot_module = "pack"\n')
    dagster.write("pack/__init__.py", "")
    dagster.write("pack/defs/__init__.py", "")
    dagster.write("pack/defs/dbt/defs.yaml", COMPONENT)
    dagster.write("jobs.py", COMPONENT_JOBS)
    checks = """\
        inventory: {load: [jobs:defs]}
        checks:
          - {name: a, job: {name: all}, expect: {exactly: [dim_vessels], tests: none}}
        """

    dagster.spec(checks).passes("1 passed")
