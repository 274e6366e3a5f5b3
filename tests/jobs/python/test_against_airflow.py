"""Real Airflow loads a file of DAGs and renders their commands. The reader must give the same."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from pytest_selectors.jobs.discover import find_jobs
from tests import tools
from tests.jobs.python import dag_cases

TEMPLATES = [
    "{{ params.pick }}",
    "{{ params['pick'] | upper }}",
    "{{ params.tags | join(' ') }}",
    "{% for tag in params.tags %}tag:{{ tag }} {% endfor %}",
    "a {% if params.full %}b{% elif params.count > 1 %}c{% else %}d{% endif %}",
    "a{{ ' b' if params.full }}{{ '+' if not params.full else '' }}",
    "{{ params.absent | default('a') }} {{ params.blank | default('b', true) }}",
    "{{ dag_run.conf.get('pick', params.pick) }}",
    "{{ dag_run.conf['pick'] if 'pick' in dag_run.conf else 'a' }}",
    "{{ 'tag:' ~ params.count }}",
    "{% set name = params.pick | replace(':', '_') %}{{ name }}",
    "{{ upstream(params.tags[0]) }}",
    "a {#- a remark -#}  + {{- params.count }}",
    "{{ params.nested.name }} {{ params.blank or 'b' }}",
]
DAGS = f"""
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Param, TaskGroup, dag, task, task_group

PARAMS = dict(pick=Param("tag:a"), tags=["x", "y"], full=False, count=2, blank="")
PARAMS["nested"] = dict(name="n")
macros = dict(upstream=lambda name: "+" + name)

with DAG("templates", schedule="@daily", params=PARAMS, user_defined_macros=macros) as templates:
    for index, template in enumerate({TEMPLATES!r}):
        BashOperator(task_id=f"t{{index}}", bash_command="dbt run -s " + template + f" t{{index}}")

@task.bash
def build(select, verb="build"):
    return f"dbt {{verb}} -s {{select}}"

@dag(schedule="0 2 * * *", params=PARAMS, default_args=dict(bash_command="dbt seed"))
def decorated():
    build("{{{{ params.pick }}}}")
    BashOperator(task_id="defaulted")
    with TaskGroup("outer", default_args=dict(bash_command="dbt snapshot")):
        BashOperator(task_id="defaulted")

        @task_group(group_id="inner")
        def group(select):
            build.override(task_id="tests")(select, verb="test")
        group("g")
    line = "dbt run -s {{{{ params.pick }}}}"
    BashOperator(task_id="own", bash_command=line, params=dict(pick="o"))

made = decorated()
passed = DAG("passed", schedule=None)
BashOperator(task_id="a", bash_command="dbt run", dag=passed) >> BashOperator(
    task_id="b", bash_command="dbt test"
)
"""


@pytest.mark.slow
def test_the_reader_gives_airflows_dags_schedules_and_commands(files, tmp_path_factory):
    files.write("dags/all.py", DAGS)
    home = tmp_path_factory.mktemp("airflow")
    worker = Path(__file__).with_name("airflow_worker.py")
    command = [tools.orchestrator("airflow"), worker, files.root / "dags/all.py", home / "out"]
    env = os.environ | {"AIRFLOW_HOME": str(home), "DO_NOT_TRACK": "1"}
    subprocess.run(command, env=env, check=True, timeout=120)
    real = json.loads((home / "out").read_text())
    for dag in real.values():
        dag["tasks"] = {name: shlex.split(line)[1:] for name, line in dag["tasks"].items()}

    ours = {}
    for job in find_jobs(files.root):
        tasks = {call.steps[-1]: list(call.command.arguments) for call in job.calls}
        ours[job.name] = {"schedule": job.schedule and job.schedule.text, "tasks": tasks}
    assert ours == real
    assert len(real) == 3


@pytest.mark.slow
def test_no_random_dag_is_misread(tmp_path):
    verdicts = list(dag_cases.compare(range(30), tmp_path).values())

    assert set(verdicts) <= {"same", "refused"}
    assert verdicts.count("same") >= 25
