"""The run config that a schedule's function asks for."""

import pytest

from pytest_selectors.jobs.load.selectors_importer.run_requests import requests_of

CONFIG = {"wipe": False}


def as_it_is():
    return CONFIG


def assigning():
    CONFIG["wipe"] = True
    return CONFIG


def updating():
    CONFIG.update(wipe=True)
    return CONFIG


@pytest.mark.parametrize(
    ("function", "kind"), [(as_it_is, "dict"), (assigning, "unknown"), (updating, "unknown")]
)
def test_a_shared_config_that_it_changes_is_not_known(function, kind):
    assert [config.kind for config in requests_of(function).configs] == [kind]
