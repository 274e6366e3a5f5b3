"""Run by Airflow's Python: what each DAG of a folder runs when Airflow itself decides.

`dag.test()` applies the real skips and trigger rules, over a `dbt` that only records. It takes
seconds for each run, so `dag_runner.py` stands in for it in the tests.
"""

import json
import os
import random
import runpy
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

folder, out = map(Path, sys.argv[1:])
home = Path(os.environ["AIRFLOW_HOME"])
log = home / "calls"
(home / "dbt").write_text(f'#!/bin/sh\necho "$AIRFLOW_CTX_TASK_ID $*" >> "{log}"\n')
(home / "dbt").chmod(0o755)
os.environ["PATH"] = f"{home}{os.pathsep}{os.environ['PATH']}"
os.environ["AIRFLOW__CORE__LOAD_EXAMPLES"] = "False"
os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "ERROR"
for command in ["db", "migrate"], ["dags", "reserialize"]:
    subprocess.run([sys.executable, "-m", "airflow", *command], check=True)

random.seed(0)
found = {}
for file in sorted(folder.glob("*.py")):
    dag = runpy.run_path(str(file))["dag"]
    log.write_text("")
    run = dag.test(logical_date=datetime(2024, 1, random.randint(1, 2), tzinfo=UTC))
    failed = [one.task_id for one in run.get_task_instances() if "failed" in str(one.state)]
    calls = [line.split() for line in log.read_text().splitlines()]
    before = {task.task_id: sorted(task.get_flat_relative_ids(upstream=True)) for task in dag.tasks}
    runs = [[(words[0], words[1:]) for words in calls]]
    found[file.name] = {"before": before, "runs": runs, "failed": failed}
out.write_text(json.dumps(found))
