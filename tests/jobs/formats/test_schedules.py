"""What starts a job, and what keeps a schedule from running it."""

import pytest

from pytest_selectors.jobs.schedule import Event, Times

WORKFLOW = ".github/workflows/a.yml"
GITLAB = ".gitlab-ci.yml"
STEPS = "{runs-on: ubuntu-latest, steps: [run: dbt run]}"
ON_SCHEDULE = "{if: $CI_PIPELINE_SOURCE == 'schedule'}"


def github(on="schedule: [cron: 0 2 * * *]", more=""):
    return WORKFLOW, f"on: {{{on}}}\njobs: {{go: {{steps: [run: dbt run], {more}}}}}"


def gitlab(others="", more="stage: deploy"):
    return GITLAB, f"go: {{script: dbt run, rules: [{ON_SCHEDULE}], {more}}}\n{others}"


def kestra(trigger="cron: 0 2 * * *", before="", more=""):
    task = f"{{id: a, type: io.kestra.plugin.dbt.cli.DbtCLI, commands: [dbt run], {more}}}"
    return (
        "f.yml",
        f"id: f\nnamespace: n\ntasks: [{before}{task}]\ntriggers: [{{id: t, {trigger}}}]",
    )


def cron_job(spec="schedule: 0 2 * * *"):
    pod = "{spec: {template: {spec: {containers: [{image: x, command: [dbt, run]}]}}}}"
    return "k.yml", f"apiVersion: batch/v1\nkind: CronJob\nspec: {{{spec}, jobTemplate: {pod}}}"


def databricks(job, task=""):
    tasks = f"tasks: [{{task_key: a, dbt_task: {{commands: [dbt run]}}, {task}}}]"
    return "databricks.yml", f"resources: {{jobs: {{go: {{{job}, {tasks}}}}}}}"


def azure(schedule):
    return "azure-pipelines.yml", f"schedules: [{{{schedule}}}]\nsteps: [script: dbt run]"


def circle(workflow, use="go", others=""):
    jobs = "version: 2.1\njobs: {go: {steps: [run: dbt run]}}"
    return (
        ".circleci/config.yml",
        f"{jobs}\nworkflows: {{w: {{{workflow}, jobs: [{use}]}}, {others}}}",
    )


def cloud(more):
    return (
        "jobs.yml",
        f"jobs: {{go: {{execute_steps: [dbt run], triggers: {{schedule: true}}, {more}}}}}",
    )


def other(keys):
    return "x.yml", f"go: {{command: dbt run, {keys}}}"


QUARTZ = "schedule: {quartz_cron_expression: 0 0 2 ? * 2, timezone_id: CET}"
SWITCHES_OFF = "{type: a.S, values: {disabled: true}}"
CIRCLE_CRON = "triggers: [schedule: {cron: 0 2 * * *}]"
SCHEDULED = "{equal: [scheduled_pipeline, << pipeline.trigger_source >>]}"


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (github(), [Times("0 2 * * *", "UTC")]),
        (
            github("schedule: [{cron: 0 2 * * *, timezone: CET}, cron: 5 * * * *]"),
            [Times("0 2 * * *", "CET"), Times("5 * * * *", "UTC")],
        ),
        (gitlab(), []),
        (kestra("cron: 0 0 2 * * *, withSeconds: true"), [Times("0 2 * * *", "UTC")]),
        (kestra("cron: 0 2 * * *, conditions: [type: a.DayWeek]"), []),
        (cron_job("schedule: '@daily', timeZone: CET"), [Times("0 0 * * *", "CET")]),
        (databricks(QUARTZ), [Times("0 2 * * 1", "CET")]),
        (databricks("trigger: {periodic: {interval: 6, unit: HOURS}}"), [Times(interval=21600)]),
        (azure("cron: 0 2 * * *, always: true"), [Times("0 2 * * *", "UTC")]),
        (circle(CIRCLE_CRON), [Times("0 2 * * *", "UTC")]),
        (cloud("schedule: {cron: 0 2 * * *}"), [Times("0 2 * * *", "UTC")]),
        (("crontab", "CRON_TZ=CET\n0 2 * * * dbt run\n"), [Times("0 2 * * *", "CET")]),
        (other("interval: 15m"), [Times(interval=900)]),
    ],
)
def test_times(files, file, expected):
    files.write(*file)
    (job,) = files.jobs().values()
    assert [call.status.value for call in job.calls] == ["sure"]
    assert job.schedule.is_on
    assert list(job.schedule.times) == expected


@pytest.mark.parametrize(
    "file",
    [
        github("schedule: [cron: 0 0 30 2 *]"),
        github("schedule: [cron: '@daily']"),
        github("schedule: {cron: 0 2 * * *}"),
        github(more="needs: absent"),
        github(more="if: github.event.workflow_run.conclusion == 'success'"),
        (".github/workflows/old/a.yml", github()[1]),
        ("dbt/.github/workflows/a.yml", github()[1]),
        gitlab("push: {script: x, except: [schedules]}\nafter: {script: x, needs: [push]}"),
        gitlab("workflow: {rules: [if: $CI_MERGE_REQUEST_IID]}"),
        kestra("cron: 0 0 31 2 *"),
        ("f.yml", kestra("type: a.S, cron: 0 2 * * *")[1] + f"\npluginDefaults: [{SWITCHES_OFF}]"),
        databricks(f"{QUARTZ}, max_concurrent_runs: 0"),
        cron_job("schedule: 0 0 31 2 *"),
        databricks("schedule: {quartz_cron_expression: 0 0 0 30 2 ?}"),
        circle(f"when: {{and: [{SCHEDULED}, false]}}"),
        cloud("is_active: false"),
        other("schedule: None"),
        other("schedule: '@once'"),
        other("schedule: '@daily', is_paused: true"),
        other("schedule: '@daily', status: PAUSED"),
        other("schedule: '@daily', is_paused_upon_creation: true"),
        other("schedule: {cron: '@daily', active: false}"),
    ],
)
def test_a_schedule_that_does_not_run_the_job(files, file):
    files.write(*file)
    (job,) = files.jobs().values()
    assert job.schedule is None or not job.schedule.is_on


@pytest.mark.parametrize(
    "file",
    [
        github(more="new-key: x"),
        github("schedule: [cron: 0 25 * * *]"),
        databricks("schedule: {quartz_cron_expression: 0 0 0 1 1 ? 2099}"),
        gitlab(more="new_key: x"),
        gitlab(more="stage: absent"),
        (WORKFLOW, github()[1].replace("[run:", "[{if: vars.X, run: gh run cancel 1}, run:")),
        gitlab("ask: {script: x, rules: [when: manual]}"),
        gitlab("ask: {script: x, when: manual, allow_failure: false}"),
        gitlab("ask: {script: x, when: manual}", "needs: [ask]"),
        gitlab("maybe: {script: x, rules: [if: $X]}", "needs: [maybe]"),
        (
            GITLAB,
            ".a: {only: {variables: [$X]}}\n"
            "go: {extends: .a, only: {refs: [schedules]}, script: dbt run}",
        ),
        (GITLAB, "a: {script: x, except: [schedules]}\ngo: {script: dbt run}"),
        ("ci/gitlab.yml", gitlab()[1]),
        kestra(more="taskCache: {enabled: true}"),
        kestra(before="{id: p, type: io.kestra.plugin.core.flow.Pause}, "),
        kestra("cron: 0 2 * * *, conditions: [type: a.DateTimeBetween]"),
        cron_job("schedule: 0 2 * * *, newKey: x"),
        cron_job("schedule: 0 2 * * *, suspend: '{{ .Values.off }}'"),
        databricks(QUARTZ, "run_if: AT_LEAST_ONE_FAILED"),
        databricks("schedule: {quartz_cron_expression: 0 0 2 * * ?, pause_status: '${var.x}'}"),
        azure("cron: 0 2 * * *"),
        azure("cron: 0 2 * * *, always: true, branches: {include: [old]}"),
        circle(f"when: {{and: [{SCHEDULED}, << pipeline.parameters.x >>]}}"),
        circle(CIRCLE_CRON, "{ask: {type: approval}}, {go: {requires: [ask]}}"),
        cloud("new_key: x"),
        other("schedule: '@daily', hold: until Monday"),
        other("schedule: sometimes"),
        ("x.yml", "when: [event: cron]\nsteps: {go: {commands: [dbt run]}}"),
        github("schedule: [cron: 0 2 L * *]"),
        (WORKFLOW, github()[1].replace("[run:", "[run: echo off for now; exit 1, run:")),
        kestra("cron: 0 2 * * *, conditions: [type: a.TimeBetween]"),
        ("f.yml", kestra()[1] + "\ninputs: [id: reason]"),
        (
            "azure-pipelines.yml",
            "schedules: [{cron: 0 2 * * *, always: true}]\n"
            "jobs: [{job: a, dependsOn: absent, steps: [script: dbt run]}]",
        ),
        other("dbt-schedule: 0 2 * * *"),
        other("triggers: [{type: timer, cron: 0 2 * * *}]"),
        github(more="environment: prod-approval"),
        github(more="needs: ask}, ask: {environment: prod, steps: [run: echo ok]"),
        (WORKFLOW, github()[1].replace("[run:", "[uses: trstringer/manual-approval@v1, run:")),
        github(more='if: "${{ false }}\\n"'),
        (GITLAB, "go: {script: dbt run, rules: [if: $SCHEDULE_TYPE == 'nightly']}"),
        (GITLAB, "go: {script: dbt run, rules: [if: '\"schedule\" == $CI_PIPELINE_SOURCE']}"),
        circle("when: << pipeline.parameters.run-schedule >>"),
        databricks("schedule: '${var.when}'"),
        (
            "release.yml",
            "apiVersion: v2\nkind: HelmRelease\n"
            "spec: {values: {job: {schedule: 0 2 * * *, command: [dbt, run]}}}",
        ),
        ("k8s/archive/k.yml", cron_job()[1]),
        ("flows/old/f.yml", kestra()[1]),
        ("crontab.disabled", "0 2 * * * dbt run\n"),
    ],
)
def test_a_schedule_that_may_not_run_the_job(files, file):
    files.write(*file)
    assert list(files.inventory().values()) == [["possible: run"]]
    assert next(iter(files.jobs().values())).schedule.is_on


@pytest.mark.parametrize(
    "file",
    [
        github(more="environment: prod"),
        github(more="if: \"!contains(github.event.head_commit.message, 'skip')\""),
        (WORKFLOW, github()[1].replace("[run:", "[{if: vars.X, run: exit 1}, run:")),
        ("f.yml", kestra()[1] + "\ninputs: [{id: reason, required: false}]"),
        other("cron_expression: 0 2 * * *"),
        gitlab("optional: {script: x, when: manual}"),
        gitlab("maybe: {script: x, rules: [if: $X]}", "needs: [{job: maybe, optional: true}]"),
        (
            GITLAB,
            "go: {script: dbt run, rules: [{if: $CI_PIPELINE_SOURCE != 'schedule', when: never},"
            " when: always]}",
        ),
        circle(f"when: {{and: [{SCHEDULED}, equal: [a, << pipeline.schedule.name >>]]}}"),
        circle("max_auto_reruns: 1", others=f"nightly: {{when: {SCHEDULED}, jobs: []}}"),
        ("x.yml", "default: {schedule: '@daily'}\ngo: {command: dbt run}"),
    ],
)
def test_a_schedule_that_surely_runs_the_job(files, file):
    files.write(*file)
    assert list(files.inventory().values()) == [["run"]]
    assert next(iter(files.jobs().values())).schedule.is_on


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (github("push: , pull_request: "), {Event.MERGE, Event.REVIEW}),
        (github("push: , pull_request: ", "if: github.event_name != 'push'"), {Event.REVIEW}),
        (github("push: {branches-ignore: [main]}"), {Event.REVIEW}),
        (github("workflow_dispatch: "), set()),
        ((GITLAB, "go: {script: dbt run}"), {Event.MERGE}),
        ((GITLAB, "go: {script: dbt run, rules: [if: $CI_MERGE_REQUEST_IID]}"), {Event.REVIEW}),
        ((GITLAB, "go: {script: dbt run, when: manual}"), set()),
        (
            ("jobs.yml", "jobs: {a: {execute_steps: [dbt run], triggers: {on_merge: true}}}"),
            {Event.MERGE},
        ),
        (
            ("azure-pipelines.yml", "trigger: none\npr: [main]\nsteps: [script: dbt run]"),
            {Event.REVIEW},
        ),
        (circle("max_auto_reruns: 1"), {Event.MERGE}),
    ],
)
def test_events(files, file, expected):
    files.write(*file)
    (job,) = files.jobs().values()
    assert job.events == expected


def test_a_skip_passes_through_a_job_that_always_runs(files):
    files.write(
        WORKFLOW,
        """
        on: {schedule: [cron: 0 2 * * *], workflow_dispatch: }
        jobs:
          backfill: {if: github.event_name == 'workflow_dispatch', steps: [run: echo]}
          load: {needs: backfill, if: always(), steps: [run: echo]}
          skipped: {needs: load, steps: [run: dbt run]}
          kept:
            needs: load
            if: always() && needs.load.result == 'success'
            steps: [run: dbt test]
        """,
    )
    assert files.inventory() == {
        f"{WORKFLOW} skipped": ["run"],
        f"{WORKFLOW} kept @ 0 2 * * *": ["test"],
    }


def test_a_workflow_follows_another_by_its_name_and_has_its_times(files):
    files.write(
        ".github/workflows/load.yml", "name: Ingest\non: {schedule: [cron: 0 2 * * *]}\njobs: {}"
    )
    files.write(*github("workflow_run: {workflows: [load]}"))
    assert files.jobs()["go"].schedule is None
    files.write(*github("workflow_run: {workflows: [Ingest]}"))
    schedule = files.jobs()["go"].schedule
    assert (schedule.started_by, schedule.times) == ("Ingest", (Times("0 2 * * *", "UTC"),))


def test_a_child_pipeline_is_not_started_by_the_schedule_itself(files):
    files.write(GITLAB, f"start: {{trigger: {{include: ci/dbt.yml}}, rules: [{ON_SCHEDULE}]}}")
    files.write(
        "ci/dbt.yml", f"a: {{script: dbt run, rules: [{ON_SCHEDULE}]}}\nb: {{script: dbt test}}"
    )
    assert files.inventory() == {f"{GITLAB} start @ a pipeline schedule": ["idle: run", "test"]}


@pytest.mark.parametrize(
    ("root", "name", "text"),
    [
        ((GITLAB, "a: {script: x}"), "ci/gitlab.yml", gitlab()[1]),
        (("databricks.yml", "include: [jobs/*.yml]"), "old/job.yml", databricks(QUARTZ)[1]),
        (("kustomization.yaml", "resources: []"), *cron_job()),
    ],
)
def test_a_file_that_its_tool_does_not_load(files, root, name, text):
    files.write(*root)
    files.write(name, text)
    (job,) = files.jobs().values()
    assert job.schedule is None or not job.schedule.is_on


@pytest.mark.parametrize(
    "file",
    [
        github(more="environment: {name: prod, url: x}"),
        github(more="needs: load}, load: {environment: prod, steps: [run: ./load.sh]"),
        (
            WORKFLOW,
            "on: {schedule: [cron: 0 2 * * *]}\n"
            "jobs: {go: {uses: ./.github/workflows/b.yml, with: {place: prod}}}",
        ),
        github("workflow_run: {workflows: [Load]}"),
        gitlab(more="environment: {name: prod}"),
        (
            "azure-pipelines.yml",
            "schedules: [{cron: 0 2 * * *, always: true}]\njobs: [{deployment: a, environment: "
            "prod, strategy: {runOnce: {deploy: {steps: [script: dbt run]}}}}]",
        ),
    ],
)
def test_a_schedule_names_the_environments_that_could_hold_its_job(files, file):
    job = "{environment: '${{ inputs.place }}', steps: [run: dbt run]}"
    load = "jobs: {a: {environment: prod, steps: [run: load]}}"
    files.write(
        ".github/workflows/c.yml", f"name: Load\non: {{schedule: [cron: 0 1 * * *]}}\n{load}"
    )
    if "b.yml" in file[1]:
        on = "on: {workflow_call: {inputs: {place: {}}}}"
        files.write(".github/workflows/b.yml", f"{on}\njobs: {{b: {job}}}")
    files.write(*file)
    assert list(files.inventory().values()) == [["run"]]
    assert next(iter(files.jobs().values())).schedule.environments == {"prod"}


def test_a_scheduled_pipeline_of_circleci_sets_parameters(files):
    name, text = circle(f"when: {SCHEDULED}")
    text = text.replace("dbt run", "dbt run -s << pipeline.parameters.tag >>")
    files.write(name, text + "\nparameters: {tag: {default: a}}")
    assert files.read() == ["possible: run -s a"]
    assert list(files.inventory().values()) == [["run -s <pipeline.parameters.tag>"]]
