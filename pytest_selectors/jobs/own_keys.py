"""Keys of `with` that are written JOB:KEY, and so answer for one job only."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.calls import Call, FoundJob
from pytest_selectors.model.placeholder import placeholder, placeholders


def for_job(values: Mapping[str, str], file: Path, name: str | None) -> dict[str, str]:
    """The values, with those that name this job under their bare keys."""
    own = dict(values)
    for prefix in _prefixes(file, name):
        for key, value in values.items():
            if key.startswith(prefix):
                own[key.removeprefix(prefix)] = value
    return own


def used(
    asked: Collection[str], values: Mapping[str, str], file: Path, name: str | None
) -> frozenset[str]:
    """The keys that a job asked for, in each way that `values` writes them."""
    written = {prefix + key for prefix in _prefixes(file, name) for key in asked}
    return frozenset(asked) | (written & values.keys())


def shared_by(jobs: list[FoundJob]) -> frozenset[str]:
    """The keys that mean one thing in one job and another in another."""
    counts: Counter[str] = Counter()
    reached = {call.at for job in jobs if not job.is_script for call in job.calls}
    for job in jobs:
        if not job.is_script or reached.isdisjoint(call.at for call in job.calls):
            counts.update(job.own_keys)
    return frozenset(key for key, count in counts.items() if count > 1)


def spelled_out(jobs: list[FoundJob], shared: frozenset[str]) -> list[FoundJob]:
    """The jobs, each asking for the `shared` keys as its own."""
    names = Counter(job.name for job in jobs)
    spelled = []
    for job in jobs:
        if job.own_keys & shared:
            prefixes = _prefixes(job.file, job.name)
            prefix = prefixes[1] if job.name and names[job.name] == 1 else prefixes[-1]
            keys = {key: prefix + key for key in job.own_keys & shared}
            behind = dict(job.behind)
            for key in job.behind.keys() & keys:
                for spelling in prefixes:
                    behind[spelling + key] = job.behind[key]
            calls = [_respelled(call, keys) for call in job.calls]
            job = replace(job, calls=calls, used=job.used - keys.keys(), behind=behind)
        spelled.append(job)
    return spelled


def _prefixes(file: Path, name: str | None) -> list[str]:
    """From the widest to the narrowest."""
    path = file.relative_to(disk.repository_of(file.parent) or file.parent).as_posix()
    return [f"{path}:", f"{name}:", f"{path}:{name}:"] if name else [f"{path}:"]


def _respelled(call: Call, keys: Mapping[str, str]) -> Call:
    def respell(text: str) -> str:
        for key in keys.keys() & placeholders(text):
            text = text.replace(placeholder(key), placeholder(keys[key]))
        return text

    command = call.command
    if command:
        command = replace(
            command,
            arguments=tuple(map(respell, command.arguments)),
            env={name: respell(value) for name, value in command.env.items()},
            folder=command.folder and Path(respell(str(command.folder))),
        )
    return replace(call, command=command, needs=tuple(keys.get(key, key) for key in call.needs))
