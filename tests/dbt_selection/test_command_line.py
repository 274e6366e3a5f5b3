"""dbt's command line: its placeholders, and what released dbt 2 adds.

No released dbt 2 can be installed here, so its rows rest on its documentation and source.
"""

import pytest

from pytest_selectors.dbt.environment.configuration import Configuration
from pytest_selectors.dbt.parsed import ProfileTarget
from pytest_selectors.dbt.releases import Release
from pytest_selectors.dbt.syntax import command_line
from pytest_selectors.dbt.syntax.build_query import build_query
from pytest_selectors.dbt.syntax.selectors_file import open_selectors
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.context import Context
from pytest_selectors.model.placeholder import NeedsValues, placeholder
from tests.dbt_selection import opened

VALUES = {name: placeholder(name) for name in "ABCD"}
BUILT = {"model", "seed", "snapshot", "function", "test", "unit_test", "check"}


@pytest.fixture
def query(tmp_path):
    def read(version, line, **env):
        config = Configuration(tmp_path, Context(env=env), Release(version))
        selectors = open_selectors(config, ProfileTarget({}, {}))
        return build_query(command_line.read(opened.command(line)), None, None, selectors, config)

    return read


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("build -s {A} tag:{B} --exclude {C} --target {D}", "ABC"),
        ("{A} --select {B} {C} --threads {D}", "ABC"),
        ("run {A} --selector={B} --{C}", "ABC"),
        ("run -s{A} -x{B} --vars {C}", "ABC"),
        ("run -s {A} --vars 'day: {B}' --state {C} --log-path {D}", "A"),
        ("ls --output-keys name {A} -s {A} {B}", "AB"),
    ],
)
def test_every_placeholder_that_decides_is_asked_for_at_once(line, needed):
    with pytest.raises(NeedsValues) as raised:
        command_line.read(opened.command(line.format(**VALUES)))

    assert sorted(raised.value.names) == list(needed)


def test_so_is_a_variable_that_no_flag_overrides():
    line = "run -s {A} --profile p".format(**VALUES)
    env = {"DBT_INDIRECT_SELECTION": VALUES["B"], "DBT_PROFILE": VALUES["C"]}

    with pytest.raises(NeedsValues) as raised:
        command_line.read(opened.command(line, **env))

    assert raised.value.names == ["A", "B"]


@pytest.mark.parametrize(
    ("line", "env", "kinds"),
    [
        ("build --generate-info-schema --batch-tests --no-parallel --task-cache-url x", {}, BUILT),
        ("build --skip-checks", {}, BUILT - {"check"}),
        ("build --export-saved-queries", {}, BUILT | {"saved_query"}),
        ("build", {"DBT_EXPORT_SAVED_QUERIES": "true"}, BUILT | {"saved_query"}),
        ("build --resource-type source model", {}, {"model"}),
        ("build", {"DBT_RESOURCE_TYPES": "seed"}, {"seed"}),
        ("ls --resource-type check --format json", {}, {"check"}),
        ("compile --resource-type model", {}, {"model"}),
        ("test --exclude-resource-type unit_test", {}, {"test"}),
        ("freshness", {}, {"source", "model"}),
        ("freshness --exclude-resource-type source", {}, {"model"}),
    ],
)
def test_what_released_dbt_2_takes(query, line, env, kinds):
    assert query("2.0.8", line, **env).kinds == kinds


@pytest.mark.parametrize(
    ("version", "line", "message"),
    [
        ("2.0.8", "build --resource-type default", "has no resource type 'default'"),
        ("2.0.8", "clone --resource-type model", "dbt clone has no flag --resource-type"),
        ("2.0.8", "test --resource-type model", "cannot be checked"),
        ("2.0.8", "compile models/a.sql", "Is --select missing"),
        ("2.0.8", "check", "selects no nodes"),
        ("1.12.8", "build --skip-checks", "--skip-checks needs dbt 2"),
        ("1.12.8", "ls --resource-type check", "has no resource type 'check'"),
        ("1.12.8", "freshness", "Write `source freshness`"),
    ],
)
def test_what_a_release_refuses(query, version, line, message):
    with pytest.raises(SelectorsError, match=message):
        query(version, line)


def test_check_all_takes_sources_that_have_no_threshold(query, tmp_path):
    sink = opened.sink(tmp_path)

    usual = sink.evaluate(query("2.0.8", "source freshness"))
    every = sink.evaluate(query("2.0.8", "source freshness --check-all"))

    assert usual < every == sink.graph.by_kind["source"]
