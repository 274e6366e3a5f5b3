"""What is red and what is green for one selector or job."""

import pytest

from tests.guard.kiln import LOCK, SPEC

UNREAD = "{name: Pick, run: 'dbt run -s $(./pick.sh %s)'}"


def test_there_is_an_item_for_each_selector_job_and_rule(kiln):
    kiln.selectors(core="tag:nightly")
    kiln.spec("guard: {skip: [apart]}").accept()

    listed = kiln.pytest("--collect-only").passes().out.split()

    rules = "syntax built reads tested fresh in_order".split()
    expected = ["selector[core]", "job[hourly]", "job[nightly]", *(f"rule[{r}]" for r in rules)]
    assert [word.partition("::")[2] for word in listed if "::" in word] == expected


def test_a_missing_lock_fails_once(kiln):
    kiln.pytest().fails("the lock is missing", "1 failed")


def test_new_and_deleted_nodes_are_green(guarded):
    guarded.model("firings", "clay", tags=["nightly"])
    guarded.model("shelf", "clay", materialized="view", tags=["brand_new"])
    guarded.test("has_rows", "loads")
    guarded.delete("glaze")

    guarded.pytest().passes()


def test_a_retagged_model_fails_one_item_and_changes_one_line(guarded):
    before = guarded.read(LOCK).splitlines()
    guarded.model("glaze", tags=["hourly"])

    run = guarded.pytest().fails("+ glaze", "- glaze", "No job or selector was edited", "1 failed")

    assert "\nmodels/glaze.sql:1: job[hourly]: the job `hourly` now builds 1 more model;" in run.out
    guarded.pytest("--selectors-record").fails()
    assert guarded.read(LOCK).splitlines() == before
    guarded.pytest("--selectors-update").passes(
        "accepted: the job `nightly` no longer builds 1 model"
    )
    assert set(guarded.read(LOCK).splitlines()) - set(before) == {"model.kiln.glaze: job:hourly"}
    guarded.pytest().passes()


def test_an_item_that_runs_alone_fails_by_itself_and_accepts_no_other(guarded):
    guarded.model("glaze", tags=["hourly"])
    before = guarded.read(LOCK)

    guarded.pytest(f"{SPEC}::job[nightly]").fails("- glaze")
    guarded.pytest(f"{SPEC}::job[nightly]", "--selectors-update").fails(
        "job[hourly] has changed too"
    )

    assert guarded.read(LOCK) == before


def test_one_cause_fails_at_most_two_items(kiln):
    kiln.selectors(a="tag:nightly", b="+tag:nightly", c="tag:nightly+")
    kiln.model("sales", "glaze", tags=["hourly"])
    kiln.accept().model("glaze")

    kiln.pytest().fails("2 failed", "the selector `b` no longer", "rule[built]", "yet read by")


def test_an_edit_is_suggested_only_to_what_was_edited(kiln):
    kiln.model("both", tags=["nightly", "hourly"])
    kiln.job("rare", "dbt run -s tag:nightly,tag:hourly")
    kiln.accept().job("rare", "dbt run -s tag:nightly tag:hourly")
    kiln.pytest().fails("in place of `dbt run -s tag:nightly,tag:hourly`", "As an intersection")

    kiln.job("rare", "dbt run -s tag:nightly,tag:hourly")
    kiln.model("clay", tags=["nightly", "hourly"])
    assert "intersection" not in kiln.pytest().fails("models/clay.sql:1").out


@pytest.fixture
def with_plus(kiln):
    kiln.model("shelf", materialized="view")
    kiln.test("shelf_has_rows", "shelf")
    kiln.model("archive")
    kiln.job("nightly", "dbt build -s +tag:nightly tag:spare")
    kiln.model("spare", tags=["spare"])
    return kiln.accept()


def test_a_view_may_follow_a_ref_in_and_out(with_plus):
    with_plus.model("clay", "shelf", tags=["nightly"])
    with_plus.pytest().passes()
    with_plus.accept().model("clay", tags=["nightly"])
    with_plus.pytest().passes()


def test_a_table_may_not_and_its_reader_is_named(with_plus):
    with_plus.commit().model("clay", "archive", tags=["nightly"])

    with_plus.pytest().fails("+ archive", "adds a ref to `archive`, in `models/clay.sql:2`")


def test_a_view_that_moves_by_a_tag_has_not_followed_a_ref(with_plus):
    with_plus.model("shelf", materialized="view", tags=["nightly"])
    with_plus.pytest().fails("+ shelf")

    with_plus.model("shelf", materialized="view")
    with_plus.model("clay", "shelf", tags=["nightly"])
    with_plus.accept().model("clay", "shelf", tags=["spare"])
    with_plus.pytest().fails("- shelf")


def test_tests_are_listed_only_where_they_do_not_follow_their_parents(kiln):
    for name in ("one", "two", "three"):
        kiln.test(name, "clay", tags=["slow"] * (name == "three"))
    kiln.job("nightly", "dbt build -s tag:nightly --exclude tag:slow")

    lines = kiln.accept().read(LOCK).splitlines()

    assert [line for line in lines if line.startswith("test.")] == ["test.kiln.three:"]
    kiln.test("two", "clay", tags=["slow"])
    kiln.pytest().fails("- two")
    kiln.test("two", "clay", enabled=False)
    kiln.pytest().fails("- two", "disabled")


def test_nodes_keep_their_identity_through_the_projects_new_name(kiln):
    kiln.test("has_rows", "clay")
    kiln.model("archive")
    kiln.accept().project = "pottery"
    kiln.pytest().passes()

    kiln.model("glaze", tags=["hourly"])
    kiln.pytest().fails("- glaze")


def test_a_call_that_comes_under_a_condition(guarded):
    guarded.job("nightly", "{if: vars.READY, run: dbt build -s tag:nightly}")

    guarded.pytest().fails("builds 2 models only on some runs", "vars.READY")
    guarded.accept().job("nightly", "dbt build -s tag:nightly")
    guarded.pytest().passes()


def test_a_node_that_every_branch_builds_is_sure(guarded):
    branches = 'if [ -n "$X" ]; then dbt run -s clay glaze; else dbt run -s tag:nightly; fi'
    guarded.job("nightly", f"'{branches}'")

    guarded.pytest().passes()


def test_a_renamed_job_is_itself(guarded):
    guarded.remove_job("nightly")
    guarded.job("overnight", "dbt build -s tag:nightly")
    guarded.pytest().passes()

    guarded.model("glaze", tags=["hourly"])
    guarded.pytest("--selectors-record").fails("the job `overnight` no longer", "- glaze")


def test_a_job_or_selector_that_is_gone(kiln):
    kiln.selectors(a="clay", b="glaze", default="a")
    kiln.accept().selectors(a="clay")
    kiln.remove_job("hourly")

    kiln.pytest().fails(
        "selector `b` is gone", "removes the job `hourly`", "- loads", "no longer the default"
    )
    kiln.accept()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cron": "30 4 * * *"}, None),
        ({"cron": "0 */6 * * *"}, None),
        ({"cron": "0 2 * * 1-5"}, "grew from 1 day to 3 days"),
        ({"cron": "0 2 30 2 *"}, "lost its schedule"),
        ({"on": "workflow_dispatch"}, "lost its schedule"),
    ],
)
def test_schedules(guarded, keys, message):
    guarded.job("nightly", "dbt build -s tag:nightly", **keys)

    assert guarded.pytest().exits(int(bool(message)), message or "passed")


def test_a_step_that_moves_to_a_jobs_rarer_schedule(kiln):
    on = '{schedule: [{cron: "0 2 * * *"}, {cron: "0 9 * * 0"}]}'
    kiln.job("nightly", "dbt run -s clay", "dbt run -s glaze", on=on)
    weekly = """{if: "github.event.schedule == '0 9 * * 0'", run: dbt run -s glaze}"""
    kiln.accept().job("nightly", "dbt run -s clay", weekly, on=on)

    kiln.pytest().fails("- glaze   now waits up to 7 days, and waited up to 1 day")
    kiln.accept()


def test_tests_that_move_to_a_jobs_rarer_schedule(kiln):
    on = '{schedule: [{cron: "0 2 * * *"}, {cron: "0 9 * * 0"}]}'
    weekly = """{if: "github.event.schedule == '0 9 * * 0'", run: %s}"""
    kiln.test("of_clay", "clay")
    kiln.test("of_glaze", "glaze")
    kiln.job("nightly", "dbt build -s clay", weekly % "dbt build -s glaze", on=on)
    assert "test." not in kiln.accept().read(LOCK)
    kiln.job("nightly", "dbt run -s clay", weekly % "dbt build -s clay glaze", on=on)

    kiln.pytest().fails("- of_clay   now waits up to 7 days")
    kiln.accept()


def test_the_readers_that_stay_are_named(kiln):
    kiln.model("window", "loads", materialized="view", tags=["hourly"])
    kiln.model("alerts", "window", tags=["hourly"])
    kiln.accept().model("loads", tags=["nightly"])

    kiln.pytest().fails("(`alerts` and `window`) stay, and read an older copy of `loads`")


def test_a_new_full_refresh(kiln):
    kiln.model("clay", materialized="incremental", tags=["nightly"])
    kiln.model("glaze", materialized="incremental", tags=["nightly"], full_refresh=False)
    kiln.accept().job("nightly", "dbt build -s tag:nightly --full-refresh")
    assert "glaze" not in kiln.pytest().fails("+ clay", "full refresh").out

    kiln.accept().model("glaze", materialized="incremental", tags=["nightly"])
    kiln.pytest().fails("+ glaze", "models/glaze.sql:1")


@pytest.mark.parametrize("kind", ["table", "view"])
def test_a_model_that_is_no_longer_incremental_loses_its_history(kiln, kind):
    kiln.model("clay", materialized="incremental", tags=["nightly"])
    kiln.accept().model("clay", materialized=kind, tags=["nightly"])

    kiln.pytest().fails("no longer keeps the rows of 1 model", f"now a {kind}", "models/clay.sql:1")
    kiln.accept().model("clay", materialized="incremental", tags=["nightly"])
    kiln.pytest().passes()


def test_a_deploy_may_not_lose_its_trigger(kiln):
    kiln.job("deploy", "dbt build -s clay", on="{push: {branches: [main]}}")
    kiln.accept().job("deploy", "dbt build -s clay", on="workflow_dispatch")

    kiln.pytest().fails("job[deploy]", "no longer runs on a merge")
    kiln.accept()


def test_slim_ci_shows_what_one_change_brings_in(kiln):
    kiln.model("glaze", "clay", tags=["nightly"])
    kiln.job("slim", "dbt build -s state:modified+ --state old", on="pull_request")
    kiln.accept().job("slim", "dbt build -s state:modified --state old", on="pull_request")

    kiln.pytest().fails("If only clay had changed", "before: clay and glaze;", "now: clay;")


def test_slim_ci_may_not_lose_a_selector_that_has_its_state_terms(kiln):
    kiln.selectors(changed="state:modified+")
    kiln.job("slim", "dbt build --selector changed --state old", on="pull_request")
    kiln.accept().job("slim", "dbt build", on="pull_request")

    kiln.pytest().fails("job[slim]", "If only clay had changed")


def test_one_of_two_unread_calls_of_one_name_may_not_go(kiln):
    kiln.job("extra", UNREAD % "a", UNREAD % "b")
    kiln.accept().job("extra", UNREAD % "a")

    kiln.pytest().fails("job[extra]", "`Pick`")


def test_the_code_behind_an_unread_call_is_held(guarded):
    guarded.job("extra", UNREAD % "a")
    guarded.pytest().fails("job[extra]", "1 failed")

    guarded.accept().job("extra", "echo first", UNREAD % "  a" + "  # a comment")
    guarded.pytest().passes()
    guarded.job("extra", UNREAD % "b")
    guarded.pytest().fails("edits the code behind `Pick`, which cannot be read")


def test_the_code_behind_a_given_value_is_held(kiln):
    steps = [
        "{id: pick, run: './pick.sh %s >> $GITHUB_OUTPUT'}",
        "dbt run -s ${{ steps.pick.outputs.x }}",
    ]
    kiln.job("hourly", steps[0] % "a", steps[1])
    kiln.spec("guard: true\ninventory: {with: {steps.pick.outputs.x: loads}}").accept()
    kiln.job("hourly", steps[0] % "b", steps[1])

    kiln.pytest().fails("edits the code that makes `steps.pick.outputs.x`")


def test_the_code_behind_a_given_value_may_not_go(kiln):
    kiln.write("pick.sh", "cat choice.txt\n")
    run = "dbt run -s ${{ steps.pick.outputs.x }}"
    kiln.job("hourly", "{id: pick, run: 'bash pick.sh >> $GITHUB_OUTPUT'}", run)
    kiln.spec("guard: true\ninventory: {with: {steps.pick.outputs.x: loads}}").accept()
    kiln.job("hourly", run)

    kiln.pytest().fails("removes the code that makes `steps.pick.outputs.x`")
    kiln.accept()


def test_left_out_nodes_are_not_tracked(kiln):
    kiln.model("day_1", tags=["dated"])
    kiln.spec("guard: {leave_out: 'tag:dated'}").accept()
    assert "day_1" not in kiln.read(LOCK)

    kiln.model("day_2", tags=["dated"])
    kiln.pytest().passes()


def test_a_script_counts_only_where_there_is_nothing_else(kiln):
    kiln.write("by_hand.sh", "dbt run -s clay\n")
    assert "by_hand" not in kiln.accept().read(LOCK)

    kiln.remove_job("nightly")
    kiln.remove_job("hourly")
    assert "model.kiln.clay: job:by_hand\n" in kiln.accept().read(LOCK)


def test_an_ignore_entry_is_named_in_the_failure_that_it_causes(guarded):
    entry = "{file: ../.github/workflows/hourly.yml, reason: old}"
    guarded.spec(f"guard: true\ninventory:\n  ignore:\n    - {entry}")

    guarded.pytest().fails("hidden by the entry of `ignore`", f"{SPEC}:5: this entry of `ignore`")


def test_dagster_assets_count_as_unread_even_beside_other_jobs(guarded):
    guarded.write(
        "flows/assets.py",
        "from dagster_dbt import dbt_assets\n\n"
        "@dbt_assets(manifest='manifest.json')\n"
        "def models(context, dbt):\n"
        "    yield from dbt.cli(['build'], context=context).stream()\n",
    )

    guarded.pytest().fails("flows/assets.py:3", "add `load:")


@pytest.mark.parametrize("then", ["cd /srv/x && dbt build", "dbt build --project-dir /srv/x/dbt"])
@pytest.mark.parametrize(("cloned", "is_red"), [("mirror/Kiln.git", False), ("acme/mill", True)])
def test_a_clone_of_another_repository_builds_nothing_here(kiln, cloned, then, is_red):
    kiln.write(".git/config", '[remote "origin"]\n\turl = git@example.com:acme/kiln.git\n')
    kiln.model("clay")
    kiln.job("nightly", "dbt build")
    kiln.accept()
    kiln.job("nightly", f"git clone --depth 1 https://example.org/{cloned} /srv/x && {then}")

    run = kiln.pytest()
    run.fails("another repository", "- clay") if is_red else run.passes()


def test_a_reason_needs_no_artifact_of_an_idle_call(kiln):
    kiln.model("clay", tags=["nightly"])
    kiln.model("glaze", tags=["nightly"])
    idle = "{if: false, run: dbt build -s state:modified --state prod}"
    kiln.job("nightly", idle, "dbt build -s tag:nightly")
    kiln.accept().model("clay")

    kiln.pytest().fails("- clay", "has no tag:nightly")


def test_a_green_run_names_the_scheduled_jobs_that_it_cannot_read(kiln):
    kiln.model("clay")
    kiln.job("nightly", "dbt build -s $WHAT")

    kiln.accept().pytest().passes("not fully guarded, as a command cannot be read: nightly")


@pytest.mark.parametrize("added", ["-s +glaze", "--selector upstream"])
def test_a_view_that_a_new_selection_drops_has_not_followed_a_ref(kiln, added):
    kiln.model("window", materialized="view")
    kiln.model("glaze")
    kiln.selectors(upstream="+glaze")
    kiln.job("nightly", "dbt build")
    kiln.accept().job("nightly", f"dbt build {added}")

    kiln.pytest().fails("- window")


def test_a_job_is_itself_under_a_new_name_hour_and_flag(kiln):
    kiln.model("glaze")
    kiln.job("nightly", "dbt build")
    kiln.accept().job("daily", "dbt build --threads 8", cron="30 5 * * *", file="nightly")
    kiln.pytest().passes()

    kiln.job("daily", "dbt build --threads 8", cron="30 5 * * 1", file="nightly")
    kiln.pytest().fails("grew from 1 day to 7 days")


def test_the_lock_holds_no_secret(kiln):
    kiln.job("hourly", """'dbt build -s tag:hourly --vars "{key: invented123}"'""")

    assert "invented123" not in kiln.accept().read(LOCK)


@pytest.mark.slow
def test_under_xdist_the_lock_is_written_once(guarded, monkeypatch):
    guarded.model("glaze", tags=["hourly"])
    guarded.write(
        "conftest.py",
        "import pytest_selectors.dbt.parse.given_manifest as given\n"
        "given.trust_in = lambda *_: given.Trust()\n",
    )

    guarded.pytest("-n", "2").fails("1 failed")
    assert guarded.pytest("-n", "2", "--selectors-update").passes().out.count("lock: updated") == 1
    guarded.pytest().passes()


def test_a_plus_in_one_step_does_not_excuse_a_view_that_another_loses(kiln):
    kiln.model("shelf", materialized="view", tags=["spare"])
    kiln.model("rack", materialized="view", tags=["spare"])
    kiln.job("nightly", "dbt build -s +tag:nightly", "dbt build -s tag:spare")
    kiln.accept().model("shelf", materialized="view")

    kiln.pytest().fails("- shelf")


def test_a_view_may_follow_a_ref_after_an_edit_that_moved_nothing(with_plus):
    with_plus.model("later", tags=["later"])
    with_plus.job("nightly", "dbt build -s +tag:nightly tag:spare tag:later")
    with_plus.model("clay", "shelf", tags=["nightly"])
    with_plus.pytest().passes()

    with_plus.model("clay", tags=["nightly"])
    with_plus.model("later", "shelf", tags=["later"])
    with_plus.job("nightly", "dbt build -s +tag:nightly tag:spare +tag:later")
    with_plus.pytest().fails("+ shelf")


@pytest.mark.parametrize(
    ("command", "is_red"),
    [
        ("dbt build --threads 8 -s tag:spare +tag:nightly", False),
        ("dbt build -s +tag:nightly tag:spare --exclude shelf", True),
        ("dbt build -s tag:nightly+ tag:spare", True),
    ],
)
def test_a_view_has_followed_a_ref_only_if_the_old_command_agrees(with_plus, command, is_red):
    with_plus.model("clay", "shelf", tags=["nightly"])
    with_plus.spec("guard: {skip: [reads]}").accept().job("nightly", command)
    with_plus.model("clay", *["shelf"] * is_red, tags=["nightly"])

    with_plus.pytest().exits(int(is_red), *["- shelf"] * is_red)


@pytest.mark.parametrize("way", ["a new job", "a new schedule", "no condition any more"])
def test_other_ways_into_a_full_refresh(kiln, way):
    kiln.model("clay", materialized="incremental", tags=["nightly"])
    wipe = "dbt run -s clay --full-refresh"
    if way == "a new schedule":
        kiln.job("wipe", wipe, on="workflow_dispatch")
    if way == "no condition any more":
        kiln.job("wipe", "dbt run -s clay", f"{{if: vars.WIPE, run: {wipe}}}")

    kiln.accept().job("wipe", "dbt run -s clay", wipe)

    kiln.pytest().fails("rebuilds 1 model in a full refresh", "+ clay")
    kiln.accept()


@pytest.mark.parametrize("on", [None, "{push: {branches: [main]}}"])
def test_a_new_job_may_not_always_rebuild_what_was_rebuilt_at_times(kiln, on):
    kiln.model("clay", materialized="incremental", tags=["nightly"])
    kiln.job("nightly", "dbt build -s tag:nightly", "{if: vars.WIPE, run: dbt run -s clay -f}")
    kiln.accept().job("wipe", "dbt run -s clay -f", on=on)

    kiln.pytest().fails("job[wipe]", "+ clay")
    kiln.accept()


def test_a_guarded_script_may_not_stop_building(kiln):
    kiln.remove_job("nightly")
    kiln.remove_job("hourly")
    kiln.write("all.sh", "dbt build\n")
    kiln.write("some.sh", "dbt build -s clay\n")
    kiln.accept().job("slim", "dbt build -s state:modified --state old", on="pull_request")
    kiln.write("some.sh", "dbt compile -s clay\n")

    kiln.pytest().fails("The job `some` (`some.sh`) is still there, but no longer builds")


def test_a_script_that_an_unread_call_names_is_held_too(guarded):
    guarded.write("pick.sh", "cat a.txt\n")
    guarded.job("extra", UNREAD % "a")
    guarded.accept().write("pick.sh", "# Which?\ncat   a.txt\n")
    guarded.pytest().passes()

    guarded.write("pick.sh", "cat b.txt\n")
    guarded.pytest().fails("the code behind `Pick`")
