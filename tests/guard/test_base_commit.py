"""Nodes and jobs that nobody has recorded are held to the base commit."""

import shutil

import pytest

from tests.guard.kiln import LOCK, SPEC

LOCKED = "checks: [{name: it, select: 'tag:hourly', expect: {locked: true}}]"


@pytest.fixture(params=["guard: true", LOCKED])
def unrecorded(kiln, request):
    """The last commit has added an hourly table, and the lock lacks it."""
    kiln.spec(request.param).accept().commit()
    kiln.model("orders", tags=["hourly"])
    kiln.commit().pytest().passes()
    return kiln


@pytest.fixture
def forgetful(monkeypatch, tmp_path_factory):
    return lambda: monkeypatch.setenv("PYTEST_SELECTORS_CACHE", str(tmp_path_factory.mktemp("c")))


def test_before_and_after_the_commit(unrecorded, forgetful):
    unrecorded.model("orders", tags=["nightly"])
    unrecorded.pytest().fails("- orders")
    unrecorded.commit()
    forgetful()
    unrecorded.pytest().fails("- orders", "reading the base commit")
    unrecorded.pytest("--selectors-record").fails("- orders")
    unrecorded.accept()


def test_a_stray_file_does_not_make_a_commit_its_own_base(unrecorded):
    unrecorded.model("orders", tags=["nightly"])
    unrecorded.commit().write("notes.txt", "left by an earlier step")

    unrecorded.pytest().fails("- orders")


def test_a_branch_is_held_to_its_merge_base(unrecorded):
    unrecorded.git("checkout", "-b", "work")
    unrecorded.model("draft", tags=["hourly"])
    unrecorded.commit().model("draft", tags=["nightly"])
    unrecorded.commit().pytest().passes()

    unrecorded.model("orders", tags=["nightly"])
    unrecorded.commit().commit().pytest().fails("- orders")


def test_files_that_were_checked_need_no_checkout_as_a_base(guarded):
    guarded.commit().model("orders", tags=["hourly"])

    assert "reading the base" not in guarded.pytest().passes().text


def test_an_unrecorded_job_may_not_lose_its_schedule_or_go(guarded):
    guarded.commit().job("extra", "dbt run -s clay", cron="0 * * * *")
    guarded.commit().pytest().passes()

    guarded.job("extra", "dbt run -s clay", on="workflow_dispatch")
    guarded.pytest().fails("the job `extra` has lost its schedule")
    guarded.remove_job("extra")
    guarded.pytest().fails("the job `extra` is gone")
    guarded.accept().commit().pytest().passes()


def test_an_accepted_loss_stays_accepted(guarded):
    guarded.commit().remove_job("hourly")

    guarded.accept().commit().pytest().passes()


def test_a_change_that_mends_a_broken_commit(guarded):
    guarded.commit().write("selectors.yml", "selectors: [{name: a}]")
    guarded.commit().selectors(a="clay")

    guarded.commit().pytest().passes()


def test_a_deleted_lock_is_not_recorded_anew(guarded):
    (guarded.commit().folder / LOCK).unlink()

    guarded.pytest("--selectors-record").fails("the lock is missing")


def test_a_renamed_spec_is_not_recorded_anew(guarded):
    (guarded.folder / SPEC).rename(guarded.folder / "selector_tests/new.selectors.yml")

    guarded.pytest("--selectors-record").fails("project.selectors.lock has no spec")


def test_a_shallow_clone_fails_only_when_it_needs_the_base(guarded, tmp_path_factory):
    def make_shallow():
        clone = tmp_path_factory.mktemp("clone")
        guarded.git("clone", "--depth=1", guarded.folder.as_uri(), str(clone))
        shutil.rmtree(guarded.folder / ".git")
        shutil.move(clone / ".git", guarded.folder)

    guarded.commit().commit()
    make_shallow()
    guarded.pytest().passes()

    guarded.model("orders", tags=["hourly"])
    guarded.commit()
    make_shallow()
    guarded.pytest().fails("fetch-depth: 0", "the lock lacks orders", "1 failed")
    guarded.accept()


def test_a_locked_check_keeps_its_nodes_through_a_rename(kiln):
    kiln.model("orders", tags=["hourly"])
    kiln.spec(LOCKED).accept().spec(LOCKED.replace("name: it", "name: other"))
    kiln.project = "pottery"
    kiln.model("orders")

    kiln.pytest("--selectors-record").fails("- orders")
    kiln.pytest().fails("- orders")


def test_what_came_after_the_lock_may_not_be_undone_unseen(guarded):
    guarded.commit().job("nightly", "dbt build -s tag:nightly", cron="0 * * * *")
    guarded.commit().pytest().passes()

    guarded.job("nightly", "dbt build -s tag:nightly")
    guarded.pytest().fails("grew from 1 hour to 1 day")
    lock = guarded.accept().commit().commit().read(LOCK)
    guarded.pytest("--selectors-record").passes()
    assert guarded.read(LOCK) == lock


def test_the_commit_before_the_first_lock_may_have_lost_anything(kiln):
    kiln.commit().remove_job("hourly")

    kiln.commit().accept().commit().pytest().passes()


def test_an_older_edit_that_moved_nothing_is_not_blamed(guarded):
    guarded.commit().job("nightly", "dbt build -s tag:nightly --threads 2")
    guarded.commit().model("glaze", tags=["weekly"])

    guarded.pytest().fails(
        "removes the tag `nightly` in favour of `weekly`, in `models/glaze.sql:1`."
    )


def test_the_line_that_dropped_the_last_tag_is_named(kiln):
    kiln.model("glaze", tags=["monthly"])
    kiln.model("clay")
    kiln.job("nightly", "dbt build", "dbt test --exclude tag:monthly")
    kiln.accept().commit().model("glaze", tags=["rare"])

    kiln.pytest("--selectors-report=r.md").fails(
        "the tag `monthly` in favour of `rare`, in `models/glaze.sql:1`"
    )
    assert "### ❌ The term `tag:monthly` matches nothing" in kiln.read("r.md")


def test_the_report_says_which_new_job_a_new_model_joins(kiln):
    kiln.accept().commit().model("enamel")
    kiln.job("finish", "dbt build -s enamel")

    kiln.pytest("--selectors-report=r.md").passes()
    assert "The new model `enamel` joins the job `finish`." in kiln.read("r.md")


def test_the_line_that_dropped_a_ref_is_named(kiln):
    kiln.model("archive")
    kiln.model("glaze", "archive", tags=["nightly"])
    kiln.job("nightly", "dbt build -s +tag:nightly")
    kiln.accept().commit().model("glaze", tags=["nightly"])

    kiln.pytest().fails(
        "models/glaze.sql:1: job[nightly]", "removes a ref to `archive`", "- archive"
    )
