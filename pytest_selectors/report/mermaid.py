"""A failure's nodes and their readers as a Mermaid block, which GitHub and GitLab draw."""

from __future__ import annotations

import re

from pytest_selectors.model.findings import Outcome
from pytest_selectors.report.lineage import picture
from pytest_selectors.report.markup import joined
from pytest_selectors.report.record import RunRecord
from pytest_selectors.report.text import clip, printable

MAX_BOXES = 12
_STYLES = {
    "kept": ("fill:#f6f8fa,stroke:#8c959f", "Grey is selected, and reads one of the others."),
    "unexpected": ("fill:#ffebe9,stroke:#cf222e", "Red is selected, but was not expected."),
    "missing": ("fill:#ddf4ff,stroke:#0969da,stroke-dasharray:4 3", "Blue is not selected."),
    "unbuilt": ("fill:#fff8c5,stroke:#9a6700", "Yellow is read, but not built."),
}
# Mermaid reads Markdown, HTML and directives within labels. An underscore in a word is safe.
_SPECIAL = re.compile(r"[^\w.]|(?<![^\W_])_|_(?![^\W_])")


def mermaid(run: RunRecord, outcome: Outcome) -> str:
    """Nothing where it would show no more than the list of nodes does."""
    drawn = picture(run, outcome, MAX_BOXES, only_readers=True)
    roles = dict.fromkeys(box.role for box in drawn.boxes)
    if len(roles) < 2:
        return ""
    lines = ["flowchart LR"]
    for index, box in enumerate(drawn.boxes):
        label = _SPECIAL.sub(_entity, clip(printable(box.name), 60)) or " "
        lines.append(f'n{index}["{label}"]:::{box.role}')
    lines += [f"n{parent} --> n{child}" for parent, child in drawn.edges]
    lines += [f"classDef {role} {_STYLES[role][0]},color:#1f2328" for role in roles]
    legend = " ".join([*(_STYLES[role][1] for role in roles), drawn.caption]).strip()
    block = "```mermaid\n" + "\n  ".join(lines) + "\n```"
    return joined("<details><summary>Lineage</summary>", block, legend, "</details>")


def _entity(character: re.Match[str]) -> str:
    return f"#{ord(character[0])};"
