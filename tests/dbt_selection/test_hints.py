"""What is said about a term that matches nothing: the right thing, or nothing."""

import json
import subprocess

import pytest

from pytest_selectors.model.expression import terms
from tests import tools
from tests.dbt_selection import opened

MODELS = """
    staging/shop/stg_orders staging/shop/stg_patients marts/fares/fare_lines marts/sales_2023
    marts/sales_us marts/tmp_probe_heat marts/probe_heat marts/active_users
""".split()


@pytest.fixture
def folder(tmp_path):
    nodes = {}
    for path in MODELS:
        name, file = path.rpartition("/")[2], tmp_path / "models" / f"{path}.sql"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("select 1")
        nodes[f"model.p.{name}"] = {
            "unique_id": f"model.p.{name}",
            "name": name,
            "resource_type": "model",
            "package_name": "p",
            "fqn": ["p", *path.split("/")],
            "original_file_path": f"models/{path}.sql",
            "raw_code": "select 1",
            "tags": ["daily"],
            "config": {"meta": {"tier": 1}},
        }
    metadata = {"dbt_version": "1.9.11", "dbt_schema_version": "v12", "project_name": "p"}
    metadata["generated_at"] = "2999-01-01T00:00:00Z"
    (tmp_path / "target").mkdir()
    (tmp_path / "target/manifest.json").write_text(
        json.dumps({"metadata": metadata, "nodes": nodes})
    )
    return tmp_path


def hint(folder, select):
    """For the first term."""
    (folder / "target/manifest.json").touch()
    project = opened.from_manifest(folder)
    query = opened.query(project, f"ls -s {select}")
    term, _ = next(terms(query.expression))
    assert project.is_dead(term, query)
    return project.why_dead(term, query)


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ("probe_heat_tmp", "Did you mean tmp_probe_heat?"),
        ("probe_heat_tmp probe_heat", "Did you mean tmp_probe_heat?"),
        ("stg_order", "Did you mean stg_orders?"),
        ("stg_odrers", "Did you mean stg_orders?"),
        ("StgOrders", "Did you mean stg_orders?"),
        ("tag:dialy", "Did you mean daily?"),
        ("shop", "A nested folder needs its whole path: staging.shop."),
        ("stg_*", "A wildcard starts at the top folder here. For names, write *.stg_*."),
        ("config.meta.tier:1", "dbt compares this as text"),
    ],
)
def test_a_hint_that_the_project_bears_out(folder, select, expected):
    assert hint(folder, select).startswith(expected)


@pytest.mark.parametrize(
    "select",
    [
        "stg_payments",
        "sales_2024",
        "sales_uk",
        "inactive_users",
        "orders",
        "stg_order stg_orders",
        "probe_heat_tmp tmp_probe_heat",
        "fares stg_orders",
        "dim_*",
        "config.meta.tier:2",
    ],
)
def test_no_hint_is_better_than_a_guess(folder, select):
    assert hint(folder, select) == ""


def test_a_deleted_model_is_not_taken_for_its_folder(folder):
    (folder / "dbt_project.yml").write_text("{name: p, models: {+tags: daily}}")
    model = folder / "models/marts/fares/fares.sql"
    model.write_text("select 1")
    git = [tools.program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "start"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True)
    model.unlink()

    assert hint(folder, "fares") == ""
    assert "staging.shop" in hint(folder, "shop")
