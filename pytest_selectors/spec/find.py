"""Finds spec files without pytest."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from pytest_selectors.names import SPEC_SUFFIXES, is_generated


def find_specs(root: Path) -> Iterator[Path]:
    for folder, below, files in os.walk(root):
        below[:] = sorted(
            name
            for name in below
            if name[0] != "."
            and name not in ("node_modules", "site-packages", "__pycache__")
            and not is_generated(folder, name)
        )
        if "pyvenv.cfg" in files:
            below.clear()
        yield from (Path(folder, name) for name in sorted(files) if name.endswith(SPEC_SUFFIXES))
