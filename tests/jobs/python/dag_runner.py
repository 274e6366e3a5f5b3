"""Run by Airflow's Python: what each DAG of a folder runs, and which tasks stand before each.

Airflow makes the tasks, their ids, defaults and links, and renders their templates. Its scheduler
needs a database and seconds for each run, so the skips and trigger rules are played out here.
"""

import json
import random
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

from airflow.sdk.exceptions import AirflowSkipException

RULES = {
    "all_success": all,
    "none_skipped": all,
    "one_success": any,
    "none_failed_min_one_success": any,
    "all_done": lambda ends: True,
    "none_failed": lambda ends: True,
    "one_failed": lambda ends: False,
    "all_skipped": lambda ends: not any(ends),
}


def run_task(task, xcom):
    """Gives its result, which for a Bash task is its command."""

    def pull(task_ids, key="return_value", **_):
        return xcom.get((task_ids, key))

    def push(key, value):
        xcom[task.task_id, key] = value

    def render(value):
        if hasattr(value, "operator"):
            return pull(value.operator.task_id, value.key)
        return task.render_template(value, context, task.dag.get_template_env())

    instance = SimpleNamespace(xcom_pull=pull, xcom_push=push)
    context = {
        "ti": instance,
        "task_instance": instance,
        "params": {**task.dag.params, **task.params},
    }
    context["logical_date"] = SimpleNamespace(day=random.randint(1, 2))
    if not hasattr(task, "python_callable"):
        return render(getattr(task, "bash_command", None))
    wanted = {"ti": instance} if "ti" in task.python_callable.__code__.co_varnames else {}
    return task.python_callable(*map(render, task.op_args), **task.op_kwargs, **wanted)


def run_dag(dag):
    ended, skipped, xcom, commands = {}, set(), {}, []
    while len(ended) < len(dag.tasks):
        task = next(
            t for t in dag.tasks if t.task_id not in ended and t.upstream_task_ids <= ended.keys()
        )
        ends = [ended[id] for id in task.upstream_task_ids]
        ended[task.task_id] = False
        if task.task_id in skipped or (ends and not RULES[task.trigger_rule](ends)):
            continue
        try:
            result = xcom[task.task_id, "return_value"] = run_task(task, xcom)
        except AirflowSkipException:
            continue
        ended[task.task_id] = True
        if "Branch" in task.task_type:
            followed = {result, *dag.get_task(result).get_flat_relative_ids()} if result else set()
            skipped |= task.downstream_task_ids - followed
        elif "ShortCircuit" in task.task_type and not result:
            skipped |= task.get_flat_relative_ids()
        elif hasattr(task, "bash_command"):
            commands.append([task.task_id, result.split()[1:]])
    return commands


random.seed(0)
found = {}
for file in sorted(Path(sys.argv[1]).glob("*.py")):
    dag = runpy.run_path(str(file))["dag"]
    before = {task.task_id: sorted(task.get_flat_relative_ids(upstream=True)) for task in dag.tasks}
    found[file.name] = {"before": before, "runs": [run_dag(dag) for _ in range(12)]}
Path(sys.argv[2]).write_text(json.dumps(found))
