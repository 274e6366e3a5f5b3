"""Seeded DAGs, held to real Airflow: `python -m tests.jobs.python.dag_cases COUNT [FIRST]`.

What runs must lie between the sure and the possible calls, and each order must be Airflow's.
That command has Airflow run each DAG. The tests use the quicker `dag_runner.py`.
"""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from textwrap import indent

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.conditions import one_always_holds
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.order import Order, between
from pytest_selectors.jobs.python.survey import PythonSurvey
from pytest_selectors.model.placeholder import placeholders
from tests import tools

HEAD = """\
import random
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import BranchPythonOperator, ShortCircuitOperator
from airflow.sdk import DAG, TaskGroup, chain, cross_downstream, task
from airflow.sdk.exceptions import AirflowSkipException
class Own(BashOperator):
    def __init__(self, *, name, pick="own", **more):
        super().__init__(bash_command=f"dbt run -s {name} {pick}", **more)
@task
def check():
    if random.random() < 0.5:
        raise AirflowSkipException
@task
def choose(ti=None):
    ti.xcom_push("pick", "pushed")
    return "one" if random.random() < 0.5 else "other"
@task.bash
def build(name, given, pick="none"):
    return f"dbt run -s {name} {given} {pick}"
with DAG("dSEED", schedule="@daily", params={"pick": "param"}, default_args=DEFAULTS) as dag:
    source = choose()
"""
TEMPLATES = [
    *["", "", "{{ params.pick | upper }}", "{% if logical_date.day == 1 %}first{% endif %}"],
    "{{ 'a' if logical_date.day > 1 else params.pick ~ 'b' }}",
]
PULLS = ["{{ ti.xcom_pull(task_ids='choose', key='pick') }}", "{{ ti.xcom_pull('choose') }}"]
RULES = (
    "all_done none_failed none_failed_min_one_success one_success one_failed all_skipped".split()
)
DEFAULTS = [{}, {}, {"pick": "default"}, {"trigger_rule": "none_failed"}]


def random_dag(seed):
    source = random.Random(seed)
    lines, made = [], []  # `made` has each task or group, in an order that links keep to

    def add_task(prefix):
        name = f"t{len(lines)}"
        rule = f", trigger_rule={source.choice(RULES)!r}" if source.random() < 0.3 else ""
        common = f"task_id={name!r}{rule}"
        bash = f'BashOperator({common}, bash_command="dbt run -s {name} %s")'
        forms = [bash % source.choice(TEMPLATES)] * 4 + [
            f"source >> {bash % source.choice(PULLS)}",
            f"Own({common}, name={name!r})",
            f"build.override({common})({name!r}, {source.choice(['source', repr('x')])})",
            f"check.override({common})()",
            f"EmptyOperator({common})",
            f"ShortCircuitOperator({common}, python_callable=lambda: random.random() < 0.5)",
        ]
        lines.append(f"{prefix}{name} = {source.choice(forms)}")
        return name

    for _ in range(source.randint(3, 6)):
        draw, name = source.random(), f"t{len(lines)}"
        if draw < 0.2:
            lines.append(
                f"with TaskGroup({name!r}, default_args={source.choice(DEFAULTS)}) as {name}:"
            )
            inner = [add_task("    ") for _ in range(source.randint(1, 3))]
            lines.append("    " + " >> ".join(inner[: source.randint(1, 3)]))
            made.append(name)
        elif draw < 0.4:
            lines.append("")
            place, arms = len(lines) - 1, [add_task(""), add_task("")]
            second = source.choice([repr(arms[1]), "None"])
            choice = f"lambda: {arms[0]!r} if random.random() < 0.5 else {second}"
            lines[place] = (
                f"{name} = BranchPythonOperator(task_id={name!r}, python_callable={choice})"
            )
            lines.append(f"{name} >> [{', '.join(arms)}]")
            made += [name, *arms]
        else:
            made.append(add_task(""))
    for _ in range(source.randint(1, 5)):
        a, b, c = (made[index] for index in sorted(source.sample(range(len(made)), 3)))
        links = [f"{a} >> {b} >> {c}", f"{c} << {a}", f"[{a}, {b}] >> {c}", f"chain({a}, {b}, {c})"]
        lines.append(
            source.choice(
                [*links, f"{b}.set_upstream({a})", f"cross_downstream([{a}], [{b}, {c}])"]
            )
        )
    head = HEAD.replace("DEFAULTS", str(source.choice(DEFAULTS))).replace("SEED", str(seed))
    return head + indent("\n".join(lines), "    ")


def verdict(file, real):
    """`same`, `refused`, or how the reader is wrong."""
    if real.get("failed"):
        return f"Airflow failed in {real['failed']}"
    with disk.unchanging():
        job = next(job for job in PythonSurvey(Reading({}, file), file).jobs if job.is_dag)
    calls = [call for call in job.calls() if not call.off]
    if any(not call.command or placeholders("".join(call.command.arguments)) for call in calls):
        return "refused"
    ways = {}
    for call in calls:
        ways.setdefault((call.steps[-1], call.command.arguments), []).append(call.conditions)
    sure = {command for command in ways if one_always_holds(ways[command])}
    for commands in real["runs"]:
        ran = {(id, tuple(words)) for id, words in commands}
        if not sure <= ran <= ways.keys():
            return f"it also ran {ran - ways.keys()}, and did not run {sure - ran}"
    for one, other in itertools.permutations(calls, 2):
        first, second = one.steps[-1], other.steps[-1]
        theirs = Order.BEFORE if first in real["before"][second] else Order.PARALLEL
        theirs = Order.AFTER if second in real["before"][first] else theirs
        ours = between(one.position, other.position)
        if first != second and ours not in (theirs, Order.UNKNOWN):
            return f"{first} and {second} are {theirs.name}, not {ours.name}"
    return "same"


def compare(seeds, home, runner_name="dag_runner.py"):
    folder = home / "dags"
    folder.mkdir()
    for seed in seeds:
        (folder / f"d{seed}.py").write_text(random_dag(seed))
    runner = Path(__file__).with_name(runner_name)
    env = os.environ | {"AIRFLOW_HOME": str(home), "DO_NOT_TRACK": "1"}
    subprocess.run(
        [tools.orchestrator("airflow"), runner, folder, home / "out"], env=env, check=True
    )
    real = json.loads((home / "out").read_text())
    return {seed: verdict(folder / f"d{seed}.py", real[f"d{seed}.py"]) for seed in seeds}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        first = int(sys.argv[2]) if sys.argv[2:] else 0
        found = compare(range(first, first + int(sys.argv[1])), Path(name), "dag_scheduler.py")
    wrong = {seed: text for seed, text in found.items() if text not in ("same", "refused")}
    for seed in sorted(wrong, key=lambda seed: len(random_dag(seed)))[:4]:
        print(f"# {seed}: {wrong[seed]}\n{random_dag(seed).partition('with DAG')[2]}")
    print(Counter("wrong" if seed in wrong else text for seed, text in found.items()))
    sys.exit(bool(wrong))
