"""The containers of a pod."""

from __future__ import annotations

from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.steps import StepWalker
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.shell.images import tool_of
from pytest_selectors.support.yamlfile import Yaml


def read_containers(
    record: JobRecord,
    spec: Yaml,
    template: Template,
    documents: list[Yaml],
    context: JobContext,
    runs_to_an_end: bool = True,
) -> None:
    """An image that is named for the tool, and is given no command, runs one of its own."""
    walker = StepWalker(record, template, documents)
    walker.walk(spec, "", context)
    if not runs_to_an_end:
        return
    for _, value in spec.walk():
        image = value.get("image")
        if image and tool_of(image.text) and not value.fields().keys() & {"command", "args"}:
            cause = f"the image's own command may call {tool_of(image.text)}"
            record.refuse(image, cause, walker.gate(spec, "", context).decided_by(value.at))
