"""The HTML report, in headless Chromium."""

import re
import shutil

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from pytest_selectors.errors import Location
from pytest_selectors.model.findings import Finding, Gap, JobFacts, JobReason, Outcome, PythonTest
from tests import tools
from tests.stored.records import AWKWARD, awkward, ids, large, library, offender, review, written


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        tools.missing("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report, which must raise no error and fetch nothing."""
    page = browser.new_page(offline=True)
    page.set_default_timeout(10_000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.is_navigation_request() or faults.append(r.url))

    def visit(records, **more):
        page.goto(written(tmp_path, ".html", records, **more).as_uri())
        return page

    yield visit
    page.close()
    assert not faults


@pytest.fixture
def reviewed(visit, tmp_path):
    """400 models, 100 checks and 12 scheduled jobs."""
    records, scheduled = review(tmp_path)
    return visit(records, scheduled=scheduled)


def open_matrix(page):
    page.click("#matrix-link")
    return page.locator(".sheet tbody th")


@pytest.mark.slow
def test_opens_on_the_first_failure_and_explains_a_node_on_click(visit, tmp_path):
    page = visit(library(tmp_path))
    expect(page.locator("h1")).to_have_text("2 of 5 checks failed")
    expect(page.locator("h2")).to_contain_text("nightly_tables")
    expect(page.locator(".node.kept")).to_have_count(5)
    for role, reason in [
        ("unexpected", "from dbt_project.yml:14"),
        ("missing", "it has no tag:nightly"),
        ("unbuilt", "daily_report reads it"),
    ]:
        page.click(f".node.{role}")
        expect(page.locator(".reason")).to_contain_text(reason)


@pytest.mark.slow
def test_checks_and_searches_survive_a_reload_and_back(reviewed):
    page, facts = reviewed, reviewed.locator("article > .facts")
    page.fill("aside input", "LOANS")
    page.locator("aside nav a:visible").last.click()
    page.reload()
    expect(facts).to_contain_text("teams.selectors.yml")
    expect(page.locator("aside nav a:visible .file")).to_contain_text(["finance", "teams"])
    page.locator("aside nav a:visible").first.click()
    expect(facts).to_contain_text("finance.selectors.yml")
    page.go_back()
    expect(facts).to_contain_text("teams.selectors.yml")
    page.goto(page.url.replace("::loans", "::gone"))
    expect(page.locator("h2")).to_contain_text("no check selector_tests/teams.selectors.yml::gone")


@pytest.mark.slow
def test_a_node_has_one_line_that_opens_to_one_for_each_job(reviewed):
    page = reviewed
    lines = page.locator(".finding").first.locator(".offender")
    expect(page.locator(".shared").first).to_contain_text("the nearest job lacks its tag")
    assert lines.first.bounding_box()["height"] < 30
    assert page.locator("figure").bounding_box()["y"] < 900
    page.click("text=Show all 16")
    expect(lines).to_have_count(16)
    expect(lines.nth(5).locator("summary")).to_be_focused()
    lines.last.locator("summary").click()
    expect(lines.last.locator("dt")).to_have_count(12)
    lines.last.locator("a").click()
    expect(page.locator("h2:visible")).to_have_text(re.compile("_399$"))


@pytest.mark.slow
def test_each_finding_has_an_address(reviewed):
    reviewed.click(".parts >> text=7 outside")
    reviewed.reload()
    expect(reviewed.locator(".finding").last.locator(".offender").first).to_be_in_viewport()


@pytest.mark.slow
def test_a_passed_check_shows_what_is_signed_off(reviewed):
    page = reviewed
    page.click("aside a >> nth=1")
    for text in ("target prod", "at least 30", "Shared until the move"):
        expect(page.locator("article")).to_contain_text(text)
    expect(page.locator(".nodes li:visible")).to_have_count(33)
    expect(page.locator("#about")).to_contain_text(re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC"))


@pytest.mark.slow
def test_the_matrix_opens_on_the_scheduled_jobs_with_no_name_cut(reviewed):
    page = reviewed
    models = open_matrix(page)
    heads = page.locator("th.job")
    expect(heads).to_have_count(12)
    expect(heads.first).to_have_text("job_refresh_branches0 4 * * *")
    expect(heads.last).to_be_in_viewport(ratio=1)
    is_cut = "e => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1"
    assert not page.locator(".sheet th div").evaluate_all(f"all => all.some({is_cut})")
    page.click("text=In several (12)")
    page.fill(".tools input", "tag:holds")
    page.reload()
    expect(models).to_have_text(["int_holds_daily_activity_rollup_by_branch_001"])
    expect(page.locator("td.in")).to_have_count(2)
    page.go_back()
    expect(page.locator("[aria-pressed=true]")).to_have_text("All (400)")


@pytest.mark.slow
def test_a_search_finds_a_model_that_the_view_lacks(reviewed):
    page = reviewed
    models = open_matrix(page)
    page.fill(".tools input", "nothing")
    expect(page.get_by_role("status")).to_have_text("No model matches.")
    page.fill(".tools input", "scratch")
    expect(models).to_have_count(0)
    page.get_by_role("link", name="scratch").click()
    expect(page.locator("h2:visible")).to_have_text("scratch")


@pytest.mark.slow
def test_the_keyboard_reaches_a_check_and_its_picture_in_a_few_keys(reviewed):
    page, keys = reviewed, reviewed.keyboard
    for _ in range(6):  # the skip button, two tabs, the search and the whole list come before
        keys.press("Tab")
    expect(page.locator(".parts a").first).to_be_focused()
    for key in ("Shift+Tab", "ArrowDown", "Enter"):
        keys.press(key)
    expect(page.locator("h2:focus")).to_contain_text("loans")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        keys.press(key)
    expect(page.locator(".parts a:focus")).to_have_count(0)  # the jump follows the address
    for key in ("Tab", "ArrowDown", "Enter"):
        keys.press(key)
    expect(page.locator(".reason")).to_contain_text("no finding names it")
    keys.press("Escape")
    expect(page.locator(".node.chosen")).to_have_count(0)


@pytest.mark.slow
def test_on_a_phone_nothing_overflows_and_a_reason_leaves_the_picture_in_view(reviewed):
    page = reviewed
    page.set_viewport_size({"width": 375, "height": 667})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.locator(".node.missing").first.click()
    expect(page.locator(".reason")).to_be_in_viewport(ratio=0.99)
    expect(page.locator(".canvas")).to_be_in_viewport(ratio=0.9)
    page.get_by_role("button", name="Close").click()
    expect(page.locator(".reason")).to_contain_text("Choose a node")
    open_matrix(page)
    expect(page.locator("th.job")).to_have_count(12)
    assert page.locator("thead").bounding_box()["height"] < 220
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.slow
def test_text_stays_text(visit, tmp_path):
    page = visit(awkward(tmp_path), gaps=[Gap(AWKWARD)])
    page.click(".node.unexpected")
    page.click(".offender summary")
    assert page.text_content(".reason code") == AWKWARD
    assert page.text_content(".offender dt") == f"does not {AWKWARD}"
    page.click(".parts >> text=Its jobs")
    assert page.text_content(".sheet tbody th") == AWKWARD
    page.click(".sheet tbody a")
    assert page.text_content("#model-tab h2") == AWKWARD
    expect(page.locator("img")).to_have_count(0)
    assert page.title() == "Selectors: 1 of 2 checks failed"


@pytest.mark.slow
def test_a_large_report_builds_only_what_is_in_view(visit, tmp_path):
    page = visit(large(tmp_path, 2000))
    expect(page.locator(".node")).to_have_count(40)
    expect(page.locator("figcaption")).to_contain_text("Showing 40 of 500 nodes")
    models = open_matrix(page)
    expect(models).to_have_count(50)
    page.click(".sheet >> text=Show 100 more")
    expect(models).to_have_count(150)
    page.fill(".tools input", "model_1234")
    expect(models).to_have_text(["model_1234"])
    assert page.locator("th.job").count() == page.locator("td.in").count() > 0


@pytest.mark.slow
def test_a_python_test_and_a_collection_error_are_shown(visit, tmp_path):
    test = PythonTest("t.py::test_pii", Location(str(tmp_path / "t.py"), 4), "failed", "assert 0")
    page = visit(([], []), tests=[test], gaps=[Gap("collection error: no `expect`", "b.yml")])
    expect(page.locator("h1")).to_have_text("1 of 1 Python test failed")
    expect(page.locator("article")).to_contain_text("t.py:4assert 0")
    expect(page.get_by_role("alert")).to_contain_text("b.yml: collection error: no `expect`")
    open_matrix(page)
    expect(page.locator("#matrix-tab")).to_contain_text("No check selected")


@pytest.fixture
def guarded(visit, tmp_path):
    """Opens a green run of the library, with a known gap and this many jobs beside its own."""
    _, [graph] = library(tmp_path)
    graph = replace(graph, longest_waits={ids("fct_loans")[0]: "1 day"})
    at = Location(str(tmp_path / "jobs.yml"), 1)

    def job(name, members, **more):
        members = {graph.fingerprint: ids(members)} if members else {}
        return JobFacts(name=name, at=at, is_job=True, members=members, **more)

    nightly = job(
        "nightly",
        "fct_loans stg_loans",
        schedule="daily at 02:00, UTC",
        definition=("dbt build --select +fct_loans",),
        reasons={ids("fct_loans")[0]: "it matches +fct_loans"},
    )
    unread = job("weekly", "", problem="its selection comes from a variable")
    lines = (JobReason("job_10", "no"), JobReason("job_2", "no"), JobReason("nightly", "so", True))
    lacking = replace(offender("fct_fines", "missing", "is in no scheduled job"), per_job=lines)
    gap = Finding("built", "1 table is not built", offenders=(lacking,))

    def show(others=0, **more):
        jobs = [nightly, unread, *(job(f"job_{i + 1}", "dim_titles") for i in range(others))]
        outcomes = [
            Outcome(name="built", at=at, known_gaps=(gap,)),
            Outcome(name="nightly", at=at, job_facts=(nightly,)),
        ]
        return visit((outcomes, [graph]), scheduled=jobs, **more)

    return show


def red_text(page):
    """Whatever is drawn in the colour of a failure."""
    is_red = "e => getComputedStyle(e).color == 'rgb(207, 34, 46)'"
    return page.locator("main *:visible").evaluate_all(
        f"all => all.filter({is_red}).map(e => e.textContent)"
    )


@pytest.mark.slow
def test_a_known_gap_is_not_red_and_says_why_it_passes(guarded):
    page = guarded()
    expect(page.locator("article")).to_contain_text("The lock has accepted these")
    assert not red_text(page)
    open_matrix(page)
    expect(page.locator("tr", has_text="fct_fines")).to_contain_text("none known gap")
    expect(page.locator("tr", has_text="fct_holds")).to_contain_text("none no finding")
    assert not red_text(page)


@pytest.mark.slow
def test_a_gap_that_fails_is_red(reviewed):
    open_matrix(reviewed).first.wait_for()
    assert "int_loans_daily_activity_rollup_by_branch_384" in red_text(reviewed)


@pytest.mark.slow
def test_the_jobs_that_build_a_node_are_marked_and_come_first(guarded):
    page = guarded()
    page.click(".offender summary")
    lines = ["builds it nightly", "does not job_2", "does not job_10"]
    expect(page.locator(".offender dt")).to_have_text(lines)


@pytest.mark.slow
def test_a_row_opens_its_model_and_an_unread_job_may_build_it(guarded):
    page = guarded()
    open_matrix(page)
    expect(page.locator(".problem")).to_contain_text("weekly may build more than is shown")
    page.click(".sheet >> text=fct_loans")
    model = page.locator("#model-tab")
    for text in ("nightlydaily at 02:00", "it matches +fct_loans", "between builds: 1 day"):
        expect(model).to_contain_text(text)
    page.go_back()
    page.click(".sheet >> text=fct_fines")
    for text in ("No job that could be read", "comes from a variable", "known gap built"):
        expect(model).to_contain_text(text)
    model.get_by_role("link", name="built").click()
    expect(page.locator("section:focus")).to_contain_text("Known gaps")


@pytest.mark.slow
def test_a_check_shows_its_definition_and_its_search_finds_models(guarded):
    page = guarded()
    page.click("aside >> text=nightly")
    expect(page.locator("article pre")).to_have_text("dbt build --select +fct_loans")
    page.fill("aside input", "fct_h")
    page.click("aside >> text=fct_holds")
    expect(page.locator("h2:visible")).to_have_text("fct_holds")


@pytest.mark.slow
def test_a_search_takes_selector_terms_and_the_name_of_a_job(guarded):
    page = guarded()
    models = open_matrix(page)
    for search, expected in {
        "nightly": "daily_report dim_members dim_titles fct_loans overdue_notices stg_loans",
        "selector:nightly": "fct_loans stg_loans",
        "tag:finance tag:pii": "dim_members fct_fines fct_year_end stg_members",
        "tag:nightly,tag:hourly": "overdue_notices",
        "stg_loans+2": "fct_loans stg_loans",
        "+dim_branches": "dim_branches stg_branches",
        "@fct_holds": "dim_members dim_titles fct_holds stg_members",
        "config.materialized:view members": "stg_members",
        "fct_*s": "fct_fines fct_holds fct_loans",
    }.items():
        page.fill(".tools input", search)
        assert sorted(models.all_text_contents()) == expected.split(), search
    page.fill(".tools input", "owner:me")
    expect(page.get_by_role("status")).to_contain_text("The page can search by")


@pytest.mark.slow
def test_a_search_goes_to_the_top_with_the_exact_name_first(visit, tmp_path):
    outcomes, [graph] = large(tmp_path, 300, checks=1, size=200)
    exact = replace(graph.nodes[ids("model_0001")[0]], name="odel")
    graph.nodes[ids("odel")[0]] = exact
    page = visit((outcomes, [graph]))
    models = open_matrix(page)
    models.last.scroll_into_view_if_needed()
    page.fill(".tools input", "odel")
    expect(models.first).to_have_text("odel")
    expect(models.first).to_be_in_viewport()


@pytest.mark.slow
def test_among_many_jobs_a_heading_goes_under_the_pinned_column_with_its_dots(guarded):
    page = guarded(others=24)
    page.set_viewport_size({"width": 500, "height": 700})
    open_matrix(page)
    heads = page.locator("th.job b")
    expect(heads).to_have_text([*(f"job_{i + 1}" for i in range(24)), "nightly"])
    page.locator(".sheet").evaluate("sheet => sheet.scrollLeft = 5000")
    box = page.locator("thead th").first.bounding_box()
    on_top = "([x, y]) => document.elementFromPoint(x, y).textContent"
    for x in range(5, int(box["width"]), 5):
        assert page.evaluate(on_top, [box["x"] + x, box["y"] + box["height"] - 20]) == "Model"
    page.fill(".tools input", "fct_loans")
    expect(heads).to_have_text(["nightly"])
    expect(page.locator(".sheet")).to_contain_text("24 jobs that build none of these")


@pytest.mark.slow
def test_back_returns_to_the_place_within_a_check(reviewed):
    page = reviewed
    page.click("text=Show all 16")
    last = page.locator(".finding").first.locator(".offender").last
    last.locator("summary").click()
    last.locator("a").scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    last.locator("a").click()
    page.click("#checks-link")
    page.click("aside a >> nth=1")
    for _ in range(3):
        page.go_back()
    expect(last.locator("a")).to_be_focused()
    assert page.evaluate("scrollY") == place > 0


@pytest.mark.slow
def test_an_incomplete_run_is_not_green(guarded):
    page = guarded(gaps=[Gap("3 checks were deselected")])
    expect(page.locator("h1")).to_have_text("Incomplete run: only 2 checks ran")
    expect(page.locator("h1")).to_have_css("color", "rgb(154, 103, 0)")
    expect(page.get_by_role("alert")).to_contain_text("3 checks were deselected")


@pytest.mark.slow
def test_an_item_whose_failure_is_shown_under_another_has_not_passed(visit, tmp_path):
    page = visit(([Outcome(name="hourly", at=Location("a.yml", 1), told_under="nightly")], []))
    expect(page.locator("h2 .chip")).to_have_text("skipped")
    expect(page.locator("article")).to_contain_text("shown under nightly")
