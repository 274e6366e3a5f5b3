"""What a copy of the repository at another commit has in common with the working tree."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec


class PastCheckout:
    """`changed` names the files that differ between the two, by their paths from the root."""

    def __init__(self, copy: Path, original: Path, changed: Iterable[str]) -> None:
        self.copy = copy
        self.original = original
        self._changed: set[Path] = set()
        self._on_one_side: dict[Path, list[str]] = {}
        self._changes_a_link = False
        for name in changed:
            self._changes_a_link |= (copy / name).is_symlink() or (original / name).is_symlink()
            self._changed.add(original / name)
            for part in (Path(name), *Path(name).parents):
                if os.path.lexists(copy / part) != os.path.lexists(original / part):
                    self._changed.add(original / part)
                    self._on_one_side.setdefault(original / part.parent, []).append(part.name)

    def differs(self, path: str) -> bool:
        """Whether checking that commit out in the working tree would change what is at `path`."""
        if self._changes_a_link:  # which any path may pass through
            return True
        real = Path(os.path.realpath(path))
        return not self._changed.isdisjoint([real, *real.parents])

    def other_entries(self, folder: str) -> list[str]:
        """The names that checking it out would add to a folder, or take from it."""
        return self._on_one_side.get(Path(os.path.realpath(folder)), [])

    def moved(self, json: bytes) -> bytes:
        """JSON in which each path into the working tree leads into the copy."""
        old, new = (msgspec.json.encode(str(root))[1:-1] for root in (self.original, self.copy))
        return re.sub(rb"(?<![\w./-])%s(?![\w.-])" % re.escape(old), lambda _: new, json)
