"""What a container's image implies: its entry point, and where the repository's scripts are."""

from __future__ import annotations

import re
from pathlib import Path

from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.signs import SELECTING


def lacks_program(words: list[str]) -> bool:
    """Whether these are only the arguments for an entry point."""
    if words[:1] == ["source"]:
        return words[1:2] == ["freshness"]
    return not words or words[0] in SELECTING["dbt"] or words[0].startswith("-")


def tool_of(image: str) -> str | None:
    """The tool that an image is named for, which is then its entry point."""
    tool = re.search("dbt|dataform", image.lower())
    return tool[0] if tool else None


def find_deployed_scripts(reading: Reading, text: str) -> None:
    """Takes `/app/bin/run.sh` for the repository's `bin/run.sh`, of which it is a copy."""
    folders = [Path()] if reading.file is None else [Path(), reading.file.parent]
    for written in re.findall(r"(?<![\w.$})/:-])/[\w./-]+\.(?:sh|bash|py)\b", text):
        parts = Path(written).parts
        endings = [Path(*parts[start:]) for start in range(1, len(parts))]
        for candidate in (folder / ending for ending in endings for folder in folders):
            file = reading.find(candidate)
            if file:
                reading.aliases[Path(written)] = file
                break
