"""Finds the jobs of a repository. The readers are slow to import, and a warm run needs none."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs import cache, disk, own_keys
from pytest_selectors.jobs.calls import FoundJob, SpecInputs
from pytest_selectors.jobs.own_files import Candidates, Evidence, texts_under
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
    files = cache.remembered(about, Candidates, partial(_candidates, texts))
    given = SpecInputs(dict(values), dict(env), schedules_on)
    jobs = _jobs_in(root, files, given)
    shared = own_keys.shared_by(jobs)
    if not shared.isdisjoint(values):  # a bare key cannot say which of the jobs it is meant for
        plain = {key: value for key, value in values.items() if key not in shared}
        jobs = _jobs_in(root, files, replace(given, values=plain))
    return own_keys.spelled_out(jobs, shared)


def _jobs_in(root: Path, candidates: Candidates, given: SpecInputs) -> list[FoundJob]:
    jobs: list[FoundJob] = []
    files = list(candidates.first)
    with ExitStack() as stack:
        is_locked = False
        for file in files:  # which grows
            about = "file", file, given
            own = cache.recall(about, list[FoundJob])
            if own is None:
                if not is_locked:  # so that the workers of one run do not all read it
                    stack.enter_context(filling(f"the jobs of {root}"))
                    is_locked = True
                own = cache.remembered(
                    about, list[FoundJob], partial(_read_file, Path(file), given)
                )
            with_sign = [job for job in own if any(call.has_sign for call in job.calls)]
            jobs += with_sign
            found = Evidence.CALL if own else Evidence.NONE
            if with_sign:
                found = Evidence.SIGN
            for caller, needed in candidates.callers.get(file, {}).items():
                if found >= needed and caller not in files:
                    files.append(caller)
    jobs.sort(key=_place)
    return sorted(_without_used_fragments(jobs), key=_place)


def _candidates(texts: Mapping[str, bytes]) -> Candidates:
    from pytest_selectors.jobs.formats import FORMATS
    from pytest_selectors.jobs.signs.candidates import find_candidates

    return find_candidates(texts, FORMATS)


def _read_file(file: Path, given: SpecInputs) -> list[FoundJob]:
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
