"""Airflow's DAGs, operators and templates."""

from textwrap import dedent, indent

import pytest

HEAD = """\
from airflow import DAG
from airflow.decorators import dag, task, task_group
from airflow.models import Param, Variable
from airflow.operators.bash import BashOperator
from airflow.operators.python import BranchPythonOperator, PythonOperator
from airflow.utils.task_group import TaskGroup
import subprocess
def bash(line, task_id="step", **more):
    return BashOperator(task_id=task_id, bash_command=line, **more)
"""


def write_dag(files, body, settings='schedule="@daily"'):
    files.write("dags/d.py", f'{HEAD}with DAG("d", {settings}):\n{indent(dedent(body), "    ")}')


@pytest.mark.parametrize(
    ("settings", "label"),
    [
        ('schedule="0 2 * * *"', " @ 0 2 * * *"),
        ('schedule_interval="@hourly"', " @ @hourly"),
        ("schedule=timedelta(hours=2)", " @ every 2 hours"),
        ('timetable=CronTriggerTimetable("0 1 * * 3", timezone="UTC")', " @ 0 1 * * 3"),
        ('schedule="@daily", is_paused_upon_creation=True', " @ @daily (off)"),
        ('schedule="@once"', ""),
        ("schedule=None", ""),
    ],
)
def test_schedules(files, settings, label):
    write_dag(files, 'bash("dbt run")', settings)

    assert files.inventory() == {f"dags/d.py d{label}": ["run"]}


def test_each_task_belongs_to_its_dag(files):
    code = """
        first, second = DAG("first", schedule="@daily"), DAG(dag_id="second", schedule=None)
        bash("dbt seed", dag=first) >> bash("dbt run")
        with TaskGroup("group", dag=second):
            bash("dbt test")
        for name in ["a", "b"]:
            @dag(dag_id=f"made_{name}", schedule="@hourly")
            def made(verb="build"):
                bash("dbt $VERB -s " + name, env={"VERB": verb})
            made()
    """
    files.write("dags/d.py", HEAD + dedent(code))

    assert files.inventory() == {
        "dags/d.py first @ @daily": ["seed", "run"],
        "dags/d.py second": ["test"],
        "dags/d.py made_a @ @hourly": ["build -s a"],
        "dags/d.py made_b @ @hourly": ["build -s b"],
    }
    assert files.calls("second")[0].steps == ("group", "step", "group.step")


def test_an_imported_helper_is_followed_and_not_listed_again(files):
    files.write("dags/lib/names.py", 'BUILD = "dbt build --exclude path:seeds"')
    files.write(
        "dags/lib/steps.py",
        """
        from airflow.operators.bash import BashOperator
        from .names import BUILD
        class Step(BashOperator):
            def __init__(self, select, **more):
                super().__init__(bash_command=f"{BUILD} -s {select}", **more)
        """,
    )
    write_dag(files, 'from lib import steps\nsteps.Step(\n    task_id="a",\n    select="tag:a",\n)')

    assert files.inventory() == {"dags/d.py d @ @daily": ["build --exclude path:seeds -s tag:a"]}
    assert files.calls()[0].at.line == 14


TASKS = {
    '@task.hosted_dbt\ndef build():\n    return "dbt build"\nbuild()': ["unread: 14"],
    'bash("dbt run -s {{ var.value.pick }} {{ ds }}")': ["run -s <var.value.pick> <ds>"],
    """bash("dbt run -s {{ var.value.get('pick', 'a') }}")""": ["run -s <var.value.pick>"],
    """bash("dbt run {{ ti.xcom_pull(task_ids='choose') }}")""": ["run <xcom.choose>"],
    """bash("dbt run -s {{ dag_run.conf.get('pick', 'a') }}")""": ["run -s a"],
    'bash("dbt run -s {{ ds | some_filter }}")': ["run -s <ds>"],
    'bash("dbt run -s $PICK", env={"PICK": "a"})': ["run -s a"],
    'bash("ls", "ls") >> bash("dbt run", trigger_rule="one_failed")': ["possible: run"],
    "bash(\"echo 'dbt run'\")": [],
    'BashOperator.partial(task_id="m").expand(bash_command=["dbt seed", "dbt run"])': [
        "seed",
        "run",
    ],
    """
    @task.bash
    def build(tag, params=None):
        return f"dbt build -s {tag}"
    build.expand(tag=["a", "b"])
    @task
    def pick():
        return "c"
    build(pick())
    """: ["build -s a", "build -s b", "build -s c"],
    """
    def run(select, **context):
        subprocess.run(["dbt", "run", "-s", select, context["params"]["more"]])
    PythonOperator(task_id="p", python_callable=run, op_args=["a"], params={"more": "b"})
    """: ["run -s a b"],
    """
    from airflow.models import BaseOperator
    class Own(BaseOperator):
        def __init__(self, select, **more):
            super().__init__(**more)
            self.select = select
        def execute(self, context):
            subprocess.run(f"dbt run -s {self.select}", shell=True)
    Own("a", task_id="own")
    """: ["run -s a"],
    """
    class Quiet(BashOperator):
        def execute(self, context):
            self.bash_command += " --exclude b"
            super().execute(context)
    Quiet(task_id="q", bash_command="dbt run")
    """: ["run --exclude b"],
    """
    class Early(BashOperator):
        def pre_execute(self, context):
            self.bash_command += " --exclude b"
    Early(task_id="q", bash_command="dbt run")
    """: ["run --exclude b"],
    """
    step = bash("dbt run")
    step.bash_command = "dbt seed"
    """: ["seed"],
    """
    choose = BranchPythonOperator(task_id="choose", python_callable=lambda ds: ds)
    seed, run = bash("dbt seed", "seed"), bash("dbt run", "run")
    choose >> [seed, run] >> bash("dbt test", trigger_rule="none_failed")
    """: ["possible: seed", "possible: run", "test"],
    """
    @task.short_circuit
    def has_data(ds):
        return ds.endswith("01")
    @task_group
    def models():
        bash("dbt run")
    has_data() >> models()
    """: ["possible: run"],
    """
    @task.skip_if(lambda context: True)
    @task.bash
    def build():
        return "dbt build"
    build()
    """: ["possible: build"],
    """
    from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator as Pod
    Pod(task_id="a", image="x", cmds=["dbt"], arguments=["run", "-s", "a"])
    Pod(task_id="b", image="x", cmds=["bash", "-cx"], arguments=["dbt deps && dbt seed"])
    Pod(task_id="c", image="team/dbt:1", arguments=["build", "-s", "c"])
    Pod(task_id="d", image="team/dbt:1")
    Pod(task_id="e", image="team/loader", arguments=["run"])
    """: ["run -s a", "seed", "build -s c", "unread: 16"],
    """
    from airflow.providers.docker.operators.docker import DockerOperator
    DockerOperator(task_id="a", image="x", command="dbt run -s 'a b'")
    DockerOperator(task_id="b", image="x", entrypoint="dbt", command=["test"])
    """: ["run -s a b", "test"],
    """
    from airflow.providers.amazon.aws.operators.ecs import EcsRunTaskOperator
    overrides = {"containerOverrides": [{"name": "main", "command": ["dbt", "run"]}]}
    EcsRunTaskOperator(task_id="a", task_definition="x", overrides=overrides)
    """: ["run"],
    """
    from airflow_dbt.operators.dbt_operator import DbtDepsOperator, DbtRunOperator
    from airflow_dbt_python.operators.dbt import DbtTestOperator
    DbtDepsOperator(task_id="deps")
    with TaskGroup("g", default_args={"exclude": "b"}):
        DbtRunOperator(task_id="a", models="a", target="prod")
    DbtTestOperator(task_id="b", models=["a"], singular=True)
    """: ["run --models a --exclude b --target prod", "test --select a test_type:singular"],
    """
    from airflow.providers.dbt.cloud.operators.dbt import DbtCloudRunJobOperator
    DbtCloudRunJobOperator(task_id="a", job_id=1, steps_override=["dbt test -s a"])
    DbtCloudRunJobOperator(task_id="b", job_id=1)
    """: ["test -s a", "unread: 14"],
    """
    from airflow.providers.google.cloud.operators import dataform
    config = {"included_tags": ["a"], "transitive_dependencies_included": True}
    config["included_targets"] = [{"database": "p", "schema": "s", "name": "t"}]
    Invoke = dataform.DataformCreateWorkflowInvocationOperator
    Invoke(task_id="a", workflow_invocation={"invocation_config": config})
    Invoke(task_id="b", workflow_invocation={"workflow_config": "nightly"})
    """: ["run --tags a --actions p.s.t --include-deps", "unread: 17"],
    """
    from company import DbtOperator, Remote
    DbtOperator(task_id="a", model="a")
    Remote(task_id="b", line="dbt run -s b")
    """: ["unread: 13", "unread: 14"],
}


@pytest.mark.parametrize("body", TASKS, ids=lambda body: " ".join(body.split())[-60:])
def test_tasks(files, body):
    write_dag(files, body)

    assert files.read("d") == TASKS[body]


def test_params_have_their_defaults_unless_with_gives_them(files):
    line = "dbt run -s {{ params.pick }} {% if params.full %}--full-refresh{% endif %}"
    write_dag(files, f'bash("{line}")', 'schedule="@daily", params={"pick": Param("a"), "full": 0}')

    assert files.read() == ["run -s a"]
    assert files.read(values={"params.pick": "b", "params.full": "true"}) == [
        "run -s b --full-refresh"
    ]


def test_a_blank_param_of_a_dag_that_is_run_by_hand_is_asked_for(files):
    write_dag(files, 'bash("dbt run -s {{ params.pick }}")', 'schedule=None, params={"pick": ""}')

    assert files.read() == ["run -s <params.pick>"]


def test_a_script_is_found_beside_the_dag_or_where_it_is_deployed(files):
    files.write("dags/templated.sh", "dbt run -s {{ params.pick }}")
    files.write("bin/seed.sh", "dbt seed")
    body = 'bash("templated.sh", params={"pick": "a"})\nbash("/opt/airflow/bin/seed.sh ")'
    write_dag(files, body)

    assert files.read("d") == ["run -s a", "seed"]


def test_a_python_script_is_followed_where_it_is_deployed(files):
    files.write("bin/run.py", 'import os, sys\nos.system(f"dbt run -s {sys.argv[1]}")')
    write_dag(files, 'bash("python /opt/airflow/bin/run.py a")')

    assert files.read("d") == ["run -s a"]


@pytest.mark.parametrize("line", ["dbt run -s a", "bash etl/go.sh", "make -C etl go"])
def test_an_unknown_operator_that_may_lead_to_dbt_is_never_dropped(files, line):
    files.write("etl/go.sh", "dbt run -s a")
    files.write("etl/Makefile", "go:\n\tdbt run -s a\n")
    code = f"""
        from airflow import DAG
        from acme.operators import LineOperator
        with DAG("d", schedule="@daily"):
            LineOperator(task_id="s", line="{line}")
    """
    files.write("dags/d.py", code)

    [call] = files.inventory()["dags/d.py d @ @daily"]
    assert "unread" in call


def test_cosmos_gets_its_planner(files):
    files.write(
        "dags/d.py",
        """
        # An Airflow DAG
        from cosmos import DbtDag, LoadMode, ProjectConfig, RenderConfig, TestBehavior
        render = RenderConfig(
            select=["tag:a"], load_method=LoadMode.DBT_LS, test_behavior=TestBehavior.NONE
        )
        project = ProjectConfig("/opt/dbt")
        DbtDag(dag_id="d", schedule="@daily", project_config=project, render_config=render)
        """,
    )

    assert files.inventory() == {
        "dags/d.py d @ @daily": ["build --select tag:a --project-dir /opt/dbt"]
    }
    assert files.calls()[0].planner.rendering.test_behavior == "NONE"


def test_dagster_is_unread_with_the_line_to_add(files):
    files.write("src/shop/__init__.py", "")
    files.write("src/shop/definitions.py", "import dagster as dg\ndefs = dg.Definitions()")
    files.write(
        "src/shop/assets.py",
        """
        from dagster import define_asset_job
        from dagster_dbt import dbt_assets
        @dbt_assets(manifest="manifest.json")
        def models(context, dbt):
            yield from dbt.cli(["build"], context=context).stream()
        loading = define_asset_job("loading", selection="raw")
        """,
    )

    assert files.inventory() == {"src/shop/assets.py": ["unread: 3"]}
    assert files.calls()[0].needs_load == "shop.definitions:defs"


@pytest.mark.parametrize(
    ("module", "listed"),
    [
        ("airflow", {"dags/d.py d @ every day": ["possible: run"]}),
        ("airflow.sdk", {"dags/d.py d": ["run"]}),
    ],
)
def test_a_dag_with_no_schedule_argument_may_run_daily(files, module, listed):
    files.write("dags/d.py", f'{HEAD}from {module} import DAG\nwith DAG("d"):\n    bash("dbt run")')

    assert files.inventory() == listed
