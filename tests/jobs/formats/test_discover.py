"""Finding every job of a repository."""

import random
import subprocess

import pytest

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import formats, own_files
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.discover import find_jobs
from pytest_selectors.jobs.formats.base import Format

WITHOUT_A_READER = {
    "main.tf": 'resource "dbtcloud_job" "a" {\n  execute_steps = each.value.commands\n}\n',
    "dataform.tf": "resource {\n  invocation_config {\n  }\n}\n",
    "Dockerfile": 'RUN pip install dbt-core && dbt deps\nCMD ["dbt", "run"]\n',
    "Jenkinsfile": "stage('dbt run') {\n  sh 'dbt run'\n}\n",
    "package.json": '{"scripts": {\n"build": "dataform run"}}',
    "meltano.yml": "plugins: {utilities: [{name: dbt-duckdb, commands: {\n  a: run --select a}}]}",
    "task.sql": "-- dbt run\ncreate task a as execute dbt project b;\n",
    "factory.yml": "dag:\n  env_vars: {DBT_SELECT: 'tag:a'}\n",
    "cloud.yml": "task:\n  dbt_cloud_job_id: 12\n",
    "machine.json": '{"Comment": "dbt run",\n"Command": ["dbt", "build"]}',
    "all.tf": '# every action\nresource "google_dataform_repository_workflow_config" "a" {}\n',
    "image.tf": 'image = "acme/dbt"\nargs = ["build"]\n',
    "own/Dockerfile": 'ENTRYPOINT ["dbt"]\nCMD ["build"]\n',
    "start.sh": "set -e\ngcloud run jobs execute dbt-nightly\n",
    "long.rb": "x = '" + "é " * 900 + "'\nsystem('dbt run')\n",
    "pasted.sh": "set -e\ndbt\xa0run\n",
    "run.ps1": "# dbt run\ndbt build\n",
    "crontab": "0 1 * * * backup\n0 2 * dbt run\n",
    "broken.yml": "jobs: [\n  dbt run\n",
    "chart/job.yaml": "{{- if .Values.on }}\n- dbt\n- run\n{{- end }}\n",
    "defs.yaml": "attributes: {select: a}\ntype: dagster_dbt.DbtProjectComponent\n",
    "note.ipynb": '{"cells": [{"cell_type": "markdown", "source": ["dbt run"]},\n'
    '{"cell_type": "code", "source": ["!dbt run"], "outputs": [{"text": "dbt test"}]}]}',
}
NOT_JOBS = {
    "README.md": "dbt run",
    "docs/example.sh": "dbt run",
    "tests/fixtures/job.yml": "a: {command: dbt run}",
    "a.selectors.yml": "checks: [{command: dbt run}]",
    "node_modules/x/go.sh": "dbt run",
    "setup.sh": "# dbt run\npip install dbt-core\ndbt deps\n",
    "dbt_project.yml": "name: a\nmodel-paths: [sql]\n",
    "selectors.yml": "selectors: [{name: a, description: dbt build --selector a}]",
    "sql/a.yml": "a: {command: dbt run}",
    "manifest.json": '{"metadata": {"dbt_schema_version": 1}, "args": "dbt run"}',
    "variables.tf": 'variable "a" {\n  description = "dbt run --select a"\n}\n',
    "CODEOWNERS": "/transform/dbt/ @data\n",
    ".dockerignore": "dbt/dbt_packages/\n",
    ".pre-commit-config.yaml": "repos: [{hooks: [{entry: dbt compile}]}]",
    "job.schema.json": '{"$defs": {"execute_steps": {"type": "array"}}}',
    "help.ts": "const next = `\n1. Bauen: dbt run --select ${name}`",
    "deploy.sh": "gcloud run jobs deploy dbt-nightly\n",
    "tox.ini": "[testenv]\n; dbt build --target a\n",
    ".github/workflows/stale.yml": "on: push\n"
    "jobs: {a: {uses: dbt-labs/actions/.github/workflows/stale.yml@main}}",
    ".vscode/tasks.json": '{"command": "dbt run"}',
}


@pytest.mark.parametrize("name", WITHOUT_A_READER)
def test_a_call_with_no_reader_is_listed_as_unread(files, name):
    files.write(name, WITHOUT_A_READER[name])
    assert list(files.inventory().values()) == [["unread: 2"]]


def test_what_is_no_job(files):
    for name, text in NOT_JOBS.items():
        files.write(name, text)
    assert files.inventory() == {}


def test_an_unread_job_keeps_its_schedule(files):
    files.write("Jenkinsfile", "triggers { cron('H 2 * * *') }\nsh 'dbt run'\n")
    files.write("main.tf", "schedule_cron = var.when\nexecute_steps = var.steps\n")
    assert list(files.inventory()) == ["Jenkinsfile @ H 2 * * *", "main.tf @ unknown"]


def test_ignored_files_are_left_out(files):
    subprocess.run(["git", "init", "-q", files.root], check=True)
    files.write(".gitignore", "local/\nmine.sh\n")
    for name in ("local/a.sh", "mine.sh", "ours.sh"):
        files.write(name, "dbt run\n")
    assert list(files.inventory()) == ["ours.sh"]


def test_a_job_that_never_names_the_tool_is_found_through_what_it_runs(files):
    files.write("Makefile", "night:\n\t./bin/b.sh\n")
    files.write("bin/b.sh", "dbt run\n")
    files.write(".github/workflows/a.yml", "on: push\njobs: {go: {steps: [run: make night]}}")
    assert files.inventory() == {
        ".github/workflows/a.yml go": ["run"],
        "Makefile night": ["run"],
        "bin/b.sh": ["run"],
    }


def test_a_projects_models_are_not_opened(files, monkeypatch):
    files.write("dbt/dbt_project.yml", "model-paths:\n  - sql\n")
    for name in ("dbt/sql/a/b.yml", "dbt/seeds/c.yml", "dbt/run.sh"):
        files.write(name, "")
    opened = set()
    contents = own_files._contents
    monkeypatch.setattr(own_files, "_contents", lambda file: opened.add(file) or contents(file))
    files.inventory()
    assert sorted(map(files.relative, opened)) == ["dbt/dbt_project.yml", "dbt/run.sh"]


def test_a_format_that_is_not_yaml_needs_only_its_class(files, monkeypatch):
    class Procfile(Format):
        @classmethod
        def claim(cls, file):
            return cls(file) if file.name == "Procfile" else None

        def names(self):
            return []

        def jobs(self):
            return [Declared(None, 7)]

        def read(self, context, name):
            return []

    monkeypatch.setattr(formats, "FORMATS", [Procfile, *formats.FORMATS])
    files.write("Procfile", "release: dbt run\n")
    assert [job.line for job in find_jobs(files.root)] == [7]


def test_damaged_files_raise_only_our_own_error(files):
    samples = {
        ".github/workflows/a.yml": "on: {schedule: [{cron: x}]}\nenv: {A: b}\njobs:\n  a: {if: "
        "'${{ env.A }}', needs: b, strategy: {matrix: {a: [1]}}, steps: [{run: dbt run, id: a}, "
        "{uses: 'docker://dbt', with: {args: run}}, {parallel: [{run: x, shell: sh}]}]}",
        ".gitlab-ci.yml": "include: [a.yml]\nvariables: {A: $B}\n.b: {script: [dbt run]}\n"
        "a: {extends: .b, rules: [{if: $A =~ /b/}], parallel: {matrix: [{A: [b]}]}, only: [a]}",
        "flow.yml": "id: a\nnamespace: b\ntriggers: [{id: t, cron: x, inputs: {a: b}}]\ntasks:\n"
        "- {id: a, type: x.dbt.cli.Run, select: [a], cases: {a: [{id: b, commands: [dbt run]}]}}",
        "jobs.yml": "jobs: {a: {triggers: {schedule: true}, execute_steps: [dbt run]} }",
        "k.yml": "apiVersion: a\nkind: Workflow\nspec: {entrypoint: a, templates: [{name: a, "
        "steps: [[{template: b}]]}, {name: b, container: {image: dbt, args: [run], env: [A=b]}}]}",
        "azure-pipelines.yml": "variables: [{name: a, value: b}]\nsteps: [{script: dbt run}]",
        "databricks.yml": "targets: {a: {} }\nresources: {jobs: {a: {tasks: [{task_key: a, "
        "dbt_task: {commands: [dbt run]} }]} } }",
        ".circleci/config.yml": "version: 2\njobs: {a: {steps: [{run: dbt run}]} }\n"
        "workflows: {a: {jobs: [{a: {requires: [b]} }]} }",
    }
    soup = ["", "[],", "{},", "~,", "[[a]],", "{a: b},", "'$(',", "'${{ ( }}',", "'',", "a,"]
    rng = random.Random(3)
    for _ in range(400):
        name = rng.choice(list(samples))
        words = samples[name].split(" ")
        words[rng.randrange(len(words))] = rng.choice(soup + words)
        files.write(name, " ".join(words))
        try:
            files.read()
        except SelectorsError as error:
            located = error.at
            assert located is not None
        files.inventory()
        (files.root / name).unlink()


def test_a_named_file_is_searched_again_by_the_next_inventory(files):
    files.write("go.sh", "node tool.js\n# dbt\n")
    files.write("tool.js", "")
    assert files.inventory() == {}
    files.write("tool.js", "exec('dbt run')")
    assert files.inventory()["go.sh"] == ["unread: 1"]
