"""A project of two models, for tests that open it in their own process."""

from tests.repo import write

PROJECT = "name: shop\nprofile: shop\n"
PROFILE = "shop: {target: dev, outputs: {dev: {type: duckdb, path: ':memory:', schema: %s}}}"
BASE = {
    "dbt_project.yml": PROJECT,
    "profiles.yml": PROFILE % "one",
    "models/a.sql": "select 1",
    "models/b.sql": "select 1",
}


def lay(folder, files):
    for name, text in files.items():
        if text is None:
            (folder / name).unlink()
        else:
            write(folder / name, text)
