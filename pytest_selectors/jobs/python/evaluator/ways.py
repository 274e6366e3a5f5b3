"""The ways through Python code, where a test cannot be decided.

Both arms of such a test are read, each under its answer. What an arm writes holds only under
that answer, so a variable comes to hold an Either, and a call has the answers as its conditions.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pytest_selectors.jobs.python.evaluator.values import UNSET, Answers, Either, OpenTest

MAX_CASES = 64


class NeedsAnswer(Exception):
    """Asks `Ways.cases` to try again under each answer."""

    def __init__(self, question: OpenTest) -> None:
        self.question = question


class TooManyCases(Exception):
    """A value depends on more tests than are worth telling apart."""


class Ways:
    """The answers under which the code in hand runs."""

    def __init__(self) -> None:
        self.answers: Answers = {}
        self.refuted: set[OpenTest] = set()  # false, but for the arm that is read as switched off
        self._texts: Counter[str] = Counter()

    def question(self, text: str) -> OpenTest:
        """A new one. Guards are compared by their text, so no two may share it."""
        self._texts[text] += 1
        count = self._texts[text]
        return OpenTest(text if count == 1 else f"{text} ({count})")

    @contextmanager
    def assuming(self, answers: Answers) -> Iterator[None]:
        before = self.answers
        self.answers = before | answers
        try:
            yield
        finally:
            self.answers = before

    def narrowed(self, value: Any) -> Any:
        """`value` without the alternatives that are ruled out here."""
        while isinstance(value, Either):
            if value.question in self.answers:
                value = value.yes if self.answers[value.question] else value.no
            elif value.question in self.refuted:
                value = value.no
            else:
                break
        return value

    def one(self, value: Any) -> Any:
        """The value in the case at hand. Only for use inside `cases`."""
        value = self.narrowed(value)
        if isinstance(value, Either):
            raise NeedsAnswer(value.question)
        return value

    def cases(self, compute: Callable[[], Any], limit: int = MAX_CASES) -> Any:
        """What `compute` gives in each case. It is started anew, so its effects must come last."""
        count = 1

        def explore() -> Any:
            nonlocal count
            try:
                return compute()
            except NeedsAnswer as open_point:
                question = open_point.question
            count += 1
            if count > limit:
                raise TooManyCases
            return self.fork(question, explore, explore)

        return explore()

    def each(self, value: Any, use: Callable[[Any], Any]) -> Any:
        """What `use` gives for each alternative of `value`."""
        if not isinstance(value, Either):
            return use(value)
        return self.cases(lambda: use(self.one(value)))

    def fork(self, question: OpenTest, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        with self.assuming({question: True}):
            if_yes = yes()
        with self.assuming({question: False}):
            if_no = no()
        return either(question, if_yes, if_no)

    def alternatives(self, value: Any) -> list[Any]:
        found: list[Any] = []
        self.each(value, found.append)
        return found

    def written(self, new: Any, old: Any, born: Answers) -> Any:
        """What a place holds once `new` is written to it here. It was made under `born`."""
        for question, answer in reversed(self.answers.items()):
            if born.get(question) is not answer:
                new = either(question, new, old) if answer else either(question, old, new)
        return new


def either(question: OpenTest, yes: Any, no: Any) -> Any:
    if yes is UNSET:
        return no
    if no is UNSET or yes is no:
        return yes
    if isinstance(yes, str | int) and type(yes) is type(no) and yes == no:
        return yes
    return Either(question, yes, no)
