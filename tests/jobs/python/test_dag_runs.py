"""When a DAG and its tasks run: schedules, skips, order, XCom, and DAGs that start each other."""

from textwrap import dedent

import pytest

from pytest_selectors.jobs.conditions import in_words
from pytest_selectors.jobs.discover import find_jobs
from pytest_selectors.jobs.order import Order, between
from pytest_selectors.jobs.schedule import Times
from tests.jobs.python.test_airflow import HEAD, write_dag

MORE = """\
import os, other, pendulum
from datetime import datetime, timedelta
from airflow.exceptions import AirflowSkipException
from airflow.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sensors.filesystem import FileSensor
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
"""


def write(files, body, settings='schedule="@daily"', name="d"):
    write_dag(files, body, settings)
    text = (files.root / "dags/d.py").read_text().replace('DAG("d"', f'DAG("{name}"')
    (files.root / "dags/d.py").unlink()
    files.write(f"dags/{name}.py", MORE + text)


def jobs(files, **more):
    return {job.name: job for job in find_jobs(files.root, **more)}


@pytest.mark.parametrize(
    ("settings", "times"),
    [
        ('schedule="@hourly"', Times("0 * * * *")),
        ("schedule=timedelta(hours=2)", Times(interval=7200)),
        (
            'schedule="0 2 * * *", start_date=pendulum.datetime(2020, 1, 1, tz="Asia/Tokyo")',
            Times("0 2 * * *", "Asia/Tokyo"),
        ),
        ('schedule=CronTriggerTimetable("0 1 * * 3", timezone="UTC")', Times("0 1 * * 3", "UTC")),
    ],
)
def test_a_schedule_has_its_times(files, settings, times):
    write(files, 'bash("dbt run")', settings)

    assert jobs(files)["d"].schedule.times == (times,)


@pytest.mark.parametrize(
    ("settings", "listed"),
    [
        ('schedule="0 0 30 2 *"', {"dags/d.py d": ["run"]}),
        (
            'schedule="@daily", end_date=datetime(2020, 1, 1)',
            {"dags/d.py d @ @daily (off)": ["run"]},
        ),
        (
            'schedule="@daily" if os.getenv("ON") else None',
            {"dags/d.py d @ @daily": ["possible: run"]},
        ),
        ('schedule="@daily", max_active_runs=0', {"dags/d.py d": ["run"]}),
        ('schedule="@daily", auto_register=False', {"dags/d.py d @ @daily (off)": ["idle: run"]}),
    ],
)
def test_a_schedule_that_may_never_fire(files, settings, listed):
    write(files, 'bash("dbt run")', settings)

    assert files.inventory() == listed


@pytest.mark.parametrize(
    ("pattern", "read"), [("d\\.py", "idle: run"), ("*.py", "idle: run"), ("x/", "run")]
)
def test_airflowignore(files, pattern, read):
    files.write("dags/.airflowignore", pattern)
    write(files, 'bash("dbt run")')

    assert files.read("d") == [read]


def test_a_paused_dag_counts_once_schedules_are_taken_as_on(files):
    write(files, 'bash("dbt run")', 'schedule="@daily", is_paused_upon_creation=True')

    assert not jobs(files)["d"].schedule.is_on
    assert jobs(files, schedules_on=True)["d"].schedule.is_on


BODIES = {
    """
    def gate(task):
        FileSensor(task_id="w", soft_fail=True) >> task
    def build():
        gate(bash("dbt run"))
    build()
    """: ["possible: run"],
    """
    def push(ti):
        ti.xcom_push("pick", "b")
    @task
    def choose(ti):
        ti.xcom_push("pick", "a")
        push(ti)
    choose() >> bash("dbt run -s {{ ti.xcom_pull('choose', key='pick') }}")
    """: ["run -s b"],
    """
    def push_late(ti):
        os.nice(1), os.nice(1), os.nice(1), os.nice(1), os.nice(1), os.nice(1), os.nice(1)
        os.nice(1), os.nice(1), os.nice(1), os.nice(1), os.nice(1), os.nice(1), os.nice(1)
        os.nice(1), os.nice(1), os.nice(1), os.nice(1), os.nice(1), os.nice(1), os.nice(1)
        ti.xcom_push("pick", "b")
        return 1
    @task
    def choose(ti):
        ti.xcom_push("pick", "a")
        return push_late(ti)
    choose() >> bash("dbt run -s {{ ti.xcom_pull('choose', key='pick') }}")
    """: ["run -s b"],
    """
    @task.virtualenv(env_vars={"PICK": "a"})
    def build():
        os.system("dbt run -s $PICK")
    build()
    """: ["run -s a"],
    'FileSensor(task_id="w", soft_fail=True) >> bash("dbt run")': ["possible: run"],
    'FileSensor(task_id="w", soft_fail=False) >> bash("dbt run")': ["run"],
    'bash("test -f x || exit 99", "t") >> bash("dbt run")': ["possible: run"],
    'other.wire(FileSensor(task_id="w", soft_fail=True), bash("dbt run"))': ["possible: run"],
    'bash("ls", "t") >> bash("dbt run", trigger_rule=os.getenv("RULE"))': ["possible: run"],
    'bash("ls", on_failure_callback=lambda _: os.system("dbt seed"))': ["possible: seed"],
    'bash("ls", on_success_callback=[lambda _: os.system("dbt seed")])': ["seed"],
    """bash("dbt run {{ '-f' if logical_date.day == 1 }}")""": [
        "possible: run -f",
        "possible: run",
    ],
    """bash("{% set s = 'a' %}{% for m in [1] %}{% set s = m %}{% endfor %}dbt ls -s {{s}}")""": [
        "ls -s a"
    ],
    """
    pick = BranchPythonOperator(task_id="p", python_callable=lambda ds: "a" if ds > "2" else "b")
    pick >> [bash("dbt run", "a"), bash("dbt run", "b")]
    """: ["run"],
    """
    @task
    def choose(ti):
        ti.xcom_push("flags", "-s a")
    line = "dbt %s {{ ti.xcom_pull(task_ids='choose', key='flags') }}"
    choose() >> bash(line % "run")
    bash(line % "test", "too_early")
    """: ["run -s a", "test <xcom.choose.flags>"],
    """
    @task
    def change():
        os.environ["PICK"] = "a"
    change() >> bash("dbt run -s $PICK")
    """: ["run -s <PICK>"],
    """
    @task_group
    def group(tag):
        bash("dbt run -s $TAG", env={"TAG": tag})
    group.expand(tag=["a", "b"])
    """: ["run -s a", "run -s b"],
    """
    TAGS = ["a"]
    @task
    def choose():
        return " ".join(TAGS)
    @task
    def build(ti):
        TAGS.append("b")
        os.system(f"dbt run -s {ti.xcom_pull('choose')} --exclude {TAGS[-1]}")
    choose() >> build()
    """: ["run -s a --exclude b"],
    """
    @task
    def choose():
        return ["a"]
    @task
    def build(verb, tags):
        tags.append(verb)
        os.system(f"dbt {verb} -s {' '.join(tags)}")
    tags = choose()
    build("run", tags) >> build.override(task_id="again")("test", tags)
    """: ["run -s a run", "test -s a test"],
}
LAST = 'first, last = bash("true", "first"), bash("dbt run")\n'
BODIES |= {
    LAST + 'first >> last\nlast.trigger_rule = "one_failed"': ["possible: run"],
    LAST + "other.only_on_weekdays(last)": ["possible: run"],
    LAST + "other.business_day_gate() >> last": ["possible: run"],
    LAST + 'other.BusinessDayOperator(task_id="x") >> last': ["possible: run"],
    LAST + 'PythonOperator(task_id="x", python_callable=other.check) >> last': ["possible: run"],
    LAST + 'PythonOperator(task_id="x", python_callable=print) >> last': ["run"],
    'other.BashOperator(task_id="x", bash_command="dbt run")': ["possible: run"],
    'bash("test -f x || exit 99; dbt run")': ["possible: run"],
    'bash("dbt run; exit 99")': ["run"],
    'bash("dbt run", start_date=datetime(2999, 1, 1))': ["idle: run"],
    """
    def weekdays(function):
        return other.only_on_weekdays(function)
    @task
    def build():
        @weekdays
        def inner():
            os.system("dbt run")
        inner()
    build()
    """: ["possible: run"],
}


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ('for one in d.tasks: one.bash_command = "dbt test"', ["test"]),
        ('d.task_dict["step"].bash_command = "dbt test"', ["possible: run", "possible: test"]),
        ('list(d.tasks) >> bash("true", "watch", dag=d, trigger_rule="one_failed")', ["run"]),
    ],
)
def test_a_task_can_be_changed_through_its_dag(files, change, calls):
    code = f'with DAG("d", schedule="@daily") as d:\n    bash("dbt run")\n{change}'
    files.write("dags/d.py", HEAD + code)

    assert sorted(files.read("d")) == calls


@pytest.mark.parametrize("body", BODIES, ids=lambda body: " ".join(body.split())[:60])
def test_what_runs(files, body):
    write(files, body)

    assert files.read("d") == BODIES[body]


def test_a_condition_reads_as_the_code_does(files):
    write(files, """bash("{% if logical_date.weekday() == 6 %}dbt run{% endif %}")""")

    assert in_words(files.calls()[0].conditions) == "`logical_date.weekday() == 6` is true"


def test_variables_that_a_pod_takes_from_elsewhere_are_asked_for(files):
    write(files, 'KubernetesPodOperator(task_id="p", cmds=["dbt", "run"], configmaps=["c"])')

    assert files.calls()[0].needs == ("configmaps",)


@pytest.mark.parametrize(
    ("link", "order"),
    [
        ("a >> bash('ls') >> b", Order.BEFORE),
        ("a << b", Order.AFTER),
        ("[a, b] >> bash('ls')", Order.PARALLEL),
        ("other.wire(a, b)", Order.UNKNOWN),
        ("from airflow.sdk import chain; both = [b]; both[:0] = [a]; chain(*both)", Order.UNKNOWN),
        ("c = bash('dbt test', 'c'); other.wire(c, a); b >> a", Order.AFTER),
        (
            "with TaskGroup('g') as g:\n"
            "    c = bash('ls', 'c')\n"
            "    if os.getenv('X'): c >> bash('ls', 'd')\n"
            "a >> g >> b",
            Order.BEFORE,
        ),
        ("os.getenv('X') and a >> b", Order.UNKNOWN),
    ],
)
def test_order(files, link, order):
    write(files, f'a, b = bash("dbt seed", "a"), bash("dbt run", "b")\n{link}')
    first, second, *_ = sorted(files.calls("d"), key=lambda call: call.steps)

    assert between(first.position, second.position) is order


def test_a_started_dag_has_its_starters_schedule_and_values(files):
    write(
        files, 'bash("dbt run -s {{ params.pick }}")', 'schedule=None, params={"pick": "a"}', "two"
    )
    start = 'TriggerDagRunOperator(task_id="t", trigger_dag_id="two", conf={"pick": "b"})'
    write(files, start, name="one")

    assert files.inventory() == {
        "dags/one.py one @ @daily": ["run -s b"],
        "dags/two.py two @ @daily": ["run -s b"],
    }
    assert jobs(files)["two"].schedule.started_by == "one"

    write(files, "pass", name="one")
    assert files.inventory() == {"dags/two.py two": ["run -s a"]}


@pytest.mark.parametrize(
    ("sent", "calls"),
    [
        ('post(f"{host}/dags/two/dagRuns", json={"conf": {"pick": "b"}})', ["possible: run -s b"]),
        ('request("POST", host + "/dags/two/dagRuns", json={})', ["possible: run -s a"]),
        ('post(f"{host}/dags/two/dagRuns", data=other.body())', ["unread"]),
        ('get(f"{host}/dags/two/dagRuns")', []),
    ],
)
def test_a_request_to_the_rest_api_may_start_a_dag(files, sent, calls):
    write(
        files, 'bash("dbt run -s {{ params.pick }}")', 'schedule=None, params={"pick": "a"}', "two"
    )
    body = f"""
    import requests
    @task
    def start():
        host = os.environ["HOST"]
        requests.{sent}
    start()
    """
    write(files, body, name="one")

    found = files.inventory().get("dags/one.py one @ @daily", [])
    assert ["unread" if "unread" in call else call for call in found] == calls


def test_a_started_dag_that_is_not_in_the_repository_is_unread(files):
    write(files, 'bash("dbt run") >> TriggerDagRunOperator(task_id="t", trigger_dag_id="far")')

    assert [call.status.value for call in files.calls("d")] == ["sure", "unread"]


def test_default_args_fill_the_parameters_of_ones_own_operator(files):
    code = """
        class Own(BashOperator):
            def __init__(self, *, target="dev", **more):
                super().__init__(bash_command=f"dbt run -t {target}", **more)
        with DAG("d", schedule=None, default_args={"target": "prod"}):
            Own(task_id="a")
    """
    files.write("dags/d.py", HEAD + dedent(code))

    assert files.read("d") == ["run -t prod"]


@pytest.mark.parametrize(
    ("code", "calls"),
    [
        ('d = DAG("d", schedule="@daily")\nd.add_task(bash("dbt run"))', ["run"]),
        ('d = DAG("d", schedule="@daily")\nbash("dbt run").dag = d', ["run"]),
        ('other.register(bash("dbt run", dag=DAG("d", schedule="@daily")).dag)', ["possible: run"]),
        ('bash("dbt run", dag=DAG("d", schedule="@daily"))', ["idle: run"]),
    ],
)
def test_a_task_is_in_its_dag_if_airflow_finds_that(files, code, calls):
    files.write("dags/d.py", MORE + HEAD + code)

    assert list(files.inventory().values()) == [calls]


def test_airflow_copies_params_and_default_args(files):
    code = """
        given = {"pick": "a"}
        for name in "one", "two":
            with DAG(name, schedule="@daily", params=given):
                bash("dbt run -s {{ params.pick }}")
            given["pick"] = "b"
    """
    files.write("dags/d.py", HEAD + dedent(code))

    assert [files.read("one"), files.read("two")] == [["run -s a"], ["run -s b"]]


@pytest.mark.parametrize(
    ("change", "call"), [("task.queue = 'big'", "run"), ("task.env = {}", "possible: run")]
)
def test_a_cluster_policy_that_may_change_what_runs_makes_it_possible(files, change, call):
    write(files, 'bash("dbt run")')
    files.write("config/airflow_local_settings.py", f"def task_policy(task):\n    {change}")

    assert files.inventory() == {"dags/d.py d @ @daily": [call]}


@pytest.mark.parametrize(
    "code",
    [
        'with other.CompanyDAG(dag_id="d", schedule="@daily"):\n    bash("dbt run")',
        'with DAG("d", schedule="@daily") as d:\n    bash("dbt run")\nother.pause_outside_prod(d)',
    ],
)
def test_an_unknown_package_may_change_a_dag(files, code):
    files.write("dags/d.py", MORE + HEAD + code)

    assert files.inventory() == {"dags/d.py d @ @daily": ["possible: run"]}


UPDATE = 'bash("true", outlets=[Dataset("raw")])'


@pytest.mark.parametrize(
    ("settings", "producer", "times"),
    [
        ('schedule="0 3 * * *"', UPDATE, ["0 3 * * *"]),
        ('schedule="0 3 * * *"', UPDATE.replace("raw", "other"), None),
        ('schedule="0 3 * * *"', f'FileSensor(task_id="w", soft_fail=True) >> {UPDATE}', None),
        ("schedule=None", UPDATE, None),
    ],
)
def test_a_dag_that_waits_for_an_asset_runs_when_that_is_updated(files, settings, producer, times):
    write(files, producer, settings, name="load")
    write(files, 'bash("dbt run")', 'schedule=[Dataset("raw")]', name="build")

    job = files.jobs()["build"]

    assert job.schedule.text == "after raw"
    assert [one.cron for one in job.schedule.times] == (times or [])
    assert [bool(call.conditions) for call in job.calls] == [times is None]
