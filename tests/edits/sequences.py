"""python -m tests.edits.sequences [RELEASE ...]: random edits, each compared with a full parse."""

import argparse
import copy
import os
import random
import tempfile
from collections import Counter
from pathlib import Path

from tests import tools
from tests.edits.compare import compare, opened
from tests.edits.kinds import KINDS, RARE_KINDS
from tests.edits.project import Project
from tests.edits.warm import warm_dbt

EDITS_A_PROJECT = 56


def run(release, edits, seed, verbose=False, has_two_jobs=False):
    """The count of each route, and a description of each difference."""
    routes, differences = Counter(), []
    number = tuple(map(int, release.split(".")))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "shop").resolve()
        with warm_dbt(tools.dbt(release), Path(scratch, "dbt")) as dbt:
            for start in range(0, edits, EDITS_A_PROJECT):
                name = f"{seed}/{release}/{start}"
                project = Project(random.Random(name), number)
                steps = _sequence(dbt, folder, project, has_two_jobs)
                for step in range(min(EDITS_A_PROJECT, edits - start)):
                    kinds, route, said, found = next(steps)
                    routes[route] += 1
                    differences += [f"{name}+{step} {kinds}, by {route}: {one}" for one in found]
                    if verbose:
                        print(f"{name}+{step}", kinds, route, said, *found, flush=True)
    return routes, differences


def _sequence(dbt, folder, project, has_two_jobs):
    """Commits of one to three edits. One that dbt refuses is taken back."""
    rng = project.rng
    target, env = "dev", {}
    project.write(folder)
    route, _, found = compare(dbt, folder, target)
    assert (route == "refused", found) == (False, [])
    while True:
        before = copy.deepcopy(project.files)
        kinds = rng.choices(
            RARE_KINDS if rng.random() < 0.02 else KINDS, k=rng.choice([1, 1, 1, 2, 3])
        )
        for kind in kinds:
            kind(project)
        if project.files == before:
            continue
        setting = target, env
        if rng.random() < 0.15:
            target, env = rng.choice(["dev", "prod"]), rng.choice([{}, {"CADENCE": "daily"}])
        project.write(folder)
        if has_two_jobs:  # whose graph, or excerpt, this one may then share
            opened(dbt, folder, "prod" if target == "dev" else "dev")
        route, said, found = compare(dbt, folder, target, env)
        yield [kind.__name__ for kind in kinds], route, said, found
        if route == "refused" or found:
            project.files, (target, env) = before, setting


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="*", default=tools.RELEASES[:6])
    parser.add_argument("--edits", type=int, default=336, help="for each release")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--two-jobs", action="store_true", help="open the other target first")
    parser.add_argument("-v", action="store_true", help="print each edit")
    options = parser.parse_args()
    is_wrong = False
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(PYTEST_SELECTORS_CACHE=cache, DO_NOT_TRACK="1")
        for release in options.releases:
            routes, differences = run(
                release, options.edits, options.seed, options.v, options.two_jobs
            )
            print(
                release,
                dict(routes),
                f"{len(differences)} differences",
                *differences,
                sep="\n  ",
                flush=True,
            )
            is_wrong = is_wrong or bool(differences)
    raise SystemExit(is_wrong)


if __name__ == "__main__":
    main()
