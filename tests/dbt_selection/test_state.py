"""Baselines and given manifests: files that the user hands over, and that may not fit."""

import json
import shutil

import pytest

from tests import tools

SLIM = "command: dbt run -s state:modified+, expect: {exactly: [inline, mart]}"


@pytest.fixture(scope="module")
def manifest(reusable):
    tiny = reusable("tiny")
    tiny.run(tools.dbt(), "parse").passes()
    return tiny.read("target/manifest.json")


@pytest.fixture
def changed(manifest, tiny):
    tiny.write("prod/manifest.json", manifest)
    tiny.edit("models/inline.sql", "select *", "select id")
    return tiny


def test_the_baseline_comes_from_the_key_the_flag_or_the_variable(changed):
    before = (changed.folder / "prod/manifest.json").read_bytes()

    changed.check(f"state: ../prod, {SLIM}", "--selectors-report=r.json").passes()
    changed.check(SLIM.replace("dbt run", "dbt run --state prod")).passes()
    changed.check(SLIM, DBT_STATE="prod").passes()
    changed.check(f"state: ../prod, {SLIM}", "--selectors-verify").passes()

    assert [path.read_bytes() for path in (changed.folder / "prod").iterdir()] == [before]
    assert len(json.loads(changed.read("r.json"))["graphs"][0]["baseline_fingerprint"]) == 64


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"project_name": "tiny"', '"project_name": "other"', "is of the project other, not tiny"),
        ("manifest/v12", "manifest/v99", "cannot read this baseline's schema"),
        ('"nodes": {', '"nodes": [', "is not a complete dbt artifact"),
    ],
)
def test_an_unfit_baseline_is_an_error(changed, old, new, message):
    changed.edit("prod/manifest.json", old, new)

    changed.check(f"state: ../prod, {SLIM}").fails(message)


def test_a_baseline_must_exist_and_not_be_the_file_that_dbt_overwrites(changed):
    changed.check(f"state: ../absent, {SLIM}").fails("absent/manifest.json", "cannot be read")
    shutil.copytree(changed.folder / "prod", changed.folder / "target")
    changed.check(f"state: ../target, {SLIM}").fails("is the very file that it is compared with")


def test_dbt_itself_answers_for_a_baseline_from_another_minor(changed):
    changed.edit("prod/manifest.json", '"dbt_version": "1.11', '"dbt_version": "1.10')

    changed.check(f"state: ../prod, {SLIM}").passes()

    assert len(changed.calls("ls")) == 1


@pytest.mark.parametrize(
    ("version", "message"),
    [("1.6.9", "needs 1.7 or later"), ("1.13.0", "only dbt 1.13.0 can answer")],
)
def test_a_manifest_of_an_unknown_release_is_never_guessed_at(manifest, tiny, version, message):
    document = json.loads(manifest)
    document["metadata"]["dbt_version"] = version
    tiny.write("m.json", json.dumps(document))

    tiny.pytest("--selectors-manifest=m.json").fails(message)


def test_verify_catches_a_manifest_that_was_edited(manifest, tiny):
    tiny.edit("models/schema.yml", "daily", "weekly")
    document = json.loads(manifest)
    document["metadata"]["invocation_started_at"] = "2999-01-01T00:00:00Z"
    tiny.write("m.json", json.dumps(document))
    tiny.configure(selectors_dbt=tools.dbt())  # without a wrapper, one process answers all

    tiny.pytest("--selectors-manifest=m.json", "--selectors-verify").fails(
        "dbt itself selects differently", "- described   dbt does not select it"
    )


def test_dbt_is_asked_within_reach_of_the_files_around_the_project(tiny):
    """As a plugin that loads another project's manifest needs."""
    tiny.write("../upstream/manifest.json", "{}")
    tiny.write("selectors.yml", "selectors: []")
    tiny.use_dbt(tools.dbt(), before="[ -f ../upstream/manifest.json ] || exit 3")

    tiny.check("definition: base, expect: {count: 1}", "--selectors-verify").passes()

    assert tiny.read("../upstream/manifest.json") == "{}"
    assert tiny.read("selectors.yml") == "selectors: []"
