"""What gitlab-ci-local runs on a schedule lies between the sure and the possible calls.

For more cases than CI takes: python -m tests.jobs.formats.test_against_gitlab FIRST_SEED COUNT
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import permutations
from pathlib import Path

import pytest

from pytest_selectors.jobs.discover import find_jobs
from pytest_selectors.jobs.order import Order, between
from pytest_selectors.model.command import Status
from pytest_selectors.model.placeholder import placeholders, without_placeholders
from tests import tools
from tests.jobs.formats.gitlab_pipelines import PipelineWriter

pytestmark = pytest.mark.slow

RECORDER = '#!/bin/sh\necho "$* target=$DBT_TARGET in=${PWD##*/}" >> "%s"\n'


def run_on_schedule(root, mode):
    """The calls of one scheduled pipeline in their order, or None if it is not a valid one."""
    log, recorder = root.with_name("log"), root.with_name("bin") / "dbt"
    log.write_text("")
    recorder.parent.mkdir()
    recorder.write_text(RECORDER % log)
    recorder.chmod(0o755)
    env = {"PATH": f"{recorder.parent}:{os.environ['PATH']}", "HOME": str(root.parent)}
    for line in ("init -q -b main", "add -A", "-c user.name=a -c user.email=a@b commit -qm a"):
        subprocess.run(["git", *line.split()], cwd=root, env=env, check=True)
    line = [tools.gitlab_ci_local(), "--concurrency=1", "--json-schema-validation=false"]
    line += ["--no-artifacts-to-source", "--variable", "CI_PIPELINE_SOURCE=schedule"]
    if mode:
        line += ["--variable", f"MODE={mode}"]
    ended = subprocess.run(line, cwd=root, env=env, capture_output=True, check=False)
    return None if ended.returncode else log.read_text().splitlines()


def pattern_of(call):
    command = call.command
    target = command.env.get("DBT_TARGET", "")
    line = f"{' '.join(command.arguments)} target={target} in={command.folder.name}"
    return ".*".join(map(re.escape, without_placeholders(line, "\0").split("\0")))


def compare(seed, folder):
    root = folder / str(seed) / "repo"
    for name, text in PipelineWriter(seed).files().items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / ".git").mkdir()
    calls = []
    for job in find_jobs(root):
        if job.schedule and job.schedule.is_on:
            calls += [call for call in job.calls if call.status is not Status.IDLE]
    ran = run_on_schedule(root, ["", "full", "quick"][seed % 3])
    if ran is None:
        return Counter(invalid=1)
    if any(call.command is None or call.needs for call in calls):
        return Counter(refused=1)

    for line in ran:
        assert any(re.fullmatch(pattern_of(call), line) for call in calls), f"unforeseen: {line}"
    tally = Counter(read=1)
    places = []
    for call in calls:
        pattern = pattern_of(call)
        found = [index for index, line in enumerate(ran) if re.fullmatch(pattern, line)]
        assert found or call.status is Status.POSSIBLE, f"sure, and did not run: {pattern}"
        tally[f"{call.status.value} calls"] += 1
        is_exact = not placeholders(" ".join(call.command.arguments))
        if len(found) == 1 and is_exact and call.status is Status.SURE:
            places.append((found[0], call))
    for (first, one), (second, other) in permutations(places, 2):
        if first != second and between(one.position, other.position) is Order.BEFORE:
            assert first < second, f"{ran[first]} did not run before {ran[second]}"
            tally["ordered pairs"] += 1
    return tally


def test_what_runs_is_between_the_sure_and_the_possible_calls(tmp_path):
    tally = sum((compare(seed, tmp_path) for seed in range(6)), Counter())
    assert tally["read"] >= 4
    assert tally["sure calls"] >= 8
    assert tally["ordered pairs"] >= 8


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    total = Counter()
    with tempfile.TemporaryDirectory() as temporary:
        for seed in range(first, first + count):
            try:
                total += compare(seed, Path(temporary))
            except AssertionError as error:
                total["wrong"] += 1
                print(f"seed {seed}: {error}", flush=True)
    print(dict(total))
    sys.exit(bool(total["wrong"]))
