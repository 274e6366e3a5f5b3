"""The tree that the parser makes of shell text."""

from __future__ import annotations

import re
from functools import cached_property

from msgspec import Struct


class Piece(Struct, frozen=True):
    """A piece of a word. Kinds: text, escapes, variable, output, stream, array, sum, other."""

    kind: str
    text: str  # for all but text, as written
    quoted: bool = False
    name: str = ""  # a variable's. For `$'…'`, the text that it gives
    operator: str = ""  # as in ${name:-word}
    words: tuple[Word, ...] = ()  # an array's items, or what stands after the operator
    body: Statement | None = None  # of `$(…)` and `<(…)`


Word = tuple[Piece, ...]


class Redirect(Struct):
    """An operator such as `2>` or `<<`, with its file or its text."""

    operator: str
    target: Word


class Statement(Struct, dict=True, eq=False):
    """A command, simple or compound. The interpreter has a method for each kind."""

    kind: str
    children: list[Statement] = []
    words: list[Word] = []
    text: str = ""  # as written
    line: int = 0  # counted from the script's first
    redirects: list[Redirect] = []

    @cached_property
    def names(self) -> set[str]:
        """Every word in it that could be a function's name."""
        return set(re.findall(r"[\w:.-]+", self.text))

    @cached_property
    def reads(self) -> set[str]:
        """The variables that its own words may read."""
        words = [*self.words, *(redirect.target for redirect in self.redirects)]
        if self.kind == "function" or not words:
            return set()
        names = {"IFS", "@"} if self.words and literal(self.words[0]) == "shift" else {"IFS"}
        while words:
            for piece in words.pop():
                words += piece.words
                if piece.kind == "text":
                    names.update(re.findall(r"^(\w+)\+=", piece.text))
                elif piece.kind == "variable":
                    name = piece.name.partition("[")[0]
                    names.add("@" if name.isdigit() or name in "*#" else name)
        return names


def literal(word: Word) -> str:
    """A word that is not expanded, such as a name, without its quotes."""
    return "".join(piece.text for piece in word)
