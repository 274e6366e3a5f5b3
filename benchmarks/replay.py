"""python -m benchmarks.replay PROJECT: which commits of a real history go red after `init`.

PROJECT is a project's folder in a local git checkout, with its packages installed and, if it needs
one, a pytest.ini that names its dbt. It is copied, and so left as it is. Its Jinja and any `--load`
are run. Each red is accepted with `--selectors-update`, and nothing else is ever recorded.
"""

import argparse
import re
import shlex
import shutil
from pathlib import Path

from benchmarks.history import Replay
from benchmarks.team import SPEC_FOLDER, Team, git

OF_JOBS_AND_NODES = [f":/*.{kind}" for kind in ("sql", "sqlx", "yml", "yaml", "py", "js", "sh")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--commits", type=int, default=15, help="the last ones, by first parent")
    parser.add_argument("--until", default="HEAD", help="the last commit to replay")
    parser.add_argument("--init", default="", metavar="FLAGS", help="as in --init='--target prod'")
    parser.add_argument("--out", type=Path, default=Path("build/replay"), help="for each red's log")
    options = parser.parse_args()

    out = options.out.resolve()
    shutil.rmtree(out / "copy", ignore_errors=True)
    replay = Replay(options.project.resolve(), out / "copy")
    git(replay.root, "reset", "--quiet", "--hard", options.until)
    commits = replay.commits(options.commits, OF_JOBS_AND_NODES)
    first = next(commits)
    team = Team(replay.project, out, shlex.split(options.init))
    (out / f"00-{first}-init.txt").write_text(team.init().stdout)
    specs = replay.project / SPEC_FOLDER
    spec = next(specs.glob("*.yml"))
    written = spec.read_text()
    replay.commit(specs)
    if team.pytest().is_red:
        raise SystemExit(f"red straight after `init`, at {first}")

    reds = 0
    for number, commit in enumerate(commits, 1):
        run = team.pytest(f"--selectors-report={out / f'{number:02}-{commit}.md'}")
        if not run.is_red:
            continue
        reds += 1
        (out / f"{number:02}-{commit}.txt").write_text(run.output)
        rules = ", ".join(sorted({finding["rule"] for finding in run.findings}))
        items = len(re.findall("(?m)^FAILED", run.output))
        stays = team.pytest("--selectors-update").is_red
        print(f"{number:2} {commit}: {items} failed ({rules}){'; STAYS RED' * stays}", flush=True)
        replay.commit(specs)
    assert spec.read_text() == written
    print(f"{reds} of {options.commits} red, with a spec of {len(written.splitlines())} lines")


if __name__ == "__main__":
    main()
