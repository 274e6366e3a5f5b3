"""A job that follows a scheduled one is scheduled too."""

import pytest

from pytest_selectors.jobs.discover import find_jobs
from pytest_selectors.jobs.schedule import Times
from tests.jobs.formats.test_schedules import cron_job, databricks

DISPATCH = "uses: benc-uk/workflow-dispatch@v1"
SEND = "uses: peter-evans/repository-dispatch@v3"
TAG = '{"tag": "a"}'


def test_a_workflow_that_runs_after_another(files):
    files.write(
        ".github/workflows/load.yml", "name: Load\non: {schedule: [cron: 0 2 * * *]}\njobs: {}"
    )
    files.write(".github/workflows/lint.yml", "name: Lint\non: push\njobs: {}")
    files.write(
        ".github/workflows/build.yml",
        """
        name: Build
        on: {workflow_run: {workflows: [Load, Test]}}
        jobs:
          go:
            if: github.event.workflow_run.conclusion == 'success'
            steps: [run: dbt run]
          mend:
            if: github.event.workflow_run.conclusion == 'failure'
            steps: [run: dbt seed]
        """,
    )
    for name, earlier in (("Test", "Build"), ("Clone", "Lint")):
        files.write(
            f".github/workflows/{name.lower()}.yml",
            f"name: {name}\non: {{workflow_run: {{workflows: {earlier}}}}}\n"
            f"jobs: {{go: {{steps: [run: dbt {name.lower()}]}}}}",
        )
    assert files.inventory() == {
        ".github/workflows/build.yml go @ after Load (0 2 * * *)": ["run"],
        ".github/workflows/build.yml mend @ after Load (0 2 * * *)": ["possible: seed"],
        ".github/workflows/clone.yml go": ["clone"],
        ".github/workflows/test.yml go @ after Load (0 2 * * *)": ["test"],
    }


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("run: gh workflow run build.yml", ["run -s usual"]),
        ("run: gh workflow run 'The build' --ref main -f tag=a", ["run -s a"]),
        ("run: gh workflow run build.yml -f tag=$TAG", ["run -s <inputs.tag>"]),
        ("run: test -f x && gh workflow run build.yml", ["possible: run -s usual"]),
        ("run: gh workflow run build.yml -f renamed=a", ["possible: run -s usual"]),
        ("run: gh workflow run site.yml", []),
        ("run: bash start.sh", ["run -s b"]),
        ("run: test -f x && bash start.sh", ["possible: run -s b"]),
        ("run: make start", ["possible: run -s b"]),
        ("uses: ./.github/actions/start", ["run -s b"]),
        ("uses: ./.github/actions/inside", ["run -s c"]),
        ("run: echo auto-dispatch", []),
        ("run: gh workflow run build.yml -R acme/other", ["unread: 5"]),
        (
            "run: gh api repos/a/b/actions/workflows/build.yml/dispatches",
            ["possible: run -s <inputs.tag>"],
        ),
        (f"{{{DISPATCH}, with: {{workflow: build.yml, inputs: '{TAG}'}}}}", ["run -s a"]),
        (f"{{{SEND}, with: {{event-type: loaded, client-payload: '{TAG}'}}}}", ["run -s a"]),
        ("{uses: acme/download-artifact@v6, with: {workflow: build.yml}}", []),
    ],
)
def test_a_workflow_that_a_step_starts_gets_its_values(files, step, expected):
    files.write(
        ".github/workflows/build.yml",
        """
        name: The build
        on:
          workflow_dispatch: {inputs: {tag: {default: usual}}}
          repository_dispatch: {types: [loaded]}
        jobs:
          go:
            steps:
              - run: dbt run -s ${{ inputs.tag || github.event.client_payload.tag }}
        """,
    )
    files.write("start.sh", "#!/bin/sh\nset -e\ngh workflow run build.yml -f tag=b\n")
    files.write("Makefile", "start:\n\tsh start.sh\n")
    action = "runs: {using: composite, steps: [{run: ./start.sh, shell: bash}]}"
    files.write(".github/actions/start/action.yml", action)
    files.write("ci/other.sh", 'gh workflow run build.yml --ref="$GITHUB_REF" --field=tag=c\n')
    action = "runs: {using: composite, steps: [{run: sh other.sh, working-directory: ci}]}"
    files.write(".github/actions/inside/action.yml", action)
    files.write(".github/workflows/site.yml", "on: workflow_dispatch\njobs: {a: {steps: [run: b]}}")
    load = f"on: {{schedule: [cron: 0 2 * * *]}}\njobs:\n  go:\n    steps:\n      - {step}\n"
    files.write(".github/workflows/load.yml", load)
    assert files.read() == expected
    if expected == ["run -s a"]:
        assert files.inventory()[".github/workflows/load.yml go @ 0 2 * * *"] == expected
    own = find_jobs(files.root)[0]
    if expected and expected[0].startswith(("run", "possible")):
        assert own.schedule.times == (Times("0 2 * * *", "UTC"),)
        assert own.schedule.started_by == ".github/workflows/load.yml"
        assert bool(own.schedule.condition) == expected[0].startswith("possible")
        (call,) = next(iter(files.inventory().values()))
        assert call.replace(".github/workflows/build.yml:go:", "") == expected[0]
    else:
        assert own.schedule is None


def test_a_workflow_that_runs_after_a_dispatched_one(files):
    job = "\njobs: {go: {steps: [run: %s]}}"
    for name, text in {
        "a": "on: {schedule: [cron: 0 2 * * *]}" + job % "gh workflow run b.yml",
        "b": "name: B\non: workflow_dispatch" + job % "load",
        "c": "on: {workflow_run: {workflows: [B]}}" + job % "dbt run",
    }.items():
        files.write(f".github/workflows/{name}.yml", text)
    assert files.jobs()["go"].schedule.times == (Times("0 2 * * *", "UTC"),)


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("steps: [run: load]", "run"),
        ("if: vars.ON, steps: [run: load]", "possible: run"),
        ("environment: approval, steps: [run: load]", "possible: run"),
    ],
)
@pytest.mark.parametrize(
    "later",
    [
        "on: {workflow_run: {workflows: [A]}}\njobs: {go: {steps: [run: dbt run], if: "
        "github.event.workflow_run.event == 'schedule'}}",
        "on: {schedule: [cron: 0 2 * * *]}\n"
        "jobs: {a: {uses: ./.github/workflows/a.yml}, go: {needs: a, steps: [run: dbt run]}}",
    ],
    ids=["workflow_run", "needs"],
)
def test_a_job_after_a_workflow_that_may_not_succeed(files, job, later, expected):
    on = "on: {schedule: [cron: 0 2 * * *], workflow_call: }"
    files.write(".github/workflows/a.yml", f"name: A\n{on}\njobs: {{a: {{{job}}}}}")
    files.write(".github/workflows/b.yml", later)
    assert list(files.inventory().values()) == [[expected]]


@pytest.mark.parametrize(
    ("file", "line"),
    [
        (
            cron_job("suspend: true, schedule: 0 0 1 1 *"),
            "kubectl create job a --from=cronjob/CronJob",
        ),
        (databricks("name: a"), "databricks bundle run -t prod go"),
    ],
)
def test_a_job_that_a_scheduled_command_starts_by_name(files, file, line):
    files.write(*file)
    starter = f"on: {{schedule: [cron: 0 2 * * *]}}\njobs: {{a: {{steps: [run: {line}]}}}}"
    files.write(".github/workflows/a.yml", starter)
    ((label, calls),) = files.inventory().items()
    assert label.endswith("@ started by .github/workflows/a.yml (0 2 * * *)")
    assert calls == ["possible: run"]


def test_a_flow_that_another_triggers(files):
    files.write(
        "flows/load.yml",
        "{id: load, namespace: n, tasks: [], triggers: [{id: t, cron: 0 2 * * *}]}",
    )
    files.write("flows/adhoc.yml", "{id: adhoc, namespace: n, tasks: []}")
    files.write(
        "flows/build.yml",
        """
        id: build
        namespace: n
        tasks: [{id: a, type: io.kestra.plugin.dbt.cli.DbtCLI, commands: [dbt run]}]
        triggers:
          - {id: good, preconditions: {flows: [{flowId: load, states: [SUCCESS]}]}}
          - {id: bad, preconditions: {flows: [{flowId: load, states: [FAILED]}]}}
          - {id: other, preconditions: {flows: [{flowId: adhoc, states: [SUCCESS]}]}}
        """,
    )
    assert files.inventory() == {
        "flows/build.yml good @ after load": ["run"],
        "flows/build.yml bad @ after load": ["possible: run"],
        "flows/build.yml other": ["run"],
    }


def test_a_cloud_job_that_another_triggers(files):
    files.write(
        "jobs.yml",
        """
        jobs:
          first: {linked_id: 1, triggers: {schedule: true}, execute_steps: [dbt seed]}
          second:
            job_completion_trigger_condition: {condition: {job_id: 1, statuses: [10]}}
            execute_steps: [dbt run]
          third:
            job_completion_trigger_condition: {condition: {job_id: 7, statuses: [10]}}
            execute_steps: [dbt test]
        """,
    )
    assert files.inventory() == {
        "jobs.yml first @ a schedule": ["seed"],
        "jobs.yml second @ after job 1": ["run"],
        "jobs.yml third @ after job 7": ["possible: test"],
    }


def test_flows_that_all_follow_their_namespace(files):
    task = "{id: a, type: io.kestra.plugin.dbt.cli.DbtCLI, commands: [dbt run]}"
    follows = "{id: t, type: a.Flow, conditions: [{type: a.ExecutionNamespace, namespace: n}]}"
    for number in range(15):
        files.write(
            f"flows/{number}.yml",
            f"{{id: f{number}, namespace: n, tasks: [], triggers: [{follows}]}}",
        )
    files.write(
        "flows/load.yml", "{id: load, namespace: n, tasks: [], triggers: [cron: 0 2 * * *]}"
    )
    files.write(
        "flows/build.yml", f"{{id: build, namespace: n, tasks: [{task}], triggers: [{follows}]}}"
    )
    assert files.jobs()["t"].schedule.times == (Times("0 2 * * *", "UTC"),)
