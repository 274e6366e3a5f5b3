"""Markdown in which users' text stays text.

Backslashes do not stop GitHub from linking @mentions, #references or addresses. Code does, so all
of it goes into code spans and blocks.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence

from pytest_selectors.report.text import clip, one_line

MAX_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters
MAX_LINES = 120
MAX_WIDTH = 300
MAX_LINE = 1000
BLOCK_WIDTH = 120  # a block does not wrap, and a reason often ends with its cause
# A code span, a word that no Markdown reads anything into, or any other. Each may have punctuation.
_WORD = re.compile(
    r"""(\(?)(?:`([^`]+)`|([A-Za-z]+(?:'s)?|\d+(?:[,:]\d+)*|->)|(\S+?))([),.;:?]*)(?=\s|$)"""
)


def prose(text: str) -> str:
    """Sentences, in which all but plain words and numbers are set as code."""
    words = _WORD.findall(clip(one_line(text), MAX_LINE))
    return " ".join(f"{a}{plain or code(span or other)}{z}" for a, span, plain, other, z in words)


def code(text: str, width: int = MAX_WIDTH) -> str:
    """A code span on one line, or nothing for empty text."""
    text = clip(one_line(text), width)
    if not text:
        return ""
    ticks = _ticks(text, 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def row(*cells: str) -> str:
    """A table's row. A bar ends a cell even within a code span."""
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def diff_block(lines: Sequence[str], bounded: bool = True, language: str = "diff") -> str:
    """Lines of terminal text, whose signs GitHub colours."""
    shown = list(lines)
    if bounded:
        shown = [clip(line, MAX_LINE) for line in lines[:MAX_LINES]]
    if len(shown) < len(lines):
        shown.append(f"... and {len(lines) - len(shown):,} more lines")
    shown = [piece for line in shown for piece in _wrapped(line)]
    text = "\n".join(shown)
    if not text:
        return ""
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _wrapped(line: str) -> list[str]:
    if len(line) <= BLOCK_WIDTH:
        return [line]
    return textwrap.wrap(
        line, BLOCK_WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )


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
    """More backticks than the text has in a row, so that it cannot close them."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(least, longest + 1)
