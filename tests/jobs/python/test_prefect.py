"""Prefect's flows, tasks and deployments."""

from textwrap import dedent

import pytest

from pytest_selectors.jobs.schedule import Times

HEAD = """\
from prefect import flow, serve, task; import os, prefect, prefect_dbt, yaml
from prefect_dbt import PrefectDbtRunner, PrefectDbtSettings
from prefect_dbt.cli.commands import DbtCoreOperation, run_dbt_model, trigger_dbt_cli_command
from prefect_shell import ShellOperation, shell_run_command
@task
def build(select):
    PrefectDbtRunner().invoke(["build", "-s", select])
"""
NIGHTLY = HEAD + '@flow(name="Nightly")\ndef nightly(select="a"):\n    build(select)\n'

BODIES = {
    'DbtCoreOperation(commands=["dbt deps", "dbt run"], project_dir="p").run()': [
        "run --project-dir p"
    ],
    'ShellOperation(commands=["cd p", "dbt seed"]).run()': ["seed"],
    'shell_run_command(command="dbt test")': ["test"],
    'trigger_dbt_cli_command.submit("dbt run", extra_command_args=["-s", "a"])': ["run -s a"],
    'run_dbt_model.with_options(name="x")(extra_command_args=["-s", "a"])': ["run -s a"],
    'PrefectDbtRunner(settings=PrefectDbtSettings(project_dir="p")).invoke(["run"])': [
        "run --project-dir p"
    ],
    'build.submit("a", wait_for=[]).result()': ["build -s a"],
    'PrefectDbtRunner().invoke(["run", "--vars", yaml.safe_dump({"day": os.environ["DAY"]})])': [
        'run --vars {"day": "<DAY>"}'
    ],
    'build.map(["a", "b"])': ["build -s a", "build -s b"],
    'DbtCoreOperation.load("nightly").run()': ["unread: 10"],
    'run_dbt_model.map(extra_command_args=[["-s", "a"]])': ["unread: 10"],
    'build(task(lambda: "a").submit())': ["build -s a"],
    'build.with_options(result_storage_key="k")("a")': ["possible: build -s a"],
    'prefect.flow_runs.pause_flow_run(); build("a")': ["possible: build -s a"],
    'build.with_options(cache_key_fn=len)("a")': ["possible: build -s a"],
    'build.with_options(cache_policy=prefect.cache_policies.INPUTS)("a")': ["possible: build -s a"],
    'build.with_options(cache_policy=prefect.cache_policies.NO_CACHE)("a")': ["build -s a"],
    'build.with_options(on_failure=[lambda *_: build("b")])("a")': [
        "build -s a",
        "possible: build -s b",
    ],
    'prefect_dbt.core.PrefectDbtOrchestrator().run_build("a", target="prod")': [
        "build --resource-type model --resource-type seed --resource-type snapshot"
        " --select a --target prod",
        "possible: test --select a --target prod",
    ],
    'prefect.deployments.run_deployment("other/elsewhere")': ["unread: 10"],
}


@pytest.mark.parametrize("body", BODIES)
def test_tasks(files, body):
    files.write("flows.py", f"{HEAD}@flow\ndef nightly():\n    {body}")

    assert files.read("nightly") == BODIES[body]


def test_a_flow_goes_by_either_name_and_with_gives_its_parameters(files):
    files.write("flows.py", NIGHTLY)

    assert files.inventory() == {"flows.py nightly": ["build -s a"]}
    assert files.read("Nightly", {"select": "b"}) == ["build -s b"]


@pytest.mark.parametrize(
    ("code", "label", "calls"),
    [
        ('nightly.serve(name="n", cron="0 2 * * *")', " @ 0 2 * * *", ["a"]),
        (
            'nightly.deploy("n", interval=60, parameters={"select": "b"})',
            " @ every 60 seconds",
            "b",
        ),
        ('nightly.serve(name="n", cron="0 2 * * *", paused=True)', " @ 0 2 * * * (off)", "a"),
        ('if __name__ == "__main__":\n    nightly("c")', "", "c"),
        (
            'serve(nightly.to_deployment("n", cron="@daily"),'
            ' nightly.to_deployment("by hand", parameters={"select": "b"}))',
            " @ @daily",
            "a",
        ),
    ],
)
def test_deployments_in_code(files, code, label, calls):
    files.write("flows.py", NIGHTLY + code)

    assert files.inventory() == {f"flows.py nightly{label}": [f"build -s {one}" for one in calls]}


def test_deployments_in_prefect_yaml(files):
    files.write("flows/jobs.py", NIGHTLY)
    files.write(
        "prefect.yaml",
        """
        deployments:
          - name: hourly
            entrypoint: flows/jobs.py:nightly
            parameters: {select: b}
            schedules: [{cron: "0 * * * *"}]
          - name: stopped
            entrypoint: flows/jobs.py:nightly
            parameters: {select: c}
            schedule: {cron: "0 2 * * *", active: false}
        """,
    )

    assert files.inventory() == {"flows/jobs.py nightly @ 0 * * * *": ["build -s b"]}


def test_a_subflow_is_part_of_its_parent(files):
    files.write("flows.py", NIGHTLY + '@flow\ndef everything():\n    nightly("b")')

    assert files.inventory() == {"flows.py everything": ["build -s b"]}


def test_prefect_1_runs_once_for_each_clock(files):
    code = """
        from prefect import Flow, Parameter, case
        from prefect.schedules import Schedule, clocks
        with Flow("old") as old:
            select = Parameter("select", default="a")
            with case(select, "b"):
                build("only_with_b")
            build(select)
        old.schedule = Schedule(clocks=[
            clocks.CronClock("@daily"),
            clocks.CronClock("@weekly", parameter_defaults={"select": "b"}),
        ])
    """
    files.write("flows.py", HEAD + dedent(code))

    assert files.inventory() == {
        "flows.py old @ @daily, @weekly": ["build -s a", "build -s only_with_b", "build -s b"]
    }


def deployed(files, *entries, file="prefect.yaml"):
    """The job of NIGHTLY, under deployments that are written as the insides of mappings."""
    files.write("flows/jobs.py", NIGHTLY)
    entries = [f"entrypoint: flows/jobs.py:nightly, {entry}" for entry in entries]
    files.write(file, "deployments:\n" + "".join(f"  - {{{entry}}}\n" for entry in entries))
    return files.jobs()["nightly"]


@pytest.mark.parametrize(
    ("file", "entrypoint"),
    [
        ("flows/prefect.yaml", "flows/jobs.py:nightly"),
        ("flows/prefect.yaml", "./jobs.py:nightly"),
        ("deploy/prod.yml", "flows.jobs.nightly"),
        ("prefect.yaml", "flows.jobs:nightly"),
        ("prefect.yaml", "jobs.py:nightly"),
        ("prefect.yaml", "flows/all.py:nightly"),
    ],
)
def test_a_deployment_is_found_wherever_its_file_is(files, file, entrypoint):
    files.write("flows/jobs.py", NIGHTLY)
    files.write("flows/all.py", "from flows.jobs import nightly")
    assert files.inventory() == {"flows/jobs.py nightly": ["build -s a"]}

    entry = f"entrypoint: '{entrypoint}', parameters: {{select: b}}, schedule: {{interval: 60}}"
    files.write(file, f"deployments: [{{{entry}}}]")

    assert files.inventory() == {"flows/jobs.py nightly @ every 60 seconds": ["build -s b"]}


def test_each_schedule_has_its_zone_and_parameters(files):
    hourly = "{cron: '0 * * * *', timezone: Japan, parameters: {select: b}}"
    job = deployed(files, f"schedules: [{hourly}, {{rrule: FREQ=DAILY}}]")

    times = {call.label: call.schedules[0].times for call in job.calls}
    assert times == {
        "dbt build -s b": (Times("0 * * * *", "Japan"),),
        "dbt build -s a": (Times(interval=86400),),
    }


@pytest.mark.parametrize(
    "entry",
    [
        "schedules: [{cron: '@daily', active: '{{ $IS_ON }}'}]",
        "schedules: [{cron: '@daily'}], paused: '{{ prefect.variables.is_paused }}'",
        "schedules: [{cron: '{{ $CRON }}'}]",
        "schedules: '{{ $SCHEDULES }}'",
        "triggers: [{expect: [file.arrived]}]",
    ],
)
def test_a_schedule_that_may_not_fire_has_possible_calls(files, entry):
    job = deployed(files, entry)

    assert job.schedule.condition
    assert [call.status.value for call in job.calls] == ["possible"]


def test_a_template_is_asked_for_by_its_name(files):
    deployed(files, "parameters: {select: 'tag:{{ $TAG }}'}")

    assert files.read("nightly", file="flows/jobs.py") == ["build -s tag:<TAG>"]
    assert files.read("nightly", {"TAG": "b"}, "flows/jobs.py") == ["build -s tag:b"]


def test_a_deployment_sets_the_variables_of_its_process(files):
    job = deployed(files, "work_pool: {job_variables: {env: {DBT_TARGET: prod}, env.A: b}}")

    assert job.calls[0].command.env == {"DBT_TARGET": "prod", "A": "b"}


@pytest.mark.parametrize(("first", "is_on"), [("", True), (", paused: true", False)])
def test_a_trigger_on_another_deployment_has_its_times(files, first, is_on):
    trigger = "expect: [prefect.flow-run.Completed], match_related: {prefect.resource.name: first}"
    job = deployed(
        files,
        f"name: first, schedule: {{interval: 60}}{first}",
        f"name: second, triggers: [{{{trigger}, parameters: {{select: b}}}}]",
    )

    assert job.schedule.is_on is is_on
    if is_on:
        [schedule] = job.calls[1].schedules
        assert (schedule.started_by, schedule.times) == ("first", (Times(interval=60),))


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ('nightly.to_deployment("n", cron="@daily")', "possible"),
        ('nightly.to_deployment("n", cron="@daily").apply()', "sure"),
        ('prefect.deploy(*[nightly.to_deployment("n", cron="@daily")])', "sure"),
        ('if os.getenv("PROD"):\n    nightly.deploy("n", cron="@daily")', "possible"),
        ('nightly.deploy("n", cron="@daily", paused=not os.getenv("PROD"))', "possible"),
        ('nightly.deploy("n", cron="@daily" if os.getenv("PROD") else None)', "possible"),
        ('nightly.deploy("n", cron="@daily" if os.getenv("PROD") else "@weekly")', "sure"),
        ('nightly.deploy("n", cron=["@daily"] if os.getenv("PROD") else [])', "possible"),
        ('nightly.serve(schedules=[prefect.schedules.Cron("@daily", "Japan")])', "sure"),
        ("import datetime\nnightly.serve(interval=datetime.timedelta(hours=1))", "sure"),
        ('nightly.with_options(name="other").serve(cron="@daily")', "sure"),
    ],
)
def test_a_schedule_in_code_counts_once_it_is_sure_to_be_served(files, code, status):
    files.write("flows.py", NIGHTLY + code)

    job = files.jobs()["nightly"]

    assert job.schedule.is_on
    assert [call.status.value for call in job.calls] == [status]


def test_a_schedule_that_is_set_on_a_flow_starts_off(files):
    files.write("flows.py", NIGHTLY + 'nightly.deploy_schedules = [{"cron": "@daily"}]')

    schedule = files.jobs()["nightly"].schedule

    assert (schedule.text, schedule.is_on, schedule.starts_off) == ("@daily", False, True)


@pytest.mark.parametrize(
    ("arguments", "calls"),
    [
        ('"Nightly/export"', ["build -s b"]),
        ('"Nightly/export", parameters={"select": "c"}', ["build -s c"]),
        ('"Nightly/export", idempotency_key="k"', ["possible: build -s b"]),
        ('"another/export"', ["unread: 5"]),
    ],
)
def test_a_flow_has_the_calls_of_a_deployment_that_it_runs(files, arguments, calls):
    deployed(files, "name: export, parameters: {select: b}")
    head = "from prefect import flow\nfrom prefect.deployments import run_deployment\n"
    files.write("parent.py", f"{head}@flow\ndef parent():\n    run_deployment({arguments})")

    assert files.read("parent") == calls


def test_a_flow_that_starts_a_flow_of_dbt_by_an_unknown_deployment_is_listed(files):
    start = 'prefect.deployments.run_deployment("Nightly/" + os.environ["WHICH"])'
    files.write("flows.py", f"{NIGHTLY}@flow\ndef parent():\n    {start}")

    assert files.inventory()["flows.py parent"] == ["unread: 13"]


def test_each_schedule_has_its_own_parameters_though_some_are_read_once(files):
    crons = "{cron: 0 1 * * *}, {cron: 0 2 * * *}, {cron: 0 3 * * *, parameters: {select: c}}"
    deployed(files, f"name: prod, schedules: [{crons}]")

    calls = files.jobs()["nightly"].calls

    assert {call.label: [one.text for one in call.schedules] for call in calls} == {
        "dbt build -s a": ["0 1 * * *", "0 2 * * *"],
        "dbt build -s c": ["0 3 * * *"],
    }


def test_a_deployment_that_only_runs_by_hand_explains_its_own_line(files):
    code = """
        @flow
        def nightly(is_full=False):
            if is_full:
                os.system("dbt run --full-refresh")
            build("a")
        nightly.serve("prod", cron="@daily")
        nightly.serve("full", parameters={"is_full": True})
    """
    files.write("flows.py", HEAD + dedent(code))

    assert files.inventory() == {"flows.py nightly @ @daily": ["build -s a"]}


def test_a_check_on_a_flow_sees_a_deployment_that_only_runs_by_hand(files):
    code = 'nightly.serve("prod", cron="@daily")\nnightly.serve("b", parameters={"select": "b"})'
    files.write("flows.py", NIGHTLY + code)

    assert files.read("nightly") == ["build -s a", "possible: build -s b"]


@pytest.mark.parametrize(("branch", "is_sure"), [("main", True), ("release", False)])
def test_a_deployment_that_clones_another_branch_may_run_other_code(files, branch, is_sure):
    pull = f"pull: [{{prefect.deployments.steps.git_clone: {{branch: {branch}}}}}]"

    job = deployed(files, f"name: prod, schedules: [{{cron: 0 1 * * *}}], {pull}")

    assert [not call.conditions for call in job.calls] == [is_sure]


def test_a_flow_knows_its_deployment_and_calls_its_hooks(files):
    code = """
        @flow
        def nightly():
            build(prefect.runtime.deployment.name)
        @nightly.on_completion
        def afterwards(flow, run, state):
            build("b")
        nightly.serve("prod", cron="@daily")
    """
    files.write("flows.py", HEAD + dedent(code))

    assert files.inventory() == {"flows.py nightly @ @daily": ["build -s prod", "build -s b"]}


def test_a_script_runs_the_flow_that_it_calls(files):
    files.write("flows.py", NIGHTLY + 'if __name__ == "__main__":\n    nightly("c")')
    files.write("crontab", "0 2 * * * python flows.py\n")

    assert files.read() == ["build -s c"]


@pytest.mark.parametrize(
    ("body", "order"),
    [
        ('build("a"); build("b")', "a<b"),
        ('build.submit("a"); build.submit("b")', "a|b"),
        ('build.submit("a"); build("b")', "a|b"),
        ('build.submit("a").result(); build.submit("b")', "a<b"),
        ('build.submit("b", wait_for=[build.submit("a")]); build.submit("c")', "a<b a|c b|c"),
        ('build("b", wait_for=[build.submit("a")]); build.submit("c")', "a<b a<c b<c"),
        ('x = build.map(["a", "b"]); x.wait(); build("c")', "a|b a<c b<c"),
        ('prefect.futures.wait([build.submit("a")]); build("b")', "a<b"),
        ('[x.wait() for x in build.map(["a"])]; build("b")', "a?b"),
        ('x = build.submit("a"); os.getenv("W") and x.wait(); build("b")', "a?b"),
        ('x = build.submit("a"); build.submit("b", wait_for=[x] if os.getenv("W") else [])', "a?b"),
        ('ShellOperation(commands=["dbt run -s a"]).run(); build("b")', "a<b"),
        ('ShellOperation(commands=["dbt run -s a"]).trigger(); build("b")', "a?b"),
    ],
)
def test_order(files, body, order):
    files.write("flows.py", f"{HEAD}@flow\ndef nightly():\n    {body}")

    assert files.order() == order


@pytest.mark.parametrize(
    ("body", "order"),
    [
        ('await later("a"); await later("b")', "a<b"),
        ('await asyncio.gather(later("a"), later("b"))', "a?b"),
    ],
)
def test_order_of_async_tasks(files, body, order):
    later = "import asyncio\n@task\nasync def later(select):\n    build.fn(select)\n"
    files.write("flows.py", f"{HEAD}{later}@flow\nasync def nightly():\n    {body}")

    assert files.order() == order


def test_only_a_broken_file_above_the_flow_makes_it_unread(files):
    files.write("template/prefect.yaml", "deployments: [{entrypoint: {{ name }}:x}")
    assert deployed(files, "schedule: {interval: 60}").schedule.is_on

    files.write("prefect.yaml", "deployments: [{entrypoint: flows/jobs.py:nightly")

    assert "unread" in [call.status.value for call in files.jobs()["nightly"].calls]


def test_an_object_from_a_task_keeps_what_is_known_of_it(files):
    """Its times come from a service, which takes longer to follow than they are worth."""
    code = """
        import requests
        def last_run():
            return [requests.get(f"/runs/{n}").json() for n in range(9)]
        class Plan:
            def __init__(self, select):
                self.since = last_run()
                self.select = select
            def __getitem__(self, key):
                return self.__dict__[key]
            def __setitem__(self, key, value):
                self.__dict__[key] = value
        @task
        def plans():
            return [Plan("a")]
        @flow
        def nightly():
            for plan in plans():
                plan["log"] = ""
                build(plan["select"])
    """
    files.write("flows.py", HEAD + dedent(code))

    assert files.read("nightly") == ["build -s a"]
