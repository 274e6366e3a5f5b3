"""The names that matter. Every pytest run loads this, so it imports nothing heavy."""

from __future__ import annotations

import os

SPEC_SUFFIXES = (".selectors.yml", ".selectors.yaml")
SPEC_FOLDER = "selector_tests"
PAYLOAD = "selectors_payload"  # the attribute of a test report that carries a check's outcome
PROJECT_FILES = {
    "dbt_project.yml": "dbt",
    "workflow_settings.yaml": "dataform",
    "dataform.json": "dataform",
}


def is_generated(parent: str, name: str) -> bool:
    """Whether dbt fills this folder, so that a spec in it is a copy or a package's."""
    if name in ("dbt_packages", "dbt_internal_packages"):
        return True
    return name == "target" and os.path.isfile(os.path.join(parent, "dbt_project.yml"))
