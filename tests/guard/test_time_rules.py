"""`every`, `stale_parents`, `in_order` and `full_refresh` as written rules."""

import pytest

HOURLY = "job: {file: ../.github/workflows/hourly.yml}"
NIGHTLY = "job: {file: ../.github/workflows/nightly.yml}"


def check(kiln, fields):
    return kiln.spec(f"checks: [{{name: it, {fields}}}]").pytest()


def test_every(kiln):
    check(kiln, f"{HOURLY}, expect: {{every: 1h}}").passes()
    check(kiln, "jobs: scheduled, expect: {every: 1d}").passes()
    check(kiln, f"{HOURLY}, expect: {{every: 59m}}").fails("- loads", "hourly at :05, UTC")
    check(kiln, "jobs: scheduled, expect: {every: 6h}").fails("2 not built every 6h", "1 day")
    waived = "except: {every: {'tag:nightly': slow}}"
    check(kiln, f"jobs: scheduled, expect: {{every: 6h}}, {waived}").passes()


def test_two_jobs_share_the_wait(kiln):
    kiln.job("noon", "dbt run -s clay", cron="0 14 * * *")

    check(kiln, "select: clay, expect: {every: 12h}").passes()
    check(kiln, "select: clay glaze, expect: {every: 12h}").fails("1 not built", "- glaze")
    check(kiln, f"{NIGHTLY}, expect: {{every: 12h}}").fails("2 not built")


def test_every_counts_only_sure_builds_on_known_schedules(kiln):
    kiln.job("hourly", "{if: vars.READY, run: dbt run -s loads}", cron="5 * * * *")
    check(kiln, "select: loads, expect: {every: 1d}").fails("not sure to be built")

    listed = "inventory: {scheduled: [{command: dbt run -s loads}]}"
    kiln.spec(f"{listed}\nchecks: [{{name: it, select: loads, expect: {{every: 1d}}}}]")
    kiln.pytest().fails("is built by dbt run -s loads, whose schedule is not known")


@pytest.mark.parametrize("duration", ["0h", "6", "daily", "1 month", "-1d"])
def test_a_duration_must_be_one(kiln, duration):
    check(kiln, f"select: clay, expect: {{every: {duration}}}").exits(2, ".yml:2", "15m, 6h or 1d")


def test_stale_parents_looks_through_views(kiln):
    kiln.model("window", "clay", materialized="view", tags=["nightly"])
    kiln.model("glaze", "loads", tags=["nightly"])
    check(kiln, "jobs: scheduled, expect: {stale_parents: none}").passes()

    kiln.model("alerts", "window", tags=["hourly"])
    rule = f"{HOURLY}, expect: {{stale_parents: none}}"
    check(kiln, rule).fails("+ alerts", "reads clay, which waits up to 1 day")
    for waived in ("alerts", "clay"):
        check(kiln, f"{rule}, except: {{stale_parents: {{{waived}: fine}}}}").passes()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("dbt run -s clay && dbt run -s glaze", None),
        ("dbt run -s glaze clay", None),
        ("dbt run -s clay; dbt run -s glaze; dbt run -s clay", None),
        ("dbt run -s glaze; dbt run -s clay", "which runs first"),
        ("dbt run -s clay & dbt run -s glaze; wait", "neither waits for the other"),
        ("dbt run -s clay & dbt run -s clay glaze; wait", "is built by `dbt run -s clay`"),
        ('if [ -n "$X" ]; then dbt run -s glaze; else dbt run -s clay; fi', None),
    ],
)
def test_in_order(kiln, script, message):
    kiln.model("glaze", "clay")
    kiln.job("nightly", f"'{script}'")

    check(kiln, f"{NIGHTLY}, expect: {{in_order: true}}").exits(int(bool(message)), message or "")


@pytest.mark.parametrize(("needs", "status"), [("needs: first, ", 0), ("", 1)])
def test_order_across_the_jobs_of_a_workflow(kiln, needs, status):
    kiln.model("glaze", "clay")
    kiln.write(
        ".github/workflows/nightly.yml",
        f"""\
        on: {{schedule: [{{cron: 0 2 * * *}}]}}
        jobs:
          first: {{runs-on: ubuntu-latest, steps: [run: dbt run -s clay]}}
          second: {{{needs}runs-on: ubuntu-latest, steps: [run: dbt run -s glaze]}}
        """,
    )

    check(kiln, "jobs: scheduled, expect: {in_order: true}").exits(status)


@pytest.mark.parametrize(
    ("line", "own", "is_rebuilt"),
    [
        ("dbt run", None, False),
        ("dbt run -f", None, True),
        ("dbt build --full-refresh", False, False),
        ("dbt run", True, True),
        ("DBT_FULL_REFRESH=true dbt run", None, True),
        ("DBT_FULL_REFRESH=false dbt run", None, False),
        ("DBT_FULL_REFRESH=$WIPE dbt run", None, True),
    ],
)
def test_full_refresh(kiln, line, own, is_rebuilt):
    kiln.model("clay", materialized="incremental", full_refresh=own)
    kiln.job("nightly", line)

    check(kiln, f"{NIGHTLY}, expect: {{full_refresh: none}}").exits(int(is_rebuilt))
    check(kiln, f"{NIGHTLY}, expect: {{full_refresh: clay}}").passes()
    check(kiln, "select: clay, expect: {full_refresh: none}").exits(int(is_rebuilt))


def test_covers_says_that_no_job_checks_freshness(kiln):
    kiln.source("till")

    check(kiln, "jobs: scheduled, expect: {covers: 'source:*'}").fails("no job checks freshness")


def test_why_says_which_jobs_build_a_model_and_when(kiln):
    kiln.cli("why", "loads").passes(
        "in the job .github/workflows/hourly.yml hourly (hourly at :05, UTC): has tag:hourly",
        "Its longest wait between two runs is 1 hour.",
        "loads is not in the job .github/workflows/nightly.yml nightly: has no tag:nightly",
    )
    kiln.cli("jobs").passes("hourly at :05, UTC", "daily at 02:00, UTC")


def test_covers_says_how_to_decide_a_condition(kiln):
    kiln.job("nightly", "{if: vars.NIGHTLY == 'on', run: dbt build}")

    result = check(kiln, f"{NIGHTLY}, expect: {{covers: clay}}")

    result.fails("only if `vars.NIGHTLY == ...` is true", "Decide the condition under `with`")
