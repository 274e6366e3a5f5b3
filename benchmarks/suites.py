"""What is timed. Each suite may use the figures of those before it."""

import itertools
import re
import shutil
from argparse import Namespace
from pathlib import Path

import yaml

from benchmarks import generate
from benchmarks.commits import commits
from benchmarks.sizes import sizes
from benchmarks.timing import CLI, PYTEST, Stopwatch

SPEC = Path("selector_tests/bench.selectors.yml")
PEERS = str(Path(__file__).with_name("peers.py"))
WARM = ["warm"]


def baseline(watch: Stopwatch, root: Path, options: Namespace) -> None:
    folder = root.parent / "trivial"
    tests = "".join(f"def test_{n}():\n    assert {n} < 100\n" for n in range(100))
    generate.save(folder / "test_trivial.py", tests)
    # In turns, as the difference is smaller than the machine's drift.
    lines = [*PYTEST, "-p", "no:selectors"], PYTEST
    without, loaded = zip(
        *([watch.run(line, folder) for line in lines] for _ in range(2 * watch.repeats + 1)),
        strict=True,
    )
    watch.record("trivial pytest", without)
    watch.record("trivial, with the plugin", loaded, ["trivial pytest"])


def peers(watch: Stopwatch, root: Path, options: Namespace) -> None:
    watch.run([options.dbt, "parse"], root)
    watch.time("dbt ls", [options.dbt, "ls", "--selector", "job_0"], root, repeats=3)
    watch.time("dbtRunner loop", [options.dbt_python, PEERS, "dbt-runner"], root, repeats=1)
    if options.cosmos_python:
        watch.time("Cosmos", [options.cosmos_python, PEERS, "cosmos"], root, repeats=3)


def cold(watch: Stopwatch, root: Path, options: Namespace) -> None:
    parse = [options.dbt, "parse"]
    watch.time("dbt parse", parse, root, before=lambda: _remove(root / "target"), repeats=3)
    cache = Path(watch.env["PYTEST_SELECTORS_CACHE"])
    watch.time("cold", PYTEST, root, ["dbt parse"], before=lambda: _remove(cache), repeats=3)


def warm(watch: Stopwatch, root: Path, options: Namespace) -> None:
    watch.time("warm", PYTEST, root, ["trivial pytest", "dbt ls", "Cosmos"])


def features(watch: Stopwatch, root: Path, options: Namespace) -> None:
    spec = root / SPEC
    passing = spec.read_text()
    check = yaml.load(passing, yaml.CSafeLoader)["checks"][0]
    node, selection = check["expect"]["exactly"][0], ["--selector", check["selector"]]
    watch.time("ls", [CLI, "ls", *selection], root, WARM)
    watch.time("why", [CLI, "why", node, *selection], root, WARM)
    watch.time("lint", [CLI, "lint"], root, WARM)
    watch.time("mutate", [*PYTEST, "--selectors-mutate"], root, WARM, status=None)
    for suffix in ("json", "md", "html"):
        report = f"--selectors-report={root.parent / 'report'}.{suffix}"
        watch.time(f"{suffix} report", [*PYTEST, report], root, WARM)
    stale = re.sub(r"(exactly:\n).*\n", r"\1", passing)
    spec.write_text(stale)
    watch.time("every check one node off", PYTEST, root, WARM, status=1)
    names = itertools.cycle([*re.findall(r"selector: (\w+)", passing)[1:], check["selector"]])
    spec.write_text(re.sub(r"selector: \w+", lambda _: f"selector: {next(names)}", passing))
    watch.time("every check wholly wrong", PYTEST, root, WARM, status=1)
    update = [*PYTEST, "--selectors-update"]
    watch.time("update", update, root, WARM, before=lambda: spec.write_text(stale))
    spec.write_text(passing)


def locked(watch: Stopwatch, root: Path, options: Namespace) -> None:
    spec = root / SPEC
    passing = spec.read_text()
    names = re.findall(r"selector: (\w+)", passing)
    checks = [{"selector": name, "expect": {"locked": True}} for name in names]
    spec.write_text(yaml.safe_dump({"checks": checks}))
    watch.run([*PYTEST, "--selectors-record"], root)
    watch.time("every check locked", PYTEST, root, ["trivial pytest"])
    watch.time("init", [CLI, "init"], root, WARM, before=lambda: _remove(spec.parent), status=None)
    watch.time("all that init wrote", PYTEST, root, ["trivial pytest"])
    watch.time("mutate, after init", [*PYTEST, "--selectors-mutate"], root, WARM, status=None)
    _remove(spec.parent)
    generate.save(spec, passing)


def jobs_and_state(watch: Stopwatch, root: Path, options: Namespace) -> None:
    passing = (root / SPEC).read_text()
    names = re.findall(r"selector: (\w+)", passing)
    jobs = {
        name: {"env": {"JOB": name}, "steps": [{"run": f"dbt deps && dbt ls --selector {name}"}]}
        for name in names
    }
    generate.save(root / ".github/workflows/jobs.yml", {"on": "push", "jobs": jobs})
    job = r"name: \1\n    job: {file: ../.github/workflows/jobs.yml, name: \1}"
    (root / SPEC).write_text(re.sub(r"selector: (\w+)", job, passing))
    watch.time("every check a workflow job", PYTEST, root, WARM)
    _remove(root / ".github")
    watch.run([options.dbt, "parse", "--target-path", str(root.parent / "state")], root)
    state = "  - {name: slim, select: state:old+, state: ../../state, expect: {count: {min: 1}}}\n"
    (root / SPEC).write_text(passing + state)
    watch.time("with a new baseline", PYTEST, root, WARM, repeats=1)
    watch.time("with a known baseline", PYTEST, root, WARM)
    (root / SPEC).write_text(passing)
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for arguments in (["init"], ["add", "models", "*.yml"], ["commit", "--allow-empty", "-m", "."]):
        watch.run([*git, *arguments], root)
    watch.run([CLI, "diff", "HEAD"], root)
    watch.time("diff", [CLI, "diff", "HEAD"], root, WARM)
    watch.time("diff against a target", [CLI, "diff", "--against-target", "prod"], root, WARM)


def inventory(watch: Stopwatch, root: Path, options: Namespace) -> None:
    """The project among other teams' files, 20,000 in all, with 12 jobs."""
    added = generate.other_files(root, 20_000 - sum(1 for _ in root.rglob("*.*")), options.seed)
    watch.time("warm, among 20,000 files", [*PYTEST, str(SPEC.parent)], root, WARM)
    watch.time("jobs, among 20,000 files", [CLI, "jobs"], root, WARM)
    for folder in added:
        _remove(folder)


def dataform(watch: Stopwatch, root: Path, options: Namespace) -> None:
    folder = root.parent / "dataform"
    tags = generate.dataform_project(folder, options.models, options.seed)
    modules = Path(options.dataform).absolute().parents[1]
    shutil.copytree(modules / "@dataform/core", folder / "node_modules/@dataform/core")
    generate.save(folder / "pytest.ini", f"[pytest]\nselectors_dataform = {options.dataform}\n")
    flags = itertools.cycle(["", "--include-deps", "--include-dependents"])
    lines = [f"dataform run --tags {tags[n % len(tags)]} {next(flags)}" for n in range(100)]
    write_spec(folder, [f"name: run_{n}\n    command: {line}" for n, line in enumerate(lines)])
    compile = [options.dataform, "compile", "--json"]
    watch.time("dataform compile", compile, folder, repeats=1)
    update = [*PYTEST, "--selectors-update"]
    watch.time("Dataform, cold", update, folder, ["dataform compile"], repeats=1)
    watch.time("Dataform, warm", PYTEST, folder, ["trivial pytest"])


def write_spec(root: Path, subjects: list[str]) -> None:
    expect = "    expect:\n      tests: any\n      exactly:\n"
    generate.save(root / SPEC, "checks:\n" + "".join(f"  - {s}\n{expect}" for s in subjects))


def prepare(watch: Stopwatch, root: Path, options: Namespace) -> None:
    """An exact check for each selector, and a warm cache."""
    generate.save(root / "pytest.ini", f"[pytest]\nselectors_dbt = {options.dbt}\n")
    selectors = yaml.safe_load((root / "selectors.yml").read_text())["selectors"]
    write_spec(root, [f"selector: {selector['name']}" for selector in selectors])
    watch.time("first run", [*PYTEST, "--selectors-update"], root, repeats=1)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


SUITES = {
    suite.__name__: suite
    for suite in (
        baseline,
        peers,
        warm,
        features,
        locked,
        jobs_and_state,
        inventory,
        cold,
        commits,
        sizes,
        dataform,
    )
}
