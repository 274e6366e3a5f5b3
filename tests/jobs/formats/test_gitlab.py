"""GitLab CI pipelines."""

import pytest

from pytest_selectors.model.placeholder import readable

FILE = ".gitlab-ci.yml"
SCHEDULE = "@ a pipeline schedule"


def test_variables_extends_references_and_matrix(files):
    files.write("ci/base.yml", ".base:\n  script:\n    - dbt run -s $SELECT\n")
    files.write(
        FILE,
        """
        include: [{local: /ci/*.yml}]
        variables: {TAG: top, SELECT: "tag:$TAG"}
        default: {before_script: [cd dbt]}
        nightly: {extends: .base, variables: {TAG: nightly}}
        teams:
          parallel: {matrix: [{TAG: [a, b]}]}
          script: [!reference [.base, script]]
        ruled: {extends: .base, rules: [{if: $X, variables: {TAG: x}}, {when: always}]}
        lost: {extends: .remote, script: dbt run}
        """,
    )
    assert files.read("nightly") == ["run -s tag:nightly"]
    assert files.command("nightly").folder == files.root / "dbt"
    assert files.relative(files.command("nightly").at.file) == "ci/base.yml"
    assert files.read("nightly", {"TAG": "given"}) == ["run -s tag:given"]
    assert files.read("teams") == ["run -s tag:a", "run -s tag:b"]
    assert files.read("ruled") == ["possible: run -s tag:x", "possible: run -s tag:top"]
    assert files.read("ruled", {"X": "1"}) == ["run -s tag:x"]
    assert files.read("lost") == ["unread: 9"]
    assert not any(label.startswith("ci/base.yml") for label in files.inventory())


def test_an_included_file_has_the_roots_variables(files):
    files.write(FILE, "include: ci/dbt.yml\nvariables: {DBT_TARGET: prod}\n")
    files.write("ci/dbt.yml", "nightly: {script: [dbt run]}\n")
    assert files.command("nightly").env["DBT_TARGET"] == "prod"
    assert files.inventory() == {"ci/dbt.yml nightly": ["run"]}


def test_spec_headers(files):
    files.write(
        "ci/slice.yml",
        """
        spec:
          inputs: {tag: {default: a}, more: {}}
        ---
        build-$[[ inputs.tag ]]:
          script: ["dbt run -s $[[ inputs.tag ]] $[[ inputs.more ]]"]
        """,
    )
    assert files.read() == ["run -s a <inputs.more>"]
    files.write(
        FILE,
        """
        include:
          - {local: ci/slice.yml, inputs: {tag: b, more: c}}
          - {local: ci/slice.yml, inputs: {tag: d, more: e}}
        """,
    )
    assert files.read() == ["run -s b c", "run -s d e"]
    assert files.read("build-d") == ["run -s d e"]


@pytest.mark.parametrize(
    ("gate", "whole", "named"),
    [
        ("when: always", "run", "run"),
        ("when: manual", "possible: run", "run"),
        ("when: on_failure", "possible: run", "run"),
        ("when: never", "idle: run", "idle: run"),
        ("rules: [{when: never}]", "idle: run", "idle: run"),
        ("rules: [{if: $RUN == 'yes'}]", "possible: run", "run"),
        ("rules: [{changes: [models]}]", "possible: run", "run"),
        ("rules: [{if: $A}, {when: always}]", "run", "run"),
        ("only: [main]", "possible: run", "run"),
    ],
)
def test_gates(files, gate, whole, named):
    files.write(FILE, f"variables: {{RUN: 'no'}}\ngo: {{script: dbt run, {gate}}}\n")
    assert (files.read(), files.read("go")) == ([whole], [named])


def test_schedules(files):
    files.write(
        FILE,
        """
        nightly:
          script: dbt run -s $TAG
          rules:
            - {if: $CI_PIPELINE_SOURCE == "schedule", variables: {TAG: night}}
            - {if: $CI_COMMIT_BRANCH, variables: {TAG: push}}
        picked: {script: dbt seed, rules: [{if: $CI_PIPELINE_SOURCE == "schedule" && $JOB}]}
        older: {script: dbt snapshot, only: [schedules]}
        review: {script: dbt test, rules: [{if: $CI_MERGE_REQUEST_IID}]}
        pushed: {script: dbt clone, except: [schedules]}
        by_hand: {script: dbt build, when: manual}
        """,
    )
    assert files.inventory() == {
        f"{FILE} nightly {SCHEDULE}": ["run -s night"],
        f"{FILE} picked {SCHEDULE}": ["possible: seed"],
        f"{FILE} older {SCHEDULE}": ["snapshot"],
        f"{FILE} review": ["test"],
        f"{FILE} pushed": ["clone"],
        f"{FILE} by_hand": ["build"],
    }


def test_run_steps(files):
    files.write(
        FILE,
        """
        go:
          run:
            - {name: a, env: {TAG: a}, script: "dbt run -s ${{ env.TAG }}"}
            - {name: b, func: registry.example.com/other:1}
        """,
    )
    assert files.read("go") == ["run -s a", "unread: 4"]


def test_what_is_out_of_sight_is_unread(files):
    files.write(
        FILE,
        """
        include:
          - {project: acme/ci, file: dbt.yml}
          - {template: Security/SAST.gitlab-ci.yml}
        own: {script: [dbt run]}
        partial: {variables: {A: b}}
        other: {trigger: acme/other}
        """,
    )
    assert files.read() == ["unread: 2", "run", "unread: 6"]
    assert files.read("own") == ["run"]
    assert files.read("partial") == ["unread: 2"]
    assert files.inventory()[f"{FILE} include"] == ["unread: 2"]


def test_a_remote_includes_token_is_not_shown(files):
    files.write(FILE, "include: [{remote: 'https://me:hunter2@example.com/a.yml?t=hunter2'}]")
    assert "hunter2" not in files.calls()[0].cause


def test_a_child_pipeline_has_its_parents_variables(files):
    files.write(FILE, "start: {variables: {TAG: parent}, trigger: {include: ci/child.yml}}\n")
    files.write("ci/child.yml", "variables: {TAG: own}\ngo: {script: [dbt run -s $TAG]}\n")
    assert files.read("go") == files.read("start", file=FILE) == ["run -s parent"]


def test_a_dotenv_report_overrides_variables(files):
    files.write(
        FILE,
        """
        variables: {DBT_TARGET: dev}
        pick:
          stage: build
          script: ['echo "DBT_TARGET=$(choose)" >> build.env']
          artifacts: {reports: {dotenv: build.env}}
        go: {script: [dbt run]}
        """,
    )
    assert readable(files.command("go").env["DBT_TARGET"]) == "<DBT_TARGET>"


def test_a_rules_variables_override_a_matrix(files):
    job = "script: dbt run -s $A $B, rules: [variables: {A: rule}]"
    files.write(FILE, f"go: {{{job}, parallel: {{matrix: [{{A: x, B: y}}]}}}}")
    assert files.read() == ["run -s rule y"]


def test_a_job_whose_only_call_is_inherited_from_another_file(files):
    files.write(FILE, "include: ci/more.yml\ndefault: {before_script: [dbt seed]}\n")
    files.write("ci/more.yml", "go: {script: [echo]}\n")
    assert files.inventory() == {"ci/more.yml go": ["seed"]}
