"""Collects the jobs of a Python file, and the calls that each makes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import scripts, signs
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.python.evaluator.interpreter import Interpreter
from pytest_selectors.jobs.python.evaluator.machine import keys_in
from pytest_selectors.jobs.python.evaluator.values import (
    ENVIRON,
    REST,
    Answers,
    CallArguments,
    Frame,
    Instance,
)
from pytest_selectors.jobs.python.evaluator.ways import TooManyCases
from pytest_selectors.jobs.python.relevance import Relevance, flattened
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.jobs.shell import images
from pytest_selectors.jobs.shell.state import ShellState

MAX_VARIANTS = 8
_TOO_MANY = "this command depends on too many conditions"
_SELECTING_FLAG = re.compile(r"(-s|-m|--(select|selector|models?|exclude|tags|actions))(=|$)")


@dataclass(eq=False)
class PythonJob:
    """A DAG, a flow, the file as a script, or a function that nothing in sight calls."""

    name: str
    line: int
    is_fragment: bool = False
    schedules: list[Schedule] = field(default_factory=list)
    # Its calls, by the schedule whose parameters they need. Those under None are for every run.
    runs: dict[Schedule | None, list[Call]] = field(default_factory=lambda: defaultdict(list))
    accounted: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))

    def calls(self, schedule: Schedule | None = None) -> list[Call]:
        """With no schedule, those of all. Beside one that is on, the others only may run."""
        has_active = any(key and key.is_on for key in self.runs)
        found = []
        for key, calls in self.runs.items():
            if key in (None, schedule) or (
                schedule is None and (not has_active or (key and key.is_on))
            ):
                found += calls
            elif schedule is None:
                guard = Condition("a deployment with no running schedule is started", "by hand")
                found += [replace(call, conditions=call.conditions | {guard}) for call in calls]
        return found


@dataclass(frozen=True)
class Turn:
    """What is running: the job, on which schedule, and in which of its tasks."""

    job: PythonJob
    schedule: Schedule | None = None
    steps: tuple[str, ...] = ()


class Recorder:
    """Hands commands to the shell's reader, under the conditions that the evaluator is in."""

    def __init__(self, machine: Interpreter, argv: list[str], start: JobContext) -> None:
        self.machine = machine
        self.argv = argv  # empty if it is not known
        self._start = replace(
            ShellState.of(start).process(),
            reading=machine.reading,
            point=None,
            conditions=frozenset(),
            steps=(),
            off=0,
            position=(),
        )
        machine.environ.content = machine.environ.content | start.env
        self.reading = machine.reading
        self.relevance = Relevance(machine.finder, machine.imported)
        self.main = PythonJob("__main__", 1)
        self.jobs = [self.main]
        self.aliases: dict[str, str] = {}  # a flow's `name`, and that of its function
        self.accounted: set[int] = set()  # the lines of the file whose signs are explained
        self.turn = Turn(self.main)
        self.folder: Any = None  # set by os.chdir
        self.env_files: list[str] = []  # given to load_dotenv
        self.later: list[Callable[[], None]] = []  # tasks, which run once the file has loaded

    def add_job(self, name: str, line: int | None = None, is_fragment: bool = False) -> PythonJob:
        """One that an imported module makes as it loads is that module's, and is not kept."""
        machine = self.machine
        own = [one.at for one in machine.frames if one.at.file == str(machine.file)]
        job = PythonJob(name, line or (own[0] if own else machine.at).line, is_fragment)
        if not machine.importing:
            self.jobs.append(job)
        return job

    @contextmanager
    def running(self, turn: Turn, answers: Answers, frames: list[Frame]) -> Iterator[None]:
        """Code that runs in a process of its own. What is past a limit is an unread call."""
        machine = self.machine
        before = self.turn, self.folder, machine.environ.content
        self.turn, machine.steps = turn, 0
        try:
            with machine.afresh(answers, frames):
                try:
                    yield
                except SelectorsError as error:
                    self._give_up(error.message.splitlines()[0].removesuffix("."), error.at)
                except (TooManyCases, RecursionError):
                    self._give_up("this has too many branches, or nests too deeply", None)
        finally:
            if turn.job is not self.main or turn.steps:
                self.turn, self.folder, machine.environ.content = before

    def _give_up(self, cause: str, at: Location | None) -> None:
        call = Call(at=at or self.machine.at, text="", cause=cause, steps=self.turn.steps)
        self.turn.job.runs[self.turn.schedule].append(call)

    @contextmanager
    def in_step(self, *names: str) -> Iterator[None]:
        before = self.turn
        self.turn = Turn(before.job, before.schedule, (*before.steps, *filter(None, names)))
        try:
            yield
        finally:
            self.turn = before

    @contextmanager
    def muted(self) -> Iterator[None]:
        """For code that is read again when it runs."""
        before = self.turn
        self.turn = Turn(PythonJob("", 1))
        try:
            yield
        finally:
            self.turn = before

    def in_each_case(self, read: Callable[[], Any]) -> None:
        """`read` may ask for values, and ends with `script`, `words`, `unread` or `add`."""
        try:
            self.machine.cases(read)
        except TooManyCases:
            given = [frame.arguments.values() for frame in self.machine.frames]
            self.unread(_TOO_MANY, self.relevance.of_values(given, self.machine.running))

    def overflow(self, *values: Any) -> None:
        if self.relevance.of_values(*values):
            self.unread(_TOO_MANY)

    def fold_variants(self) -> None:
        """A command whose flags hang on many unknown values asks for those, as one call."""
        for calls in (calls for job in self.jobs for calls in job.runs.values()):
            groups = defaultdict(list)
            for call in calls:
                groups[call.via[:2], call.steps, call.off].append(call)
            for group in groups.values():
                conditions = {call.conditions for call in group}
                if len(conditions) <= MAX_VARIANTS:
                    continue
                shared = frozenset.intersection(*conditions)
                texts = sorted(
                    {one.key for conditions in conditions for one in conditions - shared}
                )
                keys = [key for text in texts for key in self.machine.deciding.get(text, ())]
                via = tuple(dict.fromkeys(at for call in group for at in (call.at, *call.via)))
                first = replace(group[0], command=None, planner=None, cause=_TOO_MANY, via=via)
                has_sign = any(call.has_sign for call in group)
                folded = replace(first, conditions=shared, needs=tuple(dict.fromkeys(keys)))
                calls[:] = [call for call in calls if not any(call is one for one in group)]
                calls.append(replace(folded, has_sign=has_sign))

    def state(self, folder: Any = None, env: Any = None) -> JobContext:
        """A process's start. `env` is added to the variables that the code has set."""
        machine = self.machine
        state: JobContext = self._start
        for name in dict.fromkeys(self.env_files):
            state = scripts.load_env(state, name or ".env")
        for variables in machine.environ, env:
            for name, value in machine.mapping(variables).items():
                if name is not REST:
                    state = state.with_env({str(name): self._variable(str(name), value)})
                elif value is not ENVIRON:
                    state = state.needing(*keys_in([value]))
        for one in self.folder, folder:
            if machine.data(one):
                state = state.cd(machine.text(one))
        return state

    def _variable(self, name: str, value: Any) -> str:
        """One that differs by branch is asked for by its name, since few decide a selection."""
        text = self.machine.compute(lambda: self.machine.text(value))
        if not isinstance(text, str):
            return self.reading.value_or_placeholder(name)
        return self.reading.settle(name, text, self.machine.at)

    def script(self, text: str, state: JobContext, program: str = "bash") -> None:
        self.words([program, "-c", text], state)

    def words(self, words: Sequence[str], state: JobContext) -> None:
        reading, machine = self.reading, self.machine
        if machine.importing:
            return
        reading.accounted = self.turn.job.accounted
        images.find_deployed_scripts(reading, " ".join(words))
        ran = scripts.run_words(state, list(map(str, words)), machine.at)
        self.add(ran.calls, " ".join(words))

    def unread(self, cause: str, has_sign: bool = True, text: str = "") -> None:
        self.add([Call(at=self.machine.at, text=text, cause=cause, has_sign=has_sign)], text)

    def add(self, calls: list[Call], text: str = "") -> None:
        """Keeps calls that were found at the place in hand. `text` is what they were read from."""
        machine, turn = self.machine, self.turn
        if machine.importing:
            return
        via = self._places(text)
        self.accounted.update(at.line for at in via if at.file == str(machine.file))
        off = sum(machine.answers.get(question, False) for question in machine.refuted)
        for call in calls:
            if call.at == machine.at:
                at = self.written_at(call)
                call = replace(call, at=at, command=call.command and replace(call.command, at=at))
            call = replace(call, steps=turn.steps + call.steps, via=via, off=call.off + off)
            _keep(
                turn.job.runs[turn.schedule],
                replace(call, conditions=call.conditions | self._guards()),
            )

    def _guards(self) -> set[Condition]:
        machine = self.machine
        conditions = set()
        for question, answer in machine.answers.items():
            if question not in machine.refuted:
                conditions.add(Condition(question.text, question.text, answer))
        for end in machine.doubts:
            if all(
                machine.answers.get(one, answer) is answer for one, answer in end.answers.items()
            ):
                conditions.add(Condition(end.text, end.text))
        return conditions

    def _places(self, text: str) -> tuple[Location, ...]:
        """The calls that are under way, their arguments, and the literals that are in `text`."""
        machine = self.machine
        places = [machine.at, *(frame.at for frame in machine.frames)]
        given: set[int] = set()
        for frame in machine.frames:
            places += [Location(frame.at.file, line) for line in frame.keyword_lines.values()]
            given.update(map(id, texts_in(frame.arguments.values())))
        text = " ".join(text.split())
        for key, (literal, at, lines) in machine.literals.items() if signs.names_tool(text) else ():
            start = " ".join(re.split("[{%]", literal)[0].split())
            if key in given or (signs.names_tool(start) and start in text):
                places += [Location(at.file, at.line + index) for index in range(lines)]
        return tuple(dict.fromkeys(places))

    def written_at(self, call: Call) -> Location:
        """Where the selection is written: its literal, or the outermost call that is given it."""
        machine = self.machine
        wanted = _telling_word(call.command.arguments) if call.command else ""
        own = [frame for frame in machine.frames if frame.at.file == str(machine.file)]
        for frame in machine.frames if wanted else ():
            for name, text in _texts_with(wanted, frame.arguments):
                if id(text) in machine.literals:
                    return machine.literals[id(text)][1]
                if frame in own:
                    return Location(frame.at.file, frame.keyword_lines.get(name, frame.at.line))
        return own[-1].at if own else machine.at


def _texts_with(word: str, given: CallArguments) -> Iterator[tuple[Any, str]]:
    whole_word = re.compile(rf"(?<![\w.:/-]){re.escape(word)}(?![\w.:/-])")
    for name, value in [*enumerate(given.positional), *given.keywords.items()]:
        if name not in ("task_id", "name", "group_id", "dag_id", "dag", "tags"):
            for text in filter(whole_word.search, texts_in(value)):
                yield name, text


def texts_in(value: Any) -> list[str]:
    """The text in a value, inside lists, dicts and a library's plain objects too."""
    return [one for one in flattened(value, _is_plain_data) if isinstance(one, str)]


def _is_plain_data(instance: Instance) -> bool:
    return not instance.of and instance.attributes.keys().isdisjoint(("__xcom__", "dag_id"))


def _telling_word(arguments: Sequence[str]) -> str:
    """The first word of the selection, else the verb."""
    pairs = list(zip(arguments, [*arguments[1:], ""], strict=False))
    for word, following in sorted(pairs, key=lambda pair: pair[0].startswith("--exclude")):
        if _SELECTING_FLAG.match(word):
            return (word.partition("=")[2] or following).strip().partition(" ")[0]
    return next((word for word in arguments if word in signs.SELECTING["dbt"]), "")


def _keep(calls: list[Call], call: Call) -> None:
    """Adds a call. If it is there already under the opposite answer, the question is dropped."""
    for other in calls:
        differing = call.conditions ^ other.conditions
        is_opposite = len(differing) == 2 and len({one.key for one in differing}) == 1
        if is_opposite and replace(other, conditions=call.conditions, via=call.via) == call:
            calls.remove(other)
            via = tuple(dict.fromkeys(call.via + other.via))
            return _keep(calls, replace(call, conditions=call.conditions - differing, via=via))
    return calls.append(call)
