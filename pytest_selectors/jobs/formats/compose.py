"""The other Compose files that may be laid over a service, as an override file or a further -f."""

from __future__ import annotations

from pathlib import Path

from pytest_selectors.jobs.formats.common.values import fields, flattened
from pytest_selectors.jobs.formats.common.yaml_format import documents_in_repository, root_of
from pytest_selectors.support.yamlfile import Yaml

_DECIDING_KEYS = ("command", "entrypoint", "environment", "env_file", "working_dir", "extends")


def overrides(service: Yaml, name: str) -> list[Yaml]:
    """The settings in other files that would change what a service runs."""
    found = []
    for document in documents_in_repository(root_of(Path(service.file)), "services:"):
        other = fields(document.get("services")).get(name)
        if other is None or other.file == service.file:
            continue
        is_beside = Path(other.file).parent == Path(service.file).parent
        if not is_beside and _stands_alone(other) and _stands_alone(service):
            continue
        for key in _DECIDING_KEYS:
            setting = other.get(key)
            if setting and flattened(setting) != flattened(service.get(key)):
                found.append(setting)
    return found


def _stands_alone(service: Yaml) -> bool:
    return "image" in service.fields() or "build" in service.fields()
