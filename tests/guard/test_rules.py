"""Each rule of the guard is on from the first day, and only a new gap fails."""

import json

import pytest

from tests.guard.kiln import LOCK


def test_a_new_table_in_no_job_fails_however_many_there_are(kiln):
    for number in range(30):
        kiln.model(f"old_{number}")
    kiln.accept().model("orphan")

    run = kiln.pytest().fails("models/orphan.sql:1: rule[built]: 1 table is in no scheduled job")

    assert "old_" not in run.out
    kiln.pytest("--selectors-record").fails()
    kiln.accept().delete("old_1")
    kiln.pytest().passes()


def test_a_view_that_becomes_a_table(kiln):
    kiln.model("shelf", materialized="view")
    kiln.accept().model("shelf")

    kiln.pytest().fails("rule[built]", "- shelf")


@pytest.mark.parametrize(("default", "is_red"), [("a", True), (None, False)])
def test_selectors_stand_for_a_schedule(kiln, default, is_red):
    kiln.remove_job("nightly")
    kiln.remove_job("hourly")
    kiln.selectors(a="tag:nightly", b="tag:hourly", default=default)
    kiln.accept().model("more_loads", tags=["hourly"])

    kiln.pytest().exits(int(is_red))
    kiln.model("orphan")
    kiln.pytest().fails("- orphan")


def test_a_scheduled_state_job_does_not_stand_for_every_table(kiln):
    kiln.job("changed", "dbt build -s state:modified+ --state old")
    kiln.accept().model("orphan")

    kiln.pytest().fails("- orphan")


@pytest.mark.parametrize(
    ("on", "is_red"), [("{push: {branches: [main]}}", False), ("pull_request", True)]
)
def test_what_a_job_reads_is_built_on_a_schedule_or_a_merge(kiln, on, is_red):
    kiln.model("shelf", materialized="view")
    kiln.job("deploy", "dbt build -s state:modified+ --state old", on=on)
    kiln.accept().model("clay", "shelf", tags=["nightly"])

    kiln.pytest().exits(int(is_red), *["! shelf   is read by the model `clay`"] * is_red)


def test_a_test_that_reads_an_unbuilt_model(kiln):
    kiln.model("archive")
    kiln.accept().test("matches", "clay", "archive")

    kiln.pytest().fails("! archive   is read by the test `matches`")


def test_tests_must_run_where_most_do(kiln):
    kiln.job("hourly", "dbt run -s tag:hourly", cron="5 * * * *")
    kiln.test("of_clay", "clay")
    kiln.test("of_loads", "loads")
    assert "rule tested" not in kiln.accept().read(LOCK)

    kiln.test("of_glaze", "glaze")
    kiln.accept().test("another_of_loads", "loads")
    kiln.pytest().passes()
    kiln.model("firings", tags=["hourly"])
    kiln.test("of_firings", "firings")
    kiln.pytest().fails("rule[tested]", "- of_firings")


def test_thresholds_must_be_checked_where_some_are(kiln):
    kiln.source("till")
    kiln.accept().source("probes")
    kiln.pytest().passes()

    kiln.job("fresh", "dbt source freshness -s source:raw.till")
    kiln.pytest("--selectors-record").passes()
    kiln.source("scales")
    assert "probes" not in kiln.pytest().fails("rule[fresh]", "raw.scales").out


def test_jobs_that_were_apart_stay_so(guarded):
    guarded.job("weekly", "dbt build", cron="0 2 * * 0")
    guarded.pytest().passes()

    guarded.accept().model("both", tags=["nightly", "hourly"])
    guarded.pytest().fails("rule[apart]", "+ both", "1 failed")
    guarded.accept().model("too", tags=["nightly", "hourly"])
    guarded.pytest().passes()


def test_steps_that_change_places(kiln):
    kiln.model("window", "clay", materialized="view", tags=["nightly"])
    kiln.model("glaze", "window", tags=["nightly"])
    kiln.job("nightly", "dbt run -s clay window", "dbt run -s glaze")
    kiln.accept().job("nightly", "dbt run -s glaze", "dbt run -s clay window")

    kiln.pytest().fails("rule[in_order]", "! clay", "read by glaze", "which runs first")


def test_a_known_dead_term_passes_and_a_new_one_fails_once(kiln):
    kiln.job("spare", "dbt run -s tag:later")
    kiln.accept().job("nightly", "dbt build -s tag:nightly --exclude tag:never")

    assert "tag:later" not in kiln.pytest().fails("tag:never matches nothing", "1 failed").out


def test_a_scripts_known_dead_term_may_be_renamed_but_not_copied(kiln):
    script = kiln.write("a.sh", "dbt run -s tag:old\n")
    kiln.accept()
    script.rename(kiln.folder / "b.sh")
    kiln.pytest().passes()

    kiln.write("c.sh", "dbt run -s tag:old\n")
    kiln.pytest().fails("c.sh:1", "tag:old matches nothing")
    kiln.accept()


def test_a_build_with_no_rows_keeps_no_table_up_to_date(guarded):
    guarded.job("nightly", "dbt build -s tag:nightly --empty")

    guarded.pytest().fails("rule[built]", "- clay")


def test_a_scripts_dead_term_fails_too(kiln):
    kiln.model("spare", materialized="view", tags=["old"])
    kiln.write("list.sh", "dbt ls --exclude tag:old\n")
    kiln.accept().model("spare", materialized="view")

    kiln.pytest().fails("list.sh:1: rule[syntax]: the term tag:old matches nothing")


@pytest.mark.parametrize(
    ("tag", "is_red"), [("nighly", True), ("Nightly", True), ("bihourly", False)]
)
def test_a_new_tag_that_is_nearly_an_old_one(guarded, tag, is_red):
    guarded.model("shelf", materialized="view", tags=[tag])

    guarded.pytest().exits(int(is_red))
    guarded.accept()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("state:modified+ --state target/", "the folder that dbt is about to overwrite"),
        ("state:modified.body+ --state old", "misses changes to macros"),
        ("state:modified.body+ state:modified.macros+ --state old", None),
        ("state:modified+ --state target --target-path elsewhere", None),
    ],
)
def test_slim_ci_traps(guarded, flags, message):
    guarded.job("slim", f"dbt build -s {flags}", on="pull_request")

    guarded.pytest().exits(int(bool(message)), message or "passed")
    guarded.cli("lint").exits(int(bool(message)), message or "No findings")


def test_given_does_not_hide_a_baseline_that_is_overwritten(kiln):
    command = "dbt run -s state:modified --state target"
    rest = "given: {'state:modified': [clay]}, expect: {exactly: [clay]}"

    kiln.spec(f"checks: [{{name: ci, command: {command}, {rest}}}]").pytest().fails("overwrite")


def test_a_report_has_the_known_gaps(kiln):
    kiln.model("archive")
    kiln.accept().pytest("--selectors-report=r.json").passes()

    checks = {check["name"]: check for check in json.loads(kiln.read("r.json"))["checks"]}
    [gap] = checks["rule[built]"]["known_gaps"]
    assert [node["name"] for node in gap["offenders"]] == ["archive"]


@pytest.mark.parametrize(("cron", "is_red"), [("0 2 * * *", True), ("35 * * * *", False)])
def test_a_job_that_tests_a_model_against_the_input_that_it_has_rebuilt(kiln, cron, is_red):
    kiln.model("glaze", "loads", tags=["nightly"])
    kiln.job("nightly", "dbt build -s tag:nightly", cron=cron)
    kiln.accept().test("same_rows", "glaze", "loads")

    said = ["against a model that it does not build", "while this job rebuilds its input `loads`"]
    kiln.pytest().exits(int(is_red), *said * is_red)


def test_the_end_of_all_testing_can_be_accepted(kiln):
    kiln.test("of_clay", "clay")
    kiln.accept().commit().job("nightly", "dbt run -s tag:nightly")

    kiln.pytest().fails("- of_clay")
    kiln.accept().commit().pytest().passes()


def test_a_lost_schedule_is_one_cause_and_blames_no_other_job(kiln):
    kiln.source("till")
    steps = "dbt source freshness", "dbt build -s tag:nightly"
    kiln.job("nightly", *steps)
    kiln.accept().job("nightly", *steps, on="pull_request")

    kiln.pytest().fails("2 failed", "was in the job `nightly`, which has no schedule now")
