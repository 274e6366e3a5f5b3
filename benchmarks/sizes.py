"""How much commits add to the cache, and how large a JSON report of wholly wrong checks is."""

import random
import shutil
from argparse import Namespace
from pathlib import Path

from benchmarks import generate
from benchmarks.commits import description, literal_config, new_model, schema_yaml, sql_text
from benchmarks.timing import PYTEST, Stopwatch

EDITS = (
    *(sql_text, literal_config, description, new_model, schema_yaml),
    *(sql_text, schema_yaml, literal_config, description, schema_yaml),
)
WRONG_CHECKS = 76


def sizes(watch: Stopwatch, root: Path, options: Namespace) -> None:
    """On a copy of the generated project."""
    root = Path(shutil.copytree(root, root.with_name("sizes")))
    entries = Path(watch.env["PYTEST_SELECTORS_CACHE"], "entries")
    rng = random.Random(options.seed)
    for edit in EDITS:
        before = set(entries.iterdir())
        edit(root, rng)
        run = watch.run(PYTEST, root, status=None)
        added = sum(path.stat().st_size for path in set(entries.iterdir()) - before)
        watch.record(f"{edit.__name__.replace('_', ' ')}, which stores {added // 1000} KB", [run])

    checks = []
    for n in range(WRONG_CHECKS):
        most_nodes = f"tag:{generate.CADENCES[n % 3]}+ tag:team_t{n % 50}"
        checks.append({"name": f"c{n}", "select": most_nodes, "expect": {"exactly": [f"m{n}"]}})
    spec, report = root / "wrong.selectors.yml", root.parent / "wrong.json"
    generate.save(spec, {"checks": checks})
    watch.time("wide checks, all wrong", [*PYTEST, str(spec)], root, status=1, repeats=1)
    run = watch.run([*PYTEST, str(spec), f"--selectors-report={report}"], root, status=1)
    watch.record(f"with a JSON report of {report.stat().st_size // 10**6} MB", [run])
