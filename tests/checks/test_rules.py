"""Each expectation holds when it should, and otherwise says why not."""

import pytest

from tests.checks.batch import assert_says, failures

NIGHTLY_AND_HOURLY = "jobs: [{command: dbt run -s tag:nightly}, {command: dbt run -s tag:hourly}]"
HOLD = [
    "select: fct_fares+, expect: {exactly: [fct_fares, model.ferry.fct_refunds]}",
    "select: +stg_tickets, expect: {exactly: [stg_tickets, 'source:port.tickets']}",
    "command: dbt run -s +int_loads, expect: {exactly: [stg_sailings, stg_tickets]}",
    "command: dbt test -s dim_vessels --indirect-selection cautious,"
    " expect: {exactly: [unique_dim_vessels_id]}",
    "select: [fuel_burn, berths], resource_types: [seed], expect: {exactly: [berths]}",
    "definition: {method: fqn, value: fct_fares, children: true}, expect: {count: 2}",
    "select: fct_fares, exclude: 'resource_type:test', expect: {exactly: [fct_fares], tests: none}",
    "select: dim_vessels, expect: {includes: [unique_dim_vessels_id], excludes: [fuel]}",
    "select: 'tag:hourly', expect: {within: 'config.materialized:table', disjoint_from: marts}",
    "command: dbt run -s +fct_crossings, expect: {covers: +fct_crossings, reads: none}",
    "command: dbt run -s fct_crossings, expect: {reads: staging}",
    "command: dbt run -s berths && dbt run -s fct_fares, may_match_nothing: [berths],"
    " expect: {exactly: [fct_fares]}",
    "select: 'tag:hourly,tag:finance', expect: {empty: no such model}",
    "select: 'fct_fares tag:wip', may_match_nothing: ['tag:wip'], expect: {count: 1}",
    "select: fct_fares, may_match_nothing: ['tag:wip'], expect: {disjoint_from: 'tag:wip'}",
    f"{NIGHTLY_AND_HOURLY}, expect: {{overlap: none}}, except: {{overlap: {{wait_times: both}}}}",
    "command: dbt run -s state:modified+, given: {'state:modified': [fct_fares]},"
    " expect: {exactly: [fct_fares, fct_refunds]}",
]
BREAK = {
    "select: fct_fares, expect: {exactly: [fct_fares, fuel]}": "- fuel   does not match fct_fares",
    "select: fct_fares, expect: {exactly: }": "`exactly` is blank",
    "select: fct_fares, exclude: 'test_type:generic', expect: {exactly: [fct_fares]}": (
        "tests fct_fares (matches fct_fares), but it is excluded"
    ),
    "select: fct_fares unique_dim_vessels_id, expect: {exactly: [fct_fares]}": "tests: 1 unexp",
    "select: fct_fares, expect: {exactly: [fct_fares, fares_add_up]}": "is a test, so it does not",
    "select: fct_fares, expect: {tests: none}": "+ fares_add_up",
    "select: fct_fares, expect: {tests: [fares_add_up]}": "+ accepted_values_fct_fares",
    "select: fct_fares, expect: {excludes: [fct_fare]}": "Did you mean fct_fares",
    "select: fct_fares, expect: {excludes: [fct_retired]}": "exists, but is disabled",
    "select: fct_fares, expect: {excludes: ['tag:nightly']}": "is selector syntax",
    "select: 'tag:hourly', expect: {count: {min: 3}}": "2 members, expected at least 3",
    "select: 'tag:hourly', expect: {count: {max: 1}}": "2 members, expected at most 1",
    "select: 'tag:hourly', expect: {within: 'tag:nightly'}": "1 outside tag:nightly",
    "select: 'tag:hourly', expect: {disjoint_from: 'tag:nightly'}": "+ wait_times",
    "select: fct_fares, expect: {covers: fct_fares+}": "- fct_refunds",
    "command: dbt run -s +stg_vessels, expect: {covers: +stg_vessels}": "this `run` takes no seed",
    "command: dbt run -s fct_crossings, expect: {reads: stg_tickets}": "! stg_sailings",
    "command: dbt run -s int_loads fuel, expect: {includes: [int_loads]}": "it is ephemeral",
    "command: dbt ls -s fuel && dbt run -s marts, expect: {covers: fuel_burn}": "builds nothing",
    "select: fct_fares, expect: {empty: retired}": "expected nothing (retired)",
    "select: 'tag:hourly,tag:finance', expect: {excludes: [fuel]}": "selects nothing",
    "select: 'tag:wip', may_match_nothing: true, expect: {excludes: [fuel]}": "selects nothing",
    "select: 'tag:wip', expect: {empty: unused}": "tag:wip matches no node",
    "select: fuel, exclude: fct_fare, expect: {count: 2}": "fct_fare matches no node",
    "select: 'test_type:singular', expect: {excludes: [fuel]}": "add `members: tests`",
    "select: fuel, expect: {disjoint_from: 'tag:hourly,tag:finance'}": "has no members",
    "command: dbt run -s fuel, expect: {covers: int_loads}": "`covers: int_loads` has no members",
    "jobs: [fuel, {command: dbt seed -s fuel}], expect: {count: 2}": "seed -s fuel has no members",
    "select: fuel, expect: {disjoint_from: berths}, except: {disjoint_from: {fuel: why}}": (
        "the waiver for fuel is not needed"
    ),
    "select: 'state:modified', expect: {count: 1}": "state:modified needs a baseline",
    "select: fuel, given: {'state:new': [fuel]}, expect: {count: 2}": "no selection here uses",
    "select: 'state:new', given: {'state:new': [feul]}, expect: {count: 1}": "Did you mean fuel",
    "selector: nightli, expect: {count: 1}": "Did you mean nightly?",
    "command: dbt run --selct fuel, expect: {count: 1}": "Did you mean --select?",
    "command: dbt run fuel, expect: {count: 1}": "Is --select missing",
    "command: dbt run -s $WHAT, expect: {count: 1}": "depends on WHAT",
    "jobs: [fuel, {command: dbt compile}], expect: {covers: fct_fares}": "builds nothing",
    "command: dbt compile && dbt run -s fct_refunds, expect: {reads: none}": "! fct_fares",
    "select: fuel, may_match_nothing: ['tag:wip'],"
    " expect: {disjoint_from: {select: 'fuel,berths', exclude: 'tag:wip'}}": "has no members",
    "command: \"dbt run --vars '{k: hunter2}' -s fuel || dbt run\", expect: {exactly: [fuel]}": (
        "dbt run runs only if"
    ),
    "command: dbt build -s +fct_crossings, expect: {reads: none}": "is read by relationships_",
    "command: dbt run -s marts -t prod, expect: {disjoint_from: 'tag:audit'}": "+ fct_prod_only",
    "command: dbt run -s fuel && dbt run -s marts -t prod,"
    " expect: {disjoint_from: 'tag:audit'}": "+ fct_prod_only",
    "command: dbt run -s berths && dbt run -s fct_fares, expect: {exactly: [fct_fares]}": (
        "It matches berths, but this `run` takes no seed"
    ),
    "command: dbt run -s $A $B --exclude $C && dbt test -s $D, expect: {count: 1}": (
        "depends on A and B and C and D"
    ),
    "select: fuel, description: Ask the purser., expect: {count: 9}": "Ask the purser.",
}


@pytest.fixture(scope="module")
def texts(reusable):
    return failures(reusable("ferry"), [*HOLD, *BREAK])


@pytest.mark.parametrize("fields", HOLD)
def test_these_hold(texts, fields):
    assert_says(texts[fields], None)


@pytest.mark.parametrize(("fields", "message"), BREAK.items())
def test_these_fail(texts, fields, message):
    assert_says(texts[fields], message)


def test_long_lists_are_grouped_and_cut_unless_verbose(ferry):
    fields = "select: '*', expect: {exactly: [fuel], tests: any}"

    assert "+ wait_times" not in ferry.check(fields).fails("(the same)", "5 more").text
    ferry.check(fields, "-vv").fails("+ wait_times")


def test_mutation_names_the_node_that_would_catch_a_slip(ferry):
    subject = "select: 'tag:nightly,tag:finance', expect: {tests: any, includes: [fct_crossings]"

    run = ferry.check(subject + "}", "--selectors-mutate")

    run.fails("As a union, with a space", "still passes. Add dim_vessels to `excludes`.")
    ferry.check(subject + ", count: 1}", "--selectors-mutate").passes()


def test_mutation_reports_a_union_that_equals_its_intersection(ferry):
    fields = "select: 'tag:hourly path:models/hourly', expect: {exactly: [live_board, wait_times]}"

    ferry.check(fields).passes()
    ferry.check(fields, "--selectors-mutate").fails("union and intersection cannot be told apart")


def test_a_waiver_is_not_given_up_for_another_checks_fault(tiny):
    spec = """\
        checks:
          - {name: pinned, select: "tag:daily base", expect: {exactly: [described, inline, mart]}}
          - name: covered
            select: tag:daily base
            expect: {covers: "resource_type:model"}
            except: {covers: {base: built by hand}}
        """

    after_fault = tiny.spec(spec).fails("base is not needed", "may come from a failure above")
    assert "removes needless waivers" not in after_fault.out
    tiny.pytest("-k", "covered").fails("removes needless waivers")
