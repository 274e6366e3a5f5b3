import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.model.findings import Change, Finding, OtherSide, Outcome
from pytest_selectors.report.changes import render_changes
from pytest_selectors.report.terminal import failure_text, findings_text
from tests.stored.records import AWKWARD, offender

AT = Location("jobs.selectors.yml", 3)


def failed(*findings, description=""):
    return Outcome(name="nightly", at=AT, description=description, findings=findings)


def test_one_finding():
    nodes = (offender("dim_branches", "missing", "no tag"), offender("stg_loans", reason="a view"))
    finding = Finding("exactly", "2 differ", AT, nodes, ("A union.", "Write:\n  intersection:"))
    assert failure_text(failed(finding, description="Before opening.\n"), False).splitlines() == [
        "jobs.selectors.yml:3: nightly: 2 differ",
        "",
        "  Before opening.",
        "",
        "  + stg_loans      a view",
        "  - dim_branches   no tag",
        "",
        "  A union.",
        "  Write:",
        "    intersection:",
    ]


def test_several_findings_get_headings():
    reads = Finding("reads", "1 unbuilt", None, (offender("a", "unbuilt"),))
    dead = Finding("dead-term", "tag:x matches nothing", Location("selectors.yml", 4))
    assert failure_text(failed(reads, dead), False).splitlines() == [
        "jobs.selectors.yml:3: nightly: 1 unbuilt; tag:x matches nothing",
        "",
        "  1 unbuilt",
        "  ! a",
        "",
        "  selectors.yml:4: tag:x matches nothing",
    ]
    assert failure_text(failed(dead), False).endswith("\n  selectors.yml:4: tag:x matches nothing")


def test_first_line_is_bounded_and_the_body_keeps_the_rest():
    first, *rest = failure_text(failed(Finding("error", "a\n" * 900 + "end")), False).splitlines()
    assert len(first) < 250
    assert rest[-1].endswith("a end")


def test_a_shared_reason_is_said_once_and_its_list_is_capped():
    nodes = tuple(offender(f"m{i}", reason="has tag:x") for i in range(25))
    outcome = failed(Finding("exactly", "25 unexpected", None, nodes))
    short, full = failure_text(outcome, False), failure_text(outcome, True)
    assert short.count("has tag:x") == full.count("has tag:x") == 1
    assert (short.count("+ m"), full.count("+ m")) == (10, 25)
    assert "and 15 more (-v" in short
    assert "more" not in full


def test_a_flood_of_one_mark_does_not_hide_another():
    nodes = (*(offender(f"m{i}", reason=f"r{i}") for i in range(99)), offender("gone", "missing"))
    text = failure_text(failed(Finding("exactly", "drift", None, nodes)), False)
    assert "- gone" in text
    assert "and 79 more marked +" in text


@given(st.text(st.characters(codec=None)) | st.just(AWKWARD))
def test_control_characters_never_reach_the_terminal(text):
    nodes = (offender(text, reason=text),)
    finding = Finding("x", text, Location(f"f{text}".replace("\0", "")), nodes, (text,))
    outcome = replace(failed(finding, description=text), name=text)
    change = Change(text, "changed", nodes, nodes, (text,))
    for output in (
        failure_text(outcome, False),
        findings_text([finding], True),
        render_changes([change], OtherSide("ref", text), "text", False),
    ):
        output.encode()
        assert not [c for c in output if (c < " " and c != "\n") or "\x7f" <= c <= "\x9f"]
        assert "\u202e" not in output


def test_lint():
    findings = [Finding("trap", "a union", AT, (offender("a"),), ("Why.",)), Finding("x", "bare")]
    assert (
        findings_text(findings, False) == "jobs.selectors.yml:3: a union\n  + a\n\n  Why.\n\nbare"
    )
    assert findings_text([], False) == ""


def test_terminal_output_loads_no_other_report():
    code = "import sys, pytest_selectors.report.terminal; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.split(".")[-1] for name in loaded if ".report." in name} == {"terminal", "text"}


CHANGES = [
    Change("nightly", "changed", (offender("a", reason="new"),), (offender("b", reason="gone"),)),
    Change("hourly", "unresolved", notes=("No such tag.",)),
]


def test_changes_as_text():
    assert render_changes(CHANGES, OtherSide("ref", "main"), "text", False).splitlines() == [
        "nightly: 1 newly selected, 1 no longer selected",
        "  + a   new",
        "  - b   gone",
        "",
        "hourly: unresolved",
        "  No such tag.",
        "",
        "1 selection changed since main; 1 could not be compared",
    ]


def test_changes_as_json():
    report = json.loads(render_changes(CHANGES[:1], OtherSide("ref", "main"), "json", False))
    unknown = {"term": None, "differing_rule": None}
    entry = {
        "name": "nightly",
        "status": "changed",
        "entered": [{"id": "model.library.a", "name": "a", "reason": "new"} | unknown],
        "left": [{"id": "model.library.b", "name": "b", "reason": "gone"} | unknown],
        "notes": [],
    }
    against = {"kind": "ref", "name": "main", "own": None}
    assert report == {"format_version": 1, "ref": "main", "against": against, "changes": [entry]}


def test_changes_under_another_dbt_name_the_term_and_the_rule_once():
    why = {"term": "stg_*", "differing_rule": "a wildcard also matches folders."}
    nodes = tuple(replace(offender(name, reason=f"is in {name}/"), **why) for name in "ab")
    changes = [Change("nightly", "changed", nodes), Change("old", "refused", notes=("2.0: no.",))]
    other = OtherSide("dbt", "2.0.0", "1.12.1")
    assert render_changes(changes, other, "text", False).splitlines() == [
        "nightly: 2 newly selected",
        "  + a   is in a/ (term stg_*)",
        "  + b   is in b/ (term stg_*)",
        "",
        "  What differs for stg_*: a wildcard also matches folders.",
        "",
        "old: refused on one side",
        "  2.0: no.",
        "",
        "2 selections would change under dbt 2.0.0, compared with 1.12.1",
    ]
    report = json.loads(render_changes(changes, other, "json", False))
    assert (report["ref"], report["against"]["name"]) == (None, "2.0.0")
    assert report["changes"][0]["entered"][0].items() >= why.items()
    markdown = render_changes([], OtherSide("target", "@prod"), "markdown", False)
    assert markdown == "## No selector or job would change under target `@prod`"


def test_changes_as_markdown_fit_a_comment_unless_verbose():
    assert "```diff\n+ a   new\n- b   gone\n```" in render_changes(
        CHANGES, OtherSide("ref", "v1"), "markdown", False
    )
    short = render_changes(CHANGES * 2000, OtherSide("ref", "v1"), "markdown", False)
    assert len(short) < 65_536
    assert "more selections" in short
    assert (
        render_changes(CHANGES * 2000, OtherSide("ref", "v1"), "markdown", True).count("###")
        == 4000
    )


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_no_changes(form):
    assert "No selector or job changed since" in render_changes(
        [], OtherSide("ref", "main"), form, False
    )
