"""A public repository under the guard: `init`, its last commits, and a run with nothing changed."""

import shlex
import statistics
from argparse import Namespace
from pathlib import Path

from benchmarks import generate
from benchmarks.history import Replay
from benchmarks.timing import CLI, PYTEST, Stopwatch


def real_repository(watch: Stopwatch, source: Path, scratch: Path, options: Namespace) -> None:
    replay = Replay(source.resolve(), scratch)
    project, flags = replay.project, shlex.split(options.dbt_flags)
    commits = replay.commits(options.commits)
    next(commits)
    settings = ["[pytest]", f"selectors_dbt = {options.dbt}", *options.ini]
    ini = project / "pytest.ini"  # nearer than any that the repository has
    generate.save(ini, "\n".join(settings))
    if options.commits:
        watch.time("dbt parse", [options.dbt, "parse", *flags], project, repeats=1)
    init = [CLI, "init", *shlex.split(options.init)]
    watch.time("init", init, project, ["dbt parse"], status=None, repeats=1)
    specs = next(replay.root.glob("**/selector_tests"))
    pytest = [*PYTEST, "--noconftest", str(specs)]
    replay.commit(ini, specs)

    ours, theirs = [], []
    for commit in commits:
        ours.append(watch.run([*pytest, "-vv"], replay.root, status=None)[0])
        routes = [line for line in watch.last_output().splitlines() if "dbt parsed" in line]
        try:
            theirs.append(watch.run([options.dbt, "ls", *flags], project)[0])
        except SystemExit:
            routes.append("(dbt's partial parse failed, so this is its full one)")
            (project / "target" / "partial_parse.msgpack").unlink()
            theirs.append(watch.run([options.dbt, "ls", *flags], project)[0])
        times = f"{ours[-1]:.2f} | | {ours[-1] / theirs[-1]:.2f} x dbt ls ({theirs[-1]:.2f})"
        print(f"| {commit} | {times} {' '.join(routes)} |", flush=True)
        watch.run([*pytest, "--selectors-update"], replay.root, status=None)
        replay.commit(specs)
    if ours:
        watch.record("dbt ls, mean", [(statistics.mean(theirs), 0)])
        watch.record("after a commit, mean", [(statistics.mean(ours), 0)], ["dbt ls, mean"])
    watch.run(pytest, replay.root, status=None)
    watch.time("nothing changed", pytest, replay.root, ["trivial pytest"], status=None)
    print(watch.last_output().splitlines()[-1])
