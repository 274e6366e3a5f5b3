"""What real bash and make run lies between a job's sure and possible calls, or it is refused.

For more cases than CI takes: python -m tests.jobs.shell.test_against_bash FIRST_SEED COUNT
"""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from pytest_selectors.jobs.make.build import Build
from pytest_selectors.jobs.make.makefile import ParsedMakefile
from pytest_selectors.jobs.shell import files, trail
from pytest_selectors.jobs.shell.builtins import flow, table
from pytest_selectors.jobs.shell.runner import Ending
from tests.jobs.shell.generated import case
from tests.jobs.shell.real import Bench, Misread

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="GNU tools")]


def test_what_runs_is_between_the_sure_and_the_possible_calls(tmp_path):
    bench = Bench(tmp_path)
    tally = sum((bench.compare(case(seed)) for seed in range(150)), Counter())
    assert tally["refused"] <= 40
    assert tally["exact"] >= 30
    assert tally["sure calls"] >= 150


def ignore(call):
    return Ending(call.state)


# For each fault: a sign of the cases that could show it, and the part of the reader to replace.
FAULTS = {
    "all is sure": ("MODE", trail.Trail, "condition", lambda *_: None),
    "tests are true": (r'\[ "\$MODE', flow, "decide", lambda *_: True),
    "patterns match nothing": (r"dbt .* models/\*", files, "matches", lambda *_: []),
    "traps are ignored": (r"trap \S+other", table, "_BUILTINS", {"trap": ignore}),
    "looped scripts are lost": (r"oth\*", files, "matches", lambda *_: ["/bin/true"]),
    "all targets are phony": ("(?m)^t0:.*present", Build, "_is_out_of_date", lambda *_: True),
    "includes are skipped": ("-include prod", ParsedMakefile, "_include", lambda *_: None),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_reader_is_noticed(fault, tmp_path, monkeypatch):
    sign, owner, name, replacement = FAULTS[fault]
    if isinstance(replacement, dict):
        replacement = getattr(owner, name) | replacement
    monkeypatch.setattr(owner, name, replacement)
    bench = Bench(tmp_path)
    cases = (case(seed) for seed in range(2000))
    telling = (texts for texts in cases if re.search(sign, texts.get("Makefile", texts["job.sh"])))
    with pytest.raises(Misread):
        list(map(bench.compare, telling))


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    total = Counter()
    with tempfile.TemporaryDirectory() as temporary:
        bench = Bench(Path(temporary))
        for seed in range(first, first + count):
            try:
                total += bench.compare(case(seed))
            except Misread as error:
                total["wrong"] += 1
                print(f"seed {seed} {error}", end="\n\n", flush=True)
    print(dict(total))
    sys.exit(bool(total["wrong"]))
