"""python -m benchmarks.accidents.real PROJECT: seeds accidents into a copy of a real repository.

PROJECT is as for `benchmarks.replay`. Each accident is one edit to its text, of a kind in kinds.py.
It counts only if some selector or job then takes something else or waits longer, or if one
more table is in none. This package's engine says so, apart from the guard.
"""

import argparse
import os
import random
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

from benchmarks.accidents.real_kinds import KINDS, NoPlace, Site
from benchmarks.history import Replay
from benchmarks.team import SPEC_FOLDER, Team, git
from pytest_selectors.errors import SelectorsError
from pytest_selectors.spec.read import read_spec

MAX_ROUNDS = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--accidents", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--init", default="", metavar="FLAGS", help="as in --init='--target prod'")
    parser.add_argument("--out", type=Path, default=Path("build/accidents"), help="for the logs")
    options = parser.parse_args()

    out = options.out.resolve()
    shutil.rmtree(out / "copy", ignore_errors=True)
    os.environ["PYTEST_SELECTORS_CACHE"] = str(out / "cache")
    replay = Replay(options.project.resolve(), out / "copy")
    team = Team(replay.project, out, shlex.split(options.init))
    team.init()
    replay.commit(replay.project / SPEC_FOLDER)
    if team.pytest().is_red:
        raise SystemExit("red before any accident")
    spec = read_spec(next((replay.project / SPEC_FOLDER).glob("*.yml")))

    rng = random.Random(f"{options.seed} {replay.root.name}")
    site = Site(spec, rng)
    before, verdicts, seen = site.facts(), Counter(), set()
    for kind in [kind for _ in range(MAX_ROUNDS) for kind in rng.sample(KINDS, len(KINDS))]:
        try:
            cause = kind(site) or ""
            edit = git(replay.root, "diff") + git(replay.root, "status", "--short")
            changed = set() if edit in seen else before ^ Site(spec, rng).facts()
        except (NoPlace, SelectorsError):  # the tool itself stops at the second kind
            changed = set()
        if changed:
            seen.add(edit)
            run = team.pytest()
            verdict = verdict_of(run.output, {name for _, name in changed}, cause)
            verdicts[verdict if run.is_red else "GREEN"] += 1
            log = out / f"{verdicts.total():02}-{kind.__name__}.txt"
            log.write_text(f"{edit}\n\nChanged: {sorted(changed)[:20]}\n\n{run.output}")
            print(f"{log.stem}: {verdict if run.is_red else 'GREEN'}", flush=True)
        site.undo()
        if verdicts.total() == options.accidents:
            break
    print(dict(verdicts))


def verdict_of(output: str, names: set[str], cause: str) -> str:
    if not names.isdisjoint(re.findall(r"[\w.:-]*\w", output)):
        return "names a node"
    return "names the cause" if cause and cause in output else "RED ONLY"


if __name__ == "__main__":
    main()
