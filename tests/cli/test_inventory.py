"""The inventory: `pytest-selectors jobs`, `jobs: scheduled`, `audit.jobs` and `inventory`."""

import json

import pytest

from tests.repo import SPEC

WORKFLOW = ".github/workflows/w.yml"
EVERY_MODEL = (
    "  - {name: all, jobs: scheduled, expect: {covers: 'resource_type:model', overlap: none}}\n"
)


@pytest.fixture
def repo(tiny):
    tiny.write(
        WORKFLOW,
        """\
        on: {schedule: [{cron: "0 3 * * *"}], push: }
        jobs:
          nightly:
            runs-on: x
            steps: [{run: "dbt run -s tag:daily"}]
          on_push:
            if: github.event_name == 'push'
            runs-on: x
            steps: [{run: dbt run}]
        """,
    )
    tiny.write("load.sh", "dbt run -s $WHAT\n")
    return tiny


def test_jobs_lists_every_call_and_exits_1_while_one_is_unread(repo):
    repo.cli("jobs").fails("nightly  (schedule: 0 3 * * *,", "[3 nodes]", "needs WHAT", "1 unread")

    listing = json.loads(repo.cli("jobs", "--output", "json", "--with", "WHAT=base").passes().out)

    assert listing["format_version"] == 1
    jobs = {job["name"]: job for job in listing["jobs"]}
    assert [jobs[name]["schedule"] for name in ("nightly", "on_push")] == ["0 3 * * *", None]
    assert (jobs["nightly"]["file"], jobs["nightly"]["line"]) == (WORKFLOW, 3)
    assert jobs[None]["calls"] == [
        {
            "file": "load.sh",
            "line": 1,
            "status": "sure",
            "command": "dbt run -s base",
            "nodes": 1,
            "needs": [],
            "note": None,
        }
    ]


def test_commands_find_a_project_in_a_subfolder_and_jobs_needs_none(repo):
    repo.write("../.git/HEAD", "")
    repo.cli("ls", "--project-dir", "..", "-s", "base").passes("base")
    (repo.folder / "dbt_project.yml").unlink()

    repo.cli("jobs", "--with", "WHAT=base").passes("dbt run -s tag:daily", "Nodes are not counted")


def test_scheduled_jobs_are_those_whose_schedule_is_on_or_kept_elsewhere(repo):
    repo.spec(f"checks:\n{EVERY_MODEL}").fails("1 of resource_type:model in no job", "- base")
    elsewhere = "inventory:\n  scheduled: [{job: {file: ../load.sh, each: {WHAT: [base]}}}]\n"
    repo.write("selector_tests/inventory.selectors.yml", elsewhere)
    repo.pytest(SPEC).passes()
    repo.cli("jobs").passes("WHAT=base  (schedule: kept elsewhere)")

    repo.edit(WORKFLOW, 'schedule: [{cron: "0 3 * * *"}], ', "")
    repo.pytest().fails("3 of resource_type:model in no job")
    repo.spec(elsewhere + f"checks:\n{EVERY_MODEL}").fails("a project has one `inventory`")


def test_the_audit_wants_every_call_read_and_every_scheduled_job_checked(repo):
    audit = "audit: {jobs: true}\n"
    repo.spec(audit).fails("load.sh:1", "WHAT", f"the scheduled job {WORKFLOW} nightly")
    job = f"{{file: ../{WORKFLOW}, name: nightly}}"
    audit += f"checks: [{{name: n, job: {job}, expect: {{count: 3}}}}]\n"

    repo.spec(audit + "inventory: {with: {WHAT: base}}").passes()
    repo.cli("lint").passes("No findings")
    repo.spec(audit + "inventory: {with: {WHAT: base, WAT: x}}").fails("WAT, which no job uses")


def test_ignore_settles_what_cannot_be_read_and_fails_where_it_is_not_needed(repo):
    repo.write("load.sh", "dbt run -s base\nssh host dbt run\n")
    check = "checks: [{name: n, job: {file: ../load.sh}, expect: {exactly: [base]}}]\n"
    repo.spec(check).fails("load.sh:2")
    assert "No findings" not in repo.cli("lint").fails("1 call could not be read").text

    repo.spec(check + "inventory: {ignore: [{file: ../load.sh, reason: another project}]}").passes()
    repo.cli("lint").passes()
    repo.write("load.sh", "dbt run -s base\ndbt run -s mart\n")
    repo.pytest().fails("+ mart", "this entry of `ignore` is not needed")


def test_lint_finds_a_trap_in_a_branch_whose_values_are_unknown(tiny):
    tiny.write("selectors.yml", "selectors: [{name: quick, definition: base}]")
    tiny.write("go.sh", 'if [ -n "$N" ]; then dbt run --selector "$N" --exclude mart; fi\n')

    run = tiny.cli("lint").fails("go.sh:1: dbt ignores --exclude beside --selector")

    assert "quick" not in run.text


def test_every_named_selector(tiny):
    tiny.write(
        "selectors.yml",
        """\
        selectors:
          - {name: daily, definition: "tag:daily"}
          - {name: changed, definition: "state:modified"}
        """,
    )

    tiny.check("jobs: selectors, expect: {covers: base+}").fails("1 of base+ in no job", "- base")


def test_load_gives_a_teams_own_jobs(tiny):
    tiny.write(
        "plans.py",
        """\
        def jobs():
            return [
                {"name": "daily", "command": "dbt run -s tag:daily", "schedule": "@daily"},
                {"name": "roots", "select": "base", "schedule": "@hourly"},
                {"name": "by_hand", "command": "dbt run"},
            ]
        """,
    )
    checks = """\
        inventory: {load: [plans:jobs]}
        checks:
          - {name: all, jobs: scheduled, expect: {covers: "resource_type:model", overlap: none}}
          - {name: daily, job: {name: daily}, expect: {count: 3}}
          - {name: roots, job: {name: roots}, expect: {exactly: [base]}}
        """

    tiny.cli("jobs").fails("2 calls, 2 unread")
    tiny.cli("jobs", "--load", "plans:jobs").passes("roots  (schedule: @hourly,", "3 jobs, 2 sched")
    tiny.spec(checks).passes("3 passed")
    tiny.edit("plans.py", '"base"', '"base+"')
    tiny.pytest().fails("2 in several jobs", "+ inline")
    tiny.edit("plans.py", '"select"', '"selct"')
    tiny.pytest().fails("plans.py:1", "unknown key `selct` in the job roots")
