"""What a reviewer reads: the cause, its effect, why that matters, and the two ways on."""

from tests.guard.kiln import LOCK


def report(kiln, status=1):
    kiln.pytest("--selectors-report=r.md").exits(status)
    return kiln.read("r.md")


def assert_in_order(text, *pieces):
    position = 0
    for piece in pieces:
        assert piece in text[position:], text
        position = text.index(piece, position)


def test_one_cause_is_one_section_that_ends_in_both_ways_on(guarded):
    guarded.commit().model("glaze")

    text = report(guarded)

    assert text.count("###") == 1
    assert_in_order(
        text,
        "- This change removes the tag `nightly`, in `models/glaze.sql:1`.",
        "- The model `glaze` leaves the job `nightly`. So it is in no scheduled job.",
        "### ❌ The job `nightly` no longer builds 1 model",
        "**What changed:** This change removes the tag `nightly`",
        "| `glaze` | it has no `tag:nightly` |",
        "No other scheduled job builds it, so it will go stale.",
        "Undo that edit in `models/glaze.sql:1`.",
        "**To accept it as it is:** Run `pytest --selectors-update`",
    )


def test_a_moved_file_is_the_cause(kiln):
    kiln.model("bowls", folder="models/shop")
    kiln.model("cups", folder="models/shop")
    kiln.job("shop", "dbt build -s path:models/shop")
    kiln.accept().commit().delete("bowls")
    kiln.model("bowls")

    moved = "moves `models/shop/bowls.sql` to `models/bowls.sql`. It no longer matches"
    assert moved in report(kiln).partition("###")[0]
    assert moved in report(kiln.commit()).partition("###")[0]


def test_a_table_that_joins_only_a_job_with_no_schedule(kiln):
    kiln.job("by_hand", "dbt build -s clay tag:rare", on="workflow_dispatch")
    kiln.accept().model("enamel", tags=["rare"])

    text = report(kiln)

    assert "The new model `enamel` joins the job `by_hand`, which has no schedule." in text
    assert "The job `by_hand` builds `enamel`, but has no schedule." in text


def test_the_end_of_a_jobs_tests_is_one_line(kiln):
    for number in range(5):
        kiln.test(f"check_{number}", "clay")
    kiln.accept().job("nightly", "dbt run -s tag:nightly")

    assert "check_" not in kiln.pytest().fails("5 tests, as `dbt run -s tag:nightly` runs none").out
    assert "5 tests (`check_0`" in report(kiln).partition("###")[0]
    kiln.pytest("-vv").fails("- check_4")


def test_an_unrun_test_names_the_command_that_skips_it(kiln):
    kiln.job("hourly", "dbt run -s tag:hourly", cron="5 * * * *")
    kiln.test("of_clay", "clay")
    kiln.accept().test("of_loads", "loads")

    assert_in_order(report(kiln), "builds with `dbt run -s tag:hourly`", "to the job `hourly`")


def test_a_deletion_is_counted_and_placed(guarded):
    guarded.delete("clay")
    guarded.model("bowls", tags=["nightly"])
    guarded.delete("glaze")

    assert "(`clay` and `glaze`). They were in the job `nightly`." in report(guarded, 0)


def test_a_likely_rename_is_not_told_as_a_deletion(guarded):
    guarded.delete("glaze")
    guarded.model("glazes", tags=["nightly"])

    text = report(guarded, 0)

    assert "`glaze` is gone and `glazes` is new, so it was probably renamed." in text
    assert "no longer has" not in text


def test_a_dead_path_suggests_the_real_folder(kiln):
    kiln.model("bowls", folder="models/shop", tags=["nightly"])
    kiln.accept().job("shop", "dbt build -s models/shop_front")

    text = report(kiln)

    assert "Did you mean `models/shop`?" in text
    assert "| `job[shop]` | passed | `.github/workflows/shop.yml shop` selects nothing" in text


def test_an_old_schedule_is_put_in_words(kiln):
    dag = """
        from airflow import DAG
        from airflow.operators.bash import BashOperator

        with DAG("shop", schedule="%s"):
            BashOperator(task_id="build", bash_command="dbt build -s clay")
    """
    kiln.write("dags/shop.py", dag % "@daily")
    kiln.accept().write("dags/shop.py", dag % "0 8 * * *")

    assert "now runs daily at 08:00. Before, it ran daily at 00:00." in report(kiln, 0)


def test_a_green_report_names_a_scheduled_job_that_it_cannot_read(kiln):
    kiln.job("extra", "dbt build -s $WHAT")

    assert (
        "cannot read every command of `extra`" in report(kiln.accept(), 0).partition("<details>")[0]
    )


def test_a_job_that_newly_runs_in_an_environment_fails_once(guarded):
    file = ".github/workflows/nightly.yml"
    guarded.write(file, guarded.read(file).replace("    steps", "    environment: live\n    steps"))

    assert "now runs in the environment `live`" in report(guarded)
    guarded.accept().job("nightly", "dbt build -s tag:nightly")
    guarded.pytest().passes()


def test_a_job_does_not_say_its_name_twice(kiln):
    kiln.write("Makefile", "nightly:\n\tdbt run -s clay\n")

    assert "model.kiln.glaze: job:nightly\n" in kiln.accept().read(LOCK)


def test_the_picture_has_only_what_moved_and_its_readers(kiln):
    kiln.model("bowls", "glaze", "clay", tags=["nightly"])
    kiln.accept().model("glaze")

    picture = report(kiln).partition("```mermaid")[2].partition("</details>")[0]

    assert ("bowls" in picture, "clay" in picture, "Yellow" in picture) == (True, False, False)


def test_a_change_to_every_job_is_told_for_the_first_few(kiln):
    kiln.model("glaze")
    for number in range(12):
        kiln.job(f"job{number}", "dbt build -s clay glaze")
    kiln.accept()
    for number in range(12):
        kiln.job(f"job{number}", "dbt build -s clay")

    text = report(kiln).partition("###")[2]

    assert text.count("was edited") == 8
    assert "`job9` was edited" in kiln.pytest("-vv").out
    assert "`job9` was edited" not in kiln.pytest().fails("and 4 more (-v lists all)").out


def test_with_no_history_the_model_that_reads_the_new_members_is_named(kiln):
    kiln.model("glaze")
    kiln.model("ash")
    kiln.job("fire", "dbt build -s +glaze")
    kiln.accept().model("glaze", "ash")

    kiln.pytest().fails("look for the cause in `models/glaze.sql:1`")


def test_a_model_that_became_incremental_since_the_lock_is_held_to_that(kiln):
    kiln.model("clay", tags=["nightly"])
    kiln.accept().commit().model("clay", materialized="incremental", tags=["nightly"])
    kiln.commit().model("clay", tags=["nightly"])

    kiln.pytest().fails("no longer keeps the rows")
