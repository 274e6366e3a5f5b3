"""Reads a dbt command line into its verb and its flags."""

from __future__ import annotations

from collections import deque

from msgspec import Struct

from pytest_selectors.dbt.syntax.verbs import VERBS
from pytest_selectors.errors import Location, SelectorsError, did_you_mean
from pytest_selectors.model import dbt_flags as flags
from pytest_selectors.model.command import Command
from pytest_selectors.model.placeholder import NeedsValues, placeholders, starts_with_placeholder
from pytest_selectors.model.selection import Text

_VERB_ALIASES = {"list": "ls", "source snapshot-freshness": "source freshness"}
# Where one of these flags is not written, dbt looks for the variable.
_VARIABLES = {
    "--profile": "PROFILE",
    "--indirect-selection": "INDIRECT_SELECTION",
    "--resource-type": "RESOURCE_TYPES",
    "--exclude-resource-type": "EXCLUDE_RESOURCE_TYPES",
}


class Invocation(Struct, frozen=True):
    """A dbt command that selects: its verb, and the values of each flag by its full name."""

    verb: str
    flags: dict[str, list[Text]]  # a switch has one empty value
    at: Location | None = None
    is_command: bool = True  # False for a spec's own `select`, which no variable narrows
    overrun: str = ""  # a flag written as `--flag=a b`

    def has(self, flag: str) -> bool:
        return flag in self.flags

    def texts(self, flag: str) -> list[Text]:
        return self.flags.get(flag, [])

    def words(self, flag: str) -> list[str]:
        """The values, also of a list that was quoted as one."""
        words = []
        for text in self.texts(flag):
            words += text.text.split(" ")
        return words

    def value(self, flag: str) -> str | None:
        """The last value, which is the one that dbt takes."""
        texts = self.texts(flag)
        return texts[-1].text if texts else None


def read(command: Command) -> Invocation:
    """Raises one NeedsValues for all the placeholders that decide the selection."""
    return _DbtLineReader(command).read()


class _DbtLineReader:
    """Takes a command's words from left to right, as dbt's own parser does."""

    def __init__(self, command: Command) -> None:
        self._command = command
        self._at = command.at
        self._words = deque(command.arguments)
        self._verb = ""
        self._flags: dict[str, list[Text]] = {}
        self._overrun = ""
        self._needed: dict[str, list[str]] = {}  # placeholders, by the part that holds them

    def read(self) -> Invocation:
        while self._words:
            word = self._words.popleft()
            try:
                self._read_word(word)
            except SelectorsError:
                # Once a placeholder has been met, what looks like a mistake may not be one.
                if not self._needed:
                    raise
        if self._needed:
            raise self._all_that_is_needed()
        if self._verb not in VERBS:
            raise SelectorsError(_selects_nothing(self._verb), self._at)
        return Invocation(self._verb, self._flags, self._at, overrun=self._overrun)

    def _read_word(self, word: str) -> None:
        if word.startswith("--"):
            flag, equals, attached = word.partition("=")
            self._read_flag(flag, attached if equals else None)
        elif word.startswith("-"):
            self._read_short_flags(word)
        elif placeholders(word):
            self._note_placeholders("the command", word)
        else:
            self._read_verb(word)

    def _read_verb(self, word: str) -> None:
        if self._verb in VERBS and list(self._flags)[-1:] == ["--vars"]:  # it may be a secret
            raise SelectorsError("dbt refuses the words after --vars. Quote its value.", self._at)
        if self._verb in VERBS:
            raise SelectorsError(_stray(word), self._at)
        verb = f"{self._verb} {word}".lstrip()
        self._verb = _VERB_ALIASES.get(verb, verb)
        if self._verb not in (*VERBS, "source"):
            raise SelectorsError(_selects_nothing(self._verb), self._at)

    def _read_short_flags(self, word: str) -> None:
        """Any switches, then at most one flag whose value may be attached: `-xsorders`."""
        letters = word[1:]
        while letters[:1] in flags.SHORT_SWITCHES:
            self._keep(flags.SHORT_SWITCHES[letters[0]], [""])
            letters = letters[1:]
        if starts_with_placeholder(letters):
            self._note_placeholders("a flag", letters)
        elif letters or word == "-":
            self._read_flag(f"-{letters[:1]}", letters[1:] or None)

    def _read_flag(self, written: str, attached: str | None) -> None:
        if placeholders(written):
            self._note_placeholders("a flag", written)
            return
        flag = flags.ALIASES.get(written, written)
        if flags.is_switch(flag):
            self._keep(flag, [""])
            return
        self._refuse_if_unfit(flag)
        values = self._take_values(flag, attached)
        if attached is not None and written.startswith("--") and len(values) > 1:
            self._overrun = flag
        if flag in flags.DECIDING:
            self._note_placeholders(flag, " ".join(values))
        else:
            # A later word of a list could as well be another flag.
            self._note_placeholders("the command", " ".join(values[1:]))
        self._keep(flag, values)

    def _refuse_if_unfit(self, flag: str) -> None:
        if flag in flags.UNFOLLOWED:
            message = f"{flag} {flags.UNFOLLOWED[flag]}, which cannot be checked"
            raise SelectorsError(message, self._at)
        if flag not in flags.LISTS and flag not in flags.VALUES:
            hint = did_you_mean(flag, flags.LISTS | flags.VALUES | flags.SWITCHES)
            raise SelectorsError(f"dbt has no flag {flag}.{hint}", self._at)
        # A placeholder may be the verb.
        if flag in flags.SELECTING and self._verb not in VERBS and not self._needed:
            raise SelectorsError(f"dbt takes {flag} only after the verb", self._at)

    def _take_values(self, flag: str, attached: str | None) -> list[str]:
        values = []
        if attached is not None:
            values.append(attached)
        elif flag != "--show":  # the one list that may be empty
            if not self._words:
                raise SelectorsError(f"{flag} needs a value", self._at)
            values.append(self._words.popleft())
        elif self._words and placeholders(self._words[0]):
            self._note_placeholders("the command", self._words[0])
        if flag in flags.LISTS:
            while self._words and not self._words[0].startswith("-"):
                values.append(self._words.popleft())
        return values

    def _keep(self, flag: str, values: list[str]) -> None:
        texts = self._flags.setdefault(flag, [])
        texts.extend(Text(value, self._at) for value in values)

    def _note_placeholders(self, role: str, text: str) -> None:
        names = placeholders(text)
        if names:
            self._needed.setdefault(role, []).extend(names)

    def _all_that_is_needed(self) -> NeedsValues:
        """With those that would be asked for next, so that one edit is enough."""
        for text in self._flags.get("--vars", [])[-1:]:
            if starts_with_placeholder(text.text):
                self._note_placeholders("--vars", text.text)
        for flag, name in _VARIABLES.items():
            if flag not in self._flags:
                for variable in (f"DBT_ENGINE_{name}", f"DBT_{name}"):
                    self._note_placeholders(variable, self._command.env.get(variable, ""))
        names = []
        for found in self._needed.values():
            names += found
        roles = list(self._needed)
        return NeedsValues(roles[0] if len(roles) == 1 else "the command", names, self._at)


def _stray(word: str) -> str:
    if word.endswith((".sql", ".yml")):
        return f"{word} does not narrow what dbt selects. Is --select missing before it?"
    return f"dbt refuses the stray word {word!r}. Is --select missing before it?"


def _selects_nothing(verb: str) -> str:
    if verb == "retry":
        return "dbt retry runs whatever failed before, so it has no selection to check"
    return f"`dbt {verb}` selects no nodes. These do: {', '.join(VERBS)}."
