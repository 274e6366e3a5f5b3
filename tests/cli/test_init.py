"""`pytest-selectors init` with real dbt and Dataform, and what its guard then catches."""

import subprocess
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from pytest_selectors.checks.base_commit import BaseCommit
from pytest_selectors.spec.read import read_spec
from tests import tools
from tests.repo import ROOT, SPEC

WRITTEN = "selector_tests/project.selectors.yml"
LOCK = "selector_tests/project.selectors.lock"
NIGHTLY = ".github/workflows/nightly.yml"


def workflow(line, more=""):
    head = 'on: {schedule: [{cron: "0 3 * * *"}]}\njobs:\n  nightly:\n    runs-on: ubuntu-latest\n'
    return f"{head}    {more}\n    steps:\n      - run: {line}\n"


@pytest.fixture
def bare(tiny):
    (tiny.folder / SPEC).unlink()
    return tiny


def test_the_spec_is_one_line_and_the_printed_command_works(bare):
    bare.write(NIGHTLY, workflow("dbt build -s tag:daily tag:later"))
    bare.configure(testpaths="tests")

    bare.cli("init").passes(
        "nightly  guarded, 3 nodes; daily at 03:00, UTC",
        "tag:later matches no node",
        "Added selector_tests to `testpaths`",
        "Run `pytest selector_tests`",
    )

    assert bare.read(WRITTEN) == "guard: true\n"
    bare.pytest().passes()
    lock = bare.read(LOCK)
    bare.edit(NIGHTLY, "tag:daily", "mart")
    bare.cli("init").fails("left as it is", "Something has changed")
    assert bare.read(LOCK) == lock


def test_it_fails_while_a_scheduled_build_is_unread_and_replaces_only_its_own_spec(bare):
    bare.write(NIGHTLY, workflow("dbt build -s ${{ vars.WHAT }}"))
    bare.cli("init", "--target", "prod").fails("NOT guarded", "init --with vars.WHAT=VALUE")
    bare.pytest().passes()

    bare.cli("init", "--with", "vars.WHAT=+mart").passes("guarded, 3 nodes")

    expected = 'guard: true\ntarget: prod\ninventory:\n  with:\n    vars.WHAT: "+mart"\n'
    assert bare.read(WRITTEN) == expected
    bare.write(WRITTEN, f"# Ours.\n{expected}")
    bare.cli("init", "--with", "vars.WHAT=base").exits(2, "add these to it", "vars.WHAT: base")
    assert bare.read(WRITTEN) == f"# Ours.\n{expected}"


def test_it_finds_the_profile_and_writes_the_defaults_that_a_host_may_override(bare):
    bare.write("deploy/profiles.yml", bare.read("profiles.yml"))
    (bare.folder / "profiles.yml").unlink()
    bare.write("models/base.sql", "{{ config(tags=[env_var('PACE', 'daily')]) }} select 1")
    bare.write("crontab", "0 3 * * * dbt build -s tag:daily\n")

    bare.cli("init").passes("depends on PACE", "guarded, 4 nodes")

    assert "../deploy" in bare.read(WRITTEN)
    assert "  PACE: daily\n" in bare.read(WRITTEN)


def test_the_projects_profile_stands_in_where_a_job_hides_its_folder(bare):
    bare.write("models/base.sql", "{{ config(tags=[target.schema]) }} select 1")
    bare.write(NIGHTLY, workflow("dbt build", "env: {DBT_PROFILES_DIR: '${{ vars.PLACE }}'}"))

    bare.cli("init").passes("the project's stands in", "nightly  guarded")
    assert bare.read(WRITTEN) == 'guard: true\nprofiles_dir: ".."\n'


def test_it_leaves_written_checks_alone(tiny):
    (tiny.folder / SPEC).rename(tiny.folder / WRITTEN)
    before = tiny.read(WRITTEN)

    tiny.cli("init").passes("guard.selectors.yml")

    assert tiny.read(WRITTEN) == before


@pytest.mark.parametrize(
    ("flag", "is_first"),
    [("--target $AT", "target.name == 'dev'"), ('--vars "{at: $AT}"', "var('at', 'dev') == 'dev'")],
)
def test_each_target_and_set_of_vars_is_guarded(bare, flag, is_first):
    line = f"'AT=${{{{ matrix.at }}}}; dbt build {flag}'"
    bare.write(NIGHTLY, workflow(line, "strategy: {matrix: {at: [dev, prod]}}"))
    bare.cli("init").passes()
    bare.write(SPEC, "checks: [{name: it, jobs: scheduled, expect: {locked: true}}]")
    bare.pytest("--selectors-record").passes()

    bare.write("models/described.sql", f"{{{{ config(enabled={is_first}) }}}} select 1")
    bare.pytest().fails("2 failed", "no longer builds 1 model on the ", "- described")
    bare.write("models/described.sql", "select 1")
    bare.edit(NIGHTLY, "[dev, prod]", "[dev]")
    bare.pytest().fails("2 failed", "no longer builds 4 models on the ")


def test_a_model_is_itself_when_it_gains_versions_and_has_left_when_it_is_hidden(bare):
    bare.write(NIGHTLY, workflow("dbt build -s tag:daily"))
    bare.write("models/orders.sql", "{{ config(tags=['daily']) }} select 1")
    bare.cli("init").passes()
    (bare.folder / "models/orders.sql").rename(bare.folder / "models/orders_v1.sql")
    bare.write("models/orders_v2.sql", "select 2")
    bare.write("models/o.yml", "models: [{name: orders, versions: [{v: 1}, {v: 2}]}]")
    bare.write(".dbtignore", "models/marts/*\n")

    bare.pytest().fails(
        "no longer builds 2 models", "- orders.v2", "hidden by .dbtignore, though models/marts/mart"
    )


def test_dataform_is_guarded_by_its_known_tags(reusable):
    orchard = reusable("orchard")
    orchard.configure(selectors_dataform=tools.dataform())
    table = 'config {type: "incremental", tags: ["%s"]%s}\nselect 1'
    orchard.write("definitions/log.sqlx", table % ("daily", ", protected: true"))
    orchard.write("rebuild.sh", "dataform run --tags daily --full-refresh\n")
    orchard.cli("init").passes("tags and 1 job")

    orchard.write("definitions/log.sqlx", table % ("daily", ""))
    orchard.write("definitions/fresh.sqlx", table % ("unheard_of", ""))

    orchard.pytest().fails("+ log", "protected: true", "1 table is under no known tag", "- fresh")


def test_what_the_init_of_0_2_0_wrote_still_guards(example):
    example.run("rm", "-r", "selector_tests", "dataform").passes()
    for name, stored in ((WRITTEN, "project.yml"), (LOCK, "project.lock")):
        example.write(name, (ROOT / "tests/stored/0.2.0" / stored).read_text())
    example.git("init")
    example.pytest().passes("12 passed")

    example.edit("models/facts/fct_holds.sql", "hourly", "nightly")

    example.pytest().fails("- fct_holds")


def test_what_it_saw_is_the_base_of_the_next_change_unless_the_files_differ(bare):
    def commit():
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        for line in (["init", "-b", "main"], ["add", "--all"], [*identity, "commit", "-m", "."]):
            subprocess.run(["git", *line], cwd=bare.folder, check=True, capture_output=True)

    bare.write(NIGHTLY, workflow("dbt build -s tag:daily"))
    commit()
    bare.cli("init").passes()
    commit()

    bare.edit(NIGHTLY, "tag:daily", "mart")
    assert "reading the base commit" not in bare.pytest().fails("nightly").text

    bare.edit(NIGHTLY, "mart", "inline")
    commit()
    bare.edit(NIGHTLY, "inline", "mart")
    bare.pytest().fails("reading the base commit")


def test_a_spec_that_it_only_tries_is_not_kept_as_the_base_of_the_old_one(bare, monkeypatch):
    bare.write(NIGHTLY, workflow("dbt build -s tag:daily"))
    bare.cli("init").passes()
    spec = read_spec(bare.folder / "selector_tests/project.selectors.yml")
    monkeypatch.setattr(BaseCommit, "_key_on_disk", str(bare.folder))
    survey = SimpleNamespace(repository=bare.folder)
    asked = []

    for digest in "of another text", spec.digest:
        commit = BaseCommit(replace(spec, digest=digest), survey, None)
        commit.remember(lambda digest=digest: asked.append(digest) or {})

    assert asked == [spec.digest]
