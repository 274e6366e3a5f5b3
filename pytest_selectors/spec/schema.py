"""The JSON Schema of spec files. Run this module to print it."""

from __future__ import annotations

import json
from copy import deepcopy
from typing import Any

from pytest_selectors.spec.grammar import OPERAND, SPEC


def json_schema() -> dict[str, Any]:
    """Draft 7, the newest that all the common YAML editors support."""
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "pytest-selectors spec file",
        **deepcopy(SPEC.schema),
        "definitions": {"selection": deepcopy(OPERAND.schema)},
    }


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
