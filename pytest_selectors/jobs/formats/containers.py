"""The command that a container runs, from its image, entry point and arguments."""

from __future__ import annotations

import re

from pytest_selectors.jobs import scripts, shell
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.scalars import is_block, start
from pytest_selectors.jobs.formats.yaml_format import JobText
from pytest_selectors.jobs.shell.images import find_deployed_scripts, lacks_program, tool_of
from pytest_selectors.jobs.shell.wrappers import program
from pytest_selectors.jobs.signs import mentions_call
from pytest_selectors.support.yamlfile import Yaml


def run(
    job_text: JobText, image: Yaml, words: list[str], parts: list[Yaml], state: JobContext
) -> None:
    """Reads a container's command. `parts` are the values in which `words` are written."""
    reading = job_text.reading
    tool = tool_of(image.text)
    if not lacks_program(words):
        find_deployed_scripts(reading, " ".join(words))
    elif tool and words:
        words = [tool, *words]
    else:
        if tool:
            job_text.refuse(image, f"the image's own command may call {tool}", state)
        return
    if starts_script(words[:-1]) and program(words[0]) in shell.SHELLS and is_block(parts[-1]):
        job_text.understand(*parts[:-1])
        job_text.hand_to_shell(parts[-1])
        job_text.process(state, words[-1], start(parts[-1]), " ".join(words[:-1]))
        return
    count = len(job_text.calls)
    at = next((part.at for part in parts if mentions_call(part.text)), parts[0].at)
    job_text.calls += scripts.run_words(state, words, at).calls
    if len(job_text.calls) > count or at.line in reading.accounted[at.file]:
        job_text.understand(*parts)


def starts_script(words: list[str]) -> bool:
    """Whether the word after these is a script for a shell."""
    is_shell = any(program(word) in shell.SHELLS for word in words)
    return is_shell and bool(re.fullmatch("-[a-z]*c[a-z]*", words[-1]))
