"""The answers of `test` and `[[ ]]`: True, False, or None where the files do not decide."""

from __future__ import annotations

import operator
import os
import re

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.conditions import Verdict, all_of, any_of, opposite
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.expand import Expander, fits
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.tree import Word, literal
from pytest_selectors.jobs.shell.values import PULL_REQUEST_BRANCH, AnyWords, is_known
from pytest_selectors.model.placeholder import without_placeholders

_COMPARISONS = {
    "-eq": operator.eq,
    "-ne": operator.ne,
    "-lt": operator.lt,
    "-le": operator.le,
    "-gt": operator.gt,
    "-ge": operator.ge,
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,15})")


def decide(words: list[str], state: ShellState) -> Verdict:
    """The answer of `test`."""
    if any(isinstance(word, AnyWords) for word in words):
        return None
    match words:
        case []:
            return False
        case [text] | ["-n", text]:
            return _is_filled(text)
        case ["-z", text]:
            return opposite(_is_filled(text))
        case ["-e" | "-f" | "-d" | "-r" as kind, name]:
            return _exists(kind, name, state)
        case [left, "=" | "!=" as sign, right] if is_known(left, right):
            return (left == right) == (sign == "=")
        case [left, "==", right] if is_known(left, right) and state.is_bash:
            return left == right
        case [left, sign, right] if sign in _COMPARISONS:
            if _NUMBER.fullmatch(left) and _NUMBER.fullmatch(right):
                return bool(_COMPARISONS[sign](int(left), int(right)))
        case ["!", *rest] if len(rest) <= 3 and rest[:1] not in (["="], ["!="], ["=="]):
            return opposite(decide(rest, state))
    return None


def decide_extended(expander: Expander, words: list[Word]) -> tuple[Verdict, str]:
    """The answer of `[[ ]]`, and the text that it has looked at."""
    signs = [literal(word) if _is_bare(word) else "" for word in words]
    texts = []
    for word, before in zip(words, ["", *signs], strict=False):
        is_pattern = before in ("=", "==", "!=")
        texts.append(expander.pattern(word) if is_pattern else expander.text(word))
    if "(" in signs or "=~" in signs or not expander.state.is_bash:
        return None, " ".join(texts)
    alternatives: list[list[Verdict]] = [[]]
    start = 0
    for index, sign in enumerate([*signs, "&&"]):
        if sign in ("&&", "||"):
            alternatives[-1].append(_primary(expander, signs[start:index], texts[start:index]))
            start = index + 1
        if sign == "||":
            alternatives.append([])
    return any_of(all_of(parts) for parts in alternatives), " ".join(texts)


def _primary(expander: Expander, signs: list[str], texts: list[str]) -> Verdict:
    if signs[:1] == ["!"]:
        return opposite(_primary(expander, signs[1:], texts[1:]))
    if len(signs) == 3 and signs[1] in ("=", "==", "!="):
        answer = fits(texts[0], texts[2]) if expander.state.option("shopt") is False else None
        return opposite(answer) if signs[1] == "!=" else answer
    return decide(texts, expander.state)


def _exists(kind: str, name: str, state: ShellState) -> Verdict:
    """What a fresh clone has is there. Anything else may be on the machine that runs the job."""
    if not name:
        return False
    path = state.path(name)
    if files.is_touched(path, state) or not is_known(str(path)):
        return None
    if not files.is_in_repository(state.reading, path):
        is_given = (
            kind != "-d" and state.reading.given(files.key_of(state.reading, name)) is not None
        )
        return True if is_given else None
    if state.folder is None and not name.startswith("/"):
        return None  # it depends on where the job is started
    if not disk.exists(os.path.join(state.folder or "", name)):
        return None  # as for `file/` and `absent/../file`
    return kind in ("-e", "-r") or disk.is_dir(path) == (kind == "-d")


def _is_filled(text: str) -> Verdict:
    if without_placeholders(text, "") or text == PULL_REQUEST_BRANCH:
        return True
    return None if text else False


def _is_bare(word: Word) -> bool:
    return all(piece.kind == "text" and not piece.quoted for piece in word)
