"""The HTML report, in headless Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from pytest_selectors.errors import Location
from pytest_selectors.model.findings import Gap, PythonTest
from tests import tools
from tests.stored.records import AWKWARD, awkward, large, library, review, written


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
    page.locator("aside a:visible").last.click()
    page.reload()
    expect(facts).to_contain_text("teams.selectors.yml")
    expect(page.locator("aside a:visible .file")).to_contain_text(["finance", "teams"])
    page.locator("aside a:visible").first.click()
    expect(facts).to_contain_text("finance.selectors.yml")
    page.go_back()
    expect(facts).to_contain_text("teams.selectors.yml")
    page.goto(page.url.replace("::loans", "::gone"))
    expect(page.locator("h2")).to_contain_text("no check selector_tests/teams.selectors.yml::gone")


@pytest.mark.slow
def test_a_node_has_one_line_that_opens_to_one_for_each_job(reviewed):
    page = reviewed
    lines = page.locator(".finding").first.locator(".offender")
    assert lines.first.bounding_box()["height"] < 30
    assert page.locator("figure").bounding_box()["y"] < 900
    page.click("text=Show all 16")
    expect(lines).to_have_count(16)
    lines.last.locator("summary").click()
    expect(lines.last.locator("dt")).to_have_count(12)
    lines.last.locator("a").click()
    expect(page.locator(".sheet tbody th")).to_have_text([re.compile("_399$")])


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
def test_a_search_leads_to_the_view_that_has_the_model(reviewed):
    page = reviewed
    models = open_matrix(page)
    page.fill(".tools input", "nothing")
    expect(page.get_by_role("status")).to_have_text("No model matches.")
    page.fill(".tools input", "scratch")
    page.get_by_role("link", name="All checks on library, target dev (1)").click()
    expect(models).to_have_text(["scratch"])
    expect(page.locator(".filters, .sheet .chip")).to_be_hidden()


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
    assert page.text_content(".reason code") == page.text_content(".offender dt") == AWKWARD
    page.click(".parts >> text=Its jobs")
    assert page.text_content(".sheet tbody th") == AWKWARD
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
