"""Dataform projects through pytest: live where the CLI is installed, else on a recorded graph."""

import json
import time

import pytest

from pytest_selectors.dataform import command_line
from pytest_selectors.dataform.build_query import TYPES
from pytest_selectors.dataform.compiler import DataformCompiler
from pytest_selectors.errors import Location
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context
from pytest_selectors.model.placeholder import NeedsValues, placeholder
from pytest_selectors.model.selection import Selection, Text
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.support.settings import Settings
from tests import tools
from tests.differential.live import full_name

RECORDED = f"--selectors-manifest={tools.RECORDED_GRAPH}"
BREAK = {
    "command: 'dataform run --tags daily,sales', expect: {exactly: [harvest], tests: any}": [
        'takes its values to mean "or"',
        "Dataform has no intersection",
    ],
    "command: dataform run --tags sales, expect: {reads: none, tests: attached}": [
        "! trees   is read by harvest",
        "- harvest_positive",
    ],
    "command: dataform run --tags sales, expect: {exactly: [harvest, prices, trees], tests: any}": [
        "With --include-deps it selects exactly the expected nodes"
    ],
    "command: dataform run --actions 'har*', expect: {count: 1}": ["matches no wildcards"],
    "command: dataform run --tags, expect: {count: 1}": [
        "an empty --tags makes Dataform run every"
    ],
    "command: dataform run --tags legacy, expect: {includes: [old_prices]}": ["but is disabled"],
    "command: dataform run --tags daily, expect: {disjoint_from: 'tag:sales'}": [
        "has tag:sales (from definitions/harvest.sqlx:1)"
    ],
    "command: dataform run --tags daily, expect: {covers: tree}": ["Did you mean trees?"],
    "command: dataform run --include-deps, expect: {count: 1}": ["without --tags or --actions"],
    "command: dataform run --json, expect: {count: 4}": ["refuses --json without --dry-run"],
    "command: dataform run --tags sales, expect: {covers: 'type:table'}": ["- trees"],
    "select: 'type:operations', expect: {count: 1}": ["Did you mean operation?"],
    "command: dbt run, expect: {count: 1}": ["is a dataform project"],
    "selector: a, expect: {count: 1}": ["Dataform has no selectors"],
}


@pytest.fixture
def orchard(reusable):
    return reusable("orchard")


@pytest.fixture
def live(orchard):
    orchard.configure(selectors_dataform=tools.dataform())
    return orchard


@pytest.mark.parametrize(("fields", "messages"), BREAK.items())
def test_these_fail(orchard, fields, messages):
    orchard.check(fields, RECORDED).fails(*messages)


def test_a_recorded_graph_is_of_its_own_files_and_options(orchard):
    orchard.configure(selectors_dataform="absent")
    orchard.write("flows/unread.yml", "id: unread")
    orchard.check("select: prices, expect: {count: 1}", RECORDED).passes()
    suffixed = "command: dataform run --schema-suffix x, expect: {count: {min: 1}}"
    orchard.check(suffixed, RECORDED).fails("compiled without --schema-suffix")

    orchard.edit("definitions/harvest.sqlx", 'ref("trees")', 'ref("prices")')
    orchard.check("select: prices, expect: {count: 1}", RECORDED).fails("files have changed")


def test_with_node_a_recorded_graph_is_compared_and_written_again(live):
    live.edit("definitions/harvest.sqlx", 'ref("trees")', 'ref("prices")')
    live.check("select: prices, expect: {count: 1}", RECORDED).fails("harvest differs in `parents`")

    live.write(tools.RECORDED_GRAPH, live.cli("compile").passes().out)
    live.configure(selectors_dataform="absent")
    live.pytest(RECORDED).passes()


def test_lint_and_ls(orchard):
    orchard.write(
        "run.sh", "npx @dataform/cli run --tags daily --include-deps --include-dependents"
    )
    manifest = ["--manifest", tools.RECORDED_GRAPH]

    orchard.cli("lint", *manifest).fails("run.sh:1: both include flags together bring in siblings")
    assert orchard.cli("ls", *manifest, "--actions", "prices", "trees").out == "prices\ntrees\n"


def test_an_edit_turns_it_red_and_a_compilation_error_fails(live):
    fields = "command: dataform run --tags daily, expect: {exactly: [harvest, weather], tests: any}"
    live.check(fields, "--selectors-verify").passes("dataform 3.0.69")

    live.write("_lib/tags.js", 'module.exports = ["sales"];')
    live.edit("definitions/prices.sqlx", '["sales"]', 'require("_lib/tags.js")')
    live.pytest().passes()
    live.edit("_lib/tags.js", "sales", "daily")
    live.pytest().fails("+ prices")
    live.edit("definitions/harvest.sqlx", "trees", "shrubs")
    live.pytest().fails("Dataform cannot compile", "definitions/harvest.sqlx", "shrubs")


def test_a_commands_vars_and_prefix_reach_the_compiler(live):
    live.edit("definitions/trees.sqlx", '"table"', '"table", tags: [dataform.projectConfig.vars.t]')
    command = "dataform run --vars=t=secret1 --table-prefix x --tags secret1 --actions x_prices"

    live.check(f"command: {command}, expect: {{exactly: [prices, trees]}}").passes()
    live.check("command: dataform run --vars=t=$T, expect: {count: 4}").fails("depends on T")


def test_a_graph_that_reads_the_date_is_kept_for_that_day(live, monkeypatch):
    live.write("includes/day.js", "module.exports = new Date().toISOString().substring(0, 7)")
    compilations = []
    compile_now = DataformCompiler._compile_now
    monkeypatch.setattr(
        DataformCompiler, "_compile_now", lambda *a: compilations.append(1) or compile_now(*a)
    )

    for day in (1, 1, 2):
        monkeypatch.setattr(time, "gmtime", lambda day=day: (2030, 1, day))
        Workspace(Settings(dataform=tools.dataform())).project(Context(), live.folder)

    assert len(compilations) == 2


def test_a_graph_that_reads_the_clock_is_compiled_anew_in_the_jobs_time_zone(live):
    zone = 'new Date().getTimezoneOffset() ? "away" : "utc"'
    live.edit("definitions/trees.sqlx", '"table"', f'"table", tags: [{zone}]')
    live.write("job.sh", "dataform run --tags utc")
    checks = """\
        checks:
          - {name: job, job: {file: ../job.sh}, expect: {exactly: [trees]}}
          - {name: here, command: dataform run --tags away, expect: {exactly: [trees]}}
        """

    live.spec(checks, TZ="JST-9").passes("compiled on every run, as definitions/trees.sqlx:1 may")
    live.pytest("-k", "here", TZ="UTC").fails("tag:away matches no node")


def test_a_var_is_not_repeated_in_an_error(live):
    live.write("definitions/bad.js", "throw new Error('no ' + dataform.projectConfig.vars.login)")

    run = live.check("command: dataform run --vars=login=hunter2hunter2, expect: {count: 1}")

    assert "hunter2" not in run.fails("no <login>").text


def test_types_in_a_specs_own_selections(tmp_path):
    lending = tools.copy_project("lending", tmp_path)
    printed = json.loads((lending / tools.RECORDED_GRAPH).read_text())
    context = Context(project=lending, manifest=lending / tools.RECORDED_GRAPH)
    project = Workspace(Settings()).project(context, lending)
    expected = {"operation": printed["operations"], "assertion": printed["assertions"]}
    for table in printed["tables"]:
        expected.setdefault(table["type"], []).append(table)

    assert sorted(expected) == sorted(TYPES)
    for name, actions in expected.items():
        query = project.query(Selection(select=(Text(f"type:{name}"),)), context)
        enabled = [action for action in actions if not action.get("disabled")]
        assert project.select(query) == {full_name(a["canonicalTarget"]) for a in enabled}


def test_every_placeholder_that_decides_is_asked_for_at_once():
    line = "run --tags {A} --actions x_{B} --table-prefix={C} --include-deps={D} --vars=day={E}"
    words = line.format(**{name: placeholder(name) for name in "ABCDE"}).split()

    with pytest.raises(NeedsValues) as raised:
        command_line.read(Command("dataform", tuple(words), Location("job.sh", 1)))

    assert sorted(raised.value.names) == list("ABCD")
