"""The command that a container runs, from its image, entry point and arguments."""

from __future__ import annotations

import re

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.shell import SHELLS
from pytest_selectors.jobs.shell.images import find_deployed_scripts, lacks_program, tool_of
from pytest_selectors.jobs.shell.wrappers import program
from pytest_selectors.jobs.signs import mentions_call
from pytest_selectors.model.placeholder import PLACEHOLDER_PATTERN

_WORD = re.compile(rf"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|{PLACEHOLDER_PATTERN}|[^\s"'])+""")
_QUOTED = re.compile(r""""((?:[^"\\]|\\.)*)"|'([^']*)'""", re.DOTALL)


def run(
    record: JobRecord, image: JobYaml, words: list[str], parts: list[JobYaml], context: JobContext
) -> None:
    """Reads a container's command. `parts` are the values in which `words` are written."""
    tool = tool_of(image.text)
    if not lacks_program(words):
        find_deployed_scripts(record.reading, " ".join(words))
    elif tool and words:
        words = [tool, *words]
    else:
        if tool:
            record.refuse(image, f"the image's own command may call {tool}", context)
        return
    if starts_script(words[:-1]) and program(words[0]) in SHELLS and parts[-1].style in ("|", ">"):
        record.understand(*parts[:-1])
        record.process(parts[-1], words[-1], context, " ".join(words[:-1]))
        return
    showing_call = [part for part in parts if mentions_call(part.text)]
    at = (showing_call or parts)[0].at
    ran = scripts.run_words(context, words, at)
    record.add(ran)
    if ran.calls or at.line in record.reading.accounted[at.file]:
        record.understand(*parts)


def starts_script(words: list[str]) -> bool:
    """Whether the word after these is a script for a shell."""
    is_shell = any(program(word) in SHELLS for word in words)
    return is_shell and bool(re.fullmatch("-[a-z]*c[a-z]*", words[-1]))


def split(line: str) -> list[str]:
    """The words of a line that has quotes, and that no shell expands."""
    return [_QUOTED.sub(_unquoted, word) for word in _WORD.findall(line)]


def _unquoted(match: re.Match[str]) -> str:
    return match[2] or (match[1] or "").replace('\\"', '"')
