"""Finds the jobs of a repository."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk, formats
from pytest_selectors.jobs.calls import Call, Declared, FoundJob
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.formats.other_file import OtherFile
from pytest_selectors.jobs.read import read_declared
from pytest_selectors.jobs.signs.candidates import find_candidates
from pytest_selectors.jobs.signs.named_files import unchanging_files


@disk.unchanging()
@unchanging_files()
def find_jobs(
    root: Path, values: Mapping[str, str] = {}, env: Mapping[str, str] = {}
) -> list[FoundJob]:
    """Every job under `root` that shows a sign of dbt or Dataform, read or not."""
    jobs: list[FoundJob] = []
    fragments: list[FoundJob] = []
    for file in find_candidates(root.absolute(), formats.FORMATS):
        source, found = _read_file(file, values, env)
        for job in found:
            if any(call.has_sign for call in job.calls):
                is_fragment = source.is_fragment(job.name) and job.schedule is None
                (fragments if is_fragment else jobs).append(job)
    listed: set[Location] = set()
    for job in jobs:
        for call in job.calls:
            listed.update([call.at, *call.via])
    for fragment in sorted(fragments, key=_depth, reverse=True):  # a helper after its callers
        if not listed.issuperset(_places(fragment.calls)):
            jobs.append(fragment)
            for call in fragment.calls:
                listed.update([call.at, *call.via] if call.has_sign else [])
    return sorted(jobs, key=lambda job: (job.file, job.line))


def _read_file(
    file: Path, values: Mapping[str, str], env: Mapping[str, str]
) -> tuple[Format, list[FoundJob]]:
    """A file that its format refuses is searched as plain text, so that its calls are not lost."""
    try:
        source = formats.open_file(file)
        declared = source.jobs()
    except SelectorsError as error:
        problem = error.message.splitlines()[0].removesuffix(".")
        source = OtherFile(file, f"the file cannot be read ({problem})")
        try:
            declared = source.jobs()
        except SelectorsError:  # too large for a file that people write
            return source, []
    found = [read_declared(source, job, values, env) for job in declared]
    if source.may_skip_lines and all(job.name is not None for job in declared):
        found += _strays(source, found, values, env)
    return source, found


def _strays(
    source: Format, jobs: list[FoundJob], values: Mapping[str, str], env: Mapping[str, str]
) -> list[FoundJob]:
    """The calls that belong to none of a file's jobs, as on a malformed line."""
    places = {call.at for job in jobs for call in job.calls}
    whole = read_declared(source, Declared(None), values, env)
    calls = [call for call in whole.calls if call.command is None and call.at not in places]
    return [replace(whole, calls=calls)] if calls else []


def _depth(job: FoundJob) -> int:
    return max(len(call.via) for call in job.calls)


def _places(calls: list[Call]) -> list[Location]:
    return [call.at for call in calls if call.has_sign]
