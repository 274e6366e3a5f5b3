"""Jobs that check out another repository, branch or tag, and so do not run the files on disk."""

import pytest

from tests.jobs.formats.test_github import steps, workflow
from tests.jobs.formats.test_schedules import QUARTZ, databricks, kestra

CHECKOUT = "- {uses: actions/checkout@v4, with: {%s}}\n"
CLONE = "{id: c, type: io.kestra.plugin.git.Clone, %s}, "


@pytest.mark.parametrize(
    ("checkout", "script", "expected"),
    [
        ("repository: acme/other", "dbt run", "unread: 6"),
        ("repository: '${{ github.repository_owner }}/other'", "dbt run", "unread: 6"),
        ("repository: acme/other, path: other", "cd other/dbt && dbt run", "unread: 6"),
        ("repository: acme/other, path: other", "dbt run --project-dir=other", "unread: 6"),
        ("repository: acme/other, path: other", "DBT_PROJECT_DIR=$X dbt run", "unread: 6"),
        ("repository: acme/other, path: other", "dbt run -s other", "run -s other"),
        ("repository: '${{ github.repository }}'", "dbt run", "run"),
        ("repository: '${{ github.event.pull_request.head.repo.full_name }}'", "dbt run", "run"),
        ("ref: v1.2", "dbt run", "unread: 6"),
        ("ref: '${{ vars.RELEASE }}'", "dbt run", "unread: 6"),
        ("ref: '${{ inputs.branch || vars.BRANCH }}'", "dbt run", "unread: 6"),
        ("ref: release, path: old", "cd old && dbt run", "unread: 6"),
        ("ref: release", "dbt compile", "compile"),
        ("ref: refs/heads/main", "dbt run", "run"),
        ("ref: '${{ github.event.pull_request.head.sha }}'", "dbt run", "run"),
        ("ref: 'refs/pull/${{ github.event.number }}/merge'", "dbt run", "run"),
    ],
)
def test_a_checkout_of_github(files, checkout, script, expected):
    steps(files, CHECKOUT % checkout + f"- run: {script}")
    assert files.read() == [expected]


def test_another_branch_beside_this_one(files):
    own, old = CHECKOUT % "", CHECKOUT % "ref: release, path: old"
    for checkouts in (own + old, old + own):
        steps(files, checkouts + "- run: dbt seed\n- run: cd old && dbt run")
        assert files.read() == ["seed", "unread: 8"]


def test_a_branch_that_these_files_stand_for(files):
    text = CHECKOUT % "ref: release" + "- run: dbt run"
    steps(files, text)
    assert "give `checkout.ref: release` under `with`" in files.calls()[0].cause
    assert files.read(values={"checkout.ref": "release"}) == ["run"]
    assert files.read(values={"checkout.ref": "older"}) == ["unread: 6"]
    steps(files, text, on="{push: {branches: [release]}}")
    assert files.read() == ["run"]


@pytest.mark.parametrize(("gate", "expected"), [("true", "run"), ("vars.X", "unread: 7")])
def test_a_later_checkout_replaces_an_earlier_one(files, gate, expected):
    again = f"- {{uses: actions/checkout@v4, if: {gate}}}\n"
    steps(files, CHECKOUT % "ref: release" + again + "- run: dbt run")
    assert files.read() == [expected]


def test_a_checkout_holds_for_its_own_job(files):
    checkout = "{uses: actions/checkout@v4, with: {repository: acme/other}}"
    files.write("get/action.yml", f"runs: {{using: composite, steps: [{checkout}]}}")
    workflow(
        files,
        """
        a: {steps: [run: dbt seed, uses: ./get, run: dbt run]}
        b: {steps: [run: dbt test]}
        """,
    )
    assert files.read() == ["seed", "unread: 3", "test"]


@pytest.mark.parametrize(
    "step",
    [
        "run: gh workflow run build.yml --ref v1",
        "{uses: benc-uk/workflow-dispatch@v1, with: {workflow: build.yml, ref: v1}}",
    ],
)
def test_a_dispatch_for_another_branch(files, step):
    build = "on: workflow_dispatch\njobs: {go: {steps: [run: dbt run]}}"
    files.write(".github/workflows/build.yml", build)
    steps(files, f"- {step}", on="{schedule: [cron: 0 2 * * *]}")
    assert files.read() == ["unread: 5"]
    assert files.inventory()[".github/workflows/ci.yml go @ 0 2 * * *"] == ["unread: 5"]


def azure(checkout, script="dbt run"):
    others = "resources: {repositories: [{repository: lib, name: team/other}]}"
    return "azure-pipelines.yml", f"steps: [checkout: {checkout}, script: {script}]\n{others}"


def argo(git):
    inputs = f"{{artifacts: [{{path: /src, git: {{{git}}}}}]}}"
    template = (
        f"{{name: a, inputs: {inputs}, container: {{command: [dbt, run], workingDir: /src}}}}"
    )
    return "w.yml", f"apiVersion: v1\nkind: Workflow\nspec: {{templates: [{template}]}}"


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (azure("self"), "run"),
        (azure("self, checkout: lib", "cd shop && dbt run"), "run"),
        (azure("self, checkout: lib", "cd other && dbt run"), "unread: 1"),
        (argo("repo: 'https://h/a/shop', revision: main"), "run"),
        (argo("repo: 'https://h/a/shop', revision: v1"), "unread: 3"),
        (argo("repo: 'https://h/a/other'"), "unread: 3"),
        (azure("'git://team/shop@v1'"), "unread: 1"),
        (
            databricks(f'{QUARTZ}, git_source: {{git_url: "https://h/shop", git_branch: main}}'),
            "run",
        ),
        (
            databricks(f'{QUARTZ}, git_source: {{git_url: "https://h/shop", git_tag: v1}}'),
            "unread: 1",
        ),
        (databricks(f'{QUARTZ}, git_source: {{git_url: "https://h/other"}}'), "unread: 1"),
        (kestra(before=CLONE % "url: 'https://h/a/shop.git', branch: main"), "run"),
        (kestra(before=CLONE % "url: 'https://h/a/shop', branch: release"), "unread: 3"),
        (kestra(before=CLONE % "url: 'https://h/a/other'"), "unread: 3"),
        (kestra(before=CLONE % "url: 'https://h/a/other', directory: lib"), "run"),
    ],
)
def test_the_checkouts_of_other_formats(files, file, expected):
    files.write(".git/config", '[remote "origin"]\n\turl = git@example.com:a/shop.git\n')
    files.write(*file)
    assert files.read() == [expected]
