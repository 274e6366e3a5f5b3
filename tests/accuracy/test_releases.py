"""Where dbt's releases differ. Both dbt and pytest-selectors must give the table's outcome.

Single patches are compared too, if installed: `python -m tests.tools DIR 1.11.15 1.11.16`.
"""

import shlex
import shutil

import pytest

from pytest_selectors.support.settings import Settings
from tests import tools
from tests.accuracy import graphs
from tests.differential import live, subjects
from tests.differential.case import NO_SELECTORS, Answer, Case, Product

TAKES, LEAVES, REFUSES = "takes", "leaves", "refuses"
ORDERS, ITS_TEST = "model.sink.orders", "test.sink.one_parent"
UNIT_TEST, SAVED_QUERY = "revenue_in_cents", "saved_query.sink.amounts"
PAIR = """selectors:
  - {name: one, definition: orders}
  - {name: more, definition: {method: selector, value: one, children: true}}
"""


def call(line: str, selectors: str = NO_SELECTORS, **env: str) -> Case:
    return Case(("dbt", *shlex.split(line)), tuple(env.items()), selectors)


# A call, part of a node's id, and what becomes of that node from each release on. None, or a
# release before the first, is not compared.
WILDCARD = (
    call("ls -s stg_*"),
    "model.sink.stg_orders",
    {"1.7": LEAVES, "1.11.16": TAKES, "1.12": LEAVES, "1.12.6": TAKES},
)
ENGINE_VARIABLE = (
    call("ls -s orders", DBT_ENGINE_INDIRECT_SELECTION="empty"),
    ITS_TEST,
    {"1.7": TAKES, "1.11.8": LEAVES, "2.0": None},
)
UNIT_TEST_ALONE = (call(f"build -s {UNIT_TEST}"), UNIT_TEST, {"1.8": LEAVES, "2.0": TAKES})
TABLE = [
    WILDCARD,
    ENGINE_VARIABLE,
    (call("ls -s saved_query:*"), SAVED_QUERY, {"1.7": LEAVES, "1.7.10": TAKES, "2.0": None}),
    (call("ls -s package:this"), ORDERS, {"1.7": LEAVES, "1.8": TAKES}),
    (call("ls -s group:mon*"), ORDERS, {"1.7": LEAVES, "1.8": TAKES, "2.0": LEAVES}),
    (call("ls -s test_type:data"), "unique_orders_id", {"1.7": LEAVES, "1.8": TAKES}),
    (
        call("ls --selector one --indirect-selection empty", PAIR),
        ITS_TEST,
        {"1.7": TAKES, "1.8": LEAVES},
    ),
    (call("build"), SAVED_QUERY, {"1.7": LEAVES, "1.8": TAKES, "2.0": None}),
    (call("ls --exclude-resource-type test"), ITS_TEST, {"1.7": REFUSES, "1.8": LEAVES}),
    (
        call("build --resource-type default seed"),
        ORDERS,
        {"1.7": LEAVES, "1.8": TAKES, "2.0": None},
    ),
    (call("ls", DBT_RESOURCE_TYPES="seed"), ORDERS, {"1.7": TAKES, "1.8": LEAVES, "2.0": TAKES}),
    (
        call("ls -m orders", DBT_RESOURCE_TYPES="model"),
        ORDERS,
        {"1.7": TAKES, "1.8": REFUSES, "2.0": TAKES},
    ),
    (call("run -s orders --indirect-selection empty"), ORDERS, {"1.7": REFUSES, "1.8": TAKES}),
    (call("ls -s int_joined+1 --indirect-selection empty"), ORDERS, {"1.7": LEAVES, "1.9": TAKES}),
    (call("test -s hollow"), "not_null_hollow", {"1.7": LEAVES, "1.9": TAKES, "2.0": None}),
    (call("ls --resource-type test"), UNIT_TEST, {"1.8": TAKES, "1.9": LEAVES}),
    (call("test --resource-type test"), ITS_TEST, {"1.7": REFUSES, "1.9": TAKES, "2.0": REFUSES}),
    (call("ls -s package:sink"), SAVED_QUERY, {"1.7": LEAVES, "1.9": TAKES, "2.0": None}),
    (call("build"), "exposure.sink.lead_app", {"1.7": LEAVES, "1.10": TAKES, "2.0": None}),
    (call("build --resource-type source model"), ORDERS, {"1.7": REFUSES, "2.0": None}),
    (call("build --resource-type source model -s orders"), ORDERS, {"1.7": TAKES}),
    (
        call("ls --selector more", PAIR),
        "model.sink.revenue",
        {"1.7": LEAVES, "1.12": TAKES, "2.0": LEAVES},
    ),
    (call("ls -s selector:one", PAIR), ORDERS, {"1.7": REFUSES, "1.12": TAKES, "2.0": REFUSES}),
    UNIT_TEST_ALONE,
    (call("ls -m orders --exclude-resource-type all"), ORDERS, {"1.7": REFUSES, "2.0": None}),
    (call("ls -m orders"), ITS_TEST, {"1.7": LEAVES, "2.0": TAKES}),
    (call("ls --resource-type=seed model"), ORDERS, {"1.7": TAKES, "2.0": REFUSES}),
    (call("ls", selectors=""), ORDERS, {"1.7": TAKES, "2.0": REFUSES}),
    (call("build --resource-type all"), ORDERS, {"1.7": TAKES, "2.0": REFUSES}),
    (call("ls --resource-type MODEL"), ORDERS, {"1.7": None, "1.8": REFUSES}),
    (call("ls -s orders --write-catalog"), ORDERS, {"1.7": REFUSES, "2.0": TAKES}),
    (call("ls -s FQN:orders"), ORDERS, {"1.7": REFUSES, "2.0": TAKES}),
    (call("ls -s resource_type:relation"), ORDERS, {"1.7": REFUSES, "2.0": TAKES}),
    (call("freshness"), ORDERS, {"1.7": REFUSES}),
]


def expected(outcomes: dict[str, str | None], release: str) -> str | None:
    """A release without a patch number is its minor's latest patch."""
    number = (*map(int, release.split(".")), 999)
    reached = [first for first in outcomes if tuple(map(int, first.split("."))) <= number]
    return outcomes[reached[-1]] if reached else None


def outcome(answer: Answer, node: str) -> str:
    if answer.ids is None:
        return REFUSES
    return TAKES if any(node in id for id in answer.ids) else LEAVES


@pytest.mark.parametrize("release", [*tools.RELEASES, *tools.installed_patches()])
@pytest.mark.slow
def test_release(release, tmp_path):
    executable = tools.dbt(release)
    project, _ = subjects.sink(release, tmp_path)
    if tools.minor_of(release) == "1.8":  # it shares its project with 1.7, which has none
        shutil.copy(tools.PROJECTS / "sink/models/marts/_unit.yml", project / "models")
    product = Product(project, Settings(dbt=executable))
    wrong = []
    with live.asking(release, executable) as dbt:
        dbt.parse(project)
        for case, node, outcomes in TABLE:
            if not (wanted := expected(outcomes, release)):
                continue
            answers = {}
            if release != "1.13" or case in (WILDCARD[0], UNIT_TEST_ALONE[0]):
                answers["pytest-selectors"] = product.ask(case)  # which starts 1.13 each time
            if case.words[1] in dbt.verbs:  # dbt 2 executes nothing without downloading a driver
                answers["dbt"] = dbt.ask(case, project)
            wrong += [
                f"{case.line}: {who} {outcome(answer, node)} {node} {answer.cause}"
                for who, answer in answers.items()
                if outcome(answer, node) != wanted
            ]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("patch", ["1.11.7", "1.11.8", "1.11.15", "1.11.16", "1.12.5", "1.12.6"])
def test_the_patch_that_wrote_the_manifest_decides(patch, tmp_path):
    project = graphs.restore("sink", "1.11.17", tmp_path, as_version=patch)
    product = Product(project, Settings(dbt="absent", manifest=project / "target/manifest.json"))
    for case, node, outcomes in (WILDCARD, ENGINE_VARIABLE):
        assert outcome(product.ask(case), node) == expected(outcomes, patch), case
