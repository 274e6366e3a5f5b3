"""Compares random task groups with real Cosmos: `python -m tests.jobs.python.cosmos_compare`.

Cosmos makes each group's tasks. What their commands select must be just what the planner says.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import msgspec
import yaml

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.python.survey import PythonSurvey
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.support.settings import Settings
from tests import tools
from tests.differential.projects import RandomProject
from tests.jobs.python.cosmos_cases import RandomCases, as_source, member

AT = Location("dag.py", 1)
QUIET = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}


def parsed(folder):
    """The project, from a manifest that Cosmos can read too."""
    line = [tools.dbt(), "parse", "--no-partial-parse", "--target", "dev"]
    result = subprocess.run(line, cwd=folder, env=os.environ | QUIET, capture_output=True)
    assert not result.returncode, result.stdout.decode()
    context = Context(project=folder, manifest=folder / "target/manifest.json", target="dev")
    return Workspace(Settings()).project(context, folder)


def cosmos_calls(made):
    """Those that are read from a file which makes this group or operator."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "dag.py")
        file.write_text(f"import cosmos, os, other\n{as_source(made)}")
        return PythonSurvey(Reading({}, file), file).main.calls()


def planned(project, made):
    """The ids that we say it runs. A refusal is raised."""
    [call] = cosmos_calls(made)
    if not call.command:
        raise SelectorsError(call.cause)
    query = project.command_query(call.command, Context())
    selected = project.select(query)
    return call.planner.executed(project, query, selected) if call.planner else selected


def ask_cosmos(cases, home):
    """For each case, the `commands` of its tasks or an `error`."""
    env = os.environ | QUIET
    env |= {"AIRFLOW_HOME": str(home / "airflow"), "AIRFLOW__COSMOS__ENABLE_CACHE": "False"}
    env["AIRFLOW__COSMOS__ENABLE_DAG_VERSIONING"] = "False"
    env["PATH"] = os.pathsep.join([os.path.dirname(tools.dbt()), env["PATH"]])
    worker = Path(__file__).with_name("cosmos_worker.py")
    line = [tools.orchestrator("airflow"), str(worker), str(home / "answers.json")]
    subprocess.run(line, input=msgspec.json.encode(cases), cwd=home, env=env, check=True)
    return json.loads((home / "answers.json").read_text())


def run_by(project, commands):
    """What the tasks take, each on its own. A source's freshness is no part of a build."""
    ids = set()
    for words in commands:
        if words[0] != "source":
            command = Command("dbt", tuple(words), AT, is_job=True)
            ids |= project.select(project.command_query(command, Context()))
    return ids


def verdict(project, made, answer):
    """Either `same`, `refused`, or how the two differ."""
    try:
        ours = planned(project, made)
    except SelectorsError:
        return "refused"
    if "error" in answer:
        return f"only Cosmos refuses: {answer['error']}"
    theirs = run_by(project, answer["commands"])
    if ours == theirs:
        return "same"
    return f"only ours: {sorted(ours - theirs)}, only Cosmos's: {sorted(theirs - ours)}"


def draw(name, home, seed, count, listed=0):
    """`count` groups in manifest mode and `listed` in DBT_LS mode, each with its project."""
    if name in ("ferry", "sink"):
        folder = tools.copy_project(name, home)
    else:
        folder = RandomProject(f"{seed} {name}", tools.OWN_RELEASE).write(home / name)
    source = random.Random(f"{seed} {name}")
    selectors = RandomCases(parsed(folder), source).selectors()
    (folder / "selectors.yml").write_text(yaml.safe_dump({"selectors": selectors}, sort_keys=False))
    project = parsed(folder)
    cases = RandomCases(project, source)
    groups = [cases.group() for _ in range(count)]
    groups += [cases.group(load_method=member("LoadMode.DBT_LS")) for _ in range(listed)]
    return [(project, made) for made in groups]


def compare(cases, home):
    """The verdict on each (project, case)."""
    answers = ask_cosmos([made for _, made in cases], home)
    return [verdict(*case, answer) for case, answer in zip(cases, answers, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--count", type=int, default=500, help="groups in manifest mode")
    parser.add_argument("--listed", type=int, default=20, help="groups in DBT_LS mode (slow)")
    options = parser.parse_args()
    names = ("ferry", "sink", "first_random", "second_random")
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        cases = []
        for name in names:
            shares = options.count // len(names), options.listed // len(names)
            cases += draw(name, home, options.seed, *shares)
        tally = Counter()
        for (project, made), result in zip(cases, compare(cases, home), strict=True):
            if result not in ("same", "refused"):
                settings = {key: made.keywords[key] for key in list(made.keywords)[2:]}
                print(f"{project.folder.name}: {settings}\n  {result}")
                result = "different"
            mode = made.keywords["render_config"].keywords.get("load_method", ".DBT_MANIFEST")
            tally[mode.rpartition(".")[2], result] += 1
    for (mode, result), count in sorted(tally.items()):
        print(f"{mode}: {count} {result}")
    return any(result == "different" for _, result in tally)


if __name__ == "__main__":
    sys.exit(main())
