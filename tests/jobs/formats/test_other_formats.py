"""Kubernetes, Argo, Azure, CircleCI, Databricks, crontabs and YAML of no known format."""

import pytest

from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.placeholder import readable


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("{commands: [cd dbt, dbt run -s a]}", ["run -s a"]),
        ("{command: [dbt, run, -s, a b]}", ["run -s a b"]),
        ("{command: dbt, args: [test, -s, $(TAG)], env: [{name: TAG, value: c}]}", ["test -s c"]),
        ("{image: x, command: [dbt, run, -s, '${TAG}']}", ["run -s <TAG>"]),
        ("{image: acme/dbt, command: run -s a}", ["run -s a"]),
        (
            "{image: x, entrypoint: bash -c, command: [dbt run -s $$A], environment: [A=b]}",
            ["run -s b"],
        ),
        ("{build: ., command: run --select dbt_a}", ["unread: 2"]),
        ("{env: {TAG: a}, inner: {script: dbt run -s $TAG}}", ["run -s a"]),
        ("{when: x, script: dbt run}", ["run"]),
        ("{inner: {when: x, script: dbt run}}", ["possible: run"]),
        ("{on_failure: {script: dbt run}}", ["possible: run"]),
        ("{enabled: false, script: dbt run}", ["idle: run"]),
        ("{script: [{dbt run --vars a: b}]}", ["unread: 2"]),
    ],
)
def test_other_yaml(files, job, expected):
    files.write("any.yml", f"tasks:\n  go: {job}\n")
    assert files.read("go") == expected


def test_a_schedule_beside_a_command(files):
    files.write("any.yml", "a: {schedule: 0 1 * * *, command: dbt run}\nb: {command: dbt test}\n")
    assert files.inventory() == {"any.yml a @ 0 1 * * *": ["run"], "any.yml b": ["test"]}


def test_cron_jobs(files):
    files.write("bin/nightly.sh", "dbt run -s $TAG\n")
    files.write(
        "k8s.yml",
        """
        {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {TAG: a}}
        ---
        apiVersion: batch/v1
        kind: CronJob
        metadata: {name: nightly}
        spec:
          schedule: 0 2 * * *
          jobTemplate: {spec: {template: {spec: {containers: [
            {image: x, command: [/app/bin/nightly.sh], envFrom: [{configMapRef: {name: settings}}]}
          ]}}}}
        ---
        apiVersion: batch/v1
        kind: CronJob
        metadata: {name: opaque}
        spec:
          schedule: 0 3 * * *
          jobTemplate: {spec: {template: {spec: {containers: [{image: acme/dbt}]}}}}
        ---
        apiVersion: batch/v1
        kind: CronJob
        metadata: {name: paused}
        spec:
          schedule: 0 4 * * *
          suspend: true
          jobTemplate: {spec: {template: {spec: {containers: [{image: acme/dbt, args: [seed]}]}}}}
        """,
    )
    assert files.inventory() == {
        "bin/nightly.sh": ["run -s <TAG>"],
        "k8s.yml nightly @ 0 2 * * *": ["run -s a"],
        "k8s.yml opaque @ 0 3 * * *": ["unread: 17"],
        "k8s.yml paused @ 0 4 * * * (off)": ["idle: seed"],
    }


def test_argo(files):
    files.write(
        "argo/library.yml",
        """
        apiVersion: argoproj.io/v1alpha1
        kind: WorkflowTemplate
        metadata: {name: library}
        spec:
          templates:
            - name: build
              inputs: {parameters: [{name: tag}]}
              script: {image: x, command: [bash], source: "dbt run -s {{inputs.parameters.tag}}"}
        """,
    )
    files.write(
        "argo/cron.yml",
        """
        apiVersion: argoproj.io/v1alpha1
        kind: CronWorkflow
        metadata: {name: nightly}
        spec:
          schedules: [0 2 * * *]
          workflowSpec:
            entrypoint: main
            templates:
              - name: main
                steps:
                  - - name: each
                      templateRef: {name: library, template: build}
                      withItems: [a, b]
                      arguments: {parameters: [{name: tag, value: "{{item}}"}]}
                  - - {name: maybe, template: check, when: "{{steps.each.status}} == Failed"}
              - {name: check, container: {image: x, command: [dbt, test]}}
              - {name: unused, container: {image: x, command: [dbt, seed]}}
        """,
    )
    assert files.inventory() == {
        "argo/cron.yml nightly @ 0 2 * * *": ["run -s a", "run -s b", "possible: test"]
    }


def test_azure(files):
    files.write(
        "ci/steps.yml",
        """
        parameters: [{name: tag, default: a}]
        steps:
          - {displayName: Test, bash: "dbt test -s ${{ parameters.tag }}"}
        """,
    )
    files.write(
        "azure-pipelines.yml",
        """
        schedules: [{cron: 0 2 * * *, always: true, branches: {include: [main]}}]
        variables: {tag: night}
        stages:
          - stage: build
            jobs:
              - job: models
                steps:
                  - script: dbt run -s $(tag) $TAG
                    condition: and(succeeded(), eq(variables['Build.Reason'], 'Schedule'))
                  - {template: ci/steps.yml, parameters: {tag: b}}
          - {stage: gated, condition: "eq(variables.x, 1)", jobs: []}
          - {stage: after, jobs: [{job: seeds, steps: [{script: dbt seed}]}]}
        """,
    )
    assert files.inventory() == {
        "azure-pipelines.yml @ 0 2 * * *": ["run -s night night", "test -s b", "possible: seed"]
    }
    assert files.read("models") == ["possible: run -s night night", "test -s b"]


def test_circleci(files):
    files.write(
        ".circleci/config.yml",
        """
        version: 2.1
        commands:
          check: {parameters: {tag: {}}, steps: [{run: dbt test -s << parameters.tag >>}]}
        jobs:
          build:
            parameters: {tag: {default: all}}
            steps:
              - checkout
              - run: {command: dbt run -s << parameters.tag >>, working_directory: ~/project/dbt}
              - check: {tag: x}
        workflows:
          commit: {jobs: [build]}
          nightly:
            triggers: [{schedule: {cron: 0 2 * * *}}]
            jobs: [{build: {tag: night}}]
        """,
    )
    assert files.inventory() == {
        ".circleci/config.yml build @ 0 2 * * *": ["run -s night", "test -s x"]
    }
    assert files.calls("build")[0].command.folder == files.root / "dbt"


def test_databricks_bundle(files):
    files.write(
        "databricks.yml",
        """
        bundle: {name: shop}
        include: [resources/*.yml]
        variables: {tag: {default: few}, verb: {default: run}}
        targets:
          dev: {mode: development, default: true}
          prod: {variables: {tag: all}}
        """,
    )
    files.write(
        "resources/job.yml",
        """
        resources:
          jobs:
            nightly:
              schedule: {quartz_cron_expression: 0 0 2 * * ?}
              tasks:
                - task_key: models
                  dbt_task:
                    project_directory: ../dbt
                    profiles_directory: profiles
                    commands: ["dbt ${var.verb} -s ${var.tag} -t ${bundle.target}"]
        """,
    )
    assert files.inventory() == {
        "resources/job.yml nightly @ 0 0 2 * * ? (prod)": ["run -s all -t prod"]
    }
    assert files.read("nightly") == ["run -s all -t prod"]
    assert files.read("nightly", {"bundle.target": "dev"}) == ["run -s few -t dev"]
    assert files.command().folder == files.root / "dbt"
    assert files.command().env == {"DBT_PROFILES_DIR": str(files.root / "dbt/profiles")}
    with pytest.raises(SelectorsError, match="Did you mean prod"):
        files.read("nightly", {"bundle.target": "prd"})

    with (files.root / "databricks.yml").open("a") as file:
        file.write("  staging: {}\n")
    assert files.read() == ["possible: run -s all -t prod", "possible: run -s few -t staging"]


def test_crontab(files):
    files.write(
        "deploy/crontab",
        """
        # 0 1 * * * dbt clone
        DBT_TARGET=prod
        0 2 * * 1-5 root cd /srv/dbt && dbt run -s a >> /var/log/dbt.log 2>&1
        @hourly dbt test -s b % not a word
        """,
    )
    assert files.inventory() == {
        "deploy/crontab 0 2 * * 1-5 @ 0 2 * * 1-5": ["run -s a"],
        "deploy/crontab @hourly @ @hourly": ["test -s b"],
    }
    command = files.command("0 2 * * 1-5")
    assert (readable(str(command.folder)), command.env["DBT_TARGET"]) == ("/srv/dbt", "prod")


def test_a_containers_script_keeps_its_lines(files):
    files.write(
        "cloudbuild.yaml",
        """
        steps:
          - entrypoint: bash
            args:
              - -c
              - |
                dbt seed
                ssh host dbt run
                dbt test
        """,
    )
    assert files.read() == ["seed", "unread: 7", "test"]
    assert [call.at.line for call in files.calls()] == [6, 7, 8]


def test_a_buildspecs_phases_share_one_shell(files):
    files.write(
        "buildspec.yml",
        """
        phases:
          install: {commands: [export DBT_TARGET=prod, dbt seed]}
          build: {commands: [dbt run]}
        """,
    )
    assert files.inventory() == {"buildspec.yml": ["seed", "run"]}
    assert files.command("build").env == {"DBT_TARGET": "prod"}


def test_fivetrans_target(files):
    files.write("deployment.yml", "jobs: [{name: a, targetName: prod, steps: [command: dbt run]}]")
    assert files.command("a").hosted_target == "prod"


def test_an_anchor_is_listed_where_it_is_used(files):
    files.write("any.yml", "definitions: [step: &a {script: [dbt run]}]\nnightly: [step: *a]")
    assert files.inventory() == {"any.yml nightly": ["run"]}


def test_meltanos_schedule(files):
    files.write("meltano.yml", "jobs: [tasks: [dbt:run]]\nschedules: [interval: '@daily']")
    assert files.inventory() == {"meltano.yml tasks @ @daily": ["unread: 1"]}


def test_azures_templates_and_blocks(files):
    files.write(
        "ci/base.yml",
        """
        parameters: [{name: full, default: false}]
        variables:
          DBT_TARGET: dev
          ${{ if eq(parameters.full, true) }}:
            DBT_TARGET: prod
        steps:
          - ${{ if eq(parameters.full, true) }}:
              - script: dbt run -s all
          - ${{ else }}:
              - script: dbt run -s few
          - script: echo "##vso[task.setvariable variable=tag]x"
          - script: dbt test -s $(tag)
        """,
    )
    files.write(
        "azure-pipelines.yml",
        "pool: x\nvariables: {tag: a}\nextends: {template: ci/base.yml, parameters: {full: true}}",
    )
    assert files.read() == ["run -s all", "idle: run -s few", "test -s <tag>"]
    assert files.calls()[0].command.env["DBT_TARGET"] == "prod"


def test_a_databricks_job_passes_parameters_to_the_one_that_it_starts(files):
    files.write(
        "databricks.yml",
        """
        resources:
          jobs:
            outer:
              tasks:
                - task_key: start
                  run_job_task: {job_id: "${resources.jobs.inner.id}", job_parameters: {tag: a}}
            inner:
              parameters: [{name: tag, default: b}]
              tasks: [{task_key: go, dbt_task: {commands: ["dbt run -s {{job.parameters.tag}}"]}}]
        """,
    )
    assert (files.read("outer"), files.read("inner")) == (["run -s a"], ["run -s b"])


def test_a_switch_that_is_not_known_counts_even_for_a_named_job(files):
    files.write("any.yml", "a: {command: dbt run, frozen: true}\nb: {command: dbt run, pool: x}")
    assert (files.read("a"), files.read("b")) == (["possible: run"], ["run"])


def test_a_command_runs_only_on_the_schedule_beside_it(files):
    files.write(
        "any.yml",
        """
        jobs:
          - {schedule: 0 1 * * *, command: dbt run}
          - {schedule: None, command: dbt seed}
        """,
    )
    assert files.inventory() == {"any.yml jobs @ 0 1 * * *": ["run", "idle: seed"]}


def test_a_selection_beside_a_command_is_unread(files):
    files.write("any.yml", "go: {command: dbt run, exclude: a}")
    assert "unread: 1" in files.read("go")


def test_an_azure_condition_on_what_a_script_has_set(files):
    files.write(
        "azure-pipelines.yml",
        """
        variables: {go: 'yes'}
        steps:
          - script: echo "##vso[task.setvariable variable=go]no"
          - {script: dbt run, condition: "eq(variables.go, 'yes')"}
        """,
    )
    assert files.read() == ["possible: run"]


def test_an_azure_group_overrides_the_variables_before_it(files):
    variables = "variables: [{name: tag, value: a}, group: shared]"
    files.write("azure-pipelines.yml", f"{variables}\nsteps: [script: dbt run -s $(tag)]")
    assert files.calls()[0].needs == ("shared",)
    assert files.read(values={"shared": "TAG=b"}) == ["run -s b"]


def test_an_argo_step_with_no_items_is_skipped(files):
    step = "{name: a, withItems: [], inline: {container: {command: [dbt, run]}}}"
    spec = f"{{entrypoint: main, templates: [{{name: main, steps: [[{step}]]}}]}}"
    files.write("w.yml", f"apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nspec: {spec}")
    assert "run" not in files.read()


def test_a_group_of_variables_is_asked_for(files):
    files.write("render.yaml", "go: {startCommand: dbt run, envVars: [fromGroup: shared]}")
    assert files.calls()[0].needs == ("shared",)


def test_a_databricks_task_that_starts_dbt_cloud_is_unread(files):
    task = "{task_key: a, dbt_platform_task: {dbt_platform_job_id: '3'}}"
    files.write("databricks.yml", f"resources: {{jobs: {{go: {{tasks: [{task}]}}}}}}")
    assert files.inventory() == {"databricks.yml go": ["unread: 1"]}
