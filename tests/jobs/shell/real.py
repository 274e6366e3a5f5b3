"""Runs a job with real bash and make over a `dbt` that records, and holds the reading to that."""

import os
import re
import shutil
import subprocess
from collections import Counter

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.conditions import one_always_holds
from pytest_selectors.jobs.read import read_job
from pytest_selectors.model.command import Status
from pytest_selectors.model.placeholder import PLACEHOLDER_PATTERN, placeholders, readable
from tests.jobs.shell.summary import write

PROGRAMS = {
    "dbt": """IFS=\037
printf '%s\036' "$PWD\037${DBT_TARGET-unset}\037${DBT_X-unset}\037$*" >> "$RECORD"
[ "$3" != bad ]""",
    "flaky": "case $FAILING in *$1*) exit 1;; esac",
    "mystery": "echo $MYSTERY",
}
SURROUNDINGS = [
    {"MODE": "x", "FAILING": "", "MYSTERY": "u v"},
    {"MODE": "", "FAILING": "13", "MYSTERY": ""},
    {"MODE": "y", "FAILING": "2", "MYSTERY": "A=u"},
]


class Misread(AssertionError):
    """A call ran that was not foreseen, or a job succeeded without calls of which one was sure."""


class Bench:
    """A folder with the recording programs, and a place for one repository at a time."""

    def __init__(self, folder):
        self.tools = folder.resolve() / "tools"
        self.outside = folder.resolve() / "deep"  # which holds all that a few `cd ..` can reach
        self.root = self.outside / "in/a/repo"
        write(self.tools, {name: f"#!/bin/sh\n{text}\n" for name, text in PROGRAMS.items()})

    def clone(self, files):
        shutil.rmtree(self.outside, ignore_errors=True)
        write(self.root, {**files, ".git/HEAD": ""})

    def read(self, files):
        self.clone(files)
        return read_job(self.root / "job.sh").calls

    def run(self, surroundings):
        """The calls that dbt got, each as its fields, and whether the job succeeded."""
        record = self.tools / "record"
        record.write_text("")
        path = f"{self.tools}{os.pathsep}{os.defpath}"
        env = {"PATH": path, "RECORD": str(record), **surroundings}
        done = subprocess.run(
            ["bash", str(self.root / "job.sh")],
            cwd=self.root,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,  # which also waits for what the job leaves in the background
            timeout=60,
        )
        calls = [call.split("\037") for call in record.read_text().split("\036")[:-1]]
        return calls, done.returncode == 0

    def compare(self, files):
        """Checks job.sh, and returns a tally of how it was read and what that was held to."""
        try:
            calls = classify(self.read(files))
        except SelectorsError:
            return Counter(refused=1)
        calls = [call for call in calls if call.status != Status.IDLE]
        if any(call.status == Status.UNREAD or call.needs for call in calls):
            return Counter(refused=1)
        possible = [fields(call.command) for call in calls]
        sure = [fields(call.command) for call in calls if call.status == Status.SURE]
        is_exact = sure == possible and not placeholders(" ".join(map("".join, possible)))
        tally = Counter(["exact" if is_exact else "bounded"])
        tally.update({"sure calls": len(sure), "possible calls": len(possible) - len(sure)})
        can_vary = re.search("MODE|flaky|mystery", "".join(files.values()))
        for number, surroundings in enumerate(SURROUNDINGS if can_vary else SURROUNDINGS[:1]):
            if number:
                self.clone(files)
            ran, succeeded = self.run(surroundings)
            unforeseen = [one for one in ran if not any(is_same(read, one) for read in possible)]
            missed, ways = [], []
            for call, read in zip(calls, possible, strict=True):
                if not any(is_same(read, one) for one in ran):
                    missed.append(read)
                    ways += call.ways
            if unforeseen or (succeeded and one_always_holds(ways)):
                own = "\n".join(files.get(name, "") for name in ("job.sh", "other.sh", "Makefile"))
                read = readable("; ".join(map(" ".join, possible)))
                raise Misread(f"{surroundings}\n{own}\n{unforeseen=}\n{missed=}\nread: {read}")
            tally.update({"runs": 1, "runs that succeeded": succeeded, "calls run": len(ran)})
        return tally


def fields(command):
    variables = [command.env.get(name, "unset") for name in ("DBT_TARGET", "DBT_X")]
    return [str(command.folder), *variables, *command.arguments]


def is_same(read, ran):
    """A placeholder stands for any text, and in the arguments for any number of words."""
    if not placeholders("".join(read)):
        return read == ran
    if not placeholders(read[0]) and read[0] != ran[0]:
        return False
    pairs = [*zip(read[1:3], ran[1:3], strict=True), ("".join(read[3:]), "".join(ran[3:]))]
    for text, real in pairs:
        parts = re.split(PLACEHOLDER_PATTERN, re.sub(r"\s", "", text))
        if not re.fullmatch(".*".join(map(re.escape, parts)), re.sub(r"\s", "", real)):
            return False
    return True
