"""Typical commits, each timed as a whole pytest run beside `dbt ls` with its partial parse."""

import json
import random
import shutil
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from benchmarks import generate
from benchmarks.timing import PYTEST, Stopwatch

Edit = Callable[[Path, random.Random], None]
HELPER = "{%% macro money(column) %%}round({{ column }}, %d){%% endmacro %%}"


def sql_text(root: Path, rng: random.Random) -> None:
    _append(_model(root, rng), f"where c0 > {rng.random()}")


def description(root: Path, rng: random.Random) -> None:
    _edit_column(root, rng, {"description": f"Reworded {rng.random()}."})


def new_model(root: Path, rng: random.Random) -> None:
    parent = _model(root, rng)
    text = f"select * from {{{{ ref('{parent.stem}') }}}}"
    parent.with_name(f"new_{rng.randrange(10**9)}.sql").write_text(text)


def literal_config(root: Path, rng: random.Random) -> None:
    _append(_model(root, rng), f"{{{{ config(tags=['t{rng.randrange(10**9)}']) }}}}")


def schema_yaml(root: Path, rng: random.Random) -> None:
    values = {"arguments": {"values": [rng.random()]}}
    _edit_column(root, rng, {"data_tests": [{"accepted_values": values}]})


def other_jinja(root: Path, rng: random.Random) -> None:
    loop = "{% for c in ['a', 'b'] %}, {{ money(c) }}{% endfor %}"
    _append(_model(root, rng), f"{loop} {{{{ {rng.random()} }}}}")


def macro(root: Path, rng: random.Random) -> None:
    generate.save(root / "macros/money.sql", HELPER % rng.randrange(10**9))


def project_file(root: Path, rng: random.Random) -> None:
    settings = json.loads((root / "dbt_project.yml").read_text())
    generate.save(root / "dbt_project.yml", settings | {"vars": {"day": rng.random()}})


# With each one's share of the commits to five public repositories, in percent.
SHARES: dict[Edit, int] = {
    sql_text: 16,
    description: 16,
    new_model: 4,
    literal_config: 4,
    schema_yaml: 24,
    other_jinja: 18,
    macro: 6,
    project_file: 9,
}


def commits(watch: Stopwatch, root: Path, options: Namespace) -> None:
    """On a copy of the generated project."""
    root = Path(shutil.copytree(root, root.with_name("commits")))
    rng = random.Random(options.seed)
    macro(root, rng)
    for _ in range(20):
        other_jinja(root, rng)
    listing = [options.dbt, "ls", "--selector", "job_0"]
    watch.run(listing, root)
    watch.run(PYTEST, root, status=None)

    ours_in_all = theirs_in_all = 0.0
    for edit, share in SHARES.items():
        name = edit.__name__.replace("_", " ")
        ours, theirs = [], []
        for _ in range(1 if edit is project_file else 3):
            edit(root, rng)
            ours.append(watch.run(PYTEST, root, status=None))
            theirs.append(watch.run(listing, root))
        watch.record(f"dbt ls after {name}", theirs)
        watch.record(f"after {name}", ours, [f"dbt ls after {name}", "warm"])
        ours_in_all += share * watch.seconds[f"after {name}"] / sum(SHARES.values())
        theirs_in_all += share * watch.seconds[f"dbt ls after {name}"] / sum(SHARES.values())
    watch.record("dbt ls after a commit, by share", [(theirs_in_all, 0)])
    watch.record(
        "after a commit, by share", [(ours_in_all, 0)], ["dbt ls after a commit, by share"]
    )


def _model(root: Path, rng: random.Random) -> Path:
    return rng.choice(sorted(root.glob("models/**/*.sql")))


def _append(path: Path, text: str) -> None:
    path.write_text(f"{path.read_text()}\n{text}\n")


def _edit_column(root: Path, rng: random.Random, fields: dict) -> None:
    path = rng.choice(sorted(root.glob("models/*/*/_models.yml")))
    schema = json.loads(path.read_text())
    rng.choice(schema["models"])["columns"][-1].update(fields)
    generate.save(path, schema)
