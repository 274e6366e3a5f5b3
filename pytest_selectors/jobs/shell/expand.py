"""Shell words into strings: quoting, variables, splitting and patterns, as bash does them."""

from __future__ import annotations

import glob
import re
import zlib
from fnmatch import fnmatchcase
from typing import NamedTuple

from pytest_selectors.jobs.context import bounded
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.branches import join
from pytest_selectors.jobs.shell.runner import Ending, Jump, ShellRunner
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.tree import Piece, Word
from pytest_selectors.jobs.shell.values import (
    INHERITED,
    UNSEEN,
    AnyWords,
    Value,
    given_or_placeholder,
    is_known,
    is_lone_placeholder,
    key_for,
    settled,
    split_at,
)
from pytest_selectors.model.placeholder import placeholder, without_placeholders

MAX_ALTERNATIVES = 256
_BLANKS = " \t\n"
_PLAIN_WORD = re.compile(r"[\w./:=+,@-]+", re.ASCII)  # most are, and need no expanding
_BRACES = re.compile(r"\{[^{}]*(,|\.\.)[^{]*\}")
_PLAIN_BRACES = re.compile(r"([^{}]*)\{(?:([^{}]*,[^{}]*)|(0|[1-9]\d?)\.\.([1-9]\d?))\}([^{}]*)")
_WILDCARD = re.compile(r"[*?]|\[.+\]")
_NOT_FNMATCH = re.compile(r"\[\^|\[[:=.]|\\|[?*+@!]\(")  # bash reads these in its own way
# These have a value wherever the job runs, so a default says nothing of them.
_ALWAYS_SET = re.compile(
    r"[?_-]|PIPESTATUS|S?RANDOM|FUNCNAME|LINENO|SECONDS|EPOCH\w+|BASH(PID|_VERS\w+|_LINENO)?|PPID"
    r"|E?UID|HOSTNAME|OSTYPE|SHLVL|SHELL|PWD|HOME|PATH|MAKELEVEL"
)
_ASSIGNED_IN_SUM = re.compile(
    r"(\w+)(?:\[[^]]*\])?\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--)\s*(\w+)"
)


class Chunk(NamedTuple):
    """Text that a piece of a word has given."""

    text: str
    quoted: bool


_Chunks = list[Chunk | None]  # with None wherever a field ends


class Expander:
    """Expands the words of one command. Doing so can change `state`."""

    def __init__(self, runner: ShellRunner, state: ShellState) -> None:
        self.runner = runner
        self.reading = runner.reading
        self.state = state
        self.last_capture: Ending | None = None  # whose status an assignment takes
        self.is_fatal = False  # as `${X:?}` is for a variable that is known to be unset
        self.is_condition = False
        self.has_bare_pattern = False  # one that matches nothing in the repository

    def fields(self, *words: Word) -> list[str]:
        fields: list[str] = []
        for word in words:
            if len(word) == 1 and word[0].kind == "text" and _PLAIN_WORD.fullmatch(word[0].text):
                fields.append(word[0].text)
                continue
            for alternative in self._without_braces(word):
                field: list[Chunk] = []
                for chunk in [*self._chunks(alternative, splits=True), None]:
                    if chunk is not None:
                        field.append(chunk)
                    elif field:
                        fields += self._names(field)
                        field = []
        bounded(" ".join(fields), self.runner.at)
        return fields

    def text(self, word: Word) -> str:
        """A word where nothing is split, as in an assignment."""
        chunks = self._chunks(word, splits=False)
        return bounded("".join(chunk.text if chunk else " " for chunk in chunks), self.runner.at)

    def pattern(self, word: Word) -> str:
        """A word as a pattern, in which quoted characters stand for themselves."""
        return _as_pattern([chunk or Chunk(" ", True) for chunk in self._chunks(word, False)])

    def _unknown(self, expression: str) -> str:
        return given_or_placeholder(self.reading, key_for(expression))

    def _without_braces(self, word: Word) -> list[Word]:
        """The words that bash makes of `a{b,c}` or `{1..3}`. A plainer shell leaves them be."""
        bare = "".join(map(_bare, word))
        if not _BRACES.search(bare):
            return [word]
        for index, piece in enumerate(word):
            plain = _PLAIN_BRACES.fullmatch(_bare(piece))
            is_alone = bare.count("{") == 1 and is_known(piece.text)
            follows_name = index > 0 and word[index - 1].kind == "variable"
            if not (plain and is_alone and self.state.is_bash) or follows_name:
                continue
            before, listed, first, last, after = plain.groups()
            items = listed.split(",") if listed else map(str, range(int(first), int(last) + 1))
            pieces = [Piece("text", before + item + after) for item in items]
            if 0 < len(pieces) <= MAX_ALTERNATIVES:
                return [(*word[:index], one, *word[index + 1 :]) for one in pieces]
        return [(Piece("other", "${" + bare + "}", words=(word,)),)]

    def _names(self, field: list[Chunk]) -> list[str]:
        """A field, or the names of the files that it matches as a pattern."""
        text = "".join(chunk.text for chunk in field)
        for chunk in field:
            if isinstance(chunk.text, AnyWords) or not (chunk.quoted or is_known(chunk.text)):
                return [AnyWords(text)]
        bare = "".join("_" if chunk.quoted else chunk.text for chunk in field)
        if not _WILDCARD.search(bare) or self.state.option("noglob"):
            return [text]
        if not is_known(text):
            return [AnyWords(text)]
        pattern = _as_pattern(field)
        names = files.matches(pattern, self.state)
        is_plain = not _NOT_FNMATCH.search(pattern) and self.state.option("shopt") is False
        if names == [] and is_plain:
            self.has_bare_pattern = True
            return [text]
        if names and is_plain and self.state.option("noglob") is False:
            return names
        return [
            AnyWords(self._unknown(files.key_of(self.reading, text) if text[0] == "/" else text))
        ]

    def _chunks(self, word: Word, splits: bool, is_default: bool = False) -> _Chunks:
        chunks: _Chunks = []
        for piece in self._with_home(word):
            if piece.kind == "text" and not is_default:
                if piece.text or piece.quoted:
                    chunks.append(Chunk(piece.text, piece.quoted))
                continue
            value = self._value(piece)
            if isinstance(value, list):  # a default, which has quoting of its own
                if piece.quoted:
                    chunks.append(Chunk("", True))
                chunks += self._chunks(value[0], splits, is_default=True)
                continue
            for number, item in enumerate([value] if isinstance(value, str) else value):
                if number:
                    chunks.append(None)
                if piece.quoted or not splits:
                    chunks.append(Chunk(item, piece.quoted))
                else:
                    chunks += self._split(item, piece)
        return chunks

    def _with_home(self, word: Word) -> Word:
        """A leading `~` as the HOME that the job has set. With no such HOME it stays."""
        if not word or word[0].text[:1] != "~" or not re.match("~(/|$)", _bare(word[0])):
            return word
        home = self.state.get("HOME")
        if not isinstance(home, str):
            return word
        return Piece("text", home, True), Piece("text", word[0].text[1:]), *word[1:]

    def _split(self, text: str, piece: Piece) -> _Chunks:
        separators = self._separators()
        others = set(separators).difference(_BLANKS)
        if text and (not is_known(separators) or others.intersection(text)):
            return [Chunk(self._unknown(f"{piece.text} split by IFS"), False)]
        blanks = "".join(blank for blank in _BLANKS if blank in separators)
        return [Chunk(part, False) if part else None for part in split_at(text, blanks)]

    def _separators(self) -> str:
        separators = self.state.get("IFS")
        return separators if isinstance(separators, str) else _BLANKS

    def _value(self, piece: Piece) -> str | tuple[str, ...] | list[Word]:
        if piece.kind == "text":
            return piece.text
        if piece.kind == "escapes":
            return piece.name if self.state.is_bash else self._unknown(piece.text)
        if piece.kind == "variable":
            return self._variable(piece)
        if piece.body:
            return self._output(piece)
        inside = " ".join(self.text(word) for word in piece.words)
        if piece.kind == "sum" or inside.startswith((":", "[")):  # an offset or an index is a sum
            self.state = self.runner.forget(assigned_in_sum(inside, self.state), self.state)
        if assigned := re.match(r"\$\{(\w+)\[.*\]:?=", piece.text):
            self.state = self.runner.forget([assigned[1]], self.state)
        unknown = self._unknown(piece.text)
        return AnyWords(unknown) if "@" in piece.text else unknown

    def _output(self, piece: Piece) -> str:
        """What `$(…)` prints, or the name of a file that holds what `<(…)` does."""
        assert piece.body
        sequence = self.runner.trail.sequence
        with sequence.aside() as started:
            printed, ending = self.runner.capture(piece.body, self.state)
        self.state = join(*ending) or self.state
        if piece.kind == "stream":
            # It has the same name in each turn of a loop, or no turn would be like the last.
            name = f"/proc/self/fd/{self.runner.at.line}.{zlib.crc32(piece.text.encode())}"
            self.state = files.write(name, printed, self.state)
            return name
        sequence.rejoin(started)
        self.last_capture = ending
        return self._unknown(piece.text) if UNSEEN in printed else printed.rstrip("\n")

    def _variable(self, piece: Piece) -> str | tuple[str, ...] | list[Word]:
        value, operator = self._lookup(piece.name), piece.operator
        if operator.startswith(("#", "%")):
            return self._trimmed(piece, value)
        is_absent = self._is_absent(value, operator)
        if is_absent is None and operator.endswith(("-", "=", "+")):
            return self._undecided(piece, value)
        if operator.endswith("+"):
            if value is INHERITED:
                return self._undecided(piece, value)
            if is_absent:
                return () if piece.name.endswith(("@", "@]")) else ""
            return list(piece.words)
        # An empty default in a test only keeps `set -u` quiet, and says nothing of the value.
        is_idiom = self.is_condition and value is INHERITED and piece.words == ((),)
        if is_absent and operator.endswith("-") and not is_idiom:
            return list(piece.words)
        if is_absent and operator.endswith("="):
            value = settled(self.reading, piece.name, self.text(piece.words[0]))
            self.state = self.runner.assign(self.state, piece.name, value)
        elif is_absent and value is not INHERITED and operator.endswith("?"):
            self.is_fatal = True
        elif value is None and self.state.option("nounset") is not False:
            self._may_be_fatal()
        return self._as_text(piece, value)

    def _may_be_fatal(self) -> None:
        self.runner.jumps.append(Jump("exit", self.runner.error(self.state)))

    def _as_text(self, piece: Piece, value: Value) -> str | tuple[str, ...]:
        is_list = piece.name.endswith(("@", "@]"))
        if value is None:
            return () if is_list else ""
        if value is INHERITED:
            value = given_or_placeholder(self.reading, piece.name.partition("[")[0])
        if isinstance(value, str):
            return AnyWords(value) if is_list and not is_known(value) else value
        if is_list or not piece.quoted:
            return value
        separators = self._separators()
        return separators[:1].join(value) if is_known(separators) else self._unknown(piece.text)

    def _is_absent(self, value: Value, operator: str) -> bool | None:
        """Whether the operator takes the variable as missing. None if that is not known."""
        if value is None or value is INHERITED or value == ():
            return True
        text = value if isinstance(value, str) else " ".join(value)
        if not is_known(text) and not without_placeholders(text, ""):
            return None
        return ":" in operator and not text

    def _undecided(self, piece: Piece, value: Value) -> str | tuple[str, ...]:
        """For `${X:-word}` and its like, where it is not known whether the word is used."""
        before = self.state
        self.text(piece.words[0])
        self.state = join(before, self.state) or before
        if piece.operator.endswith("="):
            self.state = self.runner.forget([piece.name], self.state)
        # A placeholder's value is given under `with`, and then the operator is applied to that.
        unknown = self._as_text(piece, value)
        if piece.operator.endswith("+") and isinstance(unknown, str) and "@" in piece.text:
            return AnyWords(unknown)
        return unknown

    def _trimmed(self, piece: Piece, value: Value) -> str:
        """`${X#pattern}` and its like."""
        pattern = self.pattern(piece.words[0])
        if value is None:
            return ""
        if not isinstance(value, str) or fits(value, pattern) is None:
            return self._unknown(piece.text)
        lengths = list(range(len(value) + 1))
        if len(piece.operator) == 2:
            lengths.reverse()
        for length in lengths:
            cut = len(value) - length
            if piece.operator[0] == "#" and fits(value[:length], pattern):
                return value[length:]
            if piece.operator[0] == "%" and fits(value[cut:], pattern):
                return value[:cut]
        return value

    def _lookup(self, written: str) -> Value:
        name, _, index = written.rstrip("]").partition("[")
        if name in ("@", "*", "#"):
            name, index = "@", name
        elif name.isdigit() and int(name):
            name, index = "@", str(int(name) - 1)
        value = self.state.get(name)
        if value is INHERITED:
            return self._inherited(written if name == "@" else name, index)
        if isinstance(value, tuple):
            return self._item(value, index or "0", written)
        if value is None:
            return "0" if index == "#" else None
        if not index or not is_known(value):
            return value
        items = value.split() if name in self.reading.values else [value]
        return self._item(tuple(items), index, written)

    def _inherited(self, name: str, index: str) -> Value:
        if name == "PWD" and self.state.folder and self.reading.file:
            return str(self.state.folder)
        if name == "$":
            name = "BASHPID"
        value = self.reading.given(name)
        if value is None:
            value = self.reading.env.get(name)
        if value is None and _ALWAYS_SET.fullmatch(name):
            return placeholder(name)
        if value is None:
            return INHERITED
        return tuple(value.split()) if index == "@" else value

    def _item(self, items: tuple[str, ...], index: str, written: str) -> Value:
        if index in ("@", "*"):
            return items
        counted = items if index == "#" else items[: int(index) + 1]
        for item in counted:
            if isinstance(item, AnyWords):
                return str(item) if is_lone_placeholder(item) else self._unknown("$" + written)
        if index == "#":
            return str(len(items))
        return items[int(index)] if int(index) < len(items) else None


def fits(text: str, pattern: str) -> bool | None:
    """Whether `text` matches a shell pattern. None if that is not known."""
    if pattern == "*":
        return True
    if not is_known(text, pattern) or _NOT_FNMATCH.search(pattern):
        return None
    return fnmatchcase(text, pattern)


def assigned_in_sum(text: str, state: ShellState) -> list[str]:
    """The variables that arithmetic may change. Those that it reads can hold arithmetic too."""
    for name in re.findall(r"[A-Za-z_]\w*", text):
        value = state.get(name)
        if isinstance(value, str):
            text += " " + value
    return [before or after for before, after in _ASSIGNED_IN_SUM.findall(text)]


def _as_pattern(chunks: list[Chunk]) -> str:
    return "".join(glob.escape(chunk.text) if chunk.quoted else chunk.text for chunk in chunks)


def _bare(piece: Piece) -> str:
    """The piece's text, if braces in it count."""
    if piece.kind == "text" and not piece.quoted:
        return without_placeholders(piece.text, "_")
    return "_"
