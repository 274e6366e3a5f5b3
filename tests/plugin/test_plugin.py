"""The plugin as pytest users meet it: collection, options, and projects that have no graph."""

import json
import xml.etree.ElementTree as ET

import pytest

from tests import tools
from tests.repo import SPEC

THREE = """\
    checks:
      - {name: good, select: base, expect: {exactly: [base]}}
      - {name: bad, select: base+, expect: {exactly: [base]}}
      - {name: refused, select: "nonsense:x", expect: {count: 1}}
    """


def test_collection_lists_each_check_and_starts_no_dbt(tiny):
    for folder in ("target", "dbt_packages/other"):
        tiny.write(f"{folder}/copy.selectors.yml", THREE)

    run = tiny.spec(THREE, "--collect-only", "--cache-clear").passes("3 tests collected")

    assert run.out.splitlines()[:3] == [f"{SPEC}::{name}" for name in ("good", "bad", "refused")]
    assert tiny.calls("") == []


def test_keywords_last_failed_and_junit(tiny):
    tiny.spec(THREE, "-k", "good").passes("1 passed, 2 deselected")
    tiny.pytest("--junitxml=out.xml", "-o", "junit_family=xunit1").fails("2 failed, 1 passed")
    tiny.pytest("--lf").fails("2 failed")

    bad = ET.parse(tiny.folder / "out.xml").find(".//testcase[@name='bad']")
    assert bad.get("line") == "2"
    assert bad.find("failure").get("message").splitlines()[0] == f"{SPEC}:3: bad: 2 unexpected"


def test_xdist_parses_each_context_once_and_gathers_one_report(tiny):
    checks = [
        {"name": f"{target}{n}", "target": target, "select": "base", "expect": {"count": 1}}
        for target in ("dev", "prod")
        for n in range(4)
    ]
    arguments = ["-n", "2", "--cache-clear", "--selectors-report=r.json"]
    tiny.write("models/base.sql", "{{ config(tags=target.name) }} select 1")

    tiny.spec(json.dumps({"checks": checks}), *arguments).passes("8 passed", "dev and prod")

    assert len(tiny.calls()) == 2
    report = json.loads(tiny.read("r.json"))
    assert (report["verdict"], len(report["checks"])) == ("passed", 8)


def test_a_malformed_spec_is_a_collection_error_and_no_report_is_green(tiny):
    tiny.write("selector_tests/b.selectors.yml", "checks:\n  - selector: a\n    expct: {}\n")

    tiny.pytest("--selectors-report=r.json").exits(2, "b.selectors.yml:3", "expect")

    assert json.loads(tiny.read("r.json"))["verdict"] == "incomplete"


def test_a_parse_error_is_told_once_and_tried_once(tiny):
    tiny.pytest().passes()
    tiny.calls()
    tiny.write("models/broken.sql", "select * from {{ ref('absent') }}")

    run = tiny.spec(THREE, "-n", "2", "-rN").fails("3 failed", "Make `dbt parse` pass")

    assert run.text.count("dbt parse failed") == 1
    assert "depends on a node named 'absent'" in run.text
    assert len(tiny.calls()) == 2  # the excerpt, and then the whole project


def test_missing_packages(tiny):
    tiny.write("packages.yml", "packages:\n  - {package: dbt-labs/dbt_utils, version: 1.3.0}\n")

    tiny.pytest().fails("Run `dbt deps`")


def test_missing_dbt(tiny):
    tiny.configure(selectors_dbt="no/such/dbt")

    tiny.pytest().fails("no/such/dbt, which is not an executable")


def test_a_slow_parse_shows_itself_and_times_out(tiny):
    tiny.use_dbt(tools.dbt(), before="sleep 60")
    tiny.configure(selectors_timeout=3)

    tiny.pytest().fails("dbt is parsing tiny", "timed out after 3 s", "selectors_timeout")


def test_no_project(tiny):
    (tiny.folder / "dbt_project.yml").unlink()

    tiny.pytest().fails("there is no dbt or Dataform project", "Set `project`")


@pytest.mark.parametrize(
    ("fields", "target"),
    [
        ("select: base", "dev"),
        ("select: base, env: {DBT_TARGET: prod}", "prod"),
        ("select: base, env: {DBT_TARGET: prod}, target: dev", "dev"),
        ("command: dbt run -s base -t prod, target: dev", "prod"),
        ("command: DBT_TARGET=prod dbt run -s base, target: dev", "prod"),
    ],
)
def test_the_last_context_wins(tiny, fields, target):
    tiny.check(f"{fields}, expect: {{count: 1}}").passes(f"target {target}")


def test_the_fixture_and_load(tiny):
    tiny.write(
        "selector_tests/test_api.py",
        """\
        import pytest, pytest_selectors

        def test_fixture(selector_project):
            selected = selector_project.select("tag:daily", exclude="mart")
            assert list(selected) == ["described", "inline"]
            assert selected.unique_ids == {"model.tiny.described", "model.tiny.inline"}
            assert "base" not in selected
            assert selected.why("inline") == "has tag:daily (from models/inline.sql:1)"
            with pytest.raises(pytest_selectors.SelectorsError, match="Did you mean base"):
                assert "bsae" not in selected

        def test_load():
            project = pytest_selectors.load("models")
            assert project.select(command="dbt run -s +inline").names == {"base", "inline"}
            assert not project.select("tag:wip", may_match_nothing=["tag:wip"])
            with pytest.raises(pytest_selectors.SelectorsError, match="tag:dialy matches no node"):
                project.select("tag:dialy", may_match_nothing="tag:dialy_too")
        """,
    )

    tiny.pytest().passes("3 passed")
