"""A short run of the comparison. `python -m tests.differential` runs it at length."""

import pytest

from tests import tools
from tests.differential import live, subjects
from tests.differential.compare import Tally, compare_dataform, compare_dbt

SEED = "short"


@pytest.fixture(scope="module")
def dbt():
    with live.planning(tools.dbt()) as planning:
        yield planning


def assert_agreed(tally: Tally) -> None:
    assert not tally.mismatches, str(tally)
    # Refusals and empty sets agree too easily to count as evidence.
    assert tally.counts["same nodes"] > tally.counts.total() / 3, str(tally)


@pytest.mark.slow
def test_dbt_on_the_project_with_everything(dbt, tmp_path):
    tally = Tally()
    compare_dbt(dbt, *subjects.sink(tools.OWN_RELEASE, tmp_path), 100, SEED, tally)
    assert_agreed(tally)


@pytest.mark.slow
def test_dbt_on_a_random_project(dbt, tmp_path):
    tally = Tally()
    compare_dbt(dbt, *subjects.generated(tools.OWN_RELEASE, SEED, tmp_path), 150, SEED, tally)
    assert_agreed(tally)


@pytest.mark.slow
def test_dataform(tmp_path):
    tally = Tally()
    compare_dataform(tools.copy_project("lending", tmp_path), 8, SEED, tally)
    assert_agreed(tally)
