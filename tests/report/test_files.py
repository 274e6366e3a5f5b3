import json
import re
import subprocess
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.model.findings import (
    SHARED_CAUSE,
    Change,
    Finding,
    Gap,
    JobFacts,
    NodeFacts,
    OtherSide,
    PythonTest,
)
from pytest_selectors.report.changes import render_changes
from pytest_selectors.report.lineage import picture
from pytest_selectors.report.markup import prose
from pytest_selectors.report.matrix import matrix_views
from pytest_selectors.report.page_tables import PageTables
from pytest_selectors.report.record import record_of
from pytest_selectors.report.write import FORMATS
from tests.stored.records import AWKWARD, awkward, ids, large, library, offender, review, written

STORED = Path(__file__).parents[1] / "stored"


def text_of(root, suffix, records, **more):
    return written(root, suffix, records, **more).read_text(encoding="utf-8")


def evidence(root, records, **more):
    return json.loads(text_of(root, ".json", records, **more))


def assert_holds(new, old):
    """Keys may be added to the format. None may go, or change its meaning."""
    if isinstance(old, dict):
        for key in old:
            assert_holds(new[key], old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old


def test_json_keeps_the_stored_format(tmp_path):
    stored = json.loads((STORED / "report-v1.json").read_text())
    report = evidence(tmp_path, library(tmp_path))
    for varying in ("plugin_version", "created"):
        assert report[varying]
        report[varying] = stored[varying]
    del stored["git"]
    assert_holds(report, stored)


def test_a_large_json_report_is_never_whole_in_memory(tmp_path):
    records = large(tmp_path, 1000, checks=80, size=900)
    tracemalloc.start()
    path = written(tmp_path, ".json", records)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert len(json.loads(path.read_bytes())["checks"]) == 80
    assert peak < path.stat().st_size / 2


def test_json_names_the_commit_and_whether_the_tree_is_dirty(tmp_path):
    def git(*args):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        return subprocess.check_output(["git", *identity, *args], cwd=tmp_path, text=True).strip()

    git("init", "-q")
    assert evidence(tmp_path, ([], []))["git"] is None
    git("commit", "-q", "--no-gpg-sign", "--allow-empty", "-m", "first")
    # The report written above is untracked.
    assert evidence(tmp_path, ([], []))["git"] == {
        "commit": git("rev-parse", "HEAD"),
        "dirty": False,
    }
    (tmp_path / "new_model.sql").touch()
    assert evidence(tmp_path, ([], []))["git"]["dirty"]


def test_json_describes_a_node_in_each_context(tmp_path):
    (outcome, *_), (prod,) = library(tmp_path)
    (id,) = ids("fct_holds")
    view = replace(prod.nodes[id], materialized="view")
    dev = replace(prod, fingerprint="dev", nodes={id: view})
    outcome = replace(outcome, selected={prod.fingerprint: (id,), "dev": (id,)})
    (check,) = evidence(tmp_path, ([outcome], [prod, dev]))["checks"]
    assert check["counts"] == {"model": 1}
    assert [s["nodes"][0]["materialized"] for s in check["selected"]] == ["incremental", "view"]


def python_test(verdict):
    return PythonTest("test_pii.py::test", Location("test_pii.py", 1), verdict, "assert 'a' in b")


@pytest.mark.parametrize(
    ("passes", "more", "verdict", "said"),
    [
        (2, {}, "passed", "2 checks passed"),
        (2, {"tests": [python_test("passed")]}, "passed", "test_pii.py::test"),
        (0, {}, "incomplete", "No checks ran"),
        (2, {"gaps": [Gap("1 check deselected", "b.yml")]}, "incomplete", "b.yml: 1 check desel"),
        (2, {"tests": [python_test("failed")]}, "failed", "assert 'a' in b"),
        (2, {"other_failures": 3}, "failed", "3 other tests failed"),
    ],
)
def test_only_a_whole_run_that_passed_is_green(tmp_path, passes, more, verdict, said):
    outcomes, graphs = library(tmp_path)
    records = outcomes[:passes], graphs
    markdown, page = (text_of(tmp_path, suffix, records, **more) for suffix in (".md", ".html"))
    assert evidence(tmp_path, records, **more)["verdict"] == verdict
    assert ("✅" in markdown) == (verdict == "passed")
    assert said in markdown
    assert f'<body class="{verdict}">' in page


@pytest.mark.parametrize("suffix", FORMATS)
def test_paths_are_relative_to_the_root(tmp_path, suffix):
    text = text_of(tmp_path, suffix, library(tmp_path))
    assert tmp_path.name not in text
    assert "selector_tests/jobs.selectors.yml" in text


@pytest.mark.parametrize("suffix", FORMATS)
def test_undecodable_names_and_absent_graphs_still_give_a_report(tmp_path, suffix):
    outcomes, _ = awkward(tmp_path, "caf\udce9")
    assert "caf\\udce9" in text_of(tmp_path, suffix, (outcomes, []))


def test_the_order_of_outcomes_does_not_matter(tmp_path):
    outcomes, graphs = library(tmp_path)
    text = text_of(tmp_path, ".md", (outcomes, graphs))
    assert text == text_of(tmp_path, ".md", (outcomes[::-1], graphs))
    assert "- `stg_loans` joins `nightly_tables`." in text
    assert text.index("`nightly_tables`") < text.index("```mermaid") < text.index("| `hourly`")


def test_errors_name_the_file(tmp_path):
    with pytest.raises(SelectorsError, match=r"report\.xml: use one of \.json, \.md, \.html"):
        written(tmp_path, ".xml", ([], []))
    (tmp_path / "reports").touch()
    with pytest.raises(SelectorsError, match=r"cannot write .*report\.md"):
        written(tmp_path, ".md", ([], []))


def outside_code(markdown):
    markdown = re.sub(r"\*\*[A-Z][a-z ]+:\*\*|</?details>|</?summary>", "", markdown)
    prose = re.sub(r"(?ms)^(`{3,})\w+\n.*?^\1`*$", "", markdown)
    return re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", prose)


def test_markdown_keeps_text_in_code(tmp_path):
    report = text_of(tmp_path, ".md", awkward(tmp_path))
    change = Change(AWKWARD, "added", (offender(AWKWARD, reason=AWKWARD),), (), (AWKWARD,))
    for text in (report, render_changes([change], OtherSide("ref", AWKWARD), "markdown", False)):
        assert "@octocat" in text
        assert not re.search(r"[@<*$`\x1b]|# heading", outside_code(text))
    rows = [line for line in report.splitlines() if line.startswith("|")]
    assert [len(re.findall(r"(?<!\\)\|", row)) for row in rows] == [3, 3, 3, 4, 4, 4]
    labels = re.findall(r'(?m)^  n\d\["(.*)"\]', report)
    assert [bool(re.fullmatch(r"([\w.]|#\d+;)+", label)) for label in labels] == [True, True]


@given(st.text("ab1 `*_@#<>[]()!|$~:.-&\\\n"))
@seed(1)
def test_prose_leaves_only_plain_words_outside_code(text):
    assert re.fullmatch(r"[ab1 ().:]*", outside_code(prose(text)).replace("->", ""))


def test_a_project_that_does_not_parse_is_one_section(tmp_path):
    outcomes, graphs = library(tmp_path)
    broken = Finding(SHARED_CAUSE, "dbt parse failed")
    records = [replace(outcome, findings=(broken,)) for outcome in outcomes], graphs
    text = text_of(tmp_path, ".md", records)
    assert text.count("dbt parse failed") == text.count("(5 failed checks, with one cause)") == 1


def test_markdown_fits_a_comment(tmp_path):
    text = text_of(tmp_path, ".md", large(tmp_path, 600, checks=800, size=50))
    assert len(text.encode()) < 65_536
    assert 0 < text.count("```mermaid") <= 10
    assert "400 of 800 checks failed" in text
    assert "more checks" in text


def test_picture_looks_through_ephemerals_and_leaves_out_tests(tmp_path):
    outcomes, graphs = library(tmp_path)
    drawn = picture(record_of(tmp_path, outcomes, graphs), outcomes[2], 40)
    names = [box.name for box in drawn.boxes]
    assert (names.index("stg_loans"), names.index("fct_loans")) in drawn.edges
    assert "unique_fct_loans_id" not in names
    assert not drawn.caption


def test_a_bounded_picture_shows_every_kind_of_drift(tmp_path):
    outcomes, graphs = large(tmp_path, 600)
    unnamed = replace(offender("typo", "missing"), id="")
    findings = (*outcomes[99].findings, Finding("includes", "1 missing", None, (unnamed,)))
    outcome = replace(outcomes[99], findings=findings)
    drawn = picture(record_of(tmp_path, outcomes, graphs), outcome, 40)
    assert {box.role for box in drawn.boxes} == {"kept", "unexpected", "missing"}
    assert drawn.caption == "Showing 40 of 501 nodes."


def views_of(run):
    """By name, each view with its rows as nodes."""
    tables = PageTables(run)
    views = matrix_views(run, tables)
    nodes = tables.nodes.values()
    return {view.name: replace(view, rows=[nodes[row] for row in view.rows]) for view in views}


def test_matrix_has_no_row_for_what_is_never_built(tmp_path):
    outcomes, graphs = library(tmp_path)
    graphs[0].nodes["source.library.desk.loans"] = NodeFacts("desk", "source", False, (), None, ())
    views = views_of(record_of(tmp_path, outcomes, graphs))
    assert list(views) == ["Jobs of every_table_is_refreshed_once", "All checks"]
    names = {node.name for node in views["All checks"].rows}
    assert not {"desk", "int_loan_periods", "unique_fct_loans_id"} & names


def test_all_checks_has_a_job_once_and_marks_no_overlap(tmp_path):
    records, _ = review(tmp_path)
    view = views_of(record_of(tmp_path, *records))["All checks on library, target prod"]
    assert len(view.columns) == 13  # the jobs, and one plain selection
    assert not view.is_partition


def test_each_view_describes_models_as_its_own_targets_build_them(tmp_path):
    records, (job, *_) = review(tmp_path)
    scheduled = [job, replace(job, members={"dev": ()}), JobFacts(name="odd", problem="no `with`")]
    views = views_of(record_of(tmp_path, *records, scheduled=scheduled))
    assert {node.built_as for node in views["Jobs of on_dev"].rows} == {"view"}
    assert {node.built_as for node in views["Jobs of every_table_is_scheduled"].rows} == {"table"}
    mixed = views["Scheduled jobs"]
    assert mixed.rows[0].built_as == "table on prod, view on dev"
    assert [column.facts[-1] for column in mixed.columns] == ["prod", "dev"]
    assert mixed.problems == ["odd may build more than is shown: no `with`"]


def test_jobs_of_one_name_are_told_apart_by_their_files(tmp_path):
    records, jobs = review(tmp_path)
    scheduled = [replace(jobs[0], name="build", at=Location(f"{n}.yml")) for n in ("day", "night")]
    view = views_of(record_of(tmp_path, *records, scheduled=[*scheduled, jobs[1]]))[
        "Scheduled jobs"
    ]
    assert [column.name for column in view.columns] == ["day build", "night build", jobs[1].name]
