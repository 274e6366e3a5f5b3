"""What real Dagster definitions start, when, in what order and with which config."""

import pytest

from pytest_selectors.jobs import order
from pytest_selectors.jobs.load.dagster_calls import DagsterCalls
from pytest_selectors.jobs.load.importing import Importer
from pytest_selectors.jobs.load.loaded import load_jobs
from pytest_selectors.jobs.schedule import Times
from pytest_selectors.model.context import Context
from pytest_selectors.model.selection import Text
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.support.settings import Settings
from tests import tools

pytestmark = pytest.mark.slow

DEFINITIONS = """\
import functools
import os
import subprocess

import dagster as dg
from dagster_dbt import DbtCliResource, DbtProject, dbt_assets

project = DbtProject(".")
ON = dg.DefaultScheduleStatus.RUNNING
WATCHING = dg.DefaultSensorStatus.RUNNING


class Options(dg.Config):
    wipe: bool = False


@dbt_assets(manifest=project.manifest_path)
def models(context: dg.AssetExecutionContext, dbt: DbtCliResource, config: Options):
    words = ["build"]
    if config.wipe:
        words.append("--full-refresh")
    yield from dbt.cli(words, context=context).stream()


@dg.asset(deps=["base"])
def export():
    subprocess.run(["dbt", "run", "-s", "exported"], check=True)


def of_base(name, **options):
    return dg.define_asset_job(name, ["base"], **options)


def wiping(value=True):
    return dg.RunConfig(ops={"models": Options(wipe=value)})


@dg.op
def plain(dbt: DbtCliResource):
    dbt.cli(["run", "-s", "plain"]).wait()


@dg.op(out=dg.Out(is_required=False))
def new_files():
    if os.listdir("/in"):
        yield dg.Output(True)


@dg.op(ins={"start": dg.In(dg.Nothing)})
def later(dbt: DbtCliResource):
    dbt.cli(["run", "-s", "later"]).wait()


@dg.failure_hook(required_resource_keys={"dbt"})
def repair(context):
    context.resources.dbt.cli(["run", "-s", "repair"]).wait()


class Warehouse(dg.ConfigurableResource):
    tag: str

    def refresh(self):
        subprocess.run(["dbt", "run", "-s", f"tag:{self.tag}"], check=True)


@dg.op
def through_resource(warehouse: Warehouse):
    warehouse.refresh()


def unless_holiday(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        if not os.path.exists("/holiday"):
            return function(*arguments, **keywords)

    return wrapper


@dg.op
@unless_holiday
def wrapped(dbt: DbtCliResource):
    dbt.cli(["run", "-s", "wrapped"]).wait()


@dg.graph
def inner():
    return plain()


def job(name, body, **options):
    return dg.job(name=name, **options)(lambda: body() and None)


night, weekly, decorated, computed, guarded, follower, orphan, by_hand, polled = map(
    of_base, "night weekly decorated computed guarded follower orphan by_hand polled".split()
)


@dg.schedule(job=decorated, cron_schedule="0 4 * * *", default_status=ON)
def literal_config():
    config = dg.RunConfig(ops={"models": Options(wipe=True)})
    return dg.RunRequest(run_config=config)


@dg.schedule(job=computed, cron_schedule="0 5 * * *", default_status=ON)
def computed_config(context):
    wipe = context.scheduled_execution_time.day == 1
    return {"ops": {"models": {"config": {"wipe": wipe}}}}


@dg.schedule(job=guarded, cron_schedule="@daily", default_status=ON, should_execute=lambda _: False)
def with_a_guard():
    return dg.RunRequest()


def after(first, second):
    @dg.run_status_sensor(
        name=f"after_{first.name}",
        run_status=dg.DagsterRunStatus.SUCCESS,
        monitored_jobs=[first],
        request_job=second,
        default_status=WATCHING,
    )
    def sensor():
        return dg.RunRequest()

    return sensor


@dg.sensor(job=polled, default_status=WATCHING)
def poll():
    yield dg.RunRequest()


@dg.asset_sensor(asset_key=dg.AssetKey("mart"), job=of_base("on_mart"), default_status=WATCHING)
def mart_built(context, event):
    yield dg.RunRequest(run_config=WIPING)


@dg.sensor(asset_selection=["export"], default_status=WATCHING)
def without_a_job():
    return [dg.RunRequest(run_key=key) for key in os.listdir("/in")]


@dg.daily_partitioned_config(start_date="2024-01-01")
def by_day(start, end):
    return {"resources": {"dbt": {"config": {"project_dir": ".", "target": "prod"}}}}


@dg.schedule(job=of_base("by_helper"), cron_schedule="@daily", default_status=ON)
def config_from_a_helper():
    return dg.RunRequest(run_config=wiping())


WIPING = wiping()
marts = dg.define_asset_job("marts", ["mart"])
partitioned = job("partitioned", plain, config=by_day)
on_prod = {"resources": {"dbt": {"config": {"project_dir": ".", "target": "prod"}}}}
defs = dg.Definitions(
    assets=[models, export],
    jobs=[
        by_hand,
        dg.define_asset_job("whole", [models]),
        dg.define_asset_job("mixed", ["base", "export"]),
        of_base("own_config", config=wiping()),
        job("on_prod", plain, config=on_prod),
        job("gated", lambda: later(new_files())),
        job("hooked", plain, hooks={repair}),
        job("custom", through_resource),
        job("behind_decorator", wrapped),
        job("nested", lambda: later(inner())),
    ],
    schedules=[
        dg.ScheduleDefinition(job=night, cron_schedule="0 2 * * *", execution_timezone="Japan"),
        dg.ScheduleDefinition(job=weekly, name="a", cron_schedule="@daily", default_status=ON),
        dg.ScheduleDefinition(
            job=weekly, name="b", cron_schedule="@weekly", default_status=ON, run_config=wiping()
        ),
        literal_config,
        computed_config,
        with_a_guard,
        config_from_a_helper,
        dg.ScheduleDefinition(job=marts, cron_schedule="0 6 * * *", default_status=ON),
        dg.ScheduleDefinition(name="bare", target=["described"], cron_schedule="@daily"),
        dg.build_schedule_from_partitioned_job(partitioned, hour_of_day=7, default_status=ON),
    ],
    sensors=[after(night, follower), after(by_hand, orphan), poll, mart_built, without_a_job],
    resources={"dbt": DbtCliResource(project), "warehouse": Warehouse(tag="custom")},
)
"""


@pytest.fixture(scope="module")
def jobs(reusable):
    """The loaded jobs by name, under whether schedules are taken to be on."""
    repo = reusable("tiny")
    repo.write("jobs.py", DEFINITIONS)
    settings = Settings(dbt=tools.dbt(), python=tools.orchestrator("dagster"))
    project = Workspace(settings).project(Context(), repo.folder)

    def load(schedules_on=False):
        target = Text("jobs:defs", None)
        loaded = load_jobs(target, repo.folder, settings, project, {}, {}, schedules_on)
        return {job.name: job for job in loaded.jobs}

    found = {False: load(), True: load(schedules_on=True)}
    with pytest.MonkeyPatch.context() as patch:  # the cache alone gives them from now on
        patch.delattr(Importer, "_run")
        patch.delattr(DagsterCalls, "of_ops")
        assert load() == found[False]
    return found


def calls(job):
    return [f"{call.status.value}: {call.label}" for call in job.calls]


BASE = "sure: dbt build --select base"
WIPE = "sure: dbt build --full-refresh --select base"
PERHAPS = "possible: dbt build --select base"
PLAIN = "sure: dbt run -s plain"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("whole", ["sure: dbt build"]),
        ("by_hand", [BASE]),
        ("mixed", [BASE, "sure: dbt run -s exported"]),
        ("own_config", [WIPE]),
        ("weekly", [BASE, WIPE]),
        ("decorated", [WIPE]),
        ("computed", ["possible: dbt build --full-refresh --select base", PERHAPS]),
        ("guarded", [PERHAPS]),
        ("polled", [PERHAPS]),
        ("follower", [BASE]),
        ("on_prod", [f"{PLAIN} --target prod"]),
        ("partitioned", [f"{PLAIN} --target prod"]),
        ("on_mart", [WIPE]),
        ("without_a_job", ["possible: dbt run -s exported"]),
        ("__anonymous_asset_job_bare", ["sure: dbt build --select described"]),
        (
            "by_helper",
            [
                "possible: dbt build --full-refresh --target <dbt.target> --select base",
                "possible: dbt build --target <dbt.target> --select base",
            ],
        ),
        ("gated", ["possible: dbt run -s later"]),
        ("hooked", [PLAIN, "possible: dbt run -s repair"]),
        ("custom", ["sure: dbt run -s tag:custom"]),
        ("behind_decorator", ["possible: dbt run -s wrapped"]),
    ],
)
def test_each_job_has_its_own_commands(jobs, name, expected):
    assert sorted(calls(jobs[True][name])) == sorted(expected)


def test_a_stopped_schedule_starts_off_and_has_its_times(jobs):
    off, on = jobs[False]["night"].schedule, jobs[True]["night"].schedule

    assert (off.is_on, off.starts_off, on.is_on) == (False, True, True)
    assert on.times == (Times("0 2 * * *", "Japan"),)


def test_each_schedule_runs_the_call_of_its_own_config(jobs):
    schedules = {call.label: call.schedules for call in jobs[False]["weekly"].calls}

    assert [one.text for one in schedules["dbt build --full-refresh --select base"]] == ["@weekly"]
    assert len(jobs[False]["weekly"].schedule.times) == 2


def test_a_job_that_follows_another_has_its_times_or_none(jobs):
    follower = jobs[True]["follower"].schedule

    assert (follower.started_by, follower.times) == ("night", (Times("0 2 * * *", "Japan"),))
    assert not jobs[False]["follower"].schedule.is_on
    assert jobs[False]["on_mart"].schedule.times == (Times("0 6 * * *", "UTC"),)
    assert jobs[True]["orphan"].schedule is None
    assert jobs[True]["polled"].schedule.times == ()


@pytest.mark.parametrize("name", ["mixed", "nested"])
def test_an_op_comes_after_those_that_it_waits_for(jobs, name):
    first, second = jobs[False][name].calls

    assert order.between(first.position, second.position) is order.Order.BEFORE
