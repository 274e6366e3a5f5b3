"""Collects the jobs of a Python file, and the calls that each makes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.calls import Call, merge
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.order import Position, Step
from pytest_selectors.jobs.python import places
from pytest_selectors.jobs.python.evaluator.functions import Frame
from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator
from pytest_selectors.jobs.python.evaluator.state import ENVIRON
from pytest_selectors.jobs.python.evaluator.values import (
    Answers,
    Birth,
    Cell,
    Either,
    Entries,
    Value,
)
from pytest_selectors.jobs.python.evaluator.ways import CellChanges
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.jobs.shell import images

MAX_VARIANTS = 8
MAX_CALLS = 1_000  # of one task or script


class DagStart(Struct, frozen=True):
    """A place where a job starts another."""

    name: str
    given: str  # the values that it passes on, as JSON
    waits: bool
    call: Call  # where, and under which conditions. It stays unread if the other is not found


@dataclass(eq=False)
class PythonJob:
    """A DAG, a flow, the file as a script, or a function that nothing in sight calls."""

    name: str
    line: int
    reading: Reading
    is_fragment: bool = False
    is_script: bool = False
    is_dag: bool = False
    has_failed: bool = False  # some of its code could not be read to its end
    starts_off: bool = False  # it runs only once it is switched on, even if another starts it
    schedules: list[Schedule] = field(default_factory=list)
    # Its calls, by the schedule whose parameters they need. Those under None are for every run.
    runs: dict[Schedule | None, list[Call]] = field(default_factory=lambda: defaultdict(list))
    starts: list[DagStart] = field(default_factory=list)
    inlets: list[str] = field(default_factory=list)  # the assets that its schedule waits for
    outlets: dict[str, bool] = field(default_factory=dict)  # and whether each run updates them
    # Each reads a way of starting it by hand. A job that has a schedule is listed without those.
    put_off: list[Callable[[], None]] = field(default_factory=list)

    def calls(self, schedule: Schedule | None = None) -> list[Call]:
        """With no schedule, those of all. Beside one that is on, the others only may run."""
        if schedule:
            return self.runs[None] + self.runs[schedule]
        has_active = any(key and key.is_on for key in self.runs)
        by_hand = Condition("a deployment with no running schedule is started", "by hand")
        found = []
        for key, calls in self.runs.items():
            if key and has_active and not key.is_on:
                calls = [replace(call, conditions=call.conditions | {by_hand}) for call in calls]
            found += calls
        return found


@dataclass
class Turn:
    """A process: its job and schedule, the tasks that it is in, and the programs it has started."""

    job: PythonJob
    schedule: Schedule | None = None
    steps: tuple[str, ...] = ()
    position: Position = ()
    ended: list[str] = field(default_factory=list)
    under_way: list[str] = field(default_factory=list)


class Recorder:
    """Hands commands to the shell's reader, under the conditions that the evaluator is in."""

    def __init__(self, evaluator: Evaluator, argv: Sequence[str], start: JobContext) -> None:
        self.evaluator = evaluator
        self.state = evaluator.state
        self.argv = argv  # empty if it is not known
        self.main = PythonJob("__main__", 1, self.state.reading, is_script=True)
        self.jobs = [self.main]
        self.aliases: dict[str, str] = {}  # a flow's `name`, and that of its function
        self.accounted: set[int] = set()  # the lines of the file whose signs are explained
        self.turn = Turn(self.main)
        self.later: list[Callable[[], None]] = []  # tasks, which run once the file has loaded
        self.folders = Cell((), Birth({}, 0))  # given to os.chdir, in turn
        self.env_files = Cell((), Birth({}, 0))  # given to load_dotenv
        self.by_script = CellChanges(0)  # made by the file's last block, which an import skips
        self.fails_to_load = False
        self.loads_if = ""  # where its top level seems to raise an error
        self.is_guessing = False  # in a function that nothing in sight calls
        self.has_started_tool = False  # even if only with a verb that selects nothing
        self._start = start
        self._count = 0
        self._deciding: dict[str, tuple[str, ...]] = {}  # the keys of `with` for each condition
        self.state.environ.value = Entries(dict(start.env.items()), ENVIRON)

    def add_job(self, name: str, line: int | None = None, is_fragment: bool = False) -> PythonJob:
        """One that an imported module makes as it loads is that module's, and is not kept."""
        first = self.main.reading
        reading = Reading(first.values, first.file, first.env)
        reading.beside, reading.follow_python = first.beside, first.follow_python
        own = places.own_frames(self.evaluator)
        job = PythonJob(
            name, line or (own[0].at if own else self.state.at).line, reading, is_fragment
        )
        if not self.evaluator.modules.loading:
            self.jobs.append(job)
        return job

    @contextmanager
    def running(self, turn: Turn, answers: Answers, frames: list[Frame]) -> Iterator[None]:
        """Code that runs as a program. What is past a limit is an unread call."""
        before = self.turn, self.state.reading
        self.turn, self.state.reading = turn, turn.job.reading
        at, cause = self.state.at, ""
        try:
            with self.evaluator.afresh(answers, frames):
                yield
        except SelectorsError as error:
            at, cause = error.at or at, error.headline.removesuffix(".")
        except RecursionError:
            cause = "this has too many branches, or nests too deeply"
        finally:
            self.turn, self.state.reading = before
        if cause:
            behind = (Location(str(self.evaluator.top.file)), Location(at.file))
            call = Call(at=at, text="", cause=cause, steps=turn.steps, behind=behind)
            turn.job.runs[turn.schedule].append(call)
            turn.job.has_failed = True

    @contextmanager
    def apart(self, turn: Turn, answers: Answers, frames: list[Frame]) -> Iterator[None]:
        """`running`, in a process of its own, whose changes no other sees."""
        with self.state.ways.undoing(), self.running(turn, answers, frames):
            yield

    @contextmanager
    def muted(self) -> Iterator[None]:
        """For code that is read again when it runs."""
        before, self.turn = self.turn, Turn(PythonJob("", 1, self.state.reading))
        count = len(self.evaluator.escaped)
        try:
            yield
        finally:
            self.turn = before
            del self.evaluator.escaped[count:]

    def in_each_case(self, words: Value, read: Callable[[], None], env: Value = None) -> None:
        """Runs `read` for each variant of `words`, and for each dict that `env` may be."""
        ways = self.state.ways

        def of_words() -> Value:
            return ways.cases((words, self.folders.value), lambda: read())

        ways.cases((env,), of_words, is_deep=False)

    def context(self, folder: Value = None, env: Value = None, adds: bool = True) -> JobContext:
        """Where a program starts. `env` adds to the process's variables, or else replaces them."""
        state, start = self.state, self._start
        variables = {name: None for name, value in start.variables.items() if value is None}
        context = JobContext(
            state.reading,
            variables=dict(variables.items()),
            folder=start.folder,
            needs=start.needs,
            profiles=start.profiles,
            hosted_target=start.hosted_target,
            knows_host=start.knows_host,
            files=start.files,
        )
        is_replaced = not adds and state.data(env) is not None
        if is_replaced and not state.table(env).rest:
            absent = dict.fromkeys([*start.env, *state.reading.env])
            context = replace(context, variables=dict(absent.items()), needs=(), knows_host=True)
        else:
            for name in dict.fromkeys(map(state.text, state.items(self.env_files.value))):
                context = scripts.load_env(context, name)
        if not is_replaced:
            context = self.with_variables(context, state.environ)
        context = self.with_variables(context, env)
        for one in *state.items(self.folders.value), folder:
            if state.data(one):
                context = context.cd(state.text(one))
        return context

    def with_variables(self, context: JobContext, env: Value) -> JobContext:
        """One that differs by branch is asked for by its name, since few decide a selection."""
        state = self.state
        table = state.table(env)
        variables = dict(context.variables)
        for key, value in table.slots.items():
            name = state.text(key)
            if isinstance(value, Either):
                variables[name] = state.reading.value_or_placeholder(name)
            elif value is None and table.rest is ENVIRON:
                variables[name] = None
            else:
                variables[name] = state.reading.settle(name, state.text(value), state.at)
        context = replace(context, variables=variables)
        return (
            context.needing(table.rest.key) if table.rest and table.rest is not ENVIRON else context
        )

    def script(self, text: str, context: JobContext) -> None:
        self.words(["bash", "-c", text], context)

    def words(self, words: Sequence[str], context: JobContext, waits: bool = True) -> None:
        text = " ".join(words)
        self.has_started_tool |= text.startswith(("dbt ", "dataform "))
        images.find_deployed_scripts(context.reading, text)
        ran = scripts.run_words(context, list(map(str, words)), self.state.at)
        self.add(ran.calls, text, waits)

    def unread(self, cause: str, has_sign: bool = True, text: str = "") -> None:
        self.add([Call(at=self.state.at, text=text, cause=cause, has_sign=has_sign)], text)

    def start_job(self, name: str, given: str, waits: bool, otherwise: Call) -> None:
        for call in self._placed([otherwise], "", waits):
            self.turn.job.starts.append(DagStart(name, given, waits, call))

    def add(self, calls: list[Call], text: str = "", waits: bool = True) -> None:
        """Keeps calls that were found at the place in hand. `text` is what they were read from."""
        kept = self.turn.job.runs[self.turn.schedule]
        kept += self._placed(calls, text, waits)
        if len(kept) > MAX_CALLS:
            raise SelectorsError(f"this makes over the limit of {MAX_CALLS:,} calls", self.state.at)

    def _placed(self, calls: list[Call], text: str, waits: bool) -> list[Call]:
        evaluator, state, turn = self.evaluator, self.state, self.turn
        via = places.places_behind(evaluator, text)
        self.accounted.update(at.line for at in via if at.file == str(evaluator.top.file))
        if not calls:
            return []
        conditions = state.ways.conditions()
        for module in evaluator.modules.loading:
            conditions.add(Condition(f"{module.stem} is first imported here", str(module)))
        self._deciding |= {test.condition.key: test.keys for test in state.ways.answers}
        place = JobContext(
            state.reading,
            frozenset(conditions),
            state.ways.off(),
            turn.steps,
            (*turn.position, self.next_step(waits)),
        )
        behind = (state.at, *(frame.at for frame in evaluator.frames), *self._bodies())
        placed = []
        for call in calls:
            if call.at == state.at:
                at = places.written_at(evaluator, call.command.arguments if call.command else ())
                call = replace(call, at=at, command=call.command and replace(call.command, at=at))
            placed.append(replace(place.decided_by(*behind).applied_to(call), via=via))
        return placed

    def next_step(self, waits: bool) -> Step:
        """The place of what starts now, among all else that the process starts."""
        evaluator, turn = self.evaluator, self.turn
        self._count += 1
        name = str(self._count)
        is_ordered = evaluator.is_in_turn and not turn.under_way
        within = f"{evaluator.top.file}:{turn.job.name}:{[step.name for step in turn.position]}"
        step = Step(within, name, frozenset(turn.ended) if is_ordered else None)
        if evaluator.is_in_turn:
            (turn.ended if waits else turn.under_way).append(name)
        return step

    def _bodies(self) -> list[Location]:
        """The functions that are under way, which work out what a call is given."""
        running = self.evaluator.running
        return [Location(str(function.scope.file), function.node.lineno) for function in running]

    def finish(self) -> None:
        """A command whose flags hang on many unknown values asks for those, as one call."""
        for job in self.jobs:
            for schedule, calls in job.runs.items():
                groups = defaultdict(list)
                for call in merge(calls):
                    groups[call.via[:2], call.steps, call.off].append(call)
                job.runs[schedule] = [one for group in groups.values() for one in self._fold(group)]

    def _fold(self, group: list[Call]) -> list[Call]:
        conditions = {call.conditions for call in group}
        if min(len(conditions), len({call.identity for call in group})) <= MAX_VARIANTS:
            return group
        shared = frozenset.intersection(*conditions)
        needs: list[str] = []
        for condition in sorted(frozenset.union(*conditions) - shared):
            needs += self._deciding.get(condition.key, ())
        folded = replace(
            group[0],
            command=None,
            planner=None,
            cause="this command depends on too many conditions",
            via=tuple(dict.fromkeys(at for call in group for at in (call.at, *call.via))),
            conditions=shared,
            needs=tuple(dict.fromkeys(needs)),
            has_sign=any(call.has_sign for call in group),
        )
        return [folded]
