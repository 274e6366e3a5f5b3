"""A repository of job files, read in this process."""

from itertools import combinations
from pathlib import Path
from textwrap import dedent

import pytest

from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.discover import find_jobs
from pytest_selectors.jobs.order import Order, between
from pytest_selectors.jobs.read import read_job
from pytest_selectors.model.placeholder import readable

SIGNS = dict(zip(Order, "<>|?/", strict=True))


class JobFiles:
    """Writes files, and gives their calls in short: `run -s a`, `possible: test`, `unread: 7`."""

    def __init__(self, root):
        self.root = root
        (root / ".git").mkdir()

    def write(self, name, text):
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(dedent(text).removeprefix("\n"))
        self.last = name

    def calls(self, name=None, values=None, file=None):
        return classify(read_job(self.root / (file or self.last), name, values or {}).calls)

    def read(self, name=None, values=None, file=None):
        return [_short(call) for call in self.calls(name, values, file)]

    def command(self, name=None, values=None, file=None):
        (call,) = self.calls(name, values, file)
        return call.command

    def inventory(self):
        found = {}
        for job in find_jobs(self.root):
            label = " ".join(filter(None, [self.relative(job.file), job.name]))
            if job.schedule:
                label += f" @ {job.schedule.text}" + ("" if job.schedule.is_on else " (off)")
            found[label] = [_short(call) for call in job.calls]
        return found

    def jobs(self):
        return {job.name: job for job in find_jobs(self.root)}

    def order(self):
        """How each call stands to each later one, by their last words: `a<b`, `a|b`, `a?b`."""
        calls = [call for job in find_jobs(self.root) for call in job.calls]
        calls.sort(key=lambda call: call.command.arguments[-1])
        found = []
        for one, other in combinations(calls, 2):
            sign = SIGNS[between(one.position, other.position)]
            found.append(f"{one.command.arguments[-1]}{sign}{other.command.arguments[-1]}")
        return " ".join(found)

    def relative(self, file):
        return Path(file).relative_to(self.root).as_posix()


def _short(call):
    what = readable(" ".join(call.command.arguments)) if call.command else str(call.at.line)
    return what if call.status.value == "sure" else f"{call.status.value}: {what}"


@pytest.fixture
def files(tmp_path):
    return JobFiles(tmp_path)
