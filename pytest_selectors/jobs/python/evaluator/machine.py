"""What the parts of the evaluator share, and how a value becomes a truth, text or items."""

from __future__ import annotations

import ast
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.context import Reading, bounded
from pytest_selectors.jobs.python.evaluator.values import (
    ENVIRON,
    REST,
    Answers,
    CallArguments,
    EarlyEnd,
    Either,
    External,
    Frame,
    Function,
    GivenText,
    Instance,
    Mutable,
    Namespace,
    OpenTest,
    Several,
    Unknown,
    UserClass,
    last_name,
)
from pytest_selectors.jobs.python.evaluator.ways import TooManyCases, Ways
from pytest_selectors.model.placeholder import placeholder, placeholders, without_placeholders
from pytest_selectors.support import yamlfile

MAX_ITEMS = 1_000
_MAX_ARMS = 6
_MAX_SIZE = 200  # the alternatives that one variable may hold
_WORDS = {"true": True, "false": False, "none": None, "null": None}


class Machine(Ways, ABC):
    """One pass over a Python file, at the expression that it has in hand."""

    def __init__(self, reading: Reading, file: Path) -> None:
        super().__init__()
        self.reading = reading
        self.file = file
        self.at = Location(str(file), 1)
        self.statement: ast.expr | None = None  # the last expression whose value is dropped
        self.frames: list[Frame] = []
        self.functions: list[Function] = []  # those that are defined at the top of `file`
        self.entered: Counter[ast.AST] = Counter()
        self.running: list[Function] = []
        self.doubts: list[EarlyEnd] = []
        self.catching = 0  # how many `try` blocks would swallow an error here
        self.open_loops = 0  # how many loops of unknown length the code is in
        self.environ = Mutable({REST: ENVIRON})
        self.deciding: dict[str, list[str]] = {}  # the keys that would answer each question
        self._unknowns: dict[str, Unknown] = {}
        self._questions: dict[object, OpenTest] = {}

    @abstractmethod
    def value(self, node: ast.expr, scope: Namespace) -> Any:
        """What an expression gives."""

    @abstractmethod
    def block(self, body: list[ast.stmt], scope: Namespace) -> Any:
        """Reads statements, and gives the way in which they are left early, or None."""

    @abstractmethod
    def call(self, callee: Any, arguments: CallArguments) -> Any:
        """What a call gives."""

    @abstractmethod
    def attribute(self, owner: Any, name: str) -> Any:
        """What `owner.name` gives."""

    @abstractmethod
    def imported(self, value: Any) -> Any:
        """What a variable holds, once an import that it stands for is followed."""

    @abstractmethod
    def ask_libraries(self, hook: str, *given: Any) -> Any:
        """What the first Library that knows gives from this method, or NotImplemented."""

    @abstractmethod
    def lose_sight(self, name: str, arguments: CallArguments) -> None:
        """Notes that `name`, which is not followed, is given these."""

    @abstractmethod
    def step(self) -> None:
        """Counts work, and raises past the limit."""

    def unknown(self, key: str, is_computed: bool = False) -> Any:
        """What `with` gives for `key`, else an Unknown."""
        key = re.sub(r"\s+", "_", without_placeholders(key, "_"))[:80]
        given = self.reading.given(key)
        if given is None:
            return Unknown(key, is_computed)
        if given.startswith(("[", "{")):
            with suppress(SelectorsError):
                return self.boxed(yamlfile.parse(given.encode(), "with").plain())
        return _WORDS.get(given.lower(), GivenText(given))

    def setting(self, key: str) -> Any:
        """Text that is kept outside the code, and is the same wherever the job asks for it."""
        value = self.reading.value_or_placeholder(key)
        if placeholders(value):
            return self._unknowns.setdefault(key, Unknown(key))
        return value

    def computed(self) -> Any:
        """Stands for the result of what is not modelled on the line in hand."""
        return self.unknown(f"{Path(self.at.file).name}:{self.at.line}", is_computed=True)

    def derived(self, *sources: Any) -> Any:
        """Stands for a result that could be worked out if the unknown `sources` were given."""
        keys = keys_in(sources)
        return Unknown(keys[0]) if keys else self.computed()

    def member(self, owner: Unknown, name: Any) -> Any:
        """An attribute or item of what is not known."""
        if not isinstance(name, str | int) or keys_in([name]):
            return self.derived(name)
        if owner is ENVIRON:
            return self.setting(str(name))
        return self.unknown(f"{owner.key}.{name}".lstrip("."), owner.is_computed)

    def box(self, content: Any) -> Mutable:
        return Mutable(content, self.answers, self.open_loops)

    def boxed(self, data: Any) -> Any:
        """Plain data as a value."""
        if isinstance(data, list):
            return self.box(tuple(map(self.boxed, data)))
        if isinstance(data, dict):
            return self.box({key: self.boxed(item) for key, item in data.items()})
        return data

    def change(self, box: Mutable, change: Callable[[Any], Any]) -> None:
        content = self.compute(lambda: change(self.data(box)))
        is_long = isinstance(content, tuple | dict) and len(content) > MAX_ITEMS
        self.replace_content(box, self.computed() if is_long else content)

    def replace_content(self, box: Mutable, content: Any) -> None:
        if box is self.environ and isinstance(content, dict):  # each variable has its own ways
            old = box.content
            box.content = dict(content)
            for name, value in content.items():
                if name is not REST and value is not old.get(name):
                    box.content[name] = self.written(value, old.get(name) or self.setting(name), {})
        elif box is self.environ:
            box.content = box.content | {REST: self.computed()}
        else:
            box.content = self.written(content, box.content, box.born)

    def written(self, new: Any, old: Any, born: Answers) -> Any:
        value = super().written(new, old, born)
        return self.computed() if isinstance(value, Either) and value.size > _MAX_SIZE else value

    def compute(self, compute: Callable[[], Any]) -> Any:
        """`cases` for what has no effects, so is merely unknown if there are too many."""
        try:
            return self.cases(compute)
        except TooManyCases:
            return self.computed()

    def data(self, value: Any) -> Any:
        """`one`, with a list or dict as its content and a library's constant as unknown."""
        self.step()
        value = self.one(value)
        if isinstance(value, Mutable):
            return self.data(value.content)
        if isinstance(value, External):
            constant = self.ask_libraries("constant", value.name)
            if constant is not NotImplemented:
                return constant
            key = last_name(value.name)
            if self.reading.given(key) is None:
                return self._unknowns.setdefault(value.name, Unknown(key))
            return self.unknown(key)
        return value

    def plain(self, value: Any) -> Any:
        """`data` at every depth, with lists for tuples and placeholders for what is unknown."""
        value = self.data(value)
        if isinstance(value, tuple):
            return [self.plain(item) for item in value]
        if isinstance(value, dict) and REST not in value:
            return {key: self.plain(item) for key, item in value.items()}
        if value is None or isinstance(value, str | int | float):
            return value
        return self.text(value)

    def text(self, value: Any) -> str:
        """What `str` gives. Only for use inside `cases`."""
        value = self.data(value)
        if isinstance(value, Unknown):
            return placeholder(value.key)
        if value is None or isinstance(value, str | int | float):
            return bounded(str(value), self.at)
        if isinstance(value, dict) and REST in value:
            return self.text(value[REST])
        if isinstance(value, tuple | dict):
            return bounded(restored(repr(self.plain(value))), self.at)
        if isinstance(value, Instance) and "__str__" in value.attributes:
            return self.text(value.attributes["__str__"])
        return self.text(self.computed())

    def items(self, value: Any) -> tuple[Any, ...]:
        """What iterating gives, which may hold a Several. Only for use inside `cases`."""
        value = self.data(value)
        if isinstance(value, tuple):
            return value
        if isinstance(value, dict):
            return tuple(Several(value[key].key) if key is REST else key for key in value)
        if isinstance(value, UserClass) and value.members is not None:
            return value.members
        if isinstance(value, GivenText):
            return tuple(value.split())
        if not isinstance(value, Unknown):
            value = self.derived(value)
        return (Several(value.key),) if isinstance(value, Unknown) else self.items(value or ())

    def mapping(self, value: Any) -> dict[Any, Any]:
        """What `**` gives, which may hold REST. Only for use inside `cases`."""
        value = self.data(value)
        if isinstance(value, dict):
            return value
        if isinstance(value, Unknown):
            return {REST: value}
        return self.mapping(self.computed()) if value else {}

    def undecided(self, identity: object, *about: Any) -> Either:
        """The result of a test of unknown values. The same `identity` has the same answer."""
        if identity not in self._questions:
            keys = " and ".join(keys_in(about))
            test = f"the test of {keys}" if keys else "the test"
            question = self._questions[identity] = self.question(f"{test} at {self.place}")
            self.deciding[question.text] = keys_in(about)
        return Either(self._questions[identity], True, False)

    def is_true(self, value: Any) -> bool:
        """Only for use inside `cases`."""
        value = self.data(value)
        parts = [value]
        if isinstance(value, tuple):
            parts = [item for item in value if isinstance(item, Several)]
            if len(parts) < len(value):
                return True
        elif isinstance(value, dict):
            if value.keys() != {REST}:
                return bool(value)
            parts = [value[REST]]
        elif isinstance(value, str) and without_placeholders(value, ""):
            return True
        if keys_in(parts):
            return bool(self.one(self.undecided(("truth", *parts), *parts)))
        return bool(value)

    def branch(self, test: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        """What `yes` gives where `test` is true, and `no` where it is not."""
        try:
            truth = self.cases(lambda: self.is_true(test), _MAX_ARMS)
        except TooManyCases:
            truth = self.undecided(object())
        return self.each(truth, lambda holds: yes() if holds else no())

    def doubt(self, text: str, is_final: bool = True) -> None:
        """Notes that the job may end quietly here, so that what follows is not sure."""
        if self.refuted.isdisjoint(self.answers):
            self.doubts.append(EarlyEnd(text, self.answers, is_final))

    @contextmanager
    def perhaps(self, text: str) -> Iterator[None]:
        with self.assuming({self.question(text): True}):
            yield

    @contextmanager
    def afresh(self, answers: Answers, frames: list[Frame]) -> Iterator[None]:
        """For code that runs at another time than the code in hand: a module, or a task."""
        before = self.answers, self.frames, self.running, self.doubts
        place = self.at, self.catching, self.open_loops
        self.answers, self.frames, self.running, self.doubts = answers, list(frames), [], []
        self.catching = self.open_loops = 0
        self.at = frames[-1].at if frames else self.at
        try:
            yield
        finally:
            self.answers, self.frames, self.running, self.doubts = before
            self.at, self.catching, self.open_loops = place

    @property
    def place(self) -> str:
        return f"{Path(self.at.file).name}:{self.at.line}"


def keys_in(values: Any) -> list[str]:
    """The keys of `with` that would decide these values, as far as they are not in boxes."""
    keys: list[str] = []
    for value in values:
        if isinstance(value, Unknown):
            keys.append(value.key or "os.environ")
        elif isinstance(value, str):
            keys += placeholders(value)
        elif isinstance(value, tuple | list):
            keys += keys_in(value)
        elif isinstance(value, dict):
            keys += keys_in([*value, *value.values()])
    return list(dict.fromkeys(keys))


def restored(text: str) -> str:
    """Text from `repr` or JSON, with the marks of its placeholders no longer escaped."""
    for mark in placeholder(""):
        text = text.replace(ascii(mark)[1:-1], mark)
    return text
