"""The rule that is named when two releases disagree about a node."""

import pytest

from tests import tools
from tests.accuracy import graphs
from tests.dbt_selection import opened

ORDERS = "model.sink.orders"
LEAF = "a wildcard without a dot also matches a node's own name"


def rules(first, second, line, node):
    """The same from either side."""
    [id] = [id for id in first.graph.nodes if id.endswith(node)]
    found = first.rules_that_differ(second, opened.query(first, line), id)
    assert found == second.rules_that_differ(first, opened.query(second, line), id)
    return found


@pytest.mark.parametrize(
    ("old", "new", "line", "node", "expected"),
    [
        ("1.9.11", "1.11.17", "ls -s stg_*", "model.sink.stg_orders", [f"from 1.11.16, {LEAF}"]),
        ("1.12.5", "1.12.6", "ls -s stg_*+", ORDERS, [f"from 1.12.6, {LEAF}"]),
        ("1.9.11", "1.11.17", "build", "lead_app", ["from 1.10, `build` takes exposures"]),
        ("1.7.20", "1.11.17", "run -s group:mon*", ORDERS, ["from 1.8, group: takes wildcards"]),
        ("1.7.20", "1.11.17", "run -s group:mon* orders", ORDERS, []),  # both take it
        ("1.9.11", "1.11.17", "run -s stg_*", ORDERS, []),  # neither does
    ],
)
def test_between_1_x_releases(tmp_path, old, new, line, node, expected):
    assert rules(opened.sink(tmp_path, old), opened.sink(tmp_path, new), line, node) == expected


@pytest.fixture(scope="module")
def across_the_major(tmp_path_factory):
    old = graphs.restore("sink", "1.12.8", tmp_path_factory.mktemp("old"))
    new = tools.copy_project("sink", tmp_path_factory.mktemp("new"))
    return opened.from_manifest(old), opened.live(new, tools.dbt("2.0"))


@pytest.mark.parametrize(
    ("line", "node", "rule"),
    [
        ("ls -s group:mon*", ORDERS, "group: takes no wildcards"),
        ("ls -s config.materialized:inc*", ORDERS, "config values are matched as text"),
        ("ls -s mart*", ORDERS, "a wildcard without a dot matches names, and no longer folders"),
        (f"ls -s {ORDERS}", ORDERS, "a name or wildcard also matches a node's unique id"),
        ("ls -s path:m*orders.sql", ORDERS, "a wildcard in path: matches files"),
        ("ls -s models/*/shop", "model.sink.stg_orders", "a wildcard in path: matches files"),
        ("ls -s models/staging", "model.toolbox.stg_calendar", "path: no longer reaches"),
        ("ls -s file:_shop.yml", "8cf5724805", "file: omits the tests"),
        ("ls -s test_type:sing", "one_parent", "test_type: takes whole words"),
        ("ls --selector by_var", "model.sink.py_scores", "var() in selectors.yml sees"),
        ("ls --selector inherit_children", "model.sink.ledger", "the keys beside `method: sel"),
        ("ls -s hollow", "model.sink.hollow", "`ls` leaves out empty models"),
        ("ls -m orders", "one_parent", "`ls -m` takes more than models"),
        (
            "ls -s orders stg_leads --indirect-selection cautious",
            "two_parents",
            "a cautious or buildable test needs all its parents from one term",
        ),
        (
            "ls -s one_parent --exclude orders --indirect-selection empty",
            "one_parent",
            "--exclude also removes every test that has an excluded parent",
        ),
    ],
)
@pytest.mark.slow
def test_between_1_12_and_dbt_2(across_the_major, line, node, rule):
    [found] = rules(*across_the_major, line, node)

    assert found.partition(", ")[2].startswith(rule)
