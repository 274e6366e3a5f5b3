"""The order of calls in each format."""

import pytest

KESTRA = "type: io.kestra.plugin"
CASES = {
    "steps and needs": (
        ".github/workflows/a.yml",
        """
        on: push
        jobs:
          last: {needs: between, steps: [run: dbt run -s c]}
          between: {needs: first, steps: [run: echo]}
          first: {steps: [run: dbt run -s a, run: dbt run -s b]}
          beside: {steps: [run: dbt run -s d]}
        """,
        "a<b a<c a|d b<c b|d c|d",
    ),
    "a matrix and a step in the background": (
        ".github/workflows/a.yml",
        """
        on: push
        jobs:
          go:
            strategy: {matrix: {x: [a, b]}}
            steps: [run: "dbt run -s ${{ matrix.x }}"]
          then: {needs: go, steps: [{run: dbt run -s c, background: true}]}
        """,
        "a|b a?c b?c",
    ),
    "stages, needs and a child that nothing waits for": (
        ".gitlab-ci.yml",
        """
        late: {stage: deploy, script: [dbt run -s c]}
        early: {stage: build, before_script: [dbt run -s a], script: [dbt run -s b]}
        free: {stage: deploy, needs: [], script: [dbt run -s d]}
        """,
        "a<b a<c a|d b<c b|d c|d",
    ),
    "Kestra's sequences, parallels and DAGs": (
        "flow.yml",
        f"""
        id: f
        namespace: n
        tasks:
          - {{id: a, {KESTRA}.dbt.cli.DbtCLI, commands: [dbt run -s a]}}
          - id: graph
            {KESTRA}.core.flow.Dag
            tasks:
              - task: {{id: c, {KESTRA}.dbt.cli.DbtCLI, commands: [dbt run -s c]}}
                dependsOn: [b]
              - {{task: {{id: b, {KESTRA}.dbt.cli.DbtCLI, commands: [dbt run -s b]}}}}
              - {{task: {{id: d, {KESTRA}.dbt.cli.DbtCLI, commands: [dbt run -s d]}}}}
        """,
        "a<b a<c a<d b<c b|d c|d",
    ),
    "Argo's steps and DAGs": (
        "argo.yml",
        """
        apiVersion: argoproj.io/v1alpha1
        kind: Workflow
        metadata: {name: w}
        spec:
          entrypoint: main
          templates:
            - name: main
              steps:
                - [{name: first, inline: {container: {image: x, command: [dbt, run, -s, a]}}}]
                - [{name: then, template: graph}]
            - name: graph
              dag:
                tasks:
                  - {name: b, inline: {container: {image: x, command: [dbt, run, -s, b]}}}
                  - {name: c, depends: b, inline: {container: {command: [dbt, run, -s, c]}}}
                  - {name: d, inline: {container: {image: x, command: [dbt, run, -s, d]}}}
        """,
        "a<b a<c a<d b<c b|d c|d",
    ),
    "a pod's containers": (
        "job.yml",
        """
        apiVersion: batch/v1
        kind: Job
        metadata: {name: j}
        spec:
          template:
            spec:
              containers:
                - {image: x, command: [dbt, run, -s, b]}
                - {image: x, command: [dbt, run, -s, c]}
              initContainers: [{image: x, command: [dbt, run, -s, a]}]
        """,
        "a<b a<c b|c",
    ),
    "Databricks": (
        "databricks.yml",
        """
        resources:
          jobs:
            j:
              tasks:
                - {task_key: y, depends_on: [task_key: x], dbt_task: {commands: [dbt run -s c]}}
                - {task_key: x, dbt_task: {commands: [dbt run -s a, dbt run -s b]}}
                - {task_key: z, dbt_task: {commands: [dbt run -s d]}}
        """,
        "a<b a<c a|d b<c b|d c|d",
    ),
    "Azure's stages and jobs": (
        "azure-pipelines.yml",
        """
        pool: x
        stages:
          - {stage: one, jobs: [{job: j, steps: [script: dbt run -s a, script: dbt run -s b]}]}
          - stage: two
            jobs: [{job: k, steps: [script: dbt run -s c]}, {job: l, steps: [script: dbt run -s d]}]
        """,
        "a<b a<c a<d b<c b<d c|d",
    ),
    "CircleCI": (
        ".circleci/config.yml",
        """
        version: 2.1
        jobs:
          x: {steps: [run: dbt run -s a, run: dbt run -s b]}
          y: {steps: [run: dbt run -s c]}
          z: {steps: [run: dbt run -s d]}
        workflows: {w: {jobs: [{y: {requires: [first]}}, {x: {name: first}}, z]}}
        """,
        "a<b a<c a|d b<c b|d c|d",
    ),
    "dbt Cloud": (
        "jobs.yml",
        "jobs: {x: {execute_steps: [dbt run -s a, dbt run -s b]},"
        " y: {execute_steps: [dbt run -s c]}}",
        "a<b a/c b/c",
    ),
    "a crontab": ("crontab", "0 2 * * * dbt run -s a\n0 2 * * * dbt run -s b\n", "a|b"),
    "steps of other YAML": ("x.yml", "steps: [script: dbt run -s a, script: dbt run -s b]", "a<b"),
    "steps that say what they wait for": (
        "cloudbuild.yml",
        "steps: [script: dbt run -s a, {script: dbt run -s b, waitFor: ['-']}]",
        "a?b",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_order(files, case):
    name, text, expected = CASES[case]
    files.write(name, text)
    assert files.order() == expected
