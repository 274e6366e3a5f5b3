"""Random results of earlier runs, for `result:` and `source_status:`."""

from __future__ import annotations

import json
import random
from pathlib import Path
from typing import Any

STATUSES = ("success", "error", "skipped", "fail", "warn", "pass")
_TIMING = {"timing": [], "thread_id": "main", "execution_time": 0.0, "adapter_response": {}}


def write_results(baseline: Path, current: Path, seed: str) -> None:
    """Both folders hold a manifest.json."""
    source = random.Random(seed)
    manifest = json.loads((baseline / "manifest.json").read_text())
    blank = dict.fromkeys(["message", "failures", "compiled", "compiled_code", "relation_name"])
    rows = [
        {"unique_id": id, "status": source.choice(STATUSES), **_TIMING, **blank}
        for id in [*manifest["nodes"], *manifest.get("unit_tests", ())]
        if source.random() < 0.7
    ]
    _write(baseline / "run_results.json", "run-results/v5", rows, args={"which": "build"})
    for folder in (baseline, current):
        ids = json.loads((folder / "manifest.json").read_text())["sources"]
        rows = [_freshness(id, source) for id in ids if source.random() < 0.8]
        _write(folder / "sources.json", "sources/v3", rows)


def _freshness(id: str, source: random.Random) -> dict[str, Any]:
    if source.random() < 0.15:
        return {"unique_id": id, "status": "runtime error", "error": "no such table"}
    return {
        "unique_id": id,
        "status": source.choice(["pass", "warn", "error"]),
        "max_loaded_at": f"2020-01-0{source.choice('123')}T00:00:00+00:00",
        "snapshotted_at": "2020-02-01T00:00:00+00:00",
        "max_loaded_at_time_ago_in_s": 1.0,
        "criteria": {"warn_after": {"count": 1, "period": "day"}},
        **_TIMING,
    }


def _write(path: Path, schema: str, rows: list[dict[str, Any]], **rest: Any) -> None:
    metadata = {
        "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json",
        "dbt_version": "1.7.20",
        "generated_at": "2020-02-01T00:00:00Z",
        "invocation_id": "00000000-0000-0000-0000-000000000000",
        "env": {},
    }
    path.write_text(
        json.dumps({"metadata": metadata, "results": rows, "elapsed_time": 0.0, **rest})
    )
