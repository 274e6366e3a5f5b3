"""Markdown in which users' text stays text.

Backslashes do not stop GitHub from linking @mentions, #references or addresses. Code does, so all
of it goes into code spans and blocks.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from pytest_selectors.report.lineage import Picture
from pytest_selectors.report.text import SIGNS, clip, one_line, printable

MAX_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters
MAX_LINES = 120
MAX_WIDTH = 300

_STYLES = {
    "kept": "fill:#f6f8fa,stroke:#8c959f",
    "unexpected": "fill:#ffebe9,stroke:#cf222e",
    "missing": "fill:#ddf4ff,stroke:#0969da,stroke-dasharray:4 3",
    "unbuilt": "fill:#fff8c5,stroke:#9a6700",
}


def code(text: str, width: int = MAX_WIDTH) -> str:
    text = clip(one_line(text), width)
    ticks = _ticks(text, 1)
    pad = " " if "`" in text else ""
    return text and f"{ticks}{pad}{text}{pad}{ticks}"


def row(*cells: str) -> str:
    """A table's row. A bar ends a cell even within a code span."""
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def diff_block(lines: Sequence[str], bounded: bool = True) -> str:
    """Lines of terminal text, whose signs GitHub colours."""
    if bounded:
        cut = [f"... and {len(lines) - MAX_LINES:,} more lines"] if len(lines) > MAX_LINES else []
        lines = [clip(line, MAX_WIDTH) for line in lines[:MAX_LINES]] + cut
    text = "\n".join(lines)
    ticks = _ticks(text, 3)
    return text and f"{ticks}diff\n{text}\n{ticks}"


def mermaid(picture: Picture) -> str:
    lines = ["flowchart LR"]
    for i, box in enumerate(picture.boxes):
        label = box.name if box.role == "kept" else f"{SIGNS[box.role]} {box.name}"
        lines.append(f'n{i}["{_entities(clip(printable(label), 60)) or " "}"]:::{box.role}')
    lines += [f"n{parent} --> n{child}" for parent, child in picture.edges]
    for role in dict.fromkeys(box.role for box in picture.boxes):
        lines.append(f"classDef {role} {_STYLES[role]},color:#1f2328")
    return "```mermaid\n" + "\n  ".join(lines) + "\n```"


def joined(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def fitting(blocks: Iterable[str], room: int) -> list[str]:
    """The first blocks, whole, that fit into so many bytes."""
    kept = []
    for block in blocks:
        room -= len(block.encode()) + 2
        if room < 0:
            break
        kept.append(block)
    return kept


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _entities(label: str) -> str:
    # Mermaid reads Markdown, HTML and directives within labels. An underscore in a word is safe.
    return re.sub(r"[^\w.]|(?<![^\W_])_|_(?![^\W_])", lambda c: f"#{ord(c[0])};", label)
