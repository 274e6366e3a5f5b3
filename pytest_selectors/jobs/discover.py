"""Finds the jobs of a repository. The readers are slow to import, and a warm run needs none."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs import cache, disk, own_keys
from pytest_selectors.jobs.calls import FoundJob, Given
from pytest_selectors.jobs.own_files import texts_under
from pytest_selectors.support.cache import digest, filling


@disk.unchanging()
def find_jobs(
    root: Path,
    values: Mapping[str, str] = {},
    env: Mapping[str, str] = {},
    schedules_on: bool = False,
) -> list[FoundJob]:
    """Every job under `root` that shows a sign of dbt or Dataform, read or not."""
    root = root.absolute()
    texts = texts_under(root)
    about = "candidates", digest(texts)
    files = cache.remembered(about, list[Path], partial(_candidates, texts))
    given = Given(dict(values), dict(env), schedules_on)
    jobs = _jobs_in(root, files, given)
    shared = own_keys.shared_by(jobs)
    if not shared.isdisjoint(values):  # a bare key cannot say which of the jobs it is meant for
        plain = {key: value for key, value in values.items() if key not in shared}
        jobs = _jobs_in(root, files, replace(given, values=plain))
    return own_keys.spelled_out(jobs, shared)


def _jobs_in(root: Path, files: list[Path], given: Given) -> list[FoundJob]:
    jobs: list[FoundJob] = []
    changed = []
    for file in files:
        known = cache.recall(("file", file, given), list[FoundJob])
        if known is None:
            changed.append(file)
        jobs += known or []
    if changed:
        with filling(f"the jobs of {root}"):
            for file in changed:
                read = partial(_read_file, file, given)
                jobs += cache.remembered(("file", file, given), list[FoundJob], read)
    jobs.sort(key=_place)
    return sorted(_without_used_fragments(jobs), key=_place)


def _candidates(texts: Mapping[str, bytes]) -> list[Path]:
    from pytest_selectors.jobs.formats import FORMATS
    from pytest_selectors.jobs.signs.candidates import find_candidates

    return find_candidates(texts, FORMATS)


def _read_file(file: Path, given: Given) -> list[FoundJob]:
    from pytest_selectors.jobs.readers import read_file

    return read_file(file, given)


def _without_used_fragments(found: list[FoundJob]) -> list[FoundJob]:
    """A template or a helper is listed only if it has a call that no job reaches."""
    jobs = [job for job in found if not job.is_fragment]
    fragments = [job for job in found if job.is_fragment]
    listed: set[Location] = set()
    for job in jobs:
        for call in job.calls:
            listed.update([call.at, *call.via])
    for fragment in sorted(fragments, key=_depth, reverse=True):  # a helper after its callers
        calls = [call for call in fragment.calls if call.has_sign]
        if not listed.issuperset(call.at for call in calls):
            jobs.append(fragment)
            for call in calls:
                listed.update([call.at, *call.via])
    return jobs


def _place(job: FoundJob) -> tuple[Path, int]:
    return job.file, job.line


def _depth(job: FoundJob) -> int:
    return max(len(call.via) for call in job.calls)
