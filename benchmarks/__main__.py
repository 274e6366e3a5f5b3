"""python -m benchmarks [SUITE ...]: prints a Markdown table of CPU times."""

import argparse
import shutil
import tempfile
from pathlib import Path

from benchmarks import generate, suites
from benchmarks.real import real_repository
from benchmarks.timing import BIN, Stopwatch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"default: all of {', '.join(suites.SUITES)}")
    parser.add_argument("--models", type=int, default=2000)
    parser.add_argument("--selectors", type=int, default=100)
    parser.add_argument("--shape", choices=generate.SHAPES, default="layers")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--project", type=Path, help="copy this one, with selectors job_0, ...")
    parser.add_argument("--dbt", default=str(BIN / "dbt"))
    parser.add_argument("--dataform", help="node_modules/.bin/dataform, beside @dataform/core")
    parser.add_argument("--cosmos-python", help="a Python that has astronomer-cosmos")
    parser.add_argument("--keep", type=Path, help="work in this new folder, and leave it")
    real = parser.add_argument_group("a public repository, in place of the suites")
    real.add_argument("--history", type=Path, help="its project's folder, with its packages")
    real.add_argument("--commits", type=int, default=15, help="how many to replay")
    real.add_argument("--init", default="", metavar="FLAGS", help="as in --init='--target prod'")
    real.add_argument("--dbt-flags", default="", metavar="FLAGS", help="for dbt parse and dbt ls")
    real.add_argument("--ini", action="append", default=[], help="a line for its pytest.ini")
    options = parser.parse_args()
    options.dbt_python = str(Path(options.dbt).with_name("python"))
    chosen = options.suites or [
        name for name in suites.SUITES if name != "dataform" or options.dataform
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        watch = Stopwatch(folder / "cache", options.repeats)
        root = folder / "project"
        if options.history:
            suites.baseline(watch, root, options)
            real_repository(watch, options.history, folder, options)
            return
        if options.project:
            shutil.copytree(options.project, root)
        else:
            size = options.models, options.selectors
            generate.dbt_project(root, *size, options.shape, options.seed)
        if set(chosen) - {"baseline", "dataform"}:
            suites.prepare(watch, root, options)
        for name in chosen:
            suites.SUITES[name](watch, root, options)


main()
