"""`pytest-selectors diff`, against a git ref, another target and another dbt."""

import json

from tests import tools


def test_diff_leaves_the_checkout_and_index_alone(tiny):
    tiny.write("selectors.yml", "selectors: [{name: daily, definition: 'tag:daily'}]")
    tiny.write("job.sh", "dbt run -s base+")
    tiny.git("init")
    tiny.git("add", ".")
    tiny.git("commit", "-m", "first")
    tiny.cli("diff", "HEAD").passes()
    tiny.edit("models/inline.sql", "daily", "dayly")
    tiny.edit("job.sh", "base+", "base+1")
    tiny.git("add", "job.sh")
    before = tiny.snapshot()

    tiny.cli("diff", "HEAD").fails(
        "daily: 1 no longer selected",
        "- inline   has no tag:daily",
        "job.sh: 1 no longer selected",
        "a.selectors.yml::daily: 1 no longer selected",
    )
    changes = json.loads(tiny.cli("diff", "HEAD", "--format", "json").fails().out)["changes"]

    assert [[node["name"] for node in change["left"]] for change in changes] == [
        ["inline"],
        ["mart"],
        ["inline"],
    ]
    assert tiny.snapshot() == before
    tiny.git("commit", "-am", "second")
    tiny.edit("job.sh", "-s base+1", "--selector dayly")
    tiny.cli("diff", "HEAD").fails("there is no selector named dayly")
    tiny.cli("diff", "nonsense").exits(2, "git has no commit nonsense")


def test_a_call_that_comes_under_a_condition_is_a_change(tiny):
    tiny.write("job.sh", "dbt run -s base")
    tiny.git("init")
    tiny.git("add", ".")
    tiny.git("commit", "-m", "first")
    tiny.write("job.sh", 'if [ "$X" = 1 ]; then dbt run -s base; fi')

    tiny.cli("diff", "HEAD").fails("Now taken only on some runs")


def test_against_another_target(ferry):
    ferry.write("job.sh", "dbt run -s marts")

    ferry.cli("diff", "--against-target", "prod").fails(
        "job.sh: 1 newly selected", "+ fct_prod_only"
    )
    ferry.cli("diff", "--against-target", "dev").passes()
    ferry.cli("diff", "--against-target", "nope").exits(2, "has no target nope")


def test_against_another_dbt_beside_both_tools(tiny):
    tiny.write("selectors.yml", "selectors: [{name: leaf, definition: 'mar?'}]")
    tiny.write("job.sh", "dbt run -s base --exclude-resource-type seed")
    tiny.write("ls.sh", "dbt ls -s base --resource-type function")
    old, new = tools.dbt("1.9"), tools.dbt()

    run = tiny.cli("diff", "--against-dbt", old, "--format", "json").fails()

    def listed(dbt):
        return set(tiny.run(dbt, "-q", "ls", "--selector", "leaf", "--output", "name").out.split())

    changes = {change["name"]: change for change in json.loads(run.out)["changes"]}
    [node] = changes["leaf"]["left"]
    assert {node["name"]} == listed(new) - listed(old)
    assert node["term"] == "mar?"
    assert "wildcard" in json.dumps(node)
    assert changes["ls.sh"]["status"] == "refused"

    tiny.write("selectors.yml", "selectors: []")
    tiny.write("ls.sh", "dbt ls -s FQN:base")
    tiny.cli("diff", "--against-dbt", old).passes("2 could not be compared")
