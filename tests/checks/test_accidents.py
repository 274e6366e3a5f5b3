"""Accidents that dbt teams have reported, and the traps behind them."""

import pytest

from tests.checks.batch import assert_says, failures

ACCIDENTS = {
    "selector: recon_as_union, members: tests, expect: {exactly: [fares_add_up]}": [
        "selectors.yml:10 is a union. As an intersection it selects exactly the expected nodes."
    ],
    "jobs: ['tag:nightly', 'tag:hourly'], expect: {covers: 'config.materialized:table'}": [
        "4 of config.materialized:table in no job",
        "- fct_refunds",
    ],
    "jobs: ['tag:nightly', 'tag:hourly'], expect: {overlap: none}": [
        "tag:nightly (from models/hourly/wait_times.sql:1)",
        "tag:hourly (from dbt_project.yml:8)",
    ],
    "jobs: [{command: dbt run -s +live_board}, {command: dbt run -s +fct_fares}],"
    " expect: {overlap: none}": [
        "stg_tickets -> int_loads -> fct_crossings -> live_board",
        "stg_tickets -> fct_fares",
    ],
    "select: 'tag:ticket-desk', expect: {count: 1}": [
        "matches no node",
        "Did you mean ticket_desk?",
    ],
    "selector: nightly, expect: {includes: [fct_levies]}": [
        "has no tag:nightly, only Nightly (from models/marts/fct_levies.sql:1)"
    ],
    "select: 'tag:feed_new_style', expect: {excludes: ['source:port.tickets']}": [
        "has tag:feed_new_style (from models/props.yml:9)"
    ],
    "command: dbt ls --selector finance --exclude fct_fares, expect: {excludes: [fct_fares]}": [
        "dbt ignores --exclude beside --selector"
    ],
    "select: 'tag:nightly, tag:finance', expect: {includes: [wait_times]}": [
        "whatever a comma joins to it selects nothing",
        "As tag:nightly tag:finance it passes",
    ],
    "selector: inherit_children, expect: {includes: [fct_refunds]}": [
        "dbt ignores the key `children` beside `method: selector`. They apply from dbt 1.12"
    ],
    "selector: fuel_by_name, expect: {exactly: [fuel]}": ["fuel is both a model and a folder"],
    "selector: board_without_crossings, expect: {reads: none}": [
        "is read by live_board;",
        "! stg_sailings    +live_board takes it as an upstream dependency",
        "it is excluded, as +fct_crossings takes it",
    ],
    "select: fct_retired, expect: {count: 1}": ["which exists but is disabled"],
    "selector: dead_member, expect: {exactly: [fct_fares]}": [
        "selectors.yml:77: fct_fare_rules matches no node"
    ],
    "selector: dead_exclude, expect: {count: 2}": ["Did you mean models/marts/fct_fares.sql?"],
    "selector: finance, expect: {exactly: [fct_crossings, fct_fares, berths]}": [
        "The config of berths may have changed (tags)"
    ],
}
NO_WRONG_ADVICE = {
    "selector: fuel_by_name, expect: {tests: any, exactly: [fuel]}": (
        "both a model and a folder",
        "may have lost a term",
    ),
    "select: 'tag:hourli', expect: {disjoint_from: 'tag:nightly'},"
    " except: {disjoint_from: {wait_times: both}}": ("Did you mean hourly?", "is not needed"),
    "select: fuel, expect: {excludes: [fct_fuel_orders]}": ("is not in the project", "Did you"),
    "select: fuel, expect: {excludes: [fares_fct]}": ("Did you mean fct_fares?", "fct_fares or"),
    "select: 'tag:nightly,path:models/hourly', expect: {includes: [live_board]}": (
        "has no tag:nightly",
        "comma",
    ),
    "command: dbt test -s state:modified --indirect-selection cautious,"
    " given: {'state:modified': [fct_crossings]}, expect: {exactly: [not_null_fct_crossings_id,"
    " relationships_fct_crossings_id__id__ref_dim_vessels_]}": (
        "With --indirect-selection eager",
        "+state:modified",
    ),
    "jobs: ['tag:hourly', 'tag:finance,config.materialized:table', fuel, stg_vessels],"
    " expect: {covers: fct_refunds}": (
        "not in `tag:finance,config.materialized:table`: config.materialized is",
        "tag:hourly",
    ),
}
LINT = [
    "fct_levies.sql:1: the tags Nightly and nightly differ only by case or separator",
    "fct_tolls.sql:1: 'nightly, finance' is one tag, not several",
    "selectors.yml:15: dbt ignores the key `children` beside `method: selector`",
    "selectors.yml:17: dbt ignores the key `indirect_selection` beside `method: selector`",
    "selectors.yml:22: dbt ignores the key `exclude` beside `method: selector`",
    "selectors.yml:24: fuel is both a model and a folder",
    "selectors.yml:34: path:models/mart/fct_fares.sql matches no node",
    "selectors.yml:38: tag:nightly,tag:finance matches no node, in the selector",
    "selectors.yml:40: tag:nightly tag:finance matches no node, in the selector",
    "selectors.yml:43: tag:nightly,tag:finance matches no node",
    "selectors.yml:45: fqn:fct_fares+ matches no node",
    "selectors.yml:47: tag:finance+ matches no node",
    "selectors.yml:49: dbt ignores the key `childern` here",
    "selectors.yml:51: dbt ignores `parents_depth` without `parents: true`",
    'selectors.yml:53: `children` is the text "false", which dbt takes for true',
    "selectors.yml:57: dbt drops this item's own criterion",
    "selectors.yml:66: this item adds nothing back",
    "selectors.yml:77: fct_fare_rules matches no node, in the selector dead_member",
]


@pytest.fixture(scope="module")
def texts(reusable):
    return failures(reusable("ferry"), [*ACCIDENTS, *NO_WRONG_ADVICE])


@pytest.mark.parametrize(("fields", "messages"), ACCIDENTS.items())
def test_an_accident_is_caught_and_explained(texts, fields, messages):
    assert_says(texts[fields], messages)


@pytest.mark.parametrize(("fields", "advice"), NO_WRONG_ADVICE.items())
def test_advice_is_right_or_absent(texts, fields, advice):
    right, wrong = advice

    assert_says(texts[fields], right)
    assert wrong not in texts[fields]
    assert max(map(len, texts[fields].splitlines())) < 250


def test_a_default_selector_is_named_and_so_is_switching_it_off(reusable):
    repo = reusable("ferry_default")

    repo.check("command: dbt snapshot, expect: {count: 1}").fails("The default selector")
    repo.check("command: dbt run --exclude tag:wip, expect: {excludes: [backup_copy]}").fails(
        "--exclude switches off the default selector"
    )


def test_lint_finds_every_trap_and_nothing_else(ferry):
    ferry.cli("lint").fails(
        *LINT,
        "In YAML, dbt reads",
        "Inside a value",
        "Did you mean children?",
        f"{len(LINT)} findings in 28 selectors",
    )


def test_lint_knows_the_release(reusable):
    run = reusable("ferry", "1.12").cli("lint").fails("dbt ignores `indirect_selection` beside")

    assert "dbt ignores the key `children`" not in run.text


def test_lint_finds_repeats_empty_selectors_and_faults_in_jobs(tiny):
    tiny.write(
        "selectors.yml",
        """\
        selectors:
          - {name: a, definition: base}
          - {name: a, definition: {method: fqn, value: base, value: mart}}
          - {name: b, definition: {intersection: [base, mart]}}
          - {name: c, definition: {method: fqn, value: base, children: true, children_depth: 0}}
        """,
    )
    tiny.write(
        "Makefile", "x:\n\tdbt run --selector a --exclude base\ny:\n\tdbt run --selector z\n"
    )
    tiny.write("open.sh", "dbt run -s $1")

    tiny.cli("lint").fails(
        "selectors.yml:2: dbt ignores this selector, as a is defined again",
        "selectors.yml:3: dbt ignores this `value`, as the key is repeated",
        "selectors.yml:4: b selects nothing",
        "selectors.yml:5: dbt reads `children_depth: 0` as unlimited",
        "Makefile:2: dbt ignores --exclude beside --selector",
        "Makefile:4: there is no selector named z",
        "open.sh:1: the selection depends on 1",
        "6 findings in 3 selectors, 3 jobs and 1 tag; 1 call could not be read.",
    )


def test_the_selectors_audit_counts_checks_in_files_that_are_not_collected(tiny):
    tiny.write(
        "selectors.yml",
        """\
        selectors:
          - {name: a, definition: base}
          - {name: b, definition: {union: [mart, "tag:wip"]}}
          - {name: c, definition: inline}
        """,
    )
    tiny.write(
        "elsewhere/b.selectors.yml",
        """\
        checks:
          - {selector: a, expect: {count: 1}}
          - {name: b, command: dbt run --selector b, expect: {count: 1}}
        """,
    )

    run = tiny.spec("audit: {selectors: true}", "selector_tests")
    run.fails("selectors.yml:4: no check has the selector c", "tag:wip matches no node")
    assert "the selector b" not in run.text
    tiny.edit("elsewhere/b.selectors.yml", "name: b,", "name: b, may_match_nothing: ['tag:wip'],")
    tiny.spec("audit: {selectors: {except: {c: unused}}}", "selector_tests").passes()
    tiny.spec("audit: {selectors: {except: {c: x, a: x, d: x}}}", "selector_tests").fails(
        "the waiver for a is not needed", "there is no selector named d"
    )


def test_the_tags_audit(ferry, tiny):
    ferry.spec("audit: {tags: true}").fails("Nightly and nightly", "is one tag")
    tiny.spec("audit: {tags: ['da*']}").passes()
    tiny.spec("audit: {tags: [dayly]}").fails("the tag daily is not allowed", "Did you mean dayly?")
