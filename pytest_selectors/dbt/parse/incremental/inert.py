"""Tells the text that a parse cannot see: SQL outside Jinja, and the prose in docs blocks."""

from __future__ import annotations

import re

import jinja2

from pytest_selectors.dbt.environment.render import has_jinja
from pytest_selectors.dbt.parse.influence.macros import JINJA

# The text inside these becomes a value, which can then go anywhere.
_CAPTURING = ("set", "call", "macro", "filter", "block")
_CAPTURE_ENDS = tuple(f"end{tag}" for tag in _CAPTURING)
_TEXT = ("data", "comment")
_IGNORED = ("whitespace", "comment_begin", "comment_end")
_DOCS_START = r"\{%-?\s*docs\s+([A-Za-z_]\w*)\s*-?%\}"
_DOCS_BLOCK = re.compile(rf"{_DOCS_START}(.*?)\{{%-?\s*enddocs\s*-?%\}}", re.DOTALL | re.ASCII)
_ANY_DOCS_START = re.compile(r"\{%[-+]?\s*docs\s+(\w+)")

_Token = tuple[str, str]


def differ_only_in_sql(old: str, new: str, has_blocks: bool) -> bool:
    """`has_blocks` is for snapshots, where each block may be empty by itself."""
    if bool(old.strip()) != bool(new.strip()):  # dbt skips an empty model
        return False
    try:
        return _skeleton(old, has_blocks) == _skeleton(new, has_blocks)
    except jinja2.TemplateSyntaxError:
        return False


def docs_names(text: str) -> list[str]:
    """Those of every docs block that a file may hold."""
    return _ANY_DOCS_START.findall(text)


def has_only_prose(text: str) -> bool:
    """Whether a Markdown file has no Jinja, but for well-formed docs blocks."""
    return not has_jinja(_DOCS_BLOCK.sub(r" \2 ", text))


def _skeleton(text: str, has_blocks: bool) -> list[_Token]:
    tokens = [(kind, value) for _, kind, value in JINJA.lex(text) if kind not in _IGNORED]
    captured = _captured_span(tokens)
    skeleton = []
    for index, (kind, value) in enumerate(tokens):
        if kind not in _TEXT or index in captured:
            # A tag's delimiter holds the white space that it strips.
            skeleton.append((kind, value if kind in _TEXT else value.strip()))
        elif has_blocks and (kind == "comment" or value.strip()):
            skeleton.append((kind, ""))
    # A comment that is never closed ends the tokens, and gives no error.
    skeleton.append(("open comments", str(text.count("{#") - text.count("#}"))))
    skeleton.append(("ends in a tag", str(text.rstrip().endswith(("{#", "{{", "{%")))))
    return skeleton


def _captured_span(tokens: list[_Token]) -> range:
    """From the first tag that may capture text to the last that ends a capture."""
    starts, ends = [], []
    for index in range(1, len(tokens)):
        if tokens[index - 1][0] == "block_begin":
            if tokens[index][1] in _CAPTURING:
                starts.append(index)
            elif tokens[index][1] in _CAPTURE_ENDS:
                ends.append(index)
    return range(starts[0], ends[-1]) if starts and ends else range(0)
