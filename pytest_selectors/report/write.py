"""Writes a report in the format that its file's suffix names."""

from __future__ import annotations

from pathlib import Path

from pytest_selectors.errors import SelectorsError, shown
from pytest_selectors.report import html, json, markdown
from pytest_selectors.report.record import RunRecord

_RENDERERS = {".json": json.render, ".md": markdown.render, ".html": html.render}
FORMATS = tuple(_RENDERERS)


def write_report(path: Path, record: RunRecord) -> None:
    render = _RENDERERS.get(path.suffix.lower())
    if render is None:
        raise SelectorsError(f"cannot write {shown(path)}: use one of {', '.join(FORMATS)}")
    content = render(record)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines([content] if isinstance(content, str) else content)
    except OSError as error:
        raise SelectorsError(f"cannot write {shown(path)}: {error.strerror}") from error
