"""Workflows and actions of other repositories, which are taken to run the commands they get."""

from __future__ import annotations

import re

from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.github_template import WorkflowTemplate
from pytest_selectors.jobs.formats.scalars import fields, start
from pytest_selectors.jobs.formats.yaml_format import JobText
from pytest_selectors.jobs.signs import mentions_call, names_tool
from pytest_selectors.jobs.signs.passages import is_prose
from pytest_selectors.support.yamlfile import Yaml

_FOLDER_INPUT = re.compile(r"(?i).*(project|working).?(dir|directory|folder|path)")
_SELECTING_INPUT = re.compile(
    r"(?i).*(target|select\w*|exclude|vars|args|flags|models|tags?|profiles?(.?\w+)?|env\w*)"
)


def read_remote(
    job_text: JobText, caller: Yaml, noun: str, template: WorkflowTemplate, state: JobContext
) -> None:
    """Reads a job or step whose `uses` is out of sight. `noun` says what kind of thing that is."""
    uses = caller.fields()["uses"]
    what = f"the {noun} {uses.text}"
    commands: list[Yaml] = []
    is_whole = True
    for name, value in fields(caller.get("with")).items():
        given = template.render(value) if value.is_scalar else ""
        is_command = mentions_call(given) or given.startswith(("dbt ", "dataform "))
        if is_command and not is_prose(name, value):
            commands.append(value)
        elif _FOLDER_INPUT.fullmatch(name):
            state = state.cd(str(template.root)).cd(given)
        elif _SELECTING_INPUT.fullmatch(name) and given:
            is_whole = False
    if not commands:
        if names_tool(uses.text):  # so that one finding stands for it
            job_text.understand(caller.get("with"))
        job_text.out_of_sight(uses, what, state)
    for command in commands:
        if is_whole:
            job_text.hand_to_shell(command)
            job_text.process(state, template.script(command), start(command))
        else:
            job_text.refuse(command, f"{what} may add its other inputs to this command", state)
