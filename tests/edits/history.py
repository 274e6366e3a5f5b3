"""python -m tests.edits.history PROJECT: a real history, with its graphs beside a full parse.

PROJECT is a dbt project in a git checkout, with its packages installed, and `dbt parse` must pass
there with this shell's variables. The commits are made on a copy.
"""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.history import Replay
from tests import tools
from tests.edits.compare import compare, opened


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path, metavar="PROJECT")
    parser.add_argument("--commits", type=int, default=40)
    parser.add_argument("--dbt", help="one that has the project's adapter")
    parser.add_argument("--every", type=int, default=1, help="compare only every so many commits")
    options = parser.parse_args()
    dbt = options.dbt or tools.dbt()
    routes, differences = Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(PYTEST_SELECTORS_CACHE=f"{scratch}/cache", DO_NOT_TRACK="1")
        replay = Replay(options.project.resolve(), Path(scratch).resolve())
        for number, commit in enumerate(replay.commits(options.commits)):
            if number and number % options.every == 0:
                route, said, found = compare(dbt, replay.project)
            else:  # the next graph is still worked out from this one
                (_, route, said), found = opened(dbt, replay.project), []
            print(commit, route, *[line for line in said if " as " in line], *found, flush=True)
            routes[route] += 1
            differences += len(found)
    print(dict(routes), f"{differences} differences")
    raise SystemExit(bool(differences))


if __name__ == "__main__":
    main()
